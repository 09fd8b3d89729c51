"""Methods that compute entry by entry, or along a column. Each is restated on plain arrays."""

from __future__ import annotations

import operator
import re
from typing import Any

import numpy as np
import pandas as pd

from s2sad_rules.arrays.namespaces import Array, field_of
from s2sad_rules.families.pandas import cells
from s2sad_rules.families.pandas.cells import CannotFollow
from s2sad_rules.families.pandas.links import Link, links_to_array, links_to_table
from s2sad_rules.families.pandas.methods import Call, explains, is_grouping
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.runtime.unseen.foreign import has_tracked_data
from s2sad_rules.table.forms import Function, bookkeeping

OPERATORS = {
    **{n: getattr(operator, n) for n in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")},
    **{"div": operator.truediv, "divide": operator.truediv},
    **{"subtract": operator.sub, "multiply": operator.mul},
}
_ACROSS_ROWS = (0, "index", "rows")


def entries(memory: Memory, value: Any) -> Array:
    """A table's numbers as one plain array. Anything else passes as it is."""
    if not isinstance(value, cells.LABELLED):
        return value
    if (matrix := cells.float_matrix(value)) is not None:
        return matrix
    columns = [_as_numbers(memory, column) for column in cells.columns(value)]
    return columns[0] if value.ndim == 1 else memory.call(np.column_stack, columns)


def by_column(memory: Memory, table: Any, formula: Function, *settings: Any) -> Array:
    """`formula(column, *settings)` for each column, in the shape of the table."""
    values = memory.call(np.reshape, entries(memory, table), (len(table), -1))
    columns = memory.call(list, memory.call(np.transpose, values))
    found = [memory.call(formula, column, *settings) for column in columns]
    return memory.call(np.reshape, memory.call(np.column_stack, found), table.shape)


def _as_numbers(memory: Memory, column: Any) -> Array:
    if field_of(column):
        return column
    if type(column) is np.ndarray:
        return memory.call(np.array, column.tolist(), float)
    if has_tracked_data(memory, column):
        raise CannotFollow
    return column.to_numpy(float, na_value=np.nan)


def _aligned(memory: Memory, operand: Any, result: Any, axis: Any = 1, level: Any = None) -> Array:
    """An operand's entries, in the order of the result's labels and ready to broadcast."""
    is_column = np.ndim(operand) == 1 and result.ndim == 2 and axis in _ACROSS_ROWS
    if isinstance(operand, cells.TABLES):
        wanted = result.axes[:1] if is_column else result.axes[-operand.ndim :]
        for number, labels in enumerate(wanted):
            operand = _relabelled(memory, operand, number, labels, level)
    found = entries(memory, operand)
    return memory.call(np.reshape, found, (-1, 1)) if is_column else found


def _relabelled(memory: Memory, table: Any, axis: int, labels: Any, level: Any = None) -> Any:
    own = table.axes[axis]
    if own.equals(labels):
        return table
    if labels.nlevels > own.nlevels:
        level = own.name if level is None else level
    return memory.call(table.reindex, labels, axis=axis, level=level)


@explains(" ".join(f"{name} r{name} __{name}__ __r{name}__" for name in OPERATORS))
def _binary(memory: Memory, call: Call, result: Any) -> list[Link]:
    name = call.name.strip("_")
    options = {"other": call.args[1]} if name != call.name else call.options()
    axis, level = options.get("axis", 1), options.get("level")
    operands = [_aligned(memory, x, result, axis, level) for x in (call.receiver, options["other"])]
    if (fill := options.get("fill_value")) is not None:
        operands = [memory.call(np.where, is_known(x), x, fill) for x in operands]
    if name not in OPERATORS:
        name, operands = name[1:], operands[::-1]
    return links_to_array(result, memory.call(OPERATORS[name], *operands))


@bookkeeping
def is_known(values: Array) -> Array:
    return ~np.isnan(values)


@explains("abs __abs__ __neg__ __pos__")
def _unary(memory: Memory, call: Call, result: Any) -> list[Link]:
    function = getattr(operator, call.name)
    return links_to_array(result, memory.call(function, entries(memory, call.receiver)))


@explains("__array_ufunc__")
def _ufunc(memory: Memory, call: Call, result: Any) -> list[Link]:
    _, ufunc, method, *operands = call.args
    if ufunc is np.matmul:
        return _product(memory, operands[0], operands[1], result)
    if method != "__call__" or ufunc.nout > 1:
        raise CannotFollow
    arrays = [_aligned(memory, operand, result) for operand in operands]
    return links_to_array(result, memory.call(ufunc, *arrays, **call.kwargs))


@explains("clip")
def _clip(memory: Memory, call: Call, result: Any) -> list[Link]:
    options = call.options()
    bounds = [_aligned(memory, options[k], result, options["axis"]) for k in ("lower", "upper")]
    return links_to_array(result, memory.call(np.clip, entries(memory, call.receiver), *bounds))


@explains("dot __matmul__ __rmatmul__")
def _dot(memory: Memory, call: Call, result: Any) -> list[Link]:
    operands = [call.receiver, call.options()["other"]]
    left, right = operands[::-1] if call.name == "__rmatmul__" else operands
    return _product(memory, left, right, result)


def _product(memory: Memory, left: Any, right: Any, result: Any) -> list[Link]:
    if isinstance(left, cells.TABLES) and isinstance(right, cells.TABLES):
        right = _relabelled(memory, right, 0, left.axes[-1])
    product = memory.call(np.matmul, entries(memory, left), entries(memory, right))
    return links_to_array(result, product)


@explains("diff pct_change")
def _change(memory: Memory, call: Call, result: Any) -> list[Link]:
    table, options = call.receiver, call.options()
    given = {k: options[k] for k in ("periods", "axis", "freq") if k in options}
    if is_grouping(table):
        now, before = memory.call(table.shift, 0), memory.call(table.shift, given["periods"])
    else:
        if fill := options.get("fill_method"):  # pandas 2 fills the gaps first
            table = memory.call(table.bfill if fill in ("bfill", "backfill") else table.ffill)
        now, before = table, memory.call(table.shift, **given)
    if call.name == "diff":
        return links_to_table(result, memory.call(operator.sub, now, before))
    ratio = memory.call(operator.truediv, now, before)
    return links_to_table(result, memory.call(operator.sub, ratio, 1))


@explains("interpolate")
def _interpolate(memory: Memory, call: Call, result: Any) -> list[Link]:
    table, options = call.receiver, call.options()
    if options["method"] not in ("linear", "index", "values", "time") or options["axis"] != 0:
        raise CannotFollow
    if is_grouping(table):
        table = memory.call(table.asfreq)
    points = _abscissae(table.index, options["method"])
    return links_to_array(result, by_column(memory, table, _filled_in, points))


def _filled_in(column: Array, points: Array) -> Array:
    known = _known_in_order(column, points)
    return np.interp(points, points[known], np.take(column, known))


@bookkeeping
def _abscissae(index: Any, method: str) -> Array:
    if method == "linear":
        return np.arange(len(index), dtype=float)
    return np.asarray(index - index[0]).astype(float)


@bookkeeping
def _known_in_order(column: Array, points: Array) -> Array:
    known = np.flatnonzero(~np.isnan(column))
    return known[np.argsort(points[known], kind="stable")]


@explains("cov corr autocorr")
def _covariance(memory: Memory, call: Call, result: Any) -> list[Link]:
    table, options = call.receiver, call.options()
    if is_grouping(table) or options.get("method", "pearson") != "pearson":
        raise CannotFollow
    if table.ndim == 1:
        other = options["other"] if "other" in options else memory.call(table.shift, options["lag"])
        table = memory.call(memory.call(pd.concat, [table, other], axis=1, join="inner").dropna)
    else:
        table = memory.call(operator.getitem, table, list(result.columns))
    if call.name == "cov":
        matrix = memory.call(np.cov, entries(memory, table), rowvar=False, ddof=options["ddof"])
    else:
        matrix = memory.call(np.corrcoef, entries(memory, table), rowvar=False)
    found = matrix if np.ndim(result) else memory.call(operator.getitem, matrix, (0, 1))
    return links_to_array(result, found)


_ASSIGNMENT = re.compile(r"\s*(\w+)\s*=(?!=)(.*)")


@explains("eval")
def _evaluate(memory: Memory, call: Call, result: Any) -> list[Link]:
    """Arithmetic reads the same in pandas' expressions as in Python's."""
    frame, options = call.receiver, call.options()
    if not isinstance(frame, pd.DataFrame) or re.search("[`&|]", options["expr"]):
        raise CannotFollow
    names = {f"_at_{name}": value for name, value in options.get("local_dict", {}).items()}
    for line in options["expr"].strip().replace("@", "_at_").splitlines():
        assignment = _ASSIGNMENT.fullmatch(line)
        scope = {**vars(np), **dict(frame.items()), **names}
        value = memory.call(eval, (assignment[2] if assignment else line).strip(), {}, scope)
        frame = memory.call(frame.assign, **{assignment[1]: value}) if assignment else value
    return links_to_table(result, frame)
