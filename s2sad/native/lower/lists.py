"""A list that a region makes and changes: numbers, or arrays of one shape, in a growing buffer."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import numpy as np

from s2sad.native.lower import arithmetic, arrays
from s2sad.native.lower.memory_order import is_in_c_order
from s2sad.native.lower.mixed_numbers import INTEGER_TAG, forbid, tag_of
from s2sad.native.lower.values import (
    BOXED,
    Complex,
    Display,
    Number,
    Numeric,
    Shape,
    View,
    dense_strides,
)
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Write
from s2sad.native.scalar.integers import (
    FALSE,
    INT,
    ONE,
    ZERO,
    known,
    minus,
    plus,
    product,
    same,
    times,
    whole,
)
from s2sad.native.scalar.plan import Retry, Site
from s2sad.native.scalar.terms import FLOAT64, DType, Term, call, cast, select


@dataclass(frozen=True)
class _Layout:
    """What all the items have in common. None is for what varies."""

    dtype: DType
    sizes: tuple[int | None, ...]
    form: Term | None
    has_integers: bool = False  # among floats
    may_be_reordered: bool = False
    is_complex: bool = False  # the last axis of an item then has its two parts


def _layout_of(item: Any) -> _Layout:
    if isinstance(item, Complex):
        real = _layout_of(item.real)
        return replace(real, sizes=(*real.sizes, 2), is_complex=True)
    if not isinstance(item, Numeric):
        raise Declined("it changes a list that holds more than numbers and arrays")
    if not isinstance(item, Number):
        sizes = tuple(map(known, item.shape))
        return _Layout(item.dtype, sizes, None, may_be_reordered=not is_in_c_order(item))
    is_mixed = item.is_integer is not FALSE
    form = item.form if item.form.op == "constant" and not is_mixed else None
    return _Layout(item.dtype, (), form, is_mixed)


def _widened(old: _Layout, new: _Layout) -> _Layout:
    are_alike = old.dtype == new.dtype or (
        not old.sizes and {old.dtype, new.dtype} == {INT, FLOAT64}
    )
    if len(old.sizes) != len(new.sizes) or not are_alike or old.is_complex != new.is_complex:
        raise Declined("the items of a list differ in rank or dtype")
    sizes = tuple(x if x == y else None for x, y in zip(old.sizes, new.sizes, strict=True))
    dtype = np.result_type(old.dtype, new.dtype)
    is_mixed = old.has_integers or new.has_integers or old.dtype != new.dtype
    form = old.form if old.form is new.form and not is_mixed else None
    may_be_reordered = old.may_be_reordered or new.may_be_reordered
    return _Layout(dtype, sizes, form, is_mixed, may_be_reordered, old.is_complex)


class GrowingList:
    """Its items are copies, so an array that it has been given must not change afterwards."""

    def __init__(self, b: Builder, site: Site, layout: _Layout) -> None:
        self.b, self.site, self.layout = b, site, layout
        self._state = arrays.allocate(b, (whole(1 + len(layout.sizes)),), INT, is_zeroed=True)
        self._items, self._tags = b.allocate(ZERO), b.allocate(ZERO)

    def length(self) -> Term:
        return self._get(0)

    def _get(self, slot: int) -> Term:
        return self.b.load(self._state.buffer, whole(slot), INT).term

    def _set(self, slot: int, value: Term) -> None:
        self.b.store(self.b.plain(value), self._state.buffer, whole(slot), Write.REPLACE)

    def _item_shape(self) -> Shape:
        sizes = enumerate(self.layout.sizes, 1)
        return tuple(self._get(slot) if size is None else whole(size) for slot, size in sizes)

    def _current(self, buffer: Term, size: Term = ZERO) -> Term:
        target = self.b.leaf(INT).term
        self.b.emit(code.Resize(target, buffer, size))
        return target

    def _admit(self, item: Any) -> None:
        if (layout := _widened(self.layout, _layout_of(item))) != self.layout:
            self.b.plan.note(self.site, layout)
            raise Retry
        for part in (item.real, item.imag) if isinstance(item, Complex) else (item,):
            if isinstance(part, Number):
                self.b.check(part.form.differs(BOXED), "a list is given an array of rank 0")
            elif isinstance(part, View):
                self.b.pin(part.buffer, "an array changes after a list has been given it")

    def append(self, given: Numeric | Complex) -> None:
        self._admit(given)
        item = (
            arrays.interleaved(self.b, given.real, given.imag)
            if isinstance(given, Complex)
            else given
        )
        b, length = self.b, self.length()
        for slot, (size, old) in enumerate(zip(item.shape, self._item_shape(), strict=True), 1):
            if old.op != "constant":
                b.check(length.equals(0) | same(size, old), "the items of a list differ in shape")
                self._set(slot, size)
        self._set(0, plus(length, ONE))
        self._put(length, item, Write.REPLACE if b.plan.get((self.site, "shrinks")) else Write.FILL)
        if not isinstance(item, Number) and b.plan.get((self.site, "outlives")):
            self._note_source(length, arrays.in_memory(b, item))

    def _note_source(self, position: Term, item: View) -> None:
        """Its buffer's serial number, negated if the item is not all of that in order."""
        if not item.is_writable:
            raise Declined("a list that holds a read-only view outlives the loop")
        b, serial = self.b, call("serial", item.buffer)
        tests = map(same, (item.offset, *item.strides), (ZERO, *dense_strides(item.shape)))
        source = select(functools.reduce(operator.and_, tests), serial, -serial)
        sources = self._current(self._tags, times(plus(position, ONE), whole(INT.itemsize)))
        b.store(b.plain(source), sources, position, Write.FILL)

    def replace(self, position: Term, item: Numeric) -> None:
        if self.layout.sizes:
            raise Declined("it replaces an array in a list")
        self._admit(item)
        self._put(position, item, Write.REPLACE)
        self.b.writes += 1

    def pop(self, position: Term) -> Number:
        """The position is in bounds."""
        b, last = self.b, minus(self.length(), ONE)
        if self.layout.sizes:
            raise Declined("it takes an array out of a list")
        b.plan.note((self.site, "shrinks"))
        found = self.number_at(position)

        def move_up(step: Term) -> None:
            place = plus(position, step)
            self.replace(place, self.number_at(plus(place, ONE)))

        b.repeat(minus(last, position), move_up)
        self._set(0, last)
        return found

    def _put(self, position: Term, item: Numeric, how: Write) -> None:
        b, dtype, count = self.b, self.layout.dtype, product(item.shape)
        length = plus(position, ONE)
        buffer = self._current(self._items, arrays.size_in_bytes(b, (length, *item.shape), dtype))
        place = View(dtype, item.shape, buffer, times(position, count), dense_strides(item.shape))
        arrays.fill(b, place, arrays.reader(b, item), how)
        if isinstance(item, Number) and self.layout.form is None:
            tags = self._current(self._tags, times(length, whole(INT.itemsize)))
            b.store(b.plain(tag_of(arithmetic.held_as(b, item, dtype))), tags, position, how)

    def as_parts(self) -> list[View]:
        """A list of complex values, as the real and the imaginary part of one array."""
        return [arrays.part_of(self._all(), position) for position in range(2)]

    def as_view(self) -> View:
        if self.layout.is_complex:
            raise Declined("this use of a list of complex values has no loop kernel")
        return self._all()

    def _all(self) -> View:
        shape = (self.length(), *self._item_shape())
        buffer = self._current(self._items)
        view = View(self.layout.dtype, shape, buffer, ZERO, dense_strides(shape), False)
        return replace(view, may_be_reordered=self.layout.may_be_reordered)

    def tags(self) -> View | Term:
        """The source of each array, the tag of each number, or the form that all numbers have."""
        if self.layout.form is not None:
            return self.layout.form
        return View(INT, (self.length(),), self._current(self._tags), ZERO, (ONE,), False)

    def number_at(self, position: Term) -> Number:
        value, tags = arrays.read(self.b, self.as_view(), (position,)), self.tags()
        tag = arrays.read(self.b, tags, (position,)).term if isinstance(tags, View) else tags
        if not self.layout.has_integers:
            return Number(value, tag)
        return Number(value, tag & whole(INTEGER_TAG - 1), tag >= INTEGER_TAG)

    def require_a_float(self) -> None:
        """Before it becomes an array, which would else be one of integers."""
        if self.layout.has_integers:
            b, length = self.b, self.length()
            count = b.parallel(length, lambda i: b.plain(cast(self.number_at(i).is_integer, INT)))
            assert count
            forbid(b, same(count.term, length))


