"""The compiled evaluators behind the splines and regular grids of `scipy.interpolate`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.follow.stand_ins import detached, fixed, stand_in
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

_HOME = "scipy.interpolate"


@bookkeeping
def _piece(breaks: Array, x: Array) -> Array:
    """Each piece includes its first break. The outer ones extend without end."""
    sign = 1 if breaks[-1] >= breaks[0] else -1
    return np.clip(np.searchsorted(sign * breaks, sign * x, side="right") - 1, 0, len(breaks) - 2)


def _inside_only(values: Array, breaks: Array, x: Array) -> Array:
    is_inside = (x >= np.min(breaks)) & (x <= np.max(breaks))
    return np.where(is_inside[:, None], values, np.nan)


def _power_series(c: Array, offset: Array, nu: int) -> Array:
    """Derivative `nu` of polynomials whose highest power comes first; -1 is the integral."""
    total = np.zeros(c.shape[1:])
    for power in range(len(c) - 1, max(nu, 0) - 1, -1):
        factor = math.perm(power, nu) if nu >= 0 else 1 / (power + 1)
        total = total * offset + factor * c[-1 - power]
    return total if nu >= 0 else total * offset


@stand_in(f"{_HOME}._ppoly.evaluate")
def evaluate(c: Array, breaks: Array, x: Array, nu: int, extrapolate: bool, out: Array) -> None:
    if nu < 0:
        raise ValueError("Order of derivative cannot be negative")
    piece = _piece(breaks, x)
    values = _power_series(c[:, piece], (x - breaks[piece])[:, None], nu)
    out[...] = values if extrapolate else _inside_only(values, breaks, x)


@stand_in(f"{_HOME}._ppoly.integrate")
def integrate(c: Array, breaks: Array, a: Array, b: Array, extrapolate: bool, out: Array) -> None:
    ends = np.array([a, b], dtype=np.float64)
    piece, areas = _piece(breaks, ends), _power_series(c, np.diff(breaks)[:, None], -1)
    rests = _power_series(c[:, piece], (ends - breaks[piece])[:, None], -1)
    totals = rests + (np.cumsum(areas, axis=0) - areas)[piece]
    totals = totals if extrapolate else _inside_only(totals, breaks, ends)
    out[...] = totals[1] - totals[0]


@stand_in(f"{_HOME}._ppoly.fix_continuity")
def fix_continuity(c: Array, breaks: Array, order: int) -> None:
    """From the highest order down, each piece starts where the one before it ends."""
    widths = np.diff(breaks)[:-1, None]
    for nu in range(order, -1, -1):
        rises = _power_series(c[:, :-1], widths, nu) / math.factorial(nu) - c[-1 - nu, :-1]
        c[-1 - nu, 1:] = c[-1 - nu, 0] + np.cumsum(rises, axis=0)


@stand_in(f"{_HOME}._dierckx.evaluate_spline")
def evaluate_spline(t: Array, c: Array, k: int, x: Array, nu: int, extrapolate: bool) -> Array:
    """De Boor's algorithm, whose first `nu` rounds take differences instead of blends."""
    if nu > k:
        return np.zeros((len(x), c.shape[1]))
    breaks = t[k : len(t) - k]
    first = _knot_interval(breaks, x)
    points = [c[first + i] for i in range(k + 1)]
    for degree in range(k, 0, -1):
        for i in range(degree):
            start, stop = t[first + i + 1 + k - degree, None], t[first + i + 1 + k, None]
            slope = (points[i + 1] - points[i]) / (stop - start)
            is_difference = k - degree < nu
            points[i] = (
                degree * slope if is_difference else points[i] + (x[:, None] - start) * slope
            )
    return points[0] if extrapolate else _inside_only(points[0], breaks, x)


@bookkeeping
def _knot_interval(breaks: Array, x: Array) -> Array:
    wide = np.flatnonzero(np.diff(breaks))
    return np.clip(_piece(breaks, x), wide[0], wide[-1])


@stand_in(f"{_HOME}.splev")
def splev(x: Array, tck: Any, der: int = 0, ext: int = 0) -> Any:
    t, c, k = tck.tck if isinstance(tck, scipy.interpolate.BSpline) else tck
    if isinstance(c, list) and np.ndim(c[0]):
        return [splev(x, (t, part, k), der, ext) for part in c]
    if np.ndim(c) != 1 or not 0 <= der <= k or ext not in (0, 1, 3):
        raise Refusal("`splev` has no rule for these options", "Call a `BSpline` instead.")
    x, t = np.asarray(x, dtype=np.float64), np.asarray(t)
    if ext == 3 and der == 0:
        x = np.clip(x, t[k], t[-k - 1])
    values = scipy.interpolate.BSpline.construct_fast(t, np.asarray(c), k)(x, der)
    return np.where((x < t[k]) | (x > t[-k - 1]), 0.0, values) if ext == 1 else values


@stand_in("scipy.linalg._flapack.dgbsv", "scipy.linalg._flapack.zgbsv")
def solve_collocation(
    kl: int, ku: int, ab: Array, b: Array, overwrite_ab: bool = False, overwrite_b: bool = False
) -> Any:
    """LAPACK's banded solve, as `make_interp_spline` calls it."""
    band = detached(fixed(ab, "the matrix of `gbsv`"))[kl:]
    (gbsv,), buffer = scipy.linalg.get_lapack_funcs(("gbsv",), (ab, detached(b))), detached(b)
    lu, pivots, x, info = gbsv(kl, ku, ab, buffer, overwrite_ab, overwrite_b)
    is_in_place = np.shares_memory(x, buffer)
    x = x if info else scipy.linalg.solve_banded((kl, ku), band, b, check_finite=False)
    if is_in_place:
        b[...] = x
    return lu, pivots, x, info


@stand_in(f"{_HOME}._interpnd._ndim_coords_from_arrays")
def points_from_coordinates(points: Any, ndim: int | None = None) -> Array:
    if isinstance(points, tuple) and len(points) > 1:
        return np.stack(np.broadcast_arrays(*points), axis=-1).astype(np.float64)
    points = np.asarray(points[0] if isinstance(points, tuple) else points)
    return points.reshape(-1, ndim or 1) if points.ndim == 1 else points


@stand_in(f"{_HOME}._rgi_cython.find_indices")
def find_cells(grid: tuple[Array, ...], points: Array) -> tuple[Array, Array]:
    if min([len(breaks) for breaks in grid]) < 2:
        raise Refusal("a grid with one point along an axis has no rule", "Drop that axis.")
    cells = [_piece(grid[i], points[i]) for i in range(len(grid))]
    fractions = [
        (points[i] - grid[i][cells[i]]) / np.diff(grid[i])[cells[i]] for i in range(len(grid))
    ]
    return np.stack(cells), np.stack(fractions)


@stand_in(f"{_HOME}._rgi_cython.evaluate_linear_2d")
def bilinear(values: Array, cells: Array, fractions: Array, grid: Any, out: Array) -> Array:
    (i, j), (down, across) = cells, fractions
    upper = values[i, j] * (1 - across) + values[i, j + 1] * across
    lower = values[i + 1, j] * (1 - across) + values[i + 1, j + 1] * across
    out[...] = upper * (1 - down) + lower * down
    return out
