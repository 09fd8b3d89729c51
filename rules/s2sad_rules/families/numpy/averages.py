"""Means, weighted averages, variances and standard deviations."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.cotangents import conj, over, select, spread, times, unbroadcast
from s2sad_rules.arrays.guards import one_if_zero
from s2sad_rules.arrays.namespaces import Array, is_complex, namespace, shape_of
from s2sad_rules.arrays.reducing import (
    Axis,
    as_weights,
    counted_entries,
    keep_axes,
    reduced_axes,
    reduced_count,
)
from s2sad_rules.table.forms import bookkeeping, composite, pullback


@pullback("numpy.mean", "ndarray.mean", wrt="a", linear=True, passes_nan=True)
def mean_pullback(
    cotangent: Array, a: Array, axis: Axis = None, dtype: Any = None, *, keepdims: bool = False
) -> Array:
    return spread(keep_axes(cotangent, a, axis) / max(reduced_count(a, axis), 1), a)


@pullback("numpy.mean", "ndarray.mean", wrt="a", linear=True)
def masked_mean_pullback(
    cotangent: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    where: Any = True,
) -> Array:
    counted = counted_entries(a, where)
    count = one_if_zero(namespace(a), _count(a, axis, counted))
    return select(keep_axes(cotangent, a, axis) / count, counted)


@pullback("numpy.nanmean", wrt="a")
def nanmean_pullback(
    cotangent: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    where: Any = True,
) -> Array:
    return masked_mean_pullback(cotangent, a, axis, where=counted_entries(a, where, skip_nan=True))


@bookkeeping
def _count(a: Array, axis: Axis, counted: Array) -> Array:
    xp = namespace(a)
    ones = as_weights(counted, xp.real(xp.asarray(a)))
    return xp.sum(ones, axis=reduced_axes(a, axis), keepdims=True)


@pullback("numpy.average", wrt="a")
def average_pullback(
    cotangent: Array,
    result: Array,
    a: Array,
    axis: Axis = None,
    weights: Array = None,
    *,
    keepdims: bool = False,
) -> Array:
    if weights is None:
        return mean_pullback(cotangent, a, axis)
    aligned = _aligned(weights, a, axis)
    total = namespace(a).sum(aligned, axis=reduced_axes(a, axis), keepdims=True)
    return spread(times(keep_axes(cotangent, a, axis), conj(aligned / total)), a)


@pullback("numpy.average", wrt="weights")
def average_weights_pullback(
    cotangent: Array,
    result: Array,
    a: Array,
    axis: Axis = None,
    weights: Array = None,
    *,
    keepdims: bool = False,
) -> Array:
    xp = namespace(weights)
    a = xp.asarray(a)
    axes, aligned = reduced_axes(a, axis), _aligned(weights, a, axis)
    partial = (a - keep_axes(result, a, axis)) / xp.sum(aligned, axis=axes, keepdims=True)
    found = unbroadcast(times(keep_axes(cotangent, a, axis), conj(partial)), aligned)
    if shape_of(weights) == a.shape:
        return found
    in_order = sorted(axes)
    found = xp.reshape(found, tuple([a.shape[i] for i in in_order]))
    return xp.permute_dims(found, tuple([in_order.index(i) for i in axes]))


def _aligned(weights: Array, a: Array, axis: Axis) -> Array:
    """Weights that have only the averaged axes, in the order given, made to broadcast."""
    xp = namespace(a)
    weights = xp.asarray(weights)
    weights = xp.astype(weights, xp.result_type(weights, xp.asarray(a)), copy=False)
    if weights.shape == shape_of(a):
        return weights
    axes = reduced_axes(a, axis)
    in_order = xp.permute_dims(weights, tuple([axes.index(i) for i in sorted(axes)]))
    return xp.reshape(in_order, tuple([a.shape[i] if i in axes else 1 for i in range(a.ndim)]))


@composite("numpy.average")
def average_and_total(
    a: Array,
    axis: Axis = None,
    weights: Array = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Array:
    xp = namespace(a, weights)
    a = xp.asarray(a)
    average = xp.average(a, axis, weights, keepdims=keepdims)
    if not returned:
        return average
    if weights is None:
        return average, xp.zeros_like(average) + reduced_count(a, axis)
    total = xp.sum(_aligned(weights, a, axis), axis=axis, keepdims=keepdims)
    return average, xp.zeros_like(average) + total


@pullback("numpy.var", "ndarray.var", wrt="a")
def var_pullback(
    cotangent: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    correction: float | None = None,
) -> Array:
    xp = namespace(a)
    a = xp.asarray(a)
    counted = None if where is True else counted_entries(a, where)
    count = reduced_count(a, axis) if counted is None else _count(a, axis, counted)
    freedom = count - (ddof if correction is None else correction)
    real_cotangent = cotangent.real if is_complex(cotangent) else cotangent
    scale = over(2 * keep_axes(real_cotangent, a, axis), freedom)
    found = times(scale, _deviations(a, axis, dtype, counted))
    return found if counted is None else select(found, counted)


@pullback("numpy.std", "ndarray.std", wrt="a")
def std_pullback(
    cotangent: Array,
    result: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    correction: float | None = None,
) -> Array:
    """Zero at the kink.

    Equal entries can miss their mean by a rounding error, which `result` would blow up to a
    full-sized slope. Centring them here and again in `var_pullback` removes it.
    """
    xp = namespace(a)
    counted = None if where is True else counted_entries(a, where)
    centred = _deviations(xp.asarray(a), axis, dtype, counted)
    of_variance = over(cotangent, 2 * one_if_zero(xp, result))
    return var_pullback(
        of_variance, centred, axis, dtype, ddof=ddof, where=where, correction=correction
    )


@pullback("numpy.nanvar", wrt="a")
def nanvar_pullback(
    cotangent: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    correction: float | None = None,
) -> Array:
    counted = counted_entries(a, where, skip_nan=True)
    return var_pullback(cotangent, a, axis, dtype, ddof=ddof, where=counted, correction=correction)


@pullback("numpy.nanstd", wrt="a")
def nanstd_pullback(
    cotangent: Array,
    result: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    correction: float | None = None,
) -> Array:
    counted = counted_entries(a, where, skip_nan=True)
    return std_pullback(
        cotangent, result, a, axis, dtype, ddof=ddof, where=counted, correction=correction
    )


def _deviations(a: Array, axis: Axis, dtype: Any, counted: Array) -> Array:
    """`a` minus its mean, and zero where it is not counted."""
    xp = namespace(a)
    axes = reduced_axes(a, axis)
    terms = a if counted is None else xp.where(counted, a, 0)
    total = xp.sum(terms, axis=axes, dtype=dtype, keepdims=True)
    if counted is None:
        return a - total / max(reduced_count(a, axis), 1)
    return xp.where(counted, terms - total / one_if_zero(xp, _count(a, axis, counted)), 0)
