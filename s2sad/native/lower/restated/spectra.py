"""Eigenvalues, singular values and QR factors of small matrices, and what is made of them.

LAPACK gives the values. Their slopes are the rules' tangents, along the matrix itself.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg._linalg import EighResult, QRResult, SVDResult

from s2sad.native.lower.restated.table import in_python, require, restates
from s2sad_rules import stop_gradient
from s2sad_rules.arrays.functions import with_slope
from s2sad_rules.arrays.matrices import adjoint, as_columns, as_inexact, hermitian_from
from s2sad_rules.arrays.namespaces import is_complex
from s2sad_rules.arrays.shaping import scipy_module
from s2sad_rules.families.numpy import forward_linalg
from s2sad_rules.families.numpy.linalg_spectra import noting_any_ties, over_gaps

_EPSILON = 2.0**-52
_LEAST_RATIO = 1e-7  # of singular values, for the rank to be clear
_LEAST_ANCHOR = 1e-5
_LONGEST_INVERTED, _LARGEST_PENCIL = 32, 64


def lapack(name: str, *operands: Any) -> Any:
    """The operands as NumPy's loop of this name leaves them, and its results. All are constants."""
    raise NotImplementedError("only kernels call this")


@restates("s2sad_rules.arrays.matrices.precision")
def precision(a: Any) -> float:
    require(np.real(a).dtype == np.float64)
    return _EPSILON


@restates("s2sad_rules.families.numpy.linalg_spectra._resolution")
def resolution(values: Any) -> Any:
    return precision(values) ** 0.75 * np.max(np.abs(values), axis=-1, keepdims=True)


@restates("s2sad_rules.arrays.ties.unless")
def unless(is_undefined: Any, derivative: Any, cause: str, remedy: str) -> Any:
    require(not np.any(is_undefined))
    return derivative


@restates(*(f"{forward_linalg.__name__}.{name}" for name in ("_is_left_out", "_swamps")))
def turns_too_fast(rates: Any, moves: Any) -> bool:
    return False  # `eigh` has required `_LEAST_ANCHOR`


@restates("s2sad_rules.arrays.ties._is_reported")
def is_reported(is_tied: Any) -> bool:
    require(not np.any(is_tied))
    return True


def _moving(value: Any, tangent: Any) -> Any:
    """In C order, as NumPy's is, whatever the order of the tangent."""
    return with_slope(value, tangent).copy()


def _along(basis: Any, columns: Any) -> Any:
    return np.sum(np.real(np.conj(basis) * columns), axis=0)


@restates("numpy.linalg.eigvalsh")
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    require(UPLO in ("L", "U"))
    matrix = hermitian_from(a, UPLO == "L")
    _, values, vectors = lapack("eigh_lo", matrix)
    return with_slope(values, _along(vectors, matrix @ vectors))


@restates("numpy.linalg.eigh")
def eigh(a: Any, UPLO: str = "L") -> Any:
    require(UPLO in ("L", "U"))
    _, values, vectors = lapack("eigh_lo" if UPLO == "L" else "eigh_up", a)
    if is_complex(a):  # the slope of a vector's phase is divided by this entry
        require(np.min(np.abs(vectors[0 if UPLO == "L" else -1])) > _LEAST_ANCHOR)
    rates, moves = forward_linalg.eigh_pushforward({"a": a}, (values, vectors), a, UPLO)
    return EighResult(_moving(values, rates), _moving(vectors, moves))


@restates("scipy.linalg.eigh")
def scipy_eigh(a: Any, b: Any = None, *, lower: bool = True, eigvals_only: bool = False) -> Any:
    """SciPy's drivers choose other signs than NumPy's, so the values are its own."""
    require(a.ndim == 2 and a.dtype == np.float64 and 0 < len(a) <= _LARGEST_PENCIL)
    require(b is None or (b.ndim == 2 and b.dtype == np.float64))
    fixed = None if b is None else stop_gradient(b)
    values, vectors = in_python(scipy_module("linalg").eigh, stop_gradient(a), fixed, lower=lower)
    in_basis, moves = vectors.T @ hermitian_from(a, lower) @ vectors, 0 * vectors
    if b is not None:
        stretch = vectors.T @ hermitian_from(b, lower) @ vectors
        in_basis, moves = in_basis - stretch * values, vectors * np.diagonal(stretch) / -2
    rates = np.diagonal(in_basis)
    if eigvals_only:
        return _moving(values, rates)
    moves = moves + vectors @ noting_any_ties(values, over_gaps(in_basis, values))
    return _moving(values, rates), _moving(vectors.T, moves.T).T


