"""Resolve operations on lists, tuples and dicts, which only move references."""

from __future__ import annotations

from collections import defaultdict, deque
from dataclasses import replace
from typing import Any

import numpy as np

from s2sad import ir
from s2sad.analysis import kinds, numerics
from s2sad.analysis.actions import APPENDED, Action, How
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
from s2sad.analysis.observers import may_match_varying_key
from s2sad.analysis.resolver import Resolver

_EMPTY: dict[Any, Any] = {}
_VALUES, _ITEMS, _KEYS = type(_EMPTY.values()), type(_EMPTY.items()), type(_EMPTY.keys())
CLASSES = (list, tuple, dict, set, deque, defaultdict, _VALUES, _ITEMS, _KEYS)


def items_of(kind: Kind) -> Kind | None:
    """What iterating over a container gives. None for arrays, and for whatever may run code."""
    if isinstance(kind, Tuple):
        return kinds.join_all(kind.items)
    if isinstance(kind, Box) and kind.cls in CLASSES:
        return entry(kind, KEYS if issubclass(kind.cls, dict) else ANY_KEY)
    if kinds.is_text(kind):
        return kinds.TEXT
    return INT if kind == Inert(range) else None


def build(r: Resolver, display: ir.Op) -> Action:
    fields = None
    if display.kind == "dict":
        result: Kind = table(r, display)
        keys = [slot_key(r.kind(key)) for key in display.operands[::2]]
        fields = None if None in keys else dict(zip(keys, display.operands[1::2], strict=True))
    elif display.kind == "set":
        result = Inert(set)
    elif ir.has_star(display.operands):
        items = [
            items_of(r.kind(part.operands[0])) or UNKNOWN
            if isinstance(part, ir.Op) and part.kind == "star"
            else r.stored_kind(part)
            for part in display.operands
        ]
        result = new_sequence(r, tuple if display.kind == "tuple" else list, kinds.join_all(items))
    else:
        result, fields = r.stored_kind(display), dict(enumerate(display.operands))
    return Action(How.PLAIN, result, escapes=r.keep(display), fields=fields)


def table(r: Resolver, display: ir.Op) -> Box:
    keys = [r.kind(key) for key in display.operands[::2]]
    entries: dict[Any, Kind] = {KEYS: kinds.join_all(keys)}
    for key, value in zip(map(_key, keys), display.operands[1::2], strict=True):
        entries[key] = kinds.join(entries.get(key, NOTHING), r.stored_kind(value))
    layout = None if ANY_KEY in entries else tuple(entries)[1:]
    return Box(dict, tuple(entries.items()), r.here, layout)


def copy_of(r: Resolver, source: ir.Expr, box: Box) -> Action:
    return Action(How.PLAIN, replace(box, sites=r.here), copied=source)


def slot_key(kind: Kind) -> Any:
    """The string or integer that an index is, if it is known."""
    value = getattr(kind, "value", None)
    return value if isinstance(kind, Known | Numeric) and type(value) in (str, int) else None


def new_sequence(r: Resolver, cls: type, item: Kind) -> Box:
    return kinds.sequence(cls, item, r.here if cls is list else frozenset())


def _key(kind: Kind) -> Any:
    return kind.value if isinstance(kind, Known) and isinstance(kind.value, str) else ANY_KEY


def get_item(r: Resolver, container: ir.Expr, index: ir.Expr) -> Action:
    kind, position = r.kind(container), r.kind(index)
    if isinstance(kind, Numeric):
        return numerics.read_items(r, container, index)
    if kind == kinds.NONE:
        return Action(How.PLAIN)  # it raises
    if isinstance(kind, Known) and (grid := _grid(r, kind.value, index)):
        return Action(How.PLAIN, grid)
    is_slice, slot = position == Inert(slice), (container, slot_key(position))
    if isinstance(kind, Tuple) and (chosen := literal_index(r, index)) is not None:
        if isinstance(chosen, slice):
            return Action(How.PLAIN, Tuple(kind.items[chosen]))
        is_there = -len(kind.items) <= chosen < len(kind.items)
        return Action(How.LOAD, kind.items[chosen] if is_there else NOTHING, slot=slot)
    if isinstance(kind, Box) and kind.cls is dict:
        if may_match_varying_key(r, index, container):
            return r.opaque(container, index)
        return Action(How.LOAD, entry(kind, _key(position)), slot=slot)
    item = items_of(kind)
    if item is None or not (is_slice or isinstance(position, Numeric)):
        return r.opaque(container, index)
    if not is_slice:
        return Action(How.LOAD, item, slot=slot if isinstance(kind, Tuple | Box) else None)
    if isinstance(kind, Tuple | Box):
        return Action(How.PLAIN, new_sequence(r, list if kind.cls is list else tuple, item))
    return Action(How.PLAIN, kinds.TEXT if kinds.is_text(kind) else kind)


