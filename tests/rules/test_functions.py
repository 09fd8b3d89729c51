"""`cis`, `cispi` and `abs2` in plain calls."""

import array_api_strict
import mpmath as mp
import numpy as np
import pytest

from s2sad.testing import fake_device
from s2sad_rules import abs2, cis, cispi

ANGLES = np.array([-2.7, 0.0, 0.3, 0.8, 41.2])
DEFINITIONS = {
    cis: lambda x: np.exp(1j * x),
    cispi: lambda x: np.exp(1j * np.pi * x),
    abs2: lambda x: np.abs(x) ** 2,
}


@pytest.mark.parametrize("function", DEFINITIONS)
def test_values_on_every_array_library(function):
    expected = DEFINITIONS[function](ANGLES)
    np.testing.assert_allclose(function(ANGLES), expected, rtol=1e-13)
    standard = function(array_api_strict.asarray(ANGLES))
    np.testing.assert_allclose(np.from_dlpack(standard), expected, rtol=1e-13)
    with fake_device() as cupy:
        on_device = function(cupy.asarray(ANGLES))
        assert isinstance(on_device, cupy.ndarray)
        np.testing.assert_allclose(cupy.asnumpy(on_device), expected, rtol=1e-13)


def test_single_precision_stays_single():
    x = ANGLES.astype(np.float32)
    assert cis(x).dtype == cispi(x).dtype == np.complex64
    assert abs2(x).dtype == abs2(cis(x)).dtype == np.float32


def test_python_numbers_give_python_numbers():
    results = [cis(0), cispi(1.5), abs2(3 - 4j), abs2(-1.5)]
    assert results == [1, -1j, 25, 2.25]
    assert list(map(type, results)) == [complex, complex, float, float]


@pytest.mark.parametrize("offset", [0, -1024, 2**50])
def test_cispi_is_exact_at_half_integers(offset):
    np.testing.assert_array_equal(cispi(offset + np.arange(-4, 4) / 2), [1, 1j, -1, -1j] * 2)


@pytest.mark.parametrize("x", [1e-20, 0.5 + 1e-12, 1 - 1e-12, 1e12 + 0.3])
def test_each_part_of_cispi_keeps_its_relative_accuracy(x):
    found = cispi(x)
    expected = [float(mp.cospi(x)), float(mp.sinpi(x))]
    assert [found.real, found.imag] == pytest.approx(expected, rel=1e-15, abs=0)


@pytest.mark.parametrize("function", [cis, cispi])
def test_a_complex_angle_is_an_error(function):
    with pytest.raises(TypeError, match="real angles"):
        function(np.array([1j]))
