"""One call of a solver inside a derivative call, and the steps that it leaves on the tape."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import io
import math
import sys
from collections.abc import Callable, Sequence
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import zeros_like
from s2sad_rules.arrays.namespaces import is_device_array, is_inexact
from s2sad_rules.arrays.residence import to_host
from s2sad_rules.runtime.boundary.identity import fresh
from s2sad_rules.runtime.memory.layout import owner_of
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import (
    call_unseen,
    only_constants,
    reaches_tracked,
    writable_arrays,
)
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.runtime.unseen.snapshot import Snapshot
from s2sad_rules.runtime.unseen.state import Restorer, State
from s2sad_rules.solvers.callbacks import Callback, Environment, as_cotangent, as_numbers
from s2sad_rules.solvers.nesting import is_followed, varies
from s2sad_rules.table.errors import Refusal, current_place, warn_of_gradient
from s2sad_rules.table.forms import F, Function, bookkeeping, followed
from s2sad_rules.table.naming import describe

Linear = Callable[[list[Any]], list[Any]]
_HOLDERS = {tuple, list, dict, type, FunctionType, CellType}


def solver(
    *names: str, asking: Function | None = None, watching: Function | None = None
) -> Callable[[F], F]:
    """Declare `def adapter(solve, given, result)`, which returns the result with its derivatives.

    The solver has run by then. `given` has its arguments by name, with their defaults.
    `asking(given)` may name arguments to change, for output that costs no call of a callback.
    `watching(given)` may wrap a callback in the same way, to note its calls in `given`. It is not
    used under an outer derivative, which would have to differentiate the wrapper.
    """

    def declare(adapter: F) -> F:
        def follow(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
            if constants := only_constants(memory, args, kwargs):
                return call_unseen(memory, callee, args, kwargs, constants)
            requests = (asking, None if is_followed() else watching)
            return Solve(memory, callee).run(adapter, requests, args, kwargs)

        followed(*names)(follow)
        return adapter

    return declare


class Site:
    """Where a solver was called. Inside `with site`, its callbacks find all as it was then.

    Afterwards all is as before the block, so that the extra calls leave no side effects.
    """

    @bookkeeping
    def __init__(self, callee: Any, state: State, arrays: Snapshot) -> None:
        self.name = f"`{callee.__name__}`" if hasattr(callee, "__name__") else describe(callee)
        self.place = current_place()
        self._state, self._arrays = state, arrays
        self._exits: list[Any] = []  # what each block that is running must put back

    def __enter__(self) -> None:
        is_inside = bool(self._exits)
        self._exits.append(None if is_inside else (self._go_back(), self._arrays.restore()))

    def __exit__(self, cls: Any, error: BaseException | None, traceback: Any) -> None:
        if present := self._exits.pop():
            self._arrays.restore()
            self._arrays.release(present[1])
            _undo(present[0])
        if isinstance(error, Refusal) and self.place and self.place not in error.places:
            error.places.insert(0, self.place)

    @bookkeeping
    def _go_back(self) -> list[Restorer]:
        undoing = [self._state.revisit()]
        if "print" in self._state.names:
            undoing.append(functools.partial(setattr, sys, "stdout", sys.stdout))
            sys.stdout = io.StringIO()
        return undoing

    @bookkeeping
    def is_present(self) -> bool:
        """Is all that its callbacks can reach surely as it was then?"""
        return self._state.is_unchanged() and not self._arrays.changed()

    @bookkeeping
    def warn(self, cause: str, remedy: str) -> None:
        """`cause` follows the solver's name."""
        warn_of_gradient(f"{self.name} {cause}", remedy, self.place)


@bookkeeping
def _undo(restorers: list[Restorer]) -> None:
    for restore in restorers:
        restore()


