"""Factorisations and solves, which fail silently on a device and do not broadcast batches."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.testing.fake_cupy import state
from s2sad.testing.fake_cupy.names import host_twin


def cholesky(a: np.ndarray) -> np.ndarray:
    return _nan_on_failure(np.linalg.cholesky, a)


def inv(a: np.ndarray) -> np.ndarray:
    return _nan_on_failure(np.linalg.inv, a)


def solve(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    _require_square(a)
    if b.shape == a.shape[-1:]:
        return solve(a, np.broadcast_to(b, a.shape[:-1])[..., None])[..., 0]
    if b.ndim < 2 or a.shape[:-1] != b.shape[:-1]:
        raise ValueError("a must have (..., M, M) shape and b must have (M,) or (..., M, K)")
    return _nan_on_failure(np.linalg.solve, a, b)


def cross(x1: np.ndarray, x2: np.ndarray, axis: int = -1) -> np.ndarray:
    if x1.shape != x2.shape:
        raise ValueError("x1 and x2 must have the same shape")
    return np.linalg.cross(x1, x2, axis=axis)


def slogdet(a: np.ndarray) -> tuple[Any, ...]:
    return tuple(np.linalg.slogdet(a))  # CuPy's tuples have no field names


def qr(a: np.ndarray, **options: Any) -> Any:
    return _unnamed(np.linalg.qr(a, **options))


def svd(a: np.ndarray, **options: Any) -> Any:
    return _unnamed(np.linalg.svd(a, **options))


def eigh(a: np.ndarray, **options: Any) -> Any:
    return _unnamed(np.linalg.eigh(a, **options))


def eig(a: np.ndarray) -> Any:
    if state.is_hip():
        raise NotImplementedError("eig and eigvals are not implemented for HIP")
    return tuple(np.linalg.eig(a))


def eigvals(a: np.ndarray) -> Any:
    return eig(a)[0]


def solve_triangular(
    a: np.ndarray,
    b: np.ndarray,
    overwrite_b: bool = False,
    check_finite: bool = False,
    **options: Any,
) -> np.ndarray:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError("expected one square matrix or a batch of square matrices")
    if b.shape[: a.ndim - 1] != a.shape[:-1] or b.ndim > a.ndim:
        raise ValueError("incompatible batch count or dimensions")
    if check_finite and not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise ValueError("array must not contain infs or NaNs")
    dtype = np.promote_types(a.dtype, np.float32)
    a, b = a.astype(dtype), b.astype(dtype)
    substitute = host_twin("cupyx.scipy.linalg.solve_triangular")
    solution = np.empty_like(b)
    for batch in np.ndindex(a.shape[:-2]):
        try:
            solution[batch] = substitute(a[batch], b[batch], check_finite=False, **options)
        except np.linalg.LinAlgError:  # BLAS divides by the zero and reports nothing
            solution[batch] = np.nan
    return solution


def _unnamed(found: Any) -> Any:
    return tuple(found) if isinstance(found, tuple) else found


def _require_square(a: np.ndarray) -> None:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")


def _nan_on_failure(function: Any, *stacks: np.ndarray) -> np.ndarray:
    """NaN stands in for the meaningless values that a failed matrix leaves in its batch."""
    _require_square(stacks[0])
    raises = state.thread.linalg_errors == "raise"
    if raises:
        state.implicit_sync("linear algebra under errstate(linalg='raise')")
    try:
        return np.asarray(function(*stacks))
    except np.linalg.LinAlgError:
        if raises:
            raise
    if stacks[0].ndim > 2:
        return np.stack([_nan_on_failure(function, *parts) for parts in zip(*stacks, strict=True)])
    dtypes = [stack.dtype if stack.dtype.kind in "fc" else float for stack in stacks]
    return np.full(stacks[-1].shape, np.nan, np.result_type(*dtypes))
