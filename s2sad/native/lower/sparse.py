"""Sparse matrices as what they do to an array, so that no sum or product of them is formed."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from s2sad.native.lower import arrays, calls, complex_numbers, compressed, operators
from s2sad.native.lower.library.table import implements
from s2sad.native.lower.outside import Handle
from s2sad.native.lower.values import (
    Array,
    Complex,
    Number,
    View,
    from_python,
    literal,
    python_number,
)
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import ONE, times
from s2sad.native.scalar.plan import Site
from s2sad.native.scalar.real_formulas import is_finite
from s2sad.native.scalar.terms import FLOAT64, Term, cast

_RESTATED = "s2sad.native.lower.restated.sparse_matrices"
_CONVERSIONS = ("tocsr", "tocsc", "tocoo", "copy")


@dataclass(frozen=True, eq=False)
class Operator:
    shape: tuple[Term, Term]
    product: Callable[[Any, bool], Any]  # with a vector or a matrix; of its transpose, if told so
    is_matrix: bool | None  # of the older classes, for which `*` is the product; None for a mix
    is_integral: bool = False  # SciPy's would hold integers, where this holds floats
    site: Site = None  # as for an iterator, this keeps it from being joined or stored

    @property
    def transposed(self) -> Operator:
        def product(x: Any, is_transposed: bool) -> Any:
            return self.product(x, not is_transposed)

        return replace(self, shape=self.shape[::-1], product=product)


@dataclass(frozen=True, eq=False)
class Sums:
    """The `np.matrix` that the older classes give, which must be made an array at once."""

    array: Any
    site: Site = None


def is_sparse(value: Any) -> bool:
    return isinstance(value, Operator) or (isinstance(value, Handle) and value.is_sparse)


def _as_operator(b: Builder, matrix: Any, is_alone: bool = False) -> Operator:
    if isinstance(matrix, Operator):
        return matrix
    if not is_sparse(matrix):
        raise Declined("a sparse matrix meets something else")
    if not is_alone and _real(compressed.entries_of(b, matrix)).dtype != FLOAT64:
        raise Declined("a sum or a multiple of a sparse matrix needs double precision")
    height, width = compressed.attribute(b.inputs, matrix, "shape")
    product = functools.partial(compressed.product_with, b, matrix)
    return Operator((height.term, width.term), product, matrix.cls.__name__.endswith("_matrix"))


def attribute(b: Builder, matrix: Any, name: str) -> Any:
    if isinstance(matrix, Handle):
        return compressed.attribute(b.inputs, matrix, name)
    if name not in ("T", "shape"):
        raise Declined(f"the attribute `{name}` of a sparse matrix has no loop kernel")
    return matrix.transposed if name == "T" else tuple(python_number(b, x) for x in matrix.shape)


def handles(callee: Any, args: Sequence[Any]) -> bool:
    if isinstance(callee, calls.Method):
        return is_sparse(args[0])
    is_ours = getattr(callee, "__module__", "") in ("_operator", "scipy.sparse._construct")
    return any(is_sparse(x) if is_ours else isinstance(x, Sums) for x in args)


def call(b: Builder, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    name = callee.name if isinstance(callee, calls.Method) else callee.__name__
    match name, args, [*kwargs.items()]:
        case _, [Sums(array)], [] if any(callee is x for x in (np.asarray, np.array, np.ravel)):
            return _call(b, callee, array)
        case "kron", [left, right], [] | [("format", str())]:
            return _kronecker(b, _as_operator(b, left), _as_operator(b, right))
        case "dot" | "matmul", [left, right], []:
            return _product(b, left, right)
        case "add" | "sub", [left, right], []:
            return _sum(b, name, _as_operator(b, left), _as_operator(b, right))
        case "mul", [left, right], [] if not any(isinstance(_real(x), Number) for x in args):
            if all(_as_operator(b, x, True).is_matrix for x in args if is_sparse(x)):
                return _product(b, left, right)
        case "mul", [left, right], []:
            return _scaled(b, name, *([left, right] if is_sparse(left) else [right, left]))
        case "truediv", [matrix, divisor], [] if isinstance(_real(divisor), Number):
            return _scaled(b, name, matrix, divisor)
        case "neg", [matrix], []:
            return _scaled(b, "mul", matrix, from_python(b, -1))
        case "transpose", [matrix], []:
            return _as_operator(b, matrix).transposed
        case ("sum", [matrix, axis], []) | ("sum", [matrix], [("axis", axis)]):
            return _sums(b, _as_operator(b, matrix), literal(axis))
        case _, [matrix], [] if name in _CONVERSIONS:
            return _as_operator(b, matrix)
    raise Declined(f"`{name}` has no loop kernel for a sparse matrix")


def _real(value: Any) -> Any:
    return value.real if isinstance(value, Complex) else value


def _parts(value: Any) -> list[Any]:
    return [value.real, value.imag] if isinstance(value, Complex) else [value]


def _operate(b: Builder, name: str, *operands: Any) -> Any:
    is_complex = complex_numbers.is_involved(operands)
    return (complex_numbers if is_complex else operators).operate(b, name, operands)


def _call(b: Builder, function: Any, *args: Any) -> Any:
    return (complex_numbers if complex_numbers.is_involved(args) else calls).call(
        b, function, args, {}
    )


def _joined(
    left: Operator, right: Operator, shape: tuple[Term, Term], product: Callable[[Any, bool], Any]
) -> Operator:
    is_matrix = left.is_matrix if left.is_matrix == right.is_matrix else None
    return Operator(shape, product, is_matrix, left.is_integral and right.is_integral)


def _product(b: Builder, left: Any, right: Any) -> Any:
    if is_sparse(left) and is_sparse(right):
        return _composition(b, _as_operator(b, left), _as_operator(b, right))
    matrix, x = (left, right) if is_sparse(left) else (right, left)
    if not isinstance(dense := _real(x), Array) or len(dense.shape) > 2:
        raise Declined("a sparse matrix meets neither a vector nor a matrix")
    if isinstance(matrix, Operator) and dense.dtype.kind != "f":  # it holds its integers as floats
        raise Declined("a sparse matrix meets an array of integers")
    product = _as_operator(b, matrix, is_alone=True).product
    found = product(x, False) if matrix is left else product(_call(b, np.transpose, x), True)
    if isinstance(matrix, Operator):
        _require_under(b, found, math.inf)
    return found if matrix is left else _call(b, np.transpose, found)


def _require_under(b: Builder, found: Any, limit: float) -> None:
    """SciPy drops zeros that here would meet an infinity, and its integers are exact."""
    for part in _parts(found):
        size = _call(b, np.sum, _call(b, np.abs, part))
        b.check(size.term < limit, "a sparse product is out of range")


def _composition(b: Builder, left: Operator, right: Operator) -> Operator:
    arrays.equal_size(b, left.shape[1], right.shape[0])

    def product(x: Any, is_transposed: bool) -> Any:
        first, second = (left, right) if is_transposed else (right, left)
        return second.product(first.product(x, is_transposed), is_transposed)

    return _joined(left, right, (left.shape[0], right.shape[1]), product)


def _sum(b: Builder, name: str, left: Operator, right: Operator) -> Operator:
    for sizes in zip(left.shape, right.shape, strict=True):
        arrays.equal_size(b, *sizes)

    def product(x: Any, is_transposed: bool) -> Any:
        return _operate(b, name, left.product(x, is_transposed), right.product(x, is_transposed))

    return _joined(left, right, left.shape, product)


def _scaled(b: Builder, name: str, matrix: Any, factor: Any) -> Operator:
    """Infinity would meet the zeros that the matrix leaves out."""
    inner, size = _as_operator(b, matrix), _call(b, abs, factor)
    b.check(is_finite(cast(size.term, FLOAT64)), "a factor is not finite")
    if name == "truediv":
        b.check(size.term.differs(0), "a factor is not finite")

    def product(x: Any, is_transposed: bool) -> Any:
        return _operate(b, name, inner.product(x, is_transposed), factor)

    stays_integral = inner.is_integral and name == "mul" and size.dtype.kind != "f"
    return replace(inner, product=product, is_integral=stays_integral)


def _kronecker(b: Builder, left: Operator, right: Operator) -> Operator:
    height, width = map(times, left.shape, right.shape)

    def product(x: Any, is_transposed: bool) -> Any:
        if len(_real(x).shape) > 1:
            raise Declined("a sparse Kronecker product has a loop kernel only with a vector")
        sizes = tuple(python_number(b, one.shape[not is_transposed]) for one in (left, right))
        grid = _call(b, np.transpose, _call(b, np.reshape, x, sizes))
        grid = _call(b, np.transpose, right.product(grid, is_transposed))
        return _call(b, np.ravel, left.product(grid, is_transposed))

    return _joined(left, right, (height, width), product)


def _sums(b: Builder, matrix: Operator, axis: Any) -> Any:
    if axis not in (0, 1) or matrix.is_matrix is None:
        raise Declined("this sum of a sparse matrix has no loop kernel")
    found = matrix.product(_call(b, np.ones, python_number(b, matrix.shape[axis])), axis == 0)
    _require_under(b, found, 2.0**53 if matrix.is_integral else math.inf)
    if matrix.is_integral:
        found = _call(b, np.astype, found, np.dtype(np.int64))
    sizes = [python_number(b, size) for size in (ONE, matrix.shape[not axis])]
    return (
        Sums(_call(b, np.reshape, found, tuple(sizes[:: 1 - 2 * axis])))
        if matrix.is_matrix
        else found
    )


@implements(f"{_RESTATED}.from_pattern")
def from_pattern(
    b: Builder,
    pattern: View,
    entries: Any,
    shape: tuple[Number, Number],
    is_matrix: Any,
    shared: Any,
) -> Operator:
    for part in (x for one in shared for x in _parts(one)):
        if isinstance(part, View):
            b.pin(part.buffer, "an array changes after a sparse matrix has been made of it")
    height, width = (size.term for size in shape)
    buffer = arrays.dense_copy(b, pattern).buffer
    is_integral = _real(entries).dtype.kind != "f"
    parts = [arrays.dense_copy(b, arrays.copy_of(b, part, FLOAT64)) for part in _parts(entries)]
    held = Complex(*parts) if isinstance(entries, Complex) else parts[0]
    product = functools.partial(compressed.Pattern(buffer, height, width).product, b, held)
    return Operator((height, width), product, bool(literal(is_matrix)), is_integral)
