"""Products with a sparse matrix from outside. SciPy makes those that the kernel cannot."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from s2sad.analysis import kinds
from s2sad.native.lower import arithmetic, arrays, call_outs, complex_numbers, operators
from s2sad.native.lower.calls import Method
from s2sad.native.lower.inputs import Inputs
from s2sad.native.lower.library.axes import permuted
from s2sad.native.lower.outside import Handle
from s2sad.native.lower.paths import Path
from s2sad.native.lower.values import Array, Complex, Index, Number, View, from_python
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import INT, ONE, ZERO, plus, quotient
from s2sad.native.scalar.plan import Site
from s2sad.native.scalar.real_formulas import is_finite
from s2sad.native.scalar.terms import FLOAT64, Term, cast
from s2sad_rules.table.forms import Primitive, Pullback

_TRANSPOSED = ("attribute", "T")
_COMPRESSED = ("csr_array", "csr_matrix", "csc_array", "csc_matrix")


def product(matrix: Any, transposed: Any, x: Any, is_on_left: bool) -> Any:
    return matrix @ x if is_on_left else x @ matrix


def _product_pullback(d_out: Any, matrix: Any, transposed: Any, x: Any, is_on_left: bool) -> Any:
    return np.conj(product(transposed, matrix, np.conj(d_out), is_on_left))


_RULE = Primitive("scipy.sparse", [Pullback(_product_pullback, ("x",), False)], linear=True)


def attribute(given: Inputs, matrix: Handle, name: str) -> Any:
    path = (*matrix.path, ("attribute", name))
    if name == "shape":
        return given.read(path, kinds.Tuple((kinds.INT, kinds.INT)))
    if name == "T":
        return Handle(path, matrix.cls, is_sparse=True)
    if name in ("data", "indices", "indptr") and matrix.cls.__name__ in _COMPRESSED:
        found = _vector(given.b, matrix.path, name, "f" if name == "data" else "i")
        if isinstance(found, View):
            return replace(found, is_writable=False)
    raise Declined(f"the attribute `{name}` of a sparse matrix has no loop kernel")


@dataclass(frozen=True, eq=False)
class Combination:
    """Sparse matrices, each times a number, which are added only in a product with an array."""

    terms: list[tuple[Any, Handle]]
    site: Site  # as for an iterator, this keeps it from being joined or stored


def _terms_of(b: Builder, value: Any) -> list[tuple[Any, Handle]]:
    if isinstance(value, Handle) and value.is_sparse:
        return [(from_python(b, 1), value)]
    return value.terms if isinstance(value, Combination) else []


def operation_of(callee: Any, args: Sequence[Any]) -> str | None:
    """The operator's name, if one meets a sparse matrix."""
    is_dot = isinstance(callee, Method) and callee.name == "dot"
    given = args[:1] if is_dot else args if getattr(callee, "__module__", "") == "_operator" else []
    if not any(isinstance(x, Combination) or getattr(x, "is_sparse", False) for x in given):
        return None
    return "matmul" if is_dot else str(callee.__name__)


def operate(b: Builder, name: str, operands: Sequence[Any]) -> Any:
    first, last = _terms_of(b, operands[0]), _terms_of(b, operands[-1])
    terms, other = (first, operands[-1]) if first else (last, operands[0])
    real = other.real if isinstance(other, Complex) else other
    if name in ("add", "sub") and first and last:
        terms = first + [(x if name == "add" else _operate(b, "neg", x), y) for x, y in last]
    elif name == "neg":
        terms = [(_operate(b, name, x), y) for x, y in terms]
    elif isinstance(real, Number) and (name == "mul" or (name == "truediv" and first)):
        terms = [(_operate(b, name, x, other), y) for x, y in terms]
    elif isinstance(real, Array) and (name == "matmul" or (name == "mul" and _are_matrices(terms))):
        parts = (_operate(b, "mul", x, _matmul(b, y, other, bool(first))) for x, y in terms)
        return functools.reduce(functools.partial(_operate, b, "add"), parts)
    else:
        raise Declined("a sparse matrix has a loop kernel only in sums and products")
    for factor, matrix in terms:  # booleans and integers add otherwise, and infinity meets no zero
        entries = _vector(b, matrix.path, "data", "f")
        if getattr(entries, "real", entries).dtype != FLOAT64:
            raise Declined("a sum or a multiple of a sparse matrix needs double precision")
        numbers: list[Any] = [factor.real, factor.imag] if isinstance(factor, Complex) else [factor]
        for part in numbers:
            b.check(is_finite(cast(part.term, FLOAT64)), "a factor is not finite")
    return Combination(terms, b.site())


