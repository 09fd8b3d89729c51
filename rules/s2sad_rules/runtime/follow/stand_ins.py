"""Python versions of library functions that take objects or functions, or fill their arguments.

Unlike a composite, a stand-in is chosen at run time, by whether a differentiated value is anywhere
within the call's reach. If none is, the library's own function runs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

import numpy as np

from s2sad_rules.runtime.unseen.foreign import call_unseen, only_constants
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import F, Function, bookkeeping, followed

if TYPE_CHECKING:
    from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory


class Setting:
    """An object that a primitive may take as an option: it holds nothing differentiated."""


def stand_in(*names: str) -> Callable[[F], F]:
    """Declare a function with the same parameters and effects, to be differentiated instead."""

    def declare(function: F) -> F:
        def follow(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
            if constants := only_constants(memory, args, kwargs):
                return call_unseen(memory, callee, args, kwargs, constants)
            return memory.call(function, *args, **kwargs)

        followed(*names)(follow)
        return function

    return declare


def harmless(*names: str) -> None:
    """Declare functions that only move references, or write integers and truth values."""
    followed(*names)(_run_unseen)


def _run_unseen(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return call_unseen(memory, callee, args, kwargs, [*args, *kwargs.values()])


@bookkeeping
def own_source(callee: Any) -> Function | None:
    """The callee's Python code, as a function that has no rules."""
    if isinstance(callee, MethodType):
        source = own_source(callee.__func__)
        return source and functools.partial(source, callee.__self__)
    function = getattr(callee, "_implementation", callee)
    return _without_rules(function) if isinstance(function, FunctionType) else None


@functools.cache
def _without_rules(function: FunctionType) -> Function:
    copy = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


@bookkeeping
def detached(value: Any) -> Any:
    """A constant array with the same entries."""
    return np.array(value)


def fixed(value: Any, what: str) -> Any:
    """The value, which is refused if it is differentiated."""
    return value


@followed("s2sad_rules.runtime.follow.stand_ins.fixed")
def _refuse_if_tracked(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    value, what = args
    if memory.holds_tracked(value):
        raise Refusal(f"there is no rule for a derivative with respect to {what}")
    return fixed(value, what)


def call_as_object(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """A rule for an object that needs none, except that its methods are named after it."""
    return memory.call(type(callee).__call__, callee, *args, **kwargs)
