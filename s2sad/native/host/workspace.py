"""The memory that a kernel keeps between its forward and its reverse code."""

from __future__ import annotations

import ctypes
import functools
import os
import struct
from collections.abc import Callable

from s2sad.native.host.call_outs import Caller
from s2sad.native.lower.blas import find_blas
from s2sad.native.lower.exchange import EXCHANGE

_SIZE = 8192  # runtime.h checks that its structure fits
_CALLER = EXCHANGE  # the word that follows the exchange
_SHARING = slice(_CALLER + 1, _CALLER + 3)
_HEAD = struct.Struct(f"{8 * _SHARING.stop}xPPPPPPPPPPqq")
_HELD, _WORK = _HEAD.size // 8, _HEAD.size // 8 + 1
_MOST_IDLE = 4
_LITTLE, _MOST_IDLE_BYTES = 2**20, 2**30

Release = Callable[[int], None]


class _Memory:
    def __init__(self, release: Release) -> None:
        self.block = (ctypes.c_int64 * (_SIZE // 8))()
        self.address, self.release = ctypes.addressof(self.block), release
        _HEAD.pack_into(self.block, 0, *_settings())

    def __del__(self) -> None:
        self.release(self.address)


# Fresh pages cost more than most kernels take to run, so a few workspaces are kept for later.
_idle: list[_Memory] = []


class Workspace:
    """It is free for another call once nothing refers to it."""

    def __init__(self, release: Release, caller: Caller | None) -> None:
        try:
            self._memory = _idle.pop()
        except IndexError:
            self._memory = _Memory(release)
        self.address, self._caller = self._memory.address, caller
        if caller:
            caller.exchange = self._memory.block
            caller.exchange[_CALLER] = id(caller)

    def allow(self, threads: int, grain: int) -> None:
        self._memory.block[_SHARING] = [threads, grain]

    @property
    def work(self) -> int:
        """About how many passes of a loop the forward code ran."""
        return int(self._memory.block[_WORK])

    def __del__(self, idle: list[_Memory] = _idle) -> None:
        if len(idle) < _MOST_IDLE and (
            self._memory.block[_HELD] < _LITTLE
            or sum([memory.block[_HELD] for memory in [*idle, self._memory]]) <= _MOST_IDLE_BYTES
        ):
            idle.append(self._memory)


@functools.cache
def _settings() -> tuple[int, ...]:
    """The functions that a kernel calls, and the most memory that it may hold."""
    names = ["PyEval_SaveThread", "PyEval_RestoreThread", "PyErr_CheckSignals"]
    names += ["PyObject_CallFunction", "Py_DecRef"]
    functions = [ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p) for name in names]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (*(function.value or 0 for function in functions), *find_blas(), physical // 2)
