"""An `Operation` as a PyTensor `Op`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_grad
from pytensor.graph import Apply, Op, Variable

from s2sad.api.bridges.operations import Bridged, Operation, Pullback, Pushforward, Spec
from s2sad_rules.table.forms import Function


def call(function: Function, args: Any, kwargs: Any, jit: bool, like: Any) -> Any:
    operation = Bridged(function, args, kwargs, lambda leaf: isinstance(leaf, Variable), jit, like)
    return operation.nested(_applied(operation, operation.take_inputs()))


def _applied(operation: Operation, inputs: Sequence[Any]) -> list[Any]:
    return S2sadOp(operation)(*inputs, return_list=True)  # type: ignore[no-any-return]


class S2sadOp(Op):  # type: ignore[misc]
    def __init__(self, operation: Operation) -> None:
        self.operation = operation

    def make_node(self, *inputs: Any) -> Any:
        tensors = [pt.as_tensor_variable(given) for given in inputs]
        specs = self.operation.result_specs([Spec(x.type.shape, x.dtype) for x in tensors])
        if isinstance(self.operation, Bridged) and not all(map(_fixes_shapes, tensors)):
            specs = [Spec((None,) * len(shape), dtype) for shape, dtype in specs]
        outputs = [pt.tensor(dtype=np.dtype(dtype).name, shape=shape) for shape, dtype in specs]
        return Apply(self, tensors, outputs)

    def perform(self, node: Any, inputs: Sequence[Any], storage: Sequence[list[Any]]) -> None:
        found = self.operation.run([np.asarray(array) for array in inputs])
        for cell, array, output in zip(storage, found, node.outputs, strict=True):
            cell[0] = array.astype(output.dtype, copy=False)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        chosen = [position for position, given in enumerate(inputs) if _is_float(given)]
        self.operation.wanted = tuple(chosen)
        given = [_or_zeros(d, y) for d, y in zip(cotangents, outputs, strict=True) if _is_float(y)]
        pullback = Pullback(self.operation, len(inputs), chosen)
        found = iter(_applied(pullback, [*_known(inputs, outputs), *given]))
        return [next(found) if _is_float(x) else DisconnectedType()() for x in inputs]

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[_is_float(x) and _is_float(y) for y in node.outputs] for x in node.inputs]

    def pushforward(self, inputs: Any, outputs: Any, tangents: Any) -> list[Any]:
        chosen = [position for position, given in enumerate(inputs) if _is_float(given)]
        given = [_or_zeros(tangents[position], inputs[position]) for position in chosen]
        pushforward = Pushforward(self.operation, len(inputs), chosen)
        found = iter(_applied(pushforward, [*_known(inputs, outputs), *given]))
        return [next(found) if _is_float(y) else DisconnectedType()() for y in outputs]


def _is_float(variable: Any) -> bool:
    return np.dtype(variable.dtype).kind in "fc"


def _fixes_shapes(variable: Any) -> bool:
    """An integer may be a length, so its type alone does not settle the result's."""
    return None not in variable.type.shape and _is_float(variable)


def _known(inputs: Any, outputs: Any) -> list[Any]:
    return [*inputs, *map(disconnected_grad, filter(_is_float, outputs))]


def _or_zeros(direction: Any, like: Any) -> Any:
    return like.zeros_like() if isinstance(direction.type, DisconnectedType) else direction
