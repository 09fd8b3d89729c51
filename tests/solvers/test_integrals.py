import math

import numpy as np
import pytest
from scipy import integrate, optimize

import s2sad
from tests.solvers.checks import check, warns, weighted

P = [1.3, 0.4]
quad = integrate.quad
INTEGRALS = {
    "limits": lambda p: quad(lambda x: np.sin(p[0] * x * x), p[1], 2 * p[0])[0],
    "backwards": lambda p: quad(lambda x, k: math.exp(k * x), p[0], p[1], args=p[1])[0],
    "limits alone": lambda p: quad(np.cos, p[1], p[0])[0],
    "equal limits": lambda p: quad(lambda x: np.cos(p[1] * x), 1.3, p[0])[0],
    "half line": lambda p: quad(lambda x: np.exp(-p[0] * x * x), p[1], np.inf)[0],
    "whole line": lambda p: quad(lambda x: 1 / (p[0] + (x - p[1]) ** 4), -np.inf, np.inf)[0],
    "zero amplitude": lambda p: quad(lambda x: 1 + (p[1] - 0.4) * np.cos(40 * x), 0, 5)[0],
    "singular end": lambda p: quad(lambda x: x ** (p[1] - 1) * np.exp(-p[0] * x), 0, 1)[0],
    "turning point": lambda p: quad(lambda x: (p[0] ** 4 - x**4) ** -0.5, p[1], p[0])[0],
    "complex": lambda p: weighted(
        quad(lambda x: np.exp(1j * p[0] * x), 0, p[1], complex_func=True)[0]
    ),
    "weight": lambda p: quad(lambda x: np.exp(-p[0] * x), 0, np.inf, weight="cos", wvar=3)[0],
    "fixed jump": lambda p: quad(lambda x: p[1] if x < 1 else x, 0, p[0], points=[1])[0],
    "inverted truth": lambda p: quad(lambda x: p[0] * x * ~(x > 1), 0, 2, points=[1])[0],
    "identical truth": lambda p: quad(lambda x: p[1 if (x > 1) is True else 0], 0, 2, points=[1])[
        0
    ],
    "declared jump": lambda p: quad(lambda x: p[0] if x < p[1] else x, 0, 1, points=[p[1]])[0],
    "moving kink": lambda p: quad(lambda x: max(x - p[1], 0) ** 2 * p[0], 0, 1, epsabs=1e-12)[0],
    "quad_vec": lambda p: weighted(integrate.quad_vec(lambda x: np.sin(p * x), 0, p[0])[0]),
    "long vector": lambda p: weighted(
        integrate.quad_vec(lambda x: np.exp(-np.linspace(0, p[0], 70) * x), p[1], 1)[0]
    ),
    "tanhsinh": lambda p: weighted(
        integrate.tanhsinh(
            lambda x, k: np.exp(-k * x * x), [p[1], -np.inf, p[1]], [np.inf, p[0], 2], args=(p[0],)
        ).integral
    ),
    "dblquad": lambda p: integrate.dblquad(
        lambda y, x: np.exp(p[0] * x * y), 0, p[1], 0, lambda x: p[0] - x
    )[0],
}
if not hasattr(integrate, "tanhsinh"):
    del INTEGRALS["tanhsinh"]


@pytest.mark.parametrize("name", INTEGRALS)
def test_integral(name):
    second = name in ("limits", "equal limits", "declared jump")
    check(INTEGRALS[name], P, rtol=1e-5, second=second)


def test_an_integral_inside_a_root():
    def quantile(p):
        def excess(edge):
            return quad(lambda x: np.exp(-p[0] * x * x), 0, edge[0])[0] - p[1]

        return optimize.fsolve(excess, 0.5, xtol=1e-13)[0]

    check(quantile, P)


@pytest.mark.filterwarnings("ignore::scipy.integrate.IntegrationWarning", "ignore::RuntimeWarning")
def test_a_nan_integrand_gives_nan():
    found = s2sad.value_and_grad(lambda a: quad(lambda x: np.sqrt(a - x), 0, 2)[0])(1.0)
    assert np.isnan(found).all()


def test_a_jump_that_moves_warns_though_its_parameter_does_more():
    with warns("jumps near 0.7"):
        s2sad.grad(lambda a: quad(lambda x: np.where(x < a, a * x, 2.0), 0, 2)[0])(0.7)


def test_a_weight_that_varies_is_refused():
    with pytest.raises(s2sad.UnsupportedError, match="Multiply the integrand"):
        s2sad.grad(lambda w: quad(np.exp, 0, 1, weight="sin", wvar=w)[0])(2.0)


class Medium:
    def __init__(self, depth):
        self.depth = depth

    def density(self, x):
        return np.exp(-x / self.depth)


def test_an_integrand_that_reads_an_object_is_explicit():
    def column(depth):
        medium = Medium(depth)
        return integrate.quad(lambda x: medium.density(x), 0, 1)[0]

    gradient = s2sad.grad(column)
    assert gradient(2.0) == pytest.approx(1 - 1.5 * np.exp(-0.5))
    assert "density_vjp" in s2sad.source(gradient, 2.0)


def test_one_integrand_over_many_ranges():
    def table(p):
        medium = Medium(p[0])
        ends = [0.5, 1.0, 30.0, p[1], np.inf]
        return weighted([quad(lambda x: medium.density(x), 0, end)[0] for end in ends])

    check(table, P)


@pytest.mark.parametrize("change", ["an attribute", "an array", "a variable", "a default"])
def test_an_integrand_that_changes_between_integrals(change):
    def table(p):
        medium, heights, power, found = Medium(p[0]), np.array([p[1]]), 1, []
        for number in range(1, 4):
            shift = number if change == "a default" else 0
            integrand = lambda x, s=shift: heights[0] * medium.density(x**power + s)  # noqa: B023, E731
            found += [quad(integrand, 0, 1)[0]]
            if change == "an attribute":
                medium.depth = p[1] * number
            elif change == "an array":
                heights *= p[0]
            elif change == "a variable":
                power += 1
        return weighted(found)

    check(table, P)


def test_a_function_that_recurses_over_an_array_keeps_one_branch():
    def column(depth, end):
        if np.isscalar(end):
            return quad(lambda x: np.exp(-x / depth), 0, end)[0]
        return np.array([column(depth, one) for one in end])

    gradient = s2sad.grad(lambda depth, end: column(depth, end) * 2)
    assert gradient(2.0, 1.0) == pytest.approx(2 - 3 * np.exp(-0.5))
    assert "isscalar(" not in s2sad.source(gradient, 2.0, 1.0)
    check(lambda p: weighted(column(p[0], p[1] * np.arange(1, 4))), P)
