"""What the free names of a function mean right now."""

from __future__ import annotations

from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

MISSING = object()


@dataclass(frozen=True)
class Scope:
    """The globals and closure of a function."""

    function: FunctionType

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


def contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING
