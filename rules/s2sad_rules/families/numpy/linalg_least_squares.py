"""QR factors, pseudo-inverses and least squares. The last two hold the rank fixed."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.matrices import (
    adjoint,
    as_columns,
    as_inexact,
    folded,
    hermitian_from,
    holds_on_host,
    precision,
    real_part,
    substitute_right,
    transposed,
)
from s2sad_rules.arrays.namespaces import Array, Pair, namespace, shape_of
from s2sad_rules.arrays.residence import counting, filled
from s2sad_rules.arrays.ties import unless
from s2sad_rules.families.numpy.linalg_spectra import (
    leading_columns,
    svd_pullback,
    svdvals_pullback,
)
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping, pullback

_DEPENDENT = (
    "the leading columns given to `qr` are linearly dependent, so its factors have no derivative",
    "Drop the dependent columns, or use `lstsq` or `pinv`.",
)


@pullback("numpy.linalg.qr", wrt="a", several=True)
def qr_pullback(d_out: Any, result: Any, a: Array, mode: str = "reduced") -> Array:
    if checked_mode(mode) == "r":
        return qr_cotangent(None, d_out, None, result, a)
    return qr_cotangent(d_out[0], d_out[1], result[0], result[1], a)


def checked_mode(mode: str, thin: str = "reduced", whole: str = "complete") -> str:
    """SciPy has other words for the same modes."""
    if mode not in ("r", thin, whole):
        raise Refusal(f"`qr` has no rule for mode={mode!r}", f'Use the mode "{thin}".')
    return mode


def leading_square(r: Array, rank: int) -> Array:
    square = r[..., :rank, :rank]
    return unless(_has_dependent_column(square), square, *_DEPENDENT)


def qr_cotangent(d_q: Array | None, d_r: Array, q: Array | None, r: Array, a: Array) -> Array:
    """The leading square of `r` decides `q`; any further columns are `adjoint(q) @ a`."""
    xp = namespace(r)
    rank = min(a.shape[-2], a.shape[-1])
    d_r = xp.triu(d_r[..., :rank, :])
    square = leading_square(r, rank)
    q = substitute_right(square, a[..., :rank], False) if q is None else q[..., :rank]
    d_q = xp.zeros_like(q) if d_q is None else leading_columns(d_q, rank)
    if a.shape[-1] > rank:
        d_q = d_q + a[..., rank:] @ adjoint(d_r[..., rank:])
    middle = hermitian_from(square @ adjoint(d_r[..., :rank]) - adjoint(d_q) @ q, lower=True)
    d_a = substitute_right(adjoint(square), d_q + q @ middle, True)
    return xp.concat([d_a, q @ d_r[..., rank:]], axis=-1) if a.shape[-1] > rank else d_a


@bookkeeping
def _has_dependent_column(r: Array) -> Array:
    xp = namespace(r)
    noise = 4 * precision(r) * xp.sum(xp.abs(r), axis=-2)
    return xp.any(xp.abs(xp.linalg.diagonal(r)) <= noise, axis=-1)


@pullback("numpy.linalg.pinv", wrt="a")
def pinv_pullback(
    d_out: Array,
    result: Array,
    a: Array,
    rcond: Any = None,
    hermitian: bool = False,
    *,
    rtol: Any = None,
) -> Array:
    if hermitian:
        return folded(pinv_cotangent(d_out, result, hermitian_from(a, True)), True)
    return pinv_cotangent(d_out, result, a)


def pinv_cotangent(d_inverse: Array, inverse: Array, a: Array) -> Array:
    """Golub and Pereyra's formula, unless the cutoff dropped more than rounding errors."""
    if a.shape[-2] < a.shape[-1]:
        return adjoint(pinv_cotangent(adjoint(d_inverse), adjoint(inverse), adjoint(a)))
    xp = namespace(a)
    back, d_back = adjoint(inverse), adjoint(d_inverse)
    beside_columns, beside_rows = d_back @ (inverse @ back), back @ (inverse @ d_back)
    d_a = beside_columns - a @ (inverse @ beside_columns) - back @ (d_inverse @ back)
    d_a = d_a + (beside_rows - beside_rows @ (inverse @ a))
    is_kept, is_exact = _truncation(inverse, a)
    if holds_on_host(is_exact):
        return d_a
    truncated = _truncated_cotangent(d_inverse, a, is_kept, is_exact)
    return xp.where(is_exact[..., None, None], d_a, truncated)


