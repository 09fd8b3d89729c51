"""A gradient inside a loss, which reverse mode takes as one step."""

from dataclasses import dataclass

import numpy as np
import pytest

import s2sad
from s2sad.api import nesting

POINTS = np.random.default_rng(0).standard_normal((5, 2))


def energy(points, theta):
    total = 0.0
    for i in range(len(points) - 1):
        apart = np.sqrt(np.sum((points[i + 1 :] - points[i]) ** 2, axis=1))
        total += np.sum(theta[0] * np.exp(-theta[1] * apart) + theta[2] / (1 + apart))
    return total


def forces_matched(theta):
    return np.sum((s2sad.grad(energy)(POINTS, theta) + POINTS) ** 2)


def relaxed_in_place(theta):
    points, total = POINTS * theta[0], 0.0
    for _ in range(3):
        value, (forces, drift) = s2sad.value_and_grad(energy, (0, 1))(points, theta=theta)
        forces *= 0.1
        points -= forces
        total += value * drift[1]
    return total + np.sum(points**2)


def through_a_closure(theta):
    width = theta[0] * theta[1]

    def bump(t):
        return np.exp(-width * t**2) + theta[2] * t

    slopes = [s2sad.grad(bump)(t) for t in (width, 0.5, width)]
    width = 0.0  # the pullback must not see this
    return slopes[0] * slopes[1] + slopes[2] ** 2


@dataclass
class Model:
    weights: np.ndarray
    bias: float
    power: int = 3

    def loss(self):
        return np.sum(np.tanh(POINTS @ self.weights + self.bias) ** self.power)


def one_step_of_learning(theta):
    model = Model(theta[:2], theta[2])
    slopes = s2sad.grad(Model.loss)(model)
    model.weights, model.bias, model.power = model.weights - slopes.weights, slopes.bias, 2
    return model.loss()


def complex_argument(theta):
    slope = s2sad.grad(lambda z: np.sum(np.abs(np.exp(theta[2] * z) - 1j) ** 2))(theta * (1 + 2j))
    return np.sum(slope.real * slope.imag)


def differences(function, x):
    return np.array([function(x + h) - function(x - h) for h in 1e-6 * np.eye(len(x))]) / 2e-6


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize(
    "function",
    [forces_matched, relaxed_in_place, through_a_closure, one_step_of_learning, complex_argument],
)
def test_it_is_one_step_with_the_right_derivative(function, jit, monkeypatch):
    steps, step = [], nesting.as_one_step
    monkeypatch.setattr(nesting, "as_one_step", lambda *args: steps.append(args) or step(*args))
    theta = np.array([0.7, 0.4, -0.3])
    found = s2sad.grad(function, jit=jit)(theta)
    assert steps
    np.testing.assert_allclose(found, differences(function, theta), rtol=1e-6, atol=1e-8)


def test_a_third_derivative():
    theta, gradient = np.array([0.7, 0.4, -0.3]), s2sad.grad(forces_matched)
    expected = differences(gradient, theta)
    np.testing.assert_allclose(s2sad.hessian(forces_matched)(theta), expected, rtol=1e-6)
    of_norm = s2sad.grad(lambda theta: np.sum(gradient(theta) ** 2) / 2)(theta)
    np.testing.assert_allclose(of_norm, expected @ gradient(theta), rtol=1e-6)


def test_a_pullback_that_is_not_linear_is_differentiated_itself():
    def limited(x):
        return 1 * x

    s2sad.register_vjp(limited)(lambda x: (1 * x, lambda d: (np.tanh(d),)))

    def penalty(x):
        return np.sum(s2sad.grad(lambda x: np.sum(limited(x) ** 3))(x) ** 2)

    x = np.array([0.3, -0.5])
    np.testing.assert_allclose(s2sad.grad(penalty)(x), differences(penalty, x), rtol=1e-6)
