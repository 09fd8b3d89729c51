"""Where a caller meets emitted code: the promises about arguments, results and gradients."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np

from s2sad_rules import device, registry
from s2sad_rules.cotangents import zeros_like
from s2sad_rules.errors import Place, Refusal, show_user_lines
from s2sad_rules.forms import Function, bookkeeping
from s2sad_rules.namespaces import PYTHON_NUMBERS, Array, field_of, is_array, is_inexact
from s2sad_rules.runtime import dispatch, results, trees
from s2sad_rules.runtime.layout import owner_of
from s2sad_rules.runtime.memory import Compiler, Convention, Memory, seeded_parts
from s2sad_rules.runtime.placing import host_arrays_within
from s2sad_rules.runtime.privacy import PrivateCopies
from s2sad_rules.runtime.reach import reachable
from s2sad_rules.runtime.results import Seed
from s2sad_rules.runtime.snapshot import Snapshot
from s2sad_rules.runtime.tangent_memory import TangentMemory
from s2sad_rules.runtime.watching import WatchedMemory, WatchedTangentMemory, is_watching

Slot = int | str
Sweep = Callable[[list[Seed]], tuple[Any, ...]]


@dataclass(slots=True)
class Call:
    """A call to differentiate. With `emitted`, the arguments are that function's, by position."""

    callee: Any
    args: list[Any]
    kwargs: dict[str, Any]
    slots: list[Slot]  # the chosen arguments
    place: Callable[[], Place]
    compiler: Compiler | None
    emitted: tuple[Function, Convention] | None = None
    memory: Memory | None = None

    @bookkeeping
    def __del__(self) -> None:
        if self.memory:
            self.memory.release()

    @bookkeeping
    def chosen(self) -> list[Any]:
        return [self.kwargs[s] if isinstance(s, str) else self.args[s] for s in self.slots]


@bookkeeping
def default_compiler() -> Compiler | None:
    """There is one once the program has imported `s2sad`, which this package never does."""
    return getattr(sys.modules.get("s2sad"), "_compiler", None)


@bookkeeping
def has_source(function: Any) -> bool:
    """Is this a Python function that is differentiated through its body, having no rule?"""
    if type(function) is not FunctionType or hasattr(function, "__s2sad_record__"):
        return False
    return not registry.name_of(function) and not str(
        function.__globals__.get("__name__")
    ).startswith("s2sad.")


@bookkeeping
def as_differentiable(argument: Any, slot: Slot) -> Any:
    field = field_of(argument)
    if field in ("f", "c"):
        return argument
    if field == "i" and not is_array(argument):
        return float(argument) if type(argument) is int else np.float64(argument)
    if field and is_array(argument):
        raise TypeError(
            f"argument {slot!r} is an array of {argument.dtype}, which has no gradient: "
            "convert it with .astype(float), or leave it out of argnums"
        )
    for leaf in trees.leaves(argument):
        if field_of(leaf) is None and _holds_floats(leaf):
            raise TypeError(
                f"argument {slot!r} holds floats in a {type(leaf).__name__}, which has no "
                "gradient: pass plain arrays, in a dict, list, tuple, named tuple or dataclass"
            )
    return argument


def _holds_floats(value: Any) -> bool:
    if value is None or isinstance(value, str | type | FunctionType):
        return False
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "fcO"
    return any(map(is_inexact, reachable(value, into_code=False)))


def value_and_gradients(call: Call, has_aux: bool, part: int = 0) -> tuple[Any, tuple[Any, ...]]:
    """With `has_aux` the value is a pair, and `part` says which of the two is the loss."""
    place = _placement(call)
    with _Guard(call, place):
        value, sweep = _forward(call, place)
        loss = results.checked_loss(value, has_aux, part)
        return value, sweep([Seed(part if has_aux else None, loss, results.one_like(loss))])


