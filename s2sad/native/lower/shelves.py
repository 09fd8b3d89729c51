"""Rows of values that are alike, which is what lists, dicts and objects keep their contents in.

Each scalar of the values' layout has a column, a buffer that grows, unless it is one constant in
all rows. An array is held by reference, so it may have any shape, and other names.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.native.lower import layouts
from s2sad.native.lower.layouts import Guess
from s2sad.native.lower.values import Role, Unalike
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value, Write
from s2sad.native.scalar.integers import INT, ONE, ZERO, plus, times, whole
from s2sad.native.scalar.plan import Retry, Site
from s2sad.native.scalar.terms import Term

Column = str | Term  # the dtype of its buffer, or the constant that stands for it


class Unfilled(Declined):
    """A later statement may yet show what its rows are like."""

    def __init__(self, site: Site) -> None:
        super().__init__("it reads from a container that it has put nothing in")
        self.site = site


def is_put_off(b: Builder, site: Site) -> bool:
    """Does the code at this site read a shelf of which nothing is known so far?

    It is then left out of this attempt, which cannot be the last.
    """
    shelf = b.plan.get((site, "awaits"))
    if shelf is None or b.plan.get((representative(b, shelf), "rows")) is not None:
        return False
    b.is_incomplete = True
    return True


@contextlib.contextmanager
def may_be_put_off(b: Builder, site: Site) -> Iterator[None]:
    try:
        yield
    except Declined as refusal:
        cause: BaseException | None = refusal
        while cause and not isinstance(cause, Unfilled):
            cause = cause.__cause__
        if isinstance(cause, Unfilled) and not b.plan.has_changed:
            b.plan.note((site, "awaits"), cause.site)
        raise


def representative(b: Builder, site: Site) -> Site:
    while (other := b.plan.get((site, "is like"))) is not None:
        site = other
    return site


def column_count(b: Builder, site: Site) -> int:
    return sum(not isinstance(column, Term) for column in _columns(b, site))


def _columns(b: Builder, site: Site) -> tuple[Column, ...]:
    guess: Guess | None = b.plan.get((site, "rows"))
    return guess.details if guess else ()


@dataclass
class Shelf:
    """The plan has the layout under `site`, for all shelves that may take each other's place."""

    b: Builder
    site: Site
    buffers: list[Term]

    @classmethod
    def new(cls, b: Builder, site: Site, depth: int = -1) -> Shelf:
        return cls(b, site, [b.allocate(ZERO, depth=depth) for _ in range(column_count(b, site))])

    @property
    def is_unused(self) -> bool:
        return self.b.plan.get((self.site, "rows")) is None

    @property
    def layout(self) -> layouts.Layout:
        if (guess := self.b.plan.get((self.site, "rows"))) is None:
            raise Unfilled(self.site)
        return guess.layout

    def put(self, row: Term, value: Any, how: Write = Write.REPLACE, exists: bool = False) -> None:
        b, parts = self.b, self._admitted(value)
        roles, buffers = layouts.roles_of(b, self.layout), iter(self.buffers)
        for position, column in enumerate(_columns(b, self.site)):
            if not isinstance(column, Term):
                size = ZERO if exists else times(plus(row, ONE), whole(np.dtype(column).itemsize))
                b.store(parts[position], self._current(next(buffers), size), row, how)
                if roles[position] is Role.BUFFER:
                    self._note_held(parts[position].term, position)

    def get(self, row: Term) -> Any:
        b, parts = self.b, []
        roles, buffers = layouts.roles_of(b, self.layout), iter(self.buffers)
        for position, column in enumerate(_columns(b, self.site)):
            if isinstance(column, Term):
                parts.append(b.plain(column))
                continue
            parts.append(b.load(self._current(next(buffers)), row, np.dtype(column)))
            if roles[position] is Role.BUFFER:
                self._note_held(parts[-1].term, position)
        return layouts.rebuilt(b, self.layout, iter(parts))

    def numbers(self) -> Term:
        """For a shelf of numbers, the buffer that has their values."""
        return self._current(self.buffers[0])

    def _admitted(self, value: Any) -> list[Value]:
        """The value's parts. If the layout had to change for it, this attempt is thrown away."""
        b, layout, old = self.b, layouts.layout_of(value), self.b.plan.get((self.site, "rows"))
        if old:
            try:
                layout = layouts.widened(b, old.layout, layout)
            except Unalike:
                raise Declined("the items of a container differ in type, rank or dtype") from None
        parts = layouts.parts_of(b, layout, value)
        columns = [
            x.term if role is Role.FACT and x.term.op == "constant" else x.term.dtype.str
            for x, role in zip(parts, layouts.roles_of(b, layout), strict=True)
        ]
        if old and old.layout == layout and len(old.details) == len(columns):
            pairs = zip(columns, old.details, parts, strict=True)
            columns = [new if new is earlier else x.term.dtype.str for new, earlier, x in pairs]
        b.plan.note((self.site, "rows"), Guess(layout, tuple(columns)))
        if len(self.buffers) != (count := column_count(b, self.site)):
            if old:
                raise Retry
            self.buffers = [b.leaf(INT).term for _ in range(count)]
        return parts

    def _current(self, buffer: Term, size: Term = ZERO) -> Term:
        target = self.b.leaf(INT).term
        self.b.emit(code.Resize(target, buffer, size))
        return target

    def _note_held(self, buffer: Term, position: int) -> None:
        place = self.b.once((self.site, position), lambda: self.b.leaf(INT, 0).term)
        self.b.emit(code.Shelved(buffer, place))
