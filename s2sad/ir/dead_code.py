"""Remove what nothing reads and that has no effect, and copies that join nothing."""

from __future__ import annotations

import collections

from s2sad import ir


def remove_dead_code(*blocks: ir.Block) -> None:
    """The blocks are considered together, as a function and its pullback must be."""
    needs: dict[ir.Var, list[ir.Var]] = collections.defaultdict(list)
    waiting: list[ir.Var] = []
    for statement in (statement for block in blocks for statement in ir.walk(block)):
        if isinstance(statement, ir.Move):
            for target, source in statement.pairs:
                needs[target] += ir.variables(source)
        elif (updated := _updated(statement)) is not None:
            needs[updated] += ir.reads(statement)
        elif isinstance(statement, ir.Assign) and statement.is_removable:
            for target in ir.defines(statement):
                needs[target] += ir.reads(statement)
        else:
            waiting += ir.reads(statement)
    live: set[ir.Var] = set()
    while waiting:
        if (var := waiting.pop()) not in live:
            live.add(var)
            waiting += needs[var]
    for block in blocks:
        _sweep(block, live)


def _updated(statement: ir.Statement) -> ir.Var | None:
    """The adjoint variable that a store changes, which is all that the store is for."""
    if not isinstance(statement, ir.Store):
        return None
    target = statement.target
    root = target.operands[0] if isinstance(target, ir.Op) and target.kind == "index" else target
    is_own = isinstance(root, ir.Var) and root.adjoint_of is not None and not root.is_shared
    return root if is_own and isinstance(root, ir.Var) else None


def _sweep(block: ir.Block, live: set[ir.Var]) -> None:
    kept: ir.Block = []
    for statement in block:
        for inner in ir.blocks(statement):
            _sweep(inner, live)
        if isinstance(statement, ir.Move):
            statement.pairs = [(t, s) for t, s in statement.pairs if t in live and s is not t]
            is_needed = bool(statement.pairs)
        elif isinstance(statement, ir.Assign) and statement.is_removable:
            is_needed = not live.isdisjoint(ir.defines(statement))
        elif isinstance(statement, ir.If | ir.Loop) and statement.is_removable:
            is_needed = any(ir.blocks(statement))
        else:
            is_needed = _updated(statement) in live or _updated(statement) is None
        if is_needed:
            kept.append(statement)
    block[:] = kept


def remove_trivial_joins(block: ir.Block) -> None:
    """A loop variable that is only ever given one other value is that value."""
    while True:
        sources: dict[ir.Var, set[ir.Expr]] = collections.defaultdict(set)
        counts: collections.Counter[ir.Var] = collections.Counter()
        moves = [statement for statement in ir.walk(block) if isinstance(statement, ir.Move)]
        for target, source in (pair for move in moves for pair in move.pairs):
            sources[target].update({source} - {target})
            counts[target] += 1
        # With a single move, the other branch raises, and the source is local to this one.
        trivial = {t: s.pop() for t, s in sources.items() if len(s) == 1 and counts[t] > 1}
        trivial = {target: source for target, source in trivial.items() if source not in trivial}
        if not trivial:
            return
        for move in moves:
            move.pairs = [pair for pair in move.pairs if pair[0] not in trivial]
        ir.substitute(block, trivial)
