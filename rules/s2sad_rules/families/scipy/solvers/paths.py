"""Solve an ODE for a derivative's own use. Each way gives None if it does not reach the end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.solvers.collocation import Pieces
from s2sad_rules.table.forms import Function

Span = tuple[float, float]
Options = dict[str, Any]  # of `solve_ivp`

_NODES = (1 - np.cos(np.linspace(0, np.pi, 7))) / 2  # within a step
_POWERS = np.linalg.inv(np.vander(2 * _NODES - 1, increasing=True))


def solution(function: Function, span: Span, start: Array, options: Options) -> Any:
    found = scipy.integrate.solve_ivp(function, span, start, **options)
    return found if abs(found.t[-1] - span[1]) <= 1e-6 * abs(span[1] - span[0]) else None


def dense_solution(function: Function, span: Span, start: Array, options: Options) -> Any:
    found = solution(function, span, start, {**options, "dense_output": True})
    return found and found.sol


@dataclass
class _Table:
    """It answers as an `OdeSolution` does."""

    ts: Array
    pieces: Pieces

    def __call__(self, times: Any) -> Array:
        states = self.pieces(np.ravel(times))[:, :, 0].T
        return states if np.ndim(times) else states[:, 0]


def tabulated(function: Function, span: Span, start: Array, options: Options) -> Any:
    """LSODA's dense solution, which `odeint` gives in far less time than `solve_ivp`.

    But that heeds the end of the span only on its way up, and cannot stop short of it.
    """
    seen: set[float] = set()
    if span[0] < span[1]:
        noting, settings = noting_times(function, seen, True), _for_odeint(span, options)
        report = scipy.integrate.odeint(noting, start, span, tfirst=True, **settings)[1]
        if not has_failed(report) and (table := retraced(function, span, start, options, seen)):
            return table
    return dense_solution(function, span, start, options)


def noting_times(function: Function, seen: set[float], is_time_first: bool) -> Function:
    place = 0 if is_time_first else 1

    def noting(*args: Any) -> Any:
        seen.add(args[place])
        return function(*args)

    return noting


def _for_odeint(span: Span, options: Options) -> Options:
    settings = {"rtol": options["rtol"], "atol": options["atol"], "tcrit": span[1:]}
    settings["hmax"] = options["max_step"] if np.isfinite(options["max_step"]) else 0.0
    return {**settings, "mxstep": 10**7, "full_output": True}


def retraced(
    function: Function,
    span: Span,
    start: Array,
    options: Options,
    seen: set[float],
    is_time_first: bool = True,
) -> _Table | None:
    """An earlier run has shown the steps, and this one gives some states within each."""
    inside = [t for t in seen if span[0] < t < span[1]]
    steps = _apart(np.array([span[0], *sorted(inside), span[1]]))
    times = steps[:-1, None] + np.diff(steps)[:, None] * _NODES[:-1]
    settings = {**_for_odeint(span, options), "h0": steps[1] - steps[0], "tfirst": is_time_first}
    states, report = scipy.integrate.odeint(function, start, np.append(times, span[1]), **settings)
    if has_failed(report):
        return None
    by_step = states[np.arange(0, times.size, times.shape[1])[:, None] + np.arange(len(_NODES))]
    return _Table(steps, Pieces(steps, (_POWERS @ by_step)[..., None]))


def _apart(times: Array) -> Array:
    """A step of a few roundings has no room for nodes."""
    is_wide = np.diff(times) > 1000 * np.spacing(np.abs(times[1:]))
    return np.concatenate([times[:1], times[1:-1][is_wide[1:] & is_wide[:-1]], times[-1:]])


def has_failed(report: dict[str, Any]) -> bool:
    """`odeint` says so only in words."""
    return not report["message"].startswith(("Integration successful", "Nothing was done"))
