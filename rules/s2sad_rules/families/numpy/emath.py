"""`numpy.emath`, whose functions turn complex when an operand is outside the real domain."""

from __future__ import annotations

import numpy as np

from s2sad_rules.arrays.cotangents import conj, over, times
from s2sad_rules.arrays.namespaces import Array, Pair
from s2sad_rules.families.numpy import arithmetic, exponentials, trigonometry
from s2sad_rules.table.forms import Function, pullback


def _chain(cotangent: Array, partial: Function, result: Array, *operands: Array) -> Array:
    """The ordinary function's partial, with operands that are complex if the result is."""
    promoted = [x - np.zeros_like(result) for x in operands]
    return times(cotangent, conj(partial(np, result, *promoted)))


@pullback("numpy.emath.sqrt", wrt="x", varying=True)
def emath_sqrt_pullback(cotangent: Array, result: Array, x: Array) -> Array:
    return _chain(cotangent, exponentials.sqrt, result, x)


@pullback("numpy.emath.log", wrt="x", varying=True)
def emath_log_pullback(cotangent: Array, x: Array) -> Array:
    return over(cotangent, conj(x))


@pullback("numpy.emath.log2", wrt="x", varying=True)
def emath_log2_pullback(cotangent: Array, x: Array) -> Array:
    return over(cotangent, exponentials.LN2 * conj(x))


@pullback("numpy.emath.log10", wrt="x", varying=True)
def emath_log10_pullback(cotangent: Array, x: Array) -> Array:
    return over(cotangent, exponentials.LN10 * conj(x))


@pullback("numpy.emath.logn", wrt=("n", "x"), varying=True, broadcasts=True)
def emath_logn_pullback(cotangent: Array, result: Array, n: Array, x: Array) -> Pair:
    log_base = np.emath.log(n)
    return times(cotangent, conj(-result / (n * log_base))), over(cotangent, conj(x * log_base))


@pullback("numpy.emath.power", wrt=("x", "p"), varying=True, broadcasts=True)
def emath_power_pullback(cotangent: Array, result: Array, x: Array, p: Array) -> Pair:
    return (
        _chain(cotangent, arithmetic.power_base, result, x, p),
        _chain(cotangent, arithmetic.power_exponent, result, x, p),
    )


@pullback("numpy.emath.arcsin", wrt="x", varying=True)
def emath_arcsin_pullback(cotangent: Array, result: Array, x: Array) -> Array:
    return _chain(cotangent, trigonometry.arcsin, result, x)


@pullback("numpy.emath.arccos", wrt="x", varying=True)
def emath_arccos_pullback(cotangent: Array, result: Array, x: Array) -> Array:
    return _chain(cotangent, trigonometry.arccos, result, x)


@pullback("numpy.emath.arctanh", wrt="x", varying=True)
def emath_arctanh_pullback(cotangent: Array, x: Array) -> Array:
    return over(cotangent, conj((1 - x) * (1 + x)))
