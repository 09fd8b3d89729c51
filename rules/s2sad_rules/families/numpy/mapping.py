"""NumPy's ways to apply a Python function over an array, or to walk through one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.follow.stand_ins import stand_in
from s2sad_rules.table.forms import Function, bookkeeping, refused


@stand_in("numpy.apply_along_axis")
def apply_along_axis(func1d: Function, axis: int, arr: Array, *args: Any, **kwargs: Any) -> Array:
    rows = np.moveaxis(np.asarray(arr), axis, -1)
    outer, place = rows.shape[:-1], axis % rows.ndim
    if 0 in outer:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    results = [np.array(func1d(rows[index], *args, **kwargs)) for index in _indices(outer)]
    first = results[0]
    stacked = np.stack([np.broadcast_to(r, first.shape).astype(first.dtype) for r in results])
    inner = tuple(range(first.ndim))
    stacked = stacked.reshape(outer + first.shape)
    return np.moveaxis(stacked, [len(outer) + i for i in inner], [place + i for i in inner])


@bookkeeping
def _indices(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    return list(np.ndindex(shape))


@stand_in("numpy.vectorize._vectorize_call")
def vectorize_call(self: Any, func: Function, args: Any) -> Any:
    """Without `otypes` NumPy calls the function once more, to learn the types of its results."""
    if self.signature is not None:
        return self._vectorize_call_with_signature(func, args)
    if not args:
        return func()
    arrays = np.broadcast_arrays(*args)
    shape, dtypes = arrays[0].shape, self.otypes
    if dtypes is None and 0 in shape:
        raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
    results = []
    if dtypes is None:
        probed = func(*[array.ravel()[0] for array in arrays])
        dtypes = [np.asarray(part).dtype for part in _as_tuple(probed)]
        results = [_as_tuple(probed)] if self.cache else []
    points = list(zip(*[array.ravel().tolist() for array in arrays], strict=True))
    results += [_as_tuple(func(*point)) for point in points[len(results) :]]
    columns = [
        np.array([result[i] for result in results], dtype=dtypes[i]).reshape(shape)
        for i in range(len(dtypes))
    ]
    return columns[0] if len(columns) == 1 else tuple(columns)


def _as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


@stand_in("numpy.ndenumerate")
def ndenumerate(arr: Array) -> Iterator[tuple[tuple[int, ...], Array]]:
    array = np.asarray(arr)
    for index in _indices(array.shape):
        yield index, array[index]


refused("numpy.frompyfunc", reason="it gives arrays of objects; use `np.vectorize`")
refused(
    "numpy.nested_iters",
    reason="it walks through memory unseen; use `np.ndindex`, `np.broadcast_arrays` or `.flat`",
)
