"""Functions that gather many values into each element of an array."""

from __future__ import annotations

import functools
from typing import Any

from s2sad.native.lower import arithmetic, arrays, indexing, operators, sequences
from s2sad.native.lower.contraction import fold
from s2sad.native.lower.library.table import as_array, implements
from s2sad.native.lower.sequences import as_numeric
from s2sad.native.lower.values import Computed, Index, Numeric, View
from s2sad.native.scalar import real_formulas
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value, Write
from s2sad.native.scalar.integers import INT, ONE, ZERO, larger, plus
from s2sad.native.scalar.terms import FLOAT64, Term, cast


def _target(a: Any) -> View | Computed:
    if not isinstance(a, View | Computed) or a.dtype != FLOAT64:
        raise Declined("`ufunc.at` has a loop kernel only for arrays of float64")
    return a


@implements("numpy.add.at")
def add_at(b: Builder, a: Any, indices: Any, values: Any, /) -> None:
    source = as_numeric(b, values)
    indexing.set_items(b, _target(a), sequences.array_index(b, indices), source, Write.ADD)


@implements("numpy.subtract.at")
def subtract_at(b: Builder, a: Any, indices: Any, values: Any, /) -> None:
    amounts = arrays.copy_of(b, as_numeric(b, values), FLOAT64)
    add_at(b, a, indices, operators.operate(b, "neg", [amounts]))


def _extreme_at(name: str, b: Builder, a: Any, indices: Any, values: Any, /) -> None:
    """The derivative of each element is that of the mean of the values that attain it."""
    target, source = arrays.writable(b, _target(a)), as_numeric(b, values)
    held = arrays.stored(b, source.shape, FLOAT64, arrays.reader(b, source))
    shape, locate = indexing.places(b, target, sequences.array_index(b, indices))
    arrays.fitted(b, shape, held)
    best, counts, totals = (arrays.allocate(b, target.shape, FLOAT64, True) for _ in range(3))

    def put(view: View, place: Index, value: Value, how: Write) -> None:
        b.store(value, view.buffer, arrays.offset_of(view, place), how)

    def compete(index: Index) -> None:
        place, value = locate(index), arrays.read_broadcast(b, held, index).term
        winner = getattr(real_formulas, name)(arrays.read(b, best, place).term, value)
        put(best, place, b.plain(winner), Write.REPLACE)

    def count(place: Index, value: Value) -> None:
        b.check(value.term.equals(value.term), "an extreme is NaN")
        wins = value.term.equals(arrays.read(b, best, place).term)
        put(counts, place, b.plain(cast(wins, FLOAT64)), Write.ADD)
        put(
            totals, place, arithmetic.choose(b, wins, value, arithmetic.zero(b, FLOAT64)), Write.ADD
        )

    def extreme(peak: Value, total: Value, ties: Value) -> Value:
        return b.let(name, peak.term, {0: total}, lambda _: 1 / ties.term)

    arrays.fill(b, best, lambda index: b.plain(arrays.read(b, target, index).term))
    in_order = functools.partial(arrays.each, b, in_order=True)
    in_order(shape, compete)
    in_order(target.shape, lambda i: count(i, arrays.read(b, target, i)))
    in_order(shape, lambda i: count(locate(i), arrays.read_broadcast(b, held, i)))
    arrays.assign(b, target, arrays.mapped(b, extreme, [best, totals, counts], FLOAT64))


for _name in ("maximum", "minimum"):
    implements(f"numpy.{_name}.at")(functools.partial(_extreme_at, _name))


@implements("bincount")
def bincount(b: Builder, x: Any, /, weights: Any = None, minlength: Any = None) -> Numeric:
    bins, amounts = as_array(b, x), None if weights is None else as_array(b, weights)
    if bins.dtype.kind != "i" or {len(one.shape) for one in (bins, amounts or bins)} != {1}:
        raise Declined("`np.bincount` has a loop kernel only for vectors, the first of integers")
    count = arrays.equal_size(b, bins.shape[0], (amounts or bins).shape[0])
    b.check(count > 0, "`np.bincount` is given nothing", b.calling_out)
    least = ZERO if minlength is None else arrays.checked_length(b, arithmetic.as_index(minlength))
    last = fold(b, bins.shape, INT, arrays.reader(b, bins), "max").term
    length = arrays.checked_length(b, larger(least, plus(last, ONE)))
    totals = arrays.allocate(b, (length,), FLOAT64 if amounts else INT, is_zeroed=True)

    def add(position: Term) -> None:
        place = cast(arrays.read(b, bins, (position,)).term, INT)
        b.check((place >= 0) & (place < length), "a bin is negative")
        amount = arrays.read(b, amounts, (position,)) if amounts else b.plain(ONE)
        b.store(arithmetic.convert(b, amount, totals.dtype), totals.buffer, place, Write.ADD)

    b.repeat(count, add)
    return totals
