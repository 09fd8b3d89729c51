"""Checkpoints: keep a call's inputs, drop what it saved, and run it again for its pullback."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from s2sad_rules.arrays.namespaces import Array, is_array, is_device_array, is_inexact
from s2sad_rules.runtime.follow.caching import CACHED
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import writable_arrays
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.runtime.unseen.state import State
from s2sad_rules.table.errors import Place, Refusal, current_place
from s2sad_rules.table.forms import Function, bookkeeping, followed

F = TypeVar("F", bound=Function)
T = TypeVar("T")


@bookkeeping
def checkpoint(f: F) -> F:
    """`f`, except that a derivative keeps only its inputs, and runs it again in the pullback.

    Its writes and its random draws on the host are replayed. If it advances an iterator, or the
    second run gives other results, the derivative is refused. Printing and the like happen twice.
    """

    @functools.wraps(f)
    def checkpointed_call(*args: Any, **kwargs: Any) -> Any:
        return call_checkpointed(f, *args, **kwargs)

    return checkpointed_call  # type: ignore[return-value]


def call_checkpointed(f: Function, /, *args: Any, **kwargs: Any) -> Any:
    return f(*args, **kwargs)


@followed(f"{__name__}.call_checkpointed")
def _follow_call(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    if memory.is_forward:
        return memory.call(*args, **kwargs)
    value, pullback = recomputed(_stepped, memory, args, kwargs)
    memory.record(pullback)
    return value


def _stepped(memory: Memory, args: Args, kwargs: Kwargs) -> tuple[Any, Callable[[], None]]:
    return memory.call(*args, **kwargs), memory.unwind


def checkpointed(steps: Iterable[T]) -> Sequence[T]:
    """In `for t in checkpointed(range(T))`, a derivative keeps about `2 * sqrt(T)` passes' values.

    The loop is cut into segments, and each is treated as `checkpoint` treats a function. Unless
    `steps` is a range, a tuple or an array, all its items are taken before the first pass.
    """
    return steps if _is_sliced(steps) else list(steps)  # type: ignore[return-value]


@bookkeeping
def _is_sliced(steps: Any) -> bool:
    return isinstance(steps, range | tuple) or is_array(steps)


@followed("s2sad_rules.checkpointed")
def _follow_uncut_loop(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """The compiler removes this call from each loop that it cuts."""
    if not (memory.is_forward or memory.is_watched):
        _warn_uncut()
    (steps,) = [*args, *kwargs.values()]
    return steps if _is_sliced(steps) else memory.call(list, steps)


@bookkeeping
def _warn_uncut() -> None:
    place = current_place() or Place("<unknown>", 0, "")
    warnings.warn_explicit(
        "this loop is not checkpointed, so it keeps every pass. "
        "Write `for ... in checkpointed(...)`, in a function with no `try` or `yield`, "
        "around a body with no closure or rebound global",
        RuntimeWarning,
        place.file,
        place.line,
    )


def recomputed(function: Function, *args: Any) -> tuple[Any, Function]:
    """`function(*args)`, which gives a value and a pullback, with a pullback that holds nothing."""
    memory = args[0] if isinstance(args[0], Memory) else None
    start, place = State(function, args), current_place()
    position = memory.position() if memory else None
    value = _run(memory, function, args)[0]
    _check_replayable(start, place)
    made = _made_since(start, value)
    written = []
    if memory and position:
        written = memory.condense(position, writable_arrays(start.objects), [*start.objects, *made])

    def run_again(cotangents: Any, adjoints: list[Any], results: list[Array]) -> Any:
        if memory:
            memory.mark()  # where the pullback of a call that was followed at run time ends
        again, pullback = _run(memory, function, args)
        remade = _made_since(start, again)
        _check_same(results, [*remade, *written], place)
        for recomputed_value, adjoint in zip(remade, adjoints, strict=False):
            if memory and adjoint is not None:
                memory.add(recomputed_value, adjoint)
        return pullback(*cotangents)

    def pullback(*cotangents: Any) -> Any:
        adjoints = [memory.take_if_any(old) for old in made] if memory else []
        results = _copies([*made, *written])
        come_back = start.revisit()
        try:
            if not memory:
                return run_again(cotangents, adjoints, results)
            for _ in written:
                memory.undo()
            return memory.aside(run_again, cotangents, adjoints, results)
        finally:
            come_back()

    return value, pullback


def _run(memory: Memory | None, function: Function, args: Args) -> Any:
    """Differentiated results that it leaves in an `lru_cache` would outlive their records."""
    if not memory:
        return function(*args)
    caches, memory.caches = memory.caches, {}
    try:
        return function(*args)
    finally:
        memory.caches = caches


@bookkeeping
def _check_replayable(start: State, place: Place | None) -> None:
    if source := start.spent():
        raise Refusal(
            f"checkpointed code takes values that cannot be taken again, from {source}",
            "Take them beforehand and pass them in, or draw from a NumPy Generator.",
            place,
        )


@bookkeeping
def _made_since(start: State, value: Any) -> list[Array]:
    """The floats that a call made and left within reach, in an order that a second call repeats."""
    found = reachable(value, *start.roots)
    cached = reachable(*[v for v in found if type(v) is CACHED], into_code=False)  # made only once
    old = set(map(id, [*start.objects, *cached]))
    return [v for v in found if id(v) not in old and is_inexact(v)]


@bookkeeping
def _copies(arrays: list[Array]) -> list[Array]:
    return [array.copy() if isinstance(array, np.ndarray) else array for array in arrays]


@bookkeeping
def _check_same(first: list[Array], second: list[Array], place: Place | None) -> None:
    """Asking a device would wait for it, so its arrays are trusted."""
    pairs = [(a, b) for a, b in zip(first, second, strict=False) if not is_device_array(a)]
    if len(first) != len(second) or not all(
        np.array_equal(*pair, equal_nan=True) for pair in pairs
    ):
        raise Refusal(
            "checkpointed code gave other results when it ran again",
            "Read no file or clock in it, and leave no part of an `np.empty` array unwritten.",
            place,
        )
