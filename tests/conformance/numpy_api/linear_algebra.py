"""numpy.linalg and the matrix exponential. Losses ignore the sign or phase of a vector."""

import numpy as np
from scipy.linalg import expm

from tests.conformance.cases import case, cplx, real, spd
from tests.conformance.losses import phased, weighted


@case(real(3, 3) + 4 * np.eye(3), real(3))
def solve_with_vector(a, b):
    return weighted(np.linalg.solve(a, b))


@case(cplx(2, 3, 3) + 4 * np.eye(3), real(3, 2))
def solve_complex_batch_with_shared_right_side(a, b):
    return phased(np.linalg.solve(a, b))


@case(cplx(2, 3, 3) + 4 * np.eye(3))
def inv_of_complex_batch(a):
    return phased(np.linalg.inv(a))


@case(real(5, 3), real(2, 4))
def pinv_tall_and_wide(tall, wide):
    return weighted(np.linalg.pinv(tall)) + weighted(np.linalg.pinv(wide))


@case(cplx(2, 4, 4))
def det_of_complex_batch(a):
    return phased(np.linalg.det(a))


@case(np.array([[1.0, 2, 0, 1], [0, 1, 3, 2], [2, 4, 0, 2], [1, 0, 1, 5]]))
def det_of_singular_matrix(a):
    return np.linalg.det(a) + np.sum(a[0])


@case(real(3, 3) + np.diag([4.0, -4.0, 4.0]))
def slogdet_with_negative_sign(a):
    sign, logdet = np.linalg.slogdet(a)
    return sign * logdet


@case(real(3, 4))
def vector_norm_orders(x):
    rows = np.linalg.norm(x, 1, axis=1) * np.linalg.norm(x, np.inf, axis=1)
    return weighted(rows) + weighted(np.linalg.norm(x, 3, axis=0, keepdims=True))


@case(real(3, 4))
def matrix_norm_orders(a):
    return (
        np.linalg.norm(a, "fro")
        + 2 * np.linalg.norm(a, "nuc")
        + 3 * np.linalg.norm(a, 2)
        + 4 * np.linalg.norm(a, 1)
    )


@case(cplx(3, 4))
def norm_of_complex_array(z):
    return np.linalg.norm(z) + weighted(np.linalg.norm(z, axis=-1))


@case(spd(4))
def eigvalsh_reads_one_triangle(a):
    return weighted(np.linalg.eigvalsh(a)) + weighted(np.linalg.eigvalsh(a, UPLO="U") ** 2)


@case(real(4, 4))
def eigh_matrix_function(b):
    values, vectors = np.linalg.eigh(b + b.T)
    return weighted((vectors * np.tanh(values)) @ vectors.T)


@case(cplx(3, 3))
def eigh_complex_ground_state_projector(b):
    ground = np.linalg.eigh(b + b.conj().T).eigenvectors[:, 0]
    return phased(np.outer(ground, ground.conj()))


@case(np.array([[0.5, -2.0, 0.3], [1.5, 0.2, -0.4], [0.1, 0.7, 1.8]]))
def eig_of_real_matrix_with_complex_pair(a):
    values, vectors = np.linalg.eig(a)
    return phased((vectors * np.sin(values)) @ np.linalg.inv(vectors))


@case(real(2, 3, 4))
def singular_values_of_batch(a):
    return weighted(np.linalg.svd(a, compute_uv=False))


@case(real(5, 3))
def svd_truncation(a):
    u, s, vt = np.linalg.svd(a, full_matrices=False)
    return weighted((u[:, :2] * s[:2]) @ vt[:2])


@case(cplx(3, 4))
def svd_complex_polar_factor(a):
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    return phased(u @ vh)


@case(real(5, 3))
def qr_of_tall_matrix(a):
    q, r = np.linalg.qr(a)
    signs = np.sign(np.diag(r))
    return weighted(q * signs) + weighted(signs[:, None] * r)


@case(real(6, 3), real(6, 2))
def lstsq_solution_and_residuals(a, b):
    solution, residuals, _, _ = np.linalg.lstsq(a, b, rcond=None)
    return weighted(solution) + weighted(residuals)


@case(real(3, 3) / 2 + 2 * np.eye(3))
def matrix_power_positive_zero_and_negative(a):
    return weighted(
        np.linalg.matrix_power(a, 3)
        + np.linalg.matrix_power(a, 0)
        + 9 * np.linalg.matrix_power(a, -2)
    )


@case(real(3, 3))
def matrix_exponential(a):
    return weighted(expm(a))
