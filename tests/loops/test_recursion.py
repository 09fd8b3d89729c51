"""Functions that call themselves run as C, forward and in reverse."""

import math

import numpy as np
import pytest

import s2sad
from tests.loops.agreement import assert_agrees, normal

CHILDREN = [[1, 2], [3, 4, 5], [6], [], [], [7, 8], [], [], [9], []]
LEFT, RIGHT = np.array([1, 3, -1, -1, 5, -1, -1]), np.array([2, 4, -1, -1, 6, -1, -1])


def option(spot, up, down, strike, depth):
    if depth == 0:
        return math.log1p(math.exp(spot - strike))
    high = option(spot * up, up, down, strike, depth - 1)
    return 0.5 * (high + option(spot * down, up, down, strike, depth - 1))


def binomial_tree(x):
    return option(1 + x[0] ** 2, 1.1 + 0.01 * x[1], 0.9, x[2], len(x))


def halves(x):
    if len(x) == 1:
        return x[0]
    middle = len(x) // 2
    return np.tanh(halves(x[:middle])) + x[middle] * halves(x[middle:])


def divide_and_conquer(x):
    return halves(x * 2)


def message(node, x):
    total = x * (node + 1)
    for child in CHILDREN[node]:
        total = total + np.sin(message(child, x))
    return total


def ends_in_a_loop(x):
    return np.sum(message(0, x) ** 2)


def closure_over_a_tree(x):
    scale = np.exp(0.1 * x[0])

    def visit(node):
        if LEFT[node] < 0:
            return np.cos(x[:3] * node), 1
        (a, m), (b, n) = visit(LEFT[node]), visit(RIGHT[node])
        return scale * a * b + m, m + n

    state, leaves = visit(0)
    return np.sum(state) / leaves


def simpson(f, a, b, whole, tolerance):
    middle = 0.5 * (a + b)
    left, right = panel(f, a, middle), panel(f, middle, b)
    if abs(left + right - whole) < tolerance:
        return left + right
    return simpson(f, a, middle, left, tolerance / 2) + simpson(f, middle, b, right, tolerance / 2)


def panel(f, a, b):
    return (b - a) / 6 * (f(a) + 4 * f(0.5 * (a + b)) + f(b))


def adaptive(x):
    def bump(t):
        return math.exp(-((x[0] * t) ** 2)) * x[1]

    return simpson(bump, 0.0, 2 + x[2], panel(bump, 0.0, 2 + x[2]), 1e-7)


def relax(u, f, level):
    u[1:-1] += 0.3 * (u[2:] - 2 * u[1:-1] + u[:-2] + f[1:-1])
    if level:
        coarse = np.zeros(len(u) // 2 + 1)
        relax(coarse, (f - u)[::2], level - 1)
        u[::2] += coarse * u[::2]


def writes_to_its_argument(x):
    u = np.zeros(17)
    for k in range(len(x)):
        relax(u, np.sin(np.arange(17) * x[k]), 3)
    return np.sum(u**2)


def lent_then_changed(given, depth):
    own = given * given[::-1]
    found = lent_then_changed(own, depth - 1) if depth else np.sum(given**2)
    own *= 0.5
    return np.sin(found) + own[0]


def caller_changes_what_it_lent(x):
    return lent_then_changed(np.tanh(x), len(x))


def walk(node, x, depth, found):
    found.append(x[node % len(x)] * depth)
    if LEFT[node] >= 0:
        walk(LEFT[node], x, depth * x[0] + 1, found)
        walk(RIGHT[node], x, depth, found)


def fills_a_list(x):
    found = []
    walk(0, x, 1.0, found)
    return np.var(found)


def even(n, y):
    return y if n == 0 else odd(n - 1, math.sin(y) + 1)


def odd(n, y):
    return 2 * y if n == 0 else even(n - 1, y * y)


def two_call_each_other(x):
    return sum(even(3 * i, value) for i, value in enumerate(x))


def transform(z):
    if len(z) == 1:
        return z
    evens, odds = transform(z[::2]), transform(z[1::2])
    turned = np.exp(-2j * np.pi * np.arange(len(odds)) / len(z)) * odds
    return np.concatenate([evens + turned, evens - turned])


def complex_halves(x):
    return np.sum(np.abs(transform(np.sin(np.arange(16) * x[0]) + 1j * x[1])) ** 3)


PROGRAMS = [
    binomial_tree, divide_and_conquer, ends_in_a_loop, closure_over_a_tree, adaptive,
    writes_to_its_argument, caller_changes_what_it_lent, fills_a_list, two_call_each_other,
    complex_halves,
]  # fmt: skip


@pytest.mark.parametrize("function", PROGRAMS)
def test_runs_as_one_kernel_and_agrees(function, outcomes, monkeypatch):
    monkeypatch.setenv("S2SAD_JIT_MIN_SIZE", "0")
    for size in (7, 5):
        assert_agrees(function, normal(size))
    assert set(outcomes) == {None} and len(outcomes) <= 4


def nested_with_defaults(x, depth):
    weights, seen = np.sin(x), []

    def visit(node, level=depth):
        seen.append(node)
        return weights[node] + sum(x[0] * visit(k, level - 1) for k in CHILDREN[node] if level)

    def paths(n, share=x[1] * 1.0):
        return share if n < 2 else paths(n - 1) * weights[n] + paths(n - 2)

    def twice(n, start=depth):
        return start * weights[0] if n == 0 else np.cos(twice(n - 1)) + twice(n - 1, n)

    return visit(0) * len(seen) + paths(4) + twice(3)


@pytest.mark.parametrize("jit", [False, True])
def test_each_nested_function_reads_its_own_cells_and_defaults(jit):
    for depth in (1, 2, 3, 1):
        x, step = normal(10, seed=depth), 1e-6 * np.eye(10)
        changes = [
            nested_with_defaults(x + h, depth) - nested_with_defaults(x - h, depth) for h in step
        ]
        value, found = s2sad.value_and_grad(nested_with_defaults, jit=jit)(x, depth)
        np.testing.assert_allclose(
            [value, *found], [nested_with_defaults(x, depth), *np.divide(changes, 2e-6)], atol=1e-7
        )


def countdown(n, y):
    return y if n == 0 else countdown(n - 1, math.sin(y))


def test_endless_recursion_is_pythons_error(outcomes):
    with pytest.raises(RecursionError):
        s2sad.grad(lambda y, n: 2 * countdown(n, y), jit=True)(1.0, -1)
    assert "too deep" in outcomes[0]


def smoothed(u, v, n):
    """Its reverse code has a sum to postpone for each shift."""
    if n == 0:
        return u[20]
    v[8:-8] = (
        u[:-16] + u[1:-15] + u[2:-14] + u[3:-13] + u[4:-12] + u[5:-11] + u[6:-10] + u[7:-9]
        + u[9:-7] + u[10:-6] + u[11:-5] + u[12:-4] + u[13:-3] + u[14:-2] + u[15:-1] + u[16:]
    ) / 16  # fmt: skip
    return smoothed(v, u, n - 1)


def test_the_reverse_code_has_stack_for_as_many_calls(outcomes):
    assert_agrees(lambda u, n: smoothed(u * 2, u * 3, n), normal(60), 700)
    assert set(outcomes) == {None}
