"""Calls that a kernel hands back to Python, so that no single operation loses it a loop.

The types of the results are guessed from samples, and a call that gives others teaches them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from s2sad.analysis import kinds, pure_sources, sampling
from s2sad.analysis.signatures import GENERATORS, literal_kind
from s2sad.native.lower import arrays, calls, sequences
from s2sad.native.lower.exchange import CallOut, Effect, Operand, Sender, receive, result_from
from s2sad.native.lower.lists import GrowingList
from s2sad.native.lower.memory_order import following, reordered
from s2sad.native.lower.outside import Handle, Outer
from s2sad.native.lower.paths import Type, usual_type
from s2sad.native.lower.values import (
    Complex,
    Computed,
    Display,
    Kept,
    Number,
    Range,
    Text,
    View,
    flattened,
)
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import INT, ONE
from s2sad.native.scalar.terms import BOOL, call
from s2sad_rules.runtime.follow.rule_steps import out_position
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Composite, Constant, Elementwise, Primitive, Rule

# These look at where an array's elements are, which a copy does not keep.
_READ_MEMORY = frozenset([
    "ndarray.view", "numpy.isfortran", "numpy.shares_memory", "numpy.may_share_memory",
    "numpy.lib.stride_tricks.as_strided",
])  # fmt: skip
_IN_FORTRAN_ORDER = ("scipy.linalg.", "s2sad_rules.arrays.matrices.")  # as their results may be
_COST = 4  # in statements of emitted Python
_NOT_DRAWS = ("shuffle", "permuted", "seed", "set_state", "get_state", "spawn", "bytes")


def is_possible(b: Builder, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Does the table say that the call changes nothing, or is it a random draw?"""
    position = out_position(callee) if callable(callee) else None
    if "out" in kwargs or (position is not None and position < len(args)):
        return False
    name = calls.name_of(callee)
    if name.startswith("operator.") and _joins_lists(args):
        return False
    if pure_sources.name_if_pure(callee, args, kwargs):
        return True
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
    b.count_gain(-_COST)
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
    sender = Sender(b, call_out, args, kwargs)
    if sender.has_other_order and any(x in ("A", "K") for x in given if isinstance(x, str)):
        raise Declined(f"`{name}` depends on the order of an array in memory")
    operands = [x for x in call_out.passed if isinstance(x, Operand)]
    call_out.site = ("result", b.place, *((x.dtype, x.rank) for x in operands))
    call_out.is_learnt = b.plan.get(call_out.site) is not None
    call_out.result = b.plan.get(call_out.site) or _guessed_type(sender)
    ticket, received = sender.send(), receive(b, call_out.result)
    for shape in (view.shape[:-1] for view in received):
        pairs = zip(shape, sender.shapes.get(len(shape), ()), strict=False)
        b.likely_sizes.update(pair for pair in pairs if pair[0] is not ONE)
    outputs = [view.buffer for view in received if view.dtype.kind == "f"]
    if not isinstance(rule, Constant):
        b.emit(code.External(len(b.call_outs) - 1, ticket, tuple(sender.buffers), tuple(outputs)))
    result = result_from(b, call_out.result, iter(received), not call_out.gives_view)
    return following(name, given, result, isinstance(rule, Elementwise))


def perform(
    b: Builder, effect: Effect, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Text | None:
    """Make or show a text."""
    ticket = Sender(b, CallOut(callee, effect, None, b.location), args, kwargs).send()
    given = list(flattened(args))
    fields = [x.term for x in given if isinstance(x, Number)]
    fields += [term for x in given if isinstance(x, Text) for term in x.fields]
    return Text(ticket, b.site(), str, tuple(fields)) if effect is Effect.TEXT else None


def seeds(callee: Any) -> bool:
    return any(callee is x for x in (np.random.default_rng, np.random.RandomState, np.random.seed))


def seed(b: Builder, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Kept | None:
    """Make a generator, or reset the global one."""
    if not _are_integers(b, [x for x in (*args, *kwargs.values()) if x is not None]):
        raise Declined("a seed is not an integer")
    effect = Effect.SEED if callee is np.random.seed else Effect.GENERATOR
    ticket = Sender(b, CallOut(callee, effect, None, b.location), args, kwargs).send()
    cls = callee if isinstance(callee, type) else np.random.Generator
    return Kept(ticket, b.site(), cls) if effect is Effect.GENERATOR else None


def append_outside(b: Builder, items: Outer, item: Any) -> None:
    """As a loop keeps its history. The list gets a copy, once the kernel has finished."""
    parts = [getattr(x, "real", x) for x in flattened([item], keeps_lists=True)]
    if items.position is not None or any(isinstance(x, Display | Outer) for x in parts):
        raise Declined("it changes a list that was made outside the kernel")
    for view in (part for part in parts if isinstance(part, View)):
        b.pin(view.buffer, "an array changes after it has been put in a list from outside")
        b.check(call("origin", view.buffer) < 0, "it puts an input in a list from outside")
    perform(b, Effect.DEFERRED, calls.Method(list, "append"), [Handle(items.path, list), item], {})
    b.inputs.appended.append(items.path)


def _guessed_type(sender: Sender) -> Type:
    """Each wrong guess costs a compilation. A result mostly has the shape of an operand."""
    call_out, is_single = sender.call_out, sender.is_single
    name, (args, kwargs) = calls.name_of(call_out.callee), call_out.arguments
    options = {key: _kind_of(value) for key, value in kwargs.items()}
    if call_out.effect is Effect.DRAW:
        options.pop("p", None)  # a sample of chances would not sum to 1
    kind = sampling.result_kind(name, list(map(_kind_of, args)), options, False)
    inexact = {"f": "f" if is_single else "d", "c": "F" if is_single else "D"}

    def type_for(part: kinds.Kind | None) -> Type:
        if isinstance(part, kinds.Tuple) and issubclass(part.cls, tuple):
            return ("tuple", part.cls, tuple(map(type_for, part.items)))
        if part is None or getattr(part, "rank", 0) is None:  # most results are like an operand
            operands = [x for x in call_out.passed if isinstance(x, Operand)]
            if not operands:
                raise Declined(f"what `{name}` gives is not known before it runs")
            part = _kind_of(max(operands, key=lambda x: (x.dtype.kind in "fc", x.rank)))
        if not isinstance(part, kinds.Numeric):
            raise Declined(f"what `{name}` gives is not known before it runs")
        form, dtype, *rest = usual_type(part)
        if form == "array":
            like = sender.shapes.get(len(rest[0]))
            units = tuple(size is ONE for size in like) if like and len(like) > 1 else rest[0]
            rest = [units, len(units) < 2 or not name.startswith(_IN_FORTRAN_ORDER)]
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
    cls = argument.cls if isinstance(argument, Handle | Kept) else type(argument)
    return kinds.Inert(cls) if cls in GENERATORS else literal_kind(argument)
