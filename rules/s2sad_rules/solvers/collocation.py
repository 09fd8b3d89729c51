"""Solve the linear equation `S' = J(t) S + B(t)` of an ODE's sensitivities, along a known path.

A sample of `J` and `B` costs many pullbacks, so the method is one that needs few: collocation at
Radau's points, of a high degree. It suits stiff equations too, and being linear needs no iteration.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.solvers.nesting import with_tangents
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

# At some times: the path, its rate, `J` and `B`, each along a first axis.
Sampler = Callable[[Array], list[Array]]
_PATH_ERRORS = 30  # how many tolerances the path may drift from its equation in one piece
_AHEAD = 8  # pieces
_FIRST_WIDTHS = (4, 24)  # in steps of the path
_SPARE_TRIES = 10_000  # pieces, beyond those that the path's own steps account for
_TRIES_FOR_A_STEP = 20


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
    steps: Array  # the times at which the path was stepped to, which show where it is busy
    largest_gap: float  # between samples


def collocate(
    sample: Sampler, span: tuple[float, float], start: Array, control: Control
) -> Pieces | None:
    """None if a singularity keeps it from the end."""
    scheme, edges, values = _scheme_for(control.rtol), [span[0]], []
    mesh = _Mesh(span, control, len(scheme.nodes))
    ahead: list[tuple[float, Array, list[Array]]] = []  # pieces, the nearest last
    before: list[Array] = []  # the samples at the last edge
    ends, count, size = mesh.planned(span[0]), len(scheme.nodes), len(start)
    tries = _SPARE_TRIES + _TRIES_FOR_A_STEP * len(control.steps)
    while ends or ahead:
        if (tries := tries - 1) < 0:
            raise _too_much_work(edges[-1])
        if ends:
            samples = sample(_sample_times(edges[-1], ends, scheme.nodes, not before))
            before = before or [part[-1] for part in samples]
            stacks = [_by_piece(part, len(ends), count) for part in samples]
            responses = _responses(scheme, np.diff([edges[-1], *ends]), before, stacks)
            for i in reversed(range(len(ends))):
                ahead.append((ends[i], responses[i], [part[i, -1] for part in stacks]))
        (end, response, at_end), ends = ahead.pop(), []
        solved = response[:, :, 1 : size + 1] @ start + response[:, :, size + 1 :]
        found = np.concatenate([response[:, :, :1], solved], axis=2)
        ratio = _error_ratio(with_tangents(found), control)
        growth = mesh.judge(edges[-1], end, ratio)
        if ratio <= 1:
            edges.append(end)
            values.append(solved[: count + 1])
            start, before = solved[count], at_end
        elif mesh.is_too_coarse():
            ahead = []
        elif not (ends := mesh.split(edges[-1], end, growth)):
            if abs(span[1] - edges[-1]) > 1e-6 * abs(span[1] - span[0]):
                return None
            break  # a singularity at the very end, such as an event may stop at
        if not (ends or ahead):
            ends = mesh.planned(edges[-1])
    return Pieces(np.array(edges), _combined(scheme.powers, np.array(values)))


@bookkeeping
def _too_much_work(time: float) -> Refusal:
    """SciPy's own methods are no way out, since they would take still more steps."""
    cause = f"the derivative needs far more steps than the solution, and only got to t = {time:.6g}"
    return Refusal(cause, "Shorten the span, or remove noise and fast modes from the right side.")


def _sample_times(edge: float, ends: list[float], nodes: Array, with_edge: bool) -> Array:
    starts = np.array([edge, *ends[:-1]])
    times = starts[:, None] + (np.array(ends) - starts)[:, None] * nodes
    return np.append(times, edge) if with_edge else np.ravel(times)


def _by_piece(samples: Array, pieces: int, count: int) -> Array:
    return samples[: pieces * count].reshape(pieces, count, *samples.shape[1:])


