"""A solver's derivative against differences of the plain call, or of a formula for its answer."""

import warnings

import numpy as np
import pytest

import s2sad


def weighted(*parts):
    """A sum in which every entry has its own weight."""
    flat = np.concatenate([np.ravel(part) for part in parts])
    k = np.arange(1.0, len(flat) + 1)
    return np.sum(np.cos(k * k) * flat.real + np.sin(k) * flat.imag)


def differences(f, x, step=1e-4):
    def along(unit):
        near, far = (f(x + h * unit) - f(x - h * unit) for h in (step, 2 * step))
        return (8 * near - far) / (12 * step)

    return np.array([along(unit) for unit in np.eye(len(x))])


def check(f, x, formula=None, rtol=1e-6, second=False):
    """The value is the plain call's to the last bit, both modes are right, and nothing warns."""
    x, truth = np.array(x, float), formula or f
    direction, exact = np.cos(np.arange(len(x)) + 0.5), differences(truth, x)
    allowed = rtol * np.linalg.norm(exact)
    assert allowed > 0
    with warnings.catch_warnings():
        warnings.simplefilter("error", s2sad.GradientWarning)
        value, gradient = s2sad.value_and_grad(f)(x)
        assert value == f(x)
        np.testing.assert_allclose(gradient, exact, rtol=0, atol=allowed)
        slope = s2sad.jvp(f, (x,), (direction,))[1]
        assert slope == pytest.approx(exact @ direction, abs=allowed)
        if second:
            ahead, behind = (s2sad.grad(truth)(x + h * direction) for h in (1e-4, -1e-4))
            bend = (ahead - behind) / 2e-4
            found = s2sad.hvp(f)(x, direction)
            np.testing.assert_allclose(found, bend, atol=100 * rtol * np.linalg.norm(bend))


def warns(match):
    return pytest.warns(s2sad.GradientWarning, match=rf"(?s){match}.*test_\w+\.py:\d+")
