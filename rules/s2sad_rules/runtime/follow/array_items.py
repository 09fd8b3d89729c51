"""Reading and writing the items of an array, at run time."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import project, real_like
from s2sad_rules.arrays.indexing import add_at, take_at
from s2sad_rules.arrays.namespaces import (
    Array,
    field_of,
    is_array,
    is_cupy_array,
    is_device_array,
    is_inexact,
)
from s2sad_rules.arrays.residence import beside
from s2sad_rules.runtime.follow import placing
from s2sad_rules.runtime.memory.layout import has_address, shares_data
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.runtime.memory.tape import frozen, frozen_index
from s2sad_rules.runtime.unseen.foreign import call_foreign
from s2sad_rules.table.forms import bookkeeping


def read(memory: Memory, array: Array, index: Any) -> Array:
    is_placed = placing.is_placed(memory, (array, index))
    wants_view = is_placed and _has_ellipsis(index)
    if is_placed and is_cupy_array(array):
        index = placing.device_index(memory, index, array)
    elif is_placed:
        (array, index), _ = placing.brought_together(memory, [array, index], {})
    part = array[index]
    if is_placed and is_cupy_array(part) and not part.ndim and not wants_view:
        part = part.copy()  # an element is a view on a device, but a copy in NumPy
    if not memory.is_tracked(array) or (has_address(array) and shares_data(part, array)):
        return part
    index = frozen(index)

    def pullback() -> None:
        cotangent = memory.take_if_any(part)
        if cotangent is None:
            return
        if memory.place:
            cotangent = placing.for_operands(cotangent, [array])
        if is_array(array):
            add_at(memory[array], index, cotangent)
        else:
            memory.add(array, cotangent)

    def pushforward() -> None:
        memory.set(part, beside(array, memory[array])[index])

    memory.track(part)
    memory.record(pullback, pushforward)
    return part


@bookkeeping
def _has_ellipsis(index: Any) -> bool:
    return any(part is ... for part in (index if isinstance(index, tuple) else [index]))


@bookkeeping
def flat_index(array: Array, index: Any) -> Any:
    return np.unravel_index(np.arange(array.size)[index], array.shape) if array.ndim else ()


def write(memory: Memory, array: Array, index: Any, value: Any) -> None:
    if field_of(array) is None or (field_of(value) is None and not isinstance(value, list | tuple)):
        cause = "this assignment converts between numbers and other objects"
        call_foreign(memory, operator.setitem, (array, index, value), {}, cause)
        return
    is_active = is_inexact(array) and memory.holds_tracked([array, value])
    if placing.is_placed(memory, (array, value)):
        index, value = _placed(memory, array, index, value)
    index, value = frozen_index(index, array), frozen(value)
    assign = placing.runner(memory, "operator.setitem", operator.setitem)
    memory.write(array, index, assign, array, index, value)
    if not is_active:
        memory.record(memory.undo)
        return

    def pullback() -> None:
        memory.undo()
        cotangent = take_at(memory[array], index)
        if isinstance(value, list | tuple):
            cotangent = project(cotangent, _outline(value))
        memory.add(value, cotangent)

    def pushforward() -> None:
        tangent = beside(array, memory[value]) if isinstance(value, list | tuple) else memory[value]
        assign(memory[array], index, real_like(tangent, array))

    memory.track(array)
    memory.record(pullback, pushforward)


def _placed(memory: Memory, array: Array, index: Any, value: Any) -> tuple[Any, Any]:
    if not is_device_array(array):
        return placing.on_host(memory, index), placing.on_host(memory, value)
    value = memory.call(np.asarray, value) if isinstance(value, list | tuple) else value
    return placing.device_index(memory, index, array), placing.on_device(memory, value)


@bookkeeping
def _outline(nested: Any) -> Array:
    """An array with the shape of nested lists, that lets complex cotangents through."""
    shape = []
    while isinstance(nested, list | tuple) and nested:
        shape.append(len(nested))
        nested = nested[0]
    return np.broadcast_to(0j, (*shape, *np.shape(nested)))


@bookkeeping
def _is_view_of(value: Any, array: Array) -> bool:
    are_alike = type(value) is type(array) is np.ndarray and value.dtype == array.dtype
    return are_alike and np.shares_memory(array, value)


def write_flat(memory: Memory, array: Array, index: Any, value: Any) -> None:
    """Unlike other assignments, one through `flat` repeats the values as often as needed."""
    count = np.arange(array.size)[index]
    if _is_view_of(value, array):  # NumPy reads it as it writes
        for k, position in enumerate(np.ravel(count).tolist()):
            entry = read(memory, value, flat_index(value, k % value.size))
            write(memory, array, flat_index(array, position), entry)
        return
    values = memory.call(np.ravel, value)
    if values.size:
        repeated = read(memory, values, np.arange(count.size).reshape(count.shape) % values.size)
        write(memory, array, flat_index(array, index), repeated)
