"""The solution of `y' = f(t, y, p)`, as a function of time, of its start and of the parameters."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.arrays.tangents import scaled
from s2sad_rules.families.scipy.solvers.flows import Flow
from s2sad_rules.families.scipy.solvers.rates import Rate
from s2sad_rules.families.scipy.solvers.stepping import Stepping
from s2sad_rules.runtime.boundary.identity import fresh
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.solvers.solves import Solve, define
from s2sad_rules.table.forms import bookkeeping


class Trajectory:
    """All that it gives depends on `handle`, an array that stands for its start and parameters.

    So another callback can use it, as one more parameter.
    """

    def __init__(
        self,
        solve: Solve,
        rate: Rate,
        span: tuple[Any, float],
        start: Array,
        asked: Stepping,
        path: Any = None,
    ) -> None:
        self.rate, self._site, self._start_shape = rate, solve.site, start.shape
        self._span, self._start = (float(span[0]), span[1]), rate.packed_rows(1.0 * start[None])[0]
        is_moving = solve.memory.holds_tracked([span[0], start])
        self._moving_states = rate.state.size if is_moving else 0
        self.handle = _zeros(self._moving_states + rate.parameters.size)
        self._flow = Flow(solve.site, rate, self._span, self._start, is_moving, asked, path)
        inputs = [span[0], start] * is_moving + rate.callback.parameters
        solve.define([self.handle], inputs, self._pull_handle, self._push_handle)

    def _pull_handle(self, cotangents: list[Any]) -> list[Any]:
        count, rate = self._moving_states, self.rate
        found = rate.parameters.unpack(cotangents[0][count:])
        if not count:
            return found
        d_start = cotangents[0][:count]
        d_time = -np.sum(scaled(d_start, rate(self._span[0], self._start)))
        return [d_time, rate.unpacked_rows(d_start[None]).reshape(self._start_shape), *found]

    def _push_handle(self, tangents: list[Any]) -> list[Any]:
        rate = self.rate
        if not self._moving_states:
            return [rate.parameters.pack(tangents)]
        delay = scaled(tangents[0], rate(self._span[0], self._start))
        d_start = rate.packed_rows(tangents[1][None])[0] - delay
        return [np.concatenate([d_start, rate.parameters.pack(tangents[2:])])]

    def states_at(self, memory: Memory, times: Any, states: Array, time_axis: int) -> Array:
        """A copy of `states`, which the solver has found for `times`, with their derivative."""
        output, rate, shape = fresh(states), self.rate, np.shape(times)
        places = np.ravel(1.0 * np.asarray(times))
        if not output.size:
            return output

        def as_rows(given: Array) -> Array:
            by_time = given.T if time_axis else given
            return rate.packed_rows(np.reshape(by_time, (len(places), -1)))

        rows = as_rows(fresh(states))
        wants_handle = memory.is_tracked(self.handle) and self.handle.size > 0
        wants_times = memory.is_tracked(times)

        def rates() -> Array:
            return np.array([rate(t, y) for t, y in zip(places, rows, strict=True)])

        def pull(cotangents: list[Any]) -> list[Any]:
            weights, found = as_rows(cotangents[0]), []
            if wants_handle:
                found.append(self._flow.pulled(places, rows, weights))
            if wants_times:
                found.append(np.reshape(np.sum(scaled(weights, rates()), axis=1), shape)[()])
            return found

        def push(tangents: list[Any]) -> list[Any]:
            total = np.zeros(rows.shape)
            if wants_handle:
                total = self._flow.pushed(places, rows, tangents[0])
            if wants_times:
                total = total + scaled(np.reshape(tangents[-1], (-1, 1)), rates())
            by_time = rate.unpacked_rows(total)
            return [np.reshape(by_time.T if time_axis else by_time, output.shape)]

        inputs = [self.handle] * wants_handle + [times] * wants_times
        define(memory, self._site, [output], inputs, pull, push)
        return output

    def prepare_for_many_calls(self) -> None:
        """What is solved inside another callback is forgotten when that ends."""
        if self.handle.size:
            self._flow.prepare()


@bookkeeping
def _zeros(size: int) -> Array:
    """No outer derivative tracks it, so each level can tell its own handle."""
    return np.zeros(size)
