"""The routines of `scipy.linalg.blas` that work on matrices, in full or banded storage."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.matrices import (
    adjoint,
    hermitian_from,
    oriented,
    substitute,
    substitute_right,
    symmetric_from,
    transposed,
    triangle,
    triangular_from,
)
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.blas_vectors import Results, blas, entries_of, paired, with_entries
from s2sad_rules.families.scipy.routines import as_matrix


def beside_other_triangle(new: Array, old: Array, lower: Any) -> Array:
    return triangle(new, lower) + triangle(old, not lower, strict=True)


def from_band(band: Array, rows: int, below: int, above: int) -> Array:
    """Entry `[i, j]` of the matrix is `band[above + i - j, j]`."""
    columns = np.arange(band.shape[1])
    places = above + np.arange(rows)[:, None] - columns
    is_stored = (places >= 0) & (places <= above + below)
    return np.where(is_stored, band[np.where(is_stored, places, 0), columns], 0)


def triangle_from_band(band: Array, width: int, lower: Any) -> Array:
    return from_band(band, band.shape[1], width if lower else 0, 0 if lower else width)


def _times_vector(
    results: Any, matrix: Array, x: Array, beta: Array, y: Array, *places: int
) -> Results:
    """`matrix @ x + beta * y`, in the place of `y`."""
    offx, incx, offy, incy = places
    y = np.zeros(np.shape(results[0])) if y is None else y
    product = matrix @ entries_of(x, matrix.shape[1], offx, incx)
    return [
        with_entries(
            y, product + _weighted(beta, entries_of(y, len(matrix), offy, incy)), offy, incy
        )
    ]


def _weighted(beta: Array, old: Array) -> Array:
    """With a weight of zero, the old entries may be anything."""
    return 0.0 if old is None else beta * np.where(np.isfinite(old) | (beta != 0), old, 0)


@blas("*:gemv")
def gemv(
    results: Any,
    alpha: Array,
    a: Array,
    x: Array,
    beta: Array = 0.0,
    y: Array = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    trans: int = 0,
    overwrite_y: int = 0,
) -> Results:
    matrix = alpha * oriented(as_matrix(a), trans)
    return _times_vector(results, matrix, x, beta, y, offx, incx, offy, incy)


@blas("*:gbmv")
def gbmv(
    results: Any,
    m: int,
    n: int,
    kl: int,
    ku: int,
    alpha: Array,
    a: Array,
    x: Array,
    incx: int = 1,
    offx: int = 0,
    beta: Array = 0.0,
    y: Array = None,
    incy: int = 1,
    offy: int = 0,
    trans: int = 0,
    overwrite_y: int = 0,
) -> Results:
    matrix = alpha * oriented(from_band(a, m, kl, ku), trans)
    return _times_vector(results, matrix, x, beta, y, offx, incx, offy, incy)


@blas("r:symv", "c:hemv")
def hemv(
    results: Any,
    alpha: Array,
    a: Array,
    x: Array,
    beta: Array = 0.0,
    y: Array = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    lower: int = 0,
    overwrite_y: int = 0,
) -> Results:
    matrix = alpha * hermitian_from(a, bool(lower))
    return _times_vector(results, matrix, x, beta, y, offx, incx, offy, incy)


@blas("r:sbmv", "c:hbmv")
def hbmv(
    results: Any,
    k: int,
    alpha: Array,
    a: Array,
    x: Array,
    incx: int = 1,
    offx: int = 0,
    beta: Array = 0.0,
    y: Array = None,
    incy: int = 1,
    offy: int = 0,
    lower: int = 0,
    overwrite_y: int = 0,
) -> Results:
    matrix = triangle_from_band(a, k, lower)
    return hemv(results, alpha, matrix, x, beta, y, offx, incx, offy, incy, lower)


@blas("*:trmv")
def trmv(
    results: Any,
    a: Array,
    x: Array,
    offx: int = 0,
    incx: int = 1,
    lower: int = 0,
    trans: int = 0,
    diag: int = 0,
    overwrite_x: int = 0,
) -> Results:
    matrix = oriented(triangular_from(a, lower, diag), trans)
    return [with_entries(x, matrix @ entries_of(x, len(a), offx, incx), offx, incx)]


@blas("*:trsv")
def trsv(
    results: Any,
    a: Array,
    x: Array,
    incx: int = 1,
    offx: int = 0,
    lower: int = 0,
    trans: int = 0,
    diag: int = 0,
    overwrite_x: int = 0,
) -> Results:
    (found,) = trsm(results, 1.0, a, entries_of(x, len(a), offx, incx), 0, lower, trans, diag)
    return [with_entries(x, found[:, 0], offx, incx)]


@blas("r:ger", "c:geru")
def ger(
    results: Any,
    alpha: Array,
    x: Array,
    y: Array,
    incx: int = 1,
    incy: int = 1,
    a: Array = None,
    *flags: int,
    **named_flags: int,
) -> Results:
    return [alpha * np.outer(x[::incx], y[::incy]) + (0.0 if a is None else a)]


@blas("c:gerc")
def gerc(results: Any, alpha: Array, x: Array, y: Array, *args: Any, **options: Any) -> Results:
    return ger(results, alpha, x, conj(y), *args, **options)


def _updated(product: Array, beta: Array, c: Array, lower: Any, is_hermitian: bool) -> Results:
    """One triangle gets `product + beta * c`, and the other stays."""
    total = product + _weighted(beta, c)
    new = hermitian_from(total, bool(lower)) if is_hermitian else total
    return [triangle(new, lower) if c is None else beside_other_triangle(new, c, lower)]


def _declare_symmetric(fields: str, stem: str, is_hermitian: bool) -> None:
    """The routines for a symmetric matrix and for a Hermitian one differ by a conjugate."""
    mirror = adjoint if is_hermitian else transposed

    @blas(f"{fields}:{stem}mm")
    def product(
        results: Any,
        alpha: Array,
        a: Array,
        b: Array,
        beta: Array = 0.0,
        c: Array = None,
        side: int = 0,
        lower: int = 0,
        overwrite_c: int = 0,
    ) -> Results:
        a, b = (hermitian_from if is_hermitian else symmetric_from)(a, bool(lower)), as_matrix(b)
        return [alpha * (b @ a if side else a @ b) + _weighted(beta, c)]

    @blas(f"{fields}:{stem}r")
    def rank_one(
        results: Any,
        alpha: Array,
        x: Array,
        lower: int = 0,
        incx: int = 1,
        offx: int = 0,
        n: Any = None,
        a: Array = None,
        overwrite_a: int = 0,
    ) -> Results:
        return rank_k(results, alpha, entries_of(x, len(results[0]), offx, incx), 1.0, a, 0, lower)

    @blas(f"{fields}:{stem}r2")
    def rank_two(
        results: Any,
        alpha: Array,
        x: Array,
        y: Array,
        lower: int = 0,
        incx: int = 1,
        offx: int = 0,
        incy: int = 1,
        offy: int = 0,
        n: Any = None,
        a: Array = None,
        overwrite_a: int = 0,
    ) -> Results:
        first, second = paired(x, y, len(results[0]), offx, incx, offy, incy)
        return rank_2k(results, alpha, first, second, 1.0, a, 0, lower)

    @blas(f"{fields}:{stem}rk")
    def rank_k(
        results: Any,
        alpha: Array,
        a: Array,
        beta: Array = 0.0,
        c: Array = None,
        trans: int = 0,
        lower: int = 0,
        overwrite_c: int = 0,
    ) -> Results:
        alpha = np.real(alpha) if is_hermitian else alpha
        return rank_2k(results, alpha / 2, a, a, beta, c, trans, lower)

    @blas(f"{fields}:{stem}r2k")
    def rank_2k(
        results: Any,
        alpha: Array,
        a: Array,
        b: Array,
        beta: Array = 0.0,
        c: Array = None,
        trans: int = 0,
        lower: int = 0,
        overwrite_c: int = 0,
    ) -> Results:
        a, b = as_matrix(a), as_matrix(b)
        half = alpha * (mirror(a) @ b if trans else a @ mirror(b))
        beta = np.real(beta) if is_hermitian else beta
        return _updated(half + mirror(half), beta, c, lower, is_hermitian)


_declare_symmetric("*", "sy", is_hermitian=False)
_declare_symmetric("c", "he", is_hermitian=True)


@blas("*:gemm")
def gemm(
    results: Any,
    alpha: Array,
    a: Array,
    b: Array,
    beta: Array = 0.0,
    c: Array = None,
    trans_a: int = 0,
    trans_b: int = 0,
    overwrite_c: int = 0,
) -> Results:
    product = oriented(as_matrix(a), trans_a) @ oriented(as_matrix(b), trans_b)
    return [alpha * product + _weighted(beta, None if c is None else as_matrix(c))]


@blas("*:trmm")
def trmm(
    results: Any,
    alpha: Array,
    a: Array,
    b: Array,
    side: int = 0,
    lower: int = 0,
    trans_a: int = 0,
    diag: int = 0,
    overwrite_b: int = 0,
) -> Results:
    b = as_matrix(b)
    size = b.shape[1 if side else 0]
    a = oriented(triangular_from(a[:size, :size], lower, diag), trans_a)
    return [alpha * (b @ a if side else a @ b)]


@blas("*:trsm")
def trsm(
    results: Any,
    alpha: Array,
    a: Array,
    b: Array,
    side: int = 0,
    lower: int = 0,
    trans_a: int = 0,
    diag: int = 0,
    overwrite_b: int = 0,
) -> Results:
    solve, is_lower = substitute_right if side else substitute, bool(lower) == (not trans_a)
    return [alpha * solve(oriented(a, trans_a), as_matrix(b), is_lower, bool(diag))]
