"""Run a chain on symbols: forward for its value, and in reverse, through the rules, for gradients.

The reverse sweep works in the value's precision, which is the highest on any path to it.
"""

from __future__ import annotations

import contextlib
import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from s2sad.native.arrays.inputs import Kind
from s2sad.native.scalar.chain import Chain, Declined, Input, Literal, Operand, Result, Step
from s2sad.native.scalar.real_formulas import LONGEST_EXPANDED_POWER, is_finite
from s2sad.native.scalar.symbols import (
    Symbol,
    SymbolicNamespace,
    apply,
    as_symbol,
    operand,
    part_dtype,
)
from s2sad.native.scalar.terms import BOOL, FLOAT64, DType, Term, cast, checked, constant, select
from s2sad_rules.table.forms import Elementwise
from s2sad_rules.table.registry import rule_for

_xp = SymbolicNamespace()

# A real and an imaginary part, each None where it is zero. The sign of a zero does not matter
# to a cotangent, so here, unlike in values, zeros drop out of the arithmetic.
Sparse = tuple[Term | None, Term | None]


@contextlib.contextmanager
def declining() -> Iterator[None]:
    """Rule bodies and NumPy's promotion raise these for what a kernel cannot express."""
    try:
        yield
    except (TypeError, AttributeError, ArithmeticError, ValueError, IndexError) as error:
        raise Declined(str(error)) from error


class Trace:
    """One element of a chain's last step, for inputs of the given kinds."""

    def __init__(
        self, chain: Chain, kinds: Sequence[Kind], symbols: Sequence[Symbol] | None = None
    ) -> None:
        self.kinds, self.wrt = kinds, chain.wrt
        self.has_scalar_steps = False
        self._steps = list(chain.steps)
        symbols = symbols or [operand(i, kind.dtype, kind.weak) for i, kind in enumerate(kinds)]
        self._symbols: dict[Operand, Symbol] = {Input(i): x for i, x in enumerate(symbols)}
        if any(kinds[i].dtype.kind not in "fc" for i in chain.wrt):
            raise Declined("an integer input is differentiated")
        if not _inputs_behind(chain.steps) >= set(self._symbols):
            raise Declined("an input does not reach the result, so it has no say in its shape")
        with declining():
            self._run_forward()
        self.value = self._symbols[Result(len(self._steps) - 1)]

    def _operands(self, step: Step) -> list[Any]:
        return [x.value if isinstance(x, Literal) else self._symbols[x] for x in step.operands]

    def _run_forward(self) -> None:
        scalars: set[Operand] = {Input(i) for i, kind in enumerate(self.kinds) if kind.scalar}
        for index in range(len(self._steps)):
            step = self._steps[index] = self._without_square_root(self._steps[index])
            operands = [as_symbol(x) for x in self._operands(step)]
            found = apply(step.rule.name, *operands)
            if all(isinstance(x, Literal) or x in scalars for x in step.operands):
                self.has_scalar_steps = True
                scalars.add(Result(index))
                found = Symbol(_where_python_agrees(step.rule.name, found, operands))
            self._symbols[Result(index)] = found

    def _without_square_root(self, step: Step) -> Step:
        """Rewrite `abs(z)**2` as `abs2(z)`."""
        name, (base, *rest) = step.rule.name, step.operands
        squares = (
            name == "numpy.square"
            or (name == "numpy.power" and rest in ([Literal(2)], [Literal(2.0)]))
            or (name == "numpy.multiply" and rest == [base])
        )
        if not squares or not isinstance(base, Result):
            return step
        inner = self._steps[base.step]
        if inner.rule.name != "numpy.absolute" or len(as_symbol(*self._operands(inner)).parts) == 1:
            return step
        abs2 = rule_for("s2sad_rules.abs2", inner.operands, {})
        return Step(abs2, inner.operands) if isinstance(abs2, Elementwise) else step

    def gradients(self, cotangent: Symbol) -> list[tuple[Term, ...]]:
        """The parts of one element's contribution to each gradient."""
        precision = part_dtype(self.value.dtype) if self.value.dtype.kind in "fc" else FLOAT64
        sums: dict[Operand, Sparse] = {}
        active = self._active()

        def contribute(target: Operand, amount: Sparse) -> None:
            real, imag = sums.get(target, (None, None))
            is_complex = self._symbols[target].dtype.kind == "c"
            sums[target] = _plus(real, amount[0]), _plus(imag, amount[1]) if is_complex else None

        contribute(Result(len(self._steps) - 1), _sparse(cotangent, precision))
        for index, step in reversed(list(enumerate(self._steps))):
            if Result(index) not in sums or Result(index) not in active:
                continue
            out, operands = self._symbols[Result(index)], self._operands(step)
            for position, target in enumerate(step.operands):
                if target in active and position in step.rule.partials:
                    with declining():
                        partial = as_symbol(step.rule.partial(position, _xp, out, operands))
                    contribute(target, _pull(step.rule, sums[Result(index)], partial, precision))

        def dense(target: Operand) -> tuple[Term, ...]:
            parts = sums.get(target, (None, None))[: len(self._symbols[target].parts)]
            return tuple(constant(0, precision) if part is None else part for part in parts)

        return [dense(Input(i)) for i in self.wrt]

    def _active(self) -> set[Operand]:
        active: set[Operand] = {Input(i) for i in self.wrt}
        for index, step in enumerate(self._steps):
            varies = any(step.operands[position] in active for position in step.rule.partials)
            if varies and self._symbols[Result(index)].dtype.kind in "fc":
                active.add(Result(index))
        return active


