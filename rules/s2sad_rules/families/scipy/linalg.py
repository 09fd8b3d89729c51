"""SciPy's Cholesky factors, solves, inverse and determinant.

No rule takes `overwrite_a` or its like: what they leave in the argument has no derivative.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.matrices import (
    adjoint,
    as_columns,
    as_inexact,
    diagonal_part,
    hermitian_from,
    identity_like,
    oriented,
    substitute,
    symmetric_from,
    transposed,
    triangle,
)
from s2sad_rules.arrays.namespaces import Array, Pair, namespace
from s2sad_rules.families.numpy.linalg_solves import (
    cholesky_pullback,
    det_pullback,
    substitute_pullback,
)
from s2sad_rules.families.numpy.norms import norm_pullback
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping, composite, pullback

# Before 1.18, `cho_factor` leaves the entries of its argument there.
_LEAVES_OTHER_TRIANGLE = np.lib.NumpyVersion(scipy.__version__) < "1.18.0"


@bookkeeping
def require_finite(check_finite: bool, *arrays: Array) -> None:
    """SciPy's check of its input. A device skips it, as CuPy does, since it would mean a wait."""
    if check_finite and namespace(arrays) is np:
        for array in arrays:
            np.asarray_chkfinite(array)


@pullback("scipy.linalg.cholesky", wrt="a")
def scipy_cholesky_pullback(
    d_out: Array, result: Array, a: Array, lower: bool = False, *, check_finite: bool = True
) -> Array:
    xp = namespace(result)
    d_a = cholesky_pullback(d_out, result, a, upper=not lower)
    return xp.reshape(d_a, xp.shape(a))


@composite("scipy.linalg.cho_factor")
def cho_factor(a: Array, lower: bool = False, *, check_finite: bool = True) -> tuple[Array, bool]:
    a = as_inexact(a)
    require_finite(check_finite, a)
    factor = namespace(a).linalg.cholesky(a, upper=not lower)
    if _LEAVES_OTHER_TRIANGLE:
        factor = factor + triangle(a, not lower, strict=True)
    return factor, lower


@composite("scipy.linalg.cho_solve")
def cho_solve(c_and_lower: tuple[Array, bool], b: Array, *, check_finite: bool = True) -> Array:
    c, lower = c_and_lower
    c, b = as_inexact(c), as_inexact(b)
    require_finite(check_finite, c, b)
    x = _solve_factored(c if lower else adjoint(c), as_columns(b, b.ndim == 1))
    return x[..., 0] if b.ndim == 1 else x


def _solve_factored(lower_factor: Array, b: Array) -> Array:
    return substitute(adjoint(lower_factor), substitute(lower_factor, b, True), False)


@pullback("scipy.linalg.solve_triangular", wrt=("a", "b"), broadcasts=True)
def solve_triangular_pullback(
    d_out: Array,
    result: Array,
    a: Array,
    b: Array,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    *,
    check_finite: bool = True,
) -> Pair:
    is_vector = b.ndim == 1
    d_x, x = as_columns(d_out, is_vector), as_columns(result, is_vector)
    is_lower = bool(lower) == (trans in (0, "N"))
    d_a, d_b = substitute_pullback(d_x, x, oriented(a, trans), b, is_lower, bool(unit_diagonal))
    return oriented(d_a, trans), d_b[..., 0] if is_vector else d_b


@composite("scipy.linalg.solve")
def solve(
    a: Array,
    b: Array,
    lower: bool = False,
    *,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Array:
    a, b = as_inexact(a), as_inexact(b)
    require_finite(check_finite, a, b)
    x = _solve_assuming(a, as_columns(b, b.ndim == 1), assume_a, lower, transposed)
    return x[..., 0] if b.ndim == 1 else x


@composite("scipy.linalg.inv")
def inv(
    a: Array, *, check_finite: bool = True, assume_a: str | None = None, lower: bool = False
) -> Array:
    a = as_inexact(a)
    require_finite(check_finite, a)
    if assume_a is None:
        return namespace(a).linalg.inv(a)
    return _solve_assuming(a, identity_like(a), assume_a, lower, False)


def _solve_assuming(a: Array, b: Array, assume_a: Any, lower: bool, transpose: bool) -> Array:
    xp = namespace(a)
    if assume_a in ("pos", "positive definite"):
        factor = xp.linalg.cholesky(a if lower else adjoint(a))
        return _solve_factored(conj(factor) if transpose else factor, b)
    if assume_a in ("lower triangular", "upper triangular"):
        is_lower = (assume_a == "lower triangular") != bool(transpose)
        return substitute(transposed(a) if transpose else a, b, is_lower)
    matrix = _assumed_matrix(a, assume_a, lower)
    return xp.linalg.solve(transposed(matrix) if transpose else matrix, b)


def _assumed_matrix(a: Array, assume_a: Any, lower: bool) -> Array:
    """The matrix that SciPy makes of the entries that it reads."""
    xp = namespace(a)
    if assume_a in (None, "gen", "general", "banded"):
        return a
    if assume_a in ("her", "hermitian"):
        return hermitian_from(a, lower)
    if assume_a in ("sym", "symmetric"):
        return symmetric_from(a, lower)
    if assume_a == "diagonal":
        return diagonal_part(a)
    if assume_a == "tridiagonal":
        return xp.triu(xp.tril(a, k=1), k=-1)
    raise Refusal(f"assume_a={assume_a!r} has no rule", "Leave `assume_a` out.")


@pullback("scipy.linalg.det", wrt="a")
def scipy_det_pullback(
    d_out: Array, result: Array, a: Array, *, check_finite: bool = True
) -> Array:
    return det_pullback(d_out, result, a)


@pullback("scipy.linalg.norm", wrt="a")
def scipy_norm_pullback(
    d_out: Array,
    result: Array,
    a: Array,
    ord: Any = None,
    axis: Any = None,
    keepdims: bool = False,
    check_finite: bool = True,
) -> Array:
    return norm_pullback(d_out, result, a, ord, axis)


@composite("scipy._lib.array_api_compat.numpy.linalg.solve")
def solve_for_scipy(x1: Array, x2: Array, /) -> Array:
    """SciPy's own copy of NumPy's function."""
    return np.linalg.solve(x1, x2)
