# ruff: noqa: B905
"""User classes: methods, properties, inheritance, operators and record types."""

from collections import namedtuple
from dataclasses import dataclass, replace

import numpy as np

from tests.conformance.cases import case, positive, real

W = np.array([0.7, -1.3, 2.1, 0.4])


class Spring:
    damping = 0.3

    def __init__(self, stiffness):
        self.stiffness = stiffness
        self.__rest = np.sin(stiffness)

    @property
    def frequency(self):
        return np.sqrt(self.stiffness)

    @staticmethod
    def shape(u):
        return u**2 / 2

    @classmethod
    def from_period(cls, period):
        return cls((2.0 / period) ** 2)

    def energy(self, u):
        return self.stiffness * self.shape(u - self.__rest) + self.damping * u

    def __call__(self, u):
        return np.sum(W * self.energy(u))


class HardeningSpring(Spring):
    damping = 0.9

    def __init__(self, stiffness, cubic=0.2):
        super().__init__(stiffness * 1.5)
        self.__rest = cubic

    def energy(self, u):
        return super().energy(u) + self.__rest * u**4


@case(positive(), real(4))
def object_built_from_a_differentiated_value(k, u):
    spring = Spring(k)
    return spring(u) * spring.frequency + Spring.shape(k)


@case(positive(), real(4))
def super_class_methods_and_private_names(period, u):
    return HardeningSpring.from_period(period)(u) * HardeningSpring(1.0, cubic=period)(u)


@case(real(4), HardeningSpring(0.8))
@case(real(4), Spring(0.8))
def bound_method_of_a_constant_object(u, spring):
    energy = spring.energy
    return np.sum(W * energy(np.sin(energy(u))))


class Vec3:
    def __init__(self, x, y, z):
        self.x, self.y, self.z = x, y, z

    def __iter__(self):
        return iter((self.x, self.y, self.z))

    def __add__(self, other):
        return Vec3(self.x + other.x, self.y + other.y, self.z + other.z)

    def __rmul__(self, s):
        return Vec3(s * self.x, s * self.y, s * self.z)

    def __mul__(self, o):
        return Vec3(
            self.y * o.z - self.z * o.y, self.z * o.x - self.x * o.z, self.x * o.y - self.y * o.x
        )

    def __matmul__(self, other):
        return sum(a * b for a, b in zip(self, other))

    def __abs__(self):
        return (self @ self) ** 0.5


@case(real(3), real(3), 0.7)
def overloaded_product_does_not_commute(p, q, s):
    a, b = Vec3(*p), Vec3(*q)
    c = a * b + s * a
    c += b * c
    return abs(c) + c @ Vec3(1.0, 2.0, 3.0)


@dataclass
class Gaussian:
    mean: np.ndarray
    scale: float
    label: str = "prior"

    def log_density(self, v):
        return -np.sum(W * ((v - self.mean) / self.scale) ** 2) - np.log(self.scale)


@case(Gaussian(real(4), positive()), real(4))
def dataclass_as_argument_and_replaced(g, v):
    wider = replace(g, scale=g.scale**2 + v[0] ** 2)
    return g.log_density(v) * wider.log_density(np.sin(v))


State = namedtuple("State", "position velocity")


@case(State(real(4), real(4)))
def namedtuple_carried_through_a_loop(state):
    for _ in range(3):
        q, _ = state
        state = state._replace(velocity=state[1] - 0.3 * np.sin(q))
        state = State(velocity=state.velocity, position=q + 0.3 * state.velocity)
    return np.sum(W * state.position**2)


@case({"layers": [(real(4), 0.3), (real(4), -0.8)], "unused": real(2), "depth": 2})
def nested_containers_of_parameters(params):
    h = W
    for weight, bias in params["layers"][: params["depth"]]:
        h = np.tanh(h * weight + bias)
    return np.sum(W * h)
