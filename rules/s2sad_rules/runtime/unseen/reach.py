"""Everything that code could get at from some objects, for calls that s2sad cannot see into."""

from __future__ import annotations

import functools
import gc
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, GeneratorType, ModuleType
from typing import Any
from weakref import ProxyTypes

import numpy as np

from s2sad_rules.arrays.namespaces import HOST_ARRAYS, PYTHON_NUMBERS, field_of
from s2sad_rules.runtime.memory.tape import Tape
from s2sad_rules.table.forms import bookkeeping
from s2sad_rules.table.naming import is_installed_file

# These keep no user values between calls, so nothing is looked for in their globals.
_STATELESS = sys.stdlib_module_names | {
    "numpy",
    "scipy",
    "pandas",
    "cupy",
    "cupyx",
    "s2sad",
    "s2sad_rules",
}
_GENERAL = {
    *("array_api_strict", "astropy", "dask", "jax", "matplotlib", "mpmath", "numba", "pint"),
    *("pytest", "_pytest", "sklearn", "statsmodels", "sympy", "torch", "tqdm", "xarray"),
}
# Ours, but differentiated in every gradient through a minimum, so worth analysing.
_NUMERICAL = ("s2sad_rules.solvers.models", "s2sad_rules.solvers.conditions")


class Unsearched:
    """A base for our own objects whose references lead to nothing that a call could use."""

    __slots__ = ()


_OURS = (Tape, Unsearched)
_ATOMS = (str, bytes, int, type(None), range, CodeType, FrameType, ModuleType, np.dtype, *_OURS)
_COMMON_ATOMS = {str, int, bool, type(None)}
_CONTAINERS = {list, tuple, dict}
# The compiled objects of these modules hold others only by reference.
TRANSPARENT = {
    *("builtins", "numpy", "collections", "itertools", "functools", "operator", "types", "re"),
    *("weakref", "_thread", "_abc", "_io", "_contextvars"),
}
_MANY_METHODS = 24
_IMMUTABLE = 1 << 8  # a flag that no class written in Python has

# Installed packages with a transformed function, which may have left a value in their globals.
entered_packages: set[str] = set()
# The sources of Numba's functions, whose derivatives are compiled even without `jit=True`.
meant_to_be_compiled: weakref.WeakSet[FunctionType] = weakref.WeakSet()


@bookkeeping
def is_library(scope: dict[str, Any]) -> bool:
    """Do these globals belong to installed code that no differentiated value can be hiding in?"""
    package = _installed_package(scope)
    return package is not None and (package in _STATELESS or package not in entered_packages)


@bookkeeping
def is_general_library(scope: dict[str, Any]) -> bool:
    """Is this code that mostly validates and forwards? Analysis would gain it little."""
    package = package_of(scope)  # a user's module may have the name of one of Python's
    is_general = package in _GENERAL or (package in _STATELESS and is_installed(scope))
    return is_general and scope["__name__"] not in _NUMERICAL


@bookkeeping
def is_general_class(cls: type) -> bool:
    """The same for a class. An installed one with many methods mostly keeps its own books."""
    home = sys.modules.get(getattr(cls, "__module__", ""))
    if home is None:
        return False
    return is_general_library(vars(home)) or (is_installed(vars(home)) and _has_many_methods(cls))


@bookkeeping
def home_of(value: Any) -> dict[str, Any]:
    """The globals of the module that defines its class; empty if there is none."""
    return getattr(sys.modules.get(str(type(value).__module__)), "__dict__", {})


@functools.lru_cache(maxsize=1024)
def _has_many_methods(cls: type) -> bool:
    members = (member for base in cls.__mro__ for member in vars(base).values())
    return sum(type(member) in (FunctionType, property) for member in members) > _MANY_METHODS


@bookkeeping
def is_installed(scope: dict[str, Any]) -> bool:
    return _installed_package(scope) is not None


