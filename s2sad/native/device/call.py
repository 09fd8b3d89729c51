"""Run a chain on CuPy arrays: one kernel forward, one backward, and CuPy's own reductions."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad.native.arrays.access import broadcast_shapes
from s2sad.native.arrays.inputs import Kind, device_kind
from s2sad.native.arrays.reductions import EXTREMES, Ending, divided
from s2sad.native.arrays.trace import Trace
from s2sad.native.device.text import DeviceText, device_text
from s2sad.native.scalar.chain import Chain, Declined, Pullback
from s2sad.native.scalar.symbols import operand
from s2sad.native.scalar.terms import FLOAT64, DType
from s2sad_rules.arrays.cotangents import unbroadcast
from s2sad_rules.arrays.namespaces import shape_of


def current_device() -> tuple[Any, bool, int]:
    """What a compiled kernel belongs to: the library, the vendor and the device."""
    cupy = sys.modules["cupy"]
    return cupy, bool(cupy.cuda.runtime.is_hip), cupy.cuda.Device().id


class DeviceCall:
    """Serves inputs of these kinds, in any shapes, on one device."""

    def __init__(self, chain: Chain, kinds: Sequence[Kind]) -> None:
        self._cupy = sys.modules["cupy"]
        self._chain, self._trace = chain, Trace(chain, kinds)
        if self._trace.has_scalar_steps:
            raise Declined("a step on host scalars alone may raise, or give a Python number")
        if chain.reduction is None and all(step.rule.may_alias for step in chain.steps):
            raise Declined("the result may be a view of an input")
        self._dtypes = [kind.dtype for kind in kinds]
        value = self._trace.value
        text = device_text("s2sad_forward", self._dtypes, [(value.dtype, value.parts)])
        self._forward = self._compile(text)
        self._backward: dict[DType, Any] = {}

    def _compile(self, text: DeviceText) -> Any:
        return self._cupy.ElementwiseKernel(*text, return_tuple=True)

    def __call__(self, inputs: Sequence[Any]) -> tuple[Any, Pullback]:
        cupy, reduction = self._cupy, self._chain.reduction
        shape = broadcast_shapes(*map(shape_of, inputs))
        if not math.prod(shape):
            raise Declined("the inputs are empty")
        ending = Ending.of(reduction, shape, self._trace.value)
        (value,) = self._forward(*inputs)
        winners = None
        if reduction is not None:
            elements = value
            reduce = getattr(cupy, reduction.name)
            value = reduce(elements, axis=reduction.axis, keepdims=reduction.keepdims)
            if reduction.name in EXTREMES:
                # Not found again in the backward kernel, where rounding may differ.
                winners = (elements == value.reshape(ending.kept_shape)) | cupy.isnan(elements)
        return value, lambda cotangent: self._pull(inputs, ending, winners, cotangent)

    def _pull(
        self, inputs: Sequence[Any], ending: Ending, winners: Any, cotangent: Any
    ) -> tuple[Any, ...]:
        cupy, wrt = self._cupy, self._chain.wrt
        if not device_kind(cotangent).scalar and cotangent.ndim:
            cotangent = cupy.broadcast_to(cotangent, ending.result_shape).reshape(ending.kept_shape)
        if winners is not None:
            ties = cupy.sum(winners, axis=ending.axes, keepdims=True)
            cotangent = cupy.where(winners, cotangent / ties, 0)
        if not wrt:
            return ()
        backward = self._backward_for(device_kind(cotangent).dtype, ending.name == "mean")
        spread = backward(*inputs, np.float64(ending.count), cotangent)
        return tuple(unbroadcast(x, inputs[i]) for i, x in zip(wrt, spread, strict=True))

    def _backward_for(self, dtype: DType, is_mean: bool) -> Any:
        if dtype not in self._backward:
            count = len(self._dtypes)
            cotangent = operand(count + 1, dtype)
            if is_mean:
                cotangent = divided(cotangent, operand(count, FLOAT64), self._trace.value)
            dtypes = [self._dtypes[i] for i in self._chain.wrt]
            outputs = list(zip(dtypes, self._trace.gradients(cotangent), strict=True))
            text = device_text("s2sad_backward", [*self._dtypes, FLOAT64, dtype], outputs)
            self._backward[dtype] = self._compile(text)
        return self._backward[dtype]
