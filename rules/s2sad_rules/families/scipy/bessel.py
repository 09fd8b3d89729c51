"""Bessel functions, by the recurrences of DLMF 10.6 and 10.29."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special

from s2sad_rules.arrays.cotangents import conj, times
from s2sad_rules.arrays.differencing import doubles, slope_in_parameter
from s2sad_rules.arrays.guards import one_if_zero
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.arrays.shaping import scipy_module
from s2sad_rules.table.forms import Function, bookkeeping, composite, pullback


@pullback("scipy.special.j0", wrt="x")
def j0_pullback(cotangent: Array, x: Array, /) -> Array:
    return times(cotangent, -special.j1(x))


@pullback("scipy.special.j1", wrt="x")
def j1_pullback(cotangent: Array, result: Array, x: Array, /) -> Array:
    return times(cotangent, special.j0(x) - _first_order_over(result, x))


@pullback("scipy.special.y0", wrt="x")
def y0_pullback(cotangent: Array, x: Array, /) -> Array:
    return times(cotangent, -special.y1(x))


@pullback("scipy.special.y1", wrt="x")
def y1_pullback(cotangent: Array, result: Array, x: Array, /) -> Array:
    return times(cotangent, special.y0(x) - result / x)


@pullback("scipy.special.i0", wrt="x")
def i0_pullback(cotangent: Array, x: Array, /) -> Array:
    return times(cotangent, special.i1(x))


@pullback("scipy.special.i1", wrt="x")
def i1_pullback(cotangent: Array, result: Array, x: Array, /) -> Array:
    return times(cotangent, special.i0(x) - _first_order_over(result, x))


@pullback("scipy.special.i0e", wrt="x")
def i0e_pullback(cotangent: Array, result: Array, x: Array, /) -> Array:
    return times(cotangent, special.i1e(x) - namespace(x).sign(x) * result)


@pullback("scipy.special.i1e", wrt="x")
def i1e_pullback(cotangent: Array, result: Array, x: Array, /) -> Array:
    unscaled = special.i0e(x) - _first_order_over(result, x)
    return times(cotangent, unscaled - namespace(x).sign(x) * result)


@pullback("scipy.special.k0", wrt="x")
def k0_pullback(cotangent: Array, x: Array, /) -> Array:
    return times(cotangent, -special.k1(x))


@pullback("scipy.special.k1", wrt="x")
def k1_pullback(cotangent: Array, result: Array, x: Array, /) -> Array:
    return times(cotangent, -special.k0(x) - result / x)


@pullback("scipy.special.k0e", wrt="x")
def k0e_pullback(cotangent: Array, result: Array, x: Array, /) -> Array:
    return times(cotangent, result - special.k1e(x))


@pullback("scipy.special.k1e", wrt="x")
def k1e_pullback(cotangent: Array, result: Array, x: Array, /) -> Array:
    return times(cotangent, result - special.k0e(x) - result / x)


def _first_order_over(value: Array, x: Array) -> Array:
    """`J1(x) / x` or `I1(x) / x`, which tend to a half."""
    xp = namespace(x)
    return xp.where(x == 0, 0.5, value / one_if_zero(xp, x))


@pullback("scipy.special.jv", wrt="z", broadcasts=True)
def jv_pullback(cotangent: Array, v: Array, z: Array, /) -> Array:
    return times(cotangent, conj(_mean_of_neighbours(special.jv, v, z, -1)))


@pullback("scipy.special.yv", wrt="z", broadcasts=True)
def yv_pullback(cotangent: Array, v: Array, z: Array, /) -> Array:
    return times(cotangent, conj(_mean_of_neighbours(special.yv, v, z, -1)))


@pullback("scipy.special.yn", wrt="x", broadcasts=True)
def yn_pullback(cotangent: Array, n: Array, x: Array, /) -> Array:
    return times(cotangent, _mean_of_neighbours(special.yn, _truncated(n), x, -1))


@pullback("scipy.special.hankel1", wrt="z", broadcasts=True)
def hankel1_pullback(cotangent: Array, v: Array, z: Array, /) -> Array:
    return times(cotangent, conj(_mean_of_neighbours(special.hankel1, v, z, -1)))


@pullback("scipy.special.hankel2", wrt="z", broadcasts=True)
def hankel2_pullback(cotangent: Array, v: Array, z: Array, /) -> Array:
    return times(cotangent, conj(_mean_of_neighbours(special.hankel2, v, z, -1)))


@pullback("scipy.special.iv", wrt="z", broadcasts=True)
def iv_pullback(cotangent: Array, v: Array, z: Array, /) -> Array:
    return times(cotangent, conj(_mean_of_neighbours(special.iv, v, z, 1)))


@pullback("scipy.special.ive", wrt="z", broadcasts=True)
def ive_pullback(cotangent: Array, result: Array, v: Array, z: Array, /) -> Array:
    """The scale `exp(-abs(z.real))` varies along the real axis alone."""
    through_scale = np.sign(np.real(z)) * np.real(times(cotangent, conj(result)))
    return times(cotangent, conj(_mean_of_neighbours(special.ive, v, z, 1))) - through_scale


@pullback("scipy.special.kv", wrt="z", broadcasts=True)
def kv_pullback(cotangent: Array, v: Array, z: Array, /) -> Array:
    return times(cotangent, conj(-_mean_of_neighbours(special.kv, v, z, 1)))


@pullback("scipy.special.kn", wrt="x", broadcasts=True)
def kn_pullback(cotangent: Array, n: Array, x: Array, /) -> Array:
    return kv_pullback(cotangent, _truncated(n), x)


@pullback("scipy.special.kve", wrt="z", broadcasts=True)
def kve_pullback(cotangent: Array, result: Array, v: Array, z: Array, /) -> Array:
    return times(cotangent, conj(result - _mean_of_neighbours(special.kve, v, z, 1)))


@pullback("scipy.special.kv", wrt="v")
def kv_order_pullback(cotangent: Array, v: Array, z: Array, /) -> Array:
    return times(cotangent, conj(_slope_in_order(special.kv, v, z)))


@pullback("scipy.special.kve", wrt="v")
def kve_order_pullback(cotangent: Array, result: Array, v: Array, z: Array, /) -> Array:
    return times(cotangent, conj(_slope_in_order(special.kve, v, z)))


@pullback("scipy.special.iv", wrt="v")
def iv_order_pullback(cotangent: Array, v: Array, z: Array, /) -> Array:
    return times(cotangent, conj(_slope_in_order(special.iv, v, z)))


@pullback("scipy.special.ive", wrt="v")
def ive_order_pullback(cotangent: Array, result: Array, v: Array, z: Array, /) -> Array:
    return times(cotangent, conj(_slope_in_order(special.ive, v, z)))


@pullback("scipy.special.jv", wrt="v")
def jv_order_pullback(cotangent: Array, v: Array, z: Array, /) -> Array:
    return times(cotangent, conj(_slope_in_order(special.jv, v, z)))


def _slope_in_order(function: Function, order: Array, z: Array) -> Array:
    order, z = doubles(order, z)

    def at(v: Array) -> Array:
        return function(v, z)

    return slope_in_parameter(at, order, _order_rate(order, z))


@bookkeeping
def _order_rate(order: Array, z: Array) -> Array:
    """Near zero these functions go with a power of `z`, and further out they turn like a cosine."""
    xp = namespace(order, z)
    return 2 + xp.log1p(2 * (1 + xp.abs(order)) / xp.abs(z))


def _mean_of_neighbours(function: Function, order: Any, z: Array, sign: int) -> Array:
    below, above = np.add(order, np.int8(-1)), np.add(order, np.int8(1))  # also for unsigned ones
    return (function(below, z) + sign * function(above, z)) / 2


def _truncated(order: Any) -> Array:
    """`yn` and `kn` drop the fractional part of an order."""
    return namespace(order).trunc(order).astype(int)


@pullback("scipy.special.spherical_jn", wrt="z", broadcasts=True)
def spherical_jn_pullback(cotangent: Array, n: Array, z: Array) -> Array:
    return times(cotangent, conj(_spherical_slope("spherical_jn", n, z)))


@pullback("scipy.special.spherical_yn", wrt="z", broadcasts=True)
def spherical_yn_pullback(cotangent: Array, n: Array, z: Array) -> Array:
    return times(cotangent, conj(_spherical_slope("spherical_yn", n, z)))


@pullback("scipy.special.spherical_in", wrt="z", broadcasts=True)
def spherical_in_pullback(cotangent: Array, n: Array, z: Array) -> Array:
    return times(cotangent, conj(_spherical_slope("spherical_in", n, z, 1)))


@pullback("scipy.special.spherical_kn", wrt="z", broadcasts=True)
def spherical_kn_pullback(cotangent: Array, n: Array, z: Array) -> Array:
    return times(cotangent, conj(-_spherical_slope("spherical_kn", n, z, 1)))


@composite("scipy.special.spherical_jn")
def spherical_jn(n: Array, z: Array, derivative: bool) -> Array:
    return _spherical_slope("spherical_jn", n, z) if derivative else special.spherical_jn(n, z)


@composite("scipy.special.spherical_yn")
def spherical_yn(n: Array, z: Array, derivative: bool) -> Array:
    return _spherical_slope("spherical_yn", n, z) if derivative else special.spherical_yn(n, z)


def _spherical_slope(name: str, order: Any, z: Array, sign: int = -1) -> Array:
    """DLMF 10.51.1. Unlike `derivative=True`, it can be differentiated again."""
    n = _truncated(order)
    function = getattr(scipy_module("special", z), name)
    below, above = function(namespace(n).maximum(n - 1, 0), z), function(n + 1, z)
    return (n * below + sign * (n + 1) * above) / (2 * n + 1)
