"""Chi-squared of supernova distances and acoustic scales in a curved dark-energy cosmology."""

import numpy as np
from scipy.integrate import cumulative_trapezoid, simpson
from scipy.interpolate import CubicSpline
from scipy.linalg import cho_factor, cho_solve

from tests.conformance.cases import case, real, spd, uniform

LIGHT = 299792.458


class Cosmology:
    def __init__(self, h, matter, curvature, w0, wa):
        self.hubble_distance = LIGHT / (100 * h)
        self.matter, self.curvature, self.w0, self.wa = matter, curvature, w0, wa
        z = np.linspace(0, 2.5, 60)
        self.comoving = CubicSpline(z, cumulative_trapezoid(1 / self.expansion(z), z, initial=0))

    def expansion(self, z):
        dark = (1 + z) ** (3 * (1 + self.w0 + self.wa)) * np.exp(-3 * self.wa * z / (1 + z))
        rest = np.polyval([self.matter, self.curvature, 0, 0], 1 + z)
        return np.sqrt(rest + (1 - self.matter - self.curvature) * dark)

    def transverse(self, z):
        root = np.emath.sqrt(self.curvature)
        return self.hubble_distance * np.real(np.sinh(root * self.comoving(z)) / root)

    def sound_horizon(self):
        a = np.geomspace(1e-6, 1 / 1060, 41)
        speed = 1 / np.sqrt(3 * (1 + 660 * a))
        return self.hubble_distance * simpson(speed / (a**2 * self.expansion(1 / a - 1)), x=a)


@case(
    np.array([0.7, 0.31, -0.04, -0.95, 0.2]),
    np.sort(uniform(0.05, 1.8, 12)),
    42 + real(12),
    spd(12),
    wrt=(0, 1),
)
def chi_squared(parameters, redshift, modulus, covariance):
    model = Cosmology(*parameters)
    residual = modulus - 5 * np.log10((1 + redshift) * model.transverse(redshift)) - 25
    factor = cho_factor(covariance, lower=True)
    weights = cho_solve(factor, np.ones_like(residual))
    residual -= np.average(residual, weights=weights)
    z = 0.57
    volume = np.cbrt(z * model.transverse(z) ** 2 * model.hubble_distance / model.expansion(z))
    return residual @ cho_solve(factor, residual) + (volume / model.sound_horizon() - 13.8) ** 2