def _installed_package(scope: dict[str, Any]) -> str | None:
    if known := _installed.get(id(scope)):
        return known[0]
    name, file = str(scope.get("__name__")), scope.get("__file__")
    package = _package_at(name, file if isinstance(file, str) else None)
    if package and getattr(sys.modules.get(name), "__dict__", None) is scope:
        _installed[id(scope)] = (package, scope)
    return package


_installed: dict[int, tuple[str, Any]] = {}  # the globals are kept, so that their id stays theirs


@functools.lru_cache(maxsize=4096)
def _package_at(module: str, file: str | None) -> str | None:
    package = module.partition(".")[0]
    if package == "__main__" or file is None:
        return package if package in _STATELESS and package != "__main__" else None
    return package if is_installed_file(file) or package.startswith("s2sad") else None


@bookkeeping
def has_own_state(value: Any) -> bool:
    """Is this a compiled object, which may keep numbers where `reachable` cannot see them?"""
    cls = type(value)
    return not issubclass(cls, type) and any(map(_is_opaque, cls.__mro__))


@bookkeeping
def is_compiled_class(cls: type) -> bool:
    return bool(cls.__flags__ & _IMMUTABLE)


def _is_opaque(cls: type) -> bool:
    is_compiled = is_compiled_class(cls) or type(vars(cls).get("__new__")) is BuiltinFunctionType
    is_function = cls.__name__ == "cython_function_or_method"
    return is_compiled and not is_function and str(cls.__module__) not in TRANSPARENT


@bookkeeping
def source_function(callee: Any) -> FunctionType | None:
    """The Python function that a just-in-time compiler such as Numba's was given."""
    if str(type(callee).__module__).partition(".")[0] != "numba":
        return None
    found = getattr(getattr(callee, "_dispatcher", callee), "py_func", None)
    if not isinstance(found, FunctionType):
        return None
    meant_to_be_compiled.add(found)
    return found


def package_of(scope: dict[str, Any]) -> str:
    return str(scope.get("__name__")).partition(".")[0]


@bookkeeping
def reachable(*roots: Any, into_code: bool = True) -> list[Any]:
    """The roots, what they refer to, the globals that their functions name, and so on."""
    return list(walk(*roots, into_code=into_code))


def walk(
    *roots: Any, into_code: bool = True, with_tapes: bool = False, avoiding: Iterable[Any] = ()
) -> Iterator[Any]:
    """Like `reachable`, nearest first. Only types are asked: an object may run code."""
    seen = {id(value): value for value in avoiding} if avoiding else {}
    waiting = list(roots)
    for value in waiting:
        cls = type(value)
        if cls in _COMMON_ATOMS or id(value) in seen:
            continue
        seen[id(value)] = value
        if cls in _CONTAINERS:
            waiting += gc.get_referents(value)
            yield value
            continue
        referents = _readers.get(id(cls), _UNKNOWN)[0] or _new_reader(cls)
        if referents is _behind:
            waiting += _behind(value)
        elif referents is not _of_atom or (with_tapes and issubclass(cls, Tape)):
            yield value
            if into_code or referents not in _OF_CODE:
                waiting += referents(value)


Reader = Callable[[Any], Iterable[Any]]  # gives what an object refers to
# For each class by id, the reader of its instances, and a reference that drops the entry with it.
_readers: dict[int, tuple[Reader, Any]] = {}
_UNKNOWN = (None, None)


def may_be_array(value: Any) -> bool:
    """A quick test by class, which most other objects fail."""
    reader = _readers.get(id(type(value)), _UNKNOWN)[0] or _new_reader(type(value))
    return reader is _of_array or reader is _of_library_object


def _new_reader(cls: type) -> Reader:
    key = id(cls)
    _readers[key] = (_reader_for(cls), weakref.ref(cls, lambda _: _readers.pop(key, None)))
    return _readers[key][0]


