"""Products with a sparse matrix from outside. SciPy makes those that the kernel cannot."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.analysis import kinds
from s2sad.native.lower import arithmetic, arrays, call_outs, complex_numbers
from s2sad.native.lower.inputs import Handle, Inputs
from s2sad.native.lower.library.shapes import permuted
from s2sad.native.lower.matrix_products import unchanging
from s2sad.native.lower.paths import Path
from s2sad.native.lower.values import Array, Complex, Computed, Index, View
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import INT, ONE, ZERO, plus, quotient
from s2sad.native.scalar.terms import FLOAT64, Term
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
    raise Declined(f"the attribute `{name}` of a sparse matrix has no loop kernel")


def matmul(b: Builder, left: Any, right: Any) -> Any:
    is_on_left = isinstance(left, Handle)
    matrix, x = (left, right) if is_on_left else (right, left)
    if not isinstance(x, View | Computed | Complex):
        raise Declined("a sparse matrix meets something other than an array")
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

        return complex_numbers.multilinear(b, real, entries, x)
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
    views = unchanging(b, entries, FLOAT64), unchanging(b, x, FLOAT64), result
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
