"""Give the chosen arguments an identity of their own for the length of a call.

Adjoints in memory go by identity, so an argument that is also a global, or another argument,
would otherwise vary there too. What the function changes in the copies is written back.
"""

from __future__ import annotations

import dis
import functools
import itertools
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, field_of, is_array, is_inexact, namespace
from s2sad_rules.arrays.residence import to_host
from s2sad_rules.runtime.boundary.tables import TableCopy
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.layout import (
    empty_with_layout,
    has_address,
    overlaps_itself,
    owner_of,
    shares_data,
)
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.runtime.unseen.reach import is_library, named_globals, reachable
from s2sad_rules.table.bytecode import codes_in
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping


class PrivateCopies:
    @bookkeeping
    def __init__(self) -> None:
        self._arrays: list[tuple[Array, Array]] = []  # each original and its copy
        self._containers: list[tuple[Any, Any, list[Any], list[Any]]] = []  # and their first items
        self._tables: list[TableCopy] = []
        self._objects: dict[int, Any] = {}  # the copy of each object, by the original's id
        self._methods: list[tuple[MethodType, MethodType]] = []
        self._kept: list[Any] = []  # what the copies share with the originals

    def copy(self, argument: Any) -> Any:
        if is_inexact(argument):
            return self._leaf(argument)
        self._objects = {}  # an object that two arguments share varies in each on its own
        private = self._copy(argument, trees.Visits())
        self._check_no_way_back()
        return private

    def _copy(self, node: Any, visits: trees.Visits) -> Any:
        if is_inexact(node):
            return self._leaf(node)
        if id(node) in visits.made:
            return visits.made[id(node)]
        if trees.is_table(node):
            self._tables.append(TableCopy(node))
            return self._tables[-1].private
        below = trees.children(node, deep=True)
        if below is None:
            return self._constant(node)
        if not trees.has_attributes(node):
            self._kept += [key for key, _ in below if not isinstance(key, int | str)]
            items = [(key, self._copy(item, visits)) for key, item in below]
            private = trees.rebuilt(node, items)
        elif _holds_floats(node):
            private = self._objects[id(node)] = trees.blank(node)
            visits.enter(node, private)
            trees.refill(private, items := [(key, self._copy(item, visits)) for key, item in below])
            visits.leave(node)
        else:
            return self._constant(node)
        self._containers.append((node, private, below, items))
        return private

    def _leaf(self, value: Array) -> Array:
        if not is_array(value):
            return -(-value)  # noqa: B002 - a new object with the same bits
        if not has_address(value):
            return namespace(value).asarray(value, copy=True)
        private = empty_with_layout(value)
        private[...] = value
        _copy_lock(value, private)
        self._arrays.append((value, private))
        return private

    @bookkeeping
    def _constant(self, value: Any) -> Any:
        """A method that an object keeps, as in `self.step = self.euler`, goes to its copy."""
        if type(value) is MethodType and id(value.__self__) in self._objects:
            private = MethodType(value.__func__, self._objects[id(value.__self__)])
            self._methods.append((value, private))
            return private
        if field_of(value) is None and not isinstance(value, str | None):
            self._kept.append(value)
        return value

    @bookkeeping
    def _check_no_way_back(self) -> None:
        """Through a closure or a key, the function would read the original, a constant."""
        kept, self._kept = self._kept, []
        for holder in kept if self._objects else ():
            inside = reachable(holder, getattr(holder, "__closure__", None), into_code=False)
            if original := [value for value in inside if id(value) in self._objects]:
                name, way = type(original[0]).__name__, type(holder).__name__
                how = "uses it as a key" if holder is original[0] else f"holds it in a {way}"
                raise Refusal(
                    f"a {name} is differentiated through a copy, but the argument also {how}",
                    "Refer to it through attributes, lists and dict values, or use a method of it.",
                )

    def write_back(self, memory: Memory, other_ways_in: list[Any]) -> None:
        if not (self._containers or self._tables or (self._arrays and memory.writes)):
            return
        arrays, containers, tables = self._changed(memory, other_ways_in)
        for original, private in arrays:
            original[...] = (
                private if namespace(original) is namespace(private) else to_host(private)
            )
        for table in tables:
            table.write_back()
        self._refill(containers)

    @bookkeeping
    def _changed(self, memory: Memory, other_ways_in: list[Any]) -> tuple[list[Any], ...]:
        self._check_objects(other_ways_in)
        written = {id(write[0]): write[0] for write in memory.writes}.values()
        owners = {id(owner_of(array)) for array in written}
        arrays = [pair for pair in self._arrays if id(owner_of(pair[1])) in owners]
        containers = [
            (o, private) for o, private, _, items in self._containers if _differs(private, items)
        ]
        tables = [table for table in self._tables if table.has_changed(table.private)]
        is_stale = any(_differs(original, first) for original, _, first, _ in self._containers)
        is_stale |= any(table.has_changed(table.original) for table in self._tables)
        is_stale |= any(
            _overlap(original, array) for original, _ in self._arrays for array in written
        )
        is_stale |= any(overlaps_itself(original) for original, _ in arrays)
        if not is_stale and (arrays or containers or tables):
            originals = [entry[0] for entry in [*self._arrays, *self._containers]]
            everything = [*reachable(*other_ways_in), *originals]
            everything += [table.original for table in self._tables]
            changed = [pair[0] for pair in arrays + containers] + [t.original for t in tables]
            is_stale = any(sum(_overlap(one, v) for v in everything) > 1 for one in changed)
        if is_stale:
            cause = "a differentiated argument is changed, and can also be reached another way"
            raise Refusal(cause, "Pass a copy of it.")
        return arrays, containers, tables

    def _check_objects(self, other_ways_in: list[Any]) -> None:
        """Refuse where the function may have told a copy from its original."""
        pairs = [entry[:2] for entry in self._containers if trees.has_attributes(entry[0])]
        for original, private in pairs:
            now = trees.cached_attributes(private)
            for name, stored in trees.cached_attributes(original).items():
                if name in now and not _has_same_numbers(stored, now[name]):
                    cause = f"`{name}` is cached, and no longer what its property computes"
                    raise Refusal(cause, f"Delete the attribute `{name}` first.")
        by_identity = {id(o): o for o, _ in pairs if _is_only_equal_to_itself(type(o))}
        classes = {type(entry[0]) for entry in pairs}
        if by_identity and (found := _compared(by_identity, other_ways_in, classes)):
            cause = f"a {type(found[0]).__name__} is differentiated through a copy"
            raise Refusal(
                f"{cause}, and the function may compare that with the original",
                "Tell such objects apart by an attribute, such as a name.",
            )

    @bookkeeping
    def _refill(self, changed: list[tuple[Any, Any]]) -> None:
        copied = [*self._arrays, *self._containers, *self._methods]
        originals = {id(entry[1]): entry[0] for entry in copied}
        originals |= {id(table.private): table.original for table in self._tables}
        for original, private in changed:
            items = trees.children(private, deep=True) or []
            trees.refill(original, [(key, originals.get(id(item), item)) for key, item in items])


