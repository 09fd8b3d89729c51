"""The lists, dicts and objects from outside a region, whose parts it reads as it needs them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeGuard

from s2sad.analysis import kinds
from s2sad.analysis.heap import entry
from s2sad.analysis.instances import is_instance
from s2sad.native.lower import arrays
from s2sad.native.lower.paths import (
    COUNT,
    EACH,
    KEYS,
    LENGTH,
    OTHER,
    Path,
    innermost,
)
from s2sad.native.lower.values import (
    FORMS,
    Number,
    Reference,
    Role,
    View,
)
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import ONE, ZERO, plus
from s2sad.native.scalar.terms import Term

if TYPE_CHECKING:
    from s2sad.native.lower.inputs import Inputs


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
        if (form := innermost(self.inputs.found[path].type)[0]) not in ("python", "scalar"):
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
