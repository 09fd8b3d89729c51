"""The reductions and scans that are variants of those in `library`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.native.lower.restated.arranging import flat
from s2sad.native.lower.restated.table import require, restates
from s2sad_rules import stop_gradient
from s2sad_rules.arrays.namespaces import is_complex

_COUNTS_IN_PYTHON = not hasattr(np.count_nonzero(np.ones(1)), "dtype")  # before NumPy 2.3
_LEAST_TOTAL = 1e-200


@restates("sum", "ndarray.sum")
def total(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = None
) -> Any:
    require(dtype is not None or where is not None)
    a = np.asarray(a, dtype)
    if where is not None:
        require(np.issubdtype(where.dtype, np.bool))
        a = np.where(np.broadcast_to(where, a.shape), a, np.zeros_like(a))
    found = np.sum(a, axis, keepdims=keepdims)
    return found if dtype is None else found.astype(dtype)


@restates("mean", "ndarray.mean")
def mean(a: Any, axis: Any = None, *, keepdims: bool = False, where: Any) -> Any:
    count = np.sum(np.broadcast_to(where, a.shape), axis, keepdims=keepdims)
    require(np.issubdtype(a.dtype, np.floating) and np.all(count > 0))
    return total(a, axis, keepdims=keepdims, where=where) / count.astype(a.dtype)


@restates("count_nonzero")
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    count = np.sum(np.asarray(a) != 0, axis, keepdims=keepdims)
    return int(count) if _COUNTS_IN_PYTHON and axis is None and not keepdims else count


@restates("nansum")
def nansum(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return total(a, axis, keepdims=keepdims, where=~np.isnan(a))


@restates("nanmean")
def nanmean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return mean(np.asarray(a), axis, keepdims=keepdims, where=~np.isnan(a))


@restates("nanmax")
def nanmax(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    found = np.max(np.where(np.isnan(a), -np.inf, a), axis, keepdims=keepdims)
    require(np.issubdtype(a.dtype, np.floating) and np.all(found > -np.inf))
    return found


@restates("nanmin")
def nanmin(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return -nanmax(-a, axis, keepdims=keepdims)


@restates("max", "amax", "ndarray.max")
def largest(a: Any, *, initial: Any) -> Any:
    require(np.ndim(initial) == 0 and np.issubdtype(a.dtype, np.floating))
    return np.max(np.append(a, np.asarray(initial, a.dtype)))


@restates("min", "amin", "ndarray.min")
def smallest(a: Any, *, initial: Any) -> Any:
    return -largest(-a, initial=-np.asarray(initial, a.dtype))


@restates("ptp")
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


@restates("trace", "ndarray.trace")
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1).copy()


@restates("numpy.add.accumulate")
def running_sum(array: Any, axis: int = 0) -> Any:
    return np.cumsum(array, axis + 0)


@restates("cumprod", "ndarray.cumprod")
def cumprod(a: Any, axis: Any = None) -> Any:
    """For complex numbers."""
    require(is_complex(a))
    found = (flat(a) if axis is None else a).copy()
    rows = np.moveaxis(found, 0 if axis is None else axis, 0)
    for i in range(1, len(rows)):
        rows[i] = rows[i - 1] * rows[i]
    return found


@restates("prod", "ndarray.prod")
def prod(a: Any, axis: Any = None) -> Any:
    return np.take(cumprod(a, axis), -1, axis)


def _running(extreme: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def accumulate(array: Any, axis: int = 0) -> Any:
        """The entries so far that equal an extreme share it evenly."""
        require(np.issubdtype(array.dtype, np.floating) and np.all(np.isfinite(array)))
        found = array.copy()
        rows = np.moveaxis(found, axis, -1)
        for index in np.ndindex(rows.shape[:-1]):
            row, ties = rows[index], 1
            for i in range(1, len(row)):
                best, entry = row[i - 1], row[i]
                if entry == best:
                    ties = ties + 1
                    row[i] = best + (entry - best) / ties
                else:
                    row[i] = extreme(best, entry)
                    ties = ties if row[i] == best else 1
        return found

    return accumulate


restates("numpy.maximum.accumulate")(_running(np.maximum))
restates("numpy.minimum.accumulate")(_running(np.minimum))


@restates("scipy.special.logsumexp")
def weighted_logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    require(b is not None and not is_complex(a) and not is_complex(b))
    a, b = np.asarray(a), np.asarray(b)
    require(a.dtype == b.dtype == np.float64 and a.ndim >= b.ndim)
    peak = stop_gradient(np.max(a, axis, keepdims=True))
    total = np.sum(np.broadcast_to(b, a.shape) * np.exp(a - peak), axis, keepdims=keepdims)
    require(np.all((total > _LEAST_TOTAL) & (total < np.inf)))  # the peak may have no weight
    return np.log(total) + np.max(peak, axis, keepdims=keepdims)
