"""Print the loads and stores of passes that run abreast, and see that those keep apart."""

from __future__ import annotations

import itertools

import numpy as np

from s2sad.native.host.abreast_spelling import AbreastSpelling
from s2sad.native.host.loop_text import LoopPrinter
from s2sad.native.host.spelling import type_name
from s2sad.native.host.toolchain import Toolchain
from s2sad.native.lower.program import Program
from s2sad.native.scalar import code
from s2sad.native.scalar.abreast import Abreast, Width
from s2sad.native.scalar.code import Write
from s2sad.native.scalar.costs import IN_ORDER
from s2sad.native.scalar.independence import Access
from s2sad.native.scalar.integers import TRUE
from s2sad.native.scalar.terms import BOOL, FLOAT64, DType, cast, unknown_parts

_MOST_STRETCHES = 4  # of one buffer, that are watched each by itself
TANGLED = code.Check(TRUE, "passes that ran abreast were not independent", IN_ORDER)


class AccessPrinter(LoopPrinter):
    c: AbreastSpelling

    def __init__(self, program: Program, toolchain: Toolchain, is_reverse: bool) -> None:
        super().__init__(program, toolchain, is_reverse)
        self.c = AbreastSpelling(toolchain)
        self.c.vectors.definitions = self.definitions
        self._stretches: dict[Access, str] = {}

    def watch(self, plan: Abreast) -> list[str]:
        """Declare a stretch for each access to what the loop writes. Gives the checks on them."""
        c, found, self._stretches = self.c, plan.independent, {}
        if self.is_reverse or not found:
            return []
        buffers = dict.fromkeys(found.watched.values())
        twins = (x for x in itertools.combinations(buffers, 2) if len({*map(self.family, x)}) == 1)
        tests = [f"{c.name(x)} == {c.name(y)}" for x, y in [*found.must_differ, *twins]]
        c.line(*(f"if ({test}) return {self.number_of(TANGLED)};" for test in tests))
        tests = []
        for buffer in buffers:
            accesses = [access for access, its in found.watched.items() if its is buffer]
            offsets = dict.fromkeys(access.offset for access in accesses)
            stem, is_few = c.fresh("used"), len(offsets) <= _MOST_STRETCHES
            names = {x: f"{stem}_{k * is_few}" for k, x in enumerate(offsets)}
            self._stretches |= {access: names[access.offset] for access in accesses}
            written = {names[x.offset] for x in accesses if isinstance(x, code.Store)}
            distinct = list(dict.fromkeys(names.values()))
            c.line(*(f"stretches {name} = UNUSED;" for name in distinct))
            pairs = itertools.combinations_with_replacement(distinct, 2)
            tests += [f"lanes_meet({x}, {y})" for x, y in pairs if written & {x, y}]
        return [f"if (RARELY({test})) return {self.number_of(TANGLED)};" for test in tests]

    def access(self, plan: Abreast, access: Access) -> None:
        c, width = self.c, plan.width(access.buffer)
        is_uniform = not (c.varies(access.buffer) or c.varies(access.offset))
        is_shared = is_uniform and width is Width.NARROW  # all lanes use one element
        is_watched = access in self._stretches or self.is_touched(access)
        is_float_sum = getattr(access, "how", None) is Write.ADD and access.dtype.kind == "f"
        if is_uniform and width is Width.WIDE:
            self._in_wide_buffer(access)
        elif is_shared and isinstance(access, code.Load):
            self._note_use(access, self._places(plan, access) if is_watched else "")
            self.plain_load(access)
        elif is_shared and isinstance(access, code.Store) and is_float_sum and not is_watched:
            self._add_total(access)
        else:
            self._lane_by_lane(plan, access)

    def _lane_by_lane(self, plan: Abreast, access: Access) -> None:
        c, width = self.c, plan.width(access.buffer)
        places, held = self._places(plan, access), _held_as(access.dtype)
        self._note_use(access, places)
        may_run = width is Width.EITHER or (width is Width.NARROW and _may_step_by_one(c, access))
        given = f"{c.vectors.type_name(held)}, {type_name(held)}, {places}, {c.mask}"
        if isinstance(access, code.Load):
            self._define_loaded(access, f"FETCH{'_RUN' * may_run}({given})")
        else:
            sign = "+=" if access.how is Write.ADD else "="
            c.line(f"PUT{'_RUN' * may_run}({given}, {sign}, {self._stored(access)})")

    def _in_wide_buffer(self, access: Access) -> None:
        c, held = self.c, _held_as(access.dtype)
        place = (
            f"*(({c.vectors.type_name(held)} *){c.start(access, held)} + {c.name(access.offset)})"
        )
        if isinstance(access, code.Load):
            self._define_loaded(access, place)
        else:
            value = f"{place} + " * (access.how is Write.ADD) + self._stored(access)
            c.line(f"{place} = {c.where(c.mask, value, place, held)};")

    def _add_total(self, store: code.Store) -> None:
        c = self.c
        amounts = c.vector(cast(store.value.term, FLOAT64))
        total = f"total_of({c.where(c.mask, amounts, '(reals){0}', FLOAT64)})"
        c.line(f"*({c.address(store, store.dtype)}) += {total};")

    def _places(self, plan: Abreast, access: Access) -> str:
        c, buffer, name = self.c, access.buffer, self.c.fresh("at")
        element, offsets = type_name(access.dtype), c.vector(access.offset)
        if c.varies(buffer):
            start = c.start_of_any("one", access.in_shadow, access.dtype)
            places = f"PLACES_APART({element}, {start}, {c.name(buffer)}, {offsets}, {c.mask})"
        else:
            known = {Width.NARROW: "0", Width.WIDE: "1"}.get(plan.width(buffer))
            is_wide = known or f"is_wide({c.name(buffer)})"
            places = f"PLACES({element}, {c.start(access, access.dtype)}, {is_wide}, {offsets})"
        c.line(f"const lanes {name} = {places};")
        return name

    def _note_use(self, access: Access, places: str) -> None:
        c = self.c
        if access in self._stretches:
            c.line(f"reach(&{self._stretches[access]}, {places}, {c.mask});")
        if self._shared and self.is_touched(access):
            c.line(f"EACH_ACTIVE({c.mask}) {self._shared.touch(access, f'{places}[k]')}")

    def _define_loaded(self, load: code.Load, text: str) -> None:
        is_mask = load.dtype == BOOL
        self.c.define(load.target.term, f"CONVERT({text} != 0, lanes)" if is_mask else text)

    def _stored(self, store: code.Store) -> str:
        text = self.c.vector(store.value.term)
        return self.c.vectors.cast(f"-{text}", _held_as(BOOL)) if store.dtype == BOOL else text


def _held_as(dtype: DType) -> DType:
    return np.dtype(np.uint8) if dtype == BOOL else dtype


def _may_step_by_one(c: AbreastSpelling, access: Access) -> bool:
    """A guess. An offset that is scaled or looked up seldom does."""
    parts = unknown_parts(access.offset, lambda term: not c.varies(term))
    return c.plan is not None and not any(
        part.op == "*" or (part.op == "load" and part is not c.plan.loop.counter) for part in parts
    )
