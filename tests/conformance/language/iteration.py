# ruff: noqa: B905
"""Built-in iteration tools, generators, and streams that can be read only once."""

import functools
import itertools
import operator
import random

import numpy as np

from tests.conformance.cases import case, real

W = np.array([0.7, -1.3, 2.1, 0.4])


@case(real(4), real(3))
def zip_enumerate_reversed(x, y):
    total = 0.2
    for k, (a, b) in enumerate(zip(reversed(x), y), start=1):
        total = np.sin(total * a) + k * b**2
    return total


@case(np.array([0.4, -1.9, 1.1, -0.7]))
def sorted_by_value_and_by_key(x):
    up = sorted(x)
    down = sorted(enumerate(x), key=lambda pair: pair[1] ** 2, reverse=True)
    return sum(w * np.sin(a) * b * (i + 1) for w, a, (i, b) in zip(W, up, down))


@case(real(4), 0.6)
def map_filter_reduce_partial(x, t):
    scaled = map(functools.partial(operator.mul, t), x)
    shifted = map(lambda a, w: np.cos(a) + w, scaled, W)
    kept = filter(lambda v: v < 2.05, shifted)
    return functools.reduce(lambda acc, v: np.sin(acc) * v + v, kept, t)


@case(real(3), real(2))
def itertools_product_and_combinations(x, y):
    total = 0.0
    for (i, a), b in itertools.product(enumerate(x), y):
        total += np.sin(a * b + i)
    for a, b in itertools.combinations(x, 2):
        total += a * b**2
    return total


@case(real(5))
def iterator_is_consumed_once(x):
    stream = iter(x)
    head = next(stream)
    pairs = sum(a * np.sin(b) for a, b in zip(stream, stream))
    nothing_left = sum(v**2 for v in stream)
    return head * pairs + nothing_left + next(stream, head) ** 2


@case(real(4), iter([2, 0, 3, 1, 1, 2]))
def iterator_argument_drives_the_loop(x, order):
    total = 0.3
    for i in order:
        total = np.sin(total) * x[i] + W[i]
    return total


def orbit(state, rate):
    while True:
        yield state
        state = np.sin(state * rate) + 0.3


@case(0.4, 1.3)
def endless_generator_is_abandoned(x, rate):
    total = 0.0
    for w, state in zip(W, orbit(x, rate)):
        total += w * state**2
    return total


def running_blend(state):
    while True:
        state = np.sin(state) * (yield state) + 0.5


@case(real(4), refusal="allowed")
def values_are_sent_into_a_generator(x):
    blend = running_blend(x[0])
    next(blend)
    return sum(w * blend.send(v) for w, v in zip(W, x))


@case(real(4), np.random.default_rng(5))
def each_random_draw_happens_once(x, rng):
    rng.standard_normal(3)
    for _ in range(3):
        x = np.sin(x * rng.standard_normal(4)) + x * rng.standard_normal(4)
    return np.sum(W * x)


@case(real(4))
def seeded_global_streams_choose_the_path(x):
    np.random.seed(3)
    random.seed(4)
    for _ in range(6):
        x = np.sin(x) * np.random.rand(4) if random.random() < 0.3 else x + x[0] ** 2
    return np.sum(W * x)
