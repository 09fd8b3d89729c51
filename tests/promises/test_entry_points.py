"""The ways to call `grad`, `value_and_grad` and `vjp`."""

import functools
import inspect
import pickle

import numpy as np
import pytest

import s2sad
from tests.promises.checks import X, close, differences


def model(x, scale=2.0, *, shift=0.5):
    """A model."""
    return np.sum(scale * (x - shift) ** 2)


def test_arguments_are_chosen_by_position_or_name(grad):
    close(grad(model)(X), 4 * (X - 0.5))
    close(grad(model, 1)(X, 3.0), np.sum((X - 0.5) ** 2))
    close(grad(model, "scale")(X), np.sum((X - 0.5) ** 2))
    close(grad(model, "shift")(X, shift=0.0), -4 * X.sum())
    close(grad(model, 0)(scale=1.0, x=X), 2 * (X - 0.5))


def test_a_tuple_of_arguments_gives_a_tuple_in_that_order(grad):
    d_scale, d_x = grad(model, ("scale", 0))(X, 3.0)
    close(d_scale, np.sum((X - 0.5) ** 2))
    close(d_x, 6 * (X - 0.5))
    assert isinstance(grad(model, (0,))(X), tuple)


def test_star_arguments_can_be_chosen(grad):
    def product(*factors, **named):
        return factors[0] * factors[1] * named["last"]

    assert grad(product, (1, "last"))(2.0, 3.0, last=5.0) == (10.0, 6.0)


def test_the_gradient_looks_like_the_function():
    gradient = s2sad.grad(model)
    assert inspect.signature(gradient) == inspect.signature(model)
    assert (gradient.__name__, gradient.__doc__) == ("model", "A model.")


def test_the_gradient_can_be_pickled():
    close(pickle.loads(pickle.dumps(s2sad.grad(model)))(X), 4 * (X - 0.5))


def test_decorators():
    @s2sad.grad
    def cube(x):
        return x**3

    @s2sad.value_and_grad(argnums=(0, 1))
    def product(x, y):
        return x * y

    assert cube(2.0) == 12.0
    assert product(2.0, 3.0) == (6.0, (3.0, 2.0))


class Spring:
    def __init__(self, stiffness):
        self.stiffness = stiffness

    def __call__(self, x):
        return self.stiffness * x**2 / 2

    @s2sad.grad
    def force(self, x):
        return -self(x)

    @s2sad.grad(argnums=1)
    def work(self, x, weight):
        return weight * self(x)


def test_positions_on_methods_skip_self():
    assert Spring(3.0).force(2.0) == Spring.force(Spring(3.0), 2.0) == -6.0
    assert Spring(3.0).work(2.0, 10.0) == 6.0


@pytest.mark.parametrize(
    ("callee", "slope"),
    [
        (Spring(3.0), 6.0),
        (Spring(3.0).__call__, 6.0),
        (functools.partial(model, shift=1.0), 4.0),
        (np.sin, np.cos(2.0)),
        (abs, 1.0),
    ],
)
def test_any_callable(callee, slope):
    close(s2sad.grad(callee)(2.0), slope)


def with_report(x):
    squares = x * x
    return np.sum(squares), {"squares": squares, "label": "fit"}


def test_has_aux(value_and_grad):
    (value, aux), gradient = value_and_grad(with_report, has_aux=True)(X)
    close(value, X @ X)
    close(gradient, 2 * X)
    close(aux["squares"], X * X)
    assert aux["label"] == "fit"


def test_grad_with_aux_gives_the_gradient_first():
    gradient, aux = s2sad.grad(with_report, has_aux=True)(X)
    close(gradient, 2 * X)
    assert aux.keys() == {"squares", "label"}


def test_aux_is_as_the_function_left_it(value_and_grad):
    def f(x):
        state = x.copy()
        loss = np.sum(state**2)
        state[0] = loss
        return loss, state

    (_, state), gradient = value_and_grad(f, has_aux=True)(X)
    close(gradient, 2 * X)
    close(state, [X @ X, *X[1:]])


def test_aux_that_is_the_loss_counts_once(value_and_grad):
    def f(x):
        loss = np.sum(x**2)
        return loss, [loss]

    close(value_and_grad(f, has_aux=True)(X)[1], 2 * X)


def test_vjp_gives_an_entry_for_each_chosen_argument():
    value, pullback = s2sad.vjp(lambda x, y: x * y, X, 2.0)
    close(value, 2 * X)
    d_x, d_y = pullback(np.array([1.0, 0.0, 2.0]))
    close(d_x, [2.0, 0.0, 4.0])
    close(d_y, X[0] + 2 * X[2])
    assert len(s2sad.vjp(lambda x, y: x * y, X, 2.0, argnums=1)[1](X)) == 1


def test_vjp_of_a_nested_result():
    def f(x):
        y = np.exp(x)
        return {"both": (y, y), "first": x[0], "view": x[::-1], "count": 3}

    _, pullback = s2sad.vjp(f, X)
    (found,) = pullback({"both": (X, 2 * X), "first": 5.0, "view": X, "count": None})
    close(found, 3 * X * np.exp(X) + [5, 0, 0] + X[::-1])


WEIGHTS = np.array([1.0, 2.0, 3.0])


def pure(x, c):
    return np.exp(x * c * WEIGHTS)


def writing(x, c):
    y = x * c
    y *= WEIGHTS
    return np.exp(y, out=y)


@pytest.mark.parametrize("f", [pure, writing])
def test_a_pullback_outlives_changes_to_everything(f, monkeypatch):
    monkeypatch.setitem(globals(), "WEIGHTS", WEIGHTS.copy())
    x, c, cotangent = X.copy(), np.full(3, 0.5), np.ones(3)
    expected = f(x, c) * c * WEIGHTS
    value, pullback = s2sad.vjp(f, x, c, argnums=0)
    for changed in (x, c, value, WEIGHTS):
        (found,) = pullback(cotangent)
        close(found, expected)
        found[:] = changed[:] = -1.0
    monkeypatch.setitem(globals(), "WEIGHTS", None)
    close(pullback(cotangent)[0], expected)
    close([x, c, value, -cotangent], np.full((4, 3), -1.0))


def test_a_pullback_outlives_a_rebound_closure_cell_and_attribute():
    scale, spring = 2.0, Spring(3.0)
    _, pullback = s2sad.vjp(lambda x: scale * spring(x), 1.0)
    scale = spring.stiffness = 0.0
    assert pullback(1.0) == (6.0,)


def test_the_second_derivative_through_a_loop_with_a_write():
    def f(x):
        powers = np.ones(4)
        for i in range(1, 4):
            powers[i] = powers[i - 1] * x
        return np.sum(powers)

    close(s2sad.grad(s2sad.grad(f))(0.7), 2 + 6 * 0.7)
    close(s2sad.grad(s2sad.grad(s2sad.grad(f)))(0.7), 6.0)


def test_an_inner_gradient_does_not_confuse_its_variable_with_the_outer_one():
    def outer(x):
        return x * s2sad.grad(lambda y: x + y)(x)

    assert s2sad.grad(outer)(3.0) == 1.0


def test_a_gradient_step_inside_a_loss():
    def after_step(x):
        return model(x - 0.1 * s2sad.grad(lambda y: np.sum(np.sin(y) * x))(x))

    close(s2sad.grad(after_step)(X), differences(after_step, X), rtol=1e-7)
