"""The gamma and beta functions of `scipy.special`."""

from __future__ import annotations

import math

from scipy import special

from s2sad_rules.arrays.cotangents import conj, over, times
from s2sad_rules.arrays.differencing import cotangent_by_differences
from s2sad_rules.arrays.matrices import holds_on_host
from s2sad_rules.arrays.namespaces import Array, Mask, Pair, is_complex, namespace
from s2sad_rules.arrays.shaping import scipy_module
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping, constant, pullback

constant("scipy.special.gammasgn")


@pullback("scipy.special.gamma", wrt="z")
def gamma_pullback(cotangent: Array, result: Array, z: Array, /) -> Array:
    return times(cotangent, conj(result * special.psi(z)))


@pullback("scipy.special.gammaln", wrt="x")
def gammaln_pullback(cotangent: Array, x: Array, /) -> Array:
    return times(cotangent, special.psi(x))


@pullback("scipy.special.loggamma", wrt="z")
def loggamma_pullback(cotangent: Array, z: Array, /) -> Array:
    return times(cotangent, conj(special.psi(z)))


@pullback("scipy.special.rgamma", wrt="z")
def rgamma_pullback(cotangent: Array, z: Array, /) -> Array:
    """On the left the reflection formula is used, since digamma has poles at the zeros there."""
    xp = namespace(z)
    is_left = xp.real(z) < 0.5
    right = xp.where(is_left, 1 - z, z)
    digamma, turn = special.psi(right), math.pi * z
    reflected = special.gamma(right) * (xp.cos(turn) - xp.sin(turn) * digamma / math.pi)
    return times(cotangent, conj(xp.where(is_left, reflected, -special.rgamma(right) * digamma)))


@pullback("scipy.special.multigammaln", wrt="a", varying=True)
def multigammaln_pullback(cotangent: Array, a: Array, d: int) -> Array:
    return times(cotangent, sum([special.psi(a - j / 2) for j in range(int(d))]))


@pullback("scipy.special.digamma", "scipy.special.psi", wrt="z")
def digamma_pullback(cotangent: Array, z: Array, /) -> Array:
    if is_complex(z):
        raise Refusal(
            "SciPy has no derivative of `digamma` for complex arguments",
            "Supply one with `register_vjp`.",
        )
    return times(cotangent, scipy_module("special", z).zeta(2.0, z))


@pullback("scipy.special.polygamma", wrt="x", broadcasts=True)
def polygamma_pullback(cotangent: Array, n: Array, x: Array) -> Array:
    order = namespace(x).asarray(n) if isinstance(n, list | tuple | range) else n
    factor = (-1.0) ** order * special.gamma(order + 2.0)
    return times(cotangent, factor * scipy_module("special", n, x).zeta(order + 2.0, x))


@pullback("scipy.special.zeta", wrt="q", broadcasts=True)
def zeta_pullback(cotangent: Array, x: Array, q: Array) -> Array:
    power = namespace(q).asarray(x) if isinstance(x, list | tuple | range) else x
    return times(cotangent, conj(-power * scipy_module("special", x, q).zeta(power + 1, q)))


@pullback("scipy.special.zeta", wrt="x")
def zeta_power_pullback(cotangent: Array, x: Array, q: Array) -> Array:
    return cotangent_by_differences(cotangent, special.zeta, [x, q], 0, "`zeta`")


@pullback("scipy.special.betaln", wrt=("a", "b"), broadcasts=True)
def betaln_pullback(cotangent: Array, a: Array, b: Array, /) -> Pair:
    of_sum = special.psi(a + b)
    return times(cotangent, special.psi(a) - of_sum), times(cotangent, special.psi(b) - of_sum)


@bookkeeping
def _is_pole(z: Array) -> Mask:
    return (z <= 0) & (z == namespace(z).floor(z))


def _digamma_parts(z: Array, other: Array) -> Pair:
    """A `regular` and a `polar` part, for a multiple `f` of `gamma(other) / gamma(z)`.

    At a pole `f * psi(z)` is zero times infinity. By reflection it is `f * regular` less `polar`
    times `f * gamma(z) * gamma(other + 1 - z) / gamma(other)`, which is finite.
    """
    if holds_on_host(z > 0):
        return special.psi(z), 0.0
    xp, is_pole = namespace(z, other), _is_pole(z)
    z_or_mirror = xp.where(is_pole, 1 - z, z)
    polar = xp.where(is_pole, special.beta(other, z_or_mirror), 0) * xp.cos(math.pi * z)
    return special.psi(z_or_mirror), polar


@pullback("scipy.special.beta", wrt=("a", "b"), broadcasts=True)
def beta_pullback(cotangent: Array, result: Array, a: Array, b: Array, /) -> Pair:
    of_sum, polar = _digamma_parts(a + b, a)
    at_pole = over(math.pi * polar, namespace(b).sin(math.pi * b))
    in_a, in_b = special.psi(a) - of_sum, special.psi(b) - of_sum
    return times(cotangent, result * in_a + at_pole), times(cotangent, result * in_b + at_pole)


@pullback("scipy.special.binom", wrt=("n", "k"), broadcasts=True)
def binom_pullback(cotangent: Array, result: Array, n: Array, k: Array, /) -> Pair:
    of_rest, rest_polar = _digamma_parts(n - k + 1, n + 1)
    of_k, k_polar = _digamma_parts(k + 1, n + 1)
    in_n = result * (special.psi(n + 1) - of_rest) + rest_polar
    in_k = result * (of_rest - of_k) + (k_polar - rest_polar)
    return times(cotangent, in_n), times(cotangent, in_k)


@pullback("scipy.special.poch", wrt=("z", "m"), broadcasts=True)
def poch_pullback(cotangent: Array, result: Array, z: Array, m: Array, /) -> Pair:
    """Where two poles cancel, it is `poch(1 - z - m, m)` but for its sign."""
    of_sum = special.psi(z + m)
    if holds_on_host(z > 0):
        slope = result * (of_sum - special.psi(z))
    else:
        xp, cancels = namespace(z, m), _is_pole(z) & _is_pole(z + m)
        start = xp.where(cancels, 1 - z - m, z)
        of_start, polar = _digamma_parts(start, start + m)
        slope = result * (special.psi(start + m) - of_start) + times(polar, special.gamma(m + 1))
        slope = xp.where(cancels, -slope, slope)
    return times(cotangent, slope), times(cotangent, result * of_sum)
