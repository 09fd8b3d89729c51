"""Resolve operations on containers and instances, which only move references."""

from __future__ import annotations

from dataclasses import replace
from types import MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from s2sad import ir
from s2sad.analysis import kinds, numerics
from s2sad.analysis.actions import Action, How
from s2sad.analysis.heap import entry
from s2sad.analysis.kinds import (
    ANY_KEY,
    INT,
    KEYS,
    NOTHING,
    UNKNOWN,
    Activity,
    Box,
    Inert,
    Kind,
    Known,
    Numeric,
    Tuple,
)
from s2sad.analysis.resolver import Resolver
from s2sad_rules.table import registry

_EMPTY: dict[Any, Any] = {}
_VALUES, _ITEMS, _KEYS = type(_EMPTY.values()), type(_EMPTY.items()), type(_EMPTY.keys())
_SEQUENCES = (list, tuple, _VALUES, _ITEMS, _KEYS)


def items_of(kind: Kind) -> Kind | None:
    """What iterating over a container gives. None for arrays, and for whatever may run code."""
    if isinstance(kind, Tuple):
        return kinds.join_all(kind.items)
    if isinstance(kind, Box) and kind.cls in (*_SEQUENCES, dict):
        return entry(kind, KEYS if kind.cls is dict else ANY_KEY)
    if kinds.is_text(kind):
        return kinds.TEXT
    return INT if kind == Inert(range) else None


def build(r: Resolver, display: ir.Op) -> Action:
    if display.kind == "dict":
        keys, values = display.operands[::2], display.operands[1::2]
        pairs = [(_key(r.kind(k)), r.kind(v)) for k, v in zip(keys, values, strict=True)]
        pairs.append((KEYS, kinds.join_all(map(r.kind, keys))))
        result = kinds.join_all(Box(dict, (pair,), r.here) for pair in pairs)
    elif display.kind == "set":
        result = Inert(set)
    elif any(ir.is_op(part, "star") for part in display.operands):
        items = [
            items_of(r.kind(part.operands[0])) or UNKNOWN
            if isinstance(part, ir.Op) and part.kind == "star"
            else r.stored_kind(part)
            for part in display.operands
        ]
        result = new_sequence(r, tuple if display.kind == "tuple" else list, kinds.join_all(items))
    else:
        result = r.stored_kind(display)
    return Action(How.PLAIN, result, escapes=r.keep(display))


def new_sequence(r: Resolver, cls: type, item: Kind) -> Box:
    return kinds.sequence(cls, item, r.here if cls is list else frozenset())


def _key(kind: Kind) -> Any:
    return kind.value if isinstance(kind, Known) and isinstance(kind.value, str) else ANY_KEY


def get_item(r: Resolver, container: ir.Expr, index: ir.Expr) -> Action:
    kind, position = r.kind(container), r.kind(index)
    if isinstance(kind, Numeric):
        return numerics.read_items(r, container, index)
    is_slice = position == Inert(slice)
    if isinstance(kind, Tuple) and (chosen := _literal_index(r, index)) is not None:
        if isinstance(chosen, slice):
            return Action(How.PLAIN, Tuple(kind.items[chosen]))
        return Action(
            How.LOAD,
            kind.items[chosen] if -len(kind.items) <= chosen < len(kind.items) else NOTHING,
        )
    if isinstance(kind, Box) and kind.cls is dict:
        return Action(How.LOAD, entry(kind, _key(position)))
    item = items_of(kind)
    if item is None or not (is_slice or isinstance(position, Numeric)):
        return r.opaque(container, index)
    if not is_slice:
        return Action(How.LOAD, item)
    if isinstance(kind, Tuple | Box):
        return Action(How.PLAIN, new_sequence(r, list if kind.cls is list else tuple, item))
    return Action(How.PLAIN, kinds.TEXT if kinds.is_text(kind) else kind)


def _literal_index(r: Resolver, index: ir.Expr) -> int | slice | None:
    if isinstance(index, ir.Op) and index.kind == "slice":
        bounds = [part.value for part in index.operands if isinstance(part, ir.Literal)]
        is_literal = len(bounds) == 3 and all(isinstance(b, int | None) for b in bounds)
        return slice(*bounds) if is_literal and bounds[2] != 0 else None
    value = getattr(r.kind(index), "value", None)
    return value if isinstance(value, int) else None


def set_item(r: Resolver, container: ir.Expr, index: ir.Expr, value: ir.Expr) -> Action:
    kind, position = r.kind(container), r.kind(index)
    if isinstance(kind, Numeric):
        return numerics.write_items(r, container, index, value)
    if (
        isinstance(kind, Box)
        and kind.cls is dict
        and kinds.activity_of(position) is Activity.CONSTANT
    ):
        r.heap.store(kind, KEYS, position)
        return _put(r, kind, _key(position), value)
    if isinstance(kind, Box) and kind.cls is list and isinstance(position, Numeric):
        return _put(r, kind, ANY_KEY, value)
    return r.opaque(container, index, value)


def _put(r: Resolver, box: Box, key: Any, value: ir.Expr) -> Action:
    r.heap.store(box, key, r.stored_kind(value))
    return Action(How.PLAIN, kinds.NONE, escapes=r.keep(value))