def value_and_pullback(call: Call) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    place = _placement(call)
    with _Guard(call, place):
        value, sweep = _forward(call, place)
        place = call.memory.place if call.memory else place  # it may show only as the call runs
        result = trees.outline(value)
        snapshot = Snapshot([call.callee, call.args, call.kwargs, value])
    lock = threading.RLock()

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        """The cotangent of each chosen argument, given one that is shaped like the value."""
        with lock, _Guard(call, place):
            seeds = results.seeds_for(result, cotangent)
            changed = snapshot.restore()
            try:
                return results.zero_at_zero(sweep(seeds), seeds)
            finally:
                snapshot.release(changed)

    return value, pullback


def value_and_tangent(call: Call, tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`tangents` has one for each chosen argument."""
    place = _placement(call)
    with _Guard(call, place):
        directions = results.directions_for(call.chosen(), tangents)
        own = results.Gradients(directions)
        if call.emitted and not call.emitted[1].takes_memory:
            function, convention = call.emitted
            if len(convention.returns) == len(call.slots):
                return _tangent_without_memory(call, function, convention, directions, own)
        kind = WatchedTangentMemory if is_watching() else TangentMemory
        memory = kind(dispatch.route, call.compiler, place)

        def start(chosen: list[Any]) -> None:
            twins = [leaf for leaf in trees.leaves(chosen) if is_inexact(leaf)]
            for twin, direction in zip(twins, directions, strict=True):
                memory.set(twin, direction.cotangent)
                memory.keep_writes_to(twin, direction.value)

        def tangent(leaf: Any) -> Any:
            return own.like(leaf, memory.read(leaf)) if results.varies(leaf) else None

        value = _run_with(memory, call, start)
        return value, trees.mapped(tangent, value)


def _tangent_without_memory(
    call: Call,
    function: Function,
    convention: Convention,
    directions: list[Seed],
    own: results.Gradients,
) -> tuple[Any, Any]:
    by_slot = dict(zip(call.slots, directions, strict=True))
    value, *found = function(*call.args, *[by_slot[slot].cotangent for slot in convention.returns])
    by_part = dict(zip(convention.seeds, found, strict=True))

    def zero(leaf: Any) -> Any:
        return own.like(leaf, zeros_like(leaf)) if results.varies(leaf) else None

    def tangent(part: int | None, item: Any) -> Any:
        is_found = part in by_part and is_inexact(item)
        return own.like(item, by_part[part]) if is_found else trees.mapped(zero, item)

    if None in by_part or not by_part:
        return value, tangent(None, value)
    return value, tuple([tangent(part, item) for part, item in enumerate(value)])


@bookkeeping
def inner_call(function: Function, point: Any, *constants: Any) -> Call:
    """A call that a rule differentiates in its first argument, for its own ends."""
    code = function.__code__

    def place() -> Place:
        return Place(code.co_filename, code.co_firstlineno, code.co_name)

    return Call(function, [point, *constants], {}, [0], place, default_compiler())


@bookkeeping
def _placement(call: Call) -> device.Placement | None:
    given = [*call.args, *call.kwargs.values()]
    leaves = trees.leaves(given)
    return None if _ON_HOST.issuperset(map(type, leaves)) else device.placement(leaves)


_ON_HOST = {np.ndarray, np.float64, *PYTHON_NUMBERS}


class _Guard:
    """Runs its block on the call's device, and gives exceptions their public form."""

    @bookkeeping
    def __init__(self, call: Call, place: device.Placement | None) -> None:
        self.call, self.place = call, place

    @bookkeeping
    def __enter__(self) -> None:
        if self.place:
            self.place.__enter__()

    @bookkeeping
    def __exit__(self, cls: Any, error: BaseException | None, traceback: Any) -> None:
        if self.place:
            self.place.__exit__(cls, error, traceback)
        if error is not None:
            explain_error(error, self.call.place)


@bookkeeping
def explain_error(error: BaseException, place: Callable[[], Place]) -> None:
    """Raise a refusal as the public error; give any other exception the user's lines."""
    if isinstance(error, Refusal):
        raise error.as_error(place()) from None
    show_user_lines(error)


def _forward(call: Call, place: device.Placement | None) -> tuple[Any, Sweep]:
    if call.emitted and not call.emitted[1].takes_memory:
        function, convention = call.emitted
        if len(convention.returns) == len(call.slots):
            return _forward_without_memory(call, function, convention)
    return _forward_with_memory(call, place)


def _forward_without_memory(
    call: Call, function: Function, convention: Convention
) -> tuple[Any, Sweep]:
    value, pullback = function(*call.args)
    outputs = seeded_parts(value, convention)

    def sweep(seeds: list[Seed]) -> tuple[Any, ...]:
        given = {seed.part: seed.cotangent for seed in seeds}
        pairs = zip(convention.seeds, outputs, strict=True)
        with np.errstate(all="ignore"):
            found = pullback(
                *[given[part] if part in given else zeros_like(out) for part, out in pairs]
            )
        gradients = results.Gradients(seeds)
        by_slot: dict[Slot, Array] = dict(zip(convention.returns, found, strict=True))
        return tuple([gradients.like(call.args[int(slot)], by_slot[slot]) for slot in call.slots])

    return value, sweep


def _run_with(memory: Memory, call: Call, start: Callable[[list[Any]], None]) -> Any:
    """Make the call on private copies of the chosen arguments, which `start` sees first."""
    copies, args, kwargs = PrivateCopies(), list(call.args), dict(call.kwargs)
    call.memory = memory
    chosen = call.chosen() if _are_private(call) else [copies.copy(arg) for arg in call.chosen()]
    for slot, twin in zip(call.slots, chosen, strict=True):
        holder: Any = kwargs if isinstance(slot, str) else args
        holder[slot] = twin
    start(chosen)
    ways_in = [call.callee, *_others(call)]
    memory.roots = [ways_in, chosen]
    if memory.place:
        memory.host_data = host_arrays_within(memory.roots)
    try:
        value = (
            memory.run(*call.emitted, args)
            if call.emitted
            else memory.call(call.callee, *args, **kwargs)
        )
    finally:
        memory.is_open = False
        if memory.failure:
            raise memory.failure
        copies.write_back(memory, ways_in)
    if memory.gap:
        raise memory.gap
    return value


@bookkeeping
def _are_private(call: Call) -> bool:
    """Are the chosen arguments large, and reached no other way? Then they need not be copied."""
    if not call.emitted or not call.emitted[1].is_closed:
        return False
    leaves = trees.leaves(call.chosen())
    if sum([getattr(leaf, "nbytes", 0) for leaf in leaves]) < _WORTH_SPARING:
        return False
    leaves = [leaf for leaf in leaves if is_inexact(leaf)]
    own = {id(leaf) for leaf in leaves if type(leaf) is np.ndarray and leaf.base is None}
    if len(own) < len(leaves):
        return False
    return own.isdisjoint(id(owner_of(v)) for v in reachable(call.callee, _others(call)))


_WORTH_SPARING = 1 << 19  # bytes that take longer to copy than the search for other ways takes


def _forward_with_memory(call: Call, place: device.Placement | None) -> tuple[Any, Sweep]:
    memory = (WatchedMemory if is_watching() else Memory)(dispatch.route, call.compiler, place)
    outlines: list[Any] = []

    def start(chosen: list[Any]) -> None:
        outlines.extend(trees.outline(chosen))
        memory.track(*trees.leaves(chosen))
        memory.mark()

    value = _run_with(memory, call, start)

    def sweep(seeds: list[Seed]) -> tuple[Any, ...]:
        gradients = results.Gradients(seeds)

        def gradient(leaf: Any) -> Any:
            return gradients.like(leaf, memory.take(leaf)) if is_inexact(leaf) else None

        try:
            with np.errstate(all="ignore"):
                for seed in seeds:
                    memory.add(seed.value, seed.cotangent)
                memory.unwind()
                return tuple([trees.mapped(gradient, outline) for outline in outlines])
        finally:
            memory.rewind()

    return value, sweep


@bookkeeping
def _others(call: Call) -> list[Any]:
    given = [*enumerate(call.args), *call.kwargs.items()]
    return [value for slot, value in given if slot not in call.slots]
