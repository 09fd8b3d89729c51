"""Print blocks of scalar code as C, with their tape and the buffers that they make."""

from __future__ import annotations

import itertools
from dataclasses import replace

from s2sad.native.host.c_text import shipped_text
from s2sad.native.host.shared_text import SharedLoop
from s2sad.native.host.spelling import Scalars, braced, type_name
from s2sad.native.host.toolchain import Toolchain
from s2sad.native.lower.program import Program
from s2sad.native.scalar import code
from s2sad.native.scalar.code import Block, Write
from s2sad.native.scalar.integers import ONE, ZERO, minus, substituted
from s2sad.native.scalar.terms import BOOL, Term, call

SLOT = 8  # bytes of tape for each number


class StatementPrinter:
    def __init__(self, program: Program, toolchain: Toolchain, is_reverse: bool) -> None:
        self.program, self.toolchain, self.is_reverse = program, toolchain, is_reverse
        self.family = program.lowered.aliasing.family
        self._kept = program.reread | program.lowered.aliasing.shelved
        self.c = Scalars()
        self.checks: list[code.Check] = []
        self.definitions: dict[str, None] = {}
        self.functions: list[str] = []
        self.has_waiting = False  # products that are put off
        self._shared: SharedLoop | None = None  # the one that is being printed

    def block(self, block: Block) -> None:
        *starts, size = itertools.accumulate([0, *(SLOT * self.slots_for(t) for t in block.taped)])
        pairs = zip(block.taped, starts, strict=True)
        slots = [f"({self.c.type_of(term)} *)(top + {start})" for term, start in pairs]
        if size and self.is_reverse:
            self.c.line(f"top -= {size};")
        self.statements(block, slots, *[f"RESERVE({size});"] * bool(size))
        if size and not self.is_reverse:
            self.c.line(f"top += {size};")

    def slots_for(self, term: Term) -> int:
        return 1

    def statements(self, block: Block, slots: list[str], *before_saving: str) -> None:
        """`slots` has the address on the tape of each of the block's terms."""
        c, taped = self.c, list(zip(block.taped, slots, strict=True))
        c.scopes[-1].shared = block.mirrored
        for term, place in taped if self.is_reverse else ():
            c.define(term, f"*({place})")
        for statement in block.statements:
            if statement not in self.program.unread:
                self.statement(statement)
        if not self.is_reverse:
            c.line(*before_saving, *[f"*({place}) = {c.name(term)};" for term, place in taped])

    def statement(self, statement: code.Statement) -> None:
        c = self.c
        self.touch(statement)
        match statement:
            case code.Let(target):
                c.name(target.term)
            case code.Load():
                self.plain_load(statement)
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
            case code.Product(sizes=(m, k, n)):
                c.line(f"{self._product(statement)};")
                c.line(f"SPEND(ELEMENTS({c.name(m * k * n)} / LANES));")
            case code.Transform(buffer, (outer, length, inner), is_inverse, in_shadow):
                self.definitions[shipped_text("fourier.h")] = None
                given = [call("shadow" if in_shadow else "data", buffer), outer, length, inner]
                c.line(f"transform({', '.join(map(c.name, given))}, {int(is_inverse)});")
                c.line(f"SPEND(ELEMENTS({c.name(outer * length * inner)}));")

    def _product(self, product: code.Product) -> str:
        c, (m, k, n) = self.c, map(self.c.name, product.sizes)
        matrices = [
            [c.address(x, product.dtype), c.name(x.down), c.name(x.across)]
            for x in (product.left, product.right, product.result)
        ]
        if isinstance(product, code.Solve):
            parts = [m, n, *matrices[0], *matrices[1][:2], str(int(product.is_lower))]
            return f"solve_triangle(w, {', '.join(parts)})"
        if not isinstance(product, code.SparseProduct):
            parts = [m, k, n, *itertools.chain(*matrices)]
            self.has_waiting |= product.may_wait
            name = f"{'later_' * product.may_wait}product_{type_name(product.dtype)}"
            return f"{name}(w, {', '.join(parts)})"
        self.definitions[shipped_text("sparse.h")] = None
        found = dict(zip(product.roles, matrices, strict=True))
        pattern = f"(i64 *){c.name(call('data', product.pattern))}"
        parts = [m, n, pattern, found["entries"][0], *found["rows"], *found["columns"]]
        return f"into_{product.roles[2]}({', '.join(parts)})"

    def plain_load(self, load: code.Load) -> None:
        place = f"*({self.c.address(load, load.dtype)})"
        self.c.define(load.target.term, f"{place} != 0" if load.dtype == BOOL else place)

    def is_touched(self, access: code.Statement) -> bool:
        return self._shared is not None and self._shared.is_watched(access)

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
                    source = c.name_for(join.result.term, join.sources[position].term)
                    c.line(f"{result} = {source};")
            arms.append(scope.lines)
        for result, join in zip(results, branch.joins, strict=True):
            c.line(f"{c.type_of(join.result.term)} {result};")
            c.scopes[-1].names[join.result.term] = result
        c.line(*braced(f"if ({test})", arms[0]), *(braced("else", arms[1]) if arms[1] else ()))

    def mark(self, body: Block) -> str | None:
        """Note the newest buffer, if the body makes any whose room a later run of it can use."""
        made = (s.buffer for s in code.walk(body) if isinstance(s, code.Allocate))
        if all(self.disposal(buffer) == "KEEP" for buffer in made):
            return None
        mark = self.c.fresh("mark")
        self.c.line(f"buffer *const {mark} = w->newest;")
        return mark

    def collect(self, mark: str | None, live: dict[Term, str]) -> None:
        if mark:
            families = set(map(self.family, self.program.lowered.builder.roots))
            buffers = (pair for pair in live.items() if self.family(pair[0]) in families)
            kept = [name for pair in buffers for name in self.kept_names(*pair)]
            self.c.line(
                f"collect(w, {mark}, {len(kept)}, (const i64[]){{{', '.join([*kept, '0'])}}});"
            )

    def kept_names(self, term: Term, name: str) -> list[str]:
        return [name]
