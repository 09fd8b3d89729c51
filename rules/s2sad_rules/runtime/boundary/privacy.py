"""Give the chosen arguments an identity of their own for the length of a call.

Adjoints in memory go by identity, so an argument that is also a global, or another argument,
would otherwise vary there too. What the function changes in the copies is written back.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, is_array, is_inexact, namespace
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.layout import empty_with_layout, has_address, owner_of, shares_data
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping


class PrivateCopies:
    @bookkeeping
    def __init__(self) -> None:
        self._arrays: list[tuple[Array, Array]] = []  # each original and its copy
        self._containers: list[tuple[Any, Any, list[Any], list[Any]]] = []  # and their first items

    def copy(self, node: Any) -> Any:
        below = trees.children(node)
        if below is None:
            return self._leaf(node) if is_inexact(node) else node
        items = [(key, self.copy(item)) for key, item in below]
        twin = trees.rebuilt(node, items)
        self._containers.append((node, twin, below, items))
        return twin

    def _leaf(self, value: Array) -> Array:
        if not is_array(value):
            return -(-value)  # noqa: B002 - a new object with the same bits
        if not has_address(value):
            return namespace(value).asarray(value, copy=True)
        twin = empty_with_layout(value)
        twin[...] = value
        _copy_lock(value, twin)
        self._arrays.append((value, twin))
        return twin

    def write_back(self, memory: Memory, other_ways_in: list[Any]) -> None:
        arrays, containers = self._changed(memory, other_ways_in)
        for original, twin in arrays:
            original[...] = twin
        self._refill(containers)

    @bookkeeping
    def _changed(self, memory: Memory, other_ways_in: list[Any]) -> tuple[list[Any], list[Any]]:
        written = {id(write[0]): write[0] for write in memory.writes}.values()
        owners = {id(owner_of(array)) for array in written}
        arrays = [pair for pair in self._arrays if id(owner_of(pair[1])) in owners]
        containers = [(o, twin) for o, twin, _, items in self._containers if _differs(twin, items)]
        is_stale = any(_differs(original, first) for original, _, first, _ in self._containers)
        is_stale |= any(
            _overlap(original, array) for original, _ in self._arrays for array in written
        )
        if not is_stale and (arrays or containers):
            originals = [entry[0] for entry in [*self._arrays, *self._containers]]
            others = reachable(*other_ways_in)
            is_stale = any(
                sum(_overlap(original, other) for other in [*others, *originals]) > 1
                for original, _ in [*arrays, *containers]
            )
        if is_stale:
            cause = "a differentiated argument is changed, and can also be reached another way"
            raise Refusal(cause, "Pass a copy of it.")
        return arrays, containers

    @bookkeeping
    def _refill(self, changed: list[tuple[Any, Any]]) -> None:
        originals = {id(entry[1]): entry[0] for entry in [*self._arrays, *self._containers]}
        for original, twin in changed:
            items = trees.children(twin) or []
            trees.refill(original, [(key, originals.get(id(item), item)) for key, item in items])


@bookkeeping
def _copy_lock(original: Array, twin: Array) -> None:
    if isinstance(original, np.ndarray) and not original.flags.writeable:
        twin.flags.writeable = False


def _differs(container: Any, items: list[tuple[Any, Any]]) -> bool:
    now = trees.children(container) or []
    same = (a[0] == b[0] and a[1] is b[1] for a, b in zip(now, items, strict=True))
    return len(now) != len(items) or not all(same)


def _overlap(first: Any, second: Any) -> bool:
    if not (has_address(first) and has_address(second)):
        return first is second
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return bool(np.may_share_memory(first, second))
    return shares_data(first, second)
