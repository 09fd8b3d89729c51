"""On a terminal, say what a long first call is transforming."""

from __future__ import annotations

import sys
import time
from types import FunctionType

from s2sad_rules.table.naming import describe

_PATIENCE = 3.0  # seconds before the first line, and between lines


class _Progress:
    def __init__(self) -> None:
        self.count, self.latest, self.due = 0, -_PATIENCE, 0.0

    def note(self, function: FunctionType) -> None:
        """Called as a function is about to be transformed."""
        now = time.monotonic()
        if now - self.latest > _PATIENCE:  # a new run of transformations
            self.count, self.due = 0, now + _PATIENCE
        self.count, self.latest = self.count + 1, now
        if now >= self.due and sys.stderr and sys.stderr.isatty():
            self.due = now + _PATIENCE
            done = f"{self.count} functions so far; later calls reuse them"
            print(f"s2sad: transforming {describe(function)} ({done})", file=sys.stderr)


note_transformation = _Progress().note
