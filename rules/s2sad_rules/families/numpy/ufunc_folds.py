"""The methods of ufuncs that have no formula of their own, one step at a time."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.indexing import numbered
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.arrays.reduceat import segment_bounds
from s2sad_rules.families.numpy import scattering, ufunc_methods  # noqa: F401 (their rules come first)
from s2sad_rules.table.forms import Function, bookkeeping, composite, constant, declared, refused


def _running(ufunc: Function, array: Array, axis: int, dtype: Any) -> list[Array]:
    slices = np.moveaxis(np.array(array, dtype=dtype), axis, 0)
    totals = [slices[0]]
    for i in range(1, len(slices)):
        totals.append(ufunc(totals[-1], slices[i]))
    return totals


@bookkeeping
def _segments(indices: Any, length: int) -> list[slice]:
    return [slice(a, a + count) for a, count in zip(*segment_bounds(indices, length), strict=True)]


@bookkeeping
def _selected(array: Array, index: Any) -> Array:
    """The flat position of each entry that an index selects."""
    return numbered(array)[index]


def _methods(ufunc: Any) -> dict[str, Function]:
    def reduce(array: Array, axis: int = 0, dtype: Any = None, *, keepdims: bool = False) -> Array:
        total = _running(ufunc, array, axis, dtype)[-1]
        return np.expand_dims(total, axis) if keepdims else total

    def accumulate(array: Array, axis: int = 0, dtype: Any = None) -> Array:
        return np.stack(_running(ufunc, array, axis, dtype), axis=axis)

    def reduceat(array: Array, indices: Any, axis: int = 0, dtype: Any = None) -> Array:
        slices = np.moveaxis(np.asarray(array, dtype=dtype), axis, 0)
        totals = [ufunc.reduce(slices[part]) for part in _segments(indices, len(slices))]
        return np.stack(totals, axis=axis)

    def at(array: Array, index: Any, *operand: Array) -> None:
        positions = _selected(array, index)
        others = [np.broadcast_to(x, np.shape(positions)).flatten() for x in operand]
        for i, position in enumerate(np.ravel(positions)):
            entry = np.unravel_index(position, array.shape)
            array[entry] = ufunc(array[entry], *[x[i] for x in others])

    if ufunc.nin == 1:
        return {"at": at}
    return {"reduce": reduce, "accumulate": accumulate, "reduceat": reduceat, "at": at}


def _declare(ufunc: Any) -> None:
    is_smooth = any(types[-1] == "d" for types in ufunc.types)
    for method, function in _methods(ufunc).items():
        name = f"numpy.{ufunc.__name__}.{method}"
        if name in declared:
            continue
        if is_smooth:
            composite(name, writes=method == "at")(function)
        elif method == "at":
            refused(name, reason="it writes integers or truth values over differentiated ones")
        else:
            constant(name)
    if ufunc.nin == 2 and not is_smooth and f"numpy.{ufunc.__name__}.outer" not in declared:
        constant(f"numpy.{ufunc.__name__}.outer")


for _name, _ufunc in vars(np).items():
    is_ufunc = isinstance(_ufunc, np.ufunc) and _ufunc.__name__ == _name
    if is_ufunc and _ufunc.nout == 1 and not _ufunc.signature:
        _declare(_ufunc)
