"""Rules for calls that run as they were written, and get their derivative afterwards.

SciPy checks the arguments and computes the value. The rule then says what that value depends on.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.follow.python_calls import call_function
from s2sad_rules.runtime.unseen.foreign import call_unseen, only_constants, plainly
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import F, Function, bookkeeping, followed, pullback, pushforward

if TYPE_CHECKING:
    from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory


def differentiated_as(*names: str, when: Function | None = None) -> Callable[[F], F]:
    """Declare `def formula(result, <the parameters>)`, which returns the result with a derivative.

    It must deal with every float that the call made, by `with_slope` or by `unfollowed`. If
    `when(<the arguments>)` is false, the function's own source is followed instead.
    """

    def declare(formula: F) -> F:
        def follow(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
            if when and not plainly(when, args, kwargs):
                return call_function(memory, callee, args, kwargs)
            if constants := only_constants(memory, args, kwargs):
                return call_unseen(memory, callee, args, kwargs, constants)
            return memory.call(formula, plainly(callee, args, kwargs), *args, **kwargs)

        followed(*names)(follow)
        return formula

    return declare


def linked_by(*names: str, when: Function | None = None) -> Callable[[F], F]:
    """Like `differentiated_as`, for `def link(memory, result, <the parameters>)`.

    That is not compiled, but makes a step or two through `memory.call`. It suits a method that is
    called in loops, and that changes nothing.
    """

    def declare(link: F) -> F:
        def follow(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
            if when and not plainly(when, args, kwargs):
                return call_function(memory, callee, args, kwargs)
            return link(memory, plainly(callee, args, kwargs), *args, **kwargs)

        followed(*names)(follow)
        return link

    return declare


def as_operand(memory: Memory, value: Any) -> Array:
    """An array or a float, for whatever SciPy would turn into an array."""
    return value if type(value) in _OPERANDS else memory.call(np.asarray, value)


_OPERANDS = (np.ndarray, float, np.float64)


def unfollowed(value: Array, what: str, *sources: Array) -> Array:
    """A copy of a value that depends on the sources in a way for which there is no rule."""
    return 1 * value


@pullback(f"{__name__}.unfollowed", wrt="sources", varying=True, ignores=("value",))
def unfollowed_pullback(cotangent: Array, value: Array, what: str, *sources: Array) -> list[Array]:
    if np.any(cotangent != 0):
        raise Refusal(f"the result depends on {what}, for which there is no rule")
    return [np.zeros(np.shape(source)) for source in sources]


@pushforward(f"{__name__}.unfollowed")
def unfollowed_pushforward(tangents: Any, result: Array, *args: Any) -> Array:
    """Forward mode cannot tell whether it will be read."""
    return np.full_like(result, np.nan)


@bookkeeping
def require_agreement(value: Array, restated: Array, cause: str, remedy: str) -> None:
    """Refuse if a formula has not found what SciPy did, which then solved another problem."""
    if np.max(np.abs(value - restated), initial=0) > 1e-7 * np.max(np.abs(value), initial=0):
        raise Refusal(cause, remedy)
