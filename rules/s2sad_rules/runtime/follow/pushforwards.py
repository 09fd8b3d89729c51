"""The forward mode of rules that have only pullbacks.

A pushforward is the transpose of its pullback. So unless a function is linear, its tangent is the
gradient of `cotangent -> <pullback(cotangent), tangents>`, which reverse mode finds.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import conj, project, zeros_like
from s2sad_rules.arrays.namespaces import Array, field_of, is_array, is_inexact, namespace, shape_of
from s2sad_rules.arrays.residence import filled, host_scalar
from s2sad_rules.arrays.tangents import fitted, scaled
from s2sad_rules.runtime.follow.primitives import Application, as_arrays
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Function, Primitive, bookkeeping
from s2sad_rules.table.linearity import linearity

Tangents = Mapping[int | str, Any]  # by position or keyword, for the operands that vary


def pushforward(name: str, tangents: Tangents, result: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The tangent of `result`, which the function `name` gave for these arguments."""
    rule = registry.rule_for(name, args, kwargs)
    assert isinstance(rule, Primitive)
    with np.errstate(all="ignore"):
        return pushed(Application(rule, args, kwargs, result), tangents)


def pushed(call: Application, tangents: Tangents, callee: Function | None = None) -> Any:
    rule, result = call.rule, call.result
    xp = namespace(result, *tangents.values())
    tangents = {slot: as_arrays(xp, given, rule.sequence) for slot, given in tangents.items()}
    form = linearity(rule, call.slots)
    if callee and form == "separately":
        first, *others = [call.again(callee, {slot: given}) for slot, given in tangents.items()]
        return sum(others, first)
    if (callee and form == "jointly") or rule.pushforward:
        every = {slot: tangents.get(slot, _zeros(call.operands[slot])) for slot in call.varied}
        if callee and not rule.pushforward:
            return call.again(callee, {k: _with_methods(call.operands[k], every[k]) for k in every})
        return call.with_own_pushforward(every)
    if field_of(result) == "f" and not shape_of(result):
        total = _pairing(ones_like(result), call, tangents)  # it lives where the operands do
        return fitted(host_scalar(total) if type(result) is np.ndarray else total, result)
    return gradient_of(_pairing, ones_like(result), call, tangents)


def _pairing(cotangent: Any, call: Application, tangents: Tangents) -> Array:
    total: Array = 0.0
    for slot, piece in call.cotangents(cotangent, tangents):
        total = total + inner(piece, tangents[slot], call.operands[slot])
    return total


def inner(cotangent: Any, tangent: Any, like: Any) -> Array:
    """The real inner product of two directions at `like`, which may be a sequence of values."""
    if isinstance(like, list | tuple):
        return sum([inner(*triple) for triple in zip(cotangent, tangent, like, strict=True)], 0.0)
    if not is_inexact(like):
        return 0.0
    product = scaled(conj(tangent), project(cotangent, like))
    xp = namespace(product)
    return xp.real(xp.sum(product))


def gradient_of(function: Function, point: Any, *constants: Any) -> Any:
    """Reverse mode, from inside another derivative call."""
    from s2sad_rules.runtime.boundary import calls, reverse  # it is a layer above

    return reverse.value_and_gradients(calls.inner_call(function, point, *constants), False)[1][0]


@bookkeeping
def ones_like(value: Any) -> Any:
    """Where to take the slope of a linear map. At zero its masks would hide infinities."""
    if isinstance(value, list | tuple):
        return tuple(map(ones_like, value))
    if not is_inexact(value):
        return zeros_like(value)
    return filled(value, value.shape, 1) if is_array(value) else np.ones_like(value)[()]


@bookkeeping
def _zeros(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_zeros(item) for item in value]
    return zeros_like(value) if field_of(value) else value


def _with_methods(value: Any, tangent: Any) -> Any:
    """The tangent of a NumPy scalar may be a Python float, which has no `sum` or `item`."""
    if is_array(value) and not is_array(tangent):
        return namespace(value).asarray(tangent)
    return np.asarray(tangent)[()] if isinstance(value, np.generic) else tangent
