"""`device=`: make a call's NumPy arguments a GPU's, and its results NumPy's again."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.driver.entry import Entry
from s2sad_rules.arrays.namespaces import Array, field_of, is_cupy_array
from s2sad_rules.arrays.residence import is_device, to_host
from s2sad_rules.device.library import cupy
from s2sad_rules.runtime.boundary import reverse
from s2sad_rules.runtime.boundary.calls import Call, Guard
from s2sad_rules.runtime.boundary.privacy import PrivateCopies
from s2sad_rules.runtime.memory import trees
from s2sad_rules.table.forms import bookkeeping


@bookkeeping
def device_name(device: Any) -> str | None:
    """Unlike a CuPy device, its name can be pickled."""
    if device is None or (isinstance(device, str) and re.fullmatch(r"cuda(:\d+)?", device)):
        return device
    if is_device(device) and hasattr(device, "id"):
        return f"cuda:{device.id}"
    raise ValueError(f'device must be "cuda", "cuda:1" or a cupy.cuda.Device, not {device!r}')


def value_and_gradients(
    device: str, entry: Entry, args: Any, kwargs: Any, has_aux: bool
) -> tuple[Any, Any]:
    with _named(device):
        value, gradients = reverse.value_and_gradients(_moved(entry, args, kwargs), has_aux)
        return trees.mapped(_downloaded, value), trees.mapped(_downloaded, gradients, deep=True)


def value_and_pullback(device: str, entry: Entry, args: Any) -> tuple[Any, Callable[[Any], Any]]:
    with _named(device):
        value, on_device = reverse.value_and_pullback(_moved(entry, args, {}))

    def pullback(cotangent: Any) -> Any:
        """The cotangent of each chosen argument, given one that is shaped like the value."""
        return trees.mapped(_downloaded, on_device(cotangent), deep=True)

    return trees.mapped(_downloaded, value), pullback


@bookkeeping
def _named(device: str) -> Any:
    try:
        cuda = importlib.import_module("cupy").cuda
    except ImportError as error:
        extras = "install s2sad[cuda12], s2sad[cuda13] or s2sad[rocm]"
        raise ImportError(f"device={device!r} needs CuPy: {extras}") from error
    count = cuda.runtime.getDeviceCount() if cuda.is_available() else 0
    number = device.partition(":")[2]
    if int(number or 0) >= count:
        raise RuntimeError(f"there is no device {device!r}: CuPy finds {count} on this machine")
    return cuda.Device(int(number) if number else None)


def _moved(entry: Entry, args: Any, kwargs: Any) -> Call:
    given, named, slots = entry.locate(args, kwargs)
    uploads = _Uploads()
    with Guard(Call(entry.callee, given, named, slots, entry.place, None), None):
        given = [uploads.argument(arg, i in slots) for i, arg in enumerate(given)]
        named = {key: uploads.argument(arg, key in slots) for key, arg in named.items()}
    call = entry.prepare(tuple(given), named)
    call.copies = uploads
    return call


def _downloaded(leaf: Any) -> Any:
    if not is_cupy_array(leaf):
        return leaf
    return to_host(leaf) if leaf.ndim else to_host(leaf)[()]


class _Uploads(PrivateCopies):
    """The private copies are made on the device, so what the function writes comes back."""

    def argument(self, value: Any, is_chosen: bool) -> Any:
        """An object that is not differentiated stays, and its arrays go up when they are used."""
        self._is_chosen = is_chosen
        is_data = all(
            field_of(leaf) or isinstance(leaf, str | None) for leaf in trees.leaves(value)
        )
        return self.copy(value) if is_chosen or is_data else value

    def _leaf(self, value: Array) -> Array:
        if _can_move(value):
            return self._upload(value)
        return super()._leaf(value) if self._is_chosen else value

    def _constant(self, value: Any) -> Any:
        return self._upload(value) if _can_move(value) else super()._constant(value)

    def _upload(self, value: np.ndarray) -> Array:
        copy = cupy().asarray(value)
        self._arrays.append((value, copy))
        return copy


@bookkeeping
def _can_move(value: Any) -> bool:
    """On a device, an array with no axes would count as a scalar."""
    return isinstance(value, np.ndarray) and value.ndim > 0 and field_of(value) is not None
