"""Run a kernel forward and in reverse for each item of a batch, by batch.c."""

from __future__ import annotations

import array
import ctypes
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from s2sad.native.host.addresses import address_of
from s2sad.native.host.c_text import shipped_text
from s2sad.native.host.cache import load_libraries
from s2sad.native.host.call_outs import Caller
from s2sad.native.host.compiled import Compiled
from s2sad.native.host.launch import Array
from s2sad.native.host.settings import min_size
from s2sad.native.host.toolchain import Toolchain
from s2sad.native.lower.mixed_numbers import INTEGER_TAG
from s2sad.native.lower.outputs import NumberOutput
from s2sad.native.scalar.chain import Declined

_RUN = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
_GRAIN = 1 << 14  # light passes. Items share nothing, so a thread pays sooner than in a loop
_ADDRESS, _NUMBER, _SHADOW = range(3)  # as in batch.c


def run_for_each(
    compiled: Compiled,
    given: Sequence[Any],
    stacks: Mapping[int, Array],
    numbers: Sequence[NumberOutput],
    loss: NumberOutput,
    shadows: Mapping[int, Array],
    count: int,
    caller: Caller | None,
) -> tuple[list[Array], dict[int, Array]]:
    """The `numbers` of all items, and the cotangents of the inputs that are numbers.

    `given` is for the first item. `stacks` and `shadows` have a leading axis, and go by position.
    """
    program, inputs = compiled.program, compiled.program.lowered.inputs
    if program.lent:
        raise Declined("it gives more than real numbers")
    seeds = [float(seed is loss) for seed in program.seeds] + [0] * len(shadows)
    moves, kept = [], []
    for position, stack in stacks.items():
        slot, is_number = inputs.given[position].slot, stack.ndim == 1
        dtype = np.dtype(inputs.format[slot]) if is_number else stack.dtype
        kept.append(dense := np.require(stack, dtype, ["C", "A"]))
        moves += [slot, _NUMBER if is_number else _ADDRESS, *_start_and_step(dense)]
    for slot, shadow in enumerate(shadows.values(), len(given) + len(program.seeds)):
        moves += [slot, _SHADOW, *_start_and_step(shadow)]

    slopes = len(program.lowered.outputs.format)
    found = np.empty((count, slopes + len(program.wanted)))
    threads = 0 if caller or compiled.threads == 1 else compiled.threads
    spaces = [compiled.workspace(caller, threads=1) for _ in range(1 + threads)]
    forward, reverse = compiled.forward_sweep, compiled.reverse_sweep
    head = [forward.address, reverse.address, address_of(found), count, min_size(_GRAIN), threads]
    head += [len(given) + len(seeds), len(given), found.shape[1], slopes, len(moves) // 4, 0, 0, 0]
    batch = array.array("q", head)
    batch.frombytes(forward.packed(given) + reverse.packed(seeds))
    batch.extend([*moves, *[space.address for space in spaces]])
    compiled.check(_driver(compiled.toolchain)(batch.buffer_info()[0]))
    for tags in (found[:, x.slot + 1].view(np.int64) for x in numbers):
        if tags[0] & INTEGER_TAG and (tags & INTEGER_TAG).all():
            raise Declined("it gives integers")
    columns = [found[:, x.slot].astype(x.dtype) for x in numbers]
    return columns, {i: found[:, slot] for slot, i in enumerate(program.wanted, slopes)}


def _start_and_step(stack: Array) -> tuple[int, int]:
    return address_of(stack), stack.nbytes // len(stack)


@functools.cache
def _driver(toolchain: Toolchain) -> Any:
    files = map(shipped_text, ("vectors.h", "runtime.h", "team.h", "batch.c"))
    (library,) = load_libraries(
        ["\n".join(["#define IS_REVERSE 0\n#define LANES 2", *files])], toolchain
    )
    return _RUN(("run_batch", library))
