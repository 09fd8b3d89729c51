"""Lower a function that calls itself, as a routine whose arguments and result have one layout."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from s2sad.native.lower.joins import ResultUnknown, Slots
from s2sad.native.lower.layouts import Guess, layout_of, parts_of, rebuilt, widened
from s2sad.native.lower.values import UNBOUND
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value
from s2sad.native.scalar.plan import Retry, Site


class Recursion:
    """The first attempt learns the result's layout from the paths that make no further call."""

    def __init__(self, b: Builder, site: Site, args: tuple[Any, ...]) -> None:
        self.b, self.site = b, site
        self._slots = Slots(b, site, args)
        self._routine = code.Routine()

    def define(self, body: Callable[[tuple[Any, ...]], Any]) -> Any:
        """The outermost call. `body` lowers the function for any arguments."""
        b, routine, starts = self.b, self._routine, self._slots.starts
        with b.inside(routine.body):
            routine.parameters = [b.leaf(start.term.dtype) for start in starts]
            try:
                result = body(self._slots.values(routine.parameters))
            except ResultUnknown as unknown:
                if unknown.site != self.site:
                    raise
                if not b.plan.has_changed:  # or else a size may be about to stop being constant
                    b.plan.note((self.site, "ends in a loop"))
                if not b.plan.has_changed:
                    raise Declined("its recursion has no end") from None
                raise Retry from None
            layout = layout_of(result)
            if guess := b.plan.get((self.site, "result")):
                layout = widened(b, guess.layout, layout)
            routine.results = parts_of(b, layout, result)
            b.plan.note((self.site, "result"), Guess(layout))
        return self._enter(starts, is_outermost=True)

    def call(self, args: tuple[Any, ...]) -> Any:
        plan, arguments = self.b.plan, self._slots.following(self._routine.parameters, args)
        if not plan.get((self.site, "result")):
            raise ResultUnknown(self.site, bool(plan.get((self.site, "ends in a loop"))))
        return self._enter(arguments, is_outermost=False)

    def _enter(self, arguments: list[Value], is_outermost: bool) -> Any:
        b, guess = self.b, self.b.plan.get((self.site, "result"))
        targets = [b.leaf(part.term.dtype) for part in parts_of(b, guess.layout, UNBOUND)]
        b.call_routine(code.Enter(self._routine, arguments, targets, is_outermost))
        return rebuilt(b, guess.layout, iter(targets))
