"""Stop at the first derivative that is not finite, and name the line that made it."""

from __future__ import annotations

import contextlib
import contextvars
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from s2sad_rules.arrays.namespaces import Array, is_inexact, namespace
from s2sad_rules.arrays.residence import to_host
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.runtime.memory.tangent_memory import TangentMemory
from s2sad_rules.table.errors import Place, current_place
from s2sad_rules.table.forms import bookkeeping

_ON_FROM_THE_START = os.environ.get("S2SAD_DEBUG_NANS", "0") not in ("", "0")
_is_on = contextvars.ContextVar("debug_nans", default=_ON_FROM_THE_START)
# The line whose pullback is running, at any level of nesting.
_unwinding = contextvars.ContextVar[Place | None]("unwinding", default=None)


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

    @bookkeeping
    def record(
        self, pullback: Callable[[], None], pushforward: Callable[[], None] | None = None
    ) -> None:
        place = _users_place()

        def watched() -> None:
            outer = _unwind_at(place)
            try:
                pullback()
            finally:
                _unwind_at(outer)

        super().record(watched)

    def add(self, value: Any, cotangent: Array) -> None:
        if self.is_tracked(value):
            _check(cotangent, "cotangent", is_pulled_back=True)
        super().add(value, cotangent)


class WatchedTangentMemory(TangentMemory):
    is_watched = True

    def set(self, value: Any, tangent: Array) -> None:
        _check(tangent, "tangent", is_pulled_back=False)
        super().set(value, tangent)


@bookkeeping
def _unwind_at(place: Place | None) -> Place | None:
    """Returns the place that this one replaces."""
    before = _unwinding.get()
    _unwinding.set(place)
    return before


@bookkeeping
def _users_place() -> Place | None:
    """While an inner derivative unwinds, the only lines that run are those of s2sad itself."""
    place, folders = current_place(), getattr(sys.modules.get("s2sad"), "__path__", ())
    is_users = place and not any(map(Path(place.file).is_relative_to, folders))
    return place if is_users else _unwinding.get()


@bookkeeping
def _check(derivative: Any, noun: str, is_pulled_back: bool) -> None:
    if not is_inexact(derivative):
        return
    xp = namespace(derivative)
    if not to_host(xp.all(xp.isfinite(derivative))):
        what = "a NaN" if to_host(xp.any(xp.isnan(derivative))) else "an infinite"
        place = _unwinding.get() if is_pulled_back else _users_place()
        where = f"made at {place}" if place else "given, or made outside any line of yours"
        raise FloatingPointError(f"{what} {noun} is {where}")
