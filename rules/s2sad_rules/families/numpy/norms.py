"""Vector and matrix norms of every order. All are flat at their kinks, and ties share evenly."""

from __future__ import annotations

import math

from s2sad_rules.arrays.cotangents import over, select, times, zeros_like
from s2sad_rules.arrays.guards import one_if_zero
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.arrays.reducing import Axis, as_weights, keep_axes, reduced_axes, winners_shares
from s2sad_rules.table.forms import bookkeeping, pullback

Order = float | str | None


@pullback("numpy.linalg.norm", wrt="x")
def norm_pullback(
    cotangent: Array,
    result: Array,
    x: Array,
    ord: Order = None,
    axis: Axis = None,
    keepdims: bool = False,
) -> Array:
    if ord is None or ord in ("fro", "f"):
        return vector_norm_pullback(cotangent, result, x, axis=axis)
    axes = reduced_axes(x, axis)
    if len(axes) != 2:
        return vector_norm_pullback(cotangent, result, x, axis=axis, ord=ord)
    xp = namespace(x)
    slopes = xp.moveaxis(_matrix_slopes(xp.moveaxis(x, axes, (-2, -1)), ord), (-2, -1), axes)
    return times(keep_axes(cotangent, x, axes), slopes)


@pullback("numpy.linalg.matrix_norm", wrt="x")
def matrix_norm_pullback(
    cotangent: Array, result: Array, x: Array, /, *, keepdims: bool = False, ord: Order = "fro"
) -> Array:
    return norm_pullback(cotangent, result, x, ord, (-2, -1))


@pullback("numpy.linalg.vector_norm", wrt="x")
def vector_norm_pullback(
    cotangent: Array,
    result: Array,
    x: Array,
    /,
    *,
    axis: Axis = None,
    keepdims: bool = False,
    ord: Order = 2,
) -> Array:
    xp = namespace(x)
    cotangent, norm = keep_axes(cotangent, x, axis), keep_axes(result, x, axis)
    if ord is None or isinstance(ord, str) or ord == 2:
        return times(over(cotangent, one_if_zero(xp, norm)), x)
    if ord == 0:
        return zeros_like(x)
    if ord == 1:
        return times(cotangent, xp.sign(x))
    if math.isinf(ord):
        return times(select(cotangent, winners_shares(xp.abs(x), result, axis)), xp.sign(x))
    is_kink = (x == 0) | (norm == 0)
    ratio = xp.where(is_kink, 1, xp.abs(x) / one_if_zero(xp, norm))
    return times(cotangent, xp.where(is_kink, 0, xp.sign(x) * ratio ** (ord - 1)))


def _matrix_slopes(x: Array, ord: float | str) -> Array:
    """The gradient of the norm of each matrix in the last two axes."""
    xp = namespace(x)
    if not x.size:
        return xp.zeros_like(x)
    if ord in ("nuc", 2, -2):
        left, values, right = xp.linalg.svd(x, full_matrices=False)
        return (left * _singular_weights(values, ord)[..., None, :]) @ right
    summed, compared = (-2, -1) if ord in (1, -1) else (-1, -2)
    sums = xp.sum(xp.abs(x), axis=summed, keepdims=True)
    return select(xp.sign(x), _extreme_shares(sums, compared, ord in (1, math.inf)))


@bookkeeping
def _singular_weights(values: Array, ord: float | str) -> Array:
    is_smooth = as_weights(values > 0, values)
    return is_smooth if ord == "nuc" else is_smooth * _extreme_shares(values, -1, ord == 2)


@bookkeeping
def _extreme_shares(values: Array, axis: int, is_largest: bool) -> Array:
    xp = namespace(values)
    return winners_shares(values, (xp.max if is_largest else xp.min)(values, axis=axis), axis)
