"""Reads and updates through an index, with NumPy's results."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.indexing import as_rows, last_with_same_key, may_repeat, resident, selection
from s2sad_rules.arrays.namespaces import Array, is_cupy_array, is_inexact, is_number
from s2sad_rules.arrays.residence import to_host
from s2sad_rules.device.kernels import COMBINATIONS, combine_rows
from s2sad_rules.device.library import as_operand, cupy, to_device


def ufunc_at(name: str, array: Array, index: Any, values: Any = None) -> None:
    cp = cupy()
    _require_device_target(array)
    index = resident(index, array)
    if name not in COMBINATIONS:
        getattr(cp, name).at(array, index, values)
    elif name == "divide" and not is_inexact(array):
        raise TypeError(f"divide.at cannot store its results in an array of {array.dtype}")
    elif not may_repeat(index):
        array[index] = getattr(cp, name)(array[index], as_operand(values))
    elif name in ("add", "subtract") and array.dtype.char in "fdFD":
        values = to_device(values, array.dtype)
        _add_atomically(array, index, values if name == "add" else -values)
    else:
        chosen = selection(array, index)
        rows = as_rows(to_device(values).astype(array.dtype), chosen)
        combine_rows(name, array, chosen.keys, rows)


def _add_atomically(array: Array, index: Any, values: Array) -> None:
    add_at = cupy().add.at
    if array.data.mem is values.data.mem:
        values = values.copy()
    if array.dtype.kind == "c":
        add_at(array.real, index, values.real)
        add_at(array.imag, index, values.imag)
    else:
        add_at(array, index, values)


def _require_device_target(array: Any) -> None:
    if not is_cupy_array(array):
        raise TypeError("device values cannot update a host array; create it on their device")


def getitem(array: Any, index: Any) -> Any:
    return array[resident(index, array) if is_cupy_array(array) else index]


def setitem(array: Any, index: Any, values: Any) -> None:
    """Where the index repeats, CuPy keeps any one write. Here all of them write the last value."""
    if not is_cupy_array(array):
        array[index] = values
        return
    repeats = may_repeat(index)
    index = resident(index, array)
    if is_number(values):
        array[index] = values
    elif not repeats:
        array[index] = to_device(values)
    else:
        chosen = selection(array, index)
        values = to_device(values)
        while values.ndim > len(chosen.shape) and values.shape[0] == 1:
            values = values.reshape(values.shape[1:])
        array[index] = as_rows(values, chosen)[last_with_same_key(chosen)].reshape(chosen.shape)


def take(
    a: Array, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise"
) -> Array:
    """An index out of range wraps around, also with `mode="raise"`."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    indices = to_device(indices, np.int64)
    if mode == "clip":
        indices = cupy().clip(indices, 0, (a.size if axis is None else a.shape[axis]) - 1)
    return cupy().take(a, indices, axis, out)


def take_along_axis(arr: Array, indices: Array, axis: int | None = -1) -> Array:
    return cupy().take_along_axis(arr, to_device(indices), axis)


def bincount(x: Array, /, weights: Array | None = None, minlength: int = 0) -> Array:
    """The length of the result depends on the data, so this waits for the device once."""
    cp = cupy()
    x, weights = to_device(x), None if weights is None else to_device(weights)
    if x.ndim != 1 or (weights is not None and weights.shape != x.shape):
        raise ValueError("bincount needs a vector, and weights of the same length")
    if (x.size and is_inexact(x)) or (weights is not None and weights.dtype.kind == "c"):
        raise TypeError("bincount needs integer bins and real weights")
    x = x.astype(np.int64, copy=False)
    lowest, highest = to_host(cp.stack([x.min(), x.max()])) if x.size else (0, -1)
    if lowest < 0 or minlength < 0:
        raise ValueError("the bins and the minlength of bincount must not be negative")
    totals = cp.zeros(max(int(highest) + 1, minlength))
    cp.add.at(totals, x, 1.0 if weights is None else weights.astype(totals.dtype, copy=False))
    return totals.astype(np.intp) if weights is None else totals