@restates("scipy.linalg.eigvalsh")
def scipy_eigvalsh(a: Any, b: Any = None, *, lower: bool = True) -> Any:
    return scipy_eigh(a, b, lower=lower, eigvals_only=True)


@restates("numpy.linalg.svdvals", "scipy.linalg.svdvals")
def svdvals(a: Any, /) -> Any:
    _, u, s, vh = lapack("svd_s", a)
    return with_slope(s, _along(u, a @ adjoint(vh)))


@restates("numpy.linalg.svd")
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    if not compute_uv:
        return svdvals(a)
    require(not is_complex(a) and (not full_matrices or a.shape[0] == a.shape[1]))
    _, u, s, vh = lapack("svd_s", a)
    moves = forward_linalg.svd_pushforward({"a": a}, (u, s, vh), a)
    return SVDResult(_moving(u, moves[0]), _moving(s, moves[1]), _moving(vh, moves[2]))


@restates("numpy.linalg.qr")
def qr(a: Any, mode: str = "reduced") -> Any:
    require(not is_complex(a) and mode in ("reduced", "r") and a.shape[0] >= a.shape[1])
    packed, scales = lapack("qr_r_raw", a)
    q, r = lapack("qr_reduced", packed, scales)[2], np.triu(packed[: len(scales)])
    moves = forward_linalg.qr_pushforward({"a": a}, (q, r), stop_gradient(a))
    r = _moving(r, moves[1])
    return r if mode == "r" else QRResult(_moving(q, moves[0]), r)


def _least_squares(a: Any, b: Any, rcond: Any) -> Any:
    """The solution and the singular values, where the columns are clearly independent."""
    require(not is_complex(a) and not is_complex(b))
    require(a.shape[0] >= a.shape[1] and (rcond is None or rcond < _LEAST_RATIO / 10))
    _, u, s, vh = lapack("svd_s", a)
    require(s[-1] > _LEAST_RATIO * s[0])
    scaled = vh.T / s
    x = scaled @ (u.T @ stop_gradient(b))
    misfit = b - a @ x
    moves = scaled @ (u.T @ misfit + scaled.T @ (a.T @ stop_gradient(misfit)))
    return with_slope(x, moves), with_slope(s, _along(u, a @ vh.T)), misfit


@restates("numpy.linalg.lstsq")
def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    require(b.ndim <= 2 and len(b) == len(a))
    x, s, misfit = _least_squares(a, as_columns(as_inexact(b), b.ndim == 1), rcond)
    residuals = np.sum(misfit * misfit, axis=0)[: x.shape[1] if len(a) > len(x) else 0]
    return x[:, 0] if b.ndim == 1 else x.T.copy().T, residuals, np.int32(len(s)), s


@restates("numpy.linalg.pinv")
def pinv(a: Any, rcond: Any = None) -> Any:
    require(max(a.shape) <= _LONGEST_INVERTED)
    if a.shape[0] < a.shape[1]:
        return _least_squares(a.T, np.eye(a.shape[1]), rcond)[0].T.copy()
    return _least_squares(a, np.eye(len(a)), rcond)[0]


@restates("numpy.polyfit")
def polyfit(x: Any, y: Any, deg: int) -> Any:
    require(np.ndim(y) == 1 and deg >= 0)
    powers = np.vander(as_inexact(x), deg + 1)
    scales = stop_gradient(np.linalg.norm(powers, axis=0))
    return _least_squares(powers / scales, as_inexact(y)[:, None], None)[0][:, 0] / scales
