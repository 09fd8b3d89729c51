"""An `Operation` as a `torch.autograd.Function`. PyTorch's complex convention is s2sad's."""

from __future__ import annotations

import importlib
from typing import Any

import torch

from s2sad.api.bridges.operations import Bridged, Mapped, Operation, Pullback, Pushforward
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.table.forms import Function


@torch.compiler.disable  # type: ignore[untyped-decorator]
def call(function: Function, args: Any, kwargs: Any, jit: bool, like: Any) -> Any:
    operation = Bridged(function, args, kwargs, torch.is_tensor, jit, like)
    tensors = operation.take_inputs()
    if torch.is_grad_enabled():
        operation.wanted = tuple([i for i, tensor in enumerate(tensors) if tensor.requires_grad])
    return operation.nested(_Apply.apply(operation, *tensors))


class _Apply(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(operation: Operation, *tensors: Any) -> tuple[Any, ...]:
        return tuple(map(torch.from_dlpack, operation.run([_as_array(t) for t in tensors])))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.operation, *tensors = inputs
        ctx.count, ctx.are_floats = len(tensors), [_is_float(tensor) for tensor in output]
        ctx.mark_non_differentiable(*[tensor for tensor in output if not _is_float(tensor)])
        # Copies, because the caller may change the outputs in place.
        known = [*tensors, *[tensor.detach().clone() for tensor in filter(_is_float, output)]]
        ctx.save_for_backward(*known)
        ctx.save_for_forward(*known)

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        chosen = [i for i, is_needed in enumerate(ctx.needs_input_grad[1:]) if is_needed]
        given = [d for d, is_float in zip(cotangents, ctx.are_floats, strict=True) if is_float]
        found = _Apply.apply(Pullback(ctx.operation, ctx.count, chosen), *ctx.saved_tensors, *given)
        by_position = dict(zip(chosen, found, strict=True))
        return (None, *map(by_position.get, range(ctx.count)))

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
        known = ctx.saved_tensors
        chosen = [i for i, d in enumerate(tangents) if d is not None and _is_float(known[i])]
        operation = Pushforward(ctx.operation, ctx.count, chosen)
        found = iter(_Apply.apply(operation, *known, *[tangents[i] for i in chosen]))
        return tuple([next(found) if is_float else None for is_float in ctx.are_floats])

    @staticmethod
    def vmap(info: Any, in_dims: Any, operation: Operation, *tensors: Any) -> tuple[Any, Any]:
        outputs = _Apply.apply(Mapped(operation, in_dims[1:]), *tensors)
        return outputs, (0,) * len(outputs)


def _is_float(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def _as_array(tensor: Any) -> Array:
    if tensor.is_cpu:
        return tensor.numpy(force=True)
    if not tensor.is_cuda:
        raise TypeError(f"to_torch takes tensors on the CPU, CUDA or ROCm, not on {tensor.device}")
    plain = tensor.detach().resolve_conj().resolve_neg()
    return importlib.import_module("cupy").from_dlpack(plain)
