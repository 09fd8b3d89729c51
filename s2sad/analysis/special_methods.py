"""Find where merely testing, measuring or printing an object would run code of its own."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.kinds import UNKNOWN, Kind
from s2sad.analysis.resolver import Resolver
from s2sad.analysis.signatures import nothing_is_active
from s2sad_rules.runtime.follow import hooks

_SEARCHING = ("__contains__", "__eq__", "__iter__", "__next__", "__getitem__")
BY_FUNCTION: dict[Any, tuple[Kind, Sequence[str]]] = {
    len: (kinds.INT, ("__len__",)),
    bool: (kinds.BOOL, hooks.TESTING),
    operator.contains: (kinds.BOOL, _SEARCHING),
}
BY_OPERATOR = {"not_": hooks.TESTING, "in": _SEARCHING, "not in": _SEARCHING}


def may_run(r: Resolver, names: Sequence[str], *exprs: ir.Expr) -> bool:
    """An unknown object counts only once differentiated values can have got into it."""
    is_exposed = r.heap.is_volatile or r.session.is_active is not nothing_is_active
    for expr in exprs:
        kind = r.kind(expr)
        for part in [kind] if names[0] in hooks.TESTING else kinds.parts(kind):
            cls = getattr(part, "cls", None)
            if is_exposed if part is UNKNOWN else cls and any(hooks.hook(cls, n) for n in names):
                return True
    return False


def observe(r: Resolver, result: Kind, names: Sequence[str], *exprs: ir.Expr) -> Action:
    """An operation that looks at its operands and keeps nothing."""
    if may_run(r, names, *exprs):
        return replace(r.opaque(*exprs), result=result)
    return Action(How.PLAIN, result)


def spell_out(facts: Facts, block: ir.Block) -> bool:
    """Give each such test a call of its own, which can be a step. Returns whether there was one."""
    is_changed = False
    for statement in list(block):
        is_changed |= any([spell_out(facts, inner) for inner in ir.blocks(statement)])  # noqa: C419
        if statement not in facts.actions or not facts.actions[statement].is_opaque:
            continue
        if isinstance(statement, ir.If):
            asked = ir.Assign(ir.Var("condition"), ir.call("bool", statement.test), statement.span)
            block.insert(block.index(statement), asked)
            statement.test, is_changed = ir.defines(asked)[0], True
        elif isinstance(statement, ir.Assign) and _is_search(op := statement.value):
            assert isinstance(op, ir.Op)
            found = ir.call("operator.contains", *op.operands[::-1])
            statement.value, is_changed = found, True
            if op.detail == "not in":
                asked = ir.Assign(ir.Var("is_found"), found, statement.span)
                block.insert(block.index(statement), asked)
                statement.value = ir.operator("not_", *ir.defines(asked))
    return is_changed


def _is_search(value: ir.Expr) -> bool:
    return (
        isinstance(value, ir.Op) and value.kind == "operator" and value.detail in ("in", "not in")
    )
