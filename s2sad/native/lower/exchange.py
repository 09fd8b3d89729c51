"""What a call-out is to both sides, and the code that passes its arguments and takes its results.

Each number and array is passed in a dense buffer of its own, and each result comes back in one.
"""

from __future__ import annotations

import enum
import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from s2sad.native.lower import arrays, calls, sequences
from s2sad.native.lower.lists import GrowingList
from s2sad.native.lower.memory_order import is_in_c_order
from s2sad.native.lower.mixed_numbers import tag_of
from s2sad.native.lower.outside import Handle, Outer
from s2sad.native.lower.paths import Type
from s2sad.native.lower.values import (
    FORMS,
    PYTHON,
    Complex,
    Computed,
    Display,
    Kept,
    Number,
    Numeric,
    Range,
    Shape,
    Text,
    View,
    supported,
)
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import FALSE, INT, ONE, product, whole
from s2sad.native.scalar.plan import Site
from s2sad.native.scalar.symbols import part_dtype
from s2sad.native.scalar.terms import DType, Term, call
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Primitive, Rule

EXCHANGE = 256  # integers that the two sides can pass at a time, as in runtime.h


class Effect(enum.Enum):
    NONE = "it only computes numbers"
    DRAW = "it advances the generator that is its first argument"
    SEED = "it resets NumPy's global generator"
    TEXT = "it makes a string, which stays with Python"
    GENERATOR = "it makes a generator, which stays with Python"
    DEFERRED = "it prints, logs or appends outside, which waits until the kernel has finished"


@dataclass(frozen=True, eq=False)
class Operand:
    """Stands among a call's arguments for a number or an array of the kernel's."""

    dtype: DType
    rank: int
    is_list: bool = False  # Python has a list of its rows


@dataclass(eq=False)
class CallOut:
    """`arguments` are the positional ones and the keywords, with stand-ins among them."""

    callee: Any
    effect: Effect
    rule: Rule | None
    location: str
    arguments: tuple[tuple[Any, ...], dict[str, Any]] = field(init=False)
    passed: list[Operand | Kept] = field(default_factory=list)
    site: Site = None  # where the plan has the type of the result, once a call has taught it
    result: Type = ()
    is_learnt: bool = False

    @property
    def name(self) -> str:
        name = calls.name_of(self.callee)
        return self.rule.name if self.rule and not registry.rules_named(name) else name

    def bound(self, args: list[Any]) -> tuple[Any, list[Any]]:
        """What to call for these values of the arguments, and with which of them."""
        if isinstance(self.callee, calls.Method):
            return getattr(args[0], self.callee.name), args[1:]
        return self.callee, args

    @property
    def gives_view(self) -> bool:
        return isinstance(self.rule, Primitive) and self.rule.view != "never"


