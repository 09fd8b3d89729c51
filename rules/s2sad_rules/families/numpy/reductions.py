"""Sums, products and extremes along axes.

A call with `where=` has a rule of its own, since only without it does each NaN reach the result.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import conj, select, spread, times
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.arrays.reducing import (
    Axis,
    as_rows,
    as_weights,
    counted_entries,
    from_rows,
    keep_axes,
    reduced_axes,
    winners_shares,
)
from s2sad_rules.families.numpy.scans import products_before
from s2sad_rules.table.forms import composite, pullback


@pullback("numpy.sum", "ndarray.sum", wrt="a", linear=True, passes_nan=True)
def sum_pullback(
    cotangent: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Array = None,
) -> Array:
    return spread(keep_axes(cotangent, a, axis), a)


@pullback("numpy.sum", "ndarray.sum", wrt="a", linear=True)
def masked_sum_pullback(
    cotangent: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Array = None,
    where: Any = True,
) -> Array:
    return select(sum_pullback(cotangent, a, axis), counted_entries(a, where))


@pullback("numpy.nansum", wrt="a")
def nansum_pullback(
    cotangent: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Array = None,
    where: Any = True,
) -> Array:
    return select(sum_pullback(cotangent, a, axis), counted_entries(a, where, skip_nan=True))


@pullback("numpy.prod", "ndarray.prod", wrt="a")
def prod_pullback(
    cotangent: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Array = None,
    where: Any = True,
) -> Array:
    """Each partial is the product of the other entries, without a division, so exact at zeros."""
    xp = namespace(a)
    if where is not True:
        counted = counted_entries(a, where)
        factors = xp.where(counted, a, 1)
        return select(prod_pullback(cotangent, factors, axis, dtype, initial=initial), counted)
    a = xp.asarray(a) if dtype is None else xp.asarray(a, dtype=dtype)
    rows = as_rows(a, axis)
    after = xp.flip(products_before(xp.flip(rows, axis=-1)), axis=-1)
    others = from_rows(products_before(rows) * after, a, axis)
    partial = others if initial is None else others * initial
    return times(keep_axes(cotangent, a, axis), conj(partial))


@pullback("numpy.nanprod", wrt="a")
def nanprod_pullback(
    cotangent: Array,
    a: Array,
    axis: Axis = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Array = None,
    where: Any = True,
) -> Array:
    counted = counted_entries(a, where, skip_nan=True)
    return prod_pullback(cotangent, a, axis, dtype, initial=initial, where=counted)


@pullback("numpy.max", "numpy.amax", "ndarray.max", wrt="a")
def max_pullback(
    cotangent: Array,
    result: Array,
    a: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    initial: Array = None,
    where: Any = True,
) -> Array:
    """Tied entries share evenly, `initial` among them."""
    counted = None if where is True else counted_entries(a, where)
    return select(keep_axes(cotangent, a, axis), winners_shares(a, result, axis, counted, initial))


@pullback("numpy.min", "numpy.amin", "ndarray.min", wrt="a")
def min_pullback(
    cotangent: Array,
    result: Array,
    a: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    initial: Array = None,
    where: Any = True,
) -> Array:
    return max_pullback(cotangent, result, a, axis, initial=initial, where=where)


@pullback("numpy.nanmax", wrt="a")
def nanmax_pullback(
    cotangent: Array,
    result: Array,
    a: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    initial: Array = None,
    where: Any = True,
) -> Array:
    counted = counted_entries(a, where, skip_nan=True)
    return max_pullback(cotangent, result, a, axis, initial=initial, where=counted)


@pullback("numpy.nanmin", wrt="a")
def nanmin_pullback(
    cotangent: Array,
    result: Array,
    a: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    initial: Array = None,
    where: Any = True,
) -> Array:
    return nanmax_pullback(cotangent, result, a, axis, initial=initial, where=where)


@composite("numpy.minmax")
def minmax(a: Array, axis: Axis = None, *, keepdims: bool = False) -> tuple[Array, Array]:
    return np.min(a, axis, keepdims=keepdims), np.max(a, axis, keepdims=keepdims)


@pullback("numpy.ptp", wrt="a")
def ptp_pullback(cotangent: Array, a: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    xp = namespace(a)
    axes = reduced_axes(a, axis)
    highest = winners_shares(a, xp.max(a, axis=axes), axis)
    lowest = winners_shares(a, xp.min(a, axis=axes), axis)
    return select(keep_axes(cotangent, a, axis), as_weights(highest, a) - as_weights(lowest, a))
