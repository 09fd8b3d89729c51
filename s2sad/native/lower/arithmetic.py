"""Operations on single numbers. Where Python would raise or outgrow 64 bits, a check fails."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad.native.lower import mixed_numbers
from s2sad.native.lower.values import PYTHON, SCALAR, Number, Numeric, Range, supported
from s2sad.native.scalar import integers
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value
from s2sad.native.scalar.integers import FALSE, INT, LARGEST, ONE, ZERO, fits, minus, steps_within
from s2sad.native.scalar.real_formulas import is_finite
from s2sad.native.scalar.symbols import Symbol, SymbolicNamespace, apply, as_symbol
from s2sad.native.scalar.terms import (
    BOOL,
    FLOAT64,
    DType,
    Term,
    call,
    cast,
    constant,
    select,
    unknown_parts,
)
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Elementwise

_xp = SymbolicNamespace()
_EXACT = {"numpy.add": "sum", "numpy.subtract": "difference", "numpy.multiply": "product"}
_DIVISIONS = ("numpy.divide", "numpy.floor_divide", "numpy.remainder")
_SAME_FOR_BOOLEANS = ("and_", "or_", "xor", "eq", "ne", "lt", "le", "gt", "ge")
_OVERFLOW = "an integer outgrows 64 bits"


@functools.cache
def rule_named(name: str, arity: int) -> Elementwise:
    rule = registry.rule_for(name, range(arity), {})
    if not isinstance(rule, Elementwise):
        raise Declined(f"`{name}` has no loop kernel")
    return rule


def compute(b: Builder, rule: Elementwise, operands: Sequence[Number]) -> Value:
    """One element of NumPy's function."""
    symbols = [Symbol((x.term,), x.form is PYTHON) for x in operands]
    if rule.name in _ON_INTEGERS and all(x.dtype.kind in "iub" for x in operands):
        dtype = result_dtype(rule, operands)
        terms = [cast(x.term, INT) for x in operands]
        return b.plain(cast(_ON_INTEGERS[rule.name](b, *terms), dtype))
    out = _applied(rule.name, symbols)
    _require_unchecked(out.parts[0], operands)

    def partial(position: int) -> Term:
        given = [literal_or(x) for x in symbols]
        try:
            (found,) = as_symbol(rule.partial(position, _xp, out, given)).parts
        except (TypeError, AttributeError, ArithmeticError, ValueError) as error:
            raise Declined(f"`{rule.name}` has no derivative in a kernel") from error
        _require_unchecked(found, operands)
        return found

    varying = {i: operands[i].value for i in rule.partials if operands[i].dtype.kind == "f"}
    return b.let(rule, out.parts[0], varying, partial, rule.selects, rule.singular)


def _applied(name: str, symbols: Sequence[Symbol]) -> Symbol:
    try:
        out = apply(name, *symbols)
    except (TypeError, ArithmeticError, ValueError) as error:
        raise Declined(f"`{name}`: {error}") from error
    supported(out.dtype)
    return out


def _require_unchecked(term: Term, operands: Sequence[Number]) -> None:
    parts = unknown_parts(term, {x.term for x in operands}.__contains__)
    if any(part.op == "checked" for part in parts):
        raise Declined("a function has a kernel only for some values")


def literal_or(symbol: Symbol) -> Any:
    """Rules branch on literals, such as an exponent."""
    term, *imaginary = symbol.parts
    return term.value if symbol.weak and term.op == "constant" and not imaginary else symbol


def result_dtype(rule: Elementwise, operands: Sequence[Number]) -> DType:
    is_whole = all(x.dtype.kind in "iub" for x in operands)
    if rule.name in _ON_INTEGERS and is_whole:
        if all(x.dtype == BOOL for x in operands):
            raise Declined(f"`{rule.name}` of booleans has no loop kernel")
        return common_dtype(operands)
    return _applied(rule.name, [Symbol((x.term,), x.form is PYTHON) for x in operands]).dtype


def common_dtype(operands: Sequence[Any]) -> DType:
    given = [
        x.dtype.type(0).item() if getattr(x, "form", None) is PYTHON else x.dtype for x in operands
    ]
    return supported(np.result_type(*given))


