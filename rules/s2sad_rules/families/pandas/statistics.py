"""Statistics of whole columns, of groups and of windows.

pandas itself tells which entries belong together: the least tag in a group names that group, and
the least and greatest in a window are its ends.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
import pandas as pd

from s2sad_rules.arrays.indexing import stretches
from s2sad_rules.arrays.namespaces import Array, is_inexact
from s2sad_rules.families.pandas import cells, formulas
from s2sad_rules.families.pandas.arithmetic import by_column, entries, is_known
from s2sad_rules.families.pandas.cells import CannotFollow
from s2sad_rules.families.pandas.links import Link, check_agreement, links_to_array
from s2sad_rules.families.pandas.methods import Call, explains, is_grouping, origin_of
from s2sad_rules.families.pandas.moving import watch_labels
from s2sad_rules.families.pandas.tags import Tags
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.table.forms import bookkeeping

# Each formula, and the parameter of pandas' method that it takes.
STATISTICS: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(["prod", "product"], (formulas.product,)),
    **dict.fromkeys(["kurt", "kurtosis"], (formulas.kurtosis,)),
    "sum": (formulas.total,),
    "mean": (formulas.mean,),
    "max": (formulas.largest,),
    "min": (formulas.smallest,),
    "median": (formulas.quantile,),
    "skew": (formulas.skewness,),
    "var": (formulas.variance, "ddof"),
    "std": (formulas.deviation, "ddof"),
    "sem": (formulas.standard_error, "ddof"),
    "quantile": (formulas.quantile, "q"),
}
# Each scan, and what it may take in the place of a missing entry.
_SCANS = {
    "cumsum": (np.cumsum, 0.0),
    "cumprod": (np.cumprod, 1.0),
    "cummax": (np.maximum.accumulate, -np.inf),
    "cummin": (np.minimum.accumulate, np.inf),
}


def _computed(
    memory: Memory, name: str, options: dict[str, Any], values: Array, groups: Array, count: int
) -> Array:
    formula, *wanted = STATISTICS[name]
    if options.get("interpolation", "linear") != "linear" or np.ndim(options.get("q", 0.5)):
        raise CannotFollow
    settings = [options.get(parameter, 1) for parameter in wanted]
    return memory.call(formula, values, groups, np.bincount(groups, minlength=count), *settings)


@explains(" ".join(STATISTICS))
def _statistic(memory: Memory, call: Call, result: Any) -> list[Link]:
    source, options = call.receiver, call.options()
    if isinstance(source, cells.LABELLED):
        return links_to_array(result, _of_table(memory, call.name, options, source, result))
    if hasattr(type(source), "online"):
        return links_to_array(result, _of_decaying_window(memory, call))
    if hasattr(type(source), "transform"):
        return of_groups(memory, call.name, options, source, result, is_repeated=False)
    return _of_windows(memory, call.name, options, source, result)


def _of_table(memory: Memory, name: str, options: Any, table: Any, result: Any) -> Array:
    if table.ndim == 2 and options.get("numeric_only"):
        table = memory.call(table.select_dtypes, ["number", "bool"])
    values, axis = entries(memory, table), _axis(options)
    if np.ndim(options.get("q")):
        method = options["interpolation"]
        return memory.call(np.nanquantile, values, options["q"], axis=axis, method=method)
    if name in ("sum", "mean") and _is_complete(values):
        return memory.call(getattr(np, name), values, axis=axis if np.ndim(result) else None)
    known = np.nonzero(is_known(values))
    groups = known[1 - axis] if np.ndim(result) else np.zeros_like(known[0])
    present = memory.call(operator.getitem, values, known)
    found = _computed(memory, name, options, present, groups, np.size(result))
    return found if np.ndim(result) else memory.call(operator.getitem, found, 0)


@bookkeeping
def _axis(options: dict[str, Any]) -> int:
    return int(options.get("axis") in (1, "columns"))


@bookkeeping
def _is_complete(values: Array) -> bool:
    return not np.isnan(values).any()


def _pool(memory: Memory, tags: Tags) -> Array:
    """All tagged entries, by position. Floats that are kept as objects have none in a column."""
    if not all(map(np.ndim, tags.values)):
        raise CannotFollow
    return memory.call(np.concatenate, [memory.call(np.ravel, s, "F") for s in tags.sources])


@bookkeeping
def _members(tags: Tags, grouping: Any) -> tuple[Array, Array]:
    """The positions of the entries that are in a group, and the least position in each one's."""
    members, leaders = [np.zeros(0, int)], [np.zeros(0, int)]
    for column in cells.columns(grouping.transform("min", numeric_only=True)):
        least = tags.positions(column)
        if (rows := np.flatnonzero(least >= 0)).size:
            members.append(tags.column_start(least[rows[0]], len(least)) + rows)
            leaders.append(least[rows])
    found = np.concatenate(members)
    counts = is_known(tags.all_values()[found])
    return found[counts], np.concatenate(leaders)[counts]


def of_groups(
    memory: Memory, name: str, options: Any, grouping: Any, result: Any, is_repeated: bool
) -> list[Link]:
    """With `is_repeated`, each row has its group's statistic, as from `transform`."""
    tags = Tags(memory)
    tagged = tags.tagged(grouping)
    members, leaders = _members(tags, tagged)
    names, groups = np.unique(leaders, return_inverse=True)
    values = memory.call(operator.getitem, _pool(memory, tags), members)
    found = _computed(memory, name, options, values, groups, len(names))
    layout = _least(tagged, is_repeated)
    watch_labels(memory, result, layout, tags)
    return _links(_laid_out(tags, result, layout), names, found)


