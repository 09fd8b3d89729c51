"""Compute once what the partials of one source line would each compute again.

d_y / hypot(x, y) / hypot(x, y)   ->   hypot = xp.hypot(x, y); d_y / hypot / hypot
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Hashable, Iterator

from s2sad import ir


def name_repeats(backward: ir.Block) -> None:
    for block in ir.all_blocks(backward):
        runs = itertools.groupby(block, lambda s: _is_arithmetic(s) and s.span)
        block[:] = [new for span, run in runs for new in (_shared(list(run)) if span else run)]


def _is_arithmetic(statement: ir.Statement) -> bool:
    """Does it leave the forward pass's values as they are, and evaluate all of itself?"""
    is_pure = isinstance(statement, ir.Assign) and statement.is_removable
    parts = (part for expr in ir.inputs(statement) for part in _parts(expr))
    return (is_pure or isinstance(statement, ir.Store)) and all(p.kind != "choice" for p in parts)


def _shared(run: ir.Block) -> ir.Block:
    calls = [p for s in run for expr in ir.inputs(s) for p in _parts(expr) if _is_partial(p)]
    counts = collections.Counter(map(_key, calls))
    repeated = [call for call in calls if counts[_key(call)] > 1]
    if not repeated:
        return run
    largest = max(repeated, key=ir.size)
    key, callee = _key(largest), largest.operands[0]
    assert isinstance(callee, ir.Helper)
    var = ir.Var(callee.name.rpartition(".")[2].replace("where", "divisor"), is_temp=False)
    for statement in run:
        ir.rewrite_inputs(statement, lambda e: var if _is_partial(e) and _key(e) == key else e)
    first = next(i for i, statement in enumerate(run) if var in ir.reads(statement))
    run.insert(first, ir.Assign(var, largest, run[first].span, is_removable=True))
    return _shared(run)


def _parts(expr: ir.Expr) -> Iterator[ir.Op]:
    if isinstance(expr, ir.Op):
        yield expr
        for operand in expr.operands:
            yield from _parts(operand)


def _is_partial(expr: ir.Expr) -> bool:
    """Is it a call to an array function that reads no cotangent?"""
    callee = expr.operands[0] if isinstance(expr, ir.Op) and expr.kind == "call" else None
    if not (isinstance(callee, ir.Helper) and callee.name.startswith("xp.")):
        return False
    return not any(
        getattr(leaf, "adjoint_of", None) or leaf == ir.Helper("memory") for leaf in ir.leaves(expr)
    )


def _key(expr: ir.Expr) -> Hashable:
    if isinstance(expr, ir.Op):
        return expr.kind, expr.detail, *map(_key, expr.operands)
    return repr(expr.value) if isinstance(expr, ir.Literal) else expr
