"""Slopes stay accurate at huge and tiny inputs, and on both sides of branch cuts."""

import cmath
import math

import mpmath as mp
import numpy as np
import pytest
from scipy import special

import s2sad

TINY = [1e-30, -1e-9, 3e-5, -0.0999, 0.1001]
HUGE = [30.0, -30.0, 700.0, -700.0]
NEAR_ONE = [1 - 1e-15, -1 + 1e-9]


@pytest.fixture(autouse=True)
def many_digits():
    with mp.workdps(700):
        yield


def gradients(function, *args):
    with np.errstate(all="ignore"):
        result, pullback = s2sad.vjp(function, *args, argnums=tuple(range(len(args))))
        return pullback(np.ones_like(result) if isinstance(result, np.ndarray) else 1.0)


def applying(function):
    return lambda x: function(x)


def exact_slope(function, x):
    step = abs(mp.mpf(x)) * mp.mpf(10) ** -60
    return float((function(x + step) - function(x - step)) / (2 * step))


SMOOTH = {
    "expm1": (np.expm1, mp.expm1, TINY + HUGE),
    "log1p": (np.log1p, mp.log1p, [*TINY, 1e300, -1 + 1e-15]),
    "cbrt": (np.cbrt, mp.cbrt, [1e-300, 1e300]),
    "sinc": (np.sinc, mp.sincpi, [*TINY, 30.25, -700.75]),
    "tanh": (np.tanh, mp.tanh, TINY),
    "arcsin": (np.arcsin, mp.asin, TINY + NEAR_ONE),
    "arccos": (np.arccos, mp.acos, TINY + NEAR_ONE),
    "arctanh": (np.arctanh, mp.atanh, TINY + NEAR_ONE),
    "arcsinh": (np.arcsinh, mp.asinh, [*TINY, 1e300, -1e200]),
    "arccosh": (np.arccosh, mp.acosh, [1 + 1e-15, 1e300]),
    "lgamma": (math.lgamma, lambda x: mp.log(abs(mp.gamma(x))), [*TINY, 11.9, 1e15, -700.25]),
    "expit": (special.expit, lambda x: 1 / (1 + mp.exp(-x)), TINY + HUGE),
    "log_expit": (special.log_expit, lambda x: -mp.log1p(mp.exp(-x)), TINY + HUGE),
    "exprel": (special.exprel, lambda x: mp.expm1(x) / x, TINY + HUGE),
    "erfcx": (special.erfcx, lambda x: mp.exp(x * x) * mp.erfc(x), [*TINY, 7.9, 8.1, 1e12]),
    "log_ndtr": (special.log_ndtr, lambda x: mp.log(mp.ncdf(x)), [*TINY, 9.0, -700.0, -1e12]),
    "dawsn": (
        special.dawsn,
        lambda x: mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x),
        [*TINY, 15.9, -16.1, 1e12],
    ),
}
if hasattr(special, "softplus"):
    SMOOTH["softplus"] = (special.softplus, lambda x: mp.log1p(mp.exp(x)), TINY + HUGE)


@pytest.mark.parametrize(("function", "exact", "points"), SMOOTH.values(), ids=SMOOTH)
def test_slopes_keep_their_relative_accuracy(function, exact, points):
    for x in points:
        (slope,) = gradients(applying(function), x)
        assert slope == pytest.approx(exact_slope(exact, x), rel=1e-12, abs=0), x


def test_tanh_saturates_to_within_rounding():
    for x in [3.0, -10.0, 19.0, 800.0, -1e300]:
        (slope,) = gradients(applying(np.tanh), x)
        assert slope == pytest.approx(float(mp.sech(x) ** 2), rel=0, abs=3e-16), x


@pytest.mark.parametrize("point", [(1e18, 1e18), (1e15, 1e15 + 1), (-700.0, 0.0), (1e-300, -1e5)])
def test_logaddexp(point):
    x, y = map(mp.mpf, point)
    expected = [float(1 / (1 + mp.exp(y - x))), float(1 / (1 + mp.exp(x - y)))]
    found = gradients(lambda x, y: np.logaddexp(x, y), *point)
    assert list(found) == pytest.approx(expected, rel=1e-14, abs=0)


