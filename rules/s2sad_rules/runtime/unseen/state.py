"""What some objects hold at one moment, so that code can be run on them again."""

from __future__ import annotations

import collections
import contextlib
import gc
import io
import itertools
import logging
import operator
import random
import sys
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import field_of, is_cupy_array
from s2sad_rules.runtime.unseen.reach import is_library, package_of, reachable
from s2sad_rules.table.forms import bookkeeping

Restorer = Callable[[], None]
_ABSENT = object()
_NEVER_DRAWING = sys.stdlib_module_names - {"random"} | {"numpy", "s2sad", "s2sad_rules"}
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
        self._variables: list[tuple[dict[str, Any], str]] = []
        self._modules: list[ModuleType] = []
        for value in self.objects:
            if type(value) is FunctionType and not is_library(value.__globals__):
                self._note_variables(value)
        self._progress = [(v, found) for v in self.objects if (found := _progress(v)) is not None]
        self._draws_on_device = self._may_draw_on_device()
        self.is_complete = not (self._progress or self._draws_on_device)
        self._restorers = self._capture()

    @bookkeeping
    def spent(self) -> str | None:
        """Describes something that has moved on since, and that `restore` cannot wind back."""
        if self._draws_on_device:
            return "a global random generator, which on a device may be CuPy's"
        moved = (value for value, progress in self._progress if _progress(value) != progress)
        return next((f"a `{type(value).__name__}`" for value in moved), None)

    @bookkeeping
    def restore(self) -> None:
        for restore in self._restorers:
            restore()

    @bookkeeping
    def revisit(self) -> Restorer:
        """Restore it, and return what brings the present back."""
        present = self._capture()
        self.restore()

        @bookkeeping
        def come_back() -> None:
            for restore in present:
                restore()

        return come_back

    def _note_variables(self, function: FunctionType) -> None:
        names, scopes = names_in(function.__code__), [function.__globals__]
        self.names |= names
        for scope in scopes:
            for name in [name for name in names if name in scope]:
                value = scope[name]
                if not is_library(scope):
                    self._variables.append((scope, name))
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
        libraries = {package_of(scope) for scope in scopes if is_library(scope)}
        return not libraries <= _NEVER_DRAWING

    def _capture(self) -> list[Restorer]:
        restorers = [restore for value in self.objects for restore in _restorers(value)]
        restorers += [_variable(scope, name) for scope, name in self._variables]
        if self._may_draw_globally():
            restorers += [_numpy_generator(np.random), _python_generator(random)]
        return restorers


def names_in(code: CodeType) -> set[str]:
    """Emitted code names an attribute in a string where it is looked up at run time."""
    inner = [names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return {*code.co_names, *(c for c in code.co_consts if isinstance(c, str))}.union(*inner)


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


def _restorers(value: Any) -> Iterator[Restorer]:
    if field_of(value) is not None or isinstance(value, tuple | FunctionType):
        return
    if isinstance(value, np.random.Generator | np.random.BitGenerator):
        yield _attribute(getattr(value, "bit_generator", value), "state")
    elif isinstance(value, np.random.SeedSequence):
        yield _spawner(value)
    elif isinstance(value, np.random.RandomState):
        yield _numpy_generator(value)
    elif isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        yield _python_generator(value)
    elif isinstance(value, CellType):
        yield _attribute(value, "cell_contents")
    elif isinstance(value, type):
        yield from _class_attributes(value)
    else:
        yield from _members(value)


def _numpy_generator(generator: Any) -> Restorer:
    state = generator.get_state(legacy=False)
    return lambda: generator.set_state(state)


def _python_generator(generator: Any) -> Restorer:
    state = generator.getstate()
    return lambda: generator.setstate(state)


def _spawner(seeds: Any) -> Restorer:
    """Its count of children is read-only, except to `__init__`."""
    state = seeds.state
    return lambda: seeds.__init__(**state)


def _class_attributes(cls: type) -> Iterator[Restorer]:
    home = sys.modules.get(cls.__module__)
    if home is not None and is_library(vars(home)):
        return
    old = dict(vars(cls))

    def restore() -> None:
        for name, value in old.items():
            if vars(cls).get(name, _ABSENT) is not value:
                type.__setattr__(cls, name, value)

    yield restore


def _members(value: Any) -> Iterator[Restorer]:
    if isinstance(value, list | dict | set | collections.deque):
        yield _contents(value)
    if isinstance(attributes := getattr(value, "__dict__", None), dict):
        yield _contents(attributes)
    for cls in type(value).__mro__:
        for name, member in vars(cls).items() if "__slots__" in vars(cls) else ():
            if isinstance(member, MemberDescriptorType):
                yield _attribute(value, name)


def _contents(container: Any) -> Restorer:
    def listed() -> list[Any]:
        is_table = isinstance(container, dict)
        return (
            [part for pair in container.items() for part in pair] if is_table else list(container)
        )

    old = listed()

    def restore() -> None:
        now = listed()
        if len(now) == len(old) and all(a is b for a, b in zip(now, old, strict=True)):
            return
        container.clear()
        if isinstance(container, dict):
            for key, item in zip(old[::2], old[1::2], strict=True):
                container[key] = item
        else:
            (container.update if isinstance(container, set) else container.extend)(old)

    return restore


def _attribute(owner: Any, name: str) -> Restorer:
    old = _ABSENT
    with contextlib.suppress(AttributeError, ValueError):
        old = getattr(owner, name)

    def restore() -> None:
        if old is not _ABSENT:
            object.__setattr__(owner, name, old)

    return restore


def _variable(scope: dict[str, Any], name: str) -> Restorer:
    old = {name: scope[name]} if name in scope else {}
    return lambda: scope.update(old)
