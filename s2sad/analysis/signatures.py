"""Describe run-time values. A signature is quick to make and compare; its kind comes on demand."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import itertools
import logging
import random
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from s2sad.analysis import kinds
from s2sad.analysis.kinds import ANY_KEY, KEYS, UNKNOWN, Activity, Kind, Site
from s2sad.frontend.expressions import CONTENTS
from s2sad.frontend.scope import contents, prototype
from s2sad_rules.arrays.namespaces import (
    ARRAY_FUNCTION,
    FIELD_OF_KIND,
    PYTHON_NUMBERS,
    field_of,
    is_array,
)
from s2sad_rules.runtime.follow.hooks import PLACEHOLDER
from s2sad_rules.runtime.unseen.reach import is_compiled_class, is_general_class, is_general_library
from s2sad_rules.table import registry

Signature = tuple[Any, ...]
IsActive = Callable[[Any], bool]

UNKNOWN_SIGNATURE: Signature = ("unknown",)
GENERATORS = (np.random.Generator, np.random.RandomState)
_INERT = {str, range, slice, logging.Logger, random.Random, *GENERATORS}
_NONE: Signature = ("known", kinds.Known(None))
ATOMS = {*PYTHON_NUMBERS, np.float64, str, slice, type(None)}
_MAX_NAMED = 48


def nothing_is_active(value: Any) -> bool:
    return False


@dataclasses.dataclass(frozen=True)
class Describer:
    """The limits bound the time spent on a container that is passed again and again."""

    max_length: int = sys.maxsize
    max_depth: int = 7
    knows_closures: bool = True  # a written module has no name for a function made at run time

    def __call__(self, value: Any, is_active: IsActive, around: tuple[Any, ...] = ()) -> Signature:
        cls = type(value)
        if cls in PYTHON_NUMBERS:
            return ("python", PYTHON_NUMBERS[cls], 0, is_active(value))
        if value is None:
            return _NONE
        if cls is np.ndarray:
            field = _FIELDS_BY_CODE.get(value.dtype.char)
            return ("array", field, value.ndim, is_active(value)) if field else UNKNOWN_SIGNATURE
        if cls is np.float64:
            return ("scalar", "f", 0, is_active(value))
        if cls in _INERT:
            return ("inert", cls)
        if cls in _opaque:
            return UNKNOWN_SIGNATURE
        if cls not in _CONTAINERS and (signature := self._simple(value, is_active)):
            return signature
        # A class within itself is where circles and trees of objects are cut off.
        identity = cls if cls not in _HOLDERS or _is_uneven(value) else id(value)
        if len(around) >= self.max_depth or identity in around:
            return UNKNOWN_SIGNATURE
        inside, describe = (*around, identity), self.__call__  # quicker than calling the object
        return self._container(value, lambda item: describe(item, is_active, inside), is_active)

    def in_part(self, value: Any, is_active: IsActive, names: Collection[str]) -> Signature:
        """Of an instance's attributes, those with other names are left unknown."""
        cls = type(value)
        if cls in _opaque or is_compiled_class(cls) or not is_plain_class(cls):
            return self(value, is_active)
        attributes = _stored(value)
        if attributes is None or len(attributes) > _MAX_NAMED or self._simple(value, is_active):
            return self(value, is_active)
        entries = [
            (name, self(item, is_active, (cls,)) if name in names else UNKNOWN_SIGNATURE)
            for name, item in attributes.items()
        ]
        return ("box", cls, tuple(entries), None)

    def named(self, value: Any, is_active: IsActive) -> Signature:
        """For a global or a class's member, which stays the same object from call to call."""
        is_local = isinstance(value, (FunctionType, type)) and _is_local(value)
        if is_local and self.knows_closures:
            return ("known", kinds.Known(value))
        return self(value, is_active)

    def _simple(self, value: Any, is_active: IsActive) -> Signature | None:
        if type(value) is not getattr(value, "__class__", None):  # a proxy
            return UNKNOWN_SIGNATURE
        if field := field_of(value):
            on_host = isinstance(value, (np.ndarray, np.generic))
            form = "device" if not on_host else "array" if is_array(value) else "scalar"
            return (form, field, value.ndim, is_active(value))
        if isinstance(value, np.dtype):
            field = FIELD_OF_KIND.get(value.kind)
            return ("dtype", field) if field else UNKNOWN_SIGNATURE
        return ("known", kinds.Known(value)) if self._is_fixed(value) else None

    def _is_fixed(self, value: Any) -> bool:
        if isinstance(value, type):
            return self.knows_closures or not _is_local(value)
        if isinstance(value, FunctionType):
            is_lambda = value.__name__ == "<lambda>" and not self.knows_closures
            return not (_is_local(value) or is_lambda) or bool(registry.name_of(value))
        if id(value) in _RANDOM_FUNCTIONS or type(value) is ARRAY_FUNCTION:
            return True
        if isinstance(value, BuiltinFunctionType):
            return value.__self__ is None or isinstance(value.__self__, ModuleType)
        if isinstance(value, _SINGLE) or type(value) in _GRIDS:
            return not isinstance(value, enum.Enum) or not isinstance(value, int | float | str)
        is_bound = hasattr(type(value), "__self__")
        return callable(value) and not is_bound and bool(registry.name_of(value))

    def _container(
        self, value: Any, describe: Callable[[Any], Signature], is_active: IsActive
    ) -> Signature:
        cls = type(value)
        is_tuple = cls is tuple or (isinstance(value, tuple) and is_named_tuple(cls))
        if is_tuple and len(value) <= _MAX_NAMED:
            return ("tuple", cls, tuple(map(describe, value)))
        if cls in _CONTAINERS and (len(value) > self.max_length or value is sys.modules):
            return ("box", cls, ((ANY_KEY, UNKNOWN_SIGNATURE), (KEYS, UNKNOWN_SIGNATURE)), None)
        if cls in (list, tuple):
            layout = frozenset(map(type, value)) if cls is list else None
            items = _distinct(value, is_active)
            return ("box", cls, _unnamed(ANY_KEY, map(describe, items)), layout)
        if cls is dict:
            keys = _unnamed(KEYS, map(describe, _distinct(value, is_active)))
            if len(value) <= _MAX_NAMED and all(type(key) is str for key in value):
                named = ((key, describe(item)) for key, item in value.items())
                return ("box", cls, (*keys, *named), tuple(value))
            items = _distinct(value.values(), is_active)
            return ("box", cls, keys + _unnamed(ANY_KEY, map(describe, items)), None)
        if cls in (deque, defaultdict):
            is_small = self.knows_closures and len(value) <= self.max_length
            return _collection(value, describe) if is_small else UNKNOWN_SIGNATURE
        if cls is FunctionType:
            return _closure(value, describe) if self.knows_closures else UNKNOWN_SIGNATURE
        if is_sparse_class(cls):
            is_usual = self.knows_closures and len(getattr(value, "shape", ())) == 2  # once made
            data = describe(vars(value).get("data")) if is_usual else UNKNOWN_SIGNATURE
            is_plain = data[0] == "array"
            return ("box", cls, (("data", data),), None) if is_plain else UNKNOWN_SIGNATURE
        is_callable = cls in (MethodType, functools.partial)
        attributes = None if is_callable and not self.knows_closures else _attributes(value)
        if attributes is None or len(attributes) > _MAX_NAMED:
            return UNKNOWN_SIGNATURE
        return ("box", cls, tuple((name, describe(v)) for name, v in attributes.items()), None)


