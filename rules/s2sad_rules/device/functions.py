"""Functions of NumPy's top level that CuPy lacks, or has with fewer keywords."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, is_cupy_array, is_number
from s2sad_rules.arrays.residence import to_host
from s2sad_rules.arrays.shaping import with_length
from s2sad_rules.device import updates
from s2sad_rules.device.library import as_operand, cupy, holds_cupy_array, to_device
from s2sad_rules.table.forms import Function


def array(
    object: Any, dtype: Any = None, *, copy: bool | None = True, order: Any = "K", ndmin: int = 0
) -> Array:
    if is_number(object) or (isinstance(object, list | tuple) and holds_cupy_array(object)):
        object, copy = to_device(object, dtype), None
    if copy is None and not ndmin:
        return cupy().asarray(object, dtype, None if order == "K" else order)
    return cupy().array(object, dtype, copy=copy, order=order or "K", ndmin=ndmin)


def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> Array:
    return array(a, dtype, copy=copy, order=order)


def astype(
    a: Array,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Array:
    """The method."""
    np.empty(0, a.dtype).astype(dtype, casting=casting)  # raises NumPy's error
    return a.astype(dtype, order=order, copy=copy)


def einsum(
    *operands: Any, order: Any = "K", casting: Any = "safe", out: Any = None, **options: Any
) -> Array:
    if dtype := options.get("dtype"):
        operands = tuple(
            astype(x, dtype, "K", casting) if is_cupy_array(x) else x for x in operands
        )
    result = cupy().einsum(*operands, **options)
    if out is not None:
        cupy().copyto(out, result, casting)
        return out
    return cupy().asarray(result, order=order) if order in ("C", "F") else result


def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Array:
    if is_number(fill_value):
        return cupy().full(shape, fill_value, dtype, order)
    fill_value = to_device(fill_value, dtype)
    result = cupy().empty(shape, fill_value.dtype, order)
    result[...] = fill_value
    return result


def full_like(
    a: Array, fill_value: Any, dtype: Any = None, order: Any = "K", shape: Any = None
) -> Array:
    result = cupy().empty_like(a, dtype, order, shape=shape)
    result[...] = fill_value if is_number(fill_value) else to_device(fill_value)
    return result


def clip(
    a: Array,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Array:
    bounds = [min if a_min is None else a_min, max if a_max is None else a_max]
    low, high = (bound if is_number(bound) else as_operand(bound) for bound in bounds)
    clipped = a.copy() if low is None else cupy().maximum(a, low)
    return cupy().minimum(clipped, clipped if high is None else high, out=out)


def where(condition: Array, *choices: Any) -> Any:
    """Scalar choices stay scalars, so that they promote weakly."""
    ready = [x if is_number(x) else as_operand(x) for x in choices]
    return cupy().where(as_operand(condition), *ready)


def sort(a: Array, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Array:
    """CuPy's sorts are always stable, which serves every `kind`."""
    return cupy().sort(a, axis)


def argsort(a: Array, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Array:
    return cupy().argsort(a, axis)


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1, keepdims: bool = False) -> Array:
    cp = cupy()
    x1, x2 = cp.moveaxis(x1, axis, -1), cp.moveaxis(x2, axis, -1)
    if x1.shape[-1] != x2.shape[-1]:
        raise ValueError(f"vecdot cannot pair {x1.shape[-1]} entries with {x2.shape[-1]}")
    products = x1.conj() * x2
    total = products.sum(-1, products.dtype)
    return cp.expand_dims(total, axis) if keepdims else total


def matvec(x1: Array, x2: Array, /) -> Array:
    return (x1 @ x2[..., None])[..., 0]


def vecmat(x1: Array, x2: Array, /) -> Array:
    return (x1.conj()[..., None, :] @ x2)[..., 0, :]


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    moved = cupy().moveaxis(x, axis, 0)
    return tuple(moved[i : i + 1].reshape(moved.shape[1:]) for i in range(moved.shape[0]))


