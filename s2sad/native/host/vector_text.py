"""Spell terms as C vectors, in the words of vectors.h."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from s2sad.native.host.spelling import number_text, type_name
from s2sad.native.host.toolchain import Toolchain
from s2sad.native.scalar.statements import Printer
from s2sad.native.scalar.terms import BOOL, INSTRUCTIONS, DType, Term

_BINARY = {"pow", "atan2", "hypot", "fmod"}
_IN_HEADER = {"fabs", "copysign", "max", "min"}
_ROUNDINGS = {"rint": 8, "floor": 9, "ceil": 10, "trunc": 11}
_ELEMENTS = {
    "i8": "signed char", "i16": "short", "i32": "int", "i64": "long long", "u8": "unsigned char",
    "u16": "unsigned short", "u32": "unsigned", "f32": "float", "f64": "double",
}  # fmt: skip


class VectorSpelling(Printer):
    """Elements of `widest` bytes fill a register."""

    def __init__(self, ordered: Sequence[Term], widest: int, toolchain: Toolchain) -> None:
        super().__init__(ordered)
        self._widest, self._toolchain = widest, toolchain
        self._lanes = toolchain.register_bytes // widest
        self.definitions: dict[str, None] = {}  # of the types and functions that it has used

    def type_name(self, dtype: DType) -> str:
        element = f"i{8 * self._widest}" if dtype == BOOL else type_name(dtype)
        name = f"{element}x{self._lanes}"
        self.definitions[f"VECTOR({name}, {_ELEMENTS[element]}, {self._lanes})"] = None
        return name

    def _bits(self, dtype: DType) -> str:
        return self.type_name(np.dtype(f"i{dtype.itemsize}"))

    def splat(self, text: str, dtype: DType) -> str:
        return f"SPLAT({self.type_name(dtype)}, {_ELEMENTS[type_name(dtype)]}, {text})"

    def constant(self, term: Term) -> str:
        vector = self.type_name(term.dtype)
        if term.dtype == BOOL:
            return f"({'~' * term.value}({vector}){{0}})"
        return self.splat(number_text(term.value), term.dtype)

    def comparison(self, text: str) -> str:
        return self.cast(text, BOOL)

    def invert(self, text: str, dtype: DType) -> str:
        return f"~{text}"

    def cast(self, text: str, dtype: DType) -> str:
        return f"CONVERT({text}, {self.type_name(dtype)})"

    def select(self, args: list[str], dtype: DType) -> str:
        return f"SELECT({self.type_name(dtype)}, {self._bits(dtype)}, {', '.join(args)})"

    def function(self, name: str, dtype: DType) -> str:
        vector = self.type_name(dtype)
        self.definitions[self._definition(name, dtype, f"{name}_{vector}")] = None
        return f"{name}_{vector}"

    def _definition(self, function: str, dtype: DType, name: str) -> str:
        vector, size = self.type_name(dtype), self._lanes * dtype.itemsize
        if function in _IN_HEADER:
            return f"{function.upper()}({vector}, {self._bits(dtype)}, {name})"
        if function in INSTRUCTIONS and self._toolchain.has_avx(size):
            packed = "ps" if dtype.itemsize == 4 else "pd"
            rounding = (
                f"{'vrndscale' if size == 64 else 'vround'}{packed} ${_ROUNDINGS.get(function)},"
            )
            text = f"vsqrt{packed}" if function == "sqrt" else rounding
            return f'INSTRUCTION({vector}, {name}, "{text}", "{"v" if size == 64 else "x"}")'
        scalar = function + ("f" if dtype.itemsize == 4 else "")
        arity = 2 if function in _BINARY else 1
        symbol = self._toolchain.vector_function(scalar, arity, self._lanes, dtype.itemsize)
        if symbol is None:
            return f"LANEWISE_{arity}({vector}, {name}, __builtin_{scalar})"
        if function == "exp":
            return f'EXP({vector}, {self._bits(dtype)}, {name}, "{symbol}")'
        return f'LIBRARY({vector}, {name}, "{symbol}", {", ".join([vector] * arity)})'
