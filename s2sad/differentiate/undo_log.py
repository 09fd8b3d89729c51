"""Stop logging writes to arrays whose old contents no pullback can read."""

from __future__ import annotations

import math
from collections.abc import Iterator

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Facts, How
from s2sad.differentiate.derivative import Derivative


def drop_needless_logs(derivative: Derivative) -> None:
    facts = derivative.facts
    # For each array, the last step of the pullback that reads it.
    last_reads: dict[kinds.Site, float] = {}
    starts: dict[ir.Statement, int] = {}  # in a loop, an undo comes before all of the next pass
    for position, (statement, outermost) in enumerate(_steps(derivative.backward)):
        starts[statement] = starts.get(outermost, position)
        for var in (var for expr in ir.inputs(statement) for var in _values_read(expr)):
            sites = kinds.sites_in(facts.kinds.get(var, kinds.NOTHING))
            last_reads.update(dict.fromkeys(_in_caller(facts, sites), position))
    last_reads.update(dict.fromkeys(_in_caller(facts, frozenset(_exposed_sites(facts))), math.inf))
    needless: set[ir.Statement] = set()
    unlogged: set[kinds.Site] = set()
    for save, undo, sites in derivative.logs:
        written = _in_caller(facts, sites)
        is_read_later = any(last_reads.get(site, -1) >= starts.get(undo, 0) for site in written)
        if not is_read_later and not kinds.is_outside(written):
            needless |= {save, undo}
            unlogged |= sites
    # A checkpoint keeps whole arrays anyway, so one entry each serves a whole segment.
    for position, parameter in enumerate(facts.function.parameters):
        if kinds.Outside(position) in unlogged:
            derivative.forward.insert(0, ir.Assign(None, ir.call("memory.save", parameter)))
            derivative.backward.insert(-1, ir.Assign(None, ir.call("memory.undo")))
    for block in (derivative.forward, derivative.backward):
        ir.remove(block, needless)


def _steps(
    block: ir.Block, loop: ir.Statement | None = None
) -> Iterator[tuple[ir.Statement, ir.Statement]]:
    """Each statement, with the outermost loop around it, or else itself."""
    for statement in block:
        yield statement, loop or statement
        for inner in ir.blocks(statement):
            yield from _steps(
                inner, loop or (statement if isinstance(statement, ir.Loop) else None)
            )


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
