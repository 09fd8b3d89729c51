"""A C compiler: what it targets, and how it is run."""

from __future__ import annotations

import ctypes
import subprocess
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from s2sad.native.scalar.chain import Declined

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

    @property
    def lanes(self) -> int:
        """How many doubles a register holds."""
        return self.register_bytes // 8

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
        output_of([*self.command, "-shared", str(source), "-o", str(library), *libraries])


def output_of(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise OSError(f"{command[0]} failed: {done.stderr.strip()[:500]}")
    return done.stdout


_warned = False


def give_up(cause: str) -> Declined:
    """Tell the user, once per process, that `jit=True` is not making anything faster."""
    global _warned
    if not _warned:
        _warned = True
        warnings.warn(f"jit=True runs as Python: {cause}", RuntimeWarning, stacklevel=2)
    return Declined(cause)
