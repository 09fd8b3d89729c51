"""Take any value apart into scalars and build it again, so that loops and lists can hold it.

Values that meet, in one variable or in one list, are given the narrowest layout that suits all.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from s2sad.native.lower import arithmetic, arrays
from s2sad.native.lower.memory_order import is_in_c_order
from s2sad.native.lower.values import (
    PYTHON,
    UNBOUND,
    Complex,
    Computed,
    Either,
    Fields,
    Maybe,
    Number,
    OneOf,
    Parted,
    Reference,
    Role,
    Unalike,
    View,
    code_of,
    is_option,
)
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value
from s2sad.native.scalar.integers import FALSE, INT, TRUE, ZERO, same, whole
from s2sad.native.scalar.plan import Retry, Site
from s2sad.native.scalar.terms import BOOL, FLOAT64, DType, call, select

NO_BUFFER = call("nobuffer", ZERO)
_RANKS = "biuf"
_MOST_TYPES = 4  # of one value; each statement that reads it is lowered for all of them

Layout = Any


@dataclass(frozen=True)
class NumberLayout:
    dtype: DType
    is_python: bool


@dataclass(frozen=True)
class _Array:
    dtype: DType
    rank: int
    is_writable: bool
    may_be_reordered: bool


@dataclass(frozen=True)
class _Tuple:
    """Also a complex value, a slice, or a list or object that does not change."""

    cls: type
    items: tuple[Layout, ...]
    sites: frozenset[Site] = frozenset()  # of the lists or objects
    fields: tuple[Any, ...] = ()  # an object's class, and the names of its items


@dataclass(frozen=True)
class _Maybe:
    inner: Layout
    absent: Any


@dataclass(frozen=True)
class _Either:
    items: tuple[Layout, ...]


@dataclass(frozen=True)
class _Reference:
    cls: type[Reference]
    sort: Hashable


@dataclass(frozen=True)
class _Fixed:
    value: Any


def layout_of(value: Any) -> Layout:
    if isinstance(value, Number):
        return NumberLayout(value.dtype, value.form is PYTHON)
    if isinstance(value, View | Computed):
        is_writable, is_ordered = getattr(value, "is_writable", True), is_in_c_order(value)
        return _Array(value.dtype, len(value.shape), is_writable, not is_ordered)
    if isinstance(value, Maybe):
        return _Maybe(layout_of(value.value), value.absent)
    if isinstance(value, Either):
        return _Either(tuple(map(layout_of, value.options)))
    if isinstance(value, tuple | Complex | Parted | slice):
        sites = value.sites if isinstance(value, Parted) else frozenset()
        fields = (value.cls, value.names) if isinstance(value, Fields) else ()
        return _Tuple(type(value), tuple(map(layout_of, _items(value))), sites, fields)
    if isinstance(value, Reference):
        return _Reference(type(value), value.sort)
    if hasattr(value, "site"):
        raise Declined("a variable or a list holds one of several texts or iterators")
    return _Fixed(value)


def _items(value: Any) -> tuple[Any, ...]:
    match value:
        case Complex(real, imag):
            return real, imag
        case slice():
            return value.start, value.stop, value.step
        case Parted(items):
            return items
    return tuple(value)


def widened(b: Builder, first: Layout, second: Layout, may_differ: bool = True) -> Layout:
    """Unless they `may_differ`, numbers and arrays of several types raise `Unalike`."""
    match first, second:
        case _ if first == second:
            return first
        case _ if _is_numeric(first) and _is_numeric(second):
            return _wider_numeric(first, second, may_differ)
        case _Tuple(), _Tuple() if _line_up(first, second):
            pairs = zip(first.items, second.items, strict=True)
            both = tuple(widened(b, *pair, may_differ=may_differ) for pair in pairs)
            return replace(first, items=both, sites=first.sites | second.sites)
        case _Reference(cls, sort), _Reference() if cls is second.cls:
            return _Reference(cls, cls.common_sort(b, sort, second.sort))
        case _ if _options(first) and _options(second):
            return _Reference(OneOf, _options(first) | _options(second))
        case _ if _is_own(first) and _is_own(second) and (sites := _sites(first) | _sites(second)):
            raise_for_growth(b, sites)
    for absent in (UNBOUND, None):  # always nested in this order, so that a layout settles
        inner = [_if_present(one, absent) for one in (first, second)]
        if inner != [first, second]:
            one, *other = filter(None, inner)
            return _Maybe(widened(b, one, other[0], may_differ) if other else one, absent)
    raise Unalike("a variable changes its type, dtype or rank")


def _if_present(layout: Layout, absent: Any) -> Layout | None:
    if isinstance(layout, _Maybe) and layout.absent is absent:
        return layout.inner
    return None if isinstance(layout, _Fixed) and layout.value is absent else layout


def _line_up(first: _Tuple, second: _Tuple) -> bool:
    is_as_long = len(first.items) == len(second.items)
    return is_as_long and (first.cls, first.fields) == (second.cls, second.fields)


def _options(layout: Layout) -> frozenset[Any]:
    if isinstance(layout, _Reference) and layout.cls is OneOf:
        return frozenset(layout.sort)  # type: ignore[call-overload,no-any-return]
    is_one = isinstance(layout, _Fixed) and is_option(layout.value)
    return frozenset([layout.value] if is_one else [])


def _is_own(layout: Layout) -> bool:
    """Is it a list or an object that the region has made?"""
    return bool(_sites(layout)) or (isinstance(layout, _Reference) and layout.cls.is_own)


def holds_complex(layout: Layout) -> bool:
    if not isinstance(layout, _Tuple):
        return False
    return layout.cls is Complex or any(map(holds_complex, layout.items))


def _sites(layout: Layout) -> frozenset[Site]:
    return getattr(layout, "sites", frozenset())


def raise_for_growth(b: Builder, sites: frozenset[Site]) -> NoReturn:
    """Lower again, with the values that are made at these sites in the form that can change."""
    for site in sites:
        b.plan.note(site)
    b.plan.forget(lambda note: isinstance(note, Guess) and not sites.isdisjoint(note.lists))
    raise Retry


@dataclass(frozen=True)
class Guess:
    """A layout as the plan keeps it. It no longer holds once one of its lists can change."""

    layout: Layout
    details: Any = None

    @property
    def lists(self) -> Iterator[Site]:
        waiting = [self.layout]
        while waiting:
            yield from _sites(layout := waiting.pop())
            waiting += [layout.inner] if type(layout) is _Maybe else getattr(layout, "items", ())


def _is_numeric(layout: Layout) -> bool:
    return (
        isinstance(layout, NumberLayout | _Array | _Either) or getattr(layout, "cls", 0) is Complex
    )


def _wider_numeric(first: Layout, second: Layout, may_differ: bool) -> Layout:
    options = list(first.items if isinstance(first, _Either) else [first])
    for new in second.items if isinstance(second, _Either) else [second]:
        if (position := _place_among(options, new)) is None:
            options.append(new)
        else:
            options[position] = _common(options[position], new)
    if len(options) == 1:
        return options[0]
    if len(options) > _MOST_TYPES or not (may_differ or _Either in (type(first), type(second))):
        raise Unalike("a variable changes its type, dtype or rank")
    return _Either(tuple(options))


def _place_among(options: Sequence[Layout], layout: Layout) -> int | None:
    return next((i for i, option in enumerate(options) if _common(option, layout)), None)


def _common(first: Layout, second: Layout) -> Layout | None:
    """The one type of number or array that can stand for both."""
    match first, second:
        case NumberLayout(), NumberLayout():
            return _wider_number(first, second)
        case _Array(), _Array() if (first.dtype, first.rank) == (second.dtype, second.rank):
            is_writable = first.is_writable and second.is_writable
            may_be_reordered = first.may_be_reordered or second.may_be_reordered
            return _Array(first.dtype, first.rank, is_writable, may_be_reordered)
        case _Tuple(), _Tuple() if all(parts := tuple(map(_common, first.items, second.items))):
            return replace(first, items=parts)
    return None


def _wider_number(first: NumberLayout, second: NumberLayout) -> NumberLayout | None:
    """An integer may be held in a float, and one of Python's numbers in a narrower dtype."""
    is_python = first.is_python and second.is_python
    low, high = sorted([first, second], key=lambda x: (_RANKS.index(x.dtype.kind), not x.is_python))
    can_hold = (low.is_python and low.dtype != BOOL) or (low.dtype, high.dtype) == (INT, FLOAT64)
    return NumberLayout(high.dtype, is_python) if low.dtype == high.dtype or can_hold else None


