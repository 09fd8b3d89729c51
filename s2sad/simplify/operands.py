"""Give a rule the operands that its explicit pullback needs, where it would otherwise be a step.

These run last, as kernels take lists and the like in their own way.

    np.std(history)        ->   np.std(np.asarray(rules.frozen(history)))
    pair = np.linalg.qr(a) ->   q, r = np.linalg.qr(a); pair = QRResult(q, r)
    total += x             ->   if rules.is_array(total): total += x; else: total = total + x
"""

from __future__ import annotations

from s2sad import ir
from s2sad.analysis import containers, kinds
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.kinds import Activity, Box, Kind, Numeric, Tuple
from s2sad.analysis.numerics import ARRAY_MAKERS, is_in_place
from s2sad.frontend.scope import home_of
from s2sad_rules.runtime.follow.primitives import varied_slots
from s2sad_rules.table.forms import Elementwise, Primitive

_ARRAY = ("array", None)

_UNREACHED = Action(How.PLAIN)


def spell_out_operands(facts: Facts, is_forward_mode: bool) -> bool:
    """Returns whether anything changed."""
    if facts.may_meet_device:  # there the run time decides where a list's items go
        return False
    count = 0
    for block in ir.all_blocks(facts.function.body):
        new: ir.Block = []
        for statement in block:
            action, found = facts.actions.get(statement, _UNREACHED), None
            is_known = all(kinds.activity_of(k) != Activity.UNCERTAIN for k in action.seen.values())
            if action.how is How.STEP and is_known and not action.is_opaque:
                found = _Speller(statement, action, is_forward_mode).rewritten()
            count += found is not None
            new += found or [statement]
        block[:] = new
    return count > 0


class _Speller:
    def __init__(self, statement: ir.Statement, action: Action, is_forward_mode: bool) -> None:
        self.statement, self.action, self.is_forward_mode = statement, action, is_forward_mode
        self.before: ir.Block = []

    def rewritten(self) -> ir.Block | None:
        statement = self.statement
        match statement:
            case ir.Store(ir.Op("index", (array, index)), value):
                statement.target = ir.Op("index", (array, self.frozen(index)))
                statement.value = self.as_array(value)
            case ir.Store(ir.Var(), value):
                statement.value = self.as_array(value)
            case ir.Assign(ir.Var() as var, ir.Op("operator", (left, _), name) as op) if (
                is_in_place(name)
            ):
                return self.by_form(var, op, left)
            case ir.Assign(_, ir.Op("index", (array, index))):
                statement.value = ir.Op("index", (array, self.frozen(index)))
            case ir.Assign(target, ir.Op("operator" | "call") as op) if self.action.rule:
                statement.value = self.with_arrays(op)
                if not self.before and isinstance(target, ir.Var):
                    return self.unpacked(target, op)
        return [*self.before, statement] if self.before else None

    def emit(self, value: ir.Expr, hint: str) -> ir.Var:
        self.before.append(ir.Assign(var := ir.Var(hint), value, self.statement.span))
        return var

    def frozen(self, operand: ir.Expr) -> ir.Expr:
        """With a copy of each list, which could change before the pullback reads it."""

        def copy(leaf: ir.Expr) -> ir.Expr:
            kind = None if isinstance(leaf, ir.Op) else self.action.seen[leaf]
            if kind is None or kinds.is_frozen(kind) or not _is_nested_numbers(kind):
                return leaf
            return self.emit(ir.call("rules.frozen", leaf), getattr(leaf, "hint", "items"))

        return ir.rewrite(operand, copy)

    def as_array(self, operand: ir.Expr) -> ir.Expr:
        given = [self.action.seen[leaf] for leaf in ir.leaves(operand)]
        is_sequence = isinstance(operand, ir.Op) or not isinstance(given[0], Numeric)
        if not is_sequence or not all(map(_is_nested_numbers, given)):
            return operand
        return self.emit(ir.call("xp.asarray", operand), "array")

    def with_arrays(self, op: ir.Op) -> ir.Op:
        rule, first = self.action.rule, op.kind == "call"
        names = op.detail if first else ()
        given = op.operands[first:]
        if isinstance(rule, Elementwise):
            return ir.Op(op.kind, (*op.operands[:first], *map(self.as_array, given)), op.detail)
        if not isinstance(rule, Primitive):
            return op
        is_method = (
            first and isinstance(op.operands[0], ir.Op) and self.action.name.startswith("ndarray.")
        )
        count = len(given) - len(names) + is_method
        varied = varied_slots(rule, rule.slots(count, names) or {})
        new = [
            self.varied(rule, operand) if slot in varied else self.frozen(operand)
            for slot, operand in zip([*range(is_method, count), *names], given, strict=True)
        ]
        return ir.Op(op.kind, (*op.operands[:first], *new), op.detail)

    def varied(self, rule: Primitive, operand: ir.Expr) -> ir.Expr:
        is_maker = self.action.name in ARRAY_MAKERS
        if not (rule.sequence or is_maker):
            return self.as_array(operand)
        if isinstance(operand, ir.Op):
            return ir.Op(
                operand.kind, tuple(self.item(part, is_maker) for part in operand.operands)
            )
        return operand if self.is_forward_mode else self.frozen(operand)

    def item(self, part: ir.Expr, may_nest: bool) -> ir.Expr:
        if isinstance(part, ir.Op) and may_nest:
            return ir.Op(part.kind, tuple(self.item(inner, True) for inner in part.operands))
        return self.as_array(part)

    def unpacked(self, var: ir.Var, call: ir.Op) -> ir.Block | None:
        """Each of several results gets a variable, and so a cotangent, of its own."""
        rule, result, span = self.action.rule, self.action.result, self.statement.span
        if not (isinstance(rule, Primitive) and isinstance(result, Tuple)) or self.is_forward_mode:
            return None
        if not all(isinstance(item, Numeric) for item in result.items) or not home_of(result.cls):
            return None
        names = getattr(result.cls, "_fields", ["part"] * len(result.items))
        items = tuple(ir.Var(name, is_temp=False) for name in names)
        whole = (
            ir.Op("tuple", items)
            if result.cls is tuple
            else ir.call(ir.Literal(result.cls), *items)
        )
        return [ir.Assign(ir.Op("tuple", items), call, span), ir.Assign(var, whole, span, True)]

    def by_form(self, var: ir.Var, op: ir.Op, left: ir.Expr) -> ir.Block | None:
        """`+=` writes into an array, and makes a new scalar."""
        kind, span = self.action.seen[left], self.statement.span
        if not isinstance(kind, Numeric) or kind.is_array or not isinstance(left, ir.Var):
            return None
        arms: list[ir.Block] = []
        for is_array in (True, False):
            known, new = ir.Var(left.hint, is_temp=False), ir.Var(var.hint, is_temp=False)
            narrowing = ir.Assign(known, ir.Op("narrow", (left,), (_ARRAY, is_array)), span, True)
            update = ir.Assign(new, ir.operator(op.detail, known, op.operands[1]), span)
            arms.append([narrowing, update, ir.Move([(var, new)], span)])
        test = self.emit(ir.Op("is_a", (left,), _ARRAY), "is_array")
        return [*self.before, ir.If(test, arms[0], arms[1], span)]


def _is_nested_numbers(kind: Kind) -> bool:
    if isinstance(kind, Box | Tuple) and issubclass(kind.cls, list | tuple):
        item = containers.items_of(kind)
        return item is not None and all(map(_is_nested_numbers, kinds.options(item)))
    return isinstance(kind, Numeric)
