"""What a region gives back: the numbers that the kernel writes out, and how they make values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from s2sad.native.lower import arrays, inputs
from s2sad.native.lower.lists import GrowingList
from s2sad.native.lower.memory_order import is_in_c_order
from s2sad.native.lower.mixed_numbers import tag_of
from s2sad.native.lower.operators import present
from s2sad.native.lower.values import Complex, Computed, Display, Number, Range, View
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value
from s2sad.native.scalar.terms import DType, Term, call


@dataclass(eq=False)
class NumberOutput:
    slot: int  # of its value, which its tag follows
    value: Value

    @property
    def dtype(self) -> DType:
        return self.value.term.dtype


@dataclass(eq=False)
class ArrayOutput:
    slot: int  # of its buffer's address, size, origin and serial, then its offset, shape, strides
    buffer: Term
    dtype: DType
    rank: int


Output = NumberOutput | ArrayOutput


@dataclass(eq=False)
class ListOutput:
    rows: ArrayOutput
    tags: ArrayOutput | int  # see `GrowingList.tags`


@dataclass(eq=False)
class ComplexOutput:
    real: Output
    imag: Output


Result = Output | ListOutput | ComplexOutput


class Outputs:
    def __init__(self, b: Builder) -> None:
        self._b = b
        self.leaves: list[Output] = []
        self.lists: dict[GrowingList, ListOutput] = {}
        self.pairs: list[ComplexOutput] = []
        self.format = ""
        self._displays: dict[Display, list[Any]] = {}

    def add(self, value: Any) -> Any:
        """The value, with an `Output` in place of each number and array."""
        value = present(self._b, value)
        if isinstance(value, tuple):
            return tuple.__new__(type(value), map(self.add, value))
        if isinstance(value, Display):
            if value not in self._displays:
                self._displays[value] = list(map(self.add, value.items))
            return self._displays[value]
        if isinstance(value, Complex):
            self.pairs.append(ComplexOutput(self.add(value.real), self.add(value.imag)))
            return self.pairs[-1]
        if isinstance(value, Number):
            self.leaves.append(NumberOutput(len(self.format), value.value))
            self._give(value.term, tag_of(value))
            return self.leaves[-1]
        if isinstance(value, View | Computed):
            view = arrays.in_memory(self._b, value)
            if not view.is_writable:
                raise Declined("an item of a list, or a read-only view, outlives the loop")
            return self._array(view)
        if isinstance(value, GrowingList):
            return self.lists.get(value) or self.lists.setdefault(value, self._list(value))
        is_item = isinstance(value, inputs.Outer) and value.position is not None
        if isinstance(value, Range | slice) or hasattr(value, "site") or is_item:
            raise Declined("a text, range or other object that it makes is still needed afterwards")
        return value

    def _array(self, view: View) -> ArrayOutput:
        if not is_in_c_order(view):
            raise Declined("an array that may not be in C order outlives the loop")
        output = ArrayOutput(len(self.format), view.buffer, view.dtype, len(view.shape))
        header = [call(name, view.buffer) for name in ("data", "size", "origin", "serial")]
        self._give(*header, view.offset, *view.shape, *view.strides)
        self.leaves.append(output)
        return output

    def _list(self, items: GrowingList) -> ListOutput:
        rows = items.as_view()
        if items.layout.sizes:
            self._b.plan.note((items.site, "outlives"))
        tags = items.tags()
        given = self._array(tags) if isinstance(tags, View) else tags.value
        return ListOutput(self._array(rows), given)

    def _give(self, *terms: Term) -> None:
        for term in terms:
            self._b.emit(inputs.give(term, len(self.format)))
            self.format += inputs.slot_format(term.dtype)


def leaves_of(tree: Any) -> list[Result]:
    if isinstance(tree, tuple | list):
        return [leaf for part in tree for leaf in leaves_of(part)]
    return [tree] if isinstance(tree, Result) else []
