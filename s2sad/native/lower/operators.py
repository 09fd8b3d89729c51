"""Python's operators, truth tests and in-place updates, on any value of a region."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from types import ModuleType, UnionType
from typing import Any

import numpy as np

from s2sad.analysis.numerics import is_in_place, pure_name
from s2sad.native.lower import arithmetic, arrays, dicts, lists, memory_order, objects, sequences
from s2sad.native.lower.contraction import matmul
from s2sad.native.lower.values import (
    BOXED,
    PYTHON,
    Array,
    Computed,
    Display,
    Maybe,
    Members,
    Number,
    Numeric,
    OneOf,
    View,
    code_of,
    is_option,
    literal,
    present,
    python_number,
)
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value, Write
from s2sad.native.scalar.integers import FALSE, ONE, TRUE, ZERO, same
from s2sad.native.scalar.terms import BOOL, Term, cast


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


def are_one(b: Builder, first: Any, second: Any) -> Term:
    """`first is second`."""
    if first is None or second is None:
        return is_none(b, second if first is None else first)
    both = present(b, first), present(b, second)
    if all(isinstance(x, type | ModuleType) for x in both):
        return TRUE if first is second else FALSE
    if all(isinstance(x, objects.Object) for x in both):
        return objects.are_one(b, *both)
    options = [one for x in both for one in (x.options if isinstance(x, OneOf) else [x])]
    if not all(is_option(one) and not isinstance(one, str) for one in options):
        raise Declined("it compares identities")
    return same(*(code_of(b, x) for x in both))


def operate(b: Builder, name: str, operands: Sequence[Any]) -> Any:
    if name in ("is_", "is_not"):
        found = are_one(b, *operands)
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
        case "eq" | "ne", _ if all(isinstance(x, OneOf) or is_option(x) for x in operands):
            are_equal = same(*(code_of(b, x) for x in operands))
            return python_number(b, are_equal if name == "eq" else ~are_equal)
        case "eq" | "ne", [None, None] | [np.dtype(), np.dtype() | type()]:
            return python_number(b, TRUE if getattr(operator, name)(*operands) else FALSE)
        case "eq" | "ne", (
            [Number() | None, str()] | [str() | None, Number()] | [Number() | str(), None]
        ):
            return python_number(b, FALSE if name == "eq" else TRUE)
        case "eq" | "ne", [tuple(first), tuple(second)]:
            if not all(isinstance(x, Number) and x.dtype.kind != "f" for x in first + second):
                raise Declined("it compares tuples of more than integers")  # a NaN equals itself
            pairs = (truth(b, operate(b, "eq", pair)) for pair in zip(first, second, strict=False))
            are_equal = (
                functools.reduce(operator.and_, pairs, TRUE) if len(first) == len(second) else FALSE
            )
            return python_number(b, are_equal if name == "eq" else ~are_equal)
        case "lt" | "le" | "gt" | "ge", [tuple(first), tuple(second)] if len(first) == len(second):
            return _in_order(b, name, first, second)
        case "or_", [type() | UnionType() as first, type() as second]:
            return first | second
        case "add", [tuple(first), tuple(second)]:
            return first + second
        case "mul", [tuple(items), Number() as count]:
            return items * literal(count)
        case "add", [Display(first), Display(second)]:
            return lists.new_list(b, first + second)
        case "add", _ if all(type(x) in (Display, lists.GrowingList) for x in operands):
            both = lists.GrowingList.new(b, b.site())
            for part in operands:
                sequences.extend(b, both, sequences.items_of(b, part))
            return both
        case "mul", [Display() as items, Number(form=form) as count] if form is PYTHON:
            return lists.repeated(b, items, count)
    raise Declined("an operator meets something other than numbers and arrays")


def _in_order(b: Builder, name: str, first: tuple[Any, ...], second: tuple[Any, ...]) -> Any:
    """The first items that differ decide. Python takes over where those are more than numbers."""
    found, is_open = FALSE, TRUE
    for ours, theirs in zip(first, second, strict=True):
        if not (isinstance(ours, Number) and isinstance(theirs, Number)):
            b.check(~is_open, "two tuples are alike in their leading numbers")
            break
        b.check(ours.term.equals(ours.term), "a tuple that is compared holds NaN")
        differ = truth(b, operate(b, "ne", [ours, theirs]))
        found = found | (is_open & differ & truth(b, operate(b, name, [ours, theirs])))
        is_open = is_open & ~differ
    return python_number(b, found | is_open if name in ("le", "ge") else found)


def _contains(b: Builder, item: Any, container: Any) -> Term:
    if dicts.is_dict(container):
        return dicts.contains(b, container, item)

    def is_equal(part: Any) -> Term:
        if isinstance(item, Number):  # Python takes one NaN to be in a list that has that object
            b.check(item.term.equals(item.term), "`in` looks for NaN")
        is_single = any(getattr(x, "dtype", None) == np.dtype("f") for x in (item, part))
        if is_single and isinstance(container, Members):
            raise Declined("a set tells single precision from double")
        return truth(b, operate(b, "eq", [item, part]))

    parts = container.items if isinstance(container, Members) else sequences.written_out(container)
    if parts is not None:
        return functools.reduce(operator.or_, map(is_equal, parts), FALSE)
    if len(getattr(container, "shape", ())) > 1 or not isinstance(item, Number):
        raise Declined("`in` searches a matrix, or for more than a number")
    items = sequences.items_of(b, container)

    def look(position: Term, found: list[Value]) -> tuple[list[Value], Term]:
        return [b.plain(is_equal(items.at(position)))], ~found[0].term

    return b.serial(items.length, [b.plain(FALSE)], look)[0].term


def update(b: Builder, name: str, target: Any, operand: Any) -> Any:
    """`target += operand` and the like."""
    if isinstance(target, Number):
        b.check(target.form.differs(BOXED), "an array of rank 0 is changed in place")
        return operate(b, name, [target, operand])
    if name == "add" and type(target) in (Display, lists.GrowingList, lists.Queue):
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
