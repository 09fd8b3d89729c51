"""New arrays, and copies of old ones."""

from __future__ import annotations

import functools
import math
from collections import namedtuple
from dataclasses import replace
from typing import Any

import numpy as np

from s2sad.native.lower import arithmetic, arrays, indexing
from s2sad.native.lower.library.shapes import attribute, flat_if
from s2sad.native.lower.library.table import (
    IMPLEMENTATIONS,
    as_array,
    as_axes,
    as_axis,
    as_shape,
    implements,
)
from s2sad.native.lower.memory_order import is_in_c_order, reordered
from s2sad.native.lower.sequences import as_numeric
from s2sad.native.lower.values import (
    PYTHON,
    SCALAR,
    Computed,
    Index,
    Number,
    Numeric,
    Shape,
    View,
    dense_strides,
    from_python,
    literal,
    supported,
)
from s2sad.native.scalar import real_formulas
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value
from s2sad.native.scalar.integers import INT, ONE, ZERO, larger, minus, plus, same, smaller, whole
from s2sad.native.scalar.terms import FLOAT64, DType, Term, call, cast, constant, select


def _dtype(given: Any, default: DType) -> DType:
    if isinstance(given, Numeric | tuple):
        raise Declined("the dtype is not known before the loop runs")
    return default if given is None else supported(given)


def _filled(b: Builder, shape: Shape, dtype: DType, value: Numeric) -> Numeric:
    shape = arrays.fitted(b, tuple(arrays.checked_length(b, size) for size in shape), value)
    cost = arrays.cost_of(value) + bool(value.shape)
    return arrays.boxed(
        arrays.computed(b, shape, dtype, lambda i: arrays.read_broadcast(b, value, i), cost)
    )


@implements("full")
def full(b: Builder, shape: Any, fill_value: Any, dtype: Any = None) -> Numeric:
    value = as_numeric(b, fill_value)
    return _filled(b, as_shape(b, shape), _dtype(dtype, value.dtype), value)


@implements("full_like")
def full_like(b: Builder, a: Any, fill_value: Any, dtype: Any = None) -> Numeric:
    like = as_numeric(b, a)
    return _filled(b, like.shape, _dtype(dtype, like.dtype), as_numeric(b, fill_value))


@implements("zeros", "empty")
def zeros(b: Builder, shape: Any, dtype: Any = None) -> Numeric:
    return full(b, shape, Number(b.plain(ZERO)), _dtype(dtype, FLOAT64))


@implements("ones")
def ones(b: Builder, shape: Any, dtype: Any = None) -> Numeric:
    return full(b, shape, Number(b.plain(ONE)), _dtype(dtype, FLOAT64))


@implements("zeros_like", "empty_like")
def zeros_like(b: Builder, a: Any, /, dtype: Any = None) -> Numeric:
    return full_like(b, a, Number(b.plain(ZERO)), dtype)


@implements("ones_like")
def ones_like(b: Builder, a: Any, /, dtype: Any = None) -> Numeric:
    return full_like(b, a, Number(b.plain(ONE)), dtype)


@implements("eye")
def eye(b: Builder, n: Any, /, M: Any = None, k: Any = None, dtype: Any = None) -> Numeric:
    like, shift = zeros(b, (n, n if M is None else M), dtype), _band(b, k)

    def element(index: Index) -> Value:
        return b.plain(same(plus(index[0], shift), index[1]))

    return arrays.computed(b, like.shape, like.dtype, element, cost=0)


@implements("identity")
def identity(b: Builder, n: Any, dtype: Any = None) -> Numeric:
    return eye(b, n, dtype=dtype)


def _band(b: Builder, k: Any) -> Term:
    """The number of a diagonal."""
    shift = ZERO if k is None else arithmetic.as_index(k)
    arrays.checked_length(b, abs(shift))
    return shift


@implements("arange")
def arange(
    b: Builder, first: Any, second: Any = None, third: Any = None, /, dtype: Any = None
) -> Any:
    if dtype is None and any(x and x.dtype.kind == "f" for x in (first, second, third)):
        return _steps_of_floats(b, first, second, third)
    numbers = as_numeric(b, arithmetic.make_range(b, first, second, third))
    return arrays.computed(b, numbers.shape, _dtype(dtype, INT), arrays.reader(b, numbers), cost=0)


