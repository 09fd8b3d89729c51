import math

import numpy as np
import pytest

import s2sad
from s2sad import grad, jvp, register_vjp, stop_gradient

X = np.array([0.3, -0.7, 1.1])


def test_check_grad_names_the_argument_and_entry():
    def identity(x):
        return x

    weights = np.ones((30, 20))
    weights[17, 4] = 1.01
    register_vjp(identity)(lambda x: (x, lambda d: (d * weights,)))
    with pytest.raises(AssertionError, match=r"argument 1\['w'\], entry \[17, 4\]"):
        s2sad.check_grad(lambda a, p: a * np.sum(identity(p["w"])), 2.0, {"w": weights.copy()})


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
def test_check_grad_passes_a_function_that_writes_and_draws(dtype):
    def f(x, rng, count):
        x *= rng.normal()
        return np.sin(x) * count

    x = X.astype(dtype)
    s2sad.check_grad(f, x, np.random.default_rng(0), 3)
    np.testing.assert_array_equal(x, X.astype(dtype))


@pytest.mark.parametrize(
    ("f", "point"),
    [
        (lambda x: np.sum(x**3), [0.0, 0.0]),
        (lambda x: np.sum((x - 1) ** 2), [1.0, 1.0]),
        (lambda x: np.sum(np.log(x)), [1e-9, 1.0, 1e6]),
        (lambda x: math.log(x[0]) + x[1], [1e-9, 1.0]),
        (lambda x: np.sum(x * np.random.rand(2)), [1.0, 2.0]),
    ],
)
def test_check_grad_tells_right_from_wrong_at_awkward_points(f, point):
    x = np.array(point)
    s2sad.check_grad(f, x)
    hidden = 1e-3 * max(1.0, abs(grad(f)(x)[0]))
    with pytest.raises(AssertionError, match=r"entry \[0\]"):
        s2sad.check_grad(lambda y: f(y) + hidden * stop_gradient(y[0] - x[0]), x.copy())


def test_check_grad_needs_a_result():
    with pytest.raises(TypeError, match="holds no numbers"):
        s2sad.check_grad(lambda x: None, X)


def root_of_shifted(x):
    y = x + 0.7
    z = np.sqrt(y)
    return np.sum(z)


def test_debug_nans_names_the_line():
    line = r"test_checking.py:\d+, in root_of_shifted\s+z = np.sqrt\(y\)"
    with s2sad.debug_nans():
        with pytest.raises(FloatingPointError, match=f"infinite cotangent.*{line}"):
            grad(root_of_shifted)(X)
        with pytest.raises(FloatingPointError, match="infinite tangent"):
            jvp(np.sqrt, (0.0,), (1.0,))
        np.testing.assert_allclose(grad(root_of_shifted)(np.full(3, 0.3)), 0.5)
    assert not np.isfinite(grad(root_of_shifted)(X)).all()


def test_debug_nans_names_the_line_in_a_second_derivative():
    def f(x):
        y = x**1.5
        return np.sum(y)

    with s2sad.debug_nans(), pytest.raises(FloatingPointError, match=r"y = x\*\*1.5"):
        s2sad.hvp(f)(np.zeros(2), np.ones(2))
