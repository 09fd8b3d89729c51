"""A module that `s2sad transform` wrote for NumPy arguments serves a device too."""

import runpy
import subprocess
import sys

import numpy as np
import pytest

from s2sad.testing import allow_host
from tests.device.programs import assert_same

SOURCE = """
import numpy as np

def stiffness(x, a, buckets):
    totals, latest = np.ones(2), np.zeros(2)
    np.multiply.at(totals, buckets, x)
    latest[buckets] = x
    factor = np.linalg.cholesky(a + np.eye(2), upper=True)
    return np.sum(factor @ (totals * latest * np.linspace(1.0, 2.0, 2))) * x[0]
"""
ARGS = np.linspace(0.5, 1.5, 12), np.array([[2.0, 0.3], [0.3, 1.0]]), np.arange(12) % 2


@pytest.fixture(
    scope="module", params=[[], ["--args", "np.ones(3), np.eye(2), np.arange(3)"]], ids=len
)
def module(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    (folder / "device_model.py").write_text(SOURCE)
    command = ["transform", "device_model.py:stiffness", "--wrt", "x,a", "-o", "derived.py"]
    subprocess.run(
        [sys.executable, "-m", "s2sad", *command, *request.param], cwd=folder, check=True
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return runpy.run_path(str(folder / "derived.py"))


def test_it_gives_numpys_gradient(device, module):
    gradient = module["stiffness_value_and_grad"]
    with allow_host():  # it reads `x[0]` as it is written
        found = gradient(*map(device.upload, ARGS))
    assert_same(device, found, gradient(*ARGS))
