"""Calls of the splines and regular grids of `scipy.interpolate`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from s2sad_rules.arrays.functions import with_slope
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.bsplines import (
    Outside,
    linear_knots,
    link_to_spline,
)
from s2sad_rules.families.scipy.plain_calls import (
    as_operand,
    linked_by,
)
from s2sad_rules.runtime.follow.stand_ins import stand_in
from s2sad_rules.solvers.nesting import varies
from s2sad_rules.table.forms import Function, bookkeeping

if TYPE_CHECKING:
    from s2sad_rules.runtime.memory.memory import Memory

_HOME = "scipy.interpolate"
_FITPACK_MODES: dict[Any, Outside] = {1: "fill", "zeros": "fill", 3: "clip", "const": "clip"}


def with_points_first(memory: Memory, link: Function, value: Array, x: Any, axis: int) -> Array:
    """`link(value)`, for a value in which SciPy has put the axes of `x` at `axis`."""
    if axis == 0:
        return link(value)
    front = tuple(range(np.ndim(x)))
    back = tuple([axis + position for position in front])
    return memory.call(np.moveaxis, link(np.moveaxis(value, back, front)), front, back)


def outside_of(spline: Any, extrapolate: Any) -> Outside:
    extrapolate = spline.extrapolate if extrapolate is None else extrapolate
    return "wrap" if extrapolate == "periodic" else "extend" if extrapolate else "fill"


@linked_by(f"{_HOME}.BSpline.__call__")
def call_bspline(
    memory: Memory, value: Array, self: Any, x: Any, nu: int = 0, extrapolate: Any = None
) -> Array:
    axes, outside = ((self.t, self.k, nu),), outside_of(self, extrapolate)

    def link(value: Array) -> Array:
        return link_to_spline(memory, value, self.c, x, axes, outside)

    return with_points_first(memory, link, value, x, self.axis)


@linked_by(f"{_HOME}.NdBSpline.__call__")
def call_nd_bspline(
    memory: Memory, value: Array, self: Any, xi: Any, *, nu: Any = None, extrapolate: Any = None
) -> Array:
    knots = memory.call(getattr, self, "t")
    axes = [(knots[i], int(self.k[i]), 0 if nu is None else int(nu[i])) for i in range(len(knots))]
    return link_to_spline(memory, value, self.c, xi, tuple(axes), outside_of(self, extrapolate))


@linked_by(f"{_HOME}.splev")
def splev(memory: Memory, value: Any, x: Any, tck: Any, der: int = 0, ext: Any = 0) -> Any:
    if not isinstance(tck, tuple | list):
        return call_bspline(memory, value, tck, x, der, True)
    t, c, k = tck
    if isinstance(value, list):
        return [splev(memory, value[i], x, (t, c[i], k), der, ext) for i in range(len(value))]
    outside = _FITPACK_MODES.get(ext, "extend")
    if outside == "clip" and der:
        outside = "extend"  # FITPACK's derivatives ignore that mode
    return link_to_spline(memory, value, c, x, ((as_operand(memory, t), k, der),), outside)


@linked_by(f"{_HOME}.UnivariateSpline.__call__")
def call_univariate(
    memory: Memory, value: Array, self: Any, x: Any, nu: int = 0, ext: Any = None
) -> Array:
    return splev(memory, value, x, self._eval_args, nu, self.ext if ext is None else ext)


@linked_by(f"{_HOME}.BivariateSpline.__call__")
def call_bivariate(
    memory: Memory,
    value: Array,
    self: Any,
    x: Any,
    y: Any,
    dx: int = 0,
    dy: int = 0,
    grid: bool = True,
) -> Array:
    return _link_surface(memory, value, x, y, (*self.tck[:3], *self.degrees), dx, dy, grid)


@linked_by(f"{_HOME}.bisplev")
def bisplev(
    memory: Memory, value: Array, x: Any, y: Any, tck: Any, dx: int = 0, dy: int = 0
) -> Array:
    return _link_surface(memory, value, x, y, tck, dx, dy, True)


def _link_surface(
    memory: Memory, value: Array, x: Any, y: Any, tck: Any, dx: int, dy: int, grid: bool
) -> Array:
    tx, ty, c, kx, ky = tck
    if grid:
        x, y = memory.call(np.reshape, x, (-1, 1)), memory.call(np.ravel, y)
    axes = ((as_operand(memory, tx), kx, dx), (as_operand(memory, ty), ky, dy))
    return link_to_spline(memory, value, c, stacked(memory, (x, y)), axes, "clip")


def stacked(memory: Memory, xi: Any) -> Array:
    """Points with their coordinates along the last axis. A tuple has an item for each of those."""
    if not isinstance(xi, tuple) or len(xi) == 1:
        return as_operand(memory, xi[0] if isinstance(xi, tuple) else xi)
    if all(isinstance(part, float | int) for part in xi):
        return memory.call(np.array, xi)
    return memory.call(np.stack, memory.call(np.broadcast_arrays, *xi), axis=-1)


def _is_linear_grid(self: Any, xi: Any, method: str | None = None, **options: Any) -> bool:
    is_table = type(self.values) is np.ndarray and min(self.values.shape[: len(self.grid)]) > 1
    return is_table and (method or self.method) in ("linear", "nearest")


@linked_by(f"{_HOME}.RegularGridInterpolator.__call__", when=_is_linear_grid)
def call_grid(
    memory: Memory, value: Array, self: Any, xi: Any, method: str | None = None, nu: None = None
) -> Array:
    points, grid = stacked(memory, xi), self.grid
    has_fill = self.fill_value is not None and not self.bounds_error
    if (method or self.method) == "nearest":
        value = memory.call(_nearest_on_grid, value, grid, self.values, points, has_fill)
    else:
        axes = tuple([(linear_knots(memory, nodes), 1, 0) for nodes in grid])
        outside: Outside = "fill" if has_fill else "extend"
        value = link_to_spline(memory, value, self.values, points, axes, outside)
    if has_fill and memory.call(varies, self.fill_value):
        shape = value.shape[: value.ndim - self.values.ndim + len(grid)]
        is_beyond = _is_beyond(grid, points).reshape(shape + (1,) * (value.ndim - len(shape)))
        return memory.call(np.where, is_beyond, self.fill_value, value)
    return value


@bookkeeping
def _is_beyond(grid: tuple[Array, ...], points: Array) -> Array:
    points = np.reshape(points, (-1, len(grid)))
    low, high = [nodes[0] for nodes in grid], [nodes[-1] for nodes in grid]
    return np.any((points < low) | (points > high), axis=1)


def _nearest_on_grid(
    value: Array, grid: tuple[Array, ...], table: Array, points: Array, has_fill: bool
) -> Array:
    rows = table.reshape(-1, math.prod(table.shape[len(grid) :]))[_nearest_rows(grid, points)]
    if has_fill:
        rows = np.where(_is_beyond(grid, points)[:, None], 0.0, rows)
    return with_slope(value, rows.reshape(value.shape))


@bookkeeping
def _nearest_rows(grid: tuple[Array, ...], points: Array) -> Array:
    shape = [len(nodes) for nodes in grid]
    numbers = np.arange(math.prod(shape), dtype=float).reshape(shape)
    table = scipy.interpolate.RegularGridInterpolator(grid, numbers, "nearest", False, None)
    return np.nan_to_num(table(np.reshape(points, (-1, len(grid))))).astype(int)


def _is_plain_interp1d(self: Any, x: Any) -> bool:
    """The method is shared with the polynomial interpolators, whose source serves."""
    is_spline = hasattr(self, "_spline") or getattr(self, "_kind", None) == "linear"
    is_ours = type(self) is scipy.interpolate.interp1d and is_spline and self.y.ndim == 1
    return is_ours and len(self.x) > 1 and _is_within(self.x, x)


@bookkeeping
def _is_within(nodes: Array, x: Any) -> bool:
    """Then no fill value counts."""
    x = np.asarray(x)
    return bool(((nodes[0] <= x) & (x <= nodes[-1])).all())


@linked_by(f"{_HOME}.interp1d.__call__", when=_is_plain_interp1d)
def call_interp1d(memory: Memory, value: Array, self: Any, x: Any) -> Array:
    if hasattr(self, "_spline"):
        return call_bspline(memory, value, self._spline, x)
    axes = ((linear_knots(memory, self.x), 1, 0),)
    return link_to_spline(memory, value, self.y, x, axes, "extend")


@stand_in(*[f"{_HOME}.{module}._ndim_coords_from_arrays" for module in ("_interpnd", "interpnd")])
def points_from_coordinates(points: Any, ndim: int | None = None) -> Array:
    if isinstance(points, tuple) and len(points) > 1:
        return np.stack(np.broadcast_arrays(*points), axis=-1).astype(np.float64)
    points = np.asarray(points[0] if isinstance(points, tuple) else points)
    return points.reshape(-1, ndim or 1) if points.ndim == 1 else points
