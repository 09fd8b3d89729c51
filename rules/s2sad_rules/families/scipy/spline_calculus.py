"""Integrals, derivatives and roots of the splines of `scipy.interpolate`."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.functions import with_slope
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.bsplines import Outside, local_basis, spline_values, tensor_basis
from s2sad_rules.families.scipy.plain_calls import differentiated_as
from s2sad_rules.families.scipy.spline_values import outside_of
from s2sad_rules.solvers.roots import implicit_root
from s2sad_rules.table.errors import Refusal

_HOME = "scipy.interpolate"


def _areas(knots: Array, degree: int, x: Array, outside: Outside) -> Array:
    """The integral of each B-spline up to the number `x`, which is a sum of higher B-splines."""
    count = len(knots) - degree - 1
    low, high, turns = knots[degree], knots[count], 0.0
    if outside == "wrap":
        turns = np.floor((x - low) / (high - low))
        x = x - turns * (high - low)
    elif outside != "extend":
        x = np.clip(x, low, high)
    higher = np.concatenate([knots[:1], knots, knots[-1:]])
    numbers, values = local_basis(higher, degree + 1, 0, np.array([x, low, high], dtype=float))
    shares = np.sum(values[:, :, None] * (numbers[:, :, None] > np.arange(count)), axis=1)
    wholes = (knots[degree + 1 :] - knots[:count]) / (degree + 1)
    return wholes * (shares[0] + turns * (shares[2] - shares[1]))


def _areas_between(knots: Any, degree: int, a: Array, b: Array, outside: Outside) -> Array:
    knots = np.asarray(knots)
    return _areas(knots, degree, b, outside) - _areas(knots, degree, a, outside)


def _integral(value: Array, tck: Any, a: Array, b: Array, outside: Outside) -> Array:
    areas = _areas_between(tck[0], tck[2], a, b, outside)
    total = np.tensordot(areas, np.asarray(tck[1])[: len(areas)], 1)
    return with_slope(value, np.reshape(total, np.shape(value)))


@differentiated_as(f"{_HOME}.BSpline.integrate")
def integrate_bspline(
    value: Array, self: Any, a: Array, b: Array, extrapolate: Any = None
) -> Array:
    return _integral(value, (self.t, self.c, self.k), a, b, outside_of(self, extrapolate))


@differentiated_as(f"{_HOME}.splint", when=lambda a, b, tck, full_output=0: not full_output)
def splint(value: Any, a: Array, b: Array, tck: Any, full_output: int = 0) -> Any:
    t, c, k = tck if isinstance(tck, tuple | list) else tck.tck
    if isinstance(value, list):
        return [_integral(value[i], (t, c[i], k), a, b, "fill") for i in range(len(value))]
    return _integral(value, (t, c, k), a, b, "fill")


@differentiated_as(f"{_HOME}.UnivariateSpline.integral")
def integrate_univariate(value: Array, self: Any, a: Array, b: Array) -> Array:
    return _integral(value, self._eval_args, a, b, "fill")


@differentiated_as(f"{_HOME}.BivariateSpline.integral")
def integrate_bivariate(
    value: Array, self: Any, xa: Array, xb: Array, ya: Array, yb: Array
) -> Array:
    across = _areas_between(self.tck[0], self.degrees[0], xa, xb, "fill")
    along = _areas_between(self.tck[1], self.degrees[1], ya, yb, "fill")
    return with_slope(value, across @ self.tck[2].reshape(len(across), len(along)) @ along)


def _all_derivatives(value: Any, x: Array, tck: Any) -> Any:
    """FITPACK gives a list for several points."""
    t, c, k = np.asarray(tck[0]), np.asarray(tck[1]), tck[2]
    orders = [spline_values(c, x, ((t, k, order),), "extend") for order in range(k + 1)]
    rows = np.concatenate(orders, axis=1)
    if isinstance(value, list):
        return [with_slope(value[i], rows[i]) for i in range(len(value))]
    return with_slope(value, rows[0])


@differentiated_as(f"{_HOME}.spalde", when=lambda x, tck: np.ndim(tck[1]) == 1)
def spalde(value: Any, x: Array, tck: Any) -> Any:
    return _all_derivatives(value, x, tck)


@differentiated_as(f"{_HOME}.UnivariateSpline.derivatives")
def derivatives_of_univariate(value: Any, self: Any, x: Array) -> Any:
    return _all_derivatives(value, x, self._eval_args)


@differentiated_as(
    f"{_HOME}.BivariateSpline.partial_derivative", when=lambda self, dx, dy: dx or dy
)
def partial_derivative(derived: Any, self: Any, dx: int, dy: int) -> Any:
    (tx, ty, c), (kx, ky) = self.tck, self.degrees
    tx, table = _derived(tx, kx, c.reshape(len(tx) - kx - 1, -1), dx)
    ty, table = _derived(ty, ky, table.T, dy)
    derived.tck = (tx, ty, with_slope(derived.tck[2], np.ravel(table.T)))
    return derived


def _derived(knots: Array, degree: int, c: Array, order: int) -> tuple[Array, Array]:
    for k in range(degree, degree - order, -1):
        knots = knots[1:-1]
        c = k * np.diff(c, axis=0) / (knots[k:] - knots[:-k])[:, None]
    return knots, c


@differentiated_as(f"{_HOME}.BSpline.design_matrix")
def design_matrix(matrix: Any, cls: Any, x: Any, t: Any, k: int, extrapolate: Any = False) -> Any:
    outside: Outside = "wrap" if extrapolate == "periodic" else "extend"
    values = tensor_basis(((np.asarray(t), k, 0),), np.reshape(x, (-1, 1)), outside)[1]
    matrix.data = with_slope(matrix.data, np.ravel(values))
    return matrix


def _height_above(x: Array, spline: Any, level: Array) -> Array:
    return spline(x) - level


def _roots(found: Array, spline: Any, level: Array, size: Array) -> Array:
    if not np.all(np.abs(_height_above(found, spline, level)) <= 1e-7 * (size + abs(level))):
        cause = "one of these roots is a jump, or an interval on which the spline is flat"
        raise Refusal(
            cause, "Pass `discontinuity=False`, or use `implicit_root` on those you need."
        )
    return implicit_root(_height_above, found, spline, level) if len(found) else found


@differentiated_as(f"{_HOME}.PPoly.solve", when=lambda self, *args, **options: self.c.ndim == 2)
def solve(found: Array, self: Any, y: Array = 0.0, *args: Any, **options: Any) -> Array:
    extended = scipy.interpolate.PPoly.construct_fast(self.c, self.x, True)
    return _roots(found, extended, y, np.max(np.abs(self.c)))


@differentiated_as(f"{_HOME}.UnivariateSpline.roots")
def roots_of_univariate(found: Array, self: Any) -> Array:
    return sproot(found, self._eval_args)


def _is_one_spline(tck: Any, mest: int = 10) -> bool:
    return isinstance(tck, tuple | list) and np.ndim(tck[1]) == 1


@differentiated_as(f"{_HOME}.sproot", when=_is_one_spline)
def sproot(found: Array, tck: Any, mest: int = 10) -> Array:
    return _roots(found, scipy.interpolate.BSpline(*tck), 0.0, np.max(np.abs(tck[1])))
