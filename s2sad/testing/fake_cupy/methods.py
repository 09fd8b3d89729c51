"""The array's methods and operators, and its answers to NumPy's dispatch protocols."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from s2sad.testing.fake_cupy import functions, indexing, names, state, transfers
from s2sad.testing.fake_cupy.array import FakeArray
from s2sad.testing.fake_cupy.launch import Function, access, launch
from s2sad.testing.fake_cupy.ufuncs import Ufunc

ARITHMETIC = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "true_divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "divmod": "divmod",
    "pow": "power",
    "matmul": "matmul",
    "lshift": "left_shift",
    "rshift": "right_shift",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
}
COMPARISONS = {
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "eq": "equal",
    "ne": "not_equal",
}
UNARY = {"neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert"}
HOST_READERS = (
    *("__bool__", "__int__", "__float__", "__complex__", "__repr__", "__str__", "__format__"),
    *("item", "tolist", "tobytes", "tofile", "dump", "dumps"),
)
IN_PLACE = ("fill", "sort", "partition")


def install(members: Mapping[str, Any]) -> None:
    """Complete `FakeArray`, given the fake's functions by their dotted paths."""
    found: dict[str, Any] = {name: _method(name) for name in names.TABLE["methods"]}
    found |= {name: _host_reader(name) for name in HOST_READERS}
    found |= _operators(members) | _protocols(members)
    found |= {
        "__getitem__": indexing.getitem,
        "__setitem__": indexing.setitem,
        "__iter__": _iterate,
        "__copy__": lambda self: transfers.copy(self, "K"),
        "__deepcopy__": _copy_on_own_device,
        "__reduce__": lambda self: (members["cupy.array"], (self.get(),)),
    }
    for name, function in found.items():
        setattr(FakeArray, name, _named(name, function))
    attributes = {name: _view_attribute(name) for name in ("T", "mT", "real", "imag")}
    for name, value in (attributes | {"__hash__": None}).items():
        setattr(FakeArray, name, value)


