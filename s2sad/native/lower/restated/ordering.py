"""Sorting, and the statistics that are read off sorted data. Equal entries keep their order."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.native.lower.restated.arranging import to_work_on
from s2sad.native.lower.restated.table import require, restates

# With more entries, unless they are in short rows, NumPy's vector instructions win.
_MOST_SORTED, _SHORT_ROW = 1024, 32
_STABLE = ("stable", "mergesort")


def _merge_sort(keys: Any) -> Any:
    count, width = len(keys), 1
    order, merged = np.arange(count), np.arange(count)
    while width < count:
        for start in range(0, count, 2 * width):
            middle, end = min(start + width, count), min(start + 2 * width, count)
            i, j = start, middle
            for place in range(start, end):
                left, right = order[min(i, middle - 1)], order[min(j, end - 1)]
                step = int((i < middle) & ((j == end) | (keys[left] <= keys[right])))
                merged[place] = right + step * (left - right)  # a branch would be mispredicted
                i, j = i + step, j + 1 - step
        order, merged, width = merged, order, 2 * width
    return order


def _order(a: Any, axis: int) -> Any:
    require(a.shape[axis] <= _SHORT_ROW or a.size <= _MOST_SORTED)
    require(not np.any(np.isnan(a)))
    if a.ndim == 1:
        return _merge_sort(a)
    order = np.empty(a.shape, dtype=np.int64)
    rows, orders = np.moveaxis(a, axis, -1), np.moveaxis(order, axis, -1)
    for row in np.ndindex(rows.shape[:-1]):
        orders[row] = _merge_sort(rows[row])
    return order


@restates("sort")
def sort(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    require(kind is None or kind in _STABLE)
    a, axis = to_work_on(a, axis)
    return np.take_along_axis(a, _order(a, axis), axis)


@restates("argsort", "ndarray.argsort")
def argsort(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    a, axis = to_work_on(a, axis)
    require(a.size <= _MOST_SORTED // 4)  # a call-out is cheaper here, as it has no pullback
    order = _order(a, axis)
    if kind is None:  # where NumPy then puts equal entries depends on the processor
        ordered = np.moveaxis(np.take_along_axis(a, order, axis), axis, 0)
        require(np.all(ordered[1:] > ordered[:-1]))
    else:
        require(kind in _STABLE)
    return order


@restates("builtins.sorted")
def sorted_list(iterable: Any, /, *, reverse: bool = False) -> list[Any]:
    """Of numbers, or tuples of them."""
    items = list(iterable)
    if len(items) > 0 and np.any(np.isnan(np.array(items))):
        raise ArithmeticError  # the order then depends on which pairs are compared
    if not reverse:
        return [items[i] for i in _merge_sort(items)]
    items = items[::-1]
    return [items[i] for i in _merge_sort(items)[::-1]]


@restates("list.index")
def position_in(items: list[Any], value: Any, /) -> int:
    for position, item in enumerate(items):
        if item != item:  # Python would find this NaN by its identity
            raise ArithmeticError
        if item == value:
            return position
    raise ValueError


@restates("list.sort")
def sort_list(items: list[Any], /, *, reverse: bool = False) -> None:
    for place, item in enumerate(sorted_list(items, reverse=reverse)):
        items[place] = item


@restates("list.reverse")
def reverse_list(items: list[Any], /) -> None:
    for place, item in enumerate(items[::-1]):
        items[place] = item


@restates("unique")
def unique(ar: Any) -> Any:
    ordered = sort(ar, None)
    require(len(ordered) > 0)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def _sorted_rows(a: Any, axis: Any) -> Any:
    return sort(a, None) if axis is None else np.moveaxis(sort(a, axis), axis, -1)


@restates("median")
def median(a: Any, axis: Any = None) -> Any:
    rows = _sorted_rows(a, axis)
    count = rows.shape[-1]
    require(count > 0)
    return np.mean(rows[..., (count - 1) // 2 : count // 2 + 1], axis=-1).copy()


@restates("quantile")
def quantile(a: Any, q: Any, axis: Any = None) -> Any:
    """At the level of an entry, the slope in `q` is the mean of those on its two sides."""
    rows, q = _sorted_rows(a, axis), np.asarray(q)
    require(np.issubdtype(rows.dtype, np.float64) and np.issubdtype(q.dtype, np.float64))
    require(q.ndim < 2 and rows.shape[-1] > 1)
    require(np.all((q >= 0) & (q <= 1)) and np.all(np.isfinite(rows)))
    last = rows.shape[-1] - 1
    place = last * q
    lower, upper = np.floor(place).astype(np.int64), np.ceil(place).astype(np.int64)
    below, above = np.maximum(upper - 1, 0), np.minimum(lower + 1, last)
    slope = (np.take(rows, above, -1) - np.take(rows, below, -1)) / (above - below)
    nearer = np.where(place - lower < 0.5, lower, upper)  # NumPy rounds so
    found = np.take(rows, nearer, -1) + slope * (place - nearer)
    return (np.moveaxis(found, -1, 0) if q.ndim else found).copy()


@restates("percentile")
def percentile(a: Any, q: Any, axis: Any = None) -> Any:
    return quantile(a, np.asarray(q) / 100, axis)
