"""Find what a user's module chooses as it is imported, which a written module must not bake in."""

from __future__ import annotations

import ast
import functools
import linecache
from types import ModuleType
from typing import Any

import gast
import numpy as np

from s2sad.frontend.source import Definition
from s2sad_rules.runtime.unseen.reach import is_library


def is_chosen_at_import(scope: dict[str, Any], name: str) -> bool:
    """Could this global be another function, class or module in another run?"""
    if name not in scope or is_library(scope):
        return False
    found = _bindings("".join(linecache.getlines(str(scope.get("__file__"))))).get(name, [])
    if len(found) != 1:
        return bool(found)
    value, binding = scope[name], found[0]
    if isinstance(binding, ast.alias) and not isinstance(value, ModuleType):
        is_renamed = getattr(value, "__name__", binding.name) != binding.name
        return is_renamed and vars(np).get(binding.name) is not value  # `abs` is `absolute`
    return isinstance(binding, ast.Name)


@functools.lru_cache(maxsize=64)
def _bindings(text: str) -> dict[str, list[ast.AST]]:
    """The nodes that bind each name at the top of a module."""
    found: dict[str, list[ast.AST]] = {}
    waiting: list[ast.AST] = [ast.parse(text)]
    for node in waiting:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found.setdefault(node.name, []).append(node)
        elif isinstance(node, ast.alias) and "." not in (node.asname or node.name):
            found.setdefault(node.asname or node.name, []).append(node)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            found.setdefault(node.id, []).append(node)
        elif not isinstance(node, ast.Lambda | ast.comprehension):
            waiting += ast.iter_child_nodes(node)
    return found


def computed_defaults(definition: Definition) -> set[str]:
    """The parameters whose defaults are not spelled out in the function's own source."""
    spec = definition.node.args
    positional = [*spec.posonlyargs, *spec.args]
    pairs = [
        *zip(positional[::-1], spec.defaults[::-1], strict=False),
        *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
    ]
    return {
        parameter.id
        for parameter, default in pairs
        if default and any(isinstance(node, gast.Name) for node in gast.walk(default))
    }
