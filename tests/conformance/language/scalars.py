"""Python numbers, the math modules, conversions and trivial gradients."""

import cmath
import math

import numpy as np

from tests.conformance.cases import case, real

W = np.array([0.7, -1.3, 2.1, 0.4])


@case(2.7, -1.3)
def python_float_operators(x, y):
    quotient, remainder = divmod(x, y)
    return x**y + y**3 + 2**x + (x % y) * (x // y) + abs(y) / +x + remainder**2 * quotient


@case(0.7, 1.9)
def math_module(x, y):
    a = math.atan2(x, y) * math.hypot(x, y, 2.0) + math.log(x, y) + math.erf(x)
    return a * math.fsum([x, y * y]) + math.prod([x, y, x]) * math.copysign(y, -x) / math.pi


@case(0.4 - 0.8j, 0.6)
def cmath_module(z, t):
    w = cmath.exp(z * complex(t, t * t)) + cmath.sqrt(z.conjugate()) * t
    return abs(w) + cmath.phase(w) * w.imag + (z**2).real


@case(np.array([2.3, -1.6, 0.8, 3.7]))
def float_keeps_the_slope_and_int_drops_it(x):
    kept = float(x[0]) * x[1].item()
    steps = int(x[0]) + round(x[1]) + math.floor(x[3]) + round(float(x[2]) + 0.013, 1)
    return np.sin(kept) + steps * x[int(x[3])] ** 2 + (x[2] > 0) * x[2] ** 3


@case(real(4), real(2, 3), 0.5)
def arguments_unused_or_used_only_for_shape(x, template, unused):
    overwritten = template * unused
    overwritten = np.ones_like(template)
    return np.sum(W * x**2) * overwritten.sum() / template.shape[1]


@case(real(4), 0.5, refusal="allowed")  # `t` only decides a comparison, so it warns
def constant_result(x, t):
    if t > 0:
        return 3.0
    return np.sum(x)


@case(0.5, 1.5)
def result_is_an_argument(x, y):
    x, y = y, x
    return x


@case(np.array([0.0, 1.2, -0.7, 0.5]))
def unused_value_with_an_infinite_slope(x):
    def both(v):
        return np.sin(v), np.sqrt(np.abs(v))

    smooth, _ = both(x)
    return np.sum(W * smooth)


@case(real(4))
@case(real(3, 1))
@case(0.7)
@case(0.2 + 0.5j)
def one_function_for_several_argument_types(x):
    return np.sum(np.abs(W * x + np.sin(x)) ** 2)
