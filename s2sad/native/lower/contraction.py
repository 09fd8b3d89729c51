"""Sums of products over labelled axes, which is what `sum`, `@` and `einsum` all are."""

from __future__ import annotations

import functools
from collections.abc import Hashable

import numpy as np

from s2sad.native.lower import arithmetic, arrays, joins
from s2sad.native.lower.matrix_products import Labels, Operands, by_blas, require_few_products
from s2sad.native.lower.memory_order import following
from s2sad.native.lower.values import Index, Numeric, Shape, View, dense_strides, supported
from s2sad.native.scalar import real_formulas
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value, Write
from s2sad.native.scalar.integers import ONE, ZERO
from s2sad.native.scalar.terms import BOOL, DType, Term

_SHORT_AXIS = 4  # an innermost loop over so few elements is mostly overhead
_EXTREMES = {"max": real_formulas.maximum, "min": real_formulas.minimum}


def fold(
    b: Builder, shape: Shape, dtype: DType, item: arrays.Element, combine: str, index: Index = ()
) -> Value:
    """The "sum", "max" or "min" of the items. Only a sum has a derivative, or may be empty."""

    def inner(position: Term) -> Value:
        return fold(b, shape, dtype, item, combine, (*index, position))

    axis = len(index)
    if axis == len(shape):
        return arithmetic.convert(b, item(index), dtype)
    if not arrays.is_unrolled(shape, axis):
        result = b.parallel(shape[axis], inner, combine)
        assert result
        return result
    parts = [inner(position) for (position,) in arrays.positions((shape[axis],))]
    if not parts:
        return arithmetic.zero(b, dtype)
    if combine == "sum":
        return functools.reduce(functools.partial(arithmetic.ufunc, b, "add"), parts)
    return b.plain(functools.reduce(_EXTREMES[combine], (part.term for part in parts)))


def contract(b: Builder, operands: Operands, kept: Labels, dtype: DType | None = None) -> Numeric:
    """Multiply the operands, and sum over the labels that are not kept."""
    dtype = supported(np.result_type(*(x.dtype for x, _ in operands)) if dtype is None else dtype)
    if dtype == BOOL:
        raise Declined("a product of booleans has no loop kernel")
    sizes: dict[Hashable, Term] = {}
    for array, labels in operands:
        for label, size in zip(labels, array.shape, strict=True):
            sizes[label] = arrays.equal_size(b, sizes.get(label, size), size)
    summed = [label for label in sizes if label not in kept]
    if (found := by_blas(b, operands, kept, sizes, dtype)) is not None:
        return found
    reuses_all = all(len(set(labels)) < len(sizes) for _, labels in operands)
    if summed and reuses_all and len(operands) > 2:
        require_few_products(b, [*sizes.values()])

    operands = [(arrays.for_reuse(b, x, (*sizes.values(),)), labels) for x, labels in operands]

    def item(order: Labels, index: Index) -> Value:
        at = dict(zip(order, index, strict=True))
        factors = (
            arrays.read(b, x, tuple(at[label] for label in labels)) for x, labels in operands
        )
        converted = [arithmetic.convert(b, factor, dtype) for factor in factors]
        return functools.reduce(functools.partial(arithmetic.ufunc, b, "multiply"), converted)

    def shape_of(labels: Labels) -> Shape:
        return tuple(sizes[label] for label in labels)

    shape = shape_of(kept)
    if not summed:
        cost = arrays.cost_of(*(x for x, _ in operands)) + 1
        return arrays.computed(b, shape, dtype, functools.partial(item, kept), cost)

    def total(outer: Labels, inner: Labels, index: Index) -> Value:
        return fold(b, shape_of(inner), dtype, lambda i: item([*outer, *inner], index + i), "sum")

    # The innermost loop runs along elements that are next to each other, if any loop can.
    is_folded = arrays.is_small(shape) or _jumps(operands, summed[-1]) <= _jumps(operands, kept[-1])
    order = [*kept, *summed] if is_folded else [*kept[:-1], *summed, kept[-1]]
    may_be_short = (
        len(order) > 2 and sizes[order[-1]].op != "constant" and not arrays.is_small(shape)
    )
    if is_folded and not may_be_short:
        return arrays.stored(b, shape, dtype, functools.partial(total, kept, summed))
    result = arrays.allocate(b, shape, dtype, is_zeroed=True)
    strides = dict(zip(kept, result.strides, strict=True))

    def accumulate(*order: Hashable) -> tuple[()]:
        count = 1 + max(map(order.index, kept))
        outer, inner = order[:count], order[count:]
        steps = tuple(strides.get(label, ZERO) for label in outer)
        with b.copy(order):
            spread = View(dtype, shape_of(outer), result.buffer, ZERO, steps)
            arrays.fill(b, spread, functools.partial(total, outer, inner), Write.ADD)
        return ()

    if may_be_short:  # as the coordinates of pairs of points are
        orders = [[order[-1], *order[:-1]], order]
        is_short = sizes[order[-1]] <= _SHORT_AXIS
        joins.branch(b, is_short, *(functools.partial(accumulate, *one) for one in orders))
    else:
        accumulate(*order)
    return result


def _jumps(operands: Operands, label: Hashable) -> int:
    """How many operands a loop over this label would not read straight through."""
    return sum(
        own == label and stride is not ONE
        for array, labels in operands
        for own, stride in zip(
            labels, getattr(array, "strides", dense_strides(array.shape)), strict=True
        )
    )


def matmul(b: Builder, left: Numeric, right: Numeric) -> Numeric:
    if not left.shape or not right.shape:
        raise Declined("`@` is given a number")
    stacks = [list(range(-len(x.shape[:-2]), 0)) for x in (left, right)]
    rows, columns = ["row"] * (len(left.shape) > 1), ["column"] * (len(right.shape) > 1)
    first: Labels = [*stacks[0], *rows, "inner"]
    second: Labels = [*stacks[1], "inner", *columns]
    result = contract(b, [(left, first), (right, second)], [*max(stacks, key=len), *rows, *columns])
    return following("stacked products", [left, right], result, False) if any(stacks) else result
