"""Debiased entropic transport cost between weighted point clouds, by log-domain Sinkhorn."""

import numpy as np
from scipy.special import logsumexp, softmax

from tests.conformance.cases import case, real


def entropic_cost(a, x, b, y, *, eps, n_iter=25):
    C = 0.5 * ((x[:, None, :] - y[None, :, :]) ** 2).sum(-1)
    log_a, log_b = np.log(a), np.log(b)
    f, g = np.zeros_like(a), np.zeros_like(b)
    for _ in range(n_iter):
        f = -eps * np.logaddexp.reduce(log_b + (g - C) / eps, axis=1)
        g = -eps * np.logaddexp.reduce(log_a + (f - C.T) / eps, axis=1)
    log_mass = logsumexp(np.add.outer(log_a + f / eps, log_b + g / eps) - C / eps)
    return np.inner(a, f) + np.inner(b, g) - eps * np.expm1(log_mass)


@case(real(10, 2), 0.3 * real(10), real(14, 2) + 1.0)
def sinkhorn_divergence(x, logits, y, eps=0.5):
    a = softmax(logits)
    b = np.ones(len(y)) / len(y)
    cross = entropic_cost(a, x, b, y, eps=eps)
    return cross - 0.5 * (entropic_cost(a, x, a, x, eps=eps) + entropic_cost(b, y, b, y, eps=eps))
