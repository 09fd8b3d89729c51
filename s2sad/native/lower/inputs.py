"""What a region reads from outside, as the values that stand for it in the code."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeGuard

from s2sad.analysis import kinds
from s2sad.analysis.heap import entry
from s2sad.analysis.instances import is_instance
from s2sad.analysis.signatures import is_sparse_class
from s2sad.native.lower import arrays
from s2sad.native.lower.arithmetic import make_range
from s2sad.native.lower.paths import (
    COUNT,
    EACH,
    KEYS,
    LAYOUT,
    LENGTH,
    OTHER,
    SHAPE,
    SMALL,
    FindType,
    Part,
    Path,
    Type,
)
from s2sad.native.lower.values import (
    FORMS,
    Complex,
    Number,
    OneOf,
    Reference,
    Role,
    View,
    code_of,
    dense_strides,
    supported,
)
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import INT, ONE, ZERO, plus, product, whole
from s2sad.native.scalar.plan import Site
from s2sad.native.scalar.terms import DType, Term

# Sites in the plan. The first has, by path, each axis whose length the code may count on.
SHORT_AXES, ANY_AXES = "short axes", "any axes"
ShortAxes = dict[Path, list[tuple[int, int]]]
_SHORT = range(2, 5)  # as of points, colours and quaternions


@dataclass(frozen=True)
class Handle:
    """An object from outside that only Python can use, such as a generator or a logger."""

    path: Path
    cls: type
    is_sparse: bool = False


@dataclass(frozen=True)
class Outer(Reference):
    """A list, dict or instance from outside, which the region only reads.

    If its path goes through each item of a list, `position` says which of them it is.
    """

    path: Path
    kind: kinds.Box = field(compare=False)
    inputs: Inputs = field(compare=False)
    position: Term | None = None

    @property
    def sort(self) -> Hashable:
        return self.path, self.kind

    @property
    def terms(self) -> list[Term]:
        return [] if self.position is None else [self.position]

    @classmethod
    def roles(cls, b: Builder, sort: Any) -> list[Role]:
        return [Role.FACT] * (EACH in sort[0])

    @classmethod
    def rebuilt(cls, b: Builder, sort: Any, terms: list[Term]) -> Outer:
        return Outer(sort[0], sort[1], b.inputs, *terms)

    @classmethod
    def common_sort(cls, b: Builder, first: Any, second: Any) -> Hashable:
        return first if first[0] == second[0] else super().common_sort(b, first, second)

    def listed(self, step: tuple[str, None]) -> Outer:
        """A dict's `KEYS` or `VALUES`."""
        item = entry(self.kind, kinds.KEYS if step == KEYS else kinds.ANY_KEY)
        if self.position is not None:
            raise Declined("it runs through each dict of a list")
        return Outer((*self.path, step), kinds.sequence(list, item), self.inputs)

    def read(self, step: tuple[str, Any], kind: kinds.Kind) -> Any:
        path = (*self.path, step)
        if self.position is None:
            return self.inputs.read(path, kind)
        return self.inputs.read_at(path, kind, self.position)

    def item(self, key: int | str) -> Any:
        return self.read(
            ("item", key), entry(self.kind, key) if type(key) is str else entry(self.kind)
        )

    def length(self) -> Term:
        length: Number = self.read(LENGTH, kinds.INT)
        return length.term

    @property
    def holds_numbers(self) -> bool:
        return getattr(entry(self.kind), "rank", None) == 0

    @property
    def _classes(self) -> tuple[type, ...]:
        """Those of the items, if they are objects of several."""
        found = [kind.cls for kind in kinds.options(entry(self.kind)) if _is_object(kind)]
        is_mixed = 1 < len(set(found)) == len(kinds.options(entry(self.kind)))
        return tuple(found) if is_mixed else ()

    def written_out(self) -> tuple[Any, ...] | None:
        """The items of a short list of more than numbers. The code then depends on its length."""
        if self.kind.cls not in (list, tuple) or self.holds_numbers or self._classes:
            return None
        if (
            self.position is not None
            and self.inputs.type_at((*self.path, COUNT), self.kind)[1] == OTHER
        ):
            return None
        count = self.read(COUNT, self.kind)
        return None if count is None else tuple(map(self.item, range(count)))

    def all_items(self) -> tuple[Any, ...]:
        if (count := self.read(COUNT, self.kind)) is None:
            raise Declined("it needs each item of a long list")
        return tuple(map(self.item, range(count)))

    def at(self, position: Term) -> Any:
        """An item of a list whose items are alike. The position is in bounds."""
        if self.holds_numbers:
            numbers, form = self.numbers()
            return Number(arrays.read(self.inputs.b, numbers, (position,)), form)
        if self.kind.cls not in (list, tuple):
            raise Declined("it runs through a container that is no plain list")
        if self.position is not None:  # one of a list of lists, which are read end to end
            outer, steps = self.path[: (at := self.path.index(EACH))], self.path[at + 1 :]
            bounds = self.inputs.read((*outer, ("bounds", steps)), kinds.UNKNOWN)
            start = arrays.read(self.inputs.b, bounds, (self.position, ZERO)).term
            chained = Outer((*outer, ("chained", steps)), self.kind, self.inputs)
            return chained.at(plus(start, position))
        if not self._classes:
            return self.inputs.read_at((*self.path, EACH), entry(self.kind), position)
        places = self.read(("places", self._classes), kinds.UNKNOWN)
        tag, row = (arrays.read(self.inputs.b, places, (position, i)).term for i in (ZERO, ONE))
        return OneOfSeveral(self.path, self.kind, self.inputs, row, tag, self._classes)

    def numbers(self) -> tuple[View, Term]:
        """A list of numbers as an array, and the form that its items have."""
        if self.kind.cls not in (list, tuple) or not self.holds_numbers:
            raise Declined("it runs through a container that does not hold just numbers")
        found, path = self.read(EACH, entry(self.kind)), (*self.path, EACH)
        if (form := _innermost(self.inputs.found[path].type)[0]) not in ("python", "scalar"):
            raise Declined("it runs through a list whose items are not alike")
        return found, FORMS[form]


