"""Find a C compiler that can build kernels: GCC from version 9 on, Clang, or Zig's."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from s2sad.native.host.c_text import shipped_text
from s2sad.native.host.cache import load_or_build
from s2sad.native.host.toolchain import Toolchain, give_up, output_of

# The text is vectorised already: -O2 doubles the time to compile and gains little.
# Contraction is off because `a*a - b*b` must be zero when `a == b`, as it is in NumPy.
# Only with the "expensive" flag does GCC clear the upper halves of vector registers before a call.
# Without that, each call to code that is built for older processors stalls.
_FLAGS = (
    "-O1", "-fexpensive-optimizations", "-fno-tree-vectorize", "-ffp-contract=off",
    "-fno-math-errno", "-fno-trapping-math", "-fno-strict-aliasing", "-fwrapv", "-fPIC", "-w",
)  # fmt: skip
_TUNINGS = (("-march=native",), ("-mcpu=native",), ())
# It needs what kernels need of the compiler, the assembler, the headers and the linker.
_PROBE = """
#include <setjmp.h>
VECTOR(f64x4, double, 4)
VECTOR(i64x4, long long, 4)
MAX(f64x4, i64x4, larger)
void probe(f64x4 *x, i64x4 *y) { *x = larger(*x, CONVERT(*y, f64x4)); }
"""


def find_toolchain() -> Toolchain:
    chosen = os.environ.get("CC", "").strip()
    found = _toolchain(chosen)
    if found is None:
        cause = f"CC={chosen} is not a working C compiler" if chosen else "found no C compiler"
        remedy = "install s2sad[compiler], GCC 9 or later, or Clang, or name one in CC"
        raise give_up(f"{cause}; {remedy}")
    return found


@functools.cache
def _toolchain(chosen: str) -> Toolchain | None:
    if os.name != "posix":
        return None
    probe = shipped_text("vectors.h") + _PROBE
    for compiler in [chosen] if chosen else _installed():
        for tuning in _TUNINGS:
            try:
                toolchain = _described((*shlex.split(compiler), *_FLAGS, *tuning))
                load_or_build(probe, toolchain)
            except (OSError, ValueError):
                continue
            return toolchain
    return None


def _described(command: tuple[str, ...]) -> Toolchain:
    defined = output_of([*command, "-dM", "-E", "-x", "c", os.devnull])
    macros = "\n".join(sorted(defined.splitlines()))
    return Toolchain(command, macros, _vector_math() if "__x86_64__" in macros else None)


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
