"""Reading, writing and iterating over the items of anything."""

from __future__ import annotations

import collections
import functools
import gc
import itertools
import operator
from collections.abc import Iterator
from types import FunctionType, GeneratorType, MethodType
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import field_of, is_array, is_cupy_array, is_inexact
from s2sad_rules.runtime.follow import array_items, array_likes, object_arrays, records
from s2sad_rules.runtime.follow.hooks import python_method
from s2sad_rules.runtime.follow.keys import check_match, checked_key
from s2sad_rules.runtime.memory.layout import is_structured
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.runtime.unseen import texts
from s2sad_rules.runtime.unseen.foreign import call_foreign, plainly
from s2sad_rules.table.errors import origins
from s2sad_rules.table.forms import bookkeeping

# Their items are references, which reading and writing only move.
CONTAINERS: tuple[Any, ...] = (
    list,
    tuple,
    dict,
    set,
    frozenset,
    collections.deque,
    str,
    bytes,
    range,
)
_PLAIN_CONTAINERS = frozenset([list, tuple, dict, str, range])
_MOVING_MODULES = ("builtins", "itertools", "collections", "_collections")
_CALLING = ("map", "filter", "accumulate", "starmap", "takewhile", "dropwhile", "filterfalse")
_SEQUENCE_ITERATOR = type(iter(np.zeros(1)))
_BUFFER_ITERATOR = type(iter(memoryview(b"")))


def get_item(memory: Memory, container: Any, index: Any) -> Any:
    if type(container) in _PLAIN_CONTAINERS:
        if memory.attempts and memory.leaks.keys:
            check_match(memory, index)
        return container[index]
    if field_of(container) is not None:
        return array_items.read(memory, container, index)
    if method := python_method(container, "__getitem__"):
        return memory.call(method, container, index)
    if isinstance(container, dict):
        return get_entry(memory, container, index)
    if isinstance(container, type) and hasattr(container, "__class_getitem__"):
        return memory.call(container.__class_getitem__, index)
    if isinstance(container, (*CONTAINERS, type)) or _is_builtin(container):
        return container[index]
    if type(container) is np.nditer:
        return memory.call(container.__getitem__, index)
    if isinstance(container, np.ndarray) or is_structured(container):
        return read_from_subclass(memory, container, index)
    if isinstance(container, np.flatiter):
        return array_items.read(
            memory, container.base, array_items.flat_index(container.base, index)
        )
    return call_foreign(memory, operator.getitem, (container, index), {})


def get_entry(memory: Memory, table: Any, key: Any) -> Any:
    check_match(memory, key)
    if type(table) is not dict and not dict.__contains__(table, key):
        if missing := python_method(table, "__missing__"):
            return memory.call(missing, table, key)
        if isinstance(table, collections.defaultdict) and table.default_factory:
            memory.call(operator.setitem, table, key, value := memory.call(table.default_factory))
            return value
    return table[key] if type(table) is dict else _stored(table, key)


@bookkeeping
def _stored(table: Any, key: Any) -> Any:
    return dict.__getitem__(table, key)


@bookkeeping
def _is_builtin(value: Any) -> bool:
    return type(value).__module__ == "builtins" and not isinstance(value, memoryview)


def read_from_subclass(memory: Memory, array: Any, index: Any) -> Any:
    """Also from an array of objects, which holds references as a list does."""
    if is_structured(array) and (isinstance(array, np.void) or memory.is_tracked(array)):
        return records.read(memory, array, index)
    if array.dtype.hasobject or not memory.is_tracked(array):
        return plainly(np.ndarray.__getitem__, [array, index], {})
    on_data = get_item(memory, np.asarray(array), index)
    return array_likes.with_derivative(memory, on_data, np.ndarray.__getitem__, [array, index], {})


def set_item(memory: Memory, container: Any, index: Any, value: Any) -> None:
    if method := python_method(container, "__setitem__"):
        memory.call(method, container, index, value)
    elif is_array(container) or isinstance(container, np.ndarray) or is_structured(container):
        write_to_array(memory, container, index, value)
    elif isinstance(container, list) and isinstance(index, slice):
        container[index] = iterate(memory, value)
    elif isinstance(container, CONTAINERS):
        container[checked_key(memory, index, container)] = value
    elif type(container) is np.nditer:
        memory.call(container.__setitem__, index, value)
    elif isinstance(container, np.flatiter):
        array_items.write_flat(memory, container.base, index, value)
    else:
        call_foreign(memory, operator.setitem, (container, index, value), {})


