"""Above a block's size, triangular solves and the Cholesky pullback work block by block."""

import functools
import subprocess
import sys

import array_api_strict
import numpy as np
import pytest
import scipy.linalg

import s2sad
from s2sad_rules.arrays.matrices import substitute
from s2sad_rules.families.numpy.linalg_solves import cholesky_pullback

SIZE = 301
rng = np.random.default_rng(0)
A, STEP, WEIGHTS = rng.standard_normal((3, SIZE, SIZE)) + 1j * rng.standard_normal((3, SIZE, SIZE))
A = A / 80 + np.eye(SIZE)


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("unit", [True, False])
def test_substitution(lower, unit):
    expected = scipy.linalg.solve_triangular(A, STEP.real, lower=lower, unit_diagonal=unit)
    np.testing.assert_allclose(substitute(A, STEP.real, lower, unit), expected, atol=1e-13)


@pytest.mark.parametrize("upper", [True, False])
def test_cholesky_pullback(device, upper):
    ahead, factor, behind = (
        np.linalg.cholesky(A + t * STEP, upper=upper) for t in (1e-7, 0, -1e-7)
    )
    d_a = cholesky_pullback(WEIGHTS, factor, A, upper=upper)
    slope = np.vdot(WEIGHTS, ahead - behind).real / 2e-7
    np.testing.assert_allclose(np.vdot(d_a, STEP).real, slope, rtol=1e-6)
    factorise = functools.partial(np.linalg.cholesky, upper=upper)
    tangent = s2sad.jvp(factorise, (device.upload(A),), (device.upload(STEP),))[1]
    np.testing.assert_allclose(device.download(tangent), (ahead - behind) / 2e-7, atol=1e-6)
    on_device = cholesky_pullback(*map(device.upload, [WEIGHTS, factor, A]), upper=upper)
    np.testing.assert_allclose(device.download(on_device), d_a, atol=1e-12)


@pytest.mark.parametrize("lower", [True, False])
def test_first_and_second_derivatives_through_factor_and_solve(lower):
    def loss(t):
        factor = scipy.linalg.cholesky(A + t * STEP / 80, lower=lower)
        x = scipy.linalg.solve_triangular(factor, WEIGHTS[:, :2], lower=lower)
        return np.sum(np.abs(x) ** 2)

    slope = s2sad.grad(loss)
    np.testing.assert_allclose(slope(0.0), (loss(1e-6) - loss(-1e-6)) / 2e-6, rtol=1e-6)
    curvature = (slope(1e-6) - slope(-1e-6)) / 2e-6
    np.testing.assert_allclose(s2sad.jvp(slope, (0.0,), (1.0,))[1], curvature, rtol=1e-6)
    np.testing.assert_allclose(s2sad.hvp(loss)(0.0, 1.0), curvature, rtol=1e-6)
    np.testing.assert_allclose(s2sad.grad(slope)(0.0), curvature, rtol=1e-6)


def test_the_upper_factor_of_array_api_strict_comes_from_the_lower_triangle():
    def factorise(a):
        return array_api_strict.linalg.cholesky(array_api_strict.asarray(a), upper=True)

    ahead, behind = (np.from_dlpack(factorise(A + t * STEP)) for t in (1e-7, -1e-7))
    weights, a = map(array_api_strict.asarray, [WEIGHTS, A])
    d_a = np.from_dlpack(cholesky_pullback(weights, factorise(A), a, upper=True))
    slope = np.vdot(WEIGHTS, ahead - behind).real / 2e-7
    np.testing.assert_allclose(np.vdot(d_a, STEP).real, slope, rtol=1e-6)


def test_numpys_rule_needs_no_scipy():
    script = """if True:
        import sys, numpy as np
        sys.modules["scipy"] = None
        from s2sad_rules.families.numpy.linalg_solves import cholesky_pullback
        print(np.trace(cholesky_pullback(np.eye(300), np.eye(300), np.eye(300))))
    """
    found = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert found.stdout == "150.0\n", found.stderr
