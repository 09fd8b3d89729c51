"""Operations that meet complex values, written as operations on their real and imaginary parts."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from s2sad.analysis.numerics import is_in_place, pure_name
from s2sad.native.lower import (
    arithmetic,
    arrays,
    calls,
    complex_elements,
    library,
    lists,
    operators,
    sequences,
)
from s2sad.native.lower.layouts import holds_complex
from s2sad.native.lower.library.creation import stop_gradient, zeros_like
from s2sad.native.lower.library.table import as_array, implements
from s2sad.native.lower.lists import GrowingList
from s2sad.native.lower.values import (
    BOXED,
    PYTHON,
    SCALAR,
    Complex,
    Display,
    Flat,
    Number,
    Numeric,
    View,
    from_python,
    present,
    python_number,
)
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import TRUE, ZERO, whole
from s2sad.native.scalar.real_formulas import is_finite
from s2sad.native.scalar.terms import FLOAT64, select
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Elementwise

# Each part of the result comes from the same part of the first argument.
_LINEAR = frozenset([
    "sum", "mean", "cumsum", "trace", "array", "asarray", "copy", "astype", "reshape", "ravel",
    "flatten", "transpose", "roll", "flip", "diff", "stack", "concatenate", "concat", "diag",
    "zeros_like", "empty_like", "diagonal", "tril", "triu", "swapaxes", "moveaxis", "squeeze",
    "expand_dims", "hstack", "vstack", "column_stack", "take", "tile", "repeat", "broadcast_to",
    "ascontiguousarray", "atleast_1d", "atleast_2d",
])  # fmt: skip
_PRODUCTS = frozenset(["matmul", "dot", "inner", "tensordot", "convolve", "einsum"])
_TAKE_COMPLEX = frozenset([
    "issubdtype", "lapack", "namespace", "is_device_array", "keeps_a_mask", "from_pattern",
    "isinstance",
])  # fmt: skip
_OF_THE_SHAPE = frozenset(["shape", "ndim", "size", "shape_of", "on_diagonal"])
_MAKERS = frozenset(["zeros", "empty", "ones", "eye", "identity", "ones_like"])


def _holds_complex(value: Any) -> bool:
    if isinstance(value, tuple | Display):
        return any(map(_holds_complex, value if isinstance(value, tuple) else value.items))
    if isinstance(value, GrowingList):
        return not value.shelf.is_unused and holds_complex(value.shelf.layout)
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
    if isinstance(value, GrowingList) and _holds_complex(value):
        real, imag = (
            sequences.rows_of(b, value, functools.partial(_part_as_numeric, b, i)) for i in (0, 1)
        )
        return real, imag
    if items := sequences.written_out(value):
        reals, imags = zip(*(_parts(b, item) for item in items), strict=True)
        return reals, imags
    given = sequences.as_numeric(b, value)
    if isinstance(given, Number):
        return given, replace(given, value=arithmetic.zero(b, given.dtype))
    return given, zeros_like(b, given)


def _part_as_numeric(b: Builder, position: int, value: Any) -> Numeric:
    return sequences.as_numeric(b, _parts(b, value)[position])


def _multilinear(b: Builder, product: Callable[..., Any], *factors: Any) -> Any:
    """A product that is linear in each factor, from those of their parts."""
    at = next((i for i, factor in enumerate(factors) if _holds_complex(factor)), None)
    if at is None:
        return product(*factors)
    before, after = factors[:at], factors[at + 1 :]
    p, q = (_multilinear(b, product, *before, part, *after) for part in _parts(b, factors[at]))
    if not isinstance(p, Complex):
        return Complex(p, q)
    real = operators.operate(b, "sub", [p.real, q.imag])
    return Complex(real, operators.operate(b, "add", [p.imag, q.real]))


def sum_of_products(b: Builder, product: Callable[..., Any], *factors: Any) -> Any:
    """NumPy's sums start at plus zero, and the sign of a zero picks the side of a branch cut."""
    found = _multilinear(b, product, *factors)
    if not isinstance(found, Complex):
        return found
    return Complex(found.real, operators.operate(b, "add", [found.imag, from_python(b, 0.0)]))


