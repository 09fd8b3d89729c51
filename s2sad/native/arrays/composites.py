"""Run a graph on stand-in arrays. Functions along axes are made of sums, extremes and steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from s2sad.native.arrays import graph
from s2sad.native.arrays.stand_ins import Array, Arrays, reduced_axes
from s2sad.native.scalar.chain import Declined, Input, Literal, Result, Step
from s2sad.native.scalar.integers import INT
from s2sad.native.scalar.terms import FLOAT64
from s2sad_rules.arrays.reducing import Axis

_COMBINES = {"add": "sum", "sub": "sum", "subtract": "sum", "mean": "sum"}
_COMBINES |= {"max": "max", "maximum": "max", "min": "min", "minimum": "min"}


def evaluate(xp: Arrays, nodes: Sequence[graph.Node], inputs: Sequence[Array], given: Any) -> Array:
    """`given` has the real inputs, for those whose values decide a shape."""
    results: list[Array] = []

    def find(part: Any) -> Any:
        if isinstance(part, Input):
            return inputs[part.position]
        return results[part.step] if isinstance(part, Result) else part

    def array(part: Any) -> Any:
        return xp.number(part.value) if isinstance(part, Literal) else find(part)

    def count(size: Input | Literal | None) -> Any:
        return given[size.position] if isinstance(size, Input) else size and size.value

    for node in nodes:
        match node:
            case Step(rule, operands):
                found = xp.apply(rule, *map(find, operands))
            case graph.Index(source, parts):
                found = xp.indexed(array(source), [*map(find, parts)])
            case graph.Transpose(source, axes):
                found = xp.transposed(array(source), axes)
            case graph.Fill(like, value):
                found = xp.number(value.value, array(like).dtype, array(like).shape)
            case graph.Reduce(source, reduction, ddof):
                function = ALONG_AXES[reduction.name]
                options = {"ddof": ddof} if ddof else {}
                found = function(xp, array(source), reduction.axis, reduction.keepdims, **options)
            case graph.Scatter(ufunc, into, parts, values):
                found = _scatter(xp, ufunc, array(into), [*map(find, parts)], array(values))
            case graph.Buckets(op, values, index, size, into):
                found = _buckets(xp, op, array(values), array(index), count(size), array(into))
            case graph.Histogram(index, weights, length):
                found = _histogram(xp, array(index), array(weights), int(count(length)))
            case graph.Contract(factors, labels, result):
                found = _contract(xp, [*map(array, factors)], labels, result)
            case graph.Fit(how, source, like):
                found = _fit(xp, how, array(source), array(like))
        results.append(found)
    return results[-1]


def _scatter(xp: Arrays, op: str | None, into: Array, parts: list[Any], values: Array) -> Array:
    if op is None:
        return xp.overwritten(into, parts, values)
    if op in ("sub", "subtract"):
        if values.dtype.kind not in "fc":
            raise Declined("integers may wrap when they are negated")
        values = xp.negative(values)
    return xp.scattered(_COMBINES[op], into, parts, values)


def _buckets(
    xp: Arrays, op: str, values: Array, index: Array, size: Any, into: Array | None
) -> Array:
    span = len(index.shape)
    shape = (into.shape[0] if into and size is None else int(size), *values.shape[span:])
    if values.shape[:span] != index.shape or shape[0] < 1 or (into and into.shape != shape):
        raise Declined("the values, the index and the buckets do not match")
    xp.is_reordered |= len(shape) > 2
    if into and op != "mean":
        return _scatter(xp, op, into, [index], values)
    start = {"max": -math.inf, "min": math.inf}.get(op, 0)
    found = _scatter(xp, op, xp.number(start, values.dtype, shape), [index], values)
    if op in ("add", "sub"):
        return found
    nobody = xp.number(0, values.dtype, (shape[0], *[1] * (len(shape) - 1)))
    members = xp.real(xp.scattered("sum", nobody, [index], xp.number(1)))
    if op != "mean":
        return xp.where(xp.greater(members, 0), found, 0)
    found = xp.divide(found, xp.maximum(members, 1))
    return xp.add(found, into) if into else found


def _histogram(xp: Arrays, index: Array, weights: Array, size: int) -> Array:
    if len(index.shape) != 1 or index.shape != weights.shape or size < 1:
        raise Declined("the weights, the index and the bins do not match")
    counted = xp.where(xp.less(index, 0), xp.number(size, INT), index)  # it never wraps
    return xp.scattered("sum", xp.number(0, FLOAT64, (size,)), [counted], weights)


def _contract(xp: Arrays, factors: list[Array], labels: Sequence[str], result: str) -> Array:
    every = max([*labels, result], key=len)
    extents: dict[str, int] = {}
    for factor, own in zip(factors, labels, strict=True):
        pairs = zip(own, factor.shape, strict=True)
        if any(extents.setdefault(label, extent) != extent for label, extent in pairs):
            raise Declined("the operands do not match")

    def aligned(factor: Array, own: str) -> Array:
        if every.endswith(own):
            return factor
        xp.is_reordered |= len(own) > 1
        shape = tuple(extents[label] if label in own else 1 for label in every)
        sources = [own.index(label) if label in own else None for label in every]
        return factor.view(factor.access.rearranged(shape, sources))

    product = reduce(xp.multiply, map(aligned, factors, labels))
    kept = "".join(label for label in every if label in result)
    if summed := tuple(axis for axis, label in enumerate(every) if label not in result):
        product = xp.reduced("sum", product, summed, False)
    return product if kept == result else xp.transposed(product, [*map(kept.index, result)])


def _fit(xp: Arrays, how: str, source: Array, like: Array) -> Array:
    if how == "real_like":
        return xp.real(source) if source.dtype.kind == "c" != like.dtype.kind else source
    if how == "check" and (source.shape, source.dtype) != (like.shape, like.dtype):
        raise Declined("the result does not fit in place")
    if source.shape == like.shape:
        return source
    return source.view(source.access.broadcast(like.shape))


def _reduced(combine: str, xp: Arrays, x: Array, axis: Axis, keepdims: bool) -> Array:
    return xp.reduced(combine, x, axis, keepdims)


def _mean(xp: Arrays, x: Array, axis: Axis, keepdims: bool, ddof: int = 0) -> Array:
    count = math.prod(x.shape[a] for a in reduced_axes(x, axis)) - ddof
    if count < 1:
        raise Declined("there are no degrees of freedom")
    return xp.divide(xp.reduced("sum", x, axis, keepdims), xp.number(float(count)))


def _squared(xp: Arrays, x: Array) -> Array:
    return getattr(xp, "s2sad_rules.abs2")(x) if x.dtype.kind == "c" else xp.square(x)


def _root(xp: Arrays, x: Array) -> Array:
    """A square root whose slope at zero is zero."""
    return xp.where(xp.equal(x, 0), 0, xp.sqrt(x))


def _variance(xp: Arrays, x: Array, axis: Axis, keepdims: bool, ddof: int = 0) -> Array:
    centred = xp.subtract(x, _mean(xp, x, axis, True))
    return _mean(xp, _squared(xp, centred), axis, keepdims, ddof)


def _deviation(xp: Arrays, x: Array, axis: Axis, keepdims: bool, ddof: int = 0) -> Array:
    return _root(xp, _variance(xp, x, axis, keepdims, ddof))


def _norm(xp: Arrays, x: Array, axis: Axis, keepdims: bool) -> Array:
    if isinstance(axis, tuple) and len(axis) not in (1, 2):
        raise Declined("a norm has one axis or two")
    return _root(xp, xp.reduced("sum", _squared(xp, x), axis, keepdims))


def _shifted(xp: Arrays, x: Array, axis: Axis) -> tuple[Array, Array]:
    """`x` less its maximum, and that maximum, which is a constant and must be finite."""
    if not x.shape:
        raise Declined("SciPy gives a scalar an axis")
    peak = xp.reduced("max", x, axis, True)
    peak = xp.required(peak, xp.isfinite(peak))
    return xp.subtract(x, peak), peak


def _logsumexp(xp: Arrays, x: Array, axis: Axis, keepdims: bool) -> Array:
    """The largest terms are summed apart, so that small ones count even beside a 1."""
    shifted, peak = _shifted(xp, x, axis)
    terms, is_top = xp.exp(shifted), xp.equal(shifted, 0)
    top = xp.reduced("sum", xp.where(is_top, terms, 0), axis, keepdims)
    rest = xp.reduced("sum", xp.where(is_top, 0, terms), axis, keepdims)
    if not keepdims:
        axes = reduced_axes(x, axis)
        peak = xp.indexed(peak, [0 if a in axes else slice(None) for a in range(len(x.shape))])
    return xp.add(xp.log1p(xp.add(xp.subtract(top, 1), rest)), peak)


def _softmax(xp: Arrays, x: Array, axis: Axis, keepdims: bool) -> Array:
    terms = xp.exp(_shifted(xp, x, axis)[0])
    return xp.divide(terms, xp.reduced("sum", terms, axis, True))


def _log_softmax(xp: Arrays, x: Array, axis: Axis, keepdims: bool) -> Array:
    shifted = _shifted(xp, x, axis)[0]
    return xp.subtract(shifted, xp.log(xp.reduced("sum", xp.exp(shifted), axis, True)))


ALONG_AXES: dict[str, Callable[..., Array]] = {
    "sum": partial(_reduced, "sum"),
    "max": partial(_reduced, "max"),
    "min": partial(_reduced, "min"),
    "mean": _mean,
    "var": _variance,
    "std": _deviation,
    "norm": _norm,
    "logsumexp": _logsumexp,
    "softmax": _softmax,
    "log_softmax": _log_softmax,
}
