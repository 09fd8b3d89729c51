"""Break a long expression over lines, inside its brackets or between the terms of a sum."""

from __future__ import annotations

import ast

INDENT = "    "
_LEAST_ROOM = 30  # columns; with fewer, breaking makes nothing easier to read
_SIGNS = {ast.Add: "+", ast.Sub: "-"}

Piece = tuple[str, ast.expr, str]  # an expression, and the text before and after it


def broken(head: str, node: ast.expr, tail: str, room: int) -> list[str]:
    """`head`, the expression and `tail`, in lines of `room` columns where that can be done."""
    text = f"{head}{ast.unparse(node)}{tail}"
    if len(text) <= room or room < _LEAST_ROOM:
        return [text]
    match node:
        case ast.Call(callee, [ast.Tuple() | ast.List() as only], []):
            return broken(f"{head}{ast.unparse(callee)}(", only, f"){tail}", room)
        case ast.Call(callee, args, keywords) if args and _is_dotted(callee):
            named = [(f"{k.arg}=" if k.arg else "**", k.value, ",") for k in keywords]
            pieces = [*(("", arg, ",") for arg in args), *named]
            return _bracketed(f"{head}{ast.unparse(callee)}(", pieces, f"){tail}", room)
        case ast.Tuple(items) | ast.List(items) if items:
            opening, closing = "()" if isinstance(node, ast.Tuple) else "[]"
            return _bracketed(head + opening, [("", i, ",") for i in items], closing + tail, room)
        case ast.UnaryOp(ast.USub(), ast.Call() as call):
            return broken(f"{head}-", call, tail, room)
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            is_bracketed = head.lstrip("+- ") == "("
            ends = (head, tail) if is_bracketed else (f"{head}(", f"){tail}")
            return _bracketed(ends[0], _terms(node), ends[1], room)
    return [text]


def _is_dotted(node: ast.expr) -> bool:
    return _is_dotted(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)


def _terms(node: ast.expr) -> list[Piece]:
    terms = []
    while isinstance(node, ast.BinOp) and (sign := _SIGNS.get(type(node.op))):
        terms.append(_term(f"{sign} ", node.right))
        node = node.left
    return [_term("", node), *reversed(terms)]


def _term(sign: str, node: ast.expr) -> Piece:
    is_loose = ast.unparse(ast.BinOp(ast.Name("_"), ast.Sub(), node)) != f"_ - {ast.unparse(node)}"
    return (f"{sign}(", node, ")") if is_loose else (sign, node, "")


def _bracketed(opening: str, pieces: list[Piece], closing: str, room: int) -> list[str]:
    """Short pieces share a line."""
    room -= len(INDENT)
    lines: list[str] = []
    is_open = False
    for piece in pieces:
        new = broken(*piece, room)
        if is_open and len(new) == 1 and len(lines[-1]) + len(new[0]) < room:
            lines[-1] += f" {new[0]}"
        else:
            lines += new
        is_open = len(new) == 1
    return [opening, *(INDENT + line for line in lines), closing]
