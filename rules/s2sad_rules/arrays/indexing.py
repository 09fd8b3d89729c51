"""The adjoints of reading and of overwriting part of an array. Both cost only that part."""

from __future__ import annotations

import math
import weakref
from typing import Any, NamedTuple

import numpy as np

from s2sad_rules.arrays.namespaces import (
    Array,
    Namespace,
    field_of,
    is_array,
    is_cupy_array,
    is_device_array,
    namespace,
)
from s2sad_rules.arrays.residence import beside, counting, to_host
from s2sad_rules.arrays.segments import combined, sorted_runs
from s2sad_rules.table.forms import bookkeeping

at = np.s_  # spells an index outside brackets: at[1:, 0]

_BASIC = (int, slice, np.integer, type(None), type(...))
_WHOLE = frozenset([int, np.intp])
_FEW = 32
_BLOCK = 1 << 15  # entries
# The arrays of positions that stand for a mask on a device, by id. They name nothing twice.
_OF_MASKS: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()


def add_at(buffer: Array, index: Any, cotangent: Array) -> None:
    """`buffer[index] += cotangent`, counting each repeat of a position."""
    if may_repeat(index):
        combine_at("add", buffer, index, cotangent)
    elif type(buffer) is np.ndarray:
        buffer[index] += cotangent
    elif is_cupy_array(index) and _is_mask(index) and is_array(cotangent):
        combine_at("add", buffer, _true_positions(index, cotangent.shape[0]), cotangent)
    elif is_cupy_array(buffer):
        buffer[resident(index, buffer)] += cotangent
    else:
        _add_by_the_standard(buffer, index, cotangent)


def _add_by_the_standard(buffer: Array, index: Any, cotangent: Array) -> None:
    """The array API standard neither narrows a precision in place nor assigns through `None`."""
    xp = namespace(buffer)
    cotangent = xp.astype(beside(buffer, cotangent), buffer.dtype)
    cotangent = xp.broadcast_to(cotangent, buffer[index].shape)
    if isinstance(index, tuple):
        index = tuple([part for part in index if part is not None])
    part = buffer[index]
    buffer[index] = part + xp.reshape(cotangent, part.shape)


def picked(array: Array, index: Any) -> Array:
    """`array[index]`. NumPy copies whole rows several times quicker through `take`."""
    return array.take(index, axis=0) if _picks_rows(array, index) else array[index]


@bookkeeping
def _picks_rows(array: Array, index: Any) -> bool:
    if type(array) is not np.ndarray or type(index) is not np.ndarray or index.dtype.kind != "i":
        return False
    is_packed = array.flags.c_contiguous and index.flags.c_contiguous
    return bool(is_packed and array.ndim > 1 and array.size and index.ndim)


def take_at(buffer: Array, index: Any) -> Array:
    """Remove and return the cotangent of what `array[index] = ...` wrote."""
    if type(buffer) is not np.ndarray:
        index = resident(index, buffer)
    if may_repeat(index):
        cotangent = namespace(buffer).where(_is_last_write(buffer, index), picked(buffer, index), 0)
    else:
        cotangent = buffer[index].copy()
    buffer[index] = 0
    return cotangent


def combine_at(name: str, array: Array, index: Any, values: Array) -> None:
    """`numpy.<name>.at(array, index, values)` for any library, and quicker than NumPy's own."""
    xp = namespace(array)
    if pays_to_flatten(array, index, values):
        combine_flattened(array, name, index, values)
    elif xp is np or is_cupy_array(array):
        getattr(xp, name).at(array, index, values)
    else:
        chosen = selection(array, index)
        target = xp.reshape(array, (chosen.buckets, chosen.width))
        rows = as_rows(xp.astype(beside(array, values), array.dtype), chosen)
        array[...] = xp.reshape(combined(name, target, chosen.keys, rows), array.shape)


def combine_flattened(array: Array, name: str, index: Any, values: Array) -> None:
    """NumPy's quick loop, which gives the same bits, takes only vectors of one dtype.

    Positions are spelled out a block at a time, since fresh memory costs more than the loop.
    """
    leading = _indexed_shape(array, index)
    width = math.prod(array.shape[len(leading) :])
    starts = np.arange(0, array.size, width).reshape(leading)[index]
    entries = values.astype(array.dtype, copy=np.may_share_memory(values, array))
    entries = np.broadcast_to(entries, starts.shape + array.shape[len(leading) :])
    starts, entries = starts.reshape(-1), entries.reshape(-1, width)
    blocks = row_blocks(entries)
    offsets = np.tile(np.arange(width), len(starts[blocks[0]])) if width > 1 else None
    # Only the quick loop reports a NaN in a maximum as invalid.
    with np.errstate(invalid="ignore" if name in ("maximum", "minimum") else None):
        for block in blocks:
            positions = starts[block]
            if offsets is not None:
                positions = positions.repeat(width)
                positions += offsets[: positions.size]
            getattr(np, name).at(array.reshape(-1), positions, entries[block].ravel())


