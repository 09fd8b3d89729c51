"""Choose what `jit=True` takes out of a function to run as kernels."""

from __future__ import annotations

from s2sad.analysis.actions import Facts
from s2sad.native.regions.fusion import fuse
from s2sad.native.regions.loop_nests import cut_loops


def outline(facts: Facts) -> bool:
    """Returns whether any region was made, so that the facts must be found again."""
    if facts.may_meet_device:  # a loop of large steps stays there, and needs its fused chains
        return fuse(facts) or cut_loops(facts)
    return cut_loops(facts) or fuse(facts)
