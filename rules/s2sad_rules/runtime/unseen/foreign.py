"""Calls that run unseen. Their writes are logged, and no derivative may pass through them.

A differentiated value may still be shown to one, for a test or a report: the refusal comes when a
cotangent arrives at anything that the call could have computed.
"""

from __future__ import annotations

import numbers
import sys
from types import BuiltinFunctionType, CellType, FunctionType
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, field_of, is_array, is_inexact
from s2sad_rules.runtime.memory.layout import is_structured, overlaps_itself
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen import fingerprints, texts
from s2sad_rules.runtime.unseen.reach import (
    TRANSPARENT,
    class_code,
    has_own_state,
    may_be_array,
    reachable,
    walk,
)
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping
from s2sad_rules.table.naming import describe, ways_out

FEW_OBJECTS = 24  # a scan of more takes longer than following a short function


def call_foreign(
    memory: Memory, callee: Any, args: Args, kwargs: Kwargs, cause: str | None = None
) -> Any:
    within_reach = reachable(callee, args, kwargs)
    if memory.leaks.addressed and (_calls_c(within_reach) or _package(callee) == "ctypes"):
        within_reach += memory.leaks.addressed.values()
    if not any_tracked(memory, within_reach) and _package(callee) not in memory.leaks.packages:
        return call_unseen(memory, callee, args, kwargs, within_reach)
    cause = cause or f"{describe(callee)} has no derivative rule and no Python source"
    return call_exposed(memory, callee, args, kwargs, refusal_for(cause, callee))


def call_unseen(
    memory: Memory, callee: Any, args: Args, kwargs: Kwargs, within_reach: list[Any]
) -> Any:
    """Run a call that only constants reach. A pullback may still need their old contents."""
    if memory.leaks.fingerprints:
        args = fingerprints.for_unseen_call(callee, args)
    snapshots = [(array, array.copy()) for array in writable_arrays(within_reach)]
    try:
        result = callee(*args, **kwargs)
    finally:
        for array, before in snapshots:
            _check_shape(array, before, callee)
            if not has_same_bytes(array, before):
                memory.writes.append([array, ..., before])
                memory.record(memory.undo)
                if memory.transfers and isinstance(array, np.ndarray):
                    memory.transfers.note_write(array)
    if memory.leaks.written:
        given = [args, kwargs]
        texts.check_not_parsed_back(memory, result, given)
        texts.note_programs(memory, callee)
        if texts.has_printed_number(memory, given):
            _note_holders(memory, [result])
    return result


def call_exposed(memory: Memory, callee: Any, args: Args, kwargs: Kwargs, refusal: Refusal) -> Any:
    """Run a call that differentiated values reach, unless its results cannot be watched."""
    before = reachable(callee, args, kwargs)
    if memory.place or _calls_c(before):
        raise refusal
    arrays = writable_arrays(before)
    varying = [(array, array.copy()) for array in arrays if memory.is_tracked(array)]
    # Unchanged bytes prove nothing: a buffer may hold the same result from an earlier call.
    buffers = [] if isinstance(callee, np.ufunc) and len(args) == callee.nin else arrays

    def watch(outcome: Any) -> None:
        if not all(has_same_bytes(*pair) for pair in varying):
            raise refusal
        distrust(memory, [*buffers, *_made(before, outcome, callee, args, kwargs)], refusal)
        _note_holders(memory, before)
        if package := _package(callee):
            memory.leaks.packages.add(package)

    try:
        result = call_unseen(memory, callee, args, kwargs, before)
    except Exception as error:
        watch([error.args, vars(error)])
        raise
    if not _is_answer(memory, callee, result):
        raise refusal
    watch(result)
    return result


def read_from_holder(memory: Memory, holder: Any, value: Any) -> Any:
    if is_inexact(value) or has_own_state(value) or isinstance(value, list | tuple):
        cause = f"this {type(holder).__name__} object is compiled"
        distrust(memory, reachable(value, into_code=False), refusal_for(cause))
    return value


def distrust(memory: Memory, values: list[Any], refusal: Refusal) -> None:
    """Refuse later, if the result depends on one of these that is not differentiated already."""
    _note_holders(memory, values)
    suspects = _untracked_numbers(memory, values)

    def refuse() -> None:
        raise refusal

    def pullback() -> None:
        if any(memory.take_if_any(suspect) is not None for suspect in suspects):
            raise refusal

    if suspects:
        memory.track(*suspects)
        memory.record(pullback, refuse)


