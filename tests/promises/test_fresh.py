"""Whatever has changed since the last call, the next call sees it."""

import types

import numpy as np
import pytest

from tests.promises.checks import X, close, differences

MODEL = """
import numpy as np

SCALE = 2.0
SETTINGS = {"power": 2}
activation = np.sin

def helper(x, gain=1.0, *, offset=0.0):
    return activation(gain * x + offset)

def other(x, gain=1.0, *, offset=0.0):
    return x * x * gain

class Layer:
    rate = 0.5

    def apply(self, x):
        return x * self.rate

    def square(self, x):
        return x * x

layer = Layer()

def loss(x):
    return np.sum(abs(SCALE * layer.apply(helper(x))) ** SETTINGS["power"])
"""

CHANGES = [
    "SCALE = 3.0",
    "SCALE = np.arange(6.0).reshape(2, 3)",
    "SCALE = 1 + 2j",
    "SETTINGS['power'] = 3",
    "activation = np.exp",
    "helper = other",
    "helper.__code__ = other.__code__",
    "helper.__defaults__ = (np.array([[2.0], [3.0]]),)",
    "helper.__kwdefaults__['offset'] = 0.3",
    "Layer.rate = 4.0",
    "Layer.apply = Layer.square",
    "layer.rate = 7.0",
    "layer.apply = np.cos",
    "abs = np.cos",
    "np = type('Shim', (), {'sum': np.max})",
]


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_in_the_module(grad, module_from, change):
    module = module_from(MODEL)
    gradient = grad(module.loss)
    before = gradient(X)
    exec(change, vars(module))
    expected = differences(module.loss, X)
    assert not np.allclose(before, expected)
    close(gradient(X), expected, rtol=1e-6)


def test_a_rebound_closure_cell(grad):
    scale, shape = 2.0, np.sin
    gradient = grad(lambda x: np.sum(scale * shape(x)))
    close(gradient(X), 2 * np.cos(X))
    scale, shape = np.ones((4, 1)), np.exp
    close(gradient(X), 4 * np.exp(X))


def test_closures_of_one_code_do_not_mix(grad):
    def scaled(factor):
        def inner(x):
            return factor * x

        return lambda x: inner(x) * factor

    assert [grad(scaled(float(n)))(1.0) for n in range(60)] == [n * n for n in range(60)]


def test_a_rebound_attribute_of_another_module(grad):
    library = types.ModuleType("library")
    library.shape = np.sin
    gradient = grad(lambda x: library.shape(x))
    assert gradient(0.0) == 1.0
    library.shape = np.cos
    assert gradient(0.0) == 0.0


def test_other_shapes_dtypes_and_types(grad):
    gradient = grad(lambda x, y: np.sum(np.real(x * y)))
    close(gradient(X, X), X)
    close(gradient(X[:1], X), [X.sum()])
    close(gradient(X, X[:1]), [X[0]] * 3)
    close(gradient(X[:, None], X), [[X.sum()]] * 3)
    close(gradient(2.0, X), X.sum())
    close(gradient(X + 0j, 1j * X), -1j * X)
    close(gradient(X, 1j * X), np.zeros(3))
    close(gradient(X, [1, 2, 3]), [1.0, 2.0, 3.0])
    assert gradient(X.astype(np.float32), X).dtype == np.float32


def test_other_flags_and_counts(grad):
    def f(x, steps, mode, is_doubled):
        for _ in range(steps):
            x = x * x if mode == "square" else x + 1
        return 2 * x if is_doubled else x

    gradient = grad(f)
    assert gradient(2.0, 1, "square", False) == 4.0
    assert gradient(2.0, 2, "square", True) == 64.0
    assert gradient(2.0, 2, "shift", True) == 2.0
    assert gradient(2.0, 0, "square", False) == 1.0
