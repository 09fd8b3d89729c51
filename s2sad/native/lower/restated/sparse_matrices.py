"""SciPy's ways to make a sparse matrix. Entries in one place stay apart: products add them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.native.lower.restated.table import require, restates


def from_pattern(pattern: Any, entries: Any, shape: Any, is_matrix: bool, shared: Any) -> Any:
    """SciPy's matrix would see later changes to the `shared` arrays."""
    raise NotImplementedError("only kernels call this")


def _from_triplets(entries: Any, rows: Any, columns: Any, shape: Any, *rest: Any) -> Any:
    height, width = int(shape[0]), int(shape[1])
    require(min(height, width) > 1)  # or a `coo_array` would give a number for a vector
    require(len(shape) == 2 and entries.ndim == rows.ndim == columns.ndim == 1)
    require(entries.dtype in (np.float64, np.complex128, np.int64))
    require(np.issubdtype(rows.dtype, np.integer) and np.issubdtype(columns.dtype, np.integer))
    rows, columns = rows.astype(np.int64), columns.astype(np.int64)
    require(len(entries) == len(rows) == len(columns))
    require(np.all((rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)))
    pattern, order = np.zeros(height + 1 + len(rows), np.int64), np.empty(len(rows), np.int64)
    pattern[1 : height + 1] = np.cumsum(np.bincount(rows, minlength=height))
    places = pattern[:height].copy()
    for k, row in enumerate(rows):
        order[places[row]] = k
        places[row] += 1
    pattern[height + 1 :] = columns[order]
    return from_pattern(pattern, entries[order], (height, width), *rest)


def _constructor(is_matrix: bool, shares: bool) -> Callable[..., Any]:
    def construct(arg1: Any, shape: Any = None) -> Any:
        require(isinstance(arg1, tuple))
        given, (row, column) = arg1
        entries, rows, columns = np.asarray(given), np.asarray(row), np.asarray(column)
        if shape is None:
            shape = (rows.max() + 1, columns.max() + 1)
        shared = (entries, rows, columns) if shares else ()
        return _from_triplets(entries, rows, columns, shape, is_matrix, shared)

    return construct


def _banded(is_matrix: bool) -> Callable[..., Any]:
    def diags(diagonals: Any, offsets: Any = 0, shape: Any = None, format: Any = None) -> Any:
        if not isinstance(offsets, list | tuple):
            require(np.ndim(offsets) == 0)
            diagonals, offsets = (diagonals,), (offsets,)
        require(len(diagonals) == len(offsets) == len(np.unique(np.array(offsets))))
        if shape is None:
            shape = (len(np.atleast_1d(diagonals[0])) + abs(offsets[0]),) * 2
        entries, rows, columns = np.zeros(0), np.arange(0), np.arange(0)
        for position, diagonal in enumerate(diagonals):
            values, offset = np.atleast_1d(diagonal), offsets[position]
            own = np.arange(max(-offset, 0), min(shape[0], shape[1] - offset))
            require(values.ndim == 1 and values.dtype in (np.float64, np.complex128, np.int64))
            require(len(own) > 0 and len(values) in (1, len(own)))
            entries = np.append(entries, values[np.arange(len(own)) % len(values)])
            rows, columns = np.append(rows, own), np.append(columns, own + offset)
        return _from_triplets(entries, rows, columns, shape, is_matrix, ())

    return diags


def _identity(is_matrix: bool) -> Callable[..., Any]:
    def identity(n: int, /, *, format: Any = None) -> Any:
        return _from_triplets(np.ones(n), np.arange(n), np.arange(n), (n, n), is_matrix, ())

    return identity


for _sort, _suffix in [("matrix", ""), ("array", "_array")]:
    for _format in ("csr", "csc", "coo"):
        _name = f"scipy.sparse._{_format}.{_format}_{_sort}"
        restates(_name)(_constructor(_sort == "matrix", shares=_format == "coo"))
    restates(f"scipy.sparse._construct.diags{_suffix}")(_banded(_sort == "matrix"))
    restates(f"scipy.sparse._construct.eye{_suffix}")(_identity(_sort == "matrix"))
restates("scipy.sparse._construct.identity")(_identity(is_matrix=True))
