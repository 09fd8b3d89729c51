"""A program as loaded libraries, with the layout of what its two functions take and give."""

from __future__ import annotations

import ctypes
import struct
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from s2sad.native.host.addresses import require_known_layout
from s2sad.native.host.cache import load_libraries
from s2sad.native.host.call_outs import Caller
from s2sad.native.host.compilers import find_toolchain
from s2sad.native.host.pullbacks import Differentiated
from s2sad.native.host.settings import min_size, thread_count
from s2sad.native.host.sweep_text import CSource, c_source
from s2sad.native.host.toolchain import Toolchain
from s2sad.native.host.workspace import Workspace
from s2sad.native.lower.lowering import Lowered
from s2sad.native.lower.program import differentiate
from s2sad.native.scalar import code
from s2sad.native.scalar.abreast import Abreast
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.costs import Costs
from s2sad.native.scalar.plan import Lesson
from s2sad.native.scalar.terms import Term

_NO_MEMORY, _TANGLED, _MET_NAN = -2, -3, -4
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


class Unmasked(Declined):
    """The reverse code has met NaN. From now on it has masks, and it must run again."""


class _Sweep:
    def __init__(self, library: ctypes.CDLL, given: str, found: str) -> None:
        self._function = _SWEEP(("run", library))
        self.address = ctypes.cast(self._function, ctypes.c_void_p).value or 0
        self._given, self._found = struct.Struct(given), struct.Struct(found)
        self._room = ctypes.c_int64 * (len(found) + 1)

    def packed(self, values: Sequence[Any]) -> bytes:
        try:
            return self._given.pack(*values)
        except struct.error as error:
            raise Declined("an integer outgrows 64 bits") from error

    def __call__(self, workspace: Workspace, values: Sequence[Any]) -> tuple[int, tuple[Any, ...]]:
        room = self._room()
        status = self._function(workspace.address, self.packed(values), room)
        return status, self._found.unpack_from(room)


class Compiled:
    def __init__(
        self,
        lowered: Lowered,
        varies: Sequence[bool],
        sizes: Mapping[Term, int],
        lock: threading.Lock,
    ) -> None:
        """Differentiating notes in the forward code what it must save, hence the lock."""
        require_known_layout()
        self.toolchain, self._varies, self._lock = find_toolchain(), varies, lock
        with lock:
            # The pullback of a call-out might raise at NaN.
            has_masks = any(isinstance(s, code.External) for s in code.walk(lowered.body))
            abreast = _chosen_abreast(lowered, sizes, self.toolchain)
            self.program = program = differentiate(lowered, varies, has_masks, abreast)
            sources = [
                c_source(program, self.toolchain, is_reverse) for is_reverse in (False, True)
            ]
        self._checks = sources[0].checks
        self.differentiated = {
            number: Differentiated(lowered.builder.call_outs[number], varying)
            for number, varying in program.varying.items()
        }
        self.idle_sizes: set[int] = set()  # of inputs, at which a call has not been worth it
        self.threads, self._grain = thread_count(), min_size(_GRAIN)
        forward, reverse = self._loaded(sources)
        self._release = _RELEASE(("release", forward))
        self.forward_sweep = _Sweep(forward, lowered.inputs.format, lowered.outputs.format)
        self.reverse_sweep = self._reverse_in(reverse)

    def _loaded(self, sources: list[CSource]) -> list[ctypes.CDLL]:
        toolchain, length = self.toolchain, max(source.length for source in sources)
        is_hasty = length > _LONG and "#define __clang__ " not in toolchain.macros
        effort: tuple[str, ...] = _THOROUGH if length < _SHORT else _HASTY if is_hasty else ()
        effort = _AS_WRITTEN if length > _HUGE else effort
        toolchain = replace(toolchain, command=(*toolchain.command, *effort))
        libraries = load_libraries([source.text for source in sources], toolchain)
        for source, library in zip(sources, libraries, strict=True):
            for name, address in source.addresses.items():
                ctypes.c_void_p.in_dll(library, name).value = address
        return libraries

    def _reverse_in(self, library: ctypes.CDLL) -> _Sweep:
        program = self.program
        seeds = "d" * len(program.seeds) + "q" * (len(program.shadowed) + len(program.lent))
        return _Sweep(library, seeds, "d" * len(program.wanted))

    def _add_masks(self) -> NoReturn:
        with self._lock:
            masked = differentiate(self.program.lowered, self._varies, True, self.program.abreast)
            source = c_source(masked, self.toolchain, is_reverse=True)
        self.reverse_sweep = self._reverse_in(*self._loaded([source]))
        raise Unmasked

    def workspace(self, caller: Caller | None, threads: int) -> Workspace:
        workspace = Workspace(self._release, caller)
        if self.program.lowered.independent:
            workspace.allow(threads, self._grain)
        return workspace

    def forward(
        self, given: Sequence[Any], caller: Caller | None
    ) -> tuple[Workspace, tuple[Any, ...]]:
        workspace = self.workspace(caller, self.threads)
        status, found = self.forward_sweep(workspace, given)
        if status:
            self.check(status)
        return workspace, found

    def check(self, status: int) -> None:
        if status == _MET_NAN:
            self._add_masks()
        if status == _TANGLED:
            self.threads = 1
            raise Tangled
        if status == _NO_MEMORY:
            raise Declined("it needs too much memory")
        if status:
            check = self._checks[status - 1]
            raise (
                Lesson(check.reason, {check.remedy: True})
                if check.remedy
                else Declined(check.reason)
            )

    def reverse(self, workspace: Workspace, given: Sequence[Any]) -> tuple[Any, ...]:
        status, found = self.reverse_sweep(workspace, given)
        if status == _MET_NAN:
            self._add_masks()
        if status:
            raise MemoryError("there is no room for the adjoints of a compiled loop")
        return found


def _chosen_abreast(
    lowered: Lowered, sizes: Mapping[Term, int], toolchain: Toolchain
) -> dict[Term, Abreast]:
    def has_vector_form(call: Term) -> bool:
        symbol = toolchain.vector_function(call.op, len(call.args), toolchain.lanes, 8)
        return symbol is not None or call.op.endswith("fits")

    facts = lowered.builder, lowered.aliasing, lowered.independent
    return Costs(*facts, sizes, toolchain.lanes, has_vector_form).chosen()
