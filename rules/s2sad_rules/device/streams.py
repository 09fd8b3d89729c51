"""Keep a derivative's work on the device and stream where its forward pass began."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

from s2sad_rules.arrays.namespaces import (
    Array,
    Namespace,
    cupy_namespace,
    is_device_array,
    namespace,
)
from s2sad_rules.device.library import cupy
from s2sad_rules.table.forms import bookkeeping


class Placement:
    """Where some arrays live. `with` makes that place current, and may be nested or repeated.

    Libraries other than CuPy have no current device, so for them `with` does nothing.
    `takes_blanks` says whether `np.zeros` and its like are to make their arrays here.
    """

    @bookkeeping
    def __init__(self, xp: Namespace, device: Any, takes_blanks: bool = True) -> None:
        self.xp, self.device, self.takes_blanks = xp, device, takes_blanks
        self._cuda = getattr(xp, "cuda", None)
        self.stream: Any = self._cuda and self._cuda.get_current_stream(self.device.id)
        self._entries: dict[int, list[ExitStack]] = {}  # for each thread, the innermost last

    def upload(self, host_array: Any) -> Array:
        return self.xp.asarray(host_array, device=self.device)

    @bookkeeping
    def __enter__(self) -> Placement:
        with ExitStack() as entry:
            if self._cuda:
                entry.enter_context(self._cuda.Device(self.device.id))
                callers = self._cuda.get_current_stream()
                if callers != self.stream:
                    _order(callers, self.stream)
                    entry.callback(_order, self.stream, callers)
                    entry.enter_context(self.stream)
            self._entries.setdefault(threading.get_ident(), []).append(entry.pop_all())
        return self

    @bookkeeping
    def __exit__(self, *error: object) -> None:
        self._entries[threading.get_ident()].pop().close()


def _order(earlier: Any, later: Any) -> None:
    """Work put on `later` from now on waits for what is on `earlier`. The host does not wait."""
    later.wait_event(earlier.record(cupy().cuda.Event(disable_timing=True)))


@bookkeeping
def placement(*values: Any) -> Placement | None:
    """The place of the device arrays among these values and their lists, tuples and dicts."""
    first, *others = list(_device_arrays(values, set())) or [None]
    if first is None:
        return None
    for other in others:
        if other.device != first.device:
            problem = f"the arrays are on two devices, {first.device} and {other.device}"
            raise ValueError(f"{problem}; move them to one")
    return Placement(namespace(first), first.device)


@bookkeeping
def current_placement(*, takes_blanks: bool) -> Placement:
    """CuPy's current device and stream."""
    return Placement(cupy_namespace(), cupy().cuda.Device(), takes_blanks)


def _device_arrays(values: Iterable[Any], seen: set[int]) -> Iterator[Array]:
    for value in values:
        if isinstance(value, list | tuple | dict):
            if id(value) not in seen:
                seen.add(id(value))
                yield from _device_arrays(
                    value.values() if isinstance(value, dict) else value, seen
                )
        elif is_device_array(value):
            yield value
