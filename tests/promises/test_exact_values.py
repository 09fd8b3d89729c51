"""Where differences say nothing: zero cotangents, kinks, ties, and the derivative of what ran."""

import math

import numpy as np
import pytest
import scipy

import s2sad
from tests.promises.checks import close, differences

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NAN = np.nan


def repeated_write(x):
    y = np.zeros(2)
    y[[0, 0, 1]] = x
    return np.sum(y)


def overwritten_root(x):
    y = np.sqrt(x)
    y[0] = 0.0
    return np.sum(y)


def unused_root(x):
    total = 0.0
    for item in x:
        root = np.sqrt(item)
        if item > 0:
            total += root
    return total


def root(x):
    return np.sqrt(x)


ZERO_COTANGENTS = {
    "where": (lambda x: np.sum(np.where(x > 0, np.sqrt(x), 0)), [-1, 0, 4], [0, 0, 0.25]),
    "helper": (lambda x: np.sum(np.where(x > 0, root(x), 0)), [-1, 0, 4], [0, 0, 0.25]),
    "mask": (lambda x: np.sum(np.log(x)[x > 0]), [-1, 0, 4], [0, 0, 0.25]),
    "element": (lambda x: (1 / x)[1], [0, 2], [0, -0.25]),
    "nansum": (lambda x: np.nansum(x * x), [NAN, 2], [0, 4]),
    "maximum": (lambda x: np.sum(np.maximum(np.log(x), -1)), [0, 2], [0, 0.5]),
    "max": (lambda x: np.max(np.log(x)), [0, 2], [0, 0.5]),
    "masked sum": (lambda x: np.sum(x * x, where=x > 0), [NAN, 2], [0, 4]),
    "zero weight": (lambda x: np.sum(np.sqrt(x) * [0, 1]), [0, 4], [0, 0.25]),
    "row": (lambda x: np.prod(x, axis=1)[1], [[NAN, 1], [2, 3]], [[0, 0], [3, 2]]),
    "row norm": (lambda x: np.linalg.norm(x, axis=1)[1], [[NAN, 1], [3, 4]], [[0, 0], [0.6, 0.8]]),
    "overwritten": (overwritten_root, [-1, 4], [0, 0.25]),
    "unused in a pass": (unused_root, [-1, 0, 4], [0, 0, 0.25]),
}
KINKS = {
    "abs": (lambda x: np.sum(np.abs(x)) + abs(x[0]), [0, -2], [0, -1]),
    "complex abs": (lambda x: np.sum(np.abs(x * 1j)), [0, -2], [0, -1]),
    "norm": (lambda x: np.linalg.norm(x), [0, 0], [0, 0]),
    "std": (lambda x: np.std(x), [3, 3], [0, 0]),
    "tied max": (lambda x: np.max(x), [2, 1, 2], [0.5, 0, 0.5]),
    "tied min": (lambda x: x.min(), [1, 1, 1, 1], [0.25] * 4),
    "tied maximum": (lambda x: np.maximum(x[0], x[1]), [1, 1], [0.5, 0.5]),
    "tied destination": (
        lambda x: s2sad.scatter("max", x[:1], np.array([0]), into=x[1:])[0],
        [1, 1],
        [0.5, 0.5],
    ),
    "clip": (lambda x: np.sum(np.clip(x, 0, 1)), [0, 1, 2], [1, 1, 0]),
    "one zero": (lambda x: np.prod(x), [0, 2, 3], [6, 0, 0]),
    "two zeros": (lambda x: np.prod(x), [0, 0, 3], [0, 0, 0]),
    "steps": (lambda x: np.floor(x[0]) + round(x[1]) + int(x[0]) + (x[1] > 1), [1.5, 2.2], [0, 0]),
}
WHAT_RAN = {
    "cholesky": (lambda a: np.linalg.cholesky(a)[1, 0], [[1, 9], [0, 1]], [[0, 0], [1, 0]]),
    "eigh": (lambda a: np.linalg.eigh(a)[0][1], [[2, 9], [1, 2]], [[0.5, 0], [1, 0.5]]),
    "repeated index": (repeated_write, [1, 2, 3], [0, 1, 1]),
}
CASES = ZERO_COTANGENTS | KINKS | WHAT_RAN


@pytest.mark.parametrize("name", CASES)
def test_exact_gradient(grad, name):
    f, x, expected = CASES[name]
    close(grad(f)(np.array(x, float)), expected)


