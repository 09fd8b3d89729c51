"""Let a pullback see its arrays as the forward pass left them, whatever the caller did since."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.unseen.foreign import has_same_bytes, writable_arrays
from s2sad_rules.table.forms import bookkeeping


class Snapshot:
    def __init__(self, values: list[Any]) -> None:
        """Of the arrays among these."""
        self._copies = [(array, array.copy()) for array in writable_arrays(values)]

    def restore(self) -> list[tuple[Array, Array]]:
        """Put the old contents back. Returns what `release` needs to bring the new ones back."""
        if not (changed := self.changed()):
            return []
        current = [(array, array.copy()) for array, _ in changed]
        self.release(changed)
        return current

    def release(self, contents: list[tuple[Array, Array]]) -> None:
        for array, content in contents:
            array[...] = content

    @bookkeeping
    def changed(self) -> list[tuple[Array, Array]]:
        return [(array, old) for array, old in self._copies if not has_same_bytes(array, old)]
