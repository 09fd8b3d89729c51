"""`ufunc.at` takes other routes when the index is much longer or much shorter than the array."""

import numpy as np
import pytest

import s2sad

UFUNCS = [np.add, np.subtract, np.multiply, np.divide, np.maximum, np.fmin]
RNG = np.random.default_rng(0)
ROUTES = {
    "long": ((30, 4), RNG.integers(-30, 25, 100)),
    "several blocks": ((3000, 8), RNG.integers(-3000, 2900, 5000)),
    "pair": ((9, 8), (RNG.integers(0, 9, 300), RNG.integers(0, 8, 300))),
    "short": ((400, 3), np.array([7, -393, 2, 7])),
    "columns": ((3, 400), (slice(1, None), [5, 9, 5])),
    "slice": ((400, 3), slice(2, 4)),
    "element": ((400, 3), (5, 1)),
}


def updated(ufunc, start, index, values):
    array = start.copy()
    ufunc.at(array, index, values)
    return array


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
@pytest.mark.parametrize(("shape", "index"), ROUTES.values(), ids=ROUTES)
def test_both_modes_match_differences_and_the_value_has_the_same_bits(ufunc, shape, index):
    rng = np.random.default_rng(1)
    start, weights, t_start = rng.uniform(0.5, 1.5, (3, *shape))
    values, t_values = rng.uniform(0.5, 1.5, (2, *start[index].shape))

    def update(start, values):
        return updated(ufunc, start, index, values)

    ahead, behind = (update(start + h * t_start, values + h * t_values) for h in (1e-7, -1e-7))
    value, tangent = s2sad.jvp(update, (start, values), (t_start, t_values))
    np.testing.assert_array_equal(value, update(start, values))
    np.testing.assert_allclose(tangent, (ahead - behind) / 2e-7, rtol=1e-5, atol=1e-6)
    d_start, d_values = s2sad.vjp(update, start, values)[1](weights)
    paired = np.sum(d_start * t_start) + np.sum(d_values * t_values)
    np.testing.assert_allclose(paired, np.sum(weights * tangent), rtol=1e-12)


@pytest.mark.parametrize("ufunc", [np.subtract, np.maximum])
def test_second_derivatives_through_several_blocks(ufunc):
    shape, index = ROUTES["several blocks"]
    start, direction = np.random.default_rng(3).uniform(0.5, 1.5, (2, *shape))

    def loss(x):
        return np.sum(np.sin(updated(ufunc, x, index, x[index[::-1]] ** 2)))

    gradient = s2sad.grad(loss)
    expected = (gradient(start + 1e-7 * direction) - gradient(start - 1e-7 * direction)) / 2e-7
    for found in (
        s2sad.hvp(loss)(start, direction),
        s2sad.jvp(gradient, (start,), (direction,))[1],
        s2sad.vjp(gradient, start)[1](direction)[0],
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("length", [3, 500])
def test_ties_share_evenly_on_either_route(length):
    index, values = np.array([1, 1, 2, 1]), np.array([0.0, 0.0, 4.0, -1.0])
    gradient = s2sad.grad(lambda a, v: np.sum(updated(np.maximum, a, index, v)), (0, 1))
    d_start, d_values = gradient(np.zeros(length), values)
    np.testing.assert_allclose(d_start[:3], [1, 1 / 3, 0])
    np.testing.assert_allclose(d_values, [1 / 3, 1 / 3, 1, 0])


def test_a_nan_in_a_long_maximum_wins_without_a_warning(recwarn):
    values = np.ones((200, 2))
    values[3] = np.nan
    index = np.zeros(200, int)
    _, pullback = s2sad.vjp(lambda v: updated(np.maximum, np.zeros((2, 2)), index, v), values)
    np.testing.assert_array_equal(pullback(np.ones((2, 2)))[0], np.isnan(values))
    assert not recwarn.list


def test_a_bad_index_in_a_long_update_changes_nothing():
    total, index = np.zeros((5, 2)), np.arange(200) % 6

    def loss(values):
        np.add.at(total, index, values)
        return np.sum(total)

    with pytest.raises(IndexError, match="index 5 is out of bounds for axis 0 with size 5"):
        s2sad.grad(loss)(np.ones((200, 2)))
    assert not total.any()


@pytest.mark.parametrize("ufunc", [np.add, np.multiply])
def test_values_may_be_a_view_of_the_array(ufunc):
    def loss(x):
        array = x * 1.0
        ufunc.at(array, np.arange(200) % 150, array[::-1])
        return np.sum(np.sin(array))

    x = np.random.default_rng(2).uniform(0.5, 1.5, (200, 2))
    value, gradient = s2sad.value_and_grad(loss)(x)
    assert value == loss(x)
    slope = (loss(x * (1 + 1e-6)) - loss(x * (1 - 1e-6))) / 2e-6
    np.testing.assert_allclose([np.sum(gradient * x), s2sad.jvp(loss, (x,), (x,))[1]], slope, 1e-6)
