"""Arithmetic on cotangents that all rules share: projection, and the chain rule at zeros.

A cotangent has the shape of its value. It is real if the value is real, and may be real or
complex, and of any precision, if not. Only a buffer from `zeros_like` is ever changed in place.
"""

from __future__ import annotations

import cmath
import functools
import math
from typing import Any

import numpy as np

from s2sad_rules.arrays import fused
from s2sad_rules.arrays.namespaces import (
    Array,
    field_of,
    is_array,
    is_complex,
    is_cupy_array,
    is_device_array,
    is_inexact,
    is_number,
    namespace,
    shape_of,
)
from s2sad_rules.arrays.residence import beside
from s2sad_rules.table.forms import bookkeeping


def project(cotangent: Array, like: Array) -> Array:
    """Bring a cotangent back to the space of `like`: its shape, and real if it is real."""
    if (isinstance(cotangent, float) and isinstance(like, float)) or _fits_already(cotangent, like):
        return cotangent
    return unbroadcast(real_like(cotangent, like), like)


@bookkeeping
def _fits_already(cotangent: Array, like: Array) -> bool:
    are_arrays = type(cotangent) is np.ndarray is type(like)
    return bool(are_arrays and cotangent.shape == like.shape and cotangent.dtype is like.dtype)


def real_like(direction: Array, like: Array) -> Array:
    """Drop the imaginary part of a tangent or cotangent, if `like` is real."""
    if is_complex(direction) and not is_complex(like):
        return namespace(direction).real(direction)
    return direction


def unbroadcast(cotangent: Array, like: Array) -> Array:
    """Sum over the axes along which `like` was broadcast."""
    have, want = getattr(cotangent, "shape", ()), getattr(like, "shape", ())
    if have == want or not have:
        return cotangent if have == want else spread(cotangent, like)
    if not want and type(cotangent) is np.ndarray:
        return cotangent.sum()  # half the time of the function
    xp = namespace(cotangent, like)
    if not want:
        return xp.sum(cotangent)
    axes = _broadcast_axes(have, want)
    if _would_drift(cotangent, axes):
        wide = np.promote_types(cotangent.dtype, float)
        return cotangent.sum(axes, wide).astype(cotangent.dtype).reshape(want)
    return xp.reshape(xp.sum(cotangent, axis=axes) if axes else xp.asarray(cotangent), want)


@bookkeeping
def _would_drift(cotangent: Array, axes: tuple[int, ...]) -> bool:
    """NumPy adds rows one by one, which loses the digits of a narrow type."""
    if type(cotangent) is not np.ndarray or cotangent.dtype.char not in "efF":
        return False
    rows = math.prod([cotangent.shape[axis] for axis in axes if axis < cotangent.ndim - 1])
    return rows > (1 if cotangent.dtype.char == "e" else 1024)


@bookkeeping
def _broadcast_axes(have: tuple[int, ...], want: tuple[int, ...]) -> tuple[int, ...]:
    added = len(have) - len(want)
    return tuple(i for i, size in enumerate(have) if i < added or want[i - added] != size)


def spread(cotangent: Array, like: Array) -> Array:
    """Repeat a cotangent to the shape of `like`, without copying."""
    if shape_of(cotangent) == shape_of(like):
        return cotangent
    xp = namespace(like, cotangent)
    if not is_array(cotangent):
        dtype = xp.result_type(like, cotangent)
        cotangent = xp.astype(beside(like, cotangent), dtype)
    return xp.broadcast_to(cotangent, like.shape)


@bookkeeping
def zeros_like(value: Any) -> Array:
    """A zero cotangent. For an array it is a new buffer, which may be added to in place."""
    if type(value) is np.ndarray and value.dtype.kind in "fc" and not value.flags.fnc:
        return np.zeros(value.shape, value.dtype)  # quicker, and its pages are zeroed only if used
    if not is_array(value):
        return 0.0
    xp = namespace(value)
    return xp.zeros_like(value) if is_inexact(value) else xp.zeros_like(value, dtype=xp.float64)


@bookkeeping
def outline(value: Array) -> Array:
    """An array's shape and dtype, without the memory that its entries take."""
    is_large = type(value) is np.ndarray and value.size > _SMALL
    return _blank(value.shape, value.dtype) if is_large else value


_SMALL = 64
_PAYS_TO_REDUCE = 2048


@functools.lru_cache(maxsize=256)
def _blank(shape: tuple[int, ...], dtype: Any) -> Array:
    return np.broadcast_to(np.zeros((), dtype), shape)


def conj(value: Array) -> Array:
    """The conjugate, without a copy of a real array."""
    if type(value) is np.ndarray:
        return value.conj() if value.dtype.kind == "c" else value
    if isinstance(value, float):
        return value
    if isinstance(value, complex):
        return value.conjugate()
    return namespace(value).conj(value) if is_complex(value) else value


