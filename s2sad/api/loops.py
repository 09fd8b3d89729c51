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

# Losses of the last stack of results, whose gradient in item i is that of...
SUM = "np.sum({})"  # ... the result of item i
DIAGONAL = "np.trace({}.reshape(count, -1))"  # ... entry i of the result of item i

_LEADING = 2  # the parameters before the arguments


class Loop(NamedTuple):
    """`function` is called `count` times. An argument that `is_mapped` gives an item to each."""

    function: Function
    args: Sequence[Any]
    is_mapped: tuple[bool, ...]
    count: int  # type: ignore[assignment]

    def listed(self) -> list[Any]:
        """The results, whatever they are."""
        loop = _written(self.is_mapped, None, None)
        return loop(self.function, self.count, *self.args)  # type: ignore[no-any-return]

    def stacked(self, width: int) -> Any:
        """For results that are one array, or with a `width` a tuple of so many."""
        return _written(self.is_mapped, width, None)(self.function, self.count, *self.args)

    def compiled(self, width: int, must_be_pure: bool = False) -> Any:
        """`stacked` as one kernel; None if there is none."""
        call = self._call(width, None, [], must_be_pure)
        return call and reverse.value_of(call)

    def gradients(self, width: int, loss: str, chosen: Sequence[int]) -> tuple[Any, Any] | None:
        """The results and each item's own gradients, from one kernel; None if there is none."""
        args, is_mapped = list(self.args), list(self.is_mapped)
        for position in chosen:
            if not is_mapped[position]:
                args[position] = np.repeat(np.asarray(args[position])[None], self.count, axis=0)
                is_mapped[position] = True
        loop = self._replace(args=args, is_mapped=tuple(is_mapped))
        if call := loop._call(width, loss, [_LEADING + i for i in chosen], must_be_pure=True):
            (_, results), gradients = reverse.value_and_gradients(call, has_aux=True)
            return results, gradients
        return None

    def _call(self, width: int, loss: str | None, slots: Any, must_be_pure: bool) -> Call | None:
        loop = _written(self.is_mapped, width, loss)
        call = _native_call(loop, [self.function, self.count, *self.args], slots)
        assert call.emitted
        emitted, convention = call.emitted
        is_usable = not has_loop(emitted.__code__) and (convention.is_closed or not must_be_pure)
        return call if is_usable else None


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


def _native_call(function: Any, args: Sequence[Any], slots: Any = ()) -> Call:
    """A call with `jit=True`. With `slots`, the result is a loss and something else."""
    options = Options(jit=True, is_single_use=True, is_entry=True, seeded=(0,) if slots else ())
    entry = Entry(function, tuple(slots), options)
    version, given = entry_version(function, args, {}, slots, options)
    emitted = (version.loaded.function_for(function), version.convention)
    return Call(function, list(given), {}, list(slots), entry.place, entry.compiler, emitted)


@bookkeeping
def _written(is_mapped: tuple[bool, ...], width: int | None, loss: str | None) -> FunctionType:
    return _loaded(_text(is_mapped, width, loss))


@functools.cache
def _text(is_mapped: tuple[bool, ...], width: int | None, loss: str | None) -> str:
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
    if loss:
        returned = f"{loss.format(f'stack_{parts[-1]}')}, ({returned})"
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
