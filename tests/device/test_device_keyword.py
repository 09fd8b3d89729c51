"""`device=` moves a NumPy program to a GPU, and gives NumPy's results back."""

import pickle
import types

import numpy as np
import pytest
import scipy.optimize

import s2sad
from s2sad.testing import fake_device, watch_device
from s2sad_rules.runtime.memory import trees

X = np.array([0.3, -1.2, 0.8])
MATRIX = np.array([[2.0, 0.3, 0.1], [0.3, 1.5, -0.2], [0.1, -0.2, 1.0]])


def assert_identical(found, expected):
    pairs = zip(trees.leaves(found, deep=True), trees.leaves(expected, deep=True), strict=True)
    for ours, theirs in pairs:
        assert type(ours) is type(theirs)
        if theirs is not None:
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, strict=True)


def misfit(x, target, order):
    return np.sum((np.tanh(MATRIX @ x)[order] - target) ** 2)


def test_scipy_drives_it(device):
    data = np.tanh(X), np.array([2, 0, 1])
    gradient = s2sad.value_and_grad(misfit, device=device.xp.cuda.Device())
    found = scipy.optimize.minimize(gradient, np.zeros(3), data, jac=True, tol=1e-10)
    np.testing.assert_allclose((MATRIX @ found.x)[data[1]], X, atol=1e-6)


@pytest.mark.parametrize("jit", [False, True])
def test_nested_arguments_and_results(device, jit):
    def loss(model, rate, *, scale):
        hidden = np.sin(model["weights"] @ model["rows"][0]) * scale
        return np.sum(hidden**2) * rate, {"hidden": hidden, "size": len(hidden)}

    args = {"weights": MATRIX, "rows": [X.astype("f")], "layers": 2}, 0.5
    options = {"argnums": (0, 1), "has_aux": True, "jit": jit}
    found = s2sad.value_and_grad(loss, **options, device="cuda")(*args, scale=X)
    assert_identical(found, s2sad.value_and_grad(loss, **options)(*args, scale=X))


def test_the_arguments_are_on_the_device(device):
    seen = []

    def loss(model, order):
        seen.extend([model.weights, order])
        return np.sum(model.weights[order] ** 2)

    args = types.SimpleNamespace(weights=X), np.array([0, 0])
    found = s2sad.grad(loss, device="cuda")(*args)
    assert list(map(type, seen)) == [device.xp.ndarray] * 2
    assert_identical(found, s2sad.grad(loss)(*args))


def test_writes_come_back(device):
    def loss(x, state, counts):
        x *= 2
        state["sums"][1:] += x[:2]
        state["calls"] += 1
        counts[0] += 1
        return np.sum(state["sums"] ** 2)

    def run(**options):
        args = X.copy(), {"sums": np.ones(3), "calls": 0}, np.zeros(2, int)
        return s2sad.grad(loss, **options)(*args), args

    assert_identical(run(device="cuda"), run())


def test_a_write_that_could_be_seen_another_way_is_refused(device):
    def loss(x, first, second):
        first += x
        return np.sum(second)

    shared = np.zeros(3)
    with pytest.raises(s2sad.UnsupportedError, match="reached another way"):
        s2sad.grad(loss, device="cuda")(X, shared, shared)


def test_vjp(device):
    def model(x):
        return np.sin(MATRIX @ x), np.sum(x)

    value, pullback = s2sad.vjp(model, X, device="cuda")
    expected_value, expected = s2sad.vjp(model, X)
    assert_identical([value, pullback((X, 2.0))], [expected_value, expected((X, 2.0))])


def test_a_second_derivative(device):
    def loss(x):
        return np.sum(np.sin(MATRIX @ x) ** 2)

    found = s2sad.jacobian(s2sad.grad(loss, device="cuda"))(X)
    assert_identical(found, s2sad.hessian(loss)(X))


def test_it_runs_on_the_device_that_it_names():
    gradient = pickle.loads(pickle.dumps(s2sad.grad(misfit, device="cuda:1")))
    with fake_device() as cupy, watch_device() as activity:
        gradient(X, X, np.arange(3))
        assert cupy.cuda.Device().id == 0
    assert {step.device for step in activity.log} == {1}
    assert (activity.uploads, activity.syncs) == (4, 2)


def test_a_device_that_is_not_there():
    with pytest.raises(ValueError, match='must be "cuda"'):
        s2sad.grad(misfit, device="gpu")
    with fake_device(), pytest.raises(RuntimeError, match="no device 'cuda:2': CuPy finds 2"):
        s2sad.grad(misfit, device="cuda:2")(X, X, np.arange(3))
