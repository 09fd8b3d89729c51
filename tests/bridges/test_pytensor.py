import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest

import s2sad
from tests.bridges import models

close = np.testing.assert_allclose
pytestmark = pytest.mark.filterwarnings("ignore:Numba will use object mode")


@pytest.fixture(autouse=True)
def without_compiling():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


@pytest.mark.parametrize("jit", [False, True])
def test_its_own_checker(jit):
    f, rng = s2sad.to_pytensor(models.diffuse, jit=jit), np.random.default_rng(0)
    pytensor.gradient.verify_grad(f, [np.array(0.3), models.START], rng=rng)


def test_second_derivatives_and_forward_mode():
    u, v = pt.dvector(), pt.dvector()
    energy = s2sad.to_pytensor(models.energy)(u)
    along = pytensor.gradient.pushforward(energy, u, v, use_op_pushforward=True)
    bend = pytensor.grad(pytensor.grad(energy, u) @ v, u)
    found = pytensor.function([u, v], [along, bend])(models.START, np.ones(4))
    close(found[0], models.SLOPE.sum())
    close(found[1], models.BEND.sum(axis=0))


def test_nests_and_lengths_that_are_not_known():
    def shifted(u, rates):
        return models.nested({"u": u + np.zeros(17), "rates": rates}, name="scaled")

    u, rate = pt.dvector(), pt.dscalar()
    found = s2sad.to_pytensor(shifted)(u, [rate, 2.0])
    assert found["scaled"].type.shape == (None,) and found["peak"][0].dtype == "int64"
    assert pytensor.grad(found["scaled"].sum(), rate).eval({u: np.ones(17), rate: 1.0}) == 17


def test_the_default_backend():
    u = pt.tensor(shape=(4,))
    energy = s2sad.to_pytensor(models.energy)(u)
    both = pytensor.function([u], [energy, pytensor.grad(energy, u)], mode="FAST_RUN")
    for _ in range(2):
        close(both(models.START)[1], models.SLOPE)
