"""A variable or an item of a list may be real or complex, and a number or an array."""

import numpy as np
import pytest

import s2sad
from tests.loops.agreement import assert_agrees, assert_close, normal


def tunnels(x):
    total = 0.0
    for energy in x:
        k = np.sqrt(energy) if energy > 0 else 1j * np.sqrt(-energy)
        total += abs(np.cos(k) + np.sin(k) / k) ** 2 + k.real + np.iscomplexobj(k)
    return total


def has_real_ends(x):
    indices = [1.0] + [2 + n + 0.1j * n for n in x] + [1.5]
    r = 0
    for j in range(len(indices) - 2, -1, -1):
        step = (indices[j] - indices[j + 1]) / (indices[j] + indices[j + 1])
        r = (step + r) / (1 + step * r) * np.exp(1j * indices[j])
    return abs(r) ** 2


def adds_an_array_now_and_then(x):
    total = 0
    for value in x:
        if value > 0:
            total = total + np.sin(value * x)
    return np.sum(total * x)


def changes_in_place_only_an_array(x):
    y, total = x.copy(), 0.0
    for value in x:
        held = y if value > 0 else value
        held *= 1.1
        total += np.sum(held)
    return total * np.sum(y**2)


def may_also_be_none(x):
    last, total = None, 0.0
    for value in x:
        if last is not None:
            total += np.sum(last * value)
        last = None if abs(value) < 0.3 else x**2 if value > 0 else value
    return total


def product(x, depth):
    return 1 if depth == 0 else np.sin(x * depth) * product(x, depth - 1) + x


def recurses_down_to_a_number(x):
    return np.sum(product(x, len(x)))


@pytest.mark.parametrize(
    "function",
    [
        tunnels,
        has_real_ends,
        adds_an_array_now_and_then,
        changes_in_place_only_an_array,
        may_also_be_none,
        recurses_down_to_a_number,
    ],
)
def test_it_is_all_compiled_and_agrees(function, outcomes):
    for x in (normal(11), -normal(11), -abs(normal(11))):
        assert_agrees(function, x)
    assert set(outcomes) == {None}


def test_a_result_of_either_type_is_pythons():
    def f(x):
        for value in x:
            k = value if value > 0 else 1j * value
        return np.sum(x**2), k

    for x in (np.ones(3), -np.ones(3)):
        (_, found), _ = s2sad.value_and_grad(f, has_aux=True, jit=True)(x)
        assert_close(found, f(x)[1])
