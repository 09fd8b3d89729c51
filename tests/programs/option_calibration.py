"""Local volatility fitted to put prices by Crank-Nicolson, with a Monte Carlo Asian check."""

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.interpolate import interp1d
from scipy.linalg import solve_banded
from scipy.stats import norm

from tests.conformance.cases import case

STRIKES = np.array([0.85, 0.97, 1.04, 1.16])


def black_scholes_put(strike, rate, vol, expiry):
    d1 = (-np.log(strike) + (rate + vol**2 / 2) * expiry) / (vol * np.sqrt(expiry))
    return strike * np.exp(-rate * expiry) * norm.sf(d1 - vol * np.sqrt(expiry)) - norm.cdf(-d1)


def dupire_puts(vol, rate, expiry, steps=8):
    k, dk = np.linspace(0.4, 2.0, 33, retstep=True)
    price = np.maximum(k - 1, 0)
    diffusion, drift = 0.5 * (vol(k) * k / dk) ** 2, rate * k / (2 * dk)
    bands = np.array([diffusion - drift, -2 * diffusion, diffusion + drift]) * expiry / (2 * steps)
    bands[:, [0, -1]] = 0
    implicit = -np.array([np.roll(bands[0], 1), bands[1] - 1, np.roll(bands[2], -1)])
    for step in range(1, steps + 1):
        known = price + bands[0] * np.roll(price, -1) + bands[1] * price
        known[1:] += bands[2, 1:] * price[:-1]
        known[-1] = k[-1] * np.exp(-rate * expiry * step / steps) - 1
        price = solve_banded((1, 1), implicit, known)
    return interp1d(k, price, kind="cubic")(STRIKES)


@case(np.array([0.24, -0.06, 0.03]), 0.03)
def misfit(coefficients, rate):
    vol = Chebyshev(coefficients, domain=[0.4, 2.0])
    quotes = black_scholes_put(STRIKES, rate, 0.22, 0.75)
    rng = np.random.default_rng(7)
    sigma, dt = vol(1.0), 0.75 / 6
    returns = rng.normal((rate - sigma**2 / 2) * dt, sigma * np.sqrt(dt), size=(50, 6))
    payoff = np.clip(np.exp(returns.cumsum(axis=1)).mean(axis=1) - 1, 0, None)
    risk = payoff.mean() + 0.1 * np.percentile(payoff, 90)
    roughness = np.square(vol.deriv(2)(STRIKES)).mean()
    return 1e3 * np.sum((dupire_puts(vol, rate, 0.75) - quotes) ** 2) + risk + roughness
