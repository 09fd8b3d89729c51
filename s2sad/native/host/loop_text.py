"""Print loops as C: pass by pass, shared among threads, or a vector at a time."""

from __future__ import annotations

import contextlib
import functools

from s2sad.native.host.c_text import shipped_text
from s2sad.native.host.lanes import Irregular, Lanes
from s2sad.native.host.shared_text import SharedLoop
from s2sad.native.host.spelling import braced, type_name
from s2sad.native.host.statement_text import SLOT, StatementPrinter
from s2sad.native.scalar import code
from s2sad.native.scalar.terms import FLOAT64, constant

_IDENTITIES = {"sum": 0.0, "max": -float("inf"), "min": float("inf")}


class LoopPrinter(StatementPrinter):
    def statement(self, statement: code.Statement) -> None:
        if not isinstance(statement, code.Loop):
            super().statement(statement)
        elif statement.is_flat:
            self.flat_loop(statement)
        else:
            self.loop(statement)

    def loop(self, loop: code.Loop) -> None:
        c = self.c
        count = c.name(loop.count)
        carried = {one: c.fresh("v") for one in loop.carried}
        folds = {fold: c.fresh("f") for fold in loop.folds}
        for one, name in carried.items():
            inside = one.inside.term
            c.line(f"{c.type_of(inside)} {name} = {c.name_for(inside, one.start.term)};")
        for fold, name in folds.items():
            c.line(self.start_of(fold, name))
        print_passes = functools.partial(self.passes, loop, carried, folds)
        if loop.counter in self.program.lowered.independent and not c.scopes[-1].mask:
            self.definitions |= dict.fromkeys(map(shipped_text, ("team.h", "sharing.h")))
            self._shared = SharedLoop(c, self.program, loop, self.is_reverse)
            self.functions.append(self._shared.function(carried, folds, print_passes))
            self._shared = None
        else:
            print_passes("0", count)
        c.scopes[-1].names.update((one.result.term, name) for one, name in carried.items())
        for fold, name in folds.items():
            c.define(fold.result.term, self.folded(fold, name))

    def passes(
        self,
        loop: code.Loop,
        carried: dict[code.Carried, str],
        folds: dict[code.Fold, str],
        first: str,
        stop: str,
    ) -> None:
        c, counter, mark = self.c, self.c.fresh("i"), self.mark(loop.body)
        with c.nested() as scope:
            scope.names[loop.counter] = counter
            scope.names.update((one.inside.term, name) for one, name in carried.items())
            if loop.going is not None:
                c.line(f"if (!{c.name(loop.going)}) break;")
            self.block(loop.body)
            for fold, name in folds.items():
                c.line(f"{name} = {self.combined(fold, name)};")
            self.advance(carried, mark)
            c.line("SPEND(1);")
        if self.is_reverse:
            head = f"for (i64 {counter} = {stop} - 1; {counter} >= {first}; {counter}--)"
        else:
            c.line(f"i64 {counter} = {first};")
            head = f"for (; {counter} < {stop}; {counter}++)"
        c.line(*braced(head, scope.lines))
        if loop.trips is not None:
            c.scopes[-1].names[loop.trips] = counter

    def flat_loop(self, loop: code.Loop) -> None:
        """Each term that it saves has a row of the tape, so that vectors of them are contiguous."""
        c, taped = self.c, loop.body.taped
        count, counter = c.name(loop.count), c.fresh("i")
        folds = {fold: c.fresh("f") for fold in loop.folds}
        size = f"{SLOT * len(taped)} * {count}"
        slots = [
            f"({type_name(term.dtype)} *)(top + {SLOT * k} * {count}) + {counter}"
            for k, term in enumerate(taped)
        ]
        c.line(*(self.start_of(fold, name) for fold, name in folds.items()), f"i64 {counter} = 0;")
        if taped:
            c.line(f"top -= {size};" if self.is_reverse else f"RESERVE({size});")
        with contextlib.suppress(Irregular):
            c.line(*self.vector_loop(loop, counter, slots, folds))
        with c.nested() as scope:
            scope.names[loop.counter] = counter
            self.statements(loop.body, slots)
            for fold, name in folds.items():
                c.line(f"{name} = {self.combined(fold, name)};")
        c.line(
            *braced(f"for (; {counter} < {count}; {counter}++)", scope.lines),
            f"SPEND(ELEMENTS({count}));",
        )
        if taped and not self.is_reverse:
            c.line(f"top += {size};")
        for fold, name in folds.items():
            c.define(fold.result.term, name)

    def vector_loop(
        self, loop: code.Loop, counter: str, slots: list[str], folds: dict[code.Fold, str]
    ) -> list[str]:
        lanes = Lanes(self.c, loop, counter, self.toolchain)
        lines = lanes.text(slots, folds, self.is_reverse, self.number_of)
        with self.c.nested() as touches:
            for statement in loop.body.statements:
                self.touch(statement, loop)
        self.definitions |= lanes.definitions
        return braced(f"if ({self.c.name(loop.count)} >= LANES)", [*touches.lines, *lines])

    def start_of(self, fold: code.Fold, name: str) -> str:
        """Floats are folded as doubles, so that a long sum of singles keeps its accuracy."""
        kind = "f64" if fold.item.term.dtype.kind == "f" else "i64"
        return f"{kind} {name} = {self.identity(fold)};"

    def identity(self, fold: code.Fold) -> str:
        if fold.item.term.dtype.kind == "f":
            return self.c.name(constant(_IDENTITIES[fold.combine], FLOAT64))
        return {"sum": "0", "max": "-__LONG_LONG_MAX__ - 1", "min": "__LONG_LONG_MAX__"}[
            fold.combine
        ]

    def combined(self, fold: code.Fold, name: str) -> str:
        return f"{fold.combine}_of({name}, {self.c.name(fold.item.term)})"

    def folded(self, fold: code.Fold, name: str) -> str:
        return name

    def advance(self, carried: dict[code.Carried, str], mark: str | None) -> None:
        c = self.c
        for one, name in carried.items():
            following = c.name_for(one.inside.term, one.following.term)
            c.line(f"const {c.type_of(one.inside.term)} next_{name} = {following};")
        c.line(*[f"{name} = next_{name};" for name in carried.values()])
        self.collect(mark, {one.inside.term: name for one, name in carried.items()})
