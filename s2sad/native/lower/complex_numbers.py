"""Operations that meet complex values, written as operations on their real and imaginary parts."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from s2sad.analysis.numerics import is_in_place, pure_name
from s2sad.native.lower import arithmetic, arrays, calls, library, operators, sequences
from s2sad.native.lower.library.creation import zeros_like
from s2sad.native.lower.library.table import implements
from s2sad.native.lower.values import BOXED, Complex, Display, Number, Numeric
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value

# Each part of the result comes from the same part of the first argument.
_LINEAR = frozenset([
    "sum", "mean", "cumsum", "trace", "array", "asarray", "copy", "astype", "reshape", "ravel",
    "flatten", "transpose", "roll", "flip", "diff", "stack", "concatenate", "concat", "diag",
    "zeros_like", "empty_like",
])  # fmt: skip
_BILINEAR = frozenset(["matmul", "dot", "outer"])
_MAKERS = frozenset(["zeros", "empty", "ones", "eye", "identity", "ones_like"])


def _holds_complex(value: Any) -> bool:
    if isinstance(value, tuple | Display):
        return any(map(_holds_complex, value if isinstance(value, tuple) else value.items))
    return isinstance(value, Complex)


def _is_complex_dtype(value: Any) -> bool:
    is_dtype = value is complex or isinstance(value, np.dtype)
    is_dtype = is_dtype or (isinstance(value, type) and issubclass(value, np.complexfloating))
    return is_dtype and np.dtype(value).kind == "c"


def is_involved(arguments: Sequence[Any]) -> bool:
    return any(_holds_complex(x) or _is_complex_dtype(x) for x in arguments)


def _parts(b: Builder, value: Any) -> tuple[Any, Any]:
    """The real and the imaginary part, of each item if it has any."""
    if isinstance(value, Complex):
        return value.real, value.imag
    if items := sequences.written_out(value):
        reals, imags = zip(*(_parts(b, item) for item in items), strict=True)
        return reals, imags
    real = sequences.as_numeric(b, value)
    if isinstance(real, Number):
        return real, replace(real, value=arithmetic.zero(b, real.dtype))
    return real, zeros_like(b, real)


def _bilinear(b: Builder, product: Callable[[Any, Any], Any], left: Any, right: Any) -> Complex:
    if not _holds_complex(left):
        return Complex(*(product(left, part) for part in _parts(b, right)))
    if not _holds_complex(right):
        return Complex(*(product(part, right) for part in _parts(b, left)))
    (p, q), (r, s) = _parts(b, left), _parts(b, right)
    real = operators.operate(b, "sub", [product(p, r), product(q, s)])
    return Complex(real, operators.operate(b, "add", [product(p, s), product(q, r)]))


def operate(b: Builder, name: str, operands: Sequence[Any]) -> Any:
    """`operators.operate`, where an operand is complex."""

    def real(*given: Any) -> Any:
        return operators.operate(b, name, given)

    first, *rest = operands = [operators.present(b, x) for x in operands]
    if not all(isinstance(x, Numeric | Complex) for x in operands):
        raise Declined("an operator meets something other than numbers and arrays")
    if is_in_place(name):
        return _update(b, pure_name(name), first, *rest)
    if name in ("add", "sub", "neg", "pos"):
        return Complex(*map(real, *(_parts(b, x) for x in operands)))
    if name in ("mul", "matmul") or (name == "truediv" and not isinstance(rest[0], Complex)):
        return _bilinear(b, real, first, *rest)
    if name == "truediv":
        numerator = operate(b, "mul", [first, _conjugate(b, rest[0])])
        return _bilinear(b, real, numerator, _moderate(b, _square_of_size(b, rest[0])))
    if name == "pow" and isinstance(rest[0], Number) and rest[0].term.is_constant(2):
        return operate(b, "mul", [first, first])
    raise Declined("this operator has no loop kernel for complex numbers")


def _update(b: Builder, name: str, target: Any, operand: Any) -> Any:
    result = operate(b, name, [target, operand])
    if isinstance(number := getattr(target, "real", target), Number):
        b.check(number.form.differs(BOXED), "an array of rank 0 is changed in place")
        return result
    set_item(b, target, ..., result)
    return target


def _conjugate(b: Builder, z: Complex) -> Complex:
    return Complex(operators.operate(b, "pos", [z.real]), operators.operate(b, "neg", [z.imag]))


def _square_of_size(b: Builder, z: Complex) -> Any:
    squares = [operators.operate(b, "mul", [part, part]) for part in (z.real, z.imag)]
    return operators.operate(b, "add", squares)


def _moderate(b: Builder, square: Numeric) -> Numeric:
    """The square of a divisor's size, which must leave room for the products that go with it."""
    limit = float(np.finfo(square.dtype).max) ** 0.5

    def checked(value: Value) -> Value:
        b.check((value.term > 1 / limit) & (value.term < limit), "a complex divisor is extreme")
        return value

    if isinstance(square, Number):
        return replace(square, value=checked(square.value))
    return arrays.mapped(b, checked, [square], square.dtype)


