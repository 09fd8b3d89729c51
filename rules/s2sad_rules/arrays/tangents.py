"""Arithmetic on tangents, for forward mode.

A tangent has its value's shape, and is real if the value is. Only buffers are changed in place.
"""

from __future__ import annotations

from collections.abc import Mapping
from math import isfinite

import numpy as np
from numpy.lib.array_utils import byte_bounds

from s2sad_rules.arrays.cotangents import (
    is_finite_number,
    real_like,
    spread,
    times,
    zeros_like,
)
from s2sad_rules.arrays.namespaces import Array, is_array
from s2sad_rules.table.forms import bookkeeping

Tangents = Mapping[str, Array]  # what a pushforward gets, by parameter

_quiet_times = np.errstate(all="ignore")(times)


def scaled(tangent: Array, partial: Array) -> Array:
    """`tangent * partial`, where a zero on either side gives zero whatever the other is.

    A zero tangent is a direction that is not asked about. A zero partial is what reverse mode
    would meet as a zero cotangent, so masking it makes the modes agree.
    """
    if isinstance(tangent, float) and isinstance(partial, float):  # the case in tight loops
        if isfinite(tangent) and isfinite(partial):
            return tangent * partial
    elif is_finite_number(partial) and (
        is_finite_number(tangent) or _is_real_multiple(tangent, partial)
    ):
        return tangent * partial
    return _quiet_times(tangent, partial)


def _is_real_multiple(tangent: Array, factor: complex) -> bool:
    is_real = type(tangent) is np.ndarray and tangent.dtype.kind == "f"
    return is_real and not isinstance(factor, complex) and factor != 0


def fitted(tangent: Array, like: Array) -> Array:
    """Bring a tangent to the space of `like`: its shape, and real if it is real."""
    return spread(real_like(tangent, like), like)


def as_buffer(tangent: Array, like: Array) -> Array:
    """A copy of an array's tangent or cotangent that may be changed in place."""
    if not is_array(like):
        return detached(tangent)
    buffer = _zeros_with_gaps(like) if _has_gaps(like) else zeros_like(like)
    buffer[...] = real_like(tangent, like)
    return buffer


@bookkeeping
def _has_gaps(array: Array) -> bool:
    """Then what makes a view of a compact array may copy this one, as `ravel` does."""
    if type(array) is not np.ndarray or array.flags.forc or array.dtype.kind not in "fc":
        return False
    return bool(array.flags.writeable and 0 not in array.strides)


@bookkeeping
def _zeros_with_gaps(like: Array) -> Array:
    low, high = byte_bounds(like)
    zeros = np.zeros(-((low - high) // like.itemsize), like.dtype)
    return np.ndarray(like.shape, like.dtype, zeros, like.ctypes.data - low, like.strides)


def detached(tangent: Array) -> Array:
    """A tangent that later writes to the buffer behind it leave alone."""
    return tangent.copy() if is_array(tangent) and hasattr(tangent, "copy") else tangent


def tangent_of(value: Array) -> Array:
    """Zeros, except that forward mode gives the value's tangent instead."""
    return zeros_like(value)
