"""Refusals and warnings, and the way from a line of emitted code back to the user's line."""

from __future__ import annotations

import ast
import contextlib
import linecache
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, FrameType, FunctionType, ModuleType, TracebackType
from typing import Any, NamedTuple

from s2sad_rules.table.forms import bookkeeping
from s2sad_rules.table.naming import describe, is_installed_file, ways_out

RESTRUCTURE = "Keep differentiated values away from it, or write that step with NumPy operations."

CONTINUES = "__s2sad_origins__"  # the attribute that marks a continuation
HOME = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")  # of this package


class Place(NamedTuple):
    """A line of the user's source."""

    file: str
    line: int
    function: str
    caller: Place | None = None  # where it was called from, if that call was inlined

    def with_callers(self) -> list[Place]:
        """This place, and then each that it was inlined into."""
        return [self, *(self.caller.with_callers() if self.caller else ())]

    def __str__(self) -> str:
        text = linecache.getline(self.file, self.line).strip()
        where = f"{self.file}:{self.line}, in {self.function}"
        return f"{where}\n      {text}" if text else where


def start_of(code: CodeType) -> Place:
    """The line that defines a function."""
    return Place(code.co_filename, code.co_firstlineno, code.co_name)


def keep_source(file: str, text: str) -> None:
    """Let tracebacks, pdb and `inspect` find generated code. With no time on it, it stays."""
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)


# For each file of emitted code, where each of its lines came from.
origins: dict[str, Mapping[int, Place]] = {}


class UnsupportedError(Exception):
    """s2sad cannot give the right derivative here, so it gives none."""

    __module__ = "s2sad"


class GradientWarning(UserWarning):
    """The derivative is that of the code that ran, but probably not the one that was meant."""

    __module__ = "s2sad"


