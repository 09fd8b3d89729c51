"""Write the passes that fill each stored array, and in reverse those that give the gradients."""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from s2sad.native.arrays.access import Access, Buffer, Lookup, Shape
from s2sad.native.arrays.inputs import Kind
from s2sad.native.arrays.passes import Pass, Sink
from s2sad.native.arrays.reductions import EXTREMES, attains, divided, if_attained
from s2sad.native.arrays.stand_ins import Array, Arrays, Feed
from s2sad.native.arrays.trace import Trace
from s2sad.native.scalar.chain import Chain, Declined, Input, Literal, Operand, Result, Step
from s2sad.native.scalar.symbols import Symbol, operand, part_dtype
from s2sad.native.scalar.terms import FLOAT64, DType, Term, cast, checked, constant

_CHEAP = {"add", "subtract", "multiply", "negative", "square", "where", "maximum", "minimum"}
_COSTLY_STEP = 6  # in cheap ones
_MOST_RECOMPUTED = 24  # cheap steps, which take about as long as a trip through memory


class _Element(NamedTuple):
    """One element of an array in a pass, and the stored arrays that it is computed from."""

    value: Symbol
    varying: list[Array]
    trace: Trace | None

    def gradients(self, cotangent: Symbol) -> list[tuple[Term, ...]]:
        if self.trace:
            return self.trace.gradients(cotangent)
        return [cotangent.parts_as(self.value.dtype)[: len(self.value.parts)]]


class Lowering:
    def __init__(self, arrays: Arrays, result: Array) -> None:
        is_own = result in arrays.made and result.dtype == result.access.buffer.dtype
        # The pullback reads a maximum again, so the caller gets a copy that it may change.
        self.result = result if is_own and result.combine not in EXTREMES else arrays.copy(result)
        self.result.store()
        _store_costly(arrays.made)
        self._stored = [array for array in arrays.made if array.feeds]
        self._bounds_checks = set(map(_bounds_check, arrays.lookups))
        self._sources: dict[int, Access] = {}
        self._unused_positions = itertools.count()  # safe if two threads plan pullbacks
        self._positions: dict[Access, int] = {}
        floats = (part_dtype(x.dtype) for x in arrays.made if x.dtype.kind in "fc" and x.shape)
        self.widest = max((dtype.itemsize for dtype in floats), default=8)

    def forward(self) -> list[Pass]:
        passes = []
        for array in self._stored:
            for feed in array.feeds:
                parts = self._fed(array, feed).value.parts_as(array.dtype)
                if array.condition:
                    (holds,) = self._element(array.condition, array.shape).value.parts
                    parts = tuple(checked(part, holds) for part in parts)
                passes.append(self._pass(Sink(feed.target, parts, array.combine)))
        made = (lookup for each in passes for access in each.operands for lookup in access.lookups)
        if not set(map(_bounds_check, made)) >= self._bounds_checks:
            raise Declined("an index goes unused, so it would go unchecked")
        return passes

    def backward(
        self, seed: Buffer | None, inputs: Sequence[Buffer]
    ) -> tuple[list[Pass], list[Buffer]]:
        """The passes and the inputs' gradients. Without a `seed`, the cotangent is 1."""
        passes: list[Pass] = []
        adjoints: dict[Buffer, Buffer | None] = {self.result.access.buffer: seed}
        for array in reversed(self._stored):
            if array.is_active and array.access.buffer in adjoints:
                passes += self._pull(array, adjoints)
        gradients = []
        for buffer in inputs:
            adjoint = gradient = adjoints.get(buffer)
            if gradient is None or gradient.dtype != buffer.dtype:
                gradient = Buffer(buffer.shape, buffer.dtype)
                parts = self._adjoint(adjoint, gradient.whole(), 0).parts_as(buffer.dtype)
                passes.append(self._pass(Sink(gradient.whole(), parts, "store")))
            gradients.append(gradient)
        return passes, gradients

    def _pull(self, array: Array, adjoints: dict[Buffer, Buffer | None]) -> Iterator[Pass]:
        adjoint = adjoints[array.access.buffer]
        if array.combine in EXTREMES:
            shares = Buffer(array.shape, array.dtype)
            yield from self._share_among_ties(array, adjoint, shares)
            adjoint = shares
        for feed in array.feeds:
            if not feed.source.is_active:
                continue
            element, cotangent = self._fed(array, feed), self._adjoint(adjoint, feed.target, 1)
            if array.combine in EXTREMES:
                cotangent = if_attained(cotangent, *self._contest(array, feed))
            sinks = []
            for source, parts in zip(element.varying, element.gradients(cotangent), strict=True):
                access = source.access.broadcast(feed.target.shape)
                total = adjoints.setdefault(
                    access.buffer, Buffer(access.buffer.shape, source.dtype)
                )
                assert total
                if access.repeats:  # long sums are carried in double precision
                    total.dtype = np.result_type(total.dtype, FLOAT64)
                sinks.append(Sink(access.into(total), parts, "sum"))
            yield self._pass(*sinks)

    def _share_among_ties(
        self, array: Array, adjoint: Buffer | None, shares: Buffer
    ) -> Iterator[Pass]:
        ties = Buffer(array.shape, FLOAT64)
        for feed in array.feeds:
            hit = cast(attains(*self._contest(array, feed)), array.dtype)
            yield self._pass(Sink(feed.target.into(ties), (hit,), "sum"))
        cotangent = Symbol(self._adjoint(adjoint, array.access, 1).parts[:1])
        like = Symbol((constant(0, array.dtype),))
        share = divided(cotangent, self._load(ties.whole(), FLOAT64), like)
        yield self._pass(Sink(shares.whole(), share.parts, "store"))

    def _contest(self, array: Array, feed: Feed) -> tuple[Symbol, Symbol]:
        """An element, and the extreme that it went into."""
        value = self._fed(array, feed).value.parts_as(array.dtype)
        return Symbol(value), self._load(feed.target, array.dtype)

    def _adjoint(self, adjoint: Buffer | None, access: Access, otherwise: int) -> Symbol:
        if adjoint is None:
            return Symbol((constant(otherwise, FLOAT64),))
        return self._load(access.into(adjoint), adjoint.dtype)

    def _pass(self, *sinks: Sink) -> Pass:
        return Pass(sinks[0].target.shape, list(sinks), self._sources)

    def _load(self, access: Access, dtype: DType, weak: bool = False) -> Symbol:
        if access not in self._positions:
            position = next(self._unused_positions)
            self._sources[position], self._positions[access] = access, position
        return Symbol(operand(self._positions[access], access.buffer.dtype).parts_as(dtype), weak)

    def _fed(self, array: Array, feed: Feed) -> _Element:
        return self._element(feed.source, feed.target.shape, is_made_here=feed.source is array)

    def _element(self, root: Array, shape: Shape, is_made_here: bool = False) -> _Element:
        steps: list[Step] = []
        leaves: list[Array] = []
        found: dict[Array, Operand] = {}

        def visit(x: Array | Literal) -> Operand:
            if isinstance(x, Literal):
                return x
            if x not in found and x.rule and (x.is_inline or (x is root and is_made_here)):
                steps.append(Step(x.rule, tuple(map(visit, x.operands))))
                found[x] = Result(len(steps) - 1)
            elif x not in found:
                leaves.append(x)
                found[x] = Input(len(leaves) - 1)
            return found[x]

        visit(root)
        symbols = [self._load(x.access.broadcast(shape), x.dtype, x.weak) for x in leaves]
        if not steps:
            return _Element(symbols[0], leaves, None)
        wrt = tuple(i for i, x in enumerate(leaves) if x.is_active)
        trace = _trace(Chain(tuple(steps), None, wrt), _unpacked(symbols))
        return _Element(trace.value, [leaves[i] for i in wrt], trace)


