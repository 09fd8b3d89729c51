"""Conversions to Python's numbers, and what `math` and `cmath` have that NumPy does not."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import spread, times
from s2sad_rules.arrays.namespaces import Array, Namespace, Pair, namespace, shape_of
from s2sad_rules.table.forms import bookkeeping, composite, elementwise, pullback

ERF_SLOPE = 2 / math.sqrt(math.pi)


@elementwise("builtins.float", may_alias=True, passes_nan_from=(0,))
@elementwise("builtins.complex", may_alias=True, passes_nan_from=(0,))
def conversion(xp: Namespace, out: Array, x: Array) -> Array:
    return 1


@elementwise("builtins.complex", passes_nan_from=(0, 1))
def complex_from_parts(xp: Namespace, out: Array, real: Array, imag: Array) -> Pair:
    return 1, 1j


@pullback("ndarray.item", wrt="a", linear=True)
def item_pullback(cotangent: Array, a: Array, /, *index: Any) -> Array:
    if not index or not shape_of(a):
        return spread(cotangent, a)
    xp = namespace(a)
    is_read = xp.reshape(xp.arange(a.size) == _flat_position(a.shape, index), a.shape)
    return xp.where(is_read, cotangent, 0)


@bookkeeping
def _flat_position(shape: tuple[int, ...], index: tuple[Any, ...]) -> int:
    parts = index[0] if isinstance(index[0], tuple) else index
    lengths = shape if len(parts) > 1 else (math.prod(shape),)
    return int(np.ravel_multi_index(parts or (0,), lengths, mode="wrap"))


@pullback("math.fsum", wrt="terms", linear=True, sequence=True, passes_nan=True)
def fsum_pullback(cotangent: Array, terms: Sequence[float], /) -> list[Array]:
    return [cotangent] * len(terms)


@composite("math.fma")
def fma(x: float, y: float, z: float, /) -> float:
    return float(x * y + z)


@composite("math.sumprod")
def sumprod(p: Sequence[float], q: Sequence[float], /) -> float:
    return sum([x * y for x, y in zip(p, q, strict=True)])


@pullback("math.hypot", wrt="coordinates", passes_nan=True)
def hypot_pullback(cotangent: Array, result: float, /, *coordinates: float) -> tuple[Array, ...]:
    return tuple([times(cotangent, x / (result or 1.0)) for x in coordinates])


@pullback("math.dist", wrt=("p", "q"), passes_nan=True)
def dist_pullback(cotangent: Array, result: float, p: Array, q: Array, /) -> Pair:
    to_p = times(cotangent, np.subtract(p, q) / (result or 1.0))
    return to_p, -to_p


@elementwise("math.erf", "scipy.special.erf")
def erf(xp: Namespace, out: Array, x: Array) -> Array:
    return ERF_SLOPE * xp.exp(-x * x)


@elementwise("math.erfc", "scipy.special.erfc")
def erfc(xp: Namespace, out: Array, x: Array) -> Array:
    return -ERF_SLOPE * xp.exp(-x * x)


@pullback("math.gamma", wrt="x")
def math_gamma_pullback(cotangent: Array, result: float, x: float, /) -> Array:
    return times(cotangent, result * _digamma(float(x)))


@pullback("math.lgamma", wrt="x")
def lgamma_pullback(cotangent: Array, x: float, /) -> Array:
    return times(cotangent, _digamma(float(x)))


# B(2k) / 2k for the Bernoulli numbers B, from k = 7 down.
_DIGAMMA_SERIES = (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12)


def _digamma(x: float) -> float:
    """By reflection, recurrence and the asymptotic series (DLMF 5.5.4, 5.5.2 and 5.11.2)."""
    if x < 0 and math.isfinite(x):
        return _digamma(1 - x) - math.pi / math.tan(math.pi * (x - round(x)))
    if not x > 0:
        return math.nan
    shift = 0.0
    while x < 12:
        shift, x = shift + 1 / x, x + 1
    series = 0.0
    for coefficient in _DIGAMMA_SERIES:
        series = (series + coefficient) / x / x
    return math.log(x) - 0.5 / x - series - shift


# `cmath` takes a real operand outside the real domain, where NumPy's partials would give NaN.
@elementwise("cmath.asin", singular=True, passes_nan_from=(0,))
def complex_asin(xp: Namespace, out: Array, z: Array) -> Array:
    return 1 / xp.cos(out)


@elementwise("cmath.acos", singular=True, passes_nan_from=(0,))
def complex_acos(xp: Namespace, out: Array, z: Array) -> Array:
    return -1 / xp.sin(out)


@composite("cmath.log")
def complex_log_to_base(z: complex, base: complex, /) -> complex:
    return cmath.log(z) / cmath.log(base)


@composite("cmath.polar")
def polar(z: complex, /) -> tuple[float, float]:
    return abs(complex(z)), cmath.phase(z)


@elementwise("cmath.rect", passes_nan_from=(0,), singular=True)
def rect(xp: Namespace, out: Array, radius: Array, angle: Array) -> Pair:
    return xp.exp(1j * angle), 1j * out
