"""Each example, run briefly."""

import re

import numpy as np
import pytest
from matplotlib.image import imread

from tests.examples.scripts import run_script
from tests.rules import backends

STEPS = 12
SIZES = {"hologram": 24, "graph_network": 150, "gaussian_process": 80, "interferometry": 24}
SIZES |= {"receptive_field": 16, "torch_layer": 16, "wave_inversion": 24}
SIZES |= {"stiff_kinetics": 16}
ON_DEVICES = ["graph_network", "gaussian_process", "interferometry"]


def run_example(name, folder, *options):
    """Its output and its losses, once it is known that they fell and that a picture was drawn."""
    brief = ("--steps", STEPS, "--size", SIZES[name])
    printed = run_script(f"examples/{name}.py", *brief, *options, cwd=folder).stdout
    losses = [float(loss) for loss in re.findall(r"^step +\d+ +loss (\S+)$", printed, re.M)]
    assert losses[0] - losses[-1] > 0.25 * abs(losses[0])
    picture = folder / "output" / f"{name}.png"
    assert imread(picture)[..., :3].std() > 0.1
    picture.unlink()
    return printed, losses


def assert_same_descent(name, folder, *options):
    _, expected = run_example(name, folder)
    _, losses = run_example(name, folder, *options)
    np.testing.assert_allclose(losses[:5], expected[:5], rtol=1e-3)  # later, rounding may grow


@pytest.mark.parametrize("options", [(), ("--jit",)], ids=["python", "jit"])
def test_hologram_prints_its_pullback_and_descends(tmp_path, options):
    printed, _ = run_example("hologram", tmp_path, *options)
    assert "def mismatch_vjp(" in printed
    assert "def pullback(" in printed


def test_the_wave_inversion_descends(tmp_path):
    run_example("wave_inversion", tmp_path, "--steps", 4)


def test_the_stiff_kinetics_fit_descends(tmp_path):
    run_example("stiff_kinetics", tmp_path, "--steps", 3)


def test_the_cluster_recovers_the_receptive_field(tmp_path):
    printed, _ = run_example("receptive_field", tmp_path, "--steps", 3)
    assert float(re.search(r"within ([\d.]+)%", printed)[1]) < 40


@pytest.mark.parametrize("name", ON_DEVICES)
def test_the_fake_device_descends_as_the_cpu_does(name, tmp_path):
    assert_same_descent(name, tmp_path, "--device", "fake")


@pytest.mark.skipif("gpu" not in backends.DEVICES, reason="needs a GPU")
@pytest.mark.parametrize("name", ON_DEVICES)
def test_a_gpu_descends_as_the_cpu_does(name, tmp_path):
    import cupy

    vendor = "rocm" if cupy.cuda.runtime.is_hip else "cuda"
    assert_same_descent(name, tmp_path, "--device", vendor, "--jit")


@pytest.mark.skipif("gpu" in backends.DEVICES, reason="needs a machine without a GPU")
def test_a_missing_device_is_one_line(tmp_path):
    result = run_script("examples/interferometry.py", "--device", "cuda", status=1, cwd=tmp_path)
    assert len(result.stderr.splitlines()) == 1
    assert "CuPy" in result.stderr
