"""Python's operators, truth tests and in-place updates, on any value of a region."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad.analysis.numerics import is_in_place, pure_name
from s2sad.native.lower import arithmetic, arrays, lists, memory_order, sequences
from s2sad.native.lower.contraction import matmul
from s2sad.native.lower.values import (
    BOXED,
    PYTHON,
    UNBOUND,
    Array,
    Computed,
    Display,
    Maybe,
    Number,
    Numeric,
    View,
    literal,
    python_number,
)
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Write
from s2sad.native.scalar.integers import FALSE, ONE, TRUE, ZERO
from s2sad.native.scalar.terms import BOOL, Term, cast


def present(b: Builder, value: Any) -> Any:
    """The value of a variable that is about to be used."""
    if value is UNBOUND:
        raise Declined("a variable is read before it is assigned")
    if isinstance(value, Maybe):
        b.check(value.is_present, "a variable has no value yet")
        return present(b, value.value)
    return value


def truth(b: Builder, value: Any) -> Term:
    if isinstance(value, Number):
        return cast(value.term, BOOL)
    if isinstance(value, View | Computed):
        for size in value.shape:
            arrays.equal_size(b, size, ONE)
        return cast(arrays.read(b, value, (ZERO,) * len(value.shape)).term, BOOL)
    if value is None or isinstance(value, str):
        return TRUE if value else FALSE
    return sequences.length_of(b, value) > 0


def is_none(b: Builder, value: Any) -> Term:
    if isinstance(value, Maybe) and value.absent is None:
        return ~value.is_present
    if isinstance(value, Maybe):
        b.check(value.is_present, "a variable has no value yet")
        return is_none(b, value.value)
    return TRUE if present(b, value) is None else FALSE


def operate(b: Builder, name: str, operands: Sequence[Any]) -> Any:
    if name in ("is_", "is_not"):
        if not any(x is None for x in operands):
            raise Declined("it compares identities")
        found = is_none(b, operands[operands[0] is None])
        return python_number(b, found if name == "is_" else ~found)
    first, *rest = operands = [present(b, x) for x in operands]
    if name == "not_":
        return python_number(b, ~truth(b, first))
    if name in ("in", "not in"):
        found = _contains(b, first, *rest)
        return python_number(b, found if name == "in" else ~found)
    if is_in_place(name):
        return update(b, pure_name(name), first, *rest)
    if any(isinstance(x, View | Computed) for x in operands):
        given = [sequences.as_numeric(b, x) for x in operands]
        if name == "matmul":
            return matmul(b, *given)
        rule = arithmetic.rule_named(f"operator.{name}", len(given))
        return memory_order.following(rule.name, given, arrays.elementwise(b, rule, given), True)
    if all(isinstance(x, Number) for x in operands):
        rule = arithmetic.rule_named(f"operator.{name}", len(operands))
        return arithmetic.operate(b, name, rule, operands)
    return _on_others(b, name, operands)


def _on_others(b: Builder, name: str, operands: Sequence[Any]) -> Any:
    match name, operands:
        case "eq" | "ne", [str(first), str(second)]:
            return python_number(b, TRUE if getattr(operator, name)(first, second) else FALSE)
        case "add", [tuple(first), tuple(second)]:
            return first + second
        case "mul", [tuple(items), Number() as count]:
            return items * literal(count)
        case "add", [Display(first), Display(second)]:
            return lists.new_list(b, first + second)
        case "mul", [Display() as items, Number(form=form) as count] if form is PYTHON:
            return lists.repeated(b, items, count)
    raise Declined("an operator meets something other than numbers and arrays")


def _contains(b: Builder, item: Any, container: Any) -> Term:
    if (parts := sequences.written_out(container)) is None:
        raise Declined("`in` searches a container whose length varies")
    tests = (truth(b, operate(b, "eq", [item, part])) for part in parts)
    return functools.reduce(operator.or_, tests, FALSE)


def update(b: Builder, name: str, target: Any, operand: Any) -> Any:
    """`target += operand` and the like."""
    if isinstance(target, Number):
        b.check(target.form.differs(BOXED), "an array of rank 0 is changed in place")
        return operate(b, name, [target, operand])
    if name == "add" and isinstance(target, Display | lists.GrowingList):
        if isinstance(operand, View | Computed):
            raise Declined("an array is added to a list")
        sequences.extend(b, target, sequences.items_of(b, operand))
        return target
    if not isinstance(target, View | Computed):
        raise Declined("an in-place operator meets something other than a number or an array")
    view, source = arrays.writable(b, target), sequences.as_numeric(b, operand)
    if name == "add" and view.dtype.kind == "f" and source.dtype == view.dtype:
        arrays.assign(b, view, source, Write.ADD)
    else:
        write_result(b, view, operate(b, name, [view, source]))
    return target


def write_result(b: Builder, out: Array, result: Numeric) -> None:
    """Put a function's result where `out=` says."""
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise Declined(f"NumPy will not store {result.dtype} in {out.dtype}")
    arrays.assign(b, arrays.writable(b, out), result)
