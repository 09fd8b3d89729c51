"""Hypergeometric, elliptic and Airy functions, named integrals, and orthogonal polynomials.

Each has a derivative in its argument, from the DLMF's chapters 6, 7, 9 and 13 to 19. Their
parameters are left to `special_rest`.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from s2sad_rules.arrays.cotangents import conj, times
from s2sad_rules.arrays.guards import one_if_zero
from s2sad_rules.arrays.namespaces import Array, Namespace, Pair, namespace
from s2sad_rules.table.forms import bookkeeping, composite, elementwise, pullback


def _chain(cotangent: Array, slope: Array) -> Array:
    return times(cotangent, conj(slope))


def _shifted(parameter: Any, by: float) -> Array:
    """A parameter may be a list, or unsigned."""
    return namespace(parameter).add(parameter, np.int8(by) if by == int(by) else by)


@pullback("scipy.special.hyp0f1", wrt="z", broadcasts=True)
def hyp0f1_pullback(cotangent: Array, b: Array, z: Array, /) -> Array:
    return _chain(cotangent, special.hyp0f1(_shifted(b, 1), z) / b)


@pullback("scipy.special.hyp1f1", wrt="z", broadcasts=True)
def hyp1f1_pullback(cotangent: Array, a: Array, b: Array, z: Array, /) -> Array:
    return _chain(cotangent, special.hyp1f1(_shifted(a, 1), _shifted(b, 1), z) * a / b)


@pullback("scipy.special.hyp2f1", wrt="z", broadcasts=True)
def hyp2f1_pullback(cotangent: Array, a: Array, b: Array, c: Array, z: Array, /) -> Array:
    raised = special.hyp2f1(_shifted(a, 1), _shifted(b, 1), _shifted(c, 1), z)
    return _chain(cotangent, raised * a * b / c)


@pullback("scipy.special.hyperu", wrt="x", broadcasts=True)
def hyperu_pullback(cotangent: Array, a: Array, b: Array, x: Array, /) -> Array:
    return times(cotangent, -special.hyperu(_shifted(a, 1), _shifted(b, 1), x) * a)


@pullback("scipy.special.expn", wrt="x", broadcasts=True)
def expn_pullback(cotangent: Array, result: Array, n: Array, x: Array, /) -> Array:
    xp = namespace(result)
    lowered, is_first = xp.maximum(_shifted(n, -1), 0), xp.less(n, 1)
    of_zeroth = result * (1 + 1 / xp.where(is_first, x, 1))
    return times(cotangent, -xp.where(is_first, of_zeroth, special.expn(lowered, x)))


@pullback("scipy.special.sici", wrt="x", several=True)
def sici_pullback(cotangent: Pair, x: Array, /) -> Array:
    xp = namespace(x)
    return _chain(cotangent[0], xp.sinc(x / math.pi)) + _chain(cotangent[1], xp.cos(x) / x)


@pullback("scipy.special.fresnel", wrt="z", several=True)
def fresnel_pullback(cotangent: Pair, z: Array, /) -> Array:
    xp, angle = namespace(z), math.pi / 2 * z * z
    return _chain(cotangent[0], xp.sin(angle)) + _chain(cotangent[1], xp.cos(angle))


@pullback("scipy.special.airy", wrt="z", several=True)
def airy_pullback(cotangent: tuple[Array, ...], result: tuple[Array, ...], z: Array, /) -> Array:
    slopes = (result[1], z * result[0], result[3], z * result[2])
    return sum([_chain(cotangent[i], slopes[i]) for i in range(4)])


@pullback("scipy.special.ellipk", wrt="m")
def ellipk_pullback(cotangent: Array, m: Array, /) -> Array:
    """The form with both complete integrals cancels near zero."""
    return times(cotangent, math.pi / 8 * special.hyp2f1(1.5, 1.5, 2.0, m))


@pullback("scipy.special.ellipe", wrt="m")
def ellipe_pullback(cotangent: Array, m: Array, /) -> Array:
    return times(cotangent, -math.pi / 8 * special.hyp2f1(0.5, 1.5, 2.0, m))


@pullback("scipy.special.ellipkinc", wrt="phi", broadcasts=True)
def ellipkinc_pullback(cotangent: Array, phi: Array, m: Array, /) -> Array:
    return times(cotangent, 1 / np.sqrt(1 - np.sin(phi) ** 2 * m))


@pullback("scipy.special.ellipeinc", wrt="phi", broadcasts=True)
def ellipeinc_pullback(cotangent: Array, phi: Array, m: Array, /) -> Array:
    return times(cotangent, np.sqrt(1 - np.sin(phi) ** 2 * m))


@pullback("scipy.special.ellipj", wrt="u", several=True, broadcasts=True)
def ellipj_pullback(
    cotangent: tuple[Array, ...], result: tuple[Array, ...], u: Array, m: Array, /
) -> Array:
    sn, cn, dn, _ = result
    slopes = (cn * dn, -sn * dn, -sn * cn * m, dn)
    return sum([times(cotangent[i], slopes[i]) for i in range(4)])


@pullback("scipy.special.owens_t", wrt=("h", "a"), broadcasts=True)
def owens_t_pullback(cotangent: Array, h: Array, a: Array, /) -> Pair:
    in_h = -np.exp(-h * h / 2) * special.erf(a * h / math.sqrt(2)) / math.sqrt(8 * math.pi)
    in_a = np.exp(-h * h * (1 + a * a) / 2) / (2 * math.pi * (1 + a * a))
    return times(cotangent, in_h), times(cotangent, in_a)


@pullback("scipy.special.voigt_profile", wrt=("x", "sigma", "gamma"), broadcasts=True)
def voigt_profile_pullback(
    cotangent: Array, x: Array, sigma: Array, gamma: Array, /
) -> tuple[Array, Array, Array]:
    """It is the real part of an analytic function of `x + 1j * gamma`, and solves a heat equation.

    Far out, and so without a Gaussian width, Faddeeva's function gives way to its expansion.
    """
    point = x + 1j * gamma
    is_far = np.abs(point) > 40 * sigma
    width = math.sqrt(2) * np.where(is_far, 1, sigma)
    z, far = np.where(is_far, 0, point) / width, np.where(is_far, point, 1)
    w = special.wofz(z)
    rise = 2j / math.sqrt(math.pi) - 2 * z * w
    term, slope, bend = 1j / (math.pi * far), 0 * far, 0 * far
    for k in range(1, 16, 2):
        slope, bend = slope - k * term / far, bend + k * (k + 1) * term / far**2
        term = term * k * (sigma / far) ** 2
    slope = np.where(is_far, slope, rise / (math.sqrt(math.pi) * width**2))
    bend = np.where(is_far, bend, -2 * (w + z * rise) / (math.sqrt(math.pi) * width**3))
    partials = (np.real(slope), sigma * np.real(bend), -np.imag(slope))
    return (
        times(cotangent, partials[0]),
        times(cotangent, partials[1]),
        times(cotangent, partials[2]),
    )


@elementwise("scipy.special.wrightomega")
def wrightomega(xp: Namespace, out: Array, z: Array) -> Array:
    return out / (1 + out)


@elementwise("scipy.special.spence", singular=True)
def spence(xp: Namespace, out: Array, z: Array) -> Array:
    gap = 1 - z
    is_near = xp.abs(gap) < 1e-4
    series = -1 - gap * (1 / 2 + gap * (1 / 3 + gap / 4))
    return xp.where(is_near, series, xp.log(z) / one_if_zero(xp, gap))


@elementwise("scipy.special.sindg")
def sindg(xp: Namespace, out: Array, x: Array) -> Array:
    return math.pi / 180 * xp.cos(math.pi / 180 * x)


@elementwise("scipy.special.cosdg")
def cosdg(xp: Namespace, out: Array, x: Array) -> Array:
    return -math.pi / 180 * xp.sin(math.pi / 180 * x)


@elementwise("scipy.special.tandg")
def tandg(xp: Namespace, out: Array, x: Array) -> Array:
    return math.pi / 180 * (1 + out**2)


# The derivative of each orthogonal polynomial is a multiple of one of the next lower degree.


def _lowered(n: Any) -> Pair:
    """The next lower degree, and a factor that is zero where there is none."""
    xp = namespace(n)
    is_constant = xp.equal(n, 0)
    return xp.where(is_constant, 0, _shifted(n, -1)), xp.where(is_constant, 0.0, 1.0)


@pullback("scipy.special.eval_gegenbauer", wrt="x", broadcasts=True)
def eval_gegenbauer_pullback(cotangent: Array, n: Array, alpha: Array, x: Array, /) -> Array:
    lower, exists = _lowered(n)
    lowered = special.eval_gegenbauer(lower, _shifted(alpha, 1), x)
    return _chain(cotangent, 2 * exists * alpha * lowered)


@pullback("scipy.special.eval_legendre", wrt="x", broadcasts=True)
def eval_legendre_pullback(cotangent: Array, n: Array, x: Array, /) -> Array:
    """A negative degree is the mirror image of another."""
    degree = np.where(np.less_equal(n, -1), np.abs(_shifted(n, 1)), n)
    return eval_gegenbauer_pullback(cotangent, degree, 0.5, x)


@pullback("scipy.special.eval_chebyu", wrt="x", broadcasts=True)
def eval_chebyu_pullback(cotangent: Array, n: Array, x: Array, /) -> Array:
    """A negative degree is the mirror image of another."""
    above = _shifted(n, 1)
    return eval_gegenbauer_pullback(cotangent * np.sign(above), np.abs(above) - 1, 1.0, x)


@pullback("scipy.special.eval_chebyt", wrt="x", broadcasts=True)
def eval_chebyt_pullback(cotangent: Array, n: Array, x: Array, /) -> Array:
    return _chain(cotangent, special.eval_chebyu(_shifted(n, -1), x) * n)


@pullback("scipy.special.eval_jacobi", wrt="x", broadcasts=True)
def eval_jacobi_pullback(
    cotangent: Array, n: Array, alpha: Array, beta: Array, x: Array, /
) -> Array:
    lower, exists = _lowered(n)
    lowered = special.eval_jacobi(lower, _shifted(alpha, 1), _shifted(beta, 1), x)
    return _chain(cotangent, exists * (lower + 2.0 + alpha + beta) / 2 * lowered)


@pullback("scipy.special.eval_genlaguerre", wrt="x", broadcasts=True)
def eval_genlaguerre_pullback(cotangent: Array, n: Array, alpha: Array, x: Array, /) -> Array:
    lower, exists = _lowered(n)
    return _chain(cotangent, -exists * special.eval_genlaguerre(lower, _shifted(alpha, 1), x))


@pullback("scipy.special.eval_laguerre", wrt="x", broadcasts=True)
def eval_laguerre_pullback(cotangent: Array, n: Array, x: Array, /) -> Array:
    return eval_genlaguerre_pullback(cotangent, n, 0.0, x)


@pullback("scipy.special.eval_hermite", wrt="x", broadcasts=True)
def eval_hermite_pullback(cotangent: Array, n: Array, x: Array, /) -> Array:
    return times(cotangent, 2 * special.eval_hermite(_lowered(n)[0], x) * n)


@pullback("scipy.special.eval_hermitenorm", wrt="x", broadcasts=True)
def eval_hermitenorm_pullback(cotangent: Array, n: Array, x: Array, /) -> Array:
    return times(cotangent, special.eval_hermitenorm(_lowered(n)[0], x) * n)


@pullback("scipy.special.lpmv", wrt="x", broadcasts=True)
def lpmv_pullback(cotangent: Array, result: Array, m: Array, v: Array, x: Array, /) -> Array:
    """Order zero has a form that holds at the ends of the interval too."""
    is_plain = np.equal(m, 0)
    sine = np.sqrt(np.where(is_plain, 1, (1 - x) * (1 + x)))
    associated = -special.lpmv(_shifted(m, 1), v, x) / sine - result * x * m / sine**2
    plain = (
        special.hyp2f1(1 - np.asarray(v), _shifted(v, 2), 2.0, (1 - x) / 2) * _shifted(v, 1) * v / 2
    )
    return times(cotangent, np.where(is_plain, plain, associated))


@composite("scipy.special.sph_harm_y")
def sph_harm_y(n: Array, m: Array, theta: Array, phi: Array) -> Array:
    """A power of the sine times a Gegenbauer polynomial, which is smooth at the poles."""
    dtype = _harmonic_dtype(n, m, theta, phi)
    n, m, theta = np.asarray(n), np.asarray(m), np.asarray(theta)
    order, exists = np.abs(m), np.abs(m) <= n
    degree = np.where(exists, n - order, 0)
    ratio = special.gammaln(degree + 1) - special.gammaln(degree + 2 * order + 1)
    size = np.exp(ratio / 2 + special.gammaln(order + 0.5) + order * math.log(2)) / math.pi
    sign = np.where(m > 0, (-1.0) ** order, 1.0) * exists
    polynomial = special.eval_gegenbauer(degree, order + 0.5, np.cos(theta))
    sine = np.sin(theta) * np.where(np.sin(theta) < 0, -1.0, 1.0)
    polar = sign * size * np.sqrt(2 * n + 1) / 2 * sine**order * polynomial
    return (polar * np.exp(1j * m * np.asarray(phi))).astype(dtype)


@composite("scipy.special.sph_harm_y_all")
def sph_harm_y_all(n: int, m: int, theta: Array, phi: Array) -> Array:
    """The negative orders come last."""
    ones = (1,) * len(np.broadcast_shapes(np.shape(theta), np.shape(phi)))
    degrees, orders = np.arange(n + 1), (np.arange(2 * m + 1) + m) % (2 * m + 1) - m
    return sph_harm_y(degrees.reshape((-1, 1, *ones)), orders.reshape((-1, *ones)), theta, phi)


@bookkeeping
def _harmonic_dtype(*operands: Array) -> Any:
    """Which operands give single precision differs between releases, so SciPy is asked."""
    weak = (int, float)  # Python's numbers take the precision of the arrays
    zeros = [type(x)(0) if type(x) in weak else np.zeros(1, np.asarray(x).dtype) for x in operands]
    return special.sph_harm_y(*zeros).dtype
