"""Elementwise functions, limited to the type loops and keywords that CuPy has."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from s2sad.testing.fake_cupy import scatter
from s2sad.testing.fake_cupy.array import FakeArray
from s2sad.testing.fake_cupy.indexing import device_values
from s2sad.testing.fake_cupy.launch import launch, require_array, require_operand
from s2sad.testing.fake_cupy.names import host_twin

WEAK_SCALARS = {bool: False, int: 0, float: 0.0, complex: 0j}
_KIND_RANKS = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}


class Ufunc:
    def __init__(self, path: str, types: str) -> None:
        self._path = path
        self._name = path.rpartition(".")[2]
        self.name = self.__name__ = f"cupy_{self._name}"
        self.types = types.split()
        self.nin, self.nout = map(len, self.types[0].split("->"))
        self.nargs = self.nin + self.nout

    def __call__(
        self, *args: Any, out: Any = None, dtype: Any = None, casting: Any = "same_kind"
    ) -> Any:
        if not self.nin <= len(args) <= self.nargs:
            raise TypeError(f"Wrong number of arguments for {self.name!r}")
        inputs, outs = args[: self.nin], args[self.nin :]
        if out is not None:
            outs = out if isinstance(out, tuple) else (out,)
        for value in inputs:
            require_operand(value)
        outs = tuple(require_array(array) for array in outs if array is not None)
        wanted = None if dtype is None else np.dtype(dtype)
        loop = _choose_loop(self, tuple(map(_type_of, inputs)), wanted)
        return launch(self._name, self._compute, [loop, inputs, outs, casting], writes=outs)

    def _compute(self, loop: str, inputs: Any, outs: Any, casting: Any) -> Any:
        in_types, out_types = loop.split("->")
        found = host_twin(self._path)(*map(np.asarray, inputs, in_types))
        if self._name == "expm1" and out_types in "FD":
            found = np.exp(np.asarray(inputs[0], in_types)) - 1
        results = list(map(np.array, found if self.nout > 1 else [found], out_types))
        for position, out in enumerate(outs):
            np.copyto(out, results[position], casting=casting)
            results[position] = out
        return tuple(results) if self.nout > 1 else results[0]

    def at(self, a: FakeArray, indices: Any, b: Any = None) -> None:
        scatter.at(self._name, a, indices, b)

    def outer(self, A: FakeArray, B: FakeArray, **kwargs: Any) -> Any:
        new_axes = (None,) * require_array(B).ndim
        return self(launch("outer", lambda a: a[(..., *new_axes)], [require_array(A)]), B, **kwargs)

    def reduce(
        self, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None, keepdims: bool = False
    ) -> Any:
        self._require("reduce", "add", "multiply")
        method = "sum" if self._name == "add" else "prod"
        return getattr(require_array(array), method)(axis, dtype, out, keepdims)

    def accumulate(self, array: Any, axis: int = 0, dtype: Any = None, out: Any = None) -> Any:
        self._require("accumulate", "add", "multiply")
        method = "cumsum" if self._name == "add" else "cumprod"
        return getattr(require_array(array), method)(axis, dtype, out)

    def reduceat(
        self, array: Any, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None
    ) -> Any:
        self._require("reduceat", "add")
        args = [require_array(array), device_values(indices), axis, dtype]
        sums = launch("add.reduceat", scatter.add_reduceat, args)
        if out is None:
            return sums
        out[...] = sums
        return out

    def _require(self, method: str, *supported: str) -> None:
        if self._name not in supported:
            raise NotImplementedError(f"`{self.name}.{method}` is not supported yet")

    def __repr__(self) -> str:
        return f"<ufunc '{self.name}'>"


def _type_of(operand: Any) -> str | type:
    """A dtype's character, or the type of a Python scalar."""
    if isinstance(operand, FakeArray | np.generic):
        return operand.dtype.char
    return next(kind for kind in WEAK_SCALARS if isinstance(operand, kind))


@functools.cache
def _choose_loop(ufunc: Ufunc, given: tuple[Any, ...], dtype: np.dtype[Any] | None) -> str:
    for loop in ufunc.types:
        in_types, out_types = loop.split("->")
        if dtype is not None:
            if all(np.dtype(out) == dtype for out in out_types):
                return loop
        elif all(_fits(one, given, wanted) for one, wanted in zip(given, in_types, strict=True)):
            return loop
    names = ", ".join(np.dtype(one).name for one in given)
    raise TypeError(f"Wrong type ({names}) of arguments for {ufunc.name}")


def _fits(operand: Any, operands: tuple[Any, ...], wanted: str) -> bool:
    if operand not in WEAK_SCALARS:
        return np.can_cast(operand, wanted)
    strong = [one for one in operands if one not in WEAK_SCALARS]
    if strong and _rank(operand) <= max(map(_rank, strong)):
        return _rank(operand) <= _rank(wanted)
    return np.can_cast(np.result_type(*strong, WEAK_SCALARS[operand]), wanted)


def _rank(dtype: Any) -> int:
    return _KIND_RANKS[np.dtype(dtype).kind]