class Solve:
    @bookkeeping
    def __init__(self, memory: Memory, callee: Any) -> None:
        self.memory, self.callee = memory, callee
        compiler = memory.compiler and memory.compiler.for_repeated_pullbacks()
        self.environment = Environment(compiler, memory.place, memory.leaks, memory.comparisons)

    def begin(self, *roots: Any) -> tuple[State, list[Any]]:
        """Note all that callbacks can reach from these. Gives that, and the arrays among it."""
        state = State(*roots)
        self._older, arrays = state.objects, writable_arrays(state.objects)
        self.site = Site(self.callee, state, Snapshot(arrays))
        return state, arrays

    def run(self, adapter: Function, requests: Args, args: Args, kwargs: Kwargs) -> Any:
        (state, arrays), logged = self.begin(args, kwargs), len(self.memory.writes)
        given, call = _bound(self.callee, args, kwargs, requests)
        try:
            result = call_unseen(self.memory, self.callee, *call, arrays)
        except Exception as error:  # the user may catch it, and go on with what was stored
            self._distrust(self._stored(state, logged, error), "what its callback has stored")
            raise
        stored = self._stored(state, logged)
        with self.site:
            result = adapter(self, given, result)
        self._distrust(stored, "what its callback has stored")
        return result

    @bookkeeping
    def _stored(self, state: State, logged: int, *raised: Any) -> list[Any]:
        """The numbers that the callbacks have left behind.

        What one evaluation caches would be a constant in the next, so then each starts afresh.
        """
        # A device's arrays are logged whether or not they have changed.
        written = [(w[0], w[2]) for w in self.memory.writes[logged:] if not is_device_array(w[0])]
        is_as_before = not raised and state.is_unchanged()
        made = [] if is_as_before else self._new_floats(reachable(*state.roots, *raised))
        if stored := made + [array for array, _ in written if is_inexact(array)]:
            reset = functools.partial(_reset, state, written)
            self.environment = _with_reset(self.environment, reset)
        return stored

    @bookkeeping
    def _new_floats(self, values: list[Any]) -> list[Any]:
        older = {id(owner_of(value)) for value in self._older if is_inexact(value)}
        return [v for v in values if is_inexact(v) and id(owner_of(v)) not in older]

    def callback(
        self,
        function: Any,
        extras: Args = (),
        keywords: Kwargs | None = None,
        varied: Sequence[int] = (0,),
    ) -> Callback:
        """`function`, differentiated in its inputs and in all that varies within its reach."""
        extras = self.items_of(extras)
        parameters = _tracked_within(self.memory, function, extras, keywords)
        return Callback(self.environment, function, extras, keywords, varied, parameters)

    def inner_callback(self, function: Any, extras: Args = ()) -> Callback:
        """`function`, differentiated in its input alone, for another callback to use."""
        return Callback(_with_reset(self.environment, None), function, self.items_of(extras))

    def items_of(self, values: Any) -> Args:
        """Those of an array are new objects, which must be followed."""
        return values if isinstance(values, tuple | list) else self.computed(tuple, values)

    def computed(self, function: Function, *args: Any) -> Any:
        """`function(*args)`, followed if it has to be. It must change nothing."""
        if reaches_tracked(self.memory, function, args):
            return self.memory.call(function, *args)
        return function(*args)

    def define(self, outputs: list[Any], inputs: list[Any], pull: Linear, push: Linear) -> None:
        define(self.memory, self.site, outputs, inputs, pull, push)

    def differentiated_as(self, value: Any, function: Function, *args: Any) -> Any:
        """A copy of `value` with the derivative of `function(*args)`, which has its entries.

        In reverse mode the function runs only if a cotangent arrives.
        """
        output, callback = fresh(value), self.callback(function, args, varied=())

        def pull(cotangents: list[Any]) -> list[Any]:
            again, pullback = callback.linearized()
            return pullback(as_cotangent(cotangents[0], as_numbers(again)))

        def push(tangents: list[Any]) -> list[Any]:
            tangent = callback.pushed((), tangents)[1]
            return [np.reshape(tangent, np.shape(output))[()]]

        self.define([output], callback.parameters, pull, push)
        return output

    def without_derivative(self, results: Any, what: str) -> None:
        """For what depends on the parameters in no known way."""
        self._distrust(self._new_floats(reachable(results, into_code=False)), what)

    def _distrust(self, values: list[Any], what: str) -> None:
        """A cotangent is refused, and a tangent is NaN."""
        memory, site = self.memory, self.site

        def pullback() -> None:
            for value in values:
                _refuse_unless_zero(memory.take_if_any(value), site, what)

        def pushforward() -> None:
            for value in values:
                memory.set(value, zeros_like(value) + math.nan)

        if values:
            memory.track(*values)
            memory.record(pullback, pushforward)

    def fields_without_derivative(self, result: Any, *names: str) -> None:
        for name in names:
            if name in result:
                self.without_derivative(result[name], f"its `{name}`")


