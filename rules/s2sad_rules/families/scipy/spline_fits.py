"""Splines that interpolate their data, or that fit it by least squares on the knots they have.

Either is a banded linear system. A smoothing spline of FITPACK's solves another problem, which
shows in its coefficients, and is refused.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.functions import with_slope
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.bsplines import local_basis, tensor_basis
from s2sad_rules.families.scipy.plain_calls import (
    differentiated_as,
    require_agreement,
    unfollowed,
)
from s2sad_rules.runtime.follow.stand_ins import detached, fixed, stand_in
from s2sad_rules.runtime.unseen.foreign import plainly
from s2sad_rules.solvers.nesting import varies
from s2sad_rules.table.forms import bookkeeping

_HOME = "scipy.interpolate"
_SMOOTHED = (
    "FITPACK smooths by a search that has no derivative",
    "Pass `s=0` to interpolate, give the knots to fit by least squares, "
    "or use `make_smoothing_spline` with `lam`.",
)
_RESIDUAL = "the residual that FITPACK reports"
_NO_ENDS = (None, None)


def fitted(knots: Array, degree: int, x: Array, y: Array, w: Array = None) -> Array:
    """The coefficients, a row for each B-spline and a column for each of `y`."""
    numbers, values = local_basis(knots, degree, 0, x)
    count, y = len(knots) - degree - 1, y.reshape(len(y), -1)
    band = np.zeros((2 * degree + 1, count))
    if len(x) == count:
        band[degree + np.arange(count)[:, None] - numbers, numbers] = values
        return scipy.linalg.solve_banded((degree, degree), band, y, check_finite=False)
    weighted = values if w is None else values * np.asarray(w)[:, None] ** 2
    rows, columns = numbers[:, :, None], numbers[:, None]
    np.add.at(band, (degree + rows - columns, columns), weighted[:, :, None] * values[:, None])
    moments = np.zeros((count, y.shape[1]), np.result_type(y, 1.0))
    np.add.at(moments, numbers, weighted[:, :, None] * y[:, None])
    return scipy.linalg.solve_banded((degree, degree), band, moments, check_finite=False)


def _fitted_densely(numbers: Array, values: Array, count: int, y: Array, w: Array) -> Array:
    """For a basis whose matrix is not a narrow band."""
    design = np.zeros((len(y), count))
    np.add.at(design, (np.arange(len(y))[:, None], numbers), values)
    weights = np.ones((len(y), 1)) if w is None else np.asarray(w)[: len(y), None]
    return np.linalg.pinv(weights * design) @ (weights * y.reshape(len(y), -1))


def _fitted_periodic(knots: Array, degree: int, x: Array, y: Array, w: Array) -> Array:
    """The last point is the first again, and so are the last `degree` coefficients."""
    numbers, values = local_basis(knots, degree, 0, x[:-1])
    period = len(knots) - 2 * degree - 1
    c = _fitted_densely(numbers % period, values, period, y[:-1], w)
    return c[np.arange(period + degree) % period]


def _knots(
    found: Array, degree: int, x: Array, inner: Any, ends: Any, is_periodic: bool = False
) -> Array:
    """The knots that SciPy `found`, as they follow the data, the `inner` ones and the `ends`."""
    if not varies(x, inner, *ends):
        return found
    if inner is None:  # each is a point, or halfway between two
        before, share = _places_among(x, found[degree + 1 : len(found) - degree - 1])
        inner = x[before] + share * (x[before + 1] - x[before])
    low = x[0] if ends[0] is None or is_periodic else ends[0]
    high = x[-1] if ends[1] is None or is_periodic else ends[1]
    breaks = np.concatenate([np.array([low]), np.asarray(inner), np.array([high])])
    numbers, last = np.arange(-degree, len(breaks) + degree), len(breaks) - 1
    if is_periodic:
        return with_slope(found, breaks[numbers % last] + numbers // last * (high - low))
    return with_slope(found, breaks[np.clip(numbers, 0, last)])


@bookkeeping
def _places_among(x: Array, knots: Array) -> tuple[Array, Array]:
    before = x[1:-1].searchsorted(knots, "right")
    return before, (knots - x[before]) / (x[before + 1] - x[before])


def _with_slope_of_fit(found: Array, restated: Array) -> Array:
    """FITPACK's coefficients can have spare entries at their end."""
    restated = np.ravel(restated)
    require_agreement(found[: len(restated)], restated, *_SMOOTHED)
    return with_slope(found, np.concatenate([restated, np.zeros(len(found) - len(restated))]))


