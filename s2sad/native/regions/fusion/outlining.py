"""Make a function of chosen statements, and the call that takes their place."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

from s2sad import ir
from s2sad.analysis.actions import Action, Facts
from s2sad.analysis.kinds import Known, activity_of
from s2sad.native.arrays.graph import Graph
from s2sad.native.regions.array_kernel import ArrayKernel, ArrayKernelWithMemory
from s2sad.native.regions.fusion.operands import Unfusable
from s2sad.native.regions.fusion.reading import ArrayRegion, GraphReader
from s2sad.native.scalar.chain import Result


def outline(facts: Facts, members: list[ir.Statement]) -> ir.Assign | None:
    root, reader = members[-1], GraphReader(facts)
    assert isinstance(root, ir.Assign) and root.target is not None
    try:
        found = [reader.read(member) for member in members]
    except Unfusable:
        return None
    if found[-1] != Result(len(reader.nodes) - 1):
        return None
    body: ir.Block = []
    same: dict[ir.Expr | None, ir.Expr] = {}
    for member in members:
        action = facts.actions[member]
        assert isinstance(member, ir.Assign)
        if (update := _in_place(action)) and action.args[0] not in reader.inputs:
            same[member.target] = same.get(action.args[0], action.args[0])
            body.append(update)
        else:
            body.append(_self_contained(member, action))
    body.append(ir.Return(root.target, root.span))
    ir.substitute(body, same)
    gives_array = getattr(facts.actions[root].result, "is_array", False)
    return ir.Assign(root.target, region_call(facts, reader, body, gives_array), root.span)


def _in_place(action: Action) -> ir.Statement | None:
    """An update as it was written, which needs no copy in the region that makes its array."""
    if not action.callee or not getattr(action.callee.region, "is_update", False):
        return None
    function = action.callee.function
    made, update = function.body[0], copy.copy(function.body[1])
    given = dict(zip(function.parameters, action.args, strict=True))
    ir.substitute([update], given | {ir.defines(made)[0]: action.args[0]})
    return update


def region_call(
    facts: Facts, reader: GraphReader, body: ir.Block, gives_array: bool, is_update: bool = False
) -> ir.Op:
    parameters = {arg: ir.Var(name_for(arg), is_temp=False) for arg in reader.inputs}
    ir.substitute(body, {**reader.literals, **parameters})
    function = ir.Function(f"{facts.function.name}_kernel", list(parameters.values()), body)
    whole = Graph(tuple(reader.nodes), gives_array=gives_array)

    def kernel(derivative: Any, fallback: Any, once: bool) -> ArrayKernel:
        summary, arguments = derivative.facts.summary, derivative.facts.arguments
        resident = [i for i in sorted(summary.resident) if activity_of(arguments[i])]
        varying = replace(whole, wrt=(*summary.returns, *resident))
        if derivative.takes_memory:
            return ArrayKernelWithMemory(varying, fallback, once, resident)
        return ArrayKernel(varying, fallback, once)

    region = ArrayRegion(
        function, kernel, "An array expression that runs as one kernel", is_update=is_update
    )
    return ir.call(ir.Literal(region), *reader.inputs)


def has_local_callee(action: Action) -> bool:
    """Is the function reached through a local variable, as in `xp.sin(x)`?"""
    return any(
        isinstance(leaf, ir.Var) and isinstance(kind, Known) and _is_code(kind.value)
        for leaf, kind in action.seen.items()
    )


def _is_code(value: Any) -> bool:
    return not (value is None or value is ... or isinstance(value, str))


def _self_contained(member: ir.Statement, action: Action) -> ir.Assign:
    """A kernel takes only data, so a function from a local variable is spelled by its name."""
    assert isinstance(member, ir.Assign)
    value = member.value
    if has_local_callee(action):
        value = ir.call(action.name.replace("numpy", "xp", 1), *action.args, **action.kwargs)
    return ir.Assign(member.target, value, member.span)


def name_for(operand: ir.Expr) -> str:
    return operand.path[-1] if isinstance(operand, ir.Global) else getattr(operand, "hint", "value")
