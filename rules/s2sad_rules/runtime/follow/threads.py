"""Only the calling thread is followed, so no differentiated value may be handed to another."""

from __future__ import annotations

import itertools
import sys
import threading
from types import FrameType, FunctionType
from typing import Any

from s2sad_rules.runtime.follow.python_calls import call_function
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import any_tracked, plainly, reaches_tracked
from s2sad_rules.runtime.unseen.reach import is_installed, named_globals, package_of, walk
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

# Through their methods, threads meet.
PACKAGES = frozenset(["threading", "queue", "_queue", "concurrent", "multiprocessing"])
_NEARBY = 5000  # how many objects are looked at from each thread, nearest first
_STARTS = ("start", "submit", "map", "starmap", "imap", "apply", "apply_async", "map_async")


def call_meeting(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """A method of a queue, thread or the like. The one compiled queue only moves references."""
    if _hands_over(memory, callee, args, kwargs):
        _refuse_at_the_end(memory)
    elif isinstance(callee, FunctionType):
        return call_function(memory, callee, args, kwargs)
    return plainly(callee, args, kwargs)


@bookkeeping
def _hands_over(memory: Memory, method: Any, args: Args, kwargs: Kwargs) -> bool:
    """Can a thread that shares the receiver get at a differentiated value?"""
    if not args or method.__name__ == "__init__":
        return False
    is_given = reaches_tracked(memory, args, kwargs)
    if is_given and method.__name__ in _STARTS:
        return True
    for thread, frame in sys._current_frames().items():
        if thread != threading.get_ident():
            nearby = list(itertools.islice(walk(*_variables(frame)), _NEARBY))
            is_shared = any(value is args[0] for value in nearby)
            if is_shared and (is_given or any_tracked(memory, nearby)):
                return True
    return False


@bookkeeping
def _refuse_at_the_end(memory: Memory) -> None:
    """To stop now would leave the other thread waiting for ever."""
    cause = "a differentiated value is handed to another thread or process"
    remedy = "Do that work in the calling thread, or take a gradient in each thread."
    memory.failure = memory.failure or Refusal(cause, remedy)


def _variables(frame: FrameType | None) -> list[Any]:
    """Those of the user's frames, and of the innermost others, where a pool's worker waits."""
    found: list[Any] = []
    for depth in itertools.count():
        if frame is None:
            break
        scope = frame.f_globals
        is_ours = package_of(scope).startswith("s2sad")  # it may be making this check too
        if not is_ours and (depth < 4 or not is_installed(scope)) and frame.f_locals is not scope:
            found += [*frame.f_locals.values(), *named_globals(frame.f_code, scope)]
        frame = frame.f_back
    return found
