"""Refusals, and the way from a line of emitted code back to the user's line."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Iterable, Mapping
from types import FrameType
from typing import NamedTuple

RESTRUCTURE = "Keep differentiated values away from it, or write that step with NumPy operations."


class Place(NamedTuple):
    """A line of the user's source."""

    file: str
    line: int
    function: str

    def __str__(self) -> str:
        text = linecache.getline(self.file, self.line).strip()
        where = f"{self.file}:{self.line}, in {self.function}"
        return f"{where}\n      {text}" if text else where


# For each file of emitted code, where each of its lines came from.
origins: dict[str, Mapping[int, Place]] = {}


class UnsupportedError(Exception):
    """s2sad cannot give the right derivative here, so it gives none."""

    __module__ = "s2sad"


class Refusal(BaseException):
    """A refusal on its way out of the user's code, where `except Exception` must not stop it.

    The entry points turn it into an `UnsupportedError`.
    """

    def __init__(self, cause: str, remedy: str = RESTRUCTURE, place: Place | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.places = [*_running_places(), *([place] if place else [])]

    def as_error(self, fallback: Place) -> UnsupportedError:
        *callers, place = self.places or [fallback]
        lines = [f"cannot differentiate: {self.cause}", f"  at {place}"]
        lines += [f"  called from {caller}" for caller in reversed(callers)]
        return UnsupportedError("\n".join([*lines, self.remedy]))


def place_of(frame: FrameType, line: int) -> Place | None:
    """The user's line behind a line of emitted code; None for any other code."""
    code = frame.f_code
    if code.co_filename in origins:
        place = origins[code.co_filename].get(line)
        return None if place is None or _is_ours(place.file) else place
    if "S2SAD_FORMAT" in frame.f_globals:
        return Place(code.co_filename, line, code.co_name)
    return None


def _is_ours(file: str) -> bool:
    return file.startswith(__file__.removesuffix("errors.py"))


def _running_places() -> Iterable[Place]:
    places = []
    frame: FrameType | None = sys._getframe()
    while frame:
        if place := place_of(frame, frame.f_lineno):
            places.append(place)
        frame = frame.f_back
    return reversed(places)
