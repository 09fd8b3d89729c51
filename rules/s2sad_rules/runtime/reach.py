"""Everything that code could get at from some objects, for calls that s2sad cannot see into."""

from __future__ import annotations

import gc
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType, FunctionType, GeneratorType, ModuleType
from typing import Any

import numpy as np

from s2sad_rules.forms import bookkeeping
from s2sad_rules.namespaces import field_of
from s2sad_rules.runtime.tape import Tape

# These keep no user values between calls, so nothing is looked for in their globals.
_STATELESS = sys.stdlib_module_names | {"numpy", "scipy", "cupy", "cupyx", "s2sad", "s2sad_rules"}
_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_ATOMS = (str, bytes, int, type(None), range, CodeType, FrameType, ModuleType, np.dtype, Tape)

# Installed packages with a transformed function, which may have left a value in their globals.
entered_packages: set[str] = set()


@bookkeeping
def is_library(scope: dict[str, Any]) -> bool:
    """Do these globals belong to installed code that no differentiated value can be hiding in?"""
    package = package_of(scope)
    if package == "__main__" or package in entered_packages - _STATELESS:
        return False
    file = scope.get("__file__")
    if not isinstance(file, str):
        return package in _STATELESS
    return file.startswith(_INSTALLED) or "site-packages" in file or package.startswith("s2sad")


def package_of(scope: dict[str, Any]) -> str:
    return str(scope.get("__name__")).partition(".")[0]


@bookkeeping
def reachable(*roots: Any, into_code: bool = True) -> list[Any]:
    """The roots, what they refer to, the globals that their functions name, and so on."""
    seen: dict[int, Any] = {}
    waiting = list(roots)
    while waiting:
        value = waiting.pop()
        if id(value) not in seen and not isinstance(value, _ATOMS):
            seen[id(value)] = value
            if into_code or not isinstance(value, FunctionType | type):
                waiting.extend(_referents(value))
    return list(seen.values())


def _referents(value: Any) -> Iterable[Any]:
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        return value.ravel().tolist()
    if field_of(value) is not None:
        return ()
    if isinstance(value, np.flatiter):
        return [value.base]
    if isinstance(value, np.nditer):
        return value.operands
    if isinstance(value, FunctionType):
        held = [value.__closure__, value.__defaults__, value.__kwdefaults__, value.__dict__]
        return [*held, *_named_globals(value.__code__, value.__globals__)]
    if isinstance(value, type):
        home = sys.modules.get(value.__module__)
        is_users = home is None or not is_library(vars(home))
        return [*vars(value).values(), *value.__bases__] if is_users else ()
    if isinstance(value, GeneratorType) and (frame := value.gi_frame):
        return [*gc.get_referents(value), *_named_globals(frame.f_code, frame.f_globals)]
    return [*gc.get_referents(value), type(value)]


def _named_globals(code: CodeType, scope: dict[str, Any]) -> Iterator[Any]:
    names = set(_names_in(code))
    scopes = [scope]
    for scope in scopes:
        if not is_library(scope):
            for value in (scope[name] for name in names if name in scope):
                if isinstance(value, ModuleType) and all(vars(value) is not s for s in scopes):
                    scopes.append(vars(value))
                yield value


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
