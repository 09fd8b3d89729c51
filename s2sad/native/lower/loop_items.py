"""What a `for` loop runs through, with the `zip`, `enumerate` and `reversed` around it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from s2sad import ir
from s2sad.native.lower import complex_numbers
from s2sad.native.lower.arithmetic import as_index
from s2sad.native.lower.sequences import Items
from s2sad.native.lower.values import literal, python_number
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.integers import LARGEST, ONE, ZERO, minus, plus, same, smaller


def loop_items(b: Builder, source: ir.Expr, evaluate: Callable[[ir.Expr], Any]) -> Items:
    if not isinstance(source, ir.Op) or source.kind != "call":
        return complex_numbers.items_of(b, evaluate(source))
    function, (args, kwargs) = evaluate(source.operands[0]), ir.arguments(source)
    parts = [loop_items(b, arg, evaluate) for arg in (args if function is zip else args[:1])]
    first, is_written_out = parts[0], all(part.is_written_out for part in parts)
    if function is reversed:
        last = minus(first.length, ONE)
        return Items(
            first.length, lambda i: first.at(minus(last, i)), is_written_out, first.check_length
        )
    if function is enumerate:
        given = [*args[1:], *kwargs.values()]
        start = as_index(evaluate(given[0])) if given else ZERO
        b.check(start < LARGEST // 2, "an integer outgrows 64 bits")
        counts = Items(first.length, lambda i: python_number(b, plus(start, i)))
        parts.insert(0, counts)
    elif literal(evaluate(kwargs.get("strict", ir.Literal(False)))):
        for part in parts[1:]:
            b.check(same(part.length, first.length), "the lengths that `zip` is given differ")
    length = functools.reduce(smaller, (part.length for part in parts))

    def check_lengths() -> None:
        for part in parts:
            part.check_length()

    return Items(length, lambda i: tuple(x.at(i) for x in parts), is_written_out, check_lengths)
