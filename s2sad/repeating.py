"""Call a function again and again from the same state, though it writes or draws at random."""

from __future__ import annotations

from typing import Any

from s2sad_rules.runtime.snapshot import Snapshot
from s2sad_rules.runtime.state import State


class Repeater:
    """Covers what the roots can reach, so not NumPy's global generator or a file."""

    def __init__(self, *roots: Any) -> None:
        self._state, self._arrays = State(*roots), Snapshot(list(roots))

    def reset(self) -> None:
        self._state.restore()
        self._arrays.restore()
