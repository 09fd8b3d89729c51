"""The function that a solver was given, differentiated at any point that a derivative asks for.

Its parameters are the differentiated values that it can reach, by whatever way. Each evaluation
has a memory of its own, in which those are tracked, so it leaves nothing on the caller's tape.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import MethodType
from typing import Any, TypeVar

import numpy as np

from s2sad_rules.arrays.cotangents import project, zeros_like
from s2sad_rules.arrays.namespaces import Array, field_of, is_array, namespace
from s2sad_rules.runtime.follow import dispatch
from s2sad_rules.runtime.follow.hooks import gaps_in, python_method
from s2sad_rules.runtime.follow.python_calls import call_function
from s2sad_rules.runtime.memory.comparisons import Comparisons
from s2sad_rules.runtime.memory.leaks import Leaks
from s2sad_rules.runtime.memory.memory import (
    FEWEST_AT_ONCE,
    Args,
    Compiler,
    Convention,
    Kwargs,
    Memory,
    Sweep,
    seeded_parts,
)
from s2sad_rules.runtime.memory.tangent_memory import TangentMemory
from s2sad_rules.runtime.unseen.reach import Unsearched
from s2sad_rules.solvers.nesting import is_followed
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Function, bookkeeping

M = TypeVar("M", bound=Memory)
# From the cotangent of a value to those of the varied inputs, followed by the parameters'.
Pull = Callable[[Any], list[Any]]
Linearized = tuple[Any, Pull]


@dataclass(frozen=True)
class Environment(Unsearched):
    """What the evaluations take over from the derivative call that they serve."""

    compiler: Compiler | None
    place: Any
    leaks: Leaks
    comparisons: Comparisons
    reset: Callable[[], None] | None = None  # for a callback that keeps results between calls


@dataclass(frozen=True)
class _Compiled:
    function: Function
    convention: Convention
    before: Args  # the emitted function's arguments on either side of the point
    after: Args
    receivers: list[int]  # for each cotangent that it returns, whose that is
    in_memory: list[int]  # whose cotangents it may leave in memory
    # Set if it needs no memory at all: from the cotangents that it returns to everyone's.
    arranged: Callable[[Args], list[Any]] | None


class Callback:
    """`function(*point, *extras, **keywords)`, where the inputs at `varied` in the point vary.

    All points must have the same types and shapes. A list of numbers counts as a result too.
    """

    @bookkeeping
    def __init__(
        self,
        environment: Environment,
        function: Any,
        extras: Args = (),
        keywords: Kwargs | None = None,
        varied: Sequence[int] = (0,),
        parameters: Sequence[Any] = (),
    ) -> None:
        self.environment, self.varied, self.parameters = environment, varied, list(parameters)
        self._function, self._leading, self._keywords = _unwrapped(function, (), keywords or {})
        self._extras = tuple(extras)
        self._versions: dict[bool, _Compiled | None] = {}  # for forward mode, and for reverse
        self._spare_attempts = 1  # a batch may fail at only some points

    def __call__(self, *point: Any) -> Any:
        return self._function(*self._leading, *self._own(point), *self._extras, **self._keywords)

    def for_own_points(self) -> Function:
        """A quicker way to call it, at points that it may keep or write to."""
        function = functools.partial(self._function, *self._leading, **self._keywords)
        extras = self._extras
        return self if self.environment.reset else lambda *point: function(*point, *extras)

    def linearized(self, *point: Any) -> Linearized:
        """The value, and a pullback that serves until an evaluation at another point."""
        own, version = self._own(point), self._versions.get(False)
        if version and (arranged := version.arranged):
            value, pullback = version.function(*version.before, *own, *version.after)
            return value, lambda cotangent: arranged(pullback(cotangent))
        memory, leaves = self._new_memory(Memory, own)
        version = self._version(memory, own)
        if version is not None and not version.convention.is_recorded:
            direct = _DirectEvaluation(memory, leaves, version, own)
            if _is_numeric(direct.value):
                return direct.value, direct.pull
            self._versions[False] = None  # the conversion to an array must be followed too
            return self.linearized(*point)
        memory.mark()
        evaluation = _Evaluation(memory, leaves, self._followed(memory, version, own))
        return evaluation.value, evaluation.pull

    def pulled_at_once(self, stacks: Sequence[Array], seeds: Array) -> list[Array] | None:
        """The values, then the cotangents of each leaf, by point and seed. None if it takes a loop.

        `stacks` has each input's value at all the points.
        """
        if len(stacks[0]) * len(seeds) < FEWEST_AT_ONCE or self._spare_attempts < 0:
            return None
        if is_followed() or self.environment.reset:
            return None
        if False not in self._versions:
            own = self._own([stack[0] if stack.ndim > 1 else stack[0].item() for stack in stacks])
            self._version(self._new_memory(Memory, own)[0], own)
        version, compiler = self._versions[False], self.environment.compiler
        if not (version and compiler) or version.convention.is_recorded:
            return None
        by_place = dict(enumerate(stacks, len(version.before)))
        args = [*version.before, *stacks, *version.after]
        varied = [len(version.before) + position for position in self.varied]
        found = compiler.pulled_at_once(
            Sweep(
                version.function, version.convention, args, by_place, varied, self.parameters, seeds
            )
        )
        self._spare_attempts += 1 if found else -1
        return found

    def pushed(self, point: Args, tangents: Args) -> tuple[Any, Any]:
        """The value and its tangent, given the varied inputs' followed by the parameters'."""
        own = self._own(point)
        memory, leaves = self._new_memory(TangentMemory, own)
        for leaf, tangent in zip(leaves, tangents, strict=True):
            memory.set(leaf, tangent)
        value = self._followed(memory, self._version(memory, own), own)
        return value, memory[value]

    @bookkeeping
    def emitted(self, x: Array, is_forward: bool = False) -> Function | None:
        """For one input, the emitted function, if that needs no memory. Analysis can read it."""
        kind = TangentMemory if is_forward else Memory
        own = self._own([x])
        version = self._version(self._new_memory(kind, own)[0], own)
        return version.function if version and version.arranged is list else None

    @bookkeeping
    def memory_after(self, kind: type[M], point: Args) -> M:
        """Run it in a memory of this kind, for what that notes."""
        own = self._own(point)
        memory = self._new_memory(kind, own)[0]
        self._followed(memory, None, own)
        return memory

    def _own(self, point: Args) -> list[Any]:
        """A point that the function may write to, and whose scalars are no other value's."""
        if self.environment.reset:
            self.environment.reset()
        return [value.copy() if is_array(value) else 1 * value for value in point]

    def _followed(self, memory: Memory, version: _Compiled | None, point: Args) -> Any:
        if version is None:
            given = [*self._leading, *point, *self._extras]
            value = memory.call(self._function, *given, **self._keywords)
        else:
            given = [*version.before, *point, *version.after]
            value = memory.run(version.function, version.convention, given)
        if not _is_numeric(value):
            value = memory.call(np.asarray, value)
        _raise_what_was_swallowed(memory)
        return value

    @bookkeeping
    def _new_memory(self, kind: type[M], point: Args) -> tuple[M, list[Any]]:
        memory = kind(dispatch.route, self.environment.compiler, self.environment.place)
        memory.leaks, memory.comparisons = self.environment.leaks, self.environment.comparisons
        leaves = [point[position] for position in self.varied] + self.parameters
        memory.track(*leaves)
        return memory, leaves

    @bookkeeping
    def _version(self, memory: Memory, point: Args) -> _Compiled | None:
        """It is looked up once: a callback that keeps numbers is reset before each evaluation."""
        if memory.is_forward not in self._versions:
            self._versions[memory.is_forward] = self._looked_up(memory, point)
        return self._versions[memory.is_forward]

    def _looked_up(self, memory: Memory, point: Args) -> _Compiled | None:
        if not memory.compiler or dispatch.route(self._function) is not call_function:
            return None
        start, end = len(self._leading), len(self._leading) + len(point)
        if end > self._function.__code__.co_argcount or memory.place:
            return None
        given = [*self._leading, *point, *self._extras]
        try:
            function, convention, args = memory.compiler(
                memory, self._function, given, self._keywords
            )
        except Refusal:  # the run time has other ways, or says why it has none
            return None
        memory.comparisons.note_call(convention.comparisons, function, args)
        leaves = [point[position] for position in self.varied] + self.parameters
        places = {id(leaf): place for place, leaf in enumerate(leaves)}
        receivers = [places[id(args[position])] for position in convention.returns]
        # An input is reached one way only, but a parameter may be in a closure as well.
        others = [i for i in range(len(leaves)) if i >= len(self.varied) or i not in receivers]
        arranged = None
        if convention.seeds == (None,) and not convention.takes_memory:
            arranged = _arrangement(receivers, leaves)
        return _Compiled(
            function, convention, args[:start], args[end:], receivers, others, arranged
        )


