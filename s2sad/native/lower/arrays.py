"""Make, read and write arrays. An expression is computed in the loop that consumes it."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TypeVar

from s2sad.native.lower import arithmetic
from s2sad.native.lower.values import (
    BOXED,
    Array,
    Computed,
    Index,
    Number,
    Numeric,
    Shape,
    View,
    dense_strides,
    static_shape,
)
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value, Write
from s2sad.native.scalar.integers import (
    FALSE,
    INT,
    ONE,
    ZERO,
    fits,
    known,
    modulo,
    plus,
    product,
    quotient,
    same,
    times,
    whole,
)
from s2sad.native.scalar.plan import Site
from s2sad.native.scalar.terms import DType, Term
from s2sad_rules.table.forms import Elementwise

_TWO_NAMES = "an assignment reads the array that it writes, under another name"
_MOST_UNROLLED = 9  # elements; more would take long to compile
_LONGEST_UNROLLED_AXIS = 3
_LONGEST_AXIS = 2**33
_DEEPEST_COPY = 6  # in axes, for nested loops
_CHEAP = 1  # the operations that are quicker done again than stored

Element = Callable[[Index], Value]
A = TypeVar("A", bound=Array)
N = TypeVar("N", bound=Numeric)


def is_small(shape: Shape) -> bool:
    sizes = static_shape(shape)
    return sizes is not None and math.prod(max(size, 1) for size in sizes) <= _MOST_UNROLLED


def positions(shape: Shape) -> list[Index]:
    sizes = static_shape(shape)
    assert sizes is not None
    return list(itertools.product(*([whole(i) for i in range(size)] for size in sizes)))


def is_unrolled(shape: Shape, axis: int) -> bool:
    """Is the loop over this axis written out, pass by pass?"""
    rest = shape[axis:]
    is_short_row = is_small(rest) and len(positions(rest)) <= _LONGEST_UNROLLED_AXIS
    return is_small(shape) or shape[axis] is ONE or is_short_row


def each(b: Builder, shape: Shape, body: Callable[[Index], None], in_order: bool = False) -> None:
    """Loop over elements, which are independent unless they are to go `in_order`."""

    def from_here(index: Index) -> None:
        if (axis := len(index)) == len(shape):
            body(index)
        elif is_unrolled(shape, axis):
            for (position,) in positions((shape[axis],)):
                from_here((*index, position))
        else:
            loop = b.repeat if in_order else b.parallel
            loop(shape[axis], lambda counter: from_here((*index, counter)))

    from_here(())


def checked_length(b: Builder, length: Term) -> Term:
    """Every length that a program makes up comes through here, so that no sum of them overflows."""
    holds = (length >= 0) & (length < _LONGEST_AXIS)
    if holds is FALSE:
        raise Declined("an array cannot have this shape")
    b.check(holds, "an array cannot have this shape")
    return length


def size_in_bytes(b: Builder, shape: Shape, dtype: DType) -> Term:
    size = whole(dtype.itemsize)
    for length in reversed(shape):
        b.check(fits("product", size, length), "an array cannot have this shape")
        size = times(size, length)
    return size


def allocate(b: Builder, shape: Shape, dtype: DType, is_zeroed: bool = False) -> View:
    buffer = b.allocate(size_in_bytes(b, shape, dtype), is_zeroed)
    return View(dtype, shape, buffer, ZERO, dense_strides(shape))


def offset_of(view: View, index: Index) -> Term:
    offset = view.offset
    for position, stride in zip(index, view.strides, strict=True):
        offset = plus(offset, times(position, stride))
    return offset


def fill(b: Builder, view: View, element: Element, how: Write = Write.FILL) -> View:
    def store(index: Index) -> None:
        value = arithmetic.convert(b, element(index), view.dtype)
        b.store(value, view.buffer, offset_of(view, index), how)

    each(b, view.shape, store)
    return view


def interleaved(b: Builder, *parts: Numeric) -> View:
    """A new array with the parts along one more axis, as those of a complex number lie."""
    dense = allocate(b, (*parts[0].shape, whole(len(parts))), parts[0].dtype)
    for position, part in enumerate(parts):
        fill(b, part_of(dense, position), reader(b, part))
    return dense


def part_of(dense: View, position: int) -> View:
    return replace(
        dense, shape=dense.shape[:-1], offset=whole(position), strides=dense.strides[:-1]
    )


def stored(b: Builder, shape: Shape, dtype: DType, element: Element) -> Numeric:
    """A new array whose elements are computed now."""
    if is_small(shape):
        return computed(b, shape, dtype, element)
    return fill(b, allocate(b, shape, dtype), element)


def computed(b: Builder, shape: Shape, dtype: DType, element: Element, cost: int = 1) -> Numeric:
    """A new array, which is put in memory only if an earlier attempt found that it must be."""
    if not shape:
        return Number(arithmetic.convert(b, element(()), dtype))
    site = b.site()
    if b.plan.get(site):
        return fill(b, allocate(b, shape, dtype), element)
    if is_small(shape):
        table = {index: arithmetic.convert(b, element(index), dtype) for index in positions(shape)}
        return Computed(
            dtype, shape, lambda index: table.get(index) or _lacks(b, site, dtype), site
        )
    return Computed(dtype, shape, _deferred(b, site, dtype, element, cost), site, cost)


def _lacks(b: Builder, site: Site, dtype: DType) -> Value:
    """Withdraw the guess that an array needs no memory. Any value will do for this attempt."""
    b.plan.note(site)
    return b.leaf(dtype)


def _deferred(b: Builder, site: Site, dtype: DType, element: Element, cost: int) -> Element:
    """Put the array in memory if its elements would be computed too late or too often."""
    writes, depth = b.writes, b.depth
    patterns: set[Hashable] = set()

    def at(index: Index) -> Value:
        done = b.open[-1].known
        if (at, index) not in done:
            pattern = tuple(map(known, index))
            reach = b.outermost(*map(b.depth_of, index))
            loops = [one for one in b.open[depth + 1 : reach + 1] if not one.block.is_arm]
            is_repeated = (b.copies, pattern) in patterns or len(loops) > pattern.count(None)
            is_late = b.writes != writes or not all(one.is_parallel for one in loops)
            if cost and (is_late or (is_repeated and cost > _CHEAP)):
                return _lacks(b, site, dtype)
            patterns.add((b.copies, pattern))
            done[at, index] = arithmetic.convert(b, element(index), dtype)
        value: Value = done[at, index]
        return value

    return at


def read(b: Builder, array: Numeric, index: Index) -> Value:
    """The element at an index that is in bounds."""
    if isinstance(array, View):
        return b.load(array.buffer, offset_of(array, index), array.dtype)
    return array.value if isinstance(array, Number) else array.element(index)


def reader(b: Builder, array: Numeric) -> Element:
    return lambda index: read(b, array, index)


def read_broadcast(b: Builder, array: Numeric, index: Index) -> Value:
    own = index[len(index) - len(array.shape) :]
    pairs = zip(own, array.shape, strict=True)
    return read(b, array, tuple(ZERO if size is ONE else position for position, size in pairs))


def cost_of(*arrays: Numeric) -> int:
    return sum(array.cost for array in arrays if isinstance(array, Computed))


def copy_of(b: Builder, array: Numeric, dtype: DType | None = None) -> Numeric:
    dtype = array.dtype if dtype is None else dtype
    return computed(b, array.shape, dtype, reader(b, array), cost_of(array) + 1)


def dense_copy(b: Builder, array: Numeric) -> View:
    copy = allocate(b, array.shape, array.dtype)
    if not isinstance(array, View) or len(array.shape) <= _DEEPEST_COPY:
        return fill(b, copy, reader(b, array))
    middle = len(array.shape) // 2
    tables = [
        _offsets(b, array.shape[half], array.strides[half])
        for half in (slice(middle), slice(middle, None))
    ]

    def element(index: Index) -> Value:
        offsets = (read(b, table, (at,)).term for table, at in zip(tables, index, strict=True))
        return b.load(array.buffer, functools.reduce(plus, offsets, array.offset), array.dtype)

    shape = tuple(table.shape[0] for table in tables)
    fill(b, replace(copy, shape=shape, strides=dense_strides(shape)), element)
    return copy


def _offsets(b: Builder, shape: Shape, strides: Sequence[Term]) -> View:
    """Of each element, in C order. With these, two loops do the work of one for each axis."""

    def element(index: Index) -> Value:
        (rest,), offset = index, ZERO
        for length, stride in zip(shape[::-1], strides[::-1], strict=True):
            offset, rest = plus(offset, modulo(rest, length) * stride), quotient(rest, length)
        return b.plain(offset)

    if (key := ("offsets", shape, tuple(strides))) not in (done := b.open[-1].known):
        done[key] = fill(b, allocate(b, (product(shape),), INT), element)
    found: View = done[key]
    return found


def in_memory(b: Builder, array: Array) -> View:
    if isinstance(array, View):
        return array
    buffer = _lacks(b, array.site, INT).term
    view = View(array.dtype, array.shape, buffer, ZERO, dense_strides(array.shape))
    return replace(view, may_be_reordered=array.may_be_reordered)


def at_hand(b: Builder, array: N) -> N | View:
    """For a loop that takes one element at a time, where a costly one is better made beforehand."""
    return in_memory(b, array) if isinstance(array, Computed) and array.cost > _CHEAP else array


def doubtful_copy(b: Builder, view: View, remedy: Site = None) -> View:
    """Where NumPy may give a view instead. That shows only if either array changes."""
    copy = dense_copy(b, view)
    b.doubtful_copies.append((view.buffer, copy.buffer))
    for one in (view, copy):
        b.pin(one.buffer, "an array changes that may have been copied", remedy)
    return copy


def unchanging(b: Builder, array: Array, dtype: DType, must_copy: bool = False) -> View:
    """The array, or a copy if it will change before the reverse code reads it."""
    view, site = in_memory(b, array), b.site()
    if must_copy or view.dtype != dtype or b.plan.get(site):
        return fill(b, allocate(b, view.shape, dtype), reader(b, view))
    b.pin(view.buffer, "an operand changes after it is read", remedy=site)
    return view


def for_reuse(b: Builder, array: Numeric, shape: Shape) -> Numeric:
    """A row that meets each row of `shape`. If it changes later, one copy is saved for all."""
    is_row = isinstance(array, View) and len(shape) > 1 and array.shape[-1] is not ONE
    has_fewer = sum(x is not ONE for x in array.shape) < sum(x is not ONE for x in shape)
    if not (is_row and has_fewer) or is_small(array.shape) or not b.depth:
        return array
    assert isinstance(array, View)
    return unchanging(b, array, array.dtype)


def rearranged(array: A, shape: Shape, origin: Index, axes: Sequence[tuple[int, Term] | None]) -> A:
    """A view from `origin` on. Each new axis steps along one old axis, or along none."""
    if isinstance(array, View):
        strides = tuple(times(array.strides[a[0]], a[1]) if a else ZERO for a in axes)
        return replace(array, shape=shape, offset=offset_of(array, origin), strides=strides)

    def element(index: Index) -> Value:
        old = list(origin)
        for position, axis in zip(index, axes, strict=True):
            if axis:
                old[axis[0]] = plus(old[axis[0]], times(position, axis[1]))
        return array.element(tuple(old))

    return replace(array, shape=shape, element=element)


def window(array: A, axis: int, start: Term, length: Term) -> A:
    """A stretch of one axis, which is known to be in bounds."""
    rank = len(array.shape)
    shape = (*array.shape[:axis], length, *array.shape[axis + 1 :])
    origin = tuple(start if other == axis else ZERO for other in range(rank))
    return rearranged(array, shape, origin, [(other, ONE) for other in range(rank)])


def equal_size(b: Builder, first: Term, second: Term) -> Term:
    b.check(same(first, second), "the shapes do not match")
    if first.op == second.op == "constant" and first is not second:
        raise Declined("the shapes do not match")
    return second if second.op == "constant" else first


def broadcast(b: Builder, *shapes: Shape) -> Shape:
    """Only an axis that is known to have length 1 is stretched."""
    result: list[Term] = []
    for sizes in itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=ONE):
        size = ONE
        for other in sizes:
            if other is not ONE:
                size = other if size is ONE else equal_size(b, size, other)
        result.insert(0, size)
    return tuple(result)


def elementwise(b: Builder, rule: Elementwise, operands: Sequence[Numeric]) -> Numeric:
    arithmetic.settle_promotion(b, operands)
    shape = broadcast(b, *(x.shape for x in operands))
    operands = [for_reuse(b, x, shape) for x in operands]
    samples = [x if isinstance(x, Number) else Number(b.leaf(x.dtype)) for x in operands]

    def element(index: Index) -> Value:
        items = [
            x if isinstance(x, Number) else Number(read_broadcast(b, x, index)) for x in operands
        ]
        return arithmetic.compute(b, rule, items)

    is_light = rule.name in ("numpy.add", "numpy.subtract", "numpy.multiply", "numpy.negative")
    cost = cost_of(*operands) + (1 if is_light else 2)
    result = computed(b, shape, arithmetic.result_dtype(rule, samples), element, cost)
    if isinstance(result, Number):
        is_integer = arithmetic.is_integer_result(b, rule, operands, result.term)
        result = replace(result, is_integer=is_integer)
    else:
        arithmetic.is_integer_result(b, rule, operands, None)
    return boxed(result) if rule.name == "numpy.where" else result


def mapped(
    b: Builder, function: Callable[..., Value], operands: Sequence[Numeric], dtype: DType
) -> Numeric:
    """A function of one element of each operand, which costs more than a sum."""
    shape = broadcast(b, *(x.shape for x in operands))

    def element(index: Index) -> Value:
        return function(
            *(arithmetic.convert(b, read_broadcast(b, x, index), dtype) for x in operands)
        )

    return computed(b, shape, dtype, element, cost_of(*operands) + 2)


def boxed(array: Numeric) -> Numeric:
    """The result of a function that gives an array even at rank 0."""
    return replace(array, form=BOXED) if isinstance(array, Number) else array


def writable(b: Builder, array: Array) -> View:
    view = in_memory(b, array)
    if not view.is_writable:
        raise Declined("it writes to an array that a list holds, or that is read-only")
    return view


def fitted(b: Builder, shape: Shape, source: Numeric) -> Shape:
    """The shape of an assignment's target, which the source must broadcast to."""
    if len(source.shape) > len(shape):
        raise Declined("the assigned array has more axes than its target")
    sizes = [ONE] * (len(shape) - len(source.shape)) + list(source.shape)
    pairs = zip(shape, sizes, strict=True)
    return tuple(size if other is ONE else equal_size(b, size, other) for size, other in pairs)


