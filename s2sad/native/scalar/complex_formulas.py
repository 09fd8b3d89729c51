"""The value of each function of complex operands, as arithmetic on real and imaginary parts.

Sums, products and quotients need no check. The other functions follow NumPy, branch cuts
included, over a checked range that leaves out NaN, infinity and the edges of overflow.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from s2sad.native.scalar.real_formulas import (
    Formula,
    is_finite,
    is_infinite,
    is_nan,
    small_integer,
    unchanged,
)
from s2sad.native.scalar.terms import Term, call, checked, constant, select

LONGEST_EXPANDED_POWER = 99  # as in NumPy


class Pair(NamedTuple):
    re: Term
    im: Term


def _checked(z: Pair, condition: Term) -> Pair:
    return Pair(checked(z.re, condition), checked(z.im, condition))


def _unless_nan(z: Pair) -> Pair:
    return _checked(z, ~is_nan(z.re + z.im))


def _select(condition: Term, z: Pair, w: Pair) -> Pair:
    return Pair(select(condition, z.re, w.re), select(condition, z.im, w.im))


def _real(value: float, like: Pair) -> Pair:
    return Pair(constant(value, like.re.dtype), constant(0, like.re.dtype))


def _scaled(z: Pair, factor: float) -> Pair:
    return Pair(z.re * factor, z.im * factor)


def _largest(z: Pair) -> float:
    return float(np.finfo(z.re.dtype).max)


def _is_zero(z: Pair) -> Term:
    return z.re.equals(0) & z.im.equals(0)


def _is_finite(z: Pair) -> Term:
    return is_finite(z.re) & is_finite(z.im)


def _is_moderate(z: Pair) -> Term:
    """Is it zero, or so far from overflow and underflow that its modulus is exact to rounding?"""
    size = abs(z.re) + abs(z.im)
    return (size < _largest(z) / 4) & ((size > 16 / _largest(z)) | size.equals(0))


def _through_i(function: Callable[[Pair], Pair]) -> Callable[[Pair], Pair]:
    """`function(i z) / i`, which relates the circular functions to the hyperbolic ones."""

    def turned(z: Pair) -> Pair:
        found = function(Pair(-z.im, z.re))
        return Pair(found.im, -found.re)

    return turned


def multiply(z: Pair, w: Pair) -> Pair:
    return Pair(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)


def divide(z: Pair, w: Pair) -> Pair:
    """Smith's method, which does not overflow in the square of the divisor."""
    wide = abs(w.re) >= abs(w.im)
    large, small = select(wide, w.re, w.im), select(wide, w.im, w.re)
    ratio = small / large
    scale = 1 / (large + small * ratio)
    along, across = select(wide, 1, ratio), select(wide, ratio, 1)
    found = Pair((z.re * along + z.im * across) * scale, (z.im * along - z.re * across) * scale)
    return _select(_is_zero(w), Pair(z.re * math.inf, z.im * math.inf), found)


def reciprocal(z: Pair) -> Pair:
    """NumPy's differs from `1 / z` in the sign of a zero part, and at zero between releases."""
    wide = abs(z.re) >= abs(z.im)
    large, small = select(wide, z.re, z.im), select(wide, z.im, z.re)
    ratio = small / large
    divisor = large + small * ratio
    found = Pair(select(wide, 1, ratio) / divisor, -select(wide, ratio, 1) / divisor)
    return _checked(found, ~_is_zero(z))


def absolute(z: Pair) -> Term:
    return call("hypot", z.re, z.im)


def abs2(z: Pair) -> Term:
    found = z.re * z.re + z.im * z.im
    return checked(found, ~is_nan(found))


def angle(z: Pair) -> Term:
    return call("atan2", z.im, z.re)


def sign(z: Pair) -> Pair:
    size = absolute(z)
    unit = _select(size.equals(0), _real(0, z), Pair(z.re / size, z.im / size))
    return _checked(unit, _is_moderate(z))


def _exp_fits(x: Term) -> Term:
    return x < math.floor(math.log(np.finfo(x.dtype).max))


def exp(z: Pair) -> Pair:
    size = call("exp", z.re)
    found = Pair(size * call("cos", z.im), size * call("sin", z.im))
    return _checked(found, _exp_fits(z.re) & is_finite(z.im))


