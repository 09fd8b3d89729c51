"""Anything with a length and items: ranges, arrays, tuples and lists, and arrays made of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from s2sad.native.lower import arithmetic, arrays, dicts, indexing, lists
from s2sad.native.lower.arithmetic import as_index
from s2sad.native.lower.lists import GrowingList
from s2sad.native.lower.memory_order import is_in_c_order
from s2sad.native.lower.mixed_numbers import forbid, require_a_float
from s2sad.native.lower.outside import Outer
from s2sad.native.lower.paths import FEW
from s2sad.native.lower.values import (
    PYTHON,
    Computed,
    Display,
    Index,
    NotConstant,
    Number,
    Numeric,
    Range,
    View,
    literal,
    present,
    python_number,
    supported,
)
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Block, Value
from s2sad.native.scalar.integers import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    known,
    minus,
    plus,
    same,
    times,
    whole,
)
from s2sad.native.scalar.plan import Retry, Site
from s2sad.native.scalar.terms import DType, Term, leaves_of

_MOST_LISTED = 64
_EMPTY = "an empty list has no dtype or shape"


@dataclass(frozen=True)
class Items:
    length: Term
    at: Callable[[Term], Any]  # for a position that is in bounds
    is_written_out: bool = False  # the position must be a constant
    check_length: Callable[[], None] = lambda: None  # after each pass of a loop over them
    likely_length: Callable[[], Term] | None = None  # which is checked once it is asked for


@dataclass(eq=False)
class Lazy:
    """An iterator, which one loop in the block that made it may run through."""

    items: Items
    site: Site
    home: Block | None


def written_out(value: Any) -> tuple[Any, ...] | None:
    """The items, if their number is fixed."""
    if isinstance(value, Outer):
        return value.written_out()
    if isinstance(value, Display):
        return value.items
    return value if isinstance(value, tuple) else None


def items_of(b: Builder, value: Any) -> Items:
    if isinstance(value, Range):
        start, step = value.start, value.step
        return Items(value.length, lambda i: python_number(b, plus(start, times(i, step))))
    if type(value) is str:
        return items_of(b, tuple(value))
    if isinstance(value, View | Computed):
        return Items(value.shape[0], lambda i: indexing.row(b, value, i))
    if dicts.is_dict(value):
        keys = dicts.keys(value)
        if not isinstance(keys, tuple):
            return items_of(b, keys)
        return _watched(b, items_of(b, keys), lambda: length_of(b, dicts.keys(value)))
    if isinstance(value, Display):
        items = Items(whole(len(value.items)), lambda i: _chosen(b, value, i), is_written_out=True)
        return replace(items, check_length=lambda: _check_display(b, value, items.length))
    if (parts := written_out(value)) is not None:
        return Items(whole(len(parts)), lambda i: _chosen(b, parts, i), is_written_out=True)
    if isinstance(value, Outer):
        return Items(value.length(), value.at)
    if isinstance(value, Lazy) and value.home is b.open[-1].block:
        value.home = None  # it is used up
        value.items.check_length()
        return value.items
    if isinstance(value, lists.Queue):  # a full one changes with no change in length
        items = _watched(b, Items(value.length(), value.at), value.length)
        first, reason = value.first(), "a deque changes as it is read"

        def check() -> None:
            items.check_length()
            b.check(same(value.first(), first), reason)

        return replace(items, check_length=check)
    if isinstance(value, GrowingList):
        items = Items(value.length(), value.at, likely_length=value.likely_length)
        return _watched(b, items, value.length)
    raise Declined("it takes the items of something that is not a sequence")


def _watched(b: Builder, items: Items, length: Callable[[], Term]) -> Items:
    reason = "a list or a dict changes its length as it is read"
    return replace(items, check_length=lambda: b.check(same(length(), items.length), reason))


def _check_display(b: Builder, display: Display, length: Term) -> None:
    if len(display.items) != length.value:
        lists.growing(b, display)


def are_few(items: Items) -> bool:
    return (count := known(items.length)) is not None and count <= _MOST_LISTED


def each_item(items: Items) -> tuple[Any, ...]:
    if items.likely_length:
        items = Items(items.likely_length(), items.at)
    if not are_few(items):
        raise NotConstant("it lists many items, or a number that varies", items.length)
    return tuple(items.at(whole(position)) for position in range(items.length.value))


def listing(b: Builder, value: Any) -> tuple[Any, ...]:
    """The items of a shape or of a list of axes, either of which may be one number."""
    if isinstance(value, GrowingList | Range | View | Computed):
        return each_item(items_of(b, value))
    parts = written_out(value)
    return (value,) if parts is None else parts


def for_each(b: Builder, items: Items, use: Callable[[Any], None]) -> None:
    if items.is_written_out:
        for position in range(items.length.value):
            use(items.at(whole(position)))
    else:
        b.repeat(items.length, lambda position: use(items.at(position)))


def try_to_have_few(b: Builder, items: Items) -> bool:
    """If small inputs would make them so, another attempt has those fixed."""
    sites = [b.inputs.site_for(leaf, FEW) for leaf in leaves_of(items.length)]
    if None not in sites and not all(map(b.plan.get, sites)):
        for site in sites:
            b.plan.note(site)
        raise Retry
    return are_few(items)


def listed(b: Builder, items: Items) -> Display | GrowingList:
    if try_to_have_few(b, items):
        return lists.new_list(b, each_item(items))
    found = GrowingList.new(b, b.site())
    extend(b, found, items)
    return found


def _chosen(b: Builder, sequence: Sequence[Any] | Display, position: Term) -> Any:
    parts = sequence.items if isinstance(sequence, Display) else sequence
    if (at := known(position)) is not None:
        return parts[at]
    if type(sequence) is tuple and {*map(type, parts)} == {tuple} and len({*map(len, parts)}) == 1:
        return tuple(_chosen(b, column, position) for column in zip(*parts, strict=True))
    if not all(isinstance(x, Number) and x.dtype == parts[0].dtype for x in parts) or not parts:
        if isinstance(sequence, Display) and not set(leaves_of(position)) <= b.short_loops.keys():
            lists.growing(b, sequence)
        raise NotConstant("it picks by a variable from items that are not alike", position)
    found = parts[0]
    for at, part in enumerate(parts[1:], 1):
        found = arithmetic.either(b, position.equals(at), part, found)
    return found


def length_of(b: Builder, value: Any) -> Term:
    if isinstance(value, Lazy) or (
        isinstance(value, Outer) and value.kind.cls not in (list, tuple, dict)
    ):
        raise Declined("it asks an object for its length")
    is_counted = isinstance(value, Outer) and value.written_out() is None
    return value.length() if is_counted else items_of(b, value).length


def unpacked(b: Builder, value: Any, count: int) -> list[Any]:
    is_outer = isinstance(value, Outer) and value.kind.cls in (list, tuple)
    holds = same(value.length() if is_outer else length_of(b, value), whole(count))
    if holds.op == "constant" and not holds.value:
        raise Declined("there are too many or too few values to unpack")
    b.check(holds, "there are too many or too few values to unpack")
    if is_outer:
        return [value.item(position) for position in range(count)]
    return [items_of(b, value).at(whole(position)) for position in range(count)]


def with_rest(b: Builder, items: Items, before: int, after: int) -> list[Any]:
    """The values that `a, *rest, z = items` assigns."""
    end = minus(items.length, whole(after))
    if (has_enough := end >= before) is FALSE:
        raise Declined("there are too few values to unpack")
    b.check(has_enough, "there are too few values to unpack")
    count = minus(end, whole(before))
    rest = replace(items, length=count, at=lambda i: items.at(plus(i, whole(before))))
    first = [items.at(whole(i)) for i in range(before)]
    return [*first, listed(b, rest), *(items.at(plus(end, whole(i))) for i in range(after))]


def _with_new_axes(b: Builder, number: Number, index: tuple[Any, ...]) -> Any:
    """Such as `x[()]` and `x[..., None]`."""
    count = sum(part is None for part in index)
    if len(index) - count > min(count, 1) or not all(part is None or part is ... for part in index):
        raise Declined("it indexes a number")
    b.check(number.form.differs(PYTHON), "it indexes a number")
    if not index:
        return Number(number.value)
    view = arrays.fill(b, arrays.allocate(b, (ONE,) * count, number.dtype), lambda _: number.value)
    return replace(view, is_writable=False)  # a write would miss the number


def get_item(b: Builder, container: Any, index: Any) -> Any:
    if isinstance(container, View | Computed):
        return indexing.get_items(b, container, array_index(b, index))
    if isinstance(container, Number):
        return _with_new_axes(b, container, index if isinstance(index, tuple) else (index,))
    is_constant = isinstance(index, Number) and known(index.term) is not None
    if isinstance(container, Outer) and container.kind.cls in (dict, list, tuple):
        is_whole = isinstance(index, Number) and index.dtype.kind == "i"
        if is_whole and is_constant:
            return container.item(literal(index))
        if is_whole and container.kind.cls is not dict:
            position = indexing.in_bounds(b, as_index(index), container.length())
            try:
                return container.at(position)
            except Declined as refusal:
                raise NotConstant(str(refusal), index.term) from refusal
    if dicts.is_dict(container):
        return dicts.get(b, container, index)
    if isinstance(index, slice):
        if type(container) is GrowingList or (
            isinstance(container, Outer) and container.kind.cls is list and container.holds_numbers
        ):
            return _sliced(b, items_of(b, container), index)
        if (parts := written_out(container)) is None:
            raise Declined("it slices a list whose length varies")
        chosen = parts[slice(*literal((index.start, index.stop, index.step)))]
        is_tuple = isinstance(container, tuple) or (
            isinstance(container, Outer) and container.kind.cls is tuple
        )
        return chosen if is_tuple else lists.new_list(b, chosen)
    if isinstance(container, Lazy):
        raise Declined("it indexes an iterator")
    items = items_of(b, container)
    return items.at(indexing.in_bounds(b, as_index(index), items.length))


def _sliced(b: Builder, items: Items, part: slice) -> Display | GrowingList:
    start, step, length = indexing.slice_range(b, part, items.length)
    return listed(b, Items(length, lambda i: items.at(plus(start, times(i, step)))))


def extend(b: Builder, target: Display | GrowingList, items: Items) -> None:
    for_each(b, items, lambda item: lists.append(b, target, item))


def set_item(b: Builder, container: Any, index: Any, value: Any) -> None:
    if isinstance(container, View | Computed):
        indexing.set_items(b, container, array_index(b, index), as_numeric(b, value))
    elif dicts.is_dict(container):
        dicts.put(b, container, index, value)
    elif not isinstance(container, Display | GrowingList):
        raise Declined("it changes a container that was made outside")
    elif isinstance(container, Display) and _is_fixed_place(b, container, as_index(index)):
        changed = list(container.items)
        changed[literal(index)] = value
        container.items = tuple(changed)
    else:
        items = lists.growing(b, container, value)
        items.replace(indexing.in_bounds(b, as_index(index), items.length()), value)


def _is_fixed_place(b: Builder, items: Display, position: Term) -> bool:
    return items.is_at_home(b) and known(position) is not None


def array_index(b: Builder, index: Any) -> Any:
    def part(one: Any) -> Any:
        if isinstance(one, Display) and not one.items:  # as an index, even this has a dtype
            return arrays.allocate(b, (ZERO,), ZERO.dtype)
        if type(one) is GrowingList and one.holds_numbers and one.example().dtype == ZERO.dtype:
            return arrays.copy_of(b, one.numbers())
        return one if one is None or one is ... or isinstance(one, slice) else as_numeric(b, one)

    if isinstance(index, Outer) and index.kind.cls is tuple:
        index = index.all_items()
    if isinstance(index, lists.LongTuple):
        raise Declined("an index has a number of parts that varies")
    return tuple(map(part, index)) if isinstance(index, tuple) else part(index)


def as_numeric(b: Builder, value: Any) -> Numeric:
    """The value as `np.asarray` reads it. A number keeps its form."""
    if isinstance(value, tuple | Display):
        require_a_float(b, [value])
    return _converted(b, value)


def _converted(b: Builder, value: Any) -> Numeric:
    if isinstance(value, Numeric):
        return value
    if isinstance(value, Outer) and value.written_out() is None:
        return arrays.copy_of(b, value.numbers()[0])
    if isinstance(value, GrowingList):
        if not value.holds_numbers:
            return rows_of(b, value, lambda item: as_numeric(b, item))
        b.check(value.length() > 0, _EMPTY)
        _require_a_float_in(b, value)
        return arrays.copy_of(b, value.numbers())
    if isinstance(value, Range):
        at, length = items_of(b, value).at, arrays.checked_length(b, value.length)
        return arrays.computed(b, (length,), ZERO.dtype, lambda i: at(i[0]).value, cost=0)
    if not (parts := written_out(value)):
        raise Declined("an operand is not a number or an array")
    return stacked(b, [_converted(b, part) for part in parts], 0)


def _require_a_float_in(b: Builder, items: GrowingList) -> None:
    """The array would else be one of integers."""
    if items.example().is_integer is not FALSE:

        def look(position: Term, found: list[Value]) -> tuple[list[Value], Term]:
            return [b.plain(items.at(position).is_integer)], found[0].term

        forbid(b, b.serial(items.length(), [b.plain(TRUE)], look)[0].term)


def rows_of(b: Builder, items: GrowingList, convert: Callable[[Any], Numeric]) -> View:
    """A new array with a row for each item."""
    b.check(items.length() > 0, _EMPTY)
    first = convert(present(b, items.at(ZERO)))
    rows = arrays.allocate(b, (items.length(), *first.shape), first.dtype)

    def fill(position: Term) -> None:
        row = convert(present(b, items.at(position)))
        require_a_float(b, [row])
        for sizes in zip(first.shape, row.shape, strict=True):
            b.check(same(*sizes), "the items of a list differ in shape")
        place = View(
            rows.dtype, first.shape, rows.buffer, times(position, rows.strides[0]), rows.strides[1:]
        )
        arrays.fill(b, place, arrays.reader(b, row))

    b.repeat(items.length(), fill)
    return replace(
        rows, may_be_reordered=not isinstance(first, Number) and not is_in_c_order(first)
    )


def stacked(b: Builder, parts: Sequence[Numeric], axis: int) -> Numeric:
    rank = len(parts[0].shape)
    if any(len(part.shape) != rank for part in parts):
        raise Declined("the arrays differ in rank")
    return joined(b, [with_unit_axis(b, part, axis) for part in parts], axis)


def with_unit_axis(b: Builder, array: Numeric, axis: int) -> View | Computed:
    if isinstance(array, Number):
        value = array.value
        return arrays.computed(b, (ONE,), array.dtype, lambda _: value)  # type: ignore[return-value]
    shape = list(array.shape)
    axes: list[tuple[int, Term] | None] = [(old, ONE) for old in range(len(shape))]
    shape.insert(axis, ONE)
    axes.insert(axis, None)
    return arrays.rearranged(array, tuple(shape), (ZERO,) * len(array.shape), axes)


def joined(b: Builder, parts: Sequence[View | Computed], axis: int) -> Numeric:
    """`np.concatenate`."""
    shape, starts = list(parts[0].shape), [ZERO]
    for part in parts:
        if len(part.shape) != len(shape):
            raise Declined("the arrays differ in rank")
        for other in set(range(len(shape))) - {axis}:
            shape[other] = arrays.equal_size(b, shape[other], part.shape[other])
        starts.append(plus(starts[-1], part.shape[axis]))
    shape[axis] = arrays.checked_length(b, starts[-1])
    dtype: DType = supported(np.result_type(*(part.dtype for part in parts)))

    def element(index: Index) -> Value:
        at = index[axis].value
        start, part = [x for x in zip(starts, parts, strict=False) if x[0].value <= at][-1]
        return arrays.read(b, part, (*index[:axis], whole(at - start.value), *index[axis + 1 :]))

    if arrays.is_small(tuple(shape)):
        return arrays.computed(b, tuple(shape), dtype, element)
    whole_array = arrays.allocate(b, tuple(shape), dtype)
    for start, part in zip(starts, parts, strict=False):
        place = arrays.window(whole_array, axis, start, part.shape[axis])
        arrays.fill(b, place, arrays.reader(b, part))
    return whole_array