def _grid(r: Resolver, maker: Any, index: ir.Expr) -> Kind | None:
    """What `np.ogrid`, `np.mgrid` or `np.s_` gives for constant slices."""
    if maker is np.s_:
        return r.kind(index) if kinds.is_frozen(r.kind(index)) else None
    axes = ir.index_parts(index)
    if (maker is not np.ogrid and maker is not np.mgrid) or not all(
        ir.is_op(a, "slice") for a in axes
    ):
        return None
    bounds = [kind for leaf in ir.leaves(index) if (kind := r.kind(leaf)) != kinds.NONE]
    if r.session.has_device or not all(isinstance(b, Numeric) and not b.activity for b in bounds):
        return None
    numbers = [bound for bound in bounds if isinstance(bound, Numeric)]
    fields = "f" * any(n.may_vary for n in numbers) + "i" * all("i" in n.fields for n in numbers)
    is_stacked = maker is np.mgrid and ir.is_op(index, "tuple")
    array = Numeric(
        frozenset(fields),
        frozenset(["array"]),
        len(axes) + is_stacked,
        sites=r.here,
        homes=frozenset(["host"]),
    )
    return Tuple((array,) * len(axes)) if maker is np.ogrid and ir.is_op(index, "tuple") else array


def literal_index(r: Resolver, index: ir.Expr) -> int | slice | None:
    if isinstance(index, ir.Op) and index.kind == "slice":
        given = [r.kind(part) for part in index.operands]
        bounds = [slot_key(kind) for kind in given]
        pairs = zip(bounds, given, strict=True)
        is_literal = all(type(bound) is int or kind == kinds.NONE for bound, kind in pairs)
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
        return put(r, container, slot_key(position), value)
    if isinstance(kind, Box) and kind.cls is list and isinstance(position, Numeric):
        return put(r, container, slot_key(position), value)
    return r.opaque(container, index, value)


def put(r: Resolver, owner: ir.Expr, key: Any, value: ir.Expr) -> Action:
    box, item = r.kind(owner), r.stored_kind(value)
    assert isinstance(box, Box)
    if isinstance(item, kinds.Made) and box.cls is list:
        item = UNKNOWN  # unless the list's items become variables, it has to exist
    r.heap.store(box, key if isinstance(key, str) else ANY_KEY, item)
    return Action(How.PLAIN, kinds.NONE, escapes=r.keep(value), slot=(owner, key), stored=value)


def changed(r: Resolver, owner: ir.Expr, action: Action, item: Kind = NOTHING) -> Action:
    """Note that an action may add, move or remove any of a container's items."""
    box = r.kind(owner)
    assert isinstance(box, Box)
    r.heap.store(box, ANY_KEY, item)
    return replace(action, slot=(owner, None), stored=ir.UNBOUND)


def call_method(r: Resolver, owner: ir.Expr, name: str, args: list[ir.Expr]) -> Action | None:
    """The common methods of lists and dicts."""
    box = r.kind(owner)
    if not isinstance(box, Box):
        return None
    match box.cls.__name__ if box.cls in (list, dict) else None, name, args:
        case "list", "append", [value]:
            return put(r, owner, APPENDED, value)
        case "list", "insert", [_, value]:
            return put(r, owner, None, value)
        case "list", "extend", [source] if item := items_of(r.stored_kind(source)):
            return changed(r, owner, Action(How.PLAIN, kinds.NONE, escapes=r.keep(source)), item)
        case "list", "pop", _:
            return changed(r, owner, Action(How.LOAD, entry(box)))
        case ("list", "reverse" | "clear", []) | ("dict", "clear", []):
            return changed(r, owner, Action(How.PLAIN, kinds.NONE))
        case "list" | "dict", "copy", []:
            return copy_of(r, owner, box)
        case "dict", "get" | "pop", [key, *_] if may_match_varying_key(r, key, owner):
            return None
        case "dict", "get" | "pop", [key, *default] if len(default) < 2:
            missing = [kinds.NONE] if name == "get" else []
            found = [
                entry(box, _key(r.kind(key))),
                *(map(r.stored_kind, default) if default else missing),
            ]
            action = Action(How.LOAD, kinds.join_all(found), escapes=r.keep(*default))
            return action if name == "get" else changed(r, owner, action)
        case "dict", "update", [source] if getattr(other := r.kind(source), "cls", None) is dict:
            assert isinstance(other, Box)
            for pair in other.entries:
                r.heap.store(box, *pair)
            return changed(r, owner, Action(How.PLAIN, kinds.NONE))
        case "dict", "keys" | "values" | "items", []:
            return view(r, box, name)
    return None


def view(r: Resolver, table: Box, name: str) -> Action:
    keys, values = entry(table, KEYS), entry(table)
    views = {"keys": (_KEYS, keys), "values": (_VALUES, values)}
    cls, item = views.get(name, (_ITEMS, Tuple((keys, values))))
    return Action(How.PLAIN, kinds.sequence(cls, item, r.here))


def combine(r: Resolver, name: str, left: ir.Expr, right: ir.Expr) -> Action | None:
    """`+` and `*` on lists and tuples."""
    first, second = r.stored_kind(left), r.stored_kind(right)
    if name == "mul" and isinstance(first, Numeric):
        first, second = second, first
    if not isinstance(first, Tuple | Box) or first.cls not in (list, tuple):
        return None
    if name == "iadd" and first.cls is list and isinstance(left, ir.Var | ir.Global):
        action = call_method(r, left, "extend", [right])
        return action and replace(action, result=first)
    item = items_of(first) or NOTHING
    result: Kind
    if name == "mul" and kinds.is_python_number(second):
        result = new_sequence(r, first.cls, item)
    elif name == "add" and isinstance(first, Tuple) and isinstance(second, Tuple):
        result = Tuple(first.items + second.items)
    elif name == "add" and isinstance(second, Tuple | Box) and second.cls is first.cls:
        result = new_sequence(r, first.cls, kinds.join(item, items_of(second) or NOTHING))
    else:
        return None
    return Action(How.PLAIN, result, escapes=r.keep(left, right))
