"""The globals of every random program. Programs may write to `G` and `H`."""

import dataclasses

import numpy as np

K = np.array([0.7, -1.1, 0.4])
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
