"""Stop an unknown kind at the statement that made it.

What follows becomes a function of its own, which is transformed as it is called, for the kinds
that arrive. One step then stands for all that would have been steps.

    y = solver(a)              y = solver(a)
    loss = sum(y * y + a)  ->  loss = fit_rest(y, a)
"""

from __future__ import annotations

from types import CodeType

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Continuation, Facts, How, Region
from s2sad.analysis.kinds import NOTHING, UNKNOWN, Activity, Kind, Known
from s2sad_rules.runtime.unseen.reach import is_general_library
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Followed

_DEEPEST = 8
_LEAST_SAVED = 4  # steps. A call costs a few, and each further level a transformation too
_PASSES = 10  # what a loop is taken to make


def cut_continuations(facts: Facts) -> bool:
    """Makes at most one, and returns whether it did."""
    function = facts.scope.function
    if not any(action.how is How.STEP for action in facts.actions.values()):
        return False
    is_derivative = "memory" in facts.definition.identifiers
    origins = (*Continuation.origins_of(function), function.__code__)
    if is_derivative or is_general_library(function.__globals__) or len(origins) > _DEEPEST:
        return False
    return not facts.is_recomputed and _Cutter(facts, origins).block(facts.function.body, False)


class _Cutter:
    def __init__(self, facts: Facts, origins: tuple[CodeType, ...]) -> None:
        self.facts, self.origins = facts, origins
        statements = list(ir.walk(facts.function.body))
        self.makers: dict[ir.Expr, ir.Statement] = {
            var: s for s in reversed(statements) for var in ir.defines(s)
        }
        # What was unknown even with its value at hand is no array, nor is what is made of it.
        given = zip(facts.function.parameters, facts.arguments, strict=True)
        self.always_unknown: set[ir.Expr] = {var for var, kind in given if kind is UNKNOWN}
        self.always_unknown |= {
            e for e, k in facts.kinds.items() if isinstance(e, ir.Global) and k is UNKNOWN
        }
        for statement in statements:
            action = facts.actions[statement]
            if _computes(statement, action) and not self.always_unknown.isdisjoint(action.seen):
                self.always_unknown.update(ir.defines(statement))

    def doubts(self, statement: ir.Statement) -> list[ir.Expr]:
        """The operands whose kinds make this statement a step."""
        action = self.facts.actions[statement]
        sources = self.facts.sources.get(statement, ()) if isinstance(statement, ir.Loop) else ()
        is_step = action.how is How.STEP or any(source.how is How.STEP for source in sources)
        if not is_step or not self.always_unknown.isdisjoint(action.seen):
            return []
        if not _computes(statement, action):
            return _unknown_callee(statement, action)
        return [leaf for leaf, kind in action.seen.items() if _is_vague(kind)]

    def saved(self, block: ir.Block) -> int:
        return sum(
            bool(self.doubts(s))
            + (_PASSES if isinstance(s, ir.Loop) else 1) * sum(map(self.saved, ir.blocks(s)))
            for s in block
        )

    def block(self, block: ir.Block, may_start: bool) -> bool:
        """`may_start`: the first statement may already know less than a callee would."""
        if ir.raises(block):
            return False
        end = len(block) - bool(block and isinstance(block[-1], ir.Move | ir.Return))
        fixed = max(
            (i + 1 for i, statement in enumerate(block) if _must_stay(self.facts, statement)),
            default=0,
        )
        for position, statement in enumerate(block[:end]):
            start = position - (
                isinstance(statement, ir.Loop) and ir.final_move(block[:position]) is not None
            )
            if (
                may_start
                and start >= fixed
                and (lost := self.lost_before(block[start : position + 1]))
            ):
                if self.saved(block[start:end]) >= _LEAST_SAVED + 2 * (len(self.origins) - 1):
                    return self.cut(block, start, end, lost)
                fixed = end
            is_loop = isinstance(statement, ir.Loop)
            if any(self.block(inner, may_start or is_loop) for inner in ir.blocks(statement)):
                return True
            may_start |= any(_loses_kinds(self.facts.actions[s]) for s in ir.walk([statement]))
        return False

    def lost_before(self, stretch: ir.Block) -> ir.Expr | None:
        """A value from before these statements whose kind one of them lacks."""
        inside = list(ir.walk(stretch))
        own: set[ir.Expr] = {var for statement in inside for var in ir.defines(statement)}
        entering = [s for move in stretch if isinstance(move, ir.Move) for _, s in move.pairs]
        found = [leaf for statement in inside for leaf in self.doubts(statement) if leaf not in own]
        found += [
            e
            for e in entering
            if self.facts.kinds.get(e) is UNKNOWN and e not in self.always_unknown
        ]
        loads = (self.facts.actions[statement] for statement in inside)
        found += [
            a.slot[0] for a in loads if a.slot and a.result is UNKNOWN and a.slot[0] not in own
        ]
        loops = (statement for statement in inside if isinstance(statement, ir.Loop))
        sources = (one for loop in loops for one in self.facts.sources.get(loop, ()))
        found += [
            one.iterable
            for one in sources
            if self.facts.kinds.get(one.item) is UNKNOWN
            and one.iterable not in own | self.always_unknown
        ]
        return found[0] if found and (len(inside) > 1 or self.doubts(inside[0])) else None

    def cut(self, block: ir.Block, start: int, end: int, lost: ir.Expr) -> bool:
        facts, stretch, span = self.facts, block[start:end], block[start].span
        inside = dict.fromkeys(ir.walk(stretch))
        own = dict.fromkeys(var for statement in inside for var in ir.defines(statement))
        inputs = list(dict.fromkeys(v for s in inside for v in ir.reads(s) if v not in own))
        later = {v for s in ir.walk(facts.function.body) if s not in inside for v in ir.reads(s)}
        outputs = [var for var in own if var in later]

        parameters: dict[ir.Expr, ir.Var] = {v: ir.Var(v.hint, is_temp=False) for v in inputs}
        result = outputs[0] if len(outputs) == 1 else ir.Op("tuple", tuple(outputs))
        body = ir.renamed([*stretch, ir.Return(result, stretch[-1].span)], dict(parameters.items()))
        name = facts.function.name.removesuffix("_rest") + "_rest"
        function = ir.Function(name, list(parameters.values()), body, _declarations(facts, body))

        before: ir.Block = []
        for position, var in enumerate(inputs):
            if self.may_be_unassigned(var, set()):
                inputs[position] = ir.Var(var.hint)
                before.append(ir.Assign(inputs[position], ir.Op("maybe", (var,)), span))
        call = ir.call(ir.Literal(Continuation(function, self.cause(lost), self.origins)), *inputs)
        whole = result if isinstance(result, ir.Var) else ir.Var("results")
        unpacking = [ir.Assign(result, whole, span)] if len(outputs) > 1 else []
        block[start:end] = [*before, ir.Assign(whole, call, span), *unpacking]
        return True

    def may_be_unassigned(self, value: ir.Expr, seen: set[ir.Expr]) -> bool:
        if value == ir.UNBOUND or self.facts.kinds.get(value) is NOTHING:
            return True
        if value in seen or not isinstance(self.makers.get(value), ir.Move):
            return False
        seen.add(value)
        moves = (s for s in self.facts.actions if isinstance(s, ir.Move))
        return any(self.may_be_unassigned(s, seen) for m in moves for t, s in m.pairs if t is value)

    def cause(self, lost: ir.Expr) -> str:
        """The variable, and the line at which its kind was lost."""
        facts, maker = self.facts, self.makers.get(lost)
        name = ".".join(lost.path) if isinstance(lost, ir.Global) else getattr(lost, "hint", "")
        subject = "a value" if getattr(lost, "is_temp", False) else f"`{name}`"
        why = "comes from code that is followed only at run time"
        if facts.kinds.get(lost) is not UNKNOWN:
            maker = next(
                (s for s in ir.walk(facts.function.body) if facts.actions[s].is_opaque), maker
            )
            why = "may have been changed by code that is followed only at run time"
        line = facts.definition.place_of(maker.span if maker else None).line
        return (
            f"{subject} {why} (line {line}), so the rest is transformed for the kinds that arrive"
        )


