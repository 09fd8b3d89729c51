"""Copies of functions and data that can change nothing outside, and see nothing that changes."""

from __future__ import annotations

import contextlib
import dis
import functools
import itertools
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from s2sad.batching import library
from s2sad.batching.library import Forbidden
from s2sad.batching.values import Batched, Unbatchable, items_of, read_only
from s2sad_rules.arrays.namespaces import PYTHON_NUMBERS
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.unseen.reach import package_of

_IMMUTABLE = frozenset([*PYTHON_NUMBERS, str, range, slice, type(None), type(...)])
_WRITING_STEPS = ("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR", "IMPORT_NAME")
_TELLING_STEPS = ("MATCH_CLASS", "MATCH_SEQUENCE")  # a batched value would not match
_ESCAPES = frozenset(["base", "ctypes", "data", "dump", "flags", "isfortran", "setflags", "tofile"])
_TUPLE_METHODS = frozenset(["_asdict", "_replace", "__replace__", "__getnewargs__", "__repr__"])


class Sandbox:
    """`enter` gives the copy of a value. Its arrays are read-only views.

    With `repeats_arrays` they are batched too, so that copies of them can be written to.
    `special` may give the stand-in for a callable that has no copy otherwise.
    """

    def __init__(
        self, special: Callable[[Sandbox, Any], Any] | None = None, *, repeats_arrays: bool = False
    ) -> None:
        self._special, self._repeats_arrays = special, repeats_arrays
        self._copies: dict[int, Any] = {}
        self._originals: dict[int, Any] = {}  # by the id of the copy
        self._mutable: list[tuple[Any, list[Any]]] = []  # and what each first held

    def enter(self, value: Any) -> Any:
        if type(value) in _IMMUTABLE or isinstance(
            value, np.number | np.bool_ | np.dtype | Batched
        ):
            return value
        if id(value) not in self._copies:
            self.pair(value, self._copy(value))
        return self._copies[id(value)]

    def pair(self, original: Any, copy: Any) -> Any:
        self._copies[id(original)], self._originals[id(copy)] = copy, original
        return copy

    def leave(self, value: Any) -> Any:
        """The same nest with the originals in place of their copies."""
        if id(value) in self._originals and not isinstance(value, Batched):
            return self._originals[id(value)]
        if isinstance(value, dict | list | tuple):
            below = trees.children(value) or []
            return trees.rebuilt(value, [(key, self.leave(item)) for key, item in below])
        if type(value) in _IMMUTABLE or isinstance(value, np.ndarray | np.generic | Batched):
            return value
        raise Unbatchable

    def check_unchanged(self) -> None:
        for holder, first in self._mutable:
            now = _held(holder)
            if len(now) != len(first) or any(a is not b for a, b in zip(now, first, strict=True)):
                raise Unbatchable

    def _watched(self, holder: Any) -> Any:
        self._mutable.append((holder, _held(holder)))
        return holder

    def _copy(self, value: Any) -> Any:
        cls: Any = type(value)
        if cls is np.ndarray and not value.dtype.hasobject:
            is_repeated = self._repeats_arrays and value.dtype.kind in "fc" and value.ndim
            return Batched(items_of(value)) if is_repeated else read_only(value)
        if cls is list:
            return self._watched([self.enter(item) for item in value])
        if cls is dict and _IMMUTABLE.issuperset(map(type, value)):
            return self._watched({key: self.enter(item) for key, item in value.items()})
        if cls is tuple or (isinstance(value, tuple) and _is_bare_named_tuple(cls)):
            return tuple.__new__(cls, [self.enter(item) for item in value])
        if self._special and (found := self._special(self, value)):
            return found
        if cls is FunctionType and package_of(value.__globals__) not in library.PACKAGES:
            return self._function(value)
        if cls is ModuleType and package_of(vars(value)) not in library.PACKAGES:
            return library.Library(value, self.enter)
        if cls is MethodType and not isinstance(value.__self__, type):
            return MethodType(self.enter(value.__func__), self.enter(value.__self__))
        if cls is functools.partial:
            return cls(
                self.enter(value.func), *self.enter(value.args), **self.enter(value.keywords)
            )
        if isinstance(value, type) and _is_bare_named_tuple(value):
            return value
        is_object = trees.has_attributes(value) and not isinstance(value, type | ModuleType)
        if is_object and (attributes := trees.children(value, deep=True)) is not None:
            return self._object(value, attributes)
        return library.member(value)

    def _function(self, function: FunctionType) -> Any:
        code, scope = function.__code__, function.__globals__
        survey = _survey(code)
        if not survey.is_safe:
            return Forbidden()
        names: dict[str, Any] = {"__builtins__": library.BUILTINS}
        cells = function.__closure__ or ()
        closure = tuple([self._copies.get(id(cell)) or CellType() for cell in cells])
        copy = self.pair(function, FunctionType(code, names, None, None, closure))
        fresh = [
            pair for pair in zip(cells, closure, strict=True) if id(pair[0]) not in self._copies
        ]
        for cell, own in fresh:
            self.pair(cell, own)
        for cell, own in fresh:
            for contents in _held(cell):
                own.cell_contents = self.enter(contents)
            self._watched(own)
        names.update({name: self.enter(scope[name]) for name in survey.globals if name in scope})
        copy.__defaults__ = self.enter(function.__defaults__)
        copy.__kwdefaults__ = self.enter(function.__kwdefaults__)
        return copy

    def _object(self, value: Any, attributes: trees.Items) -> Any:
        """An instance of a new class, whose methods are copies too."""
        cls = type(type(value).__name__, (), {})
        copy = self.pair(value, cls())
        stored = [*attributes, *trees.cached_attributes(value).items()]
        vars(copy).update({name: self.enter(item) for name, item in stored})
        for base in reversed(type(value).__mro__[:-1]):
            for name, member in vars(base).items():
                is_protocol = name.startswith("__") and name.endswith("__")
                if name not in _UNCOPIED and (not is_protocol or callable(member)):
                    self._add_member(cls, name, member)
        return copy

    def _add_member(self, cls: type, name: str, member: Any) -> None:
        if type(member) is property:
            setattr(cls, name, property(self.enter(member.fget)))
        elif type(member) is staticmethod:
            setattr(cls, name, staticmethod(self.enter(member.__func__)))
        elif type(member) is FunctionType or not hasattr(member, "__get__"):
            setattr(cls, name, self.enter(member))
        elif not isinstance(member, MemberDescriptorType | functools.cached_property):
            setattr(cls, name, property(Forbidden()))


