"""The functions of `scipy.linalg` that are primitives, on CuPy. None checks for NaN, as that
would wait for the device.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2sad_rules.arrays.matrices import (
    as_columns,
    as_inexact,
    eigenpairs,
    oriented,
    precision,
    substitute,
)
from s2sad_rules.arrays.matrix_exponential import exponential
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.device import linalg
from s2sad_rules.device.library import as_operand, cupy, cupyx_scipy
from s2sad_rules.table.forms import Function


def cholesky(
    a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    return linalg.cholesky(a, upper=not lower)


def solve_triangular(
    a: Array,
    b: Array,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    is_lower = bool(lower) == (trans in (0, "N"))
    x = substitute(oriented(a, trans), as_columns(b, b.ndim == 1), is_lower, unit_diagonal)
    return x[..., 0] if b.ndim == 1 else x


def det(a: Array, *, check_finite: bool = True) -> Array:
    """SciPy gives a determinant in double precision."""
    found = cupy().linalg.det(a)
    return found.astype(np.promote_types(found.dtype, np.float64))


def eigh(
    a: Array,
    b: Array | None = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    check_finite: bool = True,
    subset_by_index: Any = None,
    driver: str | None = None,
) -> Any:
    values, vectors = eigenpairs(a, b, lower)
    first, last = (0, a.shape[-1] - 1) if subset_by_index is None else subset_by_index
    if not 0 <= first <= last < a.shape[-1]:
        raise ValueError(
            f"subset_by_index={subset_by_index} does not fit {a.shape[-1]} eigenvalues"
        )
    values, vectors = values[..., first : last + 1], vectors[..., first : last + 1]
    return values if eigvals_only else (values, vectors)


def eigvalsh(a: Array, b: Array | None = None, **options: Any) -> Array:
    return eigh(a, b, eigvals_only=True, **options)


def eig(a: Array, *, check_finite: bool = True) -> tuple[Array, Array]:
    values, vectors = linalg.eig(a)
    return values.astype(np.promote_types(values.dtype, np.complex64)), vectors


def eigvals(a: Array, *, check_finite: bool = True) -> Array:
    return eig(a)[0]


def svd(
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    *,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    return cupy().linalg.svd(a, full_matrices, compute_uv)


def svdvals(a: Array, *, check_finite: bool = True) -> Array:
    return linalg.svdvals(a)


def qr(a: Array, *, mode: str = "full", check_finite: bool = True) -> tuple[Array, ...]:
    if mode not in ("full", "r", "economic"):
        raise NotImplementedError(f"qr with mode={mode!r} has no version for a device")
    q, r = linalg.qr(a, "reduced" if mode == "economic" else "complete")
    return (r,) if mode == "r" else (q, r)


def lstsq(
    a: Array, b: Array, cond: float | None = None, *, check_finite: bool = True
) -> tuple[Array, ...]:
    x, residuals, rank, s = cupy().linalg.lstsq(a, b, cond or precision(as_inexact(a)))
    is_one_number = b.ndim == 1 and math.prod(residuals.shape) == 1
    return x, residuals.reshape(()) if is_one_number else residuals, rank, s


def pinv(
    a: Array,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:
    s = linalg.svdvals(a)
    rtol = max(a.shape[-2:]) * precision(s) if rtol is None else rtol
    largest = s.max(-1)
    cutoff = (atol or 0.0) + rtol * largest
    inverse = linalg.pinv(a, cutoff / largest)
    return (inverse, (s > cutoff[..., None]).sum(-1)) if return_rank else inverse


def lu(a: Array, permute_l: bool = False, *, check_finite: bool = True) -> Any:
    return cupyx_scipy("linalg").lu(a, permute_l, check_finite=False)


def expm(A: Array) -> Array:
    return exponential(as_inexact(A))


def block_diag(*arrs: Array) -> Array:
    return cupyx_scipy("linalg").block_diag(*[cupy().atleast_2d(as_operand(x)) for x in arrs])


VERSIONS: dict[str, Function] = {
    "block_diag": block_diag,
    "cholesky": cholesky,
    "det": det,
    "eig": eig,
    "eigh": eigh,
    "eigvals": eigvals,
    "eigvalsh": eigvalsh,
    "expm": expm,
    "lstsq": lstsq,
    "lu": lu,
    "pinv": pinv,
    "qr": qr,
    "solve_triangular": solve_triangular,
    "svd": svd,
    "svdvals": svdvals,
}
