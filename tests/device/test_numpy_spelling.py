"""Calls that CuPy lacks, as NumPy and SciPy spell them, on a device."""

import contextlib
import dataclasses

import numpy as np
import pytest

import s2sad
from s2sad.testing import allow_host, watch_device
from tests.rules.harness import all_samples
from tests.rules.reference import (
    assert_close,
    cotangent_for,
    expected_gradients,
    is_inexact,
    leaves,
    mapped,
    plain_call,
    varied,
)

COMPLETE = ("scattering", "gathering", "linalg_", "scipy_linalg-", "scipy_linalg_factors")
PARTIAL = (
    "averages", "diagonals", "editing", "emath", "joining", "norms", "polynomials", "products",
    "scipy_bessel", "scipy_integrate", "scipy_linalg_banded", "scipy_linalg_functions",
    "scipy_special", "sorting", "ufunc_methods", "vectors",
)  # fmt: skip
WAITING_IN_CUPY = ("scipy.linalg.lu", "scipy.linalg.lu_factor", "scipy.linalg.lu_solve")
# Some matrices have no derivative, so the device is asked once, when the pullback is done.
ASKING = ("eig", "eigh", "eigvals", "lstsq", "lu", "lu_factor", "lu_solve", "pinv", "qr", "svd")


def is_resident(sample):
    """The gradient of a Python scalar is left out, since it has to come back to the host."""
    return all(isinstance(sample.args[i], np.ndarray) for i in varied(sample.args))


def one_for_each_other_rule():
    covered = {s.rule for name, s in all_samples().items() if s.device or name.startswith(COMPLETE)}
    return {
        sample.rule: sample
        for name, sample in reversed(all_samples().items())
        if name.partition("-")[0] in PARTIAL and sample.rule not in covered and is_resident(sample)
    }


CHOSEN = {
    name: sample
    for name, sample in all_samples().items()
    if name.startswith(COMPLETE) and not sample.device and is_resident(sample)
}
OTHERS = one_for_each_other_rule()


def check(device, sample, forward):
    function = dataclasses.replace(device, packages={}).translated(sample.function)
    args = mapped(device.upload, list(sample.args))
    with forward:
        result, pullback = s2sad.vjp(function, *args, argnums=varied(sample.args))
    cotangent = mapped(device.upload, cotangent_for(sample))
    with watch_device() as activity:
        gradients = pullback(cotangent)
    assert activity.syncs <= (sample.rule.rpartition(".")[2] in ASKING)
    assert activity.uploads == 0
    for ours, theirs in zip(leaves(result), leaves(plain_call(sample)[0]), strict=True):
        if is_inexact(theirs):
            assert_close(device.download(ours), theirs, 1e-9, "the result")
    for gradient, expected in zip(gradients, expected_gradients(sample), strict=True):
        assert_close(device.download(gradient), expected, 1e-6, "a gradient")


@pytest.mark.parametrize("sample", CHOSEN.values(), ids=CHOSEN)
def test_scatters_and_linear_algebra(device, sample):
    if sample.rule.endswith((".eig", ".eigvals")) and device.xp.cuda.runtime.is_hip:
        with pytest.raises(s2sad.UnsupportedError, match="CuPy has no"):
            check(device, sample, contextlib.nullcontext())
    else:
        waits = sample.rule in WAITING_IN_CUPY
        check(device, sample, allow_host() if waits else contextlib.nullcontext())


@pytest.mark.parametrize("sample", OTHERS.values(), ids=OTHERS)
def test_another_rule_is_right_or_refused(any_device, sample):
    try:
        check(any_device, sample, allow_host())
    except s2sad.UnsupportedError as refusal:
        assert "CuPy has no" in str(refusal)
