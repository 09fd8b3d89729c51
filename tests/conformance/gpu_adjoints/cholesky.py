"""Cholesky factors and solves. Only the triangle that a routine reads gets a gradient."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular

from tests.conformance.cases import case, cplx, real, spd
from tests.conformance.losses import phased, weighted


@case(real(4, 4))
def real_factor_of_gram_matrix(b):
    return weighted(np.linalg.cholesky(b @ b.T + np.eye(4)))


@case(cplx(3, 3))
def complex_factor_of_gram_matrix(b):
    return phased(np.linalg.cholesky(b @ b.conj().T + np.eye(3)))


@case(spd(4) + np.triu(real(4, 4), 1))
def only_lower_triangle_is_read(a):
    return weighted(np.linalg.cholesky(a))


@case(spd(3, True))
def hermitian_lower_triangle_and_real_diagonal_are_read(a):
    return phased(np.linalg.cholesky(a))


@case(spd(4) + np.tril(real(4, 4), -1))
def upper_reads_only_upper_triangle(a):
    return weighted(np.linalg.cholesky(a, upper=True))


@case(real(2, 3, 3, 4))
def batched_factor(b):
    return weighted(np.linalg.cholesky(b @ np.swapaxes(b, -1, -2) + np.eye(3)))


@case(real(4, 3), 0.8)
def log_determinant_from_factor(b, noise):
    factor = np.linalg.cholesky(b @ b.T + noise**2 * np.eye(4))
    return 2 * np.sum(np.log(np.diag(factor)))


@case(real(3, 3).astype(np.float32))
def single_precision_factor(b):
    factor = np.linalg.cholesky(b @ b.T + np.eye(3, dtype=np.float32))
    return np.sum(np.arange(1, 10, dtype=np.float32).reshape(3, 3) * factor**2)


@case(spd(4))
def scipy_factor_is_upper_by_default(a):
    return weighted(cholesky(a))


@case(cplx(3, 3))
def scipy_complex_lower_factor(b):
    return phased(cholesky(b @ b.conj().T + np.eye(3), lower=True, check_finite=False))


@case(spd(4), real(4))
def cho_factor_then_cho_solve(a, y):
    return weighted(cho_solve(cho_factor(a), y))


@case(cplx(3, 3), real(3, 2))
def cho_solve_complex_factor_real_right_side(b, y):
    factor, lower = cho_factor(b @ b.conj().T + np.eye(3), lower=True)
    return phased(cho_solve((factor, lower), y))


@case(real(4, 4) + 4 * np.eye(4), real(4, 2))
def solve_triangular_ignores_other_triangle(a, y):
    return weighted(solve_triangular(a, y, lower=True)) + weighted(
        solve_triangular(a, y, trans="T") ** 2
    )


@case(cplx(3, 3), cplx(3))
def solve_triangular_adjoint_with_unit_diagonal(a, y):
    return phased(solve_triangular(a, y, trans="C", lower=True, unit_diagonal=True))


@case(real(5, 2), real(5), 1.2, 0.4)
def gaussian_log_likelihood(points, y, length, noise):
    squared = np.sum((points[:, None] - points[None]) ** 2, axis=-1)
    factor = np.linalg.cholesky(np.exp(-squared / length**2) + noise * np.eye(5))
    whitened = solve_triangular(factor, y, lower=True)
    return -0.5 * whitened @ whitened - np.sum(np.log(np.diag(factor)))
