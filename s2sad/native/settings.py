"""The environment variables that tune kernels."""

from __future__ import annotations

import os

DEFAULT_MIN_SIZE = 4096  # about where a kernel's fixed cost per call pays off


def min_size(default: int = DEFAULT_MIN_SIZE) -> int:
    """A chain over fewer elements than this runs as Python."""
    return _whole_number("S2SAD_JIT_MIN_SIZE", default)


def thread_count() -> int:
    if chosen := _whole_number("S2SAD_NUM_THREADS", 0):
        return chosen
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _whole_number(variable: str, default: int) -> int:
    text = os.environ.get(variable, "").strip()
    if text and not text.isdecimal():
        raise ValueError(f"{variable} must be a whole number, not {text!r}")
    return int(text) if text else default
