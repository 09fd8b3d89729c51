"""How the states of an ODE depend on its inputs: its start, if that moves, and its parameters.

That takes another equation, solved under error control of its own. A small system gets all its
sensitivities at once. A large one gets a single tangent, or the adjoint.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.arrays.tangents import scaled
from s2sad_rules.families.scipy.solvers.paths import dense_solution, retraced, solution, tabulated
from s2sad_rules.families.scipy.solvers.rates import Rate
from s2sad_rules.families.scipy.solvers.stepping import Accuracy, Stepping
from s2sad_rules.solvers.collocation import Pieces, collocate
from s2sad_rules.solvers.jumps import check_for_jumps
from s2sad_rules.solvers.nesting import is_followed, is_under_reverse_mode, varies
from s2sad_rules.solvers.solves import Site
from s2sad_rules.table.forms import Function, bookkeeping

_MOST_STATES = 24  # each costs a pullback for each sample of the Jacobian
_MOST_SENSITIVITIES = 4000
_NEAR = np.arange(-8, 9)[:, None]  # steps


class Flow:
    """States, and their cotangents, have a row for each time."""

    def __init__(
        self,
        site: Site,
        rate: Rate,
        span: tuple[float, float],
        start: Array,
        is_moving: bool,
        asked: Stepping,
        path: Any,
    ) -> None:
        """`path` is the dense output of the user's own solve, or the times that `odeint` tried."""
        self._site, self._rate, self._span, self._start = site, rate, span, start
        self._moving = len(start) if is_moving else 0
        self._input_count = self._moving + rate.parameters.size
        self._accuracy = Accuracy(asked, start, self._moving, _parameter_values(rate))
        self._jacobian = functools.partial(_repeated_jacobian, rate)
        self._solved_for: dict[str, Any] = {}
        path = path if self._accuracy.trusts_the_users_path() else None
        self._users_times: set[float] | None = path if type(path) is set else None
        self._users_path: Any = None if type(path) is set else path

    def pulled(self, times: Array, states: Array, weights: Array) -> Array:
        if pieces := self._sensitivities():
            self._compare(self._path(), times, states)
            return np.sum(scaled(weights[:, :, None], pieces(times)), axis=(0, 1))
        if path := self._path():
            self._compare(path, times, states)
            return self._by_adjoint(path, times, states, weights)
        return np.full(self._input_count, np.nan)

    def pushed(self, times: Array, states: Array, direction: Array) -> Array:
        if not (direction.any() or varies(direction)):
            return np.zeros(states.shape)
        if pieces := self._sensitivities():
            self._compare(self._path(), times, states)
            return np.sum(scaled(direction, pieces(times)), axis=2)
        if not _are_equal(direction, self._solved_for.get("direction")):
            self._solved_for.update(direction=direction, tangent=self._tangent(direction))
        if found := self._solved_for["tangent"]:
            self._compare(found, times, states)
            return found(times)[len(self._start) :].T
        return np.full(states.shape, np.nan)

    def prepare(self) -> None:
        """Solve now for what every later question needs."""
        self._path()
        self._sensitivities()

    def _sensitivities(self) -> Pieces | None:
        """None where another way is better. Collocation's pieces suit tangents, not cotangents."""
        if "sensitivities" not in self._solved_for:
            size, pieces = len(self._start), None
            is_small = size <= _MOST_STATES and size * self._input_count <= _MOST_SENSITIVITIES
            suits = is_small and self._span[0] != self._span[1] and not is_under_reverse_mode(self)
            if suits and (path := self._path()):
                sample = functools.partial(_coefficients, self._rate, path, self._moving)
                start = np.eye(size, self._input_count) * bool(self._moving)
                control = self._accuracy.for_collocation(path.ts)
                pieces = collocate(sample, self._span, start, control)
            self._solved_for["sensitivities"] = pieces
        return self._solved_for["sensitivities"]  # type: ignore[no-any-return]

    def _path(self) -> Any:
        if "path" not in self._solved_for:
            path = self._users_path or self._retraced()
            path = path or self._forward(self._rate, self._start, self._accuracy.atol)
            self._solved_for["path"] = _checked_for_jumps(self._site, self._rate, path)
        return self._solved_for["path"]

    def _retraced(self) -> Any:
        if not self._users_times or is_followed() or self._span[0] >= self._span[1]:
            return None
        rate, options = self._rate, self._accuracy.options(self._jacobian, self._accuracy.atol)
        if "jac" in options:
            return None
        function, times = rate.callback.for_own_points(), self._users_times
        return retraced(function, self._span, self._start, options, times, rate.is_time_first)

    def _tangent(self, direction: Array) -> Any:
        """The state, followed by its change along the direction."""
        first = direction[: self._moving] if self._moving else np.zeros(len(self._start))
        changes = self._rate.parameters.unpack(direction[self._moving :])
        function = functools.partial(_tangent_rate, self._rate, changes)
        atol = self._accuracy.for_tangent(direction)
        found = self._forward(function, np.append(self._start, first), atol)
        return _checked_for_jumps(self._site, self._rate, found)

    def _forward(self, function: Function, start: Array, atol: Array) -> Any:
        options = self._accuracy.options(self._jacobian, atol)
        if options["method"] == "LSODA" and "jac" not in options and not is_followed():
            return self._solution(tabulated, function, self._span, start, options)
        return self._solution(dense_solution, function, self._span, start, options)

    def _by_adjoint(self, path: Function, times: Array, states: Array, weights: Array) -> Array:
        """Backwards in time, with a jump at each cotangent."""
        rate, size = self._rate, len(self._start)
        function = functools.partial(_adjoint_rate, rate, path)
        jacobian = functools.partial(_adjoint_jacobian, rate, path)
        options = self._accuracy.options(jacobian, self._accuracy.for_adjoint(states, weights))
        stops = _latest_first(times, self._span, weights.any(axis=1) | varies(weights))
        ends = [times[stop] for stop in stops[1:]] + [self._span[0]]
        adjoint, steps = np.zeros(size + rate.parameters.size), None
        for stop, end in zip(stops, ends, strict=False):
            adjoint = adjoint + np.append(weights[stop], np.zeros(rate.parameters.size))
            span = (times[stop], end)
            if span[0] != span[1] or varies(span):
                settings = {**options, "first_step": _first_step(steps, span)}
                found = self._solution(solution, function, span, adjoint, settings)
                if not found:
                    return np.full(self._input_count, np.nan)
                adjoint, steps = found.y[:, -1], found.t
        return adjoint[size - self._moving :]

    def _solution(
        self, way: Function, function: Function, span: Any, start: Array, options: dict[str, Any]
    ) -> Any:
        """None if it fails. From a NaN, SciPy would look for a first step for ever."""
        if not np.isfinite(start).all():
            return None
        if _is_finite_at(function, span[0], start) and (
            found := way(function, span, start, options)
        ):
            return found
        self._site.warn(
            "has a derivative whose equation could not be solved, so that is NaN",
            "Keep the solution away from points where the right side has an infinite slope.",
        )
        return None

    @bookkeeping
    def _compare(self, solution: Any, times: Array, states: Array) -> None:
        if solution is self._users_path:
            return
        some = slice(None, None, -max(len(times) // 8, 1))
        if self._accuracy.tells_apart(states[some], solution(times[some])[: states.shape[1]].T):
            self._site.warn(
                "found another solution when it solved for the derivative",
                "Tighten its tolerances or set a largest step. Shorten the span if it is chaotic.",
            )


def _coefficients(rate: Rate, path: Function, moving: int, times: Array) -> list[Array]:
    states = path(times).T
    rates, jacobians, forcings = rate.sampled(times, states, np.eye(states.shape[1]))
    unforced = np.zeros((*states.shape, moving))
    return [states, rates, jacobians, np.concatenate([unforced, forcings], 2)]


def _tangent_rate(rate: Rate, changes: list[Any], t: float, z: Array) -> Array:
    size = len(z) // 2
    return np.concatenate(rate.pushed(t, z[:size], z[size:], changes))


def _adjoint_rate(rate: Rate, path: Function, t: float, z: Array) -> Array:
    _, d_state, d_parameters = rate.pulled(t, path(t), [z[: rate.state.size]])
    return -np.concatenate((d_state[0], d_parameters[0]))


def _repeated_jacobian(rate: Rate, t: float, z: Array) -> Any:
    """It leaves out how a tangent depends on the state, which only slows Newton a little."""
    size = rate.state.size
    return scipy.sparse.block_diag([rate.jacobian(t, z[:size])] * (len(z) // size), "csc")


def _adjoint_jacobian(rate: Rate, path: Function, t: float, z: Array) -> Any:
    matrix = scipy.sparse.csc_array(-rate.jacobian(t, path(t)).T)
    matrix.resize(len(z), len(z))
    return matrix


@bookkeeping
def _parameter_values(rate: Rate) -> Array:
    return rate.parameters.pack(rate.callback.parameters)


@bookkeeping
def _latest_first(times: Array, span: tuple[float, float], counts: Array) -> list[int]:
    order = np.argsort(np.sign(span[0] - span[1]) * times, kind="stable")
    return [int(position) for position in order if counts[position]]


@bookkeeping
def _first_step(earlier: Array, span: tuple[float, float]) -> float | None:
    """It goes on from the steps before the jump."""
    if earlier is None:
        return None
    return float(min(2 * np.max(np.abs(np.diff(earlier))), abs(span[1] - span[0]))) or None


@bookkeeping
def _is_finite_at(function: Function, t: float, state: Array) -> bool:
    return bool(np.isfinite(function(t, state)).all())


@bookkeeping
def _are_equal(direction: Array, other: Array) -> bool:
    return other is not None and np.array_equal(direction, other, equal_nan=True)


@bookkeeping
def _checked_for_jumps(site: Site, rate: Rate, path: Any) -> Any:
    """A solver shortens its steps at a jump, so only the ends of those are looked at."""
    if path is None or len(path.ts) < 3:
        return path
    steps = np.abs(np.diff(path.ts))
    longest_near = steps.take(np.arange(len(steps)) + _NEAR, mode="clip").max(axis=0)
    is_near_short = np.convolve(steps < 0.3 * longest_near, np.ones(6))[2:-2] > 0
    if is_near_short.any():
        times = path.ts[is_near_short]
        points = [
            rate.point(t, y) for t, y in zip(times, path(times)[: rate.state.size].T, strict=True)
        ]
        values = [np.array(rate.callback(*point)) for point in points]
        check_for_jumps(site, rate.callback, times, points, values)
    return path
