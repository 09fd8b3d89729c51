"""Calls that CuPy refuses or answers differently give NumPy's result, or a located refusal."""

import numpy as np
import pytest
import scipy.fft
import scipy.special

import s2sad
from s2sad.testing import DeviceViolation, allow_host, fake_device
from s2sad_rules.arrays.namespaces import namespace
from tests.device.programs import assert_same, check

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

rng = np.random.default_rng(0)
X = rng.standard_normal((3, 4))
Z = X + 1j * rng.standard_normal((3, 4))
GAPS = np.array([[0.0, 1, 2, 3], [-np.inf, 1, 2, 4], [1, np.nan, 0, 3], [1, 2, 3, np.inf]])

CALLS = {
    "fftn": lambda x: np.fft.fftn(x, s=(-1, 6), axes=(0, 1)),
    "rfft2": lambda x: np.fft.rfft2(x, (2, -1)),
    "scipy_fftn": lambda x: scipy.fft.ifftn(x, s=(-1,)),
    "pad": lambda x: np.pad(x, ((1, 2), (0, 1)), constant_values=x.sum()),
    "pad_sides": lambda x: np.pad(x, 1, constant_values=(x[0, 0], 2.0)),
    "einsum": lambda x: np.einsum("ij,kj->ik", x, x, order="F"),
    "astype": lambda x: x.astype(complex, casting="safe"),
    "hazen": lambda x: np.percentile(x, [20, 70], axis=1, method="hazen"),
    "lower": lambda x: np.quantile(x, 0.4, method="lower", keepdims=True),
    "expm1": lambda x: np.expm1(1e-20 * x * (1 + 1j)) * 1e20,
    "var": lambda x: np.var(x * (1 + 2j), axis=0, dtype=float),
    "std": lambda x: (x * (1 + 2j)).std(dtype=float),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_it_has_numpys_derivative(device, call):
    def loss(x):
        return np.sum(np.abs(call(x) + 0.5) ** 3)

    check(device, loss, X, forward=allow_host())


@pytest.mark.parametrize("method", ["linear", "higher", "midpoint", "median_unbiased"])
@pytest.mark.parametrize("levels", [0.5, 1.0, [0.0, 0.3, 0.9]])
def test_quantiles_of_values_that_are_not_finite(device, levels, method):
    gaps = device.upload(GAPS)
    found = device.download(namespace(gaps).quantile(gaps, levels, axis=1, method=method))
    np.testing.assert_allclose(found, np.quantile(GAPS, levels, axis=1, method=method))


def test_a_quantile_has_numpys_dtype(device):
    for values in (X.astype("f"), np.arange(5)):
        there = device.upload(values)
        assert_same(device, namespace(there).quantile(there, 0.3), np.quantile(values, 0.3), 1e-6)


LACKING = [
    lambda x: scipy.fft.dct(x, type=1),
    lambda x: scipy.special.spherical_yn(1, x + 2j),
]


@pytest.mark.parametrize("call", LACKING)
def test_what_cupy_lacks_is_refused(device, call):
    with pytest.raises(s2sad.UnsupportedError, match=r"(?s)CuPy has no.*test_keywords.py:\d+"):
        s2sad.grad(lambda x: np.sum(np.abs(call(x))))(device.upload(X))


def test_the_fake_knows_where_cupy_differs():
    with fake_device() as cupy:
        z, gaps = cupy.asarray(Z), cupy.asarray(GAPS)
        for call in (
            lambda: cupy.fft.fftn(z, s=(-1, 2), axes=(0, 1)),
            lambda: cupy.quantile(gaps, 0.5),
            lambda: z.var(dtype=float),
        ):
            with pytest.raises(DeviceViolation, match="is not NumPy's"):
                call()
        assert cupy.asnumpy(cupy.expm1(cupy.asarray(1e-20 + 0j))) == 0
        assert cupy.from_dlpack(gaps).data.mem.size < gaps.nbytes
