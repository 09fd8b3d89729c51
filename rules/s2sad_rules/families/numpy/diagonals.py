"""Diagonals and triangles of matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import unbroadcast, zeros_like
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.arrays.residence import counting
from s2sad_rules.arrays.shaping import as_array, padded, reshaped
from s2sad_rules.table.forms import bookkeeping, pullback


@bookkeeping
def _diagonal_mask(rows: int, columns: int, offset: int, like: Array) -> Array:
    if namespace(like) is np:
        return np.eye(rows, columns, offset, bool)
    return counting(like, columns) == counting(like, rows)[:, None] + int(offset)


def _on_diagonal(by_row: Array, a: Array, offset: int, axis1: int, axis2: int) -> Array:
    """Zeros shaped like `a`, with `by_row[..., i]` where the diagonal crosses row `i`."""
    xp = namespace(by_row)
    mask = _diagonal_mask(a.shape[axis1], a.shape[axis2], offset, by_row)
    placed = xp.where(mask, by_row[..., None], 0.0)
    is_in_place = (axis1 % a.ndim, axis2 % a.ndim) == (a.ndim - 2, a.ndim - 1)
    return placed if is_in_place else xp.moveaxis(placed, (-2, -1), (axis1, axis2))


@pullback("numpy.diagonal", "ndarray.diagonal", wrt="a", linear=True, view="always")
def diagonal_pullback(
    d_out: Array, a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1
) -> Array:
    if d_out.shape[-1] == 0:
        return zeros_like(a)
    above = max(-offset, 0)
    if type(d_out) is np.ndarray and a.ndim == 2:  # most pages of the zeros are never touched
        d_a, steps = np.zeros(a.shape, d_out.dtype), np.arange(above, above + len(d_out))
        (d_a if axis1 % 2 == 0 else d_a.T)[steps, steps + offset] = d_out
        return d_a
    by_row = padded(d_out, -1, above, a.shape[axis1] - above - d_out.shape[-1])
    return _on_diagonal(by_row, a, offset, axis1, axis2)


@pullback("numpy.linalg.diagonal", wrt="x", linear=True, view="always")
def linalg_diagonal_pullback(d_out: Array, x: Array, /, *, offset: int = 0) -> Array:
    return diagonal_pullback(d_out, x, offset, -2, -1)


@pullback("numpy.trace", "ndarray.trace", wrt="a", linear=True)
def trace_pullback(
    d_out: Array, a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None
) -> Array:
    return _on_diagonal(as_array(d_out, a)[..., None], a, offset, axis1, axis2)


@pullback("numpy.linalg.trace", wrt="x", linear=True)
def linalg_trace_pullback(
    d_out: Array, x: Array, /, *, offset: int = 0, dtype: Any = None
) -> Array:
    return trace_pullback(d_out, x, offset, -2, -1)


@pullback("numpy.diag", wrt="v", linear=True, view="maybe")
def diag_pullback(d_out: Array, v: Array, k: int = 0) -> Array:
    return d_out.diagonal(k) if v.ndim == 1 else diagonal_pullback(d_out, v, k)


@pullback("numpy.diagflat", wrt="v", linear=True, passes_nan=True)
def diagflat_pullback(d_out: Array, v: Array, k: int = 0) -> Array:
    return reshaped(d_out.diagonal(k), v)


@pullback("numpy.tril", wrt="m", linear=True)
def tril_pullback(d_out: Array, m: Array, k: int = 0) -> Array:
    """A vector is repeated as the rows of a square matrix first."""
    return unbroadcast(namespace(d_out).tril(d_out, k=k), m)


@pullback("numpy.triu", wrt="m", linear=True)
def triu_pullback(d_out: Array, m: Array, k: int = 0) -> Array:
    return unbroadcast(namespace(d_out).triu(d_out, k=k), m)
