# ruff: noqa: E501
"""Restricted Hartree-Fock energy of four hydrogen atoms in s-type Gaussians, in Fortran-like loops."""

import math
from itertools import product

import numpy as np

from tests.conformance.cases import case, real, uniform


def boys(t):
    if t < 1e-10:
        return 1.0 - t / 3.0
    return 0.5 * math.sqrt(math.pi / t) * math.erf(math.sqrt(t))


def pair(a, A, b, B):
    p = a + b
    r2 = np.dot(A - B, A - B)
    norm = (4 * a * b / math.pi**2) ** 0.75
    return p, (a * A + b * B) / p, norm * math.exp(-a * b / p * r2), r2


@case(np.outer([0, 1.4, 3.4, 4.8], [0, 0, 1]) + 0.1 * real(4, 3), uniform(0.3, 0.5, 4), rtol=1e-5)
def scf_energy(R, alpha):
    N = len(R)
    S, H = np.zeros((N, N)), np.zeros((N, N))
    eri = np.zeros((N,) * 4)
    pairs = {(i, j): pair(alpha[i], R[i], alpha[j], R[j]) for i in range(N) for j in range(N)}
    for (i, j), (p, P, K, r2) in pairs.items():
        mu = alpha[i] * alpha[j] / p
        S[i][j] = K * (math.pi / p) ** 1.5
        H[i][j] = mu * (3 - 2 * mu * r2) * S[i][j]
        for C in R:
            H[i][j] -= 2 * math.pi / p * K * boys(p * sum((P - C) ** 2))
    for i, j, k, m in product(range(N), repeat=4):
        p, P, K1, _ = pairs[i, j]
        q, Q, K2, _ = pairs[k, m]
        scale = 2 * math.pi**2.5 / (p * q * math.sqrt(p + q))
        eri[i, j, k, m] = scale * K1 * K2 * boys(p * q / (p + q) * sum((P - Q) ** 2))

    s, U = np.linalg.eigh(S)
    X = U @ np.diag(s**-0.5) @ U.T
    D = np.zeros_like(S)
    converged = False
    while not converged:
        F = H + 2 * np.einsum("ijkl,kl->ij", eri, D) - np.einsum("ikjl,kl->ij", eri, D)
        _, C = np.linalg.eigh(X.T @ F @ X)
        occupied = (X @ C)[:, : N // 2]
        D, D_old = occupied @ occupied.T, D
        converged = np.allclose(D, D_old, rtol=0, atol=1e-11)
    repulsion = sum(1 / np.linalg.norm(R[i] - R[j]) for i in range(N) for j in range(i))
    return np.trace(D @ (H + F)) + repulsion
