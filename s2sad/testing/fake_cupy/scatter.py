"""`ufunc.at`, with the gaps and the defects of CuPy's atomics."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.testing.fake_cupy import indexing, state
from s2sad.testing.fake_cupy.array import FakeArray
from s2sad.testing.fake_cupy.launch import launch, require_array

_INTEGERS = ("int32", "uint32", "int64", "uint64")
ATOMIC_DTYPES = {
    "add": ("float16", "float32", "float64", *_INTEGERS),
    "subtract": ("int32", "uint32"),
    "maximum": ("float32", "float64", *_INTEGERS),
    "minimum": ("float32", "float64", *_INTEGERS),
    "bitwise_and": _INTEGERS,
    "bitwise_or": _INTEGERS,
    "bitwise_xor": _INTEGERS,
}
_SINGLE_PRECISION_ATOMICS = {"maximum": np.fmax, "minimum": np.fmin}


def at(name: str, target: FakeArray, index: Any, values: Any) -> None:
    if name not in ATOMIC_DTYPES:
        raise NotImplementedError(f"`cupy_{name}.at` is not supported yet")
    require_array(target)
    key = indexing.device_key(index)
    if indexing.is_advanced(key):
        supported = [d for d in ATOMIC_DTYPES[name] if not (d == "float16" and state.is_hip())]
        if target.dtype.name not in supported:
            raise TypeError(f"cupy.{name}.at only supports {', '.join(supported)} as data type")
    args = [name, target, key, indexing.device_values(values)]
    launch(f"{name}.at", _update, args, writes=[target])


def _update(name: str, target: np.ndarray, key: indexing.Key, values: Any) -> None:
    if not indexing.is_advanced(key):  # nothing can repeat, so CuPy needs no atomics
        window = target[indexing.wrapped(target.shape, key)]
        getattr(np, name)(window, values, out=window)
        return
    key, values = indexing.shuffled_updates(target, key, values)
    if name in _SINGLE_PRECISION_ATOMICS and target.dtype.kind == "f" and not state.is_hip():
        _SINGLE_PRECISION_ATOMICS[name].at(target, key, values)
        target[key] = target[key].astype(np.float32)
    else:
        getattr(np, name).at(target, key, values)


def add_reduceat(values: np.ndarray, starts: np.ndarray, axis: int, dtype: Any) -> np.ndarray:
    """Differences of cumulative sums, which cancel and carry a NaN into all later segments."""
    values = np.moveaxis(values, axis, -1)
    totals = np.cumsum(values, axis=-1, dtype=dtype)
    before = np.concatenate([np.zeros_like(totals[..., :1]), totals], axis=-1)
    stops = np.append(starts[1:], values.shape[-1])
    sums = np.where(starts < stops, before[..., stops] - before[..., starts], values[..., starts])
    return np.moveaxis(sums.astype(totals.dtype), -1, axis)