def _declarations(facts: Facts, body: ir.Block) -> dict[str, str]:
    """A name that may be rebound must be known for one in the continuation too."""
    names = [e.detail for e in ir.all_inputs(body) if isinstance(e, ir.Op) and e.kind == "variable"]
    return {name: "global" if facts.scope.cell(name) is None else "nonlocal" for name in names}


def _must_stay(facts: Facts, statement: ir.Statement) -> bool:
    """The function's own cells, and the calls that were cut already, belong where they are."""
    for inner in ir.walk([statement]):
        for op in ir.inputs(inner):
            match op:
                case ir.Op("function") | ir.Op(
                    "call", (ir.Literal(Continuation() | Region() | ir.Function()), *_)
                ):
                    return True
                case ir.Op("variable", _, name) if name in facts.function.cells:
                    return True
    return isinstance(statement, ir.Guarded)


def _computes(statement: ir.Statement, action: Action) -> bool:
    """Is it an operation on numbers, if its operands are numbers?"""
    op = getattr(statement, "value", None)
    if isinstance(statement, ir.Store):
        return not ir.is_op(statement.target, "attribute")
    if isinstance(statement, ir.Loop) or not isinstance(op, ir.Op):
        return not isinstance(statement, ir.Move)
    if op.kind != "call":
        return op.kind in ("operator", "index")
    callee = op.operands[0]
    if isinstance(callee, ir.Op):
        return bool(registry.rules_named(f"ndarray.{callee.detail}"))
    kind = action.seen[callee]
    rules = registry.rules_named(registry.name_of(kind.value)) if isinstance(kind, Known) else ()
    return any(not isinstance(rule, Followed) for rule in rules)


def _unknown_callee(statement: ir.Statement, action: Action) -> list[ir.Expr]:
    callee = op.operands[0] if (op := ir.op_of(statement, "call")) else None
    return [callee] if isinstance(callee, ir.Var) and action.seen[callee] is UNKNOWN else []


def _is_vague(kind: Kind) -> bool:
    is_mixed = any(isinstance(part, kinds.Either) for part in kinds.parts(kind))
    return is_mixed or any(
        kinds.activity_of(part) is Activity.UNCERTAIN for part in kinds.parts(kind)
    )


def _loses_kinds(action: Action) -> bool:
    return action.is_opaque or bool(action.writes) or _is_vague(action.result)
