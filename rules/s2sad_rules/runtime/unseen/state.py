"""What some objects hold at one moment, so that code can be run on them again."""

from __future__ import annotations

import collections
import functools
import gc
import io
import itertools
import logging
import operator
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import ARRAY_FUNCTION, field_of, is_cupy_array
from s2sad_rules.runtime.unseen.reach import (
    Unsearched,
    has_own_state,
    is_compiled_class,
    is_library,
    package_of,
    reachable,
)
from s2sad_rules.table.forms import bookkeeping

Restorer = Callable[[], None]
Parts = tuple[list[int], list[Any]]  # the length of each row, and their items in one list
_ABSENT = object()
_ALWAYS_ABSENT = itertools.repeat(_ABSENT)
_VALUES = operator.methodcaller("values")
_UNCHANGING = {
    *(tuple, frozenset, float, complex, np.float64, np.ufunc),
    *(BuiltinFunctionType, MethodType, GetSetDescriptorType, MemberDescriptorType, property),
}
_COMMON = {*_UNCHANGING, dict, list, np.ndarray, FunctionType, CellType, type}
# Compiled classes whose references are all in some slot.
_SHOWN = {SimpleNamespace, functools.partial, staticmethod, classmethod, set, ARRAY_FUNCTION}
_NEVER_DRAWING = sys.stdlib_module_names - {"random"} | {"numpy", "s2sad", "s2sad_rules"}
_NEVER_DRAWING_PARTS = tuple(
    f"scipy.{name}" for name in ("constants", "integrate", "interpolate", "special")
)
# Code that holds one of these objects, or uses one of these names, may write to a file or a log.
OUTLETS = (io.IOBase, logging.Logger)
WRITING_NAMES = frozenset(
    [
        "logging",
        "open",
        "write",
        "write_text",
        "save",
        "savez",
        "savetxt",
        "savefig",
        "to_csv",
        "dump",
    ]
)


class State:
    """The references in containers, attributes and variables, and the states of generators.

    The contents of arrays are not part of it. Nor are iterators and a device's random generators,
    which cannot be wound back.
    """

    @bookkeeping
    def __init__(self, *roots: Any) -> None:
        self.roots = roots
        self.names: set[str] = set()  # of the globals and attributes in the user's functions
        self._references, self._modules = _References(), list[ModuleType]()
        self._slots, self._progress = list[_Slot](), list[tuple[Any, Any]]()
        self._scopes: list[dict[str, Any]] = []  # of the libraries whose functions it holds
        self._sees_all = True  # no reference can change unless a slot shows it
        found = reachable(*roots)
        # Analysis gives up on an instance whose `__dict__` has a second holder, so none is kept.
        tables = {id(vars(value)) for value in found if _has_attribute_table(value)}
        self.objects = [v for v in found if type(v) is not dict or id(v) not in tables]
        for value in self.objects:
            if type(value) not in _UNCHANGING:
                self._note(value)
        self._draws_on_device = self._may_draw_on_device()
        self.is_complete = not (self._progress or self._draws_on_device)
        self._slots.append(_Slot(self._references.read, self._references.write, _are_same_parts))
        if self._may_draw_globally():
            self._slots += [_numpy_generator(np.random), _python_generator(random)]
        self._contents = self._read()

    @bookkeeping
    def is_unchanged(self) -> bool:
        """False too if it holds a compiled object, which may have changed unseen."""
        return self._sees_all and not self._changes(self._read(), self._contents)

    @bookkeeping
    def spent(self) -> str | None:
        """Describes something that has moved on since, and that `restore` cannot wind back."""
        if self._draws_on_device:
            return "a global random generator, which on a device may be CuPy's"
        moved = (value for value, progress in self._progress if _progress(value) != progress)
        return next((f"a `{type(value).__name__}`" for value in moved), None)

    @bookkeeping
    def restore(self) -> None:
        self._swap(self._contents)

    @bookkeeping
    def revisit(self) -> Restorer:
        """Restore it, and return what brings the present back."""
        present = self._swap(self._contents)

        @bookkeeping
        def come_back() -> None:
            self._swap(present)

        return come_back

    def _swap(self, contents: list[Any]) -> list[Any]:
        present = self._read()  # all before any write, since two slots may be one thing
        for slot, wanted in self._changes(present, contents):
            slot.write(wanted)
        return present

    def _changes(self, present: list[Any], contents: list[Any]) -> list[tuple[_Slot, Any]]:
        triples = zip(self._slots, present, contents, strict=True)
        return [(slot, wanted) for slot, now, wanted in triples if not slot.are_alike(now, wanted)]

    def _read(self) -> list[Any]:
        return [slot.read() for slot in self._slots]

    def _note(self, value: Any) -> None:
        cls, references = type(value), self._references
        if cls is FunctionType:
            self._note_function(value)
        elif cls is CellType:
            references.cells.append(value)
        elif cls is dict:
            references.tables.append(value)
        elif cls is list:
            references.lists.append(value)
        elif cls is type:
            self._slots += _class_attributes(value)
        elif field_of(value) is None:
            self._slots += _slots(value)
            if _has_attribute_table(value):
                references.owners.append(value)
            if (progress := _progress(value)) is not None:
                self._progress.append((value, progress))
            self._sees_all &= isinstance(value, type) or cls in _SHOWN or _is_pure_python(value)
        else:
            self._sees_all &= cls is np.ndarray or isinstance(value, np.generic)

    def _note_function(self, function: FunctionType) -> None:
        if is_library(function.__globals__):
            self._scopes.append(function.__globals__)
            return
        self._references.owners.append(function)
        names, scopes = names_in(function.__code__), [function.__globals__]
        self.names |= names
        for scope in scopes:
            if scope is function.__globals__ or not is_library(scope):
                self._references.scopes += [scope] * len(names)
                self._references.names += names
            for name in scope.keys() & names:
                value = scope[name]
                if isinstance(value, ModuleType) and all(vars(value) is not s for s in scopes):
                    scopes.append(vars(value))
                    self._modules.append(value)

    def _may_draw_on_device(self) -> bool:
        """Code does not show whose generator `xp.random` is. `rng.random()` is the host's."""
        if "cupy.random" in [module.__name__ for module in self._modules]:
            return True
        on_host = (np.random.Generator, np.random.RandomState, random.Random)
        is_unclear = "random" in self.names and not any(
            issubclass(type(value), on_host) for value in self.objects
        )
        return is_unclear and any(map(is_cupy_array, self.objects))

    def _may_draw_globally(self) -> bool:
        """Other threads may use the global generators too, so those are left alone if possible."""
        if "random" in self.names or random in self._modules or np.random in self._modules:
            return True
        return any(
            package_of(scope) not in _NEVER_DRAWING
            and not str(scope.get("__name__")).startswith(_NEVER_DRAWING_PARTS)
            and is_library(scope)
            for scope in [*map(vars, self._modules), *self._scopes]
        )


