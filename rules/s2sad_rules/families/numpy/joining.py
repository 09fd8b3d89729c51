"""Joining arrays and splitting them. Each is the other's pullback."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from s2sad_rules.arrays.cotangents import zeros_like
from s2sad_rules.arrays.namespaces import Array, namespace, shape_of
from s2sad_rules.arrays.shaping import as_array, between, integers, reshaped, size_of, slice_at
from s2sad_rules.table.forms import bookkeeping, pullback

Arrays = Sequence[Array]

_JOIN: dict[str, Any] = {"sequence": True, "linear": True, "passes_nan": True}
_SPLIT: dict[str, Any] = {"several": True, "linear": True, "passes_nan": True, "view": "always"}


@bookkeeping
def _widths(arrays: Arrays, axis: int, full_rank: int) -> list[int]:
    """How far each array extends along `axis`. One of a lower rank fills a single slice."""
    return [a.shape[axis] if len(shape_of(a)) >= full_rank else 1 for a in arrays]


def _cut(d_out: Array, arrays: Arrays, axis: int, widths: list[int]) -> list[Array]:
    pieces = []
    start = 0
    for i in range(len(arrays)):
        pieces.append(reshaped(d_out[between(axis, start, start + widths[i])], arrays[i]))
        start += widths[i]
    return pieces


@pullback("numpy.concatenate", "numpy.concat", wrt="arrays", **_JOIN)
def concatenate_pullback(
    d_out: Array, arrays: Arrays, axis: int | None = 0, *, dtype: Any = None
) -> list[Array]:
    if axis is None:
        return _cut(d_out, arrays, 0, [size_of(a) for a in arrays])
    return _cut(d_out, arrays, axis, _widths(arrays, axis, 1))


@pullback("numpy.stack", wrt="arrays", **_JOIN)
def stack_pullback(
    d_out: Array, arrays: Arrays, axis: int = 0, *, dtype: Any = None
) -> list[Array]:
    return [slice_at(d_out, axis, i) for i in range(len(arrays))]


@pullback("numpy.hstack", wrt="tup", **_JOIN)
def hstack_pullback(d_out: Array, tup: Arrays, *, dtype: Any = None) -> list[Array]:
    axis = 0 if d_out.ndim == 1 else 1
    return _cut(d_out, tup, axis, _widths(tup, axis, 1))


@pullback("numpy.vstack", wrt="tup", **_JOIN)
def vstack_pullback(d_out: Array, tup: Arrays, *, dtype: Any = None) -> list[Array]:
    return _cut(d_out, tup, 0, _widths(tup, 0, 2))


@pullback("numpy.column_stack", wrt="tup", **_JOIN)
def column_stack_pullback(d_out: Array, tup: Arrays) -> list[Array]:
    return _cut(d_out, tup, 1, _widths(tup, 1, 2))


@pullback("numpy.dstack", wrt="tup", **_JOIN)
def dstack_pullback(d_out: Array, tup: Arrays) -> list[Array]:
    return _cut(d_out, tup, 2, _widths(tup, 2, 3))


@pullback("numpy.append", wrt=("arr", "values"), linear=True, passes_nan=True)
def append_pullback(
    d_out: Array, arr: Array, values: Array, axis: int | None = None
) -> tuple[Array, Array]:
    d_arr, d_values = concatenate_pullback(d_out, [arr, values], axis)
    return d_arr, d_values


@pullback("numpy.split", "numpy.array_split", wrt="ary", **_SPLIT)
def split_pullback(d_out: Arrays, ary: Array, indices_or_sections: Any, axis: int = 0) -> Array:
    if sum(_widths(d_out, axis, 1)) == ary.shape[axis]:
        return namespace(ary).concat(d_out, axis=axis)
    # Indices that step back make the pieces overlap.
    bounds = (0, *integers(indices_or_sections), None)
    total = zeros_like(ary)
    for i in range(len(d_out)):
        total[between(axis, bounds[i], bounds[i + 1])] += d_out[i]
    return total


@pullback("numpy.hsplit", wrt="ary", **_SPLIT)
def hsplit_pullback(d_out: Arrays, ary: Array, indices_or_sections: Any) -> Array:
    return split_pullback(d_out, ary, indices_or_sections, 0 if ary.ndim == 1 else 1)


@pullback("numpy.vsplit", wrt="ary", **_SPLIT)
def vsplit_pullback(d_out: Arrays, ary: Array, indices_or_sections: Any) -> Array:
    return split_pullback(d_out, ary, indices_or_sections, 0)


@pullback("numpy.dsplit", wrt="ary", **_SPLIT)
def dsplit_pullback(d_out: Arrays, ary: Array, indices_or_sections: Any) -> Array:
    return split_pullback(d_out, ary, indices_or_sections, 2)


@pullback("numpy.unstack", wrt="x", **{**_SPLIT, "view": "maybe", "varying": True})
def unstack_pullback(d_out: Arrays, x: Array, /, *, axis: int = 0) -> Array:
    if not d_out:
        return zeros_like(x)
    return namespace(x).stack([as_array(piece, x) for piece in d_out], axis=axis)
