"""Repeating and shifting the entries of an array."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.cotangents import zeros_like
from s2sad_rules.arrays.indexing import add_at
from s2sad_rules.arrays.namespaces import Array, namespace, shape_of
from s2sad_rules.arrays.residence import filled
from s2sad_rules.arrays.shaping import (
    Shape,
    along,
    flattened,
    integers,
    reshaped,
    resized,
    size_of,
    with_length,
)
from s2sad_rules.table.forms import bookkeeping, pullback


@bookkeeping
def _negated(shift: Any) -> Any:
    is_one = not isinstance(shift, list | tuple) and not shape_of(shift)
    return -int(shift) if is_one else tuple(-step for step in integers(shift))


@pullback("numpy.roll", wrt="a", linear=True, passes_nan=True)
def roll_pullback(d_out: Array, a: Array, shift: Any, axis: Any = None) -> Array:
    return namespace(d_out).roll(d_out, _negated(shift), axis=axis) if shape_of(a) else d_out


@bookkeeping
def _tiles_and_lengths(shape: Shape, reps: Any) -> Shape:
    """For each axis of the result, the number of tiles and then the length of one."""
    counts = integers(reps)
    counts = (1,) * (len(shape) - len(counts)) + counts
    shape = (1,) * (len(counts) - len(shape)) + shape
    return tuple(length for pair in zip(counts, shape, strict=True) for length in pair)


@pullback("numpy.tile", wrt="A", linear=True)
def tile_pullback(d_out: Array, A: Array, reps: Any) -> Array:
    if not shape_of(d_out):
        return d_out
    xp = namespace(d_out)
    tiles = xp.reshape(d_out, _tiles_and_lengths(shape_of(A), reps))
    return reshaped(xp.sum(tiles, axis=tuple(range(0, tiles.ndim, 2))), A)


@bookkeeping
def _is_one_count(repeats: Any) -> bool:
    return len(repeats) == 1 if isinstance(repeats, list | tuple) else size_of(repeats) == 1


@pullback("numpy.repeat", "ndarray.repeat", wrt="a", linear=True)
def repeat_pullback(d_out: Array, a: Array, repeats: Any, axis: int | None = None) -> Array:
    if size_of(d_out) == 0:
        return zeros_like(a)
    xp = namespace(d_out)
    shape = (size_of(a),) if axis is None or not shape_of(a) else a.shape
    axis = (axis or 0) % len(shape)
    if _is_one_count(repeats):
        runs = with_length(shape, axis, shape[axis], d_out.shape[axis] // shape[axis])
        return reshaped(xp.sum(xp.reshape(d_out, runs), axis=axis + 1), a)
    total = filled(d_out, shape, 0)
    add_at(total, along(axis, xp.repeat(xp.arange(shape[axis]), repeats)), d_out)
    return reshaped(total, a)


@pullback("numpy.resize", wrt="a", linear=True)
def resize_pullback(d_out: Array, a: Array, new_shape: Any) -> Array:
    size = size_of(a)
    if size == 0:
        return zeros_like(a)
    rounds = -(-size_of(d_out) // size)
    whole_rounds = resized(flattened(d_out, a), 0, rounds * size)
    return reshaped(whole_rounds.reshape(rounds, size).sum(axis=0), a)
