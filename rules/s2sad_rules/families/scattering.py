"""Scatters: `scatter`, `ufunc.at`, `bincount` and `ufunc.reduceat`.

Products are exact at zeros. Tied maxima share evenly, the destination among them.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from s2sad_rules.cotangents import conj, over, select, times
from s2sad_rules.forms import bookkeeping, composite, pullback, update
from s2sad_rules.indexing import Selection, as_rows, combine_at, selection
from s2sad_rules.namespaces import Array, is_array, is_inexact, namespace
from s2sad_rules.residence import beside, filled, to_host
from s2sad_rules.scatter import (
    checked_keys,
    first_axis,
    from_rows,
    gather,
    index_arrays,
    mean_divisors,
    scatter,
    to_rows,
)
from s2sad_rules.segments import product_of_others, sorted_runs

Pair = tuple[Array, Array]


@pullback("s2sad_rules.scatter", wrt=("src", "into"))
def scatter_pullback(
    d_out: Array,
    result: Array,
    op: str,
    src: Array,
    index: Any,
    *,
    size: Any = None,
    into: Array | None = None,
    axis: int = 0,
) -> Pair:
    xp = namespace(result)
    src = xp.asarray(src)
    parts = index_arrays(index, result)
    axis, span, targets = first_axis(axis, src.ndim), parts[0].ndim, len(parts)
    keys = checked_keys(parts, result.shape[axis : axis + targets])
    d_buckets = to_rows(d_out, axis, targets)
    d_into = d_out
    if op in ("add", "sub", "mean"):
        if op == "mean":
            d_buckets = d_buckets / mean_divisors(keys, d_buckets.shape[0], result)
        d_rows = xp.take(-d_buckets if op == "sub" else d_buckets, keys, axis=0)
    else:
        rows = xp.astype(to_rows(src, axis, span), result.dtype, copy=False)
        after = to_rows(result, axis, targets)
        before = None if into is None else to_rows(xp.asarray(into), axis, targets)
        d_before, d_rows = _nonlinear_cotangents(op, d_buckets, after, before, keys, rows)
        d_into = None if into is None else from_rows(d_before, result.shape, axis, targets)
    return from_rows(d_rows, src.shape, axis, span), d_into


def _nonlinear_cotangents(
    op: str, d_after: Array, after: Array, before: Array | None, keys: Array, rows: Array
) -> Pair:
    """Those of the destination, if there is one, and of the rows that were scattered into it."""
    xp = namespace(after)
    d_gathered = xp.take(d_after, keys, axis=0)
    if op in ("max", "min"):
        kept, shares = _bucket_shares(after, before, keys, rows)
        return None if before is None else select(d_after, kept), select(d_gathered, shares)
    if op == "div":
        partials = -xp.take(after, keys, axis=0) / rows
    elif before is None:
        partials = product_of_others(rows, keys)
    else:
        partials = product_of_others(rows, keys) * xp.take(before, keys, axis=0)
    d_rows = times(d_gathered, conj(partials))
    if before is None:
        return None, d_rows
    return times(d_after, conj(scatter(op, rows, keys, size=after.shape[0]))), d_rows


@bookkeeping
def _bucket_shares(after: Array, before: Array | None, keys: Array, rows: Array) -> Pair:
    xp = namespace(after)
    wins = xp.astype(_wins(rows, xp.take(after, keys, axis=0)), after.dtype)
    stays = xp.zeros_like(after) if before is None else xp.astype(_wins(before, after), after.dtype)
    winners = xp.maximum(scatter("add", wins, keys, into=stays), filled(after, (), 1))
    return stays / winners, wins / xp.take(winners, keys, axis=0)


@bookkeeping
def _wins(values: Array, extreme: Array) -> Array:
    """Where a NaN came through, it is the winner."""
    xp = namespace(extreme)
    values = xp.astype(values, extreme.dtype, copy=False)
    is_lost = xp.isnan(extreme)
    if xp is np and not is_lost.any():
        return values == extreme
    return (values == extreme) | (is_lost & xp.isnan(values))


@update("numpy.add.at")
def add_at_pullback(
    d_after: Array, after: Array, before: Array, array: Array, index: Any, values: Array
) -> Pair:
    return d_after, d_after


@update("numpy.subtract.at")
def subtract_at_pullback(
    d_after: Array, after: Array, before: Array, array: Array, index: Any, values: Array
) -> Pair:
    return d_after, -d_after


@update("numpy.multiply.at")
def multiply_at_pullback(
    d_after: Array, after: Array, before: Array, array: Array, index: Any, values: Array
) -> Pair:
    others, product = _products(array, index, values)
    return times(d_after, conj(product)), times(d_after, conj(before * others))


@update("numpy.divide.at")
def divide_at_pullback(
    d_after: Array, after: Array, before: Array, array: Array, index: Any, values: Array
) -> Pair:
    _, product = _products(array, index, values)
    return over(d_after, conj(product)), times(d_after, conj(-after / values))


def _products(array: Array, index: Any, values: Array) -> Pair:
    """For each of the values, the product of the others in its bucket, and of all."""
    xp = namespace(array)
    chosen = selection(array, index)
    rows = as_rows(xp.asarray(values, dtype=array.dtype), chosen)
    others = product_of_others(rows, chosen.keys)
    return xp.reshape(others, chosen.shape), xp.reshape(others * rows, chosen.shape)


@update("numpy.maximum.at", "numpy.minimum.at", "numpy.fmax.at", "numpy.fmin.at")
def extremum_at_pullback(
    d_after: Array, after: Array, before: Array, array: Array, index: Any, values: Array
) -> Pair:
    kept, shares = _gathered_shares(after, before, array, index, values)
    return select(d_after, kept), select(d_after, shares)


@bookkeeping
def _gathered_shares(after: Array, before: Array, array: Array, index: Any, values: Array) -> Pair:
    xp = namespace(array)
    after = xp.asarray(after)
    stays, wins = _wins(xp.asarray(before), after), _wins(xp.asarray(values), after)
    chosen = _compact(selection(array, index))
    if xp is np and not (stays & wins).any() and _has_single_winners(wins, chosen):
        return stays, wins
    real = np.finfo(array.dtype).dtype
    counts = filled(array, (chosen.buckets, chosen.width), 0, real)
    combine_at("add", counts, chosen.keys, xp.astype(as_rows(wins, chosen), real))
    winners = xp.reshape(counts[chosen.keys], chosen.shape) + stays
    return stays / winners, wins / winners


def _has_single_winners(wins: Array, chosen: Selection) -> bool:
    """Few values win and ties are rare, so the host looks for them among the winners alone."""
    rows, columns = np.divmod(np.flatnonzero(wins), max(1, chosen.width))
    return bool(np.bincount(chosen.keys[rows] * chosen.width + columns).max(initial=0) <= 1)


def _compact(chosen: Selection) -> Selection:
    """Number only the buckets in use, so that a small update of a large array stays cheap."""
    xp, count = namespace(chosen.keys), chosen.keys.shape[0]
    if chosen.buckets <= 16 * count:
        return chosen
    order, _, repeats = sorted_runs(chosen.keys)
    keys = xp.empty_like(chosen.keys)
    keys[order] = xp.cumsum(~repeats) - 1
    return chosen._replace(keys=keys, buckets=count)


@pullback("numpy.bincount", wrt="weights", linear=True)
def bincount_pullback(
    d_out: Array, x: Array, /, weights: Array | None = None, minlength: int = 0
) -> Array:
    xp = namespace(d_out)
    return xp.take(d_out, xp.asarray(x, dtype=xp.int64))


@composite("numpy.add.reduceat")
def add_reduceat(array: Array, indices: Any, axis: int = 0, dtype: Any = None) -> Array:
    return reduce_segments("add", array, indices, axis, dtype)


@composite("numpy.multiply.reduceat")
def multiply_reduceat(array: Array, indices: Any, axis: int = 0, dtype: Any = None) -> Array:
    return reduce_segments("mul", array, indices, axis, dtype)


@composite("numpy.maximum.reduceat")
def maximum_reduceat(array: Array, indices: Any, axis: int = 0, dtype: Any = None) -> Array:
    return reduce_segments("max", array, indices, axis, dtype)


@composite("numpy.minimum.reduceat")
def minimum_reduceat(array: Array, indices: Any, axis: int = 0, dtype: Any = None) -> Array:
    return reduce_segments("min", array, indices, axis, dtype)


def reduce_segments(op: str, array: Array, indices: Any, axis: int, dtype: Any) -> Array:
    """Segments can overlap, so their members are gathered first."""
    xp = namespace(array)
    array = xp.asarray(array)
    if dtype is None and op in ("add", "mul") and not is_inexact(array):
        dtype = _counter_dtype(array)
    if dtype is not None:
        array = xp.astype(array, dtype)
    members, segments, count = _segment_members(array, indices, axis)
    return scatter(op, gather(array, members, axis=axis), segments, size=count, axis=axis)


@bookkeeping
def _counter_dtype(array: Array) -> Any:
    """NumPy sums small integers in its widest ones."""
    return np.add.reduce(np.zeros(1, array.dtype)).dtype


@bookkeeping
def _segment_members(array: Array, indices: Any, axis: int) -> tuple[Array, Array, int]:
    """The position of each member and its segment. One that ends too early has only its start."""
    length = array.shape[normalize_axis_index(axis, array.ndim)]
    starts = to_host(indices) if is_array(indices) else np.asarray(indices, np.intp)
    starts = starts.astype(np.intp, casting="same_kind")
    if starts.size and not 0 <= starts.min() <= starts.max() < length:
        raise IndexError(f"an index of reduceat is out of bounds for an axis with size {length}")
    lengths = np.maximum(np.diff(starts, append=length), 1)
    segments = np.repeat(np.arange(starts.size), lengths)
    members = np.arange(segments.size) + (starts + lengths - np.cumsum(lengths))[segments]
    return beside(array, members), beside(array, segments), starts.size