def write_to_array(memory: Memory, array: Any, index: Any, value: Any) -> None:
    if array_likes.is_subclass(array):
        array = array_likes.data_of(array)
    if object_arrays.holds_objects(array):
        return object_arrays.write(memory, array, index, value)
    if is_structured(array):
        return records.write(memory, array, index, value)
    if field_of(value) is None and field_of(array) is not None:
        if texts.has_printed_number(memory, value):
            raise texts.read_back()
        value = array_likes.converted(memory, value, takes_number=True)
        if object_arrays.holds_objects(value):
            value = plainly(value.tolist, [], {})
    return array_items.write(memory, array, index, list(value) if type(value) is range else value)


def iterate(memory: Memory, iterable: Any) -> Any:
    """An iterator that records what it does, so that even compiled code may advance it."""
    if type(iterable) in _PLAIN_CONTAINERS:
        return iter(iterable)
    if is_array(iterable):
        if not (is_inexact(iterable) or is_cupy_array(iterable)) or iterable.ndim == 0:
            return iter(iterable)
        return _items(memory, iterable, range(iterable.shape[0]))
    if isinstance(iterable, np.flatiter):
        return _flat_items(memory, iterable)
    if isinstance(iterable, np.void) and is_structured(iterable):
        return _items(memory, iterable, range(len(iterable.dtype.names or ())))
    if array_likes.is_subclass(iterable) and not python_method(iterable, "__iter__"):
        return _items(memory, iterable, range(len(iterable)))
    if method := python_method(iterable, "__iter__"):
        iterable = memory.call(method, iterable)
    elif not hasattr(type(iterable), "__iter__") and python_method(iterable, "__getitem__"):
        return _until(memory, IndexError, iterable.__getitem__, itertools.count())
    elif not hasattr(type(iterable), "__next__") and not only_moves(iterable):
        iterable = call_foreign(memory, iter, (iterable,), {})
    if only_moves(iterable):
        return iter(iterable)
    return _until(memory, StopIteration, next, itertools.repeat(iterable))


def iterate_reversed(memory: Memory, sequence: Any) -> Any:
    if method := python_method(sequence, "__reversed__"):
        return iterate(memory, memory.call(method, sequence))
    if is_array(sequence) or python_method(sequence, "__getitem__"):
        return _items(memory, sequence, range(len(sequence))[::-1])
    return reversed(sequence)


def _items(memory: Memory, container: Any, positions: range) -> Iterator[Any]:
    for position in positions:
        yield get_item(memory, container, position) if memory.is_open else container[position]


def _flat_items(memory: Memory, flat: Any) -> Iterator[Any]:
    while flat.index < len(flat):
        item = get_item(memory, flat, flat.index)
        plainly(next, [flat], {})
        yield item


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
        source = next(iter(iterable.__reduce__()[1]), ())
        return not (is_inexact(source) or array_likes.is_subclass(source))
    if isinstance(iterable, memoryview | _BUFFER_ITERATOR):
        return False
    if isinstance(iterable, CONTAINERS):
        return python_method(iterable, "__next__") is None
    if type(iterable).__module__ not in _MOVING_MODULES or python_method(iterable, "__next__"):
        return False
    return type(iterable).__name__.endswith(("_iterator", "_items", "_keys", "_values")) or all(
        map(_is_followed_part, _parts(iterable))
    )


def _parts(iterator: Any) -> list[Any]:
    """What `map`, `zip` and the like advance or call. One made before the call was not prepared."""
    held = gc.get_referents(iterator)
    sources = [item for part in held if type(part) is tuple for item in part]
    calls = type(iterator).__name__ in _CALLING
    return [part for part in [*held, *sources] if hasattr(type(part), "__next__")] + [
        part for part in held if calls and callable(part) and part is not type(iterator)
    ]


def _is_followed_part(part: Any) -> bool:
    if hasattr(type(part), "__next__"):
        return only_moves(part)
    function = part.func if type(part) is functools.partial else part
    is_python = type(function) in (FunctionType, MethodType)
    return is_python and str(function.__module__).startswith("s2sad")


def unpack(memory: Memory, iterable: Any, pattern: Any) -> Any:
    """The items for the targets of an assignment, which then only has references to move.

    `pattern` has an entry for each target: None for a name, "*" for a starred one, or a pattern.
    """
    if pattern is None or (type(iterable) is tuple and not any(pattern)):
        return iterable
    if not _is_iterable(iterable):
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
    return hasattr(type(value), "__iter__") or hasattr(type(value), "__getitem__")
