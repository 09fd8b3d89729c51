"""Print a kernel as C: the `row` function that vectors.h calls for each stretch of elements."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from s2sad.native.stages import INSTRUCTIONS, in_stages, is_library_call
from s2sad.native.statements import Printer
from s2sad.native.terms import BOOL, DType, Term, depending_on, in_order
from s2sad.native.toolchain import Toolchain

IDENTITIES = {"sum": 0.0, "max": -math.inf, "min": math.inf}

_IN_HEADER = {"fabs", "copysign"}
_AVX = {
    "sqrt": "vsqrt{}",
    "rint": "vround{} $8,",
    "floor": "vround{} $9,",
    "ceil": "vround{} $10,",
    "trunc": "vround{} $11,",
}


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
    return Path(__file__).with_name("vectors.h").read_text()


def _define(function: str, dtype: DType, arity: int, lanes: int, toolchain: Toolchain) -> str:
    vector = _vector(dtype)
    scalar = function + ("f" if dtype.itemsize == 4 else "")
    if function in INSTRUCTIONS and toolchain.has_avx(lanes * dtype.itemsize):
        instruction = _AVX[function].format("ps" if dtype.itemsize == 4 else "pd")
        return f'INSTRUCTION({vector}, {function}_{vector}, "{instruction}")'
    symbol = toolchain.vector_function(scalar, arity, lanes, dtype.itemsize)
    if symbol is None:
        return f"LANEWISE_{arity}({vector}, {function}_{vector}, __builtin_{scalar})"
    parameters = ", ".join([vector] * arity)
    return f'{vector} {function}_{vector}({parameters}) __asm__("{symbol}") __attribute__((const));'


class _SinkLines(NamedTuple):
    before_row: Sequence[str] = ()
    before_tile: Sequence[str] = ()
    each_vector: Sequence[str] = ()
    after_tile: Sequence[str] = ()
    after_row: Sequence[str] = ()


def _row(
    sinks: Sequence[Sink], fixed: Sequence[bool], ordered: list[Term], printer: _VectorPrinter
) -> list[str]:
    moving = [position for position, stays in enumerate(fixed) if not stays]
    varying = depending_on(set(moving), ordered)
    each_part = [
        _sink_lines(sink.combine, position, index, part, printer)
        for position, sink in enumerate(sinks, len(fixed) - len(sinks))
        for index, part in enumerate(sink.parts)
    ]
    sink_lines = _SinkLines(*(list(chain(*lines)) for lines in zip(*each_part, strict=True)))
    stages = in_stages([term for term in ordered if term in varying])
    results = [part for sink in sinks for part in sink.parts]
    tile = [
        *sink_lines.before_tile,
        *_stage_loops(stages, results, sink_lines.each_vector, printer),
        *sink_lines.after_tile,
        *(f"p{j} += TILE * LANES * s{j};" for j in moving),
    ]
    body = [
        *(f"char *p{j} = at[{j}];" for j in range(len(fixed))),
        *(f"const offset s{j} = step[{j}];" for j in moving),
        "mask sound = ~(mask){0};",
        *printer.checked_statements([term for term in ordered if term not in varying]),
        *sink_lines.before_row,
        *_block("for (; count > 0; count -= TILE * LANES)", tile),
        *sink_lines.after_row,
        "return all(sound);",
    ]
    return _block("INLINE int row(char *const *at, const offset *step, offset count)", body)


def _stage_loops(
    stages: list[list[Term]], results: list[Term], ending: Sequence[str], printer: _VectorPrinter
) -> list[str]:
    """A loop for each stage. What a later stage reads is kept in an array as long as the tile."""
    if not stages or any(map(is_library_call, stages[-1])):
        stages = [*stages, []]
    home = {term: index for index, stage in enumerate(stages) for term in stage}
    borrowed = []
    for index, stage in enumerate(stages):
        read = [arg for term in stage for arg in term.args]
        read += results if stage is stages[-1] else []
        sources = dict.fromkeys(term.unchecked for term in read)
        borrowed.append([term for term in sources if home.get(term, index) < index])
    kept = {term: f"{printer.name(term)}_tile" for term in chain(*borrowed)}
    lines = [f"{_vector(term.dtype)} {array}[TILE];" for term, array in kept.items()]
    for stage, terms in zip(stages, borrowed, strict=True):
        body = [f"const {_vector(t.dtype)} {printer.name(t)} = {kept[t]}[v];" for t in terms]
        body += printer.checked_statements(stage)
        body += [f"{kept[term]}[v] = {printer.name(term)};" for term in stage if term in kept]
        body += ending if stage is stages[-1] else []
        lines += _block("EACH_VECTOR", body)
    return lines


def _sink_lines(
    combine: str, position: int, index: int, part: Term, printer: _VectorPrinter
) -> _SinkLines:
    value, vector = printer.name(part), _vector(part.dtype)
    at = _address(position, index, part.dtype.itemsize if combine == "store" else 8)
    place = f"{at}, 0, 1" if printer.fixed[position] else f"CURRENT({at}, s{position})"
    if combine == "store":
        if part.dtype == BOOL:
            value, vector = f"CONVERT(-{value}, u8)", "u8"
        return _SinkLines(each_vector=[f"store_{vector}({place}, {value});"])
    if not printer.fixed[position]:
        combined = f"{combine}_f64(load_f64({place}), CONVERT({value}, f64))"
        return _SinkLines(each_vector=[f"store_f64({place}, {combined});"])
    tile, row = f"tile{position}_{index}", f"row{position}_{index}"
    identity = _number(IDENTITIES[combine])
    if combine == "sum":
        value = f"first_{vector}(FILLED, {value})"
    return _SinkLines(
        [f"f64 {row} = splat_f64({identity});"],
        [f"{vector} {tile} = splat_{vector}({identity});"],
        [f"{tile} = {combine}_{vector}({tile}, {value});"],
        [f"{row} = {combine}_f64({row}, CONVERT({tile}, f64));"],
        [f"FOLD({combine}, {at}, {row});"],
    )


def _block(head: str, lines: Sequence[str]) -> list[str]:
    return [f"{head} {{", *(f"    {line}" for line in lines), "}"]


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
        place = f"{at}, 0, LANES" if self.fixed[position] else f"CURRENT({at}, s{position})"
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
