"""Make a call-out whose operands vary, and keep what its pullback needs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from s2sad.native.lower.exchange import CallOut, Operand
from s2sad_rules.arrays.namespaces import is_inexact
from s2sad_rules.runtime.boundary.calls import default_compiler
from s2sad_rules.runtime.follow.dispatch import route
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.table import forms

Pullback = Callable[[list[Any]], list[Any]]  # from the results' cotangents to the operands'
Args = list[Any]
Kwargs = dict[str, Any]

_ZERO = bytes(16)


def leaves_of(result: Any) -> list[Any]:
    is_several = isinstance(result, tuple)
    return [leaf for item in result for leaf in leaves_of(item)] if is_several else [result]


class Differentiated:
    """A call-out, for one choice of the operands that vary."""

    def __init__(self, call_out: CallOut, varying: Sequence[bool]) -> None:
        operands = [x for x in call_out.passed if isinstance(x, Operand)]
        self.wanted = [x for x, varies in zip(operands, varying, strict=True) if varies]
        self._call_out = call_out
        self._parts = _serving_parts(call_out, self.wanted)
        self._reads_result = any(part.reads_result for part, _ in self._parts)
        is_linear = self._parts and getattr(call_out.rule, "linear", False)
        positional = enumerate(call_out.arguments[0] if is_linear else ())
        self._unread = [i for i, x in positional if any(x is one for one in self.wanted)]

    def call(self, args: Args, kwargs: Kwargs, sources: list[Any]) -> tuple[Any, Pullback]:
        if not self._parts:
            return _recorded(*self._call_out.bound(args), kwargs, sources)
        function, given = self._call_out.bound(args)
        result = function(*given, **kwargs)
        for position in self._unread:
            args[position] = _outline(args[position])
        kept = result if self._reads_result or isinstance(result, tuple) else None
        return result, functools.partial(self._pull, kept, args, kwargs)

    def _pull(self, result: Any, args: Args, kwargs: Kwargs, cotangents: list[Any]) -> list[Any]:
        whole = cotangents[0] if result is None else _nested_like(result, iter(cotangents))
        answers, found = {}, []
        for part, place in self._parts:
            if part not in answers:
                answers[part] = part.function(whole, *[result] * part.reads_result, *args, **kwargs)
            found.append(answers[part][place] if part.returns_tuple else answers[part])
        return found


def _serving_parts(call_out: CallOut, wanted: list[Operand]) -> list[tuple[forms.Pullback, int]]:
    """Each operand's pullback and its place there, if each is an argument that needs no change."""
    rule, (args, kwargs) = call_out.rule, call_out.arguments
    if not isinstance(rule, forms.Primitive) or rule.sequence:
        return []
    given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
    slots, found = rule.slots(len(args), tuple(kwargs)) or {}, {}
    for part in rule.pullbacks:
        for place, name in enumerate(part.wrt):
            argument = given.get(slots.get(name))
            if isinstance(argument, tuple | list) or getattr(argument, "is_list", False):
                return []
            found[argument] = (part, place)
    return [found[x] for x in wanted] if all(x in found for x in wanted) else []


def _outline(value: Any) -> Any:
    """What has an array's shape and dtype, and holds no memory."""
    if type(value) is not np.ndarray:
        return value
    return np.ndarray(value.shape, value.dtype, _ZERO, 0, (0,) * value.ndim)


def _nested_like(result: Any, cotangents: Iterator[Any]) -> Any:
    if isinstance(result, tuple):
        return tuple([_nested_like(item, cotangents) for item in result])
    return next(cotangents) if is_inexact(result) else np.zeros(np.shape(result))[()]


def _recorded(
    function: Any, args: Args, kwargs: Kwargs, sources: list[Any]
) -> tuple[Any, Pullback]:
    """The call as a run-time step, which any rule can be."""
    memory = Memory(route, default_compiler())
    memory.track(*sources)
    result = memory.step(function, *args, **kwargs)

    def pullback(cotangents: list[Any]) -> list[Any]:
        memory.rewind()
        for leaf, cotangent in zip(filter(is_inexact, leaves_of(result)), cotangents, strict=True):
            memory.add(leaf, cotangent)
        memory.unwind()
        return list(map(memory.take, sources))

    return result, pullback