@bookkeeping
def _least(grouping: Any, is_repeated: bool) -> Any:
    if is_repeated:
        return grouping.transform("min", numeric_only=True)
    return grouping.min(numeric_only=True)


@bookkeeping
def _laid_out(tags: Tags, result: Any, layout: Any) -> list[tuple[Array, Array]]:
    """Each column of floats in the result, with the positions that the layout has there."""
    if result.ndim == layout.ndim == 2 and not result.columns.equals(layout.columns):
        layout = layout.reindex(columns=result.columns)
    if result.shape != layout.shape:
        raise CannotFollow
    pairs = zip(cells.columns(result), cells.columns(layout), strict=True)
    return [(column, tags.positions(other)) for column, other in pairs if is_inexact(column)]


@bookkeeping
def _links(columns: list[tuple[Array, Array]], names: Array, found: Array) -> list[Link]:
    """`found` has a value for each position in `names`, which is sorted."""
    links: list[Link] = []
    for column, positions in columns:
        if (rows := np.flatnonzero(positions >= 0)).size:
            if not np.isin(positions[rows], names).all():
                raise CannotFollow
            index = np.searchsorted(names, positions[rows])
            check_agreement(column[rows], found[index])
            links.append((column, [(rows, found, index)]))
    return links


@explains(" ".join(_SCANS))
def _scan(memory: Memory, call: Call, result: Any) -> list[Link]:
    scan, neutral = _SCANS[call.name]
    if not is_grouping(call.receiver):
        values = entries(memory, call.receiver)
        filled = memory.call(np.where, is_known(values), values, neutral)
        return links_to_array(result, memory.call(scan, filled, axis=_axis(call.options())))
    tags = Tags(memory)
    tagged = tags.tagged(call.receiver)
    members, leaders = _members(tags, tagged)
    pool, runs = _pool(memory, tags), _by_group(members, leaders)
    scans = [memory.call(scan, memory.call(operator.getitem, pool, run)) for run in runs]
    order = np.argsort(np.concatenate(runs))
    found = memory.call(operator.getitem, memory.call(np.concatenate, scans), order)
    return _links(_laid_out(tags, result, _own_tags(tagged)), np.sort(members), found)


@bookkeeping
def _own_tags(grouping: Any) -> Any:
    return grouping.shift(0)


@bookkeeping
def _by_group(members: Array, leaders: Array) -> list[Array]:
    order = np.lexsort((members, leaders))
    return np.split(members[order], np.flatnonzero(np.diff(leaders[order])) + 1)


def _of_windows(memory: Memory, name: str, options: Any, window: Any, result: Any) -> list[Link]:
    tags = Tags(memory)
    order, columns, starts, ends = _windows(memory, tags, window, result)
    values, sizes = memory.call(operator.getitem, _pool(memory, tags), order), ends - starts
    if name in ("sum", "mean"):
        found = memory.call(formulas.window_sums, values, starts, ends)
        found = found if name == "sum" else memory.call(operator.truediv, found, sizes)
    else:
        members, groups = stretches(starts, sizes)
        values = memory.call(operator.getitem, values, members)
        found = _computed(memory, name, options, values, groups, len(sizes))
    return _links(columns, np.arange(len(sizes)), found)


@bookkeeping
def _windows(memory: Memory, tags: Tags, window: Any, result: Any) -> tuple[Any, ...]:
    """An order of positions in which each window is a stretch, the result's columns with the
    number of each entry's window, and where those start and end.
    """
    tagged = tags.tagged(window)
    known = np.isfinite(tags.all_values())
    order, parent = np.flatnonzero(known), window
    while origin := origin_of(memory, parent):
        parent = origin.receiver
        if isinstance(parent, pd.api.typing.DataFrameGroupBy | pd.api.typing.SeriesGroupBy):
            order = np.concatenate(_by_group(*_members(tags, tags.tagged(parent))))
            break
    ranks = np.zeros(len(known), int)
    ranks[order] = np.arange(len(order))
    firsts = _laid_out(tags, result, tagged.min(numeric_only=True))
    lasts = _laid_out(tags, result, tagged.max(numeric_only=True))
    first, last = (np.stack([positions for _, positions in side]) for side in (firsts, lasts))
    is_window = first >= 0
    numbers = np.where(is_window, np.cumsum(is_window).reshape(first.shape) - 1, -1)
    columns = [(column, own) for (column, _), own in zip(firsts, numbers, strict=True)]
    return order, columns, ranks[first[is_window]], ranks[last[is_window]] + 1


def _of_decaying_window(memory: Memory, call: Call) -> Array:
    origin = origin_of(memory, call.receiver)
    if not origin or is_grouping(origin.receiver) or call.name not in ("mean", "var", "std"):
        raise CannotFollow
    table, options = origin.receiver, origin.options()
    if options["times"] is not None:
        raise CannotFollow
    decay = [options[name] for name in ("com", "span", "halflife", "alpha")]
    settings = [memory.call(formulas.smoothing_factor, *decay), options["adjust"]]
    settings += [options["ignore_na"], call.options().get("bias", False)]
    return by_column(memory, table, formulas.decaying_statistic, call.name, *settings)