# Not half precision, which the run time widens, so that a partial keeps its digits.
_FIELDS_BY_CODE = {
    c: FIELD_OF_KIND[np.dtype(c).kind] for c in "?fdgFDG" + np.typecodes["AllInteger"]
}
_opaque: set[type] = {np.float16}  # and classes that were found to show nothing of an instance
_MOST_OPAQUE = 1024
_CONTAINERS = (list, tuple, dict)
_HOLDERS = (*_CONTAINERS, FunctionType, MethodType, functools.partial, SimpleNamespace)
_SINGLE = (*map(type, (None, ..., NotImplemented, PLACEHOLDER)), ModuleType, np.ufunc, enum.Enum)
_RANDOM_FUNCTIONS = {id(getattr(np.random, name)) for name in np.random.__all__}
_RANDOM_FUNCTIONS |= {id(getattr(random, name)) for name in random.__all__}
FACTORIES = (float, int, list, dict)  # of a `defaultdict`
_GRIDS = set(map(type, (np.r_, np.c_, np.ogrid, np.mgrid, np.s_)))


def _is_uneven(value: Any) -> bool:
    """A tuple that holds both tuples and other things, as the nodes of a tree mostly do."""
    return type(value) is tuple and tuple in (classes := set(map(type, value))) and len(classes) > 1


