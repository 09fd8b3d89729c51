"""Reading, writing and iterating over the items of anything."""

from __future__ import annotations

import collections
import itertools
import operator
from collections.abc import Iterator
from types import FunctionType, GeneratorType
from typing import Any

import numpy as np

from s2sad_rules.errors import Refusal, origins
from s2sad_rules.forms import bookkeeping
from s2sad_rules.namespaces import (
    field_of,
    is_array,
    is_inexact,
)
from s2sad_rules.runtime import array_items
from s2sad_rules.runtime.foreign import call_foreign
from s2sad_rules.runtime.memory import Memory

# Their items are references, which reading and writing only move.
CONTAINERS = (list, tuple, dict, set, frozenset, collections.deque, str, bytes, range)
_MOVING_MODULES = ("builtins", "itertools", "collections", "_collections")
_SEQUENCE_ITERATOR = type(iter(np.zeros(1)))


@bookkeeping
def python_method(value: Any, name: str) -> FunctionType | None:
    """The method of this name, if the value's class has one written in Python."""
    for cls in type(value).__mro__:
        if name in cls.__dict__:
            found = cls.__dict__[name]
            is_ours = field_of(value) is not None
            return found if isinstance(found, FunctionType) and not is_ours else None
    return None


def get_item(memory: Memory, container: Any, index: Any) -> Any:
    if field_of(container) is not None:
        return array_items.read(memory, container, index)
    if method := python_method(container, "__getitem__"):
        return memory.call(method, container, index)
    if isinstance(container, dict) and (missing := python_method(container, "__missing__")):
        return container[index] if index in container else memory.call(missing, container, index)
    if isinstance(container, (*CONTAINERS, type)) or type(container).__module__ == "builtins":
        return container[index]
    if isinstance(container, np.flatiter):
        return array_items.read(
            memory, container.base, array_items.flat_index(container.base, index)
        )
    return call_foreign(memory, operator.getitem, (container, index), {})


def set_item(memory: Memory, container: Any, index: Any, value: Any) -> None:
    if is_array(container):
        array_items.write(memory, container, index, value)
    elif method := python_method(container, "__setitem__"):
        memory.call(method, container, index, value)
    elif isinstance(container, list) and isinstance(index, slice):
        container[index] = iterate(memory, value)
    elif isinstance(container, CONTAINERS):
        container[checked_key(memory, index)] = value
    elif isinstance(container, np.flatiter):
        array_items.write_flat(memory, container.base, index, value)
    else:
        call_foreign(memory, operator.setitem, (container, index, value), {})


def checked_key(memory: Memory, key: Any) -> Any:
    """Equal keys are merged, whatever their derivatives are."""
    if memory.holds_tracked(key):
        cause = "a differentiated value is used as a dict key or set member"
        raise Refusal(cause, "Keep the values in a list, or key them by position.")
    return key


def iterate(memory: Memory, iterable: Any) -> Iterator[Any]:
    """An iterator that records what it does, so that even compiled code may advance it."""
    if is_array(iterable):
        if not is_inexact(iterable) or iterable.ndim == 0:
            return iter(iterable)
        return _items(memory, iterable, range(iterable.shape[0]))
    if isinstance(iterable, np.flatiter):
        return _items(memory, iterable, range(iterable.index, len(iterable)))
    if method := python_method(iterable, "__iter__"):
        iterable = memory.call(method, iterable)
    elif not hasattr(iterable, "__iter__") and python_method(iterable, "__getitem__"):
        return _until(memory, IndexError, iterable.__getitem__, itertools.count())
    elif not hasattr(iterable, "__next__") and not only_moves(iterable):
        iterable = call_foreign(memory, iter, (iterable,), {})
    if only_moves(iterable):
        return iter(iterable)
    return _until(memory, StopIteration, next, itertools.repeat(iterable))


def iterate_reversed(memory: Memory, sequence: Any) -> Iterator[Any]:
    if method := python_method(sequence, "__reversed__"):
        return iterate(memory, memory.call(method, sequence))
    if is_array(sequence) or python_method(sequence, "__getitem__"):
        return _items(memory, sequence, range(len(sequence))[::-1])
    return reversed(sequence)


def _items(memory: Memory, container: Any, positions: range) -> Iterator[Any]:
    for position in positions:
        yield get_item(memory, container, position) if memory.is_open else container[position]


def _until(memory: Memory, end: type[Exception], step: Any, inputs: Iterator[Any]) -> Iterator[Any]:
    for argument in inputs:
        try:
            item = memory.attempt(step, argument)
        except end:
            return
        yield item


@bookkeeping
def only_moves(iterable: Any) -> bool:
    """Does iterating over this hand out references, or else record what it computes?"""
    if isinstance(iterable, GeneratorType):
        file = iterable.gi_code.co_filename
        scope = iterable.gi_frame.f_globals if iterable.gi_frame else {"S2SAD_FORMAT": None}
        return file in origins or file == __file__ or "S2SAD_FORMAT" in scope
    if isinstance(iterable, _SEQUENCE_ITERATOR):
        return not is_inexact(next(iter(iterable.__reduce__()[1]), None))  # type: ignore[attr-defined]
    if isinstance(iterable, CONTAINERS):
        return python_method(iterable, "__next__") is None
    return type(iterable).__module__ in _MOVING_MODULES and not python_method(iterable, "__next__")


def unpack(memory: Memory, iterable: Any, pattern: Any) -> Any:
    """The items for the targets of an assignment, which then only has references to move.

    `pattern` has an entry for each target: None for a name, "*" for a starred one, or a pattern.
    """
    if pattern is None or not _is_iterable(iterable):
        return iterable
    limit = None if "*" in pattern else len(pattern) + 1
    items = list(itertools.islice(iterate(memory, iterable), limit))
    after_star = False
    for position, inner in enumerate(pattern):
        after_star = after_star or inner == "*"
        if isinstance(inner, tuple) and len(items) >= len(pattern) - ("*" in pattern):
            place = position - len(pattern) if after_star else position
            items[place] = unpack(memory, items[place], inner)
    return items


@bookkeeping
def _is_iterable(value: Any) -> bool:
    if field_of(value) is not None:
        return is_array(value)
    return hasattr(value, "__iter__") or hasattr(value, "__getitem__")