def parts_of(b: Builder, layout: Layout, value: Any) -> list[Value]:
    """The scalars that hold a value. Zeros stand in for one that is `UNBOUND`."""
    match layout:
        case _Maybe(inner, absent):
            is_present = FALSE if value is absent or value is UNBOUND else TRUE
            if isinstance(value, Maybe) and value.absent is absent:
                value, is_present = value.value, value.is_present
            return [b.plain(is_present), *parts_of(b, inner, UNBOUND if value is absent else value)]
        case _Either(options):
            return _parts_among(b, options, value)
        case NumberLayout(dtype) if value is UNBOUND:
            return [arithmetic.zero(b, dtype), b.plain(PYTHON), b.plain(FALSE)]
        case NumberLayout(dtype):
            is_narrowed = value.dtype.kind == "f" and value.dtype.itemsize > dtype.itemsize
            if is_narrowed and value.term.op != "constant":
                raise Unalike("a variable changes its precision")
            held = arithmetic.held_as(b, value, dtype)
            return [held.value, b.plain(held.form), b.plain(held.is_integer)]
        case _Array() | _Reference() if value is UNBOUND:
            return [b.plain(NO_BUFFER if x is Role.BUFFER else ZERO) for x in roles_of(b, layout)]
        case _Array():
            view = arrays.in_memory(b, value)
            return list(map(b.plain, [view.buffer, view.offset, *view.shape, *view.strides]))
        case _Reference(cls):
            return list(map(b.plain, [code_of(b, value)] if cls is OneOf else value.terms))
        case _Tuple(_, items):
            if isinstance(value, Parted):
                value.home = None
            given = [UNBOUND] * len(items) if value is UNBOUND else _items(value)
            return [x for pair in zip(items, given, strict=True) for x in parts_of(b, *pair)]
    return []


