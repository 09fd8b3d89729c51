"""Python's operators, on numbers, containers and classes that overload them."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import (
    Array,
    field_of,
    is_array,
    is_device_array,
    is_inexact,
    is_number,
)
from s2sad_rules.runtime.follow import hooks
from s2sad_rules.runtime.follow.array_likes import data_of, is_subclass
from s2sad_rules.runtime.follow.hooks import python_method
from s2sad_rules.runtime.follow.items import CONTAINERS, set_item
from s2sad_rules.runtime.follow.object_arrays import UFUNCS
from s2sad_rules.runtime.follow.printing import to_text
from s2sad_rules.runtime.follow.rule_steps import RAISED_AFTER_WRITING, apply_rule
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import call_foreign
from s2sad_rules.table.forms import bookkeeping

_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and_ or_ xor lshift rshift"
REFLECTED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}
_IMMUTABLE_NUMBERS = frozenset([int, float, complex, np.float64])
_NOT_NUMBERS = frozenset([str, type(None), type(np.dtype(float))])

BINARY = [getattr(operator, name) for name in [*_ARITHMETIC.split(), *REFLECTED]]
UNARY = [operator.neg, operator.pos, operator.invert, operator.abs, abs]
IN_PLACE = {
    getattr(operator, f"i{name.rstrip('_')}"): getattr(operator, name)
    for name in _ARITHMETIC.split()
}


def unary(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    method = python_method(args[0], f"__{callee.__name__}__") if len(args) == 1 else None
    if method:
        return memory.call(method, *args)
    return apply_rule(memory, f"operator.{callee.__name__}", callee, args, kwargs)


def binary(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    left, right = args
    if type(left) in _NOT_NUMBERS and type(right) in _NOT_NUMBERS and callee is not operator.mod:
        return callee(left, right)
    if _is_numeric(left, right):
        return apply_rule(memory, f"operator.{callee.__name__}", callee, args, kwargs)
    is_comparison = callee.__name__ in REFLECTED
    for method, first, second in _overloads(callee, left, right):
        result = (
            memory.call(method, first, second) if _has_source(method) else method(first, second)
        )
        if result is not NotImplemented:
            return result
    if callee is operator.mod and isinstance(left, str | bytes):
        return to_text(memory, callee, args, kwargs)
    if is_comparison and type(left) in (*hooks.SEQUENCES, dict):
        return callee(*[hooks.stand_in(memory, side, hooks.COMPARING) for side in args])
    if is_comparison or (_is_builtin(left) and _is_builtin(right)):
        return callee(left, right)
    if any(field_of(side) is not None or isinstance(side, np.ndarray) for side in args):
        return apply_rule(memory, f"operator.{callee.__name__}", callee, args, kwargs)
    return call_foreign(memory, callee, args, kwargs)


@bookkeeping
def _is_numeric(left: Any, right: Any) -> bool:
    if field_of(left) is not None and field_of(right) is not None:
        return True
    for number, other in ((left, right), (right, left)):
        if type(other) in (list, tuple) and (is_array(number) or isinstance(number, np.inexact)):
            return True
    return False


@bookkeeping
def _is_builtin(value: Any) -> bool:
    """Is it no number that could be differentiated, and nothing that computes with one?"""
    if is_inexact(value):
        return False
    if isinstance(value, (*CONTAINERS, type, int, float, complex, np.integer)):
        return True
    return type(value).__module__ in ("builtins", "types", "typing")


@bookkeeping
def _has_source(method: Any) -> bool:
    """Comparisons that dataclasses generate have none, and give only truth values."""
    is_comparison = method.__name__.strip("_") in REFLECTED
    return not (is_comparison and method.__code__.co_filename == "<string>")


@bookkeeping
def _overloads(callee: Any, left: Any, right: Any) -> list[tuple[Any, Any, Any]]:
    """The methods written in Python that the operator would try, in order."""
    name = callee.__name__.rstrip("_")
    own = python_method(left, f"__{name}__")
    reflected = python_method(right, f"__{REFLECTED.get(name, 'r' + name)}__")
    if (type(left) is type(right) and name not in REFLECTED) or not _defers(left, right):
        reflected = None
    tries = [(own, left, right), (reflected, right, left)]
    if isinstance(right, type(left)) and reflected is not python_method(left, f"__r{name}__"):
        tries.reverse()
    return [entry for entry in tries if entry[0] is not None]


def _defers(left: Any, right: Any) -> bool:
    """NumPy gives the right operand its turn only in some cases."""
    if not isinstance(left, np.ndarray | np.generic):
        return True
    if is_subclass(right):
        return True
    cls: Any = type(right)
    if hasattr(cls, "__array_ufunc__"):
        return cls.__array_ufunc__ is None
    priority = getattr(cls, "__array_priority__", 0)
    if not is_number(priority) or priority > 0:
        return True
    is_sequence = hasattr(cls, "__len__") and hasattr(cls, "__getitem__")
    return isinstance(left, np.generic) and not is_sequence and not hasattr(cls, "__array__")


def in_place(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    left, right = args
    if type(left) in _IMMUTABLE_NUMBERS:
        return memory.call(IN_PLACE[callee], left, right)
    if is_array(left) and (left.ndim or not is_device_array(left)):
        return _into_array(memory, callee, left, right)
    if method := python_method(left, f"__{callee.__name__}__"):
        result = memory.call(method, left, right)
        if result is not NotImplemented:
            return result
    elif isinstance(left, CONTAINERS) and hasattr(left, f"__{callee.__name__}__"):
        if callee is operator.iadd and is_array(right):
            return binary(memory, operator.add, args, kwargs)  # NumPy's sum comes first
        return memory.call(getattr(left, f"__{callee.__name__}__"), right)
    elif is_subclass(left) and not python_method(left, "__array_ufunc__"):
        _into_array(memory, callee, data_of(left), right)
        return left
    elif is_subclass(left) and IN_PLACE[callee] in UFUNCS:
        return memory.call(UFUNCS[IN_PLACE[callee]], left, right, out=(left,))
    elif field_of(left) is None and hasattr(type(left), f"__{callee.__name__}__"):
        return call_foreign(memory, callee, args, kwargs)
    return binary(memory, IN_PLACE[callee], args, kwargs)


def _into_array(memory: Memory, callee: Any, target: Array, operand: Any) -> Array:
    is_idle = not memory.holds_tracked([target, operand]) and field_of(operand) is not None
    if is_idle and not memory.place:
        memory.save(target)
        memory.record(memory.undo)
        return callee(target, operand)
    try:
        result = memory.call(IN_PLACE[callee], target, operand)
    except RAISED_AFTER_WRITING:
        with np.errstate(all="ignore"):
            set_item(memory, target, ..., memory.call(IN_PLACE[callee], target, operand))
        raise
    if not _fits(result, target):
        return callee(target, operand)  # raises NumPy's own error
    set_item(memory, target, ..., result)
    return target


@bookkeeping
def _fits(result: Any, target: Array) -> bool:
    if field_of(result) is None or not isinstance(target.dtype, np.dtype):
        return True  # the write will say what is wrong
    return result.shape == target.shape and bool(
        np.can_cast(result.dtype, target.dtype, "same_kind")
    )
