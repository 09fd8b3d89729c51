"""Last touches on emitted syntax, which make it read as a person would have written it."""

from __future__ import annotations

import ast
import bisect
import collections
from collections.abc import Collection
from typing import Any

from s2sad.frontend.syntax import all_nodes


def restore_breaks(function: ast.FunctionDef) -> None:
    """`stop = False; ...; if c: stop = True; if stop: break` is `...; if c: break`."""
    nodes = all_nodes(function)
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


def free_when_done(body: list[ast.stmt], arrays: Collection[str]) -> None:
    """Delete these variables after the source line that last uses each, if much work is left."""
    lines = [i for i, statement in enumerate(body) if hasattr(statement, "comment")]
    last_uses = {
        node.id: position
        for position, statement in enumerate(body)
        for node in all_nodes(statement)
        if isinstance(node, ast.Name) and node.id in arrays
    }
    done = collections.defaultdict(list)
    for name, position in last_uses.items():
        following = bisect.bisect_right(lines, position)
        if following < len(lines) - 1:
            done[lines[following]].append(ast.Name(name, ast.Del()))
    for position in sorted(done, reverse=True):
        body.insert(position, ast.Delete(list(done[position]), lineno=0))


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