@bookkeeping
def _truncation(inverse: Array, a: Array) -> Pair:
    """Which singular values were inverted, and whether the others are negligible beside them."""
    xp = namespace(a)
    rank = xp.round(real_part(xp.sum(inverse * transposed(a), axis=(-2, -1))))
    is_kept = xp.astype(counting(a, a.shape[-1]), rank.dtype) < rank[..., None]
    if holds_on_host(is_kept):
        return is_kept, xp.all(is_kept, axis=-1)
    s = xp.linalg.svdvals(a)
    smallest = xp.min(xp.where(is_kept, s, filled(s, (), xp.inf)), axis=-1, keepdims=True)
    return is_kept, xp.all(is_kept | (s <= precision(s) ** 0.5 * smallest), axis=-1)


def _truncated_cotangent(d_inverse: Array, a: Array, is_kept: Array, is_exact: Array) -> Array:
    """Through the SVD. Matrices that do not need this are replaced by one with no ties."""
    xp = namespace(a)
    u, s, vh = xp.linalg.svd(
        xp.where(is_exact[..., None, None], _tieless(a), a), full_matrices=False
    )
    inverted = xp.where(is_kept, 1 / xp.where(is_kept, s, filled(s, (), 1)), filled(s, (), 0))
    d_u = adjoint(vh @ d_inverse) * inverted[..., None, :]
    d_vh = adjoint((d_inverse @ u) * inverted[..., None, :])
    d_s = -real_part(xp.sum(conj(u) * d_u, axis=-2)) * inverted
    return svd_pullback((d_u, d_s, d_vh), (u, s, vh), a)


@bookkeeping
def _tieless(a: Array) -> Array:
    xp = namespace(a)
    rows, columns = counting(a, a.shape[-2])[:, None], counting(a, a.shape[-1])
    return xp.astype(xp.where(rows == columns, columns + 1, 0 * columns), a.dtype)


@pullback("numpy.linalg.lstsq", wrt=("a", "b"), several=True, varying=True)
def lstsq_pullback(
    d_out: tuple[Array, ...], result: tuple[Array, ...], a: Array, b: Array, rcond: Any = None
) -> Pair:
    xp = namespace(a, b)
    d_x, d_residuals, _, d_s = d_out
    x, residuals, rank, s = result
    is_vector = b.ndim == 1
    a, b = as_inexact(a), as_columns(b, is_vector)
    d_x, x = as_columns(d_x, is_vector), as_columns(x, is_vector)
    inverse = xp.linalg.pinv(a, _cutoff(s, rank))
    d_a = pinv_cotangent(d_x @ adjoint(b), inverse, a) + svdvals_pullback(d_s, a)
    d_b = adjoint(inverse) @ d_x
    if 0 not in shape_of(residuals):
        d_misfit = 2 * (b - a @ x) * d_residuals
        d_a, d_b = d_a - d_misfit @ adjoint(x), d_b + d_misfit
    return d_a, d_b[..., 0] if is_vector else d_b


@bookkeeping
def _cutoff(s: Array, rank: Any) -> Array:
    """An `rcond` halfway between the singular values that were kept and those that were not."""
    xp = namespace(s)
    is_kept = counting(s, s.shape[0]) < rank
    largest = xp.max(s)
    between = xp.min(xp.where(is_kept, s, largest)) + xp.max(xp.where(is_kept, 0, s))
    return between / xp.where(largest == 0, 1, 2 * largest)
