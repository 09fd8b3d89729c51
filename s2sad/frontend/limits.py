"""The syntax, size and depth that a function may have, and the stack to transform a deep one."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator

from s2sad_rules.table.errors import Place, Refusal
from s2sad_rules.table.interpreter import SpareFrames

MAX_STATEMENTS = 20_000
MAX_DEPTH = 1_000  # each `elif`, and each further term of a sum, is a level of the syntax tree
_SPARE_FRAMES = 10 * MAX_DEPTH
_SPLIT = "Split it into smaller functions."

# Python 3.13's statements and expressions. Anything newer would pass a value on unseen.
_KNOWN_SYNTAX = frozenset(
    """AnnAssign Assert Assign AsyncFor AsyncFunctionDef AsyncWith AugAssign Break ClassDef Continue
    Delete Expr For FunctionDef Global If Import ImportFrom Match Nonlocal Pass Raise Return Try
    TryStar TypeAlias While With Attribute Await BinOp BoolOp Call Compare Constant Dict DictComp
    FormattedValue GeneratorExp IfExp JoinedStr Lambda List ListComp Name NamedExpr Set SetComp
    Slice Starred Subscript Tuple UnaryOp Yield YieldFrom""".split()  # noqa: SIM905
)


def check_syntax(function: ast.AST, place: Place) -> None:
    for node in ast.walk(function):
        if isinstance(node, ast.stmt | ast.expr) and type(node).__name__ not in _KNOWN_SYNTAX:
            cause = f"`{ast.unparse(node)}` is newer syntax than s2sad knows"
            remedy = "Spell it another way, or move it to a function that gets only constants."
            raise Refusal(cause, remedy, place._replace(line=node.lineno))


def check_size(function: ast.AST, place: Place) -> None:
    statements, depth, level = -1, 0, [function]
    while level:
        statements += sum(isinstance(node, ast.stmt) for node in level)
        depth, level = depth + 1, [child for node in level for child in ast.iter_child_nodes(node)]
    if statements > MAX_STATEMENTS:
        size = f"has {statements:,} statements, and the limit is {MAX_STATEMENTS:,}"
    elif depth > MAX_DEPTH:
        size = f"is nested {depth:,} levels deep, and the limit is {MAX_DEPTH:,}"
    else:
        return
    raise Refusal(f"`{place.function}` {size}", _SPLIT, place)


@contextlib.contextmanager
def deep_stack(place: Place) -> Iterator[None]:
    """Room for passes that recurse over a function, however deep the caller's stack is already.

    Python's parser and compiler have fixed limits of their own, which emitted code can still meet.
    """
    with SpareFrames(_SPARE_FRAMES):
        try:
            yield
        except (RecursionError, SyntaxError, MemoryError) as error:
            if not isinstance(error, RecursionError) and not _is_parsers_limit(error):
                raise
            cause = f"`{place.function}` is nested too deeply to transform"
            raise Refusal(cause, _SPLIT, place) from error


def _is_parsers_limit(error: BaseException) -> bool:
    """An overflow of its stack is a `MemoryError`, with no text before Python 3.12."""
    return not str(error) or "too many" in str(error) or "too complex" in str(error)
