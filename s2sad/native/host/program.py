"""Compile passes, find room for their buffers, and write the plan that driver.c follows."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from s2sad.native.arrays.access import Access, Buffer
from s2sad.native.arrays.passes import Pass, scheduled
from s2sad.native.host.addresses import DATA, ITEMS, require_known_layout
from s2sad.native.host.c_text import Body, c_source, shipped_text
from s2sad.native.host.cache import load_libraries
from s2sad.native.host.compilers import find_toolchain
from s2sad.native.host.settings import thread_count
from s2sad.native.host.tiling import MOST_AXES, Tiling, tiling_of
from s2sad.native.host.toolchain import Toolchain
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.symbols import part_dtype
from s2sad.native.scalar.terms import cast, is_library_call

# As in driver.c:
_MOST_LOOKUPS = 4
_ALIGNMENT = 64
_ACTIONS = ["read", "store", "sum", "max", "min"]


class Home(NamedTuple):
    """Where a buffer is: in which of the arrays given to `run`, and how far into it."""

    array: int
    start: int = 0


class PassProgram:
    """`run(arrays)` says whether every check held.

    The first `arenas` arrays are plain bytes. The last of those comes from `new_arena`, and takes
    the buffers that `homes` lacks, which are added to it.
    """

    def __init__(
        self, passes: list[Pass], homes: dict[Buffer, Home], arenas: int, widest: int
    ) -> None:
        passes, toolchain = scheduled(passes), find_toolchain()
        bodies = tuple(_body(each, widest) for each in passes)
        driver, functions = _built(bodies, toolchain)
        self._homes, self._arena, self.arena_bytes = homes, arenas - 1, 0
        self._numbers: dict[Buffer, int] = {}
        self._started: set[Buffer] = set()
        words = []
        for each, body, function in zip(passes, bodies, functions, strict=True):
            words += [function, *self._pass(each, toolchain.register_bytes // body.widest)]
        places = [word for buffer in self._numbers for word in homes[buffer]]
        words = [ITEMS, DATA, arenas, len(self._numbers), len(passes), *places, *words]
        size = self.arena_bytes and self.arena_bytes + _ALIGNMENT
        allocate = functools.partial(np.empty, size, np.dtype(np.uint8))
        self.new_arena = allocate if size else itertools.repeat(allocate()).__next__
        plan = (ctypes.c_longlong * len(words))(*words)
        self.run: Callable[[tuple[Any, ...]], int] = functools.partial(driver, ctypes.byref(plan))

    def _number(self, buffer: Buffer) -> int:
        if buffer not in self._homes:
            self._homes[buffer] = Home(self._arena, self.arena_bytes)
            self.arena_bytes += _aligned(buffer.nbytes)
        return self._numbers.setdefault(buffer, len(self._numbers))

    def _pass(self, each: Pass, lanes: int) -> list[int]:
        threads = thread_count()
        tiling = tiling_of(each, lanes, threads)
        operands = [(each.sources[load.value[0]], load.value[1], "read") for load in each.loads]
        operands += [(s.target, i, s.combine) for s in each.sinks for i in range(len(s.parts))]
        targets = {s.target.buffer: s.combine for s in each.sinks if s.combine != "store"}
        words = [lanes, len(tiling.axes), tiling.row, tiling.column, tiling.split, tiling.parts]
        words += [tiling.waves, threads, len(operands), len(targets)]
        words += _padded([axis.extent for axis in tiling.axes], MOST_AXES)
        words += _padded([axis.block for axis in tiling.axes], MOST_AXES)
        for access, part, action in operands:
            words += self._operand(access, part, action, tiling)
        for buffer, action in targets.items():
            words += self._target(buffer, action, tiling)
        return words

    def _operand(self, access: Access, part: int, action: str, tiling: Tiling) -> list[int]:
        if len(access.lookups) > _MOST_LOOKUPS:
            raise Declined("an index has too many arrays")
        size, strides = part_dtype(access.buffer.dtype).itemsize, access.buffer.strides or ()
        lookups = []
        for move, times, extent in access.lookups:
            scale = move.step * strides[move.axis] if move else 0
            lookups += [*self._place(times, 0, tiling), scale, extent]
        words = [*self._place(access, part * size, tiling), size, _ACTIONS.index(action)]
        words += [not part and tiling.looks_ahead(access), len(access.lookups)]
        return words + _padded(lookups, _MOST_LOOKUPS * (MOST_AXES + 4))

    def _place(self, access: Access, shift: int, tiling: Tiling) -> list[int]:
        start = access.byte_start(access.buffer.strides or ()) + shift
        strides = _padded([axis.strides[access] for axis in tiling.axes], MOST_AXES)
        return [self._number(access.buffer), start, *strides]

    def _target(self, buffer: Buffer, action: str, tiling: Tiling) -> list[int]:
        size, is_new = part_dtype(buffer.dtype).itemsize, buffer not in self._started
        self._started.add(buffer)
        copies = spacing = 0
        if buffer in tiling.copied:
            spacing = _aligned(buffer.nbytes)
            copies = self._number(Buffer((tiling.parts - 1, spacing), np.dtype(np.uint8)))
        details = [buffer.nbytes // size, _ACTIONS.index(action), is_new, copies, spacing]
        return [self._number(buffer), size, *details]


def _padded(words: list[int], length: int) -> list[int]:
    return words + [0] * (length - len(words))


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT


def _body(each: Pass, widest: int) -> Body:
    results = tuple(
        (cast(part, part_dtype(sink.target.buffer.dtype)), sink.combine)
        for sink in each.sinks
        for part in sink.parts
    )
    # Math functions keep one width throughout, or a maximum might not be found again.
    if not any(map(is_library_call, each.terms)):
        computed = [term for term in each.terms if term.op not in ("load", "constant")]
        widths = (arg.dtype.itemsize for t in computed if t.op != "cast" for arg in (t, *t.args))
        widest = max([4, *widths, *(term.dtype.itemsize for term, how in results if how != "sum")])
    return Body(tuple(each.loads), results, widest)


def _built(bodies: tuple[Body, ...], toolchain: Toolchain) -> tuple[Any, Sequence[Any]]:
    """The driver's entry, and the address of each body."""
    text, names = c_source(bodies, toolchain)
    register = f"#define REGISTER {toolchain.register_bytes}"
    driver_text = "\n".join([register, shipped_text("team.h"), shipped_text("driver.c")])
    library, driver = load_libraries([text, driver_text], toolchain)
    addresses = [ctypes.cast(library[name], ctypes.c_void_p).value for name in names]
    return _entry(driver), addresses


def _entry(driver: ctypes.CDLL) -> Any:
    require_known_layout()
    run = driver.run
    run.argtypes = [ctypes.c_void_p, ctypes.py_object]
    return run
