import numpy as np
import pytest

import s2sad
from s2sad import grad
from s2sad.testing import fake_device

X = np.array([0.3, -0.7, 1.1])


@pytest.fixture
def cp():
    with fake_device() as module:
        yield module


def test_a_rule_that_writes_is_refused(cp):
    def double(x):
        x *= 2
        return x

    s2sad.register_vjp(double)(lambda x: (double(x), lambda d: (2 * d,)))
    with pytest.raises(s2sad.UnsupportedError, match="writes into a differentiated array"):
        grad(lambda x: np.sum(double(x)))(cp.asarray(X))


def test_draws_on_the_device_are_not_replayed(cp):
    def noisy(x, xp):
        noise = xp.random.rand(3) if xp else 1.0  # the fake draws only outside a derivative
        return np.sum(x * noise)

    with pytest.raises(s2sad.UnsupportedError, match="may be CuPy's"):
        grad(s2sad.checkpoint(noisy))(cp.asarray(X), None)


def test_debug_nans(cp):
    with s2sad.debug_nans(), pytest.raises(FloatingPointError, match="infinite cotangent"):
        grad(lambda x: np.sum(np.sqrt(x)))(cp.zeros(2))


def test_flatten_keeps_host_numbers(cp):
    vector, unflatten = s2sad.flatten({"x": cp.asarray(X), "rate": 2.0})
    assert unflatten(vector)["rate"] == 2.0


def test_a_jacobian_of_a_list(cp):
    found = s2sad.jacobian(lambda x: [x.sum(), x.max()])(cp.asarray(X))
    np.testing.assert_array_equal(cp.asnumpy(found), [[1, 1, 1], [0, 0, 1]])
