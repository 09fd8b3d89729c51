"""A program as a loaded library, with the layout of what its two functions take and give."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from typing import Any

from s2sad.native.cache import load_library
from s2sad.native.chain import Declined
from s2sad.native.nests.c_text import c_source
from s2sad.native.nests.program import Program
from s2sad.native.nests.workspace import Workspace
from s2sad.native.toolchain import find_toolchain

_NO_MEMORY = -2
# These hold Python's lock at first, and raise what a signal handler has raised meanwhile.
_SWEEP = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
_RELEASE = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)


class _Sweep:
    def __init__(self, library: ctypes.CDLL, name: str, given: str, found: str) -> None:
        self._function = _SWEEP((name, library))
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
    def __init__(self, program: Program, given: str) -> None:
        toolchain = find_toolchain()
        self.program = program
        text, self._reasons = c_source(program, toolchain)
        library = load_library(text, toolchain)
        self._release = _RELEASE(("release", library))
        self._forward = _Sweep(library, "forward", given, program.lowered.outputs.format)
        seeds = "d" * len(program.seeds) + "q" * (len(program.shadowed) + len(program.lent))
        self._reverse = _Sweep(library, "reverse", seeds, "d" * len(program.wanted))

    def forward(self, given: Sequence[Any]) -> tuple[Workspace, tuple[Any, ...]]:
        workspace = Workspace(self._release)
        status, found = self._forward(workspace, given)
        if status:
            is_full = status == _NO_MEMORY
            raise Declined("it needs too much memory" if is_full else self._reasons[status - 1])
        return workspace, found

    def reverse(self, workspace: Workspace, given: Sequence[Any]) -> tuple[Any, ...]:
        status, found = self._reverse(workspace, given)
        if status:
            raise MemoryError("there is no room for the adjoints of a compiled loop")
        return found
