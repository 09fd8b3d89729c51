# ruff: noqa: B023, B905, UP033
"""Calls, closures, recursion and functions as values."""

import functools

import numpy as np

from tests.conformance.cases import case, real

W = np.array([0.7, -1.3, 2.1, 0.4])


def layer_with(weight):
    def layer(h):
        return np.tanh(h * weight) + weight[0]

    return layer


@case(real(4), real(4))
def returned_closures_hold_differentiated_values(a, b):
    first, second = layer_with(a), layer_with(a * b)
    return np.sum(W * first(second(first(W))))


@case(real(3))
def closures_bind_late_and_defaults_bind_early(x):
    late, early = [], []
    for v in x:
        late.append(lambda t: np.sin(t * v))
        early.append(lambda t, v=v: np.cos(t * v))
    return sum(f(k + 1.0) * g(k + 0.5) for k, (f, g) in enumerate(zip(late, early)))


@case(0.7, 1.2)
def nonlocal_changes_an_operand_already_read(x, y):
    state = x

    def advance():
        nonlocal state
        state = np.sin(state) * y
        return state

    advance()
    return state * advance() + state**2


def power_by_squaring(base, n):
    if n == 0:
        return 1.0
    half = power_by_squaring(base, n // 2)
    return half * half * base if n % 2 else half * half


@case(1.1)
def recursion_keeps_a_frame_per_call(x):
    return power_by_squaring(x, 11) + power_by_squaring(2.0, 3) * x


def ping(a, b, n):
    return a if n == 0 else pong(np.sin(b), a, n - 1) * a


def pong(a, b, n):
    return b if n == 0 else ping(a + 0.5, b * b, n - 1) + a


@case(0.8)
def mutual_recursion_moves_activity_between_arguments(x):
    return ping(0.3, x, 5)


def twice(f, v):
    return f(f(v))


ACTIVATIONS = {"tanh": np.tanh, "square": lambda v: v * v, "twice": lambda v: twice(np.cos, v)}


@case(real(4), ("square", "tanh"))
@case(real(4), ("tanh", "twice", "square"))
def one_call_site_reaches_many_functions(x, names):
    for name in names:
        x = twice(ACTIVATIONS[name], 0.5 * x) + x
    return np.sum(W * np.sin(x))


def blend(a, /, b=2.0, *rest, gain=1.5, **named):
    return gain * np.sin(a * b) + sum(r**2 for r in rest) + named.get("a", 0.0) ** 3


@case(real(4))
def every_way_to_pass_an_argument(x):
    options = {"gain": x[3], "a": x[0]}
    return blend(x[0]) * blend(1.0, gain=x[1], b=x[2]) + blend(*x, **options)


def product_of(a, b):
    return np.sum(W * a * np.sin(b))


@case(real(4))
def one_callee_under_every_activity_pattern(x):
    return product_of(x, W) * product_of(W, x) + product_of(x, x) * product_of(W, W)


def squared_result(f):
    @functools.wraps(f)
    def wrapper(*args, **kwargs):
        return f(*args, **kwargs) ** 2

    return wrapper


@squared_result
def wave(v, phase=0.0):
    return np.sin(v + phase)


@case(real(4))
@squared_result
def wrappers_are_part_of_the_function(x):
    return np.sum(W * wave(x, phase=x[0]))


def polynomial_loss(degree, link):
    def closures_that_share_their_code(x):
        return np.sum(W * link(x) ** degree)

    return closures_that_share_their_code


case(real(4))(polynomial_loss(2, np.sin))
case(real(4))(polynomial_loss(3, np.cos))


@functools.lru_cache(maxsize=None)
def nodes(n):
    return np.cos(np.pi * (np.arange(n) + 0.5) / n)


@case(real(4))
def memoised_constant_table(x):
    return np.sum(np.sin(nodes(len(x)) * x) * nodes(4))


@functools.lru_cache(maxsize=None)
def remembered_wave(t):
    return np.sin(t) * t


@case(0.9, refusal="allowed")
def memoised_function_of_a_differentiated_scalar(x):
    return remembered_wave(0.9) * x + remembered_wave(x) ** 2
