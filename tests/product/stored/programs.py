"""The source of the stored modules. It may gain functions, but those here must stay as they are."""

import contextlib
import math

import numpy as np

from s2sad_rules import abs2, checkpointed, cis, cispi, gather, scatter, stop_gradient

WEIGHTS = np.array([0.5, -1.0, 2.0, 1.5])
OFFSET = None
INDEX = np.array([0, 2, 2, 1])


def elementwise(x):
    y = np.where(x > 0.5, np.sqrt(x), x**3) / np.hypot(x, WEIGHTS) + np.maximum(x, 0.6)
    y = y + np.log(x) * x ** x[0] + np.clip(x, 0.3, 0.8) + np.abs(x - 1) + math.exp(x[1])
    return np.mean(y[:, None] * x) if OFFSET is None else OFFSET


def reductions(x):
    m = np.outer(x, WEIGHTS)
    spread = np.var(m, axis=0).sum() + np.std(x) + np.linalg.norm(m) + np.prod(x)
    return spread + m.max(axis=1) @ np.cumsum(x) + np.sort(x)[1] + np.trace(m)


def shapes(x):
    m = np.concatenate([x, x[::-1] ** 2]).reshape(2, 4).T
    rows = np.stack([np.roll(x, 1), x[INDEX], np.tile(x[:2], 2)])
    return np.sum((rows @ m) ** 2) + np.einsum("ij,i->", m, x) + np.array([x[0], 2.0]) @ x[:2]


def linear_algebra(x):
    a = np.diag(x + 2) + np.outer(x, x)
    factors = np.linalg.cholesky(a).sum() + np.linalg.eigh(a)[0][0] + np.linalg.slogdet(a)[1]
    return factors + np.linalg.solve(a, x) @ np.linalg.inv(a)[0] + np.kron(x, x)[1]


def complex_numbers(x):
    z = np.fft.fft(cis(x) * cispi(x) * (x + 1j)) / (2 + 1j * x)
    return np.sum(abs2(z) * WEIGHTS) + np.real(np.vdot(z, np.conj(z))) + np.angle(z[1])


def buckets(x):
    totals = np.zeros(3)
    np.add.at(totals, INDEX, x**2)
    largest = gather(scatter("max", x, INDEX), INDEX)
    return totals @ totals + np.sum(largest * x) + stop_gradient(WEIGHTS)[0]


def halve(view):
    view *= 0.5 * view[0]


def writes(x):
    y = x.copy()
    halve(y[1:])
    y[y > 0.4] = x[0]
    y[INDEX] += x
    for i in range(1, 4):
        y[i] = y[i - 1] * y[i]
    first, *others = y
    return first * sum(others) + np.sum(y**2)


def control(x):
    total, kept = 0.0, {"items": []}
    for value in reversed(x):
        if value > 0.8:
            continue
        kept["items"].append(value * total)
        total = max(total, value) + value
    while total < 5:
        total *= 1.5
    for _ in checkpointed(range(4)):
        x = np.sin(x)
    return total + sum(item**2 for item in kept["items"]) + x[0]


def power_of(x, n):
    return x if n == 0 else x * power_of(x, n - 1)


def calls(x):
    total = np.sum(power_of(x, 2)) + np.flipud(x)[0] + np.atleast_2d(x).sum() + np.ptp(x)
    for i, value in enumerate(x):
        if i in (1, 2):
            late = value / x[0]
    return total + late + np.sum(np.tan(x) ** 2 + np.arctan2(x, WEIGHTS))


def recorded(x):
    with contextlib.nullcontext(), np.errstate(all="ignore"):
        try:
            y = x[10]
        except IndexError:
            y = x[0] ** 2
    state = {"value": y}
    state["value"] *= x[1]
    match [state, x[2]]:
        case [{"value": value}, factor] if 0 < factor < 2:
            return value * factor
    return 0.0
