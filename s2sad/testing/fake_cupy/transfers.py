"""Copies between the host and the devices."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.testing.fake_cupy import state
from s2sad.testing.fake_cupy.array import FakeArray, allocate
from s2sad.testing.fake_cupy.launch import (
    access,
    holds_arrays,
    launch,
    require_array,
    unwrap,
)
from s2sad.testing.fake_cupy.memory import BorrowedMemory, MemoryPointer, enqueue
from s2sad.testing.fake_cupy.streams import Stream, current_device, get_current_stream


def array(
    obj: Any,
    dtype: Any = None,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
    *,
    blocking: bool = False,
) -> Any:
    options = {"dtype": dtype, "copy": copy, "order": order, "ndmin": ndmin}
    if isinstance(obj, FakeArray) and obj.data.device_id != current_device():
        obj = _from_other_device(obj)
    if holds_arrays(obj):
        _require_only_arrays(obj)
        return launch("array", np.array, [obj], options, keep_order=True)
    if copy is False:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    uploaded = allocate(np.array(obj, dtype, order=order, ndmin=ndmin), FakeArray, keep_order=True)
    state.count_upload()
    access("upload", [], [uploaded])
    return uploaded


def asarray(
    a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None, blocking: bool = False
) -> Any:
    return array(a, dtype, copy, order or "K")


def from_dlpack(array: FakeArray, *, device: Any = None, copy: bool | None = None) -> FakeArray:
    """CuPy finds the size of such memory by adding up the shape, where it should multiply."""
    source = asarray(require_array(array), copy=copy)
    size = sum(source.shape) * source.itemsize
    start = MemoryPointer(BorrowedMemory(source.data.mem, source.data.ptr, size), 0)
    return FakeArray(source.shape, source.dtype, start, source.strides)


def implicit_upload(value: Any, role: str) -> Any:
    if not holds_arrays(value):
        state.violate(f"a host {type(value).__name__} as {role} is uploaded on every call")
    return asarray(value)


def asnumpy(
    a: Any, stream: Stream | None = None, order: Any = "C", out: Any = None, *, blocking: Any = True
) -> Any:
    if not isinstance(a, FakeArray):
        return np.asarray(a, order=order)
    state.count_sync()
    values = download(a, stream).copy(order)
    if out is None:
        return values
    np.copyto(out, values, casting="no")
    return out


def download(a: FakeArray, stream: Stream | None = None) -> np.ndarray:
    with a.device, stream or get_current_stream() as used:
        access("download", [a], [])
        used.queue().finish()
    return a._host


def copy(a: FakeArray, order: Any = "C") -> Any:
    """Unlike other operations, a copy may read from another device."""
    if require_array(a).data.device_id != current_device():
        a = _from_other_device(a)
    return launch("copy", np.copy, [a, order], keep_order=True)


def _from_other_device(source: FakeArray) -> FakeArray:
    download(source)  # without peer access, the copy passes through the host
    moved = allocate(unwrap(source), type(source), keep_order=True)
    enqueue("copy between devices", [], [moved.data.mem])
    return moved


def _require_only_arrays(nested: Any) -> None:
    if isinstance(nested, list | tuple):
        for item in nested:
            _require_only_arrays(item)
    elif not isinstance(nested, FakeArray):
        raise TypeError("Implicit conversion to a NumPy array is not allowed: the list mixes kinds")
