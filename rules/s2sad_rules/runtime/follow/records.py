"""Structured arrays. A field is a view, with its derivative by address, so work goes by fields."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import is_inexact
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.layout import is_structured, shares_data
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import plainly, refusal_for
from s2sad_rules.table.forms import bookkeeping
from s2sad_rules.table.naming import describe

# These treat every field alike, and never look at a value.
_MOVERS = """
    __getitem__ copy array asarray asanyarray ascontiguousarray concatenate stack hstack vstack
    append delete insert take compress repeat tile roll flip ravel flatten reshape squeeze transpose
    where atleast_1d
"""


@bookkeeping
def field(records: Any, name: str) -> Any:
    """A view, also of a single record."""
    return np.asarray(records)[name] if is_structured(records) else records


@bookkeeping
def _names(records: Any) -> tuple[str, ...]:
    return records.dtype.names or ()


def read(memory: Memory, records: Any, index: Any) -> Any:
    if isinstance(records, np.void) and not isinstance(index, str | int):
        records = np.asarray(records)
    if not isinstance(records, np.void):
        return call_on_records(memory, np.ndarray.__getitem__, [records, index], {})[0]
    part = field(records, index if isinstance(index, str) else _names(records)[index])
    return memory.call(operator.getitem, part, ())


def write(memory: Memory, records: Any, index: Any, value: Any) -> None:
    names = _names(records)
    if isinstance(records, np.void) and isinstance(index, int):
        index = names[index]
    if isinstance(index, str):
        memory.call(operator.setitem, field(records, index), ..., value)
        return
    if isinstance(index, list) and all(isinstance(name, str) for name in index):
        names, index = tuple(index), ...
    for position, name in enumerate(names):
        part = _part(memory, value, position, len(names))
        memory.call(operator.setitem, field(records, name), index, part)


def _part(memory: Memory, value: Any, position: int, count: int) -> Any:
    """Fields are matched by position. A tuple is one record, and a number fills every field."""
    if isinstance(value, list):
        return [_part(memory, item, position, count) for item in value]
    if not (isinstance(value, tuple) or is_structured(value)):
        return value
    if len(value if isinstance(value, tuple) else _names(value)) != count:
        raise ValueError(f"cannot assign that to a structure with {count} fields")
    if isinstance(value, tuple):
        return value[position]
    return memory.call(operator.getitem, value, _names(value)[position])


def call_on_records(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> list[Any]:
    """The result in a list, which is empty if the function is not known to only move records."""
    name = getattr(callee, "__name__", "")
    if callee is np.sort and len(args) == 1 and args[0].ndim == 1:
        return [read(memory, args[0], plainly(np.argsort, args, kwargs))]
    if name == "tolist" or (name == "item" and not args[0].ndim):
        return [_listed(memory, args[0])]
    if name not in _MOVERS.split() and name != "getfield":
        return []
    result = plainly(callee, args, kwargs)
    if _is_view(result, args) or not is_structured(result):
        if is_inexact(result) and not _is_view(result, args):
            raise refusal_for(f"{describe(callee)} converts records to plain numbers")
        return [result]
    options = {keyword: value for keyword, value in kwargs.items() if keyword != "dtype"}
    is_read = callee is np.ndarray.__getitem__
    for name in _names(result):
        if _has_floats(result, name):
            fields = trees.mapped(functools.partial(field, name=name), list(args))
            part = memory.call(operator.getitem if is_read else callee, *fields, **options)
            _check_same(callee, field(result, name), part)
            memory.call(operator.setitem, field(result, name), ..., part)
    return [result]


def _listed(memory: Memory, records: Any) -> Any:
    if records.ndim:
        return [_listed(memory, read(memory, records, row)) for row in range(len(records))]
    return tuple([memory.call(field(records, name).tolist) for name in _names(records)])


@bookkeeping
def _is_view(result: Any, args: Args) -> bool:
    return any(is_structured(leaf) and shares_data(result, leaf) for leaf in trees.leaves(args))


@bookkeeping
def _has_floats(records: Any, name: str) -> bool:
    return records.dtype[name].base.kind in "fcV"


@bookkeeping
def _check_same(callee: Any, found: Any, expected: Any) -> None:
    if found.shape != np.shape(expected) or found.tobytes() != np.asarray(expected).tobytes():
        raise refusal_for(f"{describe(callee)} does not treat these records field by field")
