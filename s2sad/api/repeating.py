"""Call a function again and again from the same state, though it writes or draws at random."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, is_device_array, shape_of
from s2sad_rules.runtime.unseen.foreign import has_same_bytes
from s2sad_rules.runtime.unseen.snapshot import Snapshot
from s2sad_rules.runtime.unseen.state import OUTLETS, WRITING_NAMES, State
from s2sad_rules.table.forms import bookkeeping

_SPEAKING = WRITING_NAMES | {"print", "pprint", "warn", "stdout", "stderr", "tqdm"}


class Repeater:
    """Covers what the roots can reach, except iterators, files and a device's generators."""

    def __init__(self, *roots: Any) -> None:
        self.state = State(*roots)
        self._arrays = Snapshot(self.state.objects)

    @property
    @bookkeeping
    def is_silent(self) -> bool:
        """Does the code seem to leave no trace that `reset` cannot take back?"""
        has_outlet = any(isinstance(value, OUTLETS) for value in self.state.objects)
        return not has_outlet and _SPEAKING.isdisjoint(self.state.names)

    def reset(self) -> None:
        self.state.restore()
        self._arrays.restore()


class Unrepeatable(Exception):
    """Passes that should have started from the same state did not, as when they read a clock."""


@bookkeeping
def same_again(state: State, first: Array | None, value: Array) -> Array:
    """The value of a pass, checked against that of the first. A device's are trusted."""
    if first is None:
        return value
    is_same = is_device_array(value) or (
        shape_of(first) == shape_of(value) and has_same_bytes(np.asarray(value), np.asarray(first))
    )
    if state.spent() or not is_same:
        raise Unrepeatable
    return value