class _References(Unsearched):
    """The commonest holders. Each solve reads them several times, so that is done in bulk."""

    def __init__(self) -> None:
        self.lists: list[list[Any]] = []
        self.tables: list[Any] = []
        self.owners: list[Any] = []  # of a `__dict__`
        self.cells: list[CellType] = []
        self.scopes: list[dict[str, Any]] = []  # one for each of the names
        self.names: list[str] = []

    def read(self) -> Parts:
        tables = [*self.tables, *map(vars, self.owners)]
        rows = [*self.lists, *tables, *map(_VALUES, tables), *map(gc.get_referents, self.cells)]
        variables = map(dict.get, self.scopes, self.names, _ALWAYS_ABSENT)
        return [*map(len, rows)], [*itertools.chain.from_iterable(rows), *variables]

    def write(self, contents: Parts) -> None:
        parts = iter(contents[1])
        rows = iter([[*itertools.islice(parts, length)] for length in contents[0]])
        for items, wanted in zip(self.lists, rows, strict=False):
            if not _are_same_objects(items, wanted):
                items[:] = wanted
        tables = [*self.tables, *map(vars, self.owners)]
        for table, keys, values in zip(tables, [next(rows) for _ in tables], rows, strict=False):
            if not _are_same_objects([*table, *table.values()], keys + values):
                _refill(table, keys + values)
        for cell, wanted in zip(self.cells, rows, strict=True):
            if wanted:
                cell.cell_contents = wanted[0]
        for scope, name, value in zip(self.scopes, self.names, parts, strict=True):
            if value is not _ABSENT:
                scope[name] = value


def _are_same_parts(first: Parts, second: Parts) -> bool:
    return first[0] == second[0] and all(map(operator.is_, first[1], second[1]))


def _has_attribute_table(value: Any) -> bool:
    if type(value) in _COMMON or isinstance(value, tuple) or field_of(value) is not None:
        return False
    return isinstance(getattr(value, "__dict__", None), dict)


