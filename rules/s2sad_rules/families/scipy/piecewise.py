"""Piecewise polynomials: `PPoly`, and so `CubicSpline` and the other cubic interpolators."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from s2sad_rules.arrays.cotangents import conj, times
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.arrays.tangents import scaled
from s2sad_rules.families.scipy.plain_calls import as_operand, linked_by
from s2sad_rules.families.scipy.spline_values import with_points_first
from s2sad_rules.runtime.follow.stand_ins import stand_in
from s2sad_rules.table.forms import bookkeeping, pullback, pushforward

if TYPE_CHECKING:
    from s2sad_rules.runtime.memory.memory import Memory

_HOME = "scipy.interpolate"
_PRIMITIVE = f"{__name__}.on_pieces"


@bookkeeping
def _piece(breaks: Array, x: Array) -> Array:
    """Each piece includes its first break. The outer ones extend without end."""
    if breaks[-1] < breaks[0]:
        breaks, x = -breaks, -x
    return breaks[1:-1].searchsorted(x, "right")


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


def on_pieces(value: Array, c: Array, breaks: Array, x: Array, nu: int) -> Array:
    """A copy of `value`, which is derivative `nu` of the piecewise polynomial at `x`."""
    return value.copy()


def _located(c: Array, breaks: Array, x: Array) -> tuple[Array, Array, Array]:
    """The coefficients with one trailing axis, each point's piece, and how far into it that is."""
    x = np.ravel(x)
    piece = _piece(breaks, x)
    return c.reshape(len(c), c.shape[1], -1), piece, (x - breaks[piece])[:, None]


@pullback(_PRIMITIVE, wrt="c", varying=True)
def on_pieces_coefficients_pullback(
    d_out: Array, value: Array, c: Array, breaks: Array, x: Array, nu: int
) -> Array:
    columns, piece, offset = _located(c, breaks, x)
    d_c = np.zeros(columns.shape, np.result_type(d_out, 1.0))
    term = np.reshape(d_out, (len(piece), columns.shape[2]))
    for power in range(nu, len(c)):
        np.add.at(d_c[-1 - power], piece, math.perm(power, nu) * term)
        term = times(term, offset)
    return d_c.reshape(c.shape)


@pullback(_PRIMITIVE, wrt="x")
def on_pieces_points_pullback(
    d_out: Array, value: Array, c: Array, breaks: Array, x: Array, nu: int
) -> Array:
    columns, piece, offset = _located(c, breaks, x)
    slopes = _power_series(columns[:, piece], offset, nu + 1)
    return times(np.reshape(d_out, slopes.shape), conj(slopes)).sum(axis=1).reshape(np.shape(x))


@pullback(_PRIMITIVE, wrt="breaks")
def on_pieces_breaks_pullback(
    d_out: Array, value: Array, c: Array, breaks: Array, x: Array, nu: int
) -> Array:
    d_x = np.real(np.ravel(on_pieces_points_pullback(d_out, value, c, breaks, x, nu)))
    return -np.bincount(_piece(breaks, np.ravel(x)), d_x, len(breaks))


@pushforward(_PRIMITIVE)
def on_pieces_pushforward(
    tangents: Any, result: Array, value: Array, c: Array, breaks: Array, x: Array, nu: int
) -> Array:
    columns, piece, offset = _located(c, breaks, x)
    moves = (np.ravel(tangents["x"]) - tangents["breaks"][piece])[:, None]
    along_c = _power_series(tangents["c"].reshape(columns.shape)[:, piece], offset, nu)
    along_x = scaled(moves, _power_series(columns[:, piece], offset, nu + 1))
    return (along_c + along_x).reshape(value.shape)


def _has_known_basis(self: Any, *args: Any, **kwargs: Any) -> bool:
    """Before SciPy 1.18 the method is inherited, perhaps by a class with a basis of its own."""
    return isinstance(self, scipy.interpolate.PPoly | scipy.interpolate.BPoly)


@linked_by(f"{_HOME}.PPoly.__call__", f"{_HOME}.BPoly.__call__", when=_has_known_basis)
def call_ppoly(
    memory: Memory, value: Array, self: Any, x: Any, nu: int = 0, extrapolate: Any = None
) -> Array:
    x = as_operand(memory, x)
    if (self.extrapolate if extrapolate is None else extrapolate) == "periodic":
        x = memory.call(_wrapped, x, self.x)

    is_bernstein = isinstance(self, scipy.interpolate.BPoly)
    c = memory.call(_in_powers, self.c, self.x) if is_bernstein else self.c

    def link(value: Array) -> Array:
        return memory.call(on_pieces, value, c, self.x, x, nu)

    return with_points_first(memory, link, value, x, self.axis)


def _in_powers(c: Array, breaks: Array) -> Array:
    """The coefficient of a power is a forward difference of Bernstein's."""
    degree, widths = len(c) - 1, np.diff(breaks).reshape((-1,) + (1,) * (c.ndim - 2))
    powers = range(degree, -1, -1)
    return np.stack([math.comb(degree, p) * np.diff(c, p, axis=0)[0] / widths**p for p in powers])


def _wrapped(x: Array, breaks: Array) -> Array:
    return breaks[0] + (x - breaks[0]) % (breaks[-1] - breaks[0])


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
