# ruff: noqa: RUF005
"""Elementwise functions, away from their kinks."""

import numpy as np

from tests.conformance.cases import case, positive, real, uniform
from tests.conformance.losses import weighted


@case(uniform(-1, 1, 2, 3))
def trigonometric_and_hyperbolic(x):
    return weighted(
        np.sin(x) * np.cosh(x) + np.tan(x) * np.cos(2 * x) + np.sinh(x) * np.tanh(3 * x)
    )


@case(uniform(-0.9, 0.9, 5))
def inverse_trigonometric_and_hyperbolic(x):
    circular = np.arcsin(x) + 2 * np.arccos(x) + 3 * np.arctan(x)
    return weighted(circular * np.arcsinh(x) + np.arctanh(x) + np.arccosh(2 + x))


@case(positive(5))
def exponentials_and_logarithms(x):
    return weighted(np.exp2(x) * np.log2(x) + np.expm1(x) * np.log10(x) + np.log1p(x) / np.exp(x))


@case(positive(5))
def roots_and_reciprocal(x):
    return weighted(np.sqrt(x) + np.cbrt(-x) * np.square(x) + np.reciprocal(x))


@case(positive(3, 1), real(4))
def power_in_base_and_exponent(x, p):
    return weighted(x**p + 2.0**p * np.float_power(x, -1.5) + (-x) ** 3)


@case(real(3, 1), real(4))
def arctan2_and_hypot_broadcast(y, x):
    return weighted(np.arctan2(y, x) * np.hypot(x, y))


@case(real(4) + [800.0, -800.0, 0.0, 0.0], real(2, 1))
def logaddexp_with_large_arguments(a, b):
    return weighted(np.logaddexp(a, b) + 0.5 * np.logaddexp2(b, a))


@case(5 * real(2, 4), np.array([0.7, -1.3, 1.9, -0.6]))
def remainders_in_both_arguments(a, b):
    return weighted(a % b + 2 * np.fmod(a, b) + a // b)


@case(3 * real(6))
def piecewise_constant_factors(x):
    return weighted(x * (np.floor(x) + np.ceil(x) + np.round(x, 1) + np.trunc(x) + np.sign(x)))


@case(real(3, 4), uniform(-0.8, -0.2, 4), 0.5)
def clip_with_differentiated_bounds(x, low, high):
    return weighted(np.clip(x, low, high)) + weighted(np.clip(x, None, high) ** 2)


@case(real(3, 1), real(4), real())
def where_broadcasts_all_three(a, b, s):
    return weighted(np.where(a > b, a * b, s))


@case(real(5), np.array([1.5, 0.7, -2.0, 0.4, -0.8]))
def divide_with_out_and_where(a, b):
    return weighted(np.divide(a, b, out=np.ones(5), where=b > 0))


@case(np.array(0.7), np.float64(-1.2), np.float32(0.4))
def zero_dimensional_and_numpy_scalars(a, b, c):
    return np.exp(a * b) + np.sum(a) * np.mean(c) ** 2


@case(real(2, 3).astype(np.float32), real(3))
def casts_keep_the_argument_dtype(x, y):
    return weighted(x.astype(np.float64) ** 2 * np.asarray(y, dtype=float)) + 20.0
