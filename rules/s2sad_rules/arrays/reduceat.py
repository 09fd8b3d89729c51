"""`ufunc.reduceat` as a gather and a scatter, for any array library."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from s2sad_rules.arrays.indexing import stretches
from s2sad_rules.arrays.namespaces import Array, is_array, is_inexact, namespace
from s2sad_rules.arrays.residence import beside, to_host
from s2sad_rules.arrays.scatter import gather, scatter
from s2sad_rules.table.forms import bookkeeping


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
def segment_bounds(indices: Any, length: int) -> tuple[Array, Array]:
    """The start and length of each segment. One that ends too early has only its start."""
    starts = to_host(indices) if is_array(indices) else np.asarray(indices, np.intp)
    starts = starts.astype(np.intp, casting="same_kind")
    if starts.size and not 0 <= starts.min() <= starts.max() < length:
        raise IndexError(f"an index of reduceat is out of bounds for an axis with size {length}")
    return starts, np.maximum(np.diff(starts, append=length), 1)


@bookkeeping
def _segment_members(array: Array, indices: Any, axis: int) -> tuple[Array, Array, int]:
    """The position of each member, its segment, and the number of segments."""
    starts, lengths = segment_bounds(indices, array.shape[normalize_axis_index(axis, array.ndim)])
    members, segments = stretches(starts, lengths)
    return beside(array, members), beside(array, segments), starts.size
