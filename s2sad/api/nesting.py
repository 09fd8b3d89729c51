"""A gradient that is called inside reverse mode, as one step of that.

The cotangent of a gradient, dotted with it, is the function's slope along that cotangent. So the
pullback is the gradient of forward-mode code, and as explicit as a first derivative.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from s2sad.driver.pipeline import Options
from s2sad.driver.shortcut import is_direct
from s2sad_rules.runtime.boundary import forward, results
from s2sad_rules.runtime.boundary.calls import Call
from s2sad_rules.runtime.boundary.identity import fresh
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.solvers.callbacks import Callback
from s2sad_rules.solvers.solves import Solve
from s2sad_rules.table.forms import bookkeeping

SLOPE_OF_A_LOSS = Options(is_single_use=True, is_entry=True, is_forward_mode=True, picks_sides=True)


@bookkeeping
def is_plain_code(call: Call) -> bool:
    return bool(call.emitted and is_direct(call) and call.emitted[1].is_closed)


def as_one_step(
    memory: Memory, slope: Call, compute: Callable[[], tuple[Any, Any]]
) -> tuple[Any, Any]:
    """`compute` gives the value and the gradients of the call whose plain code is in `slope`."""
    assert slope.emitted
    function, solve = slope.emitted[0], Solve(memory, slope.callee)
    solve.begin(slope.callee, slope.args)
    parameters = solve.callback(slope.callee, slope.args).parameters
    value, gradients = compute()
    if not parameters:
        return value, gradients
    value, gradients = trees.mapped(fresh, (value, gradients), deep=True)
    memory.comparisons.is_muted = True  # those of rules would show too

    def pull(cotangents: list[Any]) -> list[Any]:
        d_value, *directions = cotangents
        args = (*slope.args, *forward.tangent_arguments(slope, directions))
        callback = Callback(solve.environment, function, args, None, (), parameters)
        (_, rise), pullback = callback.linearized()
        return pullback((d_value, results.one_like(rise)))

    solve.define([value, *trees.floats(gradients, deep=True)], parameters, pull, _never_pushed)
    return value, gradients


def _never_pushed(tangents: list[Any]) -> list[Any]:
    raise AssertionError("forward mode follows the gradient's own code")
