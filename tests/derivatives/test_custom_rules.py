import struct

import numpy as np
import pytest

import s2sad
from s2sad import grad, jvp, register_jvp, register_vjp, stop_gradient

X = np.array([0.3, -0.7, 1.1])


def compiled_cube():
    """It passes through bytes, as a compiled routine would, so it cannot be followed."""

    def cube(x, scale=1.0):
        return scale * np.array(struct.unpack("3d", x.tobytes())) ** 3

    return cube


def with_vjp():
    cube = compiled_cube()

    @register_vjp(cube)
    def rule(x, scale=1.0):
        value = cube(x, scale)
        return value, lambda d: (3 * scale * x**2 * d, np.sum(d * value) / scale)

    return cube


def with_jvp():
    cube = compiled_cube()

    @register_jvp(cube)
    def rule(primals, tangents):
        (x, scale), (dx, dscale) = primals, tangents
        value = cube(x, scale)
        return value, 3 * scale * x**2 * dx + value / scale * dscale

    return cube


@pytest.mark.parametrize("make", [with_vjp, with_jvp])
def test_either_rule_serves_both_modes_and_second_order(make):
    cube = make()

    def f(x):
        y = x.copy()
        z = cube(y, scale=x[0])
        y[:] = 0  # the pullback must still see what the rule was given
        return np.sum(np.sin(z))

    def same(x):
        return np.sum(np.sin(x[0] * x**3))

    np.testing.assert_allclose(grad(f)(X), grad(same)(X))
    np.testing.assert_allclose(jvp(f, (X,), (X,)), jvp(same, (X,), (X,)))
    np.testing.assert_allclose(s2sad.hvp(f)(X, X), s2sad.hvp(same)(X, X))
    np.testing.assert_allclose(s2sad.hessian(f)(X), s2sad.hessian(same)(X))


def test_a_rule_registered_after_a_call_takes_effect():
    def clip_gradient(x):
        return x

    g = grad(lambda x: np.sum(10 * clip_gradient(x) + x))
    np.testing.assert_array_equal(g(X), [11, 11, 11])
    register_vjp(clip_gradient)(lambda x: (x, lambda d: (np.clip(d, -1, 1),)))
    np.testing.assert_array_equal(g(X), [2, 2, 2])
    np.testing.assert_array_equal(grad(clip_gradient)(3.0), 1.0)


def test_methods_and_callable_objects_take_rules():
    class Model:
        def __call__(self, x):
            return x

        def bound(self, x):
            return x

        def shared(self, x):
            return x

    model, other = Model(), Model()
    register_vjp(model)(lambda x: (x, lambda d: (2 * d,)))
    register_vjp(other.bound)(lambda x: (x, lambda d: (3 * d,)))
    register_vjp(Model.shared)(lambda self, x: (x, lambda d: (None, 5 * d)))
    assert grad(lambda x: model(x) + other(x))(1.0) == 3
    assert grad(lambda x: other.bound(x) + model.bound(x))(1.0) == 4
    assert grad(lambda x: Model().shared(x))(1.0) == 5
    assert (grad(model)(1.0), grad(other.bound)(1.0)) == (2, 3)


def test_nested_arguments_and_results():
    def both(p, n):
        return {"sum": p["a"] + p["b"], "n": n}

    register_vjp(both)(lambda p, n: (both(p, n), lambda d: ({"a": d["sum"], "b": None}, None)))
    assert grad(lambda x: both({"a": x, "b": x}, 2)["sum"] ** 2)(1.0) == 4


@pytest.mark.parametrize(
    ("pullback", "error", "words"),
    [
        (lambda d: d, TypeError, "tuple of 1 cotangents"),
        (lambda d: (d, d), TypeError, "returned 2"),
        (lambda d: (d[:2],), ValueError, r"shape \(2,\), for a value of shape \(3,\)"),
        (lambda d: ("d",), ValueError, "type str"),
    ],
)
def test_a_faulty_rule_is_named(pullback, error, words):
    cube = compiled_cube()

    @register_vjp(cube)
    def faulty(x):
        return cube(x), pullback

    with pytest.raises(error, match=f"`faulty`.*test_custom_rules.py.*{words}"):
        grad(lambda x: np.sum(cube(x)))(X)


