"""Gathers: `gather`, `take` and `take_along_axis`. The pullback of each is a scatter."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.indexing import open_grid
from s2sad_rules.arrays.namespaces import Array, is_array, namespace
from s2sad_rules.arrays.residence import beside
from s2sad_rules.arrays.scatter import first_axis, scatter
from s2sad_rules.table.forms import bookkeeping, pullback


@pullback("s2sad_rules.gather", wrt="src", linear=True)
def gather_pullback(d_out: Array, src: Array, index: Any, *, axis: int = 0) -> Array:
    axis = first_axis(axis, src.ndim)
    span = len(index) if isinstance(index, tuple) else 1
    d_out = d_out if is_array(d_out) else beside(src, d_out)
    return scatter("add", d_out, index, size=src.shape[axis : axis + span], axis=axis)


@pullback("numpy.take", "ndarray.take", wrt="a", linear=True)
def take_pullback(
    d_out: Array, a: Array, indices: Any, axis: int | None = None, *, mode: str = "raise"
) -> Array:
    xp = namespace(a)
    a = xp.asarray(a)
    source = xp.reshape(a, (-1,)) if axis is None or a.ndim == 0 else a
    axis = axis or 0
    positions = _taken_positions(source, indices, source.shape[axis], mode)
    return xp.reshape(gather_pullback(d_out, source, positions, axis=axis), a.shape)


@bookkeeping
def _taken_positions(like: Array, indices: Any, size: int, mode: str) -> Array:
    xp = namespace(like)
    positions = xp.astype(beside(like, indices), xp.int64, copy=False)
    if mode == "clip":
        return xp.clip(positions, 0, size - 1)
    return positions % size if mode == "wrap" else positions


@pullback("numpy.take_along_axis", wrt="arr", linear=True, broadcasts=True)
def take_along_axis_pullback(
    d_out: Array, arr: Array, indices: Array, axis: int | None = -1
) -> Array:
    xp = namespace(arr)
    if axis is None:
        return xp.reshape(gather_pullback(d_out, xp.reshape(arr, (-1,)), indices), arr.shape)
    index, shape = _along_axis(d_out, indices, first_axis(axis, arr.ndim), arr.shape[axis])
    return scatter("add", d_out, index, size=shape)


@bookkeeping
def _along_axis(
    taken: Array, indices: Array, axis: int, size: int
) -> tuple[tuple[Array, ...], tuple[int, ...]]:
    """An index for every axis, and the shape that the source was broadcast to."""
    index, shape = open_grid(taken), list(taken.shape)
    index[axis], shape[axis] = indices, size
    return tuple(index), tuple(shape)
