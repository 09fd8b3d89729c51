"""The compiler and the cache on disk."""

import dataclasses
import os
import shlex
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

from s2sad.native.host import cache, compilers, program, toolchain
from tests.native.chains import check, kernel_of, sample

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def kernels(monkeypatch, tmp_path, always_compile):
    """An empty cache, in a process that has loaded nothing and warned of nothing."""
    compilers.find_toolchain()  # its probe is not to count among the entries
    monkeypatch.setenv("S2SAD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_loaded", {})
    monkeypatch.setattr(toolchain, "_warned", False)
    return tmp_path / "cache" / "kernels"


def run_kernel(compiled=True):
    cache._loaded.clear()
    check(kernel_of(lambda x: np.tanh(x), "sum"), sample(21), compiled=compiled)


def compiler_script(path, action):
    """A compiler that does `action` first whenever it is asked to build."""
    real = shlex.join(compilers.find_toolchain().command)
    path.write_text(f'#!/bin/sh\ncase "$*" in *-shared*) {action};; esac\nexec {real} "$@"\n')
    path.chmod(0o700)
    return str(path)


def test_an_entry_is_private_and_built_once_for_each_compiler(kernels, monkeypatch, tmp_path):
    run_kernel()
    log = tmp_path / "log"
    monkeypatch.setenv("CC", compiler_script(tmp_path / "cc", f"echo built >> {log}"))
    run_kernel()
    run_kernel()
    assert log.read_text() == "built\n" * 3  # the probe, the driver and the bodies
    assert len(list(kernels.glob("*.so"))) == 5
    assert not any(path.stat().st_mode & 0o077 for path in [kernels, *kernels.iterdir()])


@pytest.mark.parametrize("length", [0, 5000])
def test_a_damaged_entry_is_rebuilt(kernels, length):
    run_kernel()
    entry = min(kernels.glob("*.so"))
    start = entry.read_bytes()[:length]
    entry.unlink()  # this process has the file mapped
    entry.write_bytes(start)
    run_kernel()
    assert entry.stat().st_size > length and cache._is_whole(entry)


def test_xdg_cache_home_is_the_second_choice(monkeypatch, tmp_path):
    monkeypatch.delenv("S2SAD_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    run_kernel()
    assert len(list(tmp_path.glob("s2sad/kernels/*.so"))) == 2


def test_a_cache_that_cannot_be_made_is_done_without(kernels):
    kernels.parent.write_text("a file")
    run_kernel()


def test_a_cache_that_others_can_write_is_not_used(kernels):
    kernels.mkdir(parents=True)
    kernels.chmod(0o777)
    run_kernel()
    assert not list(kernels.iterdir())


def test_processes_can_fill_the_cache_at_once(kernels):
    code = "from tests.native.test_building import run_kernel; run_kernel()"
    runs = [subprocess.Popen([sys.executable, "-c", code], cwd=ROOT) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert sorted(path.suffix for path in kernels.iterdir()) == [".c"] * 3 + [".so"] * 3


@pytest.mark.parametrize("broken", [False, True])
def test_without_a_working_compiler_it_warns_once_and_runs_python(monkeypatch, tmp_path, broken):
    path = tmp_path / "cc"
    monkeypatch.setenv("CC", compiler_script(path, "exit 1") if broken else os.fspath(path))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run_kernel(compiled=False)
        run_kernel(compiled=False)
    (warning,) = caught
    assert "jit=True runs as Python" in str(warning.message) and str(path) in str(warning.message)


@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_narrow_registers_and_scalar_math(monkeypatch, kernels, dtype):
    plain = dataclasses.replace(compilers.find_toolchain(), macros="", vector_math=None)
    monkeypatch.setattr(program, "find_toolchain", lambda: plain)
    kernel = kernel_of(lambda x, y: np.abs(np.sqrt(np.exp(x)) * np.floor(y)), "sum")
    check(kernel, sample(21, dtype), sample(21, "f4"))
    assert ["_ZGV" in source.read_text() for source in kernels.glob("*.c")] == [False, False]


def test_a_compiler_that_is_too_old_gives_way_to_the_next(monkeypatch, tmp_path):
    (folder := tmp_path / "bin").mkdir()
    compiler_script(folder / "cc", "exit 1")
    compiler_script(folder / "gcc", "true")
    monkeypatch.setattr(compilers, "_installed", lambda: map(str, sorted(folder.iterdir())))
    monkeypatch.setattr(compilers, "_toolchain", compilers._toolchain.__wrapped__)
    monkeypatch.delenv("CC", raising=False)
    assert compilers.find_toolchain().command[0] == str(folder / "gcc")


def test_ziglang_is_the_compiler_where_there_is_no_other(monkeypatch, tmp_path):
    real = shlex.join(compilers.find_toolchain().command)
    (package := tmp_path / "ziglang").mkdir()
    (package / "__init__.py").touch()
    script = f'#!/bin/sh\nshift\nPATH={shlex.quote(os.environ["PATH"])} exec {real} "$@"\n'
    (package / "zig").write_text(script)
    (package / "zig").chmod(0o700)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(package))
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr(compilers, "_toolchain", compilers._toolchain.__wrapped__)
    run_kernel()
    assert compilers.find_toolchain().command[:2] == (str(package / "zig"), "cc")
