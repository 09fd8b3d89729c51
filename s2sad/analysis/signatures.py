"""Describe run-time values. A signature is quick to make and compare; its kind comes on demand."""

from __future__ import annotations

import dataclasses
import logging
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from s2sad.analysis import kinds
from s2sad.analysis.kinds import ANY_KEY, KEYS, UNKNOWN, Activity, Kind, Site
from s2sad_rules.arrays.namespaces import PYTHON_NUMBERS, field_of, is_array
from s2sad_rules.runtime.follow.hooks import python_method
from s2sad_rules.runtime.unseen.reach import is_library
from s2sad_rules.table import registry

Signature = tuple[Any, ...]
IsActive = Callable[[Any], bool]

_UNKNOWN: Signature = ("unknown",)
_INERT = (str, range, slice, np.random.Generator, logging.Logger)
_MAX_DEPTH = 4
_MAX_NAMED = 48


def nothing_is_active(value: Any) -> bool:
    return False


@dataclasses.dataclass(frozen=True)
class Describer:
    """`max_length` bounds the time spent on a container that is passed again and again."""

    max_length: int = sys.maxsize
    knows_closures: bool = True  # a function made at run time may be a new object in every call

    def __call__(self, value: Any, is_active: IsActive, depth: int = 0) -> Signature:
        cls = type(value)
        if cls is np.float16 or (cls is np.ndarray and value.dtype.char == "e"):
            return _UNKNOWN  # only the run time widens it, so that a partial loses no digits
        if cls is np.ndarray and (field := _FIELDS.get(value.dtype.kind)):
            return ("array", field, value.ndim, is_active(value))
        if cls in PYTHON_NUMBERS:
            return ("python", PYTHON_NUMBERS[cls], 0, is_active(value))
        if cls is not value.__class__:  # a proxy
            return _UNKNOWN
        if field := field_of(value):
            on_host = isinstance(value, np.ndarray | np.generic)
            form = "device" if not on_host else "array" if is_array(value) else "scalar"
            return (form, field, value.ndim, is_active(value))
        if cls in _INERT:
            return ("inert", cls)
        if isinstance(value, np.dtype):
            return ("dtype", _FIELDS[value.kind]) if value.kind in _FIELDS else _UNKNOWN
        if self._is_fixed(value):
            return ("known", kinds.Known(value))
        if depth >= _MAX_DEPTH:
            return _UNKNOWN
        return self._container(value, lambda item: self(item, is_active, depth + 1))

    def _is_fixed(self, value: Any) -> bool:
        if isinstance(value, FunctionType | type):
            return self.knows_closures or "<" not in value.__qualname__
        if isinstance(value, BuiltinFunctionType):
            return value.__self__ is None or isinstance(value.__self__, ModuleType)
        if value is None or value is ... or isinstance(value, ModuleType | np.ufunc):
            return True
        return callable(value) and not hasattr(value, "__self__") and bool(registry.name_of(value))

    def _container(self, value: Any, describe: Callable[[Any], Signature]) -> Signature:
        cls = type(value)
        is_tuple = cls is tuple or (isinstance(value, tuple) and _is_named_tuple(cls))
        if is_tuple and len(value) <= _MAX_NAMED:
            return ("tuple", cls, tuple(map(describe, value)))
        if cls in (list, tuple, dict) and len(value) > self.max_length:
            return ("box", cls, ((ANY_KEY, _UNKNOWN), (KEYS, _UNKNOWN)))
        if cls in (list, tuple):
            return ("box", cls, _unnamed(ANY_KEY, map(describe, value)))
        if cls is dict:
            keys = _unnamed(KEYS, map(describe, value))
            if len(value) <= _MAX_NAMED and all(type(key) is str for key in value):
                return ("box", cls, (*keys, *((k, describe(v)) for k, v in value.items())))
            return ("box", cls, keys + _unnamed(ANY_KEY, map(describe, value.values())))
        if _is_transparent(value) and len(vars(value)) <= _MAX_NAMED:
            return ("box", cls, tuple((name, describe(v)) for name, v in vars(value).items()))
        return _UNKNOWN


_FIELDS = {"b": "b", "i": "i", "u": "i", "f": "f", "c": "c"}


def _unnamed(key: str, signatures: Any) -> tuple[tuple[str, Signature], ...]:
    return tuple((key, signature) for signature in dict.fromkeys(signatures))


def _is_named_tuple(cls: type) -> bool:
    overrides = ("__getitem__", "__iter__", "__add__", "__mul__", "__getattribute__", "__array__")
    changed = any(getattr(cls, name, None) is not getattr(tuple, name, None) for name in overrides)
    return hasattr(cls, "_fields") and not changed


def _is_transparent(value: Any) -> bool:
    """Is this an instance whose attributes are just the entries of its `__dict__`?"""
    cls: Any = type(value)
    if cls is SimpleNamespace:
        return True
    if cls.__new__ is not object.__new__ or not hasattr(value, "__dict__"):
        return False
    home = sys.modules.get(cls.__module__)
    is_users = home is None or not is_library(vars(home))
    is_plain = not python_method(value, "__getattribute__") and not registry.has_overrides(value)
    return is_users and is_plain


def kind_of(signature: Signature, site: Site) -> Kind:
    """`site` is where the value's arrays and containers count as coming from."""
    sites = frozenset([site])
    match signature:
        case ("python" | "scalar" | "array" | "device" as form, field, rank, is_active):
            activity = Activity.ACTIVE if is_active and field in "fc" else Activity.CONSTANT
            homes = frozenset({"array": ["host"], "device": ["device"]}.get(form, []))
            if form == "device":
                form = "array" if rank else "scalar"  # a reduction gives a 0-d array there
            own = sites if form == "array" else frozenset()
            return kinds.Numeric(
                frozenset(field), frozenset([form]), rank, activity, own, None, homes
            )
        case ("inert", cls):
            return kinds.Inert(cls)
        case ("dtype", field):
            return kinds.Inert(np.dtype, frozenset(field))
        case ("known", known):
            return known  # type: ignore[no-any-return]
        case ("tuple", cls, items):
            return kinds.Tuple(tuple(kind_of(item, site) for item in items), cls)
        case ("box", cls, entries):
            joined: dict[Any, Kind] = {}
            for key, item in entries:
                joined[key] = kinds.join(joined.get(key, kinds.NOTHING), kind_of(item, site))
            return kinds.Box(cls, tuple(joined.items()), frozenset() if cls is tuple else sites)
    return UNKNOWN


def literal_kind(value: Any) -> Kind:
    if type(value) in PYTHON_NUMBERS:
        return kinds.python_number(PYTHON_NUMBERS[type(value)], value)
    return kinds.Inert(bytes) if isinstance(value, bytes) else kinds.Known(value)
