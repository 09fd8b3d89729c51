"""Arrays of objects. Like lists they hold references, so only what makes new floats needs care."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import is_array, is_inexact, is_number
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import call_unseen, distrust, plainly, refusal_for
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.table.forms import bookkeeping
from s2sad_rules.table.naming import describe

UFUNCS = {
    operator.add: np.add, operator.sub: np.subtract, operator.mul: np.multiply,
    operator.truediv: np.divide, operator.floordiv: np.floor_divide, operator.mod: np.remainder,
    operator.pow: np.power, operator.matmul: np.matmul, operator.neg: np.negative,
    operator.pos: np.positive, operator.abs: np.absolute, abs: np.absolute,
}  # fmt: skip
_OPERATORS = {ufunc: function for function, ufunc in UFUNCS.items() if ufunc is not np.matmul}


@bookkeeping
def holds_objects(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype == object


def call_on_objects(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """A NumPy function or operator, some of whose operands are arrays of objects."""
    are_numbers = _hold_only_numbers([*args, *kwargs.values()])
    if not are_numbers and (found := _item_by_item(memory, callee, args, kwargs)):
        return found[0]
    before, logged = reachable(args, kwargs), len(memory.writes)
    result = call_unseen(memory, callee, args, kwargs, before)
    refusal = refusal_for(f"{describe(callee)} has no rule for an array of objects")
    if len(memory.writes) > logged:
        raise refusal
    made = _new_floats(result, before)
    if made and are_numbers:
        convert = functools.partial(_as_floats, memory)
        floats = memory.call(callee, *trees.mapped(convert, args), **trees.mapped(convert, kwargs))
        return _with_floats(memory, result, floats)
    distrust(memory, made, refusal)
    return result


@bookkeeping
def _hold_only_numbers(values: list[Any]) -> bool:
    arrays = filter(holds_objects, trees.leaves(values))
    return all(is_number(item) for array in arrays for item in array.flat)


@bookkeeping
def _new_floats(result: Any, before: list[Any]) -> list[Any]:
    old = set(map(id, before))
    return [v for v in reachable(result, into_code=False) if id(v) not in old and is_inexact(v)]


def _as_floats(memory: Memory, value: Any) -> Any:
    return memory.call(np.array, plainly(value.tolist, [], {})) if holds_objects(value) else value


def _with_floats(memory: Memory, result: Any, floats: Any) -> Any:
    """`floats` is the same result, computed on plain arrays."""
    if isinstance(result, list | tuple):
        parts = [_with_floats(memory, *pair) for pair in zip(result, floats, strict=True)]
        return trees.rebuilt(result, list(enumerate(parts)))
    if not holds_objects(result):
        return memory.call(type(result), floats) if type(result) in (float, complex) else floats
    items = memory.call(memory.call(np.ravel, floats).tolist)
    for index, item in zip(_indices(result), items, strict=True):
        if is_inexact(result[index]):
            result[index] = item
    return result


@bookkeeping
def _indices(array: Any) -> list[Any]:
    return list(np.ndindex(array.shape))


def _item_by_item(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> list[Any]:
    """Arithmetic, sums and products, by the items' own operators. Else the list is empty."""
    name = getattr(callee, "__name__", "")
    if name in ("sum", "mean") and len(args) + len(kwargs) == 1 + ("axis" in kwargs):
        total = plainly(
            _for_each_item(memory, operator.add, 2).reduce, args, {"axis": None, **kwargs}
        )
        count = np.size(args[0], kwargs.get("axis"))
        return [total if name == "sum" else memory.call(operator.truediv, total, count)]
    if name in ("dot", "matmul") and not kwargs and {*map(np.ndim, args)} <= {1, 2}:
        left, right = args
        left = left if np.ndim(right) == 1 else memory.call(np.expand_dims, left, -1)
        return [memory.call(np.sum, memory.call(operator.mul, left, right), axis=-np.ndim(right))]
    function = _OPERATORS.get(UFUNCS.get(callee, callee))
    if function is None or kwargs:
        return []
    operands = [_unpacked(memory, arg) if is_array(arg) else arg for arg in args]
    return [plainly(_for_each_item(memory, function, len(args)), _as_objects(operands), {})]


@bookkeeping
def _for_each_item(memory: Memory, function: Any, count: int) -> Any:
    return np.frompyfunc(functools.partial(memory.call, function), count, 1)


@bookkeeping
def _as_objects(operands: list[Any]) -> list[Any]:
    return [np.asarray(operand, dtype=object) for operand in operands]


def _unpacked(memory: Memory, value: Any) -> Any:
    """Nested lists in the place of each array of floats."""
    if isinstance(value, list | tuple):
        return [_unpacked(memory, item) for item in value]
    return memory.call(value.tolist) if is_array(value) and is_inexact(value) else value


def packed(memory: Memory, result: Any, source: Any) -> Any:
    """`result` is an array of objects that was just made of `source`."""
    if not _new_floats(result, reachable(source)):
        return result
    return _as_objects([_unpacked(memory, source)])[0].reshape(result.shape)


def write(memory: Memory, array: Any, index: Any, value: Any) -> None:
    """NumPy either keeps each array in `value` whole, or takes it apart into new floats."""
    array[index] = value
    if _new_floats(array[index], reachable(value)):
        array[index] = _unpacked(memory, value)
