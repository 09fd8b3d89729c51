"""Globals that are rebound from outside their module, as in `settings.rate = x`.

Emitted code assumes the kind of each global that no `global` statement names. A module that is
seen to be changed from outside is opened: from then on, its data is read afresh at each use.
"""

from __future__ import annotations

import sys
from types import FrameType, ModuleType
from typing import Any

from s2sad_rules.arrays.namespaces import field_of
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.runtime.unseen.foreign import reaches_tracked
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

opened: dict[int, dict[str, Any]] = {}  # the globals of each open module, by identity
assumed: dict[int, set[str]] = {}  # for each module, the names that some emitted code relies on


def is_open(scope: dict[str, Any], name: str) -> bool:
    return id(scope) in opened and is_data(scope, name)


def is_data(scope: dict[str, Any], name: str) -> bool:
    return name in scope and not callable(scope[name]) and not isinstance(scope[name], ModuleType)


@bookkeeping
def set_global(memory: Memory, module: ModuleType, name: str, value: Any) -> None:
    scope = vars(module)
    if reaches_tracked(memory, value) or _outline(scope.get(name, value)) != _outline(value):
        if name in assumed.get(id(scope), ()) or _runs_written_module():
            cause = f"`{module.__name__}.{name}` is rebound from outside its module during the call"
            raise Refusal(cause, "Rebind it under a `global` statement, or pass it as an argument.")
        opened[id(scope)] = scope
    setattr(module, name, value)


def _outline(value: Any) -> Any:
    if field_of(value) is not None:
        return type(value), field_of(value), getattr(value, "ndim", 0)
    return type(value) if isinstance(value, str) else id(value)


def _runs_written_module() -> bool:
    """Its assumptions were made by another process."""
    frame: FrameType | None = sys._getframe()
    while frame and "S2SAD_FORMAT" not in frame.f_globals:
        frame = frame.f_back
    return frame is not None
