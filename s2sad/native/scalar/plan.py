"""What one attempt to lower a region has learnt for the next.

An attempt guesses the best case: that an array need not be in memory, or that a loop leaves a
size alone. A guess that proves wrong is noted here, and that attempt's code is thrown away.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

Site = Hashable  # a statement, the calls that led to it, and a count of what it has made


class Retry(Exception):
    """The attempt cannot go on with the guess that it has just withdrawn."""


@dataclass
class Plan:
    is_wary: bool = False  # an array may have two names, so no assignment reads as it writes
    has_changed: bool = False
    _notes: dict[Site, Any] = field(default_factory=dict)

    def get(self, site: Site, default: Any = None) -> Any:
        return self._notes.get(site, default)

    def note(self, site: Site, lesson: Any = True) -> None:
        self.has_changed |= self._notes.get(site) != lesson
        self._notes[site] = lesson
