"""A nested function that recurses sees its variables as a closure does, lifted out or not."""

import numpy as np
import pytest

import s2sad


def mutual(x):
    def even(n: int) -> float:
        return x[0] if n == 0 else x[1] * odd(n - 1)

    def odd(n, *, shift=1.5):
        return shift if n == 0 else np.sin(even(n - 1)) + shift

    return even(4) * odd(3, shift=x[2])


def rebinds_between_calls(x):
    def power(n):
        return 1.0 if n == 0 else base * power(n - 1)

    base, total = x[0], 0.0
    for n in range(3):
        total += power(n)
        base = base * x[1]
    return total


def writes_to_what_it_captures(x):
    table = np.zeros(5)

    def fill(n):
        if n:
            fill(n - 1)
        table[n] = table[n - 1] * x[n % 3] + x[0]

    fill(4)
    return np.sum(table**2)


def assigns_a_variable_late(x):
    def walk(n):
        return x[0] if n == 0 else late * walk(n - 1)

    first = walk(0)
    late = x[1]
    return first * walk(2)


def is_called_where_a_name_is_hidden(x):
    rate = x[0]

    def walk(n):
        return rate if n == 0 else np.sin(walk(n - 1))

    return np.sum([walk(2) * rate for rate in x])


def returns_what_reads_later(x):
    rate = x[0]

    def walk(n):
        return walk(n - 1) if n else (rate * item for item in x)

    items = walk(2)
    rate = x[1]
    return sum(items)


def counts_its_calls(x):
    calls = 0

    def walk(n):
        nonlocal calls
        calls += 1
        return x[0] if n == 0 else calls * walk(n - 1)

    return walk(3) * calls


def is_passed_on(x):
    def walk(n):
        return x[0] if n == 0 else x[1] * walk(n - 1)

    return sum(map(walk, range(3)))


def assigns_in_an_expression(x):
    def walk(n):
        return walk(n - 1) * x[1] if n else weight if x[0] < 0 else x[2]

    first = (weight := x[0]) if x[0] < 0 else x[1]
    return first * walk(2)


def made(has_weight):
    if has_weight:
        weight = 2.0

    def loss(x):
        def walk(n):
            return walk(n - 1) * x[1] if n else x[0] * (weight if has_weight else 1)

        return walk(2)

    return loss


class Private:
    def loss(self, x):
        def __walk(n):
            return __walk(n - 1) * x[1] if n else x[0]

        return __walk(2)


LIFTED = [mutual, rebinds_between_calls, writes_to_what_it_captures]
OTHERS = [
    assigns_a_variable_late,
    is_called_where_a_name_is_hidden,
    returns_what_reads_later,
    counts_its_calls,
    is_passed_on,
    assigns_in_an_expression,
    made(True),
    made(False),
    Private().loss,
]


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("function", LIFTED + OTHERS)
def test_value_and_slopes(function, jit):
    x, step = np.array([0.3, -1.2, 0.8]), 1e-6
    value, gradient = s2sad.value_and_grad(function, jit=jit)(x)
    expected = [(function(x + step * e) - function(x - step * e)) / (2 * step) for e in np.eye(3)]
    assert value == pytest.approx(function(x))
    np.testing.assert_allclose(gradient, expected, 1e-6, 1e-9)
    assert s2sad.jvp(function, (x,), (x,))[1] == pytest.approx(gradient @ x)


@pytest.mark.parametrize("function", LIFTED)
def test_its_derivative_is_written_out_and_has_one_too(function):
    x = np.array([0.3, -1.2, 0.8])
    assert "memory.step" not in s2sad.source(function, x)
    gradient, step = s2sad.grad(function), 1e-6
    expected = (gradient(x + step * x) - gradient(x - step * x)) / (2 * step)
    np.testing.assert_allclose(s2sad.hvp(function)(x, x), expected, 1e-6, 1e-8)
