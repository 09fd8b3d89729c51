"""The gamma and beta functions of `scipy.special`."""

from __future__ import annotations

import importlib
import math
from typing import Any

from scipy import special

from s2sad_rules.arrays.cotangents import conj, times
from s2sad_rules.arrays.differencing import cotangent_by_differences
from s2sad_rules.arrays.namespaces import Array, is_complex, is_device_array, namespace
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping, constant, pullback

Pair = tuple[Array, Array]

constant("scipy.special.gammasgn")


@bookkeeping
def _special_for(*values: Array) -> Any:
    """For the functions that are not ufuncs, and so do not find the device's version themselves."""
    is_on_device = any(map(is_device_array, values))
    return importlib.import_module("cupyx.scipy.special") if is_on_device else special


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
    return times(cotangent, _special_for(z).zeta(2.0, z))


@pullback("scipy.special.polygamma", wrt="x", broadcasts=True)
def polygamma_pullback(cotangent: Array, n: Array, x: Array) -> Array:
    order = namespace(x).asarray(n) if isinstance(n, list | tuple | range) else n
    factor = (-1.0) ** order * special.gamma(order + 2.0)
    return times(cotangent, factor * _special_for(n, x).zeta(order + 2.0, x))


@pullback("scipy.special.zeta", wrt="q", broadcasts=True)
def zeta_pullback(cotangent: Array, x: Array, q: Array) -> Array:
    power = namespace(q).asarray(x) if isinstance(x, list | tuple | range) else x
    return times(cotangent, conj(-power * _special_for(x, q).zeta(power + 1, q)))


@pullback("scipy.special.zeta", wrt="x")
def zeta_power_pullback(cotangent: Array, x: Array, q: Array) -> Array:
    return cotangent_by_differences(cotangent, special.zeta, [x, q], 0, "`zeta`")


@pullback("scipy.special.betaln", wrt=("a", "b"), broadcasts=True)
def betaln_pullback(cotangent: Array, a: Array, b: Array, /) -> Pair:
    of_sum = special.psi(a + b)
    return times(cotangent, special.psi(a) - of_sum), times(cotangent, special.psi(b) - of_sum)


@pullback("scipy.special.beta", wrt=("a", "b"), broadcasts=True)
def beta_pullback(cotangent: Array, result: Array, a: Array, b: Array, /) -> Pair:
    return betaln_pullback(times(cotangent, result), a, b)


@pullback("scipy.special.binom", wrt=("n", "k"), broadcasts=True)
def binom_pullback(cotangent: Array, result: Array, n: Array, k: Array, /) -> Pair:
    of_rest = special.psi(n - k + 1)
    in_n, in_k = special.psi(n + 1) - of_rest, of_rest - special.psi(k + 1)
    return times(cotangent, result * in_n), times(cotangent, result * in_k)


@pullback("scipy.special.poch", wrt=("z", "m"), broadcasts=True)
def poch_pullback(cotangent: Array, result: Array, z: Array, m: Array, /) -> Pair:
    """It is `z * poch(z + 1, m - 1)`, which keeps the pole of `psi(z)` at zero out of its slope."""
    of_sum = special.psi(z + m)
    slope = result * (of_sum - special.psi(z + 1)) + special.poch(z + 1, m - 1)
    return times(cotangent, slope), times(cotangent, result * of_sum)
