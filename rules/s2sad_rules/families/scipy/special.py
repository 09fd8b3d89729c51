"""The logistic, error and information functions of `scipy.special`.

SciPy's ufuncs pass device arrays on to `cupyx.scipy.special`, so one rule serves both.
"""

from __future__ import annotations

import math

from scipy import special

from s2sad_rules.arrays.cotangents import conj, over, times
from s2sad_rules.arrays.guards import one_if_zero
from s2sad_rules.arrays.namespaces import Array, Namespace, Pair, is_complex, namespace
from s2sad_rules.arrays.reducing import Axis, keep_axes, reduced_axes
from s2sad_rules.arrays.tangents import Tangents, scaled
from s2sad_rules.families.numpy.exponentials import LN10
from s2sad_rules.families.numpy.forward_reductions import weighted_total
from s2sad_rules.families.python.numbers import ERF_SLOPE
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import elementwise, pullback, pushforward

ROOT_TWO_PI = math.sqrt(2 * math.pi)


@elementwise("scipy.special.expit")
def expit(xp: Namespace, out: Array, x: Array) -> Array:
    """Not `out * (1 - out)`, which cancels for large `x`."""
    return out / (1 + xp.exp(x))


@elementwise("scipy.special.logit", passes_nan_from=(0,))
def logit(xp: Namespace, out: Array, p: Array) -> Array:
    return 1 / (p * (1 - p))


@elementwise("scipy.special.log_expit")
def log_expit(xp: Namespace, out: Array, x: Array) -> Array:
    return 1 / (1 + xp.exp(x))


@elementwise("scipy.special.softplus")
def softplus(xp: Namespace, out: Array, x: Array) -> Array:
    return 1 / (1 + xp.exp(-x))


@pullback("scipy.special.logsumexp", wrt="a", broadcasts=True)
def logsumexp_pullback(
    cotangent: Array,
    result: Array,
    a: Array,
    axis: Axis = None,
    b: Array = None,
    keepdims: bool = False,
) -> Array:
    terms, total = _logsumexp_parts(result, a, axis, b)
    weights = terms if b is None else times(namespace(a).asarray(b), terms)
    return times(over(keep_axes(cotangent, terms, axis), conj(total)), conj(weights))


@pullback("scipy.special.logsumexp", wrt="b")
def logsumexp_scale_pullback(
    cotangent: Array,
    result: Array,
    a: Array,
    axis: Axis = None,
    b: Array = None,
    keepdims: bool = False,
) -> Array:
    terms, total = _logsumexp_parts(result, a, axis, b)
    return times(over(keep_axes(cotangent, terms, axis), conj(total)), conj(terms))


@pushforward("scipy.special.logsumexp")
def logsumexp_pushforward(
    tangents: Tangents,
    result: Array,
    a: Array,
    axis: Axis = None,
    b: Array = None,
    keepdims: bool = False,
) -> Array:
    terms, total = _logsumexp_parts(result, a, axis, b)
    change = tangents["a"] if b is None else scaled(tangents["a"], b) + tangents["b"]
    return weighted_total(change, conj(terms / total), axis, result)


