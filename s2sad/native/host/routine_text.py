"""Print a recursive routine as a C function, and the calls to it."""

from __future__ import annotations

from s2sad.native.host.outlining import outlined, packed, slot
from s2sad.native.host.statement_text import StatementPrinter
from s2sad.native.host.toolchain import Toolchain
from s2sad.native.lower.program import Program
from s2sad.native.scalar import code
from s2sad.native.scalar.integers import TRUE


class RoutinePrinter(StatementPrinter):
    def __init__(self, program: Program, toolchain: Toolchain, is_reverse: bool) -> None:
        super().__init__(program, toolchain, is_reverse)
        self._routines: dict[code.Routine, tuple[str, str, str]] = {}

    def statement(self, statement: code.Statement) -> None:
        if isinstance(statement, code.Enter):
            self.enter(statement)
        else:
            super().statement(statement)

    def enter(self, call: code.Enter) -> None:
        c, routine, io = self.c, call.routine, self.c.fresh("io")
        arguments = [(c.name(x.term), x.term.dtype) for x in call.arguments]
        if call.is_outermost:
            self.routine(routine)
        function, given, sums = self._routines[routine]
        c.line(
            f"slot {io}[{max(len(arguments), len(call.targets), 1)}] = {packed(arguments)};",
            f"HAND_OVER({function}(w, (slot *){given}, {io}));",
        )
        for position, target in enumerate(call.targets):
            c.define(target.term, slot(io, position, target.term.dtype))
        for position, fold in enumerate(routine.folds if call.is_outermost else ()):
            c.define(fold.result.term, f"((f64 *){sums})[{position}]")

    def routine(self, routine: code.Routine) -> None:
        """Its sums, and what it is given, lie where the outermost call is made."""
        c, room = self.c, self.c.fresh("room")
        name, given, sums = self._routines[routine] = c.fresh("routine"), c.word(), c.word()
        self.definitions[f"APART int {name}(workspace *w, const slot *in, slot *io);"] = None
        with c.nested() as scope:
            too_deep = self.number_of(code.Check(TRUE, "its recursion goes too deep"))
            c.line(f"if (RARELY(w->stack - FRAME > MOST_STACK)) return {too_deep};")
            for position, parameter in enumerate(routine.parameters):
                c.define(parameter.term, slot("io", position, parameter.term.dtype))
            mark = self.mark(routine.body)
            self.block(routine.body)
            for position, fold in enumerate(routine.folds):
                c.line(f"((f64 *){sums})[{position}] += {c.name(fold.item.term)};")
            for position, result in enumerate(routine.results):
                c.line(f"{slot('io', position, result.term.dtype)} = {c.name(result.term)};")
            self.collect(mark, {x.term: c.name(x.term) for x in routine.results})
            c.line("SPEND(1);")
        function = outlined(c, name, "slot *io", scope.lines)
        self.functions.append(function.text)
        fields = f"slot given[{len(function.given) + 1}]; f64 sums[{len(routine.folds) + 1}];"
        c.line(
            f"struct {{ {fields} }} {room};",
            f"const i64 {given} = (i64){room}.given, {sums} = (i64){room}.sums;",
            f"{room} = (__typeof__({room})){{{packed(function.given)}}};",
        )
