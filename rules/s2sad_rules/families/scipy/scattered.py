"""Interpolation of scattered data: `griddata`'s three interpolators, and radial functions."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.functions import with_slope
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.plain_calls import differentiated_as, unfollowed
from s2sad_rules.families.scipy.spline_values import points_from_coordinates
from s2sad_rules.runtime.follow.stand_ins import detached, fixed
from s2sad_rules.solvers.nesting import varies
from s2sad_rules.table.forms import bookkeeping

_HOME = "scipy.interpolate"


@differentiated_as(f"{_HOME}.LinearNDInterpolator", f"{_HOME}.CloughTocher2DInterpolator")
def triangulated(
    self: Any, points: Any, values: Any, fill_value: Any = np.nan, *args: Any, **options: Any
) -> Any:
    self.values = with_slope(self.values, np.reshape(values, self.values.shape))
    if varies(fill_value):
        self.fill_value = with_slope(self.fill_value, fill_value)
    if hasattr(self, "grad"):
        self.grad = unfollowed(self.grad, "the estimated gradients", self.values)
    points = points.points if hasattr(points, "simplices") else points_from_coordinates(points)
    if self.scale is not None:
        self.offset, self.scale = np.mean(points, axis=0), np.ptp(points, axis=0)
    self.points = with_slope(self.points, _rescaled(self, points))
    return self


def _rescaled(self: Any, points: Array) -> Array:
    return points if self.scale is None else (points - self.offset) / self.scale


def _are_linear(self: Any) -> bool:
    return isinstance(self, scipy.interpolate.LinearNDInterpolator)


@differentiated_as(f"{_HOME}.LinearNDInterpolator.__call__")
def call_triangulated(value: Array, self: Any, *args: Any, simplex_tolerance: float = 1.0) -> Array:
    """The cubic interpolator has the same method."""
    size = self.points.shape[1]
    xi = _rescaled(self, points_from_coordinates(args, size).reshape(-1, size))
    cells = _cells(self.tri, xi, simplex_tolerance)
    is_inside = (cells >= 0)[:, None]
    if _are_linear(self):
        corners = self.tri.simplices[np.maximum(cells, 0)]
        last = self.points[corners[:, -1]]
        edges = np.swapaxes(self.points[corners[:, :-1]] - last[:, None], 1, 2)
        edges = np.where(is_inside[:, :, None], edges, np.eye(size))
        shares = np.linalg.solve(edges, np.where(is_inside, xi - last, 0.0)[:, :, None])
        heights = self.values[corners]
        found = heights[:, -1] + np.sum(shares * (heights[:, :-1] - heights[:, -1:]), axis=1)
    else:
        fixed([xi, self.points], "the points of a cubic interpolation on triangles")
        found = _cubic_weights(self.tri, xi, simplex_tolerance) @ self.values
    return with_slope(value, np.where(is_inside, found, self.fill_value).reshape(value.shape))


@bookkeeping
def _cells(triangulation: Any, xi: Array, slack: float) -> Array:
    return triangulation.find_simplex(xi, tol=slack * 100 * np.finfo(float).eps)


@bookkeeping
def _cubic_weights(triangulation: Any, xi: Array, slack: float) -> Array:
    """It is linear in its data, so interpolating the identity gives its matrix."""
    identity = np.eye(triangulation.npoints)
    weights = scipy.interpolate.CloughTocher2DInterpolator(triangulation, identity, 0.0, 1e-12)
    return weights(xi) if slack == 1 else weights(xi, simplex_tolerance=slack)


@differentiated_as(f"{_HOME}.NearestNDInterpolator.__init__")
def keep_nearest(result: None, self: Any, x: Any, y: Any, *args: Any, **options: Any) -> None:
    self.values, points = np.asarray(y), points_from_coordinates(x)
    for name in ("points",) if self.scale is None else ("points", "offset", "scale"):
        setattr(self, name, unfollowed(getattr(self, name), f"the attribute `{name}`", points))


@differentiated_as(f"{_HOME}.NearestNDInterpolator.__call__")
def call_nearest(value: Array, self: Any, *args: Any, **options: Any) -> Array:
    return with_slope(value, self.values[_nearest_rows(self, args, options)].reshape(value.shape))


@bookkeeping
def _nearest_rows(interpolator: Any, args: Any, options: Any) -> Array:
    numbering = copy.copy(interpolator)
    numbering.values = np.arange(len(interpolator.values), dtype=float)
    return np.nan_to_num(numbering(*args, **options)).astype(int)


def _radial(kernel: str, squares: Array) -> Array:
    """Of the squared distance, so that the smooth ones are smooth at a data point too."""
    if kernel == "gaussian":
        return np.exp(-squares)
    if kernel in _OF_ONE_PLUS_SQUARE:
        sign, power = _OF_ONE_PLUS_SQUARE[kernel]
        return sign * (1 + squares) ** power
    is_zero = squares == 0
    squares = np.where(is_zero, 1.0, squares)
    if kernel == "thin_plate_spline":
        return np.where(is_zero, 0.0, squares * np.log(squares) / 2)
    sign, power = _OF_SQUARE[kernel]
    return np.where(is_zero, 0.0, sign * squares**power)


_OF_ONE_PLUS_SQUARE = {
    "multiquadric": (-1, 0.5),
    "inverse_multiquadric": (1, -0.5),
    "inverse_quadratic": (1, -1.0),
}
_OF_SQUARE = {"linear": (-1, 0.5), "cubic": (1, 1.5), "quintic": (-1, 2.5)}


def _radial_basis(self: Any, x: Array, centres: Array, shift: Array, scale: Array) -> Array:
    """A row for each point: the radial functions, then the monomials."""
    gaps = self.epsilon * (x[..., :, None, :] - centres[..., None, :, :])
    monomials = np.prod(((x - shift) / scale)[..., None, :] ** self.powers, axis=-1)
    return np.concatenate([_radial(self.kernel, np.sum(gaps * gaps, axis=-1)), monomials], axis=-1)


def _radial_coefficients(self: Any, rows: Any, shift: Array, scale: Array) -> Array:
    centres, data = self.y[rows], self.d[rows]
    count, extra = centres.shape[-2], len(self.powers)
    top = _radial_basis(self, centres, centres, shift, scale)
    top = top + self.smoothing[rows][..., None] * np.eye(count, count + extra)
    corner = np.zeros((*top.shape[:-2], extra, extra))
    bottom = np.concatenate([np.swapaxes(top[..., count:], -1, -2), corner], axis=-1)
    below = np.zeros((*top.shape[:-2], extra, data.shape[-1]))
    return np.linalg.solve(np.concatenate([top, bottom], -2), np.concatenate([data, below], -2))


@differentiated_as(f"{_HOME}.RBFInterpolator.__init__")
def fit_radial(
    result: None,
    self: Any,
    y: Any,
    d: Any,
    neighbors: int | None = None,
    smoothing: Any = 0.0,
    kernel: str = "thin_plate_spline",
    epsilon: Any = None,
    degree: int | None = None,
) -> None:
    """The shift and scale of the monomials change nothing in the interpolant, so they are held."""
    d = np.stack([np.real(d), np.imag(d)], axis=-1) if np.iscomplexobj(d) else np.asarray(d)
    self.y, self.d = with_slope(self.y, np.asarray(y)), with_slope(self.d, d.reshape(self.d.shape))
    self.smoothing = with_slope(self.smoothing, np.broadcast_to(smoothing, self.smoothing.shape))
    if epsilon is not None:
        self.epsilon = float(epsilon)
    if neighbors is None:
        restated = _radial_coefficients(self, slice(None), self._shift, self._scale)
        self._coeffs = with_slope(self._coeffs, restated)


@differentiated_as(f"{_HOME}.RBFInterpolator.__call__")
def call_radial(value: Array, self: Any, x: Any) -> Array:
    x = np.asarray(x, dtype=float)
    if self.neighbors is None:
        found = _radial_basis(self, x, self.y, self._shift, self._scale) @ self._coeffs
    else:
        rows, scale = _neighbourhoods(self.y, x, self.neighbors)
        x, shift = x[:, None], detached(x)[:, None]
        basis = _radial_basis(self, x, self.y[rows], shift, scale)
        found = (basis @ _radial_coefficients(self, rows, shift, scale))[:, 0]
    if np.iscomplexobj(value):
        found = found[:, ::2] + 1j * found[:, 1::2]
    return with_slope(value, found.reshape(value.shape))


@bookkeeping
def _neighbourhoods(centres: Array, x: Array, count: int) -> tuple[Array, Array]:
    """The rows of the centres nearest to each point, and the extent of those."""
    rows = scipy.spatial.KDTree(centres).query(x, count)[1].reshape(len(x), count)
    extent = np.ptp(centres[rows], axis=1, keepdims=True)
    return rows, np.where(extent == 0, 1.0, extent)
