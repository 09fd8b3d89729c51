"""With `jit=True` a small call is one kernel, and keeps every promise of the emitted code."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import s2sad
from tests.loops.agreement import assert_agrees, assert_close, normal

SETTINGS = {"gain": 1.5, "offsets": normal(3)}


class Pair(NamedTuple):
    scale: float
    weights: np.ndarray


@dataclasses.dataclass
class Model:
    weights: np.ndarray
    rates: list
    phase: complex
    name: str = "model"


def nested(p, x, count):
    scale, weights = p["pair"]
    return count * scale * np.sum(np.tanh(weights * x + SETTINGS["offsets"])) ** SETTINGS["gain"]


def parameters(scale=0.5):
    return {"pair": Pair(scale, normal(3) ** 2 + 9), "unused": [np.float32(2), 3, normal(2)]}


def test_a_repeated_call_sees_all_that_is_new(outcomes, monkeypatch):
    compiled, plain = (s2sad.value_and_grad(nested, jit=jit) for jit in (True, False))

    def check(expected, *args):
        assert_close(compiled(*args), plain(*args))
        assert outcomes[-1] == expected

    check(None, parameters(), np.ones(3), 2)
    check("again", parameters(0.7), np.full(3, 2.0), 2)
    monkeypatch.setitem(SETTINGS, "gain", 2.5)
    monkeypatch.setitem(SETTINGS, "offsets", normal(3, seed=1))
    check("again", parameters(), np.ones(3), 2)
    check(None, parameters(), np.ones(3), 3)
    check(None, parameters(), np.arange(1.0, 7.0)[::2], 3)
    check("again", parameters(), np.arange(1.0, 7.0)[::2], 3)
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        compiled(parameters(), np.full(3, 1e308), 3)


def of_a_model(model, x):
    wave = np.sum(np.abs(model.phase * x + model.weights) ** 2)
    return wave + sum(rate * x[0] ** k for k, rate in enumerate(model.rates))


def test_an_object_gets_a_gradient_like_itself(outcomes):
    model, x = Model(normal(3) + 1j, [0.5, 0.5, -2.0], 0.3 + 0.4j), normal(3)
    found, expected = (s2sad.grad(of_a_model, jit=jit)(model, x) for jit in (True, False))
    assert outcomes == [None]
    assert (found.name, type(found.phase)) == (None, complex)
    assert_close(
        [found.weights, found.rates, abs(found.phase - expected.phase)],
        [expected.weights, expected.rates, 0.0],
    )


def test_an_array_in_several_places_varies_in_each_on_its_own(outcomes):
    def f(pair, other):
        return np.sum(pair[0] * pair[1] ** 2 * other * SETTINGS["offsets"])

    x = SETTINGS["offsets"]
    gradient = s2sad.grad(f, jit=True)
    for _ in range(2):
        assert_close(gradient([x, x], x), [x**4, 2 * x**4])
    assert outcomes == [None, "again"]


def test_writes_reach_the_arguments(outcomes):
    def f(x, state):
        x *= 2
        state[1:] += np.sin(x[:-1] * state[:-1])
        return state @ x

    assert_agrees(f, normal(4), normal(4, seed=1))
    assert outcomes == [None]


def test_aux_and_messages_come_once(outcomes, capsys):
    def f(x):
        y = np.sin(x) * np.cos(x) + x**2 / (1 + np.exp(x))
        print(f"first {y[0]:.1f}")
        return np.sum(y**2), (y, len(x))

    found = s2sad.grad(f, has_aux=True, jit=True)(np.zeros(2))
    assert (outcomes, capsys.readouterr().out) == ([None], "first 0.0\n")
    assert_close(found, s2sad.grad(f, has_aux=True)(np.zeros(2)))


def test_a_slope_that_is_not_finite_is_masked_once_it_shows(outcomes):
    def f(x):
        return np.sum(np.where(x > 0, np.sqrt(x), 0.0))

    gradient = s2sad.grad(f, jit=True)
    assert_close(gradient(np.array([1.0, 4.0])), np.array([0.5, 0.25]))
    for _ in range(2):
        assert_close(gradient(np.array([-1.0, 4.0])), np.array([0.0, 0.25]))
    assert outcomes == [None, None, "again"]


def test_a_failure_is_the_plain_calls(outcomes):
    def f(x, index):
        return np.sum(x[index] ** 2)

    gradient = s2sad.grad(f, jit=True)
    assert_close(gradient(np.ones(2), np.array([1])), np.array([0.0, 2.0]))
    with pytest.raises(IndexError, match="index 2 is out of bounds"):
        gradient(np.ones(2), np.array([2]))
    assert "out of bounds" in outcomes[-1]


def test_a_branch_that_hides_a_slope_still_warns():
    def f(a):
        return 0.0 if a == 0 else np.sin(a)

    gradient = s2sad.grad(f, jit=True)
    assert gradient(1.0) == pytest.approx(np.cos(1))
    with pytest.warns(s2sad.GradientWarning, match="exactly 0"):
        gradient(0.0)


def pairs(x):
    return np.sum(np.tanh(x[:, None] - x) ** 2)


def test_large_steps_are_left_to_array_kernels(outcomes):
    gradient = s2sad.grad(pairs, jit=True)
    assert "whole function is one kernel" in s2sad.explain(gradient, normal(10))
    assert "large enough for kernels of their own" in s2sad.explain(gradient, normal(200))
    assert_close(gradient(normal(200)), s2sad.grad(pairs)(normal(200)))
    assert "large" in outcomes[-1]


def test_the_source_is_that_for_the_latest_call(outcomes):
    gradient = s2sad.grad(pairs, jit=True)
    gradient(normal(3))
    assert outcomes == [None]
    assert s2sad.source(gradient) == s2sad.source(gradient, normal(3))


def test_higher_derivatives(outcomes):
    x, v = normal(3), normal(3, seed=1)
    expected = s2sad.hvp(pairs)(x, v)
    assert_close(s2sad.jvp(s2sad.grad(pairs, jit=True), (x,), (v,))[1], expected)
    assert outcomes == []
    assert_close(s2sad.hvp(pairs, jit=True)(x, v), expected)
    assert_close(s2sad.hessian(pairs, jit=True)(x) @ v, expected)
    assert outcomes == [None]


def test_defaults_do_not_move_the_chosen_argument():
    gradient = s2sad.grad(lambda x, y=2.0: x**2 * y, -1, jit=True)
    assert [gradient(3.0, 5.0), gradient(3.0), gradient(3.0), gradient(3.0, 5.0)] == [9, 12, 12, 9]


def test_unused_arguments_may_be_anything(outcomes):
    def f(p, unused):
        return np.sum(p["x"] ** 2)

    assert_close(s2sad.grad(f, jit=True)({"x": np.ones(2)}, {"a"}), {"x": np.full(2, 2.0)})
    assert outcomes == [None]
    found = s2sad.grad(f, jit=True)({"x": np.ones(2), "table": pd.Series([1.0, 2.0])}, None)
    assert found["table"].tolist() == [0, 0]


def test_a_long_kernel_whose_loops_cannot_be_rolled_stays_written_out(outcomes, monkeypatch):
    def f(x):
        named = {}
        for name, part in zip(("a", "b", "c"), [x * i for i in (1, 2, 3)], strict=False):
            named[name] = part
        return np.sum(named["a"] * named["c"])

    monkeypatch.setattr("s2sad.native.lower.lowering._LONG", 0)
    assert np.allclose(s2sad.grad(f, jit=True)(np.arange(3.0)), 6 * np.arange(3.0))
    assert outcomes == [None]


def test_data_in_another_order_keeps_the_quick_way(outcomes):
    gradient = s2sad.grad(lambda x, data: np.sum(np.sin(data * x)[0]), jit=True)
    for seed in range(3):
        x, data = normal(3), normal(3, 4, seed=seed).T
        assert_close(gradient(x, data), np.cos(data[0] * x) * data[0])
    assert outcomes == [None, "again", "again"]
