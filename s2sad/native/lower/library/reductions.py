"""Reductions and scans."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2sad.native.lower import arithmetic, arrays, operators
from s2sad.native.lower.arithmetic import convert, rule_named, ufunc
from s2sad.native.lower.contraction import contract, fold
from s2sad.native.lower.library.axes import permuted
from s2sad.native.lower.library.shapes import flat_if
from s2sad.native.lower.library.table import IMPLEMENTATIONS, as_array, as_axes, implements
from s2sad.native.lower.sequences import as_numeric, with_unit_axis
from s2sad.native.lower.values import (
    Array,
    Display,
    Index,
    Number,
    Numeric,
    Shape,
    View,
    from_python,
    literal,
    python_number,
    supported,
)
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value, Write
from s2sad.native.scalar.integers import INT, ONE, TRUE, ZERO, minus, plus, product, smaller
from s2sad.native.scalar.real_formulas import is_finite
from s2sad.native.scalar.terms import BOOL, FLOAT64, DType, Term, call, cast, constant, select

Reducer = Callable[[Shape, arrays.Element], Value]


def _sum_dtype(array: Numeric) -> DType:
    return supported(np.zeros(0, array.dtype).sum().dtype)


def _float_dtype(array: Numeric) -> DType:
    return array.dtype if array.dtype.kind == "f" else FLOAT64


def _with_axes(b: Builder, result: Numeric, axes: Sequence[int], keepdims: Any) -> Numeric:
    for axis in sorted(axes) if literal(keepdims) else ():
        result = with_unit_axis(b, result, axis)
    return result


def _reduced(
    b: Builder,
    array: Array,
    axis: Any,
    keepdims: Any,
    dtype: DType,
    reducer: Reducer,
    may_be_empty: bool = False,
) -> Numeric:
    """Apply `reducer` to the shape and the elements of each stretch."""
    axes = as_axes(b, axis, len(array.shape))
    kept = [other for other in range(len(array.shape)) if other not in axes]
    moved = permuted(array, [*kept, *sorted(axes)])
    outer, inner = moved.shape[: len(kept)], moved.shape[len(kept) :]
    if not may_be_empty:
        b.check(product(inner) > 0, "a reduction is given nothing")

    def element(index: Index) -> Value:
        return reducer(inner, lambda rest: arrays.read(b, moved, index + rest))

    return _with_axes(b, arrays.stored(b, outer, dtype, element), axes, keepdims)


@implements("sum", "ndarray.sum")
def total(b: Builder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Numeric:
    array = as_numeric(b, a)
    labels, axes = range(len(array.shape)), as_axes(b, axis, len(array.shape))
    kept = [label for label in labels if label not in axes]
    return _with_axes(b, contract(b, [(array, labels)], kept, _sum_dtype(array)), axes, keepdims)


@implements("mean", "ndarray.mean")
def mean(b: Builder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    array = as_numeric(b, a)
    count = product(array.shape[along] for along in as_axes(b, axis, len(array.shape)))
    b.check(count > 0, "a reduction is given nothing")
    summed = total(b, arrays.copy_of(b, array, _float_dtype(array)), axis, keepdims=keepdims)
    return operators.operate(b, "truediv", [summed, python_number(b, count)])


@implements("average")
def average(b: Builder, a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return mean(b, a, axis)
    array, shares = as_array(b, a), as_array(b, weights)
    labels, axes = range(len(array.shape)), as_axes(b, axis, len(array.shape))
    if {array.dtype, shares.dtype} - {INT, FLOAT64} or len(shares.shape) != len(axes):
        raise Declined("`np.average` has no loop kernel for these weights")
    if axis is not None and len(axes) > 1:
        raise Declined("`np.average` has a loop kernel only along one axis or all")
    whole = contract(b, [(shares, axes)], [], FLOAT64)
    assert isinstance(whole, Number)
    b.check(whole.term.differs(0), "the weights sum to zero")
    kept = [label for label in labels if label not in axes]
    weighted = contract(b, [(array, labels), (shares, axes)], kept, FLOAT64)
    return operators.operate(b, "truediv", [weighted, whole])


@implements("var", "ndarray.var")
def variance(b: Builder, a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    array = as_array(b, a)
    deviation = operators.operate(b, "sub", [array, mean(b, array, axis, keepdims=True)])
    squares = arrays.elementwise(b, rule_named("numpy.square", 1), [deviation])
    count = product(array.shape[along] for along in as_axes(b, axis, len(array.shape)))
    freedom = count - arithmetic.as_index(from_python(b, ddof))
    b.check(freedom > 0, "a variance has no degrees of freedom")
    summed = total(b, squares, axis, keepdims=keepdims)
    return operators.operate(b, "truediv", [summed, python_number(b, freedom)])


@implements("std", "ndarray.std")
def deviation(b: Builder, a: Any, axis: Any = None, **options: Any) -> Numeric:
    return _roots(b, variance(b, a, axis, **options))


def root_of(b: Builder, square: Value) -> Value:
    """A square root whose slope at zero is zero, as at the kink of a norm."""
    root = call("sqrt", square.term)
    return b.let("root", root, {0: square}, lambda _: select(root.equals(0), 0, 0.5 / root))


def _roots(b: Builder, squares: Numeric) -> Numeric:
    return arrays.mapped(b, functools.partial(root_of, b), [squares], squares.dtype)


@implements("numpy.linalg.norm")
def norm(b: Builder, x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Numeric:
    array = as_array(b, x)
    count = len(as_axes(b, axis, len(array.shape)))
    is_euclidean = literal(ord) in (None, {1: 2, 2: "fro"}.get(count))
    if count == 1 and literal(ord) in (1, math.inf):
        floats = arrays.copy_of(b, array, _float_dtype(array))
        reduce = total if literal(ord) == 1 else IMPLEMENTATIONS["numpy.max"]
        return reduce(b, operators.operate(b, "abs", [floats]), axis, keepdims=keepdims)
    if not is_euclidean or (axis is not None and count not in (1, 2)):
        raise Declined("this norm has no loop kernel")
    floats = arrays.copy_of(b, array, _float_dtype(array))
    squares = arrays.elementwise(b, rule_named("numpy.square", 1), [floats])
    return _roots(b, total(b, squares, axis, keepdims=keepdims))


def _extreme(combine: str, b: Builder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    """Its derivative is that of the mean of the elements that attain it."""
    array = as_array(b, a)
    dtype = array.dtype

    def reducer(shape: Shape, item: arrays.Element) -> Value:
        best = fold(b, shape, dtype, item, combine).term
        if dtype.kind != "f":
            return b.plain(best)
        b.check(best.equals(best), "an extreme is NaN")

        def attaining(index: Index) -> Value:
            value = item(index)
            return arithmetic.choose(b, value.term.equals(best), value, arithmetic.zero(b, dtype))

        ties = fold(b, shape, dtype, lambda i: b.plain(item(i).term.equals(best)), "sum").term
        return b.let(
            combine, best, {0: fold(b, shape, dtype, attaining, "sum")}, lambda _: 1 / ties
        )

    return _reduced(b, array, axis, keepdims, dtype, reducer)


def _truth(is_all: bool, b: Builder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    array = as_numeric(b, a)
    if isinstance(array, Number):
        return Number(convert(b, array.value, BOOL))

    def reducer(shape: Shape, item: arrays.Element) -> Value:
        def is_exception(index: Index) -> Value:
            truth = cast(item(index).term, BOOL)
            return b.plain(~truth if is_all else truth)

        exceptions = fold(b, shape, FLOAT64, is_exception, "sum").term
        return b.plain(exceptions.equals(0) if is_all else exceptions > 0)

    return _reduced(b, array, axis, keepdims, BOOL, reducer, may_be_empty=True)


def _bound_of(dtype: DType, is_upper: bool) -> float:
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if is_upper else np.iinfo(dtype).min
    return is_upper if dtype == BOOL else math.inf if is_upper else -math.inf


def _position(is_max: bool, b: Builder, a: Any, axis: Any = None) -> Numeric:
    array = flat_if(b, a, axis is None)
    if isinstance(axis, tuple | Display):
        raise Declined("`argmax` and `argmin` have a loop kernel only along one axis")

    def reducer(shape: Shape, item: arrays.Element) -> Value:
        def one_pass(at: Term, carried: list[Value]) -> tuple[list[Value], Term]:
            (best, where), value = (x.term for x in carried), item((at,)).term
            b.check(value.equals(value), "an extreme is NaN")
            wins = value > best if is_max else value < best
            return [b.plain(select(wins, value, best)), b.plain(select(wins, at, where))], TRUE

        worst = b.plain(constant(_bound_of(array.dtype, is_upper=not is_max), array.dtype))
        return b.serial(shape[0], [worst, b.plain(ZERO)], one_pass)[1]

    return _reduced(b, array, axis, False, INT, reducer)


for _prefix in ("numpy", "ndarray"):
    for _name in ("max", "min"):
        IMPLEMENTATIONS[f"{_prefix}.{_name}"] = functools.partial(_extreme, _name)
        IMPLEMENTATIONS[f"numpy.a{_name}"] = functools.partial(_extreme, _name)
        IMPLEMENTATIONS[f"{_prefix}.arg{_name}"] = functools.partial(_position, _name == "max")
    for _name in ("all", "any"):
        IMPLEMENTATIONS[f"{_prefix}.{_name}"] = functools.partial(_truth, _name == "all")


@implements("scipy.special.logsumexp")
def logsumexp(b: Builder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Numeric:
    array = as_array(b, a)
    dtype = _float_dtype(array)

    def reducer(shape: Shape, item: arrays.Element) -> Value:
        peak = b.plain(fold(b, shape, dtype, item, "max").term)
        b.check(is_finite(peak.term), "`logsumexp` has no finite maximum")

        def weight(index: Index) -> Value:
            return ufunc(b, "exp", ufunc(b, "subtract", convert(b, item(index), dtype), peak))

        return ufunc(b, "add", ufunc(b, "log", fold(b, shape, dtype, weight, "sum")), peak)

    return _reduced(b, array, axis, keepdims, dtype, reducer)


def _reduce(
    function: Callable[..., Any], b: Builder, a: Any, axis: Any = 0, *, keepdims: Any = False
) -> Any:
    return function(b, a, axis, keepdims=keepdims)


for _name, _function in {
    "add": total,
    "maximum": IMPLEMENTATIONS["numpy.max"],
    "minimum": IMPLEMENTATIONS["numpy.min"],
    "logaddexp": logsumexp,
}.items():
    IMPLEMENTATIONS[f"numpy.{_name}.reduce"] = functools.partial(_reduce, _function)


def _below_peak(b: Builder, x: Any, axis: Any) -> Any:
    if (array := as_array(b, x)).dtype.kind != "f":
        raise Declined("a softmax has a loop kernel only for floats")

    def highest(shape: Shape, item: arrays.Element) -> Value:
        return fold(b, shape, array.dtype, item, "max")

    return operators.operate(
        b, "sub", [array, _reduced(b, array, axis, True, array.dtype, highest)]
    )


@implements("scipy.special.softmax")
def softmax(b: Builder, x: Any, axis: Any = None) -> Numeric:
    shifted = _below_peak(b, x, axis)
    weights = arrays.elementwise(b, rule_named("numpy.exp", 1), [shifted])
    return operators.operate(b, "truediv", [weights, total(b, weights, axis, keepdims=True)])  # type: ignore[no-any-return]


@implements("scipy.special.log_softmax")
def log_softmax(b: Builder, x: Any, axis: Any = None) -> Any:
    shifted = _below_peak(b, x, axis)
    return operators.operate(b, "sub", [shifted, logsumexp(b, shifted, axis, keepdims=True)])


def _scan(
    b: Builder,
    name: str,
    length: Term,
    dtype: DType,
    item: Callable[[Term], Value],
    keep: Any = None,
) -> Value:
    """Combine the items in order with `add` or `multiply`, handing `keep` each result."""

    def one_pass(at: Term, carried: list[Value]) -> tuple[list[Value], Term]:
        value = ufunc(b, name, carried[0], convert(b, item(at), dtype))
        if keep:
            keep(at, value)
        return [value], TRUE

    start = constant(1 if name == "multiply" else -0.0, dtype)  # which leaves a zero its sign
    return b.serial(length, [b.plain(start)], one_pass)[0]


@implements("prod", "ndarray.prod")
def prod(b: Builder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Numeric:
    array = as_array(b, a)
    dtype = _sum_dtype(array)

    def reducer(shape: Shape, item: arrays.Element, index: Index = ()) -> Value:
        if len(index) == len(shape):
            return item(index)
        return _scan(
            b, "multiply", shape[len(index)], dtype, lambda at: reducer(shape, item, (*index, at))
        )

    return _reduced(b, array, axis, keepdims, dtype, reducer)


def _cumulative(name: str, b: Builder, a: Any, axis: Any = None) -> Array:
    array = flat_if(b, a, axis is None)
    axes = as_axes(b, axis, len(array.shape))
    if isinstance(axis, tuple | Display):
        raise Declined("a scan has a loop kernel only along one axis")
    (along,), result = axes, arrays.allocate(b, array.shape, _sum_dtype(array))

    def scan(index: Index) -> None:
        def at(position: Term) -> Index:
            return (*index[:along], position, *index[along + 1 :])

        def keep(position: Term, value: Value) -> None:
            b.store(value, result.buffer, arrays.offset_of(result, at(position)), Write.FILL)

        _scan(
            b, name, array.shape[along], result.dtype, lambda i: arrays.read(b, array, at(i)), keep
        )

    if all(size is ONE for size in array.shape[along + 1 :]):
        arrays.each(b, arrays.window(result, along, ZERO, ONE).shape, scan)
    else:
        _scan_rows(b, name, array, along, result)
    return result


def _scan_rows(b: Builder, name: str, array: Array, along: int, result: View) -> None:
    """Each step takes all that lies along the later axes, which is next to each other."""
    length, row = array.shape[along], array.shape[along + 1 :]
    first = smaller(length, ONE)
    start = arrays.reader(b, arrays.window(array, along, ZERO, first))
    arrays.fill(b, arrays.window(result, along, ZERO, first), start)

    def step(outer: Index, before: Term) -> None:
        def element(inner: Index) -> None:
            index = (*outer, plus(before, ONE), *inner)
            item = convert(b, arrays.read(b, array, index), result.dtype)
            value = ufunc(b, name, arrays.read(b, result, (*outer, before, *inner)), item)
            b.store(value, result.buffer, arrays.offset_of(result, index), Write.FILL)

        arrays.each(b, row, element)

    count = minus(length, first)
    arrays.each(b, array.shape[:along], lambda at: b.repeat(count, functools.partial(step, at)))


for _prefix in ("numpy", "ndarray"):
    IMPLEMENTATIONS[f"{_prefix}.cumsum"] = functools.partial(_cumulative, "add")
    IMPLEMENTATIONS[f"{_prefix}.cumprod"] = functools.partial(_cumulative, "multiply")
