"""What a compiled version assumed of globals, closures and classes. Each call checks it again."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from s2sad.analysis import kinds
from s2sad.analysis.kinds import Kind, Outside
from s2sad.analysis.signatures import Describer, IsActive, Signature, kind_of, literal_kind
from s2sad.frontend.scope import MISSING, Scope, contents
from s2sad_rules.arrays.namespaces import PYTHON_NUMBERS
from s2sad_rules.runtime.follow.hooks import class_member
from s2sad_rules.runtime.unseen import rebinding

Fetch = Callable[[FunctionType], Any]  # from the function being called, whose closure may differ


class Guards:
    def __init__(self, root: Scope, describe: Describer) -> None:
        self._root: Scope | None = root
        self._describe = describe
        self._entries: dict[Any, tuple[dict[str, Any], str, Any]] = {}
        self._signatures: dict[Any, tuple[Fetch, Signature]] = {}
        self._functions: dict[FunctionType, tuple[Any, ...]] = {}
        self._open_modules = len(rebinding.opened)

    def hold(self, function: FunctionType, is_active: IsActive) -> bool:
        if len(rebinding.opened) != self._open_modules:
            return False
        for scope, name, value in self._entries.values():
            if scope.get(name, MISSING) is not value:
                return False
        for fetch, signature in self._signatures.values():
            if self._describe(fetch(function), is_active) != signature:
                return False
        for callee, (code, defaults, keywords) in self._functions.items():
            if callee.__code__ is not code or callee.__defaults__ is not defaults:
                return False
            if keywords is not None and _identities(callee.__kwdefaults__) != keywords:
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
                return self._note(position, lambda f: _closure_value(f, position), is_active)
            return self._note(("cell", id(cell)), lambda _: contents(cell), is_active)
        names = scope.function.__globals__
        if name not in names:
            self._pin(names, name)
            names = getattr(scope.function, "__builtins__")  # noqa: B009 - not in every typeshed
        return self._of_entry(names, name, is_active)

    def of_attribute(self, module: ModuleType, name: str, is_active: IsActive) -> Kind:
        value = getattr(module, name, MISSING)
        if type(value) in PYTHON_NUMBERS and module.__name__ in ("numpy", "math", "cmath"):
            return literal_kind(value)
        if name not in vars(module):  # the module makes it on demand
            return self._note((module, name), lambda _: getattr(module, name, MISSING), is_active)
        return self._of_entry(vars(module), name, is_active)

    def _of_entry(self, names: dict[str, Any], name: str, is_active: IsActive) -> Kind:
        rebinding.assumed.setdefault(id(names), set()).add(name)
        kind = kind_of(self._describe(names.get(name, MISSING), is_active), Outside(None))
        if isinstance(kind, kinds.Known):
            self._pin(names, name)
            return kind
        return self._note((id(names), name), lambda _: names.get(name, MISSING), is_active)

    def of_member(self, cls: type, name: str, is_active: IsActive) -> tuple[Any, Kind]:
        """What a class gives for an attribute, or None, and the kind of that."""
        member = class_member(cls.__mro__, name)

        def fetch(_: FunctionType) -> Any:
            found = class_member(cls.__mro__, name)
            return found.fget if isinstance(found, property) else getattr(found, "__func__", found)

        return member, self._note((cls, name), fetch, is_active)

    def of_function(self, function: FunctionType) -> None:
        keywords = function.__kwdefaults__ and _identities(function.__kwdefaults__)
        self._functions[function] = (function.__code__, function.__defaults__, keywords or None)

    def seal(self) -> None:
        """Let go of the function that was compiled, and so of all that its closure holds."""
        self._root = None

    def _pin(self, scope: dict[str, Any], name: str) -> None:
        self._entries[id(scope), name] = (scope, name, scope.get(name, MISSING))

    def _note(self, key: Any, fetch: Fetch, is_active: IsActive) -> Kind:
        assert self._root
        if key not in self._signatures:
            self._signatures[key] = (fetch, self._describe(fetch(self._root.function), is_active))
        return kind_of(self._signatures[key][1], Outside(None))


def _closure_value(function: FunctionType, position: int) -> Any:
    return contents((function.__closure__ or ())[position])


def _identities(defaults: dict[str, Any] | None) -> list[tuple[str, kinds.Known]]:
    return [(name, kinds.Known(value)) for name, value in (defaults or {}).items()]
