"""The environment variables that tune kernels, and the setting of NumPy's that rules them out."""

from __future__ import annotations

import os
import warnings
from typing import Any

import numpy as np


def min_size(default: int) -> int:
    """The size from which on an array kernel, or one more thread, pays for itself."""
    return _whole_number("S2SAD_JIT_MIN_SIZE", default)


def thread_count() -> int:
    if chosen := _whole_number("S2SAD_NUM_THREADS", 0):
        return chosen
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


# NumPy puts a new object here at each change. It is private, but `geterr` takes ten times as long.
_ERROR_STATE = getattr(getattr(np, "_core").umath, "_extobj_contextvar", None)  # noqa: B009
_known: tuple[Any, Any, bool] = (None, None, False)  # that state, the filters, and the answer
FLOATING_ERRORS_RAISE = "`np.errstate` or a warning filter makes floating-point errors raise"


def raises_floating_errors() -> bool:
    """Would a floating-point error do more than warn? A kernel cannot tell where NumPy has one."""
    global _known
    state, known = _ERROR_STATE.get() if _ERROR_STATE else object(), _known
    if state is not known[0] or warnings.filters != known[1]:
        filters, actions = list(warnings.filters), set(np.geterr().values())
        raises = not actions <= {"ignore", "warn"} or ("warn" in actions and _warnings_raise())
        _known = known = state, filters, raises
    return known[2]


def _warnings_raise() -> bool:
    for action, message, category, module, line in warnings.filters:
        may_decide = action == "error" or not (message or module or line)
        if may_decide and issubclass(RuntimeWarning, category):
            return action == "error"
    return False


def _whole_number(variable: str, default: int) -> int:
    text = os.environ.get(variable, "").strip()
    if text and not text.isdecimal():
        raise ValueError(f"{variable} must be a whole number, not {text!r}")
    return int(text) if text else default
