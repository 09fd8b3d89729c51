"""Python's builtins, and what `math` has beyond elementwise rules."""

from __future__ import annotations

import functools
from types import UnionType
from typing import Any

import numpy as np

from s2sad.native.lower import arithmetic, arrays, joins, operators, sequences
from s2sad.native.lower.arithmetic import convert, rule_named
from s2sad.native.lower.library.reductions import root_of
from s2sad.native.lower.library.table import IMPLEMENTATIONS, implements
from s2sad.native.lower.outside import Outer
from s2sad.native.lower.values import (
    BOXED,
    PYTHON,
    Array,
    Complex,
    Display,
    Number,
    Numeric,
    from_python,
    python_number,
)
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value
from s2sad.native.scalar.integers import FALSE, INT, ONE, TRUE, ZERO, minus, plus, whole
from s2sad.native.scalar.real_formulas import is_finite
from s2sad.native.scalar.terms import FLOAT64, Term, call

_MOST_LOST = 1e-3  # of a sum. Beyond it, the rounding of what was lost begins to show


def _number(value: Any) -> Number:
    if not isinstance(value, Number):
        raise Declined("a function of numbers is given something else")
    return value


@implements("builtins.len")
def length(b: Builder, sequence: Any, /) -> Number:
    return python_number(b, sequences.length_of(b, sequence))


implements("builtins.range")(arithmetic.make_range)


@implements("_operator.index")
def to_index(b: Builder, value: Any, /) -> Number:
    return python_number(b, arithmetic.as_index(value))


@implements("builtins.slice")
def to_slice(b: Builder, *bounds: Any) -> slice:
    return slice(*bounds)


@implements("builtins.bool")
def to_bool(b: Builder, value: Any, /) -> Number:
    return python_number(b, operators.truth(b, value))


@implements("builtins.float")
def to_float(b: Builder, value: Any, /) -> Number:
    value = from_python(b, float(value)) if type(value) is str else value
    return Number(convert(b, _number(value).value, FLOAT64), PYTHON)


@implements("builtins.complex")
def to_complex(b: Builder, real: Any, imag: Any = 0) -> Complex:
    return Complex(*(to_float(b, _number(from_python(b, part))) for part in (real, imag)))


@implements("builtins.int", "math.trunc")
def to_int(b: Builder, value: Any, /) -> Number:
    return Number(convert(b, _number(value).value, INT), PYTHON)


def _rounded(function: str, b: Builder, value: Any, /) -> Number:
    term = _number(value).term
    return to_int(b, python_number(b, call(function, term) if term.dtype.kind == "f" else term))


for _name, _function in [
    ("math.floor", "floor"),
    ("math.ceil", "ceil"),
    ("builtins.round", "rint"),
]:
    IMPLEMENTATIONS[_name] = functools.partial(_rounded, _function)


@implements("ndarray.item")
def item(b: Builder, array: Any, /) -> Number:
    for size in array.shape:
        arrays.equal_size(b, size, ONE)
    value = arrays.read(b, array, (ZERO,) * len(array.shape))
    wide = {"f": FLOAT64, "i": INT, "u": INT}.get(array.dtype.kind, array.dtype)
    return Number(convert(b, value, wide), PYTHON, getattr(array, "is_integer", FALSE))


@implements("builtins.abs")
def absolute(b: Builder, value: Any, /) -> Any:
    return operators.operate(b, "abs", [value])


@implements("builtins.pow")
def power(b: Builder, base: Any, exponent: Any, /) -> Any:
    return operators.operate(b, "pow", [base, exponent])


@implements("builtins.divmod")
def divide_with_remainder(b: Builder, x: Any, y: Any, /) -> tuple[Any, Any]:
    return operators.operate(b, "floordiv", [x, y]), operators.operate(b, "mod", [x, y])


@implements("math.log")
def logarithm(b: Builder, x: Any, base: Any = None, /) -> Any:
    result = arithmetic.from_math(b, rule_named("numpy.log", 1), [_number(x)])
    return result if base is None else operators.operate(b, "truediv", [result, logarithm(b, base)])


@implements("math.hypot")
def hypot(b: Builder, *coordinates: Any) -> Number:
    values = [to_float(b, _number(x)).value for x in coordinates]
    squares = [arithmetic.ufunc(b, "multiply", x, x) for x in values]
    add = functools.partial(arithmetic.ufunc, b, "add")
    total = functools.reduce(add, squares, arithmetic.zero(b, FLOAT64))
    are_zero = functools.reduce(Term.__and__, (x.term.equals(0) for x in values), TRUE)
    b.check(is_finite(total.term) & ((total.term > 1e-290) | are_zero), "a square is out of range")
    return Number(root_of(b, total), PYTHON)


