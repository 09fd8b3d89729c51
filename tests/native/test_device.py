"""Chains on the fake device, which runs the kernels' real text and forbids syncs and uploads."""

import numpy as np
import pytest

from s2sad.testing import fake_device, watch_device
from tests.fake_device.plugin import compile_launched_kernels  # noqa: F401
from tests.native.chains import assert_close, kernel_of, sample, tolerance


@pytest.fixture
def always_compile():
    """Leave the cache where it is: it remembers which texts the slow vendor compilers passed."""


def check_on_device(cp, kernel, *inputs, cotangent=None):
    """Returns what the device did in the forward pass and the pullback."""

    def upload(x):
        return cp.asarray(x) if isinstance(x, np.ndarray) else x

    with np.errstate(all="ignore"):
        expected, expected_pullback = kernel.fallback(*inputs)
    if cotangent is None:
        cotangent = sample(np.shape(expected), expected.dtype, seed=99)
    *on_device, seed = map(upload, (*inputs, cotangent))
    with watch_device() as activity:
        value, pullback = kernel(*on_device)
        gradients = pullback(seed)
    assert kernel.declined is None
    assert (activity.syncs, activity.uploads, len(activity.kernels)) == (0, 0, 2)
    assert (value.dtype, value.shape) == (expected.dtype, expected.shape)
    assert_close(cp.asnumpy(value), expected, tolerance(*inputs))
    wanted = expected_pullback(cotangent)
    for position, found, gradient in zip(kernel.graph.wrt, gradients, wanted, strict=True):
        like = np.asarray(inputs[position])
        assert (found.dtype, found.shape) == (like.dtype, like.shape)
        assert_close(cp.asnumpy(found), gradient, tolerance(*inputs))
    return activity


def complex_broadcast(c, r):
    return np.abs(np.sin(np.conj(c) / r - 1j) - np.imag(c + np.tanh(r / np.conj(c)))) ** 2


@pytest.mark.parametrize(("mode", "dtype"), [("cuda", "c16"), ("hip", "c8")])
def test_complex_broadcasting_is_one_kernel_each_way(mode, dtype):
    c, r = sample((5, 1), dtype, 1, 2), sample((1, 4), np.finfo(dtype).dtype, 0.5, 1)
    with fake_device(mode) as cp, cp.cuda.Device(1):
        check_on_device(cp, kernel_of(complex_broadcast, "sum"), c, r, cotangent=1.0)


def test_a_complex_result_with_a_weak_scalar():
    with fake_device() as cp:
        check_on_device(cp, kernel_of(lambda x, s: np.exp(x * s)), sample(7, "f4"), 0.5 + 2j)


@pytest.mark.parametrize(("reduction", "axis"), [("mean", 0), ("max", 1), ("min", None)])
def test_reductions_masks_and_ties(reduction, axis):
    def masked(x, k):
        return np.where((x > 0) & ~(k == 2), np.sqrt(x) * k, 0.0)

    x = np.array([[4.0, -1, 1, 9], [0, np.nan, 0.25, 2]])
    with fake_device() as cp:
        kernel = kernel_of(masked, reduction, axis, wrt=(0,))
        check_on_device(cp, kernel, x, np.array([3, 2, 6, 1]))


def test_kernels_are_kept_for_each_vendor_and_device():
    kernel = kernel_of(lambda x: x * x)
    for mode in ("cuda", "hip"):
        with fake_device(mode) as cp:
            for device, size in [(0, 3), (1, 3), (1, 5)]:
                with cp.cuda.Device(device):
                    check_on_device(cp, kernel, sample(size))
    assert len(kernel._device_calls) == 4


def test_a_host_array_among_device_arrays_is_cupys_error():
    with fake_device() as cp, pytest.raises(TypeError):
        kernel_of(lambda x, y: x * y)(cp.asarray(sample(3)), sample(3))


def test_a_view_stays_a_view():
    with fake_device() as cp:
        z = cp.asarray(sample(3, complex))
        assert kernel_of(lambda z: np.real(z))(z)[0].data.ptr == z.data.ptr
