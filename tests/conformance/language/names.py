"""Name resolution: imports, aliases, shadowing and awkward source text."""

import numpy
import numpy as np
from numpy import cos as sin
from numpy import sin as s

from tests.conformance.cases import case, real

W = np.array([0.7, -1.3, 2.1, 0.4])


@case(real(4))
def aliases_mean_what_they_are_bound_to(x):
    exp = numpy.tanh
    return numpy.sum(W * s(x) * sin(2 * x) * exp(x))


@case(real(4))
def imports_inside_the_function(x):
    from math import atan as s

    import numpy.linalg as la

    return s(x[0]) * la.norm(W * x)


@case(real(4))
def builtins_and_modules_are_shadowed(x):
    def range(n):
        return [n - 1, 0]

    sum, len, abs = numpy.prod, x[1], numpy.sin
    np, type, float, tuple, list, zip = x * W, 2.0, x[0], x[2], x[3], 0.5
    for i in range(4):
        len = len * abs(np[i])
    return sum(abs(np)) + len * type * float + tuple * list**2 * zip


@case(real(4), real(4))
def variables_named_like_generated_ones(x, dx):
    d_x, x_bar, tape = x * dx, np.sin(x), [dx**2]
    xp, rules, t0, _t1 = d_x + x_bar, W * dx, x[0], dx[1]
    for x_1 in x:
        pullback = _t1 * np.cos(t0 * x_1)
        t0, _t1 = pullback + 1.0, t0
        tape.append(xp * pullback)
    grad_x = _ = g = result = tape[0] * tape[-1]
    return np.sum(rules * grad_x + _ * g + result) + t0


@case(0.7, real(4))
def unicode_names(θ, Δx):
    µ = np.sin(θ)  # the micro sign and the Greek letter are one identifier
    変位 = Δx * μ
    return np.sum(W * 変位**2) * len("é→") + μ


rise, fall = (lambda v: np.exp(0.3 * v)), (lambda v: np.cos(2.0 * v))  # fmt: skip


@case(real(4))
def two_lambdas_on_one_line(x):
    return np.sum(W * rise(x) * fall(x) ** 2)


if W[0] > 0:

    def chosen(v):
        text = """two lines,
the second not indented"""
        return np.sin(v * len(text) / 10)

else:

    def chosen(v):
        return v


@case(real(4))
def conditional_definition_with_a_multiline_string(x):
    return np.sum(W * chosen(x))


@case(real(4), refusal="allowed")
def value_passes_through_eval(x):
    y = np.sin(x)
    return np.sum(W * eval("y * y")) + y[0]
