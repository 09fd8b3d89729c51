"""Give the values that meet after a branch, or at the top of a loop, one layout of scalars."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from s2sad.native.lower import arithmetic, arrays
from s2sad.native.lower.memory_order import is_in_c_order
from s2sad.native.lower.values import PYTHON, UNBOUND, Complex, Computed, Maybe, Number, Range, View
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Block, Value
from s2sad.native.scalar.integers import FALSE, INT, ONE, TRUE, ZERO, minus, plus
from s2sad.native.scalar.plan import Retry, Site
from s2sad.native.scalar.terms import BOOL, FLOAT64, DType, Term, call

NO_BUFFER = call("nobuffer", ZERO)
_RANKS = "biuf"


class _Unalike(Declined):
    """Two values have no layout in common."""


@dataclass(frozen=True)
class _Number:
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
    cls: type
    items: tuple[Any, ...]


@dataclass(frozen=True)
class _Maybe:
    inner: Any
    absent: Any


@dataclass(frozen=True)
class _Fixed:
    value: Any


def _layout(value: Any) -> Any:
    if isinstance(value, Number):
        return _Number(value.dtype, value.form is PYTHON)
    if isinstance(value, View | Computed):
        is_writable, is_ordered = getattr(value, "is_writable", True), is_in_c_order(value)
        return _Array(value.dtype, len(value.shape), is_writable, not is_ordered)
    if isinstance(value, Maybe):
        return _Maybe(_layout(value.value), value.absent)
    if isinstance(value, tuple | Complex):
        return _Tuple(type(value), tuple(map(_layout, _items(value))))
    is_item = getattr(value, "position", None) is not None
    if isinstance(value, slice | Range) or hasattr(value, "site") or is_item:
        raise Declined("a variable holds one of several lists, ranges or slices")
    return _Fixed(value)


def _items(value: tuple[Any, ...] | Complex) -> tuple[Any, ...]:
    return (value.real, value.imag) if isinstance(value, Complex) else value


def _widened(first: Any, second: Any) -> Any:
    match first, second:
        case _ if first == second:
            return first
        case _Number(), _Number():
            return _wider_number(first, second)
        case _Array(), _Array() if (first.dtype, first.rank) == (second.dtype, second.rank):
            is_writable = first.is_writable and second.is_writable
            may_be_reordered = first.may_be_reordered or second.may_be_reordered
            return _Array(first.dtype, first.rank, is_writable, may_be_reordered)
        case _Tuple(), _Tuple() if first.cls is second.cls and len(first.items) == len(
            second.items
        ):
            return _Tuple(first.cls, tuple(map(_widened, first.items, second.items)))
    for one, other in ((first, second), (second, first)):
        for absent in (UNBOUND, None):
            if one == _Fixed(absent):
                is_noted = isinstance(other, _Maybe) and other.absent is absent
                return other if is_noted else _Maybe(other, absent)
    for one, other in ((first, second), (second, first)):
        if isinstance(one, _Maybe):
            is_alike = isinstance(other, _Maybe) and other.absent is one.absent
            return _Maybe(_widened(one.inner, other.inner if is_alike else other), one.absent)
    raise _Unalike("a variable changes its type, dtype or rank")


def _wider_number(first: _Number, second: _Number) -> _Number:
    """An integer may be held in a float, and one of Python's numbers in a narrower dtype."""
    is_python = first.is_python and second.is_python
    low, high = sorted([first, second], key=lambda x: (_RANKS.index(x.dtype.kind), not x.is_python))
    can_hold = (low.is_python and low.dtype != BOOL) or (low.dtype, high.dtype) == (INT, FLOAT64)
    if low.dtype != high.dtype and not can_hold:
        raise _Unalike("a variable changes its dtype")
    return _Number(high.dtype, is_python)


def _parts(b: Builder, layout: Any, value: Any) -> list[Value]:
    """The scalars that hold a value. Zeros stand in for one that is `UNBOUND`."""
    match layout:
        case _Maybe(inner, absent):
            is_present = FALSE if value is absent or value is UNBOUND else TRUE
            if isinstance(value, Maybe) and value.absent is absent:
                value, is_present = value.value, value.is_present
            return [b.plain(is_present), *_parts(b, inner, UNBOUND if value is absent else value)]
        case _Number(dtype) if value is UNBOUND:
            return [arithmetic.zero(b, dtype), b.plain(PYTHON), b.plain(FALSE)]
        case _Number(dtype):
            is_narrowed = value.dtype.kind == "f" and value.dtype.itemsize > dtype.itemsize
            if is_narrowed and value.term.op != "constant":
                raise _Unalike("a variable changes its precision")
            held = arithmetic.held_as(b, value, dtype)
            return [held.value, b.plain(held.form), b.plain(held.is_integer)]
        case _Array(rank=rank) if value is UNBOUND:
            return [b.plain(NO_BUFFER), *[b.plain(ZERO)] * (1 + 2 * rank)]
        case _Array():
            view = arrays.in_memory(b, value)
            return list(map(b.plain, [view.buffer, view.offset, *view.shape, *view.strides]))
        case _Tuple(_, items):
            given = [UNBOUND] * len(items) if value is UNBOUND else _items(value)
            return [x for pair in zip(items, given, strict=True) for x in _parts(b, *pair)]
    return []


