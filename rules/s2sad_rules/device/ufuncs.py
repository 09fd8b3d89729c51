"""CuPy's ufuncs with the keywords and methods of NumPy's."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from s2sad_rules.arrays.namespaces import Array, is_complex
from s2sad_rules.arrays.reduceat import reduce_segments
from s2sad_rules.arrays.scatter import from_rows, to_rows
from s2sad_rules.arrays.segments import running
from s2sad_rules.device import reductions
from s2sad_rules.device.forwarding import forwarded, lacking
from s2sad_rules.device.library import as_operand, cupy, to_device
from s2sad_rules.device.updates import ufunc_at

_REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "logical_and": "all",
    "logical_or": "any",
}
_SCATTER_OPS = {"add": "add", "multiply": "mul", "maximum": "max", "minimum": "min"}
_ASSOCIATIVE = {"maximum", "minimum", "fmax", "fmin", "hypot", "logaddexp", "logaddexp2"}
_ASSOCIATIVE |= {"logical_and", "logical_or", "logical_xor", "bitwise_and", "bitwise_or"}


def _expm1(x: Any, *args: Any, **kwargs: Any) -> Array:
    """For complex numbers CuPy subtracts 1 from `exp`, which cancels near 0."""
    cp = cupy()
    if not is_complex(x):
        return cp.expm1(x, *args, **kwargs)
    x = as_operand(x)
    result = cp.expm1(x)
    near = cp.expm1(x.real) * cp.cos(x.imag) - 2 * cp.square(cp.sin(x.imag / 2))
    result.real = cp.where(cp.abs(x.real) < 1, near, result.real)
    return cp.positive(result, *args, **kwargs)


class Ufunc:
    def __init__(self, model: np.ufunc) -> None:
        self.__name__, self.__module__ = model.__name__, "numpy"
        self.nin, self.nout, self.identity = model.nin, model.nout, model.identity

    def __call__(self, *args: Any, where: Any = True, **kwargs: Any) -> Any:
        own = _expm1 if self.__name__ == "expm1" else getattr(cupy(), self.__name__, None)
        operands = [to_device(x) if isinstance(x, list | tuple | range) else x for x in args]
        if where is True:
            return forwarded(f"numpy.{self.__name__}", own, operands, kwargs)
        out = kwargs.pop("out", None) if len(args) == self.nin else operands.pop()
        out = out[0] if isinstance(out, tuple) else out
        result = self(*operands, **kwargs)
        if out is None:
            return result
        cupy().copyto(out, cupy().where(as_operand(where), result, out), casting="unsafe")
        return out

    def at(self, a: Array, indices: Any, b: Any = None, /) -> None:
        ufunc_at(self.__name__, a, indices, b)

    def outer(self, a: Array, b: Array, /, **kwargs: Any) -> Array:
        a, b = as_operand(a), as_operand(b)
        return self(a.reshape(a.shape + (1,) * b.ndim), b, **kwargs)

    def reduceat(self, array: Array, indices: Any, axis: int = 0, dtype: Any = None) -> Array:
        """CuPy's own subtracts cumulative sums, which cancels and carries a NaN onwards."""
        self._require("reduceat", self.__name__ in _SCATTER_OPS)
        return reduce_segments(_SCATTER_OPS[self.__name__], to_device(array), indices, axis, dtype)

    def accumulate(self, array: Array, axis: int = 0, dtype: Any = None) -> Array:
        cp, array = cupy(), as_operand(array)
        if self.__name__ in ("add", "multiply"):
            return getattr(cp, self.__name__).accumulate(array, axis, dtype)
        self._require("accumulate", self.__name__ in _ASSOCIATIVE)
        axis = normalize_axis_index(axis or 0, array.ndim)
        dtype = bool if self.__name__.startswith("logical") else dtype or array.dtype
        rows = to_rows(array.astype(dtype), axis, 1)
        totals = running(self, rows, cp.arange(rows.shape[0])[:, None] > 0)
        return from_rows(totals, array.shape, axis, 1)

    def reduce(self, array: Array, axis: Any = 0, dtype: Any = None, **options: Any) -> Array:
        array = as_operand(array)
        array = array if dtype is None else array.astype(dtype)
        axis = axis if array.ndim else None
        if self.__name__ in _REDUCTIONS:
            options |= {"dtype": dtype} if self.__name__ in ("add", "multiply") else {}
            return reductions.VERSIONS[_REDUCTIONS[self.__name__]](array, axis, **options)
        self._require("reduce", self.__name__ in _ASSOCIATIVE)
        return self._fold(array, axis, **options)

    def _fold(
        self,
        array: Array,
        axis: Any,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Array:
        cp = cupy()
        axes = normalize_axis_tuple(range(array.ndim) if axis is None else axis, array.ndim)
        moved = cp.moveaxis(array, axes, tuple(range(len(axes))))
        shape, count = moved.shape[len(axes) :], math.prod(moved.shape[: len(axes)])
        rows = moved.reshape((count, *shape))
        start = self.identity if initial is None else initial
        if start is None and (where is not True or not count):
            raise ValueError(f"{self.__name__}.reduce has no identity, so this needs `initial`")
        if where is not True:
            mask = cp.moveaxis(
                cp.broadcast_to(as_operand(where), array.shape), axes, range(len(axes))
            )
            neutral = start if self.identity is None else self.identity
            rows = cp.where(mask.reshape(rows.shape), rows, neutral)
        if start is not None:
            rows = cp.concatenate([cp.full((1, *shape), start, dtype=array.dtype), rows])
        total = self.accumulate(rows)[-1:].reshape(shape).copy()
        return cp.expand_dims(total, axes) if keepdims else total

    def _require(self, method: str, is_supported: bool) -> None:
        if not is_supported:
            raise lacking(f"numpy.{self.__name__}.{method}")

    def __repr__(self) -> str:
        return f"<device ufunc {self.__name__!r}>"
