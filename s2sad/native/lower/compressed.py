"""The product of one sparse matrix and an array. SciPy makes those that the kernel cannot."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from s2sad.analysis import kinds
from s2sad.native.lower import arithmetic, arrays, call_outs, complex_numbers
from s2sad.native.lower.inputs import Inputs
from s2sad.native.lower.outside import Handle
from s2sad.native.lower.paths import Path
from s2sad.native.lower.values import Array, Complex, Index, View
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import INT, ONE, ZERO, larger, plus, quotient
from s2sad.native.scalar.terms import FLOAT64, Term
from s2sad_rules.table.forms import Primitive, Pullback

_TRANSPOSED = ("attribute", "T")
_COMPRESSED = ("csr_array", "csr_matrix", "csc_array", "csc_matrix")


def product(matrix: Any, transposed: Any, x: Any) -> Any:
    return matrix @ x


def _product_pullback(d_out: Any, matrix: Any, transposed: Any, x: Any) -> Any:
    return np.conj(transposed @ np.conj(d_out))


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


@dataclass(frozen=True)
class Pattern:
    """As in sparse.h, and known to be in bounds. Rows are here the axis that is compressed."""

    buffer: Term
    rows: Term
    columns: Term

    def product(self, b: Builder, entries: Array | Complex, x: Any, is_transposed: bool) -> Any:
        def real(entries: Array, x: Array) -> View:
            height, width = (self.rows, self.columns)[:: -1 if is_transposed else 1]
            arrays.equal_size(b, x.shape[0], width)
            shape = (arrays.checked_length(b, height), *x.shape[1:])
            result = arrays.allocate(b, shape, FLOAT64, is_zeroed=True)
            views = arrays.unchanging(b, entries, FLOAT64), arrays.unchanging(b, x, FLOAT64), result
            left, right, out = (
                code.Matrix(y.buffer, y.offset, y.strides[0], (*y.strides, ZERO)[1]) for y in views
            )
            each = plus(quotient(entries.shape[0], larger(self.rows, ONE)), ONE)
            sizes = self.rows, each, (*x.shape, ONE)[1]
            dense = ("rows", "columns") if is_transposed else ("columns", "rows")
            roles = ("entries", *dense)
            b.emit(code.SparseProduct(FLOAT64, sizes, left, right, out, self.buffer, roles))
            return result

        return complex_numbers.sum_of_products(b, real, entries, x)


def entries_of(b: Builder, matrix: Handle) -> Any:
    return _vector(b, _untransposed(matrix.path), "data", "f")


def _untransposed(path: Path) -> Path:
    return _untransposed(path[:-1]) if path[-1] == _TRANSPOSED else path


def product_with(b: Builder, matrix: Handle, x: Any, is_transposed: bool) -> Any:
    """For a matrix from outside."""
    path, entries = _untransposed(matrix.path), entries_of(b, matrix)
    is_transposed ^= (len(matrix.path) - len(path)) % 2 == 1
    values, dense = (y.real if isinstance(y, Complex) else y for y in (entries, x))
    is_double = np.result_type(values.dtype, dense.dtype) == FLOAT64
    if matrix.cls.__name__ in _COMPRESSED and is_double:
        is_by_columns = matrix.cls.__name__.startswith("csc")
        shape = attribute(b.inputs, Handle(path, object), "shape")
        rows, columns = (size.term for size in shape[:: -1 if is_by_columns else 1])
        buffer = b.once(path, lambda: _pattern(b, path, rows, columns, values.shape[0]))
        return Pattern(buffer, rows, columns).product(b, entries, x, is_transposed ^ is_by_columns)
    b.inputs.constants.append((*path, ("attribute", "data")))
    both = [Handle(own, matrix.cls) for own in (path, (*path, _TRANSPOSED))]
    return call_outs.compute(b, product, [*both[:: -1 if is_transposed else 1], x], {}, _RULE)


def _vector(b: Builder, path: Path, name: str, field: str) -> Any:
    kind = kinds.Numeric(frozenset(field), frozenset(["array"]), 1)
    return b.inputs.read((*path, ("attribute", name)), kind)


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
