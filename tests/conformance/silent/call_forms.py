"""Call forms that a rule must follow or refuse. Run these on the oldest SciPy too."""

import numpy as np
import scipy.fft
import scipy.fftpack
import scipy.linalg
import scipy.signal

from tests.conformance.cases import case, cplx, real


def weighted(values):
    values = np.ravel(values)
    weights = np.cos(np.arange(values.size))
    return np.sum(weights * np.sin(np.real(values)) + np.sin(np.imag(values) + weights))


@case(np.array([-1.3, 0.4, 2.2]), real(6), refusal="allowed")
def interp_with_decreasing_nodes(x, table):
    return weighted(np.interp(x, np.arange(3.0, -3.0, -1.0), table))


@case(np.array([-1.3, -0.4, 0.3, 0.8, 2.2]), real(6), refusal="allowed")
def interp_with_unsorted_nodes(x, table):
    return weighted(np.interp(x, np.array([-2.0, 1.0, 0.0, -1.0, 2.0, 3.0]), table))


@case(cplx(3, 4), refusal="allowed")
def einsum_casts_complex_operands_to_real(z):
    return weighted(np.einsum("ij,ij->i", z, z, dtype=float, casting="unsafe"))


@case(real(4, 1))
def toeplitz_of_a_column(c):
    """SciPy flattens the column before 1.17, and takes it as a batch from then on."""
    return weighted(scipy.linalg.toeplitz(c))


@case(real(4, 1))
def circulant_of_a_column(c):
    return weighted(scipy.linalg.circulant(c))
