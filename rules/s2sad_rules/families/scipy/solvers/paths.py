"""Solve an ODE for a derivative's own use. Each way gives None if it does not reach the end."""

from __future__ import annotations

import functools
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
    """LSODA's dense solution. Two runs of `odeint` take far less time than one of `solve_ivp`."""
    settings = _for_odeint(options, span)
    steps = _steps(function, span, start, settings)
    if steps is None:  # `solve_ivp` can stop just short of a singularity
        return dense_solution(function, span, start, options)
    times = steps[:-1, None] + np.diff(steps)[:, None] * _NODES[:-1]
    first_step = float(steps[1] - steps[0])
    states, report = scipy.integrate.odeint(
        function, start, np.append(times, span[1]), h0=first_step, **settings
    )
    if not _has_ended(report):
        return dense_solution(function, span, start, options)
    by_step = states[np.arange(0, times.size, times.shape[1])[:, None] + np.arange(len(_NODES))]
    return _Table(steps, Pieces(steps, (_POWERS @ by_step)[..., None]))


def _for_odeint(options: Options, span: Span) -> Options:
    largest_step = options["max_step"] if np.isfinite(options["max_step"]) else 0.0
    return {
        **{"rtol": options["rtol"], "atol": options["atol"], "hmax": largest_step},
        **{"tcrit": [span[1]], "mxstep": 10**7, "tfirst": True, "full_output": True},
    }


def _steps(function: Function, span: Span, start: Array, settings: Options) -> Array:
    """The times that it steps to, or tries to."""
    seen = set(span)
    noting = functools.partial(_noting, function, seen)
    if span[0] == span[1] or not _has_ended(
        scipy.integrate.odeint(noting, start, span, **settings)[1]
    ):
        return None
    times = np.array(sorted(seen, reverse=span[1] < span[0]))
    # It stops a few roundings short of the end, and a narrower step has no room for nodes.
    is_wide = np.abs(np.diff(times)) > 1000 * np.spacing(np.abs(times[1:]))
    return np.concatenate([times[:1], times[1:-1][is_wide[1:] & is_wide[:-1]], times[-1:]])


def _noting(function: Function, seen: set[float], t: float, y: Array) -> Array:
    seen.add(t)
    return function(t, y)


def _has_ended(report: dict[str, Any]) -> bool:
    return bool(report["message"] == "Integration successful.")
