"""The values of B-splines in any number of variables.

One primitive serves FITPACK's splines, `BSpline` and `NdBSpline`, and also linear interpolation,
which is the spline of degree one.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import scipy

from s2sad_rules.arrays.cotangents import conj, times
from s2sad_rules.arrays.functions import with_slope
from s2sad_rules.arrays.namespaces import Array, Pair
from s2sad_rules.arrays.tangents import scaled
from s2sad_rules.families.scipy.plain_calls import as_operand
from s2sad_rules.solvers.nesting import varies
from s2sad_rules.table.forms import bookkeeping, pullback, pushforward

if TYPE_CHECKING:
    from s2sad_rules.runtime.memory.memory import Memory

# What a spline does beyond its base interval. "fill" gives a constant there.
Outside = Literal["extend", "fill", "clip", "wrap"]
Axis = tuple[Array, int, int]  # a variable's knots, its degree, and the order of the derivative

_PRIMITIVE = f"{__name__}.on_spline"


def local_basis(knots: Array, degree: int, order: int, x: Array) -> Pair:
    """The numbers of the B-splines that are not zero at each `x`, and their values there.

    This is the recurrence of Cox and de Boor, whose last `order` rounds take differences.
    """
    numbers = _numbers_near(knots, degree, x)
    if order > degree:
        return numbers, np.zeros(numbers.shape)
    starts, stops, x = knots[numbers[:, 1:]], knots[numbers[:, 1:] + degree], x[:, None]
    values, zero = np.ones(x.shape), np.zeros(x.shape)
    for level in range(1, degree + 1):
        start, stop = starts[:, degree - level :], stops[:, :level]
        share = values / (stop - start)
        if level > degree - order:
            falling, rising = -level * share, level * share
        else:
            falling, rising = share * (stop - x), share * (x - start)
        values = np.concatenate([falling, zero], axis=1) + np.concatenate([zero, rising], axis=1)
    return numbers, values


@bookkeeping
def _numbers_near(knots: Array, degree: int, x: Array) -> Array:
    """Each interval includes its left end. The outer ones that have a width extend without end."""
    breaks = knots[degree : len(knots) - degree]
    first, last = breaks.searchsorted(breaks[0], "right"), breaks.searchsorted(breaks[-1])
    interval = breaks[first:last].searchsorted(x, "right") + (first - 1)
    return interval[:, None] + np.arange(degree + 1)


def tensor_basis(axes: tuple[Axis, ...], points: Array, outside: Outside, along: int = -1) -> Pair:
    """As `local_basis`, for flattened coefficients. `along` is a variable to differentiate in."""
    for position in range(len(axes)):
        knots, degree, order = axes[position]
        x, low, high = points[:, position], knots[degree], knots[len(knots) - degree - 1]
        moved = x
        if outside == "wrap":
            moved = low + (x - low) % (high - low)
        elif outside != "extend":
            moved = np.where(x < low, low, np.where(x > high, high, x))
        own_numbers, own = local_basis(knots, degree, order + (position == along), moved)
        if outside == "fill" or (outside == "clip" and position == along):
            own = own * (moved == x)[:, None]
        if position == 0:
            numbers, weights = own_numbers, own
        else:
            shape = (len(x), numbers.shape[1] * (degree + 1))
            numbers = numbers[:, :, None] * (len(knots) - degree - 1) + own_numbers[:, None]
            numbers, weights = numbers.reshape(shape), (weights[:, :, None] * own[:, None])
            weights = weights.reshape(shape)
    return numbers, weights


def spline_values(
    c: Array, points: Array, axes: tuple[Axis, ...], outside: Outside, along: int = -1
) -> Array:
    """A row for each point. `c` is taken as a row for each B-spline, and may have spare rows."""
    numbers, weights = tensor_basis(axes, np.reshape(points, (-1, len(axes))), outside, along)
    return (weights[:, :, None] * _as_rows(c, axes)[numbers]).sum(axis=1)


def _as_rows(c: Array, axes: tuple[Axis, ...]) -> Array:
    return c.reshape(-1, math.prod(c.shape[len(axes) :]))


def on_spline(
    value: Array, c: Array, points: Array, axes: tuple[Axis, ...], outside: Outside
) -> Array:
    """A copy of `value`, which has the entries of `spline_values`."""
    return value.copy()


@pullback(_PRIMITIVE, wrt="c", varying=True)
def on_spline_coefficients_pullback(
    d_out: Array, value: Array, c: Array, points: Array, axes: tuple[Axis, ...], outside: Outside
) -> Array:
    numbers, weights = tensor_basis(axes, np.reshape(points, (-1, len(axes))), outside)
    d_c = np.zeros(_as_rows(c, axes).shape, np.result_type(d_out, 1.0))
    d_rows = np.reshape(d_out, (len(numbers), 1, d_c.shape[1]))
    np.add.at(d_c, numbers, times(d_rows, weights[:, :, None]))
    return d_c.reshape(c.shape)


@pullback(_PRIMITIVE, wrt="points")
def on_spline_points_pullback(
    d_out: Array, value: Array, c: Array, points: Array, axes: tuple[Axis, ...], outside: Outside
) -> Array:
    slopes = _slopes(c, points, axes, outside)
    d_points = times(np.reshape(d_out, slopes.shape[1:]), conj(slopes)).sum(axis=2)
    return d_points.T.reshape(np.shape(points))


@pushforward(_PRIMITIVE)
def on_spline_pushforward(
    tangents: Any,
    result: Array,
    value: Array,
    c: Array,
    points: Array,
    axes: tuple[Axis, ...],
    outside: Outside,
) -> Array:
    moves = np.reshape(tangents["points"], (-1, len(axes))).T[:, :, None]
    along_points = scaled(moves, _slopes(c, points, axes, outside)).sum(axis=0)
    return (spline_values(tangents["c"], points, axes, outside) + along_points).reshape(value.shape)


def _slopes(c: Array, points: Array, axes: tuple[Axis, ...], outside: Outside) -> Array:
    (knots, degree, order), *others = axes
    if not others and outside == "extend" and order < degree:  # SciPy's compiled code is quicker
        spline = scipy.interpolate.BSpline.construct_fast(
            knots * 1.0, _as_rows(c, axes) * 1.0, degree
        )
        return spline(np.ravel(points), order + 1)[None]
    return np.array([spline_values(c, points, axes, outside, i) for i in range(len(axes))])


def link_to_spline(
    memory: Memory, value: Array, c: Any, points: Any, axes: tuple[Axis, ...], outside: Outside
) -> Array:
    """Give SciPy's `value` the derivative of the spline."""
    c, points = as_operand(memory, c), as_operand(memory, points)
    if not memory.call(varies, *[axis[0] for axis in axes]):
        return memory.call(on_spline, value, c, points, axes, outside)
    restated = memory.call(spline_values, c, points, axes, outside)
    return memory.call(with_slope, value, memory.call(np.reshape, restated, value.shape))


def linear_knots(memory: Memory, nodes: Array) -> Array:
    """Of the spline whose coefficients are its values at these nodes."""
    return memory.call(np.take, nodes, _with_double_ends(len(nodes)))


@bookkeeping
def _with_double_ends(count: int) -> Array:
    positions = np.arange(-1, count + 1)
    positions[0], positions[-1] = 0, count - 1
    return positions
