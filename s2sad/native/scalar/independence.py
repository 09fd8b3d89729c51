"""Find the loops whose passes may run side by side.

What passes hand on must be sums, or flags that soon stop changing, and each must write its own
stretch of memory. That the flags have settled and the stretches are apart is checked as they run.
"""

from __future__ import annotations

import collections
from collections.abc import Iterator
from dataclasses import dataclass

from s2sad.native.scalar import code
from s2sad.native.scalar.aliasing import Aliasing
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.code import Block, Value, Write
from s2sad.native.scalar.integers import INT, ONE, ZERO, known, minus, plus, substituted
from s2sad.native.scalar.terms import BOOL, Term, in_order, unknown_parts

Access = code.Load | code.Store

_FEWEST_PASSES = 4  # as in sharing.h
_FEWEST_STATEMENTS = 8  # a lighter pass costs less than the call that sharing adds


@dataclass
class Independent:
    sums: list[code.Carried]  # whatever else the loop carries is a flag
    watched: dict[Access, Term]  # to memory from outside that it writes, each with its buffer
    read: list[Term]  # other buffers from outside, as far as all passes read the same
    must_differ: list[tuple[Term, Term]]  # one that is read and one that is written


def independent_loops(b: Builder, aliasing: Aliasing) -> dict[Term, Independent]:
    """The outermost ones, by counter. A list that one appends to is lengthened beforehand."""
    found: dict[Term, Independent] = {}

    def search(block: Block, depth: int) -> None:
        for statement in list(block.statements):
            if isinstance(statement, code.Loop) and _is_worth_a_look(statement):
                passes = _Passes(b, aliasing, statement, depth)
                if independent := passes.independent():
                    found[statement.counter] = independent
                    place = block.statements.index(statement)
                    block.statements[place:place] = passes.lengthen_lists()
                    continue
            for inner in code.blocks(statement):
                search(inner, depth + 1)

    search(b.open[0].block, 0)
    return found


def independent_in_lanes(
    b: Builder, aliasing: Aliasing, loop: code.Loop, depth: int
) -> Independent | None:
    """Lanes take turns at a store, so unlike threads they may all add to one array."""
    passes = _Passes(b, aliasing, loop, depth, in_lanes=True)
    return None if passes.appends or loop.going is not None else passes.independent()


def _is_worth_a_look(loop: code.Loop) -> bool:
    is_few = (count := known(loop.count)) is not None and count < _FEWEST_PASSES
    if not loop.is_written_by_user or loop.going is not None or is_few:
        return False
    statements = list(code.walk(loop.body))
    if any(isinstance(s, code.Call) and not s.is_local for s in statements):
        return False  # every call-out has one
    calls = [s for s in statements if isinstance(s, code.Enter)]
    if {s.routine for s in calls} != {s.routine for s in calls if s.is_outermost}:
        return False
    return (
        len(statements) >= _FEWEST_STATEMENTS or bool(calls) or code.Loop in map(type, statements)
    )