def _steps_of_floats(b: Builder, *given: Any) -> Numeric:
    first, second, third = (None if x is None else _as_float(b, x) for x in given)
    start, stop = (arithmetic.zero(b, FLOAT64), first) if second is None else (first, second)
    step = third or b.plain(constant(1, FLOAT64))
    assert start and stop
    count = arithmetic.convert(b, b.plain(call("ceil", (stop.term - start.term) / step.term)), INT)
    ufunc = functools.partial(arithmetic.ufunc, b)
    rounded_step = ufunc("subtract", ufunc("add", start, step), start)

    def element(index: Index) -> Value:
        return ufunc(
            "add", start, ufunc("multiply", b.plain(cast(index[0], FLOAT64)), rounded_step)
        )

    length = arrays.checked_length(b, larger(count.term, ZERO))
    return arrays.computed(b, (length,), FLOAT64, element)


def _as_float(b: Builder, number: Any) -> Value:
    if not isinstance(number, Number) or number.dtype not in (INT, FLOAT64):
        raise Declined("a range of floats has a loop kernel only between two numbers")
    return arithmetic.convert(b, number.value, FLOAT64)


@implements("linspace")
def linspace(b: Builder, start: Any, stop: Any, num: Any = None, endpoint: Any = True) -> Numeric:
    first, last = _as_float(b, start), _as_float(b, stop)
    count = arrays.checked_length(b, whole(50) if num is None else arithmetic.as_index(num))
    steps = minus(count, ONE) if literal(endpoint) else count
    b.check(steps > 0, "`np.linspace` takes no step", b.calling_out)
    ufunc = functools.partial(arithmetic.ufunc, b)
    step = ufunc("divide", ufunc("subtract", last, first), b.plain(cast(steps, FLOAT64)))

    def element(index: Index) -> Value:
        inner = ufunc("add", ufunc("multiply", b.plain(cast(index[0], FLOAT64)), step), first)
        return arithmetic.choose(b, index[0].equals(steps), last, inner)

    return arrays.computed(b, (count,), FLOAT64, element)


@implements("array")
def array(b: Builder, source: Any, /, dtype: Any = None, *, copy: Any = True) -> Numeric:
    if not literal(copy):
        raise Declined("`np.array` has a loop kernel only as a copy")
    found = as_numeric(b, source)
    if found is source or _dtype(dtype, found.dtype) != found.dtype:
        found = arrays.copy_of(b, found, _dtype(dtype, found.dtype))
    return arrays.boxed(found)


@implements("asarray", "asanyarray")
def asarray(b: Builder, a: Any, dtype: Any = None) -> Numeric:
    is_ready = isinstance(a, View | Computed) and _dtype(dtype, a.dtype) == a.dtype
    return a if is_ready else array(b, a, dtype)


@implements("ascontiguousarray")
def ascontiguousarray(b: Builder, a: Any, dtype: Any = None) -> Numeric:
    given = arrays.in_memory(b, as_array(b, asarray(b, a, dtype)))
    if not is_in_c_order(given) or given.strides != dense_strides(given.shape):
        return arrays.doubtful_copy(b, given, b.calling_out)
    # A strided input looks dense here.
    b.pin(given.buffer, "an array changes that may have been copied", b.calling_out)
    return given


@implements("copy")
def copy(b: Builder, a: Any) -> Numeric:
    return array(b, a)


@implements("ndarray.copy")
def copy_method(b: Builder, a: Numeric, /) -> Numeric:
    return a if isinstance(a, Number) else array(b, a)


@implements("astype", "ndarray.astype")
def astype(b: Builder, a: Numeric, /, dtype: Any, *, copy: Any = True) -> Numeric:
    if not literal(copy) and a.shape:
        return asarray(b, a, _dtype(dtype, FLOAT64))
    return arrays.copy_of(b, a, _dtype(dtype, FLOAT64))


