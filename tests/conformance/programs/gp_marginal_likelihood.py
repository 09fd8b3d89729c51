"""Negative log marginal likelihood of a Gaussian process with an ARD squared-exponential kernel."""

import numpy as np
from scipy.linalg import cho_solve, cholesky

from tests.conformance.cases import case, real, uniform

JITTER = 1e-8

X_train = uniform(-2.0, 2.0, 30, 3)
y_train = np.sin(X_train[:, 0]) + 0.3 * X_train[:, 1] ** 2 + 0.1 * real(30)


def rbf_kernel(A, B, lengthscales, variance=1.0):
    A = A / lengthscales
    B = B / lengthscales
    sqdist = np.sum(A**2, 1).reshape(-1, 1) + np.sum(B**2, 1) - 2 * np.dot(A, B.T)
    return variance * np.exp(-0.5 * np.clip(sqdist, 0, np.inf))


@case(np.array([0.1, -1.5, 0.2, 0.4, 0.9]), X_train, y_train, wrt=(0, 1))
def negative_log_marginal_likelihood(log_theta, X, y):
    n, d = X.shape
    signal, noise = np.exp(log_theta[:2])
    ell = np.exp(log_theta[2:])
    assert len(ell) == d, "one lengthscale per input dimension"

    K = rbf_kernel(X, X, ell, variance=signal**2)
    K[np.diag_indices_from(K)] += noise**2 + JITTER
    try:
        L = cholesky(K, lower=True)
    except np.linalg.LinAlgError:
        return np.inf

    r = y - y.mean()
    alpha = cho_solve((L, True), r)
    return 0.5 * r.dot(alpha) + np.log(np.diag(L)).sum() + 0.5 * n * np.log(2 * np.pi)
