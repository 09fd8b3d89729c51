"""Borrow settings that the whole interpreter shares, and leave them as they were found."""

from __future__ import annotations

import contextlib
import contextvars
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

from s2sad_rules.table.forms import bookkeeping


def fork_safe_lock() -> threading.RLock:
    """A lock that `fork` waits for. A child would else inherit it from a thread that it lacks.

    Of two such locks that are held together, the one made later must be taken first.
    """
    lock = threading.RLock()
    if sys.platform != "win32":
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


class SpareFrames:
    """Inside this context the recursion limit is at least `count` above the program's own."""

    _lock = fork_safe_lock()
    _requests: list[int] = []  # noqa: RUF012 - those of all threads
    _own_limit = _raised_limit = 0

    def __init__(self, count: int) -> None:
        self._count = count

    @bookkeeping
    def __enter__(self) -> None:
        with self._lock:
            self._requests.append(self._count)
            self._grant()

    @bookkeeping
    def __exit__(self, *error: Any) -> None:
        with self._lock:
            self._requests.remove(self._count)
            self._grant()

    @classmethod
    def _grant(cls) -> None:
        if sys.getrecursionlimit() != cls._raised_limit:  # the program has set it
            cls._own_limit = sys.getrecursionlimit()
        cls._raised_limit = cls._own_limit + max(cls._requests, default=0)
        sys.setrecursionlimit(cls._raised_limit)


_is_quiet = contextvars.ContextVar("is_quiet", default=False)


class _WhileQuiet:
    """As the pattern of a warning filter, it matches every text, but only in a quiet thread."""

    def match(self, text: str) -> bool:
        return _is_quiet.get()


_QUIET_FILTER: Any = ("ignore", _WhileQuiet(), Warning, None, 0)


@contextlib.contextmanager
def without_warnings() -> Iterator[None]:
    """`catch_warnings` would silence other threads, and make Python forget what it has shown."""
    filters: Any = warnings.filters
    token = _is_quiet.set(True)
    filters.insert(0, _QUIET_FILTER)
    try:
        yield
    finally:
        _is_quiet.reset(token)
        with contextlib.suppress(ValueError):  # another thread has reset the filters
            filters.remove(_QUIET_FILTER)


class _UnlessMuted:
    """Stands for a stream, and drops what a muted thread writes to it."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def write(self, text: str) -> Any:
        return len(text) if _is_muted.get() else self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


_is_muted = contextvars.ContextVar("is_muted", default=False)


@contextlib.contextmanager
def without_printing() -> Iterator[None]:
    """Other threads go on printing."""
    token = _is_muted.set(True)
    output: Any = _UnlessMuted(sys.stdout)
    errors: Any = _UnlessMuted(sys.stderr)
    try:
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
            yield
    finally:
        _is_muted.reset(token)
