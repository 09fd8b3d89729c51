"""Find values that cannot be NaN or infinite unless the result is.

A zero cotangent must give zero even against a partial that is not finite, which takes a mask. Most
partials are finite wherever their operation's result is, so for these values it can be left out.
"""

from __future__ import annotations

from s2sad import ir
from s2sad.analysis.actions import Action, Facts, How


def visible_statements(facts: Facts, result_is_visible: bool) -> set[ir.Statement]:
    """The statements whose result, if not finite, is sure to make the function's so too.

    The caller of an entry point may give zeros for some entries of its result.
    """
    end = facts.function.body[-1]
    seeded = facts.actions[end].args
    is_scalar = len(seeded) == 1 and getattr(facts.kinds.get(seeded[0]), "rank", None) == 0
    is_whole = is_scalar or (not facts.is_entry and facts.summary.seeds == (None,))
    search = _Search(facts)
    search.block(facts.function.body[:-1], set(seeded) if result_is_visible and is_whole else set())
    return search.found


class _Search:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.found: set[ir.Statement] = set()
        self.in_loops: dict[ir.Loop, set[ir.Expr]] = {}

    def block(self, block: ir.Block, visible: set[ir.Expr]) -> set[ir.Expr]:
        """Given what is visible after a block, what is before it."""
        visible = set(visible)
        for statement in reversed(block):
            match statement:
                case ir.Assign(target=ir.Var() as var) if var in visible:
                    self.found.add(statement)
                    visible.remove(var)
                    visible.update(self.passing_nan(self.facts.actions[statement]))
                case ir.Assign():
                    self.found.discard(statement)
                case ir.Move(pairs):
                    sources = [source for target, source in pairs if target in visible]
                    visible = visible.difference(ir.defines(statement)).union(self.intact(sources))
                case ir.If(_, body, orelse):
                    arms = [(self.block(arm, visible), ir.raises(arm)) for arm in (body, orelse)]
                    finishing = [before for before, raises in arms if not raises]
                    visible = set.intersection(*finishing) if finishing else set()
                case ir.Loop():
                    visible = self.loop(statement, visible)
                case ir.With(body=body):
                    visible = self.block(body, visible)
        return visible

    def loop(self, loop: ir.Loop, after: set[ir.Expr]) -> set[ir.Expr]:
        visible = after & self.in_loops.get(loop, after)
        while (narrower := visible & self.block(loop.body, visible)) != visible:
            visible = narrower
        self.in_loops[loop] = visible
        return visible

    def passing_nan(self, action: Action) -> list[ir.Expr]:
        """The operands whose NaN or infinity would show in the result."""
        operands: list[ir.Expr] = []
        if action.how is How.ELEMENTWISE:
            positions = (0,) if is_plain_power(action) else action.rule.passes_nan_from
            operands = [action.args[position] for position in positions]
        elif action.how is How.GATHER or (action.how is How.PRIMITIVE and action.rule.passes_nan):
            is_whole = not {"where", "dtype"} & action.kwargs.keys()
            count = 2 if action.rule.name == "numpy.matmul" else 1
            operands = [leaf for arg in action.args[:count] for leaf in ir.leaves(arg) if is_whole]
        return self.intact(operands)

    def intact(self, operands: list[ir.Expr]) -> list[ir.Expr]:
        """Those that still hold what they were made with."""
        written = self.facts.resident | self.facts.buffers
        return [leaf for leaf in operands if isinstance(leaf, ir.Var) and leaf not in written]


def is_plain_power(action: Action) -> bool:
    """`x**p` for a literal `p >= 1`, whose slope is finite wherever it is."""
    if getattr(action.rule, "name", None) != "numpy.power":
        return False
    exponent = getattr(action.seen.get(action.args[1]), "value", None)
    return isinstance(exponent, int | float) and 1 <= exponent < float("inf")
