import math
import tracemalloc

import numpy as np
import pytest

import s2sad
from s2sad import grad, hessian, hvp, jvp

X = np.array([0.3, -0.7, 1.1])


def test_tangents_are_nested_like_values():
    def f(p, n):
        return {"scaled": p["x"] * n, "pair": (p["a"] * 1j, n, 2.0)}

    value, tangent = jvp(f, ({"x": X.astype(np.float32), "a": 1.0}, 3), ({"x": X, "a": 2}, None))
    assert value["pair"] == (1j, 3, 2.0) and tangent["pair"] == (2j, None, 0.0)
    assert tangent["scaled"].dtype == np.float32
    np.testing.assert_allclose(tangent["scaled"], 3 * X, rtol=1e-6)


def test_a_tangent_is_the_callers_own():
    v = np.ones(3)
    first, second = jvp(lambda x: (x + 1, x), (X,), (v,))[1]
    assert not any(np.shares_memory(*pair) for pair in [(first, v), (second, v), (first, second)])


@pytest.mark.parametrize(
    ("primals", "tangents", "error", "words"),
    [
        (X, X, TypeError, "must be tuples"),
        ((X,), (X, X), TypeError, "1 primals but 2 tangents"),
        ((X,), (X[:2],), ValueError, "has shape"),
        ((X,), (X * 1j,), TypeError, "is complex"),
        (([X, X],), ([X],), TypeError, "nested like"),
    ],
)
def test_bad_tangents(primals, tangents, error, words):
    with pytest.raises(error, match=words):
        jvp(lambda x: x, primals, tangents)


@pytest.mark.filterwarnings("error")
def test_a_zero_tangent_meets_an_infinite_partial_quietly():
    x, v = np.array([0.0, 4.0]), np.array([0.0, 1.0])
    with np.errstate(all="raise"):
        np.testing.assert_array_equal(jvp(lambda x: np.sqrt(x), (x,), (v,))[1], [0, 0.25])
        assert jvp(lambda x: math.sqrt(x), (0.0,), (1.0,))[1] == math.inf


def test_the_emitted_forward_mode_can_be_read():
    def f(x, k):
        y = x * k
        return np.sum(y)

    text = s2sad.source(f, X, 2.0, mode="forward")
    assert "def f_jvp(x, k, d_x):" in text and "d_y = k * d_x" in text


def test_forward_mode_keeps_nothing_in_a_long_loop():
    def f(x):
        state = {"u": x}
        for _ in range(500):
            state["u"] = np.sin(state["u"])
        return np.sum(state["u"])

    x = np.linspace(0, 1, 40_000)
    wanted = grad(f)(x) @ x
    tracemalloc.start()
    found = jvp(f, (x,), (x,))[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == pytest.approx(wanted) and peak < 150 * x.nbytes


def along(f):
    return lambda x: jvp(f, (x,), (1.0,))[1]


@pytest.mark.parametrize("outer", [grad, along])
@pytest.mark.parametrize("inner", [grad, along])
def test_levels_are_not_confused(outer, inner):
    assert outer(lambda x: x * inner(lambda y: x + y)(1.0))(1.0) == 1
    assert outer(lambda x: x * inner(lambda y: x * y)(x))(3.0) == 6
    assert outer(lambda x: inner(lambda y: y * y * x)(x))(3.0) == 12


def written(x):
    a = np.ones(2)
    for i in range(4):
        a[i % 2] = a[i % 2 - 1] * x
    return a[1]


@pytest.mark.parametrize("modes", [(grad, grad, grad), (along, grad, along), (grad, along, along)])
def test_third_order_through_a_loop_with_writes(modes):
    f = written
    for mode in modes:
        f = mode(f)
    assert f(2.0) == pytest.approx(48)


def test_high_orders_in_a_scalar_stay_explicit():
    f = written
    for order, wanted in enumerate([32, 48, 48, 24, 0, 0], start=1):
        f = grad(f)
        assert f(2.0) == wanted, order
    assert "memory.step" not in s2sad.source(f)


def test_fourth_order_in_an_array():
    def summed_gradient(f):
        return lambda x: np.sum(grad(f)(x))

    f = summed_gradient(summed_gradient(summed_gradient(lambda x: np.sum(x**5))))
    np.testing.assert_allclose(grad(f)(X), 120 * X)


def test_an_unselected_branch_does_not_poison_a_hessian():
    g = grad(lambda x: np.sum(np.where(x > 0, np.log(x) * np.sqrt(x), x**2)))
    for mode in ("forward", "reverse"):
        with np.errstate(all="ignore"):
            found = s2sad.jacobian(g, mode=mode)(np.array([0.0, -1.0]))
        np.testing.assert_array_equal(found, 2 * np.eye(2))


SQUARES = {
    "power": lambda r: np.sum(r**2),
    "abs": lambda r: np.sum(np.abs(r) ** 2),
    "complex abs": lambda r: np.sum(np.square(abs(r * 1j))),
    "norm": lambda r: np.linalg.norm(r) ** 2,
    "norm by rows": lambda r: np.sum(np.linalg.norm(r[:, None], axis=1) ** 2),
    "hypot": lambda r: np.sum(np.hypot(r, 0.0) ** 2),
    "dot": lambda r: r @ r,
}


@pytest.mark.parametrize("name", SQUARES)
def test_hessians_at_a_zero_residual(name):
    def f(x):
        return SQUARES[name](x - X)

    np.testing.assert_allclose(hessian(f)(X), 2 * np.eye(3))
    np.testing.assert_allclose(hvp(f)(X, X), 2 * X)


def test_a_scalar_that_scales_a_large_array():
    data = np.linspace(0.0, 1.0, 5000)

    def f(rate, data):
        return np.sum(np.exp(-rate * data))

    curvature = s2sad.vjp(grad(f), 2.0, data, argnums=0)[1](1.0)[0]
    assert curvature == pytest.approx(data**2 @ np.exp(-2 * data))
    wanted = pytest.approx(-data @ np.exp(-2 * data))
    assert grad(f)(2.0, data) == wanted
    assert grad(f)(2.0, np.append(data, np.inf)) == wanted  # a zero meets an infinite partial
