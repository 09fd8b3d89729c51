"""What a variable holds while a region is lowered.

Besides these there are tuples and slices of values, and fixed objects such as None or a function,
which stand for themselves.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Block, Value
from s2sad.native.scalar.integers import FALSE, INT, LARGEST, ONE, known, times, whole
from s2sad.native.scalar.plan import Site
from s2sad.native.scalar.terms import BOOL, FLOAT64, DType, Term, constant

Shape = tuple[Term, ...]
Index = tuple[Term, ...]

DTYPES = frozenset(np.dtype(code) for code in "?bhiqBHIfd")
PYTHON_DTYPES = {bool: BOOL, int: INT, float: FLOAT64}
# The forms of a number: Python's, a NumPy scalar, or an array of rank 0. NumPy's two are odd.
PYTHON, SCALAR, BOXED = whole(0), whole(1), whole(3)
FORMS = {"python": PYTHON, "scalar": SCALAR, "boxed": BOXED}


@dataclass(frozen=True, eq=False)
class Number:
    value: Value
    form: Term = SCALAR  # which may depend on the path taken
    is_integer: Term = FALSE  # though it is held as a float: see mixed_numbers.py

    @property
    def term(self) -> Term:
        return self.value.term

    @property
    def dtype(self) -> DType:
        return self.value.term.dtype

    @property
    def shape(self) -> Shape:
        return ()


@dataclass(frozen=True, eq=False)
class View:
    """An array in memory. Its offset and strides count elements."""

    dtype: DType
    shape: Shape
    buffer: Term
    offset: Term
    strides: tuple[Term, ...]
    is_writable: bool = True
    may_be_reordered: bool = False  # NumPy's array may not be in C order


@dataclass(frozen=True, eq=False)
class Computed:
    """An array that is not in memory: each element is computed by the loop that reads it."""

    dtype: DType
    shape: Shape
    element: Callable[[Index], Value]
    site: Site  # a note here in the plan puts it in memory
    cost: int = 0  # how many operations an element takes
    may_be_reordered: bool = False


Array = View | Computed
Numeric = Number | View | Computed


@dataclass(frozen=True, eq=False)
class Complex:
    """A complex number or array. Its parts are alike, and each is kept apart from the other."""

    real: Numeric
    imag: Numeric


@dataclass(frozen=True)
class Range:
    start: Term
    step: Term
    length: Term


@dataclass(eq=False)
class Display:
    """A list whose items are known one by one. Only the block that made it may change it."""

    items: tuple[Any, ...]
    site: Site
    home: Block


class _Unbound:
    """What a variable holds before it is assigned."""


UNBOUND = _Unbound()


@dataclass(frozen=True, eq=False)
class Maybe:
    """`value` on some paths, and on the others `absent`, which is None or `UNBOUND`."""

    value: Any
    is_present: Term
    absent: Any


def from_python(b: Builder, value: Any) -> Any:
    if type(value) is tuple:
        return tuple(from_python(b, item) for item in value)
    if type(value) is complex:
        return Complex(*from_python(b, (value.real, value.imag)))
    if type(value) is int and abs(value) > LARGEST:
        raise Declined(f"no kernel holds {value!r}")
    if type(value) in PYTHON_DTYPES:
        return Number(b.plain(constant(value, PYTHON_DTYPES[type(value)])), PYTHON)
    return value


def python_number(b: Builder, term: Term) -> Number:
    return Number(b.plain(term), PYTHON)


class NotConstant(Declined):
    """The code depends on the value of `term`, which writing a loop out may make a constant."""

    def __init__(self, reason: str, term: Term) -> None:
        super().__init__(reason)
        self.term = term


def literal(value: Any) -> Any:
    """An option, such as an axis, as the Python value that it must be known to have."""
    if isinstance(value, Number) and value.term.op == "constant":
        return value.term.value
    if isinstance(value, tuple | Display):
        return tuple(map(literal, value if isinstance(value, tuple) else value.items))
    if value is None or isinstance(value, str | bool | int | float):
        return value
    reason = "an option is not written out as a literal"
    raise NotConstant(reason, value.term) if isinstance(value, Number) else Declined(reason)


def static_shape(shape: Shape) -> tuple[int, ...] | None:
    sizes = [size for size in map(known, shape) if size is not None]
    return tuple(sizes) if len(sizes) == len(shape) else None


def dense_strides(shape: Shape) -> tuple[Term, ...]:
    strides = [ONE]
    for size in reversed(shape[1:]):
        strides.insert(0, times(strides[0], size))
    return tuple(strides[: len(shape)])


def supported(dtype: Any) -> DType:
    try:
        found: DType = np.dtype(dtype)
    except TypeError as error:
        raise Declined("the dtype is not known before the loop runs") from error
    if found not in DTYPES:
        raise Declined(f"no loop kernel holds {found}")
    return found
