"""How any call into pandas is followed.

Labels only keep books. A call runs as it was written; if it makes new floats from differentiated
ones, its entry in `methods.py` says where their derivatives come from. Without one, they are
refused as soon as the result depends on them.
"""

from __future__ import annotations

import re
import sys
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd

from s2sad_rules.arrays.namespaces import is_inexact
from s2sad_rules.families.pandas import cells, moving
from s2sad_rules.families.pandas.arithmetic import OPERATORS
from s2sad_rules.families.pandas.cells import CannotFollow
from s2sad_rules.families.pandas.links import Link, link, links_to_table
from s2sad_rules.families.pandas.methods import (
    EXPLAINED,
    REPLACED,
    Call,
    is_grouping,
    is_indexer,
    note_origin,
    origin_of,
)
from s2sad_rules.families.pandas.tags import Tags
from s2sad_rules.runtime.follow.restating import handles_package
from s2sad_rules.runtime.memory.layout import owner_of
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen import texts
from s2sad_rules.runtime.unseen.foreign import (
    any_tracked,
    call_foreign,
    call_unseen,
    distrust,
    reaches_tracked,
)
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.table.errors import Refusal, place_of
from s2sad_rules.table.forms import bookkeeping

_ASSIGNING = frozenset(
    ["__setitem__", "__setattr__", "__delitem__", "insert", "isetitem", "update", "pop"]
)
_IN_PLACE = {f"__i{name}__": function for name, function in OPERATORS.items()}
_ITERATING = frozenset(["__iter__", "items", "iterrows", "itertuples"])
# Their floats, if they give any, are flat between jumps.
_FLAT = frozenset(["round", "__round__", "rank", "count", "NamedAgg"])
_MOVERS = frozenset(moving.MOVERS.split())
_READING_LABELS = frozenset(["reset_index", "melt", "to_dict", "listed", "interpolate", "eval"])
_MAKING_TIMES = re.compile(
    r"(to_)?(time|date)\w+|_*r?(mul|truediv|div|array_ufunc)\w*", re.IGNORECASE
)
# A restatement that does not fit the call fails in one of these ways.
_MISFITS = (CannotFollow, TypeError, ValueError, LookupError, AttributeError, NameError)


