"""`reduce`, `accumulate` and `outer` of the ufuncs. The first two default to axis 0."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.buckets import winners
from s2sad_rules.arrays.cotangents import select, times
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.arrays.reducing import Axis, as_weights, keep_axes, reduced_axes, reduced_count
from s2sad_rules.families.numpy.norms import vector_norm_pullback
from s2sad_rules.families.numpy.reductions import (
    masked_sum_pullback,
    max_pullback,
    nanmax_pullback,
    prod_pullback,
    sum_pullback,
)
from s2sad_rules.families.numpy.scans import carry_backwards, cumprod_pullback, cumsum_pullback
from s2sad_rules.table.forms import Function, bookkeeping, composite, pullback


@pullback("numpy.add.reduce", wrt="array", linear=True)
def add_reduce_pullback(
    cotangent: Array,
    array: Array,
    axis: Axis = 0,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Array = None,
    where: Any = True,
) -> Array:
    if where is True:
        return sum_pullback(cotangent, array, axis)
    return masked_sum_pullback(cotangent, array, axis, where=where)


@pullback("numpy.multiply.reduce", wrt="array")
def multiply_reduce_pullback(
    cotangent: Array,
    array: Array,
    axis: Axis = 0,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Array = None,
    where: Any = True,
) -> Array:
    return prod_pullback(cotangent, array, axis, dtype, initial=initial, where=where)


@pullback("numpy.maximum.reduce", wrt="array")
@pullback("numpy.minimum.reduce", wrt="array")
def extreme_reduce_pullback(
    cotangent: Array,
    result: Array,
    array: Array,
    axis: Axis = 0,
    *,
    keepdims: bool = False,
    initial: Array = None,
    where: Any = True,
) -> Array:
    return max_pullback(cotangent, result, array, axis, initial=initial, where=where)


@pullback("numpy.fmax.reduce", wrt="array")
@pullback("numpy.fmin.reduce", wrt="array")
def nanextreme_reduce_pullback(
    cotangent: Array,
    result: Array,
    array: Array,
    axis: Axis = 0,
    *,
    keepdims: bool = False,
    initial: Array = None,
    where: Any = True,
) -> Array:
    return nanmax_pullback(cotangent, result, array, axis, initial=initial, where=where)


@pullback("numpy.hypot.reduce", wrt="array")
def hypot_reduce_pullback(
    cotangent: Array, result: Array, array: Array, axis: Axis = 0, *, keepdims: bool = False
) -> Array:
    return vector_norm_pullback(cotangent, result, array, axis=axis)


@pullback("numpy.logaddexp.reduce", wrt="array")
def logaddexp_reduce_pullback(
    cotangent: Array, result: Array, array: Array, axis: Axis = 0, *, keepdims: bool = False
) -> Array:
    """Normalising again cancels the rounding of a large `result`."""
    xp = namespace(array)
    if not reduced_count(array, axis):
        return xp.zeros_like(array)
    weights = xp.exp(array - keep_axes(result, array, axis))
    total = xp.sum(weights, axis=reduced_axes(array, axis), keepdims=True)
    return times(keep_axes(cotangent, array, axis), weights / total)


@pullback("numpy.add.accumulate", wrt="array", linear=True, passes_nan=True)
def add_accumulate_pullback(
    cotangent: Array, array: Array, axis: int = 0, dtype: Any = None
) -> Array:
    return cumsum_pullback(cotangent, array, axis)


@pullback("numpy.multiply.accumulate", wrt="array", passes_nan=True)
def multiply_accumulate_pullback(
    cotangent: Array, array: Array, axis: int = 0, dtype: Any = None
) -> Array:
    return cumprod_pullback(cotangent, array, axis, dtype)


@pullback("numpy.maximum.accumulate", wrt="array")
@pullback("numpy.minimum.accumulate", wrt="array")
@pullback("numpy.fmax.accumulate", wrt="array")
@pullback("numpy.fmin.accumulate", wrt="array")
def extreme_accumulate_pullback(
    cotangent: Array, result: Array, array: Array, axis: int = 0
) -> Array:
    """Each running extreme is shared evenly by the entries so far that equal it."""
    xp = namespace(array)
    axis = 0 if axis is None else axis
    wins, is_level, ties = _plateaus(xp.moveaxis(array, axis, -1), xp.moveaxis(result, axis, -1))
    totals = carry_backwards(xp.moveaxis(cotangent, axis, -1) / ties, is_level, select)
    return xp.moveaxis(select(totals, wins), -1, axis)


@bookkeeping
def _plateaus(array: Array, running: Array) -> tuple[Array, Array, Array]:
    """Where an entry is the extreme, where the extreme stays level, and how many tie for it."""
    xp = namespace(array)
    wins, is_level = (
        winners(array, running, True),
        winners(running[..., :-1], running[..., 1:], True),
    )
    ties = carry_backwards(as_weights(wins, array)[..., ::-1], is_level[..., ::-1], xp.multiply)
    return wins, is_level, ties[..., ::-1]


@pullback("numpy.logaddexp.accumulate", wrt="array")
def logaddexp_accumulate_pullback(
    cotangent: Array, result: Array, array: Array, axis: int = 0
) -> Array:
    xp = namespace(array)
    axis = 0 if axis is None else axis
    running = xp.moveaxis(result, axis, -1)
    links = xp.exp(running[..., :-1] - running[..., 1:])
    links = xp.where(running[..., :-1] == -np.inf, 0, links)
    totals = carry_backwards(xp.moveaxis(cotangent, axis, -1), links, times)
    shares = xp.exp(array - xp.where(result == -np.inf, 0, result))
    return times(xp.moveaxis(totals, -1, axis), shares)


def _outer(ufunc: Function) -> Function:
    def outer(a: Array, b: Array, /) -> Array:
        xp = namespace(a, b)
        a, b = xp.asarray(a), xp.asarray(b)
        return ufunc(xp.reshape(a, a.shape + (1,) * b.ndim), b)

    return outer


OUTER_UFUNCS: list[Function] = [np.add, np.subtract, np.multiply, np.divide, np.power]
OUTER_UFUNCS += [np.float_power, np.remainder, np.fmod, np.floor_divide, np.hypot, np.arctan2]
OUTER_UFUNCS += [np.logaddexp, np.logaddexp2, np.maximum, np.minimum, np.fmax, np.fmin, np.copysign]
OUTER_UFUNCS += [np.heaviside, np.ldexp, np.nextafter]

for _ufunc in OUTER_UFUNCS:
    composite(f"numpy.{_ufunc.__name__}.outer")(_outer(_ufunc))
