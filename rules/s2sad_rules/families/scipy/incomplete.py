"""The incomplete gamma and beta functions, their inverses, and the distributions they give."""

from __future__ import annotations

import numpy as np
from scipy import special

from s2sad_rules.arrays.cotangents import over, times
from s2sad_rules.arrays.differencing import doubles, slope_in_parameter
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.table.forms import bookkeeping, composite, pullback


def _gamma_density(a: Array, x: Array) -> Array:
    xp = namespace(a, x)
    return xp.exp(special.xlogy(xp.subtract(a, 1.0), x) - x - special.gammaln(a))


def _gamma_shape_slope(a: Array, x: Array) -> Array:
    """From whichever tail is the smaller, since the other has rounded to one."""
    xp = namespace(a, x)
    a, x = doubles(a, x)
    is_low = x < a

    def tail(shape: Array) -> Array:
        return xp.where(is_low, special.gammainc(shape, x), -special.gammaincc(shape, x))

    return slope_in_parameter(tail, a, _shape_rate(a, x))


@bookkeeping
def _shape_rate(a: Array, x: Array) -> Array:
    xp = namespace(a, x)
    return xp.abs(xp.log(xp.where(x > 0, x, a) / a)) + 1 / a + 1 / xp.sqrt(a)


def _beta_density(a: Array, b: Array, x: Array) -> Array:
    xp = namespace(a, b, x)
    powers = special.xlogy(xp.subtract(a, 1.0), x) + special.xlog1py(xp.subtract(b, 1.0), -x)
    return xp.exp(powers - special.betaln(a, b))


def _beta_shape_slope(a: Array, b: Array, x: Array, rest: Array) -> Array:
    """In `a`. `rest` is `1 - x`, as exact as the caller has it."""
    xp = namespace(a, b, x)
    a, b, x, rest = doubles(a, b, x, rest)
    is_low = x * (a + b) < a

    def tail(shape: Array) -> Array:
        return xp.where(is_low, special.betainc(shape, b, x), -special.betainc(b, shape, rest))

    return slope_in_parameter(tail, a, _shape_rate(a, x * (a + b)))


@pullback("scipy.special.gammainc", wrt="x", broadcasts=True)
def gammainc_pullback(cotangent: Array, a: Array, x: Array, /) -> Array:
    return times(cotangent, _gamma_density(a, x))


@pullback("scipy.special.gammainc", wrt="a")
def gammainc_shape_pullback(cotangent: Array, a: Array, x: Array, /) -> Array:
    return times(cotangent, _gamma_shape_slope(a, x))


@pullback("scipy.special.gammaincc", wrt="x", broadcasts=True)
def gammaincc_pullback(cotangent: Array, a: Array, x: Array, /) -> Array:
    return -gammainc_pullback(cotangent, a, x)


@pullback("scipy.special.gammaincc", wrt="a")
def gammaincc_shape_pullback(cotangent: Array, a: Array, x: Array, /) -> Array:
    return -gammainc_shape_pullback(cotangent, a, x)


@pullback("scipy.special.gammaincinv", wrt="p", broadcasts=True)
def gammaincinv_pullback(cotangent: Array, result: Array, a: Array, p: Array, /) -> Array:
    return over(cotangent, _gamma_density(a, result))


@pullback("scipy.special.gammainccinv", wrt="p", broadcasts=True)
def gammainccinv_pullback(cotangent: Array, result: Array, a: Array, p: Array, /) -> Array:
    return -gammaincinv_pullback(cotangent, result, a, p)


@pullback("scipy.special.gammaincinv", wrt="a")
@pullback("scipy.special.gammainccinv", wrt="a")
def gammaincinv_shape_pullback(cotangent: Array, result: Array, a: Array, p: Array, /) -> Array:
    return times(cotangent, over(-_gamma_shape_slope(a, result), _gamma_density(a, result)))


@pullback("scipy.special.betainc", wrt="x", broadcasts=True)
def betainc_pullback(cotangent: Array, a: Array, b: Array, x: Array, /) -> Array:
    return times(cotangent, _beta_density(a, b, x))


@pullback("scipy.special.betainc", wrt="a")
def betainc_first_pullback(cotangent: Array, a: Array, b: Array, x: Array, /) -> Array:
    return times(cotangent, _beta_shape_slope(a, b, x, 1 - x))


@pullback("scipy.special.betainc", wrt="b")
def betainc_second_pullback(cotangent: Array, a: Array, b: Array, x: Array, /) -> Array:
    return times(cotangent, -_beta_shape_slope(b, a, 1 - x, x))