def block(arrays: Any) -> Array:
    depth, first = 0, arrays
    while isinstance(first, list):
        depth, first = depth + 1, first[0]
    return _joined(arrays, depth, max(depth, _highest_rank(arrays)))


def _highest_rank(nested: Any) -> int:
    return max(map(_highest_rank, nested)) if isinstance(nested, list) else len(np.shape(nested))


def _joined(nested: Any, depth: int, rank: int) -> Array:
    if isinstance(nested, list) != (depth > 0):
        raise ValueError("the lists given to block must all be nested equally deep")
    if not depth:
        return array(as_operand(nested), ndmin=rank)
    return cupy().concatenate([_joined(part, depth - 1, rank) for part in nested], axis=-depth)


def delete(arr: Array, obj: Any, axis: int | None = None) -> Array:
    """The host finds what stays, so only an `obj` on the device means a wait."""
    positions = np.arange(arr.size if axis is None else arr.shape[axis])
    kept = np.delete(positions, to_host(obj) if is_cupy_array(obj) else obj)
    return cupy().take(arr, to_device(kept), axis)


def broadcast_arrays(*args: Any) -> Any:
    return cupy().broadcast_arrays(*map(as_operand, args))


def meshgrid(*xi: Any, **options: Any) -> Any:
    return cupy().meshgrid(*map(as_operand, xi), **options)


def choose(a: Array, choices: Any, out: Any = None, mode: str = "raise") -> Array:
    if isinstance(choices, list | tuple):
        choices = cupy().stack(broadcast_arrays(*choices))
    return cupy().choose(a, choices, out, mode)


def pad(array: Array, pad_width: Any, mode: Any = "constant", **options: Any) -> Array:
    """CuPy's "wrap" goes wrong where a border is wider than the array."""
    if holds_cupy_array(options.get("constant_values")) and array.size:
        return _pad_with(array, pad_width, to_device(options["constant_values"], array.dtype))
    if mode != "wrap" or not array.size or options:
        return cupy().pad(array, pad_width, mode, **options)
    widths = np.broadcast_to(pad_width, (array.ndim, 2)).tolist()
    for axis, (before, after) in enumerate(widths):
        if min(before, after) < 0:
            raise ValueError("the widths of pad must not be negative")
        length = array.shape[axis]
        array = cupy().take(array, cupy().arange(-before, length + after) % length, axis)
    return array


def _pad_with(array: Array, pad_width: Any, values: Array) -> Array:
    """CuPy reads its constants on the host. Later axes decide the corners."""
    cp = cupy()
    values = cp.broadcast_to(values, (array.ndim, 2))
    for axis, widths in enumerate(np.broadcast_to(pad_width, (array.ndim, 2)).tolist()):
        before, after = (
            cp.broadcast_to(values[axis, side, ...], with_length(array.shape, axis, width))
            for side, width in enumerate(widths)
        )
        array = cp.concatenate([before, array, after], axis)
    return array


def _triangle_indices(find: Function) -> Function:
    """They depend on sizes alone, so the host finds them, and nothing waits for the device."""

    def indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
        return tuple(map(to_device, find(n, k, m)))

    return indices


VERSIONS: dict[str, Function] = {
    "argsort": argsort,
    "array": array,
    "asanyarray": asarray,
    "asarray": asarray,
    "bincount": updates.bincount,
    "block": block,
    "broadcast_arrays": broadcast_arrays,
    "choose": choose,
    "clip": clip,
    "delete": delete,
    "einsum": einsum,
    "full": full,
    "full_like": full_like,
    "matvec": matvec,
    "meshgrid": meshgrid,
    "pad": pad,
    "sort": sort,
    "take": updates.take,
    "take_along_axis": updates.take_along_axis,
    "tril_indices": _triangle_indices(np.tril_indices),
    "triu_indices": _triangle_indices(np.triu_indices),
    "unstack": unstack,
    "vecdot": vecdot,
    "vecmat": vecmat,
    "where": where,
}
