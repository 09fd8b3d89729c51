"""`scatter` and `gather` in plain calls, on every backend."""

import contextlib

import array_api_strict
import numpy as np
import pytest

from s2sad.testing import watch_device
from s2sad_rules import gather, scatter
from s2sad_rules.arrays.indexing import add_at
from s2sad_rules.arrays.segments import product_of_others
from tests.rules import backends

SECOND = {"device": array_api_strict.Device("device1")}
BACKENDS = {
    "numpy": lambda: contextlib.nullcontext(backends.Backend(np, {}, {})),
    "standard": lambda: contextlib.nullcontext(backends.Backend(array_api_strict, {}, SECOND)),
    **backends.DEVICES,
}
SRC, INDEX = np.array([-2.0, 4.0, -1.0, 0.5]), np.array([0, 2, 0, -2])
INTO = np.array([-1.5, 3.0, 8.0, -7.0])


@pytest.fixture(params=BACKENDS)
def backend(request):
    with BACKENDS[request.param]() as chosen:
        yield chosen


@pytest.mark.parametrize(
    ("op", "alone", "combined"),
    [
        ("add", [-3, 0, 4.5, 0], [-4.5, 3, 12.5, -7]),
        ("sub", [3, 0, -4.5, 0], [1.5, 3, 3.5, -7]),
        ("mul", [2, 1, 2, 1], [-3, 3, 16, -7]),
        ("div", [0.5, 1, 0.5, 1], [-0.75, 3, 4, -7]),
        ("max", [-1, 0, 4, 0], [-1, 3, 8, -7]),
        ("min", [-2, 0, 0.5, 0], [-2, 3, 0.5, -7]),
        ("mean", [-1.5, 0, 2.25, 0], [-3, 3, 10.25, -7]),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_operation(backend, op, alone, combined, dtype):
    src, index, into = map(backend.upload, [SRC.astype(dtype), INDEX, INTO.astype(dtype)])
    with watch_device() as activity:
        found = [scatter(op, src, index, size=4), scatter(op, src, index, into=into), into]
    assert (activity.syncs, activity.uploads) == (0, 0)
    for ours, expected in zip(found, [alone, combined, INTO], strict=True):
        assert ours.device == src.device
        np.testing.assert_array_equal(
            backend.download(ours), np.array(expected, dtype), strict=True
        )


def test_several_axes(backend):
    src = np.random.default_rng(0).standard_normal((2, 30, 7, 3))
    rows, columns = np.arange(30)[:, None] % 4, np.arange(7) % 2
    expected = np.zeros((2, 4, 2, 3))
    np.add.at(expected, (slice(None), rows, columns), src)
    index = (backend.upload(rows), backend.upload(columns))
    found = scatter("add", backend.upload(src), index, axis=1)
    np.testing.assert_allclose(backend.download(found), expected, atol=1e-13)
    gathered = backend.download(gather(found, index, axis=-3))
    np.testing.assert_allclose(gathered, expected[:, rows, columns], atol=1e-13)


def test_integers(backend):
    src = backend.upload(np.array([-3, -4, 2]))
    np.testing.assert_array_equal(backend.download(scatter("max", src, [0, 0, 2])), [-3, 0, 2])
    np.testing.assert_array_equal(backend.download(scatter("mean", src, [0, 0, 2])), [-3.5, 0, 2])


def test_no_members(backend):
    found = scatter("mul", backend.upload(np.zeros((0, 2))), [], size=1)
    np.testing.assert_array_equal(backend.download(found), [[1, 1]])


@pytest.mark.parametrize("count", range(1, 14))
def test_products_of_the_others_at_every_length(backend, count):
    rows, keys = np.arange(count)[:, None] - 2.0, np.arange(count) ** 2 % 3
    expected = [rows[(keys == keys[i]) & (np.arange(count) != i)].prod(0) for i in range(count)]
    found = product_of_others(backend.upload(rows), backend.upload(keys))
    np.testing.assert_array_equal(backend.download(found), expected)


def test_the_adjoint_of_a_read_counts_repeats(backend):
    buffer = backend.upload(np.ones((2, 3), np.float32))
    index = (backend.upload(np.array([1, -1, 0])), 2)
    add_at(buffer, index, backend.upload(np.array([1.0, 2.0, 4.0])))
    add_at(buffer, (0, None, slice(0, 2)), 0.5)
    np.testing.assert_array_equal(backend.download(buffer), [[1.5, 1.5, 5], [1, 1, 4]])


@pytest.mark.parametrize("index", [4, -5])
def test_an_index_out_of_range_raises_on_the_host(index):
    with pytest.raises(IndexError, match=f"index {index} is out of bounds"):
        scatter("add", np.ones((1, 300)), [index], size=4)
    with pytest.raises(IndexError, match=f"index {index} is out of bounds"):
        gather(np.ones((2, 4)), ([0], [index]))


def test_an_index_out_of_range_wraps_on_a_device(device):
    src, index = device.upload(SRC), device.upload(np.array([4, 6, 0, -6]))
    np.testing.assert_array_equal(device.download(scatter("mul", src, index, size=4)), [2, 1, 2, 1])
    np.testing.assert_array_equal(device.download(gather(src, index)), [-2, -1, -2, -1])


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: scatter("sum", SRC, INDEX), ValueError, "op must be one of"),
        (lambda: scatter("add", SRC, INDEX[:3]), ValueError, "does not match"),
        (lambda: scatter("add", SRC, INDEX, size=3, into=INTO), ValueError, "into has shape"),
        (lambda: scatter("add", SRC, INDEX, size=(4, 4)), ValueError, "target axes"),
        (lambda: scatter("add", SRC, SRC), IndexError, "integer array"),
        (lambda: scatter("max", 1j * SRC, INDEX), TypeError, "complex"),
        (lambda: gather(SRC, (INDEX, INDEX)), IndexError, "too many"),
    ],
)
def test_bad_calls(call, error, text):
    with pytest.raises(error, match=text):
        call()