def define(
    memory: Memory, site: Site, outputs: list[Any], inputs: list[Any], pull: Linear, push: Linear
) -> None:
    """Record a step from `inputs` to `outputs`, which must be new objects."""

    def pullback() -> None:
        found = [memory.take_if_any(output) for output in outputs]
        if all(d is None or is_surely_zero(d) for d in found):
            return
        pairs = zip(outputs, found, strict=True)
        with site:
            cotangents = pull([zeros_like(output) if d is None else d for output, d in pairs])
        for value, cotangent in zip(inputs, cotangents, strict=True):
            memory.add(value, cotangent)

    def pushforward() -> None:
        given = [memory.read(value) for value in inputs]
        with site:
            tangents = push(given)
        for output, tangent in zip(outputs, tangents, strict=True):
            memory.set(output, tangent)

    memory.track(*outputs)
    memory.record(pullback, pushforward)


def is_surely_zero(cotangent: Any) -> bool:
    """A zero that varies for an outer derivative still counts there."""
    return _is_zero(cotangent) and not varies(cotangent)


@bookkeeping
def _is_zero(cotangent: Any) -> bool:
    return not is_device_array(cotangent) and not np.count_nonzero(cotangent)


@bookkeeping
def _tracked_within(memory: Memory, *roots: Any) -> list[Any]:
    return [v for v in reachable(*roots) if type(v) not in _HOLDERS and _varies_in(memory, v)]


def _varies_in(memory: Memory, value: Any) -> bool:
    return is_inexact(value) and memory.is_tracked(value)


@bookkeeping
def _with_reset(environment: Environment, reset: Callable[[], None] | None) -> Environment:
    return dataclasses.replace(environment, reset=reset)


def _reset(state: State, written: list[tuple[Any, Any]]) -> None:
    state.restore()
    for array, before in written:
        array[...] = before


@bookkeeping
def _refuse_unless_zero(cotangent: Any, site: Site, what: str) -> None:
    if cotangent is not None and np.any(to_host(cotangent)):
        cause = f"{site.name} has no derivative for {what}"
        raise Refusal(cause, "Compute that again from the solution.", site.place)


@bookkeeping
def _bound(
    callee: Any, args: Args, kwargs: Kwargs, requests: Args
) -> tuple[SimpleNamespace, tuple[Args, Kwargs]]:
    """The arguments by name, and as they are to be passed. SciPy rejects a wrong call itself."""
    defaults, positional, rest = _parameters(callee)
    named = {name: value for name, value in kwargs.items() if name in defaults}
    given = SimpleNamespace(**{**defaults, **dict(zip(positional, args, strict=False)), **named})
    for parameter in rest:
        others = {name: value for name, value in kwargs.items() if name not in named}
        is_table = parameter.kind is parameter.VAR_KEYWORD
        setattr(given, parameter.name, others if is_table else tuple(args[len(positional) :]))
    changes = {name: new for ask in filter(None, requests) for name, new in ask(given).items()}
    changed = [changes.pop(name, arg) for name, arg in zip(positional, args, strict=False)]
    return given, ([*changed, *args[len(positional) :]], {**kwargs, **changes})


@functools.cache
def _parameters(callee: Any) -> tuple[dict[str, Any], list[str], list[inspect.Parameter]]:
    """The defaults by name, the positional names, and any `*args` or `**kwargs`."""
    every = list(inspect.signature(callee).parameters.values())
    rest = [p for p in every if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    # Older releases still take by position what they declare to be a keyword.
    last = inspect.Parameter.POSITIONAL_OR_KEYWORD if rest else inspect.Parameter.KEYWORD_ONLY
    positional = [p.name for p in every if p.kind <= last]
    return {p.name: p.default for p in every if p not in rest}, positional, rest
