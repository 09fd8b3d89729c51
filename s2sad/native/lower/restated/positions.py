"""Functions that give indices, and arrays that depend on a shape alone."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from s2sad.native.lower.restated.arranging import flat
from s2sad.native.lower.restated.table import require, restates

_MOST_COMPARED = 32  # with more, NumPy's table is quicker
_MOST_SEARCHED = 2**14  # beyond it, indices that Python makes once for all passes are quicker


@restates("where")
def where(condition: Any, /) -> Any:
    return np.nonzero(condition)


@restates("flatnonzero")
def flatnonzero(a: Any) -> Any:
    return np.nonzero(flat(a))[0]


@restates("argwhere")
def argwhere(a: Any) -> Any:
    return np.stack(np.nonzero(a)).T


@restates("unravel_index")
def unravel_index(indices: Any, shape: Any) -> Any:
    rest, found = np.asarray(indices) + np.int64(0), []
    require(np.issubdtype(rest.dtype, np.integer))
    for length in shape[::-1]:
        found.append(rest % length)
        rest = rest // length
    if np.any(rest) or min(shape) < 1:
        raise ValueError
    return tuple(found[::-1])


@restates("digitize")
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    require(np.all(np.diff(bins) > 0) and not np.any(np.isnan(x)))
    return np.searchsorted(bins, x, "left" if right else "right")


@restates("isin")
def isin(element: Any, test_elements: Any) -> Any:
    tests = flat(test_elements)
    require(0 < len(tests) <= _MOST_COMPARED and np.ndim(element) > 0)
    return np.any(np.asarray(element)[..., None] == tests, axis=-1)


@restates("indices")
def indices(dimensions: Any, dtype: Any = int) -> Any:
    require(min(dimensions) >= 0)
    return np.stack(np.meshgrid(*[np.arange(n, dtype=dtype) for n in dimensions], indexing="ij"))


@restates("tri")
def tri(N: int, M: Any = None, k: int = 0, dtype: Any = float) -> Any:
    return np.tril(np.ones((N, N if M is None else M), dtype), k)


def _searched(triangle: Any) -> Any:
    require(triangle.size <= _MOST_SEARCHED)
    return np.nonzero(triangle)


@restates("tril_indices")
def tril_indices(n: int, k: int = 0, m: Any = None) -> Any:
    return _searched(tri(n, m, k, bool))


@restates("triu_indices")
def triu_indices(n: int, k: int = 0, m: Any = None) -> Any:
    return _searched(~tri(n, m, k - 1, bool))


@restates("tril_indices_from")
def tril_indices_from(arr: Any, k: int = 0) -> Any:
    rows, columns = arr.shape
    return tril_indices(rows, k, columns)


@restates("triu_indices_from")
def triu_indices_from(arr: Any, k: int = 0) -> Any:
    rows, columns = arr.shape
    return triu_indices(rows, k, columns)


@restates("diag_indices")
def diag_indices(n: int, ndim: int = 2) -> Any:
    return (np.arange(n),) * ndim


@restates("diag_indices_from")
def diag_indices_from(arr: Any) -> Any:
    require(arr.ndim > 1 and min(arr.shape) == max(arr.shape))
    return diag_indices(len(arr), arr.ndim)


@restates("numpy.fft.fftfreq", "scipy.fft.fftfreq")
def fftfreq(n: int, d: Any = 1.0) -> Any:
    require(operator.index(n) > 0)
    k = np.arange(n)
    return np.where(2 * k < n, k, k - n) * (1.0 / (n * d))


@restates("numpy.fft.rfftfreq", "scipy.fft.rfftfreq")
def rfftfreq(n: int, d: Any = 1.0) -> Any:
    return np.arange(operator.index(n) // 2 + 1) * (1.0 / (n * d))
