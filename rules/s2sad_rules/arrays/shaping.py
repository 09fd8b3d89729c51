"""Cutting, padding and reshaping along an axis, in calls that every array library has."""

from __future__ import annotations

import importlib
import math
import operator
from typing import Any

from s2sad_rules.arrays.cotangents import spread
from s2sad_rules.arrays.namespaces import (
    Array,
    is_array,
    is_cupy_array,
    is_device_array,
    namespace,
    shape_of,
)
from s2sad_rules.arrays.residence import beside, counting, filled
from s2sad_rules.table.forms import bookkeeping

Axes = tuple[int, ...]
Shape = tuple[int, ...]


@bookkeeping
def along(axis: int, part: Any) -> tuple[Any, ...]:
    """The index that applies `part` to one axis and keeps the others."""
    if axis < 0:
        return (..., part) + (slice(None),) * (-axis - 1)
    return (slice(None),) * axis + (part, ...)


@bookkeeping
def between(axis: int, start: int | None, stop: int | None) -> tuple[Any, ...]:
    return along(axis, slice(start, stop))


@bookkeeping
def integers(values: Any) -> tuple[int, ...]:
    """One integer or a sequence of them, as a tuple."""
    if isinstance(values, list | tuple | range) or shape_of(values):
        return tuple(int(value) for value in values)
    return (operator.index(values),)


@bookkeeping
def axes_from_zero(axes: Any, rank: int) -> Axes:
    return tuple(axis % rank for axis in integers(axes))


@bookkeeping
def inverse_order(axes: Any) -> Axes:
    """The permutation of axes that undoes this one."""
    order = axes_from_zero(axes, len(integers(axes)))
    return tuple(order.index(axis) for axis in range(len(order)))


@bookkeeping
def with_length(shape: Shape, axis: int, *lengths: int) -> Shape:
    """`shape` with one axis replaced by none, one or several."""
    axis %= len(shape)
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


@bookkeeping
def size_of(value: Array) -> int:
    return math.prod(shape_of(value))


@bookkeeping
def ramp(like: Array, count: int) -> Array:
    """0, 1, 2... as real numbers with the precision and the device of `like`."""
    xp = namespace(like)
    return xp.astype(counting(like, count), xp.finfo(like.dtype).dtype)


@bookkeeping
def scipy_module(name: str, *values: Array) -> Any:
    """A module of SciPy, or CuPy's version of it if these values are on its device."""
    package = "cupyx.scipy" if any(map(is_cupy_array, values)) else "scipy"
    return importlib.import_module(f"{package}.{name}")


def as_array(value: Array, *others: Array) -> Array:
    """An array, scalar or nested list as an array of the library that it or the others are in."""
    return value if is_array(value) else beside(_first_on_device(value, *others), value)


@bookkeeping
def _first_on_device(*values: Any) -> Array:
    for value in values:
        found = _first_on_device(*value) if isinstance(value, list | tuple) else value
        if is_device_array(found):
            return found
    return None


def reshaped(cotangent: Array, like: Array) -> Array:
    """The same entries in the shape of `like`."""
    shape = shape_of(like)
    if shape_of(cotangent) == shape:
        return cotangent
    if not is_array(cotangent):
        return spread(cotangent, like)
    return namespace(cotangent).reshape(cotangent, shape)


def flattened(value: Array, *others: Array) -> Array:
    value = as_array(value, *others)
    return value if value.ndim == 1 else namespace(value).reshape(value, (size_of(value),))


def slice_at(array: Array, axis: int, position: int) -> Array:
    """The part at one position along an axis. On a device even a single entry stays a view."""
    if array.ndim > 1:
        return array[along(axis, position)]
    if is_device_array(array):
        return namespace(array).reshape(array[position : position + 1], ())
    return array[position]


def padded(array: Array, axis: int, before: int, after: int) -> Array:
    """`array` with zeros at both ends of an axis."""
    if not before and not after:
        return array
    start = filled(array, with_length(array.shape, axis, before), 0)
    end = filled(array, with_length(array.shape, axis, after), 0)
    return namespace(array).concat([start, array, end], axis=axis)


def resized(array: Array, axis: int, length: int) -> Array:
    """`array` with the end of an axis cut off, or filled up with zeros."""
    if array.shape[axis] > length:
        return array[between(axis, 0, length)]
    return padded(array, axis, 0, length - array.shape[axis])
