"""What a region reads from outside, as the values that stand for it in the code."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from s2sad.analysis import kinds
from s2sad.analysis.signatures import is_sparse_class
from s2sad.native.lower import arrays
from s2sad.native.lower.arithmetic import make_range
from s2sad.native.lower.outside import Handle, Outer
from s2sad.native.lower.paths import (
    COUNT,
    EACH,
    FEW,
    LAYOUT,
    LENGTH,
    OTHER,
    SHAPE,
    SMALL,
    FindType,
    Part,
    Path,
    Type,
    innermost,
)
from s2sad.native.lower.values import (
    FORMS,
    Complex,
    Number,
    OneOf,
    View,
    code_of,
    dense_strides,
    supported,
)
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import INT, ONE, ZERO, product, whole
from s2sad.native.scalar.plan import Site
from s2sad.native.scalar.terms import DType, Term

# Sites in the plan. The first has, by path, each axis whose length the code may count on.
SHORT_AXES, ANY_AXES = "short axes", "any axes"
ShortAxes = dict[Path, list[tuple[int, int]]]
_SHORT = range(2, 5)  # as of points, colours and quaternions


@dataclass
class Input:
    path: Path
    type: Type
    value: Any  # what stands for it in the code
    slot: int  # the first word that the kernel is given for it
    sizes: tuple[Term, ...] = ()  # of an array, as they are given


class Inputs:
    """The kernel is given each number, and each array's address and sizes, in order."""

    def __init__(self, b: Builder, find_type: FindType, is_whole: bool) -> None:
        self.b, self.type_at, b.inputs = b, find_type, self
        self.found: dict[Path, Input] = {}
        self.given: list[Input] = []
        self.constants: list[Path] = []  # of arrays that must not vary
        self.is_whole = is_whole  # so nothing that it stores outside needs an adjoint
        self.appended: list[Path] = []  # lists, which it must not read
        self.format = ""  # of what is given, as `struct` spells it
        self._short: ShortAxes = {} if b.plan.get(ANY_AXES) else b.plan.get(SHORT_AXES, {})

    def read(self, path: Path, kind: kinds.Kind) -> Any:
        if isinstance(kind, kinds.Known):
            return kind.value
        if path not in self.found:
            one = self.found[path] = Input(path, self.type_at(path, kind), None, len(self.format))
            one.value = self._value(one, kind)
        return self.found[path].value

    def site_for(self, leaf: Term, limit: tuple[str, int]) -> Site | None:
        """For an integer or a size from outside, where a note fixes it up to the limit."""
        for one in self.given:
            if one.type == ("python", INT) and one.value.term is leaf:
                return one.path, limit
            if leaf in one.sizes and one.type[0] == "array" and not _is_part(one.path):
                return _path_of_size(one.path, one.sizes.index(leaf)), limit
        return None

    def _if_small(self, path: Path) -> Term | None:
        limit = next((x for x in (SMALL, FEW) if self.b.plan.get((path, x))), None)
        found = self.read((*path, limit), kinds.INT) if limit else None
        return None if found is None else whole(found)

    def require_unread(self, find: Callable[[Path], Any]) -> None:
        """The lists that it appends to, under any name."""
        read = {path[:end] for path in self.found for end in range(1, len(path))}
        lists = [x for x in read if getattr(self.found.get(x), "type", ()) == ("object", list)]
        in_each = (step for x in self.found if EACH in x for step in x[x.index(EACH) + 1 :])
        is_nested = any(step in (EACH, LENGTH, COUNT) or type(step[1]) is int for step in in_each)
        is_nested |= any(step[0] == "chained" for path in self.found for step in path[1:])
        if is_nested or any(find(x) is find(y) for x in self.appended for y in lists):
            raise Declined("it may read a list from outside that it appends to")

    def require_constants(self, varies: Sequence[bool]) -> None:
        for one in itertools.compress(self.given, varies):
            if any(one.path[: len(path)] == path for path in self.constants):
                raise Declined("the entries of a sparse matrix vary, and SciPy multiplies by it")

    def integers_for(self, values: Sequence[Any]) -> dict[Term, int]:
        """The sizes and the integers among the values of a call, by the terms for them."""
        found: dict[Term, int] = {}
        for one, value in zip(self.given, values, strict=True):
            value = value.value if type(value) is Part else value
            if type(value) is int:
                found[one.value.term] = value
            found.update(zip(one.sizes, getattr(value, "shape", ()), strict=False))
        return found

    def short_axes(self, integers: Mapping[Term, int]) -> ShortAxes:
        found: ShortAxes = {}
        for one in self.given:
            for axis, size in enumerate(one.sizes):
                if integers.get(size) in _SHORT:
                    found.setdefault(one.path, []).append((axis, integers[size]))
        return found

    def read_at(self, path: Path, kind: kinds.Kind, position: Term) -> Any:
        """One item of a column."""
        if isinstance(kind, kinds.Known):
            return kind.value
        if isinstance(kind, kinds.Numeric) and self._has_complex_arrays(path, kind):
            real = replace(kind, fields=frozenset("f"))
            paths = ((*path, ("attribute", part)) for part in ("real", "imag"))
            return Complex(*(self.read_at(part, real, position) for part in paths))
        b, vector = self.b, self.read(path, kind)
        match self.found[path].type[1]:
            case ("python" | "scalar" as form, _):
                return Number(arrays.read(b, vector, (position,)), FORMS[form])
            case ("labels", _, labels):
                place = arrays.read(b, vector, (position,)).term
                return OneOf(frozenset(labels), b.load(self._codes(labels), place, INT).term)
            case ("array", _, units, is_ordered):
                view = self._piece(path, vector, position, units)
                return replace(view, may_be_reordered=not is_ordered)
            case ("column", ("python" | "scalar", _)):
                return self._piece(path, vector, position, (False,))
            case ("tuple", cls, length) if isinstance(kind, kinds.Tuple):
                steps = [((*path, ("item", i)), kind.items[i]) for i in range(length)]
                return tuple.__new__(cls, [self.read_at(*step, position) for step in steps])
            case ("object" | "tuple", *_) if isinstance(kind, kinds.Box):
                return Outer(path, kind, self, position)
            case ("fixed", _, value):
                return value
        raise Declined("it runs through a list whose items are not alike")

    def _has_complex_arrays(self, path: Path, kind: kinds.Numeric) -> bool:
        found = self.type_at(path, kind)[1] if "c" in kind.fields else OTHER
        return bool(found[0] == "array" and found[1].kind == "c")

    def _codes(self, labels: tuple[str, ...]) -> Term:
        """A buffer with the integer that stands for each label."""
        b = self.b

        def filled() -> Term:
            with b.at_the_start():
                buffer = b.allocate(whole(len(labels) * INT.itemsize))
                for place, label in enumerate(labels):
                    b.store(b.plain(code_of(b, label)), buffer, whole(place), code.Write.FILL)
            return buffer

        return b.once(labels, filled)

    def _piece(self, path: Path, vector: View, position: Term, units: tuple[bool, ...]) -> View:
        layout = self.read((*path, LAYOUT), kinds.UNKNOWN)
        start, *sizes = (
            arrays.read(self.b, layout, (position, whole(i))).term for i in range(1 + len(units))
        )
        shape = tuple(ONE if is_unit else size for is_unit, size in zip(units, sizes, strict=True))
        return replace(vector, shape=shape, offset=start, strides=dense_strides(shape))

    def _value(self, one: Input, kind: kinds.Kind) -> Any:
        match one.type:
            case ("python" | "scalar" | "boxed" | "array", dtype, *_) if dtype.kind == "c":
                real = (
                    replace(kind, fields=frozenset("f"))
                    if isinstance(kind, kinds.Numeric)
                    else kind
                )
                return Complex(
                    *(self.read((*one.path, ("part", p)), real) for p in ("real", "imag"))
                )
            case ("python" | "scalar" | "boxed" as form, dtype):
                if (fixed := self._if_small(one.path)) is not None:
                    return Number(self.b.plain(fixed), FORMS[form])
                self.given.append(one)
                return Number(self._parameter(dtype), FORMS[form])
            case ("array", dtype, units, is_ordered):
                return replace(self._array(one, dtype, units), may_be_reordered=not is_ordered)
            case ("column", _):
                form, *rest = innermost(one.type)
                is_numeric = form in ("python", "scalar", "array", "labels")
                return self._array(one, rest[0], (False,)) if is_numeric else None
            case ("tuple", cls, length) if isinstance(kind, kinds.Tuple):
                items = [self.read((*one.path, ("item", i)), kind.items[i]) for i in range(length)]
                return tuple.__new__(cls, items)
            case ("object", cls) if cls in (range, slice):
                paths = [(*one.path, ("attribute", name)) for name in ("start", "stop", "step")]
                parts = [self.read(path, kinds.INT) for path in paths]
                return slice(*parts) if cls is slice else make_range(self.b, *parts)
            case ("object", cls) if is_sparse_class(cls):
                return Handle(one.path, cls, is_sparse=True)
            case ("object" | "tuple", *_) if isinstance(kind, kinds.Box):
                return Outer(one.path, kind, self)
            case ("letters",):
                return Outer(one.path, kinds.sequence(tuple, kinds.Inert(str)), self)
            case ("object", cls) if isinstance(kind, kinds.Inert):
                return Handle(one.path, cls)
            case ("fixed", _, value):
                return value
        raise Declined("it reads a value that is not known to be a number or an array")

    def _array(self, one: Input, dtype: DType, units: tuple[bool, ...]) -> View:
        b = self.b
        supported(dtype)
        address, buffer = self._parameter(INT).term, b.leaf(INT, 0).term
        sizes = [self._parameter(INT).term for _ in units]
        shape = tuple(ONE if is_unit else size for is_unit, size in zip(units, sizes, strict=True))
        one.sizes = tuple(sizes)
        for axis, length in self._short.get(one.path, ()):
            b.check(sizes[axis].equals(length), "a short axis has another length", ANY_AXES)
            shape = (*shape[:axis], whole(length), *shape[axis + 1 :])
        for axis in range(len(shape)):
            if (fixed := self._if_small(_path_of_size(one.path, axis))) is not None:
                shape = (*shape[:axis], fixed, *shape[axis + 1 :])
        size = product([*shape, whole(dtype.itemsize)])
        b.emit(code.Call(buffer, "adopt", (address, size, whole(len(self.given)))), 0)
        b.roots.add(buffer)
        self.given.append(one)
        return View(dtype, shape, buffer, ZERO, dense_strides(shape), one.type[0] == "array")

    def _parameter(self, dtype: DType) -> code.Value:
        supported(dtype)
        value = self.b.leaf(dtype, 0)
        self.b.emit(given(value.term, len(self.format)), 0)
        self.format += slot_format(dtype)
        return value


def _is_part(path: Path) -> bool:
    return len(path) > 1 and path[-1][0] == "part"


def _path_of_size(path: Path, axis: int) -> Path:
    return (*path, SHAPE, ("item", axis))


def slot_format(dtype: DType) -> str:
    return "d" if dtype.kind == "f" else "q"


def given(target: Term, slot: int) -> code.Call:
    return code.Call(target, f"given_{slot_format(target.dtype)}", (whole(slot),))


def give(term: Term, slot: int) -> code.Call:
    return code.Call(None, f"give_{slot_format(term.dtype)}", (whole(slot), term))
