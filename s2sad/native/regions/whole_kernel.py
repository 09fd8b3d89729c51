"""A whole function as one kernel, which gives its gradient with no emitted Python around it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from s2sad import ir
from s2sad.analysis.actions import Facts
from s2sad.frontend.scope import Scope
from s2sad.native.host.batches import run_for_each
from s2sad.native.host.call_outs import tentatively
from s2sad.native.host.launch import Array, Launch, arguments_for
from s2sad.native.host.repeats import BatchRepeat, Found, Repeat
from s2sad.native.host.variants import Variant, Variants
from s2sad.native.lower.lowering import Source
from s2sad.native.lower.outputs import ArrayOutput, NumberOutput
from s2sad.native.lower.paths import TABLES, Column, Part, fetch
from s2sad.native.regions.gradient_trees import GradientTrees
from s2sad.native.scalar.chain import Declined
from s2sad_rules.arrays.ties import ReverseTies, Ties

Repeatable = tuple[Found, Repeat | None]  # with the quick way for calls like this one
LARGE = "its arrays are large enough for kernels of their own"
_LOOKS = 4


class Unsuited(Declined):
    """Another call with arguments of these types and shapes will fare no better."""


class Limits(NamedTuple):
    """The elements of a step, from which on array kernels and their threads are the better way."""

    fusable: float  # if they can take all of the function
    other: float

    def check(self, variant: Variant, values: Sequence[Any]) -> None:
        if variant.largest_step(values) >= (self.fusable if variant.is_fusable else self.other):
            raise Unsuited(LARGE)


NO_LIMITS = Limits(np.inf, np.inf)


class WholeKernel:
    """The `chosen` parameters vary. With a `part`, the loss is that item of the result."""

    def __init__(self, facts: Facts, chosen: Sequence[int], part: int | None) -> None:
        *body, end = facts.function.body
        assert isinstance(end, ir.Return)
        parameters = dict(zip(facts.function.parameters, facts.arguments, strict=True))
        self.variants = Variants(Source(facts, parameters, body, [end], is_whole=True))
        self._chosen, self._part = chosen, part
        self._slow_calls = 0  # in a row, that had no quick way

    def value_and_gradients(self, args: Sequence[Any], scope: Scope, limits: Limits) -> Repeatable:
        def run(variant: Variant, values: list[Any]) -> Repeatable:
            limits.check(variant, values)
            loss, gradients = self._loss(variant), GradientTrees(args, self._chosen)
            compiled = variant.compiled(self._varies(variant))
            with ReverseTies() as ties:
                launch = Launch(variant, compiled, values, args, scope)
                with tentatively(launch.caller):
                    _pull(launch, {loss: 1.0}, gradients)
                    _require_no(ties)
            call = variant, loss, compiled, launch.given, args, scope, self._chosen
            return (_finished(launch), gradients.finished()), self._if_possible(Repeat, *call)

        return self.variants.attempt(args, scope, run)

    def value_and_rows(self, args: Sequence[Any], scope: Scope) -> Found:
        """For a result that is one real array: its gradients, with an axis for its entries."""

        def run(variant: Variant, values: list[Any]) -> Found:
            (output,) = variant.lowered.results
            if not isinstance(output, NumberOutput | ArrayOutput) or output.dtype.kind != "f":
                raise Unsuited("its result is not one real array")
            compiled = variant.compiled(self._varies(variant))
            with ReverseTies() as ties:
                launch = Launch(variant, compiled, values, args, scope)
                seed = np.zeros(np.shape(launch.results[output]), output.dtype)
                with tentatively(launch.caller):
                    rows = GradientTrees(args, self._chosen, seed.size)
                    for entry in range(seed.size):
                        seed.flat[entry] = 1
                        _pull(launch, {output: seed}, rows, entry)
                        seed.flat[entry] = 0
                    _require_no(ties)
            return _finished(launch), rows.finished()

        return self.variants.attempt(args, scope, run)

    def for_each(
        self, first: Sequence[Any], stacks: Sequence[Any], count: int, scope: Scope, limits: Limits
    ) -> Repeatable:
        """The values and gradients of many calls, of which `first` has the first's arguments.

        In `stacks`, an argument or a part of one that differs among them has a leading axis.
        """

        def run(variant: Variant, values: list[Any]) -> Repeatable:
            limits.check(variant, values)
            if variant.written or (variant.call_outs and limits != NO_LIMITS):
                raise Unsuited("each item would write to an array from outside, or call Python")
            loss, (results,) = self._loss(variant), variant.lowered.results
            numbers = results if type(results) is tuple else (results,)
            if not all(type(x) is NumberOutput and x.dtype.kind == "f" for x in numbers):
                raise Unsuited("it gives more than real numbers")
            gradients = GradientTrees(first, self._chosen, count)
            compiled = variant.compiled(self._varies(variant))
            moving = _moving_inputs(variant, values, stacks, scope)
            given, dense = arguments_for(variant, values, {})
            shadows = {
                i: gradients.home(variant.paths[i], dense[i], is_blank=True)
                for i in compiled.program.shadowed
            }
            caller = variant.caller(compiled, first, scope)
            with ReverseTies() as ties, tentatively(caller):
                columns, slopes = run_for_each(
                    compiled, given, moving, numbers, loss, shadows, count, caller
                )
                _require_no(ties)
            gradients.gather(variant.paths, shadows | slopes)
            if caller:
                caller.show_messages()
            value = tuple(columns) if numbers is results else columns[0]
            call = count, moving, variant, loss, compiled, given, stacks, scope, self._chosen
            return (value, gradients.finished()), self._if_possible(BatchRepeat, *call)

        return self.variants.attempt(first, scope, run)

    def _if_possible(self, repeat: type[Repeat], *call: Any) -> Repeat | None:
        """Looking for one costs as much as a small call, so after failures it looks seldom."""
        self._slow_calls += 1
        if self._slow_calls > _LOOKS and self._slow_calls % _LOOKS**2:
            return None
        try:
            found = repeat(*call)
        except Declined:
            return None
        self._slow_calls = 0
        return found

    def _varies(self, variant: Variant) -> tuple[bool, ...]:
        return tuple([type(path[0]) is int and path[0] in self._chosen for path in variant.paths])

    def _loss(self, variant: Variant) -> NumberOutput:
        (loss,) = variant.lowered.results
        if self._part is not None:
            loss = loss[self._part] if type(loss) is tuple and len(loss) == 2 else None
        if type(loss) is not NumberOutput or loss.dtype.kind != "f":
            raise Unsuited("its result is not a real number")
        return loss


def _pull(launch: Launch, seeds: dict[Any, Any], gradients: GradientTrees, *row: int) -> None:
    paths, shadowed = launch.variant.paths, launch.program.shadowed
    shadows = {i: gradients.home(paths[i], launch.dense[i], row) for i in shadowed}
    with np.errstate(all="ignore"):
        gradients.gather(paths, launch.pull(seeds, shadows), row)


def _finished(launch: Launch) -> Any:
    for position in launch.variant.written:
        launch.values[position][...] = launch.dense[position]
    return launch.finish()


def _require_no(ties: Ties) -> None:
    if ties.were_met:
        raise Declined("it has repeated eigenvalues")


def _moving_inputs(
    variant: Variant, values: Sequence[Any], stacks: Sequence[Any], scope: Scope
) -> dict[int, Array]:
    """By position, the stack of each input that differs among the calls."""
    found = {}
    for position, (path, value) in enumerate(zip(variant.paths, values, strict=True)):
        if path[1:] and path[-1][0] in TABLES:  # the same for all
            continue
        stack = fetch(path, stacks, scope)
        if type(stack) is Column:
            if any(x is not y for x, y in zip(stack.held, value.held, strict=True)):
                raise Unsuited("a long list of its arguments differs from item to item")
        elif type(stack) is Part:
            if stack.whole is not value.whole:
                found[position] = stack.value
        elif stack is not value and type(stack) is np.ndarray:
            found[position] = stack
    return found
