"""Differentiate the square of a magnitude as the smooth function that it is.

Taken step by step, `abs(z)**2` has a kink at zero, and its second derivative there would be lost.
"""

from __future__ import annotations

from s2sad import ir
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.kinds import Numeric

_NORMS = ("numpy.linalg.norm", "numpy.linalg.vector_norm", "scipy.linalg.norm")
_KEEPS_VALUE = ir.Helper("rules.with_slope")


def smooth_squares(facts: Facts, may_round: bool) -> bool:
    """Returns whether anything changed. Unless it `may_round`, each value keeps its last bit."""
    body = facts.function.body
    users = ir.users(body)
    blocks = ir.all_blocks(body)
    squarer = "rules.abs2" if may_round else "rules.abs_squared"
    return sum(_smooth_block(facts, block, users, squarer) for block in blocks) > 0


def _smooth_block(
    facts: Facts, block: ir.Block, users: dict[ir.Var, list[ir.Statement]], squarer: str
) -> bool:
    makers: dict[ir.Expr | None, ir.Assign] = {}  # those since the last thing that could write
    rewritten: ir.Block = []
    for statement in block:
        action, new = facts.actions[statement], None
        if not isinstance(statement, ir.Assign) or action.writes or action.is_opaque:
            makers.clear()
        elif isinstance(var := statement.target, ir.Var):
            makers[var] = statement
            is_done = any(_KEEPS_VALUE in facts.actions[user].seen for user in users[var])
            if (maker := makers.get(_squared(action) or ir.UNBOUND)) and not is_done:
                new = _smoothed(statement, maker, facts.actions[maker], squarer)
        rewritten += new or [statement]
    has_changed = rewritten != block
    block[:] = rewritten
    return has_changed


def _squared(action: Action) -> ir.Expr | None:
    if action.how is not How.ELEMENTWISE:
        return None
    name, first, last = action.rule.name, action.args[0], action.args[-1]
    is_power = name == "numpy.power" and getattr(action.seen[last], "value", None) == 2
    is_product = name == "numpy.multiply" and first is last
    return first if is_power or is_product or name == "numpy.square" else None


def _smoothed(square: ir.Assign, maker: ir.Assign, made: Action, squarer: str) -> ir.Block | None:
    if made.how not in (How.ELEMENTWISE, How.PRIMITIVE):
        return None
    block: ir.Block = []

    def computed(value: ir.Expr, hint: str) -> ir.Var:
        block.append(ir.Assign(var := ir.Var(hint), value, square.span, is_removable=True))
        return var

    def abs2(operand: ir.Expr) -> ir.Var:
        return computed(ir.call("rules.abs2", operand), "square")

    name, (first, *others) = made.rule.name, made.args
    kind = made.seen.get(first)
    if not isinstance(kind, Numeric):
        return None
    if name == "numpy.absolute" and kind.is_array:
        maker.is_removable = True
        is_real = not kind.may_be_complex
        value = ir.operator("pow", first, ir.Literal(2)) if is_real else ir.call(squarer, first)
        return [ir.Assign(square.target, value, square.span)]
    if name == "numpy.absolute":
        smooth = abs2(first)
    elif name == "numpy.hypot" and len(others) == 1:
        smooth = computed(ir.operator("add", abs2(first), abs2(others[0])), "squares")
    elif name in _NORMS and not others and made.kwargs.keys() <= {"axis", "keepdims"}:
        smooth = computed(ir.call("xp.sum", abs2(first), **made.kwargs), "squares")
    elif name == "numpy.std":
        smooth = computed(ir.call("xp.var", *made.args, **made.kwargs), "variance")
    else:
        return None
    exact = computed(square.value, "square")
    return [*block, ir.Assign(square.target, ir.call(_KEEPS_VALUE, exact, smooth), square.span)]
