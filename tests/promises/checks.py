"""What the tests of the promises share."""

import inspect

import numpy as np

import s2sad
from tests.support import recorded

X = np.array([0.3, -0.7, 1.1])
X.flags.writeable = False

FORMS = {
    "default": lambda f, *args, **options: s2sad.value_and_grad(f, *args, **options),
    "recorded": lambda f, *args, **options: s2sad.value_and_grad(recorded(f), *args, **options),
    "jit": lambda f, *args, **options: s2sad.value_and_grad(f, *args, jit=True, **options),
}
FORMS["whole"] = FORMS["jit"]  # where a small call is one kernel


def close(got, expected, rtol=1e-12):
    assert np.shape(got) == np.shape(expected)
    np.testing.assert_allclose(got, expected, rtol=rtol, atol=rtol / 100, equal_nan=False)


def differences(f, x, step=1e-6):
    """The gradient of `f` at the real array `x`."""
    moves = step * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([(f(x + move) - f(x - move)) / (2 * step) for move in moves], x.shape)


def line_with(function, text):
    """The number of the first line of `function` that holds `text`."""
    lines, start = inspect.getsourcelines(function)
    return start + next(offset for offset, line in enumerate(lines) if text in line)
