"""RMS spot radius of a cemented doublet, tracing skew rays through spherical surfaces."""

from dataclasses import dataclass

import numpy as np

from tests.conformance.cases import case


@dataclass
class Surface:
    curvature: float
    thickness: float
    index: float


class RayBundle:
    def __init__(self, radius, field_angle, n=7):
        x, y = np.meshgrid(np.linspace(-radius, radius, n), np.linspace(-radius, radius, n))
        inside = x**2 + y**2 <= radius**2
        self.pos = np.column_stack([x[inside], y[inside], np.zeros(inside.sum())])
        self.dir = np.tile([0.0, np.sin(field_angle), np.cos(field_angle)], (len(self.pos), 1))

    def intersect(self, c):
        f = c * np.sum(self.pos**2, axis=1) - 2 * self.pos[:, 2]
        g = self.dir[:, 2] - c * np.sum(self.pos * self.dir, axis=1)
        self.pos += (f / (g + np.sqrt(g**2 - c * f)))[:, None] * self.dir

    def refract(self, c, mu):
        normal = -c * self.pos
        normal[:, 2] += 1.0
        cos_i = np.sum(normal * self.dir, axis=1, keepdims=True)
        cos2_t = 1 - mu**2 * (1 - cos_i**2)
        if (cos2_t < 0).any():
            raise ValueError("total internal reflection")
        self.dir = mu * self.dir + (np.sqrt(cos2_t) - mu * cos_i) * normal


def trace(lens, rays):
    n_before = 1.0
    for s in lens:
        rays.intersect(s.curvature)
        rays.refract(s.curvature, n_before / s.index)
        rays.pos[:, 2] -= s.thickness
        n_before = s.index
    rays.intersect(0.0)
    return rays.pos[:, :2]


@case([Surface(0.163, 0.6, 1.517), Surface(-0.225, 0.3, 1.649), Surface(-0.077, 9.4, 1.0)])
def rms_spot(lens):
    merit = 0.0
    for degrees, weight in [(0.0, 1.0), (2.0, 0.7), (4.0, 0.4)]:
        spot = trace(lens, RayBundle(radius=1.0, field_angle=np.radians(degrees)))
        spot -= spot.mean(axis=0)
        merit += weight * np.sqrt((spot**2).sum(axis=1).mean())
    return merit
