"""Where an array's data lives, so that every view of one allocation finds the same adjoint."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from s2sad_rules.arrays.namespaces import Array, is_array, is_device_array, namespace
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

_VIEWS = (np.ndarray, np.void)  # a record is a view of its array


@bookkeeping
def owner_of(value: Any) -> Any:
    """The object that all views of this value's data share. A scalar is its own."""
    if type(value) is np.ndarray:
        if (base := value.base) is None:
            return value
        if type(base) is np.ndarray and base.base is None:
            return base
    if isinstance(value, _VIEWS):
        while (base := _base_of(value)) is not None and base is not value:  # as in Cython's arrays
            value = base
    elif has_address(value):
        return value.data.mem
    return value


def _base_of(value: Any) -> Any:
    return value.obj if isinstance(value, memoryview) else getattr(value, "base", None)


@bookkeeping
def has_address(value: Any) -> bool:
    """Arrays without one are told apart by identity, like scalars, and cannot be written to."""
    if isinstance(value, np.ndarray):
        return True
    return is_array(value) and hasattr(getattr(value, "data", None), "ptr")


@bookkeeping
def is_structured(value: Any) -> bool:
    return issubclass(type(value), _VIEWS) and value.dtype.names is not None


@bookkeeping
def shares_data(first: Any, second: Any) -> bool:
    return owner_of(first) is owner_of(second)


@bookkeeping
def overlaps_itself(array: Array) -> bool:
    """Might two entries have one address, as after `broadcast_to`?"""
    if array.flags.c_contiguous or array.flags.f_contiguous:
        return False
    reach = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1:
            if stride < reach:
                return True
            reach += stride * (size - 1)
    return False


class Shadow:
    """Zeros laid out like one allocation. They hold the adjoint of every view of it."""

    @bookkeeping
    def __init__(self, array: Array) -> None:
        self.owner = owner = owner_of(array)
        self.dtype = np.finfo(array.dtype).dtype
        self.whole: Array | None = None
        self.flat: Array
        if not isinstance(array, np.ndarray):
            self.start, end = _device_allocation(array)
            size = end - self.start
        elif isinstance(owner, np.ndarray):
            size = owner.nbytes
        else:
            exported = np.frombuffer(owner, np.uint8) if _exports(owner) else _outermost(array)
            self.start, end = byte_bounds(exported)
            size = end - self.start
        if owner is array and array.flags.c_contiguous:
            self.whole = np.zeros(array.shape, array.dtype)
            self.flat = self.whole.reshape(-1).view(self.dtype)
        else:
            self.flat = namespace(array).zeros(-(-size // self.dtype.itemsize), dtype=self.dtype)

    @functools.cached_property
    def start(self) -> int:
        """The allocation's address. It is slow to get, and a whole array's adjoint needs none."""
        return int(byte_bounds(self.owner)[0])

    @bookkeeping
    def view(self, array: Array) -> Array:
        """The part of the zeros that lies where `array` lies in its allocation."""
        if array is self.owner and self.whole is not None:
            return self.whole
        if array.size == 0:
            return namespace(array).zeros_like(array)
        offset = self._offset(array)
        if isinstance(array, np.ndarray):
            return np.ndarray(array.shape, array.dtype, self.flat, offset, array.strides)
        return type(array)(array.shape, array.dtype, self.flat.data + offset, array.strides)

    @bookkeeping
    def positions(self, array: Array) -> Array:
        """For each entry of `array`, the index in `flat` of its real part."""
        xp = namespace(array)
        offsets = xp.full((), self._offset(array))
        for size, stride in zip(array.shape, array.strides, strict=True):
            offsets = offsets[..., None] + stride * xp.arange(size)
        return offsets // self.dtype.itemsize

    def _offset(self, array: Array) -> int:
        if array.dtype is not self.dtype and np.finfo(array.dtype).dtype != self.dtype:
            raise Refusal(f"differentiated {self.dtype} data is read as {array.dtype}")
        if isinstance(array, np.ndarray):
            return int(array.__array_interface__["data"][0] - self.start)
        low, high = _device_bounds(array)
        # CuPy checks no bounds, so a view beyond them would write into other arrays.
        if low < self.start or high > self.start + self.flat.nbytes:
            cause = "a device array reaches beyond the known extent of its memory"
            raise Refusal(cause, "Pass a copy of it.")
        return int(array.data.ptr - self.start)


def _device_allocation(array: Array) -> tuple[int, int]:
    """The size that CuPy reports can be too small for memory that came from another library."""
    memory = array.data.mem
    low, high = _device_bounds(array if array.base is None else array.base)
    return min(low, memory.ptr), max(high, memory.ptr + memory.size)


def _device_bounds(array: Array) -> tuple[int, int]:
    """Like NumPy's `byte_bounds`."""
    low = high = array.data.ptr
    for stride, size in zip(array.strides, array.shape, strict=True):
        low += min(stride * (size - 1), 0)
        high += max(stride * (size - 1), 0)
    return low, high + array.itemsize


def _exports(owner: Any) -> bool:
    try:
        return memoryview(owner).c_contiguous
    except TypeError:
        return False


def _outermost(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


@bookkeeping
def empty_with_layout(array: Array) -> Array:
    """New memory with the same strides, since strides decide whether `reshape` gives a view."""
    xp = namespace(array)
    if array.flags.c_contiguous or array.flags.f_contiguous:
        return xp.empty_like(array)
    if overlaps_itself(array):  # in the order of a ufunc's result, which ignores strides of zero
        return xp.empty_like(array == array, array.dtype)
    if is_device_array(array):
        low, high = _device_bounds(array)
        start = xp.empty((high - low) // array.itemsize, array.dtype).data + (array.data.ptr - low)
        return type(array)(array.shape, array.dtype, start, array.strides)
    low, high = byte_bounds(array)
    offset = array.__array_interface__["data"][0] - low
    backing = np.empty(-((low - high) // array.itemsize), array.dtype)
    return np.ndarray(array.shape, array.dtype, backing, offset, array.strides)
