"""What some objects hold at one moment, so that code can be run on them again."""

from __future__ import annotations

import collections
import contextlib
import random
from collections.abc import Callable, Iterator
from types import CellType, FunctionType, MemberDescriptorType
from typing import Any

import numpy as np

from s2sad_rules.forms import bookkeeping
from s2sad_rules.namespaces import field_of
from s2sad_rules.runtime.reach import is_library, reachable

Restorer = Callable[[], None]
_ABSENT = object()


class State:
    """The references in containers, attributes and variables, and the states of generators.

    The contents of arrays are not part of it.
    """

    @bookkeeping
    def __init__(self, *roots: Any) -> None:
        self.roots, self.objects = roots, reachable(*roots)
        self._restorers = self._capture()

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

    def _capture(self) -> list[Restorer]:
        return [restore for value in self.objects for restore in _restorers(value)]


def _restorers(value: Any) -> Iterator[Restorer]:
    if field_of(value) is not None or isinstance(value, tuple | type):
        return
    if isinstance(value, np.random.Generator | np.random.BitGenerator):
        yield _attribute(getattr(value, "bit_generator", value), "state")
    elif isinstance(value, np.random.RandomState):
        legacy = value.get_state(legacy=False)
        yield lambda: value.set_state(legacy)
    elif type(value) is random.Random:
        state = value.getstate()
        yield lambda: value.setstate(state)
    elif isinstance(value, CellType):
        yield _attribute(value, "cell_contents")
    elif isinstance(value, FunctionType):
        if not is_library(value.__globals__):
            yield _globals(value)
    else:
        yield from _members(value)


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


def _globals(function: FunctionType) -> Restorer:
    scope = function.__globals__
    old = {name: scope[name] for name in function.__code__.co_names if name in scope}
    return lambda: scope.update(old)
