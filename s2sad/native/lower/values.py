"""What a variable holds while a region is lowered.

Besides these there are tuples and slices of values, and fixed objects such as None or a function,
which stand for themselves.
"""

from __future__ import annotations

import abc
import enum
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import Any, ClassVar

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


class Role(enum.Enum):
    """What a scalar is to the value that it is a part of."""

    NUMBER = "its value, which a loop can be expected to change"
    BUFFER = "the memory that it uses"
    FACT = "a size, a position or a flag, which is often the same throughout"


class Unalike(Declined):
    """Two values have no layout in common."""


class Reference(abc.ABC):
    """A value that a few integers stand for. Those of one `sort` can take each other's place."""

    is_own: ClassVar[bool] = False  # it is a list or an object in the kernel's memory

    @property
    @abc.abstractmethod
    def sort(self) -> Hashable: ...

    @property
    @abc.abstractmethod
    def terms(self) -> list[Term]: ...

    @classmethod
    @abc.abstractmethod
    def roles(cls, b: Builder, sort: Any) -> list[Role]: ...

    @classmethod
    @abc.abstractmethod
    def rebuilt(cls, b: Builder, sort: Any, terms: list[Term]) -> Reference: ...

    @classmethod
    def common_sort(cls, b: Builder, first: Any, second: Any) -> Hashable:
        raise Unalike("a variable or a list holds one of several objects from outside")


@dataclass(frozen=True)
class Range(Reference):
    start: Term
    step: Term
    length: Term

    @property
    def sort(self) -> Hashable:
        return None

    @property
    def terms(self) -> list[Term]:
        return [self.start, self.step, self.length]

    @classmethod
    def roles(cls, b: Builder, sort: None) -> list[Role]:
        return [Role.FACT] * 3

    @classmethod
    def rebuilt(cls, b: Builder, sort: None, terms: list[Term]) -> Range:
        return cls(*terms)


@dataclass(frozen=True)
class OneOf(Reference):
    """One of a few strings, members of an enumeration, or functions."""

    options: frozenset[Any]
    tag: Term

    @property
    def sort(self) -> Hashable:
        return self.options

    @property
    def terms(self) -> list[Term]:
        return [self.tag]

    @classmethod
    def roles(cls, b: Builder, sort: Hashable) -> list[Role]:
        return [Role.FACT]

    @classmethod
    def rebuilt(cls, b: Builder, sort: Any, terms: list[Term]) -> OneOf:
        return cls(sort, *terms)

    @classmethod
    def common_sort(cls, b: Builder, first: Any, second: Any) -> Hashable:
        return frozenset(first | second)


def is_option(value: Any) -> bool:
    """Is it equal to nothing but itself, or to the same text?"""
    is_member = isinstance(value, enum.Enum) and type(value).__eq__ is object.__eq__
    return is_member or type(value) in (str, FunctionType)


def code_of(b: Builder, value: Any) -> Term:
    """The integer that stands for an option or a class throughout the region."""
    if isinstance(value, OneOf):
        return value.tag
    codes: dict[Any, int] = b.once("codes", dict)
    return whole(codes.setdefault(value, len(codes)))


@dataclass(eq=False)
class Parted:
    """A mutable value whose parts are known one by one. Only the block that made it changes it."""

    items: tuple[Any, ...]
    sites: frozenset[Site]  # a note at each makes it a value in memory, which can change anywhere
    home: Block | None  # None once it has been copied, as the copy would miss a change

    def is_at_home(self, b: Builder) -> bool:
        return self.home is b.open[-1].block


class Display(Parted):
    """A list."""


@dataclass(eq=False)
class Fields(Parted):
    """An instance, or a dict with strings for keys."""

    cls: type
    names: tuple[str, ...]


def flattened(values: Iterable[Any], keeps_lists: bool = False) -> Iterator[Any]:
    """The values, with the items of each tuple and `Display` in its place."""
    for value in values:
        if isinstance(value, tuple) or (isinstance(value, Display) and not keeps_lists):
            yield from flattened(value if isinstance(value, tuple) else value.items, keeps_lists)
        else:
            yield value


@dataclass(frozen=True)
class Kept:
    """An object that an earlier call-out made, which stays with Python."""

    ticket: Term
    site: Site
    cls: type


@dataclass(frozen=True)
class Text(Kept):
    fields: tuple[Term, ...]  # the numbers in it


@dataclass(frozen=True, eq=False)
class Members:
    """A set that is written out, which only `in` can use."""

    items: tuple[Any, ...]
    site: Site


@dataclass(frozen=True, eq=False)
class Flat:
    """`array.flat`."""

    vector: View
    site: Site


class _Unbound:
    """What a variable holds before it is assigned."""


UNBOUND = _Unbound()


@dataclass(frozen=True, eq=False)
class Maybe:
    """`value` on some paths, and on the others `absent`, which is None or `UNBOUND`."""

    value: Any
    is_present: Term
    absent: Any


@dataclass(frozen=True, eq=False)
class Either:
    """A number or an array whose dtype or rank depends on the path taken: see alternatives.py."""

    options: tuple[Any, ...]
    tag: Term  # the position of the one that it is
    site: Site = None  # like any stand-in that has this, it cannot leave the kernel


def present(b: Builder, value: Any) -> Any:
    """The value of a variable that is about to be used."""
    if value is UNBOUND:
        raise Declined("a variable is read before it is assigned")
    if isinstance(value, Maybe):
        b.check(value.is_present, "a variable has no value yet")
        return present(b, value.value)
    return value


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
    """The code depends on the values of terms, which another attempt may make constants."""

    def __init__(self, reason: str, *terms: Term) -> None:
        super().__init__(reason)
        self.terms = terms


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
