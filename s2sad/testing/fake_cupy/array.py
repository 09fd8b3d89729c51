"""The array's storage and layout. `methods` adds everything that computes."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from s2sad.testing.fake_cupy.memory import MemoryPointer, address, alloc
from s2sad.testing.fake_cupy.streams import Device

DTYPE_CHARACTERS = "?bBhHiIlLqQefdFD"


class Flags(NamedTuple):
    c_contiguous: bool
    f_contiguous: bool
    owndata: bool

    @property
    def fnc(self) -> bool:
        return self.f_contiguous and not self.c_contiguous

    @property
    def forc(self) -> bool:
        return self.f_contiguous or self.c_contiguous

    def __getitem__(self, name: Any) -> Any:
        if name not in ("C_CONTIGUOUS", "F_CONTIGUOUS", "OWNDATA"):
            raise KeyError(name)
        return getattr(self, name.lower())


class FakeArray:
    """A strided window on a `Memory`, with the constructor of `cupy.ndarray`."""

    __slots__ = ("__weakref__", "_host", "base", "data")
    __array_priority__ = 100

    _host: np.ndarray
    base: FakeArray | None
    data: MemoryPointer

    def __init__(
        self,
        shape: Any,
        dtype: Any = float,
        memptr: MemoryPointer | None = None,
        strides: tuple[int, ...] | None = None,
        order: Any = "C",
    ) -> None:
        dtype = np.dtype(dtype)
        if dtype.char not in DTYPE_CHARACTERS:
            raise ValueError(f"Unsupported dtype {dtype}")
        shape = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
        if min(shape, default=0) < 0:
            raise ValueError("Negative dimensions are not allowed")
        size = math.prod(shape)
        self.base = None
        self.data = alloc(size * dtype.itemsize) if memptr is None else memptr
        if size:
            storage = self.data.mem._bytes
            offset = self.data.ptr - address(storage)
            self._host = np.ndarray(shape, dtype, storage, offset, strides, order)
        else:
            self._host = np.empty(shape, dtype)
        if memptr is None and dtype.kind == "b":
            self._host.fill(True)  # the filler byte is no valid bool

    @property
    def shape(self) -> tuple[int, ...]:
        return self._host.shape

    @property
    def strides(self) -> tuple[int, ...]:
        return self._host.strides

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._host.dtype

    @property
    def ndim(self) -> int:
        return self._host.ndim

    @property
    def size(self) -> int:
        return self._host.size

    @property
    def itemsize(self) -> int:
        return self._host.itemsize

    @property
    def nbytes(self) -> int:
        return self._host.nbytes

    @property
    def device(self) -> Device:
        return self.data.device

    @property
    def flags(self) -> Flags:
        flags = self._host.flags
        return Flags(flags.c_contiguous, flags.f_contiguous, self.base is None)

    def __len__(self) -> int:
        return len(self._host)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        raise TypeError("Implicit conversion to a NumPy array is not allowed: use cupy.asnumpy")


def view_of(parent: FakeArray, window: np.ndarray) -> FakeArray | None:
    """The array for a NumPy view, if it lies in the parent's memory. CuPy has no read-only ones."""
    memory = parent.data.mem
    if not 0 <= address(window) - address(memory._bytes) < memory._bytes.size:
        return None
    start = MemoryPointer(memory, address(window) - memory.ptr)
    view = type(parent)(window.shape, window.dtype, start, window.strides)
    view.base = parent if parent.base is None else parent.base
    return view


def allocate(values: np.ndarray, kind: type[FakeArray], keep_order: bool = False) -> FakeArray:
    """A copy of host values on the current device."""
    strides = np.empty_like(values).strides if keep_order else None
    array = kind(values.shape, values.dtype, strides=strides)
    array._host[...] = values
    return array
