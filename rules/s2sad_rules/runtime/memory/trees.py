"""Nested arguments and results: dicts, lists, tuples, named tuples and dataclasses.

A `deep` walk also opens ordinary objects and pandas tables, as a chosen argument needs. Objects may
refer to each other in any way, so a walk enters each only once.
"""

from __future__ import annotations

import copy
import dataclasses
import enum
import functools
import sys
from collections.abc import Callable, Mapping
from types import BuiltinFunctionType, MemberDescriptorType, SimpleNamespace
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import is_inexact
from s2sad_rules.table.forms import bookkeeping

Items = list[tuple[Any, Any]]
_USUAL_LEAVES = frozenset([np.ndarray, np.float64, float, int])
_NUMERIC_TYPES = frozenset(np.dtype(code) for code in np.typecodes["AllFloat"] + "bhilqBHILQ?")
_COLLECTIONS = (dict, list, tuple)
# The floats in these packages' objects are workings, such as a spline's coefficients.
_CLOSED_PACKAGES = sys.stdlib_module_names - {"__main__"} | {"numpy", "scipy", "pandas", "s2sad"}


@bookkeeping
def children(node: Any, deep: bool = False) -> Items | None:
    """A container's keys and items; None for a leaf."""
    cls: Any = type(node)
    if cls in _USUAL_LEAVES:
        return None
    if isinstance(node, dict):
        return list(node.items())
    if isinstance(node, list | tuple):
        return list(enumerate(node))
    if hasattr(cls, "__dataclass_fields__") or (deep and _is_ordinary(cls)):
        return _attributes(node)
    return list(enumerate(_columns(node))) if deep and is_table(node) else None


