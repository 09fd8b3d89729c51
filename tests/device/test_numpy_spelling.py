"""Scatters and linear algebra that CuPy lacks, as NumPy and SciPy spell them, on a device."""

import contextlib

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

FAMILIES = ("scattering", "gathering", "linalg_", "scipy_linalg-", "scipy_linalg_factors")


def is_chosen(name, sample):
    """The gradient of a Python scalar is left out, since it has to come back to the host."""
    is_resident = all(isinstance(sample.args[i], np.ndarray) for i in varied(sample.args))
    return name.startswith(FAMILIES) and not sample.device and is_resident


CHOSEN = {name: sample for name, sample in all_samples().items() if is_chosen(name, sample)}


@pytest.mark.parametrize("sample", CHOSEN.values(), ids=CHOSEN)
def test_value_and_gradient(device, sample):
    args = mapped(device.upload, list(sample.args))
    if sample.rule.endswith((".eig", ".eigvals")) and device.xp.cuda.runtime.is_hip:
        with pytest.raises(NotImplementedError):
            s2sad.vjp(sample.function, *args, argnums=varied(sample.args))
        return
    waits_in_cupy = sample.rule.endswith((".lu_factor", ".lu_solve"))
    with allow_host() if waits_in_cupy else contextlib.nullcontext():
        result, pullback = s2sad.vjp(sample.function, *args, argnums=varied(sample.args))
    cotangent = mapped(device.upload, cotangent_for(sample))
    with watch_device() as activity:
        gradients = pullback(cotangent)
    assert (activity.syncs, activity.uploads) == (0, 0)
    for ours, theirs in zip(leaves(result), leaves(plain_call(sample)[0]), strict=True):
        if is_inexact(theirs):
            assert_close(device.download(ours), theirs, 1e-9, "the result")
    for gradient, expected in zip(gradients, expected_gradients(sample), strict=True):
        assert_close(device.download(gradient), expected, 1e-6, "a gradient")
