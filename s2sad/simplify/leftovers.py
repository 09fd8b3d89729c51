"""Prove what expansions assumed, and find what they have left that could not be emitted."""

from __future__ import annotations

from collections.abc import Iterator
from types import CellType

from s2sad import ir
from s2sad.analysis import kinds, observers
from s2sad.analysis.actions import Action, Facts
from s2sad.analysis.kinds import NOTHING, Activity, Box, Either
from s2sad.frontend.builder import NeedsRecording
from s2sad.frontend.scope import home_of
from s2sad.simplify import pulling
from s2sad.simplify.rewrite import Assumption, Lessons


def discharge(facts: Facts) -> bool:
    """Remove the assumptions that the facts prove. Returns whether there were any."""
    proved = {s for s, action in facts.actions.items() if _is_proved(s, action)}
    ir.remove(facts.function.body, proved)
    return bool(proved)


def _is_proved(statement: ir.Statement, action: Action) -> bool:
    if not (op := ir.op_of(statement, "assume")):
        return False
    kind = action.seen.get(op.operands[0], NOTHING)
    if op.detail is None:
        return op.operands[0] is op.operands[1]
    if isinstance(op.detail, Assumption):
        return kind is NOTHING or bool(op.detail.question(kind) == op.detail.answer)
    return kind is NOTHING or observers.truth(kind) is False


def learn(facts: Facts, lessons: Lessons, is_shipped: bool) -> bool:
    """Note what must be done otherwise. Returns whether the function can stay as it is."""
    statements = list(ir.walk(facts.function.body))
    mixed = {s.span.site: sort for s in statements if s.span and (sort := _first_sort(facts, s))}
    if mixed.keys() - lessons.mixed.keys():
        lessons.mixed = mixed | lessons.mixed
        return False
    if pulling.has_failed(facts):
        if not lessons.may_pull:
            raise NeedsRecording("its iterators could not be followed ahead")
        lessons.may_pull = False
        return False
    for suspects in (_unproved(statements), _unmirrored(facts), _unfinished(facts, is_shipped)):
        if sites := set(suspects):
            if sites <= lessons.refused:  # leaving those lines as written has not helped
                raise NeedsRecording("its objects and closures could not be followed ahead")
            lessons.refused |= sites
            return False
    return True


def _first_sort(facts: Facts, statement: ir.Statement) -> tuple[str, object] | None:
    """For an assumption about a value that has turned out to be of several sorts, the first."""
    op = ir.op_of(statement, "assume")
    if not op or not isinstance(op.detail, Assumption):
        return None
    is_mixed = isinstance(facts.actions[statement].seen[op.operands[0]], Either)
    is_object = isinstance(op.detail.first_kind, Box | kinds.Tuple | kinds.Known)
    return kinds.sort(op.detail.first_kind) if is_mixed and is_object else None


def _unproved(statements: list[ir.Statement]) -> Iterator[ir.Site]:
    for statement in statements:
        if statement.span and ir.op_of(statement, "assume"):
            yield statement.span.site


def _unfinished(facts: Facts, is_shipped: bool) -> Iterator[ir.Site]:
    """Closures that were not inlined at each use, and objects that a written module cannot name."""
    statements = [statement for statement in ir.walk(facts.function.body) if statement.span]
    closures = [s for s in statements if ir.op_of(s, "closure")]
    cells = [
        s
        for s in statements
        if getattr(facts.actions[s].result, "cls", 0) is CellType and ir.op_of(s, "new")
    ]
    for statement in closures or cells:
        assert statement.span
        yield statement.span.site
        if statement.span.caller:
            yield statement.span.caller.site
    for statement in statements if is_shipped else ():
        action = facts.actions[statement]
        objects = [leaf.value for leaf in action.seen if ir.is_object(leaf)]  # type: ignore[union-attr]
        linked = action.callee and action.callee.scope.function
        if any(value is not linked and home_of(value) is None for value in objects):
            span = statement.span
            while span:
                yield span.site
                span = span.caller


def _unmirrored(facts: Facts) -> Iterator[ir.Site]:
    """Each `try` whose handler could see what its block did to differentiated values."""
    handlers = [s for s in ir.walk(facts.function.body) if isinstance(s, ir.Try)]
    is_half_done = any(ir.HALF_DONE in action.seen for action in facts.actions.values())
    for statement in handlers:
        assert statement.span
        reads = (facts.actions[s].seen for s in ir.walk(statement.orelse))
        sees_variables = is_half_done and any(ir.HALF_DONE in seen for seen in reads)
        if sees_variables or (
            _has_effects(facts, statement.body[0]) and not _is_dead_end(facts, statement)
        ):
            yield statement.span.site
    if is_half_done:  # it has gone past its handler, whose other side raises
        yield from (s.span.site for s in handlers if s.span and ir.raises(s.body))


def _has_effects(facts: Facts, guarded: ir.Statement) -> bool:
    """A last statement that only stores has either happened or not."""
    inside = dict.fromkeys(ir.walk([guarded]))
    acting = [
        s for s in ir.blocks(guarded)[0] if not isinstance(getattr(s, "value", 0), ir.Literal)
    ]
    for statement in inside:
        action = facts.actions[statement]
        sites = action.writes
        if action.slot and action.stored and _stores_derivative(action):
            sites |= getattr(action.seen[action.slot[0]], "sites", frozenset())
        is_rebinding = ir.is_op(
            getattr(statement, "target", None), "variable"
        ) and _stores_derivative(action)
        is_last = statement is acting[-1] if acting else False
        is_atomic = is_last and not action.callee and not ir.blocks(statement)
        if action.is_opaque or (not is_atomic and (is_rebinding or not sites <= inside.keys())):
            return True
    return False


def _stores_derivative(action: Action) -> bool:
    given = [
        kind for leaf, kind in action.seen.items() if not action.slot or leaf != action.slot[0]
    ]
    return any(map(kinds.activity_of, given)) or any(map(kinds.sites_in, given))


def _is_dead_end(facts: Facts, statement: ir.Try) -> bool:
    """Does the handler raise, or end the whole call with a constant?"""
    if ir.raises(statement.orelse):
        return True
    move = ir.final_move(statement.orelse)
    given = facts.actions[move].seen.values() if move else ()
    *body, end = facts.function.body
    while body and isinstance(last := body[-1], ir.If) and last is not statement:
        arms = [arm for arm in ir.blocks(last) if statement in ir.walk(arm)]
        if not arms or not _passes_on(arms[0][-1], statement):
            return False
        body = arms[0][:-1]
    is_constant = all(
        kinds.activity_of(kind) is Activity.CONSTANT and not kinds.sites_in(kind) for kind in given
    )
    is_last = body[-1:] == [statement] and (body is not facts.function.body)
    return facts.is_entry and is_last and is_constant and _returns_only_joins(facts, end)


def _passes_on(move: ir.Statement, statement: ir.Try) -> bool:
    return isinstance(move, ir.Move) and set(ir.reads(move)) <= set(ir.joined(statement.orelse))


def _returns_only_joins(facts: Facts, end: ir.Statement) -> bool:
    last = facts.function.body[-2]
    joined = {var for arm in ir.blocks(last) for var in ir.joined(arm)}
    return set(ir.reads(end)) <= joined and not any(
        isinstance(e, ir.Global) for e in facts.actions[end].seen
    )
