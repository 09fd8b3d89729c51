"""Calls that a kernel hands back to Python, so that no single operation loses it a loop.

Each number and array is passed in a dense buffer of its own, and each result comes back in one. The
types of the results are guessed from samples, and a call that gives others teaches them.
"""

from __future__ import annotations

import enum
import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from s2sad.analysis import kinds, sampling
from s2sad.analysis.signatures import GENERATORS, literal_kind
from s2sad.native.lower import arrays, calls, sequences
from s2sad.native.lower.inputs import Handle, Outer
from s2sad.native.lower.lists import GrowingList
from s2sad.native.lower.memory_order import following, is_in_c_order, reordered
from s2sad.native.lower.mixed_numbers import tag_of
from s2sad.native.lower.paths import Type, usual_type
from s2sad.native.lower.values import (
    FORMS,
    PYTHON,
    Complex,
    Computed,
    Display,
    Number,
    Numeric,
    Range,
    View,
    supported,
)
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import FALSE, INT, ONE, whole
from s2sad.native.scalar.plan import Site
from s2sad.native.scalar.symbols import part_dtype
from s2sad.native.scalar.terms import BOOL, DType, Term, call
from s2sad_rules.runtime.follow.rule_steps import out_position
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Composite, Constant, Elementwise, Primitive, Rule

EXCHANGE = 256  # integers that the two sides can pass at a time, as in runtime.h

# These look at where an array's elements are, which a copy does not keep.
_READ_MEMORY = frozenset([
    "ndarray.view", "numpy.isfortran", "numpy.shares_memory", "numpy.may_share_memory",
    "numpy.lib.stride_tricks.as_strided",
])  # fmt: skip
# These have no rule, and on integers they need none.
_ON_SETS = frozenset(f"numpy.{name}1d" for name in ("setdiff", "union", "intersect", "setxor"))
_NOT_DRAWS = ("shuffle", "permuted", "seed", "set_state", "get_state", "spawn", "bytes")


class Effect(enum.Enum):
    NONE = "it only computes numbers"
    DRAW = "it advances the generator that is its first argument"
    TEXT = "it makes a string, which stays with Python"
    SHOW = "it prints or logs, which waits until the kernel has finished"


@dataclass(frozen=True, eq=False)
class Operand:
    """Stands among a call's arguments for a number or an array of the kernel's."""

    dtype: DType
    rank: int
    is_list: bool = False  # Python has a list of its rows


@dataclass(frozen=True)
class Text:
    """A string that an earlier call-out made."""

    ticket: Term
    site: Site


@dataclass(eq=False)
class CallOut:
    """`arguments` are the positional ones and the keywords, with stand-ins among them."""

    callee: Any
    effect: Effect
    rule: Rule | None
    location: str
    arguments: tuple[tuple[Any, ...], dict[str, Any]] = field(init=False)
    passed: list[Operand | Text] = field(default_factory=list)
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


