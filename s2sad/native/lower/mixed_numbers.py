"""Numbers that are an integer on some paths and a float on others, as a sum that starts at 0 is.

Such a number is held as a float, beside a flag that says when it is really an integer. Checks see
to it that the float is then exact, and that no array gets its dtype from it.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from s2sad.native.lower.values import BOXED, PYTHON, Number, Numeric, flattened
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.integers import FALSE, INT, TRUE, ZERO, whole
from s2sad.native.scalar.terms import BOOL, DType, Term, cast, select

INTEGER_TAG = 4  # added to a number's form where the two are kept as one integer

_INEXACT = "a variable that may hold a float holds a large integer"
_DECIDES_DTYPE = "a variable that may hold a float holds an integer, which decides a dtype"


def tag_of(number: Number) -> Term:
    if number.is_integer is FALSE:
        return number.form
    return number.form | select(number.is_integer, whole(INTEGER_TAG), ZERO)


def number_of(held: Any, tag: int, dtype: DType) -> Any:
    """The value that a kernel's number and its tag stand for."""
    if tag & INTEGER_TAG:
        held, tag, dtype = int(held), tag - INTEGER_TAG, INT
    if tag == PYTHON.value:
        return bool(held) if dtype == BOOL else held
    return np.array(held, dtype) if tag == BOXED.value else dtype.type(held)


def are_integers(operands: Sequence[Numeric]) -> Term:
    """Would Python see only integers, though some of the operands are held as floats?"""
    flags = [getattr(x, "is_integer", FALSE) for x in operands if x.dtype.kind == "f"]
    return functools.reduce(operator.and_, flags) if flags else FALSE


def require_exact(b: Builder, is_integer: Term, term: Term, holder: DType) -> None:
    if is_integer is not FALSE:
        limit = 2 ** np.finfo(holder).nmant
        b.check(~is_integer | ((term < limit) & (term > -limit)), _INEXACT)


def flag_in(b: Builder, number: Number, holder: DType) -> Term:
    """The flag that a number has once it is converted to the dtype that holds it."""
    if number.dtype.kind == "f" or holder.kind != "f":
        return number.is_integer
    require_exact(b, TRUE, cast(number.term, INT), holder)
    return TRUE


def forbid(b: Builder, is_integer: Term) -> None:
    b.check(~is_integer, _DECIDES_DTYPE)


def require_a_float(b: Builder, values: Iterable[Any]) -> None:
    """Before an array is made of these values, in the dtype that they are held in."""
    forbid(b, are_integers([x for x in flattened(values) if isinstance(x, Numeric)]))
