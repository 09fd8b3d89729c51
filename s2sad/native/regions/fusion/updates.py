"""Turn an update in place into a call that gives a new array, so that it can join an expression."""

from __future__ import annotations

import copy

from s2sad import ir
from s2sad.analysis.actions import Action, Facts
from s2sad.analysis.kinds import INT, activity_of
from s2sad.native.arrays import graph
from s2sad.native.regions.fusion.operands import Unfusable
from s2sad.native.regions.fusion.outlining import region_call
from s2sad.native.regions.fusion.reading import COPY, GraphReader, updated_array
from s2sad.native.regions.fusion.stretches import MAKERS, Stretch


def outline_updates(stretch: Stretch) -> int:
    """An update of an array that has no other name becomes a call that gives a new array."""
    facts, statements = stretch.facts, stretch.statements
    if facts.may_meet_device:
        return 0
    positions = {statement: position for position, statement in enumerate(statements)}
    makers = {s.target: s for s in statements if isinstance(s, ir.Assign)}
    renamed = []
    for update, end in positions.items():
        action = facts.actions[update]
        array = updated_array(update, action)
        if array is None or array not in makers or any(map(stretch.users.get, ir.defines(update))):
            continue
        is_wanted = any(map(activity_of, action.seen.values())) and _is_new(facts, makers[array])
        is_safe = is_wanted and _is_unshared(stretch, array, positions, end)
        if is_safe and (call := _outline_update(facts, array, update)):
            statements[end] = call
            renamed.append((array, end))
    for array, end in renamed:
        earlier = makers[array].target = ir.Var(array.hint, is_temp=False)
        ir.substitute(statements[positions[makers[array]] : end + 1], {array: earlier})
    return len(renamed)


def _is_new(facts: Facts, maker: ir.Statement) -> bool:
    action = facts.actions[maker]
    is_own = getattr(action.result, "sites", None) == {maker} and maker not in facts.shared
    return action.how in MAKERS and is_own and not action.is_opaque


def _is_unshared(
    stretch: Stretch,
    array: ir.Var,
    positions: dict[ir.Statement, int],
    end: int,
    is_view: bool = False,
) -> bool:
    """Is it only computed with before `end`, and is each view of it finished with by then?"""
    for user in stretch.users[array]:
        owner = user if user in positions else _enclosing(stretch, user)
        if owner is None or positions[owner] > end:
            if is_view:
                return False
        elif positions[owner] < end:
            action = stretch.facts.actions[user]
            if (
                not isinstance(user, ir.Assign)
                or user is not owner
                or not _only_computes(user, action)
            ):
                return False
            views = ir.defines(user) if array in action.aliases else []
            if not all(_is_unshared(stretch, view, positions, end, True) for view in views):
                return False
    return True


def _enclosing(stretch: Stretch, inner: ir.Statement) -> ir.Statement | None:
    return next((s for s in stretch.statements if inner in ir.walk([s])), None)


def _only_computes(statement: ir.Assign, action: Action) -> bool:
    is_known = action.rule or ir.is_op(statement.value, "index") or action.result == INT
    return bool(is_known) and action.how in MAKERS[:-1] and not (action.escapes or action.writes)


def _outline_update(facts: Facts, array: ir.Var, update: ir.Statement) -> ir.Assign | None:
    reader, working = GraphReader(facts), ir.Var(array.hint, is_temp=False)
    try:
        reader.read(update)
    except Unfusable:
        return None
    node, inner = reader.nodes[-1], copy.copy(update)
    if isinstance(node, graph.Scatter) and isinstance(inner, ir.Assign):
        operands = getattr(inner.value, "operands", ())[1:]
        inner = ir.Assign(None, ir.call(f"xp.{node.ufunc}.at", *operands), update.span)
    ir.substitute([inner], {array: working})
    made = ir.Assign(working, ir.call(COPY.replace("numpy", "xp"), array), update.span)
    body: ir.Block = [made, inner, ir.Return(working, update.span)]
    call = region_call(facts, reader, body, gives_array=True, is_update=True)
    return ir.Assign(array, call, update.span)
