"""Negative log-likelihood of an ARMA(1,1) mean with GJR-GARCH variance and Student-t shocks."""

import math

import numpy as np

from tests.conformance.cases import case, real


def student_t_loglik(eps, sigma2, nu):
    const = math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - 0.5 * math.log(math.pi * (nu - 2))
    return const - 0.5 * np.log(sigma2) - (nu + 1) / 2 * np.log1p(eps**2 / (sigma2 * (nu - 2)))


@case(np.array([0.03, 0.25, -0.1, 0.05, 0.06, 0.08, 0.84, 7.0]), 1.1 * real(150), wrt=(0,))
def negloglik(params, returns):
    mu, phi, theta, omega, alpha, gamma, beta, nu = params
    if omega <= 0 or nu <= 2 or alpha + gamma / 2 + beta >= 1:
        return 1e10

    T = returns.shape[0]
    eps = np.zeros(T)
    for t in range(1, T):
        eps[t] = returns[t] - mu - phi * (returns[t - 1] - mu) - theta * eps[t - 1]

    sigma2 = np.full(T, eps.var())
    for t in range(1, T):
        sigma2[t] = omega + alpha * eps[t - 1] ** 2 + beta * sigma2[t - 1]
        if eps[t - 1] < 0:
            sigma2[t] += gamma * eps[t - 1] ** 2

    return -float(np.sum(student_t_loglik(eps[1:], sigma2[1:], nu)))
