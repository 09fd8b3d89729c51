"""Calls that run unseen. Nothing differentiated may reach them, and their writes are logged."""

from __future__ import annotations

import io
import re
from typing import Any

import numpy as np

from s2sad_rules.errors import RESTRUCTURE, Refusal
from s2sad_rules.forms import bookkeeping
from s2sad_rules.namespaces import Array, is_array, is_inexact
from s2sad_rules.runtime.layout import overlaps_itself
from s2sad_rules.runtime.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.reach import reachable

_NUMBER = re.compile(r"\d+\.?\d*(?:[eE][-+]?\d+)?")


def call_foreign(
    memory: Memory, callee: Any, args: Args, kwargs: Kwargs, cause: str | None = None
) -> Any:
    within_reach = reachable(callee, args, kwargs)
    if any_tracked(memory, within_reach):
        cause = cause or f"{describe(callee)} has no derivative rule and no Python source"
        raise Refusal(f"{cause}, and a differentiated value reaches it", RESTRUCTURE)
    return call_unseen(memory, callee, args, kwargs, within_reach)


def call_unseen(
    memory: Memory, callee: Any, args: Args, kwargs: Kwargs, within_reach: list[Any]
) -> Any:
    """Run a call that only constants reach. A pullback may still need their old contents."""
    snapshots = [(array, array.copy()) for array in writable_arrays(within_reach)]
    try:
        result = callee(*args, **kwargs)
    finally:
        for array, before in snapshots:
            if not has_same_bytes(array, before):
                memory.writes.append([array, ..., before])
                memory.record(memory.undo)
    check_not_parsed_back(memory, result, args)
    return result


@bookkeeping
def any_tracked(memory: Memory, values: list[Any]) -> bool:
    return any(map(memory.is_tracked, values))


@bookkeeping
def describe(callee: Any) -> str:
    name = getattr(callee, "__qualname__", None) or getattr(callee, "__name__", None)
    if not isinstance(name, str):
        return f"this {type(callee).__name__} object"
    module = getattr(callee, "__module__", None)
    return f"`{module}.{name}`" if module not in (None, "builtins", "__main__") else f"`{name}`"


@bookkeeping
def writable_arrays(values: list[Any]) -> list[Array]:
    return [
        value
        for value in values
        if (isinstance(value, np.ndarray) or (is_array(value) and hasattr(value, "flags")))
        and getattr(value.flags, "writeable", True)
        and not value.dtype.hasobject
        and not overlaps_itself(value)
    ]


@bookkeeping
def has_same_bytes(array: Array, before: Array) -> bool:
    """Asking a device would wait for it, so its arrays count as changed."""
    if not isinstance(array, np.ndarray):
        return False
    return array.shape != before.shape or array.tobytes() == before.tobytes()


@bookkeeping
def note_printed(memory: Memory, text: Any, *sources: Any) -> None:
    """Remember the numbers in a text that was made from differentiated values."""
    if isinstance(text, str) and any_tracked(memory, reachable(*sources)):
        memory.printed.update(map(float, _NUMBER.findall(text)))


@bookkeeping
def check_not_parsed_back(memory: Memory, result: Any, args: Args) -> None:
    if not memory.printed or not _holds_text(args):
        return
    for value in reachable(result):
        if is_inexact(value) and isinstance(value, np.ndarray | np.generic | float | complex):
            parts = np.abs([np.real(value), np.imag(value)])
            if np.isin(parts[parts != 0], list(memory.printed)).any():
                cause = "this number is read back from the text of a differentiated value"
                raise Refusal(cause, "Pass the value itself, not its text.")


def _holds_text(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_text, value))
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "SU"
    return isinstance(value, str | bytes | io.IOBase) or hasattr(value, "__fspath__")
