import numpy as np
import pytest
from numpy.testing import assert_array_equal

from s2sad.testing import fake_device


def scattered(cp, name, target, index, values):
    target = cp.asarray(target)
    getattr(np, name).at(target, cp.asarray(index), cp.asarray(values))
    return cp.asnumpy(target)


def test_add_at_accumulates_through_views_and_tuples(cp):
    target, expected = cp.zeros((2, 3, 2), complex), np.zeros((2, 3, 2), complex)
    rows, columns, values = np.array([[0], [0]]), np.array([1, -1, 1]), np.array([1.0, 2.0, 4.0])
    cp.add.at(target.imag, (cp.asarray(rows), slice(None), cp.asarray(columns)), cp.asarray(values))
    np.add.at(expected.imag, (rows, slice(None), columns), values)
    assert_array_equal(cp.asnumpy(target), expected)


def test_array_indices_wrap_and_python_ints_do_not(cp):
    assert_array_equal(scattered(cp, "add", np.zeros(3), [4, -5, 3], [1, 2, 4]), [4, 3, 0])
    a = cp.arange(6).reshape(2, 3)
    assert_array_equal(cp.asnumpy(a[..., cp.asarray([5])]), [[2], [5]])
    with pytest.raises(IndexError):
        a[0, 5]


def test_values_are_cast_to_the_target_first(cp):
    assert_array_equal(scattered(cp, "add", np.zeros(1, "i"), [0, 0], [0.75, 0.75]), [0])


def winners(seed):
    with fake_device(seed=seed) as cp:
        target = cp.zeros(50)
        target[cp.arange(150) % 50] = cp.arange(150) // 50
        return cp.asnumpy(target).tolist()


def test_the_winner_among_duplicates_varies_with_a_seed():
    assert set(winners(0)) == {0, 1, 2}
    assert winners(0) == winners(0) != winners(1)


@pytest.mark.parametrize(("name", "sign"), [("maximum", 1), ("minimum", -1)])
def test_extrema_on_cuda_drop_nan_and_round_what_they_touch(cp, name, sign):
    found = scattered(cp, name, np.full(3, sign * 0.1), [0, 1], [sign * 0.3, np.nan])
    assert_array_equal(sign * found, [np.float32(0.3), np.float32(0.1), 0.1])


def test_hip_keeps_double_precision_and_lacks_half(hip):
    assert_array_equal(scattered(hip, "maximum", np.zeros(1), [0], [0.3]), [0.3])
    with pytest.raises(TypeError, match="only supports"):
        scattered(hip, "add", np.zeros(1, "e"), [0], [1])
    with fake_device("cuda") as cp:
        assert_array_equal(scattered(cp, "add", np.zeros(1, "e"), [0], [1]), [1])


def test_reduceat_cancels_and_spreads_nan(cp):
    def segments(values, starts):
        return cp.asnumpy(cp.add.reduceat(cp.asarray(values), cp.asarray(starts)))

    assert_array_equal(segments([1.0, 2, 4, 8], [0, 2, 1]), [3, 4, 14])
    assert_array_equal(segments([1e20, 1, np.nan, 1, 1], [0, 1, 2, 3]), [1e20, 0, np.nan, np.nan])
