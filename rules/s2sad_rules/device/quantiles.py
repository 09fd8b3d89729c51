"""Quantiles by any of NumPy's methods. CuPy has five, and reads past a row that ends in NaN."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from s2sad_rules.arrays.namespaces import Array, is_inexact, is_number
from s2sad_rules.arrays.residence import to_host
from s2sad_rules.device.library import cupy, to_device
from s2sad_rules.table.forms import Function

_PICKING = ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")


def _by_ranks(on_host: Function) -> Function:
    def quantile(
        a: Array,
        q: Any,
        axis: Any = None,
        out: None = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Array:
        cp = cupy()
        axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
        moved = cp.moveaxis(a, axes, tuple(range(len(axes))))
        count = math.prod(moved.shape[: len(axes)])
        rows = cp.sort(moved.reshape((count, *moved.shape[len(axes) :])), 0)
        levels = q if is_number(q) else to_host(q)
        result = _at_ranks(rows, on_host(np.arange(float(count)), levels, method=method), method)
        if is_inexact(a):
            last = rows[-1, ...]
            result = cp.where(cp.isnan(last), last, result)
        result = result.astype(on_host(np.ones(1, a.dtype), levels, method=method).dtype)
        if keepdims:
            result = cp.expand_dims(result, tuple(np.ndim(levels) + i for i in axes))
        if out is not None:
            out[...] = result
        return result if out is None else out

    return quantile


def _at_ranks(rows: Array, ranks: Any, method: str) -> Array:
    """Interpolated from the nearer end, as NumPy does it."""
    cp = cupy()
    below = np.floor(ranks).astype(np.int64)
    low = cp.take(rows, to_device(below), 0)
    if method in _PICKING:
        return low
    high = cp.take(rows, to_device(np.minimum(below + 1, len(rows) - 1)), 0)
    share = to_device(ranks - below).reshape(np.shape(ranks) + (1,) * (rows.ndim - 1))
    step = high - low
    return cp.where(share < 0.5, low + step * share, high - step * (1 - share))


VERSIONS = {"percentile": _by_ranks(np.percentile), "quantile": _by_ranks(np.quantile)}
