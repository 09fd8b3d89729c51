"""Log posterior of a two-planet radial velocity fit, in a functional style."""

from collections import namedtuple
from functools import partial, reduce
from operator import add

import numpy as np

from tests.conformance.cases import case

Planet = namedtuple("Planet", "period K ecc omega phase")
rng = np.random.default_rng(4)
epochs = np.sort(rng.uniform(0, 60, 45))
errors = rng.uniform(0.8, 1.5, epochs.size)


def eccentric_anomaly(M, e, tol=1e-13):
    E = M + e * np.sin(M)
    for _ in range(50):
        step = (E - e * np.sin(E) - M) / (1 - e * np.cos(E))
        E = E - step
        if np.all(np.abs(step) < tol):
            break
    else:
        raise ArithmeticError("Kepler's equation did not converge")
    return E


def keplerian(t, p):
    M = np.mod(2 * np.pi * t / p.period + p.phase, 2 * np.pi)
    E = eccentric_anomaly(M, p.ecc)
    nu = 2 * np.arctan2(np.sqrt(1 + p.ecc) * np.sin(E / 2), np.sqrt(1 - p.ecc) * np.cos(E / 2))
    return p.K * (np.cos(nu + p.omega) + p.ecc * np.cos(p.omega))


def unpack(theta):
    *orbits, gamma, log_jitter = theta
    return [Planet(*chunk) for chunk in np.reshape(orbits, (-1, 5))], gamma, np.exp(log_jitter)


def velocity(planets, gamma):
    return reduce(add, map(partial(keplerian, epochs), planets), gamma)


truth = np.array([7.3, 12.0, 0.2, 0.7, 1.1, 23.0, 6.0, 0.35, -1.0, 2.0, 1.5, -0.5])
observed = velocity(*unpack(truth)[:2]) + errors * rng.standard_normal(epochs.size)


@case(truth * 1.002)
def log_posterior(theta):
    planets, gamma, jitter = unpack(theta)
    if not all(0 <= p.ecc < 1 and p.K > 0 for p in planets):
        return -np.inf
    var = errors**2 + jitter**2
    loglike = -0.5 * np.sum(
        (observed - velocity(planets, gamma)) ** 2 / var + np.log(2 * np.pi * var)
    )
    return loglike - sum(np.log(p.period) for p in planets) - 0.5 * theta[-1] ** 2
