"""`ElementwiseKernel`: CuPy's calling convention around the real text, run on the host."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from s2sad.testing.fake_cupy import kernel_build, state
from s2sad.testing.fake_cupy.array import FakeArray
from s2sad.testing.fake_cupy.kernel_source import KernelRecord, KernelText, Parameter
from s2sad.testing.fake_cupy.launch import access, arrays_in, require_array, require_operand

# Every instance that this process has launched, in order. A dict serves as an ordered set.
launched: dict[KernelRecord, None] = {}


class ElementwiseKernel:
    def __init__(
        self,
        in_params: str,
        out_params: str,
        operation: str,
        name: str = "kernel",
        reduce_dims: bool = True,
        preamble: str = "",
        no_return: bool = False,
        return_tuple: bool = False,
        *,
        loop_prep: str = "",
        after_loop: str = "",
        options: Sequence[str] = (),
    ) -> None:
        if not (name.isidentifier() and name.isascii()):
            raise ValueError(f'Invalid kernel name: "{name}"')
        self._text = KernelText(
            in_params, out_params, operation, name, preamble, loop_prep, after_loop
        )
        self.params = self._text.parameters()
        self.name, self.operation, self.preamble = name, operation, preamble
        self.no_return, self.return_tuple = no_return, return_tuple
        self.nargs = len(self.params)
        self.nout = sum(parameter.is_output for parameter in self.params)
        self.nin = self.nargs - self.nout

    def __call__(
        self, *args: Any, size: int | None = None, stream: Any = None, block_size: int = 128
    ) -> Any:
        if len(args) not in (self.nin, self.nargs):
            raise TypeError(
                f"Wrong number of arguments for {self.name!r}. It must be either {self.nin} or "
                f"{self.nargs} (with outputs), but given {len(args)}."
            )
        for value in args[: self.nin]:
            require_operand(value)
        outputs = [require_array(value) for value in args[self.nin :]]
        given = list(zip(self.params, args, strict=False))
        shape = _index_space(given, size)
        dtypes = _resolve_types(self.params, given)
        for parameter, dtype in list(zip(self.params, dtypes, strict=True))[len(args) :]:
            if parameter.raw:
                raise ValueError("Output array size is Undecided")
            outputs.append(FakeArray(shape, dtype))
        with stream or nullcontext():
            access(self.name, list(arrays_in(args[: self.nin])), outputs)
        if math.prod(shape):
            self._run([*args[: self.nin], *outputs], dtypes, shape)
        if self.no_return or not (outputs or self.return_tuple):
            return None
        return tuple(outputs) if self.return_tuple or self.nout > 1 else outputs[0]

    def _run(self, args: list[Any], dtypes: tuple[str, ...], shape: tuple[int, ...]) -> None:
        hosts = [np.broadcast_to(0, shape)]
        ranks: list[int | None] = []
        for parameter, value, dtype in zip(self.params, args, dtypes, strict=True):
            if not isinstance(value, FakeArray):
                hosts.append(np.array(value, dtype))
                ranks.append(None)
            else:
                hosts.append(value._host if parameter.raw else np.broadcast_to(value._host, shape))
                ranks.append(value.ndim if parameter.raw else 2)
        record = KernelRecord(self._text, dtypes, tuple(ranks))
        library = kernel_build.build(record)
        launched[record] = None
        for activity in state.watchers:
            activity.kernels.append(record)
        if not kernel_build.run(library, hosts, state.thread_order(math.prod(shape))):
            raise state.DeviceViolation(f"kernel {self.name} indexes a raw array out of bounds")


def _index_space(given: list[tuple[Parameter, Any]], size: int | None) -> tuple[int, ...]:
    spanning = [(p, value) for p, value in given if isinstance(value, FakeArray) and not p.raw]
    if size is not None:
        if spanning:
            raise ValueError("Specified 'size' can be used only if all of the ndarray are 'raw'.")
        return (size,)
    if not spanning:
        raise ValueError("Loop size is undecided.")
    shape = np.broadcast_shapes(*(value.shape for _, value in spanning))
    if any(parameter.is_output and value.shape != shape for parameter, value in spanning):
        raise ValueError("Out shape is mismatched")
    return shape


def _resolve_types(
    parameters: list[Parameter], given: list[tuple[Parameter, Any]]
) -> tuple[str, ...]:
    """Arrays alone bind placeholders, and nothing is promoted."""
    bound = {p.type: p.type for p in parameters if not p.is_generic}
    for parameter, value in given:
        if isinstance(value, FakeArray):
            expected = bound.setdefault(parameter.type, value.dtype.name)
            if expected != value.dtype.name:
                raise TypeError(f"Type is mismatched. {parameter.name} {value.dtype} {expected}")
    return tuple(bound[parameter.type] for parameter in parameters)