@bookkeeping
def _holds_floats(node: Any) -> bool:
    return any(map(is_inexact, trees.leaves(node, deep=True)))


@bookkeeping
def _is_only_equal_to_itself(cls: Any) -> bool:
    return cls.__eq__ is object.__eq__


@bookkeeping
def _copy_lock(original: Array, private: Array) -> None:
    if isinstance(original, np.ndarray) and not original.flags.writeable:
        private.flags.writeable = False


def _differs(container: Any, items: list[tuple[Any, Any]]) -> bool:
    now = trees.children(container, deep=True) or []
    same = (a[0] == b[0] and a[1] is b[1] for a, b in zip(now, items, strict=True))
    return len(now) != len(items) or not all(same)


def _has_same_numbers(first: Any, second: Any) -> bool:
    a, b = (
        [v for v in trees.leaves(x) if field_of(v) and namespace(v) is np] for x in (first, second)
    )
    return [np.shape(v) for v in a] == [np.shape(v) for v in b] and all(
        np.allclose(x, y, rtol=1e-6, atol=0, equal_nan=True) for x, y in zip(a, b, strict=True)
    )


def _compared(originals: dict[int, Any], ways_in: list[Any], classes: set[type]) -> list[Any]:
    """Those that are keys outside the argument, or in reach of a test such as `m is STEEL`."""
    suspects: list[Any] = []
    for value in reachable(*ways_in, *classes):
        if isinstance(value, dict | set | frozenset):
            suspects += value
        elif type(value) is FunctionType and _may_compare(value):
            named = [*named_globals(value.__code__, value.__globals__), *ways_in[1:]]
            suspects += [*trees.leaves(named), *reachable(value.__closure__, into_code=False)]
    return [value for value in suspects if id(value) in originals]


def _may_compare(function: FunctionType) -> bool:
    return not is_library(function.__globals__) and _tests_identity(function.__code__)


@functools.lru_cache(maxsize=1024)
def _tests_identity(code: CodeType) -> bool:
    """Has it an `is`, `in`, `==` or `!=` whose right side is not a literal?"""
    return any(
        (step.opname in ("IS_OP", "CONTAINS_OP") or step.argval in ("==", "!="))
        and before.opname not in ("LOAD_CONST", "LOAD_SMALL_INT")
        for one in codes_in(code)
        for before, step in itertools.pairwise(dis.get_instructions(one))
    )


def _overlap(first: Any, second: Any) -> bool:
    if not (has_address(first) and has_address(second)):
        return first is second
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return bool(np.may_share_memory(first, second))
    return shares_data(first, second)
