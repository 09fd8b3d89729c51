"""Tell arrays from scalars and other objects, and find the library that computes on them."""

from __future__ import annotations

import functools
import sys
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from s2sad_rules.table.forms import bookkeeping

Array = Any  # an array of any library, or a scalar
# As the result of a `bookkeeping` helper, these tell analysis of a constant array and its field.
Mask = Array  # of booleans
Scale = Array  # of real numbers
Namespace = Any
Pair = tuple[Array, Array]

PYTHON_NUMBERS = {bool: "b", int: "i", float: "f", complex: "c"}
HOST_ARRAYS = (np.ndarray, np.memmap)  # other subclasses have semantics of their own
ARRAY_FUNCTION: Any = type(np.sum)  # NumPy's dispatcher, in front of most of its functions
_PYTHONS_OWN = frozenset(
    [*PYTHON_NUMBERS, type(None), str, list, tuple, dict, slice, type, FunctionType, ModuleType]
)
_NUMPYS_OWN = (np.ndarray, np.generic)
# Asking a class for an attribute that it lacks is slow, so the answers are remembered.
_on_host: set[type] = {*_PYTHONS_OWN, np.ndarray, np.float64}
_MOST_CLASSES = 4096


@bookkeeping
def is_device_array(value: Any) -> bool:
    """Is this an array of a library other than NumPy?"""
    cls = type(value)
    if cls in _on_host or isinstance(value, _NUMPYS_OWN):
        return False
    if hasattr(cls, "__array_namespace__") or is_cupy_array(value):
        return True
    if _is_lasting(cls) and value.__class__ is cls and len(_on_host) < _MOST_CLASSES:
        _on_host.add(cls)
        _field_by_class[cls] = None
    return False


@bookkeeping
def is_host_class(cls: type) -> bool:
    """Is it known by now that no instance is a device's array?"""
    return cls in _on_host or issubclass(cls, _NUMPYS_OWN)


def _is_lasting(cls: type) -> bool:
    """A local class may hold a call's data, and CuPy's stand-in comes and goes."""
    return "<" not in cls.__qualname__ and "cupy" not in str(cls.__module__)


@bookkeeping
def is_cupy_array(value: Any) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(value, cupy.ndarray)


@bookkeeping
def is_array(value: Any) -> bool:
    kind = type(value)
    return kind in HOST_ARRAYS or (kind not in _on_host and is_device_array(value))


@bookkeeping
def is_number(value: Any) -> bool:
    """Is this a Python or NumPy scalar, whose value the host can read for free?"""
    return type(value) in PYTHON_NUMBERS or isinstance(value, np.number | np.bool_)


@bookkeeping
def field_of(value: Any) -> str | None:
    """One of "b", "i", "f" and "c" for a numeric array or scalar, else None."""
    kind = type(value)
    if kind in _field_by_class:
        return _field_by_class[kind]
    if kind in HOST_ARRAYS or isinstance(value, np.generic):
        return FIELD_OF_KIND.get(value.dtype.kind)
    if not is_device_array(value):
        return None
    if isinstance(value.dtype, np.dtype):
        return FIELD_OF_KIND.get(value.dtype.kind)
    isdtype = value.__array_namespace__().isdtype
    return next(field for name, field in _STANDARD_FIELDS if isdtype(value.dtype, name))


FIELD_OF_KIND = {"b": "b", "i": "i", "u": "i", "f": "f", "c": "c"}
_field_by_class: dict[type, str | None] = {
    **dict.fromkeys(_PYTHONS_OWN),
    **PYTHON_NUMBERS,
    **{np.bool_: "b", np.int64: "i", np.float64: "f", np.complex128: "c"},
}
_STANDARD_FIELDS = [
    ("real floating", "f"),
    ("complex floating", "c"),
    ("integral", "i"),
    ("bool", "b"),
]


@bookkeeping
def is_inexact(value: Any) -> bool:
    return field_of(value) in ("f", "c")


@bookkeeping
def is_complex(value: Any) -> bool:
    return field_of(value) == "c"


@bookkeeping
def shape_of(value: Any) -> tuple[int, ...]:
    return getattr(value, "shape", ())


@bookkeeping
def namespace(*values: Any) -> Namespace:
    """The array library of these values: NumPy unless one of them lives elsewhere."""
    for value in values:
        kind = type(value)
        if kind is np.ndarray or _field_by_class.get(kind):
            continue
        if kind in (list, tuple):
            if (found := namespace(*value)) is not np:
                return found
        elif is_device_array(value):
            return cupy_namespace() if is_cupy_array(value) else value.__array_namespace__()
    return np


@functools.cache
def cupy_namespace() -> Namespace:
    """CuPy with its gaps filled. The first of its arrays pays for the import."""
    from s2sad_rules.device.cupy_namespace import xp

    return xp


@bookkeeping
def finds_namespace(function: Any) -> bool:
    """Is this `namespace`, or CuPy's own way to ask for an array's library?"""
    lookup = getattr(sys.modules.get("cupy"), "get_array_module", namespace)
    return function is namespace or function is lookup