def _reader_for(cls: type) -> Reader:
    if cls in ProxyTypes:
        return _behind
    if cls.__name__ == "BlockValuesRefs" and str(cls.__module__).startswith("pandas"):
        return _of_atom  # hundreds of weak references, to other views of data that is seen anyway
    for bases, reader in _READERS:
        if issubclass(cls, bases):
            return reader
    if cls in PYTHON_NUMBERS or issubclass(cls, np.number | np.bool_):
        return _of_number
    if hasattr(cls, "__array_namespace__") or str(cls.__module__).startswith(_WITH_DEVICES):
        return _of_library_object
    return _of_object


def _behind(proxy: Any) -> list[Any]:
    try:
        return [proxy.__repr__.__self__]
    except (ReferenceError, AttributeError):
        return []


def _of_atom(value: Any) -> Iterable[Any]:
    """It is not even reported."""
    return ()


def _of_number(value: Any) -> Iterable[Any]:
    return ()


def _of_object(value: Any) -> Iterable[Any]:
    return [*gc.get_referents(value), type(value)]


def _of_function(function: FunctionType) -> Iterable[Any]:
    held = [function.__closure__, function.__defaults__, function.__kwdefaults__, vars(function)]
    return [*filter(None, held), *named_globals(function.__code__, function.__globals__)]


def class_code(cls: type) -> Iterable[Any]:
    """The members and bases of a class in which a differentiated value could be hiding."""
    home = sys.modules.get(cls.__module__)
    is_users = home is None or not is_library(vars(home))
    return [*vars(cls).values(), *cls.__bases__] if is_users else ()


def _of_array(array: Any) -> Iterable[Any]:
    objects = np.asarray(array).ravel().tolist() if _DTYPE.__get__(array).hasobject else []
    return objects if type(array) in HOST_ARRAYS else [*objects, *_of_object(array)]


def _of_library_object(value: Any) -> Iterable[Any]:
    """It may be a device's array, or a function that Numba has compiled."""
    if field_of(value) is not None:
        return ()
    return [function] if (function := source_function(value)) else _of_object(value)


def _of_array_iterator(iterator: Any) -> Iterable[Any]:
    try:
        return list(iterator.operands if type(iterator) is np.nditer else iterator.iters)
    except ValueError:  # it has been closed, and holds nothing
        return []


def _of_generator(generator: Any) -> Iterable[Any]:
    frame = generator.gi_frame
    names = named_globals(frame.f_code, frame.f_globals) if frame else ()
    return [*gc.get_referents(generator), *names]


_DTYPE: Any = vars(np.ndarray)["dtype"]
_WITH_DEVICES = ("cupy", "numba", "s2sad.testing")  # packages whose objects need a closer look
_OF_CODE = (_of_function, class_code)
_READERS: list[tuple[Any, Reader]] = [
    (_ATOMS, _of_atom),
    (FunctionType, _of_function),
    (type, class_code),
    (np.ndarray, _of_array),
    (np.flatiter, lambda flat: [flat.base]),
    ((np.nditer, np.broadcast), _of_array_iterator),
    (weakref.ref, lambda link: [*gc.get_referents(link), weakref.ref.__call__(link)]),
    (ContextVar, lambda variable: [variable.get(None)]),
    (GeneratorType, _of_generator),
]


def named_globals(code: CodeType, scope: dict[str, Any]) -> list[Any]:
    scopes, found = [scope], []
    for scope in scopes:
        for name in () if is_library(scope) else scope.keys() & _names_in(code):
            found.append(value := scope[name])
            if issubclass(type(value), ModuleType) and id(vars(value)) not in map(id, scopes):
                scopes.append(vars(value))
    return found


def named_within(values: list[Any]) -> set[str]:
    """The globals and attributes that the functions among these values name."""
    codes = [value.__code__ for value in values if type(value) is FunctionType]
    return set().union(*map(_names_in, codes))


@functools.lru_cache(maxsize=8192)
def _names_in(code: CodeType) -> frozenset[str]:
    inner = [_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return frozenset(code.co_names).union(*inner)
