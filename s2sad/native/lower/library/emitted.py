"""The helpers that composites call, and that forward-mode code does, as in the loops of `hvp`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from s2sad.native.lower import arithmetic, arrays
from s2sad.native.lower.arithmetic import choose, ufunc
from s2sad.native.lower.library import creation, shapes
from s2sad.native.lower.library.table import implements
from s2sad.native.lower.sequences import as_numeric, each_item, items_of
from s2sad.native.lower.values import (
    BOXED,
    Computed,
    Number,
    Numeric,
    View,
    from_python,
)
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value
from s2sad.native.scalar.integers import ONE, ZERO, same
from s2sad.native.scalar.real_formulas import is_finite
from s2sad.native.scalar.terms import BOOL, FLOAT64, constant

_ARRAYS = "s2sad_rules.arrays"


def _usable(b: Builder, factor: Value, other: Value) -> Value:
    """Zero in place of a factor that is not finite, where the other one is zero."""
    is_masked = other.term.equals(0) & ~is_finite(factor.term)
    return choose(b, is_masked, arithmetic.zero(b, factor.term.dtype), factor)


def _scaled(b: Builder, x: Value, y: Value) -> Value:
    return ufunc(b, "multiply", _usable(b, x, y), _usable(b, y, x))


def _divide(b: Builder, x: Value, y: Value) -> Value:
    return ufunc(b, "divide", x, y)


def _binary(formula: Callable[..., Value], b: Builder, x: Any, y: Any, /) -> Numeric:
    operands = [as_numeric(b, x), as_numeric(b, y)]
    arithmetic.settle_promotion(b, operands)
    dtype = arithmetic.common_dtype(operands)
    result = arrays.mapped(
        b, functools.partial(formula, b), operands, dtype if dtype.kind == "f" else FLOAT64
    )
    if isinstance(result, Number):
        return replace(result, form=arithmetic.result_form([x, y]))
    return result


implements("s2sad_rules.scaled", "s2sad_rules.select", "s2sad_rules.times")(
    functools.partial(_binary, _scaled)
)
implements("s2sad_rules.divide")(functools.partial(_binary, _divide))


@implements("s2sad_rules.zeros_like")
def zeros_like(b: Builder, value: Any, /) -> Any:
    if not isinstance(value, View | Computed):
        return from_python(b, 0.0)
    return creation.zeros_like(b, value, value.dtype if value.dtype.kind == "f" else FLOAT64)


@implements("s2sad_rules.as_buffer")
def as_buffer(b: Builder, tangent: Any, like: Any, /) -> Any:
    if not isinstance(like, View | Computed):
        return tangent
    return creation.astype(b, spread(b, tangent, like), like.dtype)


@implements("s2sad_rules.spread")
def spread(b: Builder, direction: Any, like: Any, /) -> Numeric:
    given, model = as_numeric(b, direction), as_numeric(b, like)
    shape = arrays.fitted(b, model.shape, given)
    if isinstance(given, Number):
        return (
            creation.full_like(b, model, given, arithmetic.common_dtype([given, model]))
            if shape
            else given
        )
    added = len(shape) - len(given.shape)
    axes = [None if size is ONE else (axis, ONE) for axis, size in enumerate(given.shape)]
    if not added and all(axes):
        return given
    view = arrays.in_memory(b, given)
    stretched = arrays.rearranged(view, shape, (ZERO,) * len(axes), [*[None] * added, *axes])
    return replace(stretched, is_writable=False)


@implements("s2sad_rules.real_like")
def real_like(b: Builder, direction: Any, like: Any, /) -> Any:
    """A call with a complex argument never comes here."""
    return direction


@implements("s2sad_rules.with_slope")
def with_slope(b: Builder, value: Any, formula: Any, /) -> Numeric:
    def joined(own: Value, other: Value) -> Value:
        return b.let("with_slope", own.term, {0: other}, lambda _: constant(1, own.term.dtype))

    return _binary(lambda _, *both: joined(*both), b, value, formula)


@implements("s2sad_rules.runtime.memory.tape.frozen")
def frozen(b: Builder, value: Any, /) -> Any:
    """Only a pullback needs the copy, and that of a kernel saves what it reads."""
    return value


@implements(f"{_ARRAYS}.namespaces.is_array")
def is_array(b: Builder, value: Any, /) -> Any:
    if isinstance(value, Number):
        b.check(value.form.differs(BOXED), "an array has rank 0")
    return from_python(b, isinstance(value, View | Computed))


@implements("s2sad_rules.detached")
def detached(b: Builder, tangent: Any, /) -> Numeric:
    if not isinstance(tangent, Numeric):
        raise Declined("a tangent is not a number or an array")
    return creation.copy_method(b, tangent)


@implements(f"{_ARRAYS}.namespaces.namespace")
def namespace(b: Builder, *values: Any) -> Any:
    return np


@implements(f"{_ARRAYS}.namespaces.is_device_array", f"{_ARRAYS}.matrices.keeps_a_mask")
def is_device_array(b: Builder, value: Any, /) -> Any:
    return from_python(b, False)


@implements(f"{_ARRAYS}.namespaces.is_complex")
def is_complex(b: Builder, value: Any, /) -> Any:
    """A call with a complex argument never comes here."""
    return from_python(b, False)


@implements(f"{_ARRAYS}.namespaces.is_inexact")
def is_inexact(b: Builder, value: Any, /) -> Any:
    return from_python(b, isinstance(value, Numeric) and value.dtype.kind == "f")


@implements(f"{_ARRAYS}.namespaces.field_of")
def field_of(b: Builder, value: Any, /) -> str:
    if not isinstance(value, View | Computed):
        raise Declined("`field_of` has a loop kernel only for arrays")
    return str(value.dtype.kind).replace("u", "i")


@implements(f"{_ARRAYS}.namespaces.shape_of")
def shape_of(b: Builder, value: Any, /) -> Any:
    return shapes.attribute(b, value, "shape") if isinstance(value, Numeric) else ()


@implements(f"{_ARRAYS}.matrices.on_diagonal")
def on_diagonal(b: Builder, a: Any, /) -> Numeric:
    return arrays.computed(b, a.shape[-2:], BOOL, lambda index: b.plain(same(*index)))


@implements(f"{_ARRAYS}.residence.filled")
def filled(b: Builder, like: Any, shape: Any, value: Any, /) -> Numeric:
    return creation.full(b, shape, value, as_numeric(b, like).dtype)


@implements(f"{_ARRAYS}.residence.counting")
def counting(b: Builder, like: Any, count: Any, /) -> Any:
    return creation.arange(b, count)


@implements(f"{_ARRAYS}.shaping.as_array")
def as_array(b: Builder, value: Any, /, *others: Any) -> Numeric:
    return creation.asarray(b, value)


@implements(f"{_ARRAYS}.shaping.integers")
def integers(b: Builder, values: Any, /) -> tuple[Any, ...]:
    return (values,) if isinstance(values, Number) else each_item(items_of(b, values))
