"""What is known of a value before it exists. `UNKNOWN` is always true; it only costs time."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any, TypeGuard

from s2sad_rules.runtime.boundary.expectations import ANY_KEY as ANY_KEY
from s2sad_rules.runtime.boundary.expectations import KEYS as KEYS

Site = Hashable  # where a mutable value was made: a statement, or `Outside`
Sites = frozenset[Site]
FIELDS = "bifc"  # boolean, integer, float and complex, from the narrowest to the widest
INEXACT = frozenset("fc")
MAX_DEPTH = 9
_MOST_OPTIONS = 8


class Activity(enum.IntEnum):
    CONSTANT = 0
    UNCERTAIN = 1  # adjoint memory knows at run time
    ACTIVE = 2


@dataclass(frozen=True)
class Outside:
    """Reached through a parameter, or with None through a global. All such may be one object."""

    parameter: int | None


@dataclass(frozen=True)
class Numeric:
    """A number or an array. Each set holds all that it may be."""

    fields: frozenset[str]  # of `FIELDS`
    forms: frozenset[str]  # of "python", "scalar" (NumPy's), "array"
    rank: int | None
    activity: Activity = Activity.CONSTANT
    sites: Sites = frozenset()
    value: Any = None  # if it is a literal
    homes: frozenset[str] = frozenset()  # of "host", "device"; empty for a host scalar

    @property
    def may_be_array(self) -> bool:
        return "array" in self.forms

    @property
    def is_array(self) -> bool:
        return self.forms == {"array"}

    @property
    def may_be_complex(self) -> bool:
        return "c" in self.fields

    @property
    def may_vary(self) -> bool:
        return bool(self.fields & INEXACT)


@dataclass(frozen=True, eq=False)
class Known:
    """One particular immutable object: a function, class, module, string or None."""

    value: Any

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Known):
            return False
        is_text = isinstance(self.value, str) and isinstance(other.value, str)
        return self.value is other.value or (is_text and self.value == other.value)

    def __hash__(self) -> int:
        return hash(self.value) if isinstance(self.value, str) else id(self.value)


@dataclass(frozen=True)
class Inert:
    """An object that holds no differentiable value, such as a string, range, slice or dtype."""

    cls: type
    fields: frozenset[str] = frozenset()  # of a dtype


@dataclass(frozen=True)
class Tuple:
    items: tuple[Kind, ...]
    cls: type = tuple


@dataclass(frozen=True)
class Box:
    """A list, dict or instance, or with no sites a tuple of unknown length."""

    cls: type
    entries: tuple[tuple[Hashable, Kind], ...]  # by key or attribute, or under `ANY_KEY`
    sites: Sites = frozenset()
    # Where it is known, boxes that differ in this are not one object: the keys that a dict starts
    # with, the types in a list, the name of a cell, the code of a function.
    layout: Hashable = None
    is_shelved: bool = False  # it was made empty in this function, so the heap has all its entries


@dataclass(frozen=True)
class Either:
    """One of a few kinds, each of another `sort`."""

    options: tuple[Kind, ...]


@dataclass(frozen=True)
class Made:
    """A closure, lazy iterator or `super()` that is still to be inlined where it is used."""

    maker: Site


class Extreme(enum.Enum):
    NOTHING = "no value arrives here"
    UNKNOWN = "any value"


NOTHING, UNKNOWN = Extreme.NOTHING, Extreme.UNKNOWN
Kind = Numeric | Known | Inert | Tuple | Box | Either | Made | Extreme
COMPOUND = (Tuple, Box, Either)


def python_number(field: str, value: Any = None) -> Numeric:
    return Numeric(frozenset(field), frozenset(["python"]), 0, value=value)


BOOL, INT, TEXT, NONE = python_number("b"), python_number("i"), Inert(str), Known(None)


def sequence(cls: type, item: Kind, sites: Sites = frozenset()) -> Box:
    return Box(cls, ((ANY_KEY, item),), sites)


def join(first: Kind, second: Kind) -> Kind:
    if first is NOTHING or first == second:
        return second
    if second is NOTHING:
        return first
    if isinstance(first, Numeric) and isinstance(second, Numeric):
        is_same = first.fields == second.fields and first.value == second.value
        return Numeric(
            first.fields | second.fields,
            first.forms | second.forms,
            first.rank if first.rank == second.rank else None,
            max(first.activity, second.activity),
            first.sites | second.sites,
            first.value if is_same else None,
            first.homes | second.homes,
        )
    if any(kind is UNKNOWN or isinstance(kind, Made) for kind in (first, second)):
        return UNKNOWN
    found = list(options(first))
    for option in options(second):
        for position, other in enumerate(found):
            if (joined := _join_alike(other, option)) is not None:
                found[position] = joined
                break
        else:
            found.append(option)
    if len(found) > _MOST_OPTIONS:
        return UNKNOWN
    return Either(tuple(found)) if len(found) > 1 else found[0]


def _join_alike(first: Kind, second: Kind) -> Kind | None:
    if first == second:
        return first
    if isinstance(first, Numeric) and isinstance(second, Numeric):
        return join(first, second)
    if isinstance(first, Tuple) and isinstance(second, Tuple) and _line_up(first, second):
        return Tuple(tuple(map(join, first.items, second.items)), first.cls)
    are_tuples = isinstance(first, Tuple) and isinstance(second, Tuple)
    first, second = _loosened(first), _loosened(second)
    if isinstance(first, Box) and isinstance(second, Box) and sort(first) == sort(second):
        entries = dict(first.entries)
        for key, kind in second.entries:
            entries[key] = join(entries.get(key, NOTHING), kind)
        if are_tuples and isinstance(entries[ANY_KEY], Either):
            return None  # records of two sorts, which their lengths tell apart
        layout = first.layout if first.layout == second.layout else None
        is_shelved = first.is_shelved and second.is_shelved
        return Box(
            first.cls, tuple(entries.items()), first.sites | second.sites, layout, is_shelved
        )
    if isinstance(first, Inert) and isinstance(second, Inert) and first.cls is second.cls:
        return Inert(first.cls, first.fields | second.fields)
    return None


def options(kind: Kind) -> tuple[Kind, ...]:
    return kind.options if isinstance(kind, Either) else (kind,)


def sort(kind: Kind) -> tuple[str, Any]:
    """What tells a value of this kind from the other options at run time."""
    if isinstance(kind, Box) and kind.cls is FunctionType:
        return "code", kind.layout
    if isinstance(kind, Tuple) and kind.cls is tuple:
        return "length", len(kind.items)
    if isinstance(kind, Box | Tuple | Inert):
        return "class", kind.cls
    if isinstance(kind, Known):
        return ("class", str) if is_text(kind) else ("object", kind)
    return "number", None


def narrowed(kind: Kind, wanted: tuple[str, Any], is_it: bool) -> Kind:
    """The options that may be of this sort, or else of another."""
    if kind in (NOTHING, UNKNOWN) or isinstance(kind, Made):
        return kind
    if wanted[0] == "array":
        return _narrowed_number(kind, is_it) if isinstance(kind, Numeric) else kind
    found = [k for k in options(kind) if (sort(k) == wanted) == is_it or _may_be_both(k, wanted)]
    return Either(tuple(found)) if len(found) > 1 else [*found, NOTHING][0]


def _may_be_both(kind: Kind, wanted: tuple[str, Any]) -> bool:
    """Could the test for this sort hold, and also fail, for a value of a kind that is not its?"""
    how, what = wanted
    if how == "code":
        return isinstance(kind, Known) and getattr(kind.value, "__code__", None) is what.__code__
    if how == "object":
        return isinstance(kind, Box) and kind.cls is type(what.value)
    is_tuple = getattr(kind, "cls", None) is tuple and sort(kind) != wanted
    return is_tuple and (what is tuple or (how == "length" and isinstance(kind, Box)))


def _narrowed_number(kind: Numeric, is_array: bool) -> Kind:
    if is_array:
        return (
            replace(kind, forms=frozenset(["array"]), value=None) if kind.may_be_array else NOTHING
        )
    forms = kind.forms - {"array"}
    return Numeric(kind.fields, forms, 0, kind.activity) if forms else NOTHING


def _line_up(first: Tuple, second: Tuple) -> bool:
    return first.cls is second.cls and len(first.items) == len(second.items)


def _loosened(kind: Kind) -> Kind:
    if isinstance(kind, Tuple) and kind.cls is tuple:
        return sequence(tuple, join_all(kind.items))
    return TEXT if is_text(kind) else kind


def join_all(kinds: Iterable[Kind]) -> Kind:
    joined: Kind = NOTHING
    for kind in kinds:
        joined = join(joined, kind)
    return joined


def is_scalar(kind: Kind | None) -> TypeGuard[Numeric]:
    return isinstance(kind, Numeric) and not kind.may_be_array


def is_integer(kind: Kind | None) -> bool:
    return is_scalar(kind) and kind.fields == {"i"}


def is_array(kind: Kind | None) -> bool:
    return isinstance(kind, Numeric) and kind.is_array


def is_python_number(kind: Kind | None) -> bool:
    return isinstance(kind, Numeric) and kind.forms == {"python"}


def is_text(kind: Kind) -> bool:
    return kind == TEXT or (isinstance(kind, Known) and isinstance(kind.value, str))


def children(kind: Kind) -> list[Kind]:
    if isinstance(kind, Tuple):
        return list(kind.items)
    if isinstance(kind, Either):
        return list(kind.options)
    return [item for _, item in kind.entries] if isinstance(kind, Box) else []


def parts(kind: Kind) -> Iterator[Kind]:
    """The kind and all kinds inside it."""
    yield kind
    for child in children(kind):
        yield from parts(child)


def with_children(kind: Kind, new: list[Kind]) -> Kind:
    if all(map(operator.is_, new, children(kind))):
        return kind
    if isinstance(kind, Tuple):
        return Tuple(tuple(new), kind.cls)
    if isinstance(kind, Either):
        return UNKNOWN if UNKNOWN in new else Either(tuple(new))
    assert isinstance(kind, Box)
    entries = tuple([(key, item) for (key, _), item in zip(kind.entries, new, strict=True)])
    return Box(kind.cls, entries, kind.sites, kind.layout, kind.is_shelved)


def mapped(kind: Kind, change: Callable[[Kind], Kind], depth: int = 0) -> Kind:
    """Apply `change` from the outside in. What nests too deep becomes unknown."""
    if depth > MAX_DEPTH and children(kind):
        return UNKNOWN
    kind = change(kind)
    if not isinstance(kind, COMPOUND):
        return kind
    return with_children(kind, [mapped(item, change, depth + 1) for item in children(kind)])


def bare(kind: Kind) -> Kind:
    """The kind without the entries that the heap has, so that circles of objects stay finite."""
    if not isinstance(kind, COMPOUND):
        return kind

    def change(part: Kind) -> Kind:
        is_repeated = isinstance(part, Box) and part.is_shelved and part.entries
        return replace(part, entries=()) if is_repeated and isinstance(part, Box) else part

    return mapped(kind, change)


def sites_in(kind: Kind) -> Sites:
    if not isinstance(kind, COMPOUND):
        return kind.sites if isinstance(kind, Numeric) else frozenset()
    return frozenset(s for part in parts(kind) for s in getattr(part, "sites", ()))


def activity_of(kind: Kind) -> Activity:
    """The highest activity of anything in it."""
    if isinstance(kind, Numeric):
        return kind.activity
    if kind is UNKNOWN or isinstance(kind, Made):
        return Activity.UNCERTAIN
    return max(map(activity_of, children(kind)), default=Activity.CONSTANT)


def with_origin(kind: Kind, sites: Sites, activity: Activity = Activity.CONSTANT) -> Kind:
    """The kind of a new result: its arrays and lists made at `sites`, its floats this active."""

    def change(part: Kind) -> Kind:
        if isinstance(part, Numeric):
            level = activity if part.may_vary else Activity.CONSTANT
            made_at = sites if part.may_be_array else frozenset()
            return Numeric(
                part.fields, part.forms, part.rank, level, made_at, part.value, part.homes
            )
        return (
            replace(part, sites=sites) if isinstance(part, Box) and part.cls is not tuple else part
        )

    return mapped(kind, change)


def relocated(kind: Kind, move: Callable[[Sites], Sites]) -> Kind:
    """The kind as another function sees it. Only literal flags and strings stay known."""

    def change(part: Kind) -> Kind:
        if isinstance(part, Numeric) and not isinstance(part.value, bool):
            part = replace(part, value=None)
        if isinstance(part, Box):
            part = replace(part, is_shelved=False)
        if isinstance(part, Numeric | Box) and part.sites:
            return replace(part, sites=move(part.sites))
        return part

    return mapped(kind, change)


def is_plain(kind: Kind) -> bool:
    """Is it data, which runs no code of its own when NumPy or an operator meets it?"""
    return isinstance(kind, Numeric) or all(
        part is not UNKNOWN
        and not isinstance(part, Either | Made)
        and not (isinstance(part, Tuple) and has_operators(part.cls))
        and (not isinstance(part, Box) or part.cls in (list, tuple, dict))
        and (
            not isinstance(part, Known) or not callable(part.value) or isinstance(part.value, type)
        )
        for part in parts(kind)
    )


def is_more_than_constants(kind: Kind) -> bool:
    return activity_of(kind) is Activity.ACTIVE or not is_plain(kind)


def has_operators(cls: type) -> bool:
    """Does this class of named tuples compute, where a plain tuple would join or repeat?"""
    written = (vars(base) for base in cls.__mro__ if base not in (tuple, list, object))
    return any(name in _OPERATORS for members in written for name in members)


_OPERATORS = {
    f"__{side}{name}__"
    for name in "add sub mul truediv floordiv mod pow matmul neg abs eq ne lt le gt ge".split()  # noqa: SIM905
    for side in ("", "r", "i")
}


def is_frozen(kind: Kind) -> bool:
    """Is it plain, with no list or dict that could change before a pullback reads it?"""
    return is_plain(kind) and not any(isinstance(p, Box) and p.sites for p in parts(kind))


def is_outside(sites: Sites) -> bool:
    return any(isinstance(site, Outside) for site in sites)


def has_device(kind: Kind) -> bool:
    return any("device" in getattr(part, "homes", ()) for part in parts(kind))


def portable(kind: Kind) -> Kind:
    """The kind, widened to what a written module accepts in its place: any scalar for a float."""

    def change(part: Kind) -> Kind:
        if not isinstance(part, Numeric) or part.may_be_array or part.value is not None:
            return part
        narrower = "i" if part.fields == {"f"} and not part.activity else ""
        return replace(
            part, fields=part.fields | set(narrower), forms=frozenset(["python", "scalar"])
        )

    return mapped(kind, change)
