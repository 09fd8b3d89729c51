"""The sparse formats that are filled entry by entry, and keep their values in lists or a dict."""

from __future__ import annotations

import bisect
from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.namespaces import Array, is_number
from s2sad_rules.runtime.follow.sparse_zeros import kept
from s2sad_rules.runtime.follow.stand_ins import harmless, own_source, stand_in
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.table.forms import bookkeeping, followed, refused

_TOOLS = "scipy.sparse._csparsetools"
_LIL = "scipy.sparse.lil_array"
_DOK = "scipy.sparse.dok_array"

harmless(*[f"{_TOOLS}.lil_{name}" for name in ("get1", "get_lengths", "get_row_ranges")])


@followed(f"{_LIL}.__getitem__", f"{_DOK}.__getitem__")
def get_entry(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """Single entries go past SciPy's code, where each call would mean a search of the matrix."""
    matrix, key = args
    if not _is_one_entry(matrix, key):
        return memory.call(own_source(callee), matrix, key)
    return memory.call(matrix.dtype.type, _stored(matrix, key))


@followed(f"{_LIL}.__setitem__", f"{_DOK}.__setitem__")
def set_entry(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> None:
    matrix, key, value = args
    if _is_one_entry(matrix, key) and is_number(value) and memory.is_tracked(value):
        memory.call(_store, matrix, key[0], key[1], value)
    else:
        memory.call(own_source(callee), matrix, key, value)


@bookkeeping
def _is_one_entry(matrix: Any, key: Any) -> bool:
    if matrix.format not in ("lil", "dok") or matrix.dtype.kind not in "fc":
        return False
    if type(key) is not tuple or not len(key) == matrix.ndim == 2:
        return False
    pairs = zip(key, matrix.shape, strict=True)
    return all(isinstance(i, int | np.integer) and -length <= i < length for i, length in pairs)


@bookkeeping
def _stored(matrix: Any, key: tuple[int, int]) -> Any:
    if matrix.format == "dok":
        return matrix[key]
    return scipy.sparse._csparsetools.lil_get1(*matrix.shape, matrix.rows, matrix.data, *key)


def _store(matrix: Any, row: int, column: int, value: Any) -> None:
    _insert(matrix, row, column, kept(_scalar_type(matrix)(value)))


@bookkeeping
def _scalar_type(matrix: Any) -> Any:
    return matrix.dtype.type


@bookkeeping
def _insert(matrix: Any, row: int, column: int, value: Any) -> None:
    matrix[row, column] = 1  # SciPy checks the index and makes the room
    row, column = int(row) % matrix.shape[0], int(column) % matrix.shape[1]
    if matrix.format == "dok":
        matrix._dict[row, column] = value
    else:
        matrix.data[row][bisect.bisect_left(matrix.rows[row], column)] = value


@followed(f"{_LIL}._set_intXint", f"{_DOK}._set_intXint")
def set_one(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> None:
    if memory.is_tracked(args[-1]):
        memory.call(_store, *args)
    else:
        callee(*args)


@stand_in(f"{_LIL}._set_arrayXarray", f"{_DOK}._set_arrayXarray")
def set_many(self: Any, rows: Array, columns: Array, values: Array) -> None:
    rows, columns, values = np.broadcast_arrays(rows, columns, values)
    for row, column, value in zip(rows.ravel(), columns.ravel(), values.ravel(), strict=True):
        self[int(row), int(column)] = value


@stand_in(f"{_LIL}._get_arrayXarray", f"{_DOK}._get_arrayXarray")
def get_many(self: Any, rows: Array, columns: Array) -> Any:
    rows, columns = np.atleast_2d(*np.broadcast_arrays(rows, columns))
    part = type(self)(rows.shape, dtype=self.dtype)
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            part[i, j] = self[rows[i, j], columns[i, j]]
    return part


@stand_in(f"{_TOOLS}.lil_flatten_to_array")
def flatten_lists(lists: Array, out: Array) -> None:
    out[...] = np.array(_joined(lists), dtype=out.dtype)


@bookkeeping
def _joined(lists: Array) -> list[Any]:
    return [value for row in lists for value in row]


@stand_in(f"{_DOK}._get_columnXarray")
def get_grid(self: Any, rows: Array, columns: Array) -> Any:
    return get_many(self, np.reshape(rows, (-1, 1)), np.ravel(columns))


@stand_in(f"{_DOK}.__add__", f"{_DOK}.__radd__")
def add_to_keys(self: Any, other: Any) -> Any:
    if is_number(other):
        return type(self)(self.toarray() + other)
    total = self.tocsr() + other
    return total.todok() if scipy.sparse.issparse(total) else total


refused(f"{_DOK}._set_int", f"{_DOK}._set_array", reason="give the `dok_array` two dimensions")
