"""For a function that the user called, the one that does its work on a device."""

from __future__ import annotations

import functools
from typing import Any

from s2sad_rules.arrays.namespaces import field_of, is_cupy_array
from s2sad_rules.device.forwarding import forwarded
from s2sad_rules.device.library import as_operand, cupy, cupyx_scipy, holds_cupy_array
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Composite, Function, bookkeeping

# Methods that CuPy has with fewer keywords. Each takes the same arguments as NumPy's function.
METHODS = {"all", "any", "argsort", "clip", "max", "mean", "min", "prod", "std", "sum", "take"}
METHODS |= {"var"}
# On a device, a 0-d array stands for a scalar.
_SCALAR_TYPES = {"float16", "float32", "float64", "complex64", "complex128"}


@bookkeeping
def counterpart(name: str, callee: Function | None = None) -> Function:
    """The function to run for the rule `name` when an argument may be a device array.

    It gives NumPy's or SciPy's result. With no CuPy array among its arguments it calls `callee`,
    or without one the method that `name` names.
    """
    method = name.removeprefix("ndarray.")
    on_host, version = callee or functools.partial(_call_method, method), _version(name)
    if version is None and callee:
        return callee
    version = version or functools.partial(_call_device_method, method)

    def on_device(*args: Any, **kwargs: Any) -> Any:
        is_on_cupy = holds_cupy_array(args) or holds_cupy_array(list(kwargs.values()))
        try:
            return (version if is_on_cupy else on_host)(*args, **kwargs)
        except Refusal:
            is_restated = isinstance(registry.rule_for(name, args, kwargs), Composite)
            if not (is_on_cupy and is_restated and name.startswith("scipy.")):
                raise
        return _through_the_host(on_host, args, kwargs)

    return on_device


def _through_the_host(function: Function, args: Any, kwargs: Any) -> Any:
    """A composite gets here only with constants, since otherwise its steps are followed."""

    def down(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(down, value))
        return cupy().asnumpy(value)[()] if is_cupy_array(value) else value

    def up(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple.__new__(type(value), map(up, value))
        return cupy().asarray(value) if field_of(value) else value

    return up(function(*down(args), **{key: down(value) for key, value in kwargs.items()}))


def _call_method(name: str, array: Any, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(array, name)(*args, **kwargs)


def _call_device_method(name: str, array: Any, /, *args: Any, **kwargs: Any) -> Any:
    return forwarded(f"ndarray.{name}", getattr(type(array), name, None), [array, *args], kwargs)


@functools.cache
def _version(name: str) -> Any:
    # These imports wait for the first device array, so that host programs never pay for them.
    from s2sad_rules.device import functions, updates
    from s2sad_rules.device.cupy_namespace import xp

    library, _, path = name.partition(".")
    if library == "numpy" and path in _SCALAR_TYPES:
        return functools.partial(xp.array, dtype=path)
    if library == "numpy" and path.startswith("lib.stride_tricks."):
        return functools.partial(_call_stride_tricks, path.rpartition(".")[2])
    if library == "numpy" and path.startswith("emath."):
        return functools.partial(_call_restated, name)
    if library == "numpy":
        return _numpy_version(xp, path.split("."))
    if library == "scipy":
        return functools.partial(_call_scipy, name)
    if name == "ndarray.astype":
        return functions.astype
    if library == "ndarray" and path in METHODS:
        return getattr(xp, path)
    operators = {"getitem": updates.getitem, "setitem": updates.setitem, "matmul": xp.matmul}
    return operators.get(path) if library == "operator" else None


def _numpy_version(xp: Any, path: list[str]) -> Any:
    """Only what the namespace itself holds. It forwards other modules to NumPy."""
    found = xp
    for part in path:
        if part not in vars(found) and not hasattr(type(found), part):
            return None
        found = getattr(found, part)
    return found


def _call_stride_tricks(function: str, *args: Any, **kwargs: Any) -> Any:
    """CuPy has neither subclasses to keep nor read-only arrays."""
    options = {key: value for key, value in kwargs.items() if key not in ("subok", "writeable")}
    return getattr(cupy().lib.stride_tricks, function)(*args, **options)


def _call_restated(name: str, *args: Any, **kwargs: Any) -> Any:
    return forwarded(name, None, args, kwargs)


def _call_scipy(name: str, *args: Any, **kwargs: Any) -> Any:
    from s2sad_rules.device import scipy_linalg, scipy_special

    module, _, function = name.removeprefix("scipy.").rpartition(".")
    if module == "linalg" and function in scipy_linalg.VERSIONS:
        operands = [as_operand(x) if isinstance(x, list) else x for x in args]
        return forwarded(name, scipy_linalg.VERSIONS[function], operands, kwargs)
    if module == "special" and function in scipy_special.VERSIONS:
        return forwarded(name, scipy_special.VERSIONS[function], args, kwargs)
    if module == "fft":
        kwargs.pop("workers", None)
    # Restated linear algebra broadcasts its batches and never waits, unlike CuPy's own.
    if module == "linalg" and isinstance(registry.rule_for(name, args, kwargs), Composite):
        return forwarded(name, None, args, kwargs)
    return forwarded(name, _in_cupyx(module, function), args, kwargs)


def _in_cupyx(module: str, function: str) -> Any:
    try:
        return getattr(cupyx_scipy(module), function, None)
    except ImportError:
        return None
