"""Give each test that may run an object's own code a call of its own, which can be a step.

if basket: ...   ->   condition = bool(basket); if condition: ...
"""

from __future__ import annotations

from s2sad import ir
from s2sad.analysis.actions import Facts


def spell_out_tests(facts: Facts) -> bool:
    """Returns whether there was one."""
    count = 0
    for block in ir.all_blocks(facts.function.body):
        for statement in list(block):
            if statement in facts.actions and facts.actions[statement].is_opaque:
                count += _spell_out(block, statement)
    return count > 0


def _spell_out(block: ir.Block, statement: ir.Statement) -> bool:
    match statement:
        case ir.If(test):
            statement.test = _asked_first(block, statement, ir.call("bool", test), "condition")
        case ir.Assign(_, ir.Op("operator", operands, "in" | "not in" as name)):
            statement.value = ir.call("operator.contains", *operands[::-1])
            if name == "not in":
                found = _asked_first(block, statement, statement.value, "is_found")
                statement.value = ir.operator("not_", found)
        case _:
            return False
    return True


def _asked_first(block: ir.Block, statement: ir.Statement, value: ir.Expr, hint: str) -> ir.Var:
    block.insert(block.index(statement), ir.Assign(answer := ir.Var(hint), value, statement.span))
    return answer