def call_method(r: Resolver, owner: ir.Expr, name: str, args: list[ir.Expr]) -> Action | None:
    """The common methods of lists and dicts."""
    box = r.kind(owner)
    if not isinstance(box, Box):
        return None
    match box.cls.__name__ if box.cls in (list, dict) else None, name, args:
        case "list", "append", [value]:
            return _put(r, box, ANY_KEY, value)
        case "list", "insert", [_, value]:
            return _put(r, box, ANY_KEY, value)
        case "list", "extend", [source] if item := items_of(r.stored_kind(source)):
            r.heap.store(box, ANY_KEY, item)
            return Action(How.PLAIN, kinds.NONE, escapes=r.keep(source))
        case "list", "pop", _:
            _note_change(r, box)
            return Action(How.LOAD, entry(box))
        case "list", "reverse" | "clear", []:
            _note_change(r, box)
            return Action(How.PLAIN, kinds.NONE)
        case "list" | "dict", "copy", []:
            return Action(How.PLAIN, replace(box, sites=r.here))
        case "dict", "get", [key, *default] if len(default) < 2:
            fallback = r.stored_kind(default[0]) if default else kinds.NONE
            result = kinds.join(entry(box, _key(r.kind(key))), fallback)
            return Action(How.LOAD, result, escapes=r.keep(*default))
        case "dict", "keys" | "values" | "items", []:
            keys, values = entry(box, KEYS), entry(box)
            views = {"keys": (_KEYS, keys), "values": (_VALUES, values)}
            cls, item = views.get(name, (_ITEMS, Tuple((keys, values))))
            return Action(How.PLAIN, kinds.sequence(cls, item, r.here))
    return None


def _note_change(r: Resolver, box: Box) -> None:
    r.heap.store(box, ANY_KEY, NOTHING)


def combine(r: Resolver, name: str, left: ir.Expr, right: ir.Expr) -> Action | None:
    """`+` and `*` on lists and tuples."""
    first, second = r.stored_kind(left), r.stored_kind(right)
    if name == "mul" and isinstance(first, Numeric):
        first, second = second, first
    if not isinstance(first, Tuple | Box) or first.cls not in (list, tuple):
        return None
    item = items_of(first) or NOTHING
    result: Kind
    if name == "mul" and isinstance(second, Numeric) and second.forms == {"python"}:
        result = new_sequence(r, first.cls, item)
    elif name == "add" and isinstance(first, Tuple) and isinstance(second, Tuple):
        result = Tuple(first.items + second.items)
    elif name == "add" and isinstance(second, Tuple | Box) and second.cls is first.cls:
        result = new_sequence(r, first.cls, kinds.join(item, items_of(second) or NOTHING))
    else:
        return None
    return Action(How.PLAIN, result, escapes=r.keep(left, right))


def get_attribute(r: Resolver, owner: ir.Expr, name: str) -> Action:
    kind = r.kind(owner)
    if isinstance(kind, Numeric):
        return _of_number(r, owner, kind, name)
    if isinstance(kind, Tuple) and name in (fields := getattr(kind.cls, "_fields", ())):
        return Action(How.LOAD, kind.items[fields.index(name)])
    if isinstance(kind, Known) and isinstance(kind.value, ModuleType):
        return Action(How.LOAD, r.session.module_attribute(kind.value, name, r.heap.is_volatile))
    if isinstance(kind, Known) and isinstance(kind.value, np.ufunc):
        return Action(How.PLAIN, UNKNOWN)
    if is_instance(kind) and isinstance(kind, Box | Tuple):
        member, of_class = r.session.member(kind.cls, name)
        if isinstance(member, property) and isinstance(of_class, Known):
            return r.session.call_function(r, of_class.value, [owner], {}) or r.opaque(owner)
        own = entry(kind, name) if isinstance(kind, Box) else NOTHING
        if not hasattr(member, "__get__") and (own is not NOTHING or member is not None):
            is_dynamic = hasattr(kind.cls, "__getattr__")
            result = own if member is None else kinds.join(own, r.heap.now(of_class))
            return r.opaque(owner) if is_dynamic else Action(How.LOAD, result)
    return r.opaque(owner)


def is_instance(kind: Kind) -> bool:
    return isinstance(kind, Box | Tuple) and kind.cls not in (*_SEQUENCES, dict)


def _of_number(r: Resolver, owner: ir.Expr, kind: Numeric, name: str) -> Action:
    if name == "shape":
        shape = kinds.sequence(tuple, INT) if kind.rank is None else Tuple((INT,) * kind.rank)
        return Action(How.PLAIN, shape)
    if name in ("ndim", "size", "itemsize", "nbytes"):
        return Action(How.PLAIN, INT)
    if name == "dtype":
        return Action(How.PLAIN, Inert(np.dtype, kind.fields))
    if name == "device":
        return Action(How.PLAIN, Inert(object))
    if registry.rules_named(f"ndarray.{name}") and not callable(getattr(np.ndarray, name, None)):
        return numerics.apply_rule(r, f"ndarray.{name}", None, [owner], {})
    return r.opaque(owner)


def set_attribute(r: Resolver, owner: ir.Expr, name: str, value: ir.Expr) -> Action:
    kind = r.kind(owner)
    r.session.note_rebinding(kind)
    if isinstance(kind, Box) and is_instance(kind):
        member, _ = r.session.member(kind.cls, name)
        setter, _ = r.session.member(kind.cls, "__setattr__")
        is_simple = not hasattr(member, "__set__") or isinstance(member, MemberDescriptorType)
        if is_simple and not hasattr(setter, "__code__"):
            return _put(r, kind, name, value)
    return r.opaque(owner, value)
