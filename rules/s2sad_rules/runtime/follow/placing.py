"""Keep a call on its device when the code says `np.`.

Blank arrays are made on the device, and so are arrays that device values will be written into.
Others that the function makes stay on the host, where Python may want their items, and are
uploaded if they meet a device array. So are host arrays from outside.
"""

from __future__ import annotations

import operator
import sys
from typing import Any

import numpy as np

from s2sad_rules import device
from s2sad_rules.arrays.indexing import resident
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
from s2sad_rules.device.library import cupy
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.memory.transfers import Transfers
from s2sad_rules.runtime.unseen.reach import walk
from s2sad_rules.table.forms import Function, bookkeeping

_BLANKS = {f"numpy.{name}" for name in ("zeros", "ones", "empty", "full", "eye", "identity")}
# Functions that read a device's scalar as a Python number.
ON_HOST = ("math.", "cmath.", "builtins.round")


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
    memory.has_host_pullbacks = True
    # A blank may be meant for the host arrays, as it is in the plain call.
    has_host_data = any(isinstance(x, np.ndarray) and is_inexact(x) for x in walk(memory.roots))
    memory.place = device.current_placement(takes_blanks=not (has_host_data or memory.transfers))
    if memory.transfers is None:
        memory.transfers = Transfers()
        for array, _, _ in memory.writes:
            memory.transfers.note_write(array)


@bookkeeping
def runner(memory: Memory, name: str, callee: Function) -> Function:
    """The function that makes the call for the rule `name`."""
    if memory.place is None:
        return callee
    is_numpys = getattr(callee, "__module__", "numpy") == "numpy"
    if name in _BLANKS and is_numpys and memory.place.takes_blanks:
        return _Blank(memory.place, name.removeprefix("numpy."))
    if getattr(callee, "__objclass__", None) is np.ndarray:  # its receiver may yet be uploaded
        return device.counterpart(name)
    return device.counterpart(name, callee)


class _Blank:
    def __init__(self, place: device.Placement, name: str) -> None:
        self.place, self.name = place, name

    def __call__(self, *args: Any, **kwargs: Any) -> Array:
        if self.place.stream is None:  # a library with its own dtypes and no `np.` dispatch
            return self.place.upload(getattr(np, self.name)(*args, **kwargs))
        dtypes = [kwargs.get("dtype"), *args[2 if self.name == "full" else 1 :][:1]]
        is_numeric = self.name == "eye" or all(np.dtype(t).kind in "biufc" for t in dtypes)
        return getattr(self.place.xp if is_numeric else np, self.name)(*args, **kwargs)


def brought_together(memory: Memory, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
    """The arguments, with host arrays on the device if any argument is there."""
    if memory.place is None or not _has_device_array([*args, *kwargs.values()]):
        return args, kwargs
    return on_device(memory, list(args)), {k: on_device(memory, v) for k, v in kwargs.items()}


def brought_to_target(memory: Memory, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
    """The arguments of a write into the first of them, where that lives."""
    if not isinstance(args[0], np.ndarray):
        return brought_together(memory, args, kwargs)
    return on_host(memory, list(args)), {k: on_host(memory, v) for k, v in kwargs.items()}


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


def on_host(memory: Memory, value: Any) -> Any:
    """`value` with the device arrays in it downloaded."""
    if type(value) in (list, tuple):
        return type(value)([on_host(memory, item) for item in value])
    if not is_cupy_array(value):
        return value
    downloaded = memory.call(cupy().asnumpy, value, order="A")
    return downloaded if value.ndim else memory.call(operator.getitem, downloaded, ())


def on_device(memory: Memory, value: Any) -> Any:
    """`value` with the host arrays in it uploaded. A constant is uploaded once in a call."""
    if type(value) in (list, tuple):
        return type(value)([on_device(memory, item) for item in value])
    if not isinstance(value, np.ndarray):
        return value
    device_namespace(memory)
    if not memory.is_tracked(value):
        return _uploaded_constant(memory, value)
    uploaded = memory.place.upload(value)

    def pullback() -> None:
        cotangent = memory.take_if_any(uploaded)
        if cotangent is not None:
            memory.add(value, to_host(cotangent))

    def pushforward() -> None:
        memory.set(uploaded, memory.place.upload(memory.read(value)))

    memory.track(uploaded)
    memory.record(pullback, pushforward)
    return uploaded


def _uploaded_constant(memory: Memory, value: np.ndarray) -> Array:
    transfers = memory.transfers
    # Forward code that was compiled for the host does not report all of its writes.
    if transfers is None or (memory.is_forward and memory.has_host_pullbacks):
        return memory.place.upload(value)
    uploaded = transfers.uploaded(value)
    if uploaded is None:
        uploaded = memory.place.upload(value)
        transfers.note_upload(value, uploaded)
    return uploaded


def device_index(memory: Memory, index: Any, array: Array) -> Any:
    """An index into a device array, with its arrays of positions on that device."""
    parts = index if type(index) is tuple else (index,)
    moved = [on_device(memory, part) if _is_positions(part) else part for part in parts]
    return resident(tuple(moved) if type(index) is tuple else moved[0], array)


@bookkeeping
def _is_positions(part: Any) -> bool:
    """A mask stays, since the host can count its entries without a wait."""
    return type(part) is np.ndarray and part.ndim > 0 and part.dtype.kind in "iu"