def _arrangement(receivers: list[int], leaves: list[Any]) -> Callable[[Args], list[Any]] | None:
    if receivers == list(range(len(leaves))):
        return list
    if len(set(receivers)) < len(receivers):  # one value is passed twice
        return None
    unused = [place for place in range(len(leaves)) if place not in receivers]
    zeros, order = [zeros_like(leaves[place]) for place in unused], np.argsort(receivers + unused)
    return functools.partial(_in_order, order.tolist(), tuple(zeros))


def _in_order(order: list[int], zeros: Args, returned: Args) -> list[Any]:
    found = (*returned, *zeros)
    return [found[position] for position in order]


class _Evaluation:
    """One run whose steps are recorded in its memory."""

    def __init__(self, memory: Memory, leaves: list[Any], value: Any) -> None:
        self._memory, self._leaves, self.value = memory, leaves, value

    @bookkeeping
    def __del__(self) -> None:
        if self._memory.position()[0]:  # only records refer back to it
            self._memory.release()

    def pull(self, cotangent: Any) -> list[Any]:
        memory = self._memory
        memory.add(self.value, cotangent)
        memory.unwind()
        found = [memory.take(leaf) for leaf in self._leaves]
        memory.rewind()
        return found


class _DirectEvaluation(_Evaluation):
    """One run of an explicit version. What its pullback returns need not pass through memory."""

    def __init__(self, memory: Memory, leaves: list[Any], version: _Compiled, point: Args) -> None:
        self._memory, self._leaves, self._version = memory, leaves, version
        convention = version.convention
        first = [memory] if convention.takes_memory else []
        self.value, self._pullback = version.function(
            *first, *version.before, *point, *version.after
        )
        _raise_what_was_swallowed(memory)
        self._is_seeded_whole = convention.seeds == (None,)
        if not self._is_seeded_whole:
            self._parts = seeded_parts(self.value, convention)
            memory.track(*self._parts)

    def pull(self, cotangent: Any) -> list[Any]:
        memory, leaves, version = self._memory, self._leaves, self._version
        if self._is_seeded_whole:
            returned = self._pullback(cotangent)
        else:
            memory.add(self.value, cotangent)
            returned = self._pullback(*[memory.take(part) for part in self._parts])
        found = [None] * len(leaves)
        for place in version.in_memory:
            found[place] = memory.take(leaves[place])
        for place, part in zip(version.receivers, returned, strict=True):
            found[place] = part if found[place] is None else found[place] + part
        memory.rewind()
        return found


