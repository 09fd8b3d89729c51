"""Make a nested function that recurses a function of its own, since it cannot be inlined.

def walk(node):                                 def walk(node, *, cost):
    return cost[node] + walk(up[node])    ->        return cost[node] + walk(up[node], cost=cost)
"""

from __future__ import annotations

import ast
import collections
import functools
from dataclasses import replace
from types import FunctionType
from typing import Any

import gast

from s2sad.frontend import syntax
from s2sad.frontend.scope import prototype
from s2sad.frontend.source import Definition, remember
from s2sad.frontend.syntax import Node
from s2sad_rules.table.interpreter import without_warnings

_PLAIN_STATEMENTS = (gast.Assign, gast.AnnAssign, gast.FunctionDef)


def with_recursion_lifted(definition: Definition, function: FunctionType) -> Node:
    """The definition's tree, in which such functions are constants."""
    has_function = any(isinstance(node, gast.FunctionDef) for node in definition.node.body)
    return _lifted(definition, prototype(function)) if has_function else definition.node


@functools.lru_cache(maxsize=256)
def _lifted(definition: Definition, function: FunctionType) -> Node:
    outer = syntax.copied(definition.node)
    helpers = _recursive_helpers(outer)
    own = {*syntax.local_names(outer), *definition.free_names} - helpers.keys()
    taken = sorted(own & set().union(*map(syntax.free_names, helpers.values())))
    if not helpers or not _can_be_passed(outer, helpers, taken, definition):
        return definition.node
    calls = [node for node in gast.walk(outer) if _called(node) in helpers]
    for call in calls:
        call.keywords += [gast.keyword(name, syntax.load(name)) for name in taken]
    for helper in helpers.values():
        helper.args.kwonlyargs += [gast.Name(name, gast.Param(), None, None) for name in taken]
        helper.args.kw_defaults += [None] * len(taken)
    gast.fix_missing_locations(outer)
    outer.body = [node for node in outer.body if node not in helpers.values()]
    made = _functions(helpers, definition, function.__globals__)
    for call in (node for node in gast.walk(outer) if _called(node) in helpers):
        call.func = gast.copy_location(syntax.constant(made[call.func.id]), call.func)
    return outer


def _called(node: Node) -> str | None:
    return getattr(node.func, "id", None) if isinstance(node, gast.Call) else None


def _recursive_helpers(outer: Node) -> dict[str, Node]:
    """With the others that they call."""
    nested = {node.name: node for node in outer.body if isinstance(node, gast.FunctionDef)}
    used = {name: syntax.free_names(node) & nested.keys() for name, node in nested.items()}
    for name in nested:  # Warshall's closure
        for others in used.values():
            others |= used[name] if name in others else set()
    wanted = {other for name, others in used.items() if name in others for other in others}
    return {name: node for name, node in nested.items() if name in wanted}


def _can_be_passed(
    outer: Node, helpers: dict[str, Node], taken: list[str], definition: Definition
) -> bool:
    """Does each call see the same variables as the helper would, and do they all have values?"""
    names, nodes = {*helpers, *taken}, syntax.all_nodes(outer)
    uses = [node for node in nodes if isinstance(node, gast.Name) and node.id in helpers]
    if len(uses) != sum(_called(node) in helpers for node in nodes):
        return False
    if names & definition.rebindable or not all(map(_is_plain, helpers.values())):
        return False
    if any(isinstance(node, gast.Try | gast.With | gast.Delete | gast.ClassDef) for node in nodes):
        return False
    rest = [node for node in outer.body if node not in helpers.values()]
    if helpers.keys() & syntax.captured_names(rest):
        return False
    hidden = [syntax.local_names(node) for node in nodes[1:] if isinstance(node, syntax.FUNCTIONS)]
    targets = (gast.walk(node.target) for node in nodes if isinstance(node, gast.comprehension))
    hidden += [{getattr(part, "id", "") for part in target} for target in targets]
    counts = collections.Counter([*syntax.parameters(outer), *syntax.bindings(outer.body)])
    fixed = {
        *helpers,
        *(names & syntax.captured_names(x for f in helpers.values() for x in f.body)),
    }
    if any(names & others for others in hidden) or any(counts[name] > 1 for name in fixed):
        return False
    bound = {*syntax.parameters(outer), *definition.free_names}
    for statement in outer.body:
        if statement in rest and any(_called(node) in helpers for node in gast.walk(statement)):
            break
        if isinstance(statement, _PLAIN_STATEMENTS) and getattr(statement, "value", True):
            bound.update(syntax.bindings([statement]))
    return names <= bound


def _is_plain(helper: Node) -> bool:
    """Nothing is computed where it is defined, and it has ended when its call has."""
    has_constants = all(isinstance(node, gast.Constant) for node in syntax.defaults(helper))
    is_lazy = syntax.is_generator(helper)
    return has_constants and not (helper.decorator_list or helper.args.kwarg or is_lazy)


def _functions(
    helpers: dict[str, Node], definition: Definition, scope: dict[str, Any]
) -> dict[str, FunctionType]:
    """They are made in one call, so that each finds the others in its closure."""
    for helper in helpers.values():
        helper.returns = None
        for parameter in gast.walk(helper.args):
            parameter.annotation = None
    result = gast.Return(gast.Tuple(list(map(syntax.load, helpers)), gast.Load()))
    maker = syntax.define(definition.name + "_", [], [*helpers.values(), result])
    module = ast.fix_missing_locations(gast.gast_to_ast(gast.Module([maker], [])))
    found: dict[str, Any] = {}
    with without_warnings():
        exec(compile(module, definition.file, "exec", dont_inherit=True), scope, found)
    functions = dict(zip(helpers, found[maker.name](), strict=True))
    for name, function in functions.items():
        free = function.__code__.co_freevars
        remember(function, replace(definition, node=helpers[name], free_names=free, nested={}))
    return functions
