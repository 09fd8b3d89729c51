# ruff: noqa: B007
"""Rotor power from blade element theory, with a polar lookup table and spline-shaped blades."""

import numpy as np
from scipy.integrate import simpson
from scipy.interpolate import RegularGridInterpolator, splev, splrep

from tests.conformance.cases import case

# polar table: angle of attack in degrees by Reynolds number
alphas = np.linspace(-10, 30, 21)
reynolds = np.array([1e5, 1e6, 1e7])
AA, RR = np.meshgrid(alphas, reynolds, indexing="ij")
lift_table = 1.4 * np.tanh((AA + 2) / 11) * (RR / 1e6) ** 0.03
drag_table = 0.008 * (RR / 1e6) ** -0.2 + 1e-4 * AA**2
CL = RegularGridInterpolator((alphas, reynolds), lift_table, bounds_error=False, fill_value=None)
CD = RegularGridInterpolator((alphas, reynolds), drag_table, bounds_error=False, fill_value=None)

R, B, U = 20.0, 3, 8.0
stations = np.linspace(4, R, 5)
r = np.linspace(4.2, 19.6, 9)


@case(np.array([1.9, 1.5, 1.1, 0.8, 0.55]), np.array([16.0, 8.0, 4.0, 2.0, 0.5]), 2.6)
def power_coefficient(chord_points, twist_points, omega):
    chord = splev(r, splrep(stations, chord_points))
    twist = splev(r, splrep(stations, twist_points))
    solidity = B * chord / (2 * np.pi * r)
    a = np.full_like(r, 0.2)
    for it in range(25):
        phi = np.arctan(U * (1 - a) / (omega * r))
        W = np.hypot(U * (1 - a), omega * r)
        query = np.c_[np.degrees(phi) - twist, W * chord / 1.5e-5]
        cl, cd = CL(query), CD(query)
        tip_loss = 2 / np.pi * np.arccos(np.exp(-B / 2 * (R - r) / (r * np.sin(phi))))
        k = solidity * (cl * np.cos(phi) + cd * np.sin(phi)) / (4 * tip_loss * np.sin(phi) ** 2)
        a = 0.5 * a + 0.5 * np.minimum(k / (1 + k), 0.45)
    torque = simpson(0.5 * B * W**2 * chord * (cl * np.sin(phi) - cd * np.cos(phi)) * r, x=r)
    return torque * omega / (0.5 * np.pi * R**2 * U**3)
