"""Kernels call SciPy's own special functions, and take the slopes from their rules."""

import math

import numpy as np
import pytest
from scipy import special

import s2sad
from tests.loops.agreement import assert_agrees, normal

COUNTS = np.array([3, 0, 7, -1, 2, 5])


def of_one_operand(x, counts):
    total = 0.0
    for value in x:
        total += special.j1(value) * special.i0e(value) + special.log_ndtr(3 * value)
        total += special.erfinv(np.tanh(value)) + math.gamma(1 + value**2) * special.gamma(2.5)
    return total


def of_several(x, counts):
    sizes = np.exp(x)
    matern = special.kv(1.5, sizes[:, None] + sizes) * special.gammainc(counts + 2, sizes)
    series = special.eval_hermite(abs(counts), x) / special.factorial(abs(counts))
    return np.sum(matern) + np.sum(series * special.betaln(sizes, sizes[::-1]))


def counting(x, counts):
    total = np.sum(x * special.comb(5, counts) + x**2 * special.factorial(counts))
    for n in range(len(x)):
        total += x[n] * math.comb(4, n) / math.factorial(n)
    return total


@pytest.mark.parametrize("function", [of_one_operand, of_several, counting])
def test_it_is_all_compiled_and_agrees(function, outcomes):
    x = normal(6)
    assert_agrees(function, x, COUNTS)
    assert outcomes == [None]
    assert "is one kernel." in s2sad.explain(s2sad.grad(function, jit=True), x, COUNTS)


def test_a_slope_that_has_no_formula_is_left_to_python(outcomes):
    def f(order, x):
        return sum(special.kv(order, 1 + value**2) for value in x)

    gradient, x = s2sad.grad(f, jit=True), normal(4)
    assert gradient(1.3, x) == pytest.approx(s2sad.grad(f)(1.3, x), rel=1e-12)
    assert outcomes == [None]
    assert "calls `scipy.special.kv` in Python" in s2sad.explain(gradient, 1.3, x)


def test_single_precision_stays_single():
    assert_agrees(lambda x: np.sum(np.cumsum(special.j0(x))), normal(5).astype(np.float32))
