"""Banded matrices. Entry `[i, j]` of a matrix with `u` upper diagonals is `ab[u + i - j, j]`."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.matrices import as_columns, as_inexact, real_part
from s2sad_rules.arrays.namespaces import Array, Pair
from s2sad_rules.families.scipy.linalg import require_finite
from s2sad_rules.families.scipy.linalg_factors import scipy_eigh_pullback
from s2sad_rules.table.forms import bookkeeping, composite, pullback


@pullback("scipy.linalg.solve_banded", wrt=("ab", "b"), broadcasts=True)
def solve_banded_pullback(
    d_out: Array,
    result: Array,
    l_and_u: tuple[int, int],
    ab: Array,
    b: Array,
    *,
    check_finite: bool = True,
) -> Pair:
    below, above = l_and_u
    is_vector = b.ndim == 1
    rows, is_inside = _band_rows(above, below, ab.shape[-1])
    mirrored = np.where(is_inside, conj(ab)[..., _mirrored_diagonals(rows), rows], 0)
    d_x = as_columns(d_out, is_vector)
    d_b = scipy.linalg.solve_banded((above, below), mirrored, d_x, check_finite=False)
    d_ab = -_band_of_product(d_b, as_columns(result, is_vector), below, above)
    return d_ab, d_b[..., 0] if is_vector else d_b


@pullback("scipy.linalg.solveh_banded", wrt=("ab", "b"), broadcasts=True)
def solveh_banded_pullback(
    d_out: Array,
    result: Array,
    ab: Array,
    b: Array,
    *,
    lower: bool = False,
    check_finite: bool = True,
) -> Pair:
    is_vector, width = b.ndim == 1, ab.shape[-2] - 1
    below, above = (width, 0) if lower else (0, width)
    x, d_x = as_columns(result, is_vector), as_columns(d_out, is_vector)
    d_b = scipy.linalg.solveh_banded(ab, d_x, lower=lower, check_finite=False)
    both = -_band_of_product(d_b, x, below, above) - _band_of_product(x, d_b, below, above)
    is_diagonal = (np.arange(width + 1) == above)[:, None]
    return np.where(is_diagonal, real_part(both) / 2, both), d_b[..., 0] if is_vector else d_b


def _band_of_product(left: Array, right: Array, below: int, above: int) -> Array:
    """The band of `left @ adjoint(right)`, at the cost of the band alone."""
    rows, is_inside = _band_rows(below, above, left.shape[-2])
    entries = np.sum(left[..., rows, :] * conj(right)[..., None, :, :], axis=-1)
    return np.where(is_inside, entries, 0)


@bookkeeping
def _band_rows(below: int, above: int, size: int) -> Pair:
    """The matrix row of each stored entry, and whether there is one: the corners go unread."""
    rows = np.arange(-above, below + 1)[:, None] + np.arange(size)
    return np.clip(rows, 0, size - 1), (rows >= 0) & (rows < size)


@bookkeeping
def _mirrored_diagonals(rows: Array) -> Array:
    return np.arange(len(rows))[::-1, None]


def _lower_triangle(ab: Array, lower: bool) -> Array:
    """Of the Hermitian matrix, or of the lower factor, that a band stands for."""
    size, width = ab.shape[-1], len(ab) - 1
    bands = [
        ab[k, : size - k] if lower else conj(ab[width - k, k:]) for k in range(min(width + 1, size))
    ]
    return sum([np.diag(bands[k], -k) for k in range(len(bands))])


@composite("scipy.linalg.cholesky_banded")
def cholesky_banded(ab: Array, *, lower: bool = False, check_finite: bool = True) -> Array:
    """With the whole matrix, so in cubic time. The unused corner keeps the entries of `ab`."""
    band = as_inexact(ab).copy()
    require_finite(check_finite, band)
    factor, size = np.linalg.cholesky(_lower_triangle(band, lower)), band.shape[-1]
    for k in range(min(len(band), size)):
        if lower:
            band[k, : size - k] = np.diagonal(factor, -k)
        else:
            band[-1 - k, k:] = conj(np.diagonal(factor, -k))
    return band


@composite("scipy.linalg.cho_solve_banded")
def cho_solve_banded(
    cb_and_lower: tuple[Array, bool], b: Array, *, check_finite: bool = True
) -> Array:
    factor = _lower_triangle(as_inexact(cb_and_lower[0]), cb_and_lower[1])
    return scipy.linalg.cho_solve((factor, True), b, check_finite=check_finite)


@pullback("scipy.linalg.eigh_tridiagonal", wrt=("d", "e"), several=True)
def eigh_tridiagonal_pullback(
    d_out: Any,
    result: Any,
    d: Array,
    e: Array,
    eigvals_only: bool = False,
    select: str = "a",
    select_range: Any = None,
    check_finite: bool = True,
    tol: float = 0.0,
    lapack_driver: str = "auto",
) -> Pair:
    """With the whole matrix, so in cubic time."""
    matrix = np.diag(d) + np.diag(e, -1)
    subset = _selected_from(d, e, select, select_range)
    d_matrix, _ = scipy_eigh_pullback(
        d_out, result, matrix, eigvals_only=eigvals_only, subset_by_index=subset
    )
    return np.diagonal(d_matrix), np.diagonal(d_matrix, -1)


@bookkeeping
def _selected_from(d: Array, e: Array, select: Any, select_range: Any) -> tuple[int] | None:
    """The start of a `subset_by_index`. `select` is a number, a word or its initial."""
    kind = select[0].lower() if isinstance(select, str) else "avi"[select]
    if kind == "v":
        return (int(np.sum(scipy.linalg.eigvalsh_tridiagonal(d, e) <= select_range[0])),)
    return (int(select_range[0]),) if kind == "i" else None
