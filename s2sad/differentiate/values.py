"""The forward pass's values as a pullback sees them: their shapes, and which to compute again."""

from __future__ import annotations

from typing import Any

from s2sad import ir
from s2sad.analysis.actions import Facts, How
from s2sad.analysis.kinds import Numeric
from s2sad.differentiate.symbols import Symbol
from s2sad_rules.forms import Elementwise


class Values:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._shapes: dict[ir.Expr, frozenset[ir.Expr]] = {}
        self._cheap: dict[ir.Expr, ir.Expr] = {}
        for statement in ir.walk(facts.function.body):
            if isinstance(statement, ir.Assign) and isinstance(statement.target, ir.Var):
                self._note(statement.target, statement)

    def _note(self, var: ir.Var, statement: ir.Assign) -> None:
        action, kind = self.facts.actions[statement], self.facts.kinds.get(var)
        if not isinstance(kind, Numeric) or action.how is How.STEP:
            return
        are_numbers = all(isinstance(action.seen.get(arg), Numeric) for arg in action.args)
        if isinstance(action.rule, Elementwise) and are_numbers and kind.may_be_array:
            self._shapes[var] = frozenset().union(*map(self.shapes, action.args))
        is_integer = kind.fields == {"i"} and all(map(_is_python, action.seen.values()))
        is_arithmetic = ir.is_op(statement.value, "operator") and (
            is_integer or kind.value is not None
        )
        if var.is_temp and (
            is_arithmetic or (action.is_view and ir.is_op(statement.value, "index"))
        ):
            again = self.saved(statement.value)
            if sum(1 for _ in ir.leaves(again)) <= _MAX_CHEAP:
                self._cheap[var] = again

    def kind(self, leaf: ir.Expr) -> Numeric:
        kind = self.facts.kinds[leaf]
        assert isinstance(kind, Numeric)
        return kind

    def saved(self, expr: ir.Expr) -> ir.Expr:
        """How the pullback reads an operand: `i - 1` and `x[1:]` are quicker redone than kept."""
        return ir.rewrite(expr, lambda e: self._cheap.get(e, e) if isinstance(e, ir.Var) else e)

    def like(self, leaf: ir.Expr) -> ir.Expr:
        return ir.like(self.saved(leaf))

    def shapes(self, leaf: ir.Expr) -> frozenset[ir.Expr]:
        """The values whose shapes broadcast to this one's. Sizes are unknown, but often shared."""
        if isinstance(leaf, ir.Literal) or self.kind(leaf).rank == 0:
            return frozenset()
        return self._shapes.get(leaf) or frozenset([leaf])

    def shaped_like(self, leaf: ir.Expr) -> ir.Expr:
        """The earliest value with this one's shape, which spares keeping a temporary for it."""
        shapes = self.shapes(leaf)
        return self.like(next(iter(shapes)) if len(shapes) == 1 else leaf)

    def symbol(self, leaf: ir.Expr) -> Any:
        if isinstance(leaf, ir.Literal):
            return leaf.value
        kind = self.kind(leaf)
        return Symbol(
            self.saved(leaf),
            self.shapes(leaf),
            kind.may_be_complex,
            is_python="python" in kind.forms,
            is_boolean=kind.fields == {"b"},
        )


_MAX_CHEAP = 12


def _is_python(kind: object) -> bool:
    return isinstance(kind, Numeric) and kind.forms == {"python"}
