"""Functions that only move elements about."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from s2sad.native.lower import arithmetic, arrays, masks, sequences
from s2sad.native.lower.library.axes import permuted, swapaxes, transpose
from s2sad.native.lower.library.table import (
    IMPLEMENTATIONS,
    as_array,
    as_axes,
    as_axis,
    as_shape,
    implements,
)
from s2sad.native.lower.lists import GrowingList, new_list
from s2sad.native.lower.memory_order import following
from s2sad.native.lower.sequences import as_numeric, joined, with_unit_axis
from s2sad.native.lower.values import (
    BOXED,
    Array,
    Flat,
    Index,
    Number,
    Numeric,
    View,
    dense_strides,
    from_python,
    literal,
    python_number,
    supported,
)
from s2sad.native.scalar import integers
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value
from s2sad.native.scalar.integers import ONE, TRUE, ZERO, fits, larger, minus, plus, product, whole
from s2sad.native.scalar.terms import Term, select


def attribute(b: Builder, array: Numeric, name: str) -> Any:
    match name:
        case "shape":
            return tuple(python_number(b, size) for size in array.shape)
        case "size":
            return python_number(b, product(array.shape))
        case "ndim":
            return python_number(b, whole(len(array.shape)))
        case "dtype":
            return array.dtype
        case "real":
            return array
        case "imag" if isinstance(array, Number):
            return replace(array, value=arithmetic.zero(b, array.dtype))
        case "imag":
            zeros = arrays.allocate(b, array.shape, array.dtype, is_zeroed=True)
            return following("imag", [array], replace(zeros, is_writable=False), False)
        case "flat" if isinstance(array, Array):
            view = arrays.in_memory(b, array)
            if view.strides == dense_strides(view.shape):
                flat = replace(view, shape=(product(view.shape),), strides=(ONE,))
                return Flat(flat, b.site())
        case "T":
            return transpose(b, array)
        case "mT":
            return swapaxes(b, array, *from_python(b, (-1, -2)))
    raise Declined(f"the attribute `{name}` has no loop kernel")


@implements("shape")
def shape(b: Builder, a: Any) -> Any:
    return attribute(b, as_numeric(b, a), "shape")


@implements("ndim")
def rank(b: Builder, a: Any) -> Any:
    return attribute(b, as_numeric(b, a), "ndim")


@implements("size")
def size(b: Builder, a: Any) -> Any:
    return attribute(b, as_numeric(b, a), "size")


@implements("ix_")
def open_mesh(b: Builder, *vectors: Any) -> tuple[Array, ...]:
    given = [as_array(b, vector) for vector in vectors]
    if any(len(x.shape) != 1 or x.dtype.kind not in "iub" for x in given):
        raise Declined("`np.ix_` has a loop kernel only for vectors of integers or booleans")
    given = [masks.positions_of(b, x)[0] if x.dtype.kind == "b" else x for x in given]
    parts = [
        [slice(None) if i == axis else None for i in range(len(given))]
        for axis in range(len(given))
    ]
    return tuple(
        sequences.get_item(b, x, tuple(part)) for x, part in zip(given, parts, strict=True)
    )


@implements("expand_dims")
def expand_dims(b: Builder, a: Any, axis: Any) -> Array:
    array = as_array(b, a)
    rank = len(array.shape) + len(sequences.listing(b, axis))
    for along in sorted(as_axes(b, axis, rank)):
        array = with_unit_axis(b, array, along)
    return array


@implements("squeeze", "ndarray.squeeze")
def squeeze(b: Builder, a: Any, axis: Any = None) -> Any:
    array = as_array(b, a)
    axes = [
        k for k in as_axes(b, axis, len(array.shape)) if axis is not None or array.shape[k] is ONE
    ]
    for along, size in enumerate(array.shape):
        holds = size.equals(1) if along in axes else size.differs(1) if axis is None else TRUE
        b.check(holds, "`squeeze` meets other axes of length 1", b.calling_out)
    first = python_number(b, ZERO)
    index = tuple(first if along in axes else slice(None) for along in range(len(array.shape)))
    return sequences.get_item(b, array, (*index, ...))


@implements("reshape")
def reshape(b: Builder, a: Any, /, shape: Any) -> View:
    view, sizes = arrays.in_memory(b, as_array(b, a)), list(as_shape(b, shape))
    if len(view.shape) > 1:  # NumPy's array may be in another order, and then this is a copy
        b.pin(view.buffer, "an array changes after it has been reshaped")
        if view.strides != dense_strides(view.shape):
            view = arrays.doubtful_copy(b, view)
    total, stated, holds = product(view.shape), ONE, TRUE
    unknown = [axis for axis, size in enumerate(sizes) if size.is_constant(-1)]
    if len(unknown) > 1 or not sizes:
        raise Declined("the new shape has no loop kernel")
    for size in (size for axis, size in enumerate(sizes) if axis not in unknown):
        holds, stated = (
            holds & (size > 0) & (size < 2**33) & fits("product", stated, size),
            stated * size,
        )
    for axis in unknown:
        sizes[axis] = integers.quotient(total, stated)
    b.check(holds & integers.same(product(sizes), total), "the new shape does not fit")
    if any(size.op == "constant" and size.value < 0 for size in sizes):
        raise Declined("the new shape does not fit")
    strides = tuple(integers.times(step, view.strides[-1]) for step in dense_strides(tuple(sizes)))
    return replace(view, shape=tuple(sizes), strides=strides)


@implements("ndarray.reshape")
def reshape_method(b: Builder, a: Any, /, *shape: Any) -> View:
    return reshape(b, a, shape[0] if len(shape) == 1 else shape)


@implements("ravel", "ndarray.ravel")
def ravel(b: Builder, a: Any) -> View:
    flat = reshape(b, a, python_number(b, whole(-1)))
    b.pin(flat.buffer, "an array changes after it has been flattened")
    return flat if flat.strides == (ONE,) else arrays.doubtful_copy(b, flat)


@implements("ndarray.flatten")
def flatten(b: Builder, a: Any, /) -> View:
    array = as_array(b, a)
    copy = arrays.dense_copy(b, array)
    return replace(copy, shape=(product(array.shape),), strides=(ONE,))


def flat_if(b: Builder, a: Any, has_no_axis: bool = True) -> Array:
    """What a function works along that flattens its argument when it is given no axis."""
    array = as_array(b, a)
    return flatten(b, array) if has_no_axis and len(array.shape) > 1 else array


def _parts(b: Builder, sequence: Any) -> list[Numeric]:
    if not (parts := sequences.written_out(sequence)):
        raise Declined("it joins a number of arrays that varies")
    return [as_numeric(b, part) for part in parts]


@implements("stack")
def stack(b: Builder, items: Any, /, axis: Any = 0) -> Numeric:
    if isinstance(items, GrowingList):
        rows = as_array(b, items)
        order = list(range(1, len(rows.shape)))
        order.insert(as_axis(axis, len(rows.shape)), 0)
        moved = arrays.copy_of(b, permuted(rows, order))
        return replace(as_array(b, moved), may_be_reordered=rows.may_be_reordered)
    parts = _parts(b, items)
    return sequences.stacked(b, parts, as_axis(axis, len(parts[0].shape) + 1))


@implements("concatenate", "concat")
def concatenate(b: Builder, arrays: Any, /, axis: Any = 0, *, dtype: Any = None) -> Numeric:
    if isinstance(arrays, GrowingList):
        found: Numeric = _end_to_end(b, arrays, as_axis(axis, _rank_of_items(arrays)))
    else:
        parts = [as_array(b, part) for part in _parts(b, arrays)]
        found = joined(b, parts, as_axis(axis, len(parts[0].shape)))
    return _converted(b, found, dtype)


def _converted(b: Builder, array: Numeric, dtype: Any) -> Numeric:
    if dtype is None or supported(dtype) == array.dtype:
        return array
    if not np.can_cast(array.dtype, dtype, "same_kind"):
        raise Declined(f"NumPy will not join {array.dtype} into {dtype}")
    return arrays.copy_of(b, array, supported(dtype))


def _rank_of_items(items: Any) -> int:
    """For a list whose length varies, and else 0."""
    if not isinstance(items, GrowingList):
        return 0
    if not isinstance(example := items.example(), Numeric):
        raise Declined("it joins a list of more than numbers and arrays")
    return len(example.shape)


def _end_to_end(b: Builder, items: GrowingList, axis: int) -> View:
    b.check(items.length() > 0, "there are no arrays to join")
    first = items.at(ZERO)

    def one_by_one(use: Callable[[View, Term], None]) -> Term:
        def one_pass(position: Term, ends: list[Value]) -> tuple[list[Value], Term]:
            use(item := items.at(position), ends[0].term)
            return [b.plain(plus(ends[0].term, item.shape[axis]))], integers.TRUE

        return b.serial(items.length(), [b.plain(ZERO)], one_pass)[0].term

    def check(item: View, _: Term) -> None:
        for other in sorted(set(range(len(first.shape))) - {axis}):
            arrays.equal_size(b, first.shape[other], item.shape[other])

    def copy(item: View, start: Term) -> None:
        arrays.fill(b, arrays.window(result, axis, start, item.shape[axis]), arrays.reader(b, item))

    length = arrays.checked_length(b, one_by_one(check))
    result = arrays.allocate(
        b, (*first.shape[:axis], length, *first.shape[axis + 1 :]), first.dtype
    )
    one_by_one(copy)
    return replace(result, may_be_reordered=first.may_be_reordered)


def at_least(b: Builder, array: Numeric, rank: int, axis: int = 0) -> Array:
    while isinstance(array, Number) or len(array.shape) < rank:
        array = with_unit_axis(b, array, min(axis, len(array.shape)))
    return array


def _with_rank(rank: int, b: Builder, a: Any, /) -> Array:
    given = as_numeric(b, a)
    if isinstance(given, Number):
        b.check(given.form.differs(BOXED), "an array of rank 0 is viewed")
    return at_least(b, given, rank)


for _rank in (1, 2):
    IMPLEMENTATIONS[f"numpy.atleast_{_rank}d"] = functools.partial(_with_rank, _rank)


@implements("hstack")
def hstack(b: Builder, tup: Any, *, dtype: Any = None) -> Numeric:
    if dtype is not None:
        return _converted(b, hstack(b, tup), dtype)
    if isinstance(tup, GrowingList):
        rank = _rank_of_items(tup)
        return _end_to_end(b, tup, int(rank > 1)) if rank else stack(b, tup)
    parts = [at_least(b, part, 1) for part in _parts(b, tup)]
    return joined(b, parts, int(len(parts[0].shape) > 1))


@implements("vstack")
def vstack(b: Builder, tup: Any) -> Numeric:
    if _rank_of_items(tup):
        return stack(b, tup) if _rank_of_items(tup) == 1 else _end_to_end(b, tup, 0)
    return joined(b, [at_least(b, part, 2) for part in _parts(b, tup)], 0)


@implements("column_stack")
def column_stack(b: Builder, tup: Any) -> Numeric:
    if _rank_of_items(tup):
        return stack(b, tup, 1) if _rank_of_items(tup) == 1 else _end_to_end(b, tup, 1)
    return joined(b, [at_least(b, part, 2, axis=1) for part in _parts(b, tup)], 1)


@implements("roll")
def roll(b: Builder, a: Any, shift: Any, axis: Any = None) -> Array:
    axes = as_axes(b, axis, len((array := as_array(b, a)).shape))
    is_vector = isinstance(shift, Array)
    shifts = as_shape(b, tuple(sequences.unpacked(b, shift, len(axes))) if is_vector else shift)
    if len(axes) != len(shifts) or (axis is None and len(axes) > 1) or not axes:
        raise Declined("`np.roll` has a loop kernel only for one shift along each axis")
    for along, amount in zip(axes, shifts, strict=True):
        length, source = array.shape[along], arrays.in_memory(b, array)
        moved = integers.modulo(amount, larger(length, ONE))
        if along + 1 < len(source.shape) and not arrays.is_small(source.shape):
            array = _rolled_rows(b, source, along, moved)
            continue
        stays = minus(length, moved)
        array = arrays.allocate(b, source.shape, source.dtype)
        for start, origin, count in ((ZERO, stays, moved), (moved, ZERO, stays)):
            part = arrays.window(source, along, origin, count)
            arrays.fill(b, arrays.window(array, along, start, count), arrays.reader(b, part))
    return array


def _rolled_rows(b: Builder, source: View, axis: int, moved: Term) -> Array:
    """Rows stay whole, so the loop that reads them can find them where they are."""

    def element(index: Index) -> Value:
        behind = minus(index[axis], moved)
        origin = select(behind < 0, plus(behind, source.shape[axis]), behind)
        return arrays.read(b, source, (*index[:axis], origin, *index[axis + 1 :]))

    return as_array(b, arrays.computed(b, source.shape, source.dtype, element))


@implements("array_split")
def array_split(b: Builder, ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    array = as_array(b, ary)
    along = as_axis(axis, len(array.shape))
    if (cuts := sequences.written_out(indices_or_sections)) is not None:
        bounds = itertools.pairwise([None, *cuts, None])
        leading = (slice(None),) * along
        return new_list(b, [sequences.get_item(b, array, (*leading, slice(*x))) for x in bounds])
    count = _sections(indices_or_sections)
    each = integers.quotient(array.shape[along], whole(count))
    extra = minus(array.shape[along], integers.times(each, whole(count)))
    starts = [
        plus(integers.times(each, whole(i)), integers.smaller(extra, whole(i)))
        for i in range(count + 1)
    ]
    pieces = itertools.pairwise(starts)
    return new_list(
        b, [arrays.window(array, along, start, minus(stop, start)) for start, stop in pieces]
    )


@implements("split")
def split(b: Builder, ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    array = as_array(b, ary)
    if sequences.written_out(indices_or_sections) is not None:
        return array_split(b, array, indices_or_sections, axis)
    along, count = as_axis(axis, len(array.shape)), _sections(indices_or_sections)
    length = integers.quotient(array.shape[along], whole(count))
    b.check(integers.same(length * count, array.shape[along]), "an array does not split evenly")
    starts = (integers.times(length, whole(i)) for i in range(count))
    return new_list(b, [arrays.window(array, along, start, length) for start in starts])


def _sections(given: Any) -> int:
    if type(count := literal(given)) is not int or count < 1:
        raise Declined("`np.split` is given no number of sections")
    return count


@implements("diff")
def diff(b: Builder, a: Any, n: Any = 1, axis: Any = -1) -> Numeric:
    array = as_array(b, a)
    along = as_axis(axis, len(array.shape))
    if literal(n) not in (1, 2):
        raise Declined("`np.diff` has a loop kernel only for the first and second differences")
    for _ in range(literal(n)):
        length = larger(minus(array.shape[along], ONE), ZERO)
        ends = [arrays.window(array, along, start, length) for start in (ONE, ZERO)]
        array = as_array(b, arrays.elementwise(b, arithmetic.rule_named("numpy.subtract", 2), ends))
    return array
