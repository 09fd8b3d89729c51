"""NumPy functions with loops and writes, and what s2sad itself makes of them."""

import numpy as np

import s2sad

RATE, START = 0.3, np.array([0.0, 1.0, 2.5, 0.5])


def diffuse(rate, u, steps=3):
    """It writes to its argument."""
    for _ in range(steps):
        u[1:-1] += rate * np.tanh(u[2:] - 2 * u[1:-1] + u[:-2])
    return u


def energy(u):
    return np.sum(diffuse(RATE, u.copy()) ** 3)


def nested(p, *, name):
    return {name: p["u"] * p["rates"][0], "peak": (np.argmax(p["u"]), None, p["rates"][1] ** 2)}


def rotate(z, angle):
    return z * np.conj(z[::-1]) * np.exp(1j * angle)


def noisy(u, rng=np.random.default_rng(0)):  # noqa: B008
    return u * rng.normal(size=u.shape)


SLOPE, BEND = s2sad.grad(energy)(START), s2sad.hessian(energy)(START)
