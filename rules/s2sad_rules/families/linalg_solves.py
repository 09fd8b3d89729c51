"""Cholesky factors, solves, inverses and determinants, for stacks of real or complex matrices.

Where a routine reads one triangle, the other gets zero.
"""

from __future__ import annotations

import numpy as np

from s2sad_rules.cotangents import conj, times
from s2sad_rules.forms import bookkeeping, pullback
from s2sad_rules.matrices import (
    adjoint,
    as_columns,
    diagonal_part,
    hermitian_from,
    off_diagonal,
    precision,
    substitute,
    substitute_right,
    transposed,
    triangle,
)
from s2sad_rules.namespaces import Array, is_complex, namespace
from s2sad_rules.residence import counting, filled

Pair = tuple[Array, Array]

_CHOLESKY_BLOCK = 128
_LARGEST_BY_MINORS = 6


@pullback("numpy.linalg.cholesky", wrt="a")
def cholesky_pullback(d_out: Array, result: Array, a: Array, /, *, upper: bool = False) -> Array:
    if not upper:
        return _lower_cholesky_cotangent(d_out, result)
    d_lower = _lower_cholesky_cotangent(adjoint(d_out), adjoint(result))
    return d_lower if always_reads_lower(a) else adjoint(d_lower)


@bookkeeping
def always_reads_lower(a: Array) -> bool:
    """The array API standard leaves open which triangle `upper=True` reads."""
    return bool(namespace(a).__name__ == "array_api_strict")


def _lower_cholesky_cotangent(d_factor: Array, factor: Array) -> Array:
    """Two triangular solves give it for a block. A large matrix is split, as the factorisation
    itself can be, which takes about a fifth of the arithmetic.
    """
    xp = namespace(factor)
    half = factor.shape[-1] // 2
    if factor.shape[-1] <= _CHOLESKY_BLOCK:
        middle = hermitian_from(adjoint(factor) @ xp.tril(d_factor), lower=True)
        both = substitute_right(factor, substitute(adjoint(factor), middle, False), True)
        halved = diagonal_part(both + adjoint(both)) / 4
        return triangle(both, lower=True, strict=True) + halved
    top, side = factor[..., :half, :half], factor[..., half:, :half]
    d_bottom = _lower_cholesky_cotangent(d_factor[..., half:, half:], factor[..., half:, half:])
    d_side = d_factor[..., half:, :half] - (d_bottom + adjoint(d_bottom)) @ side
    d_side = substitute_right(top, d_side, True)
    d_top = _lower_cholesky_cotangent(d_factor[..., :half, :half] - adjoint(d_side) @ side, top)
    unread = filled(d_top, transposed(d_side).shape, 0)
    rows = [xp.concat([d_top, unread], axis=-1), xp.concat([d_side, d_bottom], axis=-1)]
    return xp.concat(rows, axis=-2)


@pullback("s2sad_rules.matrices.substitute", wrt=("a", "b"), broadcasts=True)
def substitute_pullback(
    d_out: Array, result: Array, a: Array, b: Array, lower: bool, unit_diagonal: bool = False
) -> Pair:
    d_b = substitute(adjoint(a), d_out, not lower, unit_diagonal)
    return triangle(_outer_sum(-d_b, result), lower, strict=unit_diagonal), d_b


def _outer_sum(left: Array, right: Array) -> Array:
    """`left @ adjoint(right)`. With one column, broadcasting is quicker than BLAS."""
    return left * adjoint(right) if left.shape[-1] == 1 else left @ adjoint(right)


@pullback("numpy.linalg.solve", wrt=("a", "b"), broadcasts=True)
def solve_pullback(d_out: Array, result: Array, a: Array, b: Array) -> Pair:
    is_vector = b.ndim == 1
    d_b = namespace(result).linalg.solve(adjoint(a), as_columns(d_out, is_vector))
    return _outer_sum(-d_b, as_columns(result, is_vector)), d_b[..., 0] if is_vector else d_b


