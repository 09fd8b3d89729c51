"""In a call on a device, run code that is written for NumPy's own arrays on the host.

The device arrays that it can reach are downloaded, and what it writes or returns is uploaded.
"""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, is_cupy_array, is_inexact
from s2sad_rules.device.library import is_cupy_sparse
from s2sad_rules.runtime.follow import placing
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.layout import owner_of, shares_data
from s2sad_rules.runtime.memory.memory import Args, Handler, Kwargs, Memory
from s2sad_rules.runtime.unseen.reach import named_globals, reachable
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

Download = tuple[Array, Any]  # a device array, and its copy on the host
Swap = tuple[Any, Any, Any, Any]  # a holder, a key in it, what that holds, and the replacement


def call_on_host(handler: Handler, memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """Make a call as `handler` does when no device is in play."""
    if not placing.is_placed(memory, args):
        return handler(memory, callee, args, kwargs)
    operands = (callee, tuple(args), dict(kwargs))
    downloads = [(value, _downloaded(memory, value)) for value in device_operands(operands)]
    visit = _Visit(memory, operands, downloads)

    def pullback() -> None:
        with visit:
            on_the_host(memory.unwind)

    memory.mark()
    try:
        with visit:
            result = on_the_host(handler, memory, *visit.operands)
            held = _owners_within(visit.operands) if downloads else set()
    finally:
        memory.record(pullback, _nothing)
        _write_back(memory, downloads)
    if not downloads:
        return result
    _pin_what_is_kept(memory, downloads, result, operands)
    if type(result) is tuple:
        return tuple([_uploaded(memory, part, held) for part in result])
    return _uploaded(memory, result, held)


def on_the_host(function: Callable[..., Any], *args: Any) -> Any:
    """An outer derivative that follows this call leaves its own device for it too."""
    return function(*args)


def _nothing() -> None:
    """Forward mode has already run."""


def _downloaded(memory: Memory, value: Any) -> Any:
    if not is_cupy_sparse(value):
        return placing.on_host(memory, value)
    if any(map(memory.is_tracked, reachable(value, into_code=False))):
        cause = "the entries of a CuPy sparse matrix were changed to differentiated values"
        raise Refusal(cause, "Build a new matrix from them.")
    return value.get()


def _uploaded(memory: Memory, result: Any, held: set[int]) -> Any:
    """An array that something else refers to must stay where that can see writes to it."""
    is_own = type(result) is np.ndarray and is_inexact(result) and id(owner_of(result)) not in held
    return placing.on_device(memory, result) if is_own else result


def _write_back(memory: Memory, downloads: list[Download]) -> None:
    transfers = memory.transfers
    assert transfers
    for array, copy in transfers.take_changed(downloads):
        if sum([shares_data(array, other) for other, _ in downloads]) > 1:
            cause = "code on the host writes to a device array that it can reach in two ways"
            raise Refusal(cause, "Give it a copy.")
        was_on_host, transfers.is_on_host = transfers.is_on_host, True
        memory.call(operator.setitem, array, ..., copy)
        transfers.is_on_host = was_on_host


@bookkeeping
def _pin_what_is_kept(memory: Memory, downloads: list[Download], *holders: Any) -> None:
    assert memory.transfers
    kept = _owners_within(holders)
    for array, copy in downloads:
        if isinstance(copy, np.ndarray) and id(owner_of(copy)) in kept:
            memory.transfers.pin(array, copy)


@bookkeeping
def _owners_within(value: Any) -> set[int]:
    found = reachable(value, into_code=False)
    return {id(owner_of(array)) for array in found if isinstance(array, np.ndarray)}


@bookkeeping
def device_operands(operands: Any) -> list[Any]:
    found: dict[int, Any] = {}
    _Replacer(lambda value: found.setdefault(id(value), value)).within(operands)
    return list(found.values())


class _Visit:
    """While it is entered, the call has no device, and its operands hold the host's copies.

    A pullback enters it again, since a solver's pullback calls the user's function too.
    """

    @bookkeeping
    def __init__(self, memory: Memory, operands: Any, downloads: list[Download]) -> None:
        copies = {id(array): copy for array, copy in downloads}
        replacer = _Replacer(lambda array: copies[id(array)])
        self.operands = replacer.within(operands) if downloads else operands
        self._memory, self._swaps = memory, replacer.swaps

    @bookkeeping
    def __enter__(self) -> None:
        memory = self._memory
        assert memory.transfers
        self._before = memory.place, memory.has_host_pullbacks, memory.transfers.is_on_host
        memory.place, memory.has_host_pullbacks, memory.transfers.is_on_host = None, True, True
        for holder, key, original, replacement in self._swaps:
            _exchange(holder, key, original, replacement)

    @bookkeeping
    def __exit__(self, *error: object) -> None:
        memory = self._memory
        assert memory.transfers
        memory.place, memory.has_host_pullbacks, memory.transfers.is_on_host = self._before
        for holder, key, original, replacement in self._swaps:
            _exchange(holder, key, replacement, original)


def _exchange(holder: Any, key: Any, old: Any, new: Any) -> None:
    """What the program has stored there in the meantime stays."""
    if not isinstance(holder, dict | list):
        if getattr(holder, key, None) is old:
            object.__setattr__(holder, key, new)
    elif (holder.get(key) if isinstance(holder, dict) else next(iter(holder[key:]), None)) is old:
        holder[key] = new


class _Replacer:
    """Rebuilds what is immutable around other arrays, and lists the swaps for what is not."""

    def __init__(self, replace: Callable[[Any], Any]) -> None:
        self._replace = replace
        self._seen: dict[int, Any] = {}
        self.swaps: list[Swap] = []

    def within(self, value: Any) -> Any:
        if is_cupy_array(value) or is_cupy_sparse(value):
            return self._replace(value)
        if isinstance(value, tuple):
            items = [self.within(item) for item in value]
            is_same = all(map(operator.is_, items, value))
            return value if is_same else tuple.__new__(type(value), items)
        if type(value) is MethodType and not is_cupy_array(value.__self__):
            function, owner = self.within((value.__func__, value.__self__))
            return value if owner is value.__self__ else MethodType(function, owner)
        if type(value) is functools.partial:
            function, args, _ = self.within((value.func, value.args, value.keywords))
            if function is value.func and args is value.args:
                return value
            keywords = {key: self.within(item) for key, item in value.keywords.items()}
            return functools.partial(function, *args, **keywords)
        if id(value) not in self._seen:
            self._seen[id(value)] = value
            for holder, key, item in _slots_of(value):
                if (replacement := self.within(item)) is not item:
                    self.swaps.append((holder, key, item, replacement))
        return value


def _slots_of(value: Any) -> list[tuple[Any, Any, Any]]:
    if isinstance(value, dict):
        return [(value, key, item) for key, item in value.items()]
    if isinstance(value, list):
        return [(value, key, item) for key, item in enumerate(value)]
    if isinstance(value, FunctionType):
        return [] if _names_cupy(value) else _closed_over(value)
    if isinstance(value, type | MethodType | ModuleType | Memory):
        return []
    slots = [(None, None, vars(value))] if type(value).__dictoffset__ else []
    fields = trees.children(value, deep=True) if hasattr(type(value), "__slots__") else None
    return [*slots, *((value, name, item) for name, item in fields or ())]


def _closed_over(function: FunctionType) -> list[tuple[Any, Any, Any]]:
    slots: list[tuple[Any, Any, Any]] = [(function, "__defaults__", function.__defaults__)]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # it is still empty
            slots.append((cell, "cell_contents", cell.cell_contents))
    return slots


def _names_cupy(function: FunctionType) -> bool:
    """A function that does its own transfers keeps its device arrays."""
    named = [*named_globals(function.__code__, function.__globals__)]
    named += [item for _, _, item in _closed_over(function)]
    return any(isinstance(x, ModuleType) and x.__name__.startswith("cupy") for x in named)
