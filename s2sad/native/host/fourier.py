"""NumPy's complex transforms, called strip by strip so that they stay in cache and use threads."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray

from s2sad.native.arrays.graph import Fourier
from s2sad.native.arrays.inputs import host_array
from s2sad.native.arrays.trace import declining
from s2sad.native.host.settings import thread_count
from s2sad.native.host.threads import in_threads
from s2sad.native.scalar.chain import Declined, Pullback
from s2sad_rules.families.numpy.fft import opposite

Array = NDArray[Any]

_LEAST_SIZE = 1 << 15  # smaller arrays are in cache as they are
_STRIP = 1 << 14  # elements
_STRIPS_PER_THREAD = 4


class FourierCall:
    def __init__(self, node: Fourier, x: Any) -> None:
        x = host_array(x)
        if x.size < _LEAST_SIZE or x.ndim < 2 or not x.flags.c_contiguous:
            raise Declined("NumPy's own call suits this transform")
        with declining():
            axes = normalize_axis_tuple(range(x.ndim) if node.axes is None else node.axes, x.ndim)
        self._node, self._axes, self._threads = node, sorted(axes), thread_count()

    def __call__(self, inputs: Sequence[Any]) -> tuple[Any, Pullback]:
        (x,), node = inputs, self._node
        shape, is_real = x.shape, x.dtype.kind != "c"

        def pullback(cotangent: Any) -> tuple[Any, ...]:
            seed = np.broadcast_to(host_array(cotangent), shape)
            back = self._transform(seed, not node.is_inverse, opposite(node.norm))
            return (back.real if is_real else back,)

        return self._transform(x, node.is_inverse, node.norm), pullback

    def _transform(self, x: Array, is_inverse: bool, norm: Any) -> Array:
        function = functools.partial(np.fft.ifft if is_inverse else np.fft.fft, norm=norm)
        result = np.empty(x.shape, np.result_type(x, 1j))
        for axis in reversed(self._axes):
            shape = (-1, x.shape[axis], result[(0,) * (axis + 1)].size)
            source, target, x = x.reshape(shape), result.reshape(shape), result
            work = functools.partial(_transform_strip, function, source, target)
            strips = _strips(*target.shape)
            in_threads(work, strips, min(self._threads, len(strips) // _STRIPS_PER_THREAD))
        return result


def _strips(count: int, length: int, width: int) -> list[tuple[slice, ...]]:
    columns = min(width, max(8, _STRIP // length))
    planes = max(1, _STRIP // (length * columns))
    return [
        (slice(plane, plane + planes), slice(None), slice(column, column + columns))
        for plane in range(0, count, planes)
        for column in range(0, width, columns)
    ]


def _transform_strip(function: Any, source: Array, target: Array, strip: Any) -> None:
    if target.shape[2] == 1:
        function(source[strip], axis=1, out=target[strip])
    else:
        target[strip] = function(source[strip].copy(), axis=1)
