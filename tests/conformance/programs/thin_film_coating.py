"""Mean unpolarised reflectance of an absorbing multilayer coating, by transfer matrices."""

import numpy as np
from numpy import cos, pi, sin

from tests.conformance.cases import case

N_AIR = 1.0
N_GLASS = 1.52


def admittance(n, cos_t, pol):
    if pol == "s":
        return n * cos_t
    elif pol == "p":
        return n / cos_t
    raise ValueError(f"unknown polarisation {pol!r}")


def reflectance(d_list, n_list, lam, theta0, pol="s"):
    n_all = np.concatenate(([N_AIR], n_list, [N_GLASS]))
    cos_t = np.sqrt(1 - (N_AIR * sin(theta0) / n_all) ** 2)
    eta = admittance(n_all, cos_t, pol)

    M = np.eye(2, dtype=complex)
    for j, d in enumerate(d_list, start=1):
        delta = 2 * pi * n_all[j] * d * cos_t[j] / lam
        layer = np.array(
            [[cos(delta), 1j * sin(delta) / eta[j]], [1j * eta[j] * sin(delta), cos(delta)]]
        )
        M = M @ layer

    B, C = M @ np.array([1, eta[-1]])
    r = (eta[0] * B - C) / (eta[0] * B + C)
    return abs(r) ** 2


@case(
    np.array([95.0, 110.0, 32.0, 14.0]),
    np.array([1.38 - 0.001j, 2.3 - 0.02j, 1.46 - 0.002j, 2.1 - 0.01j]),
    0.35,
)
def mean_reflectance(thickness_nm, indices, theta0):
    wavelengths = np.linspace(420, 680, 9)
    R = np.zeros(len(wavelengths))
    for k, lam in enumerate(wavelengths):
        for pol in ("s", "p"):
            R[k] += 0.5 * reflectance(thickness_nm, indices, lam, theta0, pol=pol)
    return np.trapezoid(R, wavelengths) / (wavelengths[-1] - wavelengths[0])
