"""Reductions with the `where`, `initial`, `correction` and `mean` that CuPy's lack."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.device.library import as_operand, cupy
from s2sad_rules.table.forms import Function


def _masked(a: Array, where: Any, fill: Any) -> Array:
    if where is True:
        return a
    return cupy().where(as_operand(where), a, cupy().full((), fill, dtype=a.dtype))


def _counts(a: Array, axis: Any, keepdims: bool, where: Any, dtype: Any) -> Array:
    mask = cupy().broadcast_to(as_operand(where), a.shape)
    return mask.sum(axis, keepdims=keepdims).astype(np.finfo(dtype).dtype)


def _stored(result: Array, out: Array | None) -> Array:
    if out is None:
        return result
    out[...] = result
    return out


def _total(name: str, combine: str, neutral: int) -> Function:
    def total(
        a: Array,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Array:
        result = getattr(cupy(), name)(_masked(a, where, neutral), axis, dtype, out, keepdims)
        if initial is not None:
            getattr(cupy(), combine)(result, initial, out=result, casting="unsafe")
        return result

    return total


def _extreme(name: str, combine: str) -> Function:
    def extreme(
        a: Array,
        axis: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Array:
        cp = cupy()
        if initial is None:
            if where is not True:
                raise ValueError(f"{name} has no identity, so `where` needs `initial`")
            return getattr(cp, name)(a, axis, out, keepdims)
        if a.size:
            result = getattr(cp, name)(_masked(a, where, initial), axis, None, keepdims)
        else:
            result = cp.full(a.sum(axis, keepdims=keepdims).shape, initial, dtype=a.dtype)
        return _stored(getattr(cp, combine)(result, initial).astype(a.dtype, copy=False), out)

    return extreme


def _extreme_of_numbers(extreme: Function, loser: float) -> Function:
    """CuPy's `nanmax` waits for the device, only to warn of a slice that has no number."""

    def skipping_nan(
        a: Array,
        axis: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Array:
        if a.dtype.kind not in "fc":
            return extreme(a, axis, out, keepdims, initial, where)
        is_number = ~cupy().isnan(a)
        result = extreme(_masked(a, is_number, loser), axis, None, keepdims, initial, where)
        if initial is None:
            result = _masked(result, is_number.any(axis, keepdims=keepdims), np.nan)
        return _stored(result, out)

    return skipping_nan


def _truth(name: str, neutral: bool) -> Function:
    def truth(
        a: Array, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
    ) -> Array:
        return getattr(cupy(), name)(_masked(a, where, neutral), axis, out, keepdims)

    return truth


def _counted(a: Array, where: Any, skips_nan: bool) -> Array:
    return as_operand(where) & ~cupy().isnan(a) if skips_nan else where


def _average(name: str) -> Function:
    def mean(
        a: Array,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        *,
        where: Any = True,
    ) -> Array:
        if where is True:
            return getattr(cupy(), name)(a, axis, dtype, out, keepdims)
        where = _counted(a, where, name.startswith("nan"))
        dtype = dtype or np.result_type(a.dtype, 1.0)
        total = _masked(a, where, 0).sum(axis, dtype, keepdims=keepdims)
        return _stored(total / _counts(a, axis, keepdims, where, dtype), out)

    return mean


def _spread(name: str) -> Function:
    def spread(
        a: Array,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        mean: Array | None = None,
        correction: float | None = None,
    ) -> Array:
        cp = cupy()
        ddof = ddof if correction is None else correction
        if mean is None and dtype is not None and a.dtype.kind == "c" != np.dtype(dtype).kind:
            # NumPy centres on the real part of the mean then, and CuPy does not.
            average = VERSIONS["nanmean" if name.startswith("nan") else "mean"]
            mean = average(a.real, axis, dtype, keepdims=True, where=where)
        if where is True and mean is None:
            return getattr(cp, name)(a, axis, dtype, out, ddof, keepdims)
        where = _counted(a, where, name.startswith("nan"))
        if mean is None:
            mean = VERSIONS["mean"](a, axis, dtype, keepdims=True, where=where)
        squares = _masked(cp.square(cp.abs(a - mean)), where, 0).sum(axis, dtype, keepdims=keepdims)
        result = squares / cp.maximum(_counts(a, axis, keepdims, where, squares.dtype) - ddof, 0)
        return _stored(cp.sqrt(result) if name.endswith("std") else result, out)

    return spread


def count_nonzero(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    return (a != 0).sum(axis, np.intp, keepdims=keepdims)


def average(
    a: Array,
    axis: Any = None,
    weights: Array | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """Weights that sum to zero give NaN, since raising would wait for the device."""
    cp = cupy()
    if weights is None:
        return cp.average(a, axis, None, returned, keepdims=keepdims)
    weights = as_operand(weights)
    if weights.shape != a.shape:
        axes = np.lib.array_utils.normalize_axis_tuple(() if axis is None else axis, a.ndim)
        if axis is None or weights.shape != tuple(a.shape[i] for i in axes):
            raise ValueError("weights must have the shape of `a`, or its shape along `axis`")
        shape = [size if i in axes else 1 for i, size in enumerate(a.shape)]
        weights = weights.transpose(np.argsort(axes).tolist()).reshape(shape)
    widened = [] if a.dtype.kind in "fc" else [float]
    weights = weights.astype(np.result_type(a.dtype, weights.dtype, *widened), copy=False)
    total = cp.broadcast_to(weights, a.shape).sum(axis, keepdims=keepdims)
    result = (a * weights).sum(axis, keepdims=keepdims) / total
    return (result, total) if returned else result


VERSIONS: dict[str, Function] = {
    "sum": _total("sum", "add", 0),
    "nansum": _total("nansum", "add", 0),
    "prod": _total("prod", "multiply", 1),
    "nanprod": _total("nanprod", "multiply", 1),
    "max": _extreme("max", "maximum"),
    "amax": _extreme("max", "maximum"),
    "min": _extreme("min", "minimum"),
    "amin": _extreme("min", "minimum"),
    "nanmax": _extreme_of_numbers(_extreme("max", "maximum"), -np.inf),
    "nanmin": _extreme_of_numbers(_extreme("min", "minimum"), np.inf),
    "all": _truth("all", True),
    "any": _truth("any", False),
    "count_nonzero": count_nonzero,
    "average": average,
    **{name: _average(name) for name in ("mean", "nanmean")},
    **{name: _spread(name) for name in ("var", "std", "nanvar", "nanstd")},
}