def expm1(z: Pair) -> Pair:
    half_sine = call("sin", z.im * 0.5)
    real = call("expm1", z.re) * call("cos", z.im) - 2 * half_sine * half_sine
    return Pair(real, call("exp", z.re) * call("sin", z.im))


def log(z: Pair) -> Pair:
    x, y, size = abs(z.re), abs(z.im), absolute(z)
    large, small = select(x > y, x, y), select(x > y, y, x)
    near_one = 0.5 * call("log1p", (large - 1) * (large + 1) + small * small)
    real = select((size > 0.75) & (size < 1.5), near_one, call("log", size))
    return _checked(Pair(real, angle(z)), _is_moderate(z))


def log1p(z: Pair) -> Pair:
    shifted = Pair(z.re + 1, z.im)
    return Pair(call("log", absolute(shifted)), angle(shifted))


def sqrt(z: Pair) -> Pair:
    large = call("sqrt", 0.5 * (abs(z.re) + absolute(z)))
    small = select(large.equals(0), z.im, z.im / (2 * large))
    found = _select(z.re >= 0, Pair(large, small), Pair(abs(small), call("copysign", large, z.im)))
    return _checked(found, _is_moderate(z))


def _whole_power(z: Pair, count: int) -> Pair:
    """`z**abs(count)`, by NumPy's products in NumPy's order, for the signs of zero parts."""
    product = None if -1 <= count <= 3 else _real(1, z)
    for bit in reversed(f"{abs(count):b}"):
        if bit == "1":
            product = z if product is None else multiply(product, z)
        z = multiply(z, z)
    assert product is not None
    return product


def power(z: Pair, w: Pair) -> Pair:
    count = small_integer(w.re, LONGEST_EXPANDED_POWER) if w.im.is_constant(0) else None
    if count is None and w.re.is_constant(0.5) and w.im.is_constant(0):
        return sqrt(z)
    if count is None:
        found = exp(multiply(w, log(_select(_is_zero(z), _real(1, z), z))))
        # NumPy multiplies out whole exponents, which keeps a base on an axis on an axis.
        on_axis = z.re.equals(0) | z.im.equals(0)
        whole = w.im.equals(0) & call("rint", w.re).equals(w.re) & on_axis
        usable = ~whole & (~_is_zero(z) | (w.re > 0))
        found = _checked(_select(_is_zero(z), _real(0, z), found), usable)
        return _select(_is_zero(w), _real(1, z), found)
    if count == 0:
        return _real(1, z)
    product = _whole_power(z, count)
    product = _checked(product, _is_finite(product))
    if count < 0:
        found = reciprocal(product) if count == -1 else divide(_real(1, z), product)
        return _checked(found, _is_finite(found))
    # Only `z**2`, which NumPy runs as `square`, keeps the signs of a zero.
    return product if count == 2 else _select(_is_zero(z), _real(0, z), product)


def _sinh_and_cosh(x: Term) -> tuple[Term, Term]:
    """Both from one exponential, without cancellation near zero."""
    growth = call("expm1", abs(x))
    decay = 1 / (growth + 1)
    return call("copysign", 0.5 * (growth + growth * decay), x), 0.5 * (growth + 1 + decay)


def sinh(z: Pair) -> Pair:
    odd, even = _sinh_and_cosh(z.re)
    found = Pair(odd * call("cos", z.im), even * call("sin", z.im))
    return _checked(found, _exp_fits(abs(z.re)) & is_finite(z.im))


def cosh(z: Pair) -> Pair:
    odd, even = _sinh_and_cosh(z.re)
    found = Pair(even * call("cos", z.im), odd * call("sin", z.im))
    return _checked(found, _exp_fits(abs(z.re)) & is_finite(z.im))


def tanh(z: Pair) -> Pair:
    limits = np.finfo(z.re.dtype)
    beyond = abs(z.re) > math.log(limits.max) / 2  # the square of sinh would overflow
    saturated = abs(z.re) > 1 - math.log(limits.eps) / 2
    odd, even = _sinh_and_cosh(select(beyond, 1, z.re))
    sin, cos = call("sin", z.im), call("cos", z.im)
    scale = select(beyond, 0, 1 / (odd * odd + cos * cos))
    real = select(saturated, call("copysign", 1, z.re), odd * even * scale)
    return _checked(Pair(real, sin * cos * scale), _is_finite(z))


