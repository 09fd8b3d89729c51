"""Sorting, partitioning and `unique`. Equal entries keep their order."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, namespace, shape_of
from s2sad_rules.table.forms import bookkeeping, composite, pullback


@pullback("numpy.sort", wrt="a", passes_nan=True)
def sort_pullback(
    cotangent: Array,
    a: Array,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
) -> Array:
    xp = namespace(cotangent)
    along = 0 if axis is None else axis
    ranks = ranks_along(xp.reshape(a, cotangent.shape), along)
    return xp.reshape(xp.take_along_axis(cotangent, ranks, axis=along), shape_of(a))


@pullback("numpy.sort_complex", wrt="a", passes_nan=True)
def sort_complex_pullback(cotangent: Array, a: Array) -> Array:
    return sort_pullback(cotangent, a)


@pullback("numpy.partition", wrt="a", passes_nan=True)
def partition_pullback(
    cotangent: Array,
    result: Array,
    a: Array,
    kth: Any,
    axis: int | None = -1,
    kind: str = "introselect",
) -> Array:
    """Entries are matched by rank, because `argpartition` may arrange them differently."""
    along = 0 if axis is None else axis
    of_sorted = namespace(cotangent).take_along_axis(cotangent, _order(result, along), axis=along)
    return sort_pullback(of_sorted, a, axis)


@composite("ndarray.sort", writes=True)
def sort_in_place(
    a: Array, axis: int = -1, kind: str | None = None, *, stable: bool | None = None
) -> None:
    a[...] = namespace(a).sort(a, axis, "stable" if stable else kind)


@composite("ndarray.partition", writes=True)
def partition_in_place(a: Array, kth: Any, axis: int = -1) -> None:
    a[...] = namespace(a).partition(a, kth, axis)


@bookkeeping
def _order(a: Array, axis: int) -> Array:
    xp = namespace(a)
    if _is_large_on_host(a):  # the unstable sort is several times as quick, and right with no ties
        order = np.argsort(a, axis=axis)
        ordered = np.moveaxis(np.take_along_axis(a, order, axis), axis, 0)
        if (ordered[1:] > ordered[:-1]).all():
            return order
    if isinstance(a.dtype, np.dtype):
        return xp.argsort(a, axis=axis, kind="stable")
    return xp.argsort(a, axis=axis)  # the array API standard's is stable already


@bookkeeping
def ranks_along(a: Array, axis: int) -> Array:
    order = _order(a, axis)
    if not _is_large_on_host(a):
        return namespace(a).argsort(order, axis=axis)
    ranks = np.empty_like(order)
    places = np.arange(a.shape[axis])
    np.put_along_axis(np.moveaxis(ranks, axis, -1), np.moveaxis(order, axis, -1), places, -1)
    return ranks


def _is_large_on_host(a: Array) -> bool:
    return type(a) is np.ndarray and a.dtype.kind == "f" and a.size >= 1024


@composite("numpy.unique")
def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """Of equal entries the first stands for all."""
    xp = namespace(ar)
    ar = xp.asarray(ar)
    first, inverse, counts = _occurrences(ar, axis, equal_nan)
    if not (sorted or return_index or return_inverse or return_counts) and axis is None:
        first = _in_hashed_order(ar, first, equal_nan)
    results = [xp.take(ar, first, axis=axis)]
    if return_index:
        results.append(first)
    if return_inverse:
        results.append(inverse)
    if return_counts:
        results.append(counts)
    return results[0] if len(results) == 1 else tuple(results)


@bookkeeping
def _in_hashed_order(ar: Array, first: Array, equal_nan: bool) -> Array:
    hashed = np.unique(ar, equal_nan=equal_nan, sorted=False)
    return first[ranks_along(hashed, 0)]


@bookkeeping
def _occurrences(ar: Array, axis: int | None, equal_nan: bool) -> Any:
    return namespace(ar).unique(ar, True, True, True, axis, equal_nan=equal_nan)[1:]