@bookkeeping
def is_table(node: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return isinstance(node, (pandas.Series, pandas.DataFrame) if pandas else ())


@bookkeeping
def has_attributes(container: Any) -> bool:
    """Are its items attributes? Only such containers can be part of a cycle."""
    return not (isinstance(container, _COLLECTIONS) or is_table(container))


@functools.lru_cache(maxsize=1024)
def _is_ordinary(cls: Any) -> bool:
    """Is an instance just its attributes, so that a copy of those is as good?"""
    if issubclass(cls, SimpleNamespace):
        return True
    if str(cls.__module__).partition(".")[0] in _CLOSED_PACKAGES or issubclass(cls, enum.Enum):
        return False
    protocols = ("__del__", "__array_ufunc__", "__array_namespace__")
    is_special = any(hasattr(cls, name) for name in protocols)
    makers = [vars(base).get("__new__") for base in cls.__mro__[:-1]]
    return not is_special and all(isinstance(maker, staticmethod | None) for maker in makers)


def _members(node: Any, kind: type) -> tuple[str, ...]:
    cls: Any = type(node)
    return _members_of_class(cls, kind)


@functools.lru_cache(maxsize=1024)
def _members_of_class(cls: Any, kind: type) -> tuple[str, ...]:
    bases = [base for base in cls.__mro__ if base is not SimpleNamespace]
    return tuple(
        k for base in bases for k, member in vars(base).items() if isinstance(member, kind)
    )


@bookkeeping
def cached_attributes(node: Any) -> dict[str, Any]:
    """What `functools.cached_property` has stored. It is no item: a copy computes its own."""
    stored, names = _stored(node), _members(node, functools.cached_property)
    return {name: stored[name] for name in names if name in stored}


def _stored(node: Any) -> Any:
    """An object with no `__dict__` may still answer to that name, through `__getattr__`."""
    stored = getattr(node, "__dict__", None)
    return stored if isinstance(stored, Mapping) else {}


def _attributes(node: Any) -> Items:
    fields = dataclasses.fields(node) if dataclasses.is_dataclass(node) else ()
    names = [*(field.name for field in fields), *_members(node, MemberDescriptorType)]
    found = {name: getattr(node, name) for name in names if hasattr(node, name)}
    cached = cached_attributes(node)
    stored = _stored(node).items()
    return [*found.items(), *((k, v) for k, v in stored if k not in found and k not in cached)]


def _columns(table: Any) -> list[Any]:
    """Views of its data, never copies, which would leave a derivative behind."""
    columns = [table] if table.ndim == 1 else [column for _, column in table.items()]
    return [np.asarray(c) if c.dtype in _NUMERIC_TYPES else c.array for c in columns]


@bookkeeping
def rebuilt(node: Any, items: Items) -> Any:
    """A container like `node` with other items. No `__init__` runs, so nothing is validated."""
    if type(node) is list:
        return [item for _, item in items]
    if type(node) is dict:
        return dict(items)
    if isinstance(node, tuple):
        return tuple.__new__(type(node), [item for _, item in items])
    if is_table(node):
        return _table_like(node, items)
    duplicate = blank(node) if has_attributes(node) else copy.copy(node)
    refill(duplicate, items)
    return duplicate


@bookkeeping
def blank(node: Any) -> Any:
    """An object of the same class, with no attributes yet."""
    makers = (vars(base).get("__new__") for base in type(node).__mro__)
    return next(new for new in makers if isinstance(new, BuiltinFunctionType))(type(node))


def _table_like(table: Any, items: Items) -> Any:
    if table.ndim == 1:
        column = np.full(len(table), None) if items[0][1] is None else items[0][1]
        return type(table)(column, index=table.index, name=table.name, copy=False)
    frame = type(table)(dict(items), index=table.index, copy=False)
    frame.columns = table.columns  # before pandas 3, `set_axis` would copy the entries
    return frame


@bookkeeping
def refill(node: Any, items: Items) -> None:
    if isinstance(node, dict):
        node.clear()
        for key, item in items:
            node[key] = item
    elif isinstance(node, list):
        node[:] = [item for _, item in items]
    else:
        stored, slots = _stored(node), _members(node, MemberDescriptorType)
        for name in stored.keys() - dict(items).keys() - cached_attributes(node).keys():
            del stored[name]
        for name, item in items:
            if name in slots or name in getattr(node, "__dataclass_fields__", ()):
                object.__setattr__(node, name, item)
            else:
                stored[name] = item


class Visits:
    """The objects that a walk has entered, each with what it has made of it."""

    @bookkeeping
    def __init__(self) -> None:
        self.made: dict[int, Any] = {}

    @bookkeeping
    def enter(self, container: Any, made: Any = None) -> None:
        if has_attributes(container):
            self.made[id(container)] = made

    @bookkeeping
    def leave(self, container: Any) -> None:
        """A dataclass is a value, like a tuple: each place that holds it has one of its own."""
        if dataclasses.is_dataclass(container):
            self.made.pop(id(container), None)


def mapped(change: Callable[[Any], Any], node: Any, deep: bool = False) -> Any:
    """The same nesting, with `change(leaf)` in the place of each leaf."""
    return change(node) if type(node) in _USUAL_LEAVES else _mapped(change, node, deep, Visits())


def _mapped(change: Callable[[Any], Any], node: Any, deep: bool, visits: Visits) -> Any:
    if (below := children(node, deep)) is None:
        return change(node)
    if not has_attributes(node):
        return rebuilt(node, [(key, _mapped(change, item, deep, visits)) for key, item in below])
    if id(node) in visits.made:
        return visits.made[id(node)]
    visits.enter(node, duplicate := blank(node))
    refill(duplicate, [(key, _mapped(change, item, deep, visits)) for key, item in below])
    visits.leave(node)
    return duplicate


@bookkeeping
def leaves(node: Any, deep: bool = False) -> list[Any]:
    """In the order in which `mapped` meets them."""
    if _is_flat(node):
        return list(node)
    found: list[Any] = []
    _gather([(None, node)], deep, found, Visits())
    return found


@bookkeeping
def floats(node: Any, deep: bool = False) -> list[Any]:
    """The leaves that can vary: real or complex numbers, and arrays of them."""
    return [leaf for leaf in leaves(node, deep) if is_inexact(leaf)]


def _gather(items: Items, deep: bool, found: list[Any], visits: Visits) -> None:
    for _, node in items:
        if type(node) in _USUAL_LEAVES or (below := children(node, deep)) is None:
            found.append(node)
        elif isinstance(node, _COLLECTIONS):
            _gather(below, deep, found, visits)
        elif id(node) not in visits.made:
            visits.enter(node)
            _gather(below, deep, found, visits)
            visits.leave(node)


@bookkeeping
def outline(node: Any, deep: bool = False) -> Any:
    """The same leaves in new containers, which later changes to the old ones leave alone."""
    return type(node)(node) if _is_flat(node) else mapped(lambda leaf: leaf, node, deep)


def _is_flat(node: Any) -> bool:
    """As most calls' arguments are."""
    return type(node) in (list, tuple) and _USUAL_LEAVES.issuperset(map(type, node))
