"""An `Operation` as a JAX primitive, which compiled code runs through a callback."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from s2sad.api.bridges.operations import Bridged, Mapped, Operation, Pullback, Pushforward, Spec
from s2sad_rules.table.forms import Function

_apply = Primitive("s2sad")
_apply.multiple_results = True


def call(function: Function, args: Any, kwargs: Any, jit: bool, like: Any) -> Any:
    operation = Bridged(function, args, kwargs, lambda leaf: isinstance(leaf, jax.Array), jit, like)
    return operation.nested(_apply.bind(*operation.take_inputs(), operation=operation))


def _run_now(*arrays: Any, operation: Operation) -> list[Any]:
    return [jnp.asarray(found) for found in operation.run([np.asarray(array) for array in arrays])]


def _result_types(*arrays: Any, operation: Operation) -> list[Any]:
    specs = operation.result_specs([Spec(array.shape, array.dtype) for array in arrays])
    return [jax.core.ShapedArray(shape, jax.dtypes.canonicalize_dtype(t)) for shape, t in specs]


def _run_later(*arrays: Any, operation: Operation) -> Any:
    types = _result_types(*arrays, operation=operation)

    def callback(*values: Any) -> list[np.ndarray]:
        found = operation.run([np.asarray(value) for value in values])
        return [a.astype(t.dtype, copy=False) for a, t in zip(found, types, strict=True)]

    return jax.pure_callback(callback, types, *arrays)


def _is_float(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jnp.inexact))


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, operation: Operation) -> Any:
    are_moving = [type(d) is not ad.Zero and _is_float(d) for d in tangents]
    chosen = [position for position, is_moving in enumerate(are_moving) if is_moving]
    operation.wanted = tuple(chosen)
    outputs = _apply.bind(*primals, operation=operation)
    known = [*primals, *map(jax.lax.stop_gradient, filter(_is_float, outputs))]
    zeros = [ad.Zero(jax.typeof(output).to_tangent_aval()) for output in outputs]
    if not chosen:
        return outputs, zeros
    pushforward = Pushforward(operation, len(primals), chosen)
    found = iter(_apply.bind(*known, *[tangents[i] for i in chosen], operation=pushforward))
    return outputs, [
        next(found) if _is_float(y) else zero for y, zero in zip(outputs, zeros, strict=True)
    ]


def _transpose(cotangents: Sequence[Any], *arrays: Any, operation: Operation) -> list[Any]:
    """JAX's cotangents are the conjugates of s2sad's."""
    linear = [position for position, array in enumerate(arrays) if ad.is_undefined_primal(array)]
    given = [jnp.conj(ad.instantiate_zeros(cotangent)) for cotangent in cotangents]
    if isinstance(operation, Pushforward):
        start = len(arrays) - len(operation.chosen)
        known, chosen = arrays[:start], [operation.chosen[i - start] for i in linear]
        pullback = Pullback(operation.parent, operation.count, chosen)
    else:  # a linear map is its own derivative, anywhere
        point = [
            jnp.ones(x.aval.shape, x.aval.dtype) if i in linear else x for i, x in enumerate(arrays)
        ]
        known = (*point, *_apply.bind(*point, operation=operation))
        pullback = Pullback(operation, len(arrays), linear)
    found = dict(zip(linear, _apply.bind(*known, *given, operation=pullback), strict=True))
    return [jnp.conj(found[i]) if i in found else None for i in range(len(arrays))]


def _batch(arrays: Sequence[Any], axes: Sequence[Any], *, operation: Operation) -> Any:
    outputs = _apply.bind(*arrays, operation=Mapped(operation, axes))
    return outputs, [0] * len(outputs)


_apply.def_impl(_run_now)
_apply.def_abstract_eval(_result_types)
mlir.register_lowering(_apply, mlir.lower_fun(_run_later, multiple_results=True))
ad.primitive_jvps[_apply] = _jvp
ad.primitive_transposes[_apply] = _transpose
batching.primitive_batchers[_apply] = _batch