class Sender:
    """Puts the arguments in buffers. The integers that describe them are `words`."""

    def __init__(
        self, b: Builder, call_out: CallOut, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        self.b, self.call_out = b, call_out
        self.buffers: list[Term] = []
        self.words: list[Term] = []
        self.shapes: dict[int, Shape] = {}  # of the last operand of each rank
        self.has_other_order = False
        self._precisions: set[int] = set()
        self._is_textual = call_out.effect in (Effect.TEXT, Effect.DEFERRED)
        positional = tuple(map(self._argument, args))
        call_out.arguments = positional, {key: self._argument(x) for key, x in kwargs.items()}

    @property
    def is_single(self) -> bool:
        return self._precisions == {4}

    def _argument(self, value: Any) -> Any:
        match value:
            case Number(form=form) if form is PYTHON and value.term.op == "constant":
                return value.term.value if value.is_integer is FALSE else self._operand(value)
            case Number() | View() | Computed():
                return self._operand(value)
            case Complex(real, imag):
                return self._operand(real, imag)
            case tuple():
                return tuple.__new__(type(value), map(self._argument, value))
            case Display(items):
                return list(map(self._argument, items))
            case Kept(ticket) if self._is_textual == isinstance(value, Text):
                self.call_out.passed.append(value)
                self.words.append(ticket)
                return value
            case Outer() if value.kind.cls is tuple or value.written_out() is not None:
                return value.kind.cls(map(self._argument, value.all_items()))
            case GrowingList() if value.cls is not list or self._is_textual:
                pass
            case GrowingList() if isinstance(value.example(), Complex):
                real, imag = (
                    sequences.rows_of(self.b, value, operator.attrgetter(part))
                    for part in ("real", "imag")
                )
                return self._operand(real, imag, is_list=len(real.shape) > 1)
            case GrowingList() if not isinstance(value.example(), Numeric):
                pass
            case Outer() | GrowingList() | Range() if not self._is_textual:
                rows = sequences.as_numeric(self.b, value)
                return self._operand(rows, is_list=len(rows.shape) > 1)
            case Handle() if not value.is_sparse:
                return value
            case None | bool() | str() | type() | np.dtype() | np.random.RandomState():
                return value
        raise Declined(f"`{self.call_out.name}` is given more than data")

    def _operand(self, *parts: Numeric, is_list: bool = False) -> Operand:
        b, first = self.b, parts[0]
        dense = arrays.interleaved(b, *parts)
        b.note_step(product([*first.shape, whole(2)]))  # Python copies it once more
        for part in parts:
            if isinstance(part, View) and self.call_out.gives_view:
                b.pin(part.buffer, "an array changes after a view has been taken of it")
        if first.dtype.kind == "f" and getattr(first, "form", None) is not PYTHON:
            self._precisions.add(first.dtype.itemsize)
        self.has_other_order |= not (isinstance(first, Number) or is_in_c_order(first))
        self.buffers.append(dense.buffer)
        self.shapes[len(first.shape)] = first.shape
        self.words.append(call("data", dense.buffer))
        self.words += [tag_of(first)] if isinstance(first, Number) else first.shape
        dtype = first.dtype if len(parts) == 1 else np.result_type(first.dtype, np.complex64)
        self.call_out.passed.append(operand := Operand(dtype, len(first.shape), is_list))
        return operand

    def send(self) -> Term:
        """Make the call. Gives the ticket under which Python keeps what it will need again."""
        b = self.b
        if len(self.words) > EXCHANGE:
            raise Declined("a call has too many arguments")
        for slot, word in enumerate(self.words):
            b.emit(code.Call(None, "pass", (whole(slot), word)))
        b.emit(code.Call(None, "call_out", (whole(len(b.call_outs)),)))
        b.call_outs.append(self.call_out)
        return _returned(b, 0)


def _returned(b: Builder, slot: int) -> Term:
    if slot >= EXCHANGE:
        raise Declined("a call has too many results")
    word = b.leaf(INT).term
    b.emit(code.Call(word, "returned", (whole(slot),)))
    return word


def receive(b: Builder, kind: Type) -> list[View]:
    """A copy of each result, whose last axis has a complex number's two parts or else one."""
    return list(_received(b, kind, (_returned(b, slot) for slot in itertools.count(1))))


def _received(b: Builder, kind: Type, words: Iterator[Term]) -> Iterator[View]:
    if kind[0] == "tuple":
        yield from (view for item in kind[2] for view in _received(b, item, words))
        return
    if kind[0] not in ("array", *FORMS):
        raise Declined("a call gives something other than numbers and arrays")
    dtype, address, units = kind[1], next(words), kind[2] if kind[0] == "array" else ()
    shape = [ONE if is_unit else size for is_unit, size in zip(units, words, strict=False)]
    count = whole(2 if dtype.kind == "c" else 1)
    view = arrays.allocate(b, (*shape, count), supported(part_dtype(dtype)))
    b.emit(code.Call(None, "receive", (view.buffer, address)))
    yield view


def result_from(b: Builder, kind: Type, received: Iterator[View], is_writable: bool) -> Any:
    if kind[0] == "tuple":
        return tuple.__new__(kind[1], [result_from(b, x, received, is_writable) for x in kind[2]])
    dense = next(received)
    parts: list[Any] = [
        arrays.part_of(dense, position) for position in range(dense.shape[-1].value)
    ]
    if kind[0] != "array":
        parts = [Number(arrays.read(b, part, ()), FORMS[kind[0]]) for part in parts]
    elif len(parts) == 1:
        return replace(parts[0], is_writable=is_writable, may_be_reordered=not kind[3])
    else:  # the parts of a complex array are kept apart
        parts = [
            replace(arrays.dense_copy(b, x), is_writable=is_writable, may_be_reordered=not kind[3])
            for x in parts
        ]
    return Complex(*parts) if len(parts) > 1 else parts[0]
