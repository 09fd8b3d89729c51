"""Take each elementwise chain, with the reduction that ends it, out into a region for `jit=True`.

A region is called like a helper. It is differentiated like one too, and that emitted Python is
what runs wherever its kernel cannot.
"""

from __future__ import annotations

import collections
from dataclasses import replace
from typing import Any

from s2sad import ir, native
from s2sad.analysis.actions import Action, Facts, How, Region
from s2sad.analysis.kinds import Activity, Known, Numeric
from s2sad_rules.forms import Elementwise

_MAX_STEPS = 64  # longer kernels take too long to compile


def fuse(facts: Facts) -> bool:
    """Returns whether any region was made."""
    users = collections.defaultdict(list)
    for statement in ir.walk(facts.function.body):
        for var in ir.reads(statement):
            users[var].append(statement)
    inner = [block for statement in ir.walk(facts.function.body) for block in ir.blocks(statement)]
    return sum(_fuse_block(facts, block, users) for block in [facts.function.body, *inner]) > 0


def _fuse_block(facts: Facts, block: ir.Block, users: dict[ir.Var, list[ir.Statement]]) -> int:
    made = 0
    position = len(block)
    while (position := position - 1) >= 0:
        root = block[position]
        if not isinstance(root, ir.Assign) or not _can_be_root(facts.actions.get(root)):
            continue
        members = _grow(facts, block, position, users)
        if len(members) > 1:
            block[position] = _outline(facts, members)
            block[:position] = [s for s in block[:position] if s not in members]
            position -= len(members) - 1
            made += 1
    return made


def _is_step(action: Action | None) -> bool:
    if not action or action.how not in (How.ELEMENTWISE, How.PLAIN) or "math." in action.name:
        return False
    if _local_callee(action) and not action.name.startswith("numpy."):
        return False
    is_array = isinstance(action.result, Numeric) and action.result.may_be_array
    are_numbers = all(isinstance(action.seen.get(arg), Numeric) for arg in action.args)
    is_certain = all(
        getattr(k, "activity", None) is not Activity.UNCERTAIN for k in action.seen.values()
    )
    is_fusable = isinstance(action.rule, Elementwise) and is_array and native.can_fuse(action.rule)
    return is_fusable and are_numbers and is_certain


def _can_be_root(action: Action | None) -> bool:
    if action and action.how is How.ELEMENTWISE:
        return _is_step(action) and not action.aliases
    return bool(action and _reduction(action))


def _reduction(action: Action) -> native.Reduction | None:
    if action.how is not How.PRIMITIVE or not action.args:
        return None
    options = {**dict(zip(["axis"], action.args[1:], strict=False)), **action.kwargs}
    values = {name: _literal(expr) for name, expr in options.items()}
    if len(action.args) > 2 or not values.keys() <= {"axis", "keepdims"} or ... in values.values():
        return None
    name = action.rule.name.rpartition(".")[2]
    if action.rule.name not in (f"numpy.{name}", f"ndarray.{name}") or name not in _REDUCTIONS:
        return None
    reduction = native.Reduction(name, values.get("axis"), bool(values.get("keepdims")))
    return reduction if native.can_end(reduction) else None


_REDUCTIONS = ("sum", "mean", "max", "min")


def _literal(expr: ir.Expr) -> Any:
    """Its value, or `...` if that is not written out."""
    if isinstance(expr, ir.Op) and expr.kind == "tuple":
        items = tuple(map(_literal, expr.operands))
        return ... if ... in items else items
    return expr.value if isinstance(expr, ir.Literal) else ...


def _grow(
    facts: Facts, block: ir.Block, end: int, users: dict[ir.Var, list[ir.Statement]]
) -> list[ir.Assign]:
    """The root and the steps that feed only it. They move down to it, so past no write."""
    root = block[end]
    assert isinstance(root, ir.Assign)
    members = [root]
    wanted = set(ir.reads(root))
    for statement in reversed(block[max(0, end - 4 * _MAX_STEPS) : end]):
        action = facts.actions[statement]
        if not isinstance(statement, ir.Assign) or action.writes or action.is_opaque:
            break
        var = statement.target
        if isinstance(var, ir.Var) and var in wanted and _is_step(action):
            if len(members) < _MAX_STEPS and all(user in members for user in users[var]):
                members.append(statement)
                wanted.update(ir.reads(statement))
    return members[::-1]


def _outline(facts: Facts, members: list[ir.Assign]) -> ir.Assign:
    root = members[-1]
    reduction = _reduction(facts.actions[root])
    results: dict[Any, native.Result] = {}
    inputs: dict[ir.Expr, native.Input] = {}
    literals: dict[ir.Expr, ir.Expr] = {}
    steps = []
    for member in members[:-1] if reduction else members:
        action = facts.actions[member]
        operands: list[Any] = []
        for arg in action.args:
            if (value := getattr(action.seen[arg], "value", None)) is not None:
                operands.append(native.Literal(value))
                literals[arg] = ir.Literal(value) if isinstance(arg, ir.Var) else arg
            else:
                operands.append(
                    results.get(arg) or inputs.setdefault(arg, native.Input(len(inputs)))
                )
        results[member.target] = native.Result(len(steps))
        steps.append(native.Step(action.rule, tuple(operands)))

    parameters = {arg: ir.Var(_name(arg), is_temp=False) for arg in inputs}
    assert root.target is not None
    body: ir.Block = [_self_contained(member, facts.actions[member]) for member in members]
    body = [*body, ir.Return(root.target, root.span)]
    ir.substitute(body, {**literals, **parameters})
    function = ir.Function(f"{facts.function.name}_kernel", list(parameters.values()), body)
    chain = native.Chain(len(inputs), tuple(steps), reduction, ())

    def kernel(derivative: Any, fallback: Any, once: bool) -> native.Kernel:
        return native.Kernel(replace(chain, wrt=derivative.facts.summary.returns), fallback, once)

    region = Region(function, kernel)
    return ir.Assign(root.target, ir.call(ir.Literal(region), *inputs), root.span)


def _local_callee(action: Action) -> bool:
    """Is the function reached through a local variable, as in `xp.sin(x)`?"""
    given = {
        *action.args,
        *(leaf for option in action.kwargs.values() for leaf in ir.leaves(option)),
    }
    return any(
        isinstance(leaf, ir.Var) and isinstance(kind, Known)
        for leaf, kind in action.seen.items()
        if leaf not in given
    )


def _self_contained(member: ir.Assign, action: Action) -> ir.Assign:
    """A kernel takes only data, so a function from a local variable is spelled by its name."""
    value = member.value
    if _local_callee(action):
        value = ir.call(action.name.replace("numpy", "xp", 1), *action.args, **action.kwargs)
    return ir.Assign(member.target, value, member.span)


def _name(operand: ir.Expr) -> str:
    return operand.path[-1] if isinstance(operand, ir.Global) else getattr(operand, "hint", "value")
