"""Cutting, padding and reshaping along an axis, in calls that every array library has."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from s2sad_rules.cotangents import spread
from s2sad_rules.forms import bookkeeping
from s2sad_rules.namespaces import Array, is_array, is_inexact, namespace, shape_of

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
def placement(like: Array) -> dict[str, Any]:
    """The keywords that put a new array beside `like`. CuPy has none: it has a current device."""
    is_standard = hasattr(like, "to_device") and not isinstance(like, np.ndarray | np.generic)
    return {"device": like.device} if is_standard else {}


@bookkeeping
def zeros_beside(like: Array, shape: Shape) -> Array:
    return namespace(like).zeros(shape, dtype=like.dtype, **placement(like))


@bookkeeping
def counting(count: int, like: Array) -> Array:
    """0, 1, 2... as real numbers with the precision and the device of `like`."""
    xp = namespace(like)
    dtype = xp.finfo(like.dtype).dtype if is_inexact(like) else xp.float64
    return xp.arange(count, dtype=dtype, **placement(like))


def as_array(value: Array, *beside: Array) -> Array:
    """An array of the library in use, from an array, a scalar or nested lists."""
    if is_array(value):
        return value
    xp = namespace(value, *beside)
    if xp is np or isinstance(value, list | tuple):
        return xp.asarray(value)
    like = _first_array(beside)
    return xp.full((), value, dtype=xp.result_type(like, value), **placement(like))


@bookkeeping
def _first_array(values: tuple[Array, ...]) -> Array:
    return next(value for value in values if is_array(value))


def reshaped(cotangent: Array, like: Array) -> Array:
    """The same entries in the shape of `like`."""
    shape = shape_of(like)
    if shape_of(cotangent) == shape:
        return cotangent
    if not is_array(cotangent):
        return spread(cotangent, like)
    return namespace(cotangent).reshape(cotangent, shape)


def flattened(value: Array, *beside: Array) -> Array:
    value = as_array(value, *beside)
    return value if value.ndim == 1 else namespace(value).reshape(value, (size_of(value),))


def padded(array: Array, axis: int, before: int, after: int) -> Array:
    """`array` with zeros at both ends of an axis."""
    if not before and not after:
        return array
    start = zeros_beside(array, with_length(array.shape, axis, before))
    end = zeros_beside(array, with_length(array.shape, axis, after))
    return namespace(array).concat([start, array, end], axis=axis)


def resized(array: Array, axis: int, length: int) -> Array:
    """`array` with the end of an axis cut off, or filled up with zeros."""
    if array.shape[axis] > length:
        return array[between(axis, 0, length)]
    return padded(array, axis, 0, length - array.shape[axis])
