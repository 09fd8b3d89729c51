"""What a written module cannot do alone: the lines that need the compiler, or may be refused."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from s2sad import ir
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.kinds import Known, Numeric, activity_of
from s2sad.driver.pipeline import Transformed
from s2sad_rules.runtime.boundary.calls import has_source
from s2sad_rules.runtime.follow import dispatch
from s2sad_rules.runtime.unseen.foreign import call_foreign
from s2sad_rules.runtime.unseen.reach import package_of
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Place, Refusal
from s2sad_rules.table.forms import Composite, Primitive, Refused, Update, declared
from s2sad_rules.table.linearity import linearity
from s2sad_rules.table.naming import describe


def statements_of(result: Transformed) -> Iterator[tuple[Facts, ir.Statement, Place]]:
    for facts in (derivative.facts for derivative in result.derivatives):
        for statement in ir.walk(facts.function.body):
            yield facts, statement, facts.definition.place_of(statement.span)


def may_use_custom_rules(result: Transformed) -> bool:
    """A user's rule is looked up as the call runs, so it must have been registered by then."""
    steps = (facts.actions[statement].is_opaque for facts, statement, _ in statements_of(result))
    return any(name.startswith("custom.") for name in declared) and (
        bool(result.recorded_because) or any(steps)
    )


def remarks(result: Transformed, varied: Collection[str]) -> Iterator[str]:
    """A line for each caveat. What every call would be refused for is refused now."""
    if result.recorded_because:
        place = result.definition.place()
        consequence = "so any Python function it calls needs s2sad at run time"
        yield f"{place.file}:{place.line}: {result.recorded_because}, {consequence}"
        return
    entry = result.derivatives[0]
    named = zip(entry.facts.function.parameters, result.definition.parameters, strict=True)
    chosen = {parameter for parameter, name in named if name in varied}
    always_run = set(entry.facts.function.body)
    callers: dict[Facts, str] = {}  # for the body of a rule, the user's line that leads to it
    for facts, statement, place in statements_of(result):
        action, where = facts.actions[statement], callers.get(facts, f"{place.file}:{place.line}")
        if action.callee and package_of(action.callee.scope.function.__globals__) == "s2sad_rules":
            callers.setdefault(action.callee, where)
        if cause := action.refusal or _lacks_rule(statement, action):
            is_certain = action.refusal or not chosen.isdisjoint(ir.reads(statement))
            if is_certain and statement in always_run:
                raise Refusal(cause, place=place)
            yield f"{where}: refused if a differentiated value gets here: {cause}"
            continue
        cause = _runs_python(statement, action)
        if not cause and entry.is_forward_mode and _transposes(statement, action):
            cause = "the tangent is derived from the pullback"
        if cause:
            cause = (
                "the rule has parts that are transformed as they run" if facts in callers else cause
            )
            yield f"{where}: needs s2sad at run time: {cause}"


def _lacks_rule(statement: ir.Statement, action: Action) -> str | None:
    """Analysis refuses only what it knows to vary, and a parameter's kind may be unknown."""
    callee = _callee(statement, action)
    if callee is None or not any(map(activity_of, action.seen.values())):
        return None
    if dispatch.route(callee) is call_foreign:
        return f"{describe(callee)} has no derivative rule and no Python source"
    rules = registry.rules_named(registry.name_of(callee))
    if len(rules) == 1 and isinstance(rules[0], Refused):
        return f"{describe(callee)} is not differentiable ({rules[0].reason})"
    return None


def _runs_python(statement: ir.Statement, action: Action) -> str | None:
    """Why a step may meet a function that is not transformed yet."""
    if action.note and not _is_built_in_method(statement):
        return action.note
    if isinstance(statement, ir.Assign) and ir.is_op(statement.value, "function"):
        return "the function made here is transformed when it is called"
    name = registry.name_of(_callee(statement, action)) or ""
    if name.startswith("custom."):
        return "the callee has a rule of your own"
    if any(isinstance(rule, Composite) for rule in registry.rules_named(name)):
        return f"`{name}` is transformed when it is called"
    passed = (_known(expr, action) for expr in ir.inputs(statement) for expr in _arguments(expr))
    if action.how is How.STEP and (function := next(filter(has_source, passed), None)):
        return f"{describe(function)} is passed on, and transformed when it is called"
    return None


def _arguments(expr: ir.Expr) -> Sequence[ir.Expr]:
    return expr.operands[1:] if isinstance(expr, ir.Op) and expr.kind == "call" else ()


def _is_built_in_method(statement: ir.Statement) -> bool:
    """Whatever `x` is, `x.copy()` is almost surely a method that the run time has a rule for."""
    callee = op.operands[0] if (op := ir.op_of(statement, "call")) else None
    if not isinstance(callee, ir.Op) or callee.kind != "attribute":
        return False
    if rules := registry.rules_named(f"ndarray.{callee.detail}"):
        return not any(isinstance(rule, Composite) for rule in rules)
    return hasattr(list, callee.detail) or hasattr(dict, callee.detail)


def _callee(statement: ir.Statement, action: Action) -> Any:
    """The object that a run-time step calls, if that is known."""
    op = ir.op_of(statement, "call")
    return _known(op.operands[0], action) if op and action.how is How.STEP else None


def _transposes(statement: ir.Statement, action: Action) -> bool:
    named = registry.rules_named(registry.name_of(_callee(statement, action)))
    rule, result = action.rule or next(iter(named), None), action.result
    if isinstance(rule, Update):
        return rule.name not in ("numpy.add.at", "numpy.subtract.at")
    if action.how not in (How.PRIMITIVE, How.STEP) or not isinstance(rule, Primitive):
        return False
    is_real_scalar = isinstance(result, Numeric) and result.rank == 0 and not result.may_be_complex
    slots = rule.slots(len(action.args), tuple(action.kwargs)) or {}
    return not (rule.pushforward or is_real_scalar or linearity(rule, slots))


def _known(expr: ir.Expr, action: Action) -> Any:
    if isinstance(expr, ir.Op) and expr.kind == "attribute":
        owner = _known(expr.operands[0], action)
        return None if owner is None else getattr(owner, expr.detail, None)
    return kind.value if isinstance(kind := action.seen.get(expr), Known) else None
