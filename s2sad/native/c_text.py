"""Print a kernel as C: the `row` function that vectors.h calls for each stretch of elements."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources

from s2sad.native.statements import Printer
from s2sad.native.terms import BOOL, DType, Term, depending_on, in_order
from s2sad.native.toolchain import Toolchain

IDENTITIES = {"sum": 0.0, "max": -math.inf, "min": math.inf}

_IN_HEADER = {"fabs", "copysign"}


@dataclass(frozen=True)
class Sink:
    """Where terms go. "store" writes them; "sum", "max" and "min" combine them into doubles."""

    parts: tuple[Term, ...]
    combine: str


def c_source(
    sinks: Sequence[Sink], fixed: Sequence[bool], widest: int, toolchain: Toolchain
) -> str:
    """The operands are the inputs, then the sinks. A `fixed` one stays in place along a row.

    `widest` is the size of the elements that fill a register.
    """
    lanes = toolchain.register_bytes // widest
    ordered = in_order(part for sink in sinks for part in sink.parts)
    printer = _VectorPrinter(ordered, fixed)
    row = _row(sinks, fixed, ordered, printer)
    calls = {(term.op, term.dtype, len(term.args)) for term in ordered if term.is_call}
    lines = [
        f"#define LANES {lanes}",
        f"#define MASK i{8 * widest}",
        f"#define OPERANDS {len(fixed)}",
        _header(),
        *sorted(_define(*call, lanes, toolchain) for call in calls if call[0] not in _IN_HEADER),
        "",
        *row,
    ]
    return "\n".join(lines) + "\n"


@functools.cache
def _header() -> str:
    return resources.files(__package__).joinpath("vectors.h").read_text()


def _define(function: str, dtype: DType, arity: int, lanes: int, toolchain: Toolchain) -> str:
    vector = _vector(dtype)
    scalar = function + ("f" if dtype.itemsize == 4 else "")
    symbol = toolchain.vector_function(scalar, arity, lanes, dtype.itemsize)
    if symbol is None:
        return f"LANEWISE_{arity}({vector}, {function}_{vector}, __builtin_{scalar})"
    parameters = ", ".join([vector] * arity)
    return f'{vector} {function}_{vector}({parameters}) __asm__("{symbol}") __attribute__((const));'


def _row(
    sinks: Sequence[Sink], fixed: Sequence[bool], ordered: list[Term], printer: _VectorPrinter
) -> list[str]:
    moving = [position for position, stays in enumerate(fixed) if not stays]
    varying = depending_on(set(moving), ordered)
    before = [f"char *p{j} = at[{j}];" for j in range(len(fixed))]
    before += [f"const offset s{j} = step[{j}];" for j in moving]
    before += ["mask sound = ~(mask){0};"]
    before += printer.checked_statements([term for term in ordered if term not in varying])
    inside = printer.checked_statements([term for term in ordered if term in varying])
    after = []
    for position, sink in enumerate(sinks, len(fixed) - len(sinks)):
        for index, part in enumerate(sink.parts):
            start, each, end = _sink_lines(sink.combine, position, index, part, printer)
            before += start
            inside += each
            after += end
    inside += [f"p{j} += LANES * s{j};" for j in moving]
    return [
        "INLINE int row(char *const *at, const offset *step, offset count) {",
        *_indented(before),
        "    for (; count > 0; count -= LANES) {",
        "        const int n = count < LANES ? count : LANES;",
        *_indented(_indented(inside)),
        "    }",
        *_indented(after),
        "    return all(sound);",
        "}",
    ]


def _sink_lines(
    combine: str, position: int, index: int, part: Term, printer: _VectorPrinter
) -> tuple[list[str], list[str], list[str]]:
    """What one part of a sink needs before, inside and after the loop."""
    value, vector = printer.name(part), _vector(part.dtype)
    at = _address(position, index, part.dtype.itemsize if combine == "store" else 8)
    place = f"{at}, {0 if printer.fixed[position] else f's{position}'}, n"
    if combine == "store":
        if part.dtype == BOOL:
            value, vector = f"CONVERT(-{value}, u8)", "u8"
        return [], [f"store_{vector}({place}, {value});"], []
    if not printer.fixed[position]:
        combined = f"{combine}_f64(load_f64({place}), CONVERT({value}, f64))"
        return [], [f"store_f64({place}, {combined});"], []
    total = f"total{position}_{index}"
    if combine == "sum":
        value, vector = f"CONVERT(first_{vector}(n, {value}), f64)", "f64"
    return (
        [f"{vector} {total} = splat_{vector}({_number(IDENTITIES[combine])});"],
        [f"{total} = {combine}_{vector}({total}, {value});"],
        [f"FOLD({combine}, {at}, {total});"],
    )


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _address(position: int, part: int, size: int) -> str:
    return f"p{position} + {size}" if part else f"p{position}"


def _vector(dtype: DType) -> str:
    return "mask" if dtype == BOOL else f"{dtype.kind}{8 * dtype.itemsize}"


def _number(value: float) -> str:
    if math.isnan(value):
        return '__builtin_nan("")'
    return repr(value).replace("inf", "__builtin_inf()")


class _VectorPrinter(Printer):
    def __init__(self, ordered: Sequence[Term], fixed: Sequence[bool]) -> None:
        super().__init__(ordered)
        self.fixed = fixed

    def checked_statements(self, terms: Sequence[Term]) -> list[str]:
        conditions = dict.fromkeys(term.args[1] for term in terms if term.op == "checked")
        return self.statements(terms) + [f"sound &= {self.name(term)};" for term in conditions]

    def type_name(self, dtype: DType) -> str:
        return _vector(dtype)

    def constant(self, term: Term) -> str:
        if term.dtype == BOOL:
            return "(~(mask){0})" if term.value else "(mask){0}"
        return f"splat_{_vector(term.dtype)}({_number(term.value)})"

    def load(self, term: Term) -> str:
        position, part = term.value
        at = _address(position, part, term.dtype.itemsize)
        place = f"{at}, 0, LANES" if self.fixed[position] else f"{at}, s{position}, n"
        if term.dtype == BOOL:
            return self.comparison(f"load_u8({place}) != 0")
        return f"load_{_vector(term.dtype)}({place})"

    def comparison(self, text: str) -> str:
        return f"CONVERT({text}, mask)"

    def invert(self, text: str, dtype: DType) -> str:
        return f"~{text}"

    def cast(self, text: str, dtype: DType) -> str:
        return f"CONVERT({text}, {_vector(dtype)})"

    def select(self, args: list[str], dtype: DType) -> str:
        return f"select_{_vector(dtype)}({', '.join(args)})"

    def function(self, name: str, dtype: DType) -> str:
        return f"{name}_{_vector(dtype)}"
