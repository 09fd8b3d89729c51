"""Smooth programs at the zeros and special values where optimisers start."""

import cmath
import io

import numpy as np
import pandas as pd
import scipy.linalg
from scipy import signal, stats

from tests.conformance.cases import case, real

WEIGHTS = np.array([0.7, -1.3, 0.4, 2.1, -0.6, 1.5])
SAMPLES = np.array([0.3, 1.1, 0.6, 1.9, 0.2, 0.8])
TIMES = np.arange(5.0)


# A negative Python float to a fractional power is complex.


@case(-2.0)
def root_of_a_negative_float(a):
    return (a**0.5).imag


@case(0.5, 4.0)
def underdamped_response(damping, stiffness):
    pole = (-damping + (damping**2 - 4 * stiffness) ** 0.5) / 2
    return cmath.exp(1.3 * pole).real


@case(-0.7, 0.3)
def negative_base_with_varying_exponent(base, exponent):
    return (base**exponent).imag


# Values, not types, decide whether these constants are integer, real or complex.


@case(real(3), np.array([[3, 1, 2], [4, 5, 6]], np.uint8))
def unsigned_sums_minus_integers_are_floats(gain, image):
    columns = image.sum(axis=0) - np.arange(3)
    columns *= gain
    return np.sum(columns**2)


@case(real(2), np.array([[2, 1], [1, 1]]), -1)
def negative_power_of_an_integer_matrix(row, matrix, power):
    result = np.linalg.matrix_power(matrix, power)
    result[0] = row
    return np.sum(result**2)


@case(real(2), np.array([[-2.0, 1.0], [0.0, 3.0]]), wrt=(0,))
def fractional_power_of_a_real_matrix_is_complex(x, matrix):
    return np.sum(np.sin(scipy.linalg.fractional_matrix_power(matrix, 0.3) @ x).imag)


# Library code that drops zero coefficients, or has a formula of its own for one value.


@case(np.zeros(3))
def poly1d_fit_from_zero(coefficients):
    return np.sum((np.poly1d(coefficients)(SAMPLES) - WEIGHTS) ** 2)


@case(np.array([0.0, 1.0, 1.5]))
def polymul_with_a_leading_zero(coefficients):
    return np.polyval(np.polymul(coefficients, [1.0, 2.0]), 1.3)


@case(np.array([1.0, -3.0, 0.0]))
def roots_with_no_constant_term(coefficients):
    return np.sum(np.exp(np.roots(coefficients)).real)


@case(np.array([0.0, 1.0, 2.0]), refusal="allowed")
def controller_with_no_derivative_gain(gains):
    return signal.step((gains, [1.0, 3.0, 3.0, 1.0]), T=np.arange(6.0))[1] @ WEIGHTS


@case(0.0)
def skew_normal_with_no_skew(shape):
    return np.sum(stats.skewnorm.logpdf(SAMPLES, shape))


@case(0.0)
def extreme_values_at_the_gumbel_limit(shape):
    return np.sum(stats.genextreme.logpdf(SAMPLES, shape))


@case(0.0)
def yeo_johnson_at_the_logarithm(power):
    return stats.yeojohnson(SAMPLES, power) @ WEIGHTS


@case(0.0, refusal="allowed")
def generalised_normal_at_its_median(x):
    return stats.gennorm.cdf(x, 3)


@case(0.0, refusal="allowed")
def imaginary_part_that_happens_to_vanish(loss):
    return abs(np.real_if_close(1 + 1j * loss) + 1j) ** 2


# Checks that go by value miss zeros, and numbers whose digits are grouped.


@case(np.zeros((3, 2)), refusal="allowed")
def running_totals_of_a_frame_of_zeros(x):
    return np.asarray(np.cumsum(pd.DataFrame(x))).ravel() @ WEIGHTS


@case(np.zeros(6), refusal="allowed")
def zeros_saved_and_loaded(x):
    file = io.BytesIO()
    np.save(file, x)
    file.seek(0)
    return np.load(file) @ WEIGHTS


@case(12345.678, refusal="allowed", rtol=1e-3)
def price_with_a_thousands_separator(price):
    return float(f"{price:,.10f}".replace(",", ""))


# A constant zero in the data meets an infinite slope, and the gradient is NaN.


@case(2.0, 0.6)
def stretched_exponential_from_time_zero(lifetime, stretch):
    return np.sum(np.exp(-((TIMES / lifetime) ** stretch)))


@case(0.3)
def diffusion_length_from_time_zero(diffusivity):
    return np.sum(np.sqrt(2 * diffusivity * TIMES))


@case(np.array([0.3, 1.1]))
def exponential_kernel_with_length_scales(scales):
    points = SAMPLES.reshape(3, 2)
    gaps = (points[:, None] - points) / scales
    return np.sum(np.exp(-np.sqrt(np.sum(gaps**2, axis=-1))))
