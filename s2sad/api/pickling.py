"""Send a derivative function to another process, with the source that it will need there."""

from __future__ import annotations

import contextlib
import functools
import sys
from types import FunctionType, MethodType
from typing import Any

from s2sad.frontend.source import definition_of, receive
from s2sad_rules.runtime.unseen.reach import is_library, reachable
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Function


def reduced(cls: type, callee: Function, *settings: Any) -> tuple[Any, ...]:
    """What `__reduce__` returns for `cls(callee, *settings)`."""
    function, receiver = callee, None
    if isinstance(callee, MethodType) and _decorated(callee.__func__):
        # A method is pickled as a look-up of its name, which would find the derivative.
        function, receiver = callee.__func__, callee.__self__
    if holder := _decorated(function):
        function = holder.undecorated
    return _rebuilt, (cls, function, receiver, _sources(callee), settings)


def copy_within(function: Any, attribute: str) -> FunctionType:
    """A copy that `pickle` looks for as an attribute of whatever took the function's name."""
    renamed = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    functools.update_wrapper(renamed, function)
    renamed.__dict__, renamed.__kwdefaults__ = dict(function.__dict__), function.__kwdefaults__
    renamed.__qualname__ += f".{attribute}"
    return renamed


def _rebuilt(
    cls: type, function: Function, receiver: Any, sources: dict[str, list[str]], settings: Any
) -> Any:
    for file, lines in sources.items():
        receive(file, lines)
    return cls(function if receiver is None else MethodType(function, receiver), *settings)


def _named_like(function: FunctionType) -> Any:
    """What the function's module has under the function's name."""
    module, path = sys.modules.get(function.__module__), function.__qualname__.split(".")
    return functools.reduce(lambda owner, name: getattr(owner, name, None), path, module)


def _decorated(function: Any) -> Any:
    """The gradient function that stands under this function's name, as after `@grad`."""
    holder = _named_like(function) if isinstance(function, FunctionType) else None
    is_gradient = hasattr(type(holder), "undecorated")
    return holder if holder and is_gradient and holder.definition()[0] is function else None


def _sources(callee: Function) -> dict[str, list[str]]:
    """The files and cells behind functions that travel as bytecode, as cloudpickle sends them."""
    found = {}
    for function in reachable(callee):
        if isinstance(function, FunctionType) and not is_library(function.__globals__):
            is_importable = function.__module__ != "__main__" and _named_like(function) is not None
            with contextlib.suppress(Refusal):  # it is refused there too, if it is ever needed
                if not is_importable:
                    definition = definition_of(function)
                    found[definition.file] = definition.lines
    return dict(sorted(found.items()))
