"""Terms for sizes and positions. They are folded, so that equal ones are mostly the same term."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from s2sad.native.scalar.terms import (
    BOOL,
    COMPARISONS,
    OPERATORS,
    Term,
    call,
    constant,
    select,
    unknown_parts,
)

INT = np.dtype(np.int64)
LARGEST = 2**63 - 1
TRUE, FALSE = constant(True, BOOL), constant(False, BOOL)


@functools.lru_cache(1024)
def whole(number: int) -> Term:
    return constant(number, INT)


ZERO, ONE = whole(0), whole(1)


def known(term: Term) -> int | None:
    return int(term.value) if term.op == "constant" else None


def plus(x: Term, y: Term) -> Term:
    if x.op == "constant":
        x, y = y, x
    if y is ZERO:
        return x
    if y.op == "constant" and x.op == "+" and x.args[1].op == "constant":
        return plus(x.args[0], x.args[1] + y)
    return x + y


def minus(x: Term, y: Term) -> Term:
    if x is y:
        return ZERO
    return plus(x, -y) if y.op == "constant" else x - y


def times(x: Term, y: Term) -> Term:
    return ZERO if x is ZERO or y is ZERO else x * y


def product(factors: Iterable[Term]) -> Term:
    return functools.reduce(times, factors, ONE)


def larger(x: Term, y: Term) -> Term:
    return select(x < y, y, x)


def smaller(x: Term, y: Term) -> Term:
    return select(y < x, y, x)


def same(x: Term, y: Term) -> Term:
    return TRUE if x is y else x.equals(y)


def quotient(x: Term, y: Term) -> Term:
    """Python's `//`, and zero where that would raise or overflow."""
    if y is ONE:
        return x
    if x.op == y.op == "constant" and y.value and x.value >= -LARGEST:
        return whole(x.value // y.value)
    return call("quotient", x, y)


def modulo(x: Term, y: Term) -> Term:
    return minus(x, times(quotient(x, y), y))


def fits(operation: str, x: Term, y: Term) -> Term:
    """Is the exact "sum", "difference" or "product" a 64-bit integer?"""
    if x.op == y.op == "constant":
        exact = {"sum": x.value + y.value, "difference": x.value - y.value}
        return TRUE if abs(exact.get(operation, x.value * y.value)) <= LARGEST else FALSE
    return call(f"{operation}fits", x, y).differs(0)


def steps_within(distance: Term, step: Term) -> Term:
    """The length of `range(0, distance, step)`."""
    return larger(-quotient(-distance, step), ZERO)


def substituted(term: Term, leaf: Term, value: Term) -> Term:
    """The term with a value for a leaf, as far as sums and products lead to it."""
    combine: dict[str, Callable[..., Term]] = {
        "+": plus,
        "-": minus,
        "*": times,
        "negate": Term.__neg__,
    }
    if term is leaf or term.op not in combine:
        return value if term is leaf else term
    parts = tuple(substituted(arg, leaf, value) for arg in term.args)
    return term if parts == term.args else combine[term.op](*parts)


_IN_PYTHON: dict[str, Callable[..., Any]] = {
    **OPERATORS,
    **COMPARISONS,
    "negate": operator.neg,
    "invert": lambda x: not x if isinstance(x, bool) else ~x,
    "select": lambda test, chosen, otherwise: chosen if test else otherwise,
    "smooth": lambda n: n > 0 and 30**64 % n == 0,  # as in fourier.h
    "quotient": lambda x, y: y and x // y,
}


def evaluated(term: Term, leaves: Mapping[Term, int]) -> int | None:
    """None if it depends on more than these leaves."""
    values: dict[Term, Any] = dict(leaves)
    for part in unknown_parts(term, values.__contains__):
        if part.op == "constant":
            values[part] = part.value
        elif part.op in _IN_PYTHON and part.dtype.kind != "f":
            values[part] = _IN_PYTHON[part.op](*[values[arg] for arg in part.args])
        else:
            return None
    return int(values[term])