# The inverse functions are Kahan's, from "Branch Cuts for Complex Elementary Functions".


def _roots(z: Pair) -> tuple[Pair, Pair]:
    return sqrt(Pair(1 - z.re, -z.im)), sqrt(Pair(1 + z.re, z.im))


def arcsin(z: Pair) -> Pair:
    below, above = _roots(z)
    real = call("atan2", z.re, below.re * above.re - below.im * above.im)
    return Pair(real, call("asinh", below.re * above.im - below.im * above.re))


def arccos(z: Pair) -> Pair:
    below, above = _roots(z)
    real = 2 * call("atan2", below.re, above.re)
    return Pair(real, call("asinh", above.re * below.im - above.im * below.re))


def arccosh(z: Pair) -> Pair:
    below, above = sqrt(Pair(z.re - 1, z.im)), sqrt(Pair(z.re + 1, z.im))
    real = call("asinh", below.re * above.re + below.im * above.im)
    return Pair(real, 2 * call("atan2", below.im, above.re))


def arctanh(z: Pair) -> Pair:
    x, height = abs(z.re), z.im * z.im
    distance = (1 - x) * (1 - x) + height
    real = call("copysign", 0.25 * call("log1p", 4 * x / distance), z.re)
    found = Pair(real, 0.5 * call("atan2", 2 * z.im, (1 - x) * (1 + x) - height))
    return _checked(found, (distance > 16 / _largest(z)) & (distance < _largest(z) / 4))


COMPLEX: dict[str, Formula] = {
    "numpy.add": lambda z, w: Pair(z.re + w.re, z.im + w.im),
    "numpy.subtract": lambda z, w: Pair(z.re - w.re, z.im - w.im),
    "numpy.multiply": multiply,
    "numpy.divide": divide,
    "numpy.reciprocal": reciprocal,
    "numpy.square": lambda z: power(z, _real(2, z)),
    "numpy.power": power,
    "numpy.negative": lambda z: Pair(-z.re, -z.im),
    "numpy.positive": unchanged,
    "numpy.conjugate": lambda z: Pair(z.re, -z.im),
    "numpy.real": lambda z: z.re,
    "numpy.imag": lambda z: z.im,
    "numpy.absolute": absolute,
    "numpy.angle": angle,
    "numpy.sign": sign,
    "numpy.sqrt": sqrt,
    "numpy.exp": exp,
    "numpy.exp2": lambda z: exp(_scaled(z, math.log(2))),
    "numpy.expm1": expm1,
    "numpy.log": log,
    "numpy.log2": lambda z: _scaled(log(z), 1 / math.log(2)),
    "numpy.log10": lambda z: _scaled(log(z), 1 / math.log(10)),
    "numpy.log1p": log1p,
    "numpy.sin": _through_i(sinh),
    "numpy.cos": lambda z: cosh(Pair(-z.im, z.re)),
    "numpy.tan": _through_i(tanh),
    "numpy.sinh": sinh,
    "numpy.cosh": cosh,
    "numpy.tanh": tanh,
    "numpy.arcsin": arcsin,
    "numpy.arccos": arccos,
    "numpy.arctan": _through_i(arctanh),
    "numpy.arcsinh": _through_i(arcsin),
    "numpy.arccosh": arccosh,
    "numpy.arctanh": arctanh,
    "numpy.equal": lambda z, w: z.re.equals(w.re) & z.im.equals(w.im),
    "numpy.not_equal": lambda z, w: z.re.differs(w.re) | z.im.differs(w.im),
    "numpy.isnan": lambda z: is_nan(z.re) | is_nan(z.im),
    "numpy.isinf": lambda z: is_infinite(z.re) | is_infinite(z.im),
    "numpy.isfinite": _is_finite,
    "s2sad_rules.abs2": abs2,
    "s2sad_rules.times": lambda z, w: _unless_nan(multiply(z, w)),
    "s2sad_rules.select": lambda z, w: _unless_nan(multiply(z, w)),
    "s2sad_rules.over": lambda z, w: _unless_nan(divide(z, w)),
    "s2sad_rules.conj": lambda z: Pair(z.re, -z.im),
}
