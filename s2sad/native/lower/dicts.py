"""Dicts, whether a region makes them or only reads them.

One with strings for keys is an object with fields. Any other is two lists, and runtime.h finds a
key's position in them.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from s2sad.analysis.heap import entry, keys_of
from s2sad.analysis.kinds import Box
from s2sad.native.lower import arithmetic, joins, lists, objects
from s2sad.native.lower.layouts import raise_for_growth
from s2sad.native.lower.lists import GrowingList
from s2sad.native.lower.objects import Object, Record
from s2sad.native.lower.outside import Outer
from s2sad.native.lower.paths import KEYS, VALUES
from s2sad.native.lower.values import (
    Fields,
    NotConstant,
    OneOf,
    Reference,
    Role,
    Text,
    code_of,
    from_python,
    is_option,
)
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import FALSE, INT, ONE, TRUE, plus, same, whole
from s2sad.native.scalar.plan import Site
from s2sad.native.scalar.terms import Term, call, cast

_KEY_BITS = 20  # for each part of a key of two or three
_MISSING = whole(-1)


class _WithDefault(dict[Any, Any]):
    """Stands for the class of the `defaultdict`s that have one factory."""

    factory: type


@functools.cache
def with_default(factory: type) -> type:
    return type(defaultdict.__name__, (_WithDefault,), {"factory": factory})


@dataclass(frozen=True, eq=False)
class Table(Reference):
    """Its keys are integers or strings, or short tuples of those."""

    is_own = True

    cls: type
    keys: GrowingList
    values: GrowingList

    @property
    def sort(self) -> Hashable:
        return self.cls, self.keys.sort, self.values.sort

    @property
    def terms(self) -> list[Term]:
        return [*self.keys.terms, *self.values.terms]

    @classmethod
    def roles(cls, b: Builder, sort: Any) -> list[Role]:
        return [role for part in sort[1:] for role in GrowingList.roles(b, part)]

    @classmethod
    def rebuilt(cls, b: Builder, sort: Any, terms: list[Term]) -> Table:
        count = len(GrowingList.roles(b, sort[1]))
        keys = GrowingList.rebuilt(b, sort[1], terms[:count])
        return cls(sort[0], keys, GrowingList.rebuilt(b, sort[2], terms[count:]))

    @classmethod
    def common_sort(cls, b: Builder, first: Any, second: Any) -> Hashable:
        if first[0] is not second[0]:
            return super().common_sort(b, first, second)
        return first[0], *(GrowingList.common_sort(b, first[i], second[i]) for i in (1, 2))

    def position_of(self, key: Any, if_new: Term = _MISSING) -> Term:
        b = self.keys.b
        return _look_up(b, self.keys.sort, call("serial", self.keys.terms[0]), key, if_new)

    def put(self, key: Any, value: Any) -> None:
        length = self.keys.length()
        position = self.position_of(key, if_new=length)
        self.keys.replace(length, key, exists=False)  # it counts only if the list gets longer
        self.values.replace(position, value, exists=False)
        for items in (self.keys, self.values):
            items.set_length(plus(length, cast(same(position, length), INT)))


Dict = Object | Table | Outer


def is_dict(value: Any) -> bool:
    if isinstance(value, Outer):
        return value.kind.cls is dict
    if isinstance(value, Record):
        return any(issubclass(shape.cls, dict) for shape in value.shapes)
    return isinstance(value, Fields | Table) and issubclass(value.cls, dict)


def _look_up(b: Builder, site: Site, owner: Term, key: Any, if_new: Term) -> Term:
    """Negative for a key that is missing, unless it is to get the position `if_new`."""
    parts = key if isinstance(key, tuple) else (key,)
    if fields := [term for part in parts if isinstance(part, Text) for term in part.fields]:
        raise NotConstant("a key is made as the loop runs", *fields)
    are_named = [isinstance(part, OneOf) or is_option(part) for part in parts]
    form = isinstance(key, tuple), are_named
    if not 0 < len(parts) < 4 or b.once((site, "keys", None), lambda: form) != form:
        raise Declined("the keys of a dict are not alike")
    packed, *others = [
        code_of(b, part) if is_named else arithmetic.as_index(part)
        for part, is_named in zip(parts, are_named, strict=True)
    ]
    for part in [packed, *others] if others else ():
        b.check((part > -(1 << _KEY_BITS - 1)) & (part < 1 << _KEY_BITS - 1), "a key is large")
    for part in others:
        packed = packed * (1 << _KEY_BITS) + part
    found = b.leaf(INT).term
    b.emit(code.Call(found, "look_up", (owner, packed, if_new)))
    return found


def _position_in(b: Builder, table: Table | Outer, key: Any) -> Term:
    if isinstance(table, Table):
        return table.position_of(key)
    # The owners of the region's own dicts are positive.
    owner, keys = -plus(code_of(b, table.path), ONE), table.listed(KEYS)

    def enter_all() -> None:
        def enter(position: Term) -> None:
            _look_up(b, table.path, owner, keys.at(position), position)

        with b.at_the_start():
            b.repeat(keys.length(), enter)

    b.once((table.path, "entered"), enter_all)
    return _look_up(b, table.path, owner, key, _MISSING)


def new(b: Builder, cls: type, pairs: list[tuple[Any, Any]]) -> Dict:
    site = b.site()
    if not b.plan.get((site, "table")) and all(isinstance(key, str) for key, _ in pairs):
        return objects.new(b, cls, dict(pairs), site)
    table = Table(cls, *(GrowingList.new(b, (site, part)) for part in (KEYS, VALUES)))
    for key, value in pairs:
        table.put(key, value)
    return table


def _require_name(b: Builder, table: Object, key: Any) -> None:
    """For any other key the dict must be a table, as it is in the next attempt."""
    if isinstance(key, str):
        return
    sites = table.sites if isinstance(table, Fields) else {shape.site for shape in table.shapes}
    if None in sites:
        raise Declined("a key is not known before the loop runs")
    for site in sites:
        b.plan.note((site, "table"))
    raise_for_growth(b, frozenset(sites))


def _has_named_entries(table: Dict) -> bool:
    is_named = isinstance(table, Outer) and keys_of(table.kind) is not None
    return is_named or isinstance(table, Fields | Record)


def _by_option(b: Builder, key: OneOf, use: Any) -> Any:
    """A branch for each string that the key may be."""
    first, *others = sorted(key.options, key=repr)
    if not others:
        return use(first)
    rest = functools.partial(_by_option, b, OneOf(frozenset(others), key.tag), use)
    return joins.when(b, same(key.tag, code_of(b, first)), lambda: use(first), rest)


def contains(b: Builder, table: Dict, key: Any) -> Term:
    if isinstance(table, Fields | Record):
        _require_name(b, table, key)
        return objects.has(table, key)
    if isinstance(table, Outer) and isinstance(key, str) and (names := keys_of(table.kind)):
        return TRUE if key in names else FALSE
    if isinstance(table, Table) and table.values.shelf.is_unused:
        return FALSE  # if it is given an entry further on, the plan changes
    return _position_in(b, table, key) >= 0


def get(b: Builder, table: Dict, key: Any) -> Any:
    # Branches could not join the lists or objects from outside, which are read as a column.
    has_boxes = isinstance(table, Outer) and isinstance(entry(table.kind), Box)
    if isinstance(key, OneOf) and _has_named_entries(table) and not has_boxes:
        return _by_option(b, key, functools.partial(get, b, table))
    if not isinstance(table, Outer) and (factory := getattr(table.cls, "factory", None)):

        def add_default() -> None:
            put(
                b,
                table,
                key,
                lists.new_list(b, []) if factory is list else from_python(b, factory()),
            )

        joins.when(b, contains(b, table, key), lambda: None, add_default)
    if isinstance(table, Fields | Record):
        _require_name(b, table, key)
        return objects.get(table, key)
    if isinstance(table, Outer) and isinstance(key, str):
        return table.item(key)
    position = _position_in(b, table, key)
    b.check(position >= 0, "a key is missing")
    return (table.values if isinstance(table, Table) else table.listed(VALUES)).at(position)


def put(b: Builder, table: Dict, key: Any, value: Any) -> None:
    if isinstance(table, Outer):
        raise Declined("it changes a container that was made outside")
    if isinstance(table, Table):
        table.put(key, value)
    else:
        _require_name(b, table, key)
        objects.put(b, table, key, value)


def keys(table: Dict) -> tuple[str, ...] | GrowingList | Outer:
    if isinstance(table, Outer):
        return keys_of(table.kind) or table.listed(KEYS)
    if isinstance(table, Record) and table.may_gain_keys:  # only a table keeps their order
        _require_name(table.b, table, None)
    return table.keys if isinstance(table, Table) else table.names


def value_at(b: Builder, table: Dict, position: Term) -> Any:
    if isinstance(names := keys(table), tuple):
        if position.op != "constant":
            raise Declined("it runs through a dict of unlike values, along with a longer sequence")
        return get(b, table, names[position.value])
    if isinstance(table, Table):
        return table.values.at(position)
    assert isinstance(table, Outer)
    values = table.listed(VALUES)
    return values.item(position.value) if position.op == "constant" else values.at(position)
