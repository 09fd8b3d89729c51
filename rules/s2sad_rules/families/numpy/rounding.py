"""Rounding, remainders, and the parts of a floating-point number."""

from __future__ import annotations

from s2sad_rules.arrays.cotangents import times
from s2sad_rules.arrays.namespaces import Array, Namespace, Pair, namespace
from s2sad_rules.table.forms import constant, elementwise, pullback, stepwise

stepwise("numpy.floor")
stepwise("numpy.ceil")
stepwise("numpy.trunc", "numpy.fix")
stepwise("numpy.rint")
stepwise("numpy.spacing")
stepwise("numpy.signbit")
stepwise("numpy.isnan", "math.isnan", "cmath.isnan")
stepwise("numpy.isinf", "math.isinf", "cmath.isinf")
stepwise("numpy.isfinite", "math.isfinite", "cmath.isfinite")

# These give integers where NumPy's give floats, so they cannot share a rule.
constant("math.floor", "math.ceil", "math.trunc", "builtins.round")
constant("numpy.round", "numpy.around", "ndarray.round")


@elementwise("numpy.fmod", "math.fmod", passes_nan_from=(0,))
@elementwise("math.remainder", passes_nan_from=(0,))
def remainder_of_any_kind(xp: Namespace, out: Array, x: Array, y: Array) -> Pair:
    """Recovering the quotient from `out` agrees with it even where `x / y` rounds to an integer."""
    return 1, xp.rint((out - x) / y)


@pullback("numpy.divmod", wrt=("x", "y"), several=True, broadcasts=True)
def divmod_pullback(cotangent: Pair, result: Pair, x: Array, y: Array, /) -> Pair:
    return cotangent[1], times(cotangent[1], -result[0])


@pullback("numpy.modf", "math.modf", wrt="x", several=True)
def modf_pullback(cotangent: Pair, x: Array, /) -> Array:
    return cotangent[0]


@pullback("numpy.frexp", "math.frexp", wrt="x", several=True)
def frexp_pullback(cotangent: Pair, result: Pair, x: Array, /) -> Array:
    return namespace(x).ldexp(cotangent[0], -result[1])


@pullback("numpy.ldexp", "math.ldexp", wrt="x", linear=True, broadcasts=True)
def ldexp_pullback(cotangent: Array, x: Array, exponent: Array, /) -> Array:
    return namespace(cotangent).ldexp(cotangent, exponent)


@elementwise("numpy.copysign", "math.copysign", wrt=0, passes_nan_from=(0,))
def copysign(xp: Namespace, out: Array, x: Array, y: Array) -> Array:
    """Zero at the kink, like `abs`."""
    return xp.sign(x) * xp.sign(out)


@elementwise("numpy.nextafter", "math.nextafter", wrt=0)
def nextafter(xp: Namespace, out: Array, x: Array, toward: Array) -> Array:
    return 1
