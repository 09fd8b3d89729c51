"""`numpy.convolve` and `numpy.correlate`. Every mode is a window on the full convolution."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.namespaces import Array, namespace, shape_of
from s2sad_rules.arrays.shaping import flattened, padded, reshaped
from s2sad_rules.table.forms import pullback


def of_full(d_out: Array, a: Array, v: Array, leans_right: bool = False) -> Array:
    """The cotangent of the full result. The window is centred, as nearly as it can be."""
    of_a, of_v = shape_of(a) or (1,), shape_of(v) or (1,)
    for axis in range(len(shape_of(d_out))):
        margin = of_a[axis] + of_v[axis] - 1 - d_out.shape[axis]
        before = (margin + 1) // 2 if leans_right else margin // 2
        d_out = padded(d_out, axis, before, margin - before)
    return d_out


@pullback("numpy.convolve", wrt="a")
def convolve_left_pullback(d_out: Array, a: Array, v: Array, mode: Any = "full") -> Array:
    d_full = of_full(d_out, a, v)
    return reshaped(namespace(d_out).correlate(d_full, flattened(v, d_out), "valid"), a)


@pullback("numpy.convolve", wrt="v")
def convolve_right_pullback(d_out: Array, a: Array, v: Array, mode: Any = "full") -> Array:
    return convolve_left_pullback(d_out, v, a)


@pullback("numpy.correlate", wrt="a")
def correlate_left_pullback(d_out: Array, a: Array, v: Array, mode: Any = "valid") -> Array:
    """A convolution with `v` reversed and conjugated. NumPy swaps and mirrors a longer `v`."""
    return namespace(d_out).convolve(of_full(d_out, a, v, v.size > a.size), v, "valid")


@pullback("numpy.correlate", wrt="v")
def correlate_right_pullback(d_out: Array, a: Array, v: Array, mode: Any = "valid") -> Array:
    d_full = of_full(d_out, a, v, v.size > a.size)
    return conj(namespace(d_out).correlate(d_full, a, "valid"))[::-1]
