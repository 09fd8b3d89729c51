"""Lay terms over arrays: order and merge the axes, share them among threads, and run the C."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from s2sad.native.c_text import IDENTITIES, Sink, c_source
from s2sad.native.cache import load_library
from s2sad.native.chain import Declined
from s2sad.native.pool import run_parts
from s2sad.native.settings import thread_count
from s2sad.native.stages import is_library_call
from s2sad.native.symbols import part_dtype
from s2sad.native.terms import DType, Term, cast, in_order
from s2sad.native.toolchain import find_toolchain

Array = NDArray[Any]
Shape = tuple[int, ...]

_COMBINERS: dict[str, np.ufunc] = {"sum": np.add, "max": np.maximum, "min": np.minimum}

_CALL_COST = 12  # of a math function, in arithmetic operations
_WORK_PER_PART = 600_000  # operations that take about as long as waking a thread
_PARTS_PER_THREAD = 4
_CHEAP_COPY = 4096  # elements
_GAP = 16  # elements between the parts' copies, so that no two share a cache line


@dataclass(frozen=True)
class Output:
    """An array for a loop to fill. Along loop axes that it lacks, elements are combined."""

    parts: tuple[Term, ...]
    dtype: DType
    shape: Shape
    order: Sequence[int]  # its axes from the slowest in memory to the fastest
    axes: Sequence[int]  # the loop axis that each of its axes follows
    combine: str = "sum"


class _Axis(NamedTuple):
    extent: int
    strides: Shape  # of the inputs, then the outputs


def memory_order(array: Array) -> list[int]:
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


def _dense_strides(output: Output, itemsize: int) -> Shape:
    strides = [0] * len(output.shape)
    for axis in reversed(output.order):
        strides[axis] = itemsize
        itemsize *= output.shape[axis]
    return tuple(strides)


class _Destination:
    """The memory behind an output. Combining is done in double precision."""

    def __init__(self, output: Output, loop_size: int) -> None:
        self.output, self.size = output, math.prod(output.shape)
        self.stores = self.size == loop_size
        self.dtype = output.dtype if self.stores else np.result_type(output.dtype, np.float64)
        self.strides = _dense_strides(output, self.dtype.itemsize)
        self._final_strides = _dense_strides(output, output.dtype.itemsize)
        self.copies = 1

    def sink(self) -> Sink:
        if not self.stores:
            return Sink(self.output.parts, self.output.combine)
        return Sink(
            tuple(cast(part, part_dtype(self.dtype)) for part in self.output.parts), "store"
        )

    def _is_final(self) -> bool:
        return self.copies == 1 and self.dtype == self.output.dtype

    def _final(self) -> Array:
        return np.ndarray(self.output.shape, self.output.dtype, strides=self._final_strides)

    def allocate(self) -> Array:
        copies = (self.copies, self.size + _GAP)
        buffer = self._final() if self._is_final() else np.empty(copies, self.dtype)
        if not self.stores:
            buffer.fill(IDENTITIES[self.output.combine])
        return buffer

    def finish(self, buffer: Array) -> Array:
        if self._is_final():
            return buffer
        result = self._final()
        with np.errstate(all="ignore"):
            combined = buffer[0]
            for copy in buffer[1:]:
                _COMBINERS[self.output.combine](combined, copy, out=combined)
            result.ravel("K")[:] = combined[: self.size]
        return result


class Loop:
    """A compiled pass over `shape`, for inputs with the shapes, strides and dtypes of these."""

    def __init__(
        self, shape: Shape, inputs: Sequence[Array], outputs: Sequence[Output], widest: int
    ) -> None:
        size = math.prod(shape)
        self._destinations = [_Destination(output, size) for output in outputs]
        sinks = [destination.sink() for destination in self._destinations]
        axes = self._merged(self._axes(shape, inputs))
        split, self._bounds = self._share(axes, size * _cost(sinks))

        apart = [0] * len(inputs)
        for destination, stride in zip(
            self._destinations, axes[split].strides[len(inputs) :], strict=True
        ):
            destination.copies = 1 if stride else len(self._bounds) - 1
            apart.append(0 if stride else (destination.size + _GAP) * destination.dtype.itemsize)
        plan = [len(axes), split, *(axis.extent for axis in axes), *apart]
        plan += [stride for axis in axes for stride in axis.strides]
        self._plan = (ctypes.c_longlong * len(plan))(*plan)
        self._addresses = ctypes.c_void_p * len(apart)

        toolchain = find_toolchain()
        fixed = [stride == 0 for stride in axes[-1].strides]
        self._function = load_library(c_source(sinks, fixed, widest, toolchain), toolchain).run
        self._function.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_longlong] * 3

    def _axes(self, shape: Shape, inputs: Sequence[Array]) -> list[_Axis]:
        """The axes that have more than one index, the one with the shortest steps last."""
        layouts: list[tuple[Sequence[int], Shape, Shape]] = [
            (range(len(shape) - x.ndim, len(shape)), x.shape, x.strides) for x in inputs
        ]
        layouts += [(d.output.axes, d.output.shape, d.strides) for d in self._destinations]
        strides = [
            {axis: stride for axis, extent, stride in zip(*layout, strict=True) if extent > 1}
            for layout in layouts
        ]
        axes = [
            _Axis(extent, tuple(each.get(axis, 0) for each in strides))
            for axis, extent in enumerate(shape)
            if extent > 1
        ]
        axes.sort(key=lambda axis: -max(map(abs, axis.strides)))
        return axes or [_Axis(1, (0,) * len(layouts))]

    @staticmethod
    def _merged(axes: list[_Axis]) -> list[_Axis]:
        merged = axes[:1]
        for axis in axes[1:]:
            if merged[-1].strides == tuple(axis.extent * stride for stride in axis.strides):
                merged[-1] = _Axis(merged[-1].extent * axis.extent, axis.strides)
            else:
                merged.append(axis)
        return merged

    def _share(self, axes: list[_Axis], work: int) -> tuple[int, list[int]]:
        """The axis to cut into parts, and the cuts.

        Each part needs its own copy of an output that is combined along that axis.
        """
        threads = thread_count()
        parts = min(threads * _PARTS_PER_THREAD, work // _WORK_PER_PART) if threads > 1 else 1
        if parts <= 1:
            return 0, [0, axes[0].extent]

        def copied(axis: _Axis) -> int:
            pairs = zip(self._destinations[::-1], axis.strides[::-1], strict=False)
            return max(_CHEAP_COPY, sum(output.size for output, stride in pairs if not stride))

        split = min(range(len(axes)), key=lambda i: (-min(axes[i].extent, parts), copied(axes[i])))
        extent = axes[split].extent
        parts = min(parts, extent, parts if copied(axes[split]) == _CHEAP_COPY else threads)
        return split, [extent * part // parts for part in range(parts + 1)]

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        buffers = [destination.allocate() for destination in self._destinations]
        addresses = self._addresses(*[array.ctypes.data for array in (*inputs, *buffers)])
        bounds = self._bounds

        def run_part(part: int, keep_alive: object = (inputs, buffers)) -> bool:
            return bool(self._function(addresses, self._plan, part, bounds[part], bounds[part + 1]))

        if not run_parts(run_part, len(bounds) - 1):
            raise Declined("a value is outside the range that the kernel covers")
        return [d.finish(buffer) for d, buffer in zip(self._destinations, buffers, strict=True)]


def _cost(sinks: Sequence[Sink]) -> int:
    terms = in_order(part for sink in sinks for part in sink.parts)
    return sum(_CALL_COST if is_library_call(term) else 1 for term in terms)
