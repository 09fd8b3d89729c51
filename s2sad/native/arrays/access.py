"""Which element of a buffer each position of a loop stands for: views, broadcasts and gathers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np

from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.terms import DType

Shape = tuple[int, ...]


@dataclass(eq=False)
class Buffer:
    """The memory of an array. Without `strides`, the first pass that writes it lays it out."""

    shape: Shape
    dtype: DType
    strides: Shape | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def dense_strides(self, order: Sequence[int]) -> Shape:
        """`order` has the axes from the slowest in memory to the fastest."""
        strides, step = [0] * len(self.shape), self.dtype.itemsize
        for axis in reversed(order):
            strides[axis] = step
            step *= self.shape[axis]
        return tuple(strides)

    def whole(self) -> Access:
        moves = tuple(Move(axis, 1) if n > 1 else None for axis, n in enumerate(self.shape))
        return Access(self, (0,) * len(self.shape), self.shape, moves)


class Move(NamedTuple):
    """A step of one in a loop is `step` along this axis of the buffer."""

    axis: int
    step: int


class Lookup(NamedTuple):
    """A move that is made as often as `times` says. The driver checks that against `extent`."""

    move: Move | None
    times: Access
    extent: int

    def rearranged(self, shape: Shape, sources: Sequence[int | None]) -> Lookup:
        return self._replace(times=self.times.rearranged(shape, sources))


@dataclass(frozen=True)
class Access:
    buffer: Buffer
    origin: Shape
    shape: Shape
    moves: tuple[Move | None, ...]
    lookups: tuple[Lookup, ...] = ()

    @property
    def spanned(self) -> set[int]:
        """The axes along which the element can change."""
        own = {axis for axis, move in enumerate(self.moves) if move}
        return own.union(*(lookup.times.spanned for lookup in self.lookups))

    @property
    def repeats(self) -> bool:
        """Do whole axes lead to the same element?"""
        return len(self.spanned) < sum(extent > 1 for extent in self.shape)

    @property
    def is_one_to_one(self) -> bool:
        return not (self.lookups or self.repeats) and math.prod(self.shape) == self.buffer.size

    def byte_strides(self, strides: Shape) -> Shape:
        return tuple([move.step * strides[move.axis] if move else 0 for move in self.moves])

    def byte_start(self, strides: Shape) -> int:
        return sum(start * stride for start, stride in zip(self.origin, strides, strict=True))

    def rearranged(self, shape: Shape, sources: Sequence[int | None]) -> Access:
        """Each new axis follows one of the old ones, or none."""
        moves = tuple(None if source is None else self.moves[source] for source in sources)
        lookups = tuple(lookup.rearranged(shape, sources) for lookup in self.lookups)
        return Access(self.buffer, self.origin, shape, moves, lookups)

    def broadcast(self, shape: Shape) -> Access:
        if shape == self.shape:
            return self
        if broadcast_shapes(self.shape, shape) != shape:
            raise Declined("the shapes do not broadcast")
        added = len(shape) - len(self.shape)
        return self.rearranged(shape, [None] * added + list(range(len(self.shape))))

    def indexed(self, parts: Sequence[Part]) -> Access:
        """NumPy's indexing, of an access that has no lookups yet."""
        origin = list(self.origin)
        axes: list[tuple[int, Move | None]] = []
        arrays: list[Lookup] = []
        picks: list[tuple[int, int]] = []  # for integers and arrays: the place, and axes before it
        sources = iter(zip(self.shape, self.moves, strict=True))
        for place, part in spelled_out(parts, len(self.shape)):
            if part is None:
                axes.append((1, None))
                continue
            (extent, move), start = next(sources), 0
            if isinstance(part, slice):
                chosen = range(extent)[part]
                start, count = chosen.start, len(chosen)
                scaled = Move(move.axis, move.step * chosen.step) if move and count > 1 else None
                axes.append((count, scaled))
            else:
                picks.append((place, len(axes)))
                if isinstance(part, Access):
                    arrays.append(Lookup(move, part, extent))
                else:
                    start = range(extent)[part]
            if move:
                origin[move.axis] += start * move.step

        block = broadcast_shapes(*(lookup.times.shape for lookup in arrays))
        are_adjacent = bool(picks) and picks[-1][0] - picks[0][0] == len(picks) - 1
        before = picks[0][1] if are_adjacent else 0
        axes[before:before] = [(extent, None) for extent in block]
        shape = tuple(extent for extent, _ in axes)
        places = [a - before if 0 <= a - before < len(block) else None for a in range(len(axes))]
        lookups = tuple(
            Lookup(move, times.broadcast(block).rearranged(shape, places), extent)
            for move, times, extent in arrays
        )
        return Access(self.buffer, tuple(origin), shape, tuple(m for _, m in axes), lookups)

    def into(self, buffer: Buffer) -> Access:
        """The same elements of another buffer of the same shape."""
        return replace(self, buffer=buffer)


Part = Access | int | slice | EllipsisType | None


def spelled_out(parts: Sequence[Any], rank: int) -> list[tuple[int, Any]]:
    """Each part with its place, and whole slices for the ellipsis, be it written or implied."""
    if not any(part is ... for part in parts):
        parts = [*parts, ...]
    missing = rank - sum(part is not None and part is not ... for part in parts)
    if missing < 0 or sum(part is ... for part in parts) > 1:
        raise Declined("the index does not fit the array")
    return [
        (place, each)
        for place, part in enumerate(parts)
        for each in ([slice(None)] * missing if part is ... else [part])
    ]


def broadcast_shapes(*shapes: Shape) -> Shape:
    distinct = set(shapes) - {()}
    if len(distinct) < 2:
        return next(iter(distinct), ())
    try:
        return np.broadcast_shapes(*distinct)
    except ValueError as error:
        raise Declined("the shapes do not broadcast") from error