def _curve(tck: Any, x: Any, y: Any, w: Any, inner: Any, ends: Any, is_periodic: bool) -> Any:
    x, y, degree = np.asarray(x, dtype=float), np.asarray(y, dtype=float), tck[2]
    knots = _knots(tck[0], degree, x, inner, ends, is_periodic)
    c = (_fitted_periodic if is_periodic else fitted)(knots, degree, x, y, w)
    if y.ndim == 1:
        return knots, _with_slope_of_fit(tck[1], c), degree
    return [knots, [_with_slope_of_fit(tck[1][i], c[:, i]) for i in range(y.shape[1])], degree]


@differentiated_as(f"{_HOME}.splrep")
def splrep(
    result: Any,
    x: Array,
    y: Array,
    w: Array = None,
    xb: Array = None,
    xe: Array = None,
    k: int = 3,
    task: int = 0,
    s: Array = None,
    t: Array = None,
    full_output: int = 0,
    per: int = 0,
    quiet: int = 1,
) -> Any:
    tck = _curve(result[0] if full_output else result, x, y, w, t, (xb, xe), bool(per))
    if not full_output:
        return tck
    return (tck, unfollowed(result[1], _RESIDUAL, tck[1]), *result[2:])


@stand_in(f"{_HOME}.splprep")
def splprep(
    x: Any,
    w: Array = None,
    u: Array = None,
    ub: Array = None,
    ue: Array = None,
    k: int = 3,
    task: int = 0,
    s: Array = None,
    t: Array = None,
    full_output: int = 0,
    nest: int | None = None,
    per: int = 0,
    quiet: int = 1,
) -> Any:
    """A curve's parameter is by default its length along the chords."""
    x = np.asarray(x)
    arguments = [detached(x), w, u, ub, ue, k, task, s, t, full_output, nest]
    result = plainly(scipy.interpolate.splprep, [*arguments, per, quiet], {})
    if per:
        x[:, -1] = x[:, 0]  # as SciPy does to its argument
    tck, found = result[0] if full_output else result
    if u is None:
        lengths = np.cumsum(np.linalg.norm(np.diff(x, axis=1), axis=0))
        u, ub, ue = np.concatenate([np.zeros(1), lengths / lengths[-1]]), None, None
    u = with_slope(found, np.asarray(u))
    inner = None if t is None or task != -1 else np.asarray(t)[k + 1 : -k - 1]
    tck = _curve(tck, u, x.T, w, inner, (ub, ue), bool(per))
    if not full_output:
        return tck, u
    return ((tck, u), unfollowed(result[1], _RESIDUAL, *tck[1]), *result[2:])


def _refit(spline: Any, x: Array, y: Array, w: Array, inner: Array, bbox: Any) -> None:
    """The object's other views of its knots and coefficients get their derivatives too."""
    t, c, _ = spline._eval_args
    knots, restated, _ = _curve(spline._eval_args, x, y, w, inner, bbox, False)
    c[...] = restated
    if knots is not t:
        t[...] = knots


@differentiated_as(
    f"{_HOME}.UnivariateSpline.__init__", f"{_HOME}.InterpolatedUnivariateSpline.__init__"
)
def fit_univariate(
    result: None,
    self: Any,
    x: Array,
    y: Array,
    w: Array = None,
    bbox: Any = _NO_ENDS,
    *args: Any,
    **options: Any,
) -> None:
    _refit(self, x, y, w, None, bbox)