@bookkeeping
def plainly(callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """A call whose derivative the caller sees to, so that no level of nesting follows it."""
    return callee(*args, **kwargs)


@bookkeeping
def refusal_for(cause: str, callee: Any = None) -> Refusal:
    return Refusal(f"{cause}, and a differentiated value reaches it", ways_out(callee))


@bookkeeping
def _untracked_numbers(memory: Memory, values: list[Any]) -> list[Any]:
    plain = (part for value in values for part in _plain_parts(value))
    return [value for value in plain if is_inexact(value) and not memory.is_tracked(value)]


def _plain_parts(value: Any) -> list[Any]:
    if is_structured(value):
        return [p for name in value.dtype.names for p in _plain_parts(np.asarray(value)[name])]
    return [np.asarray(value) if issubclass(type(value), np.ndarray) else value]


@bookkeeping
def _made(before: list[Any], result: Any, *roots: Any) -> list[Any]:
    """What a call has returned or left behind. A cache may return a number that it had before."""
    old = set(map(id, before))
    left = [value for value in reachable(result, *roots) if id(value) not in old]
    return [*left, *reachable(result, into_code=False)]


@bookkeeping
def _is_answer(memory: Memory, callee: Any, result: Any) -> bool:
    """Bytes may encode a value, and a call without a result is made for its effect.

    Integers from Python's own library or NumPy may encode one too. Elsewhere they are positions,
    labels or counts, which have no derivative.
    """
    parts = result if isinstance(result, list | tuple) else [result]
    if _calls_c(reachable(result, into_code=False)):
        return False
    if any(isinstance(part, np.ndarray) and memory.is_tracked(part) for part in parts):
        return False
    if any(isinstance(part, bytes | bytearray | memoryview | str) for part in parts):
        return False
    if any(isinstance(part, numbers.Number) and field_of(part) is None for part in parts):
        return False
    package = _package(callee).partition(".")[0]
    may_encode = not package or package in sys.stdlib_module_names
    return not parts or not all(p is None or (may_encode and field_of(p) == "i") for p in parts)


@bookkeeping
def _calls_c(values: list[Any]) -> bool:
    """Through a raw pointer, anything can be read or written at any later time."""
    classes = {base for value in values for base in type(value).__mro__}
    return any(cls.__module__ in ("_ctypes", "_cffi_backend") for cls in classes)


@bookkeeping
def _package(callee: Any) -> str:
    """The package in whose compiled state a function could keep a value; empty for none."""
    module = getattr(callee, "__module__", None)
    if (
        not isinstance(module, str)
        or isinstance(callee, type | np.ufunc)
        or hasattr(callee, "cache_info")
    ):
        return ""
    return "" if module.partition(".")[0].lstrip("_") in TRANSPARENT else module


@bookkeeping
def _note_holders(memory: Memory, values: list[Any]) -> None:
    memory.leaks.holders.update({id(value): value for value in values if has_own_state(value)})


@bookkeeping
def _check_shape(array: Array, before: Array, callee: Any) -> None:
    if array.shape != before.shape:
        cause = f"{describe(callee)} changes the shape of an array that the derivative may need"
        raise Refusal(cause, "Use `np.resize` or `reshape`, which give a new array.")


@bookkeeping
def any_tracked(memory: Memory, values: Any) -> bool:
    return any(_is_differentiated(memory, value) for value in values)


def _is_differentiated(memory: Memory, value: Any) -> bool:
    if type(value) in _NEVER_TRACKED:
        return False
    if id(value) in memory.leaks.holders or memory.owns_tracked_data(value):
        return True
    return may_be_array(value) and memory.is_tracked(value)


_NEVER_TRACKED = {list, tuple, dict, type, property, FunctionType, BuiltinFunctionType, CellType}


@bookkeeping
def reaches_tracked(memory: Memory, *roots: Any) -> bool:
    return any_tracked(memory, walk(*roots))


@bookkeeping
def has_tracked_data(memory: Memory, *roots: Any) -> bool:
    """Like `reaches_tracked`, but blind to what the objects' code could get at."""
    return any_tracked(memory, walk(*roots, into_code=False))


@bookkeeping
def only_constants(memory: Memory, *roots: Any, most: int = sys.maxsize) -> list[Any] | None:
    """All that is within reach of the roots, unless some is differentiated or there is too much."""
    found: list[Any] = []
    for value in walk(*roots, with_tapes=True):
        if value is memory:
            continue
        # An inner derivative's memory holds values and cotangents that vary for this one.
        is_inner = issubclass(type(value), Memory)
        if len(found) == most or is_inner or _is_differentiated(memory, value):
            return None
        if most == FEW_OBJECTS and issubclass(type(value), type) and class_code(value):
            return None  # its methods and all that they name are never few
        found.append(value)
    return found


@bookkeeping
def writable_arrays(values: list[Any]) -> list[Array]:
    """A subclass's data is given as a plain array, to which no semantics of its own apply."""
    arrays = (
        np.asarray(value) if issubclass(type(value), np.ndarray) else value
        for value in values
        if may_be_array(value)
    )
    return [
        array
        for array in arrays
        if is_array(array)
        and hasattr(array, "flags")
        and getattr(array.flags, "writeable", True)
        and not array.dtype.hasobject
        and not overlaps_itself(array)
    ]


@bookkeeping
def has_same_bytes(array: Array, before: Array) -> bool:
    """Asking a device would wait for it, so its arrays count as changed."""
    if not isinstance(array, np.ndarray):
        return False
    return bool(array.shape != before.shape or array.tobytes() == before.tobytes())
