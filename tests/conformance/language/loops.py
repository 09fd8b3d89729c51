"""Loops: trip counts, early exits and the values carried from one pass to the next."""

import numpy as np

from tests.conformance.cases import case, positive, real

W = np.array([0.7, -1.3, 2.1, 0.4])


@case(2.7)
def while_trip_count_depends_on_the_input(x):
    y = x
    while y > 0.2:
        y = 0.6 * y * np.cos(0.1 * x)
    return y


@case(np.array([0.4, -0.9, 1.1, 2.5, 0.7]))
def break_and_continue_leave_a_pass_half_done(x):
    total = 0.3
    for v in x:
        total = np.sin(total) + v
        if v < 0:
            continue
        total = total * v
        if v > 2:
            break
        total = total + v**3
    return total


@case(np.array([0.4, 1.2, 0.8]), 5.0)
@case(np.array([0.4, 1.2, 0.8]), 1.0)
def for_else_runs_only_without_break(x, limit):
    found = 1.0
    for v in x:
        found = found * np.sin(v)
        if v > limit:
            break
    else:
        found = found**2 * limit
    return found


@case(0.9)
def break_in_an_inner_else_leaves_the_outer_loop(x):
    y = x
    for i in range(5):
        k = 0
        while k < 2:
            y, k = np.sin(y) + x, k + 1
            if i == 0:
                break
        else:
            break
        y = y * y
    return y


@case(np.array([[0.3, 0.8, -0.5], [0.6, 2.4, 0.9], [1.1, 0.2, 0.7]]))
def early_return_from_nested_loops(a):
    total = 0.1
    for i in range(3):
        for j in range(3):
            if a[i, j] > 2:
                return total * a[i, j]
            total = np.tanh(total + a[i, j])
        total = total * a[i, 0]
    return -total


@case(real(4), 3)
@case(real(4), 0)
def loop_that_may_not_run(x, n):
    y = x * x
    k = x[0]
    for k in range(n):
        y = np.sin(x * (k + 1))
    return np.sum(W * y) * k


@case(real(4))
def loop_variable_is_rebound_and_outlives_the_loop(x):
    total = 0.0
    for i, v in enumerate(x):
        v = np.sin(v) * x[i]
        i = (i + 2) % 4
        total += v * x[i] * W[i]
    return total * v + x[i] ** 2


@case(real(4))
def loop_bound_and_iterable_are_read_once(x):
    n, total = 3, 0.0
    for i in range(n):
        n = n + 1
        total += x[i] ** 2 * n
    for v in x:
        x = np.sin(x) * v
    return total + np.sum(W * x)


@case(0.7, -0.4, 1.2)
def rotation_of_carried_values(a, b, c):
    for _ in range(5):
        a, b, c = b, c, np.sin(a) * b + c
        a, b = b, a
    return a + 2 * b**2 + 3 * c**3


@case(0.8)
def activity_arrives_after_three_passes(x):
    a = b = c = d = 1.0
    for _ in range(5):
        d = d * c
        c = np.cos(b)
        b = a * a
        a = x
    return d


@case(real(4))
def activity_comes_and_goes(x):
    h, total = x[0], 0.0
    for i in range(4):
        total += np.sin(h * x[i]) * W[i]
        h = 0.5 if i % 2 == 0 else total
    return total


@case(real(4))
def carried_value_changes_type_and_shape(x):
    h = None
    for item in (2, x[0], x, x[:, None], 1j):
        h = item if h is None else np.sin(h * item) + 0.1
    return np.sum(W * np.abs(h) ** 2)


@case(positive(4))
def array_shrinks_in_each_pass(x):
    while len(x) > 1:
        x = np.sin(x[1:]) * x[:-1] + len(x)
    return x[0]


@case(0.6)
def long_scalar_loop(x):
    y = 0.1
    for i in range(1500):
        y = y + 0.001 * (x * (i % 3) - y * y)
    return y
