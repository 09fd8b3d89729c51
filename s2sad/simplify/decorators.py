"""See through the decorators of `functools`, around a closure that is to be inlined.

functools.wraps(f)(wrapper)   ->   wrapper
"""

from __future__ import annotations

import functools
from typing import Any

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.kinds import Kind, Known
from s2sad.simplify import inlining, restated
from s2sad.simplify.rewrite import Rewrite, identity


def is_maker(function: Any, call: ir.Op) -> bool:
    """Does the call only make a decorator that `apply` knows?"""
    if len(call.operands) != 2:
        return False
    is_unbounded = call.detail in ((), ("maxsize",)) and _is_none(call.operands[1])
    return (function is functools.wraps and not call.detail) or (
        function is functools.lru_cache and is_unbounded
    )


def _is_none(expr: ir.Expr) -> bool:
    return isinstance(expr, ir.Literal) and expr.value is None


def apply(x: Rewrite, call: ir.Op) -> bool:
    """What they add to the closure is lost. If anything asks for it, the line stays as written."""
    if len(call.operands) != 2 or call.detail or not _is_closure(x.kind(call.operands[1])):
        return False
    decorator, closure = call.operands
    maker = x.maker_of(decorator)
    source = maker.operands[0] if maker and maker.kind == "call" else decorator
    expected = (functools.wraps, functools.lru_cache) if maker else (functools.cache,)
    if isinstance(source, ir.Op) or x.ask(source, identity) not in [*map(Known, expected)]:
        return False
    if x.kind(source) == Known(functools.wraps):
        return x.give(closure)
    return x.lessons.may_pull and x.give(inlining.value_of(x, restated.memoized, closure))


def _is_closure(kind: Kind) -> bool:
    return isinstance(kind, kinds.Made) and ir.op_of(kind.maker, "closure") is not None
