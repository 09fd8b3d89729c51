"""Print a loop whose passes run abreast. Where they part ways, each way runs under a mask."""

from __future__ import annotations

from collections.abc import Mapping

from s2sad.native.host.abreast_access import TANGLED, AccessPrinter
from s2sad.native.host.c_text import shipped_text
from s2sad.native.host.spelling import braced
from s2sad.native.scalar import code
from s2sad.native.scalar.abreast import Abreast
from s2sad.native.scalar.integers import INT, TRUE
from s2sad.native.scalar.terms import BOOL, FLOAT64, DType, Term, cast

Carried = dict[code.Carried, str]
Folds = dict[code.Fold, str]


class AbreastPrinter(AccessPrinter):
    def statement(self, statement: code.Statement) -> None:
        c, plan = self.c, self.c.plan
        match statement := plan.spelled_out(statement) if plan else statement:
            case code.Loop(counter) if plan or counter in self.program.abreast:
                self.loop(statement)
            case _ if not plan:
                super().statement(statement)
            case code.Branch(test) if c.varies(test):
                self._both_arms(statement)
            case code.Check(condition) if c.varies(condition):
                fails = f"BITS({c.mask} & ~{c.name(condition)})"
                c.line(f"if (RARELY({fails})) return {self.number_of(statement)};")
            case code.Load() | code.Store():
                self.access(plan, statement)
            case code.Allocate(buffer, size, is_zeroed):
                room = f"most_of({c.name(size)}, {c.mask})" if c.varies(size) else c.name(size)
                options = f"{int(is_zeroed)}, {self.disposal(buffer)}"
                c.define(buffer, f"allocate_wide(w, {room}, {options})")
            case code.Resize(target, buffer):
                c.define(target, c.name(buffer))
            case _:
                super().statement(statement)

    def _both_arms(self, branch: code.Branch) -> None:
        c, test = self.c, self.c.name(branch.test)
        results = {join: c.fresh("j") for join in branch.joins}
        c.line(*(f"{c.type_of(x.result.term)} {name} = {{0}};" for x, name in results.items()))
        for position, arm in list(enumerate(branch.arms))[:: -1 if self.is_reverse else 1]:
            mask = c.fresh("m")
            c.line(f"const lanes {mask} = {c.mask} & {'~' * position}{test};")
            with c.nested(is_arm=True) as scope:
                scope.mask = mask
                self.block(arm)
                for join, name in results.items():
                    source = join.sources[position].term
                    c.line(f"{name} = {c.where(mask, c.vector(source), name, source.dtype)};")
            c.line(*braced(f"if (BITS({mask}))", scope.lines) if scope.lines else ())
        c.scopes[-1].names.update((join.result.term, name) for join, name in results.items())

    def passes(
        self, loop: code.Loop, carried: Carried, folds: Folds, first: str, stop: str
    ) -> None:
        plan = self.c.plan
        if not plan and loop.counter in self.program.abreast:
            self._groups(self.program.abreast[loop.counter], loop, carried, folds, first, stop)
        elif plan and plan.diverges(loop):
            self._while_any(loop, carried, folds)
        else:
            super().passes(loop, carried, folds, first, stop)

    def _while_any(self, loop: code.Loop, carried: Carried, folds: Folds) -> None:
        c, count, outer = self.c, self.c.vector(loop.count), self.c.mask
        counter, mask, trips, mark = c.fresh("i"), c.fresh("m"), c.fresh("n"), self.mark(loop.body)
        c.line(f"lanes {mask} = {outer}, {trips} = {{0}};")
        with c.nested() as scope:
            scope.mask, scope.names[loop.counter] = mask, counter
            scope.names.update((one.inside.term, name) for one, name in carried.items())
            c.line(f"{mask} = {outer if self.is_reverse else mask} & ({counter} < {count});")
            if not self.is_reverse:
                going = c.vector(TRUE if loop.going is None else loop.going)
                c.line(f"if (!BITS({mask} &= {going})) break;", f"{trips} -= {mask};")
            self._masked_pass(loop, carried, folds, mark)
        forward = f"for (i64 {counter} = 0;; {counter}++)"
        backward = f"for (i64 {counter} = most_of({count}, {outer}); {counter}--;)"
        c.line(*braced(backward if self.is_reverse else forward, scope.lines))
        if loop.trips is not None:
            c.scopes[-1].names[loop.trips] = trips

    def _masked_pass(
        self, loop: code.Loop, carried: Carried, folds: Folds, mark: str | None
    ) -> None:
        c = self.c
        self.block(loop.body)
        for fold, name in folds.items():
            more = self._combined_in_lanes(fold, name)
            c.line(f"{name} = {c.where(c.mask, more, name, _dtype_of_total(fold))};")
        for one, name in carried.items():
            following = c.where(c.mask, c.vector(one.following.term), name, one.inside.term.dtype)
            c.line(f"const {c.type_of(one.inside.term)} next_{name} = {following};")
        c.line(*(f"{name} = next_{name};" for name in carried.values()))
        self.collect(mark, {one.inside.term: name for one, name in carried.items()})
        c.line("SPEND(1);")

    def _groups(
        self, plan: Abreast, loop: code.Loop, carried: Carried, folds: Folds, first: str, stop: str
    ) -> None:
        """Each lane has sums of its own. The adjoint of a sum is the same in every pass."""
        c, group, mark = self.c, self.c.fresh("g"), self.mark(loop.body)
        self.definitions[shipped_text("abreast.h")] = None
        plan.settle(loop.body)
        c.plan = plan
        own = {} if self.is_reverse else {one: f"{name}_lanes" for one, name in carried.items()}
        own_folds = {fold: f"{name}_lanes" for fold, name in folds.items()}
        for one, name in own.items():
            c.line(f"{c.type_of(one.inside.term)} {name} = {self._opening(plan, one, carried)};")
        c.line(*(self._start_in_lanes(fold, name) for fold, name in own_folds.items()))
        with c.nested() as scope:
            scope.names.update((one.inside.term, name) for one, name in (carried | own).items())
            c.define(loop.counter, f"{group} + LANE")
            scope.mask = c.fresh("m")
            c.line(f"const lanes {scope.mask} = {c.name(loop.counter)} < {stop};")
            meetings = self.watch(plan)
            self._masked_pass(loop, own, own_folds, mark)
            c.line(*meetings)
        c.plan = None
        last = f"{first} + ({stop} - {first} + LANES - 1) / LANES * LANES - LANES"
        forward = f"for (i64 {group} = {first}; {group} < {stop}; {group} += LANES)"
        backward = f"for (i64 {group} = {last}; {group} >= {first}; {group} -= LANES)"
        c.line(*braced(backward if self.is_reverse else forward, scope.lines))
        for one, name in own.items():
            c.line(self._closing(plan, one, carried[one], name))
        for fold, name in folds.items():
            c.line(f"EACH_LANE(LANE) {name} = {fold.combine}_of({name}, {own_folds[fold]}[k]);")

    def _opening(self, plan: Abreast, one: code.Carried, names: Mapping[code.Carried, str]) -> str:
        dtype, splat = one.inside.term.dtype, self.c.vectors.splat
        if one.inside.term not in plan.b.tags:
            return splat("-0.0", dtype)
        return splat(f"-{names[one]}", INT) if dtype == BOOL else splat(names[one], dtype)

    def _closing(self, plan: Abreast, one: code.Carried, name: str, own: str) -> str:
        """The tag of a sum only ever changes one way."""
        dtype = one.inside.term.dtype
        if one.inside.term in plan.b.tags:
            tag = f"{'-' * (dtype == BOOL)}{own}[k]"
            return (
                f"for (int k = 0; k < LANES; k++) if ({tag} != {name}) {{ {name} = {tag}; break; }}"
            )
        if dtype.kind == "f":
            return f"EACH_LANE({own}) {name} += {own}[k];"
        overflows = f"__builtin_add_overflow({name}, {own}[k], &{name})"
        return f"EACH_LANE({own}) if ({overflows}) return {self.number_of(TANGLED)};"

    def start_of(self, fold: code.Fold, name: str) -> str:
        is_vector = self.c.varies(fold.result.term)
        return self._start_in_lanes(fold, name) if is_vector else super().start_of(fold, name)

    def _start_in_lanes(self, fold: code.Fold, name: str) -> str:
        vectors, dtype = self.c.vectors, _dtype_of_total(fold)
        return f"{vectors.type_name(dtype)} {name} = {vectors.splat(self.identity(fold), dtype)};"

    def combined(self, fold: code.Fold, name: str) -> str:
        is_vector = self.c.varies(fold.result.term)
        return self._combined_in_lanes(fold, name) if is_vector else super().combined(fold, name)

    def _combined_in_lanes(self, fold: code.Fold, name: str) -> str:
        item = self.c.vector(cast(fold.item.term, _dtype_of_total(fold)))
        if fold.combine == "sum":
            return f"{name} + {item}"
        return f"{self.c.vectors.function(fold.combine, _dtype_of_total(fold))}({name}, {item})"

    def folded(self, fold: code.Fold, name: str) -> str:
        result = fold.result.term
        if not self.c.varies(result):
            return name
        return self.c.vectors.cast(f"{name} != 0" if result.dtype == BOOL else name, result.dtype)

    def kept_names(self, term: Term, name: str) -> list[str]:
        count = self.toolchain.lanes if self.c.varies(term) else 0
        return [f"{name}[{k}]" for k in range(count)] or [name]

    def slots_for(self, term: Term) -> int:
        return self.toolchain.lanes if self.c.varies(term) else 1


def _dtype_of_total(fold: code.Fold) -> DType:
    return FLOAT64 if fold.item.term.dtype.kind == "f" else INT