def new_list(b: Builder, items: Sequence[Any]) -> Display | GrowingList:
    site = b.site()
    if (layout := b.plan.get(site)) is None:
        return Display(tuple(items), site, b.open[-1].block)
    grown = GrowingList(b, site, layout)
    for item in items:
        grown.append(item)
    return grown


def is_at_home(b: Builder, items: Display | GrowingList) -> TypeGuard[Display]:
    return isinstance(items, Display) and items.home is b.open[-1].block


def growing(b: Builder, items: Display | GrowingList, example: Any) -> GrowingList:
    """The list, in the form that can change."""
    if isinstance(items, Display):
        b.plan.note(items.site, _layout_of(example))
        raise Retry
    return items


def repeated(b: Builder, items: Display, count: Any) -> GrowingList:
    """`[x] * count`."""
    if not items.items or not all(isinstance(item, Number) for item in items.items):
        raise Declined("it repeats a list that holds more than numbers")
    grown = growing(b, new_list(b, []), items.items[0])

    def append_all(_: Term) -> None:
        for item in items.items:
            grown.append(item)

    b.repeat(arithmetic.as_index(count), append_all)
    return grown


def append(b: Builder, items: Display | GrowingList, item: Any) -> None:
    if isinstance(items, Display) and is_at_home(b, items):
        items.items += (item,)
    else:
        growing(b, items, item).append(item)