@bookkeeping
def row_blocks(array: Array) -> list[slice]:
    """Runs of rows whose temporaries stay in the host's cache. A device takes all at once."""
    if type(array) is not np.ndarray or array.size <= _BLOCK:
        return [slice(None)]
    step = max(1, _BLOCK * len(array) // array.size)
    return [slice(first, first + step) for first in range(0, len(array), step)]


@bookkeeping
def pays_to_flatten(array: Array, index: Any, values: Array) -> bool:
    """Would `ufunc.at` be slow, and is numbering the rows or entries of the array quicker?"""
    if type(array) is not np.ndarray or type(values) is not np.ndarray or values.size < 256:
        return False
    if values.dtype == array.dtype and max(array.ndim, values.ndim) == 1:
        return False
    is_exact = array.dtype.kind in "fc" and np.can_cast(values.dtype, array.dtype)
    is_packed = array.flags.c_contiguous and array.size
    return bool(
        is_exact and is_packed and math.prod(_indexed_shape(array, index)) <= 16 * values.size
    )


@bookkeeping
def _indexed_shape(array: Array, index: Any) -> tuple[int, ...]:
    """The leading axes that integer arrays pick whole rows from. Any other index picks entries."""
    parts = index if isinstance(index, tuple) else (index,)
    picks_rows = all(type(part) is np.ndarray and part.dtype.kind in "iu" for part in parts)
    shape: tuple[int, ...] = array.shape
    return shape[: len(parts)] if picks_rows else shape


def _are_few_and_distinct(part: Any) -> bool:
    """As the rows of a swap or the nodes of an element are. Looking is then the quicker way."""
    if type(part) is np.ndarray and part.size <= _FEW and part.dtype.kind == "i":
        part = part.ravel().tolist()
    if type(part) is not list or len(part) > _FEW or not _WHOLE.issuperset(map(type, part)):
        return False
    return len(set(part)) == len(part) and min(part, default=-1) >= 0


@bookkeeping
def may_repeat(index: Any) -> bool:
    """Can this index name one position twice? Only integer arrays can."""
    for part in index if isinstance(index, tuple) else (index,):
        if isinstance(part, _BASIC) or _are_few_and_distinct(part):
            continue
        if not is_array(part) or (
            field_of(part) != "b" and part.ndim and id(part) not in _OF_MASKS
        ):
            return True
    return False


@bookkeeping
def resident(index: Any, array: Array) -> Any:
    """The same index with its lists and masks as integer arrays where `array` lives.

    That takes an upload or a sync, which a forward pass can make once and spare its pullback.
    """
    given = [_listed_as_array(part) for part in (index if isinstance(index, tuple) else (index,))]
    if len(given) == array.ndim and all(isinstance(part, int | np.integer) for part in given):
        return (*given, ...)  # a device has no scalars, so one element is a 0-d view
    if any(map(_is_mask, given)):
        _check_mask_shapes(given, array.shape)
    parts: list[Any] = []
    for part in given:
        if not _is_mask(part):
            parts.append(beside(array, part) if is_array(part) else part)
        else:
            parts += _positions_for(part, array)
    return tuple(parts) if isinstance(index, tuple) or len(parts) > 1 else parts[0]


def _positions_for(mask: Array, array: Array) -> tuple[Array, ...]:
    if is_device_array(mask):
        found = _true_positions(mask, int(to_host(namespace(mask).count_nonzero(mask))))
    else:
        found = tuple(beside(array, along) for along in np.nonzero(mask))
    _OF_MASKS.update({id(along): along for along in found if is_cupy_array(along)})
    return found


def _listed_as_array(part: Any) -> Any:
    if not isinstance(part, list | tuple | range):
        return part
    return namespace(part).asarray(part) if len(part) else np.zeros(0, np.intp)


def _check_mask_shapes(parts: list[Any], shape: tuple[int, ...]) -> None:
    """Let NumPy raise its own error, through an index over the same axes that selects nothing."""
    outline: list[Any] = [slice(0) if field_of(p) == "i" and is_array(p) else p for p in parts]
    outline = [np.broadcast_to(False, p.shape) if is_array(p) else p for p in outline]
    np.broadcast_to(False, shape)[tuple(outline)]


@bookkeeping
def _is_mask(part: Any) -> bool:
    return is_array(part) and field_of(part) == "b" and part.ndim > 0


@bookkeeping
def _true_positions(mask: Array, count: int) -> tuple[Array, ...]:
    """`nonzero(mask)`, with no wait for the device because the count is known."""
    xp = namespace(mask)
    cumsum = xp.cumsum if hasattr(xp, "cumsum") else xp.cumulative_sum
    seen = cumsum(xp.astype(xp.reshape(mask, (-1,)), xp.int64))
    rest = xp.searchsorted(seen, counting(mask, count), side="right")
    positions: list[Array] = []
    for size in mask.shape[:0:-1]:
        rest, positions = rest // size, [rest % size, *positions]
    return (rest, *positions)


class Selection(NamedTuple):
    """`array[index]` as rows picked from the array's entries, seen as a matrix."""

    keys: Array  # the row that each picked row comes from
    buckets: int  # how many rows the array has
    width: int
    shape: tuple[int, ...]  # of `array[index]`


@bookkeeping
def selection(array: Array, index: Any) -> Selection:
    xp = namespace(array)
    index = resident(index, array)
    parts = index if isinstance(index, tuple) else (index,)
    if not parts or not all(is_array(part) and field_of(part) == "i" for part in parts):
        positions = flat_positions(array, index)
        return Selection(xp.reshape(positions, (-1,)), math.prod(array.shape), 1, positions.shape)
    sizes, rest = array.shape[: len(parts)], array.shape[len(parts) :]
    keys = merged_keys(parts, sizes)
    shape = (*keys.shape, *rest)
    return Selection(xp.reshape(keys, (-1,)), math.prod(sizes), math.prod(rest), shape)


@bookkeeping
def merged_keys(parts: tuple[Array, ...], sizes: tuple[int, ...]) -> Array:
    """One row-major index for several. An entry out of range wraps around, as in CuPy."""
    xp = namespace(parts)
    keys = 0
    for part, size in zip(parts, sizes, strict=True):
        keys = keys * size + xp.astype(part, xp.int64, copy=False) % size
    return keys


def as_rows(values: Array, chosen: Selection) -> Array:
    """Values for `array[index]`, broadcast and laid out with a row for each key."""
    xp = namespace(values, chosen.keys)
    return xp.reshape(xp.broadcast_to(values, chosen.shape), (chosen.keys.shape[0], chosen.width))


@bookkeeping
def last_with_same_key(chosen: Selection) -> Array:
    """For each picked row, the number of the last one that comes from the same place."""
    xp, count = namespace(chosen.keys), chosen.keys.shape[0]
    if xp is np and chosen.buckets <= 64 * count:
        last = np.zeros(chosen.buckets, np.intp)
        np.maximum.at(last, chosen.keys, np.arange(count))
        return last[chosen.keys]
    order, ranked, _ = sorted_runs(chosen.keys)
    return xp.take(order, xp.searchsorted(ranked, chosen.keys, side="right") - 1)


@bookkeeping
def _is_last_write(array: Array, index: Any) -> Array:
    xp = namespace(array)
    chosen = selection(array, index)
    is_last = last_with_same_key(chosen) == counting(chosen.keys, chosen.keys.shape[0])
    rows = xp.broadcast_to(is_last[:, None], (*is_last.shape, chosen.width))
    return xp.reshape(rows, chosen.shape)


@bookkeeping
def flat_positions(array: Array, index: Any) -> Array:
    """The row-major position in `array` of each entry of `array[index]`."""
    xp = namespace(array)
    positions = xp.broadcast_to(beside(array, 0), array.shape)[index] if not array.ndim else 0
    for size, along in zip(array.shape, open_grid(array), strict=True):
        positions = positions * size + xp.broadcast_to(along, array.shape)[index]
    return xp.asarray(positions)


@bookkeeping
def open_grid(array: Array) -> list[Array]:
    """For each axis the positions along it, which together index every entry."""
    xp, last = namespace(array), array.ndim - 1
    return [
        xp.reshape(counting(array, size), (size,) + (1,) * (last - axis))
        for axis, size in enumerate(array.shape)
    ]


@bookkeeping
def numbered(values: Any, xp: Namespace = np, first: int = 0) -> Array:
    """In the place of each entry its row-major position, counted from `first`."""
    shape = np.shape(values)
    return xp.arange(first, first + math.prod(shape)).reshape(shape)


@bookkeeping
def stretches(starts: Array, lengths: Array) -> tuple[Array, Array]:
    """The positions in one stretch after another, and the number of the stretch that each is in."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return np.arange(len(owners)) + (starts + lengths - np.cumsum(lengths))[owners], owners
