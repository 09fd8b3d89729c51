"""Scatter and gather along any axes, for any array library."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from s2sad_rules.arrays.indexing import combine_at, merged_keys
from s2sad_rules.arrays.namespaces import Array, field_of, is_array, is_device_array, namespace
from s2sad_rules.arrays.residence import beside, filled, to_host
from s2sad_rules.table.forms import bookkeeping

_UFUNCS = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "max": "maximum",
    "min": "minimum",
    "mean": "add",
}


def scatter(
    op: str,
    src: Array,
    index: Any,
    *,
    size: int | tuple[int, ...] | None = None,
    into: Array | None = None,
    axis: int = 0,
) -> Array:
    """Combine the slices of `src` that `index` sends to the same bucket.

    `index` is an integer array over the axes of `src` from `axis` on, or a tuple of them for
    several target axes. For `op` "add", "sub", "mul", "div", "max", "min" or "mean", a bucket gets
    its sum, minus its sum, its product, one over its product, its maximum, minimum or mean. An
    empty one holds 1 for "mul" and "div", else 0. With `into`, the result is a copy of it combined
    with the buckets; a mean is added. The number of buckets is `size`, or else that of `into`, or
    else one more than the largest index, which makes the host wait for a device.

    >>> scatter("max", np.array([1.0, -2.0, 3.0]), [0, 2, 0])
    array([ 3.,  0., -2.])
    """
    if op not in _UFUNCS:
        raise ValueError(f"op must be one of {', '.join(_UFUNCS)}, not {op!r}")
    xp = namespace(src, into, index)
    src, into = xp.asarray(src), None if into is None else xp.asarray(into)
    parts = index_arrays(index, src)
    axis, span = first_axis(axis, src.ndim), parts[0].ndim
    if axis > src.ndim or src.shape[axis : axis + span] != parts[0].shape:
        problem = f"an index of shape {parts[0].shape} does not match src of shape {src.shape}"
        raise ValueError(f"{problem} from axis {axis} on")
    sizes = _bucket_counts(parts, size, into, axis)
    shape = (*src.shape[:axis], *sizes, *src.shape[axis + span :])
    if into is not None and into.shape != shape:
        raise ValueError(f"into has shape {into.shape}, but the buckets have shape {shape}")

    dtype = _result_dtype(op, src, into)
    keys = checked_keys(parts, sizes)
    rows = xp.astype(to_rows(src, axis, span), dtype, copy=False)
    if into is None or op == "mean":
        buckets = _reduced(op, rows, keys, math.prod(sizes))
    else:
        buckets = xp.astype(to_rows(into, axis, len(sizes)), dtype, copy=True)
        combine_at(_UFUNCS[op], buckets, keys, rows)
    result = from_rows(buckets, shape, axis, len(sizes))
    return result + xp.astype(into, dtype) if into is not None and op == "mean" else result


def gather(src: Array, index: Any, *, axis: int = 0) -> Array:
    """The slices of `src` that `index` names along `axis`, or a tuple of indices from `axis` on.

    >>> gather(np.array([10.0, 20.0, 30.0]), [2, 2, 0])
    array([30., 30., 10.])
    """
    xp = namespace(src, index)
    src = xp.asarray(src)
    parts = index_arrays(index, src)
    axis, span = normalize_axis_index(axis, src.ndim), len(parts)
    if axis + span > src.ndim:
        raise IndexError(f"{span} indices are too many for shape {src.shape} from axis {axis} on")
    before, sizes, after = src.shape[:axis], src.shape[axis : axis + span], src.shape[axis + span :]
    merged = xp.reshape(src, (*before, math.prod(sizes), *after))
    picked = xp.take(merged, checked_keys(parts, sizes), axis=axis)
    return xp.reshape(picked, (*before, *parts[0].shape, *after))


def _reduced(op: str, rows: Array, keys: Array, count: int) -> Array:
    xp = namespace(rows)
    buckets = filled(rows, (count, rows.shape[1]), 1 if op in ("mul", "div") else 0)
    if op in ("max", "min"):
        limits = xp.iinfo(rows.dtype) if field_of(rows) == "i" else None
        lowest, highest = (limits.min, limits.max) if limits else (-math.inf, math.inf)
        loser = filled(rows, (), lowest if op == "max" else highest)
        buckets = xp.where(member_counts(keys, count, keys) > 0, loser, buckets)
    combine_at(_UFUNCS[op], buckets, keys, rows)
    return buckets / mean_divisors(keys, count, rows) if op == "mean" else buckets


@bookkeeping
def member_counts(keys: Array, count: int, like: Array) -> Array:
    """A column with the number of members of each bucket, in the dtype of `like`."""
    xp = namespace(keys)
    counts = filled(keys, (count,), 0, xp.float64)
    combine_at("add", counts, keys, 1.0)
    return xp.astype(counts, like.dtype)[:, None]


@bookkeeping
def mean_divisors(keys: Array, count: int, like: Array) -> Array:
    counts = member_counts(keys, count, like)
    return namespace(counts).where(counts == 0, filled(like, (), 1), counts)


def _result_dtype(op: str, src: Array, into: Array | None) -> Any:
    xp = namespace(src)
    arrays = [src] if into is None else [src, into]
    fields = {field_of(array) for array in arrays}
    if op in ("max", "min") and "c" in fields:
        raise TypeError(f"complex values have no {op}; scatter their real parts or magnitudes")
    if fields == {"b"} or (op in ("div", "mean") and fields <= {"b", "i"}):
        return xp.float64 if op in ("div", "mean") else xp.int64
    return xp.result_type(*arrays)


def _bucket_counts(
    parts: tuple[Array, ...], size: Any, into: Array | None, axis: int
) -> tuple[int, ...]:
    if size is not None:
        sizes = tuple(map(operator.index, size if isinstance(size, tuple | list) else [size]))
    elif into is not None:
        sizes = into.shape[axis : axis + len(parts)]
    elif 0 in parts[0].shape:
        sizes = (0,) * len(parts)
    else:
        sizes = tuple(max(0, int(to_host(namespace(part).max(part))) + 1) for part in parts)
    if len(sizes) != len(parts):
        raise ValueError(f"{len(parts)} indices need as many target axes, not sizes {sizes}")
    return sizes


@bookkeeping
def first_axis(axis: int, ndim: int) -> int:
    """A 0-d index covers no axis, so `axis` may also be `ndim`."""
    return axis if axis >= 0 else normalize_axis_index(axis, ndim)


@bookkeeping
def index_arrays(index: Any, like: Array) -> tuple[Array, ...]:
    """An index, or a tuple of them, as integer arrays of one shape where `like` lives."""
    parts = []
    for part in index if isinstance(index, tuple) else (index,):
        if not is_array(part) and namespace(part) is np and not np.size(part):
            part = np.asarray(part, np.intp)
        parts.append(beside(like, part))
    if not parts or any(field_of(part) != "i" for part in parts):
        raise IndexError("index must be an integer array, or a tuple of them")
    return tuple(namespace(like).broadcast_arrays(*parts) if len(parts) > 1 else parts)


@bookkeeping
def checked_keys(parts: tuple[Array, ...], sizes: tuple[int, ...]) -> Array:
    """The bucket of each row. Checking the range would wait for a device, so there it wraps."""
    for part, size in zip(parts, sizes, strict=True):
        if 0 in part.shape:
            continue
        if size == 0:
            raise IndexError("an axis with size 0 has no valid index")
        for extreme in () if is_device_array(part) else (int(part.min()), int(part.max())):
            if not -size <= extreme < size:
                raise IndexError(f"index {extreme} is out of bounds for an axis with size {size}")
    return namespace(parts).reshape(merged_keys(parts, sizes), (-1,))


def to_rows(array: Array, axis: int, span: int) -> Array:
    """A matrix with a row for each position along the `span` axes from `axis` on."""
    xp = namespace(array)
    before, count, after = _three_sizes(array.shape, axis, span)
    blocks = xp.permute_dims(xp.reshape(array, (before, count, after)), (1, 0, 2))
    return xp.reshape(blocks, (count, before * after))


def from_rows(rows: Array, shape: tuple[int, ...], axis: int, span: int) -> Array:
    """The inverse of `to_rows`, for an array of this shape."""
    xp = namespace(rows)
    before, count, after = _three_sizes(shape, axis, span)
    return xp.reshape(xp.permute_dims(xp.reshape(rows, (count, before, after)), (1, 0, 2)), shape)


@bookkeeping
def _three_sizes(shape: tuple[int, ...], axis: int, span: int) -> tuple[int, int, int]:
    end = axis + span
    return math.prod(shape[:axis]), math.prod(shape[axis:end]), math.prod(shape[end:])
