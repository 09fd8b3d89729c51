"""Field intensity focused on a probe by a dielectric slab, from a two-dimensional TMz FDTD run."""

import math

import numpy as np

from tests.conformance.cases import case, uniform


class Grid:
    courant = 0.5

    def __init__(self, eps):
        nx, ny = eps.shape
        self.Ez = np.zeros((nx, ny))
        self.Hx = np.zeros((nx, ny - 1))
        self.Hy = np.zeros((nx - 1, ny))
        self.ce = self.courant / eps
        self.damp = np.ones((nx, ny))
        for k in range(3):
            self.damp[[k, -k - 1], :] *= 0.7 + 0.1 * k
            self.damp[:, [k, -k - 1]] *= 0.7 + 0.1 * k
        self.t = 0

    def update_H(self):
        self.Hx -= self.courant * (self.Ez[:, 1:] - self.Ez[:, :-1])
        self.Hy += self.courant * (self.Ez[1:, :] - self.Ez[:-1, :])

    def update_E(self):
        curl = np.diff(self.Hy, axis=0)[:, 1:-1] - np.diff(self.Hx, axis=1)[1:-1, :]
        self.Ez[1:-1, 1:-1] += self.ce[1:-1, 1:-1] * curl
        self.Ez *= self.damp

    def step(self, omega):
        self.update_H()
        self.update_E()
        self.Ez[4, 4:-4] += math.exp(-(((self.t - 18) / 8) ** 2)) * math.sin(omega * self.t)
        self.t += 1


@case(uniform(0.1, 0.9, 6, 12))
def focus_intensity(density, eps_max=4.0, omega=0.35, n_steps=80):
    eps = np.ones((24, 20))
    eps[8:14, 4:16] = 1 + (eps_max - 1) * density
    grid = Grid(eps)
    phasor = 0j
    for n in range(n_steps):
        grid.step(omega)
        phasor += grid.Ez[18, 10] * np.exp(1j * omega * n)
    return -(np.abs(phasor) ** 2)
