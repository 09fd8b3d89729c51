"""Stop at the first derivative that is not finite, and name the line that made it."""

from __future__ import annotations

import contextlib
import contextvars
import os
from collections.abc import Callable, Iterator
from typing import Any

from s2sad_rules.errors import Place, current_place
from s2sad_rules.forms import bookkeeping
from s2sad_rules.namespaces import Array, is_inexact, namespace
from s2sad_rules.runtime.memory import Memory
from s2sad_rules.runtime.tangent_memory import TangentMemory

_ON_FROM_THE_START = os.environ.get("S2SAD_DEBUG_NANS", "0") not in ("", "0")
_is_on = contextvars.ContextVar("debug_nans", default=_ON_FROM_THE_START)


@bookkeeping
def is_watching() -> bool:
    return _is_on.get()


@contextlib.contextmanager
def debug_nans(enabled: bool = True) -> Iterator[None]:
    """Inside this block, the first NaN or infinite derivative raises `FloatingPointError`.

    The error names the line that made it. Calls are much slower, and nothing is compiled. Setting
    the environment variable `S2SAD_DEBUG_NANS=1` does the same for a whole program.
    """
    token = _is_on.set(enabled)
    try:
        yield
    finally:
        _is_on.reset(token)


class WatchedMemory(Memory):
    is_watched = True
    _place: Place | None = None  # of the step whose pullback is running

    @bookkeeping
    def record(
        self, pullback: Callable[[], None], pushforward: Callable[[], None] | None = None
    ) -> None:
        place = current_place()

        def watched() -> None:
            self._place = place
            pullback()

        super().record(watched)

    def add(self, value: Any, cotangent: Array) -> None:
        if self.is_tracked(value):
            _check(cotangent, "cotangent", self._place)
        super().add(value, cotangent)


class WatchedTangentMemory(TangentMemory):
    is_watched = True

    def set(self, value: Any, tangent: Array) -> None:
        _check(tangent, "tangent", current_place())
        super().set(value, tangent)


@bookkeeping
def _check(derivative: Any, noun: str, place: Place | None) -> None:
    if not is_inexact(derivative):
        return
    xp = namespace(derivative)
    if not xp.all(xp.isfinite(derivative)):
        what = "a NaN" if xp.any(xp.isnan(derivative)) else "an infinite"
        raise FloatingPointError(
            f"{what} {noun} " + (f"is made at {place}" if place else "is given")
        )
