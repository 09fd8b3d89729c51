"""What one attempt to lower a region has learnt for the next.

An attempt guesses the best case: that an array need not be in memory, or that a loop leaves a
size alone. A guess that proves wrong is noted here, and that attempt's code is thrown away.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from s2sad.native.scalar.chain import Declined

Site = Hashable  # a statement, the calls that led to it, and a count of what it has made


class Retry(Exception):
    """The attempt cannot go on with the guess that it has just withdrawn."""


class Lesson(Declined):
    """A guess has proved wrong as the kernel ran. With these notes, another try may succeed."""

    def __init__(self, reason: str, notes: Mapping[Site, Any]) -> None:
        super().__init__(reason)
        self.notes = notes


class Plan:
    def __init__(self, lessons: Mapping[Site, Any]) -> None:
        self.has_changed = False
        self._notes = dict(lessons)

    def get(self, site: Site, default: Any = None) -> Any:
        return self._notes.get(site, default)

    def note(self, site: Site, lesson: Any = True) -> None:
        self.has_changed |= self._notes.get(site) != lesson
        self._notes[site] = lesson

    def forget(self, is_outdated: Callable[[Any], bool]) -> None:
        self._notes = {site: note for site, note in self._notes.items() if not is_outdated(note)}
