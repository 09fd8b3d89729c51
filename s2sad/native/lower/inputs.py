"""What a region reads from outside, found by path, and the types that its code depends on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from s2sad.analysis import kinds
from s2sad.analysis.heap import entry
from s2sad.frontend.scope import Scope
from s2sad.native.arrays.inputs import is_in_c_order
from s2sad.native.lower.arithmetic import make_range
from s2sad.native.lower.values import (
    FORMS,
    PYTHON_DTYPES,
    Complex,
    Number,
    View,
    dense_strides,
    supported,
)
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import INT, ONE, ZERO, whole
from s2sad.native.scalar.terms import BOOL, FLOAT64, DType, Term

# A parameter's position, a `Global` or a module, and then any number of steps:
# ("item", key), ("attribute", name), ("part", name), `LENGTH`, `COUNT` or `ROWS`.
Path = tuple[Any, ...]
Type = tuple[Any, ...]
FindType = Callable[[Path, kinds.Kind], Type]
LENGTH, COUNT, ROWS = ("length", None), ("count", None), ("rows", None)

_COMPLEX = np.dtype(complex)
_FIELDS = {"c": _COMPLEX, "b": BOOL, "i": INT, "f": FLOAT64}  # the last that it may be is the usual
_MOST_WRITTEN_OUT = 8
_OTHER: Type = ("other",)


class Global(NamedTuple):
    scope: Scope | None  # None for the region's own, whose closure can differ from call to call
    path: tuple[str, ...]


class Rows(NamedTuple):
    """A list or tuple of numbers, read as one array."""

    items: Sequence[Any]


class Part(NamedTuple):
    """The real or the imaginary part of a complex number or array."""

    whole: Any
    name: str

    @property
    def value(self) -> Any:
        return getattr(self.whole, self.name)


class Count(NamedTuple):
    """A length that the code depends on."""

    length: int


@dataclass(frozen=True)
class Handle:
    """An object from outside that only Python can use, such as a generator or a logger."""

    path: Path
    cls: type


@dataclass(frozen=True)
class Outer:
    """A list, dict or instance from outside, which the region only reads."""

    path: Path
    kind: kinds.Box = field(compare=False)
    inputs: Inputs = field(compare=False)

    def item(self, key: int | str) -> Any:
        kind = entry(self.kind, key) if isinstance(key, str) else entry(self.kind)
        return self.inputs.read((*self.path, ("item", key)), kind)

    def length(self) -> Term:
        length: Number = self.inputs.read((*self.path, LENGTH), kinds.INT)
        return length.term

    def written_out(self) -> tuple[Any, ...] | None:
        """The items of a list that holds more than numbers. The code then depends on its length."""
        if self.kind.cls not in (list, tuple) or getattr(entry(self.kind), "rank", None) == 0:
            return None
        return self.all_items()

    def all_items(self) -> tuple[Any, ...]:
        count = self.inputs.read((*self.path, COUNT), kinds.UNKNOWN)
        if count > _MOST_WRITTEN_OUT:
            raise Declined("it needs each item of a long list")
        return tuple(map(self.item, range(count)))

    def rows(self) -> tuple[View, Term]:
        """A list of numbers as an array, and the form that its items have."""
        path, item = (*self.path, ROWS), entry(self.kind)
        if self.kind.cls not in (list, tuple) or getattr(item, "rank", None) != 0:
            raise Declined("it runs through a container that does not hold just numbers")
        return self.inputs.read(path, item), FORMS[self.inputs.found[path].type[1]]


def fetch(path: Path, args: Sequence[Any], scope: Scope) -> Any:
    root = path[0]
    if type(root) is int:
        value = args[root]
    else:
        value = (root.scope or scope).value(root.path) if type(root) is Global else root
    try:
        for how, key in path[1:]:
            if how == "item":
                value = value[key]
            elif how == "attribute":
                value = getattr(value, key)
            elif how == "part":
                value = Part(value, key)
            elif how == "rows":
                value = Rows(value)
            else:
                value = len(value) if how == "length" else Count(len(value))
    except (LookupError, AttributeError, TypeError) as error:
        raise Declined(f"reading an input raises {error!r}") from error
    return value


def type_of(value: Any) -> Type:
    """Of an array's sizes it has only the axes of length 1, since those broadcast."""
    cls = type(value)
    if cls is np.ndarray:
        shape = value.shape
        if len(shape) > 1:
            units = tuple([size == 1 for size in shape])
            return ("array", value.dtype, units, value.flags.c_contiguous or is_in_c_order(value))
        return ("array", value.dtype, (False,), True) if shape else ("boxed", value.dtype)
    if cls in PYTHON_DTYPES:
        return ("python", PYTHON_DTYPES[cls])
    if isinstance(value, np.number | np.bool_):
        return ("scalar", value.dtype)
    if cls is Rows:
        classes = set(map(type, value.items))
        return ("rows", *type_of(value.items[0])) if len(classes) == 1 else _OTHER
    if cls is Part:
        return type_of(value.value)
    if cls is complex:
        return ("python", _COMPLEX)
    if cls is Count:
        return ("fixed", int, value.length)
    if cls is str or value is None or isinstance(value, np.dtype):
        return ("fixed", cls, value)
    return ("tuple", cls, len(value)) if isinstance(value, tuple) else ("object", cls)


