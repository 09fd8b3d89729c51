"""The entry points of a module that `s2sad transform` wrote."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from s2sad_rules.runtime.boundary import calls, forward, reverse
from s2sad_rules.runtime.boundary.expectations import check
from s2sad_rules.runtime.memory.memory import Convention
from s2sad_rules.table.errors import Place, start_of
from s2sad_rules.table.forms import Function, bookkeeping

FORMAT = 1


class Transformed:
    """An emitted function with what is needed to call it.

    `expects` has an entry for each parameter, in order. `expects_globals` gives the name, a way to
    fetch, and what is expected of each piece of the user's data that the function reads.
    """

    def __init__(
        self,
        function: Function,
        convention: Convention,
        *,
        format: int,
        wrt: Sequence[str],
        expects: Mapping[str, Any],
        expects_globals: Sequence[tuple[str, Callable[[], Any], Any]] = (),
    ) -> None:
        if format > FORMAT:
            raise ImportError(f"this module has format {format}; upgrade s2sad to run it")
        self._emitted = (function, convention)
        self._expects, self._expects_globals = expects, expects_globals
        self._slots: list[calls.Slot] = [list(expects).index(name) for name in wrt]

    def vjp(self, *args: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
        return reverse.value_and_pullback(self._call(args))

    def value_and_grad(self, *args: Any) -> tuple[Any, Any]:
        value, gradients = reverse.value_and_gradients(self._call(args), has_aux=False)
        return value, gradients[0] if len(gradients) == 1 else gradients

    def jvp(self, args: Sequence[Any], tangents: Sequence[Any], given: int) -> tuple[Any, Any]:
        """There is a tangent for each of the `given` first arguments, or for each of `wrt`."""
        return forward.value_and_tangent(self._call(args), self._chosen(tangents, given))

    @bookkeeping
    def _chosen(self, tangents: Sequence[Any], given: int) -> list[Any]:
        if not isinstance(tangents, tuple | list) or len(tangents) not in (given, len(self._slots)):
            raise TypeError(f"tangents must be a tuple with an item for each of {given} primals")
        slots = range(given) if len(tangents) == given else self._slots
        by_slot: dict[calls.Slot, Any] = dict(zip(slots, tangents, strict=True))
        chosen = [by_slot.pop(slot, None) for slot in self._slots]
        if stray := [slot for slot, tangent in by_slot.items() if tangent is not None]:
            raise TypeError(
                f"this module holds argument {stray[0]} constant, so its tangent must be None: "
                "run `s2sad transform` again, with that parameter in --wrt"
            )
        return chosen

    def _call(self, given: Sequence[Any]) -> calls.Call:
        args = [
            calls.as_differentiable(arg, name) if position in self._slots else arg
            for position, (name, arg) in enumerate(zip(self._expects, given, strict=True))
        ]
        self._check(args)
        function = self._emitted[0]
        compiler = calls.default_compiler()
        return calls.Call(function, args, {}, self._slots, self._place, compiler, self._emitted)

    @bookkeeping
    def _check(self, args: list[Any]) -> None:
        for (name, expected), arg in zip(self._expects.items(), args, strict=True):
            check(name, arg, expected)
        for name, fetch, expected in self._expects_globals:
            check(name, fetch(), expected)

    def _place(self) -> Place:
        return start_of(self._emitted[0].__code__)
