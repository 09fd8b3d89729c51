"""Products of stacks of vectors: `cross`, `vecdot`, `matvec` and `vecmat`."""

from __future__ import annotations

from s2sad_rules.arrays.cotangents import conj, unbroadcast
from s2sad_rules.arrays.namespaces import Array, Pair, namespace
from s2sad_rules.arrays.shaping import as_array, padded, resized
from s2sad_rules.families.numpy.products import matmul_left_pullback, matmul_right_pullback
from s2sad_rules.table.forms import pullback


def _vectors_last(stack: Array, axis: int) -> Array:
    return namespace(stack).moveaxis(stack, axis, -1)


def _back_to(stack: Array, axis: int, d_vectors: Array) -> Array:
    """From a broadcast stack with its vectors last to the shape of `stack`."""
    return namespace(stack).moveaxis(unbroadcast(d_vectors, _vectors_last(stack, axis)), -1, axis)


_VECDOT = ("numpy.vecdot", "numpy.linalg.vecdot")


@pullback(*_VECDOT, wrt="x1", passes_nan=True)
def vecdot_left_pullback(d_out: Array, x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    return _back_to(x1, axis, conj(as_array(d_out, x1))[..., None] * _vectors_last(x2, axis))


@pullback(*_VECDOT, wrt="x2")
def vecdot_right_pullback(d_out: Array, x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    return _back_to(x2, axis, as_array(d_out, x2)[..., None] * _vectors_last(x1, axis))


@pullback("numpy.matvec", wrt="x1", passes_nan=True)
def matvec_left_pullback(d_out: Array, x1: Array, x2: Array, /) -> Array:
    return matmul_left_pullback(d_out[..., None], x1, x2[..., None])


@pullback("numpy.matvec", wrt="x2")
def matvec_right_pullback(d_out: Array, x1: Array, x2: Array, /) -> Array:
    return matmul_right_pullback(d_out[..., None], x1, x2[..., None])[..., 0]


@pullback("numpy.vecmat", wrt="x1", passes_nan=True)
def vecmat_left_pullback(d_out: Array, x1: Array, x2: Array, /) -> Array:
    """`vecmat` conjugates the vector."""
    return conj(matmul_left_pullback(d_out[..., None, :], x1[..., None, :], x2)[..., 0, :])


@pullback("numpy.vecmat", wrt="x2")
def vecmat_right_pullback(d_out: Array, x1: Array, x2: Array, /) -> Array:
    return matmul_right_pullback(d_out[..., None, :], conj(x1)[..., None, :], x2)


@pullback("numpy.cross", wrt=("a", "b"), varying=True)
def cross_pullback(
    d_out: Array,
    a: Array,
    b: Array,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Pair:
    """A vector of two entries lies in a plane. Two such give the third component alone."""
    xp = namespace(a, b)
    if axis is not None:
        axisa, axisb, axisc = axis, axis, axis
    if a.shape[axisa] == 2 and b.shape[axisb] == 2:
        d_vectors = padded(as_array(d_out, a)[..., None], -1, 2, 0)
    else:
        d_vectors = _vectors_last(d_out, axisc)
    left = resized(conj(_vectors_last(a, axisa)), -1, 3)
    right = resized(conj(_vectors_last(b, axisb)), -1, 3)
    d_a = resized(xp.linalg.cross(right, d_vectors), -1, a.shape[axisa])
    d_b = resized(xp.linalg.cross(d_vectors, left), -1, b.shape[axisb])
    return _back_to(a, axisa, d_a), _back_to(b, axisb, d_b)


@pullback("numpy.linalg.cross", wrt=("x1", "x2"))
def linalg_cross_pullback(d_out: Array, x1: Array, x2: Array, /, *, axis: int = -1) -> Pair:
    return cross_pullback(d_out, x1, x2, axis=axis)
