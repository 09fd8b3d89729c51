"""Decorators that turn a program of one vector into a test of it, in both emitted forms."""

import numpy as np
import pytest

import s2sad
from tests.support import recorded

POINT = np.array([0.7, -1.3, 2.1, 0.4])
_FORMS = pytest.mark.parametrize("form", [lambda f: f, recorded], ids=["explicit", "recorded"])


def differences(program, point, step=1e-6):
    nudges = step * np.eye(len(point))
    return np.array([program(point + d) - program(point - d) for d in nudges]) / (2 * step)


def check(program, form=lambda f: f):
    value, gradient = s2sad.value_and_grad(form(program))(POINT.copy())
    np.testing.assert_allclose(value, program(POINT.copy()), rtol=1e-12)
    np.testing.assert_allclose(gradient, differences(program, POINT), rtol=1e-6, atol=1e-7)
    assert gradient.any()


def differentiates(program):
    """The value is the plain call's, and the gradient agrees with differences."""

    @_FORMS
    def test(form):
        check(program, form)

    return test


def explicit(program):
    """It differentiates, with no step that is looked up at run time."""

    def test():
        check(program)
        assert "memory.step" not in s2sad.source(program, POINT)

    return test


def refuses(program):
    """The plain call works, and the refusal points into the program's file."""

    @_FORMS
    def test(form):
        program(POINT.copy())
        with pytest.raises(s2sad.UnsupportedError) as refusal:
            s2sad.grad(form(program))(POINT.copy() + 0.125)
        assert program.__code__.co_filename in str(refusal.value)

    return test
