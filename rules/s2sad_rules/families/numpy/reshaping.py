"""Changing an array's shape or the order of its axes. Most results are views.

A view shares its adjoint with its base when either is written to. These pullbacks serve the other
cases: values that stay local, results that turned out to be copies, and arrays with no address.
"""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.cotangents import unbroadcast
from s2sad_rules.arrays.namespaces import Array, namespace, shape_of
from s2sad_rules.arrays.shaping import Axes, Shape, inverse_order, reshaped
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping, pullback

# What holds for every function that only moves entries and keeps them all.
_VIEW: dict[str, Any] = {"linear": True, "passes_nan": True, "view": "always"}
_VIEW_OR_COPY: dict[str, Any] = {**_VIEW, "view": "maybe"}


@bookkeeping
def _reading_order(a: Array, order: str | None) -> Axes | None:
    """The axes of `a` from slowest to fastest in this order; None for row-major."""
    axes = tuple(range(len(shape_of(a))))
    order = (order or "C").upper()
    if order == "C" or not axes:
        return None
    if order == "F":
        return axes[::-1]
    if a.flags.c_contiguous:
        return None
    if order == "A":
        return axes[::-1] if a.flags.f_contiguous else None
    steps = [abs(a.strides[axis]) for axis in axes if a.shape[axis] > 1]
    if len(steps) > 1 and (0 in steps or len(set(steps)) < len(steps)):
        cause = 'order="K" is ambiguous for an array whose entries share their memory'
        raise Refusal(cause, 'Use order="C" or order="F".')
    return tuple(sorted(axes, key=lambda axis: -abs(a.strides[axis])))


@bookkeeping
def _permuted(shape: Shape, axes: Axes) -> Shape:
    return tuple(shape[axis] for axis in axes)


@pullback("numpy.ravel", "ndarray.ravel", wrt="a", **_VIEW_OR_COPY)
def ravel_pullback(d_out: Array, a: Array, order: str | None = "C") -> Array:
    axes = _reading_order(a, order)
    if axes is None:
        return reshaped(d_out, a)
    xp = namespace(d_out)
    return xp.permute_dims(xp.reshape(d_out, _permuted(a.shape, axes)), inverse_order(axes))


@pullback("ndarray.flatten", wrt="a", linear=True, passes_nan=True)
def flatten_pullback(d_out: Array, a: Array, order: str | None = "C") -> Array:
    return ravel_pullback(d_out, a, order)


@pullback("numpy.reshape", wrt="a", **_VIEW_OR_COPY)
def reshape_pullback(
    d_out: Array, a: Array, shape: Any, order: str | None = "C", *, copy: bool | None = None
) -> Array:
    if _reading_order(a, order) is None or not shape_of(d_out):
        return reshaped(d_out, a)
    return namespace(d_out).reshape(d_out, a.shape, order="F")


@pullback("ndarray.reshape", wrt="a", **_VIEW_OR_COPY)
def reshape_method_pullback(
    d_out: Array, a: Array, *shape: Any, order: str | None = "C", copy: bool | None = None
) -> Array:
    return reshape_pullback(d_out, a, shape, order)


@pullback("numpy.squeeze", "ndarray.squeeze", wrt="a", varying=True, **_VIEW)
def squeeze_pullback(d_out: Array, a: Array, axis: Any = None) -> Array:
    return reshaped(d_out, a)


@pullback("numpy.expand_dims", wrt="a", **_VIEW)
def expand_dims_pullback(d_out: Array, a: Array, axis: Any = 0) -> Array:
    return reshaped(d_out, a)


_AT_LEAST = ("numpy.atleast_1d", "numpy.atleast_2d", "numpy.atleast_3d")


@pullback(*_AT_LEAST, wrt="a", **_VIEW)
def atleast_pullback(d_out: Array, a: Array, /) -> Array:
    return reshaped(d_out, a)


@pullback(*_AT_LEAST, wrt="arrays", several=True, **_VIEW_OR_COPY)
def atleast_each_pullback(d_out: tuple[Array, ...], *arrays: Array) -> list[Array]:
    return [reshaped(d_out[i], arrays[i]) for i in range(len(arrays))]


@pullback("ndarray.view", wrt="a", **_VIEW)
def view_pullback(d_out: Array, a: Array) -> Array:
    return d_out


@pullback("numpy.transpose", "numpy.permute_dims", wrt="a", **_VIEW)
def transpose_pullback(d_out: Array, a: Array, axes: Any = None) -> Array:
    rank = len(shape_of(a))
    if rank < 2:
        return d_out
    order = tuple(range(rank - 1, -1, -1)) if axes is None else inverse_order(axes)
    return namespace(d_out).permute_dims(d_out, order)


@pullback("ndarray.transpose", "ndarray.T", wrt="a", **_VIEW)
def transpose_method_pullback(d_out: Array, a: Array, *axes: Any) -> Array:
    if not axes:
        return d_out.T if len(shape_of(a)) > 1 else d_out
    return transpose_pullback(d_out, a, axes[0] if len(axes) == 1 else axes)


@pullback("numpy.matrix_transpose", "numpy.linalg.matrix_transpose", "ndarray.mT", wrt="x", **_VIEW)
def matrix_transpose_pullback(d_out: Array, x: Array, /) -> Array:
    return namespace(d_out).moveaxis(d_out, -1, -2)


@pullback("numpy.swapaxes", "ndarray.swapaxes", wrt="a", **_VIEW)
def swapaxes_pullback(d_out: Array, a: Array, axis1: int, axis2: int) -> Array:
    return d_out.swapaxes(axis1, axis2)


@pullback("numpy.moveaxis", wrt="a", **_VIEW)
def moveaxis_pullback(d_out: Array, a: Array, source: Any, destination: Any) -> Array:
    return namespace(d_out).moveaxis(d_out, destination, source) if shape_of(a) else d_out


@pullback("numpy.rollaxis", wrt="a", **_VIEW)
def rollaxis_pullback(d_out: Array, a: Array, axis: int, start: int = 0) -> Array:
    axis, start = axis % a.ndim, start + a.ndim if start < 0 else start
    return namespace(d_out).moveaxis(d_out, start - 1 if axis < start else start, axis)


@pullback("numpy.broadcast_to", wrt="array", **_VIEW)
def broadcast_to_pullback(d_out: Array, array: Array, shape: Any, subok: bool = False) -> Array:
    return unbroadcast(d_out, array)


@pullback("numpy.broadcast_arrays", wrt="args", several=True, **_VIEW_OR_COPY)
def broadcast_arrays_pullback(
    d_out: tuple[Array, ...], *args: Array, subok: bool = False
) -> list[Array]:
    return [unbroadcast(d_out[i], args[i]) for i in range(len(args))]


@pullback("numpy.flip", wrt="m", **_VIEW_OR_COPY)
def flip_pullback(d_out: Array, m: Array, axis: Any = None) -> Array:
    return namespace(d_out).flip(d_out, axis=axis) if shape_of(m) else d_out


@pullback("numpy.flipud", wrt="m", **_VIEW)
def flipud_pullback(d_out: Array, m: Array) -> Array:
    return d_out[::-1]


@pullback("numpy.fliplr", wrt="m", **_VIEW)
def fliplr_pullback(d_out: Array, m: Array) -> Array:
    return d_out[:, ::-1]


@pullback("numpy.rot90", wrt="m", **_VIEW)
def rot90_pullback(d_out: Array, m: Array, k: int = 1, axes: Any = (0, 1)) -> Array:
    return namespace(d_out).rot90(d_out, -k, axes)
