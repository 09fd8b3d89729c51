"""Run a graph on NumPy arrays. A `HostCall` serves one set of dtypes, shapes and strides."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any

import numpy as np
from numpy.typing import NDArray

from s2sad.native.arrays.access import Buffer
from s2sad.native.arrays.composites import evaluate
from s2sad.native.arrays.graph import Graph
from s2sad.native.arrays.inputs import host_array, is_in_c_order, kind_of
from s2sad.native.arrays.lowering import Lowering
from s2sad.native.arrays.stand_ins import Array, Arrays
from s2sad.native.arrays.trace import declining
from s2sad.native.host.program import Home, PassProgram
from s2sad.native.scalar.chain import Declined, Pullback
from s2sad.native.scalar.terms import FLOAT64

Maker = Callable[[], NDArray[Any]]

_OUT_OF_RANGE = "a value is outside the range that the kernel covers"


class HostCall:
    """`plain_value` gives the result as NumPy would, to learn its memory order if that is in doubt.

    A real scalar comes with its gradients, for a cotangent of 1, since that lets the forward and
    backward passes merge. For any other result the pullback is a program of its own.
    """

    def __init__(
        self, graph: Graph, inputs: Sequence[Any], once: bool, plain_value: Callable[[], Any]
    ) -> None:
        given = [host_array(x) for x in inputs]
        if not all(x.size for x in given):
            raise Declined("an array is empty")
        self._once = once
        self._scalars = [(i, x.dtype) for i, x in enumerate(given) if x is not inputs[i]]
        buffers = [Buffer(x.shape, x.dtype, x.strides) for x in given]
        # What may vary can be an integer this time, as a sum's first 0 is. Its gradient is zero.
        active = [i for i in graph.wrt if given[i].dtype.kind in "fc"]
        self._varying = [
            buffers[i] if i in active else replace(buffers[i], dtype=FLOAT64) for i in graph.wrt
        ]
        stand_ins = [
            Array(buffer.whole(), buffer.dtype, i in active, kind_of(inputs[i]).weak)
            for i, buffer in enumerate(buffers)
        ]
        arrays = Arrays()
        with declining():
            self._lowering = Lowering(arrays, evaluate(arrays, graph.nodes, stand_ins, inputs))
            passes = self._lowering.forward()
        self._numbers = tuple(arrays.numbers.values())
        self._fixed = [*buffers, *arrays.numbers]

        result = self._result = self._lowering.result.access.buffer
        order = list(range(len(result.shape)))
        is_doubtful = arrays.is_reordered or not all(map(is_in_c_order, given))
        if is_doubtful and sum(extent > 1 for extent in result.shape) > 1:
            order = _memory_order(plain_value().strides)
        self._gives_scalar = not result.shape and not graph.gives_array
        self._is_eager = not result.shape and result.dtype.kind == "f"
        outputs = [result]
        self._make_value, self._makers = _maker(result, order), []
        if self._is_eager:
            backward, gradients = self._lowering.backward(None, self._varying)
            passes, outputs = passes + backward, outputs + gradients
            self._makers = self._gradient_makers(gradients)
        self._homes = {b: Home(i) for i, b in enumerate([*self._fixed, *outputs], 1)}
        self._forward = PassProgram(passes, self._homes, 1, self._lowering.widest)
        self._backward: dict[Any, tuple[PassProgram, list[Maker]]] = {}
        self._has_scalar_gradients = not all(buffer.shape for buffer in self._varying)

    def _gradient_makers(self, gradients: list[Buffer]) -> list[Maker]:
        orders = [_memory_order(buffer.strides or ()) for buffer in self._varying]
        return list(map(_maker, gradients, orders))

    def __call__(self, inputs: Sequence[Any]) -> tuple[Any, Pullback]:
        if self._scalars:
            inputs = self._as_arrays(inputs)
        arena, value = self._forward.new_arena(), self._make_value()
        gradients = (*map(call, self._makers),)
        if not self._forward.run((arena, *inputs, *self._numbers, value, *gradients)):
            raise Declined(_OUT_OF_RANGE)
        if self._is_eager:
            pullback = partial(self._scale, gradients)
        else:
            pullback = partial(self._pull, arena, inputs)
        return value[()] if self._gives_scalar else value, pullback

    def _as_arrays(self, inputs: Sequence[Any]) -> list[Any]:
        arrays = list(inputs)
        try:
            for position, dtype in self._scalars:
                arrays[position] = np.array(inputs[position], dtype)
        except OverflowError as error:
            raise Declined("an integer is too large") from error
        return arrays

    def _scale(self, gradients: Sequence[Any], cotangent: Any) -> tuple[Any, ...]:
        factor = cotangent if isinstance(cotangent, float) else host_array(cotangent).real.item()
        if not math.isfinite(factor):  # what was not selected must still get zero
            raise Declined("the cotangent is not finite")
        if factor != 1 or not self._once:
            gradients = [_scaled(gradient, float(factor), self._once) for gradient in gradients]
        return self._unwrapped(gradients)

    def _pull(self, saved: NDArray[Any], inputs: Sequence[Any], cotangent: Any) -> tuple[Any, ...]:
        seed = cotangent if type(cotangent) is np.ndarray else host_array(cotangent)
        key = (seed.dtype, seed.shape, seed.strides)
        if not (found := self._backward.get(key)):
            found = self._backward[key] = self._backward_for(host_array(seed))
        program, makers = found
        arena, gradients = program.new_arena(), (*map(call, makers),)
        if not program.run((saved, arena, *inputs, *self._numbers, seed, *gradients)):
            raise Declined(_OUT_OF_RANGE)
        return self._unwrapped(gradients)

    def _backward_for(self, seed: NDArray[Any]) -> tuple[PassProgram, list[Maker]]:
        with declining():
            shape = self._result.shape
            buffer = Buffer(shape, seed.dtype, np.broadcast_to(seed, shape).strides)
        passes, gradients = self._lowering.backward(buffer, self._varying)
        makers = self._gradient_makers(gradients)
        homes = {saved: home for saved, home in self._homes.items() if home.array == 0}
        homes |= {b: Home(i) for i, b in enumerate([*self._fixed, buffer, *gradients], 2)}
        return PassProgram(passes, homes, 2, self._lowering.widest), makers

    def _unwrapped(self, gradients: Sequence[Any]) -> tuple[Any, ...]:
        if self._has_scalar_gradients:
            return tuple([gradient if gradient.ndim else gradient[()] for gradient in gradients])
        return tuple(gradients)


def _memory_order(strides: Sequence[int]) -> list[int]:
    """The axes from the slowest to the fastest."""
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))


def _maker(buffer: Buffer, order: list[int]) -> Maker:
    """Lay out a buffer that the caller gets, and say how to allocate it."""
    buffer.strides = buffer.dense_strides(order)
    if order == sorted(order):
        return partial(np.empty, buffer.shape, buffer.dtype)
    return lambda: np.ndarray(buffer.shape, buffer.dtype, strides=buffer.strides)


def _scaled(gradient: NDArray[Any], factor: float, in_place: bool) -> NDArray[Any]:
    if factor == 0:  # even where the gradient is not finite
        return np.zeros_like(gradient)
    result = gradient if in_place else np.empty_like(gradient)
    with np.errstate(all="ignore"):
        # Part by part: a complex product would spread an infinity from one to the other.
        np.multiply(_as_real(gradient), factor, out=_as_real(result))
    return result


def _as_real(array: NDArray[Any]) -> NDArray[Any]:
    return array.ravel("K").view(array.real.dtype)
