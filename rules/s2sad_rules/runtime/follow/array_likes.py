"""Rules called on more than plain arrays: subclasses, labelled data and objects that convert.

An object's own Python code is followed where it has some. Otherwise the call is made on the data
inside, and only counts if it gives what the user's call gives.
"""

from __future__ import annotations

import array
import math
import numbers
import operator
import sys
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import PYTHON_NUMBERS, Array, field_of, is_array, is_inexact
from s2sad_rules.arrays.residence import is_device
from s2sad_rules.runtime.follow.hooks import python_method
from s2sad_rules.runtime.follow.object_arrays import UFUNCS, call_on_objects, holds_objects
from s2sad_rules.runtime.follow.records import call_on_records
from s2sad_rules.runtime.follow.stand_ins import Setting
from s2sad_rules.runtime.memory.layout import is_structured, shares_data
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.memory.trees import is_table
from s2sad_rules.runtime.unseen.foreign import (
    FEW_OBJECTS,
    call_foreign,
    call_unseen,
    only_constants,
    plainly,
)
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping
from s2sad_rules.table.naming import describe

_OPTIONS = (str, type, slice, range, type(None), type(...), np.dtype, np.random.Generator, Setting)
_SEQUENCES = (list, tuple)
USUAL = frozenset([*PYTHON_NUMBERS, np.float64, np.complex128, str, type, type(None)])
USUAL |= {np.int64, type(np.dtype(float))}
ROUNDING = (math.floor, math.ceil, math.trunc, round)
_BLIND_TO_MASKS = ("numpy.linalg", "numpy.fft")  # their source ends in kernels that have no rule
_REMEDY = "Convert it to a plain array first, with `np.asarray` or the like."


@bookkeeping
def is_plain(value: Any) -> bool:
    """Is it made of arrays, numbers and options, with no object that runs code of its own?"""
    if isinstance(value, _SEQUENCES):
        return USUAL.issuperset(map(type, value)) or all(map(is_plain, value))
    if field_of(value) is not None or isinstance(value, _OPTIONS):
        return True
    return "DType" in str(type(value)) or is_device(value)


