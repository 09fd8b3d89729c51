"""Find what differs between passes of a loop that run abreast, one in each lane of a vector.

A term is uniform if it is the same in all the lanes that reach it. A buffer that a pass makes is
wide: it serves all lanes, and holds each element once for each, side by side.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator

from s2sad.native.scalar import code, foreign
from s2sad.native.scalar.aliasing import Aliasing
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.code import Block, Value, Write
from s2sad.native.scalar.independence import Independent, made_from, merged_terms, read_by
from s2sad.native.scalar.integers import INT, plus, times
from s2sad.native.scalar.terms import BOOL, Term, in_order, unknown_parts

_ON_INTEGERS = ("quotient", "power", "sumfits", "differencefits", "productfits", "nobuffer")
_INNERMOST = 1 << 20  # a depth for leaves that nothing is hoisted past


class Width(enum.Enum):
    NARROW = "it is from outside the loop"
    WIDE = "a pass has made it"
    EITHER = "its header says which"


class Abreast:
    """For a loop over elements, or one of the user's whose passes are `independent`."""

    def __init__(
        self,
        b: Builder,
        aliasing: Aliasing,
        loop: code.Loop,
        depth: int,
        independent: Independent | None,
    ) -> None:
        self.b, self.loop, self.independent = b, loop, independent
        self._depth, self._aliasing = depth, aliasing
        self._statements = list(code.walk(loop.body))
        self._made = {s.buffer for s in self._statements if isinstance(s, code.Allocate)}
        self._wide_families = set(map(aliasing.family, self._made))
        self._narrow_families = set(map(aliasing.family, b.roots - self._made))
        self._leaves = {loop.counter, *(one.inside.term for one in loop.carried)}  # that vary
        self._varies: dict[Term, bool] = {}
        self._products: dict[code.Product, code.Loop] = {}

    def is_possible(self) -> bool:
        sums = self.independent.sums if self.independent else []
        if not all(x in sums or self._is_one_way_tag(x) for x in self.loop.carried):
            return False
        if not self._wide_families.isdisjoint(self._aliasing.shelved):
            return False
        if not all(map(self._has_lanes, self._statements)):
            return False
        self.settle(self.loop.body)
        ends = [x.term for s in [*self._statements, self.loop] for _, x in code.merges(s)]
        lets = [s.target.term for s in self._statements if isinstance(s, code.Let)]
        read = [term for s in [*self._statements, self.loop] for term in read_by(s)]
        return not any(map(self._needs_one_lane, in_order([*ends, *lets, *read])))

    def _is_one_way_tag(self, carried: code.Carried) -> bool:
        """A sum's type must not depend on which pass came last, as it does after `float(total)`."""
        tag, sources = carried.inside.term, merged_terms(self._statements)
        if tag not in self.b.tags:
            return False
        ends = [carried.following.term, *(x for found in sources.values() for x in found)]
        versions = made_from(tag, in_order(ends), sources)
        given = {ends[0], *(x for term in versions for x in sources.get(term, ()))} - versions
        # An addition makes a sum NumPy's, and stops it from being an integer.
        ways = {tag.dtype != BOOL for term in versions - {tag} if term not in sources}
        ways |= {bool(term.value) for term in given if term.op == "constant"}
        return len(ways) < 2 and all(term.op == "constant" for term in given)

    def _has_lanes(self, statement: code.Statement) -> bool:
        match statement:
            case code.Resize(buffer=buffer):  # one from outside was made long enough beforehand
                return self.width(buffer) is Width.NARROW and self.independent is not None
            case code.Call(function=function):
                return function == "sum_of"
            case code.Product():
                return type(statement) is code.Product
        return not isinstance(statement, code.Transform | code.External | code.Enter)

    def _needs_one_lane(self, term: Term) -> bool:
        if not term.is_call or self.b.depth_of(term) <= self._depth:
            return False
        return term.op in foreign.FOUND or (term.dtype == INT and term.op not in _ON_INTEGERS)

    def varies(self, term: Term) -> bool:
        for part in unknown_parts(term, self._varies.__contains__):
            self._varies[part] = part in self._leaves or any(self._varies[x] for x in part.args)
        return self._varies[term]

    def diverges(self, loop: code.Loop) -> bool:
        """May an inner loop end sooner in one lane than in another?"""
        return self.varies(loop.count) or (loop.going is not None and self.varies(loop.going))

    def width(self, buffer: Term) -> Width:
        family = self._aliasing.family(buffer)
        if family not in self._wide_families or self.b.depth_of(buffer) <= self._depth:
            return Width.NARROW
        is_wide = buffer in self._made or family not in self._narrow_families
        return Width.WIDE if is_wide else Width.EITHER

    def settle(self, body: Block) -> None:
        """Learn which leaves vary, of the loop's body or of its mirror."""
        count = -1
        while count < (count := len(self._leaves)):
            self._varies.clear()
            self._visit(body)

    def _visit(self, block: Block) -> None:
        for statement in map(self.spelled_out, block.statements):
            for inner in code.blocks(statement):
                self._visit(inner)
            for leaf in self._varying_leaves(statement):
                if leaf not in self._leaves:
                    self._leaves.add(leaf)
                    self._varies[leaf] = True

    def _varying_leaves(self, statement: code.Statement) -> Iterator[Term]:
        parts_ways = False
        match statement:
            case code.Load(target, buffer, offset):
                is_narrow = self.width(buffer) is Width.NARROW
                if not is_narrow or self.varies(buffer) or self.varies(offset):
                    yield target.term
            case code.Call(Term() as target, _, args) if any(map(self.varies, args)):
                yield target
            case code.Resize(target, buffer) if self.varies(buffer):
                yield target
            case code.Branch(test):
                parts_ways = self.varies(test)
            case code.Loop(folds=folds, trips=trips):
                parts_ways = self.diverges(statement)
                yield from (x.result.term for x in folds if parts_ways or self.varies(x.item.term))
                yield from [trips] if parts_ways and trips is not None else []
        for merged, source in code.merges(statement):
            if parts_ways or self.varies(source.term):
                yield merged.term

    def spelled_out(self, statement: code.Statement) -> code.Statement:
        """A product as loops, since each lane has one of its own."""
        if not isinstance(statement, code.Product):
            return statement
        if statement not in self._products:
            self._products[statement] = _loops_for(self.b, statement)
        return self._products[statement]


def _loops_for(b: Builder, product: code.Product) -> code.Loop:
    i, k, j = (b.leaf(INT, _INNERMOST).term for _ in range(3))
    x, y, total = (b.leaf(product.dtype, _INNERMOST) for _ in range(3))

    def place(matrix: code.Matrix, row: Term, column: Term) -> tuple[Term, Term]:
        steps = plus(times(row, matrix.down), times(column, matrix.across))
        return matrix.buffer, plus(matrix.offset, steps)

    left, right, result = product.left, product.right, product.result
    loads: list[code.Statement] = [
        code.Load(x, *place(left, i, k), left.in_shadow),
        code.Load(y, *place(right, k, j), right.in_shadow),
    ]
    rows, inner, columns = product.sizes
    dot = code.Loop(k, inner, Block(loads), folds=[code.Fold("sum", Value(x.term * y.term), total)])
    store = code.Store(total, *place(result, i, j), Write.ADD, result.in_shadow)
    return code.Loop(i, rows, Block([code.Loop(j, columns, Block([dot, store]))]))
