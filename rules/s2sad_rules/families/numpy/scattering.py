"""Scatters: `scatter`, `ufunc.at`, `bincount` and `ufunc.reduceat`.

Products are exact at zeros. Tied maxima share evenly, the destination among them.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.buckets import (
    Partials,
    bucket_cotangents,
    bucket_tangent,
    extremum_partials,
)
from s2sad_rules.arrays.cotangents import select
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.arrays.reduceat import reduce_segments
from s2sad_rules.arrays.scatter import (
    checked_keys,
    first_axis,
    from_rows,
    index_arrays,
    mean_divisors,
    scatter,
    to_rows,
)
from s2sad_rules.arrays.segments import product_of_others
from s2sad_rules.arrays.tangents import Tangents
from s2sad_rules.table.forms import bookkeeping, composite, pullback, pushforward, update

_LINEAR = ("add", "sub", "mean")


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
) -> tuple[Array, Array]:
    xp = namespace(result)
    src = xp.asarray(src)
    keys, axis, span, targets = _layout(result, src, index, axis)
    d_after = to_rows(d_out, axis, targets)
    if op in _LINEAR:
        if op == "mean":
            d_after = d_after / mean_divisors(keys, d_after.shape[0], result)
        d_rows = xp.take(-d_after if op == "sub" else d_after, keys, axis=0)
        return from_rows(d_rows, src.shape, axis, span), d_out
    partials = _scatter_partials(op, result, src, into, keys, axis, span, targets)
    d_before, d_rows = bucket_cotangents(d_after, partials, keys, op in ("max", "min"))
    d_into = from_rows(d_before, result.shape, axis, targets)
    return from_rows(d_rows, src.shape, axis, span), d_into


@pushforward("s2sad_rules.scatter")
def scatter_pushforward(
    tangents: Tangents,
    result: Array,
    op: str,
    src: Array,
    index: Any,
    *,
    size: Any = None,
    into: Array | None = None,
    axis: int = 0,
) -> Array:
    xp = namespace(result)
    src, t_src = xp.asarray(src), xp.asarray(tangents["src"])
    t_into = xp.zeros_like(result) if into is None else xp.asarray(tangents["into"])
    if op in _LINEAR:
        return scatter(op, t_src, index, into=t_into, axis=axis)
    keys, axis, span, targets = _layout(result, src, index, axis)
    partials = _scatter_partials(op, result, src, into, keys, axis, span, targets)
    t_before, t_rows = to_rows(t_into, axis, targets), to_rows(t_src, axis, span)
    return from_rows(bucket_tangent(t_before, t_rows, partials, keys), result.shape, axis, targets)


@bookkeeping
def _layout(result: Array, src: Array, index: Any, axis: int) -> tuple[Array, int, int, int]:
    """The keys, the first axis, and how many axes the index covers in `src` and in `result`."""
    parts = index_arrays(index, result)
    axis = first_axis(axis, src.ndim)
    keys = checked_keys(parts, result.shape[axis : axis + len(parts)])
    return keys, axis, parts[0].ndim, len(parts)


def _scatter_partials(
    op: str, result: Array, src: Array, into: Any, keys: Array, axis: int, span: int, targets: int
) -> Partials:
    xp = namespace(result)
    rows = xp.astype(to_rows(src, axis, span), result.dtype, copy=False)
    after = to_rows(result, axis, targets)
    before = None if into is None else to_rows(xp.asarray(into), axis, targets)
    if op == "mul":
        return product_partials(after, before, keys, rows)
    if op == "div":
        return quotient_partials(after, before, keys, rows)
    return extremum_partials(after, before, keys, rows)


@update("numpy.add.at", linear=True)
def add_at_pullback(d_gathered: Array) -> Array:
    return d_gathered


@update("numpy.subtract.at", linear=True)
def subtract_at_pullback(d_gathered: Array) -> Array:
    return -d_gathered


@update("numpy.multiply.at")
def product_partials(after: Array, before: Array | None, keys: Array, rows: Array) -> Partials:
    others = product_of_others(rows, keys)
    if before is not None:
        others = others * namespace(before).take(before, keys, axis=0)
    return scatter("mul", rows, keys, size=after.shape[0]), others


@update("numpy.divide.at")
def quotient_partials(after: Array, before: Array | None, keys: Array, rows: Array) -> Partials:
    in_rows = -namespace(after).take(after, keys, axis=0) / rows
    return scatter("div", rows, keys, size=after.shape[0]), in_rows


_EXTREMES = ("numpy.maximum.at", "numpy.minimum.at", "numpy.fmax.at", "numpy.fmin.at")
update(*_EXTREMES, selects=True)(extremum_partials)


# An outer derivative takes these two in one step, as each block would cost it a whole array.


@composite("s2sad_rules.arrays.indexing.combine_flattened", writes=True)
def combine_in_one_step(array: Array, name: str, index: Any, values: Array) -> None:
    getattr(np, name).at(array, index, values)


@composite("s2sad_rules.arrays.buckets.add_gathered", writes=True)
def add_in_one_step(d_rows: Array, d_after: Array, keys: Array, shares: Array | None) -> None:
    gathered = d_after.take(keys, axis=0)
    d_rows += gathered if shares is None else select(gathered, shares)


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
