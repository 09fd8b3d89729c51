"""Nested arguments and results: dicts, lists, tuples, named tuples and dataclasses."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad_rules.table.forms import bookkeeping

_USUAL_LEAVES = frozenset([np.ndarray, np.float64, float, int])


@bookkeeping
def children(node: Any) -> list[tuple[Any, Any]] | None:
    """A container's keys and items; None for a leaf."""
    if type(node) in _USUAL_LEAVES:
        return None
    if isinstance(node, dict):
        return list(node.items())
    if isinstance(node, list | tuple):
        return list(enumerate(node))
    if hasattr(type(node), "__dataclass_fields__"):
        names = [field.name for field in dataclasses.fields(node)]
        names += [name for name in getattr(node, "__dict__", ()) if name not in names]
        return [(name, getattr(node, name)) for name in names if hasattr(node, name)]
    return None


@bookkeeping
def rebuilt(node: Any, items: list[tuple[Any, Any]]) -> Any:
    """A container like `node` with other items. No `__init__` runs, so nothing is validated."""
    if type(node) is list:
        return [item for _, item in items]
    if type(node) is dict:
        return dict(items)
    if isinstance(node, tuple):
        return tuple.__new__(type(node), [item for _, item in items])
    twin = copy.copy(node)
    refill(twin, items)
    return twin


@bookkeeping
def refill(node: Any, items: list[tuple[Any, Any]]) -> None:
    if isinstance(node, dict):
        node.clear()
        for key, item in items:
            node[key] = item
    elif isinstance(node, list):
        node[:] = [item for _, item in items]
    else:
        for name, item in items:
            object.__setattr__(node, name, item)


def mapped(change: Callable[[Any], Any], node: Any) -> Any:
    below = children(node)
    if below is None:
        return change(node)
    return rebuilt(node, [(key, mapped(change, item)) for key, item in below])


@bookkeeping
def leaves(node: Any) -> list[Any]:
    if (below := children(node)) is None:
        return [node]
    found: list[Any] = []
    for _, item in below:
        found += (item,) if type(item) in _USUAL_LEAVES else leaves(item)
    return found


@bookkeeping
def outline(node: Any) -> Any:
    """The same leaves in new containers, which later changes to the old ones leave alone."""
    return mapped(lambda leaf: leaf, node)
