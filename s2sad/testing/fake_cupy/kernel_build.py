"""Compile a kernel for the host, once for each text, and call it."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from importlib.machinery import PathFinder
from pathlib import Path

import numpy as np

from s2sad.testing.fake_cupy.kernel_source import KernelRecord, host_source
from s2sad.testing.fake_cupy.memory import address

INCLUDE = Path(__file__).with_name("include")
MAX_RANK = 64  # as in operands.h
# Kernels pun types for their atomics, which the device compilers allow.
FLAGS = ("-std=c++17", "-O1", "-w", "-shared", "-fPIC", "-fno-strict-aliasing")


class CompileException(Exception):
    pass


def cupy_headers() -> Path | None:
    """Real CuPy's include folder, found without importing it and past the fake."""
    spec = PathFinder.find_spec("cupy")
    return Path(spec.origin).parent / "_core" / "include" if spec and spec.origin else None


def cache_folder() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("S2SAD_CACHE_DIR") or user_cache / "s2sad") / "fake-device"


@functools.cache
def build(record: KernelRecord) -> ctypes.CDLL:
    headers = cupy_headers()
    source = host_source(record, "cupy/complex.cuh" if headers else "standard_complex.h")
    command = [*_compiler(), *FLAGS, *(f"-I{folder}" for folder in (INCLUDE, headers) if folder)]
    own_headers = [header.read_text() for header in sorted(INCLUDE.rglob("*.h"))]
    digest = hashlib.sha256(repr([source, command, own_headers]).encode()).hexdigest()
    path = cache_folder() / f"{digest[:32]}.so"
    if not path.exists():
        _compile(command, source, path)
    # PyDLL keeps the interpreter lock, which is what makes the shim's atomics atomic.
    library = ctypes.PyDLL(str(path))
    library._launch.argtypes = [ctypes.c_void_p] * 2
    library._launch.restype = ctypes.c_bool
    return library


def run(library: ctypes.CDLL, arrays: Sequence[np.ndarray], order: np.ndarray) -> bool:
    """The first array stands for the index space. False if the kernel indexed out of bounds."""
    layouts = np.zeros((len(arrays), 3 + 2 * MAX_RANK), np.intp)
    for layout, array in zip(layouts, arrays, strict=True):
        layout[: 3 + array.ndim] = address(array), array.size, array.ndim, *array.shape
        layout[3 + MAX_RANK :][: array.ndim] = array.strides
    order = np.ascontiguousarray(order, np.intp)
    return bool(library._launch(address(layouts), address(order)))


def _compiler() -> list[str]:
    for command in (os.environ.get("CXX"), "g++", "clang++"):
        if command and shutil.which(shlex.split(command)[0]):
            return shlex.split(command)
    raise CompileException(
        "the fake device needs a C++ compiler to run kernels: install g++ or clang++, or set CXX"
    )


def _compile(command: list[str], source: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Built aside and renamed, so that another process never loads half a file.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        Path(folder, "kernel.cpp").write_text(source)
        command = [*command, "kernel.cpp", "-o", path.name]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise CompileException(f"{done.stderr}\nin the kernel\n{source}")
        Path(folder, path.name).replace(path)
