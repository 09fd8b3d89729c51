"""Learn where an operation moves each value, by running it on position numbers instead.

A tag is a float that no data is likely to hold, and that counts one differentiated entry.
"""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from s2sad_rules.arrays.namespaces import Array, field_of, is_inexact
from s2sad_rules.families.pandas import cells
from s2sad_rules.families.pandas.cells import CannotFollow
from s2sad_rules.families.pandas.links import Link, Move
from s2sad_rules.families.pandas.methods import Call, is_indexer, origin_of
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.runtime.unseen.foreign import reaches_tracked
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

_FIRST_TAG = 1_618_033_988_749_894.5  # no integer, so that pandas keeps it a float
_NARROW_TYPES = ("float32", "float16")


class Tags:
    """The entries of each source are numbered by columns, after those of the sources before."""

    @bookkeeping
    def __init__(self, memory: Memory, varies: Callable[[Any], bool] | None = None) -> None:
        self.memory, self.varies = memory, varies or memory.is_tracked
        self.sources: list[Array] = []
        self.values: list[Array] = []  # what each source held when it was tagged
        self.starts = [0]
        self._known: dict[Any, Array] = {}

    @bookkeeping
    def run(self, call: Call) -> Any:
        args, kwargs = self.tagged((call.args, call.kwargs))
        return call.callee(*args, **kwargs)

    @bookkeeping
    def tagged(self, value: Any) -> Any:
        """A copy with a tag in place of each differentiated entry that is finite."""
        return cells.mapped(self._tagged_leaf, value)

    @bookkeeping
    def all_tagged(self, value: Any) -> Any:
        """Like `tagged`, but for every float. Other objects pass as they are."""
        return cells.mapped(lambda leaf: self._add(leaf) if is_inexact(leaf) else leaf, value)

    def _tagged_leaf(self, leaf: Any) -> Any:
        if is_inexact(leaf) and self.varies(leaf):
            key = _memory_of(leaf)
            if key not in self._known:
                self._known[key] = self._add(leaf)
            return self._known[key].copy() if type(leaf) is np.ndarray else self._known[key]
        if type(leaf) is np.ndarray and field_of(leaf):
            return leaf.astype(np.result_type(leaf, float)) if is_inexact(leaf) else leaf
        if isinstance(leaf, (type, np.dtype, str)):
            return float if str(getattr(leaf, "__name__", leaf)) in _NARROW_TYPES else leaf
        if is_indexer(leaf):
            return getattr(self.tagged(leaf.obj), leaf.name)
        if origin := origin_of(self.memory, leaf):
            return self.run(origin)
        if field_of(leaf) is None and reaches_tracked(self.memory, leaf):
            raise CannotFollow
        return leaf

    def _add(self, source: Array) -> Array:
        start, values = self.starts[-1], np.array(source)
        self.sources.append(source)
        self.values.append(values)
        self.starts.append(start + values.size)
        counted = _FIRST_TAG + np.arange(start, self.starts[-1]).reshape(values.shape, order="F")
        tags = np.where(np.isfinite(values), counted, values)
        return tags if type(source) is np.ndarray else tags.item()

    @bookkeeping
    def positions(self, tags: Array) -> Array:
        """What each entry counts, or -1 if it is no tag."""
        if not is_inexact(tags):
            return np.full(np.shape(tags), -1)
        counted = np.real(tags) - np.float64(_FIRST_TAG)
        return np.where((counted >= 0) & (counted < self.starts[-1]), counted, -1).astype(int)

    @bookkeeping
    def all_values(self) -> Array:
        """By position."""
        return np.concatenate([np.ravel(values, "F") for values in self.values])

    @bookkeeping
    def are_within(self, *values: Any) -> bool:
        found = filter(is_inexact, reachable(*values, into_code=False))
        return any((self.positions(leaf) >= 0).any() for leaf in found)

    @bookkeeping
    def column_start(self, position: int, length: int) -> int:
        start = self.starts[bisect.bisect_right(self.starts, position) - 1]
        return start + (position - start) // length * length

    @bookkeeping
    def restored(self, value: Any) -> Any:
        """A copy with the values in place of their tags, and as yet no derivative."""
        return cells.mapped(self._restored_leaf, value)

    def _restored_leaf(self, leaf: Any) -> Any:
        moves = list(self._moves(leaf)) if is_inexact(leaf) else []
        if not moves:
            return leaf
        dtype = np.result_type(*{self.values[number].dtype for _, number, _ in moves})
        restored = np.array(leaf, np.result_type(dtype, 1j) if field_of(leaf) == "c" else dtype)
        for where, number, index in moves:
            restored[where] = self.values[number][index]
        if type(leaf) is np.ndarray:
            return restored
        return restored[()] if isinstance(leaf, np.generic) else restored.item()

    @bookkeeping
    def links(self, result: Any, tagged_result: Any) -> list[Link]:
        """Where the result's entries come from, checked against their values."""
        links: list[Link] = []
        for leaf, tags in cells.paired_leaves(result, tagged_result):
            if not is_inexact(leaf):
                self._check_nothing_is_lost(leaf, tags)
            elif not self._is_untouched(leaf, tags):
                expected = np.array(tags, np.result_type(leaf, tags))
                moves: list[Move] = []
                for where, number, index in self._moves(tags):
                    expected[where] = self.values[number][index]
                    moves.append((where, self.sources[number], index))
                if not np.array_equal(expected.astype(np.result_type(leaf)), leaf, equal_nan=True):
                    raise CannotFollow
                links.append((leaf, moves))
        return links

    def _is_untouched(self, leaf: Array, tags: Array) -> bool:
        own = self._known.get(_memory_of(leaf))
        return own is not None and np.array_equal(own, tags, equal_nan=True)

    def _check_nothing_is_lost(self, leaf: Any, tags: Any) -> None:
        if field_of(leaf) and self.are_within(tags):
            cause = "pandas stores a differentiated value as an integer"
            raise Refusal(cause, "Convert that column first, with `astype(float)`.")
        if isinstance(tags, pd.api.extensions.ExtensionArray) and self.are_within(tags):
            raise CannotFollow

    def _moves(self, tags: Array) -> Iterator[tuple[Any, int, Any]]:
        """`where, number, index`: `tags[where]` counts `sources[number][index]`."""
        positions = self.positions(tags)
        places = np.flatnonzero(positions >= 0)
        if not places.size:
            return
        found = positions.ravel()[places]
        low, high = (
            bisect.bisect_right(self.starts, end) - 1 for end in (found.min(), found.max())
        )
        numbers = low + np.searchsorted(self.starts[low + 1 : high + 1], found, "right")
        order = np.argsort(numbers, kind="stable")
        for part in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            number = int(numbers[part[0]])
            shape, offsets = self.values[number].shape, found[part] - self.starts[number]
            where = np.unravel_index(places[part], positions.shape) if positions.ndim else ...
            offsets = offsets if positions.ndim else offsets[0]
            yield where, number, np.unravel_index(offsets, shape, order="F") if shape else ...


def _memory_of(leaf: Array) -> Any:
    """Each look at a column gives a new view of the same memory."""
    if type(leaf) is not np.ndarray:
        return id(leaf)
    return leaf.__array_interface__["data"][0], leaf.shape, leaf.strides
