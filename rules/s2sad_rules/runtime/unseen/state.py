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
from types import CellType, CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import field_of, is_cupy_array
from s2sad_rules.runtime.unseen.reach import Unsearched, is_library, package_of, reachable
from s2sad_rules.table.forms import bookkeeping

Restorer = Callable[[], None]
_ABSENT = object()
_NEVER_SPENT = (tuple, dict, float, np.float64, np.ndarray, FunctionType, CellType, list)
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
        self.roots, self.objects = roots, reachable(*roots)
        self.names: set[str] = set()  # of the globals and attributes in the user's functions
        self._variables: list[_Slot] = []
        self._modules: list[ModuleType] = []
        for value in self.objects:
            if type(value) is FunctionType and not is_library(value.__globals__):
                self._note_variables(value)
        self._progress = [(v, found) for v in self.objects if (found := _progress(v)) is not None]
        self._draws_on_device = self._may_draw_on_device()
        self.is_complete = not (self._progress or self._draws_on_device)
        self._slots = self._all_slots()
        self._contents = self._read()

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
        for slot, now, wanted in zip(self._slots, present, contents, strict=True):
            if not slot.are_alike(now, wanted):
                slot.write(wanted)
        return present

    def _read(self) -> list[Any]:
        return [slot.read() for slot in self._slots]

    def _note_variables(self, function: FunctionType) -> None:
        names, scopes = names_in(function.__code__), [function.__globals__]
        self.names |= names
        for scope in scopes:
            for name in [name for name in names if name in scope]:
                value = scope[name]
                if not is_library(scope):
                    self._variables.append(_variable(scope, name))
                if isinstance(value, ModuleType) and all(vars(value) is not s for s in scopes):
                    scopes.append(vars(value))
                    self._modules.append(value)

    def _may_draw_on_device(self) -> bool:
        """Code does not show whose generator `xp.random` is. `rng.random()` is the host's."""
        homes = [module.__name__ for module in self._modules]
        on_host = (np.random.Generator, np.random.RandomState, random.Random)
        is_unclear = "random" in self.names and not any(
            issubclass(type(value), on_host) for value in self.objects
        )
        return "cupy.random" in homes or (is_unclear and any(map(is_cupy_array, self.objects)))

    def _may_draw_globally(self) -> bool:
        """Other threads may use the global generators too, so those are left alone if possible."""
        if "random" in self.names or random in self._modules or np.random in self._modules:
            return True
        functions = [value for value in self.objects if type(value) is FunctionType]
        scopes = [*map(vars, self._modules), *(function.__globals__ for function in functions)]
        return any(
            is_library(scope)
            and package_of(scope) not in _NEVER_DRAWING
            and not str(scope.get("__name__")).startswith(_NEVER_DRAWING_PARTS)
            for scope in scopes
        )

    def _all_slots(self) -> list[_Slot]:
        slots = [slot for value in self.objects for slot in _slots(value)]
        slots += self._variables
        if self._may_draw_globally():
            slots += [_numpy_generator(np.random), _python_generator(random)]
        return slots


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
    if cls in _NEVER_SPENT:
        return None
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
    if isinstance(value, (tuple, FunctionType)) or field_of(value) is not None:
        return
    if type(value) in (dict, list):
        yield _contents(value)
    elif type(value) is CellType:
        yield _member(value, CellType.cell_contents)
    elif isinstance(value, np.random.Generator | np.random.BitGenerator):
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
    if isinstance(attributes := getattr(value, "__dict__", None), dict):
        yield _contents(attributes)
    for cls in type(value).__mro__:
        for member in vars(cls).values() if "__slots__" in vars(cls) else ():
            if isinstance(member, MemberDescriptorType):
                yield _member(value, member)


def _contents(container: Any) -> _Slot:
    is_table = isinstance(container, dict)

    def read() -> list[Any]:
        return [*container, *container.values()] if is_table else list(container)

    def write(parts: list[Any]) -> None:
        container.clear()
        if is_table:
            for key, item in _pairs(parts):
                container[key] = item
        else:
            (container.update if isinstance(container, set) else container.extend)(parts)

    return _Slot(read, write, _are_same_objects)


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


def _variable(scope: dict[str, Any], name: str) -> _Slot:
    def write(content: Any) -> None:
        if content is not _ABSENT:
            scope[name] = content

    return _Slot(lambda: scope.get(name, _ABSENT), write)
