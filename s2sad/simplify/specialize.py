"""Rewrite a lowered function in the light of its kinds, before it is differentiated.

Branches and tests that kinds decide are dropped, and `+=` becomes a plain sum or a write.

    if isinstance(x, float): x += 1.0   ->   x = x + 1.0
"""

from __future__ import annotations

import collections
import inspect
import itertools

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.heap import entry
from s2sad.analysis.kinds import NOTHING, Box, Numeric, Tuple
from s2sad.analysis.numerics import is_in_place, pure_name
from s2sad.analysis.signatures import is_plain_class
from s2sad.simplify.unused_objects import tidy
from s2sad_rules.table.forms import Primitive


def specialize(facts: Facts) -> bool:
    """Returns whether anything changed, so that the facts must be found again."""
    body = facts.function.body
    before = _outline(body)
    rewriter = _Rewriter(facts)
    rewriter.block(body)
    tidy(facts)
    return rewriter.has_changed or _outline(body) != before


def _outline(body: ir.Block) -> list[tuple[ir.Statement, int]]:
    return [(statement, len(getattr(statement, "pairs", ()))) for statement in ir.walk(body)]


class _Rewriter:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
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
            if isinstance(statement, ir.Assign) and statement in self.facts.actions:
                result += self.assignment(statement, following)
            else:
                result.append(statement)
        block[:] = result

    def taken_arm(self, branch: ir.If) -> ir.Block:
        arm = branch.body if self.facts.decided[branch] else branch.orelse
        self.block(arm)
        if move := ir.final_move(arm):
            arm[-1:] = [ir.Assign(var, value, move.span, True) for var, value in move.pairs]
        return arm

    def assignment(self, statement: ir.Assign, following: ir.Statement | None) -> ir.Block:
        action = self.facts.actions[statement]
        if action.is_settled:
            answer = ir.Literal(getattr(action.result, "value", None))
            return [ir.Assign(statement.target, answer, statement.span, is_removable=True)]
        match statement.value:
            case ir.Op("narrow", (operand,)) if action.result == action.seen[operand]:
                return [ir.Assign(statement.target, operand, statement.span, is_removable=True)]
            case ir.Op("attribute", (owner,), name) if cls := _lender(action, owner, name):
                made = ir.op_of(self.makers.get(owner), "new")
                load = ir.attribute(made.operands[0] if made else ir.Literal(cls), name)
                return [ir.Assign(statement.target, load, statement.span, is_removable=True)]
        return self.augmented(statement, following)

    def augmented(self, statement: ir.Assign, following: ir.Statement | None) -> ir.Block:
        op, var = statement.value, statement.target
        if not (isinstance(op, ir.Op) and op.kind == "operator" and is_in_place(op.detail)):
            return [statement]
        action = self.facts.actions[statement]
        target, operand = op.operands
        kind = action.seen.get(target)
        if not isinstance(kind, Numeric) or action.is_opaque or not isinstance(var, ir.Var):
            return [statement]
        if not kind.may_be_array or self.is_stored_back(statement, following):
            statement.value = ir.operator(pure_name(op.detail), *op.operands)
            statement.was_in_place = self.has_changed = True
        elif kind.is_array and isinstance(target, ir.Global):  # `+=` would make its name a local
            alias = ir.Assign(ir.Var(var.hint, is_temp=False), target, statement.span)
            statement.value = ir.operator(op.detail, *ir.defines(alias), operand)
            return [alias, statement]
        elif kind.is_array:
            store = ir.Store(target, operand, statement.span, pure_name(op.detail))
            return [store, ir.Assign(var, target, statement.span, is_removable=True)]
        return [statement]

    def is_stored_back(self, statement: ir.Assign, following: ir.Statement | None) -> bool:
        """In `a[i] += v` only the last store need be a write, unless the sum would not fit."""
        assert isinstance(statement.value, ir.Op)
        part, operand = statement.value.operands
        maker = self.makers.get(part)
        if not isinstance(following, ir.Store) or maker is None or following.target != maker.value:
            return False
        if not isinstance(maker.value, ir.Op) or maker.value.kind != "index":
            return False
        array = self.facts.kinds.get(maker.value.operands[0])
        added = self.facts.actions[statement].seen.get(operand)
        if not isinstance(array, Numeric) or not isinstance(added, Numeric):
            return False
        narrowest, widest = (
            min(map(kinds.FIELDS.index, array.fields)),
            max(map(kinds.FIELDS.index, added.fields)),
        )
        is_once = (
            isinstance(part, ir.Var)
            and self.uses[part] == 1
            and following.value is statement.target
        )
        return is_once and narrowest >= max(widest, kinds.FIELDS.index("f"))


def _lender(load: Action, owner: ir.Expr, name: str) -> type | None:
    """The class that a new object takes this data from, so that the object is not needed for it."""
    kind = load.seen.get(owner)
    if not (isinstance(kind, Box) and kind.is_shelved and load.slot and is_plain_class(kind.cls)):
        return None
    member = inspect.getattr_static(kind.cls, name, None)
    is_data = member is not None and not hasattr(member, "__get__")
    return kind.cls if is_data and entry(kind, name) is NOTHING else None


def unpack_results(facts: Facts, is_forward_mode: bool) -> bool:
    """Unpack a tuple in the call that returns it, so that each item has a cotangent of its own."""
    users, count = ir.users(facts.function.body), 0
    for block in ir.all_blocks(facts.function.body):
        for call, unpacking in list(itertools.pairwise(block)):
            if _unpacks(facts, call, unpacking, is_forward_mode) and users[ir.defines(call)[0]] == [
                unpacking
            ]:
                call.target = unpacking.target  # type: ignore[union-attr]
                block.remove(unpacking)
                count += 1
    return count > 0


def _unpacks(
    facts: Facts, call: ir.Statement, unpacking: ir.Statement, is_forward_mode: bool
) -> bool:
    match call, unpacking:
        case ir.Assign(ir.Var() as var, ir.Op("call")), ir.Assign(ir.Op(_, parts), source):
            action = facts.actions[call]
            fits = isinstance(action.result, Tuple) and len(action.result.items) == len(parts)
            is_simple = all(isinstance(part, ir.Var) for part in parts)
            is_rule = action.how is How.STEP and isinstance(action.rule, Primitive)
            is_several = is_rule and action.rule.several and not is_forward_mode
            return source is var and is_simple and (is_several or (action.how is How.CALL and fits))
    return False
