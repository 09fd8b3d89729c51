"""Negative-binomial likelihood of weekly case counts under an SEIR model integrated by RK4."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from tests.conformance.cases import case

POPULATION = 50_000
WEEKLY_CASES = np.array([14, 41, 118, 290, 520, 610])


@dataclass
class Params:
    r0: float
    latent_days: float
    infectious_days: float
    seasonality: float
    reporting: float
    dispersion: float
    seed_cases: float

    @property
    def gamma(self):
        return 1.0 / self.infectious_days

    def beta(self, t):
        return self.r0 * self.gamma * (1 + self.seasonality * math.cos(2 * math.pi * t / 90))


def seir(t, y, p):
    s, e, i, _ = y
    infections = p.beta(t) * s * i / POPULATION
    onsets = e / p.latent_days
    return np.array([-infections, infections - onsets, onsets - p.gamma * i, onsets])


def rk4(f, y0, ts, args=()):
    ys = np.zeros((len(ts), len(y0)))
    ys[0] = y0
    for n in range(len(ts) - 1):
        t, h = ts[n], ts[n + 1] - ts[n]
        k1 = f(t, ys[n], *args)
        k2 = f(t + h / 2, ys[n] + h / 2 * k1, *args)
        k3 = f(t + h / 2, ys[n] + h / 2 * k2, *args)
        k4 = f(t + h, ys[n] + h * k3, *args)
        ys[n + 1] = ys[n] + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return ys


@case(Params(2.2, 3.0, 4.5, 0.2, 0.3, 8.0, 15.0))
def neg_log_likelihood(p):
    y0 = [POPULATION - 2 * p.seed_cases, p.seed_cases, p.seed_cases, 0.0]
    ys = rk4(seir, y0, np.arange(0.0, 43.0), args=(p,))
    mu = p.reporting * np.diff(ys[::7, 3])
    r, c = p.dispersion, WEEKLY_CASES
    ll = (
        gammaln(c + r)
        - gammaln(r)
        - gammaln(c + 1)
        + r * np.log(r / (r + mu))
        + c * np.log(mu / (r + mu))
    )
    return -ll.sum()
