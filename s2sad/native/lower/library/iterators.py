"""Iterators over tuples of positions, each of which is worked out from the number of the pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from s2sad.native.lower import arrays, sequences
from s2sad.native.lower.library.table import as_shape, implements
from s2sad.native.lower.sequences import Items, Lazy
from s2sad.native.lower.values import Range, literal
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import INT, ONE, ZERO, fits, modulo, quotient, times, whole
from s2sad.native.scalar.terms import FLOAT64, Term, call, cast

_LONGEST = 2**24  # up to here a square root finds the row of a pair exactly


def _unchanging(b: Builder, iterable: Any) -> Items:
    """Python lists an iterable's items at once, which for a range makes no difference."""
    if not isinstance(iterable, Range):
        raise Declined("an iterator has a loop kernel only over ranges")
    return sequences.items_of(b, iterable)


def _lazy_product(b: Builder, factors: Sequence[Items]) -> Lazy:
    length = ONE
    for factor in factors:
        b.check(fits("product", length, factor.length), "an integer outgrows 64 bits")
        length = times(length, factor.length)

    def at(position: Term) -> tuple[Any, ...]:
        found = []
        for factor in reversed(factors):
            found.append(factor.at(modulo(position, factor.length)))
            position = quotient(position, factor.length)
        return tuple(found[::-1])

    return Lazy(Items(length, at), b.site(), b.open[-1].block)


@implements("ndindex")
def ndindex(b: Builder, *shape: Any) -> Lazy:
    sizes = as_shape(b, shape[0] if len(shape) == 1 else shape)
    ranges = [Range(ZERO, ONE, arrays.checked_length(b, size)) for size in sizes]
    return product(b, *ranges)


@implements("itertools.product")
def product(b: Builder, *iterables: Any, repeat: Any = 1) -> Lazy:
    return _lazy_product(b, [_unchanging(b, iterable) for iterable in iterables] * literal(repeat))


@implements("itertools.combinations")
def pairs(b: Builder, iterable: Any, r: Any) -> Lazy:
    if literal(r) != 2:
        raise Declined("`combinations` has a loop kernel only for pairs")
    items = _unchanging(b, iterable)
    n, two = items.length, whole(2)
    b.check(n < _LONGEST, "there are too many pairs")
    length = quotient(n * (n - 1), two)

    def at(position: Term) -> tuple[Any, Any]:
        left = length - 1 - position  # counted from the end, row k has k + 1 pairs
        row = quotient(cast(call("sqrt", cast(8 * left + 1, FLOAT64)), INT) - 1, two)
        return items.at(n - 2 - row), items.at(n - 1 - left + quotient(row * (row + 1), two))

    return Lazy(Items(length, at), b.site(), b.open[-1].block)
