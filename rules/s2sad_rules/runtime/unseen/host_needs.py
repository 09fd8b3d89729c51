"""Tell from its names whether code relies on something that only NumPy's own arrays do.

A device would give another result for such code, with no error, so all of it runs on the host.
"""

from __future__ import annotations

import enum
from types import CodeType, FunctionType, ModuleType
from typing import Any

from s2sad_rules.runtime.unseen.reach import is_installed, walk
from s2sad_rules.runtime.unseen.state import names_in
from s2sad_rules.table.forms import bookkeeping


class Reliance(enum.Enum):
    NONE = enum.auto()
    ALWAYS = enum.auto()
    ON_ORDER = enum.auto()  # only where an array is not in C order


@bookkeeping
def reliance_of(callee: Any) -> Reliance:
    functions = [one for one in walk(callee) if type(one) is FunctionType]
    names = {name for one in functions if not is_installed(one.__globals__) for name in _names(one)}
    if any(name.startswith("cupy") or name == "cp" for name in names):  # it knows its device
        return Reliance.NONE
    reads_order = "isfortran" in names or ("order" in names and not names.isdisjoint("KA"))
    catches_errors = not names.isdisjoint(["FloatingPointError", "RuntimeWarning"])
    if reads_order or "nditer" in names or (catches_errors and names & {"raise", "error"}):
        return Reliance.ALWAYS
    # These give a view or a copy, as the order decides.
    return Reliance.NONE if names.isdisjoint(["reshape", "ravel"]) else Reliance.ON_ORDER


@bookkeeping
def needs_host(reliance: Reliance, device_arrays: list[Any]) -> bool:
    if reliance is Reliance.ON_ORDER:
        return any(x.flags.f_contiguous and not x.flags.c_contiguous for x in device_arrays)
    return reliance is Reliance.ALWAYS


def _names(function: FunctionType) -> list[str]:
    """A module counts under its own name too, for `import cupy as np`."""
    names = [*names_in(function.__code__), *_keywords_in(function.__code__)]
    values = map(function.__globals__.get, names)
    return names + [value.__name__ for value in values if isinstance(value, ModuleType)]


def _keywords_in(code: CodeType) -> list[str]:
    found = [name for names in code.co_consts if type(names) is tuple for name in names]
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [x for x in found if type(x) is str] + [x for one in inner for x in _keywords_in(one)]
