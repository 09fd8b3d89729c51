"""The adjoints of reading and of overwriting part of an array. Both cost only that part."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.forms import bookkeeping
from s2sad_rules.namespaces import Array, field_of, is_array, namespace

at = np.s_  # spells an index outside brackets: at[1:, 0]


def add_at(buffer: Array, index: Any, cotangent: Array) -> None:
    """`buffer[index] += cotangent`, counting each repeat of a position."""
    if may_repeat(index):
        namespace(buffer).add.at(buffer, index, cotangent)
    else:
        buffer[index] += cotangent


def take_at(buffer: Array, index: Any) -> Array:
    """Remove and return the cotangent of what `array[index] = ...` wrote."""
    cotangent = buffer[index].copy()
    buffer[index] = 0
    if may_repeat(index):
        return namespace(buffer).where(_is_last_write(buffer, index), cotangent, 0)
    return cotangent


@bookkeeping
def may_repeat(index: Any) -> bool:
    """Can this index name one position twice? Only integer arrays can."""
    for part in index if isinstance(index, tuple) else (index,):
        if isinstance(part, int | slice | np.integer) or part is None or part is Ellipsis:
            continue
        if not is_array(part) or (field_of(part) != "b" and part.ndim):
            return True
    return False


@bookkeeping
def _is_last_write(array: Array, index: Any) -> Array:
    positions = flat_positions(array, index)
    xp = namespace(array)
    flat = positions.reshape(-1)
    order = xp.argsort(flat, kind="stable")
    ranked = flat[order]
    is_last = xp.ones(flat.shape, dtype=bool)
    is_last[order[:-1]] = ranked[:-1] != ranked[1:]
    return is_last.reshape(positions.shape)


@bookkeeping
def flat_positions(array: Array, index: Any) -> Array:
    """The row-major position in `array` of each entry of `array[index]`."""
    xp = namespace(array)
    positions = 0
    for axis, size in enumerate(array.shape):
        along = xp.arange(size).reshape((size,) + (1,) * (array.ndim - axis - 1))
        positions = positions * size + xp.broadcast_to(along, array.shape)[index]
    return xp.asarray(positions)
