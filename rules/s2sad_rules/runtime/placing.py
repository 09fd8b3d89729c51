"""Keep a call on its device when the code says `np.`.

Blank arrays are made on the device. Other arrays that the function makes stay on the host, where
Python may want their items, and are uploaded if they meet a device array.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules import device
from s2sad_rules.forms import Function, bookkeeping
from s2sad_rules.namespaces import Array, is_device_array, is_inexact
from s2sad_rules.residence import to_host
from s2sad_rules.runtime.layout import owner_of
from s2sad_rules.runtime.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.reach import reachable

_BLANKS = {f"numpy.{name}" for name in ("zeros", "ones", "empty", "full", "eye", "identity")}


@bookkeeping
def host_arrays_within(*roots: Any) -> dict[int, Any]:
    owners = (owner_of(value) for value in reachable(*roots) if isinstance(value, np.ndarray))
    return {id(owner): owner for owner in owners}


@bookkeeping
def runner(memory: Memory, name: str, callee: Function) -> Function:
    """The function that makes the call for the rule `name`."""
    if memory.place is None:
        return callee
    if name in _BLANKS and getattr(callee, "__module__", "numpy") == "numpy":
        return _Blank(memory.place, name.removeprefix("numpy."))
    return device.counterpart(name, callee)


class _Blank:
    def __init__(self, place: device.Placement, name: str) -> None:
        self.place, self.name = place, name

    def __call__(self, *args: Any, **kwargs: Any) -> Array:
        if self.place.stream is None:  # a library with its own dtypes and no `np.` dispatch
            return self.place.upload(getattr(np, self.name)(*args, **kwargs))
        return getattr(self.place.xp, self.name)(*args, **kwargs)


def brought_together(
    memory: Memory, args: Args, kwargs: Kwargs, *, allows_indices: bool
) -> tuple[Args, Kwargs]:
    """The arguments, with host arrays on the device if any argument is there."""
    if memory.place is None or not _has_device_array([*args, *kwargs.values()]):
        return args, kwargs
    moved = [on_device(memory, arg, allows_indices=allows_indices) for arg in args]
    options = {k: on_device(memory, v, allows_indices=allows_indices) for k, v in kwargs.items()}
    return moved, options


@bookkeeping
def _has_device_array(value: Any) -> bool:
    if type(value) in (list, tuple):
        return any(map(_has_device_array, value))
    return is_device_array(value)


@bookkeeping
def check_target(array: Array, sources: Any) -> None:
    if isinstance(array, np.ndarray) and _has_device_array(sources):
        raise host_meets_device(array)


def on_device(memory: Memory, value: Any, *, allows_indices: bool = False) -> Any:
    if type(value) in (list, tuple):
        return type(value)([on_device(memory, v, allows_indices=allows_indices) for v in value])
    if not isinstance(value, np.ndarray):
        return value
    if id(owner_of(value)) in memory.host_data and (is_inexact(value) or not allows_indices):
        raise host_meets_device(value)
    uploaded = memory.place.upload(value)

    def pullback() -> None:
        cotangent = memory.take_if_any(uploaded)
        if cotangent is not None:
            memory.add(value, to_host(cotangent))

    def pushforward() -> None:
        memory.set(uploaded, memory.place.upload(memory.read(value)))

    if memory.is_tracked(value):
        memory.track(uploaded)
        memory.record(pullback, pushforward)
    return uploaded


@bookkeeping
def host_meets_device(array: Array) -> TypeError:
    return TypeError(
        f"a host array of shape {array.shape} meets a device array: move it to the device "
        "first, with cupy.asarray, or make it with np.zeros inside the function"
    )