@implements("result_type", "promote_types")
def result_type(b: Builder, *operands: Any) -> DType:
    def promoted(x: Any) -> Any:
        if not isinstance(x, Number) or x.form is SCALAR:
            return x.dtype if isinstance(x, Numeric) else x
        if x.form is not PYTHON:
            raise Declined("the dtype is not known before the loop runs")
        return x.dtype.type().item()

    return supported(np.result_type(*map(promoted, operands)))


@implements("issubdtype")
def issubdtype(b: Builder, dtype: Any, kind: Any, /) -> Any:
    return from_python(b, np.issubdtype(np.dtype(dtype), kind))


_Info = namedtuple("_Info", "eps max min tiny smallest_normal others")


@implements("finfo")
def finfo(b: Builder, dtype: Any) -> _Info:
    """A slice stands for the other attributes, so that this cannot outlive the kernel."""
    info = np.finfo(_dtype(dtype, FLOAT64))
    limits = (constant(float(getattr(info, name)), info.dtype) for name in _Info._fields[:-1])
    return _Info._make([*(Number(b.plain(limit)) for limit in limits), slice(None)])


def _scalar_type(dtype: str, b: Builder, value: Any, /) -> Numeric:
    if not isinstance(value, Number):
        raise Declined(f"`{dtype}` is given something other than a number")
    return Number(arithmetic.convert(b, value.value, supported(dtype)))


for _name in ("float64", "float32", "int64", "int32"):
    IMPLEMENTATIONS[f"numpy.{_name}"] = functools.partial(_scalar_type, _name)


@implements("diag")
def diag(b: Builder, v: Any, k: Any = None) -> Numeric:
    given, shift = as_array(b, v), _band(b, k)
    if len(given.shape) > 2:
        raise Declined("`np.diag` is given more than a matrix")
    if len(given.shape) == 2:
        return diagonal(b, given, k)
    if shift is ZERO:
        zero = arithmetic.zero(b, given.dtype)

        def element(index: Index) -> Value:
            return arithmetic.choose(b, same(*index), arrays.read(b, given, index[:1]), zero)

        return arrays.computed(b, given.shape * 2, given.dtype, element, arrays.cost_of(given) + 1)
    size = arrays.checked_length(b, given.shape[0] + abs(shift))
    matrix = arrays.allocate(b, (size, size), given.dtype, is_zeroed=True)
    start = select(shift < 0, -shift * size, shift)
    band = replace(matrix, shape=given.shape, offset=start, strides=(size + ONE,))
    arrays.fill(b, band, arrays.reader(b, given))
    return matrix


def triangle(is_lower: bool, b: Builder, m: Any, k: Any = None) -> Numeric:
    given, shift = as_array(b, m), ZERO if k is None else arithmetic.as_index(k)
    if len(given.shape) < 2:
        raise Declined("only a matrix has a triangle in a loop kernel")
    zero = arithmetic.zero(b, given.dtype)

    def element(index: Index) -> Value:
        band = index[-1] - index[-2]
        is_kept = band <= shift if is_lower else band >= shift
        return arithmetic.choose(b, is_kept, arrays.read(b, given, index), zero)

    return arrays.computed(b, given.shape, given.dtype, element, arrays.cost_of(given) + 1)


IMPLEMENTATIONS["numpy.tril"] = functools.partial(triangle, True)
IMPLEMENTATIONS["numpy.triu"] = functools.partial(triangle, False)


@implements("diagonal", "ndarray.diagonal")
def diagonal(b: Builder, a: Any, offset: Any = None, axis1: Any = 0, axis2: Any = 1) -> View:
    return reordered(replace(_diagonal(b, a, _band(b, offset), (axis1, axis2)), is_writable=False))