def _is_pure_python(value: Any) -> bool:
    return not (any(map(is_compiled_class, type(value).__mro__[:-1])) or has_own_state(value))


@functools.lru_cache(maxsize=8192)
def names_in(code: CodeType) -> frozenset[str]:
    """Emitted code names an attribute in a string where it is looked up at run time."""
    inner = [names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return frozenset(code.co_names).union([c for c in code.co_consts if isinstance(c, str)], *inner)


def _progress(value: Any) -> Any:
    """What changes as a one-way object is used; None for other objects.

    Where nothing shows it, the result equals no other.
    """
    cls = type(value)
    if str(cls.__module__).startswith("cupy.random") or cls is itertools.cycle:
        return object()
    if cls is itertools.count:
        return repr(value)
    is_compiled = not isinstance(getattr(cls, "__next__", None), FunctionType | None)
    if is_compiled and not issubclass(cls, io.IOBase):
        held = [id(part) for part in gc.get_referents(value)]
        return operator.length_hint(value), held, getattr(value, "gi_suspended", None)
    return None


@dataclass(slots=True)
class _Slot(Unsearched):
    """One thing that can change. Writing is the dear part, so it is done only after a change."""

    read: Callable[[], Any]
    write: Callable[[Any], None]
    are_alike: Callable[[Any, Any], bool] = operator.is_


def _slots(value: Any) -> Iterator[_Slot]:
    if isinstance(value, tuple):
        return
    if isinstance(value, np.random.Generator | np.random.BitGenerator):
        bits: Any = getattr(value, "bit_generator", value)
        yield _member(bits, type(bits).state)
    elif isinstance(value, np.random.SeedSequence):
        # Its count of children is read-only, except to `__init__`.
        yield _Slot(lambda: value.state, lambda state: type(value).__init__(value, **state))
    elif isinstance(value, np.random.RandomState):
        yield _numpy_generator(value)
    elif isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        yield _python_generator(value)
    elif isinstance(value, type):
        yield from _class_attributes(value)
    else:
        yield from _members(value)


def _numpy_generator(generator: Any) -> _Slot:
    return _Slot(lambda: generator.get_state(legacy=False), generator.set_state, _are_equal_states)


def _are_equal_states(first: Any, second: Any) -> bool:
    if isinstance(first, dict):
        return all(_are_equal_states(part, second.get(name)) for name, part in first.items())
    return bool(np.array_equal(first, second) if isinstance(first, np.ndarray) else first == second)


def _python_generator(generator: Any) -> _Slot:
    return _Slot(generator.getstate, generator.setstate, operator.eq)


def _class_attributes(cls: type) -> Iterator[_Slot]:
    def write(parts: list[Any]) -> None:
        for name, value in _pairs(parts):
            if vars(cls).get(name, _ABSENT) is not value:
                type.__setattr__(cls, name, value)

    home = sys.modules.get(cls.__module__)
    if home is None or not is_library(vars(home)):
        yield _Slot(lambda: [*vars(cls), *vars(cls).values()], write, _are_same_objects)


def _members(value: Any) -> Iterator[_Slot]:
    if isinstance(value, list | dict | set | collections.deque):
        yield _contents(value)
    for cls in type(value).__mro__:
        for member in vars(cls).values() if "__slots__" in vars(cls) else ():
            if isinstance(member, MemberDescriptorType):
                yield _member(value, member)


def _contents(container: Any) -> _Slot:
    is_table = isinstance(container, dict)

    def read() -> list[Any]:
        return [*container, *container.values()] if is_table else list(container)

    return _Slot(read, functools.partial(_refill, container), _are_same_objects)


def _refill(container: Any, parts: list[Any]) -> None:
    container.clear()
    if isinstance(container, dict):
        for key, item in _pairs(parts):
            container[key] = item
    else:
        (container.update if isinstance(container, set) else container.extend)(parts)


def _pairs(keys_then_items: list[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(keys_then_items, keys_then_items[len(keys_then_items) // 2 :], strict=False)


def _are_same_objects(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(map(operator.is_, first, second))


def _member(owner: Any, descriptor: Any) -> _Slot:
    """Through the descriptor itself, which a subclass may hide behind a property."""

    def read() -> Any:
        try:
            return descriptor.__get__(owner)
        except (AttributeError, ValueError):
            return _ABSENT

    def write(content: Any) -> None:
        if content is not _ABSENT:
            descriptor.__set__(owner, content)

    return _Slot(read, write)
