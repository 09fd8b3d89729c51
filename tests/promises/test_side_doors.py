"""Ways around the derivative that are easy to miss: narrow types, caught errors, hidden draws."""

import functools
import json
import sys

import numpy as np
import pytest
from scipy import optimize, stats

import s2sad
from tests.promises.checks import X, close, differences


def test_a_bias_over_many_rows_keeps_its_digits():
    rows = np.ones((400_000, 2), np.float32)
    gradient = s2sad.grad(lambda bias: np.mean((rows + bias) ** 2))(np.full(2, 0.1, np.float32))
    close(gradient, [1.1, 1.1], 1e-6)


def test_a_mean_of_more_entries_than_half_precision_can_count():
    rows = np.ones((70_000, 2), np.float16)
    gradient = s2sad.grad(lambda gain: np.mean(rows * gain))(np.ones(2, np.float16))
    assert gradient.dtype == np.float16 and list(gradient) == [0.5, 0.5]


def test_half_precision_constants_cost_no_digits(grad):
    narrow = np.array([0.3, 1.7, 2.9], np.float16)

    def f(x):
        return np.sum(x / narrow + np.exp(x) ** narrow + narrow**x)

    close(grad(f)(X), differences(f, X), 1e-7)


def by_out(x):
    ratios = np.zeros(3)
    try:
        with np.errstate(divide="raise"):
            np.divide(x, np.arange(3.0), out=ratios)
    except FloatingPointError:
        ratios[0] = 0.0
    return np.sum(ratios**2)


def in_place(x):
    ratios, counts = x.copy(), np.ones(3)
    product = x * counts
    for target in (ratios, counts):
        try:
            with np.errstate(divide="raise"):
                target /= np.arange(3.0)
        except FloatingPointError:
            target[0] = 0.0
    return np.sum(ratios**2 + product)


@pytest.mark.parametrize("f", [by_out, in_place])
def test_a_write_stays_when_its_error_is_caught(value_and_grad, f):
    value, gradient = value_and_grad(f)(X)
    assert value == f(X)
    close(gradient, differences(f, X), 1e-7)


class Squares(dict):
    def __missing__(self, name):
        self[name] = self["x"] ** 2
        return self[name]


@pytest.mark.parametrize(
    "show",
    [lambda table: "{y}".format_map(table), lambda table: "%(y)s" % table],  # noqa: UP031
)
def test_a_template_that_fills_a_missing_key(grad, show):
    def f(x):
        show(table := Squares(x=x))
        return table["y"]

    assert grad(f)(3.0) == 6


def test_gradient_with_truth_values_as_coordinates(value_and_grad):
    def f(x):
        return np.sum(np.gradient(x, np.array([False, True, False])) ** 2)

    value, gradient = value_and_grad(f)(X)
    close(value, f(X))
    close(gradient, differences(f, X), 1e-7)


def test_stop_gradient_of_a_subclass(grad):
    data = np.ma.array([1.0, 2.0, 3.0], mask=[False, True, False])

    def f(x):
        return np.sum(s2sad.stop_gradient(scaled := data * x) * scaled)

    close(grad(f)(X), [0.3, 0.0, 9.9])


def dropped_out(x):
    return x * stats.bernoulli.rvs(0.5, size=x.size)


def test_scipys_draws_are_replayed():
    x = np.zeros(12)
    np.random.seed(3)
    kept = stats.bernoulli.rvs(0.5, size=12)
    np.random.seed(3)
    close(s2sad.grad(lambda x: np.sum(s2sad.checkpoint(dropped_out)(x)))(x), kept)
    np.random.seed(3)
    close(s2sad.jacobian(dropped_out, mode="forward")(x), np.diag(kept))


@pytest.mark.parametrize("start", [0.0, 1.0])
def test_a_zero_that_is_read_back(start):
    def f(x):
        return json.loads(json.dumps({"gap": x - start}))["gap"]

    with pytest.warns(s2sad.GradientWarning, match="read back"):
        s2sad.grad(f)(start)


needs_python_3_14 = pytest.mark.skipif(sys.version_info < (3, 14), reason="new in Python 3.14")


@needs_python_3_14
def test_a_template_string_is_refused(grad, module_from):
    model = module_from("def f(a):\n    text = t'{a * a}'\n    return text.values[0]\n")
    with pytest.raises(s2sad.UnsupportedError, match=r"(?s)newer syntax.*model.py:2"):
        grad(model.f)(1.5)


@needs_python_3_14
def test_placeholders_are_filled_in_order(grad):
    def line(x, slope, offset):
        return slope * x + offset

    steep = functools.partial(line, functools.Placeholder, 3.0)

    def f(a):
        own = functools.partial(line, functools.Placeholder, a * a, -1.0)
        return steep(a, 0.5 * a) + own(2.0) + optimize.brentq(own, 0, 9)

    close(grad(f)(2.0), 3.5 + 8 - 2 / 8, 1e-9)