class _Passes:
    def __init__(
        self, b: Builder, aliasing: Aliasing, loop: code.Loop, depth: int, in_lanes: bool = False
    ) -> None:
        self.b, self.loop, self.depth, self.family = b, loop, depth, aliasing.family
        self.statements = list(code.walk(loop.body))
        self.resizes = {s.target: s for s in self.statements if isinstance(s, code.Resize)}
        self.made = {s.buffer for s in self.statements if isinstance(s, code.Allocate)}
        self.not_private = {self.family(root) for root in b.roots - self.made} | aliasing.shelved
        self.sources = merged_terms(self.statements)
        self.outer = [s for s in self.statements if isinstance(s, Access) and self._is_outer(s)]
        self.appends = dict(self._appends())
        products = (s for s in self.statements if isinstance(s, code.Product))
        self.factors = [x for product in products for x in (product.left, product.right)]
        self.outer = self._without_additions() if in_lanes else self.outer
        # A shift of such a term stays in a pass's own item. Lanes watch each access by itself.
        self.strides = ("*", "select") if in_lanes else ("*",)

    def independent(self) -> Independent | None:
        sums = [one for one in self.loop.carried if self._is_sum(one)]
        if not all(
            self._is_flag(one.following.term) for one in self.loop.carried if one not in sums
        ):
            return None
        lengths = {*self.appends, *self.appends.values()}
        accesses = [s for s in self.outer if s not in lengths]
        written = {self._buffer(s.buffer) for s in accesses if isinstance(s, code.Store)}
        watched = {s: buffer for s in accesses if (buffer := self._buffer(s.buffer)) in written}
        reads = [*(s for s in accesses if s not in watched), *filter(self._is_outer, self.factors)]
        read = dict.fromkeys(self._buffer(s.buffer) for s in reads)
        pairs = [
            (r, w)
            for r in read
            for w in dict.fromkeys(watched.values())
            if self.family(r) is self.family(w)
        ]
        if any(r is w or not self._is_fixed(r) for r, w in pairs):
            return None
        if self._may_be_apart(watched) and all(map(self._is_harmless, self.statements)):
            return Independent(sums, watched, list(filter(self._is_fixed, read)), pairs)
        return None

    def _without_additions(self) -> list[Access]:
        """To the buffers that are only added to."""
        others = [s for s in self.outer if getattr(s, "how", None) is not Write.ADD]
        used = {self.family(x.buffer) for x in [*others, *self.factors]}
        return [s for s in self.outer if self.family(s.buffer) in used]

    def _is_fixed(self, term: Term) -> bool:
        return self.b.depth_of(term) <= self.depth

    # Memory.

    def _buffer(self, name: Term) -> Term:
        return self._buffer(self.resizes[name].buffer) if name in self.resizes else name

    def _is_outer(self, access: Access | code.Matrix | code.Transform | code.Resize) -> bool:
        """Might another pass reach this buffer?"""
        buffer = self._buffer(access.buffer)
        return buffer not in self.made and self.family(buffer) in self.not_private

    def _is_harmless(self, statement: code.Statement) -> bool:
        match statement:
            case code.Product(result=result):
                return not self._is_outer(result)
            case code.Transform():
                return not self._is_outer(statement)
            case code.Resize(size=size) if size is not ZERO and self._is_outer(statement):
                is_each_pass = statement in self.loop.body.statements
                is_foreseen = self._is_fixed(self._at_last_append(size, [ZERO] * len(self.appends)))
                return is_each_pass and is_foreseen and self._is_fixed(statement.buffer)
        return True

    def _may_be_apart(self, watched: dict[Access, Term]) -> bool:
        """A guess, that each pass keeps to its own item. No race may steer a pass meanwhile."""
        items: dict[Term, set[frozenset[Term]]] = collections.defaultdict(set)
        has_while = any(
            isinstance(s, code.Enter) or getattr(s, "trips", None) is not None
            for s in self.statements
        )
        for access, buffer in watched.items():
            steers = isinstance(access, code.Load) and (has_while or access.dtype.kind != "f")
            if steers or not self._is_fixed(buffer):
                return False
            items[buffer].add(self._item(access.offset))
        return all(len(found) == 1 and frozenset() not in found for found in items.values())

    def _item(self, offset: Term) -> frozenset[Term]:
        """The largest parts of an offset that change from pass to pass, and not within one."""
        counters = {self.loop.counter, *(load.target.term for load in self.appends)}
        parts = unknown_parts(offset, self._is_fixed)
        steady: set[Term] = set()
        for part in parts:
            if part in counters or (
                part.args and all(arg in steady or self._is_fixed(arg) for arg in part.args)
            ):
                steady.add(part)
        used = {offset, *(arg for part in parts if part not in steady for arg in part.args)}
        return frozenset(map(self._unshifted, steady & used))

    def _unshifted(self, term: Term) -> Term:
        """`row * width`, for `row * width + 2`. With no product, a shift reaches a neighbour."""
        moving = [arg for arg in term.args if not self._is_fixed(arg)]
        is_shift = term.op == "+" and len(moving) == 1
        return (
            inner if is_shift and (inner := self._unshifted(moving[0])).op in self.strides else term
        )

    # Lists.

    def _appends(self) -> Iterator[tuple[code.Load, code.Store]]:
        """Where a length is read and raised by one, once in each pass."""
        by_family: dict[Term, list[Access]] = collections.defaultdict(list)
        for access in self.outer:
            by_family[self.family(access.buffer)].append(access)
        for accesses in by_family.values():
            match accesses:
                case [code.Load(target, buffer, offset) as load, code.Store() as store] if (
                    target.term.dtype == INT
                    and (store.value.term, store.buffer) == (plus(target.term, ONE), buffer)
                    and (store.offset, store.how) == (offset, Write.REPLACE)
                    and self._is_fixed(buffer + offset)
                    and {load, store} <= set(self.loop.body.statements)
                ):
                    yield load, store

    def _at_last_append(self, size: Term, starts: list[Term]) -> Term:
        for load, start in zip(self.appends, starts, strict=True):
            size = substituted(size, load.target.term, plus(start, minus(self.loop.count, ONE)))
        return size

    def lengthen_lists(self) -> list[code.Statement]:
        """Take the counting out of the passes. Gives the statements for before the loop."""
        body, starts = self.loop.body.statements, []
        before: list[code.Statement] = []
        for load, store in self.appends.items():
            start = self.b.leaf(INT, self.depth)
            starts.append(start.term)
            length = Value(plus(start.term, self.loop.count))
            before += [
                code.Load(start, load.buffer, load.offset),
                code.Store(length, load.buffer, load.offset, Write.REPLACE),
            ]
            position = code.Call(load.target.term, "sum_of", (start.term, self.loop.counter))
            body[body.index(load)] = position
            body.remove(store)
        for resize in self.resizes.values():
            if resize.size is not ZERO and self._is_outer(resize):
                size = self._at_last_append(resize.size, starts)
                before.append(code.Resize(self.b.leaf(INT, self.depth).term, resize.buffer, size))
        return before

    # What passes hand on.

    def _is_flag(self, following: Term) -> bool:
        """Is it chosen from constants and flags, as the tag of a number's type is?"""
        insides = {one.inside.term for one in self.loop.carried}
        seen, waiting = set(), [following]
        while waiting:
            if (term := waiting.pop()) in seen or term.dtype == BOOL:
                continue
            seen.add(term)
            if term.dtype.kind == "f":
                return False
            if term in self.sources or term.op in ("select", "|", "&"):
                waiting += self.sources.get(term, term.args)
            elif term not in insides and not self._is_fixed(term):
                return False
        return True

    def _is_sum(self, carried: code.Carried) -> bool:
        """Is it only added to, and read for nothing else?"""
        if carried.inside.term.dtype == BOOL:
            return False
        others = [one.following.term for one in self.loop.carried if one is not carried]
        read = [*others, *(term for statement in self.statements for term in read_by(statement))]
        ends = [carried.following.term, *(x for found in self.sources.values() for x in found)]
        totals = made_from(carried.inside.term, in_order([*read, *ends]), self.sources)
        if carried.following.term not in totals or not totals.isdisjoint(read):
            return False
        if carried.inside.term.dtype.kind == "f" and any(map(self.b.has_plain, totals)):
            return False  # after `stop_gradient`, its adjoint differs from pass to pass
        return all(self._adds(term, totals) for term in totals - {carried.inside.term})

    def _adds(self, term: Term, totals: set[Term]) -> bool:
        has_total = [part in totals for part in self.sources.get(term, term.args)]
        if term in self.sources:
            return all(has_total)
        allowed = {"+": ([True, False], [False, True]), "-": ([True, False],)}
        return has_total in {**allowed, "select": ([False, True, True],)}.get(term.op, ())