class Refusal(BaseException):
    """A refusal on its way out of the user's code, where `except Exception` must not stop it.

    The entry points turn it into an `UnsupportedError`.
    """

    def __init__(self, cause: str, remedy: str = RESTRUCTURE, place: Place | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.places = [*_running_places(), *(place.with_callers()[::-1] if place else [])]
        self.entered = _entered_from_users_line()

    def as_error(self, fallback: Place) -> UnsupportedError:
        """It leads with the user's own line, since a library's is not theirs to change."""
        places, cause, remedy = self.places or [fallback], self.cause, self.remedy
        own = [count for count, at in enumerate(places, 1) if not is_installed_file(at.file)]
        *callers, place = places[: max(own, default=len(places))]
        inside = places[len(callers) + 1 :]
        entered = _defined_at(inside[0]) if inside and self.entered is None else self.entered
        if inside and entered is not None:
            cause, remedy = f"within {describe(entered)}, {cause}", ways_out(entered)
        lines = [f"cannot differentiate: {cause}", f"  at {place}"]
        lines += [f"  called from {caller}" for caller in reversed(callers)]
        lines += [f"  through {step}" for step in inside]
        return UnsupportedError("\n".join([*lines, remedy]))


def _entered_from_users_line() -> Any:
    """What the innermost line of the user's own has handed to `Memory.call`."""
    frame: FrameType | None = sys._getframe()
    callee = None
    while frame:
        place = place_of(frame, frame.f_lineno)
        if place:
            callee = None if is_installed_file(place.file) else callee
            if not all(is_installed_file(at.file) for at in place.with_callers()):
                break
        if frame.f_code.co_qualname == "Memory.call":
            outer = frame.f_locals["callee"]
            is_syntax = getattr(outer, "__module__", None) in ("builtins", "_operator")
            callee = callee if is_syntax and callee is not None else outer
        frame = frame.f_back
    return callee


def _defined_at(place: Place) -> Any:
    """The function around a line, for one that emitted code calls directly or has inlined."""
    for module in list(sys.modules.values()):
        names = vars(module) if type(module) is ModuleType else {}
        if names.get("__file__") == place.file:
            classes = [vars(value) for value in names.values() if issubclass(type(value), type)]
            for scope in [names, *classes]:
                if type(found := scope.get(place.function)) is FunctionType and any(
                    line == place.line for *_, line in found.__code__.co_lines()
                ):
                    return found
    return None


@contextlib.contextmanager
def own_work() -> Iterator[None]:
    """A block that the plain call does not run, so no handler of the user's is meant for it."""
    try:
        yield
    except Exception as error:
        mark_as_own(error)
        raise


@bookkeeping
def mark_as_own(error: Exception) -> None:
    vars(error)["_s2sad_own"] = True


@bookkeeping
def is_own_failure(error: Exception) -> bool:
    """Would the plain call not have raised it? A derivative takes more frames and memory too."""
    if isinstance(error, RecursionError | MemoryError | GradientWarning):
        return True
    return "_s2sad_own" in vars(error)


def place_of(frame: FrameType, line: int) -> Place | None:
    """The user's line behind a line of emitted code; None for any other code."""
    code = frame.f_code
    if code.co_filename in origins:
        place = origins[code.co_filename].get(line)
        return None if place is None or _is_ours(place.file) else place
    if "S2SAD_FORMAT" in frame.f_globals:
        return Place(code.co_filename, line, code.co_name)
    return None


@bookkeeping
def current_place(depth: int = sys.maxsize) -> Place | None:
    """The user's line that is running now, if it is within this many frames."""
    frame: FrameType | None = sys._getframe(1)
    while frame and depth:
        is_emitted = frame.f_code.co_filename in origins or "S2SAD_FORMAT" in frame.f_globals
        if is_emitted and (place := place_of(frame, frame.f_lineno)):  # a line is slow to find
            return place
        frame, depth = frame.f_back, depth - 1
    return None


@bookkeeping
def users_place() -> Place | None:
    """The innermost running line that is in no installed package, else the innermost."""
    places = list(_running_places())
    own = [place for place in places if not is_installed_file(place.file)]
    return (own or places)[-1] if places else None


# Which warnings were shown, so that an optimiser's loop gets each of them once.
_shown: dict[Any, Any] = {}


@bookkeeping
def warn_of_gradient(cause: str, remedy: str, place: Place | None = None) -> None:
    """Issue a `GradientWarning` at `place`, by default the user's line that is running."""
    place = place or current_place() or Place("<unknown>", 0, "<unknown>")
    text = f"{cause}\n  at {place}\n{remedy}"
    warnings.warn_explicit(text, GradientWarning, place.file, place.line, registry=_shown)


def _is_ours(file: str) -> bool:
    return file.startswith(HOME)


def _running_places() -> Iterable[Place]:
    """A function that has handed on to its continuation is at no line of its own."""
    places, has_handed_on = [], False
    frame: FrameType | None = sys._getframe()
    while frame:
        if place := place_of(frame, frame.f_lineno):
            places += [] if has_handed_on else place.with_callers()
            has_handed_on = False
        elif places and frame.f_code.co_qualname == "Memory.call":
            callee = frame.f_locals["callee"]
            has_handed_on = type(callee) is FunctionType and CONTINUES in vars(callee)
        frame = frame.f_back
    return reversed(places)


@bookkeeping
def show_user_lines(error: BaseException) -> None:
    """After each frame of emitted code in a traceback, add one for the user's line behind it."""
    entry = error.__traceback__
    while entry:
        place = place_of(entry.tb_frame, entry.tb_lineno)
        following = entry.tb_next
        is_shown = following is not None and "<shown>" in following.tb_frame.f_globals
        if place and place.file != entry.tb_frame.f_code.co_filename and not is_shown:
            for one in place.with_callers():
                inner, entry.tb_next = entry.tb_next, _traceback_at(one)
                entry.tb_next.tb_next = inner
        entry = following


def _traceback_at(place: Place) -> TracebackType:
    """Only running code gets a frame, so start code that claims to be that line."""
    text = linecache.getline(place.file, place.line).rstrip().encode()
    # A paused generator's frame has no link to its caller's, which would make a cycle.
    module = ast.parse("def shown(): yield")
    for node in ast.walk(module.body[0]):
        vars(node).update(lineno=place.line, end_lineno=place.line)
        vars(node).update(col_offset=len(text) - len(text.lstrip()), end_col_offset=len(text))
    code = compile(module, place.file, "exec").co_consts[0].replace(co_name=place.function)
    scope: dict[str, Any] = {}
    paused = scope["<shown>"] = FunctionType(code, scope)()
    next(paused)
    return TracebackType(None, paused.gi_frame, paused.gi_frame.f_lasti, place.line)
