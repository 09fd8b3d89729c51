"""The namespace of CuPy's arrays: NumPy's names and signatures, computed by CuPy."""

from __future__ import annotations

import functools
import inspect
from types import ModuleType
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import is_number
from s2sad_rules.device import functions, linalg, quantiles, reductions
from s2sad_rules.device.forwarding import forwarded
from s2sad_rules.device.library import as_operand, cupy
from s2sad_rules.device.ufuncs import Ufunc
from s2sad_rules.table.forms import Function

# NumPy's names for parameters that take an array, or a sequence of arrays.
_ARRAYS = {"a", "arr", "array", "ary", "b", "condition", "f", "m", "prototype", "v", "val"}
_ARRAYS |= {"x", "x1", "x2", "xp", "fp", "y", "z", "A"}
# These take a number or None as it is, and a list as an array.
_LISTS = {
    "a1",
    "a2",
    "ar1",
    "ar2",
    "element",
    "p",
    "test_elements",
    "to_begin",
    "to_end",
    "weights",
}
_SEQUENCES = {"arrays", "tup", "choicelist", "condlist"}
# Functions that convert their own operands, or whose parameters of those names are something else.
_AS_GIVEN = {"array", "asarray", "asanyarray", "block", "tril_indices", "triu_indices"}
# Functions that only look at types and shapes, which NumPy can do itself.
_ON_HOST = {"broadcast_shapes", "can_cast", "isdtype", "isscalar", "issubdtype", "iterable"}
_ON_HOST |= {"ndim", "promote_types", "shape", "size", "einsum_path"}


class DeviceFunction:
    """One function, which takes what NumPy's takes: scalars and lists too, by any keyword."""

    def __init__(self, name: str, model: Function, version: Function | None) -> None:
        self.__module__, _, self.__name__ = name.rpartition(".")
        self._name, self._model, self._version = name, model, version

    @functools.cached_property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self._model)

    @functools.cached_property
    def _positional(self) -> list[inspect.Parameter]:
        try:
            parameters = self.__signature__.parameters.values()
        except ValueError:
            return []
        return [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]

    def __call__(self, *args: Any, device: Any = None, **kwargs: Any) -> Any:
        if device is not None:
            with cupy().cuda.Device(device.id):
                return self(*args, **kwargs)
        for ignored in ("like", "subok"):
            kwargs.pop(ignored, None)
        given = list(args)
        for parameter in self._positional[len(args) :]:
            # CuPy names some leading parameters differently, so they go by position.
            if parameter.name not in kwargs or parameter.default is not parameter.empty:
                break
            given.append(kwargs.pop(parameter.name))
        if self.__name__ not in _AS_GIVEN:
            for position, parameter in enumerate(self._positional[: len(given)]):
                given[position] = self._converted(parameter.name, given[position])
            kwargs |= {key: self._converted(key, kwargs[key]) for key in _LISTS & kwargs.keys()}
        return forwarded(self._name, self._version or self._cupys(), given, kwargs)

    def _converted(self, parameter: str, value: Any) -> Any:
        if parameter in _SEQUENCES and isinstance(value, list | tuple):
            return [as_operand(item) for item in value]
        if parameter in _LISTS and isinstance(value, list | tuple):
            return as_operand(value)
        is_weak = is_number(value) and self.__name__ == "where" and parameter != "condition"
        return as_operand(value) if parameter in _ARRAYS and not is_weak else value

    def _cupys(self) -> Any:
        home = cupy()
        for part in self.__module__.split(".")[1:]:
            home = getattr(home, part)
        return getattr(home, self.__name__, None)

    def __repr__(self) -> str:
        return f"<device version of {self._name}>"


class _Module(ModuleType):
    """A name that is no function of NumPy's comes from CuPy, or else from NumPy."""

    def __init__(self, model: ModuleType, versions: dict[str, Function]) -> None:
        super().__init__(model.__name__.replace("numpy", "cupy"))
        self._model = model
        wrapped: dict[int, Any] = {}  # aliases stay one object, so that they share their rules
        for name in model.__all__:
            member = vars(model).get(name)
            if callable(member) and not isinstance(member, type) and name not in _ON_HOST:
                if id(member) not in wrapped:
                    wrapped[id(member)] = self._wrap(name, member, versions)
                setattr(self, name, wrapped[id(member)])

    def _wrap(self, name: str, member: Any, versions: dict[str, Function]) -> Any:
        if isinstance(member, np.ufunc) and member.signature is None:
            return Ufunc(member)
        name = getattr(member, "__name__", name)
        return DeviceFunction(f"{self._model.__name__}.{name}", member, versions.get(name))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        is_cupys = self._model is np and name not in _ON_HOST and hasattr(cupy(), name)
        return getattr(cupy() if is_cupys else self._model, name)


xp: Any = _Module(np, functions.VERSIONS | quantiles.VERSIONS | reductions.VERSIONS)
if not hasattr(np, "unstack"):  # the run time needs it, with any NumPy
    xp.unstack = DeviceFunction("numpy.unstack", functions.unstack, functions.unstack)
xp.linalg = _Module(np.linalg, linalg.VERSIONS)
xp.fft = _Module(np.fft, {})
