"""Choose how loops are to run, by a rough count of cycles at the sizes of one call."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from s2sad.native.scalar import code
from s2sad.native.scalar.abreast import Abreast, Width
from s2sad.native.scalar.aliasing import Aliasing
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.independence import Independent, independent_in_lanes, read_by
from s2sad.native.scalar.integers import evaluated
from s2sad.native.scalar.terms import Term, is_library_call, unknown_parts

IN_ORDER = "passes in order"  # a note here in the plan keeps them all so
_LEAST_GAIN = 1.4  # the count is rough, and vector code takes longer to compile
_LEAST_CYCLES = 20_000  # in all, for a loop to matter
_USUAL_TRIPS = 12
# Cycles for a number, and for a vector.
_LIGHT, _DIVISION, _LIBRARY = (0.5, 1.0), (4, 9), (20, 45)
_ALLOCATION, _PRODUCT, _LOOP, _MISPREDICTION = 25, 30, 6, 5


@dataclass
class Costs:
    b: Builder
    aliasing: Aliasing
    independent: Mapping[Term, Independent]
    sizes: Mapping[Term, int]
    lanes: int
    has_vector_form: Callable[[Term], bool]  # for a call to the math library
    _own: dict[code.Block, list[Term]] = field(default_factory=dict)

    def chosen(self) -> dict[Term, Abreast]:
        """By the loop's counter."""
        return {} if self.b.plan.get(IN_ORDER) else self._best(self.b.open[0].block, 0, 1)[1]

    def _best(
        self, block: code.Block, depth: int, runs: float
    ) -> tuple[float, dict[Term, Abreast]]:
        cycles = sum(map(_cycles, self._terms(block, depth)))
        chosen: dict[Term, Abreast] = {}
        for statement in block.statements:
            if isinstance(statement, code.Loop):
                own, found = self._best_for(statement, depth, runs)
                cycles, chosen = cycles + own, chosen | found
                continue
            cycles += self._alone(statement)
            for inner in (blocks := code.blocks(statement)):
                own, found = self._best(inner, depth + 1, runs / len(blocks))
                cycles, chosen = cycles + own / len(blocks), chosen | found
        return cycles, chosen

    def _best_for(
        self, loop: code.Loop, depth: int, runs: float
    ) -> tuple[float, dict[Term, Abreast]]:
        trips = _trips(loop, self.sizes)
        each, chosen = self._best(loop.body, depth + 1, runs * trips)
        if _is_regular(self.b, loop, depth):  # its elements take a vector at a time as it is
            return _LOOP + (2 * (trips // self.lanes) + trips % self.lanes) * each, {}
        cycles = _LOOP + trips * (each + 1)
        if runs * cycles >= _LEAST_CYCLES and (plan := self._plan(loop, depth)):
            groups = -(-trips // self.lanes)
            abreast = 4 * _LOOP + groups * (self._in_lanes(plan, loop.body, depth + 1) + _LOOP)
            if abreast * _LEAST_GAIN < cycles:
                return abreast, {loop.counter: plan}
        return cycles, chosen

    def _plan(self, loop: code.Loop, depth: int) -> Abreast | None:
        independent = self.independent.get(loop.counter)
        if loop.is_written_by_user and not independent:
            independent = independent_in_lanes(self.b, self.aliasing, loop, depth)
        if not (independent or loop.is_parallel):
            return None
        plan = Abreast(self.b, self.aliasing, loop, depth, independent)
        return plan if plan.is_possible() else None

    def _terms(self, block: code.Block, depth: int) -> list[Term]:
        """Those that are computed in the block itself."""
        if block not in self._own:
            found: dict[Term, None] = {}

            def is_known(term: Term) -> bool:
                return term in found or not term.args or self.b.depth_of(term) < depth

            for statement in block.statements:
                roots = [statement.target.term] if isinstance(statement, code.Let) else []
                for root in [*roots, *read_by(statement)]:
                    found.update(dict.fromkeys(unknown_parts(root, is_known)))
            self._own[block] = list(found)
        return self._own[block]

    def _alone(self, statement: code.Statement) -> float:
        match statement:
            case code.Allocate():
                return _ALLOCATION
            case code.Product(sizes=(m, k, n)):
                return _PRODUCT + (evaluated(m * k * n, self.sizes) or 64) / (self.lanes / 2)
            case code.Branch():
                return _MISPREDICTION / 2
        return isinstance(statement, code.Load | code.Store | code.Check)

    def _in_lanes(self, plan: Abreast, block: code.Block, depth: int) -> float:
        cycles = 0.0
        for term in self._terms(block, depth):
            is_lanewise = is_library_call(term) and not self.has_vector_form(term)
            if is_lanewise and plan.varies(term):
                cycles += self.lanes * _cycles(term)
            else:
                cycles += _cycles(term, plan.varies(term))
        for statement in map(plan.spelled_out, block.statements):
            inner = sum(self._in_lanes(plan, x, depth + 1) for x in code.blocks(statement))
            match statement:
                case code.Loop():
                    slack = 2 if plan.diverges(statement) else 1
                    cycles += _LOOP + slack * _trips(statement, self.sizes) * (inner + 1)
                case code.Branch(test):
                    cycles += inner + _MISPREDICTION if plan.varies(test) else inner / 2
                case code.Load() | code.Store():
                    cycles += self._access(plan, statement)
                case _:
                    cycles += self._alone(statement)
        return cycles

    def _access(self, plan: Abreast, access: code.Load | code.Store) -> float:
        if plan.varies(access.buffer):
            return 6 * self.lanes
        if plan.width(access.buffer) is Width.EITHER:
            return self.lanes
        return 2.5 * self.lanes if plan.varies(access.offset) else 2


def has_many_short_loops(body: code.Block, sizes: Mapping[Term, int]) -> bool:
    """Is much of its time the overhead of array loops that have a few elements each?"""

    def runs(block: code.Block) -> Iterator[tuple[float, float]]:
        """For each loop, how often it starts if it is short, and how many passes it makes."""
        for statement in block.statements:
            trips = _trips(statement, sizes) if isinstance(statement, code.Loop) else 1
            if isinstance(statement, code.Loop):
                yield statement.is_parallel and trips <= 4, trips
            for inner in code.blocks(statement):
                yield from ((trips * short, trips * passes) for short, passes in runs(inner))

    short, passes = map(sum, zip((0, 0), *runs(body), strict=True))
    return short * _LOOP > max(_LEAST_CYCLES / 4, passes / 8)


def _trips(loop: code.Loop, sizes: Mapping[Term, int]) -> int:
    count = evaluated(loop.count, sizes)
    is_unknown = count is None or (loop.going is not None and count > _USUAL_TRIPS)
    return _USUAL_TRIPS if count is None or is_unknown else max(count, 0)


def _cycles(term: Term, is_vector: bool = False) -> float:
    if is_library_call(term) and term.dtype.kind == "f":
        return _LIBRARY[is_vector]
    return (_DIVISION if term.op in ("/", "sqrt", "quotient") else _LIGHT)[is_vector]


def _is_regular(b: Builder, loop: code.Loop, depth: int) -> bool:
    """Is it flat, with accesses that each step by a fixed stride?"""
    accesses = (s for s in loop.body.statements if isinstance(s, code.Load | code.Store))
    return loop.is_flat and all(
        part.op in ("+", "-", "*", "negate") or part is loop.counter
        for access in accesses
        for part in unknown_parts(access.offset, lambda term: b.depth_of(term) <= depth)
    )
