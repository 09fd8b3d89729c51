"""Programs written for NumPy run unmodified: constants go up, and host-only code gets copies."""

import numpy as np
import pandas as pd
import pytest
import scipy.integrate
import scipy.interpolate
import scipy.sparse
import scipy.sparse.linalg
import scipy.stats

import s2sad
from s2sad.testing import allow_host, watch_device
from tests.device.programs import assert_same, check
from tests.support import recorded

X = np.array([0.3, -1.2, 0.8])
MATRIX = np.array([[2.0, 0.3, 0.1], [0.3, 1.5, -0.2], [0.1, -0.2, 1.0]])
ORDER = np.array([2, 0, 1])
SCRATCH = np.zeros(3)


@pytest.fixture(params=["explicit", "recorded"])
def form(request):
    return recorded if request.param == "recorded" else lambda function: function


def test_a_constant_is_uploaded_once(device, form):
    def loss(x):
        grid = np.linspace(1.0, 2.0, 3)
        for _ in range(5):
            x = np.tanh(MATRIX.T @ x)[ORDER] * grid
        return MATRIX.dot(x).sum()

    forward, backward = check(device, form(loss), X)
    assert forward.uploads <= 4
    assert forward.syncs == backward.syncs == backward.uploads == 0


def refills_its_constant(x):
    weights, total = np.linspace(1.0, 2.0, 3), 0.0
    for step in range(3):
        total = total + np.sum(np.sin(weights * x))
        weights[step:] *= 2.0
        total = total + np.sum(weights * x)
        np.random.default_rng(step).shuffle(weights)
        total = total + np.sum(np.cos(weights * x))
        weights.sort()
    return total


def writes_to_a_global(x):
    SCRATCH[:] = x**2
    SCRATCH[1:] += x[:2]
    np.add.at(SCRATCH, ORDER, x)
    return np.sum(np.sin(SCRATCH) * x)


def recomputes(x):
    weights = np.linspace(1.0, 2.0, 3)
    for step in s2sad.checkpointed(range(4)):
        x = np.sin(weights * x)
        weights[step % 3] += 0.5
    return np.sum(x * weights)


def interpolates(x):
    spline = scipy.interpolate.CubicSpline([0.0, 1.0, 2.5], x * x)
    return np.sum(spline(np.abs(x) + 0.1) * x)


def integrates(x):
    rates = np.exp(x)
    path = scipy.integrate.solve_ivp(lambda t, y: -rates * y, (0, 0.3), x, rtol=1e-9, atol=1e-11)
    return np.sum(path.y[:, -1] * rates)


def solves_a_sparse_system(x):
    matrix = scipy.sparse.csr_matrix(MATRIX) + scipy.sparse.diags(x * x)
    return np.sum(scipy.sparse.linalg.spsolve(matrix, matrix.T @ np.sin(x) + 1) * x)


def draws(x):
    rng = np.random.default_rng(0)
    return np.sum(rng.normal(x, np.exp(x)) * rng.permutation(x) + rng.random(3) * x)


def shuffles_in_place(x):
    y = x * np.array([1.0, 2.0, 3.0])
    np.random.default_rng(3).shuffle(y)
    return np.sum(y * np.sin(x))


def weighs_by_a_density(x):
    return np.sum(scipy.stats.norm.logpdf(x, loc=x.mean(), scale=1.3) * x)


def asks_for_numpys_arrays(x):
    return np.sum(np.polynomial.polynomial.polyvalfromroots(x, x[::-1] * 2))


def meets_a_table(x):
    table = pd.DataFrame({"observed": X})
    return ((table["observed"] * x - table["observed"]) ** 2).mean()


def writes_through_flat(x):
    square = np.outer(x, x)
    square.flat[::4] += x
    square.flat[1:6] = x[:2] * 2
    return np.sum(np.sin(square)) * square.flat[3] + sum(x.flat) * round(x[2] * 3)


PROGRAMS = [
    *(refills_its_constant, writes_to_a_global, recomputes, interpolates, integrates),
    *(solves_a_sparse_system, draws, shuffles_in_place, weighs_by_a_density),
    *(asks_for_numpys_arrays, meets_a_table, writes_through_flat),
]


@pytest.mark.parametrize("loss", PROGRAMS)
def test_reverse_mode(any_device, loss):
    check(any_device, loss, X, forward=allow_host(), tolerance=1e-8)


@pytest.mark.parametrize("loss", [refills_its_constant, writes_to_a_global, shuffles_in_place])
def test_forward_mode(any_device, loss):
    x, direction = any_device.upload(X), any_device.upload(MATRIX[0])
    with allow_host():
        found = s2sad.jvp(loss, (x,), (direction,))
    assert_same(any_device, found, s2sad.jvp(loss, (X,), (MATRIX[0],)))


def test_second_order(any_device):
    def loss(x):
        return np.sum(np.sin(MATRIX @ x) ** 2) + draws(x)

    x, direction = any_device.upload(X), any_device.upload(MATRIX[0])
    with allow_host():
        found = s2sad.hvp(loss)(x, direction)
    assert_same(any_device, found, s2sad.hvp(loss)(X, MATRIX[0]))


def test_an_object_has_its_device_arrays_back(any_device):
    class Decay:
        def __init__(self, rates):
            self.rates, self.calls = rates, 0

        def slope(self, t, y):
            self.calls += 1
            return -self.rates * y

    def loss(x, model):
        return np.sum(scipy.integrate.solve_ivp(model.slope, (0, 0.3), x).y[:, -1] ** 2)

    rates = any_device.upload(np.exp(X))
    model, plain = Decay(rates), Decay(np.exp(X))
    found = s2sad.grad(loss)(any_device.upload(X), model)
    assert_same(any_device, found, s2sad.grad(loss)(X, plain))
    assert model.rates is rates
    assert model.calls == plain.calls


def test_a_write_that_the_host_would_miss_is_refused(any_device):
    def loss(x):
        entries = x * x
        matrix = scipy.sparse.csr_matrix((entries, [0, 1, 2], [0, 1, 2, 3]))
        entries *= 2
        return np.sum(matrix @ x)

    with pytest.raises(s2sad.UnsupportedError, match=r"(?s)still refers to its data.*entries \*="):
        s2sad.grad(loss)(any_device.upload(X))


def test_a_call_on_the_host_touches_no_device(any_device):
    with watch_device() as activity:
        found = s2sad.grad(interpolates)(X)
    assert type(found) is np.ndarray
    assert not activity.log