def _rebuilt(layout: Any, parts: Iterator[Value]) -> Any:
    match layout:
        case _Maybe(inner, absent):
            is_present = next(parts).term
            return Maybe(_rebuilt(inner, parts), is_present, absent)
        case _Number():
            return Number(next(parts), next(parts).term, next(parts).term)
        case _Array(dtype, rank, is_writable, may_be_reordered):
            buffer, offset, *rest = (next(parts).term for _ in range(2 + 2 * rank))
            shape, strides = tuple(rest[:rank]), tuple(rest[rank:])
            return View(dtype, shape, buffer, offset, strides, is_writable, may_be_reordered)
        case _Tuple(cls, items):
            found = [_rebuilt(item, parts) for item in items]
            return Complex(*found) if cls is Complex else tuple.__new__(cls, found)
    return layout.value


def _numbers(layout: Any) -> Iterator[bool]:
    """For each part, is it a number's value, which a loop can be expected to change?"""
    match layout:
        case _Maybe(inner):
            yield from [False, *_numbers(inner)]
        case _Number():
            yield from [True, False, False]
        case _Array(rank=rank):
            yield from [False] * (2 + 2 * rank)
        case _Tuple(_, items):
            yield from (flag for item in items for flag in _numbers(item))


def _agree(first: Value, second: Value) -> bool:
    return first is second or (first.term is second.term and first.term.dtype.kind != "f")


def branch(b: Builder, test: Term, *arms: Callable[[], tuple[Any, ...]]) -> tuple[Any, ...]:
    """Lower both arms of an `if`, each of which gives the values that it leaves."""
    blocks, results = (Block(is_arm=True), Block(is_arm=True)), []
    for block, arm in zip(blocks, arms, strict=True):
        with b.inside(block):
            results.append(arm())
    lists = {i: x for i, x in enumerate(results[0]) if x is results[1][i] and hasattr(x, "site")}
    results = [tuple(None if i in lists else x for i, x in enumerate(one)) for one in results]
    layout = _widened(*map(_layout, results))
    sources = []
    for block, result in zip(blocks, results, strict=True):
        with b.inside(block):
            sources.append(_parts(b, layout, result))
    joins, parts = [], []
    for first, second in zip(*sources, strict=True):
        if _agree(first, second) and first.depth <= b.depth:
            parts.append(first)
        else:
            joins.append(code.Join(b.leaf(first.term.dtype), (first, second)))
            parts.append(joins[-1].result)
            if second.term in (test, FALSE):
                b.guards[parts[-1].term] = test
    b.emit(code.Branch(test, blocks, joins))
    return tuple(lists.get(i, x) for i, x in enumerate(_rebuilt(layout, iter(parts))))


Pass = Callable[[Term, tuple[Any, ...]], tuple[tuple[Any, ...], Term]]


def loop(b: Builder, count: Term, starts: tuple[Any, ...], body: Pass) -> tuple[Any, ...]:
    """Lower a loop whose `body` gives the next carried values, and whether this pass is to run."""
    site = b.site()
    if not b.plan.get((site, "peel")):
        try:
            return _uniform_loop(b, (site, 0), count, starts, body)
        except _Unalike:
            b.plan.note((site, "peel"))
            raise Retry from None
    # The first pass may change a variable's rank or dtype, as it does to a sum that starts at 0.
    b.check(count > 0, "a loop that changes the type of a variable does not run")
    with b.copy("first pass"):
        starts, going = body(ZERO, starts)
    b.check(going, "a loop that changes the type of a variable does not run")
    return _uniform_loop(
        b, (site, 1), minus(count, ONE), starts, lambda i, x: body(plus(i, ONE), x)
    )


def _uniform_loop(
    b: Builder, site: Site, count: Term, starts: tuple[Any, ...], body: Pass
) -> tuple[Any, ...]:
    layout = _widened(_layout(starts), b.plan.get((site, "layout"), _layout(starts)))
    first = _parts(b, layout, starts)
    varying = {i for i, is_number in enumerate(_numbers(layout)) if is_number}
    varying |= b.plan.get((site, layout), set())
    order = sorted(varying)

    def with_parts(changing: Sequence[Value]) -> list[Value]:
        parts = list(first)
        for position, part in zip(order, changing, strict=True):
            parts[position] = part
        return parts

    def one_pass(counter: Term, insides: list[Value]) -> tuple[list[Value], Term]:
        inside = with_parts(insides)
        ends, going = body(counter, _rebuilt(layout, iter(inside)))
        if (wider := _widened(layout, _layout(ends))) != layout:
            b.plan.note((site, "layout"), wider)
            if _without_forms(wider) != _without_forms(layout):
                raise Retry
        last = _parts(b, layout, ends)
        changed = {i for i, pair in enumerate(zip(inside, last, strict=True)) if not _agree(*pair)}
        if not changed <= varying:
            b.plan.note((site, wider), changed | varying)
        return [last[position] for position in order], going

    results = b.serial(count, [first[position] for position in order], one_pass)
    return _rebuilt(layout, iter(with_parts(results)))  # type: ignore[no-any-return]


def _without_forms(layout: Any) -> Any:
    match layout:
        case _Number(dtype):
            return dtype.str
        case _Tuple(_, items):
            return tuple(map(_without_forms, items))
        case _Maybe(inner, absent):
            return _Maybe(_without_forms(inner), absent)
    return layout
