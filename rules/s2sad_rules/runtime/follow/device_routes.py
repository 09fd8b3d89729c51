"""How calls are followed in a program that has imported CuPy, where that differs."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import ARRAY_FUNCTION, Array, is_array, shape_of
from s2sad_rules.device.library import holds_cupy_array, is_cupy_sparse
from s2sad_rules.runtime.follow import dispatch, placing
from s2sad_rules.runtime.follow.host_calls import call_on_host, on_the_host
from s2sad_rules.runtime.follow.syntax import QUESTIONS, ask
from s2sad_rules.runtime.memory.memory import Args, Handler, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import reaches_tracked
from s2sad_rules.table import registry
from s2sad_rules.table.errors import current_place
from s2sad_rules.table.forms import Followed, Refused, bookkeeping
from s2sad_rules.table.naming import is_installed_file

Route = Callable[[Any], Handler]

_HOST_ONLY = ("scipy.", "pandas.", "numba.", "numpy.random.", "numpy.ma.", "numpy.polynomial.")
_RESTATED = "scipy.ndimage."  # for differentiated values, its kernels become array code
_SCATTERS = {"scatter_add": np.add, "scatter_max": np.maximum, "scatter_min": np.minimum}
_FRAMES_OF_A_STEP = 4  # from a handler to the emitted line that made the step
_LOCATED_DRAWS = ("normal", "laplace", "logistic", "gumbel")


@bookkeeping
def for_devices(route: Route) -> Route:
    return functools.partial(_route, route) if "cupy" in sys.modules else route


@bookkeeping
def _route(route: Route, callee: Any) -> Handler:
    if any(callee is question for question in QUESTIONS):
        return _ask
    usual = route(callee)
    if callee is on_the_host:
        return functools.partial(call_on_host, usual)
    home = f"{_home_of(callee)}."
    if not home.startswith(("numpy.", "cupy", *_HOST_ONLY)) or _has_array_rule(callee):
        return usual
    if home.startswith("cupy"):
        restated = _restatement(home, callee)
        return functools.partial(_unless_constant, restated, usual) if restated else usual
    on_host = functools.partial(call_on_host, usual)
    if home.startswith(_RESTATED):
        return functools.partial(_if_tracked, usual, on_host)
    if home.startswith(_HOST_ONLY):
        return on_host
    if type(callee) is ARRAY_FUNCTION and hasattr(sys.modules.get("cupy"), callee.__name__):
        return functools.partial(_unless_constant, on_host, usual)
    return on_host if type(callee) in (FunctionType, ARRAY_FUNCTION) else usual


def _home_of(callee: Any) -> Any:
    """Only types are asked, since an object may run code."""
    cls = type(callee)
    if cls in (FunctionType, MethodType) or issubclass(cls, type):
        return getattr(callee, "__module__", None)
    if cls is BuiltinFunctionType:
        return callee.__module__ or type(callee.__self__).__module__
    if cls.__name__ == "cython_function_or_method":
        return callee.__module__
    return cls.__module__


def _is_fused(callee: Any) -> bool:
    return type(callee).__name__ == "Fusion" and type(callee).__module__.startswith("cupy.")


def _has_array_rule(callee: Any) -> bool:
    rules = registry.rules_named(registry.name_of(callee))
    is_users = registry.override_of(callee) is not None
    return is_users or not all(isinstance(rule, Followed | Refused) for rule in rules)


def _restatement(home: str, callee: Any) -> Handler | None:
    name = getattr(callee, "__name__", None)
    if _is_fused(callee):
        return _unfused
    if home.startswith("cupyx.") and name in _SCATTERS:
        return _scatter
    if home.startswith("cupy.random.") and name in (*_LOCATED_DRAWS, "uniform"):
        return _draw
    return _as_scipys if home.startswith("cupyx.scipy.") and name else None


def _if_tracked(
    then: Handler, otherwise: Handler, memory: Memory, callee: Any, args: Args, kwargs: Kwargs
) -> Any:
    handler = then if reaches_tracked(memory, args, kwargs) else otherwise
    return handler(memory, callee, args, kwargs)


def _unless_constant(
    restated: Handler, usual: Handler, memory: Memory, callee: Any, args: Args, kwargs: Kwargs
) -> Any:
    """Constants get CuPy's own code, unless a host's array or list has come to stand among them."""
    given = [*args, *kwargs.values()]
    is_restated = reaches_tracked(memory, callee, given) or any(map(_is_from_host, given))
    return (restated if is_restated else usual)(memory, callee, args, kwargs)


@bookkeeping
def _is_from_host(value: Any) -> bool:
    if type(value) is list:
        return not holds_cupy_array(value)
    return isinstance(value, np.ndarray) or type(value).__module__.startswith("scipy.")


@bookkeeping
def _ask(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """A library that asks means to tell a device's arrays from NumPy's."""
    place = current_place(_FRAMES_OF_A_STEP) if holds_cupy_array(args) else None
    is_users = place and not is_installed_file(place.file)
    return ask(callee, *args) if is_users and not kwargs else callee(*args, **kwargs)


def _unfused(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return memory.call(callee.__wrapped__, *args, **kwargs)


def _scatter(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    def update(a: Array, slices: Any, value: Array) -> None:
        memory.call(_SCATTERS[callee.__name__].at, a, slices, value)

    return update(*args, **kwargs)


def _draw(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """A standard draw, which is then moved and scaled."""

    def standard(size: Any, dtype: Any, *parameters: Array) -> Array:
        shape = np.broadcast_shapes(*map(shape_of, parameters)) if size is None else size
        return callee(size=shape, dtype=dtype)

    def located(loc: Array = 0.0, scale: Array = 1.0, size: Any = None, dtype: Any = float) -> Any:
        return memory.call(_moved, standard(size, dtype, loc, scale), loc, scale)

    def uniform(low: Array = 0.0, high: Array = 1.0, size: Any = None, dtype: Any = float) -> Any:
        width = memory.call(np.subtract, high, low)
        return memory.call(_moved, standard(size, dtype, low, high), low, width)

    restated: Any = uniform if callee.__name__ == "uniform" else located
    return restated(*args, **kwargs)


def _moved(draw: Array, loc: Array, scale: Array) -> Array:
    return (loc + scale * draw).astype(draw.dtype)


def _as_scipys(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """What `cupyx.scipy` computes in kernels of its own is followed as SciPy computes it."""
    name = callee.__name__
    if isinstance(callee, MethodType):
        callee, args = callee.__func__, [callee.__self__, *args]
    if args and is_cupy_sparse(args[0]) and hasattr(args[0], name) and _is_method(callee):
        if _is_dense_product(memory, name, args):
            return _sparse_product(memory, args[0], args[1])
        return call_on_host(_as_method, memory, name, args, kwargs)
    if (function := _in_scipy(callee)) is None:
        return dispatch.route(callee)(memory, callee, args, kwargs)
    placing.device_namespace(memory)
    return memory.call(function, *args, **kwargs)


@bookkeeping
def _is_method(function: Any) -> bool:
    return "." in function.__qualname__


def _as_method(memory: Memory, name: str, args: Args, kwargs: Kwargs) -> Any:
    return memory.call(memory.call(getattr, args[0], name), *args[1:], **kwargs)


@bookkeeping
def _in_scipy(callee: Any) -> Any:
    path = callee.__module__.removeprefix("cupyx.").partition("._")[0]
    return getattr(importlib.import_module(path), callee.__qualname__, None)


@bookkeeping
def _is_dense_product(memory: Memory, name: str, args: Args) -> bool:
    if name not in ("__matmul__", "dot") or len(args) != 2 or reaches_tracked(memory, args[0]):
        return False
    return is_array(args[1]) and args[1].ndim > 0


def _sparse_product(memory: Memory, matrix: Any, operand: Array) -> Array:
    """A constant matrix times a dense operand stays on the device in both passes."""
    operand = placing.on_device(memory, operand)
    result = matrix @ operand

    def pullback() -> None:
        if (cotangent := memory.take_if_any(result)) is not None:
            memory.add(operand, (matrix.T @ cotangent.conj()).conj())

    def pushforward() -> None:
        memory.set(result, matrix @ memory.read(operand))

    if memory.is_tracked(operand):
        memory.track(result)
        memory.record(pullback, pushforward)
    return result
