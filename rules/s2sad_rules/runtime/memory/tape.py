"""The order of one derivative call: its recorded pullbacks, and the log that undoes its writes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, is_array, is_number
from s2sad_rules.runtime.memory.adjoints import Adjoints
from s2sad_rules.runtime.memory.layout import has_address, overlaps_itself, owner_of
from s2sad_rules.runtime.memory.transfers import Transfers
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

Position = tuple[int, int, int]  # the lengths of the records, the log and the tracked values

_SEQUENCES = (list, tuple)
_FIXED = frozenset([int, np.int64, slice, type(None), type(...)])


class Tape(Adjoints):
    is_open: bool

    def __init__(self) -> None:
        super().__init__()
        self._records: list[Callable[[], None] | None] = []  # None is a mark
        self._unwound = 0
        self.writes: list[list[Any]] = []  # array, index, and the contents it does not have now
        self._undone = 0
        self.transfers: Transfers | None = None  # in a call on a device

    @bookkeeping
    def record(
        self, pullback: Callable[[], None], pushforward: Callable[[], None] | None = None
    ) -> None:
        """Note a step that has just run. Forward mode runs its `pushforward` instead, at once."""
        self._records.append(pullback)

    @bookkeeping
    def mark(self) -> None:
        """Start a stretch of records that one `unwind` will run."""
        self._records.append(None)

    def unwind(self, marks: int = 1) -> None:
        """Run the recorded pullbacks, latest first, back to a mark."""
        while marks:
            self._unwound += 1
            pullback = self._records[-self._unwound]
            if pullback is None:
                marks -= 1
            else:
                pullback()

    def save(self, array: Array, index: Any = ...) -> None:
        """Log the part of an array that is about to be overwritten."""
        if type(array) is not np.ndarray or not array.flags.forc:  # spares tight loops a call
            if is_number(array):
                return  # the write is about to raise, which a program may count on
            check_write_target(array)
        if self.transfers:
            self.transfers.note_write(array)
        try:
            old = array[index]
        except (IndexError, TypeError):
            return  # the write itself is about to raise, in the user's own terms
        if type(old) is np.float64:  # one element, so the index has only integers
            self.writes.append([array, index, old])
        else:
            self.writes.append([array, frozen_index(index, array), _detached(old)])

    def write(self, array: Array, index: Any, change: Callable[..., Any], *args: Any) -> Any:
        """`save`, then `change(*args)`. If that raises, there is nothing to undo."""
        logged = len(self.writes)
        self.save(array, index)
        try:
            return change(*args)
        except BaseException:
            del self.writes[logged:]
            raise

    def undo(self) -> None:
        """Put back what the latest write that is not yet undone overwrote."""
        self._undone += 1
        _swap(self.writes[-self._undone])

    @bookkeeping
    def position(self) -> Position:
        return len(self._records), len(self.writes), len(self._tracked)

    def condense(self, start: Position, arrays: list[Array], kept: list[Any]) -> list[Array]:
        """Forget all since `start`, but for the values in `kept` and what `arrays` held then.

        Returns those of `arrays` that were written to, each of which now has one entry in the log.
        """
        writes = self._cut(start, kept)
        written = _sharing_data(arrays, [write[0] for write in writes])
        ends = [array.copy() for array in written]
        for write in reversed(writes):
            if _sharing_data(written, write[:1]):
                _put(*write)
        self.writes += [[array, ..., array.copy()] for array in written]
        for array, end in zip(written, ends, strict=True):
            array[...] = end
        return written

    def aside(self, work: Callable[..., Any], *args: Any) -> Any:
        """In the middle of a sweep, make a call that records and unwinds steps of its own."""
        start, progress = self.position(), (self._unwound, self._undone, self.is_open)
        self._unwound, self._undone, self.is_open = 0, 0, True
        try:
            return work(*args)
        finally:
            self._cut(start, [])
            self._unwound, self._undone, self.is_open = progress

    @bookkeeping
    def _cut(self, start: Position, kept: list[Any]) -> list[list[Any]]:
        records, logged, tracked = start
        writes = self.writes[logged:]
        del self._records[records:], self.writes[logged:]
        self.untrack_all_but(tracked, kept)
        return writes

    def rewind(self) -> None:
        """Return to the state at the end of the forward pass, ready for another sweep."""
        while self._undone:
            _swap(self.writes[-self._undone])
            self._undone -= 1
        self._unwound = 0
        self.forget_adjoints()


@bookkeeping
def check_write_target(array: Array) -> None:
    if type(array) is np.ndarray and array.flags.forc:
        return
    if not has_address(array):
        raise Refusal("arrays of this library have no address, so writes cannot be followed")
    if overlaps_itself(array) and getattr(array.flags, "writeable", True):
        raise Refusal(
            "entries of the array that is written to share their memory", "Copy it first."
        )


@bookkeeping
def _sharing_data(arrays: list[Array], others: list[Array]) -> list[Array]:
    owners = {id(owner_of(other)) for other in others}
    return [array for array in arrays if id(owner_of(array)) in owners]


def _detached(part: Array) -> Array:
    return part.copy() if type(part) is not np.float64 and is_array(part) else part


def _swap(write: list[Any]) -> None:
    array, index, other = write
    if type(other) is np.float64 and array.flags.writeable:  # the case in tight loops
        write[2], array[index] = array[index], other
        return
    write[2] = _detached(array[index])
    _put(array, index, other)


def _put(array: Array, index: Any, contents: Array) -> None:
    if getattr(array.flags, "writeable", True):
        array[index] = contents
    else:
        _set_writeable(array, True)
        array[index] = contents
        _set_writeable(array, False)


@bookkeeping
def _set_writeable(array: Array, writeable: bool) -> None:
    array.flags.writeable = writeable


@bookkeeping
def frozen(value: Any) -> Any:
    """A copy of nested lists and tuples. Arrays need none: the log undoes writes to them."""
    if not isinstance(value, _SEQUENCES):
        return value
    return (tuple if type(value) is tuple else list)(map(frozen, value))


@bookkeeping
def frozen_index(index: Any, written: Array) -> Any:
    """An index that stays the same even if the write changes it, as `mask[mask] = 0` does."""
    if type(index) in _FIXED or (type(index) is tuple and _FIXED.issuperset(map(type, index))):
        return index
    if isinstance(index, tuple):
        return tuple(frozen_index(part, written) for part in index)
    if is_array(index) and index.dtype == written.dtype:
        return index.copy()
    return frozen(index)