class _Mesh:
    """Plans several pieces ahead, since samples are cheaper in a batch.

    Their widths are counted in steps of the path, so they narrow where that is busy.
    """

    @bookkeeping
    def __init__(self, span: tuple[float, float], control: Control, degree: int) -> None:
        self._end, self._sign = span[1], math.copysign(1, span[1] - span[0])
        self._degree, self._widest = degree, control.largest_gap * degree / 2
        first, steps, last = self._sign * span[0], self._sign * control.steps, self._sign * span[1]
        self._times = np.concatenate([[first], steps[(first < steps) & (steps < last)], [last]])
        self._numbers = np.arange(len(self._times))
        self._width = min(max(len(self._times) / _AHEAD, _FIRST_WIDTHS[0]), _FIRST_WIDTHS[1])
        self._planned: set[tuple[float, float]] = set()
        self._failures = 0  # of planned pieces, in a row

    @bookkeeping
    def planned(self, edge: float) -> list[float]:
        """The ends of the next pieces."""
        if edge == self._end:
            return []
        last = float(self._numbers[-1])
        left = last - self._place(edge)
        count = max(math.ceil(left / self._width - 0.1), 1)
        places = last - left / count * np.arange(count - 1, max(count - _AHEAD, 0) - 1, -1)
        ends = [edge]
        for end in self._sign * np.interp(places, self._numbers, self._times):
            if width := max(self._sign * (end - ends[-1]), 0):  # rounding may leave none
                ends += _parts(ends[-1], end, math.ceil(width / self._widest))
        self._planned, self._width, self._failures = set(itertools.pairwise(ends)), last, 0
        return ends[1 : _AHEAD + 1] or [self._end]

    @bookkeeping
    def judge(self, start: float, end: float, ratio: float) -> float:
        """How many times as wide this piece could have been, given its error."""
        growth = min(max(0.85 * max(ratio, 1e-300) ** (-1 / self._degree), 0.25), 4)
        if (start, end) in self._planned:  # the slivers around a jump say nothing of what follows
            width = growth * (self._place(end) - self._place(start))
            self._width = min(self._width, max(width, 1e-9))
            self._failures = self._failures + 1 if ratio > 1 else 0
        return float(growth)

    @bookkeeping
    def is_too_coarse(self) -> bool:
        return self._failures > 1

    @bookkeeping
    def split(self, start: float, end: float, growth: float) -> list[float]:
        """None at all if it is as narrow as can be."""
        if abs(end - start) < max(80 * np.spacing(abs(start)), 1e-30 * abs(self._end - start)):
            return []
        return _parts(start, end, math.ceil(1 / growth))

    def _place(self, time: float) -> float:
        return float(np.interp(self._sign * time, self._times, self._numbers))


def _parts(start: float, end: float, count: int) -> list[float]:
    return [float(start + (end - start) * k / count) for k in range(1, count)] + [float(end)]


def _responses(scheme: _Scheme, steps: Array, before: list[Array], samples: list[Array]) -> Array:
    """For each piece: its values at its start and its nodes, and then two measures of their errors.

    The columns are the path's, the response to each entry of the start, and that to the forcing.
    So the pieces are solved all at once, before their starts are known.
    """
    path, rates, jacobians, forcings = samples
    pieces, count, size = path.shape
    first = [
        np.concatenate([one[None], part[:-1, -1]])
        for one, part in zip(before, samples, strict=True)
    ]
    steps, start = steps[:, None, None], np.eye(size, size + forcings.shape[3])
    weights = steps * scheme.integrals
    coupling = weights[:, :, None, :, None] * np.transpose(jacobians, (0, 2, 1, 3))[:, None]
    drift = first[0][:, None] + weights @ rates - path  # it shows a pulse between the nodes
    unforced = np.broadcast_to(np.eye(size), jacobians.shape)
    given = np.concatenate([drift[..., None], unforced, _combined(weights, forcings)], axis=3)
    matrices = np.eye(count * size) - np.reshape(coupling, (pieces, count * size, -1))
    solved = _solutions(matrices, np.reshape(given, (pieces, count * size, -1)))
    solved = np.reshape(solved, given.shape)
    starts = np.broadcast_to(start, (pieces, 1, *start.shape))
    values = np.concatenate([starts, solved[..., 1:]], axis=1)
    # The equation is not imposed at the start, so the miss there measures the error.
    reach = steps * scheme.nodes[0]
    slope = _combined(scheme.first_slope[None], values[:, 1:] - start)[:, 0] / steps
    miss = reach * (slope - np.concatenate(first[2:], axis=2))
    at_start = _solutions(np.eye(size) - reach * first[2], miss)
    at_start = np.where(_are_finite(at_start), at_start, 0.0)  # it may start at a singularity
    highest = _combined(scheme.powers[-1:], values) / 2**count
    drifts = solved[..., 0][:, [count // 2, -1]] / _PATH_ERRORS
    of_path = np.concatenate([first[0][:, None], path, drifts], axis=1)
    others = np.concatenate([values, at_start[:, None], highest], axis=1)
    return np.concatenate([of_path[..., None], others], axis=3)


def _combined(weights: Array, stacks: Array) -> Array:
    """For each piece, weighted sums of its matrices."""
    sums = weights @ stacks.reshape(*stacks.shape[:2], -1)
    return sums.reshape(*sums.shape[:2], *stacks.shape[2:])


def _solutions(matrices: Array, given: Array) -> Array:
    is_finite = _are_finite(matrices)
    if is_finite.all():
        return np.linalg.solve(matrices, given)
    usable = np.where(is_finite, matrices, np.eye(matrices.shape[1]))
    return np.where(is_finite, np.linalg.solve(usable, given), np.nan)


@bookkeeping
def _are_finite(matrices: Array) -> Array:
    return np.isfinite(matrices).all(axis=(1, 2), keepdims=True)


@bookkeeping
def _error_ratio(orders: list[Array], control: Control) -> float:
    """NaN counts as too large for the solution itself, but a tangent may be NaN on purpose."""
    ratios = [
        (sizes[-2:] / (control.atol + control.rtol * sizes[:-2].max(axis=0))).max()
        for sizes in map(np.abs, orders)
    ]
    return math.inf if math.isnan(ratios[0]) else float(np.fmax.reduce(ratios))