def get_item(b: Builder, container: Any, index: Any) -> Any:
    if not isinstance(container, Complex):
        return sequences.get_item(b, container, index)
    return Complex(*(sequences.get_item(b, part, index) for part in _parts(b, container)))


def set_item(b: Builder, container: Any, index: Any, value: Any) -> None:
    if not isinstance(container, Complex):
        sequences.set_item(b, container, index, value)
        return
    for target, source in zip(_parts(b, container), _parts(b, value), strict=True):
        sequences.set_item(b, target, index, source)


def items_of(b: Builder, value: Any) -> sequences.Items:
    if not isinstance(value, Complex):
        return sequences.items_of(b, value)
    real, imag = (sequences.items_of(b, part) for part in _parts(b, value))
    return sequences.Items(real.length, lambda i: Complex(real.at(i), imag.at(i)))


def unpacked(b: Builder, value: Any, count: int) -> list[Any]:
    if not isinstance(value, Complex):
        return sequences.unpacked(b, value, count)
    return list(map(Complex, *(sequences.unpacked(b, part, count) for part in _parts(b, value))))


def attribute(b: Builder, z: Complex, name: str) -> Any:
    if name in ("real", "imag"):
        return getattr(z, name)
    if name == "T":
        return Complex(*(library.attribute(b, part, name) for part in _parts(b, z)))
    found = library.attribute(b, z.real, name)
    return np.result_type(found, np.complex64) if name == "dtype" else found


def call(b: Builder, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """`calls.call`, where an argument is complex or names a complex dtype."""
    calls.implementation_of(callee)  # which declines a function that has a rule of the user's
    home, _, name = calls.name_of(callee).rpartition(".")
    is_numpy, dtypes = (
        home in ("numpy", "ndarray"),
        list(filter(_is_complex_dtype, [*args, *kwargs.values()])),
    )

    def real(*given: Any) -> Any:
        options = {key: _real_dtype(option) for key, option in kwargs.items()}
        return calls.call(b, callee, list(map(_real_dtype, given)), options)

    if is_numpy and name in _MAKERS and dtypes:
        return Complex(*_parts(b, real(*args)))
    has_other_dtype = not dtypes and (
        "dtype" in kwargs or any(isinstance(x, type | np.dtype | str) for x in args)
    )
    if is_numpy and name in _LINEAR and not has_other_dtype:
        if name == "asarray" and not isinstance(args[0], Complex):
            callee = np.array  # the real part of the result must not be the argument itself
        return Complex(*(real(part, *args[1:]) for part in _parts(b, args[0])))
    if is_numpy and name in _BILINEAR and not dtypes:
        return _bilinear(b, real, *args)
    if is_numpy and name == "vdot" and not dtypes:
        left, right = args
        return _bilinear(b, real, _conjugate(b, left) if isinstance(left, Complex) else left, right)
    if len(args) == 1 and isinstance(args[0], Complex) and not kwargs:
        return _function(b, callee, f"{home}.{name}", args[0])
    raise Declined(f"`{home}.{name}` has no loop kernel for complex numbers")


@implements("s2sad_rules.cis")
def cis(b: Builder, angle: Any, /) -> Complex:
    return Complex(*(calls.call(b, function, [angle], {}) for function in (np.cos, np.sin)))


def _real_dtype(value: Any) -> Any:
    return np.finfo(value).dtype if _is_complex_dtype(value) else value


def _function(b: Builder, callee: Any, name: str, z: Complex) -> Any:
    def of(function: str, *parts: Any) -> Any:
        home = math if getattr(callee, "__module__", None) == "cmath" else np
        return calls.call(b, getattr(home, function), parts, {})

    def times(x: Any, y: Any) -> Any:
        return operators.operate(b, "mul", [x, y])

    match name.removeprefix("numpy.").removeprefix("ndarray.").removeprefix("cmath."):
        case "builtins.len":
            return calls.call(b, len, [z.real], {})
        case "real" | "imag" as part:
            return getattr(z, part)
        case "conj" | "conjugate":
            return _conjugate(b, z)
        case "absolute" | "abs":
            return of("hypot", z.real, z.imag)
        case "s2sad_rules.abs2":
            return _square_of_size(b, z)
        case "builtins.abs":
            size = of("hypot", z.real, z.imag)
            return (
                replace(size, form=arithmetic.result_form([z.real]))
                if isinstance(z.real, Number)
                else size
            )
        case "exp":
            size = of("exp", z.real)
            return Complex(times(size, of("cos", z.imag)), times(size, of("sin", z.imag)))
        case "sin":
            return Complex(
                times(of("sin", z.real), of("cosh", z.imag)),
                times(of("cos", z.real), of("sinh", z.imag)),
            )
        case "cos":
            imag = operators.operate(b, "neg", [times(of("sin", z.real), of("sinh", z.imag))])
            return Complex(times(of("cos", z.real), of("cosh", z.imag)), imag)
    raise Declined(f"`{name}` has no loop kernel for complex numbers")
