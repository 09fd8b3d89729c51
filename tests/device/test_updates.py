"""Updates through an index give NumPy's results on a device."""

import operator

import numpy as np
import pytest

from s2sad.testing import watch_device
from s2sad_rules.arrays.indexing import add_at, take_at
from s2sad_rules.arrays.namespaces import namespace
from s2sad_rules.device import counterpart
from tests.rules.reference import mapped

ROWS = np.array([2, 0, -2, 3, 0, 2])
INDICES = {
    "rows": ROWS,
    "grid": ROWS.reshape(2, 3),
    "pair": (ROWS[:, None], np.array([1, -2])),
    "columns": (slice(1, None), ROWS % 3),
    "slice": slice(0, 2),
    "nothing": ROWS[:0],
}
each_index = pytest.mark.parametrize("index", INDICES.values(), ids=INDICES)


def entries(shape, dtype):
    rng = np.random.default_rng(len(shape) + sum(shape))
    values = rng.uniform(1, 4, shape) + 1j * rng.uniform(-1, 1, shape)
    return (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)


@each_index
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *[(name, "d") for name in ("add", "subtract", "multiply", "divide", "maximum", "minimum")],
        *[(name, "D") for name in ("add", "subtract", "multiply", "divide")],
        ("multiply", "F"),
        ("subtract", "l"),
        ("add", "e"),
    ],
)
def test_ufunc_at(device, name, dtype, index):
    expected = entries((4, 3), dtype)
    values = entries(expected[index].shape, dtype)[..., ::-1]
    array, *arguments = mapped(device.upload, [expected, index, values])
    with watch_device() as activity:
        getattr(namespace(array), name).at(array, *arguments)
    assert (activity.syncs, activity.uploads) == (0, 0)
    getattr(np, name).at(expected, index, values)
    tolerance = 0 if name in ("maximum", "minimum") or dtype == "l" else 8 * np.finfo(dtype).eps
    np.testing.assert_allclose(device.download(array), expected, tolerance, 8 * tolerance)


@pytest.mark.parametrize("name", ["maximum", "minimum", "fmax", "fmin"])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_extremes_treat_nan_as_numpy_does(device, name):
    expected = np.array([np.nan, 1.0, 0.5])
    index, values = np.array([0, 1, 1, 2]), np.array([2.0, np.nan, 3.0, 0.1])
    array = device.upload(expected)
    getattr(namespace(array), name).at(array, device.upload(index), device.upload(values))
    getattr(np, name).at(expected, index, values)
    np.testing.assert_array_equal(device.download(array), expected)


def test_a_view_is_updated_in_place_from_its_own_entries(device):
    expected = entries((4, 3), "d")
    array = device.upload(expected)
    namespace(array).multiply.at(array.T[::2], device.upload(np.array([1, 1, 0])), array.T)
    np.multiply.at(expected.T[::2], [1, 1, 0], expected.T.copy())
    np.testing.assert_allclose(device.download(array), expected, rtol=1e-15)


@each_index
def test_the_last_write_wins(device, index):
    expected = np.zeros((4, 3))
    values = entries(expected[index].shape, "d")
    array, *arguments = mapped(device.upload, [expected, index, values])
    with watch_device() as activity:
        counterpart("operator.setitem", operator.setitem)(array, *arguments)
    assert (activity.syncs, activity.uploads) == (0, 0)
    expected[index] = values
    np.testing.assert_array_equal(device.download(array), expected)


MASK = np.array([True, False, True, True])


@pytest.mark.parametrize(
    "index", [*INDICES.values(), MASK, MASK[:, None] & MASK[:3]], ids=[*INDICES, "mask", "masks"]
)
def test_the_adjoint_of_a_read_needs_no_host(device, index):
    expected = entries((4, 3), "F")
    cotangent = entries(expected[index].shape, "D")
    buffer, *arguments = mapped(device.upload, [expected, index, cotangent])
    with watch_device() as activity:
        add_at(buffer, *arguments)
    assert (activity.syncs, activity.uploads) == (0, 0)
    np.add.at(expected, index, cotangent)
    np.testing.assert_allclose(device.download(buffer), expected, rtol=1e-6)


@each_index
def test_the_adjoint_of_a_write_goes_to_the_last_writer(device, index):
    before = entries((4, 3), "D")
    writers = np.arange(before[index].size).reshape(before[index].shape)
    winners = np.full(before.shape, -1)
    winners[index] = writers
    buffer, moved = mapped(device.upload, [before, index])
    with watch_device() as activity:
        cotangent = take_at(buffer, moved)
    assert (activity.syncs, activity.uploads) == (0, 0)
    expected = np.where(winners[index] == writers, before[index], 0)
    np.testing.assert_array_equal(device.download(cotangent), expected)
    np.testing.assert_array_equal(device.download(buffer), np.where(winners < 0, before, 0))


@pytest.mark.parametrize("index", [[2, 2], MASK, (slice(None), MASK[:3]), (MASK, [0, 1, 1])])
def test_host_indices_and_masks_are_brought_over(device, index):
    host = entries((4, 3), "d")
    read = counterpart("operator.getitem", operator.getitem)
    for form in (index, mapped(device.upload, index)):
        np.testing.assert_array_equal(device.download(read(device.upload(host), form)), host[index])


def test_a_mask_of_the_wrong_shape_is_an_index_error(device):
    read = counterpart("operator.getitem", operator.getitem)
    with pytest.raises(IndexError, match="did not match"):
        read(device.upload(np.zeros((4, 3))), (..., device.upload(MASK)))


def test_a_nan_stays_in_its_own_segment(device):
    x = device.upload(np.array([np.nan, 1e20, 1.0, 2.0]))
    sums = namespace(x).add.reduceat(x, [0, 1, 2])
    np.testing.assert_array_equal(device.download(sums), [np.nan, 1e20, 3.0])
