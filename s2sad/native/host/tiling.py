"""Choose how to walk a pass: the order of its axes, the shape of a tile, and the threads' shares.

The choice is data for the driver, so it can follow the sizes without changing any text. Costs are
rough cycles per element.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from s2sad.native.arrays.access import Access, Buffer, Shape
from s2sad.native.arrays.passes import Pass
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.terms import is_library_call

MOST_AXES = 8  # as in driver.c

_CACHE_LINE = 64
_CACHE_BYTES = 1 << 19
_CYCLES_PER_PART = 250_000  # several times what it takes to start a thread
_PARTS_PER_THREAD = 4
_CYCLES_PER_COPIED_BYTE = 0.15


class Axis(NamedTuple):
    extent: int
    strides: dict[Access, int]  # in bytes, for operands and for their indices
    block: int = 1  # how much of it a tile covers

    @property
    def trips(self) -> int:
        return -(-self.extent // self.block)


@dataclass
class Tiling:
    """A tile is `axes[row].block` rows of `axes[column].block` elements."""

    axes: list[Axis]
    row: int
    column: int
    cost: float
    split: int = 0
    parts: int = 1
    waves: int = 1  # parts this far apart may run at once
    copied: set[Buffer] = field(default_factory=set)  # each part but the first has its own

    def looks_ahead(self, access: Access) -> bool:
        """Are short rows of a large array picked by one index, from tile to tile?"""
        if len(access.lookups) != 1 or access.buffer.nbytes <= _CACHE_BYTES:
            return False
        row, column = self.axes[self.row], self.axes[self.column]
        is_dense = column.strides[access] == access.buffer.dtype.itemsize
        is_by_row = not column.strides[access.lookups[0].times] and not row.strides[access]
        return is_dense and is_by_row and row is self.axes[-1]


def tiling_of(each: Pass, lanes: int, threads: int) -> Tiling:
    """It also lays out the buffers that the pass is the first to write."""
    written = dict.fromkeys(sink.target for sink in each.sinks)
    operands = [*dict.fromkeys(each.sources[load.value[0]] for load in each.loads), *written]
    free = {access.buffer: access for access in written if access.buffer.strides is None}
    work = sum(12 if is_library_call(term) else 0.5 for term in each.terms) / lanes
    long = [axis for axis, extent in enumerate(each.shape) if extent > 1]
    settled = [access for access in operands if access.buffer not in free]
    long.sort(key=lambda axis: -_reach(settled, axis))
    orders = [[*(a for a in long if a != last), last] for last in reversed(long)] or [[]]

    candidates = []
    for order in orders if free else orders[:1]:
        strides = {buffer: _following(access, order) for buffer, access in free.items()}
        axes = _merged(_axes(each.shape, order, operands, strides))
        candidates += [(tiling, strides) for tiling in _tilings(axes, operands, written, work)]
    best, strides = min(candidates, key=lambda candidate: candidate[0].cost)
    if len(best.axes) > MOST_AXES:
        raise Declined("a loop has too many axes")
    for buffer in free:
        buffer.strides = strides[buffer]
    _share(best, list(written), best.cost * math.prod(each.shape), threads)
    return best


def _reach(operands: Sequence[Access], axis: int) -> int:
    """How far a step along an axis goes in memory."""
    accesses = [*operands, *(lookup.times for access in operands for lookup in access.lookups)]
    direct = (abs(a.byte_strides(a.buffer.strides or ())[axis]) for a in accesses)
    jumps = (a.buffer.nbytes for a in operands for lookup in a.lookups if lookup.times.moves[axis])
    return max([0, *direct, *jumps])


def _following(access: Access, order: Sequence[int]) -> Shape:
    """Strides for the buffer that agree with this order of the loop's axes."""
    moved = [move.axis for axis in order if (move := access.moves[axis])]
    others = [axis for axis in range(len(access.buffer.shape)) if axis not in moved]
    return access.buffer.dense_strides(others + moved)


def _axes(
    shape: Shape, order: Sequence[int], operands: Sequence[Access], laid: dict[Buffer, Shape]
) -> list[Axis]:
    accesses = [*operands, *(lookup.times for access in operands for lookup in access.lookups)]
    strides = {a: a.byte_strides(a.buffer.strides or laid.get(a.buffer, ())) for a in accesses}
    axes = [Axis(shape[axis], {a: each[axis] for a, each in strides.items()}) for axis in order]
    return axes or [Axis(1, dict.fromkeys(accesses, 0))]


def _merged(axes: list[Axis]) -> list[Axis]:
    merged = axes[:1]
    for axis in axes[1:]:
        if all(merged[-1].strides[a] == axis.extent * step for a, step in axis.strides.items()):
            merged[-1] = Axis(merged[-1].extent * axis.extent, axis.strides)
        else:
            merged.append(axis)
    return merged


