"""Find where a pullback can meet an infinite cotangent, as it does before `sqrt` at zero.

A factor of zero must stop such a cotangent, which takes a mask. Two common roots need none: that
of a positive value, and that of a sum of squares, which is a norm and so is flat at its kink.
"""

from __future__ import annotations

import collections

from s2sad import ir
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.kinds import Sites

_TOTALS = ("numpy.sum", "numpy.mean")
_PRODUCTS = ("numpy.matmul", "numpy.dot", "numpy.vdot", "numpy.inner", "numpy.vecdot")
_SQUARES = ("numpy.square", "s2sad_rules.abs2")
_ONLY_NEAR_POLES = ("numpy.reciprocal", "numpy.arctan2", "numpy.angle")


class Squares:
    """Recognises sums of squares among the values of a function."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.makers = {
            statement.target: statement
            for statement in ir.walk(facts.function.body)
            if isinstance(statement, ir.Assign) and statement in facts.actions
        }

    def under_root(self, action: Action) -> list[ir.Assign] | None:
        """If this takes the root of a sum of squares, the statements that make the sum."""
        name = _name(action)
        is_root = name == "numpy.sqrt" or (name == "numpy.power" and _literal(action, 1) == 0.5)
        return self._sum(action.args[0]) if is_root and action.how is How.ELEMENTWISE else None

    def is_positive(self, value: ir.Expr) -> bool:
        if (action := self._maker(value)) is None or _name(action) != "numpy.add":
            return False
        return any(
            (_literal(action, position) or 0) > 0 and self._sum(action.args[1 - position])
            for position in (0, 1)
        )

    def _maker(self, value: ir.Expr) -> Action | None:
        """What made the value, unless something may have written to it since."""
        maker = self.makers.get(value)
        sites: Sites = getattr(self.facts.kinds.get(value), "sites", frozenset())
        is_intact = maker is not None and sites.isdisjoint(self.facts.activated)
        return self.facts.actions[maker] if maker and is_intact else None

    def _sum(self, value: ir.Expr) -> list[ir.Assign] | None:
        if (action := self._maker(value)) is None:
            return None
        terms = [] if squared(action) else _terms(action)
        found = [self._sum(term) for term in terms or ()]
        if terms is None or None in found:
            return None
        return [*(statement for part in found for statement in part or ()), self.makers[value]]


def squared(action: Action) -> ir.Expr | None:
    """The operand, if this is its square or its inner product with itself."""
    name, args = _name(action), action.args
    if name == "numpy.einsum" and len(args) == 3 and args[1] is args[2]:
        subscripts = str(getattr(action.seen.get(args[0]), "value", "")).partition("->")[0]
        first, _, second = subscripts.replace(" ", "").partition(",")
        return args[1] if first == second != "" else None
    is_twice = len(args) == 2 and args[0] is args[1]
    is_vector = is_twice and getattr(action.seen.get(args[0]), "rank", None) == 1
    is_product = (is_twice and name == "numpy.multiply") or (is_vector and name in _PRODUCTS)
    is_power = name == "numpy.power" and _literal(action, 1) == 2
    return args[0] if is_product or is_power or name in _SQUARES else None


def _terms(action: Action) -> list[ir.Expr] | None:
    """The operands that must be sums of squares for the result to be one."""
    name = _name(action)
    if name == "numpy.add":
        return list(action.args)
    if name == "numpy.divide" or (name in _TOTALS and action.kwargs.keys() <= {"axis", "keepdims"}):
        return action.args[:1]
    varying = [arg for arg in action.args if action.varies(arg)]
    return varying if name == "numpy.multiply" and len(varying) == 1 else None


def _name(action: Action) -> str:
    return getattr(action.rule, "name", "") if action.args else ""


def _literal(action: Action, position: int) -> float | None:
    value = getattr(action.seen.get(action.args[position]), "value", None)
    return value if isinstance(value, int | float) else None


def with_infinite_cotangents(facts: Facts, squares: Squares) -> set[ir.Expr]:
    """The values that go, in the same pass of any loop, into an infinite slope."""
    sources: dict[ir.Expr, list[ir.Expr]] = collections.defaultdict(list)
    waiting: list[ir.Expr] = []
    statements = list(ir.walk(facts.function.body))
    carrying = {s.body[-1] for s in statements if isinstance(s, ir.Loop) and s.body}
    for statement in statements:
        action = facts.actions[statement]
        if isinstance(statement, ir.Assign):
            for var in ir.defines(statement):
                sources[var] += filter(action.varies, ir.reads(statement))
            waiting += _steep_operands(action, squares, {facts})
        elif isinstance(statement, ir.Move) and statement not in carrying:
            for var, source in statement.pairs:
                sources[var].append(source)
    found: set[ir.Expr] = set()
    while waiting:
        if (value := waiting.pop()) not in found:
            found.add(value)
            waiting += sources[value]
    return found


def _steep_operands(action: Action, squares: Squares, callers: set[Facts]) -> list[ir.Expr]:
    if (callee := action.callee) and callee not in callers:
        callers.add(callee)
        inner = Squares(callee)
        is_steep = any(_steep_operands(one, inner, callers) for one in callee.actions.values())
        return action.args if is_steep else []
    name = _name(action)
    if action.how is not How.ELEMENTWISE or not action.rule.singular:
        return []
    if name in _ONLY_NEAR_POLES or name.startswith("s2sad_rules"):
        return []
    if name == "numpy.power" and not 0 < (_literal(action, 1) or 0.5) < 1:
        return []
    if squares.under_root(action) or squares.is_positive(action.args[0]):
        return []
    operands = action.args[:1] if name == "numpy.power" else action.args
    return [operand for operand in operands if action.varies(operand)]
