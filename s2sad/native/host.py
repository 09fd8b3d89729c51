"""Run a chain on NumPy arrays. A `HostCall` serves one set of dtypes, shapes and strides."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2sad.native.chain import Chain, Declined, Pullback
from s2sad.native.inputs import broadcast_shape, host_array, kind_of
from s2sad.native.loops import Array, Loop, Output, memory_order
from s2sad.native.reductions import EXTREMES, Ending, attains, divided, if_attained
from s2sad.native.symbols import Symbol, operand
from s2sad.native.terms import FLOAT64, cast, constant
from s2sad.native.trace import Trace


class HostCall:
    def __init__(
        self, chain: Chain, fallback: Callable[..., Any], inputs: Sequence[Any], once: bool
    ) -> None:
        arrays = [host_array(x) for x in inputs]
        self._once = once
        self._sample = _sample_value(fallback, inputs)
        self._trace = _matching_trace(chain, inputs, np.result_type(self._sample))
        self._shape = broadcast_shape(arrays)
        self._ending = Ending.of(chain.reduction, self._shape, self._trace.value)
        # Every pass has the same lanes, or a maximum found in one might not be found in the next.
        self._widest = max([4, *(term.dtype.itemsize for term in self._trace.array_terms())])
        self._count = np.array(float(self._ending.count))
        self._in_one_pass = (
            self._ending.name in ("sum", "mean")
            and len(self._ending.axes) == len(self._shape)
            and self._trace.value.dtype.kind == "f"
        )
        outputs = [self._value_output()]
        if self._in_one_pass:
            unit = Symbol((constant(1, self._trace.value.dtype),))
            outputs += self._gradient_outputs(arrays, unit)
        self._forward = Loop(self._shape, [*arrays, self._count], outputs, self._widest)
        self._backward: dict[Any, Loop] = {}
        self._tie_counter: Loop | None = None

    def __call__(self, inputs: Sequence[Any]) -> tuple[Any, Pullback]:
        arrays = [np.asarray(x) for x in inputs]
        value, *unit_gradients = self._forward.run([*arrays, self._count])
        if self._ending.name == "mean":
            value /= self._ending.count
        extreme = value.copy() if self._ending.name in EXTREMES else None

        def pullback(cotangent: Any) -> tuple[Any, ...]:
            seed = host_array(cotangent)
            factor = float(seed.real.item()) if self._in_one_pass else math.nan
            if factor == 1 and self._once:
                gradients = unit_gradients
            elif factor and math.isfinite(factor):
                gradients = _scaled(unit_gradients, factor, in_place=self._once)
            else:  # scaling cannot make a zero of an infinity, nor keep one from a NaN
                gradients = self._pull(arrays, seed, extreme)
            return tuple([gradient if gradient.ndim else gradient[()] for gradient in gradients])

        return self._like_sample(value), pullback

    def _like_sample(self, value: Array) -> Any:
        if isinstance(self._sample, np.ndarray):
            return value
        return value[()] if isinstance(self._sample, np.generic) else value.item()

    def _value_output(self) -> Output:
        ending, value = self._ending, self._trace.value
        order = memory_order(np.asarray(self._sample))
        combine = ending.name if ending.name in EXTREMES else "sum"
        return Output(
            value.parts, value.dtype, ending.result_shape, order, ending.result_axes, combine
        )

    def _gradient_outputs(self, arrays: Sequence[Array], cotangent: Symbol) -> list[Output]:
        """The operand after the inputs is a count: of a mean's elements, or of ties."""
        trace, rank = self._trace, len(self._shape)
        if self._ending.name in ("mean", *EXTREMES):
            cotangent = divided(cotangent, operand(len(arrays), FLOAT64), trace.value)
        if self._ending.name in EXTREMES:
            extreme = operand(len(arrays) + 2, trace.value.dtype)
            cotangent = if_attained(cotangent, trace.value, extreme)
        return [
            Output(parts, x.dtype, x.shape, memory_order(x), range(rank - x.ndim, rank))
            for parts, x in zip(
                trace.gradients(cotangent), (arrays[i] for i in trace.wrt), strict=True
            )
        ]

    def _pull(self, arrays: list[Array], seed: Array, extreme: Array | None) -> list[Array]:
        if not self._trace.wrt:
            return []
        if seed.ndim:
            seed = self._over_loop(seed)
        if extreme is None:
            operands = [*arrays, self._count, seed]
        else:
            extreme = self._over_loop(extreme)
            operands = [*arrays, self._ties(arrays, extreme), seed, extreme]
        key = (seed.dtype, seed.shape, seed.strides)
        if key not in self._backward:
            outputs = self._gradient_outputs(arrays, operand(len(arrays) + 1, seed.dtype))
            self._backward[key] = Loop(self._shape, operands, outputs, self._widest)
        return self._backward[key].run(operands)

    def _over_loop(self, array: Array) -> Array:
        """A view of something shaped like the result, with the reduced axes put back."""
        if array.shape != self._ending.result_shape:
            array = np.broadcast_to(array, self._ending.result_shape)
        return array.reshape(self._ending.kept_shape)

    def _ties(self, arrays: list[Array], extreme: Array) -> Array:
        operands = [*arrays, extreme]
        if self._tie_counter is None:
            value = self._trace.value
            hit = cast(attains(value, operand(len(arrays), value.dtype)), value.dtype)
            order, axes = memory_order(extreme), range(extreme.ndim)
            output = Output((hit,), FLOAT64, extreme.shape, order, axes)
            self._tie_counter = Loop(self._shape, operands, [output], self._widest)
        return self._tie_counter.run(operands)[0]


def _scaled(gradients: list[Array], factor: float, in_place: bool) -> list[Array]:
    results = gradients if in_place else [np.empty_like(gradient) for gradient in gradients]
    with np.errstate(all="ignore"):
        for gradient, result in zip(gradients, results, strict=True):
            # Part by part: a complex product would spread an infinity from one to the other.
            np.multiply(_as_real(gradient), factor, out=_as_real(result))
    return results


def _as_real(array: Array) -> Array:
    return array.ravel("K").view(array.real.dtype)


def _sample_value(fallback: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    """The result for a corner of the inputs. It has the type, dtype and memory order to match."""
    corners = [_corner(x) if isinstance(x, np.ndarray) else x for x in inputs]
    try:
        with np.errstate(all="ignore"):
            value, _ = fallback(*corners)
    except Exception as error:
        raise Declined(f"the chain raises {error!r}") from error
    if isinstance(value, np.ndarray):
        if not value.flags.writeable or any(np.may_share_memory(value, x) for x in corners):
            raise Declined("the result is an input, a view of one, or read-only")
    else:
        host_array(value)
    return value


def _corner(array: Array) -> Array:
    index: Any = (*[slice(2)] * array.ndim, ...)
    corner: Array = array[index]
    return corner.copy("K") if array.flags.forc else corner


def _matching_trace(chain: Chain, inputs: Sequence[Any], dtype: np.dtype[Any]) -> Trace:
    kinds = [kind_of(x) for x in inputs]
    for weak_scalars in (False, True):
        trace = Trace(chain, kinds, weak_scalars)
        if trace.value.dtype == dtype:
            return trace
    raise Declined(f"the kernel would give {trace.value.dtype}, not {dtype}")
