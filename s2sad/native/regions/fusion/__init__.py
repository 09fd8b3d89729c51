"""Take each array expression out into a region for `jit=True`.

A region is a statement together with those that feed only it. It is called like a helper, and is
differentiated like one too. That emitted Python is what runs wherever its kernel cannot.
"""

from __future__ import annotations

from s2sad.analysis.actions import Facts
from s2sad.native.regions.fusion.growth import fuse_stretch
from s2sad.native.regions.fusion.stretches import stretches_of
from s2sad.native.regions.fusion.updates import outline_updates


def fuse(facts: Facts) -> bool:
    """Returns whether any region was made."""
    stretches = stretches_of(facts)
    return sum(map(outline_updates, stretches)) > 0 or sum(map(fuse_stretch, stretches)) > 0
