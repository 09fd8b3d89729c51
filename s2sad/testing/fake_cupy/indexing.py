"""Reading and writing through an index."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from s2sad.testing.fake_cupy import state
from s2sad.testing.fake_cupy.array import FakeArray
from s2sad.testing.fake_cupy.launch import Function, is_scalar, launch, require_array, unwrap
from s2sad.testing.fake_cupy.transfers import implicit_upload

Key = tuple[Any, ...]


def device_key(index: Any) -> Key:
    """The index as a tuple whose arrays are all on the device."""
    return tuple(map(_device_item, index if isinstance(index, tuple) else (index,)))


def _device_item(item: Any) -> Any:
    if isinstance(item, slice):
        bounds = (item.start, item.stop, item.step)
        return slice(*(int(n) if isinstance(n, FakeArray) else n for n in bounds))  # type: ignore[call-overload]
    if isinstance(item, np.ndarray) and item.ndim == 0:
        return item.item()
    if isinstance(item, list | tuple | range | np.ndarray):
        item = implicit_upload(item if len(item) else np.asarray(item, np.intp), "an index")
    if isinstance(item, FakeArray):
        if item.dtype.kind == "b":
            state.implicit_sync("a boolean mask as an index")
        elif item.dtype.kind not in "iu":
            raise IndexError("arrays used as indices must be of integer or boolean type")
    return item


def is_advanced(key: Key) -> bool:
    return any(isinstance(item, FakeArray | np.ndarray) for item in key)


def _refuse_one_element(array: FakeArray, key: Key) -> None:
    integers = sum(isinstance(item, int | np.integer) and type(item) is not bool for item in key)
    asks_for_view = any(item is Ellipsis for item in key)
    if 0 < array.ndim == integers and not is_advanced(key) and not asks_for_view:
        array._host[key]  # an index out of range is CuPy's error, and comes first
        state.violate("using one element by Python ints costs a kernel launch for each element")


def _axes_used(item: Any) -> int:
    if item is None or item is Ellipsis or isinstance(item, bool | np.bool_):
        return 0
    return item.ndim if isinstance(item, np.ndarray) and item.dtype.kind == "b" else 1


def wrapped(shape: tuple[int, ...], key: Key) -> Key:
    """The NumPy index that means the same: on the device, index arrays wrap around."""
    spare = len(shape) - sum(map(_axes_used, key))
    if spare < 0:
        raise IndexError("too many indices for array")
    items, axis = [], 0
    for item in key:
        if isinstance(item, np.ndarray) and item.dtype.kind != "b" and shape[axis]:
            item = np.asarray(item.astype(np.intp) % shape[axis])
        items.append(item)
        axis += spare if item is Ellipsis else _axes_used(item)
    # With an ellipsis, NumPy gives a 0-d view where it would give a scalar.
    return tuple(items) if any(item is Ellipsis for item in key) else (*items, Ellipsis)


def shuffled_updates(target: np.ndarray, key: Key, values: Any) -> tuple[Key, np.ndarray]:
    """The coordinates and values of an indexed update, flat and in no particular order."""
    key = wrapped(target.shape, key)
    grids: Key = np.indices(target.shape, sparse=True)
    coordinates = [np.broadcast_to(grid, target.shape)[key] for grid in grids]
    spread = np.empty(coordinates[0].shape, target.dtype)
    spread[...] = values
    order = state.thread_order(spread.size)
    return tuple(axis.ravel()[order] for axis in coordinates), spread.ravel()[order]


def getitem(array: FakeArray, index: Any) -> Any:
    key = device_key(index)
    _refuse_one_element(array, key)
    return launch("getitem", lambda host, key: host[wrapped(host.shape, key)], [array, key])


def setitem(array: FakeArray, index: Any, values: Any) -> None:
    key = device_key(index)
    _refuse_one_element(array, key)
    if is_advanced(key):
        values = device_values(values)
    elif not isinstance(values, FakeArray) and np.ndim(values):
        raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
    elif isinstance(values, FakeArray) and _is_window(array, key, values):
        return  # as at the end of `a[i] += b`, where CuPy has nothing to copy
    launch("setitem", _assign, [array, key, values], writes=[array])


def _is_window(array: FakeArray, key: Key, values: FakeArray) -> bool:
    target = array._host[wrapped(array.shape, unwrap(key))]
    return bool(target.__array_interface__ == values._host.__array_interface__)


def device_values(values: Any) -> Any:
    if isinstance(values, FakeArray) or is_scalar(values):
        return values
    return implicit_upload(values, "the values of a scatter")


def _assign(target: np.ndarray, key: Key, values: Any) -> None:
    if target.ndim and is_advanced(key):
        key, values = shuffled_updates(target, key, values)
    target[key] = values


def take(a: FakeArray, indices: Any, axis: int | None = None, out: Any = None) -> Any:
    require_array(a)
    if not (isinstance(indices, FakeArray) or is_scalar(indices)):
        indices = implicit_upload(indices, "an index")
    options = {"axis": axis, "out": out, "mode": "wrap"}
    writes = [] if out is None else [require_array(out)]
    return launch("take", np.take, [a, indices], options, writes=writes)


def put(a: FakeArray, ind: Any, v: Any, mode: str = "wrap") -> None:
    def assign(target: np.ndarray, positions: Any, values: Any) -> None:
        positions = np.ravel(positions)
        order = state.thread_order(positions.size)
        np.put(target, positions[order], np.resize(values, positions.size)[order], mode=checked)

    checked: Any = mode
    if mode == "raise":
        state.implicit_sync("put(mode='raise')")
    launch("put", assign, [require_array(a), *device_key((ind,)), device_values(v)], writes=[a])


def take_along_axis(a: FakeArray, indices: FakeArray, axis: int | None = -1) -> Any:
    return _along_axis("take_along_axis", operator.getitem, a, indices, axis)


def put_along_axis(arr: FakeArray, indices: FakeArray, values: Any, axis: int | None) -> None:
    _along_axis("put_along_axis", _assign, arr, indices, axis, device_values(values))


def _along_axis(
    name: str, use: Function, a: FakeArray, indices: FakeArray, axis: int | None, *values: Any
) -> Any:
    def compute(host: np.ndarray, positions: np.ndarray, *values: Any) -> Any:
        host = host.ravel() if axis is None else host
        if positions.ndim != host.ndim:
            raise ValueError("`indices` and `a` must have the same number of dimensions")
        key: list[Any] = list(np.indices(host.shape, sparse=True))
        key[np.lib.array_utils.normalize_axis_index(axis or 0, host.ndim)] = positions
        return use(host, wrapped(host.shape, tuple(key)), *values)

    if require_array(indices).dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    return launch(name, compute, [require_array(a), indices, *values], writes=[a] if values else [])
