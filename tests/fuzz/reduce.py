"""Cut a failing program down. It works on the text, so it also serves programs written by hand."""

import ast

from tests.fuzz.grammar import PRELUDE


def reduced(text, still_fails):
    """A program that still fails, from which no statement or operation can be taken away."""
    tree = ast.parse(text.removeprefix(PRELUDE))

    def current():
        return f"{PRELUDE}\n\n{ast.unparse(tree)}\n"

    has_shrunk = True
    while has_shrunk:
        has_shrunk = False
        for cuts in (_statement_cuts, _expression_cuts):
            for node in _walk(tree):
                for field, smaller in cuts(node):
                    before = getattr(node, field)
                    setattr(node, field, smaller)
                    if still_fails(current()):
                        has_shrunk = True
                    else:
                        setattr(node, field, before)
    return current()


def _walk(node):
    """Unlike `ast.walk`, it looks for a node's children only after the node has been cut."""
    yield node
    for child in ast.iter_child_nodes(node):
        yield from _walk(child)


def _statement_cuts(node):
    for field in ("body", "orelse", "finalbody"):
        if not isinstance(block := getattr(node, field, None), list):
            continue
        for statement in reversed(block):
            inner = [getattr(statement, name, None) for name in ("body", "orelse")]
            for replacement in [[], *filter(None, inner)]:
                if statement in (now := getattr(node, field)):
                    place = now.index(statement)
                    yield field, now[:place] + replacement + now[place + 1 :]


def _expression_cuts(node):
    for item in getattr(node, "elts", ())[1:]:
        yield "elts", [other for other in node.elts if other is not item]
    for field, value in ast.iter_fields(node):
        for place, child in enumerate(value if isinstance(value, list) else [value]):
            if not isinstance(child, ast.expr) or field == "func" or _is_names(child):
                continue
            for part in ast.iter_child_nodes(child):
                now = getattr(node, field)
                if not isinstance(part, ast.expr) or part is getattr(child, "func", None):
                    continue
                if now is child:
                    yield field, part
                elif isinstance(now, list) and now[place] is child:
                    yield field, [*now[:place], part, *now[place + 1 :]]


def _is_names(node):
    """Is it the tuple of chosen parameters, which must stay a tuple?"""
    return isinstance(node, ast.Tuple) and all(isinstance(n, ast.Constant) for n in node.elts)
