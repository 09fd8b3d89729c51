"""Arithmetic on tangents, for forward mode.

A tangent has its value's shape, and is real if the value is. Only buffers are changed in place.
"""

from __future__ import annotations

import numpy as np

from s2sad_rules.arrays.cotangents import (
    is_finite_number,
    real_like,
    spread,
    times,
    zeros_like,
)
from s2sad_rules.arrays.namespaces import Array, is_array


def scaled(tangent: Array, partial: Array) -> Array:
    """`tangent * partial`, where a zero on either side gives zero whatever the other is.

    A zero tangent is a direction that is not asked about. A zero partial is what reverse mode
    would meet as a zero cotangent, so masking it makes the modes agree.
    """
    if is_finite_number(tangent) and is_finite_number(partial):
        return tangent * partial
    with np.errstate(all="ignore"):
        return times(tangent, partial)


def fitted(tangent: Array, like: Array) -> Array:
    """Bring a tangent to the space of `like`: its shape, and real if it is real."""
    return spread(real_like(tangent, like), like)


def as_buffer(tangent: Array, like: Array) -> Array:
    """A copy of an array's tangent or cotangent that may be changed in place."""
    if not is_array(like):
        return tangent
    buffer = zeros_like(like)
    buffer[...] = real_like(tangent, like)
    return buffer


def detached(tangent: Array) -> Array:
    """A tangent that later writes to the buffer behind it leave alone."""
    return tangent.copy() if is_array(tangent) and hasattr(tangent, "copy") else tangent


def tangent_of(value: Array) -> Array:
    """Zeros, except that forward mode gives the value's tangent instead."""
    return zeros_like(value)
