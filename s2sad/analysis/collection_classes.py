"""Resolve operations on a `deque`, a `defaultdict` or a set of constants, which move references.

They stay objects, and only the kinds of their items are followed. The layout of a `defaultdict`'s
kind is its factory.
"""

from __future__ import annotations

from collections import defaultdict, deque
from typing import Any, TypeGuard

from s2sad import ir
from s2sad.analysis import containers, kinds
from s2sad.analysis.actions import Action, How
from s2sad.analysis.heap import entry
from s2sad.analysis.kinds import ANY_KEY, KEYS, NOTHING, UNKNOWN, Box, Kind, Known, Numeric
from s2sad.analysis.numerics import Args, Kwargs
from s2sad.analysis.resolver import Resolver
from s2sad.analysis.signatures import FACTORIES, literal_kind


def box_of(kind: Kind) -> Box | None:
    return kind if isinstance(kind, Box) and kind.cls in (deque, defaultdict, set) else None


def construct(r: Resolver, cls: type, args: Args, kwargs: Kwargs) -> Action | None:
    first = r.stored_kind(args[0]) if args else kinds.Tuple(())
    if cls is defaultdict and isinstance(first, Known) and len(args) == 1 and not kwargs:
        is_usual = any(first.value is factory for factory in FACTORIES)
        return Action(How.PLAIN, Box(cls, (), r.here, first.value)) if is_usual else None
    if cls is set and len(args) < 2 and not kwargs:
        item = containers.items_of(first)
        return Action(How.PLAIN, kinds.sequence(set, item, r.here)) if _is_member(item) else None
    if (
        cls is not deque
        or kwargs.keys() - {"maxlen"}
        or (item := containers.items_of(first)) is None
    ):
        return None
    return Action(How.PLAIN, kinds.sequence(deque, item, r.here), escapes=r.keep(*args[:1]))


def _is_member(kind: Kind | None) -> TypeGuard[Kind]:
    """Does hashing it run no code, and lose no derivative?"""
    return kind is not None and kinds.is_frozen(kind) and not kinds.activity_of(kind)


def _takes(r: Resolver, box: Box, key: Kind) -> bool:
    """Does the look-up run no code, and compare nothing that varies? It may add the key."""
    if box.cls is deque:
        return isinstance(key, Numeric)
    has_its_factory = box.layout is not None and entry(box, KEYS) is not UNKNOWN  # or is exposed
    if not (has_its_factory and kinds.is_plain(key)) or kinds.activity_of(key):
        return False
    r.heap.store(box, KEYS, key)
    return True


def get_item(r: Resolver, box: Box, index: ir.Expr) -> Action | None:
    if not _takes(r, box, r.kind(index)):
        return None
    if box.cls is deque:
        return Action(How.LOAD, entry(box))
    factory: Any = box.layout
    default = Box(factory, (), r.here) if factory in (list, dict) else literal_kind(factory())
    r.heap.store(box, ANY_KEY, default)
    return Action(How.LOAD, kinds.join(entry(box), r.heap.now(default)))


def set_item(r: Resolver, box: Box, index: ir.Expr, value: ir.Expr) -> Action | None:
    return _put(r, box, r.stored_kind(value), value) if _takes(r, box, r.kind(index)) else None


def _put(r: Resolver, box: Box, item: Kind, source: ir.Expr) -> Action:
    r.heap.store(box, ANY_KEY, UNKNOWN if isinstance(item, kinds.Made) else item)
    return Action(How.PLAIN, kinds.NONE, escapes=r.keep(source))


def call_method(r: Resolver, box: Box, name: str, args: Args) -> Action | None:
    match box.cls.__name__, name, args:
        case "deque", "append" | "appendleft", [value]:
            return _put(r, box, r.stored_kind(value), value)
        case "deque", "extend", [source] if item := containers.items_of(r.stored_kind(source)):
            return _put(r, box, item, source)
        case "deque", "pop" | "popleft", []:
            return Action(How.LOAD, entry(box))
        case "deque", "rotate" | "reverse" | "clear", _ if not r.activity(*args):
            return _put(r, box, NOTHING, ir.Literal(None))
        case "set", "add" | "discard" | "remove", [value] if _is_member(r.stored_kind(value)):
            return _put(r, box, r.stored_kind(value), value)
        case "defaultdict", "keys" | "values" | "items", []:
            return containers.view(r, box, name)
    return None
