"""SciPy's decompositions. Their signs and orders are SciPy's own, so each is a primitive."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.matrices import (
    adjoint,
    as_columns,
    as_inexact,
    diagonal_part,
    eigenpairs,
    folded,
    oriented,
    real_part,
    substitute,
    substitute_right,
    triangular_from,
)
from s2sad_rules.arrays.namespaces import Array, Pair, namespace
from s2sad_rules.arrays.residence import beside, counting
from s2sad_rules.arrays.ties import unless
from s2sad_rules.families.numpy.linalg_least_squares import (
    checked_mode,
    lstsq_pullback,
    pinv_cotangent,
    qr_cotangent,
)
from s2sad_rules.families.numpy.linalg_spectra import (
    eig_pullback,
    eigvals_pullback,
    hermitian_in_basis,
    svd_pullback,
    svdvals_pullback,
)
from s2sad_rules.families.scipy.linalg import require_finite
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping, composite, pullback


@pullback("scipy.linalg.eigh", wrt=("a", "b"), several=True, broadcasts=True)
def scipy_eigh_pullback(
    d_out: Any,
    result: Any,
    a: Array,
    b: Array | None = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    check_finite: bool = True,
    subset_by_index: Any = None,
    driver: str | None = None,
) -> Pair:
    if eigvals_only:
        return scipy_eigvalsh_pullback(
            d_out, result, a, b, lower=lower, subset_by_index=subset_by_index
        )
    (d_values, d_vectors), (values, vectors) = d_out, result
    if subset_by_index is not None:
        first = subset_by_index[0]
        all_values, all_vectors = eigenpairs(a, b, lower)
        xp = namespace(values)
        d_values = placed(d_values, xp.zeros_like(all_values), first)
        d_vectors = placed(d_vectors, xp.zeros_like(all_vectors), first)
        values, vectors = placed(values, all_values, first), placed(vectors, all_vectors, first)
    in_basis, overlaps = hermitian_in_basis(d_values, d_vectors, values, vectors)
    d_a = folded(vectors @ in_basis @ adjoint(vectors), lower)
    if b is None:
        return d_a, None
    metric = in_basis * values[..., None, :] + real_part(diagonal_part(overlaps)) / 2
    return d_a, -folded(vectors @ metric @ adjoint(vectors), lower)


@pullback("scipy.linalg.eigvalsh", wrt=("a", "b"), broadcasts=True)
def scipy_eigvalsh_pullback(
    d_out: Array,
    result: Array,
    a: Array,
    b: Array | None = None,
    *,
    lower: bool = True,
    check_finite: bool = True,
    subset_by_index: Any = None,
    driver: str | None = None,
) -> Pair:
    first = 0 if subset_by_index is None else subset_by_index[0]
    vectors = eigenpairs(a, b, lower)[1][..., first : first + result.shape[-1]]
    weighted = vectors * d_out[..., None, :]
    d_a = folded(weighted @ adjoint(vectors), lower)
    if b is None:
        return d_a, None
    return d_a, -folded((weighted * result[..., None, :]) @ adjoint(vectors), lower)


def placed(part: Array, whole: Array, first: int) -> Array:
    """`whole` with `part` in place of its columns from `first` on."""
    pieces = [whole[..., :first], part, whole[..., first + part.shape[-1] :]]
    return namespace(whole).concat(pieces, axis=-1)


@pullback("scipy.linalg.eig", wrt="a", several=True, varying=True)
def scipy_eig_pullback(d_out: Pair, result: Pair, a: Array, *, check_finite: bool = True) -> Array:
    return eig_pullback(d_out, result, a)


@pullback("scipy.linalg.eigvals", wrt="a")
def scipy_eigvals_pullback(
    d_out: Array, result: Array, a: Array, *, check_finite: bool = True
) -> Array:
    return eigvals_pullback(d_out, result, a)


@pullback("scipy.linalg.eigvals", wrt=("a", "b"))
def generalised_eigvals_pullback(
    d_out: Array, result: Array, a: Array, b: Array, *, check_finite: bool = True
) -> Pair:
    """They are those of `inv(b) @ a`, so a singular `b` raises."""
    if b is None:
        return eigvals_pullback(d_out, result, a), None
    ratio = np.linalg.solve(b, a)
    d_a = np.linalg.solve(adjoint(b), eigvals_pullback(d_out, result, ratio))
    return d_a, -d_a @ adjoint(ratio)


@pullback("scipy.linalg.svd", wrt="a", several=True)
def scipy_svd_pullback(
    d_out: Any,
    result: Any,
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    *,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Array:
    return svd_pullback(d_out, result, a, full_matrices, compute_uv)


@pullback("scipy.linalg.svdvals", wrt="a")
def scipy_svdvals_pullback(d_out: Array, a: Array, *, check_finite: bool = True) -> Array:
    return svdvals_pullback(d_out, a)


@composite("scipy.linalg.qr")
def pivoted_qr(a: Array, *, pivoting: bool, mode: str = "full", check_finite: bool = True) -> Any:
    if not pivoting:
        return scipy.linalg.qr(a, mode=mode, check_finite=check_finite)
    order = _column_order(a, check_finite)
    ordered = np.take_along_axis(np.asarray(a), order[..., None, :], -1)
    return (*scipy.linalg.qr(ordered, mode=mode, check_finite=False), order)


@bookkeeping
def _column_order(a: Array, check_finite: bool) -> Array:
    return scipy.linalg.qr(a, mode="r", pivoting=True, check_finite=check_finite)[1]


@pullback("scipy.linalg.qr", wrt="a", several=True)
def scipy_qr_pullback(
    d_out: Any, result: Any, a: Array, *, mode: str = "full", check_finite: bool = True
) -> Array:
    if checked_mode(mode, "economic", "full") == "r":
        return qr_cotangent(None, d_out[0], None, result[0], a)
    return qr_cotangent(d_out[0], d_out[1], result[0], result[1], a)


@pullback("scipy.linalg.lstsq", wrt=("a", "b"), several=True, varying=True)
def scipy_lstsq_pullback(
    d_out: Any,
    result: Any,
    a: Array,
    b: Array,
    cond: Any = None,
    *,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> Pair:
    if a.ndim > 2 or b.ndim > 2:
        raise Refusal("`lstsq` has no rule for a stack of problems", "Solve them one at a time.")
    d_out = (d_out[0], np.real(d_out[1]), *d_out[2:])  # SciPy 1.18 stores residues as complex
    if result[3] is None:  # "gelsy" gives no singular values
        s = np.linalg.svdvals(a)
        d_out, result = (*d_out[:3], np.zeros_like(s)), (*result[:3], s)
    return lstsq_pullback(d_out, result, a, b)


@pullback("scipy.linalg.pinv", wrt="a", several=True)
def scipy_pinv_pullback(
    d_out: Any,
    result: Any,
    a: Array,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Array:
    return (
        pinv_cotangent(d_out[0], result[0], a) if return_rank else pinv_cotangent(d_out, result, a)
    )


@pullback("scipy.linalg.lu", wrt="a", several=True, varying=True)
def lu_pullback(d_out: Any, result: Any, a: Array, *, check_finite: bool = True) -> Array:
    p, lower, upper = result
    return p @ _lu_cotangent(d_out[1], d_out[2], lower, upper)


@composite("scipy.linalg.lu")
def lu(
    a: Array, permute_l: bool = False, *, check_finite: bool = True, p_indices: bool = False
) -> Any:
    p, lower, upper = scipy.linalg.lu(a, check_finite=check_finite)
    if permute_l:
        return p @ lower, upper
    return (np.argmax(p, axis=-1).astype(np.int32) if p_indices else p), lower, upper


@pullback("scipy.linalg.lu_factor", wrt="a", several=True)
def lu_factor_pullback(d_out: Pair, result: Pair, a: Array, *, check_finite: bool = True) -> Array:
    xp = namespace(a)
    packed, d_packed, rank = result[0], d_out[0], min(a.shape[-2], a.shape[-1])
    lower, upper = triangular_from(packed[..., :rank], True, True), xp.triu(packed[..., :rank, :])
    d_lower, d_upper = d_packed[..., :rank], d_packed[..., :rank, :]
    inverse = xp.argsort(_exchanges_from(result[1], a.shape[-2], a), axis=-1)
    return _reordered(_lu_cotangent(d_lower, d_upper, lower, upper), inverse)


def _lu_cotangent(d_lower: Array, d_upper: Array, lower: Array, upper: Array) -> Array:
    """The leading square is factorised; the rows below or columns beside it are then solves."""
    xp = namespace(lower)
    rank = lower.shape[-1]
    first, second = lower[..., :rank, :], upper[..., :rank]
    cause = "a pivot of the LU factorisation is zero, so its factors have no derivative"
    is_singular = xp.any(xp.linalg.diagonal(second) == 0, axis=-1)
    second = unless(is_singular, second, cause, "Use `det`, `lstsq` or `pinv`.")
    d_below = substitute_right(adjoint(second), d_lower[..., rank:, :], True)
    d_beside = substitute(adjoint(first), d_upper[..., rank:], False, True)
    d_first = xp.tril(d_lower[..., :rank, :] - d_beside @ adjoint(upper[..., rank:]), k=-1)
    d_second = xp.triu(d_upper[..., :rank] - adjoint(lower[..., rank:, :]) @ d_below)
    middle = xp.tril(adjoint(first) @ d_first, k=-1) + xp.triu(d_second @ adjoint(second))
    d_square = substitute(adjoint(first), middle, False, True)
    d_square = substitute_right(adjoint(second), d_square, True)
    if lower.shape[-2] > rank:
        return xp.concat([d_square, d_below], axis=-2)
    return xp.concat([d_square, d_beside], axis=-1)


@composite("scipy.linalg.lu_solve")
def lu_solve(lu_and_piv: Pair, b: Array, trans: int = 0, *, check_finite: bool = True) -> Array:
    packed, pivots = lu_and_piv
    b = as_inexact(b)
    require_finite(check_finite, b)
    xp = namespace(packed, b)
    exchanges, factors = _exchanges_from(pivots, packed.shape[-2], packed), oriented(packed, trans)
    x = as_columns(b, b.ndim == 1)
    if trans == 0:
        x = substitute(factors, substitute(factors, _reordered(x, exchanges), True, True), False)
    else:
        x = substitute(factors, substitute(factors, x, True), False, True)
        x = _reordered(x, xp.argsort(exchanges, axis=-1))
    return x[..., 0] if b.ndim == 1 else x


def _reordered(rows: Array, order: Array) -> Array:
    xp = namespace(rows)
    if order.ndim == 1:
        return xp.take(rows, order, axis=-2)
    rows, order = xp.broadcast_arrays(rows, order[..., None])
    return xp.take_along_axis(rows, order, axis=-2)


@bookkeeping
def _exchanges_from(pivots: Array, count: int, like: Array) -> Array:
    """The order of the rows after LAPACK's exchanges. Composing them in pairs needs no host."""
    xp = namespace(like)
    rows, others = counting(like, count), beside(like, pivots)[..., None]
    steps = rows[: others.shape[-2], None]
    orders = xp.where(rows == steps, others, xp.where(rows == others, steps, rows))
    while (paired := orders.shape[-2] // 2 * 2) > 0:
        pairs = xp.take_along_axis(orders[..., :paired:2, :], orders[..., 1:paired:2, :], axis=-1)
        orders = xp.concat([pairs, orders[..., paired:, :]], axis=-2)
    return orders[..., 0, :] if orders.shape[-2] else rows
