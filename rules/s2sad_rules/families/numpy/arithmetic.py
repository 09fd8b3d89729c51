"""Arithmetic, comparisons, and the parts of a complex number.

For a real function of a complex operand the partial is the `p` with `d(out) = Re(p * dz)`, so the
usual `cotangent * conj(p)` serves for it too.
"""

from __future__ import annotations

import math

from s2sad_rules.arrays.namespaces import Array, Namespace, Pair, is_number
from s2sad_rules.table.forms import elementwise, stepwise


@elementwise("numpy.add", "operator.add", passes_nan_from=(0, 1))
def add(xp: Namespace, out: Array, x: Array, y: Array) -> Pair:
    return 1, 1


@elementwise("numpy.subtract", "operator.sub", passes_nan_from=(0, 1))
def subtract(xp: Namespace, out: Array, x: Array, y: Array) -> Pair:
    return 1, -1


@elementwise("numpy.multiply", "operator.mul", passes_nan_from=(0, 1))
def multiply(xp: Namespace, out: Array, x: Array, y: Array) -> Pair:
    return y, x


@elementwise("numpy.divide", "operator.truediv", wrt=0, passes_nan_from=(0,))
def divide_numerator(xp: Namespace, out: Array, x: Array, y: Array) -> Array:
    return 1 / y


@elementwise("numpy.divide", wrt=1)
def divide_divisor(xp: Namespace, out: Array, x: Array, y: Array) -> Array:
    return -out / y


@elementwise(
    "numpy.power", "operator.pow", "builtins.pow", "math.pow", "numpy.pow", wrt=0, singular=True
)
def power_base(xp: Namespace, out: Array, x: Array, y: Array) -> Array:
    """`x**0` is flat at zero too, where the textbook formula gives 0 times infinity."""
    if is_number(y) and y != 0:
        return y * x ** (y - 1)
    return y * xp.where((x == 0) & (y == 0), 1, x) ** (y - 1.0)


@elementwise("numpy.power", wrt=1)
def power_exponent(xp: Namespace, out: Array, x: Array, y: Array) -> Array:
    """`0**y` is flat. Subtracting zeros makes the logarithm complex whenever the result is."""
    if isinstance(x, int | float) and x > 0:
        return out * math.log(x)
    return out * xp.log(xp.where(x == 0, 1, x - xp.zeros_like(out)))


@elementwise("numpy.float_power", wrt=0, singular=True)
def float_power_base(xp: Namespace, out: Array, x: Array, y: Array) -> Array:
    return power_base(xp, out, x - xp.zeros_like(out), y)


elementwise("numpy.float_power", wrt=1)(power_exponent)


@elementwise("numpy.negative", "operator.neg", passes_nan_from=(0,))
def negative(xp: Namespace, out: Array, x: Array) -> Array:
    return -1


@elementwise("numpy.positive", "operator.pos", passes_nan_from=(0,))
def positive(xp: Namespace, out: Array, x: Array) -> Array:
    return 1


@elementwise("numpy.remainder", "operator.mod", passes_nan_from=(0,))
def remainder(xp: Namespace, out: Array, x: Array, y: Array) -> Pair:
    return 1, -xp.floor_divide(x, y)


@elementwise(
    "numpy.absolute", "operator.abs", "builtins.abs", "numpy.abs", "numpy.fabs", "math.fabs",
    passes_nan_from=(0,),
)  # fmt: skip
def absolute(xp: Namespace, out: Array, x: Array) -> Array:
    """Zero at the kink."""
    return xp.conj(xp.sign(x))


@elementwise(
    "numpy.conjugate", "numpy.conj", "ndarray.conj", "ndarray.conjugate",
    conjugates=True, passes_nan_from=(0,), may_alias=True,
)  # fmt: skip
def conjugate(xp: Namespace, out: Array, x: Array) -> Array:
    return 1


@elementwise("numpy.real", "ndarray.real", may_alias=True)
def real(xp: Namespace, out: Array, x: Array) -> Array:
    return 1


@elementwise("numpy.imag", "ndarray.imag", may_alias=True)
def imag(xp: Namespace, out: Array, x: Array) -> Array:
    return -1j


@elementwise("numpy.where", wrt=1, selects=True)
def where_chosen(xp: Namespace, out: Array, condition: Array, x: Array, y: Array) -> Array:
    return condition != 0


@elementwise("numpy.where", wrt=2)
def where_otherwise(xp: Namespace, out: Array, condition: Array, x: Array, y: Array) -> Array:
    return condition == 0


stepwise("numpy.floor_divide", "operator.floordiv", arity=2)
stepwise("numpy.less", "operator.lt", arity=2)
stepwise("numpy.less_equal", "operator.le", arity=2)
stepwise("numpy.greater", "operator.gt", arity=2)
stepwise("numpy.greater_equal", "operator.ge", arity=2)
stepwise("numpy.equal", "operator.eq", arity=2)
stepwise("numpy.not_equal", "operator.ne", arity=2)
stepwise("numpy.bitwise_and", "operator.and_", arity=2)
stepwise("numpy.bitwise_or", "operator.or_", arity=2)
stepwise("numpy.bitwise_xor", "operator.xor", arity=2)
stepwise("numpy.left_shift", "operator.lshift", "numpy.bitwise_left_shift", arity=2)
stepwise("numpy.right_shift", "operator.rshift", "numpy.bitwise_right_shift", arity=2)
stepwise("numpy.invert", "operator.invert", "numpy.bitwise_invert")
stepwise("numpy.logical_and", arity=2)
stepwise("numpy.logical_or", arity=2)
stepwise("numpy.logical_xor", arity=2)
stepwise("numpy.logical_not")
