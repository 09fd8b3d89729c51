"""Sorting and order statistics. Equal entries keep their order."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import select, spread
from s2sad_rules.arrays.indexing import add_at
from s2sad_rules.arrays.namespaces import Array, namespace, shape_of
from s2sad_rules.arrays.reducing import Axis, as_rows, from_rows
from s2sad_rules.table.forms import bookkeeping, composite, pullback


@pullback("numpy.sort", wrt="a", passes_nan=True)
def sort_pullback(
    cotangent: Array,
    a: Array,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
) -> Array:
    xp = namespace(cotangent)
    along = 0 if axis is None else axis
    ranks = _ranks(xp.reshape(a, cotangent.shape), along)
    return xp.reshape(xp.take_along_axis(cotangent, ranks, axis=along), shape_of(a))


@pullback("numpy.sort_complex", wrt="a", passes_nan=True)
def sort_complex_pullback(cotangent: Array, a: Array) -> Array:
    return sort_pullback(cotangent, a)


@pullback("numpy.partition", wrt="a", passes_nan=True)
def partition_pullback(
    cotangent: Array,
    result: Array,
    a: Array,
    kth: Any,
    axis: int | None = -1,
    kind: str = "introselect",
) -> Array:
    """Entries are matched by rank, because `argpartition` may arrange them differently."""
    along = 0 if axis is None else axis
    of_sorted = namespace(cotangent).take_along_axis(cotangent, _order(result, along), axis=along)
    return sort_pullback(of_sorted, a, axis)


@composite("ndarray.sort", writes=True)
def sort_in_place(
    a: Array, axis: int = -1, kind: str | None = None, *, stable: bool | None = None
) -> None:
    a[...] = namespace(a).sort(a, axis, "stable" if stable else kind)


@composite("ndarray.partition", writes=True)
def partition_in_place(a: Array, kth: Any, axis: int = -1) -> None:
    a[...] = namespace(a).partition(a, kth, axis)


@bookkeeping
def _order(a: Array, axis: int) -> Array:
    xp = namespace(a)
    if isinstance(a.dtype, np.dtype):
        return xp.argsort(a, axis=axis, kind="stable")
    return xp.argsort(a, axis=axis)  # the array API standard's is stable already


@bookkeeping
def _ranks(a: Array, axis: int) -> Array:
    return namespace(a).argsort(_order(a, axis), axis=axis)


@pullback("numpy.median", wrt="a")
def median_pullback(
    cotangent: Array, a: Array, axis: Axis = None, *, keepdims: bool = False
) -> Array:
    return _order_statistic(cotangent, a, axis, "median", {})


@pullback("numpy.nanmedian", wrt="a")
def nanmedian_pullback(
    cotangent: Array, a: Array, axis: Axis = None, *, keepdims: bool = False
) -> Array:
    return _order_statistic(cotangent, a, axis, "nanmedian", {})


@pullback("numpy.quantile", wrt="a")
def quantile_pullback(
    cotangent: Array,
    a: Array,
    q: Array,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    return _order_statistic(cotangent, a, axis, "quantile", {"q": q, "method": method})


@pullback("numpy.nanquantile", wrt="a")
def nanquantile_pullback(
    cotangent: Array,
    a: Array,
    q: Array,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    return _order_statistic(cotangent, a, axis, "nanquantile", {"q": q, "method": method})


@pullback("numpy.percentile", wrt="a")
def percentile_pullback(
    cotangent: Array,
    a: Array,
    q: Array,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    return _order_statistic(cotangent, a, axis, "percentile", {"q": q, "method": method})


@pullback("numpy.nanpercentile", wrt="a")
def nanpercentile_pullback(
    cotangent: Array,
    a: Array,
    q: Array,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    return _order_statistic(cotangent, a, axis, "nanpercentile", {"q": q, "method": method})


def _order_statistic(
    cotangent: Array, a: Array, axis: Axis, statistic: str, options: dict[str, Any]
) -> Array:
    """Every method blends two neighbours in sorted order, which share the cotangent."""
    xp = namespace(a)
    a = xp.asarray(a)
    if not a.size:
        return xp.zeros_like(a)
    rows = as_rows(a, axis)
    ranks = _ranks(rows, -1)
    lower, upper, blend = _neighbours(rows, ranks, statistic, options)
    cotangent = xp.reshape(cotangent, blend.shape) if shape_of(cotangent) else cotangent
    cotangent = spread(cotangent, blend)
    row = xp.arange(rows.shape[0])
    of_sorted = xp.zeros(rows.shape, dtype=xp.result_type(cotangent, a))
    add_at(of_sorted, (row, lower), select(cotangent, 1 - blend))
    add_at(of_sorted, (row, upper), select(cotangent, blend))
    found = from_rows(xp.take_along_axis(of_sorted, ranks, axis=-1), a, axis)
    return select(found, ~xp.isnan(a)) if statistic.startswith("nan") else found


_JUMPING_METHODS = ["lower", "higher", "midpoint", "nearest", "closest_observation"]
_JUMPING_METHODS += ["inverted_cdf", "averaged_inverted_cdf"]


@bookkeeping
def _neighbours(
    rows: Array, ranks: Array, statistic: str, options: dict[str, Any]
) -> tuple[Array, Array, Array]:
    """The two ranks that are blended, and the upper one's weight: the statistic of the ranks.

    Some NumPy versions round `q` to the data's precision, which decides the side of a jump.
    """
    xp = namespace(rows)
    last = rows.shape[-1] - 1
    may_jump = options.get("method") in _JUMPING_METHODS and last < 1 / np.finfo(rows.dtype).eps
    places = xp.where(xp.isnan(rows), np.nan, ranks.astype(rows.dtype if may_jump else float))
    place = getattr(xp, statistic)(places, axis=-1, **options)
    place = xp.where(xp.isnan(place), last, place)  # a NaN result is the NaN entry, sorted last
    lower = xp.floor(place)
    return lower.astype(int), xp.ceil(place).astype(int), (place - lower).astype(rows.real.dtype)