@dataclass(frozen=True)
class OneOfSeveral(Outer):
    """An item of a list of unlike objects. Its `position` counts those of its own class."""

    tag: Term = ZERO
    possible: tuple[type, ...] = ()

    @property
    def sort(self) -> Hashable:
        raise Declined("it keeps an object from outside whose class is not known")

    def has_class(self, cls: type) -> Term:
        return self.tag.equals(self._classes.index(cls))

    def narrowed(self, cls: type, is_it: bool) -> Any:
        left = tuple(one for one in self.possible if (one is cls) == is_it)
        if len(left) != 1:
            return replace(self, possible=left)
        assert self.position is not None
        kind = kinds.narrowed(entry(self.kind), ("class", left[0]), True)
        return self.inputs.read_at((*self.path, ("only", left[0]), EACH), kind, self.position)

    def read(self, step: tuple[str, Any], kind: kinds.Kind) -> Any:
        raise Declined("it uses an object whose class is not known")


def _is_object(kind: kinds.Kind) -> TypeGuard[kinds.Box]:
    return isinstance(kind, kinds.Box) and is_instance(kind)


def _innermost(kind: Type) -> Type:
    return _innermost(kind[1]) if kind[0] == "column" else kind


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

    def site_for(self, leaf: Term) -> Site | None:
        """For an integer or a size from outside, where a note fixes it as long as it is small."""
        for one in self.given:
            if one.type == ("python", INT) and one.value.term is leaf:
                return one.path, SMALL
            if leaf in one.sizes and one.type[0] == "array" and not _is_part(one.path):
                return _path_of_size(one.path, one.sizes.index(leaf)), SMALL
        return None

    def _if_small(self, path: Path) -> Term | None:
        found = self.read((*path, SMALL), kinds.INT) if self.b.plan.get((path, SMALL)) else None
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
                form, *rest = _innermost(one.type)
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