def settle_promotion(b: Builder, operands: Sequence[Any]) -> None:
    """Beside a narrow dtype it matters whether a number is Python's, which may vary by path."""
    narrow = [x.dtype for x in operands if x.dtype.itemsize < 8 and x.dtype != BOOL]
    for x in operands:
        is_unsure = isinstance(x, Number) and x.form.op != "constant" and x.dtype.itemsize == 8
        if is_unsure and any(dtype.kind == "f" or x.dtype.kind != "f" for dtype in narrow):
            b.check(x.form.differs(PYTHON), "a number is sometimes Python's and sometimes NumPy's")


def ufunc(b: Builder, name: str, *operands: Value) -> Value:
    """NumPy's function of this name, for use inside other operations."""
    return compute(b, rule_named(f"numpy.{name}", len(operands)), [Number(x) for x in operands])


def convert(b: Builder, value: Value, dtype: DType) -> Value:
    """As `astype` does, where that is defined."""
    term = value.term
    if term.dtype == dtype:
        return value
    if dtype.kind in "iu" and not np.can_cast(term.dtype, dtype):
        limits = np.iinfo(dtype)
        if term.dtype.kind == "f":
            wide = cast(term, FLOAT64)
            holds = (wide > limits.min - 1.0) & (wide < limits.max + 1.0)
            b.check(holds, "a float fits no integer")
        else:
            wide = cast(term, INT)
            b.check((wide >= limits.min) & (wide <= limits.max), f"an integer does not fit {dtype}")
        if term.op == "constant" and not limits.min <= term.value <= limits.max:
            return b.plain(constant(0, dtype))
    return b.let("cast", cast(term, dtype), {0: value}, lambda _: constant(1, dtype))


def choose(b: Builder, condition: Term, chosen: Value, otherwise: Value) -> Value:
    return ufunc(b, "where", b.plain(condition), chosen, otherwise)


def operate(b: Builder, name: str, rule: Elementwise, operands: Sequence[Number]) -> Number:
    """A Python operator, which gives a Python number if its operands are."""
    form = result_form(operands)
    if all(x.dtype == BOOL for x in operands) and name not in _SAME_FOR_BOOLEANS:
        if form is PYTHON:
            operands = [Number(convert(b, x.value, INT), PYTHON) for x in operands]
        else:
            b.check(form.differs(PYTHON), "Python does arithmetic on booleans as integers")
    settle_promotion(b, operands)
    result = compute(b, rule, operands)
    is_numpy = form.differs(PYTHON)
    if rule.name in _DIVISIONS:
        b.check(operands[1].term.differs(0) | is_numpy, "division by zero")
    elif rule.name == "numpy.power" and result.term.dtype.kind == "f":
        b.check(is_finite(result.term) | is_numpy, "a power is not a finite real number")
    if result.term.dtype == INT:
        terms = [cast(x.term, INT) for x in operands]
        if rule.name in _EXACT:
            b.check(fits(_EXACT[rule.name], *terms), _OVERFLOW)
        elif rule.name in ("numpy.negative", "numpy.absolute"):
            b.check(terms[0] >= -LARGEST, _OVERFLOW)
    elif result.term.dtype.kind in "iu":
        b.check(is_numpy, "a variable that may hold a narrow integer holds one of Python's")
    return Number(result, form, is_integer_result(b, rule, operands, result.term))


def is_integer_result(
    b: Builder, rule: Elementwise, operands: Sequence[Numeric], result: Term | None
) -> Term:
    """The flag of a result that is held as a float. That of an array, given as None, is false."""
    is_integer = mixed_numbers.are_integers(operands)
    if is_integer is FALSE or not _keeps_integers(rule):
        return FALSE
    is_narrow = any(x.dtype.kind in "iu" and x.dtype != INT for x in operands)
    if result is None or is_narrow or result.dtype.kind != "f":
        mixed_numbers.forbid(b, is_integer)
        return FALSE
    mixed_numbers.require_exact(b, is_integer, result, result.dtype)
    if rule.name == "numpy.power":
        assert isinstance(operands[1], Number)
        b.check(~is_integer | (operands[1].term >= 0), "an integer has a negative power")
    return is_integer


