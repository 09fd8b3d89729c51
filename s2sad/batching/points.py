"""Pull a solver's callback back at many points, and from many cotangents, in one run."""

from __future__ import annotations

import functools
from types import CodeType
from typing import Any

import numpy as np

from s2sad.batching import runs
from s2sad.batching.sandbox import Sandbox
from s2sad.batching.values import Batched, Diverged, Unbatchable, items_of, read_only
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.memory.memory import FEWEST_AT_ONCE, Sweep

# Larger arrays gain nothing from a batch, which then only takes more memory.
_MOST_IN_ONE_ARRAY = 1 << 16


def pulled_at_once(sweep: Sweep) -> list[Array] | None:
    """The values, and then the cotangents of each leaf, by point and seed; None if it cannot."""
    count, width = len(next(iter(sweep.stacks.values()))), len(sweep.seeds)
    blocks = _blocks_for(sweep.function.__code__)
    shapes = tuple(map(np.shape, [*(s[0] for s in sweep.stacks.values()), *sweep.parameters]))
    if blocks.size_for(shapes) < FEWEST_AT_ONCE:
        return None
    groups, done = [np.arange(count * width)], []
    for tries, items in enumerate(groups):
        if 2 * tries * FEWEST_AT_ONCE > count * width:
            return None
        work = _Work(sweep, items)
        if found := blocks.run(work, len(items), shapes, batches_new_arrays=True):
            done.append([items, *found])
        elif 0 < len(work.strays) < len(items):
            groups += [np.setdiff1d(items, work.strays), work.strays]
        else:
            return None
    items, *stacks = map(np.concatenate, zip(*done, strict=True))
    order = np.argsort(items).reshape(count, width)
    return [stack[order] for stack in stacks]


@functools.lru_cache(maxsize=256)
def _blocks_for(code: CodeType) -> runs.Blocks:
    return runs.Blocks(_MOST_IN_ONE_ARRAY)


class _Work:
    """An item is a point with a seed. Those that take another branch are left as `strays`."""

    def __init__(self, sweep: Sweep, items: Array) -> None:
        self._sweep, self._items, self.strays = sweep, items, items[:0]

    def __call__(self, block: slice) -> list[Any]:
        try:
            return _pulled(self._sweep, self._items[block])
        except Diverged as branch:
            self.strays = self._items[block][~branch.agree]
            raise


def _pulled(sweep: Sweep, items: Array) -> list[Any]:
    points, seeds = np.divmod(items, len(sweep.seeds))
    sandbox = Sandbox(_without_kernel)
    args = [
        Batched(read_only(sweep.stacks[place][points]))
        if place in sweep.stacks
        else sandbox.enter(arg)
        for place, arg in enumerate(sweep.args)
    ]
    leaves = [*(args[place] for place in sweep.varied), *map(sandbox.enter, sweep.parameters)]

    def seeds_for(value: Any) -> list[tuple[Any, Any]]:
        if items_of(value).shape[1:] != sweep.seeds.shape[1:]:
            raise Unbatchable
        return [(value, Batched(sweep.seeds[seeds]))]

    function = sandbox.enter(sweep.function)
    with np.errstate(all="raise", under="ignore"):  # Python's floats would raise, or turn complex
        value, found = runs.pulled_from(
            sandbox, function, sweep.convention, args, leaves, seeds_for
        )
    return [value, *found]


def _without_kernel(sandbox: Sandbox, value: Any) -> Any:
    return sandbox.enter(value.fallback) if hasattr(type(value), "runs_as_source") else None
