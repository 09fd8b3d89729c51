"""The derivative of a gradient along a direction, by whichever nesting of the modes is quicker."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from s2sad.api.gradients import FORWARD, Gradient
from s2sad.api.nesting import SLOPE_OF_A_LOSS, is_plain_code
from s2sad.driver.entry import Argnums, Entry
from s2sad.driver.pipeline import Options
from s2sad_rules.runtime.boundary import forward, knife_edges, results, reverse
from s2sad_rules.runtime.boundary.calls import Call
from s2sad_rules.table.forms import Function


class SidedGradient(Gradient):
    """A gradient to differentiate in forward mode, whose tangent then picks the side of a kink."""

    def __init__(
        self, function: Function, argnums: Argnums, jit: bool, has_aux: bool = False
    ) -> None:
        super().__init__(function, argnums, has_aux=has_aux, jit=jit, with_value=False)
        self._entry = Entry(function, argnums, replace(self._entry.options, picks_sides=True))
        self._slope = None


class Curvature:
    """Forward mode emits plain code, with no closure or tape, unless it needs memory.

    Its gradient is then as explicit as any function's. Otherwise forward mode runs over the
    gradient, which keeps no more than that does.
    """

    def __init__(self, function: Function, argnum: int | str, jit: bool) -> None:
        self._forward = Entry(function, argnum, SLOPE_OF_A_LOSS)
        self._over_gradient = Entry(SidedGradient(function, argnum, jit=False), argnum, FORWARD)
        self._options = Options(jit, is_single_use=True, is_entry=True, seeded=(1,))

    def along(self, direction: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if call := self.explicit_call(args, kwargs):
            return self.explicitly(call, direction)[1]
        return forward.value_and_tangent(self._over_gradient.prepare(args, kwargs), [direction])[1]

    def explicit_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
        call = self._forward.prepare(args, kwargs)
        return call if is_plain_code(call) else None

    def explicitly(self, call: Call, direction: Any) -> tuple[Any, Any]:
        """The function's value, and its Hessian times the direction."""
        assert call.emitted
        floats = [seed.cotangent for seed in results.directions_for(call.chosen(), [direction])]
        slope = Entry(call.emitted[0], call.slots[0], self._options)
        outer = slope.prepare((*call.args, *forward.tangent_arguments(call, floats)), {})
        outer.is_users = False
        knife_edges.note_arguments(call)
        found, gradients = reverse.value_and_gradients(outer, has_aux=True, part=1)
        knife_edges.check_tangents(call, [direction], found[1])
        return results.checked_loss(found[0], has_aux=False), gradients[0]
