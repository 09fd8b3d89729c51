"""run.py, in a copy and with its subprocesses recorded, so that nothing is installed."""

import importlib.util
import os
import shutil
from pathlib import Path

import pytest

from tests.examples.scripts import ROOT, run_script


@pytest.fixture
def launcher(tmp_path):
    for name in ("run.py", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    spec = importlib.util.spec_from_file_location("launcher", tmp_path / "run.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.installs, module.failing = [], None

    def run(*command, **options):
        if "venv" in command:
            python = Path(command[-1], "Scripts/python.exe" if os.name == "nt" else "bin/python")
            python.parent.mkdir(parents=True)
            python.touch()
        if "pip" in command:
            module.installs.append(command[-1])
        return int(module.failing in command)

    module.run = run
    return module


def test_each_extra_is_installed_once_for_each_pyproject(launcher):
    for command in ("test", "lint", "test", "lint"):
        assert launcher.main([command]) == 0
    assert launcher.installs == [".[test]", ".[lint]"]
    with (launcher.ROOT / "pyproject.toml").open("a") as file:
        file.write("\n")
    launcher.main(["test"])
    assert launcher.installs == [".[test]", ".[lint]", ".[test]"]


def test_a_failed_installation_is_tried_again(launcher):
    launcher.failing = "pip"
    with pytest.raises(SystemExit, match="installation failed"):
        launcher.main(["test"])
    launcher.failing = None
    assert launcher.main(["test"]) == 0
    assert launcher.installs == [".[test]", ".[test]"]


@pytest.mark.parametrize(
    ("command", "step"),
    [("test", "pytest"), ("lint", "check"), ("lint", "format"), ("lint", "mypy")],
)
def test_a_failing_step_fails_the_command(launcher, command, step):
    launcher.failing = step
    assert launcher.main([command]) == 1


def test_both_ends_of_the_versions_run_though_one_fails(launcher):
    launcher.failing = "lowest-direct"
    assert launcher.main(["versions"]) == "The oldest versions failed."
    assert launcher.installs == [".[versions]", ".[test-base]", ".[test-base]"]


@pytest.mark.parametrize(
    ("outputs", "vendor"),
    [
        ({"nvidia-smi": "| Driver Version: 550.54.15   CUDA Version: 12.4 |"}, "cuda12"),
        ({"nvidia-smi": "| Driver Version: 580.65.06   CUDA Version: 13.0 |"}, "cuda13"),
        ({"nvidia-smi": "CUDA Version: 13.0", "nvcc": "release 12.8, V12.8.93"}, "cuda12"),
        ({"nvidia-smi": "NVIDIA-SMI has failed", "rocm-smi": "GPU[0] : Device ID: 0x740f"}, "rocm"),
    ],
)
def test_the_vendor_is_detected(launcher, outputs, vendor):
    launcher.output_of = lambda tool, *args: outputs.get(tool, "")
    assert launcher.detect_vendor() == vendor


def test_without_a_device_nothing_is_installed(launcher):
    launcher.output_of = lambda *command: ""
    with pytest.raises(SystemExit, match="No GPU found"):
        launcher.main(["gpu"])
    assert not launcher.installs


@pytest.mark.parametrize(
    ("args", "advice"),
    [(["tset"], "run.py test"), (["example", "hollogram"], "hologram"), (["gpu", "intel"], "rocm")],
    ids=["command", "example", "vendor"],
)
def test_a_mistyped_name_lists_the_choices(args, advice):
    message = run_script("run.py", *args, status=1).stderr
    assert advice in message
    assert "Traceback" not in message
