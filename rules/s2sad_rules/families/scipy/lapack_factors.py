"""`scipy.linalg.lapack`: orthogonal factors, least squares, eigenvalues and singular values.

With `lwork=-1` a routine only reports the size of its workspace, and hands its matrix back.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.matrices import adjoint, oriented, places_among
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.blas_matrices import triangle_from_band
from s2sad_rules.families.scipy.blas_vectors import Results
from s2sad_rules.families.scipy.lapack_solves import lapack
from s2sad_rules.families.scipy.plain_calls import unfollowed
from s2sad_rules.families.scipy.routines import as_matrix
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping


def _reflected(a: Array, packed: Array, taus: Array) -> Results:
    """Householder's steps, with the signs that LAPACK has left on the diagonal of `packed`."""
    a, factors = a.astype(np.result_type(packed, a)), []
    for j in range(len(taus)):
        column = a[j:, j]
        if taus[j] == 0:
            if len(column) > 1:
                cause = "a column is triangular already, where LAPACK's QR factors jump"
                raise Refusal(cause, "Use `np.linalg.qr`, and fix the signs of its factors.")
            factors.append(0.0)
            continue
        height = np.sign(np.real(packed[j, j])) * np.linalg.norm(column)
        vector, tau = column / (column[0] - height), 1 - column[0] / height
        vector[0] = 1
        a[j:, j + 1 :] -= conj(tau) * np.outer(vector, conj(vector) @ a[j:, j + 1 :])
        a[j:, j] = vector
        a[j, j] = height
        factors.append(tau)
    return [a, np.array(factors)]


@lapack("*:geqrf")
def geqrf(results: Any, a: Array, lwork: Any = None, overwrite_a: int = 0) -> Results:
    return [a] if lwork == -1 else _reflected(a, results[0], results[1])


@lapack("*:geqp3")
def geqp3(results: Any, a: Array, lwork: Any = None, overwrite_a: int = 0) -> Results:
    if lwork == -1:
        return [a]
    packed, taus = _reflected(a[:, results[1] - 1], results[0], results[2])
    return [packed, None, taus]


@lapack("*:gerqf")
def gerqf(results: Any, a: Array, lwork: Any = None, overwrite_a: int = 0) -> Results:
    """These are the QR factors of the adjoint, with rows and columns in reverse."""
    if lwork == -1:
        return [a]
    packed, taus = _reflected(_turned(a), _turned(results[0]), results[1][::-1])
    return [_turned(packed), taus[::-1]]


@lapack("r:orgrq", "c:ungrq")
def orgrq(results: Any, a: Array, tau: Array, lwork: Any = None, overwrite_a: int = 0) -> Results:
    return [_turned(orgqr(results, _turned(a), tau[::-1], lwork)[0])]


def _turned(a: Array) -> Array:
    return adjoint(a)[::-1, ::-1]


def _times_reflections(a: Array, tau: Array, c: Array, is_adjoint: bool) -> Array:
    """`Q @ c`, or the same with its adjoint."""
    vectors = np.tril(a[:, : len(tau)], -1) + np.eye(len(a), len(tau))
    for j in range(len(tau)) if is_adjoint else range(len(tau) - 1, -1, -1):
        factor = conj(tau[j]) if is_adjoint else tau[j]
        c = c - factor * np.outer(vectors[:, j], conj(vectors[:, j]) @ c)
    return c


@lapack("r:orgqr", "c:ungqr")
def orgqr(results: Any, a: Array, tau: Array, lwork: Any = None, overwrite_a: int = 0) -> Results:
    return [a] if lwork == -1 else [_times_reflections(a, tau, np.eye(*a.shape), False)]


@lapack("r:ormqr", "c:unmqr")
def ormqr(
    results: Any,
    side: str,
    trans: str,
    a: Array,
    tau: Array,
    c: Array,
    lwork: int,
    overwrite_c: int = 0,
) -> Results:
    if lwork == -1:
        return [c]
    if side == "L":
        return [_times_reflections(a, tau, as_matrix(c), trans != "N")]
    return [adjoint(_times_reflections(a, tau, adjoint(as_matrix(c)), trans == "N"))]


def _least_squares(found: Array, a: Array, b: Array, rank: int) -> Array:
    """The solution of least norm is in the first rows. The others hold a rotated residual."""
    found, b = as_matrix(found), as_matrix(b)[: len(a)]
    values = np.append(_singular_values(a), 0.0)
    x = np.linalg.lstsq(a, b, (values[rank - 1] + values[rank]) / (2 * values[0]))[0]
    rest = unfollowed(found[len(x) :], "the rows that LAPACK leaves below a solution", a, b)
    return np.concatenate([x, rest])


