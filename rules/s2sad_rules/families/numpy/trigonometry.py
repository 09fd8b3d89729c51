"""Circular and hyperbolic functions, their inverses, and angles."""

from __future__ import annotations

import math

from s2sad_rules.arrays.guards import one_if_zero
from s2sad_rules.arrays.namespaces import Array, Namespace
from s2sad_rules.table.forms import elementwise


@elementwise("numpy.sin", "math.sin", "cmath.sin", passes_nan_from=(0,))
def sin(xp: Namespace, out: Array, x: Array) -> Array:
    return xp.cos(x)


@elementwise("numpy.cos", "math.cos", "cmath.cos", passes_nan_from=(0,))
def cos(xp: Namespace, out: Array, x: Array) -> Array:
    return -xp.sin(x)


@elementwise("numpy.tan", "math.tan", "cmath.tan")
def tan(xp: Namespace, out: Array, x: Array) -> Array:
    return 1 + out**2


@elementwise("numpy.sinh", "math.sinh", "cmath.sinh", passes_nan_from=(0,))
def sinh(xp: Namespace, out: Array, x: Array) -> Array:
    return xp.cosh(x)


@elementwise("numpy.cosh", "math.cosh", "cmath.cosh", passes_nan_from=(0,))
def cosh(xp: Namespace, out: Array, x: Array) -> Array:
    return xp.sinh(x)


@elementwise("numpy.tanh", "math.tanh", "cmath.tanh")
def tanh(xp: Namespace, out: Array, x: Array) -> Array:
    """As accurate as `out`: the slope is zero once `out` has rounded to one."""
    return 1 - out**2


@elementwise("numpy.arcsin", "numpy.asin", "math.asin", singular=True, passes_nan_from=(0,))
def arcsin(xp: Namespace, out: Array, x: Array) -> Array:
    return 1 / _root_of_one_minus_square(xp, x)


@elementwise("numpy.arccos", "numpy.acos", "math.acos", singular=True, passes_nan_from=(0,))
def arccos(xp: Namespace, out: Array, x: Array) -> Array:
    return -1 / _root_of_one_minus_square(xp, x)


def _root_of_one_minus_square(xp: Namespace, x: Array) -> Array:
    """Adding 1 would lose the signed zero that tells the sides of a branch cut apart."""
    return xp.sqrt(-x - -1) * xp.sqrt(x - -1)


@elementwise("numpy.arctan", "numpy.atan", "math.atan", "cmath.atan")
def arctan(xp: Namespace, out: Array, x: Array) -> Array:
    return 1 / (1 + x * x)


@elementwise("numpy.arcsinh", "numpy.asinh", "math.asinh", "cmath.asinh", passes_nan_from=(0,))
def arcsinh(xp: Namespace, out: Array, x: Array) -> Array:
    """Going through `out` cannot overflow, and is on the right side of the branch cuts."""
    return 1 / xp.cosh(out)


@elementwise(
    "numpy.arccosh", "numpy.acosh", "math.acosh", "cmath.acosh", singular=True, passes_nan_from=(0,)
)
def arccosh(xp: Namespace, out: Array, x: Array) -> Array:
    return 1 / xp.sinh(out)


@elementwise("numpy.arctanh", "numpy.atanh", "math.atanh", "cmath.atanh")
def arctanh(xp: Namespace, out: Array, x: Array) -> Array:
    return 1 / ((1 - x) * (1 + x))


@elementwise("numpy.arctan2", "numpy.atan2", "math.atan2", singular=True)
def arctan2(xp: Namespace, out: Array, y: Array, x: Array) -> tuple[Array, Array]:
    """Zero at the origin. Dividing twice avoids the overflow of the squared radius."""
    radius = one_if_zero(xp, xp.hypot(x, y))
    return x / radius / radius, -(y / radius) / radius


@elementwise("numpy.hypot", "math.hypot", passes_nan_from=(0, 1))
def hypot(xp: Namespace, out: Array, x: Array, y: Array) -> tuple[Array, Array]:
    """Zero at the kink."""
    radius = one_if_zero(xp, out)
    return x / radius, y / radius


@elementwise("numpy.deg2rad", "numpy.radians", "math.radians", passes_nan_from=(0,))
def deg2rad(xp: Namespace, out: Array, x: Array) -> Array:
    return math.pi / 180


@elementwise("numpy.rad2deg", "numpy.degrees", "math.degrees", passes_nan_from=(0,))
def rad2deg(xp: Namespace, out: Array, x: Array) -> Array:
    return 180 / math.pi


# The slope of sinc is x times a series in x**2. These reach double precision for |x| < 0.1.
_SINC_SERIES = [2 * k * (-(math.pi**2)) ** k / math.factorial(2 * k + 1) for k in range(6, 0, -1)]


@elementwise("numpy.sinc", passes_nan_from=(0,))
def sinc(xp: Namespace, out: Array, x: Array) -> Array:
    """The closed form cancels near zero, so a series takes over there."""
    is_near = xp.abs(x) < 0.1
    near, far = xp.where(is_near, x, 0), xp.where(is_near, 1, x)
    series = _SINC_SERIES[0]
    for coefficient in _SINC_SERIES[1:]:
        series = series * near**2 + coefficient
    return xp.where(is_near, near * series, (xp.cos(math.pi * far) - out) / far)
