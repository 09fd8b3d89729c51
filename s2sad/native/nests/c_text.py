"""Print a region's forward and reverse code as C."""

from __future__ import annotations

import functools
from pathlib import Path

from s2sad.native.nests import code
from s2sad.native.nests.code import Block, Write
from s2sad.native.nests.program import Program
from s2sad.native.nests.spelling import Scalars, braced, type_name
from s2sad.native.terms import BOOL, FLOAT64, Term, call, constant

IDENTITIES = {"sum": 0.0, "max": -float("inf"), "min": float("inf")}
_SLOT = 8  # bytes of tape for each number


def c_source(program: Program) -> tuple[str, list[str]]:
    """The text, and the reason behind each check, counting from 1."""
    forward, reverse = _Sweep(program, is_reverse=False), _Sweep(program, is_reverse=True)
    lines = [
        _header(),
        *forward.function("forward_code", program.lowered.body, "w->tape", "w->top = top;"),
        "",
        *reverse.function("reverse_code", program.reverse, "w->top"),
    ]
    return "\n".join(lines) + "\n", forward.reasons


@functools.cache
def _header() -> str:
    return Path(__file__).with_name("runtime.h").read_text()


class _Sweep:
    def __init__(self, program: Program, is_reverse: bool) -> None:
        self.program, self.is_reverse = program, is_reverse
        self.family = program.lowered.aliasing.family
        self.c = Scalars()
        self.reasons: list[str] = []

    def function(self, name: str, body: Block, top: str, *ending: str) -> list[str]:
        self.c.line(f"char *top = {top};", "i64 fuel = SHORT_RUN;")
        self.block(body)
        self.c.line(*ending, "return DONE;")
        head = f"APART int {name}(workspace *w, const slot *in, slot *out)"
        return braced(head, self.c.scopes[0].lines)

    def block(self, block: Block) -> None:
        c, size = self.c, _SLOT * len(block.taped)
        slots = [f"*({type_name(t.dtype)} *)(top + {_SLOT * k})" for k, t in enumerate(block.taped)]
        if size and self.is_reverse:
            c.line(f"top -= {size};")
            for term, slot in zip(block.taped, slots, strict=True):
                c.define(term, slot)
        for statement in block.statements:
            self.statement(statement)
        if size and not self.is_reverse:
            names = [c.name(term) for term in block.taped]
            saves = [f"{slot} = {name};" for slot, name in zip(slots, names, strict=True)]
            c.line(f"RESERVE({size});", *saves, f"top += {size};")

    def element(self, access: code.Load | code.Store, term: Term) -> str:
        base = self.c.name(call("shadow" if access.in_shadow else "data", access.buffer))
        return f"(({type_name(term.dtype)} *){base})[{self.c.name(access.offset)}]"

    def statement(self, statement: code.Statement) -> None:
        c = self.c
        match statement:
            case code.Let(target):
                c.name(target.term)
            case code.Load(target):
                place = self.element(statement, target.term)
                c.define(target.term, f"{place} != 0" if target.term.dtype == BOOL else place)
            case code.Store(value, how=how):
                sign = "+=" if how is Write.ADD else "="
                c.line(f"{self.element(statement, value.term)} {sign} {c.name(value.term)};")
            case code.Allocate(buffer, size, is_zeroed):
                options = f"{int(is_zeroed)}, {self.disposal(buffer)}"
                c.define(buffer, f"allocate(w, {c.name(size)}, {options})")
            case code.Resize(target, buffer, size):
                c.define(target, f"resize(w, {c.name(buffer)}, {c.name(size)})")
            case code.Check(condition, reason):
                self.reasons.append(reason)
                c.line(f"if (RARELY(!{c.name(condition)})) return {len(self.reasons)};")
            case code.Call(target, function, args):
                text = f"{function}({', '.join(map(c.name, args))})"
                c.line(f"{text};") if target is None else c.define(target, text)
            case code.Branch():
                self.branch(statement)
            case code.Loop():
                self.loop(statement)

    def disposal(self, buffer: Term) -> str:
        if self.family(buffer) in self.program.reread:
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
        count, counter = c.name(loop.count), c.fresh("i")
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
        mark = self.mark(loop)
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
            c.line(
                *braced(
                    f"for (i64 {counter} = {count} - 1; {counter} >= 0; {counter}--)", scope.lines
                )
            )
        else:
            c.line(f"i64 {counter} = 0;")
            c.line(*braced(f"for (; {counter} < {count}; {counter}++)", scope.lines))
        if loop.trips is not None:
            c.scopes[-1].names[loop.trips] = counter
        c.scopes[-1].names.update((one.result.term, name) for one, name in carried.items())
        for fold, name in folds.items():
            c.define(fold.result.term, name)

    def start_of(self, fold: code.Fold, name: str) -> str:
        """Floats are folded as doubles, so that a long sum of singles keeps its accuracy."""
        identity = IDENTITIES[fold.combine]
        if fold.item.term.dtype.kind == "f":
            return f"f64 {name} = {self.c.name(constant(identity, FLOAT64))};"
        limit = {"sum": "0", "max": "-__LONG_LONG_MAX__ - 1", "min": "__LONG_LONG_MAX__"}
        return f"i64 {name} = {limit[fold.combine]};"

    def mark(self, loop: code.Loop) -> str | None:
        """Note the newest buffer, if the loop makes any that a later pass can use again."""
        made = (s.buffer for s in code.walk(loop.body) if isinstance(s, code.Allocate))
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
        if mark:
            families = set(map(self.family, self.program.lowered.builder.roots))
            kept = [
                name for one, name in carried.items() if self.family(one.inside.term) in families
            ]
            c.line(f"collect(w, {mark}, {len(kept)}, (const i64[]){{{', '.join([*kept, '0'])}}});")
