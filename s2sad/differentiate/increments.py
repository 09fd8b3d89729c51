"""Find `a[index] += v`, which lowering has taken apart into a read, a sum and a write.

Put back together it leaves the adjoint of `a` alone, so its reverse is one read.
"""

from __future__ import annotations

import collections
from dataclasses import dataclass

from s2sad import ir
from s2sad.analysis.actions import Facts, How
from s2sad.analysis.kinds import INEXACT, Numeric
from s2sad.analysis.numerics import is_basic_index
from s2sad.analysis.storage import is_local


@dataclass(frozen=True)
class Increment:
    read: ir.Assign
    total: ir.Assign
    operator: str  # "add" or "sub"
    operand: ir.Expr


def find_increments(facts: Facts) -> dict[ir.Statement, Increment]:
    body = facts.function.body
    uses = collections.Counter(ir.all_reads(body))
    found: dict[ir.Statement, Increment] = {}
    for block in ir.all_blocks(body):
        makers: dict[ir.Expr | None, ir.Assign] = {}  # of temporaries, since the last write
        for statement in block:
            action = facts.actions[statement]
            is_write = isinstance(statement, ir.Store) and action.how is How.WRITE
            if is_write and (increment := _increment(facts, statement, makers)):
                found[statement] = increment
            if not isinstance(statement, ir.Assign) or action.writes or action.is_opaque:
                makers.clear()
            elif isinstance(var := statement.target, ir.Var) and uses[var] == 1:
                makers.update({var: statement} if var.is_temp and is_local(facts, var) else {})
    return found


def _increment(
    facts: Facts, store: ir.Statement, makers: dict[ir.Expr | None, ir.Assign]
) -> Increment | None:
    assert isinstance(store, ir.Store)
    action, total = facts.actions[store], makers.get(store.value)
    if store.operator or not total or not isinstance(op := total.value, ir.Op):
        return None
    if op.kind != "operator" or op.detail not in ("add", "sub"):
        return None
    read, summed = makers.get(op.operands[0]), facts.actions[total]
    if not read or read.value != store.target or facts.actions[read].how is not How.READ:
        return None
    array, added = action.seen[action.args[0]], summed.seen.get(op.operands[1])
    if not (isinstance(array, Numeric) and isinstance(added, Numeric)):
        return None
    fits = array.fields <= INEXACT and (array.fields == {"c"} or not added.may_be_complex)
    is_static = summed.how is How.ELEMENTWISE and is_basic_index(action, action.args[1])
    return (
        Increment(read, total, op.detail, op.operands[1])
        if fits and is_static and total.was_in_place
        else None
    )