def assign(b: Builder, target: View, source: Numeric, how: Write = Write.REPLACE) -> None:
    """`target[...] = source`, with the source read as if before any element is written."""
    target, site = replace(target, shape=fitted(b, target.shape, source)), b.site()
    if is_small(target.shape):
        table = {index: read_broadcast(b, source, index) for index in positions(target.shape)}
        fill(b, target, table.__getitem__, how)
    elif source.shape and (b.plan.get(site) or b.plan.get(_TWO_NAMES)):
        held = dense_copy(b, source)
        fill(b, target, lambda index: read_broadcast(b, held, index), how)
    else:
        _assign_directly(b, target, source, how, site)
    b.writes += 1


def _assign_directly(b: Builder, target: View, source: Numeric, how: Write, site: Site) -> None:
    others: dict[Term, None] = {}

    def element(index: Index) -> Value:
        start = len(b.loads)
        value = read_broadcast(b, source, index)
        for buffer, offset in b.loads[start:]:
            if buffer is not target.buffer:
                others[buffer] = None
            elif offset is not offset_of(target, index):
                b.plan.note(site)
        return value

    fill(b, target, element, how)
    for buffer in others:
        if not {buffer, target.buffer} <= b.roots:
            b.check(buffer.differs(target.buffer), _TWO_NAMES, remedy=_TWO_NAMES)
