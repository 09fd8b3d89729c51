"""The forward pass's values as a pullback sees them: their shapes, and which to compute again."""

from __future__ import annotations

import collections
from dataclasses import replace
from typing import Any

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.kinds import Numeric
from s2sad.analysis.storage import is_local
from s2sad.differentiate.symbols import Symbol, combine
from s2sad_rules.forms import Elementwise

_MAX_CHEAP_SIZE = 4
_SUMS = ("numpy.add", "numpy.subtract", "numpy.negative")


class Values:
    def __init__(self, facts: Facts, *, recomputes: bool = True) -> None:
        self.facts, self._recomputes = facts, recomputes
        self._shapes: dict[ir.Expr, frozenset[ir.Expr]] = {}
        self._cheap: dict[ir.Expr, ir.Expr] = {}
        # Temporary sums, which hand a broadcast cotangent on to their terms as it is.
        self.relays: set[ir.Expr] = set()
        statements = list(ir.walk(facts.function.body))
        uses = collections.Counter(var for statement in statements for var in ir.reads(statement))
        for statement in statements:
            var, action = getattr(statement, "target", None), facts.actions[statement]
            is_number = isinstance(var, ir.Var) and isinstance(facts.kinds.get(var), Numeric)
            if isinstance(statement, ir.Assign) and isinstance(var, ir.Var) and is_number:
                self._note(var, statement.value, action, uses[var])

    def _note(self, var: ir.Var, value: ir.Expr, action: Action, uses: int) -> None:
        if action.how is How.STEP:
            return
        are_numbers = all(isinstance(action.seen.get(arg), Numeric) for arg in action.args)
        if isinstance(action.rule, Elementwise) and are_numbers and self.kind(var).may_be_array:
            self._shapes[var] = frozenset().union(*map(self.shapes, action.args))
            is_relay = action.how is How.ELEMENTWISE and action.rule.name in _SUMS
            if is_relay and var.is_temp and uses == 1 and is_local(self.facts, var):
                self.relays.add(var)
        if self._recomputes and var.is_temp and self._is_cheap(var, value, action):
            again = self.saved(value)
            if ir.size(again) <= _MAX_CHEAP_SIZE:
                self._cheap[var] = again

    def _is_cheap(self, var: ir.Var, value: ir.Expr, action: Action) -> bool:
        kind = self.kind(var)
        if isinstance(value, ir.Op) and value.kind == "index":
            array = action.seen[value.operands[0]]
            is_element = isinstance(array, Numeric) and not kind.may_be_array
            return action.is_view or (is_element and self._is_never_written(array))
        is_integer = kind.fields == {"i"} and all(map(_is_python, action.seen.values()))
        return ir.is_op(value, "operator") and (is_integer or kind.value is not None)

    def _is_never_written(self, array: kinds.Kind) -> bool:
        sites, written = kinds.sites_in(array), frozenset(self.facts.activated)
        may_alias = kinds.is_outside(sites) and kinds.is_outside(written)
        return sites.isdisjoint(written) and not may_alias and not self.facts.changes_outside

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
            is_finite=not kind.may_vary or (kind.value is not None and kind.value * 0 == 0),
        )

    def rule_operands(self, action: Action) -> list[Any]:
        """What an elementwise rule is run on. It sees a literal exponent as a number."""
        operands = [self.symbol(arg) for arg in action.args]
        exponent = getattr(action.seen[action.args[-1]], "value", None)
        if action.rule.name == "numpy.power" and exponent:
            operands[1] = exponent
        return operands

    def combined(self, operator: str, array: ir.Expr, operand: ir.Expr) -> Symbol:
        """The result of `array <operator>= operand`, from the array's old contents."""
        out = combine(operator, self.symbol(array), self.symbol(operand))
        return replace(out, divides=None)  # type: ignore[no-any-return]


def _is_python(kind: object) -> bool:
    return isinstance(kind, Numeric) and kind.forms == {"python"}
