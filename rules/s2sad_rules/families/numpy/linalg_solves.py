"""Cholesky factors, solves, inverses and determinants, for stacks of real or complex matrices.

Where a routine reads one triangle, the other gets zero.
"""

from __future__ import annotations

import numpy as np

from s2sad_rules.arrays.cholesky import cholesky_cotangent, lower_product
from s2sad_rules.arrays.cotangents import conj, times
from s2sad_rules.arrays.matrices import (
    PANEL,
    adjoint,
    as_columns,
    holds_on_host,
    off_diagonal,
    panels,
    precision,
    substitute,
    transposed,
    triangle,
)
from s2sad_rules.arrays.namespaces import Array, Pair, is_complex, namespace
from s2sad_rules.arrays.residence import counting, filled
from s2sad_rules.table.forms import bookkeeping, pullback

_LARGEST_BY_MINORS = 6


@pullback("numpy.linalg.cholesky", wrt="a")
def cholesky_pullback(d_out: Array, result: Array, a: Array, /, *, upper: bool = False) -> Array:
    if not upper:
        return cholesky_cotangent(d_out, result)
    d_lower = cholesky_cotangent(adjoint(d_out), adjoint(result))
    return d_lower if always_reads_lower(a) else adjoint(d_lower)


@bookkeeping
def always_reads_lower(a: Array) -> bool:
    """The array API standard leaves open which triangle `upper=True` reads."""
    return bool(namespace(a).__name__ == "array_api_strict")


@pullback("s2sad_rules.arrays.cholesky.cholesky_tangent", wrt=("t_a", "factor"))
def cholesky_tangent_pullback(d_out: Array, result: Array, t_a: Array, factor: Array) -> Pair:
    """From differentiating `result @ adjoint(factor) + factor @ adjoint(result) = t_a`."""
    d_t_a = cholesky_cotangent(d_out, factor)
    return d_t_a, lower_product(-(d_t_a + adjoint(d_t_a)), result)


@pullback("s2sad_rules.arrays.matrices.substitute", wrt=("a", "b"), broadcasts=True)
def substitute_pullback(
    d_out: Array, result: Array, a: Array, b: Array, lower: bool, unit_diagonal: bool = False
) -> Pair:
    d_b = substitute(adjoint(a), d_out, not lower, unit_diagonal)
    return _triangle_of_outer_sum(-d_b, result, lower, unit_diagonal), d_b


def _triangle_of_outer_sum(left: Array, right: Array, lower: bool, strict: bool) -> Array:
    """By panels on the host, where skipping the other triangle saves more than the calls cost."""
    size = left.shape[-2]
    if size <= 2 * PANEL or namespace(left) is not np or left.shape != right.shape:
        return triangle(_outer_sum(left, right), lower, strict)
    found = np.zeros((*left.shape[:-1], size), np.result_type(left, right))
    for own, after in panels(size):
        rows, beside = left[..., own, :], slice(0, own.start) if lower else after
        found[..., own, own] = triangle(_outer_sum(rows, right[..., own, :]), lower, strict)
        found[..., own, beside] = _outer_sum(rows, right[..., beside, :])
    return found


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
    if holds_on_host(sign != 0):
        return times(d_logarithm[..., None, None], adjoint(xp.linalg.inv(a)))
    # At a singular matrix the logarithm is infinite and has no derivative, but may go unused.
    is_singular = (sign == 0)[..., None, None]
    regular = xp.where(is_singular, off_diagonal(xp.zeros_like(a), 1), a)
    partial = xp.where(is_singular, filled(a, (), np.nan), adjoint(xp.linalg.inv(regular)))
    return times(d_logarithm[..., None, None], partial)


@pullback("numpy.linalg.det", wrt="a")
def det_pullback(d_out: Array, result: Array, a: Array) -> Array:
    """The derivative is the matrix of cofactors, which exists at singular matrices too."""
    xp = namespace(a)
    if _may_invert(a, result):
        inverse = xp.linalg.inv(a)
        if _is_accurate(a, inverse):
            return (d_out * conj(result))[..., None, None] * adjoint(inverse)
    is_small = a.shape[-1] <= _LARGEST_BY_MINORS
    cofactors = _cofactors_by_minors(a) if is_small else _cofactors_by_svd(a)
    return (d_out + xp.zeros_like(result))[..., None, None] * conj(cofactors)


@bookkeeping
def _may_invert(a: Array, determinant: Array) -> bool:
    if namespace(a) is not np:
        return False
    if not np.isfinite(a).all():
        return bool(a.shape[-1] > _LARGEST_BY_MINORS)
    return bool(np.all(np.isfinite(determinant) & (determinant != 0)))


@bookkeeping
def _is_accurate(a: Array, inverse: Array) -> bool:
    """By the condition number. Where an entry is not finite, no other route would do better."""
    if not a.size or not np.isfinite(a).all():
        return True
    norm, inverse_norm = (np.abs(m).sum(-2).max(-1) for m in (a, inverse))
    return bool(np.all(norm * inverse_norm < precision(inverse) ** -0.5))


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