@pullback("scipy.special.betaincc", wrt="x", broadcasts=True)
def betaincc_pullback(cotangent: Array, a: Array, b: Array, x: Array, /) -> Array:
    return -betainc_pullback(cotangent, a, b, x)


@pullback("scipy.special.betaincc", wrt="a")
def betaincc_first_pullback(cotangent: Array, a: Array, b: Array, x: Array, /) -> Array:
    return -betainc_first_pullback(cotangent, a, b, x)


@pullback("scipy.special.betaincc", wrt="b")
def betaincc_second_pullback(cotangent: Array, a: Array, b: Array, x: Array, /) -> Array:
    return -betainc_second_pullback(cotangent, a, b, x)


@pullback("scipy.special.betaincinv", wrt="p", broadcasts=True)
def betaincinv_pullback(cotangent: Array, result: Array, a: Array, b: Array, p: Array, /) -> Array:
    return over(cotangent, _beta_density(a, b, result))


@pullback("scipy.special.betaincinv", wrt="a")
def betaincinv_first_pullback(
    cotangent: Array, result: Array, a: Array, b: Array, p: Array, /
) -> Array:
    return over(-betainc_first_pullback(cotangent, a, b, result), _beta_density(a, b, result))


@pullback("scipy.special.betaincinv", wrt="b")
def betaincinv_second_pullback(
    cotangent: Array, result: Array, a: Array, b: Array, p: Array, /
) -> Array:
    return over(-betainc_second_pullback(cotangent, a, b, result), _beta_density(a, b, result))


def _student_density(df: Array, t: Array) -> Array:
    """Beyond this many degrees of freedom it is the normal density, to rounding."""
    xp = namespace(df, t)
    df = xp.minimum(doubles(df)[0], 1e30)
    height = special.poch(df / 2, 0.5) / xp.sqrt(np.pi * df)
    return height * xp.exp(-(df + 1) / 2 * xp.log1p(t * t / df))


def _student_freedom_slope(df: Array, t: Array) -> Array:
    xp = namespace(df, t)
    df, t = doubles(df, t)
    side = xp.where(t > 0, -1.0, 1.0)

    def tail(freedom: Array) -> Array:
        return special.stdtr(freedom, side * t)

    return side * slope_in_parameter(tail, df, 2 / df + xp.log1p(t * t / df))


@pullback("scipy.special.stdtr", wrt="t", broadcasts=True)
def stdtr_pullback(cotangent: Array, df: Array, t: Array, /) -> Array:
    return times(cotangent, _student_density(df, t))


@pullback("scipy.special.stdtr", wrt="df")
def stdtr_freedom_pullback(cotangent: Array, df: Array, t: Array, /) -> Array:
    return times(cotangent, _student_freedom_slope(df, t))


@pullback("scipy.special.stdtrit", wrt="p", broadcasts=True)
def stdtrit_pullback(cotangent: Array, result: Array, df: Array, p: Array, /) -> Array:
    return over(cotangent, _student_density(df, result))


@pullback("scipy.special.stdtrit", wrt="df")
def stdtrit_freedom_pullback(cotangent: Array, result: Array, df: Array, p: Array, /) -> Array:
    return over(-stdtr_freedom_pullback(cotangent, df, result), _student_density(df, result))


@composite("scipy.special.chdtr")
def chdtr(v: Array, x: Array, /) -> Array:
    return special.gammainc(np.divide(v, 2), np.divide(x, 2))


@composite("scipy.special.chdtrc")
def chdtrc(v: Array, x: Array, /) -> Array:
    return special.gammaincc(np.divide(v, 2), np.divide(x, 2))


@composite("scipy.special.chdtri")
def chdtri(v: Array, p: Array, /) -> Array:
    return 2 * special.gammainccinv(np.divide(v, 2), p)


@composite("scipy.special.pdtr")
def pdtr(k: Array, mean: Array, /) -> Array:
    return special.gammaincc(np.floor(k) + 1, mean)


@composite("scipy.special.pdtrc")
def pdtrc(k: Array, mean: Array, /) -> Array:
    return special.gammainc(np.floor(k) + 1, mean)


@composite("scipy.special.fdtr")
def fdtr(dfn: Array, dfd: Array, x: Array, /) -> Array:
    scaled = np.multiply(dfn, x)
    return special.betainc(np.divide(dfn, 2), np.divide(dfd, 2), scaled / (dfd + scaled))


@composite("scipy.special.fdtrc")
def fdtrc(dfn: Array, dfd: Array, x: Array, /) -> Array:
    return special.betainc(np.divide(dfd, 2), np.divide(dfn, 2), dfd / (dfd + np.multiply(dfn, x)))
