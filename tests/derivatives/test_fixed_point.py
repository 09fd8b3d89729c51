import tracemalloc

import numpy as np
import pytest

import s2sad
from s2sad import fixed_point, grad

A = np.array([[0.2, -0.3, 0.1], [0.0, 0.4, 0.2], [0.3, 0.1, -0.2]])
B = np.array([0.5, -1.0, 0.25])


def root(a):
    return fixed_point(lambda x, a: 0.5 * (x + a / x), 1.0, a)


def test_a_square_root_to_third_order():
    assert root(4.0) == pytest.approx(2.0)
    assert grad(root)(4.0) == pytest.approx(1 / 4)
    assert s2sad.jvp(root, (4.0,), (2.0,))[1] == pytest.approx(1 / 2)
    assert grad(grad(root))(4.0) == pytest.approx(-1 / 32)
    assert s2sad.hvp(root)(4.0, 1.0) == pytest.approx(-1 / 32)


def equilibrium(a, b):
    def step(state, a):
        state["u"][:] = np.tanh(a @ state["u"] + b * state["s"])
        return {"u": state["u"], "s": 1 + 0.1 * np.cos(np.sum(state["u"]))}

    found = fixed_point(step, {"u": b.copy(), "s": 0.0}, a)
    return np.sum(found["u"] ** 2) * found["s"]


def test_nested_states_closures_and_steps_that_write():
    s2sad.check_grad(equilibrium, A, B)
    wanted = np.sum(grad(equilibrium)(A, B) * A)
    assert s2sad.jvp(equilibrium, (A, B), (A, None))[1] == pytest.approx(wanted)


def linear(b, rate=1.0, **options):
    return np.sum(fixed_point(lambda x: rate * A @ x + b, np.zeros(3), **options))


def test_a_tiny_cotangent_is_solved_to_the_same_relative_accuracy():
    exact = np.linalg.solve((np.eye(3) - A).T, np.ones(3))
    np.testing.assert_allclose(s2sad.vjp(linear, B)[1](1e-30)[0], 1e-30 * exact, rtol=1e-10)


def test_not_converging_is_an_error():
    for f in (linear, grad(linear)):
        with pytest.raises(s2sad.ConvergenceError, match="did not converge: step 3"):
            f(B, max_iter=3)


def test_a_derivative_that_does_not_converge_is_an_error():
    def repelling(a):
        return fixed_point(lambda x: 2 * x - a, 1.0, max_iter=50)

    assert repelling(1.0) == 1.0
    with pytest.raises(s2sad.ConvergenceError, match="derivative of fixed_point"):
        grad(repelling)(1.0)


def test_memory_does_not_grow_with_the_iterations():
    def slow(b):
        return np.sum(fixed_point(lambda x: 0.9 * x + np.sin(b), np.zeros_like(b)))

    b = np.linspace(0, 1, 20_000)
    np.testing.assert_allclose(grad(slow)(b), 10 * np.cos(b))
    tracemalloc.start()
    grad(slow)(b)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * b.nbytes  # there are over 200 iterations


def test_a_solution_that_depends_on_its_start_is_an_error_in_both_modes():
    def share(start):
        return fixed_point(lambda v: v @ np.array([[0.8, 0.2], [0.3, 0.7]]), start, max_iter=99)[0]

    with pytest.raises(s2sad.ConvergenceError, match="conserves something"):
        grad(share)(np.ones(2))
    with pytest.raises(s2sad.ConvergenceError, match="conserves something"):
        s2sad.jvp(share, (np.ones(2),), (np.ones(2),))


def test_a_slow_iteration_is_not_taken_for_one_that_keeps_its_start():
    def slow(a):
        return fixed_point(lambda x: 0.98 * x + a, a, tol=1e-3)

    assert s2sad.jvp(slow, (1.0,), (1.0,))[1] == pytest.approx(50, rel=0.06)