def times(cotangent: Array, partial: Array) -> Array:
    """`cotangent * partial`, where a zero on either side gives zero whatever the other is."""
    if type(partial) not in _USUAL_FACTORS and is_cupy_array(partial) and is_cupy_array(cotangent):
        return fused.times(cotangent, partial)
    product = cotangent * partial
    if (product == product) if isinstance(product, float) else has_no_nan(product):
        return product
    if is_finite_number(partial) and partial != 0:
        return product
    return _replace(((cotangent == 0) | (partial == 0)) & (product != product), 0, product)


def sum_times(cotangent: Array, partial: Array) -> Array:
    """The sum of `times(cotangent, partial)`. Arrays give it without a temporary."""
    if _suit_dot(cotangent, partial):
        total = np.vdot(cotangent, partial)
        if total == total:
            return total
    product = times(cotangent, partial)
    return namespace(product).sum(product)


@bookkeeping
def _suit_dot(first: Array, second: Array) -> bool:
    """BLAS does not sum in pairs, so single precision would lose digits."""
    if not _fits_already(first, second):
        return False
    return bool(first.dtype == float and first.flags.c_contiguous and second.flags.c_contiguous)


def over(cotangent: Array, divisor: Array) -> Array:
    """`cotangent / divisor`, where a zero cotangent gives zero even over zero or NaN."""
    if type(divisor) not in _USUAL_FACTORS and is_cupy_array(divisor) and is_cupy_array(cotangent):
        return fused.over(cotangent, divisor)
    ratio = divide(cotangent, divisor) if type(cotangent) in _RAISING else cotangent / divisor
    if (ratio == ratio) if isinstance(ratio, float) else has_no_nan(ratio):
        return ratio
    if is_finite_number(divisor) and divisor != 0:
        return ratio
    divisor = beside(ratio, divisor)
    unusable = (divisor == 0) | ~namespace(ratio).isfinite(divisor)
    return divide(cotangent, _replace((cotangent == 0) & unusable, 1, divisor))


def over_norm(cotangent: Array, norm: Array) -> Array:
    """`over(cotangent, norm)`, but zero at the kink, where the norm is zero."""
    return over(cotangent, norm if _has_no_zero(norm) else _replace(norm == 0, math.inf, norm))


@bookkeeping
def _has_no_zero(value: Array) -> bool:
    if isinstance(value, np.ndarray):
        return bool(value.all())
    return not is_device_array(value) and bool(value)


def select(cotangent: Array, share: Array) -> Array:
    """`cotangent * share`, where what was not chosen gets zero whatever the cotangent is."""
    if type(share) in _FLAGS and isinstance(cotangent, float):
        return cotangent * 1.0 if share else _ZERO * 1.0  # new objects, as identity counts
    if type(share) not in _USUAL_FACTORS and is_device_array(share) and field_of(share) == "b":
        return _replace(~share, 0, beside(share, cotangent))
    product = cotangent * share
    if (product == product) if isinstance(product, float) else has_no_nan(product):
        return product
    return _replace((share == 0) | (cotangent == 0), 0, product)


def divide(numerator: Array, divisor: Array) -> Array:
    """Division that gives an infinity or NaN where Python's would raise."""
    if type(divisor) in _RAISING and type(numerator) in _RAISING and divisor == 0:
        return np.divide(numerator, divisor)
    return numerator / divisor


_FLAGS, _ZERO = (bool, np.bool_), np.float64(0)
_RAISING = (bool, int, float, complex)
# These are spared the look-ups for devices.
_USUAL_FACTORS = {bool, float, np.bool_, np.float64, np.complex128, np.ndarray}


def _replace(mask: Array, fill: float, values: Array) -> Array:
    xp = namespace(mask, values)
    replaced = xp.where(mask, fill, values)
    return replaced[()] if xp is np else replaced


@bookkeeping
def is_finite_number(value: Array) -> bool:
    return is_number(value) and cmath.isfinite(value)


@bookkeeping
def has_no_nan(value: Array) -> bool:
    """True only when certain. Asking a device would wait for it, so there the mask always runs."""
    if isinstance(value, np.ndarray):
        if value.size > _PAYS_TO_REDUCE and value.dtype.kind == "f":
            return not math.isnan(np.maximum.reduce(value, None))  # one pass, and no temporary
        if type(value) is np.ndarray and 0 < value.size <= _PAYS_TO_REDUCE:
            return not cmath.isnan(value.item(value.argmax()))  # the first NaN, if there is one
        return not np.count_nonzero(np.isnan(value))
    return not is_device_array(value) and bool(value == value)
