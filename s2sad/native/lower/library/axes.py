"""Views that reorder or reverse axes, which need not be known until the kernel runs."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from s2sad.native.lower import arrays, sequences
from s2sad.native.lower.arithmetic import as_index
from s2sad.native.lower.fixing import make_constant
from s2sad.native.lower.library.table import as_array, implements
from s2sad.native.lower.lists import GrowingList
from s2sad.native.lower.memory_order import reordered
from s2sad.native.lower.values import Array, from_python
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Write
from s2sad.native.scalar.integers import (
    FALSE,
    INT,
    ONE,
    TRUE,
    ZERO,
    larger,
    minus,
    plus,
    same,
    smaller,
    whole,
)
from s2sad.native.scalar.plan import Retry
from s2sad.native.scalar.terms import Term, cast, select

MANY_AXES = 5  # a copy of a loop's body for each of them would take too long to compile


def _axes(b: Builder, given: Sequence[Any], rank: int) -> list[Term]:
    """Counted from the start. Few axes are made constants if they can be, for quicker code."""
    axes = [as_index(from_python(b, axis)) for axis in given]
    if rank < MANY_AXES and make_constant(b, axes):
        raise Retry
    axes = [select(axis < 0, plus(axis, whole(rank)), axis) for axis in axes]
    tests = [(axis >= 0) & (axis < rank) for axis in axes]
    tests += [first.differs(second) for first, second in itertools.combinations(axes, 2)]
    if (holds := functools.reduce(Term.__and__, tests, TRUE)) is FALSE:
        raise Declined("an axis is out of range, or named twice")
    b.check(holds, "an axis is out of range, or named twice")
    return axes


def _picked(b: Builder, values: tuple[Term, ...], order: Sequence[Term]) -> tuple[Term, ...]:
    if len(set(values)) == 1:
        return values
    tables = b.open[-1].known  # the two parts of a complex array share theirs
    if (key := ("table", values)) not in tables:
        tables[key] = b.allocate(whole(len(values) * INT.itemsize))
        for place, value in enumerate(values):
            b.store(b.plain(value), tables[key], whole(place), Write.FILL)
    return tuple(b.load(tables[key], place, INT).term for place in order)


def _in_order(b: Builder, array: Array, order: Sequence[Term]) -> Array:
    if all(axis.op == "constant" for axis in order):
        return permuted(array, [axis.value for axis in order])
    view = arrays.in_memory(b, array)
    shape, strides = (_picked(b, values, order) for values in (view.shape, view.strides))
    return reordered(replace(view, shape=shape, strides=strides))


def permuted(array: Array, order: Sequence[int]) -> Array:
    sizes = tuple(array.shape[axis] for axis in order)
    moved = arrays.rearranged(array, sizes, (ZERO,) * len(order), [(axis, ONE) for axis in order])
    return moved if list(order) == sorted(order) else reordered(moved)


@implements("transpose", "permute_dims")
def transpose(b: Builder, a: Any, axes: Any = None) -> Array:
    rank = len((array := as_array(b, a)).shape)
    if axes is None:
        return permuted(array, range(rank)[::-1])
    is_counted = isinstance(axes, GrowingList | Array)
    given = sequences.unpacked(b, axes, rank) if is_counted else sequences.listing(b, axes)
    if len(given) != rank:
        raise Declined("the axes do not fit the array")
    return _in_order(b, array, _axes(b, given, rank))


@implements("ndarray.transpose")
def transpose_method(b: Builder, a: Any, /, *axes: Any) -> Array:
    return transpose(b, a, axes[0] if len(axes) == 1 else axes or None)


@implements("swapaxes", "ndarray.swapaxes")
def swapaxes(b: Builder, a: Any, axis1: Any, axis2: Any) -> Array:
    rank = len((array := as_array(b, a)).shape)
    (first,), (second,) = (_axes(b, [axis], rank) for axis in (axis1, axis2))
    places = map(whole, range(rank))
    order = [select(same(k, first), second, select(same(k, second), first, k)) for k in places]
    return _in_order(b, array, order)


@implements("moveaxis")
def moveaxis(b: Builder, a: Any, source: Any, destination: Any) -> Array:
    rank = len((array := as_array(b, a)).shape)
    sources, ends = (_axes(b, sequences.listing(b, x), rank) for x in (source, destination))
    ascending = _sorted(sources)

    def axis_for(place: Term) -> Term:
        axis = functools.reduce(minus, (cast(end < place, INT) for end in ends), place)
        for moved in ascending:  # the others keep their order, and skip those that have moved
            axis = plus(axis, cast(axis >= moved, INT))
        for moved, end in zip(sources, ends, strict=True):
            axis = select(same(end, place), moved, axis)
        return axis

    return _in_order(b, array, [axis_for(whole(place)) for place in range(rank)])


def _sorted(terms: Sequence[Term]) -> list[Term]:
    found = list(terms)
    for i, j in itertools.combinations(range(len(found)), 2):
        found[i], found[j] = smaller(found[i], found[j]), larger(found[i], found[j])
    return found


@implements("flip")
def flip(b: Builder, m: Any, axis: Any = None) -> Array:
    rank = len((array := as_array(b, m)).shape)
    axes = _axes(b, range(rank) if axis is None else sequences.listing(b, axis), rank)
    origin, steps = [], []
    for along, length in enumerate(array.shape):
        is_flipped = functools.reduce(Term.__or__, (x.equals(along) for x in axes), FALSE)
        origin.append(select(is_flipped, larger(minus(length, ONE), ZERO), ZERO))
        steps.append((along, select(is_flipped, whole(-1), ONE)))
    if any(x.op != "constant" for x in axes):
        array = arrays.in_memory(b, array)
    return arrays.rearranged(array, array.shape, tuple(origin), steps)
