"""Stop logging writes to arrays whose old contents no pullback can read."""

from __future__ import annotations

from collections.abc import Iterator

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Facts, How
from s2sad.differentiate.derivative import Derivative


def drop_needless_logs(derivative: Derivative) -> None:
    facts = derivative.facts
    needed = set(_exposed_sites(facts))
    for statement in ir.walk(derivative.backward):
        for expr in ir.inputs(statement):
            for var in _values_read(expr):
                needed |= kinds.sites_in(facts.kinds.get(var, kinds.NOTHING))
    read = _in_caller(facts, frozenset(needed))
    needless: set[ir.Statement] = set()
    unlogged: set[kinds.Site] = set()
    for save, undo, sites in derivative.logs:
        written = _in_caller(facts, sites)
        if read.isdisjoint(written) and not kinds.is_outside(written):
            needless |= {save, undo}
            unlogged |= sites
    # A checkpoint keeps whole arrays anyway, so one entry each serves a whole segment.
    for position, parameter in enumerate(facts.function.parameters):
        if kinds.Outside(position) in unlogged:
            derivative.forward.insert(0, ir.Assign(None, ir.call("memory.save", parameter)))
            derivative.backward.insert(-1, ir.Assign(None, ir.call("memory.undo")))
    for block in (derivative.forward, derivative.backward):
        for inner in [block, *(b for statement in ir.walk(block) for b in ir.blocks(statement))]:
            inner[:] = [statement for statement in inner if statement not in needless]


def _in_caller(facts: Facts, sites: kinds.Sites) -> kinds.Sites:
    """A segment has one caller, so it is known which of its array arguments may share data."""
    if not facts.is_recomputed or facts.changes_outside:
        return sites
    found = set(sites)
    for position, (kind, origin) in enumerate(zip(facts.arguments, facts.origins, strict=True)):
        if kinds.Outside(position) in sites:
            if getattr(kind, "is_array", False):
                found.discard(kinds.Outside(position))
            found |= {kinds.Outside(None) if isinstance(s, kinds.Outside) else s for s in origin}
    return frozenset(found)


def _exposed_sites(facts: Facts) -> Iterator[kinds.Site]:
    """The arrays that another pullback, a callee's or a step's, may have kept."""
    yield from facts.shared
    for statement in ir.walk(facts.function.body):
        action = facts.actions[statement]
        if action.how in (How.STEP, How.CALL):
            for kind in [action.result, *action.seen.values()]:
                yield from kinds.sites_in(kind)


def _values_read(expr: ir.Expr) -> Iterator[ir.Var]:
    if isinstance(expr, ir.Var):
        yield expr
    elif isinstance(expr, ir.Op) and expr.kind != "like":
        for operand in expr.operands:
            yield from _values_read(operand)
