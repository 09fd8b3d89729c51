"""The table of callees that s2sad restates itself, as steps that it can record."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from s2sad_rules.runtime.memory.memory import Args, Handler, Kwargs, Memory

F = TypeVar("F", bound=Callable[..., Any])

HANDLERS: dict[Any, Handler] = {}
BY_PACKAGE: dict[str, Handler] = {}  # for all of a package's Python functions and classes


def restates(*callees: Any) -> Callable[[F], F]:
    """Declare `function(memory, <the callee's parameters>)` as what these callees do."""

    def declare(function: F) -> F:
        def handler(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
            return function(memory, *args, **kwargs)

        HANDLERS.update(dict.fromkeys(callees, handler))
        return function

    return declare


def handles(*callees: Any) -> Callable[[F], F]:
    """Like `restates`, for a `function(memory, callee, args, kwargs)`."""

    def declare(function: F) -> F:
        HANDLERS.update(dict.fromkeys(callees, function))
        return function

    return declare


def handles_package(name: str) -> Callable[[F], F]:
    """Like `handles`, for a package whose source is never followed."""

    def declare(function: F) -> F:
        BY_PACKAGE[name] = function
        return function

    return declare
