"""Spell what a function computes but never reads the way linters expect."""

from __future__ import annotations

import ast
from collections.abc import Iterator

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def mark_unused(function: ast.FunctionDef) -> None:
    """Give unread variables a leading underscore. They stay, as making them may raise."""
    spelled = {_name_in(node) for node in ast.walk(function)}
    if "locals" in spelled:
        return
    for scope in ast.walk(function):
        if isinstance(scope, ast.FunctionDef):
            if "_unused" not in spelled:
                _assign_comparisons(scope)
            needed = set(_needed_names(scope))
            for node in _own_nodes(scope):
                if isinstance(node, ast.Name) and node.id not in needed and node.id[0] != "_":
                    marked = f"_{node.id.rstrip('_')}"
                    node.id = node.id if marked in spelled else marked


def _name_in(node: ast.AST) -> object:
    return next((vars(node)[key] for key in ("id", "arg", "attr", "name") if key in vars(node)), "")


def _own_nodes(scope: ast.FunctionDef) -> Iterator[ast.AST]:
    waiting: list[ast.AST] = list(scope.body)
    for node in waiting:
        yield node
        waiting.extend(() if isinstance(node, _SCOPES) else ast.iter_child_nodes(node))


def _needed_names(scope: ast.FunctionDef) -> Iterator[str]:
    targets = [t for node in ast.walk(scope) if isinstance(node, ast.Assign) for t in node.targets]
    targets += [node.target for node in ast.walk(scope) if isinstance(node, ast.For)]
    for target in targets:
        targets += target.elts if isinstance(target, ast.Tuple | ast.List) else ()
    assigned = set(targets)
    for node in ast.walk(scope):
        if isinstance(node, ast.Name) and node not in assigned:
            yield node.id
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            yield node.target.id
        elif isinstance(node, ast.Global | ast.Nonlocal):
            yield from node.names


def _assign_comparisons(scope: ast.FunctionDef) -> None:
    for node in [scope, *_own_nodes(scope)]:
        is_own = node is scope or not isinstance(node, _SCOPES)
        for block in (vars(node).get(field) for field in ("body", "orelse")) if is_own else ():
            lines = block if isinstance(block, list) else []
            for position, line in enumerate(lines):
                if isinstance(line, ast.Expr) and isinstance(line.value, ast.Compare):
                    lines[position] = ast.Assign([ast.Name("_unused", ast.Store())], line.value)
                    lines[position].__dict__.update(vars(line))  # its line number and comment
