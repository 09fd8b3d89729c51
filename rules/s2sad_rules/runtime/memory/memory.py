"""The one object that emitted code carries through a derivative call."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from s2sad_rules.arrays.cotangents import zeros_like
from s2sad_rules.runtime.memory.comparisons import Comparison, Comparisons
from s2sad_rules.runtime.memory.leaks import Leaks
from s2sad_rules.runtime.memory.tape import Tape
from s2sad_rules.runtime.memory.transfers import Transfers
from s2sad_rules.table.errors import Refusal, UnsupportedError, is_own_failure
from s2sad_rules.table.forms import Function, bookkeeping

Args = Sequence[Any]
Kwargs = Mapping[str, Any]
Handler = Callable[["Memory", Any, Args, Kwargs], Any]

FEWEST_AT_ONCE = 8  # pullbacks; a batch of fewer takes longer than a loop


@dataclass(frozen=True)
class Convention:
    """How to call an emitted function. All of its parameters are positional."""

    takes_memory: bool
    # The parts of the result whose cotangents the pullback takes: None for the whole, or a
    # position in a tuple. Other parts have their adjoints in memory.
    seeds: tuple[int | None, ...] = ()
    # The parameters whose cotangents the pullback returns. Others get theirs through memory.
    returns: tuple[int, ...] = ()
    is_recorded: bool = False  # it records its own pullbacks and returns the value alone
    # It changes nothing outside, reads only what its source names, and has no draw or checkpoint.
    is_closed: bool = False
    comparisons: tuple[Comparison, ...] = ()  # those that may hide a slope
    # It is in forward mode, and takes and gives the tangent of a container as one like it.
    nests_tangents: bool = False


@dataclass(frozen=True)
class Sweep:
    """An emitted function, to be pulled back at each of some points from each of some seeds."""

    function: Function
    convention: Convention
    args: Args
    stacks: Mapping[int, Any]  # for some positions in `args`, the value at each point
    varied: Sequence[int]  # which of those are leaves
    parameters: Args  # the other leaves
    seeds: Any  # cotangents of the result, along a first axis


class Compiler(Protocol):
    @property
    def picks_sides(self) -> bool:
        """Does a tangent choose the side of each kink, as a second derivative needs?"""

    def __call__(
        self, memory: Memory, function: Any, args: Args, kwargs: Kwargs
    ) -> tuple[Function, Convention, Args]:
        """The emitted version of a Python function for these arguments, and them by position."""

    def for_repeated_pullbacks(self) -> Compiler:
        """The same, for a caller that runs each pullback more than once."""

    def pulled_at_once(self, sweep: Sweep) -> list[Any] | None:
        """The values, then each leaf's cotangents, by point and seed; None if it takes a loop."""


class Memory(Tape):
    is_forward = False
    is_watched = False  # every step must pass through here, to be checked

    @bookkeeping
    def __init__(
        self, route: Callable[[Any], Handler], compiler: Compiler | None, place: Any = None
    ) -> None:
        super().__init__()
        self.route = route
        self.roots: list[Any] = []  # the callee and its arguments
        self.place = place  # the device of the call's arrays, if they are not on the host
        self.transfers = Transfers() if place else None
        self.compiler = compiler
        self.leaks, self.comparisons = Leaks(), Comparisons()
        self.caches: dict[Any, dict[Any, Any]] = {}  # each `lru_cache`'s differentiated calls
        self.attempts = 0  # how many running calls may have their exceptions caught
        self.failure: BaseException | None = None  # raised at the end if something swallowed it
        # Set when a function with side effects raises, and raised if the exception is caught.
        self.unrecorded_effects: Refusal | None = None
        self.is_open = True

    def call(self, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Call anything, and record whatever its derivative needs."""
        if not self.is_open:  # a generator or iterator has outlived the derivative call
            return callee(*args, **kwargs)
        try:
            return self.route(callee)(self, callee, args, kwargs)
        except (Refusal, UnsupportedError) as refusal:
            self.failure = self.failure or refusal
            raise
        except Exception as error:
            if not is_own_failure(error):
                raise
            self.failure = self.failure or error
            raise Refusal(f"s2sad itself raised {error!r}") from error  # past the user's handlers

    def step(self, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        """`call`, as one step of an explicit function, which its pullback will `unwind`."""
        self.mark()
        return self.call(callee, *args, **kwargs)

    def step_method(self, owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return self.call(self.step(getattr, owner, name), *args, **kwargs)

    def attempt(self, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        """`call`, where an exception may be caught, so the work before it must stay recorded."""
        self.attempts += 1
        try:
            return self.call(callee, *args, **kwargs)
        finally:
            self.attempts -= 1

    @bookkeeping
    def before_attempt(self) -> tuple[int, int, Refusal | None]:
        """What `abandon` needs, should the block that starts here raise."""
        return len(self._records), len(self.writes), self.unrecorded_effects

    @bookkeeping
    def abandon(self, start: tuple[int, int, Refusal | None], is_unread: bool = False) -> int:
        """Drop the steps of a block that has raised, and count the writes that it leaves."""
        records, logged, self.unrecorded_effects = start
        del self._records[records:]
        error = None if is_unread else sys.exception()
        if error and self.holds_tracked([*error.args, *vars(error).values()]):
            cause = "a differentiated value is carried out of a `try` block by its exception"
            raise Refusal(cause, "Return it, or store it in a variable.")
        return len(self.writes) - logged

    def undo_many(self, count: int) -> None:
        for _ in range(count):
            self.undo()

    @bookkeeping
    def release(self) -> None:
        """Let go of every value now. Records refer back to this object, which would else keep
        them until the cycle collector runs, or for as long as a stored closure or generator does.
        """
        Tape.__init__(self)
        self.roots, self.failure, self.unrecorded_effects = [], None, None
        self.leaks, self.comparisons, self.caches = Leaks(), Comparisons(), {}

    def run(self, function: Function, convention: Convention, args: Args) -> Any:
        """Call an emitted function and record its pullback."""
        if convention.is_recorded:
            return function(self, *args)
        if convention.comparisons:
            self.comparisons.note_call(convention.comparisons, function, args)
        try:
            value, pullback = function(self, *args) if convention.takes_memory else function(*args)
        except Exception:
            if convention.takes_memory:
                cause = "an exception was caught after the function that raised it had side effects"
                self.unrecorded_effects = self.unrecorded_effects or Refusal(cause)
            raise
        if not (convention.seeds or convention.takes_memory):
            return value
        outputs = seeded_parts(value, convention)
        self.track(*outputs)

        def run_pullback() -> None:
            cotangents, is_needed = [], convention.takes_memory
            for output in outputs:
                found = self.take_if_any(output)
                is_needed = is_needed or found is not None
                cotangents.append(found)
            if not is_needed:
                return
            for position, output in enumerate(outputs):
                if cotangents[position] is None:
                    cotangents[position] = zeros_like(output)
            for position, cotangent in zip(convention.returns, pullback(*cotangents), strict=True):
                self.add(args[position], cotangent)

        self.record(run_pullback)
        return value


@bookkeeping
def seeded_parts(value: Any, convention: Convention) -> list[Any]:
    seeds = convention.seeds
    return [value] if seeds == (None,) else [value if at is None else value[at] for at in seeds]
