"""Everything that code could get at from some objects, for calls that s2sad cannot see into."""

from __future__ import annotations

import dis
import functools
import gc
import sys
import sysconfig
import weakref
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, GeneratorType, ModuleType
from typing import Any
from weakref import ProxyTypes

import numpy as np

from s2sad_rules.arrays.namespaces import field_of
from s2sad_rules.runtime.memory.tape import Tape
from s2sad_rules.table.forms import bookkeeping

# These keep no user values between calls, so nothing is looked for in their globals.
_STATELESS = sys.stdlib_module_names | {"numpy", "scipy", "cupy", "cupyx", "s2sad", "s2sad_rules"}
_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_ATOMS = (str, bytes, int, type(None), range, CodeType, FrameType, ModuleType, np.dtype, Tape)
_COMMON_ATOMS = {str, int, bool, type(None)}
_CONTAINERS = {list, tuple, dict}
# The compiled objects of these modules hold others only by reference.
TRANSPARENT = {
    *("builtins", "numpy", "collections", "itertools", "functools", "operator", "types", "re"),
    *("weakref", "_thread", "_abc", "_io", "_contextvars"),
}
_IMMUTABLE = 1 << 8  # a flag that no class written in Python has

# Installed packages with a transformed function, which may have left a value in their globals.
entered_packages: set[str] = set()


@bookkeeping
def is_library(scope: dict[str, Any]) -> bool:
    """Do these globals belong to installed code that no differentiated value can be hiding in?"""
    package = package_of(scope)
    return (package in _STATELESS or package not in entered_packages) and is_installed(scope)


@bookkeeping
def is_plumbing(function: FunctionType) -> bool:
    """Is this installed code that validates and forwards? Analysis would gain it little."""
    scope = function.__globals__
    return is_library(scope) or (is_installed(scope) and not _computes(function.__code__))


@functools.lru_cache(maxsize=4096)
def _computes(code: CodeType) -> bool:
    """Is a fair share of it arithmetic?"""
    steps = list(dis.get_instructions(code))
    arithmetic = sum(step.opname == "BINARY_OP" and step.argrepr[:1] in "+-*/@" for step in steps)
    return arithmetic * 50 >= len(steps)


@bookkeeping
def is_installed(scope: dict[str, Any]) -> bool:
    package, file = package_of(scope), scope.get("__file__")
    if package == "__main__" or not isinstance(file, str):
        return package in _STATELESS and package != "__main__"
    return file.startswith(_INSTALLED) or "site-packages" in file or package.startswith("s2sad")


@bookkeeping
def has_own_state(value: Any) -> bool:
    """Is this a compiled object, which may keep numbers where `reachable` cannot see them?"""
    cls = type(value)
    return not issubclass(cls, type) and any(map(_is_opaque, cls.__mro__))


def _is_opaque(cls: type) -> bool:
    is_compiled = (
        cls.__flags__ & _IMMUTABLE or type(vars(cls).get("__new__")) is BuiltinFunctionType
    )
    is_function = cls.__name__ == "cython_function_or_method"
    return bool(is_compiled) and not is_function and str(cls.__module__) not in TRANSPARENT


@bookkeeping
def source_function(callee: Any) -> FunctionType | None:
    """The Python function that a just-in-time compiler such as Numba's was given."""
    if str(type(callee).__module__).partition(".")[0] != "numba":
        return None
    found = getattr(getattr(callee, "_dispatcher", callee), "py_func", None)
    return found if isinstance(found, FunctionType) else None


def package_of(scope: dict[str, Any]) -> str:
    return str(scope.get("__name__")).partition(".")[0]


@bookkeeping
def reachable(*roots: Any, into_code: bool = True) -> list[Any]:
    """The roots, what they refer to, the globals that their functions name, and so on."""
    return list(walk(*roots, into_code=into_code))


def walk(*roots: Any, into_code: bool = True) -> Iterator[Any]:
    """Like `reachable`, nearest first. Only types are asked: an object may run code."""
    seen: dict[int, Any] = {}
    waiting = list(roots)
    for value in waiting:
        cls = type(value)
        if cls in _COMMON_ATOMS or id(value) in seen:
            continue
        seen[id(value)] = value
        if cls in _CONTAINERS:
            waiting += gc.get_referents(value)
        elif cls in ProxyTypes:
            waiting += _behind(value)
            continue
        elif issubclass(cls, _ATOMS):
            continue
        elif into_code or not issubclass(cls, FunctionType | type):
            yield value
            waiting += _referents(value, cls)
            continue
        yield value


def _behind(proxy: Any) -> list[Any]:
    try:
        return [proxy.__repr__.__self__]
    except (ReferenceError, AttributeError):
        return []


def _referents(value: Any, cls: type) -> Iterable[Any]:
    if cls is float:
        return ()
    if cls is FunctionType:
        held = [value.__closure__, value.__defaults__, value.__kwdefaults__, value.__dict__]
        return [*held, *named_globals(value.__code__, value.__globals__)]
    if issubclass(cls, type):
        home = sys.modules.get(value.__module__)
        is_users = home is None or not is_library(vars(home))
        return [*vars(value).values(), *value.__bases__] if is_users else ()
    if issubclass(cls, np.ndarray) and np.ndarray.dtype.__get__(value).hasobject:
        return list(np.asarray(value).flat)
    if field_of(value) is not None:
        return ()
    if cls is np.flatiter:
        return [value.base]
    if cls is np.nditer or cls is np.broadcast:
        try:
            return list(value.operands if cls is np.nditer else value.iters)
        except ValueError:  # it has been closed, and holds nothing
            return []
    if issubclass(cls, weakref.ref):
        return [*gc.get_referents(value), weakref.ref.__call__(value)]
    if cls is ContextVar:
        return [value.get(None)]
    if cls is GeneratorType and (frame := value.gi_frame):
        return [*gc.get_referents(value), *named_globals(frame.f_code, frame.f_globals)]
    if function := source_function(value):
        return [function]
    return [*gc.get_referents(value), cls]


def named_globals(code: CodeType, scope: dict[str, Any]) -> Iterator[Any]:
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
