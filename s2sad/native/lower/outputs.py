"""What a region gives back: the numbers that the kernel writes out, and how they make values."""

from __future__ import annotations

import functools
import operator
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.native.lower import arrays, inputs, sequences
from s2sad.native.lower.lists import GrowingList
from s2sad.native.lower.memory_order import is_in_c_order
from s2sad.native.lower.mixed_numbers import tag_of
from s2sad.native.lower.outside import Outer
from s2sad.native.lower.values import (
    Complex,
    Computed,
    Display,
    Fields,
    Number,
    Reference,
    View,
    dense_strides,
    present,
)
from s2sad.native.scalar.aliasing import Aliasing
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value, Write
from s2sad.native.scalar.integers import INT, ZERO, same
from s2sad.native.scalar.terms import DType, Term, call, select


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
    # The tag that all its numbers have, or that of each. For arrays, the serial number of each
    # one's buffer, negated if the item is not all of that in order.
    tags: ArrayOutput | int


@dataclass(eq=False)
class TuplesOutput:
    """A list of tuples, which leaves as a list for each of their items."""

    cls: type
    columns: tuple[ListOutput, ...]


@dataclass(eq=False)
class ComplexOutput:
    real: Output
    imag: Output


Result = Output | ListOutput | ComplexOutput


class Outputs:
    def __init__(self, b: Builder) -> None:
        self._b = b
        self.leaves: list[Output] = []
        self.lists: list[ListOutput] = []
        self.pairs: list[ComplexOutput] = []
        self.format = ""
        self._displays: dict[Display, list[Any]] = {}
        self._grown: dict[Term, tuple[Hashable, ListOutput | TuplesOutput]] = {}

    def add(self, value: Any) -> Any:
        """The value, with an `Output` in place of each number and array."""
        value = present(self._b, value)
        if isinstance(value, tuple):
            return tuple.__new__(type(value), map(self.add, value))
        if isinstance(value, Display):
            if value not in self._displays:
                if any(self._may_be_one(value, other) for other in self._displays):
                    raise Declined("a list outlives the kernel, perhaps under two names")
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
                raise Declined("an item of a list, or a read-only view, outlives the kernel")
            return self._array(view)
        if type(value) is GrowingList:
            return self._grown_list(value)
        if isinstance(value, Outer) and value.position is None:
            return value
        is_stand_in = hasattr(value, "site") or value is np.errstate
        if isinstance(value, Reference | Fields | slice) or is_stand_in:
            raise Declined("a text, range or other object that it makes is still needed afterwards")
        return value

    def require_certain_sharing(self, aliasing: Aliasing) -> None:
        """Python may write to what leaves, and see that it is a copy where NumPy has a view."""
        family = aliasing.family
        leaving = {family(x.buffer) for x in self.leaves if isinstance(x, ArrayOutput)}
        leaving |= aliasing.shelved if self.lists else set()
        given = (one.value for one in self._b.inputs.given)
        seen = leaving | {family(x.buffer) for x in given if isinstance(x, View)}
        for source, copy in self._b.doubtful_copies:
            if family(source) in seen:
                if family(copy) in leaving:
                    raise Declined("an array that may be a view or a copy outlives the kernel")
                seen.add(family(copy))

    @staticmethod
    def _may_be_one(first: Display, second: Display) -> bool:
        return None in (first.home, second.home) and not first.sites.isdisjoint(second.sites)

    def _array(self, view: View) -> ArrayOutput:
        if not is_in_c_order(view):
            raise Declined("an array that may not be in C order outlives the kernel")
        output = ArrayOutput(len(self.format), view.buffer, view.dtype, len(view.shape))
        header = [call(name, view.buffer) for name in ("data", "size", "origin", "serial")]
        self._give(*header, view.offset, *view.shape, *view.strides)
        self.leaves.append(output)
        return output

    def _grown_list(self, items: GrowingList) -> ListOutput | TuplesOutput:
        b, identity = self._b, items.terms[0]
        if identity not in self._grown:
            for other, (sort, _) in self._grown.items():
                if sort == items.sort:
                    b.check(identity.differs(other), "a list outlives the kernel under two names")
            example = items.example()
            found = (
                self._tuples(items, example) if isinstance(example, tuple) else self._list(items)
            )
            self._grown[identity] = items.sort, found
        return self._grown[identity][1]

    def _tuples(self, items: GrowingList, example: tuple[Any, ...]) -> TuplesOutput:
        b = self._b
        if not example:
            raise Declined("a list of empty tuples outlives the kernel")
        columns = [GrowingList.new(b, (items.sort, "column", i)) for i in range(len(example))]

        def share_out(position: Term) -> None:
            for column, item in zip(columns, items.at(position), strict=True):
                column.append(item)

        b.repeat(items.length(), share_out)
        return TuplesOutput(type(example), tuple(map(self._list, columns)))

    def _list(self, items: GrowingList) -> ListOutput:
        b, example = self._b, items.example()
        if not isinstance(example, Number | View):
            raise Declined("a list of more than numbers and arrays outlives the kernel")
        is_number = isinstance(example, Number)
        rows = items.numbers() if is_number else sequences.rows_of(b, items, lambda item: item)
        tags: ArrayOutput | int
        if is_number and (tag := self._tag(example)).op == "constant":
            tags = tag.value
        else:
            each = arrays.allocate(b, (items.length(),), INT)

            def note(position: Term) -> None:
                b.store(b.plain(self._tag(items.at(position))), each.buffer, position, Write.FILL)

            b.repeat(items.length(), note)
            tags = self._array(each)
        self.lists.append(ListOutput(self._array(rows), tags))
        return self.lists[-1]

    def _tag(self, item: Number | View) -> Term:
        if isinstance(item, Number):
            return tag_of(item)
        if not item.is_writable:
            raise Declined("a list that holds a read-only view outlives the kernel")
        serial = call("serial", item.buffer)
        tests = map(same, (item.offset, *item.strides), (ZERO, *dense_strides(item.shape)))
        return select(functools.reduce(operator.and_, tests), serial, -serial)

    def _give(self, *terms: Term) -> None:
        for term in terms:
            self._b.emit(inputs.give(term, len(self.format)))
            self.format += inputs.slot_format(term.dtype)


def leaves_of(tree: Any) -> list[Result]:
    if isinstance(tree, TuplesOutput):
        return list(tree.columns)
    if isinstance(tree, tuple | list):
        return [leaf for part in tree for leaf in leaves_of(part)]
    return [tree] if isinstance(tree, Result) else []
