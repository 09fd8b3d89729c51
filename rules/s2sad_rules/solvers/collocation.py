"""Solve the linear equation `S' = J(t) S + B(t)` of an ODE's sensitivities, along a known path.

A sample of `J` and `B` costs many pullbacks, so the method is one that needs few: collocation at
Radau's points, of a high degree. It suits stiff equations too, and being linear needs no iteration.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.solvers.nesting import with_tangents
from s2sad_rules.table.forms import bookkeeping

# At some times: the path, its rate, `J` and `B`, each along a first axis.
Sampler = Callable[[Array], list[Array]]
_PATH_ERRORS = 30  # how many tolerances the path may drift from its equation in one piece


@dataclass(frozen=True)
class _Scheme:
    """On the unit interval."""

    nodes: Array
    integrals: Array  # from slopes at the nodes to changes up to each node
    first_slope: Array  # from those changes to the slope at zero
    powers: Array  # from values at zero and the nodes to coefficients in `2 t - 1`


@bookkeeping
def _scheme_for(rtol: float) -> _Scheme:
    return _scheme(math.ceil(-1.5 * math.log10(rtol)))


@functools.cache
def _scheme(degree: int) -> _Scheme:
    points = legendre.legroots([0] * (degree - 1) + [-1, 1]).real  # complex in new NumPy
    basis = np.linalg.inv(legendre.legvander(points, degree - 1))
    integrals = legendre.legval(points, legendre.legint(basis, lbnd=-1)).T / 2
    first_slope = legendre.legval(-1, basis) @ np.linalg.inv(integrals)
    powers = np.linalg.inv(np.vander([-1, *points], increasing=True))
    return _Scheme(np.minimum((points + 1) / 2, 1), integrals, first_slope, powers)


@dataclass
class Pieces:
    """A polynomial between each two edges."""

    edges: Array
    coefficients: Array  # by piece, power, row and column

    def __call__(self, times: Array) -> Array:
        """By time, row and column."""
        piece = _piece_of(self.edges, times)
        left, right = self.edges[piece], self.edges[piece + 1]
        x = (2 * (times - left) / (right - left) - 1)[:, None, None]
        total = self.coefficients[piece, -1]
        for power in range(self.coefficients.shape[1] - 2, -1, -1):
            total = total * x + self.coefficients[piece, power]
        return total


@bookkeeping
def _piece_of(edges: Array, times: Array) -> Array:
    sign = np.sign(edges[-1] - edges[0])
    return np.searchsorted(sign * edges[1:-1], sign * times)


@dataclass(frozen=True)
class Control:
    rtol: float
    atol: Array  # by row and column, where a first column is for the path
    first_width: float
    largest_gap: float  # between samples


def collocate(
    sample: Sampler, span: tuple[float, float], start: Array, control: Control
) -> Pieces | None:
    """None if it cannot get to the end."""
    scheme, edges, coefficients = _scheme_for(control.rtol), [span[0]], []
    before = [part[0] for part in sample(np.array(edges))]
    width, may_grow = control.first_width, True
    while edges[-1] != span[1]:
        end = _next_edge(edges[-1], span, width, control.largest_gap * len(scheme.nodes) / 2)
        if end is None:
            if abs(span[1] - edges[-1]) > 1e-6 * abs(span[1] - span[0]):
                return None
            break  # a singularity at the very end, such as an event may stop at
        step = end - edges[-1]
        samples = sample(edges[-1] + step * scheme.nodes)
        found, errors = _piece(scheme, step, start, before, samples)
        ratio = _error_ratio(with_tangents(errors), with_tangents(found), control)
        width = _next_width(step, ratio, len(scheme.nodes), may_grow)
        may_grow = ratio <= 1
        if ratio <= 1:
            edges.append(end)
            coefficients.append(_combined(scheme.powers, found[:, :, 1:]))
            start, before = found[-1, :, 1:], [part[-1] for part in samples]
    return Pieces(np.array(edges), np.array(coefficients))


def _piece(
    scheme: _Scheme, step: float, start: Array, before: list[Array], samples: list[Array]
) -> tuple[Array, Array]:
    """Its values at its start and its nodes, and their errors. A first column is the path's."""
    path, rates, jacobians, forcings = samples
    count, size = path.shape
    weights = step * scheme.integrals
    coupling = weights[:, None, :, None] * np.transpose(jacobians, (1, 0, 2))
    drift = before[0] + weights @ rates - path  # it shows a pulse that falls between the nodes
    given = np.concatenate([drift[:, :, None], start + _combined(weights, forcings)], axis=2)
    matrix = np.eye(count * size) - np.reshape(coupling, (count * size, -1))
    solved = np.reshape(_solution(matrix, np.reshape(given, (count * size, -1))), given.shape)
    values = np.concatenate([start[None], solved[:, :, 1:]])
    # The equation is not imposed at the start, so the miss there measures the error.
    reach = step * scheme.nodes[0]
    slope = _combined(scheme.first_slope, values[1:] - start) / step
    miss = reach * (slope - before[2] @ start - before[3])
    at_start = _solution(np.eye(size) - reach * before[2], miss)
    if not np.isfinite(at_start).all():  # the path may start at a singularity
        at_start = np.zeros(start.shape)
    highest = _combined(scheme.powers[-1], values) / 2**count
    errors = np.stack([at_start, highest])
    drifts = solved[[count // 2, -1], :, :1] / _PATH_ERRORS
    states = np.concatenate([before[0][None], path])[:, :, None]
    return np.concatenate([states, values], axis=2), np.concatenate([drifts, errors], axis=2)


def _combined(weights: Array, stack: Array) -> Array:
    """`np.tensordot(weights, stack, 1)`, in a fifth of the time."""
    return (weights @ stack.reshape(len(stack), -1)).reshape(weights.shape[:-1] + stack.shape[1:])


def _solution(matrix: Array, given: Array) -> Array:
    return np.linalg.solve(matrix, given) if np.isfinite(matrix).all() else given * np.nan


@bookkeeping
def _error_ratio(errors: list[Array], values: list[Array], control: Control) -> float:
    """NaN counts as too large for the solution itself, but a tangent may be NaN on purpose."""
    ratios = [
        (np.abs(error) / (control.atol + control.rtol * np.abs(value).max(axis=0))).max()
        for error, value in zip(errors, values, strict=True)
    ]
    return math.inf if np.isnan(ratios[0]) else float(np.fmax.reduce(ratios))


@bookkeeping
def _next_width(step: float, ratio: float, degree: int, may_grow: bool) -> float:
    factor = 0.85 * max(ratio, 1e-300) ** (-1 / degree)
    if ratio > 1:
        return abs(step) * min(max(factor, 0.1), 0.5)
    return abs(step) * min(factor, 4 if may_grow else 1)


@bookkeeping
def _next_edge(edge: float, span: tuple[float, float], width: float, most: float) -> float | None:
    width, left = min(width, most), abs(span[1] - edge)
    if left <= 1.1 * width:
        return span[1]
    if width < max(20 * np.spacing(abs(edge)), 1e-30 * left):
        return None
    return float(edge + math.copysign(min(width, left / 2), span[1] - edge))
