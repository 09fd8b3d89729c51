"""Products of vectors, matrices and tensors.

Each is linear in either operand, so a pullback is the product of the cotangent with the conjugate
of the other operand.
"""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import conj, has_no_nan, times, unbroadcast
from s2sad_rules.arrays.matrices import adjoint
from s2sad_rules.arrays.namespaces import Array, namespace, shape_of
from s2sad_rules.arrays.shaping import (
    Axes,
    as_array,
    axes_from_zero,
    flattened,
    inverse_order,
    reshaped,
)
from s2sad_rules.table.forms import bookkeeping, pullback


def _dense(d_out: Array) -> Array:
    """NumPy hands an operand to BLAS only if it is not a broadcast view."""
    return d_out.copy() if type(d_out) is np.ndarray and 0 in d_out.strides else d_out


def _as_rows(stack: Array) -> Array:
    """All the rows of a stack of matrices as one matrix, so that one product sums over them."""
    if stack.ndim == 2:
        return stack
    return namespace(stack).reshape(stack, (math.prod(stack.shape[:-1]), stack.shape[-1]))


_MATMUL = ("numpy.matmul", "operator.matmul", "numpy.linalg.matmul")


@pullback(*_MATMUL, wrt="a", passes_nan=True)
def matmul_left_pullback(d_out: Array, a: Array, b: Array, /) -> Array:
    if b.ndim == 1:
        return d_out * conj(b) if a.ndim == 1 else d_out[..., None] * conj(b)
    if b.ndim == 2:
        return _dense(d_out) @ conj(b).T
    if a.ndim == 1:
        d_out = d_out[..., None, :]
    return unbroadcast(_dense(d_out) @ adjoint(b), a)


@pullback(*_MATMUL, wrt="b")
def matmul_right_pullback(d_out: Array, a: Array, b: Array, /) -> Array:
    if a.ndim == 1:
        return d_out * conj(a) if b.ndim == 1 else conj(a)[:, None] * d_out[..., None, :]
    if b.ndim == 1:
        return _dense(flattened(d_out)) @ conj(_as_rows(a))
    if b.ndim == 2:
        return conj(_as_rows(a)).T @ _dense(_as_rows(d_out))
    return unbroadcast(adjoint(a) @ _dense(d_out), b)


@bookkeeping
def _contracted(a: Array, b: Array, axes: Any) -> tuple[Axes, Axes]:
    """The axes of each operand that `tensordot` sums over, in matching order."""
    left, right = len(shape_of(a)), len(shape_of(b))
    if isinstance(axes, list | tuple) or shape_of(axes):
        return axes_from_zero(axes[0], left), axes_from_zero(axes[1], right)
    count = max(operator.index(axes), 0)
    return tuple(range(left - count, left)), tuple(range(count))


@bookkeeping
def _free(operand: Array, summed: Axes) -> Axes:
    return tuple(axis for axis in range(len(shape_of(operand))) if axis not in summed)


@bookkeeping
def _restoring_order(operand: Array, summed: Axes, partners: Axes) -> Axes:
    """A product has the free axes first, then the summed ones in the order of their partners."""
    by_partner = [axis for _, axis in sorted(zip(partners, summed, strict=True))]
    return inverse_order([*_free(operand, summed), *by_partner])


def _contract_back(
    d_out: Array, operand: Array, other: Array, summed: Axes, partners: Axes, first: int
) -> Array:
    """`first` is where the free axes of `other` start in the result."""
    xp = namespace(operand, other)
    free = _free(other, partners)
    axes = (tuple(range(first, first + len(free))), free)
    d_out, other = as_array(d_out, operand, other), as_array(other, operand)
    product = xp.tensordot(d_out, conj(other), axes=axes)
    return xp.permute_dims(product, _restoring_order(operand, summed, partners))


_TENSORDOT = ("numpy.tensordot", "numpy.linalg.tensordot")


@pullback(*_TENSORDOT, wrt="a", varying=True)
def tensordot_left_pullback(d_out: Array, a: Array, b: Array, axes: Any = 2) -> Array:
    of_a, of_b = _contracted(a, b, axes)
    return _contract_back(d_out, a, b, of_a, of_b, len(_free(a, of_a)))


@pullback(*_TENSORDOT, wrt="b")
def tensordot_right_pullback(d_out: Array, a: Array, b: Array, axes: Any = 2) -> Array:
    of_a, of_b = _contracted(a, b, axes)
    return _contract_back(d_out, b, a, of_b, of_a, 0)


def _scaled_back(d_out: Array, operand: Array, other: Array) -> Array:
    """With a scalar operand, `dot` and `inner` are elementwise products."""
    return unbroadcast(times(d_out, conj(other)), operand)


@pullback("numpy.dot", "ndarray.dot", wrt="a")
def dot_left_pullback(d_out: Array, a: Array, b: Array) -> Array:
    if not shape_of(a) or not shape_of(b):
        return _scaled_back(d_out, a, b)
    if b.ndim <= 2:
        return matmul_left_pullback(d_out, a, b)
    return tensordot_left_pullback(d_out, a, b, (-1, -2))


@pullback("numpy.dot", "ndarray.dot", wrt="b")
def dot_right_pullback(d_out: Array, a: Array, b: Array) -> Array:
    if not shape_of(a) or not shape_of(b):
        return _scaled_back(d_out, b, a)
    if b.ndim <= 2:
        return matmul_right_pullback(d_out, a, b)
    return tensordot_right_pullback(d_out, a, b, (-1, -2))


@pullback("numpy.inner", wrt="a")
def inner_left_pullback(d_out: Array, a: Array, b: Array, /) -> Array:
    if not shape_of(a) or not shape_of(b):
        return _scaled_back(d_out, a, b)
    return tensordot_left_pullback(d_out, a, b, (-1, -1))


@pullback("numpy.inner", wrt="b")
def inner_right_pullback(d_out: Array, a: Array, b: Array, /) -> Array:
    if not shape_of(a) or not shape_of(b):
        return _scaled_back(d_out, b, a)
    return tensordot_right_pullback(d_out, a, b, (-1, -1))


@pullback("numpy.vdot", wrt="a", passes_nan=True)
def vdot_left_pullback(d_out: Array, a: Array, b: Array, /) -> Array:
    return reshaped(conj(d_out) * b, a)


@pullback("numpy.vdot", wrt="b")
def vdot_right_pullback(d_out: Array, a: Array, b: Array, /) -> Array:
    return reshaped(d_out * a, b)


@pullback("numpy.outer", "numpy.linalg.outer", wrt="a", passes_nan=True)
def outer_left_pullback(d_out: Array, a: Array, b: Array) -> Array:
    """Unlike the other products this one is elementwise, so a zero cotangent stops a NaN."""
    return reshaped(_weighted_rows(d_out, conj(flattened(b, d_out))), a)


@pullback("numpy.outer", "numpy.linalg.outer", wrt="b")
def outer_right_pullback(d_out: Array, a: Array, b: Array) -> Array:
    return reshaped(_weighted_rows(d_out.T, conj(flattened(a, d_out))), b)


def _weighted_rows(cotangent: Array, weights: Array) -> Array:
    """BLAS needs no temporary, but lets a NaN through a zero."""
    if type(cotangent) is np.ndarray and has_no_nan(sums := cotangent @ weights):
        return sums
    return namespace(cotangent).sum(times(cotangent, weights), axis=1)
