"""Methods that only move values: selecting, reshaping, joining, filling and converting."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from s2sad_rules.arrays.namespaces import is_inexact
from s2sad_rules.families.pandas import cells
from s2sad_rules.families.pandas.links import Link
from s2sad_rules.families.pandas.methods import Call, explains, is_indexer, replaces
from s2sad_rules.families.pandas.tags import Tags
from s2sad_rules.runtime.follow.items import iterate
from s2sad_rules.runtime.memory.layout import owner_of
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.runtime.unseen.foreign import distrust
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

MOVERS = """
    Series DataFrame Index from_dict from_records to_numeric to_frame to_series astype copy
    __copy__ __deepcopy__ infer_objects values to_numpy __array__ tolist to_list to_dict item
    __float__ __getitem__ __getattr__ get xs take head tail first last nth get_group squeeze
    select_dtypes filter truncate between_time at_time drop dropna droplevel repeat explode
    T transpose stack unstack pivot melt swaplevel reorder_levels sort_index rename rename_axis
    add_prefix add_suffix set_axis set_index reset_index reindex reindex_like align asfreq asof
    to_period to_timestamp tz_localize tz_convert shift concat merge merge_asof merge_ordered
    join combine_first fillna ffill bfill nearest where mask case_when replace map listed
"""


@explains(MOVERS)
def _moved(memory: Memory, call: Call, result: Any) -> list[Link]:
    tags = Tags(memory)
    tagged = tags.run(call)
    if isinstance(result, pd.DataFrame):
        separate_constants(result, tagged, tags)
    watch_labels(memory, result, tagged, tags)
    return tags.links(result, tagged)


def separate_constants(frame: Any, tagged: Any, tags: Tags) -> None:
    """pandas packs columns of one type together, where all would count as differentiated."""
    for position, column in _columns_to_move(frame, tagged, tags):
        frame.isetitem(position, column.copy())


@bookkeeping
def _columns_to_move(frame: Any, tagged: Any, tags: Tags) -> list[tuple[int, Any]]:
    if frame.shape != tagged.shape:
        raise cells.CannotFollow
    if (matrix := cells.float_matrix(tagged)) is not None:
        varies = (tags.positions(matrix) >= 0).any(axis=0).tolist()
    else:
        varies = [(tags.positions(column) >= 0).any() for column in cells.columns(tagged)]
    if all(varies):
        return []
    own = cells.columns(frame)
    shared = {id(owner_of(column)) for column, flag in zip(own, varies, strict=True) if flag}
    return [
        (position, column)
        for position, column in enumerate(own)
        if not varies[position] and is_inexact(column) and id(owner_of(column)) in shared
    ]


def watch_labels(memory: Memory, result: Any, tagged: Any, tags: Tags) -> None:
    if tags.are_within(cells.axes_within(tagged)):
        distrust(memory, cells.axes_within(result), labels_refusal())


@bookkeeping
def labels_refusal() -> Refusal:
    cause = "the result depends on a differentiated value that is used as a label"
    return Refusal(cause, "Keep it in a column, or label with `s2sad.stop_gradient(values)`.")


@replaces("sort_values nlargest nsmallest drop_duplicates query sample")
def _chosen_rows(memory: Memory, call: Call) -> Any:
    """The choice depends on the values, so tags cannot stand for them."""
    options = call.options()
    if not isinstance(call.receiver, cells.TABLES) or options.get("axis") in (1, "columns"):
        return NotImplemented
    chosen = memory.call(call.receiver.take, _rows(call.with_options(ignore_index=False)))
    return memory.call(chosen.reset_index, drop=True) if options.get("ignore_index") else chosen


@bookkeeping
def _rows(call: Call) -> Any:
    table = call.receiver if call.receiver.index.is_unique else call.receiver.reset_index(drop=True)
    return table.index.get_indexer(call.callee(table, *call.args[1:], **call.kwargs).index)


def listed(function: Any, /, *args: Any, **kwargs: Any) -> list[Any]:
    """All that one of pandas' iterators gives, since it would else run between other steps."""
    return list(function(*args, **kwargs))


@replaces("assign")
def _assign(memory: Memory, call: Call) -> Any:
    frame = memory.call(call.receiver.copy)
    for label, value in call.kwargs.items():
        memory.call(
            frame.__setitem__, label, memory.call(value, frame) if callable(value) else value
        )
    return frame


@replaces("pipe")
def _pipe(memory: Memory, call: Call) -> Any:
    receiver, function, *rest = call.args
    if isinstance(function, tuple):
        return memory.call(function[0], *rest, **{**call.kwargs, function[1]: receiver})
    return memory.call(function, receiver, *rest, **call.kwargs)


def spelled_out(memory: Memory, call: Call) -> Call:
    """A mover's call with lists for its iterators, and the answers of its selecting functions."""
    args = [_spelled_out(memory, call, arg) for arg in call.args]
    return Call(
        call.callee, args, {k: _spelled_out(memory, call, v) for k, v in call.kwargs.items()}
    )


def _spelled_out(memory: Memory, call: Call, value: Any) -> Any:
    if _is_lazy(value):
        return list(iterate(memory, value))
    if call.name in ("__getitem__", "__setitem__", "where", "mask"):
        if type(value) is tuple:
            return tuple([_spelled_out(memory, call, part) for part in value])
        if is_function(value):
            return memory.call(
                value, call.receiver.obj if is_indexer(call.receiver) else call.receiver
            )
    return value


@bookkeeping
def _is_lazy(value: Any) -> bool:
    return hasattr(type(value), "__next__") or type(value) is type({}.values())


@bookkeeping
def is_function(value: Any) -> bool:
    return callable(value) and not isinstance(value, (type, np.ufunc)) and not is_indexer(value)
