"""The tangent of each operation that has a rule."""

from __future__ import annotations

import cmath
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, How
from s2sad.analysis.finiteness import is_plain_power
from s2sad.analysis.kinds import Numeric
from s2sad.differentiate import symbols
from s2sad.differentiate.symbols import Symbol, SymbolicNamespace, apply
from s2sad.differentiate.values import Values
from s2sad_rules.runtime.follow.primitives import varied_slots
from s2sad_rules.table.forms import Elementwise, Primitive
from s2sad_rules.table.linearity import linearity


@dataclass
class Operands:
    """One statement's operands. `tangent` gives None for a zero."""

    values: Values
    action: Action
    tangent: Callable[[ir.Expr], Symbol | None]

    def or_zero(self, expr: ir.Expr) -> ir.Expr:
        """The tangent of an operand or of a display of them. What is not a number stays."""
        if isinstance(expr, ir.Op):
            return replace(expr, operands=tuple(map(self.or_zero, expr.operands)))
        kind = self.action.seen.get(expr)
        if not isinstance(kind, Numeric):
            return ir.Literal(None) if expr == ir.UNBOUND else expr
        if (found := self.tangent(expr)) is not None:
            return found.expr
        is_shaped = kind.may_be_array or kinds.has_device(kind)
        return ir.call("rules.zeros_like", expr) if is_shaped else ir.Literal(0.0)

    def varies(self, expr: ir.Expr) -> bool:
        return any(self.tangent(leaf) is not None for leaf in ir.leaves(expr))

    def item(self, array: ir.Expr, index: ir.Expr) -> Symbol | None:
        if (whole := self.tangent(array)) is None:
            return None
        return Symbol(ir.Op("index", (whole.expr, index)), is_finite=whole.is_finite)

    def in_field_of(self, value: ir.Expr, tangent: Symbol) -> Symbol:
        kind = self.values.kind(value)
        if not tangent.is_complex or kind.fields == {"c"}:
            return tangent
        if not kind.may_be_complex:
            return apply("xp.real", tangent)
        return replace(tangent, expr=ir.call("rules.real_like", tangent.expr, value))


def elementwise(operands: Operands, result: ir.Expr, out: Symbol) -> Symbol | None:
    action, values = operands.action, operands.values
    rule: Elementwise = action.rule
    given = values.rule_operands(action, out)
    total, is_finite = None, not _is_singular(action)
    for position in sorted(rule.partials):
        if (tangent := operands.tangent(action.args[position])) is None:
            continue
        partial = rule.partial(position, SymbolicNamespace(), out, given)
        passes_nan = position in rule.passes_nan_from or is_plain_power(action)
        is_masked = not (tangent.is_finite and passes_nan) or _is_singular(action)
        is_finite &= tangent.is_finite
        part = _scaled(
            symbols.conjugate(tangent) if rule.conjugates else tangent, partial, is_masked
        )
        total = part if total is None else symbols.added(total, part)
    if total is None:
        return None
    total = operands.in_field_of(result, total)
    if not total.shapes >= values.shapes(result):
        total = apply("rules.spread", total, values.symbol(result))
    return replace(total, is_finite=is_finite)


def _scaled(tangent: Symbol, partial: Any, is_masked: bool) -> Symbol:
    if not isinstance(partial, Symbol):
        if partial in (1, -1):
            return tangent if partial == 1 else -tangent
        is_masked = not (partial and cmath.isfinite(partial))
    elif partial.negates is not None:
        return -_scaled(tangent, partial.negates, is_masked)
    elif partial.divides is not None and not is_masked:
        return _scaled(tangent, partial.divides[0], False) / partial.divides[1]  # type: ignore[no-any-return]
    return apply("rules.scaled", tangent, partial) if is_masked else partial * tangent


def _is_singular(action: Action) -> bool:
    return (
        isinstance(action.rule, Elementwise) and action.rule.singular and not is_plain_power(action)
    )


def quietened(action: Action, statements: ir.Block) -> ir.Block:
    """An infinite partial must not warn, or raise under the user's `np.errstate`."""
    is_noisy = bool(statements) and _is_singular(action)
    return (
        [ir.With(ir.call("rules.errstate", all=ir.Literal("ignore")), statements)]
        if is_noisy
        else statements
    )


def primitive(operands: Operands, result: ir.Var, spelled: ir.Expr) -> Symbol | None:
    """`spelled` is the user's call, which for a linear function serves for the tangents too."""
    action = operands.action
    rule: Primitive = action.rule
    assert isinstance(spelled, ir.Op)
    slots = rule.slots(len(action.args), tuple(action.kwargs)) or {}
    given: dict[Any, ir.Expr] = {**dict(enumerate(action.args)), **action.kwargs}
    every = {slot: operands.or_zero(given[slot]) for slot in varied_slots(rule, slots)}
    varying = {slot: every[slot] for slot in every if operands.varies(given[slot])}
    if not varying:
        return None
    form = "jointly" if action.how is How.GATHER else linearity(rule, slots)
    if form is None:
        table = ir.Op(
            "dict", tuple(e for slot in varying for e in (ir.Literal(slot), varying[slot]))
        )
        name = ir.Literal(action.name)
        return Symbol(
            ir.call("rules.pushforward", name, table, result, *action.args, **action.kwargs)
        )
    groups = [every] if form == "jointly" else [{slot: varying[slot]} for slot in varying]
    total, *others = [_with_operands(operands, spelled, {**given, **group}) for group in groups]
    for other in others:
        total = ir.operator("add", total, other)
    found = [operands.tangent(leaf) for slot in varying for leaf in ir.leaves(given[slot])]
    return Symbol(total, is_finite=all(tangent is None or tangent.is_finite for tangent in found))


def _with_operands(operands: Operands, op: ir.Op, given: dict[Any, ir.Expr]) -> ir.Expr:
    action = operands.action
    args = [given[position] for position in range(len(action.args))]
    if op.kind == "operator":
        return replace(op, operands=tuple(args))
    is_method = op.kind == "attribute" or len(ir.arguments(op)[0]) < len(args)
    if is_method and not operands.values.kind(action.args[0]).is_array:
        args[0] = ir.call("xp.asarray", args[0])  # its tangent may be a Python float
    if op.kind == "attribute":
        return replace(op, operands=(args[0],))
    callee = op.operands[0]
    if is_method and isinstance(callee, ir.Op):
        callee = replace(callee, operands=(args.pop(0),))
    return ir.call(callee, *args, **{name: given[name] for name in action.kwargs})
