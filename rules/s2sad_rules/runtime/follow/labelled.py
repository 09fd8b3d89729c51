"""The common methods of a pandas `Series` or `DataFrame` that holds differentiated values.

Such an object arises when labelled data meets a parameter. Each method runs as the user called it,
and takes its derivative from the same operation on the array inside, if the two agree.
"""

from __future__ import annotations

import inspect
import operator
import re
import sys
from types import FrameType
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, is_inexact
from s2sad_rules.runtime.follow.array_likes import (
    data_of,
    give_derivative,
    is_labelled,
    with_derivative,
)
from s2sad_rules.runtime.follow.python_calls import call_source
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import call_unseen, only_constants, plainly, reaches_tracked
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.table.errors import place_of
from s2sad_rules.table.forms import bookkeeping

_REDUCTIONS = ("sum", "mean", "prod", "min", "max", "median", "std", "var")
_SELECTIONS = ("__getitem__", "head", "tail", "take", "shift", "copy", "transpose", "reset_index")
_EXPORTS = ("values", "to_numpy", "__array__")
_OBSERVERS: tuple[str, ...] = (
    "iloc",
    "loc",
    "iat",
    "at",
    "shape",
    "size",
    "ndim",
    "dtype",
    "name",
    "axes",
    "empty",
)
_OBSERVERS += ("isna", "notna", "idxmin", "idxmax", "argmin", "argmax", "__len__", "__contains__")
_AS_FUNCTIONS: dict[str, Any] = {"abs": abs, "dot": operator.matmul, "pow": operator.pow}


def call_pandas(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    if callee.__name__ in ("query", "eval") and "local_dict" not in kwargs:
        kwargs = {**kwargs, **_variables_named(args)}
    if constants := only_constants(memory, args, kwargs, callee.__closure__, callee.__defaults__):
        return call_unseen(memory, callee, args, kwargs, constants)
    name, owner = callee.__name__, _owner(args)
    if owner is None:
        return call_source(memory, callee, args, kwargs)
    if name in _OBSERVERS:
        return plainly(callee, args, kwargs)
    if name in _AS_FUNCTIONS and not kwargs:
        return memory.call(_AS_FUNCTIONS[name], *args)
    twin = None
    if _is_one_array(memory, owner) and not _has_varying_options(memory, args, kwargs):
        twin = _on_data(memory, callee, args, kwargs, owner)
    if twin is None:
        return call_source(memory, callee, args, kwargs)
    if name in ("__iter__", "tolist"):
        return iter(twin) if name == "__iter__" else twin
    return with_derivative(memory, twin, callee, args, kwargs)


def in_place(memory: Memory, callee: Any, target: Any, operand: Any, value: Any) -> Any:
    """`target += operand`, given `target + operand`. Old data that it overwrites is logged."""
    call_unseen(memory, plainly, [callee, [target, operand], {}], {}, reachable(target))
    give_derivative(memory, data_of(memory, value), target, callee)
    return target


@bookkeeping
def _variables_named(args: Args) -> dict[str, Any]:
    """For `@name`, pandas would look in its caller's frame, which is not the user's here."""
    names = [name for arg in args if type(arg) is str for name in re.findall(r"@(\w+)", arg)]
    frame: FrameType | None = sys._getframe()
    while frame and not place_of(frame, frame.f_lineno):
        frame = frame.f_back
    if not names or frame is None or not frame.f_code.co_name.endswith("_recorded"):
        return {}  # only the recorded form keeps the user's names
    variables = {**frame.f_globals, **frame.f_locals}
    return {"local_dict": {name: variables[name] for name in names if name in variables}}


@bookkeeping
def _owner(args: Args) -> Any:
    """The receiver, or the object behind a receiver such as `series.iloc`."""
    is_indexer = bool(args) and type(args[0]).__name__.endswith(("LocIndexer", "AtIndexer"))
    owner = args[0].obj if is_indexer else next(iter(args), None)
    return owner if is_labelled(owner) and "_mgr" in vars(owner) else None


@bookkeeping
def _is_one_array(memory: Memory, owner: Any) -> bool:
    data = np.asarray(owner)
    return is_inexact(data) and memory.is_tracked(data)


@bookkeeping
def _has_varying_options(memory: Memory, args: Args, kwargs: Kwargs) -> bool:
    return reaches_tracked(memory, args[1:], kwargs) or any(map(inspect.isfunction, args))


def _on_data(memory: Memory, callee: Any, args: Args, kwargs: Kwargs, owner: Any) -> Any:
    """The same operation on the array inside; None if it is not known."""
    name, data = callee.__name__, data_of(memory, owner)
    if name in _EXPORTS:
        return data
    if name in ("__iter__", "tolist") and data.ndim == 1:
        return memory.call(data.tolist)
    if name in _SELECTIONS and not kwargs.get("inplace"):
        return _selected(memory, data, _positions(callee, args, kwargs, owner))
    is_simple = len(args) == 1 and not {"min_count", "numeric_only"} & kwargs.keys()
    if name not in (*_REDUCTIONS, "cumsum", "cumprod") or not is_simple:
        return None
    axis = kwargs.get("axis", 0)
    options = {"axis": {"index": 0, "columns": 1}.get(axis, axis)}
    if name in ("std", "var"):
        options["ddof"] = kwargs.get("ddof", 1)
    skips = kwargs.get("skipna", True) and _has_gaps(data)
    return memory.call(getattr(np, f"nan{name}" if skips else name), data, **options)


@bookkeeping
def _has_gaps(data: Array) -> bool:
    return bool(np.isnan(data).any())


@bookkeeping
def _positions(callee: Any, args: Args, kwargs: Kwargs, owner: Any) -> Array | None:
    """Where each entry of the result comes from, found by selecting from positions instead."""
    if "fill_value" in kwargs or (callee.__name__ == "reset_index" and not kwargs.get("drop")):
        return None
    counted = np.arange(owner.size, dtype=float).reshape(owner.shape)
    twin = type(owner)(counted, *owner.axes)
    receiver = twin if args[0] is owner else getattr(twin, args[0].name)
    return np.asarray(callee(receiver, *args[1:], **kwargs))


def _selected(memory: Memory, data: Array, positions: Array | None) -> Any:
    if positions is None:
        return None
    is_gap = np.isnan(positions)
    chosen = np.where(is_gap, 0, positions).astype(int)
    part = memory.call(operator.getitem, memory.call(np.ravel, data), chosen)
    return memory.call(np.where, is_gap, np.nan, part) if is_gap.any() else part
