"""Differences, quadrature, interpolation, convolution, polynomials and covariance."""

import numpy as np

from tests.conformance.cases import case, cplx, positive, real
from tests.conformance.losses import phased, weighted


@case(real(3, 5), real())
def diff_of_second_order_and_with_prepend(x, s):
    return weighted(np.diff(x, n=2)) + weighted(np.diff(x, axis=0, prepend=s) ** 2)


@case(real(4, 5))
def gradient_along_both_axes(x):
    down, across = np.gradient(x, 0.5, 2.0)
    return weighted(down * across)


@case(real(2, 5), np.cumsum(positive(5)))
def trapezoid_in_values_and_nodes(y, x):
    return weighted(np.trapezoid(y, x)) + weighted(np.trapezoid(y, dx=0.3, axis=0))


@case(np.array([-1.0, 0.3, 1.7, 1.9, 3.2, 9.0]), np.array([0.0, 1.0, 2.5, 4.0]), real(4))
def interp_in_points_nodes_and_values(x, nodes, values):
    return weighted(np.interp(x, nodes, values))


@case(real(7), real(4))
def convolve_in_every_mode(x, k):
    return weighted(np.convolve(x, k)) + weighted(np.convolve(x, k, "same")) * weighted(
        np.convolve(k, x, mode="valid")
    )


@case(cplx(6), cplx(3))
def correlate_conjugates_second_argument(a, v):
    return phased(np.correlate(a, v, mode="full")) + phased(np.correlate(a, v) ** 2)


@case(real(4), real(2, 3))
def polyval_in_coefficients_and_points(p, x):
    return weighted(np.polyval(p, x))


@case(real(6, 3))
def cov_and_corrcoef(x):
    return weighted(np.cov(x, rowvar=False)) + np.corrcoef(x[:, 0], x[:, 1])[0, 1]
