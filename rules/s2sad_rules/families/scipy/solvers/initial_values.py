"""`solve_ivp` with its events and dense output, `odeint`, and `expm_multiply`."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.arrays.tangents import scaled
from s2sad_rules.families.scipy.solvers.arguments import as_operator
from s2sad_rules.families.scipy.solvers.paths import has_failed, noting_times
from s2sad_rules.families.scipy.solvers.rates import Rate
from s2sad_rules.families.scipy.solvers.stepping import Stepping
from s2sad_rules.families.scipy.solvers.trajectories import Trajectory
from s2sad_rules.runtime.boundary.identity import fresh
from s2sad_rules.runtime.follow.stand_ins import own_source
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.solvers.jumps import check_for_jumps
from s2sad_rules.solvers.packing import Packing
from s2sad_rules.solvers.roots import warn_unconverged
from s2sad_rules.solvers.solves import Solve, solver
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Function, bookkeeping, followed

_ODEINT_TOLERANCE = 1.49012e-8


def _as_state(given: Any) -> Array:
    state = np.asarray(given)
    return np.atleast_1d(state.astype(complex if np.iscomplexobj(state) else float))


@bookkeeping
def _stepping(given: Any) -> Stepping:
    method, options = getattr(given.method, "__name__", given.method), given.options
    tolerances = options.get("rtol", 1e-3), options.get("atol", 1e-6)
    return Stepping(method, *tolerances, options.get("max_step", np.inf))


def _for_the_path(given: Any) -> dict[str, Any]:
    """The derivative needs the path between the steps, which these methods give for nothing."""
    is_free = given.method in ("RK23", "RK45", "Radau", "BDF", "LSODA") and given.events is None
    return {"dense_output": True} if is_free and _stepping(given).is_tight() else {}


@solver("scipy.integrate.solve_ivp", asking=_for_the_path)
def _solve_ivp(solve: Solve, given: Any, result: Any) -> Any:
    path, result.sol = result.sol, result.sol if given.dense_output else None
    extras = solve.items_of(() if given.args is None else given.args)
    start = solve.computed(_as_state, given.y0)
    first, last = solve.computed(_ends, given.t_span)
    state = start[:, None] if given.vectorized else start
    as_time = float if given.method == "LSODA" else np.float64
    rate = Rate(solve, given.fun, extras, state, as_time=as_time)
    end = _furthest(result, first)
    real_path = None if np.iscomplexobj(start) else path
    trajectory = Trajectory(solve, rate, (first, end), start, _stepping(given), real_path)
    if not result.success:
        warn_unconverged(solve.site)
    events = [given.events] if callable(given.events) else given.events or []
    for number, event in enumerate(events):
        times, states = result.t_events[number], result.y_events[number]
        if len(times):
            moving = _event_times(solve, trajectory, event, extras, times, states)
            result.t_events[number] = moving
            result.y_events[number] = trajectory.states_at(solve.memory, moving, states, 0)
            if result.status == 1 and times[-1] == end and getattr(event, "terminal", False):
                last = solve.computed(_time_at, moving, -1)
    if len(result.t):
        if given.t_eval is None:
            result.t = solve.computed(_with_ends, result.t, first, last)
        elif solve.memory.holds_tracked(given.t_eval):
            result.t = solve.computed(_leading, given.t_eval, len(result.t))
        result.y = trajectory.states_at(solve.memory, result.t, result.y, 1)
    if result.sol is not None:
        _attach(result.sol, trajectory)
        trajectory.prepare_for_many_calls()
        path.ts = solve.computed(_with_ends, path.ts, first, last)
        path.t_min, path.t_max = solve.computed(_extremes, path.ts)
    return result


def _extremes(times: Array) -> tuple[float, float]:
    return (times[0], times[-1]) if times[0] <= times[-1] else (times[-1], times[0])


def _ends(span: Any) -> tuple[float, float]:
    return float(span[0]), float(span[1])


def _leading(times: Any, count: int) -> Array:
    return np.array(times, float)[:count]


def _with_ends(times: Array, first: float, last: float) -> Array:
    """The steps between the ends count as fixed, and so does the place where a solve has failed."""
    end = last if last == times[-1] else times[-1]
    return np.concatenate([[first], times[1:-1], [end]])[: len(times)]


@bookkeeping
def _furthest(result: Any, first: float) -> float:
    spans = [[first], result.t, *(result.t_events or []), getattr(result.sol, "ts", [])]
    times = np.concatenate(spans)
    return float(times[np.argmax(np.abs(times - first))])


def _event_times(
    solve: Solve, trajectory: Trajectory, event: Function, extras: Args, times: Array, states: Array
) -> Array:
    """Each is a root of `event(t, y(t))`."""
    callback, rate = solve.callback(event, extras, varied=(0, 1)), trajectory.rate
    at_fixed_times = trajectory.states_at(solve.memory, times, states, 0)
    parameters, output = Packing(callback.parameters), fresh(times)

    def slopes() -> tuple[Array, Array]:
        """Of each time, in its state and in the parameters."""
        in_states, in_parameters = [], []
        for t, y, packed in zip(times, states, rate.packed_rows(states), strict=True):
            value, pull = callback.linearized(float(t), y)
            d_t, d_y, *d_parameters = pull(np.ones(np.shape(value))[()])
            speed = d_t + rate.packed_rows(d_y[None])[0] @ rate(t, packed)
            if speed == 0:
                solve.site.warn(
                    "has an event whose function has no slope, so its time has no derivative",
                    "Use a function that crosses zero smoothly there.",
                )
                speed = np.inf
            in_states.append(-d_y / speed)
            in_parameters.append(-parameters.pack(d_parameters) / speed)
        return np.array(in_states), np.array(in_parameters)

    def pull(cotangents: list[Any]) -> list[Any]:
        in_states, in_parameters = slopes()
        return [
            cotangents[0][:, None] * in_states,
            *parameters.unpack(cotangents[0] @ in_parameters),
        ]

    def push(tangents: list[Any]) -> list[Any]:
        in_states, in_parameters = slopes()
        through_states = np.sum(np.real(conj(in_states) * tangents[0]), axis=1)
        return [
            through_states + np.sum(scaled(parameters.pack(tangents[1:]), in_parameters), axis=1)
        ]

    solve.define([output], [at_fixed_times, *callback.parameters], pull, push)
    return output


@bookkeeping
def _attach(solution: Any, trajectory: Trajectory) -> None:
    """Each level of a nested derivative has a trajectory of its own."""
    vars(solution).setdefault("_s2sad_trajectories", []).append(trajectory)


@bookkeeping
def _trajectory_of(memory: Memory, solution: Any) -> Trajectory | None:
    """Any of them knows the slope in time."""
    found = vars(solution).get("_s2sad_trajectories", [])
    return max(found, key=lambda trajectory: memory.is_tracked(trajectory.handle), default=None)


@followed("scipy.integrate.OdeSolution.__call__")
def _dense_output(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    solution, times = [*args, *kwargs.values()]
    trajectory = _trajectory_of(memory, solution)
    if trajectory is None:
        return memory.call(own_source(callee), solution, times)
    if not isinstance(times, float | np.ndarray):
        times = memory.call(np.asarray, times)
    states = callee(solution, times)
    if not memory.holds_tracked([trajectory.handle, times]):
        return states
    return trajectory.states_at(memory, times, states, 1)


def _noting_steps(given: Any) -> dict[str, Any]:
    given.seen = set()
    return (
        {"func": noting_times(given.func, given.seen, given.tfirst)} if callable(given.func) else {}
    )


@solver("scipy.integrate.odeint", asking=lambda _: {"full_output": True}, watching=_noting_steps)
def _odeint(solve: Solve, given: Any, result: Any) -> Any:
    start, times = solve.computed(_as_state, given.y0), solve.computed(_as_state, given.t)
    rate = Rate(solve, given.func, given.args, start, given.tfirst)
    tolerances = [_ODEINT_TOLERANCE if tol is None else tol for tol in (given.rtol, given.atol)]
    asked = Stepping("LSODA", tolerances[0], tolerances[1], given.hmax or np.inf)
    seen = None if has_failed(result[1]) else getattr(given, "seen", None)
    if has_failed(result[1]):
        warn_unconverged(solve.site)
    # The derivative's solves must not step over a critical time either.
    stops = _critical_rows(times, given.tcrit)
    parts: list[Array] = []
    for first, last in zip([0, *stops], [*stops, len(times) - 1], strict=True):
        if first:
            start = solve.computed(operator.getitem, parts[-1], -1)
            _check_at_stop(solve, rate, times, first, start)
        span = solve.computed(_time_at, times, first), _constant(times[last])
        rows = slice(first + bool(first), last + 1)
        own = solve.computed(operator.getitem, times, rows)
        trajectory = Trajectory(solve, rate, span, start, asked, seen)
        parts.append(trajectory.states_at(solve.memory, own, result[0][rows], 0))
    found = solve.computed(np.concatenate, parts) if stops else parts[0]
    return (found, result[1]) if given.full_output else found


@bookkeeping
def _critical_rows(times: Array, critical: Any) -> list[int]:
    """`odeint` heeds a critical time only on its way to the last output before that."""
    sign = np.sign(times[-1] - times[0])
    limits = sign * np.ravel([] if critical is None else critical)
    rows = np.unique(np.searchsorted(sign * times, limits, "right") - 1)
    return [int(row) for row in rows if row > 0 and times[0] != times[row] != times[-1]]


@bookkeeping
def _check_at_stop(solve: Solve, rate: Rate, times: Array, row: int, state: Array) -> None:
    """Neither of the solves that meet there would see a jump."""
    room = min(abs(times[row] - times[0]), abs(times[-1] - times[row]))
    places = times[row] + 1e-6 * room * np.array([-2, -1, 1, 2])
    points = [rate.point(t, state) for t in places]
    values = [np.array(rate.callback(*point)) for point in points]
    check_for_jumps(solve.site, rate.callback, places, points, values)


def _time_at(times: Array, row: int) -> float:
    return float(times[row])


@bookkeeping
def _constant(time: Any) -> float:
    return float(time)


@solver("scipy.sparse.linalg.expm_multiply")
def _expm_multiply(solve: Solve, given: Any, result: Any) -> Any:
    """It solves `y' = A y`."""
    times = solve.computed(_sample_times, given.start, given.stop, given.num, given.endpoint)
    if not isinstance(result, np.ndarray) or np.min(times) < 0 < np.max(times):
        cause = "`expm_multiply` has a rule for a dense `B`, and for times on one side of zero"
        raise Refusal(cause, "Convert `B` with `toarray()`, or make one call for each side.")
    start = solve.computed(np.asarray, given.B, np.result_type(result.dtype, float))
    rate = Rate(solve, _linear_rate, [solve.computed(as_operator, given.A)], start)
    span = 0.0, _constant(np.ravel(times)[np.argmax(np.abs(times))])
    asked = Stepping("DOP853", 1e-10, _smallest_size(start, result) * 1e-11)
    return Trajectory(solve, rate, span, start, asked).states_at(solve.memory, times, result, 0)


def _sample_times(start: Any, stop: Any, num: int | None, endpoint: bool | None) -> Array:
    if start is None and stop is None:
        return 1.0
    return np.linspace(start, stop, 50 if num is None else num, endpoint is None or endpoint)


@bookkeeping
def _smallest_size(start: Array, result: Array) -> float:
    states = np.reshape(result, (-1, start.size))
    return float(min(np.max(np.abs(start)), np.min(np.max(np.abs(states), axis=1))))


def _linear_rate(t: float, y: Array, matrix: Any) -> Array:
    return matrix @ y
