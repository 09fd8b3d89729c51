"""Documented keywords and call forms of NumPy and SciPy functions."""

import numpy as np
import scipy.fft
import scipy.fftpack
import scipy.linalg
import scipy.signal

from tests.conformance.cases import case, real, spd


def weighted(values):
    values = np.ravel(values)
    weights = np.cos(np.arange(values.size))
    return np.sum(weights * np.sin(np.real(values)) + np.sin(np.imag(values) + weights))


@case(real(3, 4))
def std_reuses_a_mean(x):
    centre = np.mean(x, axis=0, keepdims=True)
    return weighted(np.std(x, axis=0, mean=centre))


@case(real(3, 4))
def std_method_with_positional_options(x):
    return weighted(x.std(0, None, None, 1, True))


@case(real(3, 4), real())
def sum_starts_from_a_parameter(x, start):
    return weighted(np.sum(x, axis=0, initial=start))


@case(real(3, 4))
def logaddexp_reduce_with_initial(x):
    return weighted(np.logaddexp.reduce(x, axis=0, initial=0.5))


@case(real(3, 5), 0.3)
def quantile_at_a_varying_level(x, level):
    return weighted(np.quantile(x, level, axis=1))


@case(real(3, 4))
def pad_with_the_maximum(x):
    return weighted(np.pad(x, 2, mode="maximum"))


@case(real(3, 4))
def clip_only_where_positive(x):
    return weighted(np.clip(x, -0.5, 0.5, where=x > 0, out=2 * x))


@case(real(2, 3, 4))
def matmul_over_named_axes(x):
    return weighted(np.matmul(x, x, axes=[(1, 2), (2, 1), (1, 2)]))


@case(real(3, 3))
def row_of_a_matrix_object(a):
    return weighted(np.asarray(np.asmatrix(a)[1]))


@case(real(3, 4))
def fftpack_transform(x):
    return weighted(scipy.fftpack.fft(x))


@case(real(3, 4))
def cosine_transform_not_orthogonalized(x):
    return weighted(scipy.fft.dct(x, norm="ortho", orthogonalize=False))


@case(spd(4))
def lu_with_row_numbers(a):
    return weighted(scipy.linalg.lu(a, p_indices=True)[1])
