"""Print a loop whose passes are independent as a function of a range, for sharing.h to call."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from s2sad.native.host.outlining import declared, outlined, packed, slot
from s2sad.native.host.spelling import Scalars
from s2sad.native.lower.inputs import slot_format
from s2sad.native.lower.program import Program
from s2sad.native.scalar import code
from s2sad.native.scalar.integers import INT
from s2sad.native.scalar.terms import FLOAT64, DType, Term

_STATEMENTS_PER_PASS = 8  # about what the kernel counts as one unit of work


class _Variable(NamedTuple):
    name: str
    dtype: DType
    kind: str  # its letter in sharing.h


class SharedLoop:
    def __init__(self, c: Scalars, program: Program, loop: code.Loop, is_reverse: bool) -> None:
        self.c, self.program, self.loop, self.is_reverse = c, program, loop, is_reverse
        self.plan = program.lowered.independent[loop.counter]
        buffers = () if is_reverse else dict.fromkeys(self.plan.watched.values())
        self._stretches = {buffer: (c.fresh("low"), c.fresh("high")) for buffer in buffers}

    def is_watched(self, access: code.Statement) -> bool:
        return access in self.plan.watched

    def touch(self, access: code.Load | code.Store, address: str) -> str:
        return "TOUCH({}, {}, {});".format(*self._stretches[self.plan.watched[access]], address)

    def function(
        self,
        carried: dict[code.Carried, str],
        folds: dict[code.Fold, str],
        print_passes: Callable[[str, str], None],
    ) -> str:
        """Prints the call, and gives the function's text."""
        c, count = self.c, self.c.name(self.loop.count)
        variables = [
            *(_Variable(v, x.start.term.dtype, self._kind(x)) for x, v in carried.items()),
            *(_Variable(name, FLOAT64, "d") for name in folds.values()),
            *self._declare_stretches(),
        ]
        with c.in_part() as scope:
            print_passes("from", "to")
        named = [(x.name, x.dtype) for x in variables]
        stores = [f"{slot('io', k, dtype)} = {word};" for k, (word, dtype) in enumerate(named)]
        name, io = c.fresh("passes"), c.fresh("io")
        lines = [*declared(named, "io"), *scope.lines, *stores]
        function = outlined(c, name, "slot *io, i64 from, i64 to", lines)
        kinds = "".join(x.kind for x in variables)
        arguments = ["w", name, f"(const slot[]){packed(function.given)}", io, f'"{kinds}"', count]
        arguments += [] if self.is_reverse else self._facts()
        c.line(
            f"slot {io}[] = {packed(named)};",
            f"HAND_OVER(share({', '.join(arguments)}));",
            *(f"{word} = {slot(io, k, dtype)};" for k, (word, dtype) in enumerate(named)),
        )
        return function.text

    def _kind(self, carried: code.Carried) -> str:
        if self.is_reverse:
            return "u"  # the adjoint of a sum is the same in every pass
        return slot_format(carried.start.term.dtype) if carried in self.plan.sums else "f"

    def _declare_stretches(self) -> list[_Variable]:
        c, variables = self.c, []
        for buffer, (low, high) in self._stretches.items():
            c.line(f"i64 {low} = __LONG_LONG_MAX__, {high} = 0;")
            variables += [_Variable(low, INT, "l"), _Variable(high, INT, "h")]
            if self._varies(buffer):
                variables.append(_Variable(c.fresh("written"), INT, "w"))
                c.line(f"i64 {variables[-1].name} = {c.name(buffer)};")
        return variables

    def _varies(self, buffer: Term) -> bool:
        return self.program.lowered.aliasing.family(buffer) in self.program.active

    def _facts(self) -> list[str]:
        c, statements = self.c, list(code.walk(self.loop.body))
        copied = [f"size({c.name(buffer)})" for buffer in self.plan.read if self._varies(buffer)]
        mirrors = (s for s in code.walk(self.program.reverse) if isinstance(s, code.Loop))
        has_reverse = any(mirror.counter is self.loop.counter for mirror in mirrors)
        is_abreast = self.loop.counter in self.program.abreast
        weight = len(statements) // _STATEMENTS_PER_PASS
        apart = [f"{c.name(read)} != {c.name(written)}" for read, written in self.plan.must_differ]
        return [
            " && ".join(apart) or "1",
            f"{2 * weight} / LANES" if is_abreast else str(weight),
            " + ".join(copied) or "0",
            str(int(has_reverse)),
            "LANES" if is_abreast else "1",
        ]
