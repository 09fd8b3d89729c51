"""Exponentials, logarithms and roots."""

from __future__ import annotations

import math

from s2sad_rules.arrays.namespaces import Array, Namespace
from s2sad_rules.table.forms import elementwise

LN2 = math.log(2)
LN10 = math.log(10)


@elementwise("numpy.exp", "math.exp", "cmath.exp")
def exp(xp: Namespace, out: Array, x: Array) -> Array:
    return out


@elementwise("numpy.exp2", "math.exp2", "scipy.special.exp2")
def exp2(xp: Namespace, out: Array, x: Array) -> Array:
    return LN2 * out


@elementwise("numpy.expm1", "math.expm1", "scipy.special.expm1")
def expm1(xp: Namespace, out: Array, x: Array) -> Array:
    """Not `out + 1`, which cancels for negative `x`."""
    return xp.exp(x)


@elementwise("numpy.log", "math.log", "cmath.log", passes_nan_from=(0,))
def log(xp: Namespace, out: Array, x: Array) -> Array:
    return 1 / x


@elementwise("math.log", singular=True)
def log_to_base(xp: Namespace, out: Array, x: Array, base: Array) -> tuple[Array, Array]:
    return 1 / (x * xp.log(base)), -out / (base * xp.log(base))


@elementwise("numpy.log2", "math.log2", passes_nan_from=(0,))
def log2(xp: Namespace, out: Array, x: Array) -> Array:
    return 1 / (LN2 * x)


@elementwise("numpy.log10", "math.log10", "cmath.log10", passes_nan_from=(0,))
def log10(xp: Namespace, out: Array, x: Array) -> Array:
    return 1 / (LN10 * x)


@elementwise("numpy.log1p", "math.log1p", "scipy.special.log1p", passes_nan_from=(0,))
def log1p(xp: Namespace, out: Array, x: Array) -> Array:
    return 1 / (1 + x)


@elementwise("numpy.logaddexp")
def logaddexp(xp: Namespace, out: Array, x: Array, y: Array) -> tuple[Array, Array]:
    """Not `exp(x - out)`: for large operands, `out` has lost the digits that matter."""
    return 1 / (1 + xp.exp(y - x)), 1 / (1 + xp.exp(x - y))


@elementwise("numpy.logaddexp2")
def logaddexp2(xp: Namespace, out: Array, x: Array, y: Array) -> tuple[Array, Array]:
    return 1 / (1 + xp.exp2(y - x)), 1 / (1 + xp.exp2(x - y))


@elementwise("numpy.sqrt", "math.sqrt", "cmath.sqrt", singular=True, passes_nan_from=(0,))
def sqrt(xp: Namespace, out: Array, x: Array) -> Array:
    return 0.5 / out


@elementwise("numpy.cbrt", "math.cbrt", "scipy.special.cbrt", singular=True, passes_nan_from=(0,))
def cbrt(xp: Namespace, out: Array, x: Array) -> Array:
    return (1 / out) ** 2 / 3  # squared first, a zero would stop the infinite second derivative


@elementwise("numpy.square", passes_nan_from=(0,))
def square(xp: Namespace, out: Array, x: Array) -> Array:
    return 2 * x


@elementwise("numpy.reciprocal", singular=True)
def reciprocal(xp: Namespace, out: Array, x: Array) -> Array:
    return -(out**2)
