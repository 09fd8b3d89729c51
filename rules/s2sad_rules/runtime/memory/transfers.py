"""The copies that one call has made between the host and its device, and whether they hold."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.memory.layout import owner_of
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping


class Transfers:
    """Data goes by the id of its owner. An id that is used again only costs another copy."""

    @bookkeeping
    def __init__(self) -> None:
        self.is_on_host = False  # code for NumPy's own arrays is running
        # Device arrays, each with a host copy that such code works on or has kept.
        self.downloads: list[tuple[Array, np.ndarray]] = []
        self._pinned: set[int] = set()
        self._written: set[int] = set()
        self._written_on_host: set[int] = set()
        self._uploads: dict[int, tuple[weakref.ref[Any], dict[Any, Array]]] = {}

    @bookkeeping
    def __del__(self) -> None:
        self._uploads.clear()  # its callbacks refer back to it

    @bookkeeping
    def note_write(self, array: Array) -> None:
        key = id(owner_of(array))
        self._written.add(key)
        if self.is_on_host:
            self._written_on_host.add(key)
        elif key in self._pinned:
            cause = "a device array is changed while code on the host still refers to its data"
            raise Refusal(cause, "Give that code a copy of it.")

    @bookkeeping
    def was_written(self, array: Array) -> bool:
        return id(owner_of(array)) in self._written

    @bookkeeping
    def uploaded(self, host: np.ndarray) -> Array | None:
        """None for data that has ever been written to, since a pullback may undo the write."""
        _, copies = self._uploads.get(id(owner_of(host)), (None, {}))
        copy = copies.get(_window(host))
        return None if copy is None or self.was_written(host) or self.was_written(copy) else copy

    @bookkeeping
    def note_upload(self, host: np.ndarray, copy: Array) -> None:
        """It is kept while the host's data lives, so a loop's temporaries do not pile up."""
        owner, uploads = owner_of(host), self._uploads
        if not isinstance(owner, np.ndarray):
            return
        if (key := id(owner)) not in uploads:
            uploads[key] = (weakref.ref(owner, lambda _: uploads.pop(key, None)), {})
        uploads[key][1][_window(host)] = copy
        self._written.discard(id(owner_of(copy)))

    @bookkeeping
    def pin(self, array: Array, copy: np.ndarray) -> None:
        """In the plain call the two are one, so from now on only code on the host may write."""
        self.downloads.append((array, copy))
        self._pinned |= {id(owner_of(array)), id(owner_of(copy))}

    @bookkeeping
    def take_changed(self, pairs: list[tuple[Array, Any]]) -> list[tuple[Array, np.ndarray]]:
        """Those of these downloads, and of the pinned ones, that the host has written to."""
        written, self._written_on_host = self._written_on_host, set()
        candidates = [*self.downloads, *pairs] if written else []
        return [pair for pair in candidates if id(owner_of(pair[1])) in written]


def _window(host: np.ndarray) -> tuple[Any, ...]:
    return host.__array_interface__["data"][0], host.shape, host.strides, host.dtype