_UNCOPIED = frozenset(["__init__", "__new__", "__post_init__", "__getattribute__"])


def _held(holder: Any) -> list[Any]:
    if type(holder) is CellType:
        with contextlib.suppress(ValueError):  # it is empty
            return [holder.cell_contents]
        return []
    return [*holder, *holder.values()] if type(holder) is dict else list(holder)


@functools.lru_cache(maxsize=256)
def _is_bare_named_tuple(cls: type) -> bool:
    own = [name for name, v in vars(cls).items() if isinstance(v, FunctionType | property)]
    return cls.__bases__ == (tuple,) and hasattr(cls, "_fields") and _TUPLE_METHODS.issuperset(own)


class _Survey(NamedTuple):
    is_safe: bool  # it has no way out of a sandbox, and catches no exception
    globals: frozenset[str]


@functools.lru_cache(maxsize=1024)
def _survey(code: CodeType) -> _Survey:
    steps = list(dis.get_instructions(code))
    names = [step.opname for step in steps]
    catches = any(
        first == "PUSH_EXC_INFO" and second != "WITH_EXCEPT_START"
        for first, second in itertools.pairwise(names)
    )
    tells_booleans_apart = any(  # a batched one is neither `True` nor `False`
        type(first.argval) is bool and second.opname == "IS_OP"
        for first, second in itertools.pairwise(steps)
    )
    escapes = tells_booleans_apart or any(
        name in _ESCAPES or name.startswith("__") for name in code.co_names
    )
    is_safe = not (catches or escapes or set(names) & {*_WRITING_STEPS, *_TELLING_STEPS})
    inner = [_survey(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    loaded = frozenset(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    return _Survey(
        is_safe and all(part.is_safe for part in inner),
        loaded.union(*[part.globals for part in inner]),
    )
