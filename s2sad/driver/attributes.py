"""Guess which attributes of its arguments a function reads. A wrong guess costs only time."""

from __future__ import annotations

import inspect
from types import FunctionType
from typing import Any

from s2sad.analysis.signatures import is_plain_class
from s2sad_rules.runtime.unseen.reach import is_general_library
from s2sad_rules.runtime.unseen.state import names_in

# Code that names one of these may read any attribute.
_READS_ALL = frozenset(["copy", "replace", "asdict", "astuple", "vars", "__dict__", "getattr"])


def attributes_named(function: FunctionType, classes: tuple[type, ...]) -> frozenset[str]:
    """Those in its code, and in the methods and helpers that it names. Empty if any may be read."""
    owners = [cls for cls in classes if cls is not object and is_plain_class(cls)]
    has_callable = any(map(_is_callable, classes))
    if not owners or has_callable or function.__closure__:
        return frozenset()
    special = {name for cls in owners for name in dir(cls) if name.startswith("__")} - {"__init__"}
    names: set[str] = set()
    waiting = [function, *_functions(owners, {}, special)]
    for one in waiting:
        found = names_in(one.__code__) - names
        names |= found
        waiting += _functions(owners, one.__globals__, found)
    return frozenset() if names & _READS_ALL else frozenset(names)


def _is_callable(cls: type) -> bool:
    return "__call__" in dir(cls) and not is_plain_class(cls)


def _functions(owners: list[type], scope: dict[str, Any], names: Any) -> list[FunctionType]:
    members = [inspect.getattr_static(cls, name, None) for cls in owners for name in names]
    members = [one.fget if isinstance(one, property) else one for one in members]
    return [
        one
        for one in [*members, *map(scope.get, names)]
        if isinstance(one, FunctionType) and not is_general_library(one.__globals__)
        if one.__code__.co_filename != "<string>"  # a dataclass's comparisons name every field
    ]
