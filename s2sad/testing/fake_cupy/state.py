"""The settings of the fake device, its strictness, and the record of what it does."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class DeviceViolation(BaseException):
    """Something that real CuPy does silently, but slowly or with an unspecified result.

    It is no `Exception`, so that a fallback path cannot hide it.
    """


@dataclass(frozen=True)
class Session:
    """One entry into `fake_device`."""

    mode: str
    scheduler: np.random.Generator  # decides the order in which device threads run


class Operation(NamedTuple):
    name: str
    device: int
    stream: Any


@dataclass(eq=False)
class Activity:
    """What the device did while it was watched."""

    log: list[Operation] = field(default_factory=list)
    uploads: int = 0
    syncs: int = 0
    kernels: list[Any] = field(default_factory=list)  # a `KernelRecord` for each launch


class _ThreadSettings(threading.local):
    allows_host = False
    linalg_errors = "ignore"


sessions: list[Session] = []
watchers: list[Activity] = []
thread = _ThreadSettings()


def is_hip() -> bool:
    return bool(sessions) and sessions[-1].mode == "hip"


def thread_order(count: int) -> np.ndarray:
    """A GPU promises no order, so neither does the fake."""
    return sessions[-1].scheduler.permutation(count) if sessions else np.arange(count)


def violate(problem: str) -> None:
    """Raise, unless lifted. Arrays that outlive `fake_device` are lifted, so reports can print."""
    if sessions and not thread.allows_host:
        raise DeviceViolation(problem)


def count_sync() -> None:
    for activity in watchers:
        activity.syncs += 1


def count_upload() -> None:
    for activity in watchers:
        activity.uploads += 1


def implicit_sync(cause: str) -> None:
    violate(f"{cause} makes the host wait for the device")
    count_sync()


@contextmanager
def allow_host() -> Iterator[None]:
    """Lift every `DeviceViolation` in this thread. What CuPy itself refuses is still refused."""
    before, thread.allows_host = thread.allows_host, True
    try:
        yield
    finally:
        thread.allows_host = before


@contextmanager
def watch_device() -> Iterator[Activity]:
    """Record the operations, uploads, syncs and kernel launches of all threads."""
    activity = Activity()
    watchers.append(activity)
    try:
        yield activity
    finally:
        watchers.remove(activity)


@contextmanager
def errstate(*, linalg: str | None = None) -> Iterator[None]:
    if linalg not in (None, "ignore", "raise"):
        raise NotImplementedError(f"linalg={linalg!r} is neither 'ignore' nor 'raise'")
    before = thread.linalg_errors
    thread.linalg_errors = linalg or before
    try:
        yield
    finally:
        thread.linalg_errors = before
