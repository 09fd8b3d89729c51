"""Memory for forward mode. The tables that hold adjoints in reverse mode hold tangents here."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import zeros_like
from s2sad_rules.arrays.namespaces import Array, field_of, is_inexact
from s2sad_rules.arrays.tangents import detached, fitted
from s2sad_rules.runtime.memory.layout import has_address, owner_of
from s2sad_rules.runtime.memory.memory import Args, Convention, Memory, seeded_parts
from s2sad_rules.runtime.memory.tape import check_write_target
from s2sad_rules.table.errors import Refusal, mark_as_own
from s2sad_rules.table.forms import Function, bookkeeping

_SWEEP_ENTRIES = 4096
_SWEEP_BYTES = 1 << 24


class TangentMemory(Memory):
    is_forward = True

    @bookkeeping
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._inputs: set[int] = set()
        self._entries_limit, self._bytes_limit, self._bytes = _SWEEP_ENTRIES, _SWEEP_BYTES, 0

    @bookkeeping
    def keep_writes_to(self, *values: Any) -> None:
        """These are a chosen argument and its private copy, which must be reconciled at the end."""
        self._inputs.update(id(owner_of(value)) for value in values)

    def record(
        self, pullback: Callable[[], None], pushforward: Callable[[], None] | None = None
    ) -> None:
        if pushforward:
            try:
                with np.errstate(all="ignore"):
                    pushforward()
            except Exception as error:
                mark_as_own(error)
                raise
        elif pullback != self.undo:
            raise Refusal("this step has no forward mode", "Use grad or vjp.")

    @bookkeeping
    def mark(self) -> None:
        """Nothing is unwound."""

    @bookkeeping
    def save(self, array: Array, index: Any = ...) -> None:
        """Nothing is undone, so only the fact of a write to an input is kept."""
        check_write_target(array)
        if self.transfers:
            self.transfers.note_write(array)
        if id(owner_of(array)) in self._inputs and not any(w[0] is array for w in self.writes[-4:]):
            self.writes.append([array, ..., None])

    def __getitem__(self, value: Any) -> Any:
        """A value's tangent, or those of nested lists. An array's may be changed in place."""
        if isinstance(value, list | tuple):
            return [self[item] for item in value]
        if not is_inexact(value):
            return zeros_like(value) if field_of(value) else value
        if has_address(value):
            return self._storage(value)
        return self._sums[id(value)] if id(value) in self._sums else zeros_like(value)

    def read(self, value: Any) -> Array:
        return detached(self[value]) if self.is_tracked(value) else zeros_like(value)

    def set(self, value: Any, tangent: Array) -> None:
        """Note that a value depends on the differentiated arguments, and how."""
        if not is_inexact(value):
            return
        self._sweep_if_due()
        self.track(value)
        if has_address(value):
            self._storage(value)[...] = fitted(tangent, value)
        else:
            self._sums[id(value)] = fitted(tangent, value)

    def run(self, function: Function, convention: Convention, args: Args) -> Any:
        if convention.is_recorded:
            return function(self, *args)
        if convention.comparisons:
            self.comparisons.note_call(convention.comparisons, function, args)
        given = [*args, *[self.read(args[position]) for position in convention.returns]]
        value, *tangents = function(self, *given) if convention.takes_memory else function(*given)
        for output, tangent in zip(seeded_parts(value, convention), tangents, strict=True):
            self.set(output, tangent)
        return value

    @bookkeeping
    def _storage(self, array: Array) -> Array:
        """Entries that share an address share a tangent, so any view will do."""
        if id(owner_of(array)) not in self._shadows:
            self._bytes += array.nbytes
        view = self._view(array)
        return self._shadow(array).view(array) if view is None else view

    @bookkeeping
    def _sweep_if_due(self) -> None:
        """Forget what nothing else refers to, so that a long loop needs no more memory."""
        if len(self._tracked) < self._entries_limit and self._bytes < self._bytes_limit:
            return
        for views in self._views.values():
            views.clear()
        self.writes[:] = [w for w in self.writes if id(owner_of(w[0])) in self._inputs]
        for key in [key for key in self._shadows if key not in self._tracked]:
            del self._shadows[key], self._views[key]  # a constant's tangent is zero
        probe = {0: object()}
        alone = _references(probe, 0)
        for key in list(self._tracked):
            if _references(self._tracked, key) == alone + (key in self._shadows):
                for table in (self._tracked, self._sums, self._shadows, self._views):
                    table.pop(key, None)
        self._bytes = sum(shadow.flat.nbytes for shadow in self._shadows.values())
        self._entries_limit = max(_SWEEP_ENTRIES, 2 * len(self._tracked))
        self._bytes_limit = max(_SWEEP_BYTES, 2 * self._bytes)


def _references(table: dict[int, Any], key: int) -> int:
    return sys.getrefcount(table[key])
