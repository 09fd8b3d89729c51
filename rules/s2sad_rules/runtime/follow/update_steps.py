"""Apply `ufunc.at` at run time: change the array in place, and record how to undo that."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.buckets import Partials, add_gathered, bucket_cotangents, bucket_tangent
from s2sad_rules.arrays.cotangents import real_like, select, unbroadcast
from s2sad_rules.arrays.indexing import (
    Selection,
    as_rows,
    combine_flattened,
    last_with_same_key,
    may_repeat,
    pays_to_flatten,
    picked,
    row_blocks,
    selection,
)
from s2sad_rules.arrays.namespaces import Array, is_array, is_inexact, namespace, shape_of
from s2sad_rules.arrays.residence import beside, counting
from s2sad_rules.runtime.follow.primitives import as_arrays
from s2sad_rules.runtime.memory.layout import shares_data
from s2sad_rules.runtime.memory.memory import Args, Memory
from s2sad_rules.runtime.memory.tape import frozen, frozen_index
from s2sad_rules.table.forms import Function, Update, bookkeeping

Steps = tuple[Function, Function]  # the pullback and the pushforward


def apply_update(memory: Memory, rule: Update, callee: Function, args: Args) -> None:
    array, index, source = args[0], frozen_index(args[1], args[0]), frozen(args[2])
    is_active = is_inexact(array) and memory.holds_tracked([array, source])
    region = ... if _reaches_most(array, index, source) else index
    if not is_active:
        steps = None
    elif rule.linear:
        steps = _linear_steps(memory, rule, callee, array, index, source)
    else:
        steps = _nonlinear_steps(memory, rule, array, index, source, region)
    memory.write(array, region, _run, callee, *args)
    if steps:
        memory.track(array)
        memory.record(*steps)
    else:
        memory.record(memory.undo)


def _run(callee: Function, array: Array, index: Any, values: Any) -> None:
    name = _ufunc_name(callee)
    if name and pays_to_flatten(array, index, values):
        combine_flattened(array, name, index, values)
    else:
        callee(array, index, values)


@bookkeeping
def _ufunc_name(callee: Function) -> str | None:
    return getattr(getattr(callee, "__self__", None), "__name__", None)


@bookkeeping
def _reaches_most(array: Array, index: Any, values: Any) -> bool:
    """Is it cheaper to work on the whole array than to pick out what the index names?"""
    if not is_array(array) or not array.ndim:
        return True
    if is_array(values) and 8 * values.size >= array.size:
        return True
    return bool(is_array(index) and 8 * index.size >= array.shape[0])


@bookkeeping
def _has_many_rows(array: Array, index: Any, values: Any) -> bool:
    """Is it on the host, with more rows of values than the array has, and one key for each?"""
    if not all(type(part) is np.ndarray for part in (array, index, values)):
        return False
    if index.ndim != 1 or index.dtype.kind != "i" or values.shape != index.shape + array.shape[1:]:
        return False
    is_plain = (
        values.dtype == array.dtype and array.flags.c_contiguous and values.flags.c_contiguous
    )
    is_long = values.size >= array.size and len(row_blocks(values)) > 1
    return bool(is_plain and is_long and not shares_data(values, array))


def _linear_steps(
    memory: Memory, rule: Update, callee: Function, array: Array, index: Any, source: Any
) -> Steps:
    """The array's own adjoint passes through, and no values are needed."""
    xp = namespace(array)

    def pullback() -> None:
        memory.undo()
        if not memory.holds_tracked(source):
            return
        if _has_many_rows(array, index, source):
            add_gathered(memory[source], rule.function(memory[array]), index, None)
        else:
            gathered = picked(memory[array], index)
            part = rule.function(gathered if may_repeat(index) else gathered.copy())
            memory.add(source, unbroadcast(part, as_arrays(xp, source, False)))

    def pushforward() -> None:
        if memory.holds_tracked(source):
            _run(callee, memory[array], index, as_arrays(xp, memory[source], False))

    return pullback, pushforward


def _nonlinear_steps(
    memory: Memory, rule: Update, array: Array, index: Any, source: Any, region: Any
) -> Steps:
    """The rule sees `array[region]` as a matrix of buckets. Call this before the write."""
    xp = namespace(array)
    values = as_arrays(xp, source, False)
    values = values.copy() if shares_data(values, array) else values
    before = array[region].copy()

    def partials(chosen: Selection) -> Partials:
        start, after = _as_buckets(before, chosen), _as_buckets(array[region], chosen)
        if region is not ...:  # only one copy of a repeated position counts as updated
            is_used = chosen.keys == counting(array, chosen.buckets)
            after = xp.where(is_used[:, None], after, start)
        rows = as_rows(xp.astype(beside(array, values), array.dtype, copy=False), chosen)
        found: Partials = rule.function(after, start, chosen.keys, rows)
        return found

    def store(buckets: Array, chosen: Selection) -> None:
        if region is ...:
            memory[array][...] = xp.reshape(buckets, array.shape)
        else:
            memory[array][index] = xp.reshape(xp.take(buckets, chosen.keys, axis=0), chosen.shape)

    def pullback() -> None:
        chosen = _buckets_of(array, index, region)
        d_after = _as_buckets(memory[array][region], chosen)
        found = partials(chosen)
        memory.undo()
        if rule.selects and memory.is_tracked(source) and _has_many_rows(array, index, source):
            shares = np.reshape(found[1], source.shape)
            add_gathered(memory[source], memory[array], index, shares)
            store(select(d_after, found[0]), chosen)
            return
        d_before, d_rows = bucket_cotangents(d_after, found, chosen.keys, rule.selects)
        store(d_before, chosen)
        memory.add(source, unbroadcast(xp.reshape(d_rows, chosen.shape), values))

    def pushforward() -> None:
        chosen = _buckets_of(array, index, region)
        t_before = _as_buckets(memory[array][region], chosen)
        t_values = real_like(beside(array, as_arrays(xp, memory[source], False)), array)
        t_rows = as_rows(t_values, chosen)
        store(bucket_tangent(t_before, t_rows, partials(chosen), chosen.keys), chosen)

    return pullback, pushforward


@bookkeeping
def _buckets_of(array: Array, index: Any, region: Any) -> Selection:
    """Only the rows of `array[region]` are buckets, so a small update of a large array is cheap."""
    if region is ...:
        return selection(array, index)
    if not may_repeat(index):
        part = array[index]
        return Selection(counting(array, 1), 1, part.size, shape_of(part))
    chosen = selection(array, index)
    return chosen._replace(keys=last_with_same_key(chosen), buckets=chosen.keys.shape[0])


def _as_buckets(part: Array, chosen: Selection) -> Array:
    return namespace(part).reshape(part, (chosen.buckets, chosen.width))
