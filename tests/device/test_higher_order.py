"""Forward mode, nested derivatives and the other transforms give the same on a device."""

import numpy as np
import pytest

import s2sad
from s2sad.testing import watch_device
from s2sad_rules.runtime.memory import trees
from tests.device.programs import assert_same

X = np.array([0.3, -1.2, 0.8])
V = np.array([1.0, 0.5, -2.0])
MATRIX = np.array([[2.0, 0.3, 0.1], [0.3, 1.5, -0.2], [0.1, -0.2, 1.0]])


def field(x, matrix):
    totals = np.ones(2)
    np.multiply.at(totals, [1, 0, 1], np.sin(x) * np.arange(1.0, 4.0))
    factor = np.linalg.cholesky(matrix + np.outer(x, x))
    return np.concatenate([totals, factor @ x])


def loss(x, matrix):
    return np.sum(field(x, matrix) ** 2)


def from_host_vector(theta, matrix):
    """Only numbers and arrays made from `theta` meet the device."""
    return np.sum(np.sin(theta[0] * matrix @ np.tanh(theta))) * np.sum(theta**2)


def from_number(scale, matrix):
    return np.sum(np.sin(scale * matrix) * np.arange(3.0)) * scale


def reverse_over_reverse(f):
    return s2sad.grad(lambda x, v, *args: np.sum(s2sad.grad(f)(x, *args) * v))


def reverse_over_forward(f):
    return s2sad.grad(lambda x, v, matrix: s2sad.jvp(lambda y: f(y, matrix), (x,), (v,))[1])


@pytest.fixture
def device(any_device):
    return any_device


def compare(device, transformed, *args):
    on_device = trees.mapped(device.upload, list(args))
    with watch_device() as activity:
        found = transformed(*on_device)
    assert_same(device, found, transformed(*args))
    return activity


def test_jvp(device):
    activity = compare(device, lambda *a: s2sad.jvp(field, a[:2], a[2:]), X, MATRIX, V, MATRIX)
    assert activity.syncs == 0


@pytest.mark.parametrize("product", [s2sad.hvp, reverse_over_reverse, reverse_over_forward])
def test_hessian_products(device, product):
    assert compare(device, product(loss), X, V, MATRIX).syncs == 0


@pytest.mark.parametrize("product", [s2sad.hvp, reverse_over_reverse])
@pytest.mark.parametrize(("f", "x", "v"), [(from_host_vector, X, V), (from_number, 0.7, 2.0)])
def test_hessian_products_in_host_parameters(device, product, f, x, v):
    assert_same(device, product(f)(x, v, device.upload(MATRIX)), product(f)(x, v, MATRIX))


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_jacobian(device, mode):
    assert compare(device, s2sad.jacobian(field, mode=mode), X, MATRIX).syncs == 0


def test_hessian(device):
    assert compare(device, s2sad.hessian(loss), X, MATRIX).syncs == 0


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_jacobian_in_host_parameters(device, mode):
    def residuals(theta, matrix):
        return np.sin(theta[0] * matrix) @ np.tanh(theta)

    jacobian = s2sad.jacobian(residuals, mode=mode)
    assert_same(device, jacobian(X, device.upload(MATRIX)), jacobian(X, MATRIX))


def test_flatten(device):
    tree = {"z": X + 1j * V, "rows": [MATRIX.astype(np.float32)], "count": 3}
    vector, unflatten = s2sad.flatten(trees.mapped(device.upload, tree))
    assert_same(device, [vector, unflatten(vector)], [s2sad.flatten(tree)[0], tree])


def test_check_grad(device):
    s2sad.check_grad(lambda x: np.sum(np.sin(x) * x[::-1]), device.upload(X))
    with pytest.raises(AssertionError, match="entry"):
        s2sad.check_grad(lambda x: np.sum(x * s2sad.stop_gradient(x)), device.upload(X))


def test_a_registered_rule(device):
    def cube(x):
        return x**3

    @s2sad.register_vjp(cube)
    def _(x):
        return cube(x), lambda d: (d * 7 * x,)

    gradient = s2sad.grad(lambda x: np.sum(cube(x)))(device.upload(X))
    assert_same(device, gradient, 7 * X)


def relax(state, rate):
    return np.tanh(0.3 * state[::-1] + rate) * np.linspace(0.5, 1.0, 3)


def with_checkpoints(x):
    state = s2sad.checkpoint(relax)(np.zeros(3), x)
    for _ in s2sad.checkpointed(range(9)):
        state = relax(state, x)
    return np.sum(state**2)


def test_checkpoints(device):
    assert compare(device, s2sad.value_and_grad(with_checkpoints), X).syncs == 0


def test_fixed_point(device):
    def loss(x):
        return np.sum(s2sad.fixed_point(lambda y, x: np.tanh(0.3 * y[::-1] + x), 0 * x, x) ** 2)

    compare(device, s2sad.grad(loss), X)
