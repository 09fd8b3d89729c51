"""Choose, call by call, between a chain's compiled forms and its emitted Python."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from s2sad.native.chain import Chain, Declined, Pullback
from s2sad.native.inputs import broadcast_shape, device_kind, host_array, is_cupy_array
from s2sad.native.settings import min_size

Call = Callable[[Sequence[Any]], tuple[Any, Pullback]]

_MOST_CALLS = 256  # remembered per kernel; forgetting one costs no compilation
_QUIET_ERRORS = frozenset(["ignore", "warn"])


class Kernel:
    """`value, pullback = kernel(*inputs)`, as `fallback` would give them, to rounding.

    With `once`, the caller promises to call each pullback at most once.
    """

    runs_as_source = True  # an outer derivative goes through `fallback`, which it can read

    def __init__(
        self, chain: Chain, fallback: Callable[..., tuple[Any, Pullback]], once: bool = False
    ) -> None:
        self.chain, self.fallback, self.once = chain, fallback, once
        self.declined: str | None = None  # why the latest call ran as Python, if it did
        self._calls: dict[Hashable, Call | str] = {}

    def __call__(self, *inputs: Any) -> tuple[Any, Pullback]:
        try:
            choose = self._on_device if any(map(is_cupy_array, inputs)) else self._on_host
            value, compiled = choose(inputs)(inputs)
        except Declined as refusal:
            self.declined = str(refusal)
        else:
            self.declined = None
            return value, lambda cotangent: self._pull(compiled, inputs, cotangent)
        return self.fallback(*inputs)

    def _pull(self, compiled: Pullback, inputs: Sequence[Any], cotangent: Any) -> tuple[Any, ...]:
        try:
            return compiled(cotangent)
        except Declined as refusal:
            self.declined = str(refusal)
        with np.errstate(all="ignore"):
            _, pullback = self.fallback(*inputs)
        return pullback(cotangent)

    def _on_device(self, inputs: Sequence[Any]) -> Call:
        from s2sad.native.device import DeviceCall, current_device

        kinds = tuple(map(device_kind, inputs))
        return self._remembered((current_device(), kinds), lambda: DeviceCall(self.chain, kinds))

    def _on_host(self, inputs: Sequence[Any]) -> Call:
        least = max(1, min_size())
        arrays = [host_array(x) for x in inputs]
        if math.prod([array.size for array in arrays]) < least:  # a bound that is quick to find
            raise Declined("the inputs are small")
        if not _QUIET_ERRORS.issuperset(np.geterr().values()):
            raise Declined("np.errstate asks for floating-point errors")

        def prepare() -> Call:
            if math.prod(broadcast_shape(arrays)) < least:
                raise Declined("the inputs are small")
            from s2sad.native.host import HostCall  # slow to import, and small inputs never ask

            return HostCall(self.chain, self.fallback, inputs, self.once)

        layouts = [(array.dtype, array.shape, array.strides) for array in arrays]
        return self._remembered((least, *map(type, inputs), *layouts), prepare)

    def _remembered(self, key: Hashable, prepare: Callable[[], Call]) -> Call:
        call = self._calls.get(key)
        if call is None:
            try:
                call = prepare()
            except Declined as refusal:
                call = str(refusal)
            if len(self._calls) >= _MOST_CALLS:
                self._calls.clear()
            self._calls[key] = call
        if isinstance(call, str):
            raise Declined(call)
        return call
