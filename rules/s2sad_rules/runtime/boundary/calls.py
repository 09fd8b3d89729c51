"""A call to differentiate, and what either mode promises about its arguments and errors."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from s2sad_rules import device
from s2sad_rules.arrays.namespaces import PYTHON_NUMBERS, field_of, is_array, is_inexact
from s2sad_rules.device.forwarding import as_refusal
from s2sad_rules.runtime.boundary.privacy import PrivateCopies
from s2sad_rules.runtime.follow.dispatch import route
from s2sad_rules.runtime.follow.host_calls import call_on_host
from s2sad_rules.runtime.follow.placing import on_device
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.comparisons import Comparisons
from s2sad_rules.runtime.memory.layout import owner_of
from s2sad_rules.runtime.memory.memory import Compiler, Convention, Memory
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Place, Refusal, show_user_lines, start_of
from s2sad_rules.table.forms import Function, bookkeeping
from s2sad_rules.table.interpreter import SpareFrames

Slot = int | str
_ON_HOST = {np.ndarray, np.float64, *PYTHON_NUMBERS}
# A call that is followed takes several frames. This many are well within a thread's C stack.
_FOLLOWING = SpareFrames(7000)
# An outer derivative follows those frames in turn. These take over half of Linux's usual stack.
_FOLLOWING_TWICE = SpareFrames(30_000)
_USUAL_STACK = 8 << 20
_guards = threading.local()
_WORTH_SPARING = 1 << 19  # bytes that take longer to copy than the search for other ways takes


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
    copies: PrivateCopies | None = None  # if the arguments are private copies already
    comparisons: Comparisons = field(default_factory=Comparisons)
    is_for_host: bool = False  # its device arrays are to be downloaded first
    is_users: bool = True  # else a rule makes it, for its own ends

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
    kind = field_of(argument)
    if kind in ("f", "c"):
        return argument
    if kind == "i" and not is_array(argument):
        return float(argument) if type(argument) is int else np.float64(argument)
    if kind and is_array(argument):
        raise TypeError(
            f"argument {slot!r} is an array of {argument.dtype}, which has no gradient: "
            "convert it with .astype(float), or leave it out of argnums"
        )
    for leaf in trees.leaves(argument, deep=True):
        if trees.is_table(argument) and argument.ndim == 1:
            as_differentiable(leaf, slot)
        if field_of(leaf) is None and _holds_floats(leaf):
            raise TypeError(
                f"argument {slot!r} holds floats in a {type(leaf).__name__}, which has no "
                "gradient: pass plain arrays, in a dict, list, tuple or object of your own"
            )
    return argument


def _holds_floats(value: Any) -> bool:
    if value is None or isinstance(value, str | type | FunctionType | MethodType | partial):
        return False
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "fcO"
    if hasattr(type(value), "dropna"):  # a table's column, whose missing entries are floats
        return any(map(is_inexact, value.dropna()))
    return any(map(is_inexact, reachable(value, into_code=False)))


@bookkeeping
def inner_call(function: Function, point: Any, *constants: Any) -> Call:
    """A call that a rule differentiates in its first argument, for its own ends."""
    place = partial(start_of, function.__code__)

    return Call(function, [point, *constants], {}, [0], place, default_compiler(), is_users=False)


@bookkeeping
def placement_of(call: Call) -> device.Placement | None:
    if not call.kwargs and _ON_HOST.issuperset(map(type, call.args)):
        return None
    leaves = trees.leaves(call.chosen(), deep=True) + trees.leaves(_others(call))
    return None if _ON_HOST.issuperset(map(type, leaves)) else device.placement(leaves)


class Guard:
    """Runs its block on the call's device, and gives exceptions their public form."""

    @bookkeeping
    def __init__(self, call: Call, place: device.Placement | None) -> None:
        self.call, self.place = call, place

    @bookkeeping
    def __enter__(self) -> None:
        if self.place:
            self.place.__enter__()
        self._is_nested = not is_outermost()
        self._frames = _FOLLOWING_TWICE if self._is_nested and _has_usual_stack() else _FOLLOWING
        _guards.is_open = True
        self._frames.__enter__()

    @bookkeeping
    def __exit__(self, cls: Any, error: BaseException | None, traceback: Any) -> None:
        self._frames.__exit__()
        _guards.is_open = self._is_nested
        if self.place:
            self.place.__exit__(cls, error, traceback)
        if error is not None:
            explain_error((self.place and as_refusal(error)) or error, self.call.place)


@bookkeeping
def is_outermost() -> bool:
    """Is no derivative running in this thread?"""
    return not getattr(_guards, "is_open", False)


def _has_usual_stack() -> bool:
    if sys.platform != "linux" or threading.current_thread() is not threading.main_thread():
        return False
    import resource  # Windows lacks it

    return resource.getrlimit(resource.RLIMIT_STACK)[0] >= _USUAL_STACK


@bookkeeping
def explain_error(error: BaseException, place: Callable[[], Place]) -> None:
    """Raise a refusal as the public error; give any other exception the user's lines."""
    if isinstance(error, Refusal):
        raise error.as_error(place()) from None
    show_user_lines(error)


def run_with(memory: Memory, call: Call, start: Callable[[list[Any]], None]) -> Any:
    """Make the call on private copies of the chosen arguments, which `start` sees first."""
    copies, args, kwargs = call.copies or PrivateCopies(), list(call.args), dict(call.kwargs)
    call.memory, call.comparisons = memory, memory.comparisons
    are_private = call.copies or _are_private(call)
    chosen = call.chosen() if are_private else [copies.copy(arg) for arg in call.chosen()]
    for slot, private in zip(call.slots, chosen, strict=True):
        holder: Any = kwargs if isinstance(slot, str) else args
        holder[slot] = private
    start(chosen)
    ways_in = [call.callee, *_others(call)]
    memory.roots = [ways_in, chosen]
    try:
        if call.emitted:
            value = memory.run(*call.emitted, args)
        elif call.is_for_host:
            value = call_on_host(route(call.callee), memory, call.callee, args, kwargs)
            value = on_device(memory, value)  # a view of an argument too, now that no write follows
        else:
            value = memory.call(call.callee, *args, **kwargs)
    finally:
        memory.is_open = False
        if memory.failure:
            raise memory.failure from memory.failure.__cause__
        copies.write_back(memory, ways_in)
    if memory.unrecorded_effects:
        raise memory.unrecorded_effects
    return value


@bookkeeping
def _are_private(call: Call) -> bool:
    """Are the chosen arguments large, and reached no other way? Then they need not be copied."""
    if not call.emitted or not call.emitted[1].is_closed:
        return False
    leaves = trees.leaves(call.chosen())
    if any(trees.children(leaf, deep=True) for leaf in leaves):
        return False
    if sum([getattr(leaf, "nbytes", 0) for leaf in leaves]) < _WORTH_SPARING:
        return False
    leaves = [leaf for leaf in leaves if is_inexact(leaf)]
    own = {id(leaf) for leaf in leaves if type(leaf) is np.ndarray and leaf.base is None}
    if len(own) < len(leaves):
        return False
    return own.isdisjoint(id(owner_of(v)) for v in reachable(call.callee, _others(call)))


@bookkeeping
def _others(call: Call) -> list[Any]:
    given = [*enumerate(call.args), *call.kwargs.items()]
    return [value for slot, value in given if slot not in call.slots]