def _inputs_behind(steps: Sequence[Step]) -> set[Operand]:
    needed: set[Operand] = {Result(len(steps) - 1)}
    for index in reversed(range(len(steps))):
        if Result(index) in needed:
            needed.update(steps[index].operands)
    return {x for x in needed if isinstance(x, Input)}


def _where_python_agrees(name: str, found: Symbol, operands: list[Symbol]) -> tuple[Term, ...]:
    """Python's numbers raise, turn complex or grow where NumPy's give NaN, infinity or wrap."""
    if all(x.dtype == BOOL for x in operands):
        raise Declined("Python does arithmetic on booleans as integers")
    if found.dtype.kind in "fc":
        return tuple(checked(part, is_finite(part)) for part in found.parts)
    if found.dtype == BOOL:
        return found.parts
    limit = 2.0 ** (63 // LONGEST_EXPANDED_POWER if name == "numpy.power" else 31)
    small = (abs(cast(x.parts[0], FLOAT64)) < limit for x in operands)
    return (checked(found.parts[0], functools.reduce(operator.and_, small)),)


def _sparse(symbol: Symbol, precision: DType) -> Sparse:
    parts = [None if part.vanishes else cast(part, precision) for part in symbol.parts]
    return parts[0], parts[1] if len(parts) == 2 else None


def _plus(x: Term | None, y: Term | None) -> Term | None:
    return y if x is None else x if y is None else x + y


def _times(x: Term | None, y: Term | None) -> Term | None:
    return None if x is None or y is None else x * y


def _minus(x: Term | None) -> Term | None:
    return None if x is None else -x


def _is_zero(number: Sparse) -> Term:
    tests = (part.equals(0) for part in number if part is not None)
    return functools.reduce(operator.and_, tests, constant(True, BOOL))


def _masked(mask: Term, number: Sparse) -> Sparse:
    real, imag = (None if part is None else select(mask, 0, part) for part in number)
    return real, imag


def _pull(rule: Elementwise, cotangent: Sparse, partial: Symbol, precision: DType) -> Sparse:
    """`cotangent * conj(partial)`, or zero if either factor is."""
    real, imag = cotangent[0], _minus(cotangent[1]) if rule.conjugates else cotangent[1]
    if rule.selects and partial.dtype == BOOL:
        return _masked(~partial.parts[0], (real, imag))
    along, across = _sparse(partial, precision)
    product = (
        _plus(_times(real, along), _times(imag, across)),
        _plus(_times(imag, along), _minus(_times(real, across))),
    )
    if not all(part.op == "constant" and math.isfinite(part.value) for part in partial.parts):
        return _masked(_is_zero(cotangent) | _is_zero((along, across)), product)
    return _masked(_is_zero((along, across)), product) if rule.selects else product


@functools.lru_cache(maxsize=4096)
def can_trace(rule: Elementwise, operands: tuple[Kind | Literal, ...]) -> bool:
    """Can a kernel compute this function and all its partials for such operands?"""
    kinds = [x for x in operands if isinstance(x, Kind)]
    positions = iter(range(len(kinds)))
    step = Step(
        rule, tuple(x if isinstance(x, Literal) else Input(next(positions)) for x in operands)
    )
    wrt = tuple(i for i, kind in enumerate(kinds) if kind.dtype.kind in "fc")
    try:
        Trace(Chain((step,), None, wrt), kinds).gradients(operand(len(kinds), FLOAT64))
    except Declined:
        return False
    return True
