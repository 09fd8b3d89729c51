"""Put back the loop forms that lowering turned into flags."""

from __future__ import annotations

import ast
import collections
from typing import Any


def restore_breaks(function: ast.FunctionDef) -> None:
    """`stop = False; ...; if c: stop = True; if stop: break` is `...; if c: break`."""
    nodes = list(ast.walk(function))
    mentions = collections.Counter(node.id for node in nodes if isinstance(node, ast.Name))
    blocks = [b for node in nodes for b in vars(node).values() if isinstance(b, list)]
    for block in blocks:
        for loop in [node for node in block if isinstance(node, ast.For | ast.While)]:
            match loop.body:
                case [
                    *_,
                    ast.If(
                        body=[*_, ast.Assign([ast.Name(flag)], ast.Constant(True))], orelse=[]
                    ) as test,
                    ast.If(ast.Name(same), [ast.Break()], []),
                ] if flag == same and mentions[flag] == 3:
                    if starts := [node for node in block if _assigns(node, flag)]:
                        block.remove(starts[0])
                        test.body[-1] = ast.Break()
                        loop.body.pop()


def restore_while_test(block: list[ast.stmt]) -> None:
    """`going = test; while going: ...; going = test` is `while test`."""
    loop = block[-1] if block else None
    if not isinstance(loop, ast.While) or not isinstance(loop.test, ast.Name):
        return
    flag = loop.test.id
    mentions = [n for s in block for n in ast.walk(s) if isinstance(n, ast.Name) and n.id == flag]
    position = next((i for i in (-2, -3) if len(block) >= -i and _assigns(block[i], flag)), None)
    if position is None or len(mentions) != 3 or not _assigns(loop.body[-1], flag):
        return
    first: Any = block[position]
    is_adjacent = position == -2 or isinstance(getattr(block[-2], "value", None), ast.List)
    if is_adjacent and ast.dump(first) == ast.dump(loop.body[-1]):
        loop.test, loop.body = first.value, loop.body[:-1] or [ast.Pass()]
        del block[position]


def _assigns(statement: ast.stmt, name: str) -> bool:
    return isinstance(statement, ast.Assign) and getattr(statement.targets[0], "id", None) == name
