"""The instances that a region makes, and its dicts with strings for keys. They end with it.

One is `Fields` while only the block that made it changes it. After that it is a `Record`: a row
number, in a shelf that its class has for each field.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from s2sad.native.lower.layouts import raise_for_growth
from s2sad.native.lower.shelves import Shelf
from s2sad.native.lower.values import Fields, Reference, Role, code_of, python_number
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Write
from s2sad.native.scalar.integers import FALSE, INT, ONE, TRUE, ZERO, plus, same, whole
from s2sad.native.scalar.plan import Site
from s2sad.native.scalar.terms import Term

_MOST_FIELDS = 62  # each has a bit, which is set once it has been assigned


class Shape(NamedTuple):
    """The records that share their shelves."""

    cls: type
    keys: tuple[str, ...] = ()  # that a dict starts with
    site: Site = None  # of a dict that starts empty


@dataclass(frozen=True, eq=False)
class Record(Reference):
    is_own = True

    b: Builder
    shapes: frozenset[Shape]
    tag: Term  # which of them it has
    row: Term

    @classmethod
    def new(cls, b: Builder, shape: Shape, fields: dict[str, Any]) -> Record:
        key = (shape, "count", None)  # longer than that of any field
        count = b.once(key, lambda: b.allocate(whole(INT.itemsize), True, depth=0))
        row = b.load(count, ZERO, INT).term
        b.store(b.plain(plus(row, ONE)), count, ZERO, Write.REPLACE)
        made = cls(b, frozenset([shape]), code_of(b, shape), row)
        for name, value in fields.items():
            made._shelf(name).put(row, value)
        made._shelf(None).put(row, python_number(b, whole(sum(map(made._bit, fields)))))
        return made

    @property
    def sort(self) -> Hashable:
        return self.shapes

    @property
    def terms(self) -> list[Term]:
        return [self.tag, self.row]

    @classmethod
    def roles(cls, b: Builder, sort: Hashable) -> list[Role]:
        return [Role.FACT, Role.FACT]

    @classmethod
    def rebuilt(cls, b: Builder, sort: Any, terms: list[Term]) -> Record:
        return cls(b, sort, *terms)

    @classmethod
    def common_sort(cls, b: Builder, first: Any, second: Any) -> Hashable:
        return frozenset(first | second)

    @property
    def shape(self) -> Shape:
        if len(self.shapes) != 1:
            raise Declined("it uses an object whose class is not known")
        return next(iter(self.shapes))

    @property
    def cls(self) -> type:
        return self.shape.cls

    @property
    def names(self) -> tuple[str, ...]:
        """The keys of a dict."""
        expected = sum(map(self._bit, self.shape.keys))
        self.b.check(self._assigned().equals(expected), "it lists a dict that has gained keys")
        return self.shape.keys

    @property
    def may_gain_keys(self) -> bool:
        """Did it start empty, and has one been assigned so far?"""
        return self.shape.site is not None and bool(self._bits)

    def has_class(self, cls: type) -> Term:
        fitting = self.narrowed(cls, True).shapes
        found = TRUE if fitting == self.shapes else FALSE
        for shape in sorted(fitting, key=lambda one: code_of(self.b, one).value):
            found = found | same(self.tag, code_of(self.b, shape))
        return found

    def narrowed(self, cls: type, is_it: bool) -> Record:
        shapes = frozenset(one for one in self.shapes if (one.cls is cls) == is_it)
        return Record(self.b, shapes, self.tag, self.row)

    def has(self, name: str) -> Term:
        if name in self.shape.keys:
            return TRUE
        if self.b.plan.get(((self.shape, name), "rows")) is None:
            return FALSE  # if it is assigned further on, the plan changes
        return (self._assigned() & whole(self._bit(name))).differs(0)

    def get(self, name: str) -> Any:
        self.b.check(self.has(name), f"`{name}` has not been assigned")
        return self._shelf(name).get(self.row)

    def set(self, name: str, value: Any) -> None:
        self._shelf(name).put(self.row, value)
        if name not in self.shape.keys:
            assigned = python_number(self.b, self._assigned() | whole(self._bit(name)))
            self._shelf(None).put(self.row, assigned)

    def _assigned(self) -> Term:
        bits: Term = self._shelf(None).get(self.row).term
        return bits

    def _shelf(self, name: str | None) -> Shelf:
        site = (self.shape, name)
        return self.b.once(site, lambda: Shelf.new(self.b, site, depth=0))

    @property
    def _bits(self) -> dict[str, int]:
        return self.b.once((self.shape, "bits", None), dict)

    def _bit(self, name: str) -> int:
        names = self._bits
        if names.setdefault(name, len(names)) >= _MOST_FIELDS:
            raise Declined("an object has too many fields")
        return 1 << names[name]


Object = Fields | Record


def new(b: Builder, cls: type, fields: dict[str, Any], site: Site = None) -> Object:
    site = site or b.site()
    if not b.plan.get(site):
        home = b.open[-1].block
        return Fields(tuple(fields.values()), frozenset([site]), home, cls, tuple(fields))
    is_dict = issubclass(cls, dict)
    shape = Shape(cls, tuple(fields), None if fields else site) if is_dict else Shape(cls)
    return Record.new(b, shape, fields)


def has(owner: Object, name: str) -> Term:
    if isinstance(owner, Record):
        return owner.has(name)
    return TRUE if name in owner.names else FALSE


def get(owner: Object, name: str) -> Any:
    if isinstance(owner, Record):
        return owner.get(name)
    if name not in owner.names:
        raise Declined(f"`{name}` has not been assigned")
    return owner.items[owner.names.index(name)]


def put(b: Builder, owner: Object, name: str, value: Any) -> None:
    if isinstance(owner, Record):
        owner.set(name, value)
    elif owner.is_at_home(b):
        fields = dict(zip(owner.names, owner.items, strict=True)) | {name: value}
        owner.names, owner.items = tuple(fields), tuple(fields.values())
    else:
        raise_for_growth(b, owner.sites)


def are_one(b: Builder, first: Object, second: Object) -> Term:
    """`first is second`."""
    if isinstance(first, Record) and isinstance(second, Record):
        return same(first.tag, second.tag) & same(first.row, second.row)
    sites = (one.sites for one in (first, second) if isinstance(one, Fields))
    raise_for_growth(b, frozenset().union(*sites))
