"""Kinds for a function's parameters when there is no call to take them from.

An annotation is believed. Otherwise a parameter is taken for a number or array only if the body
computes with it as one; anything else stays unknown, which is always right.
"""

from __future__ import annotations

import inspect
from collections.abc import Collection, Iterable
from dataclasses import replace
from types import FunctionType
from typing import Any

import gast
import numpy as np

from s2sad.analysis import kinds, sampling
from s2sad.analysis.kinds import UNKNOWN, Activity, Kind, Numeric, Outside
from s2sad.frontend import syntax
from s2sad.frontend.scope import Scope
from s2sad.frontend.source import definition_of
from s2sad.frontend.syntax import Node
from s2sad_rules.runtime.unseen.reach import is_library
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Elementwise

_ANY_NUMBER = sampling.vague(frozenset(kinds.FIELDS))
_SCALAR = replace(_ANY_NUMBER, forms=frozenset(["python", "scalar"]), rank=0)
_ANNOTATIONS: dict[str, Kind] = {
    "float": replace(_SCALAR, fields=frozenset("bif")),
    "int": replace(_SCALAR, fields=frozenset("bi")),
    "bool": replace(_SCALAR, fields=frozenset("b")),
    "complex": _SCALAR,
    "str": kinds.TEXT,
    "ndarray": replace(_ANY_NUMBER, forms=frozenset(["array"])),
    "NDArray": replace(_ANY_NUMBER, forms=frozenset(["array"])),
}
_ONLY_ON_ARRAYS = frozenset(dir(np.ndarray)) - {*dir(list), *dir(dict), *dir(str), "data", "size"}


def parameter_names(
    function: FunctionType, chosen: Iterable[int | str], skipped: int = 0
) -> list[str]:
    """The names of parameters that are chosen by position or name."""
    code = function.__code__
    named = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    positional = named[skipped : code.co_argcount]
    names = []
    for choice in chosen:
        if isinstance(choice, int) and -len(positional) <= choice < len(positional):
            choice = positional[choice]
        if not isinstance(choice, str) or choice not in named:
            signature = f"{function.__name__}{inspect.signature(function)}"
            raise TypeError(f"{signature} has no parameter {choice!r}")
        names.append(choice)
    return names


def assumed_kinds(function: FunctionType, varying: Collection[str]) -> tuple[Kind, ...]:
    parameters = inspect.signature(function, follow_wrapped=False).parameters
    found: list[Kind] = []
    for position, name in enumerate(definition_of(function).parameters):
        kind = _assumed(function, parameters[name])
        if isinstance(kind, Numeric) and name in varying:
            kind = replace(kind, fields=kind.fields & kinds.INEXACT or frozenset("f"))
        activity = Activity.ACTIVE if name in varying else Activity.CONSTANT
        found.append(kinds.with_origin(kind, frozenset([Outside(position)]), activity))
    return tuple(found)


def _assumed(function: FunctionType, parameter: inspect.Parameter) -> Kind:
    default, annotation = parameter.default, parameter.annotation
    is_collected = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    if is_collected or not (
        default is parameter.empty or isinstance(default, int | float | complex | str)
    ):
        return UNKNOWN
    text = annotation if isinstance(annotation, str) else getattr(annotation, "__name__", "")
    head = text.partition("[")[0].rpartition(".")[2]
    if head in _ANNOTATIONS and "|" not in text:
        return _ANNOTATIONS[head]
    if isinstance(default, str):
        return UNKNOWN
    is_number = default is not parameter.empty or _is_computed_with(function, parameter.name, set())
    return _ANY_NUMBER if is_number else UNKNOWN


def _is_computed_with(function: FunctionType, name: str, seen: set[Any]) -> bool:
    if (function, name) in seen:
        return False
    seen.add((function, name))
    try:
        body = definition_of(function).node.body
    except Refusal:
        return False
    nodes = list(syntax.own_nodes(body))

    def is_it(node: Node) -> bool:
        return isinstance(node, gast.Name) and node.id == name

    if any(
        isinstance(n, gast.Compare) and isinstance(n.ops[0], gast.Is | gast.IsNot) and is_it(n.left)
        for n in nodes
    ):
        return False
    return any(_computes_with(function, node, is_it, seen) for node in nodes)


def _computes_with(function: FunctionType, node: Node, is_it: Any, seen: set[Any]) -> bool:
    if isinstance(node, gast.BinOp):
        return bool(is_it(node.left) or is_it(node.right))
    if isinstance(node, gast.UnaryOp | gast.AugAssign):
        is_arithmetic = not isinstance(node.op, gast.Not)
        return is_arithmetic and any(map(is_it, gast.iter_child_nodes(node)))
    if isinstance(node, gast.Attribute):
        return is_it(node.value) and node.attr in _ONLY_ON_ARRAYS
    if isinstance(node, gast.Subscript):
        return is_it(node.value) and isinstance(node.slice, gast.Tuple)
    if not isinstance(node, gast.Call) or not any(map(is_it, node.args)):
        return False
    callee = _callee(Scope(function), node.func)
    if callee is range or any(
        isinstance(r, Elementwise) for r in registry.rules_named(registry.name_of(callee))
    ):
        return True
    if not isinstance(callee, FunctionType) or is_library(callee.__globals__):
        return False
    names = callee.__code__.co_varnames[: callee.__code__.co_argcount]
    passed = (name for name, arg in zip(names, node.args, strict=False) if is_it(arg))
    return any(_is_computed_with(callee, name, seen) for name in passed)


def _callee(scope: Scope, node: Node) -> Any:
    path = syntax.dotted_path(node)
    return scope.value(path) if path else None
