"""Where the numbers of a table are kept.

A leaf is an array that views such numbers, a single object, or an extension array.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.layout import shares_data
from s2sad_rules.table.forms import bookkeeping

TABLES = (pd.Series, pd.DataFrame)
LABELLED = (*TABLES, pd.Index)


class CannotFollow(Exception):
    """The derivative of this call cannot be worked out, or fails its check against the result."""


@bookkeeping
def columns(table: Any) -> list[Any]:
    if isinstance(table, pd.Index):
        return [np.asarray(table) if _is_numeric(table) else table]
    listed = [table] if table.ndim == 1 else [column for _, column in table.items()]
    return [np.asarray(c) if isinstance(c.dtype, np.dtype) else c.array for c in listed]


def _is_numeric(index: Any) -> bool:
    return isinstance(index.dtype, np.dtype) and index.dtype.kind in "biufc"


@bookkeeping
def float_matrix(table: Any) -> Array | None:
    """A view of all of a frame's entries, if they are floats in one allocation."""
    if table.ndim == 1 or not table.size:
        return None
    first, *others = table.dtypes.tolist()
    if not isinstance(first, np.dtype) or first.kind not in "fc" or {*others} - {first}:
        return None
    matrix = table.to_numpy()
    return matrix if shares_data(matrix, table.to_numpy()) else None


def _holds_objects(value: Any) -> bool:
    """Columns of text are common, and not worth a visit to each entry."""
    if type(value) is not np.ndarray or value.dtype != object:
        return False
    return bool(pd.api.types.infer_dtype(value.ravel()) not in ("string", "empty"))


@bookkeeping
def located_leaves(value: Any) -> list[tuple[Any, Any]]:
    """The leaves of a table, array or number, each with its index in an array of that shape."""
    parts: list[tuple[Any, tuple[int, ...]]]
    if isinstance(value, pd.DataFrame) and (matrix := float_matrix(value)) is None:
        parts = [(column, (j,)) for j, column in enumerate(columns(value))]
    elif isinstance(value, pd.DataFrame):
        parts = [(matrix, ())]
    else:
        parts = [(columns(value)[0] if isinstance(value, LABELLED) else value, ())]
    found: list[tuple[Any, Any]] = []
    for part, column in parts:
        if _holds_objects(part):
            found += [(item, (*row, *column)) for row, item in np.ndenumerate(part)]
        else:
            found.append((part, (slice(None), *column) if column else ...))
    return found


@bookkeeping
def paired_leaves(first: Any, second: Any) -> list[tuple[Any, Any]]:
    """The leaves of two values that should be built alike."""
    return list(_paired(first, second))


def _paired(first: Any, second: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(first, (*LABELLED, np.ndarray)) and (
        type(first) is not type(second) or first.shape != second.shape
    ):
        raise CannotFollow
    if isinstance(first, LABELLED):
        matrices = float_matrix(first), float_matrix(second)
        if matrices[0] is not None and matrices[1] is not None:
            yield matrices
            return
        first, second = columns(first), columns(second)
        for column, other in zip(first, second, strict=True):
            yield from [(column, other)] if isinstance(column, pd.Index) else _paired(column, other)
    elif _holds_objects(first):
        yield from _paired(first.ravel().tolist(), second.ravel().tolist())
    elif (below := trees.children(first)) is not None:
        others = trees.children(second) or []
        if len(below) != len(others):
            raise CannotFollow
        for (_, item), (_, other) in zip(below, others, strict=True):
            yield from _paired(item, other)
    else:
        yield first, second


@bookkeeping
def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """A copy with `change(leaf)` in the place of each leaf."""
    if isinstance(value, pd.DataFrame):
        return _mapped_frame(change, value)
    if isinstance(value, LABELLED):
        (column,) = columns(value)
        new = change(column) if column is value else mapped(change, column)
        if new is column:
            return value
        labels = {"index": value.index} if isinstance(value, pd.Series) else {}
        return type(value)(new, name=value.name, dtype=new.dtype, **labels)
    if _holds_objects(value):
        copy = value.copy()
        for index, item in np.ndenumerate(value):
            copy[index] = mapped(change, item)
        return copy
    if (below := trees.children(value)) is not None:
        return trees.rebuilt(value, [(key, mapped(change, item)) for key, item in below])
    return change(value)


def _mapped_frame(change: Callable[[Any], Any], frame: Any) -> Any:
    if (matrix := float_matrix(frame)) is not None:
        return type(frame)(change(matrix), index=frame.index, columns=frame.columns, copy=True)
    copy = frame.copy(deep=False)
    for position, column in enumerate(columns(frame)):
        if (new := mapped(change, column)) is not column:
            copy.isetitem(position, pd.Series(new, index=frame.index, dtype=new.dtype))
    return copy


@bookkeeping
def axes_within(value: Any) -> list[Any]:
    """The labels of all tables in some containers, where those may be floats."""
    tables = [leaf for leaf in trees.leaves(value) if isinstance(leaf, TABLES)]
    levels = [level for t in tables for axis in t.axes for level in getattr(axis, "levels", [axis])]
    return [np.asarray(level) for level in levels if level.dtype.kind in "fc"]
