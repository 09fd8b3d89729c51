# ruff: noqa: E501, RUF059
"""Isothermal flash between the bubble and dew points of a hydrocarbon feed, with brentq and newton."""

import numpy as np
from scipy.optimize import brentq, newton

from tests.conformance.cases import case

ANTOINE = {
    "pentane": (3.989, 1070.6, -40.45),
    "hexane": (4.003, 1171.5, -48.78),
    "heptane": (4.028, 1268.6, -56.20),
}
PRICES = np.array([1.0, 0.2, -0.5])


def k_values(T, P):
    A, B, C = np.transpose(list(ANTOINE.values()))
    return 10 ** (A - B / (T + C)) / P


def rachford_rice(V, z, K):
    return np.sum(z * (K - 1) / (1 + V * (K - 1)))


def flash(z, T, P):
    """Return the vapour fraction and the two compositions."""
    assert np.isclose(z.sum(), 1.0), "mole fractions must add up to one"
    K = k_values(T, P)
    if rachford_rice(0, z, K) <= 0:
        return 0.0, z, None
    if rachford_rice(1, z, K) >= 0:
        return 1.0, None, z
    V = brentq(rachford_rice, 0, 1, args=(z, K), xtol=1e-14)
    x = z / (1 + V * (K - 1))
    return V, x, K * x


@case(np.array([3.0, 4.0, 3.0]), 1.5, 0.4)
def drum_profit(feed, P, position):
    z = feed / feed.sum()
    bubble = brentq(lambda T: z @ k_values(T, P) - 1, 250, 450, xtol=1e-13)
    dew = newton(lambda T: np.sum(z / k_values(T, P)) - 1, x0=bubble + 10, tol=1e-12)
    T = bubble + position * (dew - bubble)
    V, x, y = flash(z, T, P)
    return feed.sum() * V * (PRICES @ y) - 0.01 * (T - 300)
