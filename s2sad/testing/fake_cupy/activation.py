"""Put the fake in CuPy's place for the length of a `with` block."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any

import numpy as np

from s2sad.testing.fake_cupy import state, streams
from s2sad.testing.fake_cupy.modules import module_tree
from s2sad_rules.table import registry
from s2sad_rules.table.forms import declared


@contextmanager
def fake_device(mode: str = "cuda", *, seed: int = 0) -> Iterator[Any]:
    """Yield a CuPy-like module backed by host memory; `import cupy` gives it too.

    `mode` is "cuda" or "hip". `seed` decides the order in which scattered updates land.
    """
    if mode not in ("cuda", "hip"):
        raise ValueError(f"mode must be 'cuda' or 'hip', not {mode!r}")
    with suppress(ImportError):
        import scipy  # noqa: F401 - as `cupyx.scipy` does, whose rules are SciPy's
    fakes = module_tree()
    runtime = vars(fakes["cupy.cuda.runtime"])
    displaced = _swap_modules(fakes)
    state.sessions.append(state.Session(mode, np.random.default_rng(seed)))
    try:
        runtime["is_hip"] = state.is_hip()
        _learn_rules(len(declared))
        yield fakes["cupy"]
    finally:
        state.sessions.pop()
        runtime["is_hip"] = state.is_hip()
        _swap_modules(displaced)
        if not state.sessions:
            streams.reset_thread()


@functools.cache
def _learn_rules(count: int) -> None:
    """The fake's functions stay the same objects, so only more rules call for another look."""
    registry.refresh()


def _swap_modules(incoming: dict[str, ModuleType]) -> dict[str, ModuleType]:
    alike = [path for path in list(sys.modules) if "cupy" in path]  # a quick first sieve
    paths = [path for path in alike if path.partition(".")[0] in ("cupy", "cupyx")]
    outgoing = {path: sys.modules.pop(path) for path in paths}
    sys.modules.update(incoming)
    return outgoing
