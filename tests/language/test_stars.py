import numpy as np
import pytest

import s2sad


def growth(y, rate, crowding):
    return rate * y - crowding * y * y


def euler(f, y, *args):
    return y + 0.01 * f(y, *args)


def from_an_array(p):
    return np.sum(growth(np.ones(2), *p))


def passed_on(p):
    return np.sum(euler(growth, np.ones(2), p[0], p[1]))


def two_and_none(p):
    first, nothing = (np.sin(p),), ()
    return np.sum(growth(*first, *nothing, *(p[0], p[1])))


def read_before_a_write(p):
    def cleared(a):
        a[:] = 0
        return 2.0

    q = p * p
    return growth(*q, cleared(q))


@pytest.mark.parametrize("f", [from_an_array, passed_on, two_and_none, read_before_a_write])
def test_a_starred_call_stays_explicit(f):
    s2sad.check_grad(f, np.array([0.5, 1.5]))
    assert "growth_vjp" in s2sad.source(f, np.ones(2))


def scaling(factor):
    return lambda x: factor * x


class Model:
    def __init__(self, function):
        self.function, self.extras, self.is_spread = function, (), False

    def point(self, x):
        return list(x) if self.is_spread else [x]


def test_a_starred_call_of_a_closure_from_outside():
    def loss(model, x):
        return np.sum(model.function(*model.point(x), *model.extras))

    assert s2sad.grad(loss, 1)(Model(scaling(3.0)), np.ones(2)).tolist() == [3, 3]
