"""Allocations and pointers, and the check that accesses from different streams are ordered."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from s2sad.testing.fake_cupy import state
from s2sad.testing.fake_cupy.streams import Clock, Device, current_device, get_current_stream

POOL_GRANULE = 512  # CuPy's pool rounds sizes up, so an allocation is larger than its array


class Memory:
    def __init__(self, size: int) -> None:
        self.size = -(-size // POOL_GRANULE) * POOL_GRANULE
        self.device_id = current_device()
        self._bytes = np.full(self.size, 0xFF, np.uint8)  # NaN in every floating type
        self.ptr = address(self._bytes) if size else 0
        self._write: Clock = {}
        self._reads: Clock = {}

    @property
    def device(self) -> Device:
        return Device(self.device_id)


class BorrowedMemory(Memory):
    """Part of another allocation, with a start and a size that need not cover what is used."""

    def __init__(self, lender: Memory, ptr: int, size: int) -> None:
        self.ptr, self.size, self.device_id = ptr, size, lender.device_id
        self._bytes, self._write, self._reads = lender._bytes, lender._write, lender._reads


class MemoryPointer:
    def __init__(self, mem: Memory, offset: int) -> None:
        self.mem = mem
        self.ptr = mem.ptr + offset
        self.device_id = mem.device_id

    @property
    def device(self) -> Device:
        return self.mem.device

    def __add__(self, offset: int) -> MemoryPointer:
        return MemoryPointer(self.mem, self.ptr - self.mem.ptr + int(offset))

    __radd__ = __add__

    def __sub__(self, offset: int) -> MemoryPointer:
        return self + -offset

    def __int__(self) -> int:
        return self.ptr


def address(host: np.ndarray) -> int:
    return int(host.__array_interface__["data"][0])


def alloc(size: int) -> MemoryPointer:
    return MemoryPointer(Memory(size), 0)


def enqueue(name: str, reads: Sequence[Memory], writes: Sequence[Memory]) -> None:
    """Put an operation on the current stream, which must follow every conflicting access."""
    stream = get_current_stream()
    queue = stream.queue()
    conflicts = [memory._write for memory in (*reads, *writes)]
    conflicts += [memory._reads for memory in writes]
    for accesses in conflicts:
        for other, tick in list(accesses.items()):
            if not queue.follows(other, tick):
                state.violate(f"{name} on {stream} races with another stream: no event orders them")
    tick = queue.advance()
    for memory in reads:
        memory._reads[queue] = tick
    for memory in writes:
        memory._write.clear()  # in place, since a borrower shares both
        memory._reads.clear()
        memory._write[queue] = tick
    for activity in state.watchers:
        activity.log.append(state.Operation(name, current_device(), stream))
