# ruff: noqa: E741, RUF059
"""Negative binomial likelihood of weekly case counts under an SEIR model solved with RK45."""

import numpy as np
from scipy import stats
from scipy.integrate import solve_ivp

from tests.conformance.cases import case

POPULATION = 50_000
weeks = np.arange(0, 71, 7)
reported = np.array([11, 25, 68, 170, 420, 905, 1610, 2020, 1690, 1010])


def seir(t, y, beta, sigma, gamma):
    S, E, I, R, C = y
    infection = beta * S * I / POPULATION
    return [-infection, infection - sigma * E, sigma * E - gamma * I, gamma * I, sigma * E]


def weekly_incidence(R0, latent, infectious, seed):
    y0 = [POPULATION - 2 * seed, seed, seed, 0, 0]
    sol = solve_ivp(
        seir,
        (weeks[0], weeks[-1]),
        y0,
        args=(R0 / infectious, 1 / latent, 1 / infectious),
        t_eval=weeks,
        rtol=1e-10,
        atol=1e-10,
    )
    if not sol.success:
        raise RuntimeError(sol.message)
    return np.diff(sol.y[-1])


@case(np.log([2.2, 3.0, 4.0, 12.0, 0.25, 15.0]), rtol=1e-5)
def negative_log_posterior(log_theta):
    R0, latent, infectious, seed, reporting, k = np.exp(log_theta)
    mu = reporting * weekly_incidence(R0, latent, infectious, seed)
    loglik = stats.nbinom.logpmf(reported, k, k / (k + mu)).sum()
    logprior = stats.norm.logpdf(
        log_theta, np.log([2, 3, 4, 10, 0.3, 10]), [0.5, 0.2, 0.2, 1, 0.5, 1]
    ).sum()
    return -(loglik + logprior)
