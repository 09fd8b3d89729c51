"""Write into a function the steps by which a second derivative picks the side of each kink.

It expects every other simplification to be done. `s2sad_rules.runtime.follow.kinks` says why:

    y = abs(x)   ->   exact = abs(x)
                      y = with_slope(exact, abs(<x's tangent>)) if exact == 0 else exact
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from s2sad import ir
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.comparisons import SIDE
from s2sad.analysis.kinds import Numeric
from s2sad.analysis.steepness import Squares, squared
from s2sad_rules.runtime.follow import kinks

_STATIC = (How.ELEMENTWISE, How.PRIMITIVE)


def pick_sides(facts: Facts, is_forward_mode: bool) -> bool:
    """Returns whether anything changed."""
    writer = _Writer(facts, is_forward_mode)
    has_changed = False
    for block in ir.all_blocks(facts.function.body):
        rewritten = [new for statement in block for new in writer.sided(statement)]
        has_changed |= rewritten != block
        block[:] = rewritten
    return has_changed


class _Writer:
    def __init__(self, facts: Facts, is_forward_mode: bool) -> None:
        self.facts, self.is_forward_mode = facts, is_forward_mode
        self.squares = Squares(facts)
        self.block: ir.Block = []
        self.span: ir.Span | None = None

    def step(self, name: str, /, *args: Any, **kwargs: Any) -> ir.Var:
        operands = map(_as_expr, args)
        if name.startswith("operator."):
            return self.computed(ir.operator(name.removeprefix("operator."), *operands))
        return self.computed(
            ir.call(name, *operands, **{k: _as_expr(v) for k, v in kwargs.items()})
        )

    def computed(self, value: ir.Expr) -> ir.Var:
        self.block.append(ir.Assign(var := ir.Var(SIDE), value, self.span, is_removable=True))
        return var

    def sided(self, statement: ir.Statement) -> ir.Block:
        action = self.facts.actions[statement]
        if not isinstance(statement, ir.Assign) or action.how not in _STATIC:
            return [statement]
        var, terms = statement.target, self.squares.under_root(action)
        operands = _operands(action)
        if not isinstance(var, ir.Var) or _is_side(var) or not (terms or operands):
            return [statement]
        exact = ir.Var(SIDE)
        self.block, self.span = [replace(statement, target=exact)], statement.span
        if terms:
            tied = self.step("operator.eq", exact, 0)
            return self._branch(var, exact, tied, lambda: self._root(action, terms, exact, tied))
        name = action.rule.name
        level = kinks.level_of(self.step, name, exact, action.args, action.kwargs)
        kink = kinks.Kink(name, operands, exact, level)
        tied = kinks.ties(self.step, kink)

        def again(others: list[ir.Expr]) -> ir.Expr:
            return self.computed(_with(statement.value, dict(zip(operands, others, strict=True))))

        return self._branch(
            var, exact, tied, lambda: kinks.on_the_tangents_side(self.step, kink, tied, again)
        )

    def _branch(
        self, var: ir.Var, exact: ir.Var, tied: ir.Var, at_kink: Callable[[], ir.Var]
    ) -> ir.Block:
        is_array = getattr(self.facts.kinds[var], "may_be_array", False)
        test = self.step("xp.any", tied) if is_array else tied
        before, self.block = self.block, []
        if not self.is_forward_mode:
            self.block.append(ir.Assign(None, ir.call("rules.note_kink"), self.span))
        sided = at_kink()
        arm = [*self.block, ir.Move([(var, sided)], self.span)]
        return [*before, ir.If(test, arm, [ir.Move([(var, exact)], self.span)], self.span)]

    def _root(self, root: Action, terms: list[ir.Assign], exact: ir.Var, tied: ir.Var) -> ir.Var:
        """The root of a sum of squares is a norm of what is squared."""
        moved: dict[Any, ir.Expr] = {}
        for term in terms:
            leaf = squared(self.facts.actions[term])
            inputs = {leaf: kinks.at_tangent(self.step, leaf)} if leaf else moved
            moved[term.target] = self.computed(_with(term.value, inputs))
        total = moved[root.args[0]]
        nonzero = self.step("xp.where", self.step("operator.eq", total, 0), 1, total)
        sided = self.step("xp.sqrt", self.step("xp.where", tied, nonzero, root.args[0]))
        return self.step("rules.with_slope", exact, sided)


def _is_side(var: ir.Var) -> bool:
    """Has this pass made it? It is then not to be rewritten again."""
    return var.is_temp and var.hint == SIDE


def _operands(action: Action) -> list[ir.Expr]:
    """Those of a function with a kink; none for any other."""
    name = action.rule.name
    if name not in kinks.KINKED or getattr(action.result, "may_be_complex", True):
        return []
    given = action.args[: kinks.operand_count(name, action.args, action.kwargs)]
    if name not in kinks.MAGNITUDES and any(isinstance(arg, ir.Op) for arg in given):
        return []
    leaves = dict.fromkeys(ir.all_leaves(given))
    found = [leaf for leaf in leaves if isinstance(action.seen.get(leaf), Numeric)]
    return found if name not in kinks.CHOICES or len(found) > 1 else []


def _with(value: ir.Expr, replacements: Mapping[Any, ir.Expr]) -> ir.Expr:
    return ir.rewrite(value, lambda e: e if isinstance(e, ir.Op) else replacements.get(e, e))


def _as_expr(value: Any) -> ir.Expr:
    return ir.Literal(value) if isinstance(value, int | float) else value
