# ruff: noqa: UP031
"""Shallow-ice flowline glacier with an adaptive time step, written as a script with globals."""

import numpy as np

from tests.conformance.cases import case

nx = 40
dx = 250.0
x = np.arange(nx) * dx
bed = 3000.0 - 0.12 * x + 30 * np.sin(x / 900.0)
rho, g, n = 910.0, 9.81, 3
YEAR = 365.25 * 24 * 3600
H_start = 140 * np.sqrt(np.clip(1 - ((x - 3100) / 2900) ** 2, 0, None))
H_radar = 0.95 * H_start
verbose = False
nsteps_taken = 0


def mass_balance(surface, ela, beta):
    b = beta * 1e-3 * (surface - ela * 1e3)
    b[b > 1.5] = 1.5
    return b


@case(2.4, 2.72, 7.0)
def thickness_misfit(A, ela, beta):
    global nsteps_taken
    Gamma = 2 * A * 1e-24 * YEAR * (rho * g) ** n / (n + 2)
    H = H_start.copy()
    t, t_end = 0.0, 12.0
    nsteps_taken = 0
    while t < t_end:
        S = bed + H
        dSdx = np.diff(S) / dx
        Hmid = 0.5 * (H[1:] + H[:-1])
        D = Gamma * Hmid ** (n + 2) * np.abs(dSdx) ** (n - 1)
        dt = min(0.2 * dx**2 / max(D.max(), 1e-6), 0.5, t_end - t)
        q = np.r_[0, -D * dSdx, 0]
        H += dt * (mass_balance(S, ela, beta) - np.diff(q) / dx)
        np.maximum(H, 0, out=H)
        t += dt
        nsteps_taken += 1
        if verbose and nsteps_taken % 10 == 0:
            print("t = %6.2f  volume = %.3e" % (t, H.sum() * dx))
    if np.any(np.isnan(H)):
        raise RuntimeError("blew up")
    return np.sqrt(np.mean((H - H_radar) ** 2))
