"""Elementwise functions of complex values, from the formulas and rules that array kernels use."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from s2sad.native.lower import arithmetic, arrays
from s2sad.native.lower.memory_order import following
from s2sad.native.lower.values import PYTHON, Complex, Index, Number, Numeric
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value, Write
from s2sad.native.scalar.symbols import Symbol, SymbolicNamespace, apply, as_symbol
from s2sad.native.scalar.terms import Term, cast, constant, unknown_parts, without_checks
from s2sad_rules.table.forms import Elementwise

_OUT_OF_RANGE = "a complex value is outside the range that the kernel covers"


def elementwise(b: Builder, rule: Elementwise, operands: Sequence[Numeric | Complex]) -> Any:
    """Both parts are computed in one loop, since they share most of their work."""
    if rule.selects:
        raise Declined(f"`{rule.name}` has no loop kernel for complex numbers")
    given = [(x.real, x.imag) if isinstance(x, Complex) else (x,) for x in operands]
    reals = [parts[0] for parts in given]
    arithmetic.settle_promotion(b, reals)
    shape = arrays.broadcast(b, *(x.shape for x in reals))
    are_weak = [getattr(x, "form", None) is PYTHON for x in reals]

    def element(index: Index) -> list[Value]:
        items = [[arrays.read_broadcast(b, part, index) for part in parts] for parts in given]
        return _computed(b, rule, items, are_weak)

    if not shape:
        found: list[Any] = [Number(value) for value in element(())]
    elif arrays.is_small(shape):
        table = {index: element(index) for index in arrays.positions(shape)}
        example = next(iter(table.values()))
        found = [
            arrays.computed(b, shape, part.term.dtype, functools.partial(_looked_up, table, k))
            for k, part in enumerate(example)
        ]
    else:
        samples = [[b.leaf(part.dtype).term for part in parts] for parts in given]
        sample = apply(rule.name, *map(Symbol, map(tuple, samples), are_weak))
        found = [arrays.allocate(b, shape, part.dtype) for part in sample.parts]

        def store(index: Index) -> None:
            for view, value in zip(found, element(index), strict=True):
                b.store(value, view.buffer, arrays.offset_of(view, index), Write.FILL)

        arrays.each(b, shape, store)
    found = [following(rule.name, reals, part, is_elementwise=True) for part in found]
    return Complex(*found) if len(found) > 1 else found[0]


def _looked_up(table: dict[Index, list[Value]], part: int, index: Index) -> Value:
    return table[index][part]


def _computed(
    b: Builder, rule: Elementwise, operands: list[list[Value]], are_weak: list[bool]
) -> list[Value]:
    symbols = [
        Symbol(tuple(part.term for part in parts), is_weak)
        for parts, is_weak in zip(operands, are_weak, strict=True)
    ]
    leaves = {part.term for parts in operands for part in parts}

    def checked(symbol: Symbol) -> Symbol:
        parts = []
        for part in symbol.parts:
            for term in unknown_parts(part, leaves.__contains__):
                if term.op == "checked":
                    b.check(without_checks(term.args[1], leaves), _OUT_OF_RANGE)
            parts.append(without_checks(part, leaves))
        return replace(symbol, parts=tuple(parts))

    out = checked(apply(rule.name, *symbols))
    given = list(map(arithmetic.literal_or, symbols))
    slopes: list[tuple[Value, tuple[Term, Term]]] = []  # of the result's two parts
    for position in rule.partials:
        if all(b.is_plain(x) or x.term.dtype.kind != "f" for x in operands[position]):
            continue
        partial = checked(as_symbol(rule.partial(position, SymbolicNamespace(), out, given)))
        dtype = out.parts[0].dtype
        real, imag = (*(cast(part, dtype) for part in partial.parts), constant(0, dtype))[:2]
        along_imag = (imag, -real) if rule.conjugates else (-imag, real)
        slopes += zip(operands[position], [(real, imag), along_imag], strict=False)
    sources = {k: source for k, (source, _) in enumerate(slopes)}

    def slope(part: int, position: int) -> Term:
        return slopes[position][1][part]

    return [
        b.let((rule, part), term, sources, functools.partial(slope, part), is_steep=rule.singular)
        for part, term in enumerate(out.parts)
    ]
