"""With `jit=True`, an elementwise chain on a device is one kernel forward and one backward."""

import numpy as np
import pytest

from tests.device.programs import check

REAL = np.array([[0.3], [-1.2], [0.8]])
COMPLEX = np.array([0.5 + 1j, -0.2j])


def mixed(r, z, scale):
    return np.sum(np.abs(np.exp(1j * scale * r) * np.conj(z) + 0.5) ** 2)


def assert_one_kernel_each(device, passes):
    for activity in passes:
        assert (activity.syncs, activity.uploads) == (0, 0)
        if device.xp.__spec__.origin is None:  # only the fake counts its kernels
            assert len(activity.kernels) == 1


@pytest.mark.parametrize(
    ("real", "complex_", "tolerance"), [("f8", "c16", 1e-12), ("f4", "c8", 1e-5)]
)
def test_real_and_complex_operands_that_broadcast(device, real, complex_, tolerance):
    args = REAL.astype(real), COMPLEX.astype(complex_), 0.7
    passes = check(device, mixed, *args, argnums=(0, 1), tolerance=tolerance, jit=True)
    assert_one_kernel_each(device, passes)


def test_however_the_library_is_named(device):
    cp = device.xp

    def by_name(r, z, scale):
        return cp.sum(cp.abs(cp.exp(1j * scale * r) * cp.conj(z) + 0.5) ** 2)

    def looked_up(r, z, scale):
        xp = cp.get_array_module(r)
        return xp.sum(xp.abs(xp.exp(1j * scale * r) * xp.conj(z) + 0.5) ** 2)

    for loss in (by_name, looked_up):
        passes = check(device, loss, REAL, COMPLEX, 0.7, model=mixed, argnums=(0, 1), jit=True)
        assert_one_kernel_each(device, passes)