@pullback("numpy.linalg.inv", wrt="a")
def inv_pullback(d_out: Array, result: Array, a: Array) -> Array:
    return -(adjoint(result) @ d_out @ adjoint(result))


@pullback("numpy.linalg.slogdet", wrt="a", several=True)
def slogdet_pullback(d_out: Pair, result: Pair, a: Array) -> Array:
    """The sign of a complex determinant varies too: it is `exp(1j * imag(log(det)))`."""
    xp = namespace(a)
    d_sign, d_logarithm = d_out
    sign, logarithm = result
    d_logarithm = d_logarithm + xp.zeros_like(logarithm)
    if is_complex(a):
        d_logarithm = d_logarithm + 1j * xp.imag(d_sign * xp.conj(sign))
    # At a singular matrix the logarithm is infinite and has no derivative, but may go unused.
    is_singular = (sign == 0)[..., None, None]
    regular = xp.where(is_singular, off_diagonal(xp.zeros_like(a), 1), a)
    partial = xp.where(is_singular, filled(a, (), np.nan), adjoint(xp.linalg.inv(regular)))
    return times(d_logarithm[..., None, None], partial)


@pullback("numpy.linalg.det", wrt="a")
def det_pullback(d_out: Array, result: Array, a: Array) -> Array:
    """The derivative is the matrix of cofactors, which exists at singular matrices too."""
    xp = namespace(a)
    if _is_far_from_singular(a, result):
        return (d_out * conj(result))[..., None, None] * adjoint(xp.linalg.inv(a))
    is_small = a.shape[-1] <= _LARGEST_BY_MINORS
    cofactors = _cofactors_by_minors(a) if is_small else _cofactors_by_svd(a)
    return (d_out + xp.zeros_like(result))[..., None, None] * conj(cofactors)


@bookkeeping
def _is_far_from_singular(a: Array, determinant: Array) -> bool:
    if namespace(a) is not np:
        return False
    if not a.size or not np.isfinite(a).all():
        return not a.size or a.shape[-1] > _LARGEST_BY_MINORS
    is_representable = np.isfinite(determinant) & (determinant != 0)
    return bool(np.all(is_representable & (np.linalg.cond(a, 1) < precision(a) ** -0.5)))


def _cofactors_by_minors(a: Array) -> Array:
    xp = namespace(a)
    size = a.shape[-1]
    if size < 2:
        return xp.ones_like(a)
    others, signs = _minor_layout(a)
    picked = xp.take(xp.take(a, others, axis=a.ndim - 2), others, axis=a.ndim - 1)
    blocks = xp.reshape(picked, (*a.shape[:-2], size, size - 1, size, size - 1))
    return signs * xp.linalg.det(xp.moveaxis(blocks, -2, -3))


@bookkeeping
def _minor_layout(a: Array) -> Pair:
    """For each position in turn, all the others; and the chessboard of signs."""
    xp = namespace(a)
    left_out, kept = counting(a, a.shape[-1])[:, None], counting(a, a.shape[-1] - 1)
    others = xp.where(kept < left_out, kept, kept + 1)
    signs = 1 - 2 * ((left_out + transposed(left_out)) % 2)
    return xp.reshape(others, (-1,)), xp.astype(signs, a.dtype)


def _cofactors_by_svd(a: Array) -> Array:
    xp = namespace(a)
    u, s, vh = xp.linalg.svd(a, full_matrices=False)
    others = xp.prod(off_diagonal(_repeated_rows(s), 1), axis=-1)
    phase = xp.linalg.det(u) * xp.linalg.det(vh)
    return phase[..., None, None] * conj((u * others[..., None, :]) @ vh)


def _repeated_rows(row: Array) -> Array:
    return namespace(row).broadcast_to(row[..., None, :], (*row.shape, row.shape[-1]))