def _is_local(value: Any) -> bool:
    """Is this a function or class that a call makes, and may make anew each time?"""
    is_function = isinstance(value, FunctionType)
    return "<locals>" in (value.__code__.co_qualname if is_function else value.__qualname__)


def _distinct(items: Any, is_active: IsActive) -> Any:
    """Those that stand for all. In a table of constants that is one of each class, or row."""
    if len(items) < 3:
        return items
    examples: dict[Any, Any] = dict(zip(map(type, items), items, strict=True))
    atoms, classes = items, set(examples)
    if len(classes) == 1 and (rows := _rows(items, *classes)):
        by_row = map(tuple, map(map, itertools.repeat(type), rows))
        examples = dict(zip(by_row, items, strict=True))
        atoms, classes = itertools.chain.from_iterable(rows), set().union(*examples)
    if not classes <= ATOMS:
        return items
    is_constant = is_active is nothing_is_active or not any(map(is_active, atoms))
    return examples.values() if is_constant else items


def _rows(items: Any, cls: type) -> Any:
    """The cells of each, if they are tuples, or dicts with the same names in the same order."""
    if cls is not dict:
        return items if cls is tuple or is_named_tuple(cls) else None
    names = list(itertools.chain.from_iterable(items))
    is_table = set(map(type, names)) == {str} and names == list(next(iter(items))) * len(items)
    return list(map(dict.values, items)) if is_table else None


def _unnamed(key: str, signatures: Any) -> tuple[tuple[str, Signature], ...]:
    return tuple([(key, signature) for signature in dict.fromkeys(signatures)])


def _collection(value: Any, describe: Callable[[Any], Signature]) -> Signature:
    if type(value) is deque:
        return ("box", deque, _unnamed(ANY_KEY, map(describe, value)), None)
    entries = _unnamed(KEYS, map(describe, value))
    entries += _unnamed(ANY_KEY, map(describe, value.values()))
    is_usual = any(value.default_factory is factory for factory in FACTORIES)
    return ("box", defaultdict, entries, value.default_factory) if is_usual else UNKNOWN_SIGNATURE


def _closure(function: FunctionType, describe: Callable[[Any], Signature]) -> Signature:
    """A closure goes by its code and what its cells hold, so that one version serves them all."""
    is_marked = any(name.startswith(("_s2sad", "__s2sad")) for name in vars(function))
    if is_marked or is_general_library(function.__globals__):
        return UNKNOWN_SIGNATURE
    pairs = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    cells = [("box", CellType, ((CONTENTS, describe(contents(c))),), name) for name, c in pairs]
    entries = (
        ("__closure__", ("tuple", tuple, tuple(cells))),
        ("__defaults__", describe(function.__defaults__)),
        ("__kwdefaults__", describe(function.__kwdefaults__)),
    )
    return ("box", FunctionType, entries, prototype(function))


def is_named_tuple(cls: type) -> bool:
    if not (issubclass(cls, tuple) and hasattr(cls, "_fields")):
        return False
    overrides = ("__getitem__", "__iter__", "__len__", "__getattribute__", "__array__")
    return all(getattr(cls, name, None) is getattr(tuple, name, None) for name in overrides)


def is_sparse_class(cls: type) -> bool:
    return cls.__name__ in _SPARSE and cls.__module__.startswith("scipy.sparse")


