"""Lay out statements as text, with comments, and note which source line each came from."""

from __future__ import annotations

import ast
import io
from typing import Any

from astunparse import Unparser

from s2sad.emit.wrapping import INDENT, broken

_WIDTH = 100
_BREAKABLE = (ast.Assign, ast.AugAssign, ast.Expr, ast.Return)
_LAID_OUT = (ast.FunctionDef, ast.If, ast.For, ast.While, ast.With)


def print_function(node: ast.FunctionDef) -> list[tuple[str, int]]:
    """Each line of the function, with the `lineno` of its statement, or 0."""
    return _Printer(node).lines


class _Printer(Unparser):  # type: ignore[misc]
    """astunparse lays out the blocks. It misprints some expressions, so `ast` prints those."""

    def __init__(self, tree: ast.stmt) -> None:
        self.lines: list[tuple[str, int]] = []
        self.origin = 0
        super().__init__(tree, io.StringIO())

    def fill(self, text: str = "") -> None:
        self.lines.append((INDENT * self._indent + text if text else "", self.origin))

    def write(self, text: str) -> None:
        if text != "\n":
            line, origin = self.lines[-1]
            self.lines[-1] = (line + text, origin)

    def dispatch(self, tree: Any) -> None:
        if isinstance(tree, list):
            for previous, node in zip([None, *tree], tree, strict=False):
                if previous and ast.FunctionDef in (type(previous), type(node)):
                    self.fill()
                self.dispatch(node)
        elif isinstance(tree, ast.stmt):
            self.statement(tree)
        else:
            self.write(_unparse(tree))

    def statement(self, node: ast.stmt) -> None:
        self.origin = getattr(node, "lineno", 0) or self.origin
        self.comment(node)
        if isinstance(node, _LAID_OUT):
            super().dispatch(node)
        elif isinstance(node, ast.Try):
            self.guarded(node)
        elif docstring := getattr(node, "docstring", None):
            self.fill(f'"""{docstring}"""')
        else:
            text = _unparse(node)
            for line in self.broken(node, text) or text.split("\n"):
                self.fill(line)

    @property
    def room(self) -> int:
        return _WIDTH - len(INDENT * self._indent)

    def broken(self, node: ast.stmt, text: str) -> list[str] | None:
        """A statement that is too long for a line, as several."""
        value = getattr(node, "value", None)
        if not isinstance(node, _BREAKABLE) or not value or len(text) <= self.room:
            return None
        if isinstance(node, ast.Assign) and node.targets[1:] and isinstance(value, ast.Constant):
            return _chains([*map(_bare, node.targets)], ast.unparse(value), self.room)
        spelled = _bare(value) if isinstance(node, ast.Assign | ast.Return) else ast.unparse(value)
        head = text.removesuffix(spelled)
        is_simple = text.endswith(spelled) and "\n" not in text
        return broken(head, value, "", self.room) if is_simple else None

    def comment(self, node: ast.stmt) -> None:
        if text := getattr(node, "comment", None):
            self.fill("# " + "".join(c if c.isprintable() else " " for c in text))

    def _If(self, node: ast.If, keyword: str = "if") -> None:
        self.suite(f"{keyword} {_unparse(node.test)}", node.body)
        rest = node.orelse
        if len(rest) == 1 and isinstance(rest[0], ast.If):
            self.origin = getattr(rest[0], "lineno", 0) or self.origin
            self.comment(rest[0])
            self._If(rest[0], "elif")
        elif rest:
            self.suite("else", rest)

    def guarded(self, node: ast.Try) -> None:
        self.suite("try", node.body)
        for handler in node.handlers:
            caught = f" {_unparse(handler.type)}" if handler.type else ""
            self.suite(
                f"except{caught}{f' as {handler.name}' if handler.name else ''}", handler.body
            )
        for keyword, body in (("else", node.orelse), ("finally", node.finalbody)):
            if body:
                self.suite(keyword, body)

    def _For(self, node: ast.For) -> None:
        tail = f" in {_unparse(node.iter)}"
        lines = [f"for {_bare(node.target)}{tail}"]
        if len(lines[0]) >= self.room and len(_bare(node.target)) > len(tail):
            lines = broken("for ", node.target, tail, self.room - 1)
        for line in lines[:-1]:
            self.fill(line)
        self.suite(lines[-1], node.body)
        if node.orelse:
            self.suite("else", node.orelse)

    def suite(self, header: str, body: list[ast.stmt]) -> None:
        self.fill(header)
        self.enter()
        self.dispatch(body)
        self.leave()


class _Plain(ast.NodeTransformer):
    """Keeps `ast.unparse` from printing a long docstring, which indenting would change."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return ast.Pass() if isinstance(node.value, ast.Constant) else node


def _chains(targets: list[str], constant: str, room: int) -> list[str]:
    """`a = b = None`, as several statements."""
    heads = [""]
    for target in targets:
        if heads[-1] and len(f"{heads[-1]}{target} = {constant}") > room:
            heads.append("")
        heads[-1] += f"{target} = "
    return [head + constant for head in heads]


def _unparse(node: ast.AST) -> str:
    if isinstance(node, ast.Assign):
        return " = ".join(map(_bare, [*node.targets, node.value]))
    if isinstance(node, ast.Return) and node.value:
        return f"return {_bare(node.value)}"
    if isinstance(node, ast.ClassDef | ast.AsyncFunctionDef | ast.Match | ast.TryStar):
        node = ast.fix_missing_locations(_Plain().visit(node))
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return repr(node.value.value) if isinstance(node.value.value, str) else ast.unparse(node)
    return ast.unparse(node)


def _bare(node: ast.expr) -> str:
    """A tuple needs no brackets on its own, unless it has a single item."""
    text = node.id if isinstance(node, ast.Name) else ast.unparse(node)
    return text[1:-1] if isinstance(node, ast.Tuple) and len(node.elts) > 1 else text