@differentiated_as(f"{_HOME}.LSQUnivariateSpline.__init__")
def fit_univariate_on_knots(
    result: None,
    self: Any,
    x: Array,
    y: Array,
    t: Array,
    w: Array = None,
    bbox: Any = _NO_ENDS,
    *args: Any,
    **options: Any,
) -> None:
    _refit(self, x, y, w, t, bbox)


@differentiated_as(f"{_HOME}.UnivariateSpline.get_residual")
def residual_of_univariate(result: Array, self: Any) -> Array:
    return unfollowed(result, _RESIDUAL, self.get_coeffs())


@differentiated_as(f"{_HOME}.RectBivariateSpline.__init__")
def fit_table(
    result: None,
    self: Any,
    x: Array,
    y: Array,
    z: Array,
    bbox: Any = _NO_ENDS * 2,
    *args: Any,
    **options: Any,
) -> None:
    """One variable is fitted after the other."""
    x, y = np.asarray(np.ravel(x), dtype=float), np.asarray(np.ravel(y), dtype=float)
    kx, ky = self.degrees
    tx, ty = _knots(self.tck[0], kx, x, None, bbox[:2]), _knots(self.tck[1], ky, y, None, bbox[2:])
    c = fitted(ty, ky, y, fitted(tx, kx, x, np.asarray(z, dtype=float)).T).T
    _store_surface(self, tx, ty, c)


def _store_surface(surface: Any, tx: Array, ty: Array, c: Array) -> None:
    surface.tck = (tx, ty, _with_slope_of_fit(surface.tck[2], c))
    surface.fp = unfollowed(surface.fp, _RESIDUAL, c)


@differentiated_as(f"{_HOME}.LSQBivariateSpline.__init__")
def fit_scattered_on_knots(
    result: None,
    self: Any,
    x: Array,
    y: Array,
    z: Array,
    tx: Array,
    ty: Array,
    w: Array = None,
    bbox: Any = _NO_ENDS * 2,
    *args: Any,
    **options: Any,
) -> None:
    fixed([x, y, tx, ty, bbox], "the points or knots of `LSQBivariateSpline`")
    (tx, ty, c), (kx, ky) = self.tck, self.degrees
    points = np.stack([np.ravel(x), np.ravel(y)], axis=1)
    numbers, values = tensor_basis(((tx, kx, 0), (ty, ky, 0)), points, "clip")
    _store_surface(self, tx, ty, _fitted_densely(numbers, values, len(c), np.ravel(z), w))


def _with_data(spline: Any, knots: Array, x: Any, y: Any, w: Any) -> Any:
    rows = np.moveaxis(np.asarray(y), spline.axis, 0)
    c = fitted(knots, spline.k, np.asarray(x, dtype=float), rows, w)
    spline.t, spline.c = knots, with_slope(spline.c, c.reshape(spline.c.shape))
    return spline


def _has_no_end_conditions(
    x: Any, y: Any, k: int = 3, t: Any = None, bc_type: Any = None, *args: Any, **options: Any
) -> bool:
    return k > 1 and bc_type is None


@differentiated_as(f"{_HOME}.make_interp_spline", when=_has_no_end_conditions)
def make_interp_spline(
    spline: Any, x: Any, y: Any, k: int = 3, t: Any = None, *args: Any, **options: Any
) -> Any:
    x = np.asarray(x, dtype=float)
    knots = _knots(spline.t, k, x, None, _NO_ENDS) if t is None else np.asarray(t, dtype=float)
    return _with_data(spline, knots, x, y, None)


@differentiated_as(f"{_HOME}.make_lsq_spline")
def make_lsq_spline(
    spline: Any, x: Any, y: Any, t: Any, k: int = 3, w: Any = None, *args: Any, **options: Any
) -> Any:
    return _with_data(spline, np.asarray(t, dtype=float), x, y, w)
