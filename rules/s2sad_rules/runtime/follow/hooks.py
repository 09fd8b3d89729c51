"""Special methods that compiled code calls by itself, as `sorted` calls `__lt__`.

They give only truth values, counts and text, but one that fills a cache on the way leaves numbers
behind. So such an object is handed over in a stand-in, through which its methods are followed.
"""

from __future__ import annotations

import dis
import functools
import operator
import sys
from collections.abc import Collection
from types import FunctionType, MemberDescriptorType
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import field_of
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.runtime.unseen.reach import is_installed
from s2sad_rules.table.forms import bookkeeping

COMPARING = ("__lt__", "__gt__", "__le__", "__ge__", "__eq__")
TESTING = ("__bool__", "__len__")
SHOWING = ("__repr__", "__str__", "__format__")
_COMPILED = frozenset([type(None), bool, int, float, str, list, tuple, dict, type, FunctionType])
_ATOMS = frozenset([type(None), bool, int, str])
_TABLES = frozenset([dict, set, frozenset, str])
_COMPUTED = frozenset(
    [property, staticmethod, functools.partialmethod, functools.singledispatchmethod]
)
_EFFECTS = ("CALL", "STORE_ATTR", "STORE_SUBSCR", "STORE_GLOBAL", "STORE_DEREF")


@bookkeeping
def class_member(classes: Any, name: str) -> Any:
    for cls in classes:
        if name in cls.__dict__:
            return cls.__dict__[name]
    return None


@bookkeeping
def python_method(value: Any, name: str) -> FunctionType | None:
    """The method of this name, if the value's class has one written in Python."""
    if type(value) in _COMPILED or type(value) is np.ndarray:
        return None
    for cls in type(value).__mro__:
        if name in cls.__dict__:
            found = cls.__dict__[name]
            if type(found) in _COMPUTED and name.startswith("__"):
                found = _by_attribute(name)
            return found if type(found) is FunctionType and field_of(value) is None else None
    return None


@functools.cache
def _by_attribute(name: str) -> Any:
    """Stands for a special method that a descriptor gives."""

    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(self, name)(*args, **kwargs)

    method.__name__ = name
    return method


@bookkeeping
def own_attributes(value: Any) -> Any:
    """Its `__dict__`, found without running any code of its class."""
    return object.__getattribute__(value, "__dict__") if type(value).__dictoffset__ else {}


@bookkeeping
def hook(cls: type, name: str) -> FunctionType | None:
    """The class's special method, if it could leave something behind."""
    method = class_member(cls.__mro__, name)
    if type(method) is not FunctionType or method.__code__.co_filename == "<string>":
        return None
    home = sys.modules.get(method.__globals__.get("__name__", ""))
    if (
        cls is not _StandIn
        and home
        and is_installed(vars(home))
        and (name in SHOWING or hasattr(cls, "__array__"))
    ):
        return None
    attributes = _attributes_read(method.__code__)
    if attributes is None or hasattr(cls, "__getattr__"):
        return method
    members = (class_member(cls.__mro__, attribute) for attribute in attributes)
    is_computed = any(
        hasattr(type(m), "__get__") and type(m) is not MemberDescriptorType for m in members
    )
    return method if is_computed else None


@functools.lru_cache(maxsize=1024)
def _attributes_read(code: Any) -> tuple[str, ...] | None:
    """None if the code does more than read and compare."""
    if any(step.opname.startswith(_EFFECTS) for step in dis.get_instructions(code)):
        return None
    return tuple(code.co_names)


@bookkeeping
def is_plain_search(container: Any, item: Any) -> bool:
    """Does looking for this item compare nothing but names and counts?"""
    if type(item) not in _ATOMS:
        return False
    is_short = type(container) in (list, tuple) and len(container) <= 64
    return type(container) in _TABLES or (is_short and _ATOMS.issuperset(map(type, container)))


@bookkeeping
def has_hooks(value: Any, names: Collection[str], depth: int = 4) -> bool:
    """A long list counts as being like its ends, so that a heap's steps stay logarithmic."""
    cls = type(value)
    if cls in _ATOMS:
        return False
    if cls in SEQUENCES or cls is dict:
        items = list(value.values()) if cls is dict else value
        sample = items if len(items) <= 8 else [*items[:2], items[-1]]
        return depth > 0 and any(has_hooks(item, names, depth - 1) for item in sample)
    return cls not in _COMPILED and field_of(value) is None and any(hook(cls, n) for n in names)


@bookkeeping
def stand_in(memory: Memory, value: Any, names: Collection[str]) -> Any:
    if not has_hooks(value, names):
        return value
    if type(value) is dict:
        return {key: stand_in(memory, item, names) for key, item in value.items()}
    if type(value) in SEQUENCES:
        wrapper = _Tuple if isinstance(value, tuple) else _List
        return wrapper(stand_in(memory, item, names) for item in value).standing_for(value)
    return _StandIn(memory, value)


@bookkeeping
def original(value: Any) -> Any:
    return value.original if isinstance(value, _StandIn | _Container) else value


class _Container:
    def standing_for(self, original: Any) -> _Container:
        self.original = original
        return self


class _Tuple(_Container, tuple[Any, ...]):
    pass


class _List(_Container, list[Any]):
    pass


SEQUENCES = (list, tuple, _List, _Tuple)  # a nested derivative meets the inner one's stand-ins


class _StandIn:
    def __init__(self, memory: Memory, original: Any) -> None:
        self._call, self.original = memory.attempt, original

    def __lt__(self, other: Any) -> Any:
        return self._call(operator.lt, self.original, original(other))

    def __gt__(self, other: Any) -> Any:
        return self._call(operator.gt, self.original, original(other))

    def __le__(self, other: Any) -> Any:
        return self._call(operator.le, self.original, original(other))

    def __ge__(self, other: Any) -> Any:
        return self._call(operator.ge, self.original, original(other))

    def __eq__(self, other: Any) -> Any:
        other = original(other)
        return self.original is other or self._call(operator.eq, self.original, other)

    def __repr__(self) -> Any:
        return self._call(repr, self.original)

    def __str__(self) -> Any:
        return self._call(str, self.original)

    def __format__(self, specification: str) -> Any:
        return self._call(format, self.original, specification)

    def __getattr__(self, name: str) -> Any:
        return self._call(getattr, self.original, name)

    def __getitem__(self, key: Any) -> Any:
        return self._call(operator.getitem, self.original, key)

    def __float__(self) -> Any:
        return self._call(float, self.original)

    def __int__(self) -> Any:
        return self._call(int, self.original)


PLACEHOLDER = getattr(functools, "Placeholder", None)  # from Python 3.14


@bookkeeping
def gaps_in(partial: functools.partial[Any]) -> list[int]:
    """The positions of its placeholders, which a call's first arguments fill."""
    return [i for i, item in enumerate(partial.args) if item is PLACEHOLDER is not None]
