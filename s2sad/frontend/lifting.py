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
from s2sad.frontend.scope import MISSING, Scope, prototype
from s2sad.frontend.source import Definition, remember
from s2sad.frontend.syntax import Node
from s2sad_rules.table.interpreter import without_warnings

Helpers = dict[str, Node]

_KEPT_AS_TEXT = (gast.Try, gast.With, gast.Delete, gast.ClassDef)


def with_recursion_lifted(definition: Definition, scope: Scope) -> Node:
    """The definition's tree, in which such functions are constants."""
    has_function = any(isinstance(node, gast.FunctionDef) for node in definition.node.body)
    if not has_function or any(scope.value((x,)) is MISSING for x in definition.free_names):
        return definition.node
    return _lifted(definition, prototype(scope.function))


@functools.lru_cache(maxsize=256)
def _lifted(definition: Definition, function: FunctionType) -> Node:
    outer = syntax.copied(definition.node)
    helpers = _recursive_helpers(outer)
    own = {*syntax.local_names(outer), *definition.free_names} - helpers.keys()
    taken = sorted(own & set().union(*map(syntax.free_names, helpers.values())))
    names = {*helpers, *taken}
    if not (
        helpers
        and _are_only_called(outer, helpers)
        and names.isdisjoint(definition.rebindable)
        and _mean_the_same_everywhere(names, outer, helpers)
        and names <= {*definition.free_names, *_bound_before_calls(outer, helpers)}
    ):
        return definition.node
    for call in _calls(outer, helpers):
        call.keywords += [gast.keyword(name, syntax.load(name)) for name in taken]
    for helper in helpers.values():
        helper.args.kwonlyargs += [gast.Name(name, gast.Param(), None, None) for name in taken]
        helper.args.kw_defaults += [None] * len(taken)
    gast.fix_missing_locations(outer)
    outer.body = [node for node in outer.body if node not in helpers.values()]
    made = _functions(helpers, definition, function.__globals__)
    for call in _calls(outer, helpers):
        call.func = gast.copy_location(syntax.constant(made[call.func.id]), call.func)
    return outer


def _calls(root: Node, helpers: Helpers) -> list[Node]:
    calls = (node for node in gast.walk(root) if isinstance(node, gast.Call))
    return [call for call in calls if getattr(call.func, "id", None) in helpers]


def _recursive_helpers(outer: Node) -> Helpers:
    """With the others that they call."""
    nested = {node.name: node for node in outer.body if isinstance(node, gast.FunctionDef)}
    used = {name: syntax.free_names(node) & nested.keys() for name, node in nested.items()}
    for name in nested:  # Warshall's closure
        for others in used.values():
            others |= used[name] if name in others else set()
    wanted = {other for name, others in used.items() if name in others for other in others}
    return {name: node for name, node in nested.items() if name in wanted}


def _are_only_called(outer: Node, helpers: Helpers) -> bool:
    """And only from statements that are lowered, since no text can name a constant function."""
    nodes, rest = syntax.all_nodes(outer), [x for x in outer.body if x not in helpers.values()]
    uses = sum(isinstance(node, gast.Name) and node.id in helpers for node in nodes)
    return (
        uses == len(_calls(outer, helpers))
        and all(map(_is_plain, helpers.values()))
        and not any(isinstance(node, _KEPT_AS_TEXT) for node in nodes)
        and not helpers.keys() & syntax.captured_names(rest)
    )


def _mean_the_same_everywhere(names: set[str], outer: Node, helpers: Helpers) -> bool:
    """No inner scope hides one, and none that may be read after a call is bound twice."""
    inner = syntax.all_nodes(outer)[1:]
    hiding = [syntax.local_names(node) for node in inner if isinstance(node, syntax.FUNCTIONS)]
    targets = (gast.walk(node.target) for node in inner if isinstance(node, gast.comprehension))
    hiding += [{getattr(part, "id", "") for part in target} for target in targets]
    counts = collections.Counter([*syntax.parameters(outer), *syntax.bindings(outer.body)])
    read_later = names & syntax.captured_names(x for f in helpers.values() for x in f.body)
    return all(map(names.isdisjoint, hiding)) and all(
        counts[x] < 2 for x in {*helpers, *read_later}
    )


def _bound_before_calls(outer: Node, helpers: Helpers) -> set[str]:
    bound = set(syntax.parameters(outer))
    for statement in outer.body:
        if statement not in helpers.values() and _calls(statement, helpers):
            break
        if isinstance(statement, gast.FunctionDef):
            bound.add(statement.name)
        elif isinstance(statement, gast.Assign):
            bound.update(syntax.bindings(statement.targets))
        elif isinstance(statement, gast.AnnAssign) and statement.value:
            bound.update(syntax.bindings([statement.target]))
    return bound


def _is_plain(helper: Node) -> bool:
    """It needs nothing from where it is defined, and it has ended when its call has."""
    defaults = (getattr(node, "operand", node) for node in syntax.defaults(helper))
    return (
        all(isinstance(node, gast.Constant) for node in defaults)
        and not (helper.decorator_list or helper.args.kwarg or syntax.is_generator(helper))
        and not {"super", "__class__"} & syntax.free_names(helper)
    )


def _functions(
    helpers: Helpers, definition: Definition, scope: dict[str, Any]
) -> dict[str, FunctionType]:
    """They are made in one call, so that each finds the others in its closure."""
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
