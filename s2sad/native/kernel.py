"""Choose, call by call, between a chain's compiled form and its emitted Python."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2sad.native.chain import Chain, Declined, Pullback
from s2sad.native.settings import min_size

Call = Callable[[Sequence[Any]], tuple[Any, Pullback]]

_MOST_LAYOUTS = 256  # remembered per kernel; forgetting one costs no compilation


class Kernel:
    """`value, pullback = kernel(*inputs)`, exactly as `fallback` would give them, to rounding.

    With `once`, the caller promises to call each pullback at most once.
    """

    def __init__(
        self, chain: Chain, fallback: Callable[..., tuple[Any, Pullback]], once: bool = False
    ) -> None:
        self.chain, self.fallback, self.once = chain, fallback, once
        self.declined: str | None = None  # why the latest call to be declined was
        self._calls: dict[Any, Call | Declined] = {}

    def __call__(self, *inputs: Any) -> tuple[Any, Pullback]:
        try:
            value, compiled_pullback = self._call_for(inputs)(inputs)
        except Declined as refusal:
            self.declined = str(refusal)
        else:
            return value, lambda cotangent: self._pull(compiled_pullback, inputs, cotangent)
        return self.fallback(*inputs)

    def _pull(self, compiled: Pullback, inputs: Sequence[Any], cotangent: Any) -> tuple[Any, ...]:
        try:
            return compiled(cotangent)
        except Declined as refusal:
            self.declined = str(refusal)
        with np.errstate(all="ignore"):
            _, pullback = self.fallback(*inputs)
        return pullback(cotangent)

    def _call_for(self, inputs: Sequence[Any]) -> Call:
        from s2sad.native.host import HostCall, host_array

        arrays = [host_array(x) for x in inputs]
        least = max(1, min_size())
        if math.prod([array.size for array in arrays]) < least:
            raise Declined("the inputs are small")
        if not _QUIET.issuperset(np.geterr().values()):
            raise Declined("np.errstate asks for floating-point errors")
        key = (least, *[(type(x), a.dtype, a.shape, a.strides) for x, a in zip(inputs, arrays, strict=True)])
        call = self._calls.get(key)
        if call is None:
            try:
                if _broadcast_size(arrays) < least:
                    raise Declined("the inputs are small")
                call = HostCall(self.chain, self.fallback, inputs, self.once)
            except Declined as refusal:
                call = Declined(str(refusal))
            if len(self._calls) >= _MOST_LAYOUTS:
                self._calls.clear()
            self._calls[key] = call
        if isinstance(call, Declined):
            raise Declined(str(call))
        return call


_QUIET = {"ignore", "warn"}


def _broadcast_size(arrays: Sequence[Any]) -> int:
    try:
        return math.prod(np.broadcast_shapes(*(array.shape for array in arrays)))
    except ValueError as error:
        raise Declined("the shapes do not broadcast") from error