def _scaled(b: Builder, name: str, z: Complex, factor: Numeric) -> Complex:
    """Times or over a real factor, whose imaginary zero still decides the sign of the result's."""

    def real(*given: Any) -> Any:
        return operators.operate(b, given[0], given[1:])

    imag, zero = z.imag, from_python(b, 0.0)
    if sys.version_info >= (3, 14) and all(getattr(x, "form", 0) is PYTHON for x in (imag, factor)):
        return Complex(real(name, z.real, factor), real(name, imag, factor))
    if name == "mul":
        imag = real("add", real(name, imag, factor), real("mul", stop_gradient(b, z.real), zero))
    else:
        ratio = stop_gradient(b, real(name, real("mul", z.real, zero), factor))
        imag = real(name, real("sub", imag, ratio), factor)
    return Complex(real(name, z.real, factor), imag)


def operate(b: Builder, name: str, operands: Sequence[Any]) -> Any:
    """`operators.operate`, where an operand is complex."""

    def real(*given: Any) -> Any:
        return operators.operate(b, name, given)

    first, *rest = operands = [present(b, x) for x in operands]
    if is_in_place(name) and not isinstance(first, Numeric | Complex):
        raise Declined("an array is added to a list")
    if any(getattr(getattr(x, "real", x), "shape", ()) for x in operands):  # lists become arrays
        first, *rest = operands = [_as_array(b, x) for x in operands]
    if not all(isinstance(x, Numeric | Complex) for x in operands):
        raise Declined("an operator meets something other than numbers and arrays")
    if is_in_place(name):
        return _update(b, pure_name(name), first, *rest)
    operands[1:] = rest = [_as_complex_takes(first, x) for x in rest]
    if name in ("add", "sub", "neg", "pos"):
        return Complex(*map(real, *(_parts(b, x) for x in operands)))
    if name == "matmul":
        return sum_of_products(b, real, first, *rest)
    if name == "mul" and all(isinstance(x, Complex) for x in operands):
        return _multilinear(b, real, first, *rest)
    if name == "mul" or (name == "truediv" and not isinstance(rest[0], Complex)):
        z, factor = operands if isinstance(first, Complex) else operands[::-1]
        return _scaled(b, name, z, factor)
    rule = arithmetic.rule_named(f"operator.{name}", len(operands))
    return _as_python_would(b, complex_elements.elementwise(b, rule, operands), operands)


def widened(b: Builder, value: Any) -> Any:
    """A real number as `cmath` takes it."""
    return calls.call(b, complex, [value], {}) if isinstance(value, Number) else value


def _as_array(b: Builder, value: Any) -> Any:
    if not isinstance(value, tuple | Display):
        return value
    return call(b, np.array, [value], {}) if _holds_complex(value) else as_array(b, value)


def _as_complex_takes(left: Any, right: Any) -> Any:
    """NumPy's `float64` is a `float`, so a Python complex on its left does the operation."""
    is_number = isinstance(left, Complex) and isinstance(left.real, Number)
    if not (is_number and isinstance(right, Number) and right.dtype == FLOAT64):
        return right
    is_taken = left.real.form.equals(PYTHON) & right.form.equals(SCALAR)
    return replace(right, form=select(is_taken, PYTHON, right.form))


def _as_python_would(b: Builder, result: Any, operands: Sequence[Any]) -> Any:
    """An operator gives a Python number if its operands are, and raises if that is not finite."""
    parts = _parts(b, result) if isinstance(result, Complex) else (result,)
    if not isinstance(parts[0], Number):
        return result
    form = arithmetic.result_form([getattr(x, "real", x) for x in operands])
    for part in (part for part in parts if part.dtype.kind == "f"):
        b.check(form.differs(PYTHON) | is_finite(part.term), "a complex result is not finite")
    found = [replace(part, form=form) for part in parts]
    return Complex(*found) if len(found) > 1 else found[0]