def assumed_type(path: Path, kind: kinds.Kind) -> Type:
    """The usual type of a value of this kind, for trying a region before any value exists."""
    if path[-1] == COUNT:
        return ("fixed", int, 2)
    if isinstance(kind, kinds.Numeric) and kind.rank is not None:
        dtype = [dtype for letter, dtype in _FIELDS.items() if letter in kind.fields][-1]
        if kind.rank:
            return ("array", dtype, (False,) * kind.rank, True)
        number = ("python" if kind.forms == {"python"} else "scalar", dtype)
        return ("rows", *number) if path[-1] == ROWS else number
    if isinstance(kind, kinds.Tuple):
        return ("tuple", kind.cls, len(kind.items))
    if isinstance(kind, kinds.Inert) and kind.cls in (str, np.dtype):
        return ("fixed", kind.cls, "" if kind.cls is str else FLOAT64)
    return ("object", kind.cls) if isinstance(kind, kinds.Box | kinds.Inert) else _OTHER


@dataclass
class Input:
    path: Path
    type: Type
    value: Any  # what stands for it in the code


class Inputs:
    """The kernel is given each number, and each array's address and sizes, in order."""

    def __init__(self, b: Builder, find_type: FindType) -> None:
        self._b, self._find_type = b, find_type
        self.found: dict[Path, Input] = {}
        self.given: list[Input] = []
        self.format = ""  # of what is given, as `struct` spells it

    def read(self, path: Path, kind: kinds.Kind) -> Any:
        if isinstance(kind, kinds.Known):
            return kind.value
        if path not in self.found:
            one = self.found[path] = Input(path, self._find_type(path, kind), None)
            one.value = self._value(one, kind)
        return self.found[path].value

    def _value(self, one: Input, kind: kinds.Kind) -> Any:
        match one.type:
            case ("python" | "scalar" | "boxed" | "array", dtype, *_) if dtype.kind == "c":
                assert isinstance(kind, kinds.Numeric)
                real = replace(kind, fields=frozenset("f"))
                return Complex(
                    *(self.read((*one.path, ("part", p)), real) for p in ("real", "imag"))
                )
            case ("python" | "scalar" | "boxed" as form, dtype):
                self.given.append(one)
                return Number(self._parameter(dtype), FORMS[form])
            case ("array", dtype, units, is_ordered):
                return replace(self._array(one, dtype, units), may_be_reordered=not is_ordered)
            case ("rows", "python" | "scalar", dtype):
                return self._array(one, dtype, (False,))
            case ("tuple", cls, length) if isinstance(kind, kinds.Tuple):
                items = [self.read((*one.path, ("item", i)), kind.items[i]) for i in range(length)]
                return tuple.__new__(cls, items)
            case ("object" | "tuple", *_) if isinstance(kind, kinds.Box):
                return Outer(one.path, kind, self)
            case ("object", cls) if cls in (range, slice):
                paths = [(*one.path, ("attribute", name)) for name in ("start", "stop", "step")]
                parts = [self.read(path, kinds.INT) for path in paths]
                return slice(*parts) if cls is slice else make_range(self._b, *parts)
            case ("object", cls) if isinstance(kind, kinds.Inert):
                return Handle(one.path, cls)
            case ("fixed", _, value):
                return value
        raise Declined("it reads a value that is not known to be a number or an array")

    def _array(self, one: Input, dtype: DType, units: tuple[bool, ...]) -> View:
        b = self._b
        supported(dtype)
        address, buffer = self._parameter(INT).term, b.leaf(INT, 0).term
        b.emit(code.Call(buffer, "adopt", (address, whole(len(self.given)))), 0)
        b.roots.add(buffer)
        self.given.append(one)
        sizes = [self._parameter(INT).term for _ in units]
        shape = tuple(ONE if is_unit else size for is_unit, size in zip(units, sizes, strict=True))
        return View(dtype, shape, buffer, ZERO, dense_strides(shape), one.type[0] == "array")

    def _parameter(self, dtype: DType) -> code.Value:
        supported(dtype)
        value = self._b.leaf(dtype, 0)
        self._b.emit(given(value.term, len(self.format)), 0)
        self.format += slot_format(dtype)
        return value


def slot_format(dtype: DType) -> str:
    return "d" if dtype.kind == "f" else "q"


def given(target: Term, slot: int) -> code.Call:
    return code.Call(target, f"given_{slot_format(target.dtype)}", (whole(slot),))


def give(term: Term, slot: int) -> code.Call:
    return code.Call(None, f"give_{slot_format(term.dtype)}", (whole(slot), term))