def _diagonal(b: Builder, a: Any, shift: Term = ZERO, axes: tuple[Any, Any] = (0, 1)) -> View:
    view = arrays.in_memory(b, as_array(b, a))
    pair = as_axes(b, axes, len(view.shape))
    for axis, start in zip(pair, (larger(-shift, ZERO), larger(shift, ZERO)), strict=True):
        if shift is not ZERO:
            view = arrays.window(view, axis, start, larger(minus(view.shape[axis], start), ZERO))
    others = [axis for axis in range(len(view.shape)) if axis not in pair]
    shape = (*(view.shape[k] for k in others), smaller(*(view.shape[k] for k in pair)))
    strides = (*(view.strides[k] for k in others), view.strides[pair[0]] + view.strides[pair[1]])
    return replace(view, shape=shape, strides=strides)


@implements("fill_diagonal")
def fill_diagonal(b: Builder, a: Any, val: Any) -> None:
    if not isinstance(a, View | Computed) or len(a.shape) != 2:
        raise Declined("`fill_diagonal` has a loop kernel only for a matrix")
    arrays.assign(b, arrays.writable(b, _diagonal(b, a)), as_numeric(b, val))


@implements("copy.copy", "copy.deepcopy")
def copied(b: Builder, x: Any, /) -> Numeric:
    if not isinstance(x, View | Computed):
        raise Declined("a copy has a loop kernel only for an array")
    return arrays.copy_of(b, x)


@implements("clip", "ndarray.clip")
def clip(b: Builder, a: Any, a_min: Any, a_max: Any) -> Numeric:
    given, low, high = as_numeric(b, a), a_min, a_max
    if given.dtype.kind != "f" and (low is None or high is None):
        bound = as_numeric(b, high if low is None else low)
        if bound.dtype != given.dtype:
            raise Declined("`clip` of integers has a loop kernel only with bounds like them")
        rule = arithmetic.rule_named("numpy.minimum" if low is None else "numpy.maximum", 2)
        return arrays.elementwise(b, rule, [given, bound])
    pairs = [(low, -math.inf), (high, math.inf)]
    bounds = [from_python(b, end) if x is None else as_numeric(b, x) for x, end in pairs]
    return arrays.elementwise(b, arithmetic.rule_named("numpy.clip", 3), [given, *bounds])


@implements("take", "ndarray.take")
def take(b: Builder, a: Any, indices: Any, axis: Any = None) -> Numeric:
    given = flat_if(b, a, axis is None)
    leading = (slice(None),) * as_axis(literal(axis) or 0, len(given.shape))
    if (places := as_numeric(b, indices)).dtype.kind == "b":  # as 0 and 1, not as a mask
        raise Declined("`take` has no loop kernel for booleans")
    return arrays.copy_of(b, indexing.get_items(b, given, (*leading, places)))


@implements("round", "around", "ndarray.round")
def rounded(b: Builder, a: Any, /) -> Numeric:
    given = as_numeric(b, a)
    if given.dtype.kind != "f":
        raise Declined("`round` has a loop kernel only for floats")
    return arrays.elementwise(b, arithmetic.rule_named("numpy.rint", 1), [given])


@implements("sign")
def sign(b: Builder, a: Any, /) -> Numeric:
    given = as_numeric(b, a)
    if given.dtype.kind != "f":
        raise Declined("`sign` has a loop kernel only for floats")
    return arrays.mapped(b, lambda x: b.plain(real_formulas.sign(x.term)), [given], given.dtype)


@implements("real", "ndarray.conj", "ndarray.conjugate", "s2sad_rules.conj")
def unchanged(b: Builder, a: Any, /) -> Numeric:
    return as_numeric(b, a)


@implements("imag")
def imag(b: Builder, a: Any, /) -> Any:
    return attribute(b, as_numeric(b, a), "imag")


@implements("conjugate")
def conjugate(b: Builder, a: Any, /) -> Numeric:
    return arrays.copy_of(b, as_numeric(b, a))


@implements("s2sad_rules.stop_gradient")
def stop_gradient(b: Builder, a: Any, /) -> Numeric:
    if not isinstance(a, Numeric):
        raise Declined("`stop_gradient` has a loop kernel only for numbers and arrays")
    if isinstance(a, Number):
        return replace(a, value=b.plain(a.term))
    return arrays.mapped(b, lambda value: b.plain(value.term), [a], a.dtype)