@handles_package("pandas")
def call_pandas(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    call = Call(callee, args, kwargs)
    if call.name in _ITERATING and _is_data(call.receiver):
        return iter(call_pandas(memory, moving.listed, [callee, *args], kwargs))
    if call.name in ("query", "eval") and "local_dict" not in kwargs:
        call = Call(callee, args, {**kwargs, **_variables_named(args)})
    elif call.name in _MOVERS or call.name in _ASSIGNING:
        call = moving.spelled_out(memory, call)
    within_reach = _within_reach(memory, call)
    if not any_tracked(memory, within_reach):
        return _run(memory, call, within_reach)
    if call.kwargs.get("inplace") or call.name in _IN_PLACE:
        return _in_place(memory, call, within_reach)
    if call.name in _ASSIGNING:
        return _assigning(memory, call, within_reach)
    if call.name in REPLACED:
        try:
            result = REPLACED[call.name](memory, call)
        except CannotFollow:
            raise _refusal(call) from None
        if result is not NotImplemented:
            return result
    if call.name not in _FLAT and (_is_raw(call) or reaches_tracked(memory, _functions(call))):
        return call_foreign(memory, call.callee, call.args, call.kwargs, _cause(call))
    return _explained(memory, call, within_reach)


@bookkeeping
def _is_data(value: Any) -> bool:
    return isinstance(value, cells.LABELLED) or is_grouping(value)


@bookkeeping
def _within_reach(memory: Memory, call: Call) -> list[Any]:
    roots = [call.args, call.kwargs]
    for value in call.args[:2]:
        while origin := origin_of(memory, value):
            roots += [origin.args, origin.kwargs]
            value = origin.receiver
    return reachable(*roots)


@bookkeeping
def _is_raw(call: Call) -> bool:
    """Might it write to anything at all?"""
    is_private = re.fullmatch("_[^_].*|__init__|__setstate__", call.name)
    return bool(is_private) or call.kwargs.get("out") is not None


@bookkeeping
def _functions(call: Call) -> list[Any]:
    given = [*call.args[1:], *call.kwargs.values()]
    return [value for value in given if moving.is_function(value)]


@bookkeeping
def _writes(call: Call) -> bool:
    """Public methods change nothing, unless they say so or are given a function to run."""
    says_so = call.kwargs.get("inplace") or call.name in _IN_PLACE or call.name in _ASSIGNING
    return bool(says_so or _is_raw(call) or _functions(call))


def _run(memory: Memory, call: Call, within_reach: list[Any]) -> Any:
    at_risk = within_reach if _writes(call) else []
    result = call_unseen(memory, call.callee, call.args, call.kwargs, at_risk)
    if is_grouping(result):
        note_origin(memory, result, call)
    return result


def _explained(memory: Memory, call: Call, within_reach: list[Any]) -> Any:
    result = _run(memory, call, within_reach)
    if is_grouping(result) or is_indexer(result) or call.name in _FLAT:
        return result
    if call.name not in _MOVERS and call.name.startswith(("to_", "__repr", "__str")):
        texts.note_saved(memory, call.args)
    if call.name not in EXPLAINED or call.name in ("astype", "map"):
        texts.note_printed(memory, result, call.args)
    old = _owners(within_reach)
    if not _new_floats(call, result, old):
        return result
    has_varying_labels = any_tracked(memory, cells.axes_within(within_reach))
    try:
        if call.name not in EXPLAINED or (has_varying_labels and call.name in _READING_LABELS):
            raise CannotFollow
        with np.errstate(all="ignore"):
            links = EXPLAINED[call.name](memory, call, result)
    except _MISFITS:
        distrust(memory, _new_floats(call, result, old), _refusal(call))
        return result
    link(memory, _among_new(links, old))
    if has_varying_labels:
        distrust(memory, _new_floats(call, cells.axes_within(result), old), moving.labels_refusal())
    return result


@bookkeeping
def _owners(values: list[Any]) -> dict[int, Any]:
    numbers = (value for value in values if isinstance(value, (np.ndarray, np.inexact, float)))
    return {id(value): value for value in [*values, *map(owner_of, numbers)]}


@bookkeeping
def _among_new(links: list[Link], old: dict[int, Any]) -> list[Link]:
    """A view of an operand has its derivative already."""
    return [(target, moves) for target, moves in links if id(owner_of(target)) not in old]


@bookkeeping
def _new_floats(call: Call, result: Any, old: dict[int, Any]) -> list[Any]:
    """Refuses if it has made numbers that cannot be watched."""
    made = [value for value in reachable(result, into_code=False) if id(value) not in old]
    if any(isinstance(v, pd.arrays.ArrowExtensionArray) and v.dtype.kind == "f" for v in made):
        cause = "differentiated values are put in an Arrow array"
        raise Refusal(cause, "Convert the other operand first, with `astype(float)`.")
    if _MAKING_TIMES.fullmatch(call.name) and _is_time(result):
        cause = "a differentiated value becomes a time, which pandas counts in integers"
        raise Refusal(cause, "Compute in seconds, or pass `s2sad.stop_gradient(value)`.")
    return [value for value in made if is_inexact(value) and id(owner_of(value)) not in old]


def _is_time(value: Any) -> bool:
    dtypes = value.dtypes if isinstance(value, pd.DataFrame) else [getattr(value, "dtype", None)]
    kinds = {getattr(dtype, "kind", "") for dtype in dtypes}
    return isinstance(value, pd.Timedelta | pd.Timestamp) or not kinds.isdisjoint("mM")


def _in_place(memory: Memory, call: Call, within_reach: list[Any]) -> Any:
    """The receiver ends as the result of the same call when it is not in place."""
    table = call.receiver
    if call.name in _IN_PLACE:
        value = memory.call(_IN_PLACE[call.name], *call.args)
        value = memory.call(value.reindex_like, table)
    else:
        value = memory.call(call.callee, *call.args, **{**call.kwargs, "inplace": False})
    value = memory.call(value.copy)  # it may share the memory that is about to be written
    result = _run(memory, call, within_reach)
    try:
        link(memory, links_to_table(table, value))
    except CannotFollow:
        raise _refusal(call) from None
    return result


def _assigning(memory: Memory, call: Call, within_reach: list[Any]) -> Any:
    tags = Tags(memory)
    outcome = _tagged_outcome(tags, call)
    result = _run(memory, call, within_reach)
    table = call.receiver.obj if is_indexer(call.receiver) else call.receiver
    try:
        links = tags.links([table, result], outcome)
    except CannotFollow:
        raise _refusal(call) from None
    link(memory, links)
    moving.watch_labels(memory, table, outcome[0], tags)
    return result


@bookkeeping
def _tagged_outcome(tags: Tags, call: Call) -> list[Any]:
    """The receiver and the result. A bad call is left to raise in the user's own terms."""
    try:
        (receiver, *args), kwargs = tags.tagged((call.args, call.kwargs))
        name = receiver.name if is_indexer(receiver) else None
        table = (receiver.obj if name else receiver).copy()
        return [table, call.callee(getattr(table, name) if name else table, *args, **kwargs)]
    except _MISFITS:
        return []


@bookkeeping
def _cause(call: Call) -> str:
    owner = "pandas" if "." not in call.callee.__qualname__ else type(call.receiver).__name__
    return f"`{owner}.{call.name}` has no derivative rule for a call like this"


@bookkeeping
def _refusal(call: Call) -> Refusal:
    remedy = (
        "Write that step on `to_numpy()` with NumPy, "
        "or pass `s2sad.stop_gradient(values)` if it needs no derivative."
    )
    return Refusal(f"{_cause(call)}, and a differentiated value reaches it", remedy)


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