def _bounds_check(lookup: Lookup) -> tuple[Buffer, Shape, int]:
    return lookup.times.buffer, lookup.times.origin, lookup.extent


def _unpacked(symbols: list[Symbol]) -> tuple[tuple[tuple[Term, ...], bool], ...]:
    return tuple((symbol.parts, symbol.weak) for symbol in symbols)


@functools.lru_cache(maxsize=512)
def _trace(chain: Chain, inputs: tuple[tuple[tuple[Term, ...], bool], ...]) -> Trace:
    """Remembered, since a new size of input leads to the same chains."""
    symbols = [Symbol(*each) for each in inputs]
    return Trace(chain, [Kind(x.dtype, x.weak, x.weak) for x in symbols], symbols=symbols)


def _store_costly(made: list[Array]) -> None:
    """Store what several passes would otherwise each have to compute at length."""
    readers: dict[Array, set[Array]] = collections.defaultdict(set)
    for array in reversed(made):
        passes = readers[array] if array.is_inline else {array}
        for source in [*array.operands, *(feed.source for feed in array.feeds)]:
            if isinstance(source, Array) and source.is_inline:
                readers[source] |= passes
    behind: dict[Array, set[Array]] = {}
    for array in (array for array in made if array.is_inline):
        inline = [x for x in array.operands if isinstance(x, Array) and x.is_inline]
        behind[array] = {array}.union(*(behind[x] for x in inline))
        if len(readers[array]) > 1 and sum(map(_cost, behind[array])) > _MOST_RECOMPUTED:
            array.store()


def _cost(array: Array) -> int:
    return 1 if array.rule and array.rule.name.removeprefix("numpy.") in _CHEAP else _COSTLY_STEP
