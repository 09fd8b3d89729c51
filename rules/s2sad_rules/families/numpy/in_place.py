"""NumPy's functions that write into their first argument, restated as item assignments."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.indexing import open_grid
from s2sad_rules.arrays.namespaces import Array, is_array, namespace, shape_of
from s2sad_rules.arrays.shaping import as_array, flattened, size_of
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping, composite


@bookkeeping
def _check_cast(dst: Array, src: Array, casting: Any) -> None:
    """Raise what `copyto` would. Assignment itself casts anything."""
    np.copyto(np.empty(0, dst.dtype), np.empty(0, src.dtype) if is_array(src) else src, casting)


@composite("numpy.copyto", writes=True)
def copyto(dst: Array, src: Array, casting: Any = "same_kind", where: Array = True) -> None:
    if isinstance(src, list | tuple):
        src = as_array(src, dst)
    _check_cast(dst, src, casting)
    dst[...] = src if where is True else namespace(dst).where(where, src, dst)


@composite("ndarray.fill", writes=True)
def fill(a: Array, value: Array) -> None:
    if shape_of(value) or isinstance(value, list | tuple):
        raise ValueError("setting an array element with a sequence.")
    a[...] = value


@bookkeeping
def _index_of_flat(a: Array, positions: Any, mode: str) -> tuple[Array, ...]:
    """Row-major positions as an index. One that is out of range stays so in the first axis."""
    xp = namespace(a)
    positions = xp.asarray(positions).astype(int).ravel()
    if mode == "wrap":
        positions = positions % a.size
    elif mode == "clip":
        positions = xp.clip(positions, 0, a.size - 1)
    elif mode != "raise":
        raise ValueError(f"clipmode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    trailing: tuple[Array, ...] = ()
    for length in a.shape[:0:-1]:
        positions, trailing = positions // length, (positions % length, *trailing)
    return (positions, *trailing)


def _cycled(values: Array, count: int) -> Array:
    """The first `count` entries of `values` repeated without end."""
    if values.size >= count:
        return values[:count]
    return namespace(values).resize(values, count)


@composite("numpy.put", writes=True)
def put(a: Array, ind: Any, v: Array, mode: str = "raise") -> None:
    values = flattened(v, a)
    index = _index_of_flat(a, ind, mode)
    if values.size:
        target = a if a.ndim else a[None]
        target[index] = _cycled(values, index[0].size)


@composite("ndarray.put", writes=True)
def put_method(a: Array, indices: Any, values: Array, mode: str = "raise") -> None:
    put(a, indices, values, mode)


@bookkeeping
def _mask_for(a: Array, mask: Any) -> Array:
    return namespace(a).asarray(mask).astype(bool).reshape(a.shape)


@composite("numpy.putmask", writes=True)
def putmask(a: Array, mask: Array, values: Array) -> None:
    """Entry `n` takes value `n`, whatever the mask is elsewhere."""
    values = flattened(values, a)
    if values.size:
        chosen = _cycled(values, a.size).reshape(a.shape)
        a[...] = namespace(a).where(_mask_for(a, mask), chosen, a)


@composite("numpy.place", writes=True)
def place(arr: Array, mask: Array, vals: Array) -> None:
    """The `n`th masked entry takes value `n`."""
    xp = namespace(arr)
    mask, values = _mask_for(arr, mask), flattened(vals, arr)
    if values.size:
        chosen = values[(xp.cumsum(mask) - 1) % values.size].reshape(arr.shape)
        arr[...] = xp.where(mask, chosen, arr)
    elif mask.any():
        raise ValueError("Cannot insert from an empty array!")


@bookkeeping
def _index_along(arr: Array, indices: Array, axis: int | None) -> tuple[Array, ...]:
    if axis is None:
        cause = "some NumPy versions ignore `put_along_axis` with `axis=None`"
        raise Refusal(cause, "Use `np.put`.")
    if indices.ndim != arr.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    index = open_grid(arr)
    index[axis] = indices
    return tuple(index)


@composite("numpy.put_along_axis", writes=True)
def put_along_axis(arr: Array, indices: Array, values: Array, axis: int | None) -> None:
    arr[_index_along(arr, indices, axis)] = values


@bookkeeping
def _diagonal_positions(a: Array, wrap: bool) -> Array:
    if a.ndim < 2:
        raise ValueError("array must be at least 2-d")
    if a.ndim > 2 and len(set(a.shape)) > 1:
        raise ValueError("All dimensions of input must be of equal length")
    width = a.shape[1]
    end = size_of(a) if wrap or a.ndim > 2 else min(size_of(a), width * width)
    return namespace(a).arange(0, end, sum(width**power for power in range(a.ndim)))


@composite("numpy.fill_diagonal", writes=True)
def fill_diagonal(a: Array, val: Array, wrap: bool = False) -> None:
    put(a, _diagonal_positions(a, wrap), val)