@pytest.mark.parametrize("point", [(3e200, -4e200), (3e-200, 4e-200), (1e150, 1e-100)])
def test_hypot_and_arctan2(point):
    x, y = map(mp.mpf, point)
    radius = mp.hypot(x, y)
    of_hypot = gradients(lambda x, y: np.hypot(x, y), *point)
    of_angle = gradients(lambda x, y: np.arctan2(y, x), *point)
    expected = map(float, [x / radius, y / radius, -y / radius**2, x / radius**2])
    assert [*of_hypot, *of_angle] == pytest.approx(list(expected), rel=1e-14, abs=0)


@pytest.mark.parametrize("offset", [0.0, 1e12, -1e12])
def test_softmax_of_a_nearly_certain_class(offset):
    logits = offset + np.array([0.0, -50.0, -60.0])
    terms = [mp.exp(mp.mpf(logit) - offset) for logit in logits]
    p = [term / sum(terms) for term in terms]
    expected = [float(p[0] * ((i == 0) - p[i])) for i in range(3)]
    (found,) = gradients(lambda x: special.softmax(x)[0], logits)
    np.testing.assert_allclose(found, expected, rtol=1e-13)


def test_variance_far_from_zero():
    (found,) = gradients(lambda x: np.var(x), 1e15 + np.array([0.0, 1.0, 5.0]))
    np.testing.assert_allclose(found, [-4 / 3, -2 / 3, 2], rtol=1e-15)


ON_REAL_AXIS = [complex(x, side) for x in (-2.5, 2.5, -0.5) for side in (0.0, -0.0)]
ON_IMAGINARY_AXIS = [complex(side, y) for y in (-2.5, 2.5) for side in (0.0, -0.0)]
CUT_FUNCTIONS = [np.sqrt, np.log, np.arcsin, np.arccos, np.arctan, np.arcsinh, np.arccosh]
CUT_FUNCTIONS += [np.arctanh, cmath.sqrt, cmath.asin, cmath.acos, cmath.asinh, cmath.acosh]


def fractional_power(z):
    return np.power(z, 0.3)


@pytest.mark.parametrize("function", [*CUT_FUNCTIONS, fractional_power])
def test_the_sign_of_zero_chooses_the_side_of_a_cut(function):
    step = 1e-6
    for z in ON_REAL_AXIS + ON_IMAGINARY_AXIS:
        along = 1 if z.imag == 0 else 1j
        ahead, behind = (moved(z, along * distance) for distance in (step, -step))
        slope = (function(ahead) - function(behind)) / (2 * step * along)
        (found,) = gradients(applying(function), z)
        assert found == pytest.approx(np.conj(slope), rel=1e-8), z


def moved(z, step):
    """Unlike `z + step`, it keeps a negative zero in the other part."""
    return complex(z.real + step.real, z.imag) if step.real else complex(z.real, z.imag + step.imag)


def lower_gamma(a, x):
    return mp.gammainc(a, 0, x, regularized=True)


def lower_beta(a, b, x):
    return mp.betainc(a, b, 0, x, regularized=True)


def student_tail(df, t):
    return lower_beta(df / 2, 0.5, df / (df + t * t)) / 2


BESSEL_POINTS = [(0.5, 1e-6), (1.5, 0.7), (2.0, 40.0), (30.0, 2.0)]
IN_A_PARAMETER = {
    "gammainc": (lower_gamma, [(1e-3, 0.2), (2.5, 1e-9), (3.0, 60.0), (400.0, 390.0)]),
    "betainc": (
        lower_beta,
        [(0.01, 0.5, 0.3), (2.0, 3.0, 1e-8), (2.0, 30.0, 0.9), (90.0, 110.0, 0.4)],
    ),
    "stdtr": (student_tail, [(0.3, -2.0), (4.0, -1e5), (60.0, -1.5)]),
    "kv": (mp.besselk, BESSEL_POINTS),
    "iv": (mp.besseli, BESSEL_POINTS),
    "jv": (mp.besselj, BESSEL_POINTS),
}


@pytest.mark.parametrize("name", IN_A_PARAMETER)
def test_slopes_in_a_shape_or_order(name):
    function, (exact, points) = getattr(special, name), IN_A_PARAMETER[name]
    for first, *rest in points:
        slope = gradients(lambda *x: function(*x), first, *rest)[0]
        with mp.workdps(100):
            ends = [
                exact(mp.mpf(first) + step, *map(mp.mpf, rest))
                for step in (mp.mpf(1e-25), -mp.mpf(1e-25))
            ]
            expected = float((ends[0] - ends[1]) / 2e-25)
        assert slope == pytest.approx(expected, rel=1e-9, abs=0), (first, *rest)
