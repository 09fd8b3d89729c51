"""One elementwise operation at run time. It is the commonest step, so its path is kept short."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import conj, select, times, unbroadcast
from s2sad_rules.arrays.namespaces import PYTHON_NUMBERS, Array, field_of, is_inexact, namespace
from s2sad_rules.arrays.tangents import scaled
from s2sad_rules.runtime.follow.primitives import as_arrays
from s2sad_rules.runtime.memory.layout import shares_data
from s2sad_rules.runtime.memory.memory import Args, Handler, Kwargs, Memory
from s2sad_rules.runtime.memory.tape import frozen
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Elementwise, bookkeeping
from s2sad_rules.table.naming import describe

_DOUBLE = np.dtype(float)
_REALS = frozenset([float, np.float64, int, bool, np.int64, np.bool_])
_SCALARS = _REALS | {complex, np.complex128}
_AS_NUMPYS = {bool: np.float64, int: np.float64, float: np.float64, complex: np.complex128}
_SEQUENCES = (list, tuple)
_ON_HOST = (np.ndarray, np.generic)


def with_shortcut(rule: Elementwise, general: Handler) -> Handler:
    """A handler that leaves to `general` all but numbers and plain arrays on the host."""
    return partial(_shortcut, rule, general)


def _shortcut(
    rule: Elementwise, general: Handler, memory: Memory, callee: Any, args: Args, kwargs: Kwargs
) -> Any:
    if kwargs or memory.place or len(args) != rule.arity:
        return general(memory, callee, args, kwargs)
    active = _active_if_plain(memory, rule, args)
    if active is None:
        return general(memory, callee, args, kwargs)
    return _step(memory, rule, callee, args, active) if active else callee(*args)


@bookkeeping
def _active_if_plain(memory: Memory, rule: Elementwise, args: Args) -> list[int] | None:
    """The positions of the differentiated operands; None if any is not plain."""
    active = []
    for position, arg in enumerate(args):
        if type(arg) not in _SCALARS and not (type(arg) is np.ndarray and arg.dtype.kind in "fibc"):
            return None
        if position in rule.partials and memory.is_tracked(arg):
            active.append(position)
    return active


def apply_elementwise(memory: Memory, rule: Elementwise, callee: Any, args: Args) -> Any:
    active = [position for position in rule.partials if memory.holds_tracked(args[position])]
    return _step(memory, rule, callee, frozen(list(args)), active) if active else callee(*args)


def _step(memory: Memory, rule: Elementwise, callee: Any, args: Args, active: list[int]) -> Any:
    result = callee(*args)
    if _is_new_number(rule, callee, args, result):
        memory.track(result)
        pull_back = partial(_pull_back, memory, rule, args, active, result)
        if memory.is_forward:
            memory.record(pull_back, partial(_push_forward, memory, rule, args, active, result))
        else:
            memory.record(pull_back)
    return result


@bookkeeping
def _is_new_number(rule: Elementwise, callee: Any, args: Args, result: Any) -> bool:
    """An operand that is handed back, or a view of one, has its adjoint already."""
    if not isinstance(result, float) and not is_inexact(result):
        checked_numeric(result, callee)
        return False
    if rule.may_alias:
        return not any(shares_data(result, arg) for arg in args)
    return id(result) not in map(id, args)


def _pull_back(
    memory: Memory, rule: Elementwise, args: Args, active: list[int], result: Array
) -> None:
    cotangent = memory.take_if_any(result)
    if cotangent is None:
        return
    chain = select if rule.selects else times
    if _are_real_scalars(result, args):
        out, operands = np.float64(result), list(map(np.float64, args))
        for position in active:
            memory.add(args[position], chain(cotangent, rule.partial(position, np, out, operands)))
        return
    cotangent = conj(cotangent) if rule.conjugates else cotangent
    if _are_doubles(result, args):
        out, *operands = [
            _AS_NUMPYS[type(x)](x) if type(x) in _AS_NUMPYS else x for x in (result, *args)
        ]
        for position in active:
            slope = rule.partial(position, np, out, operands)
            is_one = type(slope) is float and slope == 1  # a literal, as no operand is a float
            memory.add(args[position], cotangent if is_one else chain(cotangent, conj(slope)))
        return
    xp = namespace(result)
    out, operands = _as_operand(xp, result, result), [_as_operand(xp, arg, result) for arg in args]
    for position in active:
        part = chain(cotangent, conj(rule.partial(position, xp, out, operands)))
        add_broadcast(memory, args[position], operands[position], part)


@bookkeeping
def _are_doubles(result: Array, args: Args) -> bool:
    """Are all on the host, with no other precision among them?"""
    if type(result) is complex and _REALS.issuperset(map(type, args)):
        return False  # as for `(-2.0) ** 0.5`, whose partial needs complex operands
    for value in (result, *args):
        if type(value) not in _SCALARS and not (
            type(value) is np.ndarray and value.dtype.char in "dD?l"
        ):
            return False
    return True


@bookkeeping
def _are_real_scalars(result: Array, args: Args) -> bool:
    return isinstance(result, float) and _REALS.issuperset(map(type, args))


def _push_forward(
    memory: Memory, rule: Elementwise, args: Args, active: list[int], result: Array
) -> None:
    xp, parts = namespace(result), []
    out, operands = _as_operand(xp, result, result), [_as_operand(xp, arg, result) for arg in args]
    for position in active:
        tangent = as_arrays(xp, memory[args[position]], False)
        slope = rule.partial(position, xp, out, operands)
        parts.append(scaled(conj(tangent) if rule.conjugates else tangent, slope))
    memory.set(result, sum(parts[1:], parts[0]))


def add_broadcast(memory: Memory, source: Any, as_array: Array, cotangent: Array) -> None:
    if isinstance(source, _SEQUENCES):
        cotangent = unbroadcast(cotangent, as_array)
    memory.add(source, cotangent)


def _as_operand(xp: Any, value: Any, result: Array) -> Array:
    """NumPy's scalars give infinities in a partial where Python's would raise."""
    if _is_narrower(value, result):
        return value.astype(np.finfo(result.dtype).dtype)
    if type(value) not in PYTHON_NUMBERS:
        return xp.asarray(value) if isinstance(value, (list, tuple, range)) else value
    scalar_type = _scalar_type(value, result)
    return value if scalar_type is None else scalar_type(value)


@bookkeeping
def _is_narrower(value: Any, result: Array) -> bool:
    """Then a partial such as `1 / y` would have fewer digits than the result."""
    if not (isinstance(value, _ON_HOST) and isinstance(result, _ON_HOST)):
        return False
    is_short = value.dtype.char in "ef"
    return is_short and value.dtype.itemsize < result.real.dtype.itemsize


@bookkeeping
def _scalar_type(number: Any, result: Array) -> Any:
    """NumPy's type for a Python number, at the result's precision; None for other libraries."""
    dtype = getattr(result, "dtype", _DOUBLE)
    if dtype is _DOUBLE and type(number) is not complex and type(result) is not complex:
        return np.float64
    if not isinstance(dtype, np.dtype):
        return None
    precision = type(result) if type(result) in PYTHON_NUMBERS else result.real.dtype
    return np.result_type(precision, number).type


@bookkeeping
def checked_numeric(result: Any, callee: Any) -> Any:
    """An integer result has no derivative, but text or objects would hide one."""
    if field_of(result) is None and result is not None:
        kind = getattr(result, "dtype", type(result).__name__)
        raise Refusal(f"{describe(callee)} turns a differentiated value into {kind} data")
    return result
