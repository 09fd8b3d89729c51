"""What the free names of a function mean right now."""

from __future__ import annotations

import functools
import itertools
import sys
from dataclasses import dataclass
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

MISSING = object()


@dataclass(frozen=True)
class Scope:
    """The globals and closure of a function."""

    function: FunctionType

    def forget_closure(self) -> None:
        """Let go of what the cells hold, once a version is made that other closures will share."""
        object.__setattr__(self, "function", prototype(self.function))

    def cell(self, name: str) -> Any:
        names = self.function.__code__.co_freevars
        return (self.function.__closure__ or ())[names.index(name)] if name in names else None

    def value(self, path: tuple[str, ...]) -> Any:
        name, *attributes = path
        if (cell := self.cell(name)) is not None:
            value = contents(cell)
        else:
            builtins = self.function.__builtins__
            value = self.function.__globals__.get(name, builtins.get(name, MISSING))
        for attribute in attributes:
            value = getattr(value, attribute, MISSING) if isinstance(value, ModuleType) else MISSING
        return value


_prototypes: dict[tuple[int, int], FunctionType] = {}


def prototype(function: FunctionType) -> FunctionType:
    """One function for all that have this code and these globals. Its cells are empty."""
    key = (id(function.__code__), id(function.__globals__))
    if key not in _prototypes:
        cells = tuple(CellType() for _ in function.__code__.co_freevars)
        _prototypes[key] = FunctionType(function.__code__, function.__globals__, closure=cells)
    return _prototypes[key]


def home_of(value: Any) -> tuple[str, list[str]] | None:
    """A module that this object can be imported from, and the attributes that lead to it."""
    if isinstance(value, ModuleType):
        return (value.__name__, []) if sys.modules.get(value.__name__) is value else None
    name = getattr(value, "__module__", None) or ("numpy" if isinstance(value, np.ufunc) else "")
    module = sys.modules.get(name)
    own = str(getattr(value, "__qualname__", None) or getattr(value, "__name__", "")).split(".")
    made_at_import = [[key] for key in getattr(module, "__dict__", ())]
    for path in itertools.chain([own], made_at_import):
        if functools.reduce(lambda at, part: getattr(at, part, None), path, module) is value:
            return name, path
    return None


def contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING
