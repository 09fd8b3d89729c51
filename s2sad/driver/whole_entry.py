"""The entry for calls that one kernel may serve, with no emitted code around it."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from s2sad.driver.entry import Entry
from s2sad.driver.versions import Arguments, Version, bound_arguments
from s2sad_rules.runtime.boundary import calls
from s2sad_rules.runtime.memory.watching import is_watching
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Refusal

if TYPE_CHECKING:
    from s2sad.driver.whole import WholeCalls


class WholeEntry(Entry):
    stand_in: WholeEntry | None
    _has_served = False  # if so, `latest` is None for as long as `whole` serves the calls

    def current(self) -> Version:
        return self.whole.version() if self._has_served and not self.latest else super().current()

    def whole_arguments(self, args: Any, kwargs: Any) -> Arguments | None:
        """Those for `whole`, if one kernel may serve the call."""
        if not self._is_plain or is_watching() or registry.override_of(self.callee):
            return None
        given, named, slots = self.locate(args, kwargs)
        skipped, count = len(self.receiver), self.function.__code__.co_argcount
        positions = [slot + skipped for slot in slots if type(slot) is int]
        if len(positions) < len(slots) or max(positions, default=count) >= count:
            return None
        try:
            bound = bound_arguments(self.function, (*self.receiver, *given), named)
        except Refusal:  # the other way raises it
            return None
        is_in_order = len(bound) == count and not (kwargs or skipped)
        return Arguments(bound, positions, len(args) if is_in_order else None)

    def whole_gradients(self, args: Any, kwargs: Any) -> tuple[Any, tuple[Any, ...]] | None:
        """The value and the gradients, if one kernel gives them."""
        whole = self.whole
        if self.latest is None and not kwargs and (found := whole.again(args)):
            return found
        given = self.whole_arguments(args, kwargs)
        if found := whole.value_and_gradients(given) if given else None:
            self._has_served, self.latest, self.stand_in = True, None, None
        return found

    def gradients_for_each(
        self, first: Any, stacks: Any, count: int, at_any_size: bool
    ) -> tuple[Any, tuple[Any, ...]] | None:
        """The same for many calls. In `stacks`, what differs from `first` has a leading axis."""
        if not (given := self.whole_arguments(first, {})):
            return None
        bound = bound_arguments(self.function, (*self.receiver, *stacks), {})
        return self.whole.for_each(given, bound, count, at_any_size)

    @functools.cached_property
    def _is_plain(self) -> bool:
        return calls.has_source(self.function)

    @functools.cached_property
    def whole(self) -> WholeCalls:
        from s2sad.driver.whole import WholeCalls  # only `jit=True` pays for this import

        return WholeCalls(self.function, self.options)
