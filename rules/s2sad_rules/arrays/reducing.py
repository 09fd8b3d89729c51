"""What the pullbacks of reductions share: putting axes back, masks, and the shares of ties."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import has_no_nan
from s2sad_rules.arrays.namespaces import Array, namespace, shape_of
from s2sad_rules.table.forms import bookkeeping

Axis = int | tuple[int, ...] | None


@bookkeeping
def reduced_axes(a: Array, axis: Axis) -> tuple[int, ...]:
    """The axes as non-negative numbers, in the order given."""
    rank = len(shape_of(a))
    if type(axis) is int and rank:
        return (axis % rank,)
    if axis is None or not rank:
        return tuple(range(rank))
    return tuple(int(i) % rank for i in (axis if isinstance(axis, tuple | list) else [axis]))


@bookkeeping
def reduced_count(a: Array, axis: Axis) -> int:
    """How many entries go into each entry of the result."""
    return math.prod([a.shape[i] for i in reduced_axes(a, axis)])


@bookkeeping
def _kept_shape(a: Array, axis: Axis) -> tuple[int, ...]:
    shape = list(a.shape)
    for i in reduced_axes(a, axis):
        shape[i] = 1
    return tuple(shape)


def keep_axes(reduced: Array, a: Array, axis: Axis) -> Array:
    """A reduction of `a`, or its cotangent, shaped to broadcast against `a`."""
    if not shape_of(reduced):
        return reduced
    if type(reduced) is np.ndarray:
        return reduced.reshape(_kept_shape(a, axis))
    return namespace(reduced).reshape(reduced, _kept_shape(a, axis))


def as_rows(a: Array, axis: Axis) -> Array:
    """A matrix with one row of the reduced entries for each entry of the result."""
    xp = namespace(a)
    order, moved, _ = _row_layout(a, axis)
    kept = moved[: len(moved) - len(reduced_axes(a, axis))]
    return xp.reshape(xp.permute_dims(a, order), (math.prod(kept), reduced_count(a, axis)))


def from_rows(rows: Array, a: Array, axis: Axis) -> Array:
    """The inverse of `as_rows`."""
    xp = namespace(rows)
    _, moved, inverse = _row_layout(a, axis)
    return xp.permute_dims(xp.reshape(rows, moved), inverse)


@bookkeeping
def _row_layout(a: Array, axis: Axis) -> tuple[tuple[int, ...], ...]:
    axes = reduced_axes(a, axis)
    order = tuple(i for i in range(a.ndim) if i not in axes) + axes
    return order, tuple(a.shape[i] for i in order), tuple(map(order.index, range(a.ndim)))


@bookkeeping
def counted_entries(a: Array, where: Any, skip_nan: bool = False) -> Array:
    """The mask, in the shape of `a`, of the entries that a reduction reads."""
    xp = namespace(a)
    mask = ~xp.isnan(a) if skip_nan else xp.ones(shape_of(a), dtype=bool)
    return mask if where is True else mask & xp.asarray(where, dtype=bool)


@bookkeeping
def as_weights(mask: Array, like: Array) -> Array:
    """Zeros and ones in the dtype of `like`, so that counting them does not widen a cotangent."""
    if hasattr(mask, "astype"):
        return mask.astype(like.dtype)
    return namespace(mask).astype(mask, like.dtype)


@bookkeeping
def winners_shares(
    a: Array, extreme: Array, axis: Axis, counted: Array = None, initial: Array = None
) -> Array:
    """Each entry's share of a maximum or minimum. Ties share evenly, and a counted NaN wins.

    Without ties the shares may be booleans.
    """
    xp = namespace(a)
    a, extreme = xp.asarray(a), keep_axes(extreme, a, axis)
    is_ordinary = xp is np and has_no_nan(extreme)
    wins = a == extreme if is_ordinary else (a == extreme) | xp.isnan(a)
    wins = wins if counted is None else wins & counted
    # Every entry of the result has a winner, so one count shows that none has two.
    if is_ordinary and initial is None and np.count_nonzero(wins) == np.size(extreme):
        return wins
    shares = as_weights(wins, a)
    ties = xp.sum(shares, axis=reduced_axes(a, axis), keepdims=True)
    if initial is not None:
        ties = ties + (extreme == xp.full((), initial, dtype=a.dtype))
    return shares / xp.where(ties == 0, 1, ties)