def _update(b: Builder, name: str, target: Any, operand: Any) -> Any:
    result = operate(b, name, [target, operand])
    if isinstance(number := getattr(target, "real", target), Number):
        b.check(number.form.differs(BOXED), "an array of rank 0 is changed in place")
        return result
    set_item(b, target, ..., result)
    return target


def _conjugate(b: Builder, z: Complex) -> Complex:
    return Complex(operators.operate(b, "pos", [z.real]), operators.operate(b, "neg", [z.imag]))


def get_item(b: Builder, container: Any, index: Any) -> Any:
    if container is np.mgrid or container is np.ogrid:
        return library.grids.of_slices(b, index, is_open=container is np.ogrid)
    if container is np.s_:
        return index
    if isinstance(container, Flat):
        return arrays.copy_of(b, sequences.get_item(b, container.vector, _flat_index(index)))
    if not isinstance(container, Complex):
        return sequences.get_item(b, container, index)
    return Complex(*(sequences.get_item(b, part, index) for part in _parts(b, container)))


def _flat_index(index: Any) -> Any:
    if not isinstance(index, Number | slice):
        raise Declined("`flat` has a loop kernel only for a position or a slice")
    return index


def set_item(b: Builder, container: Any, index: Any, value: Any) -> None:
    if isinstance(container, Flat):
        container, index = container.vector, _flat_index(index)
        if isinstance(value, View):
            b.check(value.buffer.differs(container.buffer), "`flat` is given a view of its array")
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
    if name in ("T", "mT"):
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

    is_ours = home.startswith("s2sad_rules.")
    is_of_list = callee is len and not isinstance(args[0], Complex)
    is_container = home in ("list", "deque", "dict", "collections") or callee in (tuple, list)
    if home in ("numpy.fft", "scipy.fft") or is_container or is_of_list or name in _TAKE_COMPLEX:
        return calls.call(b, callee, args, kwargs)
    if is_numpy and name in _MAKERS and dtypes:
        return Complex(*_parts(b, real(*args)))
    if is_numpy and name == "full" and len(args) == 2 and (dtypes or not kwargs):
        return Complex(*(real(args[0], part) for part in _parts(b, args[1])))
    has_other_dtype = not dtypes and (
        "dtype" in kwargs or any(isinstance(x, type | np.dtype | str) for x in args)
    )
    if (is_numpy and name in _LINEAR and not has_other_dtype) or (is_ours and name == "transposed"):
        if name == "asarray" and not isinstance(args[0], Complex):
            callee = np.array  # the real part of the result must not be the argument itself
        return Complex(*(real(part, *args[1:]) for part in _parts(b, args[0])))
    if home in ("numpy.add", "numpy.subtract") and name == "at" and isinstance(args[0], Complex):
        for target, amounts in zip(_parts(b, args[0]), _parts(b, args[2]), strict=True):
            real(target, args[1], amounts)
        return None
    if is_numpy and name in ("split", "array_split") and isinstance(args[0], Complex):
        pieces = (
            sequences.each_item(items_of(b, real(part, *args[1:]))) for part in _parts(b, args[0])
        )
        return lists.new_list(b, list(map(Complex, *pieces)))
    if is_numpy and name == "append" and len(args) == 2:
        return Complex(*map(real, *(_parts(b, x) for x in args)))
    if is_numpy and name == "pad" and "constant_values" not in kwargs:
        return Complex(*(real(part, *args[1:]) for part in _parts(b, args[0])))
    if is_numpy and name in ("outer", "kron") and not dtypes:
        return _multilinear(b, real, *(Complex(*_parts(b, x)) for x in args))
    if is_numpy and name in _PRODUCTS and not dtypes:
        return sum_of_products(b, real, *args)
    if is_numpy and name == "where" and len(args) == 3 and not _holds_complex(args[0]):
        return Complex(*map(functools.partial(real, args[0]), *(_parts(b, x) for x in args[1:])))
    if is_numpy and name == "vdot" and not dtypes:
        left, right = args
        if _holds_complex(left):
            left = _conjugate(b, Complex(*(sequences.as_numeric(b, x) for x in _parts(b, left))))
        return sum_of_products(b, real, left, right)
    if home == "numpy.linalg" and name in ("solve", "inv") and not kwargs:
        return _solution(b, *args)
    if home == "s2sad_rules" and (found := _on_tangents(b, name, real, args)) is not None:
        return found
    if is_ours and name == "filled":
        return Complex(*(real(args[0].real, args[1], part) for part in _parts(b, args[2])))
    if isinstance(z := args[0] if len(args) == 1 and not kwargs else None, Complex):
        if callee is len or ((is_numpy or is_ours) and name in _OF_THE_SHAPE):
            return calls.call(b, callee, [z.real], {})
        if name == "is_complex":
            return python_number(b, TRUE)
        if callee is abs:
            return operate(b, "abs", args)
        if is_numpy and name in ("real", "imag", "conj", "conjugate"):
            return _conjugate(b, z) if name.startswith("conj") else getattr(z, name)
    rule = registry.rule_for(calls.name_of(callee), args, kwargs)
    are_numbers = all(isinstance(x, Numeric | Complex) for x in args)
    if not isinstance(rule, Elementwise) or rule.may_alias or not are_numbers or home == "math":
        raise Declined(f"`{home}.{name}` has no loop kernel for complex numbers")
    result = complex_elements.elementwise(b, rule, args)
    if home == "cmath":
        return _as_python_would(b, result, [python_number(b, ZERO)])
    return _as_python_would(b, result, args) if home in ("operator", "builtins") else result


