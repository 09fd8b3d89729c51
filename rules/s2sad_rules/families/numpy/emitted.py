"""The helpers that emitted code calls, so that a second derivative treats each as one operation."""

from __future__ import annotations

import numpy as np

from s2sad_rules.arrays.cotangents import real_like, spread, unbroadcast
from s2sad_rules.arrays.namespaces import Array, Namespace, shape_of
from s2sad_rules.families.numpy.arithmetic import conjugate, divide_numerator, multiply
from s2sad_rules.table.forms import bookkeeping, constant, elementwise, pullback, stepwise

elementwise("s2sad_rules.times", "s2sad_rules.scaled", singular=True, selects=True)(multiply)
elementwise("s2sad_rules.select", selects=True)(multiply)
elementwise("s2sad_rules.conj", conjugates=True, passes_nan_from=(0,), may_alias=True)(conjugate)
_QUOTIENTS = ("s2sad_rules.over", "s2sad_rules.divide")
elementwise(*_QUOTIENTS, wrt=0, singular=True, selects=True)(divide_numerator)


@elementwise("s2sad_rules.over", wrt=1)
def quotient_divisor(xp: Namespace, out: Array, x: Array, y: Array) -> Array:
    """Zero where the quotient was masked."""
    return -out / xp.where((x == 0) & ~(xp.abs(y) > 0), 1, y)


@pullback(
    *("s2sad_rules.unbroadcast", "s2sad_rules.spread", "s2sad_rules.project"),
    "s2sad_rules.real_like",
    wrt="direction",
    ignores=("like",),
    linear=True,
    view="maybe",
)
@pullback("s2sad_rules.as_buffer", wrt="direction", ignores=("like",), linear=True)
def refit_pullback(d_out: Array, direction: Array, like: Array) -> Array:
    fit = spread if _is_within(d_out, direction) else unbroadcast
    return fit(real_like(d_out, direction), direction)


@bookkeeping
def _is_within(first: Array, second: Array) -> bool:
    return np.broadcast_shapes(shape_of(first), shape_of(second)) == shape_of(second)


@pullback("s2sad_rules.detached", wrt="tangent", linear=True, passes_nan=True)
def detached_pullback(d_out: Array, tangent: Array) -> Array:
    return d_out


constant("s2sad_rules.zeros_like", "s2sad_rules.extreme_shares")
stepwise("s2sad_rules.tangent_of")
