"""Tell from its names whether code relies on something that only NumPy's own arrays do.

A device would give another result for such code, with no error, so all of it runs on the host.
"""

from __future__ import annotations

import dis
import enum
import itertools
from types import CodeType, FunctionType, ModuleType
from typing import Any

from s2sad_rules.runtime.unseen.reach import is_installed, walk
from s2sad_rules.runtime.unseen.state import names_in
from s2sad_rules.table.bytecode import codes_in, expects
from s2sad_rules.table.forms import bookkeeping


class Reliance(enum.Enum):
    NONE = enum.auto()
    ALWAYS = enum.auto()
    ON_ORDER = enum.auto()  # only where an array is not in C order


@bookkeeping
def reliance_of(callee: Any) -> Reliance:
    functions = [
        f for f in walk(callee) if type(f) is FunctionType and not is_installed(f.__globals__)
    ]
    codes = [code for function in functions for code in codes_in(function.__code__)]
    names = {name for function in functions for name in _names(function)}
    if any(name.startswith("cupy") or name == "cp" for name in names):  # it knows its device
        return Reliance.NONE
    takes_order = "order" in names or any(map(_passes_an_order, codes))
    reads_order = "isfortran" in names or (takes_order and not names.isdisjoint("KA"))
    errors = (FloatingPointError, RuntimeWarning)
    catches_errors = any(expects(code, error) for code in codes for error in errors)
    if reads_order or "nditer" in names or (catches_errors and names & {"raise", "error"}):
        return Reliance.ALWAYS
    if any(map(_compares_with_ndarray, codes)):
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
    constants = (constant for one in codes_in(code) for constant in one.co_consts)
    return [x for names in constants if type(names) is tuple for x in names if type(x) is str]


def _passes_an_order(code: CodeType) -> bool:
    """By position, as in `ravel("K")`."""
    return not {"ravel", "flatten", "reshape"}.isdisjoint(code.co_names) and any(
        first.opname == "LOAD_CONST" and first.argval in ("K", "A") and "CALL" in second.opname
        for first, second in itertools.pairwise(dis.get_instructions(code))
    )


def _compares_with_ndarray(code: CodeType) -> bool:
    """As in `type(x) is np.ndarray`."""
    return "ndarray" in code.co_names and any(
        first.argval == "ndarray" and second.opname in ("IS_OP", "COMPARE_OP")
        for first, second in itertools.pairwise(dis.get_instructions(code))
    )
