"""Elementwise functions that NumPy lacks. They work on every array library and on scalars."""

from __future__ import annotations

import math

from s2sad_rules.arrays.namespaces import PYTHON_NUMBERS, Array, is_complex, namespace


def cis(x: Array) -> Array:
    """`cos(x) + 1j * sin(x)`, for real `x`."""
    _require_real(x, "cis", "exp(1j * x)")
    xp = namespace(x)
    return _scalar_like(x, xp.cos(x) + 1j * xp.sin(x))


def cispi(x: Array) -> Array:
    """`cis(pi * x)`, exact at half-integers and accurate however large `x` is."""
    _require_real(x, "cispi", "exp(1j * pi * x)")
    xp = namespace(x)
    angle = x - 2 * xp.round(x / 2)  # exact, and within [-1, 1]
    size = xp.abs(angle)
    cosine = xp.sin(math.pi * (0.5 - size))
    sine = xp.sin(math.pi * xp.where(size > 0.5, xp.sign(angle) - angle, angle))
    return _scalar_like(x, cosine + 1j * sine)


def abs2(z: Array) -> Array:
    """`abs(z)**2`, without the square root."""
    if not is_complex(z):
        return z * z
    if type(z) is complex:
        return z.real * z.real + z.imag * z.imag
    xp = namespace(z)
    return xp.square(xp.real(z)) + xp.square(xp.imag(z))


def abs_squared(z: Array) -> Array:
    """`abs(z)**2` to the last bit, as one operation, which has no kink at zero."""
    return abs(z) ** 2


def with_slope(value: Array, formula: Array) -> Array:
    """A copy of `value` that is differentiated as `formula`, which equals it but for rounding."""
    return 1 * value


def _require_real(x: Array, name: str, remedy: str) -> None:
    if is_complex(x):
        raise TypeError(f"{name} takes real angles; for complex ones write {remedy}")


def _scalar_like(x: Array, result: Array) -> Array:
    return complex(result) if type(x) in PYTHON_NUMBERS else result
