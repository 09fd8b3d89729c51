# ruff: noqa: C408, E731
"""Supernova and sound-horizon chi-square of a wCDM cosmology, by quad and a cubic lookup table."""

import numpy as np
from scipy import constants, integrate
from scipy.interpolate import interp1d

from tests.conformance.cases import case

C_KMS = constants.c / 1e3
z_sn = np.array([0.03, 0.08, 0.15, 0.27, 0.41, 0.58, 0.77, 1.02, 1.3])
mu_sn = np.array([35.6, 37.8, 39.3, 40.7, 41.8, 42.6, 43.4, 44.2, 44.8])
cov = 0.01 * np.eye(9) + 0.002


class Cosmology:
    """Flat universe with constant dark energy equation of state."""

    def __init__(self, H0=70.0, Om=0.3, w=-1.0):
        for name, value in dict(H0=H0, Om=Om, w=w).items():
            if not isinstance(value, (int, float)):
                raise TypeError(f"{name} must be a number")
            setattr(self, name, value)

    def E(self, z):
        return np.sqrt(
            self.Om * (1 + z) ** 3
            + 9e-5 * (1 + z) ** 4
            + (1 - self.Om) * (1 + z) ** (3 + 3 * self.w)
        )

    def comoving_distance(self, z):
        if np.isscalar(z):
            value, _ = integrate.quad(lambda zp: 1 / self.E(zp), 0, z, epsabs=1e-12, epsrel=1e-12)
            return C_KMS / self.H0 * value
        return np.array([self.comoving_distance(zi) for zi in z])

    def sound_horizon(self):
        drag = 1060 * (self.Om / 0.3) ** 0.02
        speed = lambda z: C_KMS / np.sqrt(3 * (1 + 660 / (1 + z)))
        return (
            integrate.quad(lambda z: speed(z) / self.E(z), drag, np.inf, epsrel=1e-12)[0] / self.H0
        )


@case(69.0, 0.31, -0.95)
def chi_square(H0, Om, w):
    cosmo = Cosmology(H0, Om, w)
    grid = np.linspace(0, 1.4, 12)
    distance = interp1d(grid, cosmo.comoving_distance(grid), kind="cubic")
    delta = 5 * np.log10((1 + z_sn) * distance(z_sn)) + 25 - mu_sn
    return delta @ np.linalg.solve(cov, delta) + ((cosmo.sound_horizon() - 147) / 2) ** 2
