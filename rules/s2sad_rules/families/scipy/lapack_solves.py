"""`scipy.linalg.lapack`: linear systems, inverses, and the factors behind them."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.matrices import (
    adjoint,
    hermitian_from,
    symmetric_from,
    triangle,
    triangular_from,
)
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.blas_matrices import beside_other_triangle, triangle_from_band, trsm
from s2sad_rules.families.scipy.blas_vectors import Results
from s2sad_rules.families.scipy.routines import as_matrix, routine

lapack = functools.partial(routine, "lapack")


@lapack("*:getrf")
def getrf(results: Any, a: Array, overwrite_a: int = 0) -> Results:
    return [scipy.linalg.lu_factor(a, check_finite=False)[0]]


@lapack("*:gesv")
def gesv(results: Any, a: Array, b: Array, overwrite_a: int = 0, overwrite_b: int = 0) -> Results:
    return [*getrf(results, a), None, np.linalg.solve(a, b)]


@lapack("*:getrs")
def getrs(
    results: Any, lu: Array, piv: Array, b: Array, trans: int = 0, overwrite_b: int = 0
) -> Results:
    return [scipy.linalg.lu_solve((lu, piv), b, trans, check_finite=False)]


@lapack("*:getri")
def getri(results: Any, lu: Array, piv: Array, lwork: Any = None, overwrite_lu: int = 0) -> Results:
    return getrs(results, lu, piv, np.eye(len(lu)))


@lapack("*:potrf")
def potrf(results: Any, a: Array, lower: int = 0, clean: int = 1, overwrite_a: int = 0) -> Results:
    factor = scipy.linalg.cholesky(a, bool(lower), check_finite=False)
    return [factor if clean else beside_other_triangle(factor, a, lower)]


@lapack("*:potrs")
def potrs(results: Any, c: Array, b: Array, lower: int = 0, overwrite_b: int = 0) -> Results:
    return [scipy.linalg.cho_solve((c, bool(lower)), b, check_finite=False)]


@lapack("*:posv")
def posv(
    results: Any, a: Array, b: Array, lower: int = 0, overwrite_a: int = 0, overwrite_b: int = 0
) -> Results:
    (factor,) = potrf(results, a, lower, 0)
    return [factor, *potrs(results, factor, b, lower)]


@lapack("*:potri")
def potri(results: Any, c: Array, lower: int = 0, overwrite_c: int = 0) -> Results:
    return [beside_other_triangle(potrs(results, c, np.eye(len(c)), lower)[0], c, lower)]


@lapack("*:lauum")
def lauum(results: Any, c: Array, lower: int = 0, overwrite_c: int = 0) -> Results:
    factor = triangle(hermitian_from(c, bool(lower)), bool(lower))
    product = adjoint(factor) @ factor if lower else factor @ adjoint(factor)
    return [beside_other_triangle(product, c, lower)]


@lapack("*:sysv")
def sysv(
    results: Any,
    a: Array,
    b: Array,
    lwork: Any = None,
    lower: int = 0,
    overwrite_a: int = 0,
    overwrite_b: int = 0,
) -> Results:
    return [None, None, np.linalg.solve(symmetric_from(a, lower), b)]


@lapack("c:hesv")
def hesv(
    results: Any,
    a: Array,
    b: Array,
    lwork: Any = None,
    lower: int = 0,
    overwrite_a: int = 0,
    overwrite_b: int = 0,
) -> Results:
    return [None, None, np.linalg.solve(hermitian_from(a, bool(lower)), b)]


@lapack("*:trtrs")
def trtrs(
    results: Any,
    a: Array,
    b: Array,
    lower: int = 0,
    trans: int = 0,
    unitdiag: int = 0,
    lda: Any = None,
    overwrite_b: int = 0,
) -> Results:
    return trsm(results, 1.0, a[: a.shape[1]], b, 0, lower, trans, unitdiag)


@lapack("*:trtri")
def trtri(
    results: Any, c: Array, lower: int = 0, unitdiag: int = 0, overwrite_c: int = 0
) -> Results:
    inverse = np.linalg.inv(triangular_from(c, lower, unitdiag))
    return [triangle(inverse, bool(lower), bool(unitdiag)) + triangle(c, not lower, not unitdiag)]


@lapack("*:laswp")
def laswp(results: Any, a: Array, piv: Array, *args: Any, **options: Any) -> Results:
    numbers = np.arange(float(len(a)))[:, None]
    return [a[scipy.linalg.lapack.dlaswp(numbers, piv, *args, **options)[:, 0].astype(int)]]


@lapack("*:lange")
def lange(results: Any, norm: Any, a: Array) -> Results:
    kind = (norm.decode() if isinstance(norm, bytes) else norm).upper()
    if kind == "M":
        return [np.max(np.abs(a))]
    return [np.linalg.norm(as_matrix(a), {"1": 1, "O": 1, "I": np.inf}.get(kind, "fro"))]


@lapack("*:gbsv")
def gbsv(
    results: Any, kl: int, ku: int, ab: Array, b: Array, overwrite_ab: int = 0, overwrite_b: int = 0
) -> Results:
    return [None, None, scipy.linalg.solve_banded((kl, ku), ab[kl:], b, check_finite=False)]


def _tridiagonal_solve(below: Array, diagonal: Array, above: Array, b: Array) -> Array:
    zero = np.zeros(1)
    band = np.stack([np.concatenate([zero, above]), diagonal, np.concatenate([below, zero])])
    return scipy.linalg.solve_banded((1, 1), band, b, check_finite=False)


@lapack("*:gtsv")
def gtsv(
    results: Any, dl: Array, d: Array, du: Array, b: Array, *flags: int, **named_flags: int
) -> Results:
    return [None, None, None, _tridiagonal_solve(dl, d, du, b)]


@lapack("*:gttrf")
def gttrf(results: Any, dl: Array, d: Array, du: Array, *flags: int, **named_flags: int) -> Results:
    """Each step eliminates with the row that LAPACK chose, of two rows with three entries."""
    pivots, multipliers, rows = results[4], [], []
    du = np.concatenate([du, np.zeros(1)])
    row = np.array([d[0], du[0], 0.0])
    for i in range(len(dl)):
        other = np.array([dl[i], d[i + 1], du[i + 1]])
        if pivots[i] != i + 1:
            row, other = other, row
        multipliers.append(other[0] / row[0])
        rows.append(row)
        row = np.concatenate([(other - multipliers[-1] * row)[1:], np.zeros(1)])
    upper = np.stack([*rows, row])
    return [np.array(multipliers), upper[:, 0], upper[:-1, 1], upper[:-2, 2]]


@lapack("*:gttrs")
def gttrs(
    results: Any,
    dl: Array,
    d: Array,
    du: Array,
    du2: Array,
    ipiv: Array,
    b: Array,
    trans: str = "N",
    overwrite_b: int = 0,
) -> Results:
    """The factors are multiplied again, from the last row up."""
    du, du2 = np.concatenate([du, np.zeros(1)]), np.concatenate([du2, np.zeros(2)])
    upper = np.stack([d, du, du2], axis=1)
    row, rows = upper[-1], []
    for i in range(len(dl) - 1, -1, -1):
        row, other = upper[i], np.concatenate([np.zeros(1), row[:2]]) + dl[i] * upper[i]
        if ipiv[i] != i + 1:
            row, other = other, row
        rows.append(other)
    later = np.stack(rows[::-1])
    below, diagonal = later[:, 0], np.concatenate([row[:1], later[:, 1]])
    above = np.concatenate([row[1:2], later[:-1, 2]])
    if trans == "N":
        return [_tridiagonal_solve(below, diagonal, above, b)]
    if trans == "T":
        return [_tridiagonal_solve(above, diagonal, below, b)]
    return [_tridiagonal_solve(conj(above), conj(diagonal), conj(below), b)]


@lapack("*:ptsv")
def ptsv(results: Any, d: Array, e: Array, b: Array, *flags: int, **named_flags: int) -> Results:
    return [None, None, _tridiagonal_solve(e, np.real(d), conj(e), b)]


@lapack("*:pbtrf")
def pbtrf(
    results: Any, ab: Array, lower: int = 0, ldab: Any = None, overwrite_ab: int = 0
) -> Results:
    return [scipy.linalg.cholesky_banded(ab, lower=bool(lower), check_finite=False)]


@lapack("*:pbtrs")
def pbtrs(
    results: Any, ab: Array, b: Array, lower: int = 0, ldab: Any = None, overwrite_b: int = 0
) -> Results:
    return [scipy.linalg.cho_solve_banded((ab, bool(lower)), b, check_finite=False)]


@lapack("*:pbsv")
def pbsv(
    results: Any, ab: Array, b: Array, lower: int = 0, *flags: Any, **named_flags: Any
) -> Results:
    return [None, scipy.linalg.solveh_banded(ab, b, lower=bool(lower), check_finite=False)]


@lapack("*:tbtrs")
def tbtrs(
    results: Any,
    ab: Array,
    b: Array,
    uplo: str = "U",
    trans: str = "N",
    diag: str = "N",
    overwrite_b: int = 0,
) -> Results:
    matrix = triangle_from_band(ab, len(ab) - 1, uplo == "L")
    return trsm(results, 1.0, matrix, b, 0, uplo == "L", "NTC".index(trans), diag == "U")