def _parts_among(b: Builder, options: tuple[Layout, ...], value: Any) -> list[Value]:
    given, tag = [UNBOUND] * len(options), ZERO
    is_either = isinstance(value, Either)
    for own, one in enumerate(value.options if is_either else [value] * (value is not UNBOUND)):
        layout = layout_of(one)
        fitting = (i for i, option in enumerate(options) if _common(option, layout) == option)
        if (position := next((i for i in fitting if given[i] is UNBOUND), None)) is None:
            raise Unalike("a variable changes its type, dtype or rank")
        given[position] = one
        tag = select(same(value.tag, whole(own)) if own else TRUE, whole(position), tag)
    parts = (x for pair in zip(options, given, strict=True) for x in parts_of(b, *pair))
    return [b.plain(tag), *parts]


def rebuilt(b: Builder, layout: Layout, parts: Iterator[Value]) -> Any:
    match layout:
        case _Maybe(inner, absent):
            is_present = next(parts).term
            return Maybe(rebuilt(b, inner, parts), is_present, absent)
        case _Either(options):
            tag = next(parts).term
            return Either(tuple(rebuilt(b, option, parts) for option in options), tag)
        case NumberLayout():
            return Number(next(parts), next(parts).term, next(parts).term)
        case _Array(dtype, rank, is_writable, may_be_reordered):
            buffer, offset, *rest = (next(parts).term for _ in range(2 + 2 * rank))
            shape, strides = tuple(rest[:rank]), tuple(rest[rank:])
            return View(dtype, shape, buffer, offset, strides, is_writable, may_be_reordered)
        case _Reference(cls, sort):
            return cls.rebuilt(b, sort, [next(parts).term for _ in cls.roles(b, sort)])
        case _Tuple(cls, items, sites, fields):
            found = tuple(rebuilt(b, item, parts) for item in items)
            if issubclass(cls, Parted):
                return cls(found, sites, None, *fields)
            return tuple.__new__(cls, found) if issubclass(cls, tuple) else cls(*found)
    return layout.value


def roles_of(b: Builder, layout: Layout) -> list[Role]:
    match layout:
        case _Maybe(inner):
            return [Role.FACT, *roles_of(b, inner)]
        case _Either(options):
            return [Role.FACT, *(role for option in options for role in roles_of(b, option))]
        case NumberLayout():
            return [Role.NUMBER, Role.FACT, Role.FACT]
        case _Array(rank=rank):
            return [Role.BUFFER, *[Role.FACT] * (1 + 2 * rank)]
        case _Reference(cls, sort):
            return cls.roles(b, sort)
        case _Tuple(_, items):
            return [role for item in items for role in roles_of(b, item)]
    return []


def has_same_parts(first: Layout, second: Layout) -> bool:
    """Do they differ at most in whether their numbers are Python's?"""
    return bool(_without_forms(first) == _without_forms(second))


def _without_forms(layout: Layout) -> Layout:
    match layout:
        case NumberLayout(dtype):
            return dtype.str
        case _Tuple(items=items) | _Either(items):
            return replace(layout, items=tuple(map(_without_forms, items)))
        case _Maybe(inner, absent):
            return _Maybe(_without_forms(inner), absent)
    return layout
