"""Print terms as the text of a CuPy `ElementwiseKernel`, which compiles for CUDA and HIP alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from s2sad.native.scalar.statements import Printer
from s2sad.native.scalar.symbols import part_dtype
from s2sad.native.scalar.terms import DType, Term, cast, in_order

_C_TYPES = {
    "bool": "bool", "float32": "float", "float64": "double",
    "int8": "signed char", "int16": "short", "int32": "int", "int64": "long long",
    "uint8": "unsigned char", "uint16": "unsigned short", "uint32": "unsigned int",
}  # fmt: skip


class DeviceText(NamedTuple):
    """The first arguments of `ElementwiseKernel`."""

    in_params: str
    out_params: str
    operation: str
    name: str


def device_text(
    name: str, inputs: Sequence[DType], outputs: Sequence[tuple[DType, Sequence[Term]]]
) -> DeviceText:
    results = [[cast(part, part_dtype(dtype)) for part in parts] for dtype, parts in outputs]
    # Reporting a failed check would make the host wait for the device, so none is computed.
    ordered = in_order((part for parts in results for part in parts), with_checks=False)
    printer = _DevicePrinter(ordered, inputs)
    lines = printer.statements(ordered)
    for position, parts in enumerate(results):
        value = ", ".join(map(printer.name, parts))
        if len(parts) == 2:
            value = f"thrust::complex<{printer.type_name(parts[0].dtype)}>({value})"
        lines.append(f"out{position} = {value};")
    return DeviceText(
        ", ".join(f"{dtype.name} in{j}" for j, dtype in enumerate(inputs)),
        ", ".join(f"{dtype.name} out{j}" for j, (dtype, _) in enumerate(outputs)),
        "\n".join(lines),
        name,
    )


class _DevicePrinter(Printer):
    def __init__(self, ordered: Sequence[Term], inputs: Sequence[DType]) -> None:
        super().__init__(ordered)
        self._inputs = inputs

    def type_name(self, dtype: DType) -> str:
        return _C_TYPES[dtype.name]

    def constant(self, term: Term) -> str:
        if math.isfinite(term.value):
            return self.cast(repr(term.value).lower(), term.dtype)
        bits = np.float64(term.value).view(np.int64)  # NVRTC has no INFINITY and no NAN
        return self.cast(f"__longlong_as_double({bits}LL)", term.dtype)

    def load(self, term: Term) -> str:
        position, part = term.value
        if self._inputs[position].kind == "c":
            return f"in{position}.{'imag' if part else 'real'}()"
        return f"in{position}"

    def function(self, name: str, dtype: DType) -> str:
        return f"{name}f" if dtype.itemsize == 4 else name