def _tilings(
    axes: list[Axis], operands: Sequence[Access], written: dict[Access, None], work: float
) -> Iterator[Tiling]:
    """For each choice of the tile's two axes and of the loop that is innermost."""
    tile = 512 if len(operands) <= 6 else 256 if len(operands) <= 24 else 64
    axes = [Axis(1, dict.fromkeys(axes[0].strides, 0)), *axes]
    places = range(len(axes) - 1, 0, -1)
    for column in places:
        columns = min(axes[column].extent, tile)
        rows = [row for row in places if row != column and 2 * columns <= tile] or [0]
        for row in rows:
            blocked = list(axes)
            blocked[column] = axes[column]._replace(block=columns)
            blocked[row] = axes[row]._replace(block=_rows(axes[row].extent, columns, tile))
            count = blocked[row].block * columns
            for last in [place for place in places if blocked[place].trips > 1] or [column]:
                walk = (blocked[row], blocked[column], blocked[last])
                cost = sum(_cost(access, *walk, access in written) for access in operands)
                cost += (40 + 15 * len(operands)) / count + work * (count + -count % 8) / count
                order = [*(place for place in range(len(axes)) if place != last), last]
                nest = [blocked[place] for place in order]
                yield Tiling(nest, order.index(row), order.index(column), cost)


def _rows(extent: int, columns: int, tile: int) -> int:
    """As many as fit, in a number that makes whole vectors if that wastes few."""
    rows, unit = tile // columns, 16 // math.gcd(16, columns)
    return min(extent, rows - rows % unit if rows >= unit else rows)


def _cost(access: Access, row: Axis, column: Axis, last: Axis, is_written: bool) -> float:
    step, size = column.strides[access], access.buffer.dtype.itemsize
    is_large = access.buffer.nbytes > _CACHE_BYTES
    indices = [lookup.times for lookup in access.lookups]
    if any(column.strides[index] for index in indices):
        return 2.0 + 2 * is_large
    is_plain = not indices and access.buffer.dtype.kind != "c"
    if is_plain and step == size and (row.block == 1 or row.strides[access] == column.block * size):
        cost = 0.05
    elif step in (0, size):
        cost = 0.2 + (15 if is_written and not step else 5) / column.block
    else:
        cost = 1 + 3 / column.block + is_written
    if abs(step) >= _CACHE_LINE:  # the rest of each line is wasted, unless it is used soon
        near = [axis for axis in (row, last) if 0 < abs(axis.strides[access]) < _CACHE_LINE]
        cost += (1 if near else 4) * is_large + (abs(step) >= 2048)
    if last.strides[access] == 0 and not indices:  # the tile is kept from trip to trip
        return cost / last.trips
    is_jumpy = abs(last.strides[access]) * last.block > 2 * size * row.block * column.block
    return cost + 0.05 * (is_large and is_jumpy)


def _share(tiling: Tiling, targets: list[Access], cycles: float, threads: int) -> None:
    """Cut the axis along which the parts need the least private memory."""
    most = min(threads * _PARTS_PER_THREAD, int(cycles / _CYCLES_PER_PART))
    if threads == 1 or most < 2:
        return
    best = cycles
    for split, axis in enumerate(tiling.axes):
        parts, waves, copied = min(most, axis.trips), 1, set()
        for buffer in dict.fromkeys(target.buffer for target in targets):
            writers = [target for target in targets if target.buffer is buffer]
            if len(writers) == 1 and axis.strides[writers[0]]:  # each part has its own elements
                continue
            if parts >= 4 and _meet_only_neighbours(writers, tiling.axes, axis, parts):
                waves = 2
            else:
                copied.add(buffer)
        copying = _CYCLES_PER_COPIED_BYTE * sum(buffer.nbytes for buffer in copied)
        if copying * parts > cycles / 50:
            parts = min(parts, threads, max(1, int(math.sqrt(cycles / copying))))
        rounds = waves * math.ceil(parts / waves / threads)
        time = cycles * rounds / parts * (1 + 0.02 * split) + copying * (parts - 1)
        if parts > 1 and time < best:
            best = time
            tiling.split, tiling.parts, tiling.waves, tiling.copied = split, parts, waves, copied


def _meet_only_neighbours(writers: list[Access], axes: list[Axis], split: Axis, parts: int) -> bool:
    """Shifted views of one array, as in a stencil, overlap only where two parts join."""
    step = split.strides[writers[0]]
    if any(writer.lookups or split.strides[writer] != step for writer in writers):
        return False
    ends = []
    for writer, sign in itertools.product(writers, (min, max)):
        others = (axis for axis in axes if axis is not split)
        across = sum(sign(0, (axis.extent - 1) * axis.strides[writer]) for axis in others)
        ends.append(writer.byte_start(writer.buffer.strides or ()) + across)
    return max(ends) - min(ends) < abs(step) * split.block * (split.trips // parts)
