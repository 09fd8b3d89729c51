"""Make arrays where another array lives, and bring them back to the host."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, is_cupy_array, is_device_array, namespace
from s2sad_rules.table.forms import bookkeeping


@bookkeeping
def _device_of(like: Array) -> Any:
    return like.device if is_device_array(like) else None


def beside(like: Array, value: Any) -> Array:
    """`value` as an array of the library and device of `like`. Host data is uploaded."""
    xp = namespace(like)
    return xp.asarray(value) if xp is np else xp.asarray(value, device=_device_of(like))


@bookkeeping
def filled(like: Array, shape: tuple[int, ...], fill: complex, dtype: Any = None) -> Array:
    """A new array beside `like`, by default of its dtype."""
    dtype = like.dtype if dtype is None else dtype
    return namespace(like).full(shape, fill, dtype=dtype, device=_device_of(like))


@bookkeeping
def counting(like: Array, count: int) -> Array:
    """The integers below `count`, beside `like`."""
    return namespace(like).arange(count, device=_device_of(like))


@bookkeeping
def is_device(value: Any) -> bool:
    """Is this what the `device` of a device array gives?"""
    libraries = [
        getattr(sys.modules.get("cupy"), "cuda", None),
        sys.modules.get("array_api_strict"),
    ]
    return any(type(value) is getattr(library, "Device", None) for library in libraries)


def rows_of(array: Any) -> Any:
    """The items of an array. On a device they are made as views, all at once."""
    return namespace(array).unstack(array) if is_cupy_array(array) else array


@bookkeeping
def _cupy() -> Any:
    return sys.modules["cupy"]


def to_host(value: Any) -> np.ndarray:
    """This waits for a device, so a pullback may use it only for the cotangent of host data."""
    if is_cupy_array(value):
        return np.asarray(_cupy().asnumpy(value))
    return np.from_dlpack(value) if is_device_array(value) else np.asarray(value)


def host_scalar(cotangent: Any) -> Any:
    """The cotangent of a host scalar, which stays on the device until host arrays need it."""
    return to_host(cotangent)[()] if is_cupy_array(cotangent) else cotangent
