"""The polar form of complex numbers. The family `arithmetic` has their Cartesian parts."""

from __future__ import annotations

import math

from s2sad_rules.arrays.cotangents import conj, times, zeros_like
from s2sad_rules.arrays.guards import one_if_zero
from s2sad_rules.arrays.namespaces import Array, Namespace, is_complex, namespace
from s2sad_rules.table.forms import elementwise, pullback


@elementwise("s2sad_rules.cis", passes_nan_from=(0,))
def cis(xp: Namespace, out: Array, x: Array) -> Array:
    return 1j * out


@elementwise("s2sad_rules.cispi", passes_nan_from=(0,))
def cispi(xp: Namespace, out: Array, x: Array) -> Array:
    return 1j * math.pi * out


@elementwise("s2sad_rules.abs2", "s2sad_rules.abs_squared", passes_nan_from=(0,))
def abs2(xp: Namespace, out: Array, z: Array) -> Array:
    return 2 * xp.conj(z)


@elementwise("s2sad_rules.with_slope", wrt=1)
def with_slope(xp: Namespace, out: Array, value: Array, formula: Array) -> Array:
    return 1


@elementwise("numpy.angle", "cmath.phase", singular=True)
def angle(xp: Namespace, out: Array, z: Array) -> Array:
    """Zero at the origin, where the angle jumps."""
    return xp.where(z == 0, 0, -1j / one_if_zero(xp, z))


@pullback("numpy.angle", wrt="z")
def angle_pullback(cotangent: Array, result: Array, z: Array, deg: bool = False) -> Array:
    if not is_complex(z):
        return zeros_like(z)
    partial = angle(namespace(z), result, z)
    return times(cotangent, conj(partial)) * (180 / math.pi if deg else 1)


@pullback("numpy.sign", wrt="x")
def sign_pullback(cotangent: Array, result: Array, x: Array, /) -> Array:
    """Flat on the real line. For complex `x` it is `x / abs(x)`, which turns with the angle."""
    if not is_complex(x):
        return zeros_like(x)
    xp = namespace(x)
    turn = xp.imag(times(cotangent, xp.conj(result)))
    return times(turn, 1j * result / one_if_zero(xp, xp.abs(x)))


@pullback("numpy.real_if_close", wrt="a", linear=True, view="maybe", varying=True)
def real_if_close_pullback(cotangent: Array, a: Array, tol: float = 100) -> Array:
    return cotangent
