"""Spell the user's NumPy operations so that they give NumPy's results on any array library."""

from __future__ import annotations

import numpy as np

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import FINDS_NAMESPACE, Action, Facts
from s2sad.analysis.kinds import Numeric
from s2sad.analysis.signatures import is_rule_code
from s2sad_rules.device.counterparts import METHODS
from s2sad_rules.runtime.follow.syntax import QUESTIONS

_IN_NAMESPACE = {"numpy": np, "numpy.linalg": np.linalg, "numpy.fft": np.fft}
_QUESTIONS = [kinds.Known(question) for question in QUESTIONS]
_COLLECTORS = [kinds.Known(function) for function in (list, tuple, sorted, max, min)]
_USUAL = {"axis", "dtype", "keepdims", "ddof", "copy"}  # keywords that every library's methods take


def for_any_library(facts: Facts, op: ir.Op, action: Action) -> ir.Expr:
    if action.name == FINDS_NAMESPACE:
        return ir.call("rules.namespace", *action.args)
    is_element = isinstance(action.result, Numeric) and not action.result.is_array
    if op.kind == "index" and is_element and _may_change(facts, action.seen.get(op.operands[0])):
        return ir.call("rules.element", op)
    callee = op.operands[0] if op.kind == "call" else None
    if callee and action.seen.get(callee) in _COLLECTORS and len(ir.arguments(op)[0]) == 1:
        source, *options = op.operands[1:]
        kind = action.seen.get(source, kinds.UNKNOWN)
        if _may_change(facts, kind) and kinds.has_device(kind):
            items = ir.call("map", ir.Helper("rules.element"), source)
            return ir.Op("call", (callee, items, *options), op.detail)
    is_users = not is_rule_code(facts.scope.function)
    if callee and is_users and action.seen.get(callee) in _QUESTIONS and not op.detail:
        return ir.call("rules.ask", *op.operands)
    involved = (
        part for kind in [action.result, *action.seen.values()] for part in kinds.parts(kind)
    )
    has_array = any(
        getattr(part, "may_be_array", False) or kinds.has_device(part) for part in involved
    )
    home, _, function = action.name.rpartition(".")
    if callee and home == "ndarray" and _has_unusual_keywords(function, action):
        if function in METHODS:
            return ir.call(f"xp.{function}", *action.args, **action.kwargs)
        method = ir.call("rules.counterpart", ir.Literal(action.name))
        return ir.call(method, *action.args, **action.kwargs)
    if callee is None or not has_array or not home.startswith(("numpy", "scipy")):
        return op
    if isinstance(callee, ir.Op) and isinstance(callee.operands[0], ir.Var):
        return op  # the user's own `xp.sin`
    member = getattr(_IN_NAMESPACE.get(home), function, None)
    spelled: ir.Expr = ir.call("rules.counterpart", ir.Literal(action.name), callee)
    if member is not None and not isinstance(member, type):
        written = callee.path[-1] if isinstance(callee, ir.Global) else function
        is_alias = getattr(_IN_NAMESPACE[home], written, None) is member
        spelled = ir.Helper(f"xp{home.removeprefix('numpy')}.{written if is_alias else function}")
    return ir.Op("call", (spelled, *op.operands[1:]), op.detail)


def _has_unusual_keywords(method: str, action: Action) -> bool:
    usual = _USUAL - {"dtype"} if method in ("var", "std") else _USUAL  # CuPy misreads it there
    return bool(action.kwargs.keys() - usual)


def needs_call_device(facts: Facts) -> bool:
    """Does the function compute on a device that its parameters do not show?"""
    is_shown = any(_is_on_device(kind) for kind in facts.arguments)
    return not is_shown and any(map(kinds.has_device, facts.kinds.values()))


def belongs_on_device(facts: Facts, statement: ir.Statement) -> bool:
    """Does the statement make an array, maybe on the host, that device values are written into?"""
    action = facts.actions[statement]
    made, callee = action.result, action.callee
    if not isinstance(made, Numeric) or made.sites != {statement} or len(made.homes) < 2:
        return False
    if callee and (made.activity or action.is_opaque or callee.changes_outside):
        return False
    if facts.activated.get(statement) and any(map(kinds.has_device, facts.arguments)):
        return True
    writers = (other for other in facts.actions.values() if statement in other.writes)
    return any(_is_on_device(kind) for writer in writers for kind in writer.seen.values())


def may_be_device_scalar(facts: Facts, update: ir.Store) -> bool:
    """Could the array that `+=` writes into be a 0-d one on a device?"""
    kind = facts.actions[update].seen.get(update.target)
    return facts.may_meet_device and isinstance(kind, Numeric) and not kind.rank


def _is_on_device(kind: kinds.Kind) -> bool:
    return isinstance(kind, Numeric) and kind.homes == {"device"}


def _may_change(facts: Facts, array: kinds.Kind | None) -> bool:
    """On a device an element is a view, which a later write to its array would change."""
    if not isinstance(array, Numeric):
        return False
    is_exposed = kinds.is_outside(array.sites) or not facts.shared.isdisjoint(array.sites)
    is_written = not array.sites.isdisjoint(facts.activated)
    return is_written or (is_exposed and (facts.changes_outside or bool(facts.activated)))
