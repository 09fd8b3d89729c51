# ruff: noqa: UP031
"""Radial-velocity likelihood of a two-planet system, solving Kepler's equation by Newton steps."""

import numpy as np

from tests.conformance.cases import case, ints, real, uniform

TWOPI = 2.0 * np.pi

t_obs = np.sort(uniform(0.0, 120.0, 40))
rv_obs = 10.0 * np.sin(TWOPI * t_obs / 17.0) + 2.0 * real(40)
rv_err = uniform(1.0, 2.0, 40)
instrument = ints(2, 40)


def eccentric_anomaly(M, e, tol=1e-13, maxiter=50):
    E = M + e * np.sin(M)
    for _ in range(maxiter):
        dE = (E - e * np.sin(E) - M) / (1.0 - e * np.cos(E))
        E -= dE
        if np.max(np.abs(dE)) < tol:
            break
    else:
        raise RuntimeError("Kepler's equation did not converge for e = %.3f" % e)
    return E


def keplerian(t, period, t_peri, secosw, sesinw, K):
    e = secosw**2 + sesinw**2
    w = np.arctan2(sesinw, secosw)
    M = np.mod(TWOPI * (t - t_peri) / period, TWOPI)
    E = eccentric_anomaly(M, e)
    nu = 2.0 * np.arctan(np.sqrt((1.0 + e) / (1.0 - e)) * np.tan(E / 2.0))
    return K * (np.cos(nu + w) + e * np.cos(w))


@case(
    np.array([[17.1, 3.0, 0.4, 0.3, 9.0], [53.0, 20.0, -0.2, 0.6, 3.0]]), np.array([0.5, -0.8]), 1.2
)
def lnlike(planets, offsets, jitter):
    model = offsets[instrument]
    for elements in planets:
        model += keplerian(t_obs, *elements)
    var = rv_err**2 + jitter**2
    return -0.5 * np.sum((rv_obs - model) ** 2 / var + np.log(TWOPI * var))
