"""Find the C compiler and what it targets, and run it."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from s2sad.native.scalar.chain import Declined

# The text is vectorised already: -O2 doubles the time to compile and gains little.
# Contraction is off because `a*a - b*b` must be zero when `a == b`, as it is in NumPy.
_FLAGS = (
    "-O1", "-fno-tree-vectorize", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math",
    "-fno-strict-aliasing", "-fwrapv", "-fPIC", "-w",
)  # fmt: skip
_TUNINGS = (("-march=native",), ("-mcpu=native",), ())
_X86_ABIS = {16: "b", 32: "d", 64: "e"}  # by register size, in the names of libmvec's functions


@dataclass(frozen=True)
class Toolchain:
    command: tuple[str, ...]
    macros: str  # the predefined ones, which give the compiler's version and the CPU's features
    vector_math: ctypes.CDLL | None

    @property
    def register_bytes(self) -> int:
        if all(f"#define __AVX512{part}__ " in self.macros for part in ("DQ", "BW", "VL")):
            return 64
        return 32 if "#define __AVX2__ " in self.macros else 16

    def has_avx(self, vector_bytes: int) -> bool:
        return self.register_bytes >= max(32, vector_bytes) and vector_bytes in _X86_ABIS

    def vector_function(self, scalar: str, arity: int, lanes: int, itemsize: int) -> str | None:
        """The symbol of libmvec's form of a math function, if it has one."""
        size = lanes * itemsize
        if self.vector_math is None or size not in _X86_ABIS or size > self.register_bytes:
            return None
        symbol = f"_ZGV{_X86_ABIS[size]}N{lanes}{'v' * arity}_{scalar}"
        return symbol if hasattr(self.vector_math, symbol) else None

    def compile(self, source: Path, library: Path) -> None:
        libraries = [] if "-nostdlib" in self.command else ["-lm"]
        _run([*self.command, "-shared", str(source), "-o", str(library), *libraries])


def _run(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise OSError(f"{command[0]} failed: {done.stderr.strip()[:500]}")
    return done.stdout


def find_toolchain() -> Toolchain:
    chosen = os.environ.get("CC", "").strip()
    found = _toolchain(chosen)
    if found is None:
        cause = f"CC={chosen} is not a working C compiler" if chosen else "found no C compiler"
        raise give_up(f"{cause}; install s2sad[compiler], gcc or clang, or name one in CC")
    return found


_warned = False


def give_up(cause: str) -> Declined:
    """Tell the user, once per process, that `jit=True` is not making anything faster."""
    global _warned
    if not _warned:
        _warned = True
        warnings.warn(f"jit=True runs as Python: {cause}", RuntimeWarning, stacklevel=2)
    return Declined(cause)


@functools.cache
def _toolchain(chosen: str) -> Toolchain | None:
    if os.name != "posix":
        return None
    for compiler in [chosen] if chosen else _installed():
        for tuning in _TUNINGS:
            try:
                command = (*shlex.split(compiler), *_FLAGS, *tuning)
                defined = _run([*command, "-dM", "-E", "-x", "c", os.devnull])
            except (OSError, ValueError):
                continue
            macros = "\n".join(sorted(defined.splitlines()))
            return Toolchain(command, macros, _vector_math() if "__x86_64__" in macros else None)
    return None


def _installed() -> Iterator[str]:
    yield from filter(shutil.which, ("cc", "gcc", "clang"))
    if (zig := importlib.util.find_spec("ziglang")) and zig.origin:
        # Zig takes seconds to build a C library to link to, and Python has one loaded already.
        unlinked = ["-nostdlib"] if sys.platform == "linux" else []
        yield shlex.join([str(Path(zig.origin).with_name("zig")), "cc", "-g0", "-s", *unlinked])


def _vector_math() -> ctypes.CDLL | None:
    # Loaded globally, not linked, so that it serves a compiler that has a C library of its own.
    try:
        return ctypes.CDLL("libmvec.so.1", mode=ctypes.RTLD_GLOBAL)
    except OSError:
        return None
