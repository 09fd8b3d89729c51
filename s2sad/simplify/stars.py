"""Turn `f(*pair)` into `a, b = pair; f(a, b)`, which analysis can follow."""

from __future__ import annotations

import inspect
from types import FunctionType

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Facts


def unpack_stars(facts: Facts) -> bool:
    """Returns whether anything changed, so that the facts must be found again."""
    assignments = [s for s in ir.walk(facts.function.body) if isinstance(s, ir.Assign)]
    makers = {statement.target: statement for statement in assignments}
    return sum(_unpack(facts, statement, makers) for statement in assignments) > 0


def _unpack(facts: Facts, statement: ir.Assign, makers: dict[ir.Expr | None, ir.Assign]) -> bool:
    call = statement.value
    if not isinstance(call, ir.Op) or call.kind != "call":
        return False
    for position, star in enumerate(call.operands):
        # Lowering has put `items = tuple(source)` before each `*items`.
        maker = (
            makers.get(star.operands[0])
            if isinstance(star, ir.Op) and star.kind == "star"
            else None
        )
        if not maker or not isinstance(copying := maker.value, ir.Op):
            continue
        if copying.operands[:1] != (ir.Helper("tuple"),):
            continue
        source = copying.operands[1]
        count = _count(facts, call, facts.actions[maker].seen.get(source))
        if count is None:
            continue
        items = tuple(ir.Var("argument", is_temp=False) for _ in range(count))
        if items:
            maker.target = ir.Op("tuple", items)
        maker.value, maker.is_removable = source, not items
        operands = (*call.operands[:position], *items, *call.operands[position + 1 :])
        statement.value = ir.Op("call", operands, call.detail)
        return True
    return False


def _count(facts: Facts, call: ir.Op, source: kinds.Kind | None) -> int | None:
    """How many items there are: a tuple says so, and else a callee that takes no other number."""
    if isinstance(source, kinds.Tuple):
        return len(source.items)
    callee = call.operands[0]
    function = (
        None if isinstance(callee, ir.Op) else getattr(facts.kinds.get(callee), "value", None)
    )
    is_sequence = isinstance(source, kinds.Numeric) or getattr(source, "cls", None) in (list, tuple)
    if (
        not is_sequence
        or type(function) is not FunctionType
        or function.__defaults__
        or call.detail
    ):
        return None
    code, others = (
        function.__code__,
        [arg for arg in call.operands[1:] if not ir.is_op(arg, "star")],
    )
    is_only_star = len(others) == len(call.operands) - 2
    missing = code.co_argcount - len(others)
    return (
        missing if is_only_star and missing > 0 and not code.co_flags & inspect.CO_VARARGS else None
    )
