"""The globals of every random program. Programs may write to `G` and `H`."""

import dataclasses

import numpy as np

K = np.array([0.7, -1.1, 0.4])
K.flags.writeable = False
G = np.array([0.3, 0.9, -0.6])
H = np.cos(np.arange(9.0)).reshape(3, 3)


@dataclasses.dataclass
class State:
    s: float
    v: np.ndarray

    def advance(self, rate):
        self.v *= np.cos(rate)
        self.s = self.s + self.v[0]
        return self.s

    @property
    def energy(self):
        return self.s * self.v[1]


def blend(x, y=0.3, *others, weight=0.8):
    return weight * x + sum(others) * y + y


def first(x, y):
    return x


def power(x, n):
    return x if n <= 0 else np.sin(x) * power(x, n - 1)


def scaled(array, factor):
    array *= factor
    return array


def terms(array, factor):
    for item in array:
        factor = factor * item
        yield factor
