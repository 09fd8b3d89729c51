"""Choose, call by call, between a graph's compiled forms and its emitted Python."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from s2sad.native.arrays.graph import Fourier, Graph
from s2sad.native.arrays.inputs import device_kind, is_plain_cupy_array
from s2sad.native.host.array_call import HostCall
from s2sad.native.host.fourier import FourierCall
from s2sad.native.host.settings import FLOATING_ERRORS_RAISE, min_size, raises_floating_errors
from s2sad.native.scalar.chain import Declined, Pullback
from s2sad_rules.runtime.memory.memory import Memory

Call = Callable[[Sequence[Any]], tuple[Any, Pullback]]
Fallback = Callable[..., tuple[Any, Pullback]]

# Planning for a new layout takes milliseconds, which small arrays earn back only if it recurs.
_FREE_LAYOUTS = 16
_WORTH_PLANNING = 100_000  # elements
_MOST_LAYOUTS = 1024


class _Pullback(functools.partial[tuple[Any, ...]]):
    """A partial, since that is the quickest thing to make that an outer derivative can see into."""

    runs_as_source = True

    def fallback(self, cotangent: Any) -> tuple[Any, ...]:
        _, function, args = self.args
        return function(*args)[1](cotangent)  # type: ignore[no-any-return]


class ArrayKernel:
    """`value, pullback = kernel(*inputs)`, as `fallback` would give them, to rounding.

    With `once`, the caller promises to call each pullback at most once.
    """

    runs_as_source = True  # an outer derivative goes through `fallback`, which it can read

    def __init__(self, graph: Graph, fallback: Fallback, once: bool = False) -> None:
        self.graph, self.fallback, self.once = graph, fallback, once
        self.declined: str | None = None  # why the latest call ran as Python, if it did
        self._sizes = graph.sizes
        self._calls: dict[Hashable, Call | str] = {}
        self._device_calls: dict[Hashable, Call | str] = {}

    def __call__(self, *inputs: Any) -> tuple[Any, Pullback]:
        if found := self._compiled(inputs):
            return found[0], _Pullback(self._pull, found[1], self.fallback, inputs)
        return self.fallback(*inputs)

    def _compiled(self, inputs: Sequence[Any], *memory: Memory) -> tuple[Any, Pullback] | None:
        key: tuple[Any, ...] = ()
        for x in inputs:
            key += (x.dtype, x.shape, x.strides) if type(x) is ndarray else (type(x),)
        for position in self._sizes:
            key += (repr(inputs[position]),)
        call = self._calls.get(key) or self._prepare(key, inputs, memory)
        if isinstance(call, str):
            self.declined = call
        elif raises_floating_errors():
            self.declined = FLOATING_ERRORS_RAISE
        else:
            try:
                self.declined = None
                return call(inputs)
            except Declined as refusal:
                self.declined = str(refusal)
        return None

    def _pull(
        self, compiled: Pullback, fallback: Fallback, args: Sequence[Any], cotangent: Any
    ) -> tuple[Any, ...]:
        try:
            return compiled(cotangent)
        except Declined as refusal:
            self.declined = str(refusal)
        with np.errstate(all="ignore"):
            _, pullback = fallback(*args)
        return pullback(cotangent)

    def _prepare(
        self, key: Hashable, inputs: Sequence[Any], memory: Sequence[Memory]
    ) -> Call | str:
        if any(map(is_plain_cupy_array, inputs)):
            return self._on_device(inputs)
        largest = max((x.size for x in inputs if type(x) is ndarray), default=1)
        if largest < min_size(0 if len(self._calls) < _FREE_LAYOUTS else _WORTH_PLANNING):
            call: Call | str = "the inputs are small"
            if len(self._calls) >= _MOST_LAYOUTS:
                return call
        else:
            call = _or_reason(lambda: self._on_host(inputs, memory))
            if len(self._calls) >= 2 * _MOST_LAYOUTS:
                self._calls.popitem()
        self._calls[key] = call
        return call

    def _on_host(self, inputs: Sequence[Any], memory: Sequence[Memory]) -> Call:
        if isinstance(node := self.graph.nodes[0], Fourier):
            return FourierCall(node, *inputs)
        return HostCall(self.graph, inputs, self.once, lambda: self._plain_value(inputs, memory))

    def _plain_value(self, inputs: Sequence[Any], memory: Sequence[Memory]) -> Any:
        scratch = [Memory(each.route, each.compiler) for each in memory]
        try:
            with np.errstate(all="ignore"):
                return self.fallback(*scratch, *inputs)[0]
        except Exception as error:
            raise Declined(f"the expression raises {error!r}") from error

    def _on_device(self, inputs: Sequence[Any]) -> Call | str:
        from s2sad.native.device.call import DeviceCall, current_device

        try:
            kinds = tuple(map(device_kind, inputs))
        except Declined as refusal:
            return str(refusal)
        key = (current_device(), kinds)
        if key not in self._device_calls:
            self._device_calls[key] = _or_reason(lambda: DeviceCall(self.graph.as_chain(), kinds))
        return self._device_calls[key]


class ArrayKernelWithMemory(ArrayKernel):
    """For a fallback that takes adjoint memory first. It leaves the gradients of `resident` there.

    `graph.wrt` lists those inputs after the others.
    """

    def __init__(
        self, graph: Graph, fallback: Fallback, once: bool, resident: Sequence[int]
    ) -> None:
        super().__init__(graph, fallback, once)
        self._resident = resident

    def __call__(self, *args: Any) -> tuple[Any, Pullback]:
        memory, *inputs = args
        if not (found := self._compiled(inputs, memory)):
            return self.fallback(*args)
        value, compiled = found

        def pullback(cotangent: Any) -> tuple[Any, ...]:
            gradients = compiled(cotangent)
            count = len(gradients) - len(self._resident)
            for position, gradient in zip(self._resident, gradients[count:], strict=True):
                memory.add(inputs[position], gradient)
            return gradients[:count]

        return value, _Pullback(self._pull, pullback, self.fallback, args)


def _or_reason(prepare: Callable[[], Call]) -> Call | str:
    try:
        return prepare()
    except Declined as refusal:
        return str(refusal)
