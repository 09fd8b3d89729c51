# ruff: noqa: B905
"""Assignment forms, evaluation order, comprehensions and their scopes."""

import numpy as np

from tests.conformance.cases import case, real

W = np.array([0.7, -1.3, 2.1, 0.4])


@case(real(5), real(2, 2))
def nested_and_starred_unpacking(x, m):
    first, *middle, last = x
    (a, b), [c, _] = m
    joined = (*middle[::-1], a * first)
    return np.sum(W * np.sin(np.array(joined))) * last + b * c**2


@case(0.7, 1.9)
def same_name_twice_in_a_target(x, y):
    a, a = x * y, np.sin(x)
    b = c = a * y
    c = c * x
    return a + b**2 + c**3


@case(0.7)
def walrus_rebinds_in_the_middle_of_an_expression(x):
    y = x * 2.0
    return y * (y := np.sin(y)) + y * (y := y * x) + y


@case(np.array([0.4, -0.9, 1.1, 0.7]))
def walrus_escapes_a_comprehension(x):
    running = 1.0
    partial = [running := running * np.cos(v) + s for v in x if (s := np.sin(v)) > 0]
    return partial[0] + 2 * partial[1] ** 2 + running * s


@case(real(4))
def comprehension_variable_does_not_leak(x):
    v = x[0] * x[1]
    squares = [v * v for v in x]
    x = [np.sin(x) for x in x]
    return v * squares[2] + x[3] * squares[0]


@case(real(3, 3))
def nested_list_and_dict_comprehensions(m):
    lower = [[m[i, j] * m[j, i] + i for j in range(i + 1)] for i in range(3)]
    flat = [np.sin(v) for row in lower for v in row]
    last_by_key = {k % 4: v * (k + 1) for k, v in enumerate(flat)}
    return sum(v**2 * W[k] for k, v in last_by_key.items())


@case(np.array([0.4, -1.9, 1.1, 0.7]))
def generator_expressions_in_sum_max_min(x):
    total = sum((w * v**2 for w, v in zip(W, x)), x[0])
    largest = max(np.sin(v) for v in x)
    smallest = min((v for v in x if v > 0), default=0.0)
    return total * largest + smallest**3 + max(x, key=abs) ** 2


@case(real(4))
def generator_expression_reads_free_names_late(x):
    scale = x[0]
    terms = (np.sin(v * scale) for v in x)
    scale = x[1] ** 2
    x = x * 100.0
    return sum(terms)


@case(real(4))
def same_text_has_different_values(x):
    a = np.sin(x) * W
    x = x * a
    b = np.sin(x) * W
    del x
    x: float = a[0]
    return np.sum(a * b) * x
