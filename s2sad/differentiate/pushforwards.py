"""The tangent of each operation that has a rule."""

from __future__ import annotations

import cmath
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, How
from s2sad.analysis.finiteness import is_plain_power
from s2sad.analysis.kinds import Numeric
from s2sad.differentiate import symbols
from s2sad.differentiate.symbols import Symbol, SymbolicNamespace, apply
from s2sad.differentiate.tangent_formulas import Keep, by_formula
from s2sad.differentiate.values import Values
from s2sad_rules.runtime.follow.primitives import varied_slots
from s2sad_rules.table.forms import Elementwise, Primitive
from s2sad_rules.table.linearity import linearity

Tangents = dict[Any, ir.Expr]  # by position or keyword


@dataclass
class Operands:
    """One statement's operands. `tangent` gives None for a zero."""

    values: Values
    action: Action
    tangent: Callable[[ir.Expr], Symbol | None]
    or_zero: Callable[[ir.Expr], ir.Expr]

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
        partial = rule.partial(position, SymbolicNamespace(symbols.math_module(action)), out, given)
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


def _is_nonlinear_call(action: Action) -> bool:
    return action.how is How.PRIMITIVE and linearity(action.rule, action.parameter_slots) is None


def quietened(action: Action, statements: ir.Block) -> ir.Block:
    """An infinite partial must not warn, or raise under the user's `np.errstate`."""
    is_noisy = bool(statements) and (_is_singular(action) or _is_nonlinear_call(action))
    return (
        [ir.With(ir.call("rules.errstate", all=ir.Literal("ignore")), statements)]
        if is_noisy
        else statements
    )


def primitive(operands: Operands, result: ir.Var, spelled: ir.Expr, keep: Keep) -> Symbol | None:
    """`spelled` is the user's call, which for a linear function serves for the tangents too."""
    action = operands.action
    rule: Primitive = action.rule
    assert isinstance(spelled, ir.Op)
    slots, given = action.parameter_slots, action.given
    every = {slot: operands.or_zero(given[slot]) for slot in varied_slots(rule, slots)}
    varying = {slot: every[slot] for slot in every if operands.varies(given[slot])}
    if not varying:
        return None
    form = "jointly" if action.how is How.GATHER else linearity(rule, slots)
    if form is None:
        is_first = list(varying) == [0] and not operands.values.facts.may_meet_device
        found = by_formula(action, varying[0], result, keep) if is_first else None
        if found is not None:
            return found
        if direct := _from_the_rules_own(action, slots, every, varying, result):
            return Symbol(direct)
        name, table = ir.Literal(action.name), ir.table(varying)
        return Symbol(
            ir.call("rules.pushforward", name, table, result, *action.args, **action.kwargs)
        )
    groups = [every] if form == "jointly" else [{slot: varying[slot]} for slot in varying]
    total, *others = [_with_operands(operands, spelled, {**given, **group}) for group in groups]
    for other in others:
        total = ir.operator("add", total, other)
    parts = [operands.tangent(leaf) for slot in varying for leaf in ir.leaves(given[slot])]
    return Symbol(total, is_finite=all(tangent is None or tangent.is_finite for tangent in parts))


def _from_the_rules_own(
    action: Action, slots: Any, every: Tangents, varying: Tangents, result: ir.Var
) -> ir.Expr | None:
    """A direct call to the rule's pushforward, or to its pullback if that is the same."""
    rule: Primitive = action.rule
    given = action.given
    found = [action.seen.get(given[slot]) for slot in every]
    numbers = [kind for kind in found if isinstance(kind, Numeric) and not kinds.has_device(kind)]
    if len(numbers) < len(found):
        return None
    is_real = not any(getattr(kind, "may_be_complex", True) for kind in [*numbers, action.result])
    if is_real and _is_entry_by_entry(action):
        (part,) = rule.pullbacks
        name = f"rules.{part.function.__name__}"
        return ir.call(name, varying[0], *[result] * part.reads_result, *action.args)
    name = getattr(rule.pushforward, "__name__", "")
    if not name.endswith("_pushforward") or not all(kind.may_be_array for kind in numbers):
        return None
    table = ir.table({key: every[slot] for key, slot in slots.items() if slot in every})
    return ir.call(f"rules.{name}", table, result, *action.args, **action.kwargs)


def _is_entry_by_entry(action: Action) -> bool:
    library, _, name = action.rule.name.rpartition(".")
    is_ufunc = isinstance(getattr(sys.modules.get(library), name, None), np.ufunc)
    is_unary = len(action.args) == len(action.rule.pullbacks) == 1 and not action.kwargs
    return (
        is_unary
        and (is_ufunc or library == "math")
        and not action.rule.several
        and not action.rule.sequence
    )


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
