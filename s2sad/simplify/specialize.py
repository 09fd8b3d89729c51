"""Rewrite a lowered function in the light of its kinds, before it is differentiated.

Branches that kinds decide are dropped, `+=` becomes a plain sum or a write, and a helper's tuple
is unpacked where it is returned.
"""

from __future__ import annotations

import collections
import itertools

from s2sad import ir
from s2sad.analysis.actions import Facts, How
from s2sad.analysis.kinds import Numeric, Tuple
from s2sad.analysis.numerics import is_in_place, pure_name
from s2sad.ir.dead_code import remove_dead_code, remove_trivial_joins

_ORDER = "bifc"


def specialize(facts: Facts) -> bool:
    """Returns whether anything changed, so that the facts must be found again."""
    body = facts.function.body
    before = _outline(body)
    rewriter = _Rewriter(facts)
    rewriter.block(body)
    ir.substitute(body, rewriter.same)
    remove_trivial_joins(body)
    remove_dead_code(body)
    return rewriter.has_changed or _outline(body) != before


def _outline(body: ir.Block) -> list[tuple[ir.Statement, int]]:
    return [(statement, len(getattr(statement, "pairs", ()))) for statement in ir.walk(body)]


class _Rewriter:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.same: dict[ir.Expr, ir.Expr] = {}
        self.has_changed = False
        statements = list(ir.walk(facts.function.body))
        self.uses = collections.Counter(var for s in statements for var in ir.reads(s))
        self.makers = {s.target: s for s in statements if isinstance(s, ir.Assign)}

    def block(self, block: ir.Block) -> None:
        result: ir.Block = []
        for statement, following in itertools.zip_longest(block, block[1:]):
            if isinstance(statement, ir.If) and statement in self.facts.decided:
                result += self.taken_arm(statement)
                continue
            for inner in ir.blocks(statement):
                self.block(inner)
            if isinstance(statement, ir.Assign):
                if result and self.merges_unpacking(result[-1], statement):
                    continue
                statement = self.augmented(statement, following)
            result.append(statement)
        block[:] = result

    def taken_arm(self, branch: ir.If) -> ir.Block:
        arm = branch.body if self.facts.decided[branch] else branch.orelse
        self.block(arm)
        if arm and isinstance(move := arm[-1], ir.Move):
            arm.pop()
            for target, source in move.pairs:
                self.merge(target, source)
        return arm

    def merge(self, var: ir.Var, value: ir.Expr) -> None:
        self.same[var] = self.same.get(value, value)

    def merges_unpacking(self, call: ir.Statement, unpacking: ir.Assign) -> bool:
        pattern, source = unpacking.target, unpacking.value
        if not (
            isinstance(call, ir.Assign) and isinstance(pattern, ir.Op) and call.target is source
        ):
            return False
        action = self.facts.actions.get(call)
        if not action or action.how is not How.CALL or not isinstance(action.result, Tuple):
            return False
        is_simple = all(isinstance(part, ir.Var) for part in pattern.operands)
        fits = len(action.result.items) == len(pattern.operands) and ir.is_op(call.value, "call")
        if not (is_simple and fits and isinstance(source, ir.Var) and self.uses[source] == 1):
            return False
        call.target = pattern
        return True

    def augmented(self, statement: ir.Assign, following: ir.Statement | None) -> ir.Statement:
        op, var = statement.value, statement.target
        if not (isinstance(op, ir.Op) and op.kind == "operator" and is_in_place(op.detail)):
            return statement
        action = self.facts.actions[statement]
        target, operand = op.operands
        kind = action.seen.get(target)
        if not isinstance(kind, Numeric) or action.is_opaque or not isinstance(var, ir.Var):
            return statement
        if not kind.may_be_array or self.is_stored_back(statement, following):
            statement.value = ir.operator(pure_name(op.detail), *op.operands)
            statement.was_in_place = self.has_changed = True
        elif kind.is_array:
            self.merge(var, target)
            return ir.Store(target, operand, statement.span, pure_name(op.detail))
        return statement

    def is_stored_back(self, statement: ir.Assign, following: ir.Statement | None) -> bool:
        """In `a[i] += v` only the last store need be a write, unless the sum would not fit."""
        assert isinstance(statement.value, ir.Op)
        part, operand = statement.value.operands
        maker = self.makers.get(part)
        if not isinstance(following, ir.Store) or maker is None or following.target != maker.value:
            return False
        assert isinstance(maker.value, ir.Op)
        array = self.facts.kinds.get(maker.value.operands[0])
        added = self.facts.actions[statement].seen.get(operand)
        if (
            maker.value.kind != "index"
            or not isinstance(array, Numeric)
            or not isinstance(added, Numeric)
        ):
            return False
        narrowest, widest = (
            min(map(_ORDER.index, array.fields)),
            max(map(_ORDER.index, added.fields)),
        )
        is_once = (
            isinstance(part, ir.Var)
            and self.uses[part] == 1
            and following.value is statement.target
        )
        return is_once and narrowest >= max(widest, _ORDER.index("f"))