def _are_matrices(terms: list[tuple[Any, Handle]]) -> bool:
    """For the older classes, `*` is the product."""
    return all(matrix.cls.__name__.endswith("_matrix") for _, matrix in terms)


def _operate(b: Builder, name: str, *operands: Any) -> Any:
    is_complex = complex_numbers.is_involved(operands)
    return (complex_numbers if is_complex else operators).operate(b, name, operands)


def _matmul(b: Builder, matrix: Handle, x: Any, is_on_left: bool) -> Any:
    path = matrix.path
    while path[-1] == _TRANSPOSED:
        path = path[:-1]
    entries = _vector(b, path, "data", "f")
    values, dense = (y.real if isinstance(y, Complex) else y for y in (entries, x))
    is_double, rank = np.result_type(values.dtype, dense.dtype) == FLOAT64, len(dense.shape)
    if matrix.cls.__name__ in _COMPRESSED and is_double and rank <= 2:
        is_by_rows = matrix.cls.__name__.startswith("csr")
        turns = len(matrix.path) - len(path) + is_on_left + is_by_rows

        def real(values: Array, dense: Array) -> Array:
            order = range(rank)[:: 1 if is_on_left else -1]
            found = _compressed(b, path, is_by_rows, values, permuted(dense, order), turns % 2 == 0)
            return permuted(found, order)

        return complex_numbers.sum_of_products(b, real, entries, x)
    b.inputs.constants.append((*path, ("attribute", "data")))
    given = [Handle(own, matrix.cls) for own in (matrix.path, (*matrix.path, _TRANSPOSED))]
    return call_outs.compute(b, product, [*given, x, is_on_left], {}, _RULE)


def _vector(b: Builder, path: Path, name: str, field: str) -> Any:
    kind = kinds.Numeric(frozenset(field), frozenset(["array"]), 1)
    return b.inputs.read((*path, ("attribute", name)), kind)


def _compressed(
    b: Builder, path: Path, is_by_rows: bool, entries: Array, x: Array, gives_rows: bool
) -> View:
    """Rows are here the axis that is compressed."""
    shape = attribute(b.inputs, Handle(path, object), "shape")
    rows, columns = (size.term for size in shape[:: 1 if is_by_rows else -1])
    pattern = b.once(path, lambda: _pattern(b, path, rows, columns, entries.shape[0]))
    arrays.equal_size(b, x.shape[0], columns if gives_rows else rows)
    length = arrays.checked_length(b, rows if gives_rows else columns)
    result = arrays.allocate(b, (length, *x.shape[1:]), FLOAT64, is_zeroed=True)
    views = arrays.unchanging(b, entries, FLOAT64), arrays.unchanging(b, x, FLOAT64), result
    left, right, out = (
        code.Matrix(y.buffer, y.offset, y.strides[0], (*y.strides, ZERO)[1]) for y in views
    )
    sizes = rows, plus(quotient(entries.shape[0], rows), ONE), (*x.shape, ONE)[1]
    roles = ("entries", "columns", "rows") if gives_rows else ("entries", "rows", "columns")
    b.emit(code.SparseProduct(FLOAT64, sizes, left, right, out, pattern, roles))
    return result


def _pattern(b: Builder, path: Path, rows: Term, columns: Term, count: Term) -> Term:
    """A copy, so that what is checked once holds for every product and for the reverse code."""

    def copy(name: str, start: Term, length: Term, limit: Term) -> None:
        given = _vector(b, path, name, "i")
        arrays.equal_size(b, given.shape[0], length)

        def checked(index: Index) -> code.Value:
            found = arithmetic.convert(b, arrays.read(b, given, index), INT)
            b.check((found.term >= 0) & (found.term < limit), "a sparse matrix is malformed")
            return found

        arrays.fill(b, arrays.window(pattern, 0, start, length), checked)

    with b.at_the_start():
        bounds = plus(arrays.checked_length(b, rows), ONE)
        pattern = arrays.allocate(b, (plus(bounds, count),), INT)
        copy("indptr", ZERO, bounds, plus(count, ONE))
        copy("indices", bounds, count, columns)
    return pattern.buffer
