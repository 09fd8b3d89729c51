"""A program as loaded libraries, with the layout of what its two functions take and give."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from s2sad.native.host.cache import load_libraries
from s2sad.native.host.call_outs import Caller
from s2sad.native.host.compilers import find_toolchain
from s2sad.native.host.loop_text import c_source
from s2sad.native.host.pullbacks import Differentiated
from s2sad.native.host.settings import min_size, thread_count
from s2sad.native.host.workspace import Workspace
from s2sad.native.lower.program import Program
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.plan import Lesson

_NO_MEMORY, _TANGLED = -2, -3
_GRAIN = 1 << 16  # light passes, which take about as long as a second thread needs to pay off
# By lines of C: a short kernel compiles quickly whatever the flags, and a long one does not.
_SHORT, _THOROUGH = 200, ("-O2", "-fno-tree-slp-vectorize")
_LONG, _HASTY = 800, ("-fno-ivopts", "-fno-tree-ch")
_HUGE, _AS_WRITTEN = 8000, ("-O0",)  # to optimise so much takes ten times as long
# These hold Python's lock at first, and raise what a signal handler or a call-out has raised.
_SWEEP = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
_RELEASE = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)


class Tangled(Declined):
    """Passes that ran side by side were not independent. From now on they run in order."""


class _Sweep:
    def __init__(self, library: ctypes.CDLL, given: str, found: str) -> None:
        self._function = _SWEEP(("run", library))
        self._given, self._found = struct.Struct(given), struct.Struct(found)
        self._room = ctypes.c_int64 * (len(found) + 1)

    def __call__(self, workspace: Workspace, values: Sequence[Any]) -> tuple[int, tuple[Any, ...]]:
        room = self._room()
        try:
            given = self._given.pack(*values)
        except struct.error as error:
            raise Declined("an integer outgrows 64 bits") from error
        return self._function(workspace.address, given, room), self._found.unpack_from(room)


class Compiled:
    def __init__(self, program: Program) -> None:
        toolchain, lowered = find_toolchain(), program.lowered
        sources = [c_source(program, toolchain, is_reverse) for is_reverse in (False, True)]
        self.program, self._checks = program, sources[0].checks
        self.differentiated = {
            number: Differentiated(lowered.builder.call_outs[number], varying)
            for number, varying in program.varying.items()
        }
        self.idle_sizes: set[int] = set()  # of inputs, at which a call has not been worth it
        self.threads, self._grain = thread_count(), min_size(_GRAIN)
        length = max(source.length for source in sources)
        is_hasty = length > _LONG and "#define __clang__ " not in toolchain.macros
        effort: tuple[str, ...] = _THOROUGH if length < _SHORT else _HASTY if is_hasty else ()
        effort = _AS_WRITTEN if length > _HUGE else effort
        toolchain = replace(toolchain, command=(*toolchain.command, *effort))
        forward, reverse = load_libraries([source.text for source in sources], toolchain)
        self._release = _RELEASE(("release", forward))
        self._forward = _Sweep(forward, lowered.inputs.format, lowered.outputs.format)
        seeds = "d" * len(program.seeds) + "q" * (len(program.shadowed) + len(program.lent))
        self._reverse = _Sweep(reverse, seeds, "d" * len(program.wanted))

    def forward(
        self, given: Sequence[Any], caller: Caller | None
    ) -> tuple[Workspace, tuple[Any, ...]]:
        workspace = Workspace(self._release, caller)
        if self.program.lowered.independent:
            workspace.allow(self.threads, self._grain)
        status, found = self._forward(workspace, given)
        if status == _TANGLED:
            self.threads = 1
            raise Tangled
        if status == _NO_MEMORY:
            raise Declined("it needs too much memory")
        if status:
            check = self._checks[status - 1]
            raise Lesson(check.reason, check.remedy) if check.remedy else Declined(check.reason)
        return workspace, found

    def reverse(self, workspace: Workspace, given: Sequence[Any]) -> tuple[Any, ...]:
        status, found = self._reverse(workspace, given)
        if status:
            raise MemoryError("there is no room for the adjoints of a compiled loop")
        return found
