"""The table of restated functions, and how one declines a call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from s2sad.native.lower import call_outs
from s2sad.native.lower.library.table import full_name, implements
from s2sad.native.lower.operators import truth
from s2sad.native.scalar.builder import Builder

F = TypeVar("F", bound=Callable[..., Any])

RESTATED: dict[str, Callable[..., Any]] = {}


def restates(*names: str) -> Callable[[F], F]:
    """It serves the calls that `library` has no code for. A bare name is NumPy's."""

    def declare(function: F) -> F:
        RESTATED.update(dict.fromkeys(map(full_name, names), function))
        return function

    return declare


def require(condition: Any) -> None:
    """If this fails, the line that called the restated function is left to Python from then on.

    To give up only the call at hand, as at a singular matrix, `raise` instead.
    """
    assert condition


@implements(f"{__name__}.require")
def _require(b: Builder, condition: Any, /) -> None:
    b.check(truth(b, condition), "a call suits the library's own code better", b.restating[-1])


def in_python(function: Any, *args: Any, **kwargs: Any) -> Any:
    """The library's own result. For constant arguments that needs no pullback, which costs more."""
    return function(*args, **kwargs)


@implements(f"{__name__}.in_python")
def _in_python(b: Builder, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return call_outs.compute(b, function, args, kwargs)