@pullback("scipy.special.logsumexp", wrt=("a", "b"), broadcasts=True, several=True)
def signed_logsumexp_pullback(
    cotangent: Array,
    result: Array,
    a: Array,
    axis: Axis = None,
    b: Array = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Pair:
    if return_sign and is_complex(result[1]):
        raise Refusal(
            "the sign that `logsumexp` returns for complex terms has no rule",
            "Leave out `return_sign`: the imaginary part of the result is the sign's angle.",
        )
    if return_sign:
        cotangent, result = cotangent[0], result[0]
    return (
        logsumexp_pullback(cotangent, result, a, axis, b),
        logsumexp_scale_pullback(cotangent, result, a, axis, b),
    )


def _logsumexp_parts(result: Array, a: Array, axis: Axis, b: Array) -> Pair:
    """A numerator and a denominator of `exp(a) / sum(b * exp(a))`.

    Normalising again cancels the rounding of a large `result`.
    """
    xp = namespace(a, b)
    a = xp.asarray(a)
    if b is not None:
        a, b = xp.broadcast_arrays(a, xp.asarray(b))
    terms = xp.exp(a - keep_axes(result, a, axis))
    total = xp.sum(terms if b is None else times(b, terms), reduced_axes(a, axis), keepdims=True)
    return terms, total


@pullback("scipy.special.softmax", wrt="x")
def softmax_pullback(cotangent: Array, result: Array, x: Array, axis: Axis = None) -> Array:
    """The second centring recovers what the first loses when one probability is nearly one."""
    xp = namespace(result)
    axes, weights = reduced_axes(x, axis), conj(result)
    centred = cotangent - xp.sum(times(cotangent, weights), axis=axes, keepdims=True)
    centred = centred - xp.sum(times(centred, weights), axis=axes, keepdims=True)
    return times(centred, weights)


@pullback("scipy.special.log_softmax", wrt="x")
def log_softmax_pullback(cotangent: Array, result: Array, x: Array, axis: Axis = None) -> Array:
    xp = namespace(result)
    total = xp.sum(cotangent, axis=reduced_axes(x, axis), keepdims=True)
    return cotangent - times(total, conj(xp.exp(result)))


@elementwise("scipy.special.erfi")
def erfi(xp: Namespace, out: Array, x: Array) -> Array:
    return ERF_SLOPE * xp.exp(x * x)


@elementwise("scipy.special.erfinv")
def erfinv(xp: Namespace, out: Array, p: Array) -> Array:
    return xp.exp(out**2) / ERF_SLOPE


@elementwise("scipy.special.erfcinv", singular=True)
def erfcinv(xp: Namespace, out: Array, p: Array) -> Array:
    return -xp.exp(out**2) / ERF_SLOPE


@elementwise("scipy.special.erfcx")
def erfcx(xp: Namespace, out: Array, x: Array) -> Array:
    """The closed form cancels far out, where a continued fraction takes over (DLMF 7.9.2)."""
    is_far = (xp.abs(x) > 8) & (xp.real(x) > 1)
    far = xp.where(is_far, x, 8)
    fraction = far
    for k in range(14, 1, -1):
        fraction = far + k / 2 / fraction
    return xp.where(is_far, -out / fraction, 2 * x * out - ERF_SLOPE)


@elementwise("scipy.special.dawsn")
def dawsn(xp: Namespace, out: Array, x: Array) -> Array:
    """The closed form cancels far out, where the asymptotic series takes over."""
    is_far = (xp.abs(x) > 16) & (xp.abs(xp.imag(x)) < 1)
    step = 0.5 / xp.where(is_far, x, 16) ** 2
    series = 1
    for k in range(19, 1, -2):
        series = 1 + k * step * series
    return xp.where(is_far, -step * series, 1 - 2 * x * out)


@elementwise("scipy.special.wofz")
def wofz(xp: Namespace, out: Array, z: Array) -> Array:
    return -1j * erfcx(xp, out, -1j * z)


@elementwise("scipy.special.ndtr")
def ndtr(xp: Namespace, out: Array, x: Array) -> Array:
    return xp.exp(-0.5 * x * x) / ROOT_TWO_PI


@elementwise("scipy.special.ndtri", singular=True)
def ndtri(xp: Namespace, out: Array, p: Array) -> Array:
    return ROOT_TWO_PI * xp.exp(0.5 * out**2)


@pullback("scipy.special.log_ndtr", wrt="x")
def log_ndtr_pullback(cotangent: Array, x: Array, /) -> Array:
    """Density over distribution, with their common Gaussian factor cancelled."""
    return over(cotangent, conj(ROOT_TWO_PI / 2 * special.erfcx(-x / math.sqrt(2))))


@elementwise("scipy.special.xlogy", singular=True)
def xlogy(xp: Namespace, out: Array, x: Array, y: Array) -> Pair:
    return xp.log(y - xp.zeros_like(out)), _ratio(xp, x, y)


@elementwise("scipy.special.xlog1py", singular=True)
def xlog1py(xp: Namespace, out: Array, x: Array, y: Array) -> Pair:
    return xp.log1p(y - xp.zeros_like(out)), _ratio(xp, x, 1 + y)


@elementwise("scipy.special.entr", singular=True)
def entr(xp: Namespace, out: Array, x: Array) -> Array:
    return -1 - xp.log(x)


@elementwise("scipy.special.rel_entr", singular=True)
def rel_entr(xp: Namespace, out: Array, x: Array, y: Array) -> Pair:
    return xp.log(_ratio(xp, x, y)) + 1, -_ratio(xp, x, y)


@elementwise("scipy.special.kl_div", singular=True)
def kl_div(xp: Namespace, out: Array, x: Array, y: Array) -> Pair:
    return xp.log(_ratio(xp, x, y)), 1 - _ratio(xp, x, y)


def _ratio(xp: Namespace, x: Array, y: Array) -> Array:
    """`x / y`, and zero at the origin, where these functions are flat in `y`."""
    return x / xp.where((x == 0) & (y == 0), 1, y)


@elementwise("scipy.special.huber")
def huber(xp: Namespace, out: Array, delta: Array, r: Array) -> Pair:
    is_quadratic = xp.abs(r) <= delta
    in_delta = xp.where(is_quadratic, 0, xp.abs(r) - delta)
    return in_delta, xp.where(is_quadratic, r, xp.where(r < 0, -delta, delta))


@elementwise("scipy.special.pseudo_huber")
def pseudo_huber(xp: Namespace, out: Array, delta: Array, r: Array) -> Pair:
    radius = one_if_zero(xp, xp.hypot(delta, r))
    excess = r * (r / (radius + delta))  # radius - delta, without cancellation
    return excess * (excess / radius), delta * (r / radius)


@elementwise("scipy.special.exp10")
def exp10(xp: Namespace, out: Array, x: Array) -> Array:
    return LN10 * out


@elementwise("scipy.special.cosm1", passes_nan_from=(0,))
def cosm1(xp: Namespace, out: Array, x: Array) -> Array:
    return -xp.sin(x)


@elementwise("scipy.special.exprel")
def exprel(xp: Namespace, out: Array, x: Array) -> Array:
    return _exprel_slope(xp, x)


def _exprel_slope(xp: Namespace, x: Array) -> Array:
    """The closed form cancels near zero, so a series takes over there."""
    is_near = xp.abs(x) < 0.1
    near, far = xp.where(is_near, x, 0), xp.where(is_near, 1, x)
    series = 0
    for k in range(10, 0, -1):
        series = series * near + k / math.factorial(k + 1)
    return xp.where(is_near, series, (xp.exp(far) - xp.expm1(far) / far) / far)


@elementwise("scipy.special.boxcox", singular=True)
def boxcox(xp: Namespace, out: Array, x: Array, power: Array) -> Pair:
    return x ** (power - 1.0), _boxcox_in_power(xp, xp.log(x), power)


@elementwise("scipy.special.boxcox1p", singular=True)
def boxcox1p(xp: Namespace, out: Array, x: Array, power: Array) -> Pair:
    return (1 + x) ** (power - 1.0), _boxcox_in_power(xp, xp.log1p(x), power)


def _boxcox_in_power(xp: Namespace, log: Array, power: Array) -> Array:
    """The transform is `log * exprel(power * log)`, or `-1 / power` at the end of its domain."""
    slope = log**2 * _exprel_slope(xp, power * log)
    is_at_end = xp.isinf(log) & (log < 0) & (power > 0)
    return xp.where(is_at_end, 1 / xp.where(is_at_end, power, 1) ** 2, slope)


@elementwise("scipy.special.exp1")
def exp1(xp: Namespace, out: Array, x: Array) -> Array:
    return -xp.exp(-x) / x


@elementwise("scipy.special.expi")
def expi(xp: Namespace, out: Array, x: Array) -> Array:
    return xp.exp(x) / x


@pullback("scipy.special.lambertw", wrt="z", broadcasts=True)
def lambertw_pullback(
    cotangent: Array, result: Array, z: Array, k: Array = 0, tol: float = 1e-8
) -> Array:
    return over(cotangent, conj(namespace(result).exp(result) * (1 + result)))
