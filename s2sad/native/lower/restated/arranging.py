"""Functions that move, pick and join the entries of arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.native.lower.restated.table import require, restates
from s2sad_rules.arrays.shaping import along, between, integers, with_length


def flat(a: Any) -> Any:
    """`ravel`, for reading only. Unlike that, it lets the array change afterwards."""
    a = np.asarray(a)
    return a.flatten() if a.ndim > 1 else a if a.ndim else a[None]


def to_work_on(a: Any, axis: Any) -> tuple[Any, Any]:
    """With no axis, a function works along the flattened array."""
    return (flat(a), 0) if axis is None else (np.asarray(a), axis)


@restates("flipud")
def flipud(m: Any) -> Any:
    return np.flip(m, 0)


@restates("fliplr")
def fliplr(m: Any) -> Any:
    return np.flip(m, 1)


@restates("rot90")
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    first, second = axes
    require(first % m.ndim != second % m.ndim)
    for _ in range(k % 4):
        m = np.swapaxes(np.flip(m, second), first, second)
    return m[:]


@restates("roll")
def roll(a: Any, shift: Any) -> Any:
    return np.roll(flat(a), shift, 0).reshape(np.shape(a)).copy()


def _rolled_halfway(x: Any, axes: Any, direction: int) -> Any:
    x = np.asarray(x)
    axes = integers(range(x.ndim) if axes is None else axes)
    return np.roll(x, [direction * (x.shape[axis] // 2) for axis in axes], axes)


@restates("numpy.fft.fftshift", "scipy.fft.fftshift")
def fftshift(x: Any, axes: Any = None) -> Any:
    return _rolled_halfway(x, axes, 1)


@restates("numpy.fft.ifftshift", "scipy.fft.ifftshift")
def ifftshift(x: Any, axes: Any = None) -> Any:
    return _rolled_halfway(x, axes, -1)


@restates("append")
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    if axis is None:
        return np.concatenate((flat(arr), flat(values)))
    return np.concatenate((arr, values), axis)


@restates("insert")
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    arr, axis = to_work_on(arr, axis)
    require(np.ndim(obj) == 0 and -arr.shape[axis] <= obj <= arr.shape[axis])
    new = np.asarray(values, arr.dtype)
    for _ in range(arr.ndim - new.ndim):
        new = new[None]
    new = np.moveaxis(new, 0, axis)
    new = np.broadcast_to(new, with_length(arr.shape, axis, new.shape[axis]))
    parts = arr[between(axis, None, obj)], new, arr[between(axis, obj, None)]
    return np.concatenate(parts, axis).copy()


@restates("delete")
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    require(not isinstance(obj, tuple))  # as an index, it would go over several axes
    arr, axis = to_work_on(arr, axis)
    stays = np.ones(arr.shape[axis], dtype=bool)
    stays[obj] = False
    return arr[along(axis, stays)]


@restates("block")
def block(arrays: Any) -> Any:
    require(isinstance(arrays, list))
    if not isinstance(arrays[0], list):
        return _side_by_side(arrays, np.atleast_1d)
    return np.concatenate([_side_by_side(row, np.atleast_2d) for row in arrays], -2)


def _side_by_side(row: Any, widened: Any) -> Any:
    require(isinstance(row, list))
    for x in row:
        require(not isinstance(x, list | tuple))
    return np.concatenate([widened(x) for x in row], -1)


@restates("dstack")
def dstack(tup: Any) -> Any:
    return np.concatenate([x if np.ndim(x) > 2 else np.atleast_2d(x)[..., None] for x in tup], 2)


@restates("hsplit")
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return np.split(ary, indices_or_sections, min(ary.ndim - 1, 1))


@restates("vsplit")
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    require(ary.ndim > 1)
    return np.split(ary, indices_or_sections)


@restates("take_along_axis")
def take_along_axis(arr: Any, indices: Any, axis: int = -1) -> Any:
    require(arr.ndim == indices.ndim and np.issubdtype(indices.dtype, np.integer))
    index = list(np.ix_(*[np.arange(length) for length in arr.shape]))
    index[axis] = indices
    return arr[tuple(index)]


@restates("repeat", "ndarray.repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, axis = to_work_on(a, axis)
    counts = np.asarray(repeats)
    require(counts.ndim == 1 and len(counts) == a.shape[axis] and np.all(counts >= 0))
    sources, end = np.empty(np.sum(counts), dtype=np.int64), 0
    for i in range(len(counts)):
        sources[end : end + counts[i]] = i
        end = end + int(counts[i])
    return np.take(a, sources, axis)


@restates("ndarray.tolist")
def tolist(a: Any) -> Any:
    if a.ndim < 2:
        return [x.item() for x in a] if a.ndim else a.item()
    require(a.ndim == 2)
    return [[x.item() for x in row] for row in a]
