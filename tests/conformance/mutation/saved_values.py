"""Values that a derivative needs, overwritten before the function returns."""

import numpy as np

from tests.conformance.cases import case, real

W = np.array([0.7, -1.3, 2.1, 0.4, -0.9, 1.6])


@case(real(6))
def operand_is_overwritten_after_use(x):
    a = x + 1.0
    y = np.sin(a) * a
    a[:] = 0.0
    return np.sum(W * y)


@case(real(6))
def result_is_overwritten_after_use(x):
    y = np.exp(x)
    y[::2] = 1.0
    y *= W
    return np.sum(np.sin(y))


@case(real(6))
def expression_is_repeated_after_a_write(x):
    a = x * W
    view = a[2:]
    first = np.sin(a)
    view *= x[0]
    second = np.sin(a)
    return np.sum(W * first * second**2)


@case(real(6))
def equal_expressions_are_separate_arrays(x):
    a, b = np.sin(x), np.sin(x)
    c, d = np.zeros(6), np.zeros(6)
    a[0], c[1] = x[3], x[4]
    d += b * 1.0
    return np.sum(W * (a + c) * np.cos(b + d))


@case(real(6))
def constant_coefficients_are_refilled(x):
    coefficients, total = np.empty(6), 0.0
    for k in range(3):
        coefficients.fill(k + 1.0)
        coefficients[k] = -2.0
        total += np.sum(W * np.sin(coefficients * x))
    return total


@case(real(6))
def mask_is_inverted_after_use(x):
    mask = W > 0.5
    y = np.where(mask, x**2, np.sin(x))
    picked = x[mask]
    np.logical_not(mask, out=mask)
    return np.sum(W * y) * np.sum(picked**3) + np.sum(np.cos(x[mask]))


@case(real(6))
def indices_are_shuffled_between_batches(x):
    rng, order, total = np.random.default_rng(2), np.arange(6), 0.0
    for _ in range(3):
        rng.shuffle(order)
        total += np.sum(W[:3] * np.sin(x[order[:3]]))
    order.sort()
    return total


@case(real(6))
def index_and_shape_lists_change_after_use(x):
    picks, shape = [4, 0, 1], [2, 3]
    y = x[picks] ** 2 * x.reshape(shape)[1]
    picks.reverse()
    picks[1] = 5
    shape[:] = [3, 2]
    return np.sum(W[:3] * y * np.sin(x[picks]))


@case(real(6), real(6), wrt=(0,))
def constant_argument_is_overwritten_after_use(x, data):
    y = np.sin(x * data)
    data *= 2.0
    return np.sum(W * y * data)


@case(real(6), 0.3)
def double_buffers_are_swapped(start, rate):
    old, new = start.copy(), np.zeros(6)
    for _ in range(5):
        new[1:-1] = old[1:-1] + rate * np.sin(old[2:] - 2 * old[1:-1] + old[:-2])
        new[0] = new[1] * old[-1]
        old, new = new, old
    return np.sum(W * old**2) + new[2]


@case(real(6), real(6))
def gradient_arrays_are_not_shared(x, y):
    a = x + y
    b = a + 0.0
    b[:3] = 0.0
    c = a + b
    a[4:] = y[:2]
    return np.sum(W * np.sin(a + c))
