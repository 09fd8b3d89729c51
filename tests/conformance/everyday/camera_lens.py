# ruff: noqa: B905
"""Spot size of a doublet by ray tracing with a hand-written vector class and pattern matching."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, field

from tests.conformance.cases import case


@dataclass(slots=True)
class Vec:
    y: float
    z: float

    def __add__(self, other: Vec) -> Vec:
        return Vec(self.y + other.y, self.z + other.z)

    def __rmul__(self, k: float) -> Vec:
        return Vec(k * self.y, k * self.z)

    def __matmul__(self, other: Vec) -> float:
        return self.y * other.y + self.z * other.z


@dataclass
class Ray:
    origin: Vec
    direction: Vec = field(default_factory=lambda: Vec(0.0, 1.0))
    index: float = 1.0


def advance(ray: Ray, element: tuple) -> Ray:
    ray = copy.copy(ray)
    match element:
        case ("sphere", vertex, radius, index):
            offset = ray.origin + Vec(0.0, -(vertex + radius))
            b = offset @ ray.direction
            distance = -b - math.copysign(math.sqrt(b * b - offset @ offset + radius**2), radius)
            ray.origin += distance * ray.direction
            normal = (-1 / radius) * (offset + distance * ray.direction)
            mu, cos_in = ray.index / index, normal @ ray.direction
            cos_out = math.sqrt(1 - mu**2 * (1 - cos_in**2))
            ray.direction, ray.index = mu * ray.direction + (cos_out - mu * cos_in) * normal, index
        case ("screen", z):
            ray.origin += ((z - ray.origin.z) / ray.direction.z) * ray.direction
        case _:
            raise TypeError(f"unknown element {element!r}")
    return ray


@case([61.5, -44.6, -129.9], 103.0)
def rms_spot(radii: list[float], screen: float) -> float:
    system = [("sphere", z, r, n) for z, r, n in zip((0.0, 6.0, 8.5), radii, (1.517, 1.673, 1.0))]
    system.append(("screen", screen))
    hits = []
    for height in (2.0, 5.0, 8.0, 11.0):
        ray = Ray(Vec(height, -5.0))
        try:
            for element in system:
                ray = advance(ray, element)
        except ValueError:
            continue
        hits.append(ray.origin.y)
    return math.hypot(*hits) / math.sqrt(len(hits))
