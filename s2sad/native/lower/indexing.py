"""Read and write the items of an array by integers, slices and integer arrays."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from s2sad.native.arrays.access import spelled_out
from s2sad.native.lower import arithmetic, arrays, masks
from s2sad.native.lower.arithmetic import as_index
from s2sad.native.lower.memory_order import following, reordered
from s2sad.native.lower.values import Array, Computed, Index, Number, Numeric, Shape, View
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Write
from s2sad.native.scalar.integers import (
    INT,
    ONE,
    TRUE,
    ZERO,
    known,
    larger,
    minus,
    plus,
    smaller,
    steps_within,
    whole,
)
from s2sad.native.scalar.terms import BOOL, Term, cast, select


def in_bounds(b: Builder, position: Term, length: Term) -> Term:
    """A position counted from the start."""
    found = select(position < 0, plus(position, length), position)
    holds = (found >= 0) & (found < length)
    if holds.op == "constant" and holds is not TRUE:
        raise Declined("an index is out of bounds")
    b.check(holds, "an index is out of bounds")
    return found


def slice_range(b: Builder, part: slice, length: Term) -> tuple[Term, Term, Term]:
    """The start, step and length that `slice.indices` gives."""
    step = ONE if part.step is None else as_index(part.step)
    b.check(step.differs(0) & (step > -(2**62)), "a slice has no usable step")
    is_backward = step < 0
    low = select(is_backward, whole(-1), ZERO)
    high = plus(length, low)

    def bound(given: Any, default: Term) -> Term:
        if given is None:
            return default
        at = as_index(given)
        return select(at < 0, larger(plus(at, length), low), smaller(at, high))

    start = bound(part.start, select(is_backward, high, low))
    stop = bound(part.stop, select(is_backward, low, high))
    if part.start is None and part.stop is None and known(step) in (1, -1):
        return start, step, length
    if part.start is not None and known(as_index(part.start)) == 0 and step is ONE:
        return ZERO, step, stop
    return start, step, steps_within(minus(stop, start), step)


@dataclass
class _Selection:
    """A view in which the axes that integer arrays index are still whole."""

    view: Array
    tables: dict[int, Array] = field(default_factory=dict)  # those arrays, by axis of the view
    are_adjacent: bool = True
    from_masks: Container[Array] = ()  # the tables that are known to be in bounds


def _select(b: Builder, array: Array, index: Any) -> _Selection:
    given = index if type(index) is tuple else (index,)
    masked: dict[Array, Term] = {}  # the length that a mask has along each table's axis
    parts = [x for part in given for x in _unmasked(b, part, masked)]
    shape: list[Term] = []
    origin: list[Term] = []
    axes: list[tuple[int, Term] | None] = []
    tables: dict[int, Array] = {}
    for _, part in spelled_out(parts, len(array.shape)):
        if part is None:
            shape.append(ONE)
            axes.append(None)
            continue
        length = array.shape[len(origin)]
        if isinstance(part, View | Computed):
            if part.dtype.kind not in "iu":
                raise Declined("an index is an array of floats")
            arrays.equal_size(b, masked.get(part, length), length)
            tables[len(shape)], part = part, slice(None)
        if isinstance(part, slice):
            start, step, count = slice_range(b, part, length)
            shape.append(count)
            axes.append((len(origin), step))
            origin.append(start)
        else:
            origin.append(in_bounds(b, as_index(part), length))
    advanced = [i for i, part in enumerate(given) if isinstance(part, Numeric)]
    are_adjacent = not advanced or advanced[-1] - advanced[0] == len(advanced) - 1
    view = arrays.rearranged(array, tuple(shape), tuple(origin), axes)
    return _Selection(view, tables, are_adjacent, masked)


def _unmasked(b: Builder, part: Any, lengths: dict[Array, Term]) -> Sequence[Any]:
    if not isinstance(part, View | Computed) or part.dtype != BOOL:
        return [part]
    tables = masks.positions_of(b, part)
    lengths.update(zip(tables, part.shape, strict=True))
    return tables


def _gathering(b: Builder, chosen: _Selection) -> tuple[Shape, Callable[[Index], Index]]:
    """The shape that advanced indexing gives, and where in the view each of its elements is."""
    view, tables = chosen.view, chosen.tables
    common = arrays.broadcast(b, *(table.shape for table in tables.values()))
    rest = [size for axis, size in enumerate(view.shape) if axis not in tables]
    first = min(tables) if chosen.are_adjacent else 0
    last = first + len(common)

    def locate(index: Index) -> Index:
        others = iter(index[:first] + index[last:])
        found = []
        for axis, size in enumerate(view.shape):
            if axis in tables:
                position = arrays.read_broadcast(b, tables[axis], index[first:last])
                at = cast(position.term, INT)
                found.append(at if tables[axis] in chosen.from_masks else in_bounds(b, at, size))
            else:
                found.append(next(others))
        return tuple(found)

    return (*rest[:first], *common, *rest[first:]), locate


def places(b: Builder, array: Array, index: Any) -> tuple[Shape, Callable[[Index], Index]]:
    """For an index of nothing but arrays: the shape that it gives, and where each element is."""
    if not all(
        isinstance(x, View | Computed) for x in (index if type(index) is tuple else [index])
    ):
        raise Declined("an index has more than arrays")
    return _gathering(b, _select(b, array, index))


def get_items(b: Builder, array: Array, index: Any) -> Numeric:
    chosen = _select(b, array, index)
    view = chosen.view
    if chosen.tables:
        shape, locate = _gathering(b, chosen)
        view = arrays.at_hand(b, view)
        # Now, so that a bad index is found even if nothing reads its element.
        found = arrays.stored(b, shape, view.dtype, lambda i: arrays.read(b, view, locate(i)))
        if chosen.are_adjacent and min(chosen.tables):  # NumPy gathers first, and then transposes
            return reordered(found)
        return following("indexing", [array, *chosen.tables.values()], found, False)
    if view.shape:
        return view
    if index is ... or (type(index) is tuple and any(part is ... for part in index)):
        raise Declined("a view of rank 0 has no loop kernel")
    return Number(arrays.read(b, view, ()))


def set_items(
    b: Builder, array: Array, index: Any, source: Numeric, how: Write = Write.REPLACE
) -> None:
    is_mask = isinstance(index, View | Computed) and index.dtype == BOOL
    covers_all = is_mask and len(index.shape) == len(array.shape)
    if covers_all and isinstance(source, Number) and how is Write.REPLACE:
        _set_where(b, arrays.writable(b, array), index, source)
        return
    chosen = _select(b, arrays.writable(b, array), index)
    view = chosen.view
    assert isinstance(view, View)
    if not chosen.tables:
        arrays.assign(b, view, source, how)
        return
    shape, locate = _gathering(b, chosen)
    arrays.fitted(b, shape, source)
    held = arrays.stored(b, source.shape, source.dtype, arrays.reader(b, source))
    for table in chosen.tables.values():
        if table.dtype == view.dtype:
            b.check(arrays.in_memory(b, table).buffer.differs(view.buffer), "it indexes itself")

    def write(index: Index) -> None:
        value = arithmetic.convert(b, arrays.read_broadcast(b, held, index), view.dtype)
        b.store(value, view.buffer, arrays.offset_of(view, locate(index)), how)

    def write_row(start: Index) -> None:
        arrays.each(b, shape[len(start) :], lambda rest: write(start + rest))

    row_rank = len(view.shape) - 1 - max(chosen.tables)
    arrays.each(b, shape[: len(shape) - row_rank], write_row, in_order=True)  # rows may repeat
    b.writes += 1


def _set_where(b: Builder, view: View, mask: Array, source: Number) -> None:
    for sizes in zip(view.shape, mask.shape, strict=True):
        arrays.equal_size(b, *sizes)
    value = Number(arithmetic.convert(b, source.value, view.dtype))
    where = arithmetic.rule_named("numpy.where", 3)
    arrays.assign(b, view, arrays.elementwise(b, where, [mask, value, view]))


def row(b: Builder, array: Array, position: Term) -> Numeric:
    """`array[position]`, where that is known to be in bounds."""
    rank = len(array.shape)
    origin = (position, *[ZERO] * (rank - 1))
    view = arrays.rearranged(array, array.shape[1:], origin, [(a, ONE) for a in range(1, rank)])
    return view if view.shape else Number(arrays.read(b, view, ()))