@bookkeeping
def _raise_what_was_swallowed(memory: Memory) -> None:
    if failure := memory.failure or memory.unrecorded_effects:
        raise failure


@bookkeeping
def _is_numeric(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_numeric, value))
    return field_of(value) is not None


def _unwrapped(function: Any, leading: Args, keywords: Kwargs) -> tuple[Any, Args, Kwargs]:
    """The function behind a method, a `partial` or a callable object, and what those pass it."""
    if registry.override_of(function) or registry.name_of(function):
        return function, leading, keywords
    if type(function) is MethodType:
        return _unwrapped(function.__func__, (function.__self__, *leading), keywords)
    if type(function) is functools.partial and not gaps_in(function):
        more = {**function.keywords, **keywords}
        return _unwrapped(function.func, (*function.args, *leading), more)
    if not isinstance(function, type) and (method := python_method(function, "__call__")):
        return _unwrapped(method, (function, *leading), keywords)
    return function, leading, keywords


def as_numbers(value: Any) -> Any:
    """A callback's result or its tangent, with a list made an array."""
    return value if is_array(value) else np.asarray(value)


def as_cotangent(cotangent: Any, value: Any) -> Any:
    """A cotangent with as many entries as `value`, an array, in the form of that."""
    shaped = project(namespace(cotangent).reshape(cotangent, value.shape), value)
    return shaped if value.ndim else shaped[()]
