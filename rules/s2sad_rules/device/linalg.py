"""`numpy.linalg` on CuPy: batches that broadcast, named results, and no waits for the device."""

from __future__ import annotations

import functools
import math
import operator
import sys
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from s2sad_rules.arrays.matrices import adjoint, as_columns, hermitian_from, precision
from s2sad_rules.arrays.namespaces import Array, is_number
from s2sad_rules.device.functions import vecdot
from s2sad_rules.device.library import as_operand, cupy, cupyx_scipy
from s2sad_rules.table.bytecode import expects
from s2sad_rules.table.errors import place_of
from s2sad_rules.table.forms import Function, bookkeeping


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def cholesky(a: Array, /, *, upper: bool = False) -> Array:
    """A matrix that is not positive definite gives NaN.

    CuPy leaves an unfinished factor then. Its diagonal is not positive, or its rows do not have
    the squared lengths on the diagonal of `a`, and both tests are cheap.
    """
    if upper:
        return adjoint(cholesky(adjoint(a)))
    cp = cupy()
    factor = cp.linalg.cholesky(a)
    wanted, pivots = cp.diagonal(a, 0, -2, -1).real, cp.diagonal(factor, 0, -2, -1).real
    errors = cp.abs(cp.square(cp.abs(factor)).sum(-1) - wanted)
    tolerance = 8 * (a.shape[-1] + 1) * precision(factor)
    is_finished = ((pivots > 0) & (errors <= tolerance * wanted)).all(-1)
    if _is_expected() and not cp.asnumpy(is_finished.all()):
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    return cp.where(is_finished[..., None, None], factor, cp.full((), np.nan, dtype=factor.dtype))


@bookkeeping
def _is_expected() -> bool:
    """Is running code ready for `LinAlgError`? Only then is a failure worth a wait."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if place_of(frame, frame.f_lineno) and expects(frame.f_code, np.linalg.LinAlgError):
            return True
        frame = frame.f_back
    return False


def _unless_singular(result: Array, *operands: Array) -> Array:
    cp = cupy()
    if _is_expected():
        is_finite = cp.asnumpy(cp.stack([cp.isfinite(x).all() for x in (result, *operands)]))
        if is_finite[1:].all() and not is_finite[0]:
            raise np.linalg.LinAlgError("Singular matrix")
    return result


def inv(a: Array) -> Array:
    return _unless_singular(cupy().linalg.inv(a), a)


def _matched(a: Array, b: Array) -> tuple[Array, Array]:
    """Two stacks with one dtype and one batch shape. CuPy would drop an imaginary part of `b`."""
    cp = cupy()
    dtype = np.result_type(*(x.dtype if x.dtype.kind in "fc" else float for x in (a, b)))
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (cp.broadcast_to(x.astype(dtype, copy=False), batch + x.shape[-2:]) for x in (a, b))
    return a, b


def solve(a: Array, b: Array) -> Array:
    x = _unless_singular(cupy().linalg.solve(*_matched(a, as_columns(b, b.ndim == 1))), a, b)
    return x[..., 0] if b.ndim == 1 else x


def substitute_on_device(a: Array, b: Array, lower: bool, unit_diagonal: bool) -> Array:
    a, b = _matched(a, b)
    if not b.size:
        return b.copy()
    solve_triangular = cupyx_scipy("linalg").solve_triangular
    return solve_triangular(a, b, lower=lower, unit_diagonal=unit_diagonal, check_finite=False)


def slogdet(a: Array) -> SlogdetResult:
    return SlogdetResult(*cupy().linalg.slogdet(a))


def eigh(a: Array, UPLO: str = "L") -> EigResult:
    return EigResult(*cupy().linalg.eigh(a, UPLO.upper()))


def eig(a: Array) -> EigResult:
    return EigResult(*cupy().linalg.eig(a))


def qr(a: Array, mode: str = "reduced") -> Any:
    found = cupy().linalg.qr(a, mode)
    return QRResult(*found) if mode in ("reduced", "complete") else found


def svd(
    a: Array, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    found = cupy().linalg.svd(
        hermitian_from(a, True) if hermitian else a, full_matrices, compute_uv
    )
    return SVDResult(*found) if compute_uv else found


def svdvals(x: Array, /) -> Array:
    return svd(x, False, False)


_UNSET: Any = object()


def pinv(a: Array, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _UNSET) -> Array:
    cp = cupy()
    u, s, vh = svd(a, False, True, hermitian)
    if rcond is None and rtol is None:
        rcond = max(a.shape[-2:]) * precision(s)
    elif rcond is None:
        rcond = 1e-15 if rtol is _UNSET else rtol
    cutoff = (rcond if is_number(rcond) else as_operand(rcond)[..., None]) * s[..., :1]
    return adjoint(vh) @ (cp.where(s > cutoff, 1 / s, 0)[..., None] * adjoint(u))


def matrix_rank(A: Array, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Array:
    if A.ndim < 2:
        return (A != 0).any().astype(np.intp)
    s = svd(A, False, False, hermitian)
    if tol is not None:
        return (s > as_operand(tol)[..., None]).sum(-1)
    rtol = max(A.shape[-2:]) * precision(s) if rtol is None else rtol
    return (s > as_operand(rtol)[..., None] * s[..., :1]).sum(-1)


def multi_dot(arrays: Any) -> Array:
    return functools.reduce(operator.matmul, map(as_operand, arrays))


def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    if ord not in (2, -2, "nuc"):
        return cupy().linalg.norm(x, ord, (-2, -1), keepdims)
    found = getattr(svdvals(x), {2: "max", -2: "min", "nuc": "sum"}[ord])(-1)
    return found[..., None, None] if keepdims else found


def vector_norm(x: Array, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Array:
    cp = cupy()
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    moved = cp.moveaxis(x, axes, tuple(range(len(axes))))
    merged = moved.reshape((math.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :]))
    found = cp.linalg.norm(merged, ord, 0)
    return cp.expand_dims(found, axes) if keepdims else found


def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """CuPy's `linalg.cross` does not broadcast."""
    if x1.shape[axis] != 3 or x2.shape[axis] != 3:
        raise ValueError("linalg.cross needs vectors of three entries")
    return cupy().cross(x1, x2, axis=axis)


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    return cupy().diagonal(x, offset, -2, -1)


def trace(x: Array, /, *, offset: int = 0, dtype: Any = None) -> Array:
    return diagonal(x, offset=offset).sum(-1, dtype)


def outer(x1: Array, x2: Array, /) -> Array:
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError("linalg.outer needs two vectors")
    return cupy().outer(x1, x2)


def tensordot(x1: Array, x2: Array, /, *, axes: Any = 2) -> Array:
    return cupy().tensordot(x1, x2, axes)


def matmul(x1: Array, x2: Array, /) -> Array:
    return x1 @ x2


VERSIONS: dict[str, Function] = {
    "cholesky": cholesky,
    "cross": cross,
    "diagonal": diagonal,
    "eig": eig,
    "eigh": eigh,
    "inv": inv,
    "matmul": matmul,
    "matrix_norm": matrix_norm,
    "matrix_rank": matrix_rank,
    "multi_dot": multi_dot,
    "outer": outer,
    "pinv": pinv,
    "qr": qr,
    "slogdet": slogdet,
    "solve": solve,
    "svd": svd,
    "svdvals": svdvals,
    "tensordot": tensordot,
    "trace": trace,
    "vecdot": vecdot,
    "vector_norm": vector_norm,
}
