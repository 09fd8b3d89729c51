"""An integer stays an integer in a kernel, and deep recursion works as in the plain call."""

import math

import numpy as np

from tests.conformance.cases import case, positive, real


@case(positive(12))
def first_crossing_that_starts_at_infinity(x):
    first, level = math.inf, 0.0
    for i in range(len(x)):
        level += x[i]
        if level > 5:
            first = min(first, i)
    return np.sum(x[:first] ** 2)


@case(positive(12))
def list_that_holds_a_position_and_a_value(x):
    best = [0, 0.0]
    for i in range(len(x)):
        if x[i] > best[1]:
            best[0] = i
            best[1] = x[i]
    return best[1] * x[best[0] - 1]


class Stage:
    def __init__(self, previous):
        self.previous = previous

    def output(self, x):
        return x[0] if self.previous is None else np.sin(self.previous.output(x)) + x[1]


def chain_of(length):
    stage = None
    for _ in range(length):
        stage = Stage(stage)
    return stage


CASCADE = chain_of(500)


@case(real(2))
def recursion_through_five_hundred_objects(x):
    return CASCADE.output(x)
