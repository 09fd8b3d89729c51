"""The lists that a region makes.

A list is a `Display` while its items are known one by one. Once a loop or a branch changes it, it
is a `GrowingList`, whose items must be alike.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Self

from s2sad.native.lower import arithmetic, layouts
from s2sad.native.lower.paths import MOST_AXES
from s2sad.native.lower.shelves import Shelf, column_count, representative
from s2sad.native.lower.values import Display, Reference, Role, View
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Block, Write
from s2sad.native.scalar.integers import INT, ONE, ZERO, larger, minus, plus, same, whole
from s2sad.native.scalar.plan import Retry, Site
from s2sad.native.scalar.terms import Term, cast

_LENGTH, _FIRST, _MOST = range(3)  # what a list counts


class GrowingList(Reference):
    """Its `sort` is a site that stands for all that make lists which may take its place."""

    is_own = True
    cls: ClassVar[type] = list

    def __init__(self, b: Builder, counter: Term, shelf: Shelf) -> None:
        self.b, self._counter, self.shelf = b, counter, shelf
        self._home: Block | None = None
        self._counted: Term | None = None  # its length, if only the block that made it changed that

    @classmethod
    def new(cls, b: Builder, site: Site) -> Self:
        counter = b.allocate(whole(3 * INT.itemsize), is_zeroed=True)
        made = cls(b, counter, Shelf.new(b, representative(b, site)))
        made.expect(ZERO)
        return made

    @property
    def sort(self) -> Hashable:
        return self.shelf.site

    @property
    def terms(self) -> list[Term]:
        return [self._counter, *self.shelf.buffers]

    @classmethod
    def roles(cls, b: Builder, sort: Hashable) -> list[Role]:
        return [Role.BUFFER] * (1 + column_count(b, representative(b, sort)))

    @classmethod
    def rebuilt(cls, b: Builder, sort: Hashable, terms: list[Term]) -> GrowingList:
        return cls(b, terms[0], Shelf(b, representative(b, sort), terms[1:]))

    @classmethod
    def common_sort(cls, b: Builder, first: Hashable, second: Hashable) -> Hashable:
        first, second = representative(b, first), representative(b, second)
        if first != second:
            if b.plan.get((first, "rows")) is None:
                first, second = second, first
            b.plan.note((second, "is like"), first)
            raise Retry
        return first

    def _slot(self, slot: int) -> Term:
        return self.b.load(self._counter, whole(slot), INT).term

    def _set_slot(self, slot: int, value: Term) -> None:
        self.b.store(self.b.plain(value), self._counter, whole(slot), Write.REPLACE)

    def _row(self, position: Term) -> Term:
        return position

    def length(self) -> Term:
        return self._slot(_LENGTH)

    def expect(self, length: Term) -> None:
        self._home, self._counted = self.b.open[-1].block, length

    def likely_length(self) -> Term:
        """A later statement in a loop, or another name for the list, may have changed it."""
        if self._counted is None:
            return self.length()
        self.b.check(same(self.length(), self._counted), "it lists a number of items that varies")
        return self._counted

    def set_length(self, length: Term) -> None:
        self._counted = None
        self._set_slot(_LENGTH, length)

    def at(self, position: Term) -> Any:
        """The position is in bounds."""
        return self.shelf.get(self._row(position))

    def append(self, item: Any) -> None:
        length, shrinks = self.length(), self.b.plan.get((self.sort, "shrinks"))
        self.shelf.put(self._row(length), item, Write.REPLACE if shrinks else Write.FILL)
        counted = self._counted if self._home is self.b.open[-1].block else None
        self.set_length(plus(length, ONE))
        if counted is not None:
            self.expect(plus(counted, ONE))

    def replace(self, position: Term, item: Any, exists: bool = True) -> None:
        self.shelf.put(self._row(position), item, exists=exists)
        self.b.writes += 1

    def shorten(self, length: Term) -> None:
        self.b.plan.note((self.sort, "shrinks"))
        self.set_length(length)
        self.b.writes += 1

    def pop(self, position: Term) -> Any:
        """The position is in bounds."""
        last, found = minus(self.length(), ONE), self.at(position)

        def move_up(step: Term) -> None:
            place = plus(position, step)
            self.replace(place, self.at(plus(place, ONE)))

        self.b.repeat(minus(last, position), move_up)
        self.shorten(last)
        return found

    def insert(self, position: Term, item: Any) -> None:
        """The position is in bounds, or is the length."""
        length = self.length()
        self.append(item)

        def move_down(step: Term) -> None:
            place = minus(length, step)
            self.replace(place, self.at(minus(place, ONE)))

        self.b.repeat(minus(length, position), move_down)
        self.replace(position, item)

    def example(self) -> Any:
        """A stand-in with the type of an item, and those of its sizes that are constant."""
        with self.b.scratch():
            return self.shelf.get(ZERO)

    @property
    def holds_numbers(self) -> bool:
        return isinstance(self.shelf.layout, layouts.NumberLayout)

    def numbers(self) -> View:
        dtype, shape = self.shelf.layout.dtype, (self.length(),)
        return View(dtype, shape, self.shelf.numbers(), self._row(ZERO), (ONE,), is_writable=False)


class LongTuple(GrowingList):
    """A tuple whose length is not known."""

    cls = tuple


class Queue(GrowingList):
    """A `deque`. The rows that leave at its front are not used again."""

    cls = deque

    def _row(self, position: Term) -> Term:
        return plus(self.first(), position)

    def first(self) -> Term:
        return self._slot(_FIRST)

    def limit(self, most: Term) -> None:
        self.b.check(most > 0, "a deque can hold nothing")
        self._set_slot(_MOST, most)

    def append(self, item: Any) -> None:
        super().append(item)
        most = self._slot(_MOST)
        self.drop_first(cast((most > 0) & (self.length() > most), INT))

    def drop_first(self, count: Term) -> None:
        length = self.length()
        self._set_slot(_FIRST, self._row(count))
        self.set_length(minus(length, count))


def new_list(b: Builder, items: Sequence[Any]) -> Display | GrowingList:
    site = b.site()
    if not b.plan.get(site):
        return Display(tuple(items), frozenset([site]), b.open[-1].block)
    return filled(b, site, items)


def filled(b: Builder, site: Site, items: Sequence[Any]) -> GrowingList:
    grown = GrowingList.new(b, site)
    for item in items:
        grown.append(item)
    return grown


def growing(b: Builder, items: Display | GrowingList, *examples: Any) -> GrowingList:
    """The list, in the form that can change. The next attempt knows what its items are like."""
    if isinstance(items, Display):
        for site in items.sites:
            filled(b, site, [*items.items, *examples])
        layouts.raise_for_growth(b, items.sites)
    if isinstance(items, LongTuple):
        raise Declined("it changes a tuple")
    return items


def repeated(b: Builder, items: Display, count: Any) -> Display | GrowingList:
    """`[x] * count`."""
    times = arithmetic.as_index(count)
    if times.op == "constant" and times.value * len(items.items) <= MOST_AXES:
        return new_list(b, items.items * times.value)
    if not items.items:
        raise Declined("it repeats an empty list")
    grown = GrowingList.new(b, b.site())

    def append_all(_: Term) -> None:
        for item in items.items:
            grown.append(item)

    b.repeat(times, append_all)
    grown.expect(larger(times, ZERO) * len(items.items))
    return grown


def append(b: Builder, items: Display | GrowingList, item: Any) -> None:
    if isinstance(items, Display) and items.is_at_home(b):
        items.items += (item,)
    else:
        growing(b, items, item).append(item)
