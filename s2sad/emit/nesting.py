"""Fold temporaries back into the expressions that the user wrote, in the same order."""

from __future__ import annotations

import collections
from collections.abc import Iterable

from s2sad import ir

_MAX_LEAVES = 60  # keeps generated sums of thousands of terms within Python's nesting limit


def nest_expressions(*blocks: ir.Block) -> None:
    statements = [statement for block in blocks for statement in ir.walk(block)]
    nester = _Nester(statements)
    for block in blocks:
        nester.block(block)


class _Nester:
    def __init__(self, statements: Iterable[ir.Statement]) -> None:
        self.uses: collections.Counter[ir.Var] = collections.Counter()
        self.definitions: collections.Counter[ir.Var] = collections.Counter()
        for statement in statements:
            self.uses.update(ir.reads(statement))
            self.definitions.update(ir.defines(statement))

    def block(self, block: ir.Block) -> None:
        done: ir.Block = []
        for statement in block:
            for inner in ir.blocks(statement):
                self.block(inner)
            if type(statement) is ir.If:
                statement = self.as_expression(statement) or statement
            if not isinstance(statement, ir.Loop):
                self.absorb(done, statement)
            elif statement.target is not None:
                entry = [done.pop()] if done and isinstance(done[-1], ir.Move) else []
                self.absorb(done, statement)
                done += entry
            self.drop_unused_name(statement)
            done.append(statement)
        block[:] = done

    def absorb(self, done: ir.Block, statement: ir.Statement) -> None:
        """Take in the statements just before, while each makes the next operand."""
        operands = [var for expr in self.eager_inputs(statement) for var in ir.variables(expr)]
        folded: dict[ir.Expr, ir.Expr] = {}
        while done and isinstance(last := done[-1], ir.Assign) and last.target in operands:
            var = last.target
            assert isinstance(var, ir.Var)
            is_single = self.uses[var] == self.definitions[var] == 1
            if not (is_single and var.is_temp and _is_expression(last.value)):
                break
            del operands[operands.index(var) :]
            folded[var] = last.value
            done.pop()
        if folded:
            ir.rewrite_inputs(statement, lambda e: folded.get(e, e) if isinstance(e, ir.Var) else e)

    def eager_inputs(self, statement: ir.Statement) -> list[ir.Expr]:
        """What is evaluated exactly once, as the statement starts."""
        if isinstance(statement, ir.Loop):
            return [statement.source]
        if isinstance(statement, ir.Store) and isinstance(statement.target, ir.Var):
            return [statement.value]  # the left side of `+=` must stay a name
        inputs = [] if isinstance(statement, ir.Try) else ir.inputs(statement)
        if any(ir.is_op(expr, "function", "format", "is_a") for expr in inputs):
            return []  # older Pythons limit what the field of an f-string may hold
        first = inputs[0] if inputs else None
        return [first.operands[0]] if isinstance(first, ir.Op) and first.kind in _LAZY else inputs

    def as_expression(self, branch: ir.If) -> ir.Assign | None:
        """An `if` that only chooses a temporary's value was `a if c else b`, `and` or `or`."""
        pairs = [
            arm[0].pairs
            for arm in ir.blocks(branch)
            if len(arm) == 1 and isinstance(arm[0], ir.Move)
        ]
        if len(pairs) < 2 or len(pairs[0]) != 1 or len(pairs[1]) != 1:
            return None
        ((var, chosen),), ((same, otherwise),) = pairs
        if var is not same or not var.is_temp or var.adjoint_of is not None:
            return None
        value = ir.Op("choice", (branch.test, chosen, otherwise))
        if branch.test is otherwise or branch.test is chosen:
            kind, other = ("and", chosen) if branch.test is otherwise else ("or", otherwise)
            value = ir.Op(kind, (branch.test, other))
            self.uses.subtract(ir.variables(branch.test))
        self.definitions[var] -= 1
        return ir.Assign(var, value, branch.span)

    def drop_unused_name(self, statement: ir.Statement) -> None:
        match statement:
            case ir.Assign(ir.Var(is_temp=True) as var, value) if not self.uses[var]:
                statement.target = None if _is_expression(value) else var


_LAZY = ("choice", "and", "or")


def _is_expression(value: ir.Expr) -> bool:
    is_statement = ir.is_op(value, "import") or (
        isinstance(value, ir.Op) and value.kind == "function" and hasattr(value.detail, "name")
    )
    return not is_statement and sum(1 for _ in ir.leaves(value)) < _MAX_LEAVES
