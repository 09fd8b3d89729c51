"""The benchmarks run, and check what they time. No test here looks at how long anything took."""

import json
import runpy

import numpy as np
import pytest

from tests.examples.scripts import ROOT, run_script


def compare(folder, *args):
    file = folder / "figures.json"
    result = run_script("benchmarks/compare.py", "--seconds", 0, "--json", file, *args)
    return result.stdout, json.loads(file.read_text())


def test_every_engine_is_timed_or_reported_missing(tmp_path):
    printed, figures = compare(tmp_path, "rosenbrock", "--engines", "plain,s2sad,autograd")
    assert all(row["rosenbrock"].keys() == {"first", "median", "peak"} for row in figures.values())
    assert figures.keys() >= {"plain", "s2sad"}
    assert "in plain calls" in printed
    assert ("autograd" in figures) != ("pip install autograd" in printed)


def test_the_device_timing_runs_on_the_fake(tmp_path):
    printed, figures = compare(tmp_path, "cispi", "--device", "fake", "--engines", "s2sad")
    assert figures["s2sad"]["cispi"].keys() == {"first", "median"}
    assert "say nothing about a GPU" in printed


def test_a_wrong_value_or_gradient_is_caught():
    verify = runpy.run_path(ROOT / "benchmarks" / "timing.py")["verify"]
    z = np.array([1 + 2j, 3 - 1j])
    norm = np.linalg.norm(z)
    verify(np.linalg.norm, (z,), norm, z / norm)
    with pytest.raises(ArithmeticError, match="wrong gradient"):
        verify(np.linalg.norm, (z,), norm, np.conj(z) / norm)
    with pytest.raises(ArithmeticError, match="wrong value"):
        verify(np.linalg.norm, (z,), norm + 1, z / norm)


def test_memory_grows_linearly_in_every_form():
    rows = run_script("benchmarks/scaling.py", "-n", 200).stdout.splitlines()[2:]
    growth = {row.split()[0]: float(row.split()[-1].rstrip("x")) for row in rows}
    assert growth.keys() == {"local_buffer", "helper_writes", "object_attribute", "recorded_form"}
    assert max(growth.values()) < 25  # quadratic would be near 100