def test_a_zero_cotangent_given_to_a_pullback():
    close(s2sad.vjp(root, np.array([0.0, 4.0]))[1](np.array([0.0, 1.0]))[0], [0, 0.25])
    assert s2sad.vjp(root, 0.0)[1](0.0) == (0.0,)


@pytest.mark.parametrize(
    ("f", "expected"),
    [(lambda x: (x - 1) ** 2, 2.0), (lambda x: np.log(x) ** 2, 2.0), (lambda x: np.cos(x - 1), -1)],
)
def test_a_zero_cotangent_keeps_its_own_derivative(f, expected):
    close(s2sad.grad(s2sad.grad(f))(1.0), expected)


TIMES = np.arange(4.0)
POINTS = np.array([[0.3, 1.1], [0.6, 1.9], [0.2, 0.8]])


def scaled_times(x):
    return np.arange(4) / x[0]


def self_distances(x):
    gaps = (POINTS[:, None] - POINTS) * x
    return np.sum(np.sqrt(np.einsum("ijk,ijk->ij", gaps, gaps)))


def distances_in_a_loop(x):
    total = 0.0
    for first in POINTS:
        for second in POINTS:
            gap = (first - second) / x
            total += math.sqrt(gap[0] ** 2 + gap[1] * gap[1])
    return total


ZEROS_IN_THE_DATA = {
    "stretched": lambda x: np.sum(np.exp(-((TIMES / x[0]) ** x[1]))),
    "whole times": lambda x: np.sum(np.sqrt(np.arange(4) * x[0] * x[1])),
    "hill": lambda x: np.sum((TIMES / x[0]) ** x[1] / (1 + (TIMES / x[0]) ** x[1])),
    "saturating": lambda x: np.sum(np.sqrt(x[1] * (1 - np.exp(-x[0] * TIMES)))),
    "used twice": lambda x: np.sum((y := TIMES * x[0]) + np.cbrt(y * x[1])),
    "root in a helper": lambda x: np.sum((y := TIMES * x[0]) + root(y)),
    "product in a helper": lambda x: np.sum(scaled_times(x) ** x[1]),
    "distances": lambda x: np.sum(np.sum(((POINTS[:, None] - POINTS) / x) ** 2, -1) ** 0.5),
    "weighted": lambda x: np.sum(np.sqrt(np.sum(x * (POINTS[:, None] - POINTS) ** 2, -1))),
    "in a loop": distances_in_a_loop,
}


@pytest.mark.parametrize("f", ZEROS_IN_THE_DATA.values(), ids=ZEROS_IN_THE_DATA)
def test_a_zero_factor_stops_an_infinite_slope(grad, f):
    x = np.array([2.0, 0.6])
    close(grad(f)(x), differences(f, x), 1e-7)


def test_the_root_of_an_inner_product_is_a_norm():
    x = np.array([2.0, 0.6])
    close(s2sad.grad(self_distances)(x), differences(self_distances, x), 1e-7)
    close(s2sad.grad(lambda x: np.sqrt(x @ x))(np.zeros(2)), [0, 0])


def test_an_infinite_slope_stays_infinite(grad):
    assert list(grad(lambda x: np.sum(np.sqrt(2 * x)))(np.array([0.0, 0.5]))) == [np.inf, 1]


def fill(row, x):
    row[0] = x[0] * x[1]


def floats_filled_by_a_helper(x):
    row = np.ones(2, np.uint64) - np.arange(2)
    fill(row, x)
    return row @ row


def integers_filled_by_a_helper(x):
    row = np.arange(2)
    fill(row, x)
    return row @ x


def cast_like_an_empty_sum(x):
    counts = [1 for item in x if item > 100]
    return np.sum(x.astype(np.sum(counts).dtype) ** 2)


@pytest.mark.parametrize(
    "f", [floats_filled_by_a_helper, integers_filled_by_a_helper, cast_like_an_empty_sum]
)
def test_supposed_integers_are_checked(grad, f):
    x = np.array([2.3, 0.6])
    close(grad(f)(x), differences(f, x), 1e-7)


def test_a_gamma_distribution_has_a_slope_in_its_shape_below_its_support(grad):
    def loss(shape):
        return np.sum(scipy.stats.gamma.cdf(np.array([-1.0, 0.0, 1.0]), shape[0]))

    close(grad(loss)(np.array([0.7])), differences(loss, np.array([0.7])), 1e-7)


def test_pythons_integers_do_not_wrap_in_an_integrand():
    def area(k):
        return scipy.integrate.quad(lambda t: k * int(t) ** 12 / 50.0**12, 50, 51)[0]

    close(s2sad.grad(area)(2.0), 1.0)
