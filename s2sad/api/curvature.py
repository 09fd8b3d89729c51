"""The derivative of a gradient along a direction, by whichever nesting of the modes is quicker."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from s2sad.api.gradients import FORWARD, Gradient
from s2sad.api.nesting import SLOPE_OF_A_LOSS, is_plain_code
from s2sad.driver.entry import Argnums, Entry
from s2sad.driver.pipeline import Options
from s2sad.driver.whole_entry import WholeEntry
from s2sad_rules.runtime.boundary import forward, knife_edges, results, reverse
from s2sad_rules.runtime.boundary.calls import Call
from s2sad_rules.solvers.nesting import is_followed
from s2sad_rules.table.forms import Function, bookkeeping


def of_slope(jit: bool) -> Options:
    """The options for forward-mode code that is pulled back once, from its slope."""
    return Options(jit, is_single_use=True, is_entry=True, seeded=(1,))


class SidedGradient(Gradient):
    """A gradient to differentiate in forward mode, whose tangent then picks the side of a kink."""

    def __init__(
        self, function: Function, argnums: Argnums, jit: bool, has_aux: bool = False
    ) -> None:
        super().__init__(function, argnums, has_aux=has_aux, jit=jit, with_value=False)
        self._entry = WholeEntry(function, argnums, replace(self._entry.options, picks_sides=True))
        self._slope = None


class Curvature:
    """Forward mode emits plain code, with no closure or tape, unless it needs memory.

    Its gradient is then as explicit as any function's. Otherwise forward mode runs over the
    gradient, which keeps no more than that does.
    """

    def __init__(self, function: Function, argnum: int | str, jit: bool) -> None:
        self._forward = Entry(function, argnum, SLOPE_OF_A_LOSS)
        self._over_gradient = Entry(SidedGradient(function, argnum, jit=False), argnum, FORWARD)
        self._options = of_slope(jit)
        self._slope: WholeEntry | None = None

    def along(self, direction: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if call := self.explicit_call(args, kwargs):
            return self.explicitly(call, direction)[1]
        return forward.value_and_tangent(self._over_gradient.prepare(args, kwargs), [direction])[1]

    def explicit_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
        call = self._forward.prepare(args, kwargs)
        return call if is_plain_code(call) else None

    def explicitly(self, call: Call, direction: Any) -> tuple[Any, Any]:
        """The function's value, and its Hessian times the direction."""
        floats = [seed.cotangent for seed in results.directions_for(call.chosen(), [direction])]
        slope, args = self.slope_of(call), (*call.args, *forward.tangent_arguments(call, floats))
        knife_edges.note_arguments(call)
        whole = slope.options.jit and not is_followed() and slope.whole_gradients(args, {})
        found, gradients = whole or _by_emitted_code(slope, args)
        knife_edges.check_tangents(call, [direction], found[1])
        return results.checked_loss(found[0], has_aux=False), gradients[0]

    @bookkeeping
    def slope_of(self, call: Call) -> WholeEntry:
        """For the gradient of the slope that a call's forward-mode code gives."""
        assert call.emitted
        slope, function = self._slope, call.emitted[0]
        if not slope or slope.callee is not function or slope.chosen != (call.slots[0],):
            slope = self._slope = WholeEntry(function, call.slots[0], self._options)
        return slope


def _by_emitted_code(slope: Entry, args: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    call = slope.prepare(args, {})
    call.is_users = False
    return reverse.value_and_gradients(call, has_aux=True, part=1)
