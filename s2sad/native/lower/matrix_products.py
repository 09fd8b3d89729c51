"""Give BLAS each sum over labelled axes that is a product of matrices, or a stack of them."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from s2sad.native.lower import arrays
from s2sad.native.lower.blas import find_blas
from s2sad.native.lower.values import Array, Index, Number, Numeric, View
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.integers import ONE, ZERO, plus, product, quotient, times, whole
from s2sad.native.scalar.terms import DType, Term

Labels = Sequence[Hashable]
Operands = Sequence[tuple[Numeric, Labels]]

_MOST_PRODUCTS = 2**17  # about where BLAS, called from Python, becomes quicker than loops
_SHORTEST_SIDE = 48
_FEWEST_PRODUCTS, _FEWEST_ENTRIES = 512, 10  # for which BLAS pays for its call, or for a copy


class _Roles(NamedTuple):
    """Labels, without those of axes that are known to have length 1."""

    stack: Labels
    rows: Labels
    inner: Labels
    columns: Labels


def require_few_products(b: Builder, sizes: Sequence[Term]) -> None:
    b.check(product(sizes) <= _MOST_PRODUCTS, "a product is large enough for BLAS", b.calling_out)


def by_blas(
    b: Builder, operands: Operands, kept: Labels, sizes: Mapping[Hashable, Term], dtype: DType
) -> Numeric | None:
    """None if it is no such product, or if loops are quicker."""
    if len(operands) != 2 or dtype.kind != "f" or not kept:
        return None
    operands = sorted(operands, key=lambda operand: kept[-1] in operand[1])
    roles = _roles_of(operands[0][1], operands[1][1], kept, sizes)
    if not roles or all(arrays.is_small(x.shape) for x, _ in operands):
        return None
    stack, rows, inner, columns = roles
    m, k, n = (product(sizes[label] for label in group) for group in roles[1:])
    has_vector = not (rows and columns)
    if has_vector:  # a copy of the matrix would cost as much as the product
        matrix, _ = operands[0 if rows else 1]
        is_at_hand = isinstance(matrix, View) and len(matrix.shape) == 2
        if not (is_at_hand and find_blas().dgemv and _is_large(b, m * n, k)):
            return None
    elif not find_blas().dgemm:
        require_few_products(b, [*sizes.values()])
    is_plain = len(sizes) == 3 or has_vector  # two matrices need no copy
    if not is_plain and _loops_are_quicker(b, m, k, n):
        return None
    b.note_step(quotient(product(sizes.values()), whole(16)))  # BLAS is that much quicker
    left = _factor(b, *operands[0], stack, rows, inner, dtype)
    right = _factor(b, *operands[1], stack, inner, columns, dtype)
    order = [*stack, *rows, *columns]
    result = arrays.allocate(b, tuple(sizes[label] for label in order), dtype, is_zeroed=True)
    products = _merged(result, [len(stack), len(rows), len(columns)])
    assert products
    stacks = [left, right, products]

    def multiply(index: Index) -> None:
        b.emit(code.Product(dtype, (m, k, n), *(_matrix_at(x, index) for x in stacks)))

    arrays.each(b, result.shape[: len(stack)], multiply)
    arranged = _arranged(result, order, kept, sizes)
    return arranged if [x for x in kept if x in order] == order else arrays.copy_of(b, arranged)


def _roles_of(
    left: Labels, right: Labels, kept: Labels, sizes: Mapping[Hashable, Term]
) -> _Roles | None:
    roles = _Roles(
        [x for x in kept if x in left and x in right and sizes[x] is not ONE],
        [x for x in kept if x not in right and sizes[x] is not ONE],
        [x for x in left if x in right and x not in kept and sizes[x] is not ONE],
        [x for x in kept if x not in left and sizes[x] is not ONE],
    )
    has_all = sum(map(len, roles)) == sum(size is not ONE for size in sizes.values())
    has_diagonal = any(len(set(labels)) < len(labels) for labels in (left, right))
    is_product = roles.inner and (roles.rows or roles.columns)
    return roles if is_product and has_all and not has_diagonal else None


def _is_large(b: Builder, rows: Term, columns: Term) -> bool:
    """Of a matrix that meets a vector, at the sizes of the first call."""
    was_refuted = b.site()
    b.guess((rows < _SHORTEST_SIDE) | (columns < _SHORTEST_SIDE), was_refuted)
    return bool(b.plan.get(was_refuted))


def _loops_are_quicker(b: Builder, m: Term, k: Term, n: Term) -> bool:
    """At the sizes of the first call, and until a later one has large matrices."""
    pays = (m * k * n >= _FEWEST_PRODUCTS) & (m * k >= _FEWEST_ENTRIES) & (k * n >= _FEWEST_ENTRIES)
    is_small, has_grown = b.site(), b.site()
    if b.plan.get(has_grown):
        return False
    if b.plan.get(is_small) or (pays.op == "constant" and not pays.value):
        b.check(~pays, "its matrices are large enough for BLAS", has_grown)
        return True
    b.guess(pays, is_small)
    return False


def _arranged(array: Array, own: Labels, order: Labels, sizes: Mapping[Hashable, Term]) -> Array:
    """A label that only one side has is that of an axis of length 1."""
    axes = [(own.index(label), ONE) if label in own else None for label in order]
    return arrays.rearranged(array, tuple(sizes[x] for x in order), (ZERO,) * len(own), axes)


def _merged(view: View, counts: Sequence[int]) -> View | None:
    """After the axes of the stack, two groups of axes as one each, if their strides allow it."""
    start, middle, end = itertools.accumulate(counts)
    shape, strides = view.shape, view.strides
    joints = (axis for axis in range(start + 1, end) if axis != middle)
    if any(strides[axis - 1] is not times(strides[axis], shape[axis]) for axis in joints):
        return None
    sizes = (*shape[:start], product(shape[start:middle]), product(shape[middle:]))
    down, across = (strides[i - 1] if i > j else ONE for i, j in [(middle, start), (end, middle)])
    return View(view.dtype, sizes, view.buffer, view.offset, (*strides[:start], down, across))


def _factor(
    b: Builder,
    array: Numeric,
    own: Labels,
    stack: Labels,
    down: Labels,
    across: Labels,
    dtype: DType,
) -> View:
    """The matrices, or a copy if BLAS could not read them."""
    assert not isinstance(array, Number)
    counts, sizes = [len(stack), len(down), len(across)], dict(zip(own, array.shape, strict=True))
    view = _arranged(arrays.in_memory(b, array), own, [*stack, *down, *across], sizes)
    assert isinstance(view, View)
    found = _merged(view, counts)
    must_copy = not found or not _is_readable(*found.strides[-2:])
    found = _merged(arrays.unchanging(b, view, dtype, must_copy), counts)
    assert found
    return found


def _is_readable(down: Term, across: Term) -> bool:
    return down is ONE or across is ONE or across.op != "constant"


def _matrix_at(stack: View, index: Index) -> code.Matrix:
    offset = stack.offset
    for position, stride in zip(index, stack.strides, strict=False):
        offset = plus(offset, times(position, stride))
    return code.Matrix(stack.buffer, offset, stack.strides[-2], stack.strides[-1])
