"""Make a CuPy function from its signature and NumPy's or SciPy's function of the same name."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from s2sad.testing.fake_cupy import (
    extras,
    indexing,
    linalg,
    names,
    shortfalls,
    state,
    traits,
    transfers,
)
from s2sad.testing.fake_cupy.array import FakeArray
from s2sad.testing.fake_cupy.launch import (
    Function,
    is_scalar,
    launch,
    require_array,
    require_operand,
    unwrap,
)

_random = np.random.RandomState(0)
_SAMPLERS = frozenset(dir(_random))


def build(path: str, parameters: str) -> Function:
    module, _, name = path.rpartition(".")

    def function(*args: Any, **kwargs: Any) -> Any:
        bound = names.signature(parameters).bind(*args, **kwargs)
        if path in _DEVICE_VERSIONS:
            args, kwargs = host_form(bound)
            return _DEVICE_VERSIONS[path](*args, **kwargs)
        return call(name, _host_version(path), bound)

    function.__name__ = function.__qualname__ = name
    function.__module__ = module
    function.__dict__["__signature__"] = names.signature(parameters)
    return function


def call(name: str, compute: Function, bound: inspect.BoundArguments, writes: bool = False) -> Any:
    if name in traits.INSPECTING:
        return compute(*unwrap(bound.args), **bound.kwargs)
    _check_operands(name, bound.arguments)
    defaults = {key: p.default for key, p in bound.signature.parameters.items()}
    shortfalls.check(name, defaults | bound.arguments)
    if traits.syncs(name, defaults | bound.arguments):
        state.implicit_sync(name)
    args, kwargs = host_form(bound)
    targets = [require_array(kwargs["out"])] if "out" in kwargs else []
    if writes or name in traits.WRITING_FIRST_ARGUMENT:
        targets.append(args[0])
    keep_order = "order" in defaults or name in traits.KEEPING_ORDER
    return launch(name, compute, args, kwargs, writes=targets, keep_order=keep_order)


def host_form(bound: inspect.BoundArguments) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Required arguments by position and the rest by name: NumPy's names and orders differ so."""
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    for key, value in bound.arguments.items():
        parameter = bound.signature.parameters[key]
        if parameter.kind is parameter.VAR_POSITIONAL:
            args += value
        elif parameter.kind is parameter.VAR_KEYWORD:
            kwargs |= value
        elif parameter.default is parameter.empty:
            args.append(value)
        elif value is not parameter.default:
            kwargs[key] = value
    return tuple(args), kwargs


def _check_operands(name: str, arguments: Mapping[str, Any]) -> None:
    converts = name in traits.CONVERTING
    for position, (key, value) in enumerate(arguments.items()):
        if key in traits.HOST_PARAMETERS and not name.startswith("matrix_"):  # their M is a matrix
            if isinstance(value, FakeArray) and key not in ("repeats", "bins", "q"):
                raise TypeError(f"{name}: cupy.ndarray cannot be interpreted as an integer ({key})")
            continue
        several = key in traits.SEQUENCE_PARAMETERS
        needs_array = (position == 0 or key == "b") and not (converts or _takes_scalars(name))
        for item in value if several and isinstance(value, list | tuple) else [value]:
            if name == "einsum" and isinstance(item, list):
                continue  # subscripts
            if isinstance(item, np.ndarray | list | tuple | range) and converts:
                transfers.implicit_upload(item, f"an operand of {name}")
            elif isinstance(item, np.ndarray | list | tuple | range):
                require_operand(item)
            elif needs_array and is_scalar(item) and not _is_numpy_condition(key, item):
                require_array(item)


def _takes_scalars(name: str) -> bool:
    return name in traits.TAKING_SCALARS or name in _SAMPLERS


def _is_numpy_condition(key: str, value: Any) -> bool:
    return key == "condition" and isinstance(value, np.generic)


def _host_version(path: str) -> Function:
    module, _, name = path.rpartition(".")
    if module.endswith("linalg") and name in vars(linalg):
        return getattr(linalg, name)  # type: ignore[no-any-return]
    if module == "cupy.random":
        return _sampler(name)
    return _HOST_VERSIONS.get(path) or names.host_twin(path)


def _sampler(name: str) -> Function:
    def sample(*args: Any, dtype: Any = None, **kwargs: Any) -> Any:
        drawn = getattr(_random, name)(*args, **kwargs)
        return drawn if dtype is None else np.asarray(drawn, dtype)

    if name not in _SAMPLERS:
        raise NotImplementedError(f"the fake device does not model cupy.random.{name}")
    return sample


def stable_argsort(a: np.ndarray, axis: int | None = -1, kind: str | None = None) -> np.ndarray:
    if kind not in (None, "stable"):
        raise ValueError("kind can only be None or 'stable'")
    return np.argsort(a, axis, kind="stable")


def _where(condition: Any, x: Any = None, y: Any = None) -> Any:
    return np.nonzero(condition) if x is None and y is None else np.where(condition, x, y)


def _arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    return np.arange(start, stop, step, dtype=dtype)


def _empty(shape: Any, dtype: Any = float, order: Any = "C") -> np.ndarray:
    return FakeArray(shape, dtype, order=order)._host


def _empty_like(prototype: np.ndarray, **options: Any) -> np.ndarray:
    blank = np.empty_like(prototype, **options)
    return FakeArray(blank.shape, blank.dtype, strides=blank.strides)._host


def _matmul(x1: Any, x2: Any, out: Any = None, **options: Any) -> Any:
    writes = [] if out is None else [require_array(out)]
    args = [require_array(x1), require_array(x2), out]
    return launch("matmul", np.matmul, args, options, writes=writes)


_HOST_VERSIONS: dict[str, Function] = {
    "cupy.argsort": stable_argsort,
    "cupy.empty": _empty,
    "cupy.empty_like": _empty_like,
    "cupy.where": _where,
    "cupy.arange": _arange,
}
# These take device arrays, and make their own checks.
_DEVICE_VERSIONS: dict[str, Function] = {
    "cupy.array": transfers.array,
    "cupy.asanyarray": transfers.asarray,
    "cupy.asarray": transfers.asarray,
    "cupy.asnumpy": transfers.asnumpy,
    "cupy.copy": lambda a, order="K": transfers.copy(a, order),
    "cupy.from_dlpack": transfers.from_dlpack,
    "cupy.fuse": extras.fuse,
    "cupy.is_available": lambda: True,
    "cupy.matmul": _matmul,
    "cupy.put": indexing.put,
    "cupy.put_along_axis": indexing.put_along_axis,
    "cupy.take": indexing.take,
    "cupy.take_along_axis": indexing.take_along_axis,
}