def _named(name: str, function: Function) -> Function:
    def method(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    method.__name__, method.__qualname__, method.__module__ = name, f"ndarray.{name}", "cupy"
    return method


def _method(name: str) -> Function:
    def method(*args: Any, **kwargs: Any) -> Any:
        bound = names.signature(names.TABLE["methods"][name]).bind(*args, **kwargs)
        if name in _DEVICE_METHODS:
            return _DEVICE_METHODS[name](*bound.args, **bound.kwargs)
        if not hasattr(np.ndarray, name):
            raise NotImplementedError(f"the fake device does not model cupy.ndarray.{name}")
        compute = functions.stable_argsort if name == "argsort" else getattr(np.ndarray, name)
        return functions.call(name, compute, bound, writes=name in IN_PLACE)

    return method


def _host_reader(name: str) -> Function:
    def read(self: FakeArray, *args: Any, **kwargs: Any) -> Any:
        state.implicit_sync(f"{name.strip('_')}() of a device array")
        return getattr(transfers.download(self), name)(*args, **kwargs)

    return read


def _view_attribute(name: str) -> property:
    def read(self: FakeArray) -> Any:
        return launch(name, getattr, [self, name])

    def write(self: FakeArray, values: Any) -> None:
        if name == "imag" and self.dtype.kind != "c":
            raise TypeError("cupy.ndarray does not have imaginary part to set")
        read(self)[...] = values

    return property(read, write if name in ("real", "imag") else None)


def _iterate(self: FakeArray) -> Iterator[Any]:
    if self.ndim == 0:
        raise TypeError("iteration over a 0-d array")
    if self.ndim == 1:
        state.violate("iterating over a 1-D array costs a kernel launch for each element")
    return (indexing.getitem(self, row) for row in range(len(self)))


def _copy_on_own_device(self: FakeArray, memo: Any) -> Any:
    with self.device:
        return transfers.copy(self, "K")


def _get(self: FakeArray, *args: Any, **kwargs: Any) -> Any:
    state.violate("get() makes the host wait for the device; cupy.asnumpy is the allowed way out")
    return transfers.asnumpy(self, *args, **kwargs)


def _set(self: FakeArray, arr: np.ndarray, stream: Any = None) -> None:
    if not isinstance(arr, np.ndarray) or arr.dtype != self.dtype:
        raise TypeError(f"Only a numpy.ndarray of {self.dtype} can be set to this array")
    if arr.shape != self.shape:
        raise ValueError(f"Shape mismatch. Old shape: {self.shape}, new shape: {arr.shape}")
    state.count_upload()
    access("upload", [], [self])
    self._host[...] = arr


_DEVICE_METHODS: dict[str, Function] = {
    "copy": transfers.copy,
    "get": _get,
    "put": lambda self, indices, values, mode="wrap": indexing.put(self, indices, values, mode),
    "set": _set,
    "take": indexing.take,
}


def _operators(members: Mapping[str, Any]) -> dict[str, Function]:
    def binary(function: Function, reflected: bool = False, compares: bool = False) -> Function:
        def operate(self: FakeArray, other: Any) -> Any:
            if _takes_over(other):
                return NotImplemented
            other = _scalar_from_0d(other) if compares else other
            return function(other, self) if reflected else function(self, other)

        return operate

    def in_place(function: Function) -> Function:
        return lambda self, other: function(self, other, out=self)

    found = {f"__{op}__": members[f"cupy.{name}"] for op, name in UNARY.items()}
    for op, name in COMPARISONS.items():
        found[f"__{op}__"] = binary(members[f"cupy.{name}"], compares=True)
    for op, name in ARITHMETIC.items():
        function = members[f"cupy.{name}"]
        found[f"__{op}__"] = binary(function)
        found[f"__r{op}__"] = binary(function, reflected=True)
        if op not in ("divmod", "matmul"):
            found[f"__i{op}__"] = in_place(function)
    return found


def _takes_over(other: Any) -> bool:
    """Has the other operand asked for its own reflected operator to be used?"""
    if hasattr(other, "__array_ufunc__"):
        return other.__array_ufunc__ is None
    return bool(getattr(other, "__array_priority__", 0) > FakeArray.__array_priority__)


def _is_foreign_array(value: Any) -> bool:
    return hasattr(value, "__array_ufunc__") and not isinstance(value, FakeArray | np.ndarray)


def _scalar_from_0d(value: Any) -> Any:
    """NumPy turns its scalars into 0-d arrays in comparisons, so CuPy turns them back."""
    return value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value


def _protocols(members: Mapping[str, Any]) -> dict[str, Function]:
    def array_ufunc(self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        name = ufunc.__name__
        on_device = members.get(f"cupy.{name}") or members.get(f"cupyx.scipy.special.{name}")
        if on_device is None or not (method == "__call__" or isinstance(on_device, Ufunc)):
            if any(map(_is_foreign_array, inputs)):
                return NotImplemented
            # NumPy would raise this too, but its message prints the operands, which is a sync.
            raise TypeError(f"operand type(s) all returned NotImplemented for {name}.{method}")
        if name in COMPARISONS.values():
            inputs = tuple(map(_scalar_from_0d, inputs))
        if len(kwargs.get("out", ())) == 1:
            (kwargs["out"],) = kwargs["out"]
        return getattr(on_device, method)(*inputs, **kwargs)

    def array_function(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        module = function.__module__.replace("numpy", "cupy", 1)
        on_device = members.get(f"{module}.{function.__name__}")
        known = all(issubclass(kind, FakeArray | np.ndarray) for kind in types)
        if on_device is None or on_device is function or not known:
            return NotImplemented
        return on_device(*args, **kwargs)

    return {"__array_ufunc__": array_ufunc, "__array_function__": array_function}