@bookkeeping
def _singular_values(a: Array) -> Array:
    return np.linalg.svdvals(a)


@lapack("*:gels")
def gels(results: Any, a: Array, b: Array, trans: str = "N", *args: Any, **options: Any) -> Results:
    return [None, _least_squares(results[1], oriented(a, trans), b, min(a.shape))]


@lapack("*:gelsd")
def gelsd(results: Any, a: Array, b: Array, *args: Any, **options: Any) -> Results:
    return [_least_squares(results[0], a, b, results[2]), np.linalg.svdvals(a)]


@lapack("*:gelss")
def gelss(results: Any, a: Array, b: Array, *args: Any, **options: Any) -> Results:
    return [None, _least_squares(results[1], a, b, results[3]), np.linalg.svdvals(a)]


@lapack("*:gelsy")
def gelsy(results: Any, a: Array, b: Array, *args: Any, **options: Any) -> Results:
    return [None, _least_squares(results[1], a, b, results[3])]


@bookkeeping
def _phases(found: Array, restated: Array) -> Array:
    """What turns each restated column into the one that the routine found."""
    phases = np.sum(np.conj(restated) * found, axis=0) / np.sum(np.abs(restated) ** 2, axis=0)
    if not np.allclose(restated * phases, found, atol=1e3 * np.finfo(found.dtype).eps ** 0.75):
        cause = "eigenvalues or singular values repeat, so their vectors have no derivative"
        raise Refusal(cause, "Use the function of `scipy.linalg` in place of the routine.")
    return phases


def _eigenpairs(results: Any, a: Array, b: Array, has_vectors: Any, lower: Any) -> Results:
    if not has_vectors:
        return [scipy.linalg.eigvalsh(a, b, lower=bool(lower), check_finite=False)]
    values, vectors = scipy.linalg.eigh(a, b, lower=bool(lower), check_finite=False)
    return [values, vectors * _phases(results[1], vectors)]


@lapack("r:syev", "r:syevd", "c:heev", "c:heevd")
def heev(
    results: Any, a: Array, compute_v: int = 1, lower: int = 0, *args: Any, **options: Any
) -> Results:
    return _eigenpairs(results, a, None, compute_v, lower)


@lapack("r:syevr", "c:heevr")
def heevr(
    results: Any,
    a: Array,
    compute_v: int = 1,
    range: str = "A",
    lower: int = 0,
    *args: Any,
    **options: Any,
) -> Results:
    return _eigenpairs(results, a, None, compute_v, lower) if range == "A" else []


@lapack("r:sygv", "r:sygvd", "c:hegv", "c:hegvd")
def hegv(
    results: Any,
    a: Array,
    b: Array,
    itype: int = 1,
    jobz: str = "V",
    uplo: str = "L",
    *args: Any,
    **options: Any,
) -> Results:
    return _eigenpairs(results, a, b, jobz == "V", uplo == "L") if itype == 1 else []


@lapack("r:sbev", "r:sbevd", "c:hbevd")
def hbev(
    results: Any, ab: Array, compute_v: int = 1, lower: int = 0, *args: Any, **options: Any
) -> Results:
    return _eigenpairs(results, triangle_from_band(ab, len(ab) - 1, lower), None, compute_v, lower)


@lapack("r:stev", "r:stevd")
def stev(
    results: Any, d: Array, e: Array, compute_v: int = 1, *args: Any, **options: Any
) -> Results:
    return _eigenpairs(results, np.diag(d) + np.diag(e, -1), None, compute_v, True)


def _matched_eigenvalues(found: Array, a: Array) -> Array:
    values = np.linalg.eigvals(a)
    return values[places_among(values, found)]


@lapack("r:geev")
def real_geev(results: Any, a: Array, *args: Any, **options: Any) -> Results:
    values = _matched_eigenvalues(results[0] + 1j * results[1], a)
    return [np.real(values), np.imag(values)]


@lapack("c:geev")
def complex_geev(results: Any, a: Array, *args: Any, **options: Any) -> Results:
    return [_matched_eigenvalues(results[0], a)]


@lapack("*:gesdd", "*:gesvd")
def gesvd(
    results: Any, a: Array, compute_uv: int = 1, full_matrices: int = 1, *args: Any, **options: Any
) -> Results:
    if not compute_uv:
        return [None, np.linalg.svdvals(a)]
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    phases, what = _phases(results[0][:, : len(s)], u), "the vectors that complete a basis"
    u = np.concatenate([u * phases, unfollowed(results[0][:, len(s) :], what, a)], axis=1)
    vh = np.concatenate([vh / phases[:, None], unfollowed(results[2][len(s) :], what, a)])
    return [u, s, vh]