@bookkeeping
def is_subclass(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not is_array(value)


@bookkeeping
def rounds_object(callee: Any, args: Args) -> bool:
    """Rounding a number gives a constant, but an object's own method may give anything."""
    return (
        callee in ROUNDING and bool(args) and bool(python_method(args[0], f"__{callee.__name__}__"))
    )


def call_with_objects(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> list[Any]:
    """The result in a list, which is empty if there is no way to follow the call."""
    odd = odd_objects([*args, *kwargs.values()])
    most = FEW_OBJECTS if all(map(is_subclass, odd)) else sys.maxsize
    if constants := only_constants(memory, args, kwargs, most=most):
        return [call_unseen(memory, callee, args, kwargs, constants)]
    for value in odd:
        if own := _own_code(callee, value, args, odd):
            result = memory.call(*own, **kwargs)
            if result is not NotImplemented:
                return [result]
    if any(map(is_structured, odd)):
        return call_on_records(memory, callee, args, kwargs)
    takes_number = getattr(callee, "__module__", None) in ("math", "cmath") or type(callee) is type
    plain_args = [converted(memory, arg, takes_number) for arg in args]
    plain_kwargs = {name: converted(memory, arg, False) for name, arg in kwargs.items()}
    if others := odd_objects([*plain_args, *plain_kwargs.values()]):
        if not all(map(holds_objects, others)):
            return []
        return [call_on_objects(memory, callee, plain_args, plain_kwargs)]
    if not any(is_subclass(value) or is_table(value) for value in odd):
        return [memory.call(callee, *plain_args, **plain_kwargs)]
    with np.errstate(all="ignore"):
        on_data = memory.call(callee, *plain_args, **plain_kwargs)
    return [None if on_data is None else with_derivative(memory, on_data, callee, args, kwargs)]


@bookkeeping
def odd_objects(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [found for item in value for found in odd_objects(item)]
    return [] if is_plain(value) else [value]


@bookkeeping
def _own_code(callee: Any, value: Any, args: Args, odd: list[Any]) -> tuple[Any, ...] | None:
    """The Python function that NumPy would hand this call to, with its arguments."""
    ufunc = UFUNCS.get(callee, getattr(callee, "__self__", callee))
    if isinstance(ufunc, np.ufunc):
        method = python_method(value, "__array_ufunc__")
        how = (
            callee.__name__ if hasattr(callee, "__self__") and callee not in UFUNCS else "__call__"
        )
        return (method, value, ufunc, how, *args) if method else None
    source = getattr(callee, "_implementation", None)
    if source and (method := python_method(value, "__array_function__")):
        classes = tuple(
            {type(part) for part in [*args, *odd] if hasattr(type(part), "__array_function__")}
        )
        return _by_array_function, method, value, callee, classes, tuple(args)
    name, home = getattr(callee, "__name__", ""), getattr(callee, "__module__", "")
    heeds_mask = isinstance(value, np.ma.MaskedArray) and home not in _BLIND_TO_MASKS
    if isinstance(source, FunctionType) and (heeds_mask or python_method(value, name)):
        return source, *args
    if callee in (*ROUNDING, pow) and value is args[0]:
        return (method, *args) if (method := python_method(value, f"__{name}__")) else None
    return None


def _by_array_function(
    method: Any, value: Any, function: Any, classes: Any, args: Args, /, **kwargs: Any
) -> Any:
    return method(value, function, classes, args, kwargs)


def converted(memory: Memory, value: Any, takes_number: bool) -> Any:
    """What NumPy would convert an object to, with that conversion differentiated."""
    if is_plain(value) or type(value) is np.ndarray:
        return value
    if isinstance(value, list | tuple):
        items = [converted(memory, item, takes_number) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, numbers.Number):
        return _as_builtin(value)
    if is_subclass(value):
        return data_of(value)
    if takes_number and (method := python_method(value, "__float__")):
        return memory.call(method, value)
    if isinstance(value, np.flatiter):
        return memory.call(operator.getitem, value, slice(None))
    if memory.call(hasattr, value, "__array__"):  # NumPy asks the instance too
        return memory.call(memory.call(getattr, value, "__array__"))
    is_sequence = python_method(value, "__getitem__") and hasattr(type(value), "__len__")
    if isinstance(value, Sequence | array.array) or (
        is_sequence and not _is_other_container(value)
    ):
        return converted(memory, memory.call(list, value), False)
    return value


@bookkeeping
def _is_other_container(value: Any) -> bool:
    return hasattr(type(value), "keys") or hasattr(type(value), "__array_priority__")


@bookkeeping
def _as_builtin(value: Any) -> Any:
    classes: list[Any] = [int, float, complex]
    return next((cls(value) for cls in classes if isinstance(value, cls)), value)


@bookkeeping
def data_of(array: Any) -> Array:
    """The plain array that a subclass's instance views, and so shares its derivative with."""
    return np.asarray(array)


def with_derivative(memory: Memory, on_data: Any, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """The result of the user's call, with the derivative of the same call on plain data."""
    return _linked(memory, on_data, plainly(callee, args, kwargs), callee)


def _linked(memory: Memory, on_data: Any, result: Any, callee: Any) -> Any:
    if not memory.holds_tracked(on_data):
        return result
    if (
        is_plain(result)
        and not is_array(result)
        and type(result) is type(on_data)
        and _agree(result, on_data)
    ):
        return on_data
    if isinstance(result, _SEQUENCES) and type(result) is type(on_data):
        pairs = zip(on_data, result, strict=True)
        parts = [_linked(memory, plain, part, callee) for plain, part in pairs]
        return type(result)(*parts) if hasattr(result, "_fields") else type(result)(parts)
    if not _is_view(memory, result):
        give_derivative(memory, on_data, result, callee)
    return result


def give_derivative(memory: Memory, on_data: Any, result: Any, callee: Any) -> None:
    """Write the on_data's values over the result's, which are the same."""
    data, is_valid = _target(on_data, result, callee)
    values = memory.call(np.reshape, on_data, data.shape)
    if is_valid is not ...:
        values = memory.call(operator.getitem, values, is_valid)
    memory.call(operator.setitem, data, is_valid, values)


@bookkeeping
def _is_view(memory: Memory, result: Any) -> bool:
    """Its data has an adjoint already, or it is the constant that stands for a masked entry."""
    if type(result).__name__ == "MaskedConstant":
        return True
    is_wrapper = isinstance(result, np.ndarray) or is_table(result)
    return is_wrapper and memory.is_tracked(np.asarray(result))


@bookkeeping
def _agree(first: Any, second: Any) -> bool:
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(_agree, first, second))
    return np.shape(first) == np.shape(second) and bool(np.all(_is_same(first, second)))


def _is_same(first: Array, second: Array) -> Array:
    """Libraries may sum in another order."""
    if not is_inexact(first):
        return first == second
    tolerance = 1e3 * np.finfo(np.result_type(first)).eps
    scale = np.max(np.abs(first), where=np.isfinite(first), initial=0)
    return np.isclose(first, second, rtol=0, atol=tolerance * scale, equal_nan=True)


@bookkeeping
def _target(on_data: Any, result: Any, callee: Any) -> tuple[Array, Any]:
    """A writable view of the result's data, and the index of the part that is the on_data's."""
    if isinstance(result, np.ndarray) or is_table(result):
        data = np.asarray(result)
        is_hidden = np.ma.getmaskarray(result) if hasattr(result, "recordmask") else np.False_
        if (
            is_inexact(data)
            and shares_data(data, np.asarray(result))
            and data.size == np.size(on_data)
        ):
            is_same = _is_same(data, np.reshape(on_data, data.shape))
            if np.all(is_same | is_hidden):
                view = data.view()
                view.flags.writeable = True
                return view, ... if np.all(is_same) else is_same
    name = type(result).__name__
    raise Refusal(f"{describe(callee)} does not treat this {name} like a plain array", _REMEDY)


def view(memory: Memory, source: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A view shares its source's adjoint, as long as it reads the bytes as the same numbers."""
    base = np.ndarray if isinstance(source, np.ndarray) else np.generic
    result = plainly(base.view, [source, *args], kwargs)
    if base is np.generic and type(result) is type(source):
        return source
    if base is np.ndarray and _keeps_numbers(source.dtype, result.dtype):
        return result
    refusal = _reinterpreted(result.dtype)

    def check() -> None:
        if memory.is_tracked(source):
            raise refusal

    check()
    memory.record(check, check)  # differentiated values may yet be written there
    return result


def new_array(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """`ndarray.__new__`. Subclasses lay themselves over another array, which makes a view of it."""
    buffer = kwargs.get("buffer", args[3] if len(args) > 3 else None)
    if isinstance(buffer, np.ndarray):
        result = plainly(callee, args, kwargs)
        if _has_same_entries(buffer, result):
            return result
    return call_foreign(memory, callee, args, kwargs)


@bookkeeping
def _has_same_entries(buffer: Any, array: Any) -> bool:
    """Is each entry of the array one of the buffer's, and not bytes from two?"""
    buffer, array = np.asarray(buffer), np.asarray(array)
    offset = array.ctypes.data - buffer.ctypes.data
    is_aligned = not any(step % array.itemsize for step in (offset, *array.strides))
    return is_inexact(array) and array.dtype == buffer.dtype and is_aligned


@bookkeeping
def _keeps_numbers(old: Any, new: Any) -> bool:
    if old.names and not new.names:
        return all(_keeps_numbers(old[name].base, new) for name in old.names)
    if new.names and not old.names:
        return _keeps_numbers(new, old)
    if old.kind in "fc" and new.kind in "fc":
        return bool(np.finfo(old).dtype == np.finfo(new).dtype and old.isnative == new.isnative)
    return bool(old == new)


@bookkeeping
def _reinterpreted(dtype: Any) -> Refusal:
    return Refusal(f"`view` reads the bytes of differentiated values as {dtype}")