def is_possible(b: Builder, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Does the table say that the call changes nothing, or is it a random draw?"""
    position = out_position(callee) if callable(callee) else None
    if "out" in kwargs or (position is not None and position < len(args)):
        return False
    name = calls.name_of(callee)
    if name.startswith("operator.") and _joins_lists(args):
        return False
    if name in _ON_SETS:
        return _are_integers(b, [*args, *kwargs.values()])
    rule = None if name in _READ_MEMORY else registry.rule_for(name, args, kwargs)
    is_pure = isinstance(rule, Primitive | Elementwise | Constant | Composite)
    return _is_draw(callee) or (is_pure and not getattr(rule, "writes", False))


def _are_integers(b: Builder, operands: Sequence[Any]) -> bool:
    with b.scratch():
        return all(sequences.as_numeric(b, x).dtype.kind in "iub" for x in operands)


def _joins_lists(operands: Sequence[Any]) -> bool:
    """A list of numbers is passed as an array, on which `+` and `*` mean something else."""
    has_list = any(isinstance(x, Outer | GrowingList | Range) for x in operands)
    return has_list and not any(isinstance(x, View | Computed) for x in operands)


def _is_draw(callee: Any) -> bool:
    is_method = isinstance(callee, calls.Method) and callee.owner in GENERATORS
    return is_method and callee.name not in _NOT_DRAWS


def compute(
    b: Builder,
    callee: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    rule: Rule | None = None,
) -> Any:
    """The result of a call that `is_possible`, or that comes with a rule."""
    is_in_every_pass = b.depth and not any(one.block.is_arm for one in b.open)
    given = [*args, *kwargs.values()]
    if not is_in_every_pass or _is_draw(callee) or not all(_is_fixed(b, x) for x in given):
        return _called(b, callee, args, kwargs, rule)
    with b.at_the_start():  # as for the indices of a triangle, one call serves every pass
        found = _called(b, callee, args, kwargs, rule)
    return _copied(b, found)


def _is_fixed(b: Builder, value: Any) -> bool:
    if isinstance(value, Number):
        terms = (value.term, value.form, value.is_integer)
        is_constant = value.dtype.kind != "f" or value.term.op == "constant"
        return is_constant and not (value.value.depth or any(map(b.depth_of, terms)))
    if isinstance(value, tuple):
        return all(_is_fixed(b, item) for item in value)
    return value is None or isinstance(value, str | bool | type | np.dtype)


def _copied(b: Builder, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_copied(b, item) for item in value])
    if isinstance(value, Complex):
        return Complex(_copied(b, value.real), _copied(b, value.imag))
    if isinstance(value, Number) or not getattr(value, "is_writable", True):
        return value
    copy = arrays.copy_of(b, value)
    return reordered(copy) if value.may_be_reordered else copy


def _called(
    b: Builder, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any], rule: Rule | None
) -> Any:
    name, given = calls.name_of(callee), [*args, *kwargs.values()]
    is_draw = _is_draw(callee)
    rule = rule or (None if is_draw else registry.rule_for(name, args, kwargs))
    call_out = CallOut(callee, Effect.DRAW if is_draw else Effect.NONE, rule, b.location)
    sender = _Sender(b, call_out, args, kwargs)
    if sender.has_other_order and any(x in ("A", "K") for x in given if isinstance(x, str)):
        raise Declined(f"`{name}` depends on the order of an array in memory")
    operands = [x for x in call_out.passed if isinstance(x, Operand)]
    call_out.site = ("result", b.place, *((x.dtype, x.rank) for x in operands))
    call_out.is_learnt = b.plan.get(call_out.site) is not None
    call_out.result = b.plan.get(call_out.site) or _guessed_type(call_out, sender.is_single)
    ticket, words = sender.send(), (_returned(b, slot) for slot in itertools.count(1))
    received = list(_received(b, call_out.result, words))
    outputs = [view.buffer for view in received if view.dtype.kind == "f"]
    if not isinstance(rule, Constant):
        b.emit(code.External(len(b.call_outs) - 1, ticket, tuple(sender.buffers), tuple(outputs)))
    result = _value(b, call_out.result, iter(received), not call_out.gives_view)
    return following(name, given, result, isinstance(rule, Elementwise))


def perform(
    b: Builder, effect: Effect, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Text | None:
    """Make or show a text."""
    ticket = _Sender(b, CallOut(callee, effect, None, b.location), args, kwargs).send()
    return Text(ticket, b.site()) if effect is Effect.TEXT else None


class _Sender:
    """Puts the arguments in buffers. The integers that describe them are `words`."""

    def __init__(
        self, b: Builder, call_out: CallOut, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        self.b, self.call_out = b, call_out
        self.buffers: list[Term] = []
        self.words: list[Term] = []
        self.has_other_order = False
        self._precisions: set[int] = set()
        self._is_textual = call_out.effect in (Effect.TEXT, Effect.SHOW)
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
            case Text(ticket) if self._is_textual:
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
        for part in parts:
            if isinstance(part, View) and self.call_out.gives_view:
                b.pin(part.buffer, "an array changes after a view has been taken of it")
        if first.dtype.kind == "f" and getattr(first, "form", None) is not PYTHON:
            self._precisions.add(first.dtype.itemsize)
        self.has_other_order |= not (isinstance(first, Number) or is_in_c_order(first))
        self.buffers.append(dense.buffer)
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


def _received(b: Builder, kind: Type, words: Iterator[Term]) -> Iterator[View]:
    """A copy of each result, whose last axis has a complex number's two parts or else one."""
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


def _value(b: Builder, kind: Type, received: Iterator[View], is_writable: bool) -> Any:
    if kind[0] == "tuple":
        return tuple.__new__(kind[1], [_value(b, x, received, is_writable) for x in kind[2]])
    dense = next(received)
    parts: list[Any] = [
        arrays.part_of(dense, position) for position in range(dense.shape[-1].value)
    ]
    if kind[0] != "array":
        parts = [Number(arrays.read(b, part, ()), FORMS[kind[0]]) for part in parts]
    elif len(parts) == 1:
        return replace(parts[0], is_writable=is_writable, may_be_reordered=not kind[3])
    elif is_writable:  # the parts of a complex array are kept apart
        parts = [arrays.copy_of(b, part) for part in parts]
        parts = [replace(part, may_be_reordered=not kind[3]) for part in parts]
    else:
        raise Declined("a call gives a view of a complex array")
    return Complex(*parts) if len(parts) > 1 else parts[0]


def _guessed_type(call_out: CallOut, is_single: bool) -> Type:
    name, (args, kwargs) = calls.name_of(call_out.callee), call_out.arguments
    options = {key: _kind_of(value) for key, value in kwargs.items()}
    kind = sampling.result_kind(name, list(map(_kind_of, args)), options, False)
    inexact = {"f": "f" if is_single else "d", "c": "F" if is_single else "D"}

    def type_for(part: kinds.Kind | None) -> Type:
        if isinstance(part, kinds.Tuple) and issubclass(part.cls, tuple):
            return ("tuple", part.cls, tuple(map(type_for, part.items)))
        if part is None or getattr(part, "rank", 0) is None:  # most results are like an operand
            operands = [x for x in call_out.passed if isinstance(x, Operand)]
            part = _kind_of(max(operands, key=lambda x: (x.dtype.kind in "fc", x.rank)))
        if not isinstance(part, kinds.Numeric):
            raise Declined(f"what `{name}` gives is not known before it runs")
        form, dtype, *rest = usual_type(part)
        is_fixed = form == "python" or dtype in (BOOL, INT)
        return (form, dtype if is_fixed else np.dtype(inexact[dtype.kind]), *rest)

    return type_for(kind)


def _kind_of(argument: Any) -> kinds.Kind:
    if isinstance(argument, Operand):
        fields = frozenset(argument.dtype.kind.replace("u", "i"))
        form = "array" if argument.rank else "scalar"
        return kinds.Numeric(fields, frozenset([form]), argument.rank)
    if isinstance(argument, tuple | list):
        return kinds.Tuple(
            tuple(map(_kind_of, argument)), list if type(argument) is list else tuple
        )
    cls = argument.cls if isinstance(argument, Handle) else type(argument)
    return kinds.Inert(cls) if cls in GENERATORS else literal_kind(argument)
