"""Compare `jit=True` with the default through the compiler, and see which kernels ran."""

import contextlib
from unittest import mock

import numpy as np

import s2sad
from s2sad.native.regions.array_kernel import ArrayKernel
from tests.native.chains import assert_close, assert_same_value, sample, tolerance


@contextlib.contextmanager
def kernel_calls():
    """Gives a list that gets, for each call to a kernel, None or why it ran as Python."""
    outcomes, compiled = [], ArrayKernel._compiled

    def watched(kernel, *args):
        found = compiled(kernel, *args)
        outcomes.append(kernel.declined)
        return found

    with mock.patch.object(ArrayKernel, "_compiled", watched):
        yield outcomes


def compare(function, *args, argnums=0, rtol=None):
    """Returns the outcomes of the kernels."""
    expected, expected_pullback = s2sad.vjp(function, *args, argnums=argnums)
    cotangent = sample(np.shape(expected), np.result_type(expected), seed=99)[()]
    with kernel_calls() as outcomes:
        value, pullback = s2sad.vjp(function, *args, argnums=argnums, jit=True)
    rtol = rtol or tolerance(*args)
    assert_same_value(value, expected, rtol)
    for found, wanted in zip(pullback(cotangent), expected_pullback(cotangent), strict=True):
        assert (np.result_type(found), np.shape(found)) == (
            np.result_type(wanted),
            np.shape(wanted),
        )
        assert_close(found, wanted, rtol)
    return outcomes