# Not `coo_array`: with one row, its product with a vector is a scalar.
_SPARSE = {f"{f}_{form}" for f in ("csr", "csc", "dia", "bsr") for form in ("matrix", "array")}
_SPARSE.add("coo_matrix")


def is_rule_code(function: FunctionType) -> bool:
    return str(function.__module__).startswith(("s2sad_rules.families", "s2sad_rules.arrays"))


def is_users_class(cls: Any) -> bool:
    return not is_general_class(cls)


def is_plain_class(cls: Any) -> bool:
    """Is an instance made, and its attributes found, as for a class that overrides nothing?"""
    is_ordinary = cls.__new__ is object.__new__ and type(cls).__call__ is type.__call__
    is_ordinary &= cls.__getattribute__ is object.__getattribute__ and not hasattr(cls, "__del__")
    return is_ordinary and is_users_class(cls) and not registry.name_of(cls)


def _holders(value: Any) -> int:
    """A store through another name for its `__dict__` would change it unseen."""
    return sys.getrefcount(vars(value))


_ONLY_ITS_OBJECT = _holders(SimpleNamespace())


def _attributes(value: Any) -> dict[str, Any] | None:
    """Those of an instance whose attributes are just what it stores."""
    cls: Any = type(value)
    if cls is SimpleNamespace or (cls.__module__, cls.__name__) == ("argparse", "Namespace"):
        return dict(vars(value)) if _holders(value) == _ONLY_ITS_OBJECT else None
    if cls is functools.partial:
        return {"func": value.func, "args": value.args, "keywords": value.keywords}
    if cls is MethodType:
        is_followed = isinstance(value.__func__, FunctionType) and not registry.name_of(value)
        return {"__func__": value.__func__, "__self__": value.__self__} if is_followed else None
    if not is_plain_class(cls):
        is_lasting = not (callable(value) or _is_local(cls)) and len(_opaque) < _MOST_OPAQUE
        if is_lasting and not isinstance(value, (tuple, enum.Enum)):
            _opaque.add(cls)
        return None
    return _stored(value)


def _stored(value: Any) -> dict[str, Any] | None:
    """The same, where the class is known to be plain."""
    cls: Any = type(value)
    if registry.has_overrides(value):
        return None
    if cls.__dictoffset__ and _holders(value) != _ONLY_ITS_OBJECT:
        return None
    found = dict(vars(value)) if cls.__dictoffset__ else {}
    for base in cls.__mro__ if hasattr(cls, "__slots__") else ():
        for name, slot in vars(base).items():
            if isinstance(slot, MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    found[name] = slot.__get__(value)
    return found


def as_given(signature: Signature) -> Signature:
    """For a user's own argument. There a device's array with no axes is no reduction's scalar."""
    return ("boxed", *signature[1:]) if signature[:3:2] == ("device", 0) else signature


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
        case ("boxed", *rest):
            scalar = kind_of(("device", *rest), site)
            assert isinstance(scalar, kinds.Numeric)
            return dataclasses.replace(scalar, forms=frozenset(["array"]), sites=sites)
        case ("inert", cls):
            return kinds.Inert(cls)
        case ("dtype", field):
            return kinds.Inert(np.dtype, frozenset(field))
        case ("known", known):
            return known  # type: ignore[no-any-return]
        case ("tuple", cls, items):
            return kinds.Tuple(tuple(kind_of(item, site) for item in items), cls)
        case ("box", cls, entries, layout):
            joined: dict[Any, Kind] = {}
            for key, item in entries:
                joined[key] = kinds.join(joined.get(key, kinds.NOTHING), kind_of(item, site))
            own = frozenset() if cls is tuple else sites
            return kinds.Box(cls, tuple(joined.items()), own, layout)
    return UNKNOWN


def literal_kind(value: Any) -> Kind:
    if type(value) in PYTHON_NUMBERS:
        return kinds.python_number(PYTHON_NUMBERS[type(value)], value)
    return kinds.Inert(bytes) if isinstance(value, bytes) else kinds.Known(value)
