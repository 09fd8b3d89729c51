"""What the functions that s2sad makes from a user's have in common."""

from __future__ import annotations

import functools
import inspect
from types import MethodType
from typing import Any

from s2sad.api import loops, pickling
from s2sad_rules.table.forms import Function, bookkeeping


def take_name(derived: object, function: Function) -> None:
    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(derived, name, getattr(function, name, getattr(type(function), name, None)))


class Derived:
    """It takes the name of its function, pickles, and can decorate a method."""

    _maker: str  # the public function that makes it

    def __init__(self, function: Function, *settings: Any) -> None:
        if not callable(function):
            raise TypeError(f"{self._maker} expected a function, not {type(function).__name__}")
        self._recipe = (function, *settings)
        take_name(self, function)

    @functools.cached_property
    def _has_loops(self) -> bool:
        return loops.reaches_loop(self._recipe[0])

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self._recipe[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return pickling.reduced(type(self), *self._recipe)

    @bookkeeping
    def __get__(self, instance: Any, owner: type | None = None) -> Derived:
        """As a method it applies to the bound method, so positions skip `self`."""
        function, *settings = self._recipe
        return self if instance is None else type(self)(MethodType(function, instance), *settings)

    def __repr__(self) -> str:
        return f"<s2sad.{self._maker} of {self._recipe[0]!r}>"
