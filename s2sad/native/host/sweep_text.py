"""Print a region's forward or reverse code as the C source of a library."""

from __future__ import annotations

from typing import NamedTuple

from s2sad.native.host.abreast_text import AbreastPrinter
from s2sad.native.host.c_text import shipped_text
from s2sad.native.host.routine_text import RoutinePrinter
from s2sad.native.host.spelling import braced, type_name
from s2sad.native.host.toolchain import Toolchain
from s2sad.native.lower.program import Program
from s2sad.native.scalar import code
from s2sad.native.scalar.code import Block
from s2sad.native.scalar.foreign import Foreign

_HEADERS = ("vectors.h", "runtime.h", "entry.h", "lanes.h", "products.h")


class CSource(NamedTuple):
    text: str
    length: int  # of its generated part, in lines
    checks: list[code.Check]  # as the kernel numbers them, counting from 1
    addresses: dict[str, int]  # to be put in the variables of these names, once it is loaded


def c_source(program: Program, toolchain: Toolchain, is_reverse: bool) -> CSource:
    """Each direction is a library of its own, so that the two can be compiled at the same time."""
    sweep = _Sweep(program, toolchain, is_reverse)
    function = sweep.function(program.reverse if is_reverse else program.lowered.body)
    lines = [
        f"#define LANES {toolchain.lanes}",
        f"#define IS_REVERSE {int(is_reverse)}",
        f"#define HAS_WAITING {int(sweep.has_waiting)}",
        *map(shipped_text, _HEADERS),
        *sweep.definitions,
        *map(_declaration, sweep.c.foreign.values()),
        *sweep.functions,
        *function,
    ]
    length = len(function) + sum(text.count("\n") for text in sweep.functions)
    addresses = {f"{one.op}_at": one.address for one in sweep.c.foreign.values()}
    return CSource("\n".join(lines) + "\n", length, sweep.checks, addresses)


def _declaration(function: Foreign) -> str:
    name, parameters = function.op, ", ".join(map(type_name, function.parameters))
    return f"f64 (*{name}_at)({parameters}, int);\n#define {name}(...) {name}_at(__VA_ARGS__, 0)"


class _Sweep(AbreastPrinter, RoutinePrinter):
    def function(self, body: Block) -> list[str]:
        self.c.line("char *top = IS_REVERSE ? w->top : w->tape;", "i64 fuel = SHORT_RUN;")
        self.block(body)
        self.c.line("if (!IS_REVERSE) w->top = top, w->work -= fuel;", "return DONE;")
        head = "APART int sweep(workspace *w, const slot *in, slot *out)"
        return braced(head, self.c.scopes[0].lines)