def _reduce(b: Builder, combine: Any, items: sequences.Items, first: Any, start: Term) -> Any:
    if items.is_written_out:
        rest = [items.at(whole(at)) for at in range(start.value, items.length.value)]
        return functools.reduce(combine, rest, first)

    def one_pass(counter: Term, carried: tuple[Any, ...]) -> tuple[tuple[Any, ...], Term]:
        return (combine(carried[0], items.at(plus(counter, start))),), TRUE

    return joins.loop(b, minus(items.length, start), (first,), one_pass)[0]


@implements("builtins.sum")
def total(b: Builder, iterable: Any, /, start: Any = None) -> Any:
    def add(x: Any, y: Any) -> Any:
        return operators.operate(b, "add", [x, y])

    start = python_number(b, ZERO) if start is None else start
    return _reduce(b, add, sequences.items_of(b, iterable), start, ZERO)


@implements("math.prod")
def product(b: Builder, iterable: Any, /) -> Any:
    def multiply(x: Any, y: Any) -> Any:
        return operators.operate(b, "mul", [x, y])

    return _reduce(b, multiply, sequences.items_of(b, iterable), python_number(b, ONE), ZERO)


@implements("math.fsum")
def exact_total(b: Builder, iterable: Any, /) -> Number:
    """What each sum loses to rounding is added up beside it, and has no derivative."""
    items = sequences.items_of(b, iterable)

    def add(position: Term, carried: list[Value]) -> tuple[list[Value], Term]:
        (before, lost), item = carried, convert(b, _number(items.at(position)).value, FLOAT64)
        after = arithmetic.ufunc(b, "add", before, item)
        taken = after.term - before.term
        error = (before.term - (after.term - taken)) + (item.term - taken)
        return [after, b.plain(lost.term + error)], TRUE

    rough, lost = b.serial(items.length, [arithmetic.zero(b, FLOAT64)] * 2, add)
    b.check(abs(lost.term) <= _MOST_LOST * abs(rough.term), "a sum cancels, or is not finite")
    return Number(arithmetic.ufunc(b, "add", rough, b.plain(lost.term)), PYTHON)


def _extreme(beats: str, b: Builder, *values: Any) -> Any:
    """The first of the best, as in Python."""

    def better(best: Any, other: Any) -> Number:
        wins = operators.truth(b, operators.operate(b, beats, [_number(other), _number(best)]))
        return arithmetic.either(b, wins, other, best)

    items = sequences.items_of(b, values[0] if len(values) == 1 else values)
    if items.length is ZERO:
        raise Declined("`max` or `min` is given nothing")
    b.check(items.length > 0, "`max` or `min` is given nothing")
    return _reduce(b, better, items, items.at(ZERO), ONE)


def _truth_of_items(is_all: bool, b: Builder, iterable: Any, /) -> Number:
    def combine(found: Number, item: Any) -> Number:
        truth = operators.truth(b, item)
        return python_number(b, found.term & truth if is_all else found.term | truth)

    start = python_number(b, TRUE if is_all else FALSE)
    return _number(_reduce(b, combine, sequences.items_of(b, iterable), start, ZERO))


IMPLEMENTATIONS["builtins.all"] = functools.partial(_truth_of_items, True)
IMPLEMENTATIONS["builtins.any"] = functools.partial(_truth_of_items, False)
IMPLEMENTATIONS["builtins.max"] = functools.partial(_extreme, "gt")
IMPLEMENTATIONS["builtins.min"] = functools.partial(_extreme, "lt")


@implements("builtins.isinstance")
def is_instance(b: Builder, value: Any, classes: Any, /) -> Any:
    """Only as composites ask it, to tell a sequence or a float from other values."""
    if classes is float and isinstance(value, Number):
        is_float = value.form.differs(BOXED) & ~value.is_integer
        return python_number(b, is_float if value.dtype == FLOAT64 else FALSE)
    options = classes.__args__ if isinstance(classes, UnionType) else [classes]
    cls = list if isinstance(value, Display) else tuple if isinstance(value, tuple) else None
    cls = value.kind.cls if isinstance(value, Outer) and value.kind.cls in (list, tuple) else cls
    known = {list, tuple, range, str, dict, *([float] if cls else [])}
    if not (cls or isinstance(value, Numeric)) or not set(options) <= known:
        raise Declined("`isinstance` has no loop kernel for these arguments")
    return from_python(b, cls in options)


@implements("builtins.type")
def class_of(b: Builder, value: Any, /) -> type:
    if not isinstance(value, Array):
        raise Declined("`type` has a loop kernel only for arrays")
    return np.ndarray


def _of_text(method: str, b: Builder, text: Any, *others: Any) -> Any:
    if not all(type(one) is str for one in (text, *others)):
        raise Declined("a text is not known before the loop runs")
    return from_python(b, getattr(text, method)(*others))


for _name in ("startswith", "endswith", "lower", "upper", "index", "count"):
    IMPLEMENTATIONS[f"str.{_name}"] = functools.partial(_of_text, _name)


@implements("errstate")
def errstate(b: Builder, **actions: Any) -> Any:
    if not all(action in ("ignore", "warn") for action in actions.values()):
        raise Declined("np.errstate asks for floating-point errors")
    return np.errstate
