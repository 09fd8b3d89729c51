"""Differentiated values may be printed and saved, but a number read back has no derivative."""

from __future__ import annotations

import io
import numbers
import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import field_of, is_inexact
from s2sad_rules.runtime.memory.comparisons import Suspect, numbers_in
from s2sad_rules.runtime.memory.memory import Args, Memory
from s2sad_rules.runtime.unseen.reach import home_of, is_installed, reachable, walk
from s2sad_rules.table.errors import Refusal, users_place
from s2sad_rules.table.forms import bookkeeping

_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(r"(?<![A-Za-z\d])\d+\.?\d*(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(r"\d{1,3}(?:[,_]\d{3})+(?:\.\d*)?")
_NUDGE, _ROUNDING = 1e-10 / 3, 1e-13  # relative
_ON_HOST = (np.ndarray, np.generic, float, complex)


@bookkeeping
def note_printed(memory: Memory, text: Any, *sources: Any) -> None:
    """Remember the numbers in a text that was made from differentiated values."""
    if not isinstance(text, str | bytes) or not _DIGIT.search(str(text)):
        return
    found = _numbers_in(text)
    if isinstance(text, str):
        found += _numbers_in([re.sub("[,_]", "", n) for n in _GROUPED.findall(text)])
    for number in _numbers_in(sources):  # those of a template are no value's
        if number in found:
            found.remove(number)
    if found and _may_show_tracked(memory, sources):
        memory.leaks.written.update(found)


def _may_show_tracked(memory: Memory, sources: Args) -> bool:
    """The user's `__repr__` may show a global. A package's shows its object, and leads far."""
    has_users_object = False
    for value in walk(*sources, into_code=False):
        if memory.is_tracked(value):
            return True
        has_users_object = has_users_object or not is_installed(home_of(value))
    return has_users_object and any(map(memory.is_tracked, walk(*sources)))


@bookkeeping
def note_numeral(memory: Memory, text: Any, callee: Any, args: Args) -> None:
    """Remember a text that was made from one differentiated float and nothing else but options."""
    others = [at for at, arg in enumerate(args) if type(arg) not in (str, int)]
    if type(text) is not str or len(text) < 2 or len(others) != 1:  # single letters are shared
        return
    before, (value, *after) = args[: others[0]], args[others[0] :]
    if isinstance(value, float) and memory.is_tracked(value):
        memory.leaks.numerals[id(text)] = (text, value, lambda x: callee(*before, x, *after))


@bookkeeping
def value_behind(memory: Memory, text: str) -> tuple[Any, float] | None:
    """The value that this very text shows in full, and what rounding has added to it.

    A round number looks complete in any format, so a neighbour of it must show in full too.
    """
    if id(text) not in memory.leaks.numerals:
        return None
    _, value, show = memory.leaks.numerals[id(text)]
    scale = abs(value) or 1.0
    for number in (value, type(value)(value + _NUDGE * scale)):
        try:
            if not abs(float(show(number)) - number) <= _ROUNDING * scale:
                return None
        except ValueError:
            return None
    return value, float(text) - float(value)


@bookkeeping
def note_saved(memory: Memory, *sources: Any) -> None:
    for value in reachable(*sources, into_code=False):
        if memory.is_tracked(value) and isinstance(value, _ON_HOST):
            memory.leaks.written.update(_magnitudes(value).tolist())


@bookkeeping
def note_programs(memory: Memory, callee: Any) -> None:
    if memory.leaks.written and (
        getattr(callee, "__module__", None) == "subprocess"
        or callee is os.system
        or callee is os.popen
    ):
        memory.leaks.has_run_program = True


@bookkeeping
def has_printed_number(memory: Memory, value: Any) -> bool:
    """Is there text in it with a number that may stem from a differentiated value?"""
    if not memory.leaks.written:
        return False
    found = set(_numbers_in(value))
    return bool((found if memory.leaks.has_run_program else found & memory.leaks.written) - {0})


@bookkeeping
def check_not_parsed_back(memory: Memory, result: Any, args: Args) -> None:
    if not memory.leaks.written:
        return
    if has_printed_number(memory, args) and any(map(_is_fractional, _leaves(result))):
        raise read_back()
    is_loaded = any(map(_is_stored_data, _leaves(args)))
    if 0 in memory.leaks.written and (is_loaded or 0 in _numbers_in(args)):
        _suspect_zeros(memory, result)
    if is_loaded:
        written = list(memory.leaks.written - {0})
        for value in reachable(result, into_code=False):
            is_number = is_inexact(value) and isinstance(value, _ON_HOST)
            if is_number and (
                memory.leaks.has_run_program or np.isin(_magnitudes(value), written).any()
            ):
                raise read_back()


def _suspect_zeros(memory: Memory, result: Any) -> None:
    """Any data may hold a zero, so it takes a gradient of zero too to cast doubt on one."""
    floats = [v for v in reachable(result, into_code=False) if is_inexact(v)]
    if not numbers_in(floats).all() and (place := users_place()):
        memory.comparisons.add(Suspect(place, 0.0, is_tie=True, wording=_ZERO_READ_BACK))
        memory.comparisons.add(Suspect(place, None, is_tie=False, wording=_ZERO_READ_BACK))


_ZERO_READ_BACK = (
    "a zero is read back from text or a file, and may hide the slope of {name}",
    "Pass the value itself, not its text.",
)


@bookkeeping
def read_back() -> Refusal:
    cause = "this number is read back from the text or file of a differentiated value"
    return Refusal(cause, "Pass the value itself, not its text.")


def _magnitudes(value: Any) -> Any:
    return np.abs([value.real, value.imag] if np.iscomplexobj(value) else value).ravel()


def _numbers_in(value: Any) -> list[float]:
    texts = (leaf for leaf in _leaves(value) if isinstance(leaf, str | bytes | bytearray))
    decoded = (text if isinstance(text, str) else text.decode("latin-1") for text in texts)
    return [float(number) for text in decoded for number in _NUMBER.findall(text)]


def _leaves(value: Any, depth: int = 8) -> Iterator[Any]:
    if isinstance(value, np.ndarray) and value.dtype.kind in "SUTO":
        value = value.ravel().tolist()
    if isinstance(value, list | tuple | dict) and depth:
        for item in dict.values(value) if isinstance(value, dict) else value:
            yield from _leaves(item, depth - 1)
    else:
        yield value


def _is_fractional(value: Any) -> bool:
    """Decimals and fractions count too."""
    if field_of(value) is not None:
        return is_inexact(value)
    return isinstance(value, numbers.Number) and not isinstance(value, numbers.Integral)


def _is_stored_data(value: Any) -> bool:
    if isinstance(value, str):
        return os.path.isfile(value)
    return isinstance(value, bytes | bytearray | memoryview | os.PathLike | io.IOBase) or (
        hasattr(type(value), "__getattr__") and hasattr(value, "read")  # a wrapper of a file
    )
