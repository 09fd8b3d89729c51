"""Find the chosen arguments of each call, and the compiled version that fits it."""

from __future__ import annotations

import functools
import inspect
import sys
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from s2sad.driver import assumptions
from s2sad.driver.pipeline import Options
from s2sad.driver.versions import RunTimeCompiler, Version, entry_version, generic_version, is_ours
from s2sad_rules.arrays.namespaces import is_cupy_array
from s2sad_rules.runtime.boundary import calls
from s2sad_rules.runtime.boundary.calls import Call, Slot
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.watching import is_watching
from s2sad_rules.runtime.unseen import host_needs
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Place, Refusal, UnsupportedError, start_of
from s2sad_rules.table.forms import Function, bookkeeping

Argnums = int | str | tuple[int | str, ...]


def as_tuple(argnums: Argnums) -> tuple[int | str, ...]:
    return tuple(argnums) if isinstance(argnums, tuple | list) else (argnums,)


class Entry:
    @bookkeeping
    def __init__(self, callee: Function, argnums: Argnums, options: Options) -> None:
        self.callee, self.options = callee, options
        self.chosen = as_tuple(argnums)
        if not all(isinstance(n, str) or type(n) is int for n in self.chosen):
            raise TypeError(f"argnums must be positions or parameter names, not {argnums!r}")
        self.compiler = RunTimeCompiler(
            Options(options.jit, options.is_single_use, picks_sides=options.picks_sides)
        )
        self.function: Any = callee
        self.receiver: tuple[Any, ...] = ()
        if type(callee) is MethodType:
            self.function, self.receiver = callee.__func__, (callee.__self__,)
        elif isinstance(call := getattr(type(callee), "__call__", None), FunctionType):  # noqa: B004
            self.function, self.receiver = call, (callee,)
        self.latest: Version | None = None  # what served the latest call
        self.stand_in: Entry | None = None  # that of the `_slope_code` which a call last ran

    @bookkeeping
    def place(self) -> Place:
        code = getattr(self.function, "__code__", None)
        if code is not None and not is_ours(self.function):
            return start_of(code)
        caller = next(
            f for f in inspect.stack(0) if "s2sad" not in f.frame.f_globals.get("__name__", "")
        )
        return Place(caller.filename, caller.lineno, caller.function)

    def prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        return self.prepared(args, kwargs)[0]

    def prepared(self, args: Any, kwargs: Any) -> tuple[Call, Version | None]:
        return self._call(*self.locate(args, kwargs))

    def locate(self, args: Any, kwargs: Any) -> tuple[list[Any], dict[str, Any], list[Slot]]:
        """The arguments, with the chosen ones checked, and where those are."""
        given, named, slots = self._slots(args, kwargs)
        for slot in slots:
            holder: Any = named if isinstance(slot, str) else given
            holder[slot] = calls.as_differentiable(holder[slot], slot)
        return given, named, slots

    @bookkeeping
    def _slots(self, args: Any, kwargs: Any) -> tuple[list[Any], dict[str, Any], list[Slot]]:
        slots: list[Any] = list(self.chosen)
        if not all(type(slot) is int and 0 <= slot < len(args) for slot in slots):
            args, kwargs, slots = _bind(self.callee, args, kwargs, slots)
        if len(slots) > 1 and len(set(slots)) < len(slots):
            raise TypeError(f"argnums names an argument twice: {self.chosen!r}")
        return list(args), dict(kwargs), slots

    @bookkeeping
    def _call(
        self, args: list[Any], kwargs: dict[str, Any], slots: list[Slot]
    ) -> tuple[Call, Version | None]:
        if not kwargs and (plain := self._slope_code(args)):
            self.stand_in = type(self)(plain[0], self.chosen, self.options)
            call, version = self.stand_in._call(plain[1], {}, slots)
            call.is_users = False  # its comparisons are those of rules too
            return call, version
        if "cupy" in sys.modules and self._needs_host(args):
            place, compiler = self.place, self.compiler
            return Call(self.callee, args, kwargs, slots, place, compiler, is_for_host=True), None
        function, skipped = self.function, len(self.receiver)
        count = function.__code__.co_argcount - skipped if calls.has_source(function) else 0
        is_direct = all(isinstance(slot, int) and slot < count for slot in slots)
        if not is_direct or not slots or is_watching() or registry.override_of(self.callee):
            return Call(self.callee, args, kwargs, slots, self.place, self.compiler), None
        positions: list[Any] = [int(slot) + skipped for slot in slots]
        try:
            version, given = entry_version(
                function, [*self.receiver, *args], kwargs, positions, self.options
            )
        except Refusal as refusal:
            raise refusal.as_error(self.place()) from None
        if version is not self.latest:
            self.latest = version
            self.compiler.reached.clear()
        emitted = (version.loaded.function_for(function), version.convention)
        return Call(
            function, list(given), {}, positions, self.place, self.compiler, emitted
        ), version

    def _needs_host(self, args: list[Any]) -> bool:
        arrays = list(filter(is_cupy_array, trees.leaves(args)))
        return bool(arrays) and host_needs.needs_host(self._reliance, arrays)

    @functools.cached_property
    def _reliance(self) -> host_needs.Reliance:
        return host_needs.reliance_of(self.callee)

    def _slope_code(self, args: list[Any]) -> tuple[Function, list[Any]] | None:
        """For a callee that is a gradient in one real scalar, plain code that computes it.

        Its derivative is then explicit too, at any order. Otherwise each level of nesting follows
        the run time of the one below, at many times the cost.
        """
        inner: Entry | None = getattr(self.callee, "__dict__", {}).get("_slope")
        if not isinstance(inner, Entry) or not isinstance(inner.chosen[0], int):
            return None
        position = inner.chosen[0]
        if not (0 <= position < len(args) and isinstance(args[position], float | np.floating)):
            return None
        try:
            call = inner.prepare(tuple(args), {})
        except UnsupportedError:
            return None
        if not call.emitted or call.slots != [position]:
            return None
        function, convention = call.emitted
        return (
            (function, call.args) if convention.is_closed and not convention.takes_memory else None
        )

    def current(self) -> Version:
        """The latest call's version, or before any call the one that serves all kinds."""
        if self.latest:
            return self.latest
        if not calls.has_source(self.function):
            raise TypeError(
                f"{self.callee!r} has no emitted source of its own. Ask about `grad` or "
                "`value_and_grad` of a Python function"
            )
        names = assumptions.parameter_names(self.function, self.chosen, len(self.receiver))
        try:
            return generic_version(self.function, names, self.options)
        except Refusal as refusal:
            raise refusal.as_error(self.place()) from None


def _bind(
    callee: Function, args: Any, kwargs: Any, chosen: list[Any]
) -> tuple[Any, Any, list[Slot]]:
    """Find arguments that are chosen by name or from the end, passed by keyword, or left out."""
    try:
        signature = inspect.signature(callee)
    except ValueError:
        signature = inspect.signature(lambda *args, **kwargs: None)
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    parameters = signature.parameters.values()
    positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    slots: list[Slot] = []
    for choice in chosen:
        if isinstance(choice, int) and -len(args) <= choice < len(bound.args):
            slots.append(choice + len(args) if choice < 0 else choice)
        elif choice in positional or choice in bound.kwargs:
            slots.append(positional.index(choice) if choice in positional else choice)
        else:
            name = getattr(callee, "__name__", "the function")
            raise TypeError(f"argnums has {choice!r}, but {name}{signature} has no such argument")
    return bound.args, bound.kwargs, slots
