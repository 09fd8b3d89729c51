"""`array.shape = ...`, which changes an array that pullbacks may have saved."""

from __future__ import annotations

import sys
from types import FrameType, SimpleNamespace
from typing import Any

from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.runtime.unseen.reach import named_globals, walk
from s2sad_rules.table.errors import Refusal, place_of
from s2sad_rules.table.forms import bookkeeping


class _Shape:
    """An array's shape, in the form in which the log of writes swaps an array's contents."""

    flags = SimpleNamespace(writeable=True)

    @bookkeeping
    def __init__(self, array: Any) -> None:
        self.array = array

    def __getitem__(self, index: Any) -> Any:
        return self.array.shape

    def __setitem__(self, index: Any, shape: Any) -> None:
        self.array.shape = shape


def set_shape(memory: Memory, array: Any, shape: Any) -> None:
    if _is_assumed_fixed(memory, array):
        cause = "assigning to `.shape` changes an array that other code still refers to"
        raise Refusal(cause, "Use `reshape`, which gives a new array.")
    before = array.shape

    def pullback() -> None:
        memory.forget_shape(array)
        memory.undo()

    memory.forget_shape(array)
    array.shape = shape
    if not memory.is_forward:
        memory.writes.append([_Shape(array), ..., before])
        memory.record(pullback)


@bookkeeping
def _is_assumed_fixed(memory: Memory, array: Any) -> bool:
    """Explicit code is written for the ranks that it sees. So is the end of the call."""
    roots: list[Any] = [memory.roots]
    frame: FrameType | None = sys._getframe()
    while frame:
        if place_of(frame, frame.f_lineno) and "_recorded" not in frame.f_code.co_qualname:
            roots += [*frame.f_locals.values(), *named_globals(frame.f_code, frame.f_globals)]
        frame = frame.f_back
    return any(value is array for value in walk(*roots))
