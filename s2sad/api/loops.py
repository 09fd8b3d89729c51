"""A loop over the items of some arguments, written out as plain code that `jit=True` compiles."""

from __future__ import annotations

import dataclasses
import functools
import sys
import zlib
from collections.abc import Sequence
from types import FrameType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from s2sad.driver.entry import Entry
from s2sad.driver.pipeline import Options
from s2sad.driver.versions import entry_version, has_loop
from s2sad_rules.runtime.boundary import reverse
from s2sad_rules.runtime.boundary.calls import Call
from s2sad_rules.runtime.unseen.reach import is_library, reachable
from s2sad_rules.table.errors import keep_source, origins
from s2sad_rules.table.forms import Function, bookkeeping


class Loop(NamedTuple):
    """`function` is called `count` times. An argument that `is_mapped` gives an item to each."""

    function: Function
    args: Sequence[Any]
    is_mapped: tuple[bool, ...]
    count: int  # type: ignore[assignment]

    def listed(self) -> list[Any]:
        """The results, whatever they are."""
        loop = _written(self.is_mapped, None)
        return loop(self.function, self.count, *self.args)  # type: ignore[no-any-return]

    def stacked(self, width: int) -> Any:
        """For results that are one array, or with a `width` a tuple of so many."""
        return _written(self.is_mapped, width)(self.function, self.count, *self.args)

    def compiled(self, width: int, must_be_pure: bool = False) -> Any:
        """`stacked` as one kernel; None if there is none."""
        call = _native_call(
            _written(self.is_mapped, width), [self.function, self.count, *self.args]
        )
        assert call.emitted
        emitted, convention = call.emitted
        is_usable = not has_loop(emitted.__code__) and (convention.is_closed or not must_be_pure)
        return reverse.value_of(call) if is_usable else None


@bookkeeping
def is_inside_derivative() -> bool:
    """Then a derivative may be following this very call. It follows neither kernel nor batch."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename not in origins:
        frame = frame.f_back
    return frame is not None


def reaches_loop(function: Function) -> bool:
    """A kernel is the quicker for code with loops of its own, and a batch for other code."""
    found = [value for value in reachable(function) if type(value) is FunctionType]
    return any(has_loop(f.__code__) for f in found if not is_library(f.__globals__))


@bookkeeping
def with_kernels(call: Call) -> Call:
    """The same forward-mode call with `jit=True`, if its emitted code is plain Python."""
    if not call.emitted or call.emitted[1].takes_memory or is_inside_derivative():
        return call
    function, convention = call.emitted

    def compiled(*args: Any) -> Any:
        return reverse.value_of(_native_call(function, args))

    return dataclasses.replace(call, emitted=(compiled, convention))


def _native_call(function: Any, args: Sequence[Any]) -> Call:
    """A call with `jit=True`, in which nothing varies."""
    options = Options(jit=True, is_single_use=True, is_entry=True, seeded=())
    entry = Entry(function, (), options)
    version, given = entry_version(function, args, {}, (), options)
    emitted = (version.loaded.function_for(function), version.convention)
    return Call(function, list(given), {}, [], entry.place, entry.compiler, emitted)


@bookkeeping
def _written(is_mapped: tuple[bool, ...], width: int | None) -> FunctionType:
    return _loaded(_text(is_mapped, width))


@functools.cache
def _text(is_mapped: tuple[bool, ...], width: int | None) -> str:
    """For example:

    def vmap_loop(function, count, argument_0, argument_1):
        results_0 = []
        for i in range(count):
            result_0 = function(argument_0, argument_1[i])
            results_0.append(result_0)
        stack_0 = np.array(results_0)
        return stack_0
    """
    parameters = [f"argument_{k}" for k in range(len(is_mapped))]
    items = [name + "[i]" * mapped for name, mapped in zip(parameters, is_mapped, strict=True)]
    parts, comma = range(width or 1), "," if width else ""
    stack = "results_{}" if width is None else "np.array(results_{})"
    returned = " ".join(f"stack_{k}{comma}" for k in parts)
    lines = [
        *(f"results_{k} = []" for k in parts),
        "for i in range(count):",
        f"    {' '.join(f'result_{k}{comma}' for k in parts)} = function({', '.join(items)})",
        *(f"    results_{k}.append(result_{k})" for k in parts),
        *(f"stack_{k} = {stack.format(k)}" for k in parts),
        f"return {returned}",
    ]
    header = f"def vmap_loop(function, count, {', '.join(parameters)}):\n"
    return header + "".join(f"    {line}\n" for line in lines)


@functools.cache
def _loaded(text: str) -> FunctionType:
    file = f"<vmap loop {zlib.crc32(text.encode()):08x}>"
    keep_source(file, text)
    scope: dict[str, Any] = {"__name__": "vmap_loop", "np": np}
    exec(compile(text, file, "exec", dont_inherit=True), scope)
    return scope["vmap_loop"]  # type: ignore[no-any-return]