def _solution(b: Builder, a: Any, right: Any = None) -> Complex:
    """A complex system is a real one of twice the size. With no right side, it is the inverse."""

    def joined(axis: int, *parts: Any) -> Any:
        return calls.call(b, np.concatenate, [parts, python_number(b, whole(axis))], {})

    p, q = (as_array(b, part) for part in _parts(b, a))
    if len(p.shape) != 2:
        raise Declined("`solve` has a loop kernel only for one system")
    size = python_number(b, arrays.equal_size(b, *p.shape))
    sides = _parts(b, calls.call(b, np.eye, [size], {}) if right is None else right)
    matrix = joined(0, joined(1, p, operators.operate(b, "neg", [q])), joined(1, q, p))
    found = calls.call(b, np.linalg.solve, [matrix, joined(0, *sides)], {})
    halves = (
        arrays.window(arrays.in_memory(b, found), 0, at, size.term) for at in (ZERO, size.term)
    )
    return Complex(*(arrays.copy_of(b, half) for half in halves))


def _on_tangents(b: Builder, name: str, real: Callable[..., Any], args: Sequence[Any]) -> Any:
    """The helpers of forward-mode code; None for any other function."""
    if name in ("scaled", "times"):
        return _multilinear(b, real, *args)
    if name == "real_like":
        return args[0] if isinstance(args[1], Complex) else args[0].real
    if name in ("zeros_like", "detached", "as_buffer", "spread", "with_slope"):
        return Complex(*map(real, *(_parts(b, x) for x in args)))
    return _conjugate(b, args[0]) if name == "conj" else None


@implements("s2sad_rules.cis")
def cis(b: Builder, angle: Any, /) -> Any:
    parts = (calls.call(b, function, [angle], {}) for function in (np.cos, np.sin))
    return _as_python_would(b, Complex(*parts), [angle])


def _real_dtype(value: Any) -> Any:
    return np.finfo(value).dtype if _is_complex_dtype(value) else value
