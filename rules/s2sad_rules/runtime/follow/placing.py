"""Keep a call on its device when the code says `np.`.

Blank arrays are made on the device, and so are arrays that device values will be written into.
Others that the function makes stay on the host, where Python may want their items, and are
uploaded if they meet a device array.
"""

from __future__ import annotations

import operator
import sys
from types import FunctionType
from typing import Any

import numpy as np

from s2sad_rules import device
from s2sad_rules.arrays.namespaces import (
    Array,
    Namespace,
    is_array,
    is_complex,
    is_cupy_array,
    is_device_array,
    is_inexact,
)
from s2sad_rules.arrays.residence import host_scalar, to_host
from s2sad_rules.runtime.memory.layout import owner_of
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.reach import package_of, reachable
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Function, bookkeeping

_BLANKS = {f"numpy.{name}" for name in ("zeros", "ones", "empty", "full", "eye", "identity")}
ON_HOST = ("math.", "cmath.")  # functions that read a device's scalar as a Python number


@bookkeeping
def host_arrays_within(*roots: Any) -> dict[int, Any]:
    owners = (owner_of(value) for value in reachable(*roots) if isinstance(value, np.ndarray))
    return {id(owner): owner for owner in owners}


@bookkeeping
def is_placed(memory: Memory, operands: Any) -> bool:
    """Is the call on a device? One with no argument there is, from its first CuPy operand on."""
    if memory.place is None and "cupy" in sys.modules and device.holds_cupy_array(operands):
        _join_current_device(memory)
    return memory.place is not None


@bookkeeping
def device_namespace(memory: Memory) -> Namespace:
    """For a function whose device arrays are not plain arguments."""
    if memory.place is None:
        _join_current_device(memory)
    return memory.place.xp


def _join_current_device(memory: Memory) -> None:
    memory.host_data, memory.has_host_pullbacks = host_arrays_within(memory.roots), True
    # A blank may be meant for the host arrays, as it is in the plain call.
    memory.place = device.current_placement(
        takes_blanks=not any(map(is_inexact, memory.host_data.values()))
    )


@bookkeeping
def runner(memory: Memory, name: str, callee: Function) -> Function:
    """The function that makes the call for the rule `name`."""
    if memory.place is None:
        return callee
    is_numpys = getattr(callee, "__module__", "numpy") == "numpy"
    if name in _BLANKS and is_numpys and memory.place.takes_blanks:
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


def as_python_number(memory: Memory, value: Any) -> Any:
    """Reading a device's scalar once, in the forward pass, spares the pullback another wait."""
    if not is_cupy_array(value) or value.ndim or not is_inexact(value):
        return value
    return memory.call(complex if is_complex(value) else float, value)


def updated(memory: Memory, operation: Function, array: Array, operand: Any) -> None:
    """`array += operand` as a step. One with no axes would count as a scalar on a device."""
    result = memory.step(operation, array, operand)
    if result is not array:
        memory.call(operator.setitem, array, ..., result)


def for_operands(cotangent: Array, operands: Any) -> Array:
    """The cotangent of a step, brought back if the step ran on host arrays."""
    if is_cupy_array(cotangent) and not cotangent.ndim and not _has_device_array(operands):
        return host_scalar(cotangent) if any(map(is_array, operands)) else cotangent
    return cotangent


@bookkeeping
def check_target(array: Array, sources: Any) -> None:
    if isinstance(array, np.ndarray) and _has_device_array(sources):
        raise TypeError(
            f"device values are written into a host array of shape {array.shape}: "
            "make that array on the device, with cupy.zeros, cupy.asarray or the like"
        )


@bookkeeping
def check_source_applies(function: FunctionType, args: Args) -> None:
    """A library that asks `isinstance(x, np.ndarray)` would take a device array for a scalar."""
    is_library = package_of(function.__globals__) in ("numpy", "scipy")
    if is_library and "ndarray" in function.__code__.co_names and _has_device_array(list(args)):
        name = f"{function.__module__}.{function.__name__}"
        remedy = "Compute that step on the host, between `cupy.asnumpy` and `cupy.asarray`."
        raise Refusal(f"`{name}` is written for NumPy's own arrays, not a device's", remedy)


def on_device(memory: Memory, value: Any, *, allows_indices: bool = False) -> Any:
    """`value` with the host arrays in it uploaded. Those from before the call are an error."""
    if type(value) in (list, tuple):
        return type(value)([on_device(memory, v, allows_indices=allows_indices) for v in value])
    if not isinstance(value, np.ndarray):
        return value
    if id(owner_of(value)) in memory.host_data and (is_inexact(value) or not allows_indices):
        raise TypeError(
            f"a host array of shape {value.shape} from outside the function meets a device "
            "array: move it to the device first, with cupy.asarray"
        )
    device_namespace(memory)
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
