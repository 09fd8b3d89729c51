"""What a compiled version assumed of globals, closures and classes. Each call checks it again."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Mapping
from types import CellType, FunctionType, ModuleType, WrapperDescriptorType
from typing import Any

import gast

from s2sad.analysis import kinds
from s2sad.analysis.kinds import Kind, Outside
from s2sad.analysis.signatures import ATOMS, Describer, IsActive, Signature, kind_of, literal_kind
from s2sad.frontend.scope import MISSING, Scope, contents, prototype
from s2sad.frontend.source import Definition, definition_of
from s2sad_rules.arrays.namespaces import PYTHON_NUMBERS
from s2sad_rules.runtime.follow.hooks import class_member
from s2sad_rules.runtime.unseen import rebinding
from s2sad_rules.runtime.unseen.reach import Unsearched

Fetch = Callable[[FunctionType], Any]  # from the function being called, whose closure may differ
Describe = Callable[[Any, IsActive], Signature]
Test = Callable[[Any, IsActive], bool]

_MOST_PARTS = 4096


class Guards(Unsearched):
    def __init__(self, root: Scope, describe: Describer) -> None:
        self._root = root
        self.describe = describe
        self._entries: dict[Any, tuple[Mapping[str, Any], str, Any]] = {}
        self._signatures: dict[Any, tuple[Fetch, Describe, Signature, Test | None]] = {}
        self._functions: dict[FunctionType, tuple[Any, ...]] = {}
        self._itself: FunctionType | None = None
        self._open_modules = len(rebinding.opened)

    def hold(self, function: FunctionType, is_active: IsActive) -> bool:
        if len(rebinding.opened) != self._open_modules:
            return False
        for scope, name, value in self._entries.values():
            if scope.get(name, MISSING) is not value:
                return False
        for fetch, describe, signature, is_as_seen in self._signatures.values():
            value = fetch(function)
            if is_as_seen and is_as_seen(value, is_active):
                continue
            if describe(value, is_active) != signature:
                return False
        for callee, (code, defaults, keywords) in self._functions.items():
            if callee.__code__ is not code or callee.__defaults__ is not defaults:
                return False
            if keywords and not _are_same(callee.__kwdefaults__ or {}, keywords):
                return False
        return True

    def of_global(self, scope: Scope, path: tuple[str, ...], is_active: IsActive) -> Kind:
        name = path[-1]
        if len(path) > 1:
            self.of_global(scope, path[:-1], is_active)
            return self.of_attribute(scope.value(path[:-1]), name, is_active)
        if (cell := scope.cell(name)) is not None:
            position = scope.function.__code__.co_freevars.index(name)
            if scope == self._root:
                if itself := self._of_itself(name, position):
                    return itself
                fetch = functools.partial(_closure_value, position=position)
                return self._note(position, fetch, is_active, self.describe)
            return self._note(("cell", id(cell)), lambda _: contents(cell), is_active)
        names = scope.function.__globals__
        if name not in names:
            self._pin(names, name)
            names = getattr(scope.function, "__builtins__")  # noqa: B009 - not in every typeshed
        return self._of_entry(names, name, is_active)

    def scope_of(self, function: FunctionType) -> Scope:
        return self._root if function is self._itself else Scope(function)

    def _of_itself(self, name: str, position: int) -> Kind | None:
        """A nested function that recurses is made anew each time, so a copy stands for it."""
        root, fetch = self._root.function, functools.partial(_defaults_if_itself, position=position)
        defaults = fetch(root) if self.describe.knows_closures else None
        if defaults is None or not _only_calls(definition_of(root), name):
            return None
        self._signatures[position] = (fetch, lambda found, _: found, defaults, None)
        parts = (
            root.__code__,
            root.__globals__,
            None,
            root.__defaults__,
            prototype(root).__closure__,
        )
        self._itself = self._itself or FunctionType(*parts)
        return kinds.Known(self._itself)

    def of_variable(self, scope: Scope, name: str, is_active: IsActive) -> Kind:
        """What a name that may be rebound during the call holds as the call starts."""
        if scope.cell(name) is not None:
            return self.of_global(scope, (name,), is_active)
        names = scope.function.__globals__
        key = (id(names), name, "variable")
        return self._note(key, lambda _: names.get(name, MISSING), is_active, self.describe)

    def of_field(self, holder: Any, name: str, is_active: IsActive) -> Kind:
        def fetch(_: FunctionType) -> Any:
            return contents(holder) if isinstance(holder, CellType) else getattr(holder, name)

        return self._note((id(holder), name), fetch, is_active)

    def of_attribute(self, module: ModuleType, name: str, is_active: IsActive) -> Kind:
        value = getattr(module, name, MISSING)
        if type(value) in PYTHON_NUMBERS and module.__name__ in ("numpy", "math", "cmath"):
            return literal_kind(value)
        if name not in vars(module):  # the module makes it on demand
            return self._note((module, name), lambda _: getattr(module, name, MISSING), is_active)
        return self._of_entry(vars(module), name, is_active)

    def _of_entry(self, names: dict[str, Any], name: str, is_active: IsActive) -> Kind:
        rebinding.assumed.setdefault(id(names), set()).add(name)
        kind = kind_of(self.describe.named(names.get(name, MISSING), is_active), Outside(None))
        if isinstance(kind, kinds.Known):
            self._pin(names, name)
            return kind
        return self._note((id(names), name), lambda _: names.get(name, MISSING), is_active)

    def of_member(
        self, classes: tuple[type, ...], name: str, is_active: IsActive
    ) -> tuple[Any, Kind]:
        """What the first of these classes that has an attribute gives, or None, and its kind."""

        def fetch(_: FunctionType) -> Any:
            found = class_member(classes, name)
            return found.fget if isinstance(found, property) else getattr(found, "__func__", found)

        member = class_member(classes, name)
        kind = self._note((classes, name), fetch, is_active)
        if member is None or isinstance(member, _METHODS):
            del self._signatures[classes, name]  # comparing the entries themselves is quicker
            for cls in classes[: -1 if classes[-1] is object else None]:
                self._pin(vars(cls), name, cls)
                if name in vars(cls):
                    break
        return member, kind

    def of_function(self, function: FunctionType) -> None:
        keywords = dict(function.__kwdefaults__ or {})
        self._functions[function] = (function.__code__, function.__defaults__, keywords)

    def _pin(self, scope: Mapping[str, Any], name: str, owner: Any = None) -> None:
        self._entries[id(scope if owner is None else owner), name] = (
            scope,
            name,
            scope.get(name, MISSING),
        )

    def _note(
        self, key: Any, fetch: Fetch, is_active: IsActive, describe: Describe | None = None
    ) -> Kind:
        if key not in self._signatures:
            describe = describe or self.describe.named
            value = fetch(self._root.function)
            signature = describe(value, is_active)
            may_keep = type(key) is not int or signature[0] == "known"  # not a closure's data
            test = _quick_test(value, signature, is_active) if may_keep else None
            self._signatures[key] = (fetch, describe, signature, test)
        return kind_of(self._signatures[key][2], Outside(None))


_METHODS = (FunctionType, property, staticmethod, classmethod, WrapperDescriptorType)


def _closure_value(function: FunctionType, position: int) -> Any:
    return contents((function.__closure__ or ())[position])


def _defaults_if_itself(function: FunctionType, position: int) -> Signature | None:
    """They become literals in its code."""
    defaults = function.__defaults__ or ()
    are_literals = set(map(type, defaults)) <= {int, float, bool, str, type(None)}
    if _closure_value(function, position) is not function or function.__kwdefaults__:
        return None
    return tuple(map(repr, defaults)) if are_literals and not vars(function) else None


@functools.lru_cache(maxsize=1024)
def _only_calls(definition: Definition, name: str) -> bool:
    nodes = list(gast.walk(definition.node))
    called = {id(node.func) for node in nodes if isinstance(node, gast.Call)}
    uses = (node for node in nodes if isinstance(node, gast.Name) and node.id == name)
    return name not in definition.rebindable and all(id(use) in called for use in uses)


def _are_same(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return [*first] == [*second] and all(map(operator.is_, first.values(), second.values()))


def _quick_test(value: Any, signature: Signature, is_active: IsActive) -> Test | None:
    """For an object or a table of constants, identity shows sooner that nothing has changed."""
    if signature[0] == "known":
        return lambda now, _: now is value
    rows: list[Any] = []
    parts = [value]
    for part in parts:
        if type(part) in (list, tuple, dict) and len(parts) + len(part) < _MOST_PARTS:
            own = [part, part.values()] if type(part) is dict else [part]
            rows += own
            parts += itertools.chain(*own)
        elif type(part) not in ATOMS and type(part) is not type:
            return None
    numbers = [part for part in parts if isinstance(part, (float, complex))]
    sizes, items = [*map(len, rows)], parts[1:]

    def is_as_seen(now: Any, is_active: IsActive) -> bool:
        return (
            now is value
            and [*map(len, rows)] == sizes
            and all(map(operator.is_, itertools.chain(*rows), items))
            and not any(map(is_active, numbers))
        )

    return is_as_seen if rows and not any(map(is_active, numbers)) else None
