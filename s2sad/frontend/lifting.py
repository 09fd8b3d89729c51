"""Turn nested functions that are only ever called into functions of their own.

Each call passes the variables that the function would have read from its closure. That is late
binding exactly, and those variables stay local instead of moving to adjoint memory.
"""

from __future__ import annotations

import collections
import copy
import dataclasses

import gast

from s2sad.frontend import syntax
from s2sad.frontend.source import Definition
from s2sad.frontend.syntax import Node


def lift(definition: Definition) -> Definition:
    """The definition without its liftable functions, which are in `lifted`."""
    function = definition.node
    found = _candidates(function)
    while unfit := [name for name in found if not _is_only_called(name, function, found)]:
        del found[unfit[0]]
    captured = _captured(function, found)
    if not found or any(_clashes(inner, found, captured) for _, inner in found.values()):
        return definition

    outer = copy.copy(function)
    statements = [statement for statement, _ in found.values()]
    outer.body = [node for node in function.body if node not in statements]
    lifted = dict(definition.lifted)
    for name, (_, inner) in found.items():
        inner = copy.copy(inner)
        inner.args = args = copy.copy(inner.args)
        args.kwonlyargs = args.kwonlyargs + [syntax.store(extra) for extra in captured[name]]
        args.kw_defaults = args.kw_defaults + [None] * len(captured[name])
        lifted[name] = (dataclasses.replace(definition, node=inner, lifted=lifted), captured[name])
    return dataclasses.replace(definition, node=outer, lifted=lifted)


def _candidates(function: Node) -> dict[str, tuple[Node, Node]]:
    """Plain functions bound once, straight in the body: the statement and the function of each."""
    if any(isinstance(node, gast.Nonlocal | gast.Global) for node in gast.walk(function)):
        return {}
    counts = collections.Counter([*syntax.parameters(function), *syntax.bindings(function.body)])
    found = {}
    for statement in function.body:
        inner = statement
        if isinstance(statement, gast.Assign) and isinstance(statement.value, gast.Lambda):
            names = [getattr(target, "id", None) for target in statement.targets]
            inner = syntax.as_def(statement.value, names[0]) if names[0] and not names[1:] else None
        if (
            isinstance(inner, gast.FunctionDef)
            and counts[inner.name] == 1
            and not inner.decorator_list
            and all(isinstance(default, gast.Constant) for default in syntax.defaults(inner))
        ):
            found[inner.name] = (statement, inner)
    return found


def _is_only_called(name: str, function: Node, found: dict[str, tuple[Node, Node]]) -> bool:
    """Is every mention a plain call, made by the function itself or by one that is lifted?"""
    bodies = [function.body, *(inner.body for _, inner in found.values())]
    calls = {
        id(node.func)
        for body in bodies
        for node in syntax.own_nodes(body)
        if isinstance(node, gast.Call)
        and not any(isinstance(arg, gast.Starred) for arg in node.args)
        and all(keyword.arg for keyword in node.keywords)
    }
    own = getattr(found[name][0], "targets", [])
    mentions = (n for n in gast.walk(function) if isinstance(n, gast.Name) and n.id == name)
    return all(id(mention) in calls or mention in own for mention in mentions)


def _captured(function: Node, found: dict[str, tuple[Node, Node]]) -> dict[str, list[str]]:
    """The outer variables that each function reads, itself or through the others."""
    outer = syntax.local_names(function)
    free = {name: syntax.free_names(inner) & outer for name, (_, inner) in found.items()}
    for _ in found:
        for names in free.values():
            names.update(*(free[called] for called in names & found.keys()))
    return {name: sorted(names - found.keys()) for name, names in free.items()}


def _clashes(
    inner: Node, found: dict[str, tuple[Node, Node]], captured: dict[str, list[str]]
) -> bool:
    """Would a variable of its own hide one that it must pass on?"""
    return bool(syntax.local_names(inner) & {*captured[inner.name], *found})
