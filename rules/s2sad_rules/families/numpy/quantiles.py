"""Medians, quantiles and percentiles, in their data and in their levels."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import select, spread
from s2sad_rules.arrays.indexing import add_at
from s2sad_rules.arrays.namespaces import Array, namespace, shape_of
from s2sad_rules.arrays.reducing import Axis, as_rows, from_rows, reduced_count
from s2sad_rules.families.numpy.sorting import ranks_along
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping, pullback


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
    ranks = ranks_along(rows, -1)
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


@bookkeeping
def _levels_around(q: Array, count: int, method: str) -> tuple[Array, Array, Array]:
    """The levels of the entries on either side of `q`, and how far apart they are."""
    if method != "linear":
        raise Refusal(f"`quantile` has no derivative in its level for method={method!r}")
    xp, last = namespace(q), max(count - 1, 1)
    below = xp.maximum(xp.ceil(xp.asarray(q) * last) - 1, 0) / last
    above = xp.minimum(xp.floor(xp.asarray(q) * last) + 1, last) / last
    return below, above, above - below


@pullback("numpy.quantile", wrt="q")
def quantile_level_pullback(
    cotangent: Array,
    a: Array,
    q: Array,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    """At the level of an entry, the mean of the slopes on its two sides."""
    xp = namespace(a)
    below, above, width = _levels_around(q, reduced_count(a, axis), method)
    rise = xp.quantile(a, above, axis, keepdims=keepdims)
    rise = rise - xp.quantile(a, below, axis, keepdims=keepdims)
    return xp.sum(xp.reshape(cotangent * rise, (*shape_of(q), -1)), axis=-1) / width


@pullback("numpy.percentile", wrt="q")
def percentile_level_pullback(
    cotangent: Array,
    a: Array,
    q: Array,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    level = q / 100
    return (
        quantile_level_pullback(cotangent, a, level, axis, method=method, keepdims=keepdims) / 100
    )