def test_what_a_rule_cannot_account_for_is_refused():
    def through_closure(x):
        def scaled(y):
            return x * y

        register_vjp(scaled)(lambda y: (x * y, lambda d: (x * d,)))
        return scaled(x)

    def double(x):
        x *= 2
        return x

    register_vjp(double)(lambda x: (double(x), lambda d: (2 * d,)))
    with pytest.raises(s2sad.UnsupportedError):
        grad(through_closure)(2.0)
    with pytest.raises(s2sad.UnsupportedError, match="writes into a differentiated array"):
        grad(lambda x: np.sum(double(x)))(X.copy())


def test_a_pullback_may_cover_parameters_that_a_call_leaves_out():
    cube = with_vjp()
    found = grad(lambda x: np.sum(cube(x) + cube(x, scale=2.0)))(X)
    np.testing.assert_allclose(found, 9 * X**2)
    cube = with_jvp()
    np.testing.assert_allclose(jvp(lambda x: cube(x, scale=2.0), (X,), (X,))[1], 6 * X**3)


def test_a_rule_may_keep_a_work_array():
    work = np.zeros(3)

    def exp(x):
        return np.exp(x)

    register_vjp(exp)(lambda x: (np.exp(x, out=work), lambda d: (d * work,)))
    found = grad(lambda x: np.sum(exp(x) + exp(2 * x)))(X)
    np.testing.assert_allclose(found, np.exp(X) + 2 * np.exp(2 * X))


def test_changes_to_containers_reach_the_caller():
    def counted(p):
        p["log"].append("ran")
        return p["x"]

    def doubled(p):
        p["x"] = 2 * p["x"]
        return 0.0

    register_vjp(counted)(lambda p: (counted(p), lambda d: ({"x": d, "log": None},)))
    register_vjp(doubled)(lambda p: (doubled(p), lambda d: (None,)))
    log = []
    assert grad(lambda x: counted({"x": x, "log": log}))(1.0) == 1
    assert log == ["ran"]
    with pytest.raises(s2sad.UnsupportedError, match="replaces a differentiated item"):
        grad(lambda x: doubled({"x": x}))(1.0)


def test_an_unused_result_contributes_nothing():
    def root(x):
        return np.sqrt(x)

    register_vjp(root)(lambda x: (root(x), lambda d: (d / (2 * root(x)),)))
    np.testing.assert_array_equal(grad(lambda x: (root(0 * x), np.sum(x))[1])(X), 1)


def test_a_rule_that_is_not_linear_serves_its_own_mode_only():
    def backward(x):
        return x

    def forward(x):
        return x

    register_vjp(backward)(lambda x: (x, lambda d: (np.clip(d, -0.5, 0.5),)))
    register_jvp(forward)(lambda x, dx: (x[0], np.clip(dx[0], -0.5, 0.5)))
    with pytest.raises(s2sad.UnsupportedError, match=r"(?s)not linear.*register_jvp"):
        jvp(backward, (X,), (X,))
    with pytest.raises(s2sad.UnsupportedError, match=r"(?s)not linear.*register_vjp"):
        grad(forward)(1.0)
    tall = s2sad.jacobian(lambda x: 0.1 * np.tile(backward(x), 2))(X)
    np.testing.assert_allclose(tall[:3], 0.1 * np.eye(3))


def test_stop_gradient_holds_at_every_level():
    def f(x):
        frozen = stop_gradient({"all": x, "first": [x[0]]})
        return np.sum(x**2 * frozen["all"]) + x[0] * frozen["first"][0] + np.sum(stop_gradient(x))

    assert f(X) == pytest.approx(np.sum(X**3) + X[0] ** 2 + np.sum(X))
    np.testing.assert_allclose(grad(f)(X), 2 * X**2 + [X[0], 0, 0])
    assert jvp(f, (X,), (X,))[1] == pytest.approx(grad(f)(X) @ X)
    np.testing.assert_allclose(s2sad.hessian(f)(X), np.diag(2 * X))
    assert grad(lambda x: x * stop_gradient(x))(3.0) == 3.0
