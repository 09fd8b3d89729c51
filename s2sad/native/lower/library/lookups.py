"""Look-ups in sorted tables and in masks, and tests of closeness."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from s2sad.native.lower import arrays, masks
from s2sad.native.lower.arithmetic import choose, convert, ufunc
from s2sad.native.lower.contraction import fold
from s2sad.native.lower.library.table import IMPLEMENTATIONS, as_array, implements
from s2sad.native.lower.sequences import as_numeric
from s2sad.native.lower.values import Index, Number, Numeric, View, from_python, python_number
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value
from s2sad.native.scalar.integers import (
    INT,
    LARGEST,
    ONE,
    ZERO,
    larger,
    minus,
    plus,
    quotient,
    smaller,
    whole,
)
from s2sad.native.scalar.real_formulas import is_finite
from s2sad.native.scalar.terms import BOOL, FLOAT64, DType, Term, cast, select


def _table(b: Builder, values: Any) -> View:
    table = arrays.in_memory(b, as_array(b, values))
    if len(table.shape) != 1:
        raise Declined("a table is not a vector")
    return table


def _require_sorted(b: Builder, table: View) -> None:
    """NumPy starts each search from the one before, so on other tables it finds other places."""

    def is_fall(index: Index) -> Value:
        first, second = (
            arrays.read(b, table, (at,)).term for at in (index[0], plus(index[0], ONE))
        )
        return b.plain(~(first <= second))

    site, terms = b.site(), (table.buffer, table.offset, *table.shape, *table.strides)
    is_fixed = not (b.plan.get(site) or any(map(b.depth_of, terms)))
    with b.at_the_start() if is_fixed else contextlib.nullcontext():
        if is_fixed:
            b.pin(table.buffer, "a table changes", site)
        falls = fold(b, (larger(minus(table.shape[0], ONE), ZERO),), FLOAT64, is_fall, "sum")
        b.check(falls.term.equals(0), "a table is not sorted")


def _place(b: Builder, table: View, key: Term, is_after_equals: bool, is_sorted: bool) -> Term:
    """In a sorted table every key takes as many halvings, so that none is mispredicted.

    In any other the place depends on which entries are tried, and these are Python's.
    """
    b.check(key.equals(key), "a key is NaN")

    def halve(_: Term, given: list[Value]) -> tuple[list[Value], Term]:
        low, places = (x.term for x in given)
        half = quotient(places if is_sorted else plus(places, ONE), whole(2))
        entry = cast(arrays.read(b, table, (minus(low + half, ONE),)).term, key.dtype)
        if not is_sorted:
            b.check(entry.equals(entry), "a table holds NaN")
        is_before = entry <= key if is_after_equals else entry < key
        left = places - half if is_sorted else select(is_before, places - half, half)
        return [b.plain(low + half * cast(is_before, INT)), b.plain(left)], places > 1

    starts = [b.plain(ZERO), b.plain(plus(table.shape[0], ONE))]
    return b.serial(whole(LARGEST), starts, halve)[0].term


def _places(
    b: Builder, table: View, keys: Numeric, dtype: DType, is_after_equals: bool, is_sorted: bool
) -> Numeric:
    if is_sorted:
        _require_sorted(b, table)

    def element(index: Index) -> Value:
        key = cast(arrays.read(b, keys, index).term, dtype)
        return b.plain(_place(b, table, key, is_after_equals, is_sorted))

    return arrays.stored(b, keys.shape, INT, element)


@implements("searchsorted", "ndarray.searchsorted")
def searchsorted(b: Builder, a: Any, v: Any, side: Any = "left") -> Numeric:
    table, keys = _table(b, a), arrays.at_hand(b, as_numeric(b, v))
    if side not in ("left", "right") or not {table.dtype, keys.dtype} <= {INT, FLOAT64}:
        raise Declined("`searchsorted` has no loop kernel for these arguments")
    dtype = INT if table.dtype == keys.dtype == INT else FLOAT64
    return _places(b, table, keys, dtype, side == "right", is_sorted=bool(keys.shape))


def _bisect(is_after_equals: bool, b: Builder, a: Any, x: Any) -> Any:
    found = searchsorted(b, a, x, "right" if is_after_equals else "left")
    if not isinstance(found, Number):
        raise Declined("`bisect` looks for more than a number")
    return python_number(b, found.term)


IMPLEMENTATIONS["_bisect.bisect_left"] = functools.partial(_bisect, False)
IMPLEMENTATIONS["_bisect.bisect_right"] = functools.partial(_bisect, True)


@implements("interp")
def interp(b: Builder, x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Numeric:
    """At a node the slope is that of the segment to the right, if there is one."""
    points, nodes, values = arrays.at_hand(b, as_numeric(b, x)), _table(b, xp), _table(b, fp)
    count = arrays.equal_size(b, nodes.shape[0], values.shape[0])
    b.check(count > 1, "a table has no segment")
    places = _places(b, nodes, points, FLOAT64, is_after_equals=True, is_sorted=True)

    def element(index: Index) -> Value:
        point = convert(b, arrays.read(b, points, index), FLOAT64)
        end = smaller(larger(arrays.read(b, places, index).term, ONE), minus(count, ONE))
        x0, x1, y0, y1 = (
            convert(b, arrays.read(b, table, (at,)), FLOAT64)
            for table in (nodes, values)
            for at in (minus(end, ONE), end)
        )
        slope = ufunc(b, "divide", ufunc(b, "subtract", y1, y0), ufunc(b, "subtract", x1, x0))
        b.check(is_finite(slope.term) & is_finite(x0.term), "a table has a step or is not finite")
        inside = ufunc(b, "add", ufunc(b, "multiply", slope, ufunc(b, "subtract", point, x0)), y0)
        below = y0 if left is None else convert(b, left.value, FLOAT64)
        above = y1 if right is None else convert(b, right.value, FLOAT64)
        return choose(
            b, point.term < x0.term, below, choose(b, point.term > x1.term, above, inside)
        )

    return arrays.stored(b, points.shape, FLOAT64, element)


@implements("nonzero", "ndarray.nonzero")
def nonzero(b: Builder, a: Any, /) -> tuple[Numeric, ...]:
    return tuple(arrays.copy_of(b, table) for table in masks.positions_of(b, as_array(b, a)))


@implements("isclose")
def isclose(b: Builder, x: Any, y: Any, /, rtol: Any = 1e-5, atol: Any = 1e-8) -> Numeric:
    operands = [as_numeric(b, from_python(b, value)) for value in (x, y, rtol, atol)]
    if any(operand.dtype not in (INT, FLOAT64) for operand in operands):
        raise Declined("`isclose` has a loop kernel only in double precision")

    def element(index: Index) -> Value:
        items = (cast(arrays.read_broadcast(b, one, index).term, FLOAT64) for one in operands)
        x, y, rtol, atol = items
        return b.plain(((abs(x - y) <= atol + rtol * abs(y)) & is_finite(y)) | x.equals(y))

    shape = arrays.broadcast(b, *(operand.shape for operand in operands))
    return arrays.computed(b, shape, BOOL, element, arrays.cost_of(*operands) + 2)


@implements("allclose")
def allclose(b: Builder, x: Any, y: Any, /, *tolerances: Any, **named: Any) -> Any:
    found = IMPLEMENTATIONS["numpy.all"](b, isclose(b, x, y, *tolerances, **named))
    return python_number(b, found.term)
