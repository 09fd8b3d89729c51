"""The text of an elementwise kernel, and the C++ that runs that text on the host."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

C_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "long long",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned int",
    "uint64": "unsigned long long",
    "float16": "float16",
    "float32": "float",
    "float64": "double",
    "complex64": "thrust::complex<float>",
    "complex128": "thrust::complex<double>",
}


class Parameter(NamedTuple):
    name: str
    type: str  # a dtype's name, or a one-letter placeholder
    raw: bool
    is_output: bool

    @property
    def is_generic(self) -> bool:
        return len(self.type) == 1


@dataclass(frozen=True)
class KernelText:
    """The fields are the arguments of `cupy.ElementwiseKernel` that reach the compiler."""

    in_params: str
    out_params: str
    operation: str
    name: str = "kernel"
    preamble: str = ""
    loop_prep: str = ""
    after_loop: str = ""

    def parameters(self) -> list[Parameter]:
        return [
            _parse(declaration, is_output)
            for is_output, listed in [(False, self.in_params), (True, self.out_params)]
            for declaration in (listed.split(",") if listed else ())
        ]


@dataclass(frozen=True)
class KernelRecord:
    """One instance of a kernel: enough to compile it again, for any target."""

    text: KernelText
    dtypes: tuple[str, ...]
    # None for a scalar. Only a raw array's rank shows in the text; the others count as 2.
    ranks: tuple[int | None, ...]


def _parse(declaration: str, is_output: bool) -> Parameter:
    *keywords, type_name, name = declaration.split()
    if keywords not in ([], ["raw"]):
        raise ValueError(f'Unknown keyword "{keywords[0]}"')
    if name == "i":
        raise ValueError("Can not use 'i' as a parameter name")
    type_name = type_name if len(type_name) == 1 else np.dtype(type_name).name
    return Parameter(name, type_name, bool(keywords), is_output)


def host_source(record: KernelRecord, complex_header: str) -> str:
    """`_launch(layouts, order)` takes the index space's layout, then one for each argument."""
    text = record.text
    placeholders, arguments, elements = {}, [], []
    described = zip(text.parameters(), record.dtypes, record.ranks, strict=True)
    for slot, (parameter, dtype, rank) in enumerate(described, 1):
        name, layout = parameter.name, f"_layouts[{slot}]"
        entry = C_TYPES[dtype] if parameter.is_output else f"const {C_TYPES[dtype]}"
        if parameter.is_generic:
            placeholders[parameter.type] = f"typedef {C_TYPES[dtype]} {parameter.type};"
        if rank is None:
            arguments.append(f"{entry} {name} = fake::Array<{entry}>({layout})[0];")
        elif parameter.raw:
            arguments.append(f"fake::Array<{entry}, {rank}> {name}({layout});")
        else:
            arguments.append(f"fake::Array<{entry}> _raw_{name}({layout});")
            elements.append(f"{entry} &{name} = _raw_{name}[i];")
    lines = [
        *(f"#include <{header}>" for header in ("device_builtins.h", complex_header, "operands.h")),
        *placeholders.values(),
        text.preamble,
        "static void _thread(const fake::Layout* _layouts, ptrdiff_t _position) {",
        *arguments,
        "fake::Indexer _ind(_layouts[0], _position);",
        f"{text.loop_prep};",
        "for (ptrdiff_t i = _position; i == _position; i++) {",  # a loop, for `continue`
        *elements,
        f"{text.operation};",
        "}",
        f"{text.after_loop};",
        "}",
        'extern "C" bool _launch(const fake::Layout* layouts, const ptrdiff_t* order) {',
        "return fake::run(_thread, layouts, order);",
        "}",
    ]
    return "\n".join(lines)
