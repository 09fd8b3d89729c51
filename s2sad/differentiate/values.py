"""The forward pass's values as a pullback sees them, and which it computes again."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.kinds import Numeric
from s2sad.analysis.numerics import turns_complex
from s2sad.analysis.steepness import Squares, with_infinite_cotangents
from s2sad.differentiate.shapes import Shapes
from s2sad.differentiate.symbols import Symbol, apply, combine, expr_of

_MAX_CHEAP_SIZE, _MAX_CHEAP_SUM = 4, 3  # names in an item of an array, and in arithmetic
_ARITHMETIC = ("add", "sub", "mul", "truediv", "neg")


class Values:
    def __init__(self, facts: Facts, *, recomputes: bool = True) -> None:
        self.facts = facts
        self.shapes = Shapes(facts)
        self.squares = Squares(facts)
        self.steep = with_infinite_cotangents(facts, self.squares)
        self._cheap: dict[ir.Expr, ir.Expr] = {}
        for statement in ir.walk(facts.function.body) if recomputes else ():
            var, action = getattr(statement, "target", None), facts.actions[statement]
            is_number = isinstance(var, ir.Var) and isinstance(facts.kinds.get(var), Numeric)
            if isinstance(statement, ir.Assign) and isinstance(var, ir.Var) and is_number:
                self._note(var, statement.value, action)

    def _note(self, var: ir.Var, value: ir.Expr, action: Action) -> None:
        if var.is_temp and action.how is not How.STEP and self._is_cheap(var, value, action):
            again = self.saved(value)
            if ir.size(again) <= (_MAX_CHEAP_SIZE if action.rule is None else _MAX_CHEAP_SUM):
                self._cheap[var] = again

    def _is_cheap(self, var: ir.Var, value: ir.Expr, action: Action) -> bool:
        kind = self.kind(var)
        if isinstance(value, ir.Op) and value.kind == "index":
            array = action.seen[value.operands[0]]
            is_element = isinstance(array, Numeric) and not kind.may_be_array
            return action.is_view or (is_element and self._is_never_written(array))
        is_integer = kind.fields == {"i"} and all(map(kinds.is_python_number, action.seen.values()))
        if not isinstance(value, ir.Op) or value.kind != "operator":
            return False
        is_scalar = value.detail in _ARITHMETIC and all(map(_is_host_scalar, action.seen.values()))
        return is_integer or is_scalar or kind.value is not None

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

    def shaped_like(self, leaf: ir.Expr) -> ir.Expr:
        return ir.like(self.saved(self.shapes.earliest(leaf)))

    def typed_like(self, leaf: ir.Expr) -> ir.Expr:
        """A value that has this one's shape and field, though perhaps not its precision."""
        first = self.shapes.earliest(leaf)
        kind, other = self.kind(leaf), self.kind(first)
        is_same = len(kind.fields) == 1 and (kind.fields, kind.forms) == (other.fields, other.forms)
        return ir.like(self.saved(first if is_same and kind.homes == other.homes else leaf))

    def address(self, leaf: ir.Expr) -> ir.Expr:
        """An operand of which only the place in memory will be read."""
        return ir.Op("like", (self.saved(leaf),), "address")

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

    def rule_operands(self, action: Action, out: Symbol) -> list[Any]:
        """What an elementwise rule is run on. It sees a literal exponent as a number."""
        operands = [self.symbol(arg) for arg in action.args]
        exponent = getattr(action.seen[action.args[-1]], "value", None)
        if action.rule.name == "numpy.power" and exponent:
            operands[1] = exponent
        given = (action.seen[arg] for arg in action.args)
        if action.rule.name == "numpy.power" and turns_complex(action, given):
            base = Symbol(expr_of(operands[0]), self.shapes(action.args[0]), True, is_python=True)
            is_enough = exponent or not action.varies(action.args[0])
            operands[0] = base if is_enough else base - apply("xp.zeros_like", out)
        return operands

    def combined(self, operator: str, array: ir.Expr, operand: ir.Expr) -> Symbol:
        """The result of `array <operator>= operand`, from the array's old contents."""
        out = combine(operator, self.symbol(array), self.symbol(operand))
        return replace(out, divides=None)  # type: ignore[no-any-return]


def _is_host_scalar(kind: kinds.Kind) -> bool:
    return kinds.is_scalar(kind) and not kinds.has_device(kind)
