"""Elementwise functions that hand back one of their operands."""

from __future__ import annotations

from s2sad_rules.arrays.cotangents import select
from s2sad_rules.arrays.namespaces import Array, Namespace, Pair, is_complex, namespace
from s2sad_rules.table.forms import elementwise, pullback


def _share(xp: Namespace, out: Array, is_tied: Array, loses: Array) -> Array:
    """Tied operands share evenly. Starting from `out` keeps its precision."""
    return xp.where(is_tied, 0.5, xp.where(loses, 0, xp.ones_like(out)))


@elementwise("numpy.maximum", selects=True)
def maximum(xp: Namespace, out: Array, x: Array, y: Array) -> Pair:
    return _share(xp, out, x == y, x < y), _share(xp, out, x == y, y < x)


@elementwise("numpy.minimum", selects=True)
def minimum(xp: Namespace, out: Array, x: Array, y: Array) -> Pair:
    return _share(xp, out, x == y, x > y), _share(xp, out, x == y, y > x)


@elementwise("numpy.fmax", selects=True)
@elementwise("numpy.fmin", selects=True)
def extreme_skipping_nan(xp: Namespace, out: Array, x: Array, y: Array) -> Pair:
    return _share(xp, out, x == y, x != out), _share(xp, out, x == y, y != out)


@elementwise("numpy.clip", "ndarray.clip", wrt=0, selects=True)
def clip_value(xp: Namespace, out: Array, x: Array, low: Array, high: Array) -> Array:
    """The gradient passes at the bounds too."""
    return (out == x) | xp.isnan(out)


@elementwise("numpy.clip", wrt=1)
def clip_low(xp: Namespace, out: Array, x: Array, low: Array, high: Array) -> Array:
    return (out == low) & (x < low)


@elementwise("numpy.clip", wrt=2)
def clip_high(xp: Namespace, out: Array, x: Array, low: Array, high: Array) -> Array:
    """If the bounds cross, the upper one wins everywhere."""
    return (out == high) & (out != x) & ((x > high) | (low is not None and low > high))


@pullback("numpy.clip", wrt=("a", "a_min", "a_max", "min", "max"), broadcasts=True)
def clip_pullback(
    cotangent: Array,
    result: Array,
    a: Array,
    a_min: Array = None,
    a_max: Array = None,
    *,
    min: Array = None,
    max: Array = None,
) -> tuple[Array, ...]:
    low, high = (min if a_min is None else a_min), (max if a_max is None else a_max)
    to_value, to_low, to_high = clip_method_pullback(cotangent, result, a, low, high)
    return to_value, to_low, to_high, to_low, to_high


@pullback("ndarray.clip", wrt=("a", "min", "max"), broadcasts=True)
def clip_method_pullback(
    cotangent: Array, result: Array, a: Array, min: Array = None, max: Array = None
) -> tuple[Array, Array, Array]:
    xp = namespace(result)
    to_low = 0.0 if min is None else select(cotangent, clip_low(xp, result, a, min, max))
    to_high = 0.0 if max is None else select(cotangent, clip_high(xp, result, a, min, max))
    return select(cotangent, clip_value(xp, result, a, min, max)), to_low, to_high


@elementwise("numpy.heaviside", wrt=1, selects=True)
def heaviside_at_zero(xp: Namespace, out: Array, x: Array, at_zero: Array) -> Array:
    return x == 0


@pullback("numpy.nan_to_num", wrt="x")
def nan_to_num_pullback(
    cotangent: Array, x: Array, *, nan: float = 0.0, posinf: Array = None, neginf: Array = None
) -> Array:
    """The real and the imaginary part are replaced separately."""
    xp = namespace(x)
    if not is_complex(x):
        return select(cotangent, xp.isfinite(x))
    real = select(cotangent.real, xp.isfinite(xp.real(x)))
    return real + 1j * select(cotangent.imag, xp.isfinite(xp.imag(x)))
