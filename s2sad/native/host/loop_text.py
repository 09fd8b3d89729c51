"""Print a region's forward and reverse code as C."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import replace
from typing import NamedTuple

from s2sad.native.host.c_text import shipped_text
from s2sad.native.host.lanes import Irregular, Lanes, lane_count
from s2sad.native.host.outlining import outlined, packed, slot
from s2sad.native.host.shared_text import SharedLoop
from s2sad.native.host.spelling import Scalars, braced, type_name
from s2sad.native.host.toolchain import Toolchain
from s2sad.native.lower.program import Program
from s2sad.native.scalar import code
from s2sad.native.scalar.code import Block, Write
from s2sad.native.scalar.integers import ONE, TRUE, ZERO, minus, substituted
from s2sad.native.scalar.terms import BOOL, FLOAT64, Term, call, constant

IDENTITIES = {"sum": 0.0, "max": -float("inf"), "min": float("inf")}
_SLOT = 8  # bytes of tape for each number


class CSource(NamedTuple):
    text: str
    length: int  # of its generated part, in lines
    checks: list[code.Check]  # as the kernel numbers them, counting from 1


def c_source(program: Program, toolchain: Toolchain, is_reverse: bool) -> CSource:
    """Each direction is a library of its own, so that the two can be compiled at the same time."""
    sweep = _Sweep(program, toolchain, is_reverse)
    function = sweep.function(program.reverse if is_reverse else program.lowered.body)
    lines = [
        f"#define LANES {lane_count(toolchain)}",
        f"#define IS_REVERSE {int(is_reverse)}",
        shipped_text("vectors.h"),
        _headers(),
        *sweep.definitions,
        *sweep.functions,
        *function,
    ]
    length = len(function) + sum(text.count("\n") for text in sweep.functions)
    return CSource("\n".join(lines) + "\n", length, sweep.checks)


@functools.cache
def _headers() -> str:
    names = ("runtime.h", "entry.h", "lanes.h", "products.h")
    return "\n".join(map(shipped_text, names))


class _Sweep:
    def __init__(self, program: Program, toolchain: Toolchain, is_reverse: bool) -> None:
        self.program, self.toolchain, self.is_reverse = program, toolchain, is_reverse
        self.family = program.lowered.aliasing.family
        self._kept = program.reread | program.lowered.aliasing.shelved
        self.c = Scalars()
        self.checks: list[code.Check] = []
        self.definitions: dict[str, None] = {}
        self.functions: list[str] = []
        self._routines: dict[code.Routine, tuple[str, str, str]] = {}
        self._shared: SharedLoop | None = None  # the one that is being printed

    def function(self, body: Block) -> list[str]:
        self.c.line("char *top = IS_REVERSE ? w->top : w->tape;", "i64 fuel = SHORT_RUN;")
        self.block(body)
        self.c.line("if (!IS_REVERSE) w->top = top, w->work -= fuel;", "return DONE;")
        head = "APART int sweep(workspace *w, const slot *in, slot *out)"
        return braced(head, self.c.scopes[0].lines)

    def block(self, block: Block) -> None:
        size = _SLOT * len(block.taped)
        slots = [f"({type_name(t.dtype)} *)(top + {_SLOT * k})" for k, t in enumerate(block.taped)]
        if size and self.is_reverse:
            self.c.line(f"top -= {size};")
        self.statements(block, slots, *[f"RESERVE({size});"] * bool(size))
        if size and not self.is_reverse:
            self.c.line(f"top += {size};")

    def statements(self, block: Block, slots: list[str], *before_saving: str) -> None:
        """`slots` has the address on the tape of each of the block's terms."""
        c, taped = self.c, list(zip(block.taped, slots, strict=True))
        c.scopes[-1].shared = block.mirrored
        for term, place in taped if self.is_reverse else ():
            c.define(term, f"*({place})")
        for statement in block.statements:
            self.statement(statement)
        if not self.is_reverse:
            c.line(*before_saving, *[f"*({place}) = {c.name(term)};" for term, place in taped])

    def statement(self, statement: code.Statement) -> None:
        c = self.c
        self.touch(statement)
        match statement:
            case code.Let(target):
                c.name(target.term)
            case code.Load(target):
                place = f"*({c.address(statement, target.term.dtype)})"
                c.define(target.term, f"{place} != 0" if target.term.dtype == BOOL else place)
            case code.Store(value, how=how):
                sign = "+=" if how is Write.ADD else "="
                c.line(f"*({c.address(statement, value.term.dtype)}) {sign} {c.name(value.term)};")
            case code.Allocate(buffer, size, is_zeroed):
                options = f"{int(is_zeroed)}, {self.disposal(buffer)}"
                c.define(buffer, f"allocate(w, {c.name(size)}, {options})")
            case code.Resize(target, buffer, size):
                c.define(target, f"resize(w, {c.name(buffer)}, {c.name(size)})")
            case code.Check(condition):
                c.line(f"if (RARELY(!{c.name(condition)})) return {self.number_of(statement)};")
            case code.Call(target, function, args):
                text = f"{function}({', '.join(map(c.name, args))})"
                c.line(f"{text};") if target is None else c.define(target, text)
            case code.Branch():
                self.branch(statement)
            case code.Product(dtype, (m, k, n)):
                parts = [c.name(size) for size in (m, k, n)]
                for x in (statement.left, statement.right, statement.result):
                    parts += [c.address(x, dtype), c.name(x.down), c.name(x.across)]
                c.line(f"product_{type_name(dtype)}(w, {', '.join(parts)});")
                c.line(f"SPEND(ELEMENTS({c.name(m * k * n)} / LANES));")
            case code.Transform(buffer, (outer, length, inner), is_inverse, in_shadow):
                self.definitions[shipped_text("fourier.h")] = None
                given = [call("shadow" if in_shadow else "data", buffer), outer, length, inner]
                c.line(f"transform({', '.join(map(c.name, given))}, {int(is_inverse)});")
                c.line(f"SPEND(ELEMENTS({c.name(outer * length * inner)}));")
            case code.Loop(is_flat=True):
                self.flat_loop(statement)
            case code.Loop():
                self.loop(statement)
            case code.Enter():
                self.enter(statement)

    def touch(self, access: code.Statement, flat: code.Loop | None = None) -> None:
        """Note the memory that a part uses: here, or in all the passes of a flat loop."""
        shared = self._shared
        if not (
            shared and isinstance(access, code.Load | code.Store) and shared.is_watched(access)
        ):
            return
        offsets = [access.offset]
        if flat:
            ends = (ZERO, minus(flat.count, ONE))
            offsets = [substituted(access.offset, flat.counter, end) for end in ends]
        for offset in offsets:
            address = self.c.address(replace(access, offset=offset), access.dtype)
            self.c.line(shared.touch(access, address))

    def number_of(self, check: code.Check) -> int:
        self.checks.append(check)
        return len(self.checks)

    def disposal(self, buffer: Term) -> str:
        if self.family(buffer) in self._kept:
            return "KEEP"
        return "FREE_DATA" if self.family(buffer) in self.program.active else "FREE_ALL"

    def branch(self, branch: code.Branch) -> None:
        c = self.c
        test, results = c.name(branch.test), [c.fresh("j") for _ in branch.joins]
        arms = []
        for position, arm in enumerate(branch.arms):
            with c.nested(is_arm=True) as scope:
                self.block(arm)
                for result, join in zip(results, branch.joins, strict=True):
                    c.line(f"{result} = {c.name(join.sources[position].term)};")
            arms.append(scope.lines)
        for result, join in zip(results, branch.joins, strict=True):
            c.line(f"{type_name(join.result.term.dtype)} {result};")
            c.scopes[-1].names[join.result.term] = result
        c.line(*braced(f"if ({test})", arms[0]), *(braced("else", arms[1]) if arms[1] else ()))

    def loop(self, loop: code.Loop) -> None:
        c = self.c
        count = c.name(loop.count)
        carried = {one: c.fresh("v") for one in loop.carried}
        folds = {fold: c.fresh("f") for fold in loop.folds}
        c.line(
            *[
                f"{type_name(x.start.term.dtype)} {v} = {c.name(x.start.term)};"
                for x, v in carried.items()
            ]
        )
        for fold, name in folds.items():
            c.line(self.start_of(fold, name))
        print_passes = functools.partial(self.passes, loop, carried, folds)
        if loop.counter in self.program.lowered.independent:
            self.definitions |= dict.fromkeys(map(shipped_text, ("team.h", "sharing.h")))
            self._shared = SharedLoop(c, self.program, loop, self.is_reverse)
            self.functions.append(self._shared.function(carried, folds, print_passes))
            self._shared = None
        else:
            print_passes("0", count)
        c.scopes[-1].names.update((one.result.term, name) for one, name in carried.items())
        for fold, name in folds.items():
            c.define(fold.result.term, name)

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
                c.line(f"{name} = {fold.combine}_of({name}, {c.name(fold.item.term)});")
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

    def flat_loop(self, loop: code.Loop) -> None:
        """Each term that it saves has a row of the tape, so that vectors of them are contiguous."""
        c, taped = self.c, loop.body.taped
        count, counter = c.name(loop.count), c.fresh("i")
        folds = {fold: c.fresh("f") for fold in loop.folds}
        size = f"{_SLOT * len(taped)} * {count}"
        slots = [
            f"({type_name(term.dtype)} *)(top + {_SLOT * k} * {count}) + {counter}"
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
                c.line(f"{name} = {fold.combine}_of({name}, {c.name(fold.item.term)});")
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
        c, count = self.c, self.c.name(loop.count)
        lanes = Lanes(c, loop, self.toolchain)
        taped = list(zip(loop.body.taped, slots, strict=True))
        with c.nested() as scope:
            scope.names[loop.counter] = counter
            for term, place in taped if self.is_reverse else ():
                lanes.read(term, place, ONE)
            lanes.lines += [
                f"{'BEHIND' if self.is_reverse else 'AHEAD'}({place});" for place in slots
            ]
            for statement in loop.body.statements:
                if isinstance(statement, code.Check):
                    lanes.check(statement.condition, self.number_of(statement))
                else:
                    lanes.statement(statement, counter)
            for term, place in () if self.is_reverse else taped:
                lanes.write(term, place, ONE)
            ends = [lanes.fold(fold, name) for fold, name in folds.items()]
        loop_lines = lanes.text(counter, count, scope.lines)
        with c.nested() as touches:
            for statement in loop.body.statements:
                self.touch(statement, loop)
        lines = [
            *touches.lines,
            *(start for start, _ in ends),
            *loop_lines,
            *(end for _, end in ends),
        ]
        self.definitions |= lanes.definitions
        return braced(f"if ({count} >= LANES)", lines)

    def start_of(self, fold: code.Fold, name: str) -> str:
        """Floats are folded as doubles, so that a long sum of singles keeps its accuracy."""
        identity = IDENTITIES[fold.combine]
        if fold.item.term.dtype.kind == "f":
            return f"f64 {name} = {self.c.name(constant(identity, FLOAT64))};"
        limit = {"sum": "0", "max": "-__LONG_LONG_MAX__ - 1", "min": "__LONG_LONG_MAX__"}
        return f"i64 {name} = {limit[fold.combine]};"

    def mark(self, body: Block) -> str | None:
        """Note the newest buffer, if the body makes any whose room a later run of it can use."""
        made = (s.buffer for s in code.walk(body) if isinstance(s, code.Allocate))
        if all(self.disposal(buffer) == "KEEP" for buffer in made):
            return None
        mark = self.c.fresh("mark")
        self.c.line(f"buffer *const {mark} = w->newest;")
        return mark

    def advance(self, carried: dict[code.Carried, str], mark: str | None) -> None:
        c = self.c
        for one, name in carried.items():
            following = one.following.term
            c.line(f"const {type_name(following.dtype)} next_{name} = {c.name(following)};")
        c.line(*[f"{name} = next_{name};" for name in carried.values()])
        self.collect(mark, {one.inside.term: name for one, name in carried.items()})

    def collect(self, mark: str | None, live: dict[Term, str]) -> None:
        if mark:
            families = set(map(self.family, self.program.lowered.builder.roots))
            kept = [name for term, name in live.items() if self.family(term) in families]
            self.c.line(
                f"collect(w, {mark}, {len(kept)}, (const i64[]){{{', '.join([*kept, '0'])}}});"
            )