@functools.cache
def _keeps_integers(rule: Elementwise) -> bool:
    try:
        return result_dtype(rule, [Number(Value(ONE))] * rule.arity).kind in "iu"
    except Declined:
        return True


def held_as(b: Builder, number: Number, dtype: DType) -> Number:
    """A number as a variable of this dtype holds it."""
    is_integer = mixed_numbers.flag_in(b, number, dtype)
    return Number(convert(b, number.value, dtype), number.form, is_integer)


def either(b: Builder, condition: Term, chosen: Number, otherwise: Number) -> Number:
    """`chosen if condition else otherwise`."""
    if (chosen.dtype == BOOL) != (otherwise.dtype == BOOL):
        raise Declined("it picks between a boolean and a number")
    x, y = (held_as(b, number, common_dtype([chosen, otherwise])) for number in (chosen, otherwise))
    flags = select(condition, x.form, y.form), select(condition, x.is_integer, y.is_integer)
    return Number(choose(b, condition, x.value, y.value), *flags)


def result_form(operands: Sequence[Number]) -> Term:
    forms = list(dict.fromkeys(x.form for x in operands if x.form is not PYTHON))
    if any(form.op == "constant" for form in forms):
        return SCALAR
    if len(forms) == 1 and forms[0].op == "&":  # it is a result's already
        return forms[0]
    return functools.reduce(Term.__or__, forms) & SCALAR if forms else PYTHON


def from_math(b: Builder, rule: Elementwise, operands: Sequence[Number]) -> Number:
    """A function of `math`, which raises wherever its result would not be finite."""
    result = compute(b, rule, [Number(convert(b, x.value, FLOAT64), PYTHON) for x in operands])
    if result.term.dtype.kind == "f":
        b.check(is_finite(result.term), "a `math` function is out of its domain or range")
    return Number(result, PYTHON)


def _floor_divide(b: Builder, x: Term, y: Term) -> Term:
    b.check(y.differs(0), "division by zero")
    b.check(y.differs(-1) | (x >= -LARGEST), _OVERFLOW)
    return integers.quotient(x, y)


def _remainder(b: Builder, x: Term, y: Term) -> Term:
    _floor_divide(b, x, y)
    return integers.modulo(x, y)


def _power(b: Builder, x: Term, y: Term) -> Term:
    if y.is_constant(2):
        b.check(fits("product", x, x), _OVERFLOW)
        return x * x
    b.check(y >= 0, "an integer has a negative power")
    b.check(abs(call("pow", cast(x, FLOAT64), cast(y, FLOAT64))) < 2.0**62, _OVERFLOW)
    return call("power", x, y)


def _left_shift(b: Builder, x: Term, y: Term) -> Term:
    factor = _power(b, integers.whole(2), y)
    b.check(fits("product", x, factor), _OVERFLOW)
    return x * factor


def _right_shift(b: Builder, x: Term, y: Term) -> Term:
    return integers.quotient(x, _power(b, integers.whole(2), y))


_ON_INTEGERS = {
    "numpy.floor_divide": _floor_divide,
    "numpy.remainder": _remainder,
    "numpy.power": _power,
    "numpy.left_shift": _left_shift,
    "numpy.right_shift": _right_shift,
}


def as_index(value: Any) -> Term:
    """An integer that Python accepts as a position or a size."""
    if not isinstance(value, Number) or value.dtype.kind not in "iu":
        raise Declined("a position or a size is not an integer")
    return cast(value.term, INT)


def make_range(b: Builder, first: Any, second: Any = None, third: Any = None, /) -> Range:
    start, stop = (ZERO, as_index(first)) if second is None else map(as_index, (first, second))
    step = ONE if third is None else as_index(third)
    distance = minus(stop, start)
    b.check(step.differs(0), "a range has a step of zero")
    is_short = (distance > -(2**62)) & (distance < 2**62)
    b.check(fits("difference", stop, start) & is_short, _OVERFLOW)
    return Range(start, step, steps_within(distance, step))


def zero(b: Builder, dtype: DType) -> Value:
    return b.plain(cast(ZERO, dtype))