def merged_terms(statements: list[code.Statement]) -> dict[Term, list[Term]]:
    """The sources of each term at which control flow joins."""
    sources: dict[Term, list[Term]] = {}
    for merged, source in (pair for statement in statements for pair in code.merges(statement)):
        sources.setdefault(merged.term, []).append(source.term)
    return sources


def made_from(start: Term, terms: list[Term], sources: dict[Term, list[Term]]) -> set[Term]:
    """It and those of the terms that depend on it."""
    found, count = {start}, 0
    while count < (count := len(found)):
        found.update(term for term in terms if not found.isdisjoint(sources.get(term, term.args)))
    return found


def read_by(statement: code.Statement) -> list[Term]:
    """The terms that a statement acts on, apart from those that it merges."""
    match statement:
        case code.Check(condition):  # sharing.h checks again that a sum of integers fits
            return [] if condition.args and condition.args[0].op == "sumfits" else [condition]
        case code.Load(_, buffer, offset):
            return [buffer, offset]
        case code.Store(value, buffer, offset):
            return [value.term, buffer, offset]
        case code.Product(_, sizes, left, right, result):
            pattern = [statement.pattern] if isinstance(statement, code.SparseProduct) else []
            return [*sizes, *left[:4], *right[:4], *result[:4], *pattern]
        case code.Transform(buffer, sizes):
            return [buffer, *sizes]
        case code.Allocate(buffer, size) | code.Resize(_, buffer, size):
            return [buffer, size]
        case code.Branch(test):
            return [test]
        case code.Loop(count=count, folds=folds, going=going):
            return [count, *(fold.item.term for fold in folds), *([] if going is None else [going])]
    return []
