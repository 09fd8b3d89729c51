"""The ways to multiply a Jacobian by many directions, from the most general to the quickest."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from s2sad.api.layouts import Layout, joined
from s2sad.api.loops import Loop
from s2sad.api.repeating import Repeater, same_again
from s2sad.api.sparsity import Pattern
from s2sad.batching import runs
from s2sad.batching.sandbox import Sandbox
from s2sad.batching.values import Batched, Unbatchable, holds_batched, items_of
from s2sad.driver.entry import Entry
from s2sad.driver.whole_entry import WholeEntry
from s2sad_rules.arrays.namespaces import Array, field_of, namespace
from s2sad_rules.arrays.residence import beside
from s2sad_rules.arrays.tangents import detached
from s2sad_rules.runtime.boundary import calls, forward, reverse
from s2sad_rules.runtime.boundary.calls import Call
from s2sad_rules.runtime.memory import trees
from s2sad_rules.table.forms import Function, bookkeeping


class Directions:
    """One for each colour, with ones at the entries that have it. By default each has its own."""

    @bookkeeping
    def __init__(self, size: int, colours: Any = None) -> None:
        self._colours = np.arange(size) if colours is None else colours
        self.count = int(self._colours.max(initial=-1)) + 1

    @bookkeeping
    def __getitem__(self, which: int | slice) -> Array:
        return np.equal.outer(np.arange(self.count)[which], self._colours)

    def batched(self, layout: Layout, block: slice) -> list[Batched]:
        """For each leaf, its part of each direction in the block."""
        pairs = zip(layout.leaves, layout.split(self[block]), strict=True)
        return [Batched(part.astype(np.result_type(leaf))) for leaf, part in pairs]


class Products(NamedTuple):
    """Row k of `matrix` is the Jacobian times direction k, or its transpose times that."""

    value: Any
    outputs: Layout
    matrix: Array
    are_columns: bool


@dataclasses.dataclass
class Problem:
    """One call of a function whose Jacobian is wanted."""

    args: Any
    kwargs: dict[str, Any]
    inputs: Layout  # of the chosen argument, or the tuple of them
    pattern: Pattern | None
    is_several: bool
    has_aux: bool
    lists_are_arrays: bool = True

    @bookkeeping
    def outputs(self, value: Any) -> Layout:
        if self.has_aux and not (isinstance(value, tuple | list) and len(value) == 2):
            raise TypeError("with has_aux=True the function must return a pair, (result, aux)")
        layout = Layout(self.main(value), is_result=self.lists_are_arrays)
        if not layout.leaves and self.lists_are_arrays:
            kind = type(self.main(value)).__name__
            raise TypeError(f"a Jacobian needs a result that holds arrays, not a {kind}")
        if self.pattern:
            self.pattern.check(layout.size, self.inputs.size)
        return layout

    @bookkeeping
    def main(self, value: Any) -> Any:
        return value[0] if self.has_aux else value

    @bookkeeping
    def tangents(self, direction: Array) -> tuple[Any, ...]:
        """One for each chosen argument."""
        tree = self.inputs.tree_of(direction)
        return tree if self.is_several else (tree,)

    @bookkeeping
    def columns(self) -> Directions:
        return Directions(self.inputs.size, self.pattern and self.pattern.column_colours)

    @bookkeeping
    def rows(self, size: int) -> Directions:
        return Directions(size, self.pattern and self.pattern.row_colours)


# One direction at a time.


def pullback_of(problem: Problem, entry: Entry) -> tuple[Any, Function]:
    """Run the function once. The pullback takes a cotangent of all but its `aux`."""
    call = entry.prepare(problem.args, problem.kwargs)
    value, pullback = reverse.value_and_pullback(call, outlives_caller=False)
    return value, (lambda seed: pullback((seed, None))) if problem.has_aux else pullback


def by_rows(problem: Problem, value: Any, pullback: Function) -> Products:
    inputs, outputs, rows = problem.inputs, problem.outputs(value), []
    directions = problem.rows(outputs.size)
    for k in range(directions.count):
        row = inputs.vector_of(pullback(outputs.tree_of(directions[k])))
        if outputs.is_complex:
            row = row + 1j * inputs.vector_of(pullback(outputs.tree_of(1j * directions[k])))
        rows.append(row)
    return Products(value, outputs, stacked(rows, inputs), are_columns=False)


def by_transposing(problem: Problem, value: Any, pullback: Function) -> Products:
    """Columns with no second run of the function: a pullback is linear, and has one of its own."""
    outputs, directions = problem.outputs(value), problem.columns()

    def linear(cotangent: Any) -> Any:
        return pullback(cotangent)

    ones = outputs.tree_of(np.ones(outputs.size))  # at zero, its masks would hide infinities
    _, transpose = reverse.value_and_pullback(calls.inner_call(linear, ones))
    found = [transpose(problem.tangents(directions[k]))[0] for k in range(directions.count)]
    columns = [outputs.vector_of(column) for column in found]
    return Products(value, outputs, stacked(columns, outputs), are_columns=True)


def by_columns(problem: Problem, entry: Entry, repeater: Repeater) -> Products:
    """Run the function once for each direction, each time from the same state."""
    directions, columns, first = problem.columns(), [], None
    for k in range(directions.count or 1):
        repeater.reset()
        seeds = problem.tangents(directions[k] if directions.count else np.zeros(0))
        call = entry.prepare(problem.args, problem.kwargs)
        value, tangent = forward.value_and_tangent(call, seeds)
        outputs = problem.outputs(value)
        first = same_again(repeater.state, first, outputs.vector_of(problem.main(value)))
        columns.append(outputs.vector_of(problem.main(tangent)))
    return Products(value, outputs, stacked(columns[: directions.count], outputs), are_columns=True)


def stacked(vectors: list[Array], layout: Layout) -> Array:
    if not vectors:
        return beside(next(iter(layout.leaves), 0.0), np.zeros((0, layout.size)))
    return namespace(vectors).stack(vectors)


# All directions in one run, of code that has no side effects.


class Batcher:
    """Gives None where the emitted code has no batched form."""

    def __init__(self) -> None:
        self._blocks = runs.Blocks()
        self.output_size: int | None = None  # as the latest run found it

    def columns(self, problem: Problem, call: Call) -> Products | None:
        directions = problem.columns()

        def work(sandbox: Sandbox, block: slice) -> tuple[Any, list[Any]]:
            seeds = directions.batched(problem.inputs, block)
            value, tangent_of = runs.pushed(sandbox, call, seeds)
            numbers = filter(field_of, trees.leaves(problem.main(value)))
            return trees.mapped(detached, value), [tangent_of(leaf) for leaf in numbers]

        return self.run(problem, work, directions, are_columns=True)

    def rows(self, problem: Problem, call: Call) -> Products | None:
        """It takes the number of outputs from the latest run, and fails if that has changed."""
        directions = problem.rows(expected := self.output_size or 1)

        def work(sandbox: Sandbox, block: slice) -> tuple[Any, list[Any]]:
            def seeds_for(value: Any) -> list[tuple[Any, Any]]:
                outputs = problem.outputs(value)
                self.output_size = outputs.size
                if outputs.is_complex or (outputs.size != expected and not problem.pattern):
                    raise Unbatchable
                return list(zip(outputs.leaves, directions.batched(outputs, block), strict=True))

            value, gradients = runs.pulled(sandbox, call, seeds_for)
            return value, trees.floats(gradients)

        return self.run(problem, work, directions, are_columns=False)

    def run(
        self,
        problem: Problem,
        work: Callable[[Sandbox, slice], tuple[Any, list[Any]]],
        directions: Directions,
        are_columns: bool,
    ) -> Products | None:
        """`work` gives the function's value, and the leaves of its products with a block."""
        values: list[Any] = []

        def flattened(block: slice) -> list[Any]:
            value, leaves = work(sandbox := Sandbox(), block)
            values.append(sandbox.leave(value))
            if holds_batched(trees.leaves(values[-1])):
                raise Unbatchable
            rows = [items.reshape(len(items), items[0].size) for items in map(items_of, leaves)]
            return [Batched(joined(rows, block.stop - block.start))]

        shapes = (are_columns, problem.inputs.size)
        found = directions.count and self._blocks.run(flattened, directions.count, shapes)
        if not found:
            return None
        outputs = problem.outputs(values[0])
        self.output_size = outputs.size
        return Products(values[0], outputs, found[0], are_columns)


# All directions in one kernel, for one argument that is an array.


def tangents_for(problem: Problem, directions: Directions) -> Array:
    (x,), (tangents,) = problem.inputs.leaves, problem.inputs.split(directions[:])
    return tangents.astype(np.result_type(x))


def columns_by_kernel(problem: Problem, call: Call) -> Products | None:
    """Emitted forward-mode code gives a value and a tangent."""
    assert call.emitted
    args = [*call.args, tangents := tangents_for(problem, problem.columns())]
    loop = Loop(call.emitted[0], args, (*[False] * len(call.args), True), len(tangents))
    if (found := loop.compiled(2, must_be_pure=True)) is None:
        return None
    value, matrix = found[0][0].copy(), found[1].reshape(loop.count, -1)
    return Products(value, problem.outputs(value), matrix, are_columns=True)


def rows_by_kernel(problem: Problem, entry: WholeEntry) -> Products | None:
    given = entry.whole_arguments(problem.args, problem.kwargs)
    if not (found := given and entry.whole.value_and_rows(given)):
        return None
    value, (rows,) = found
    matrix = rows.reshape(len(rows), problem.inputs.size)
    return Products(value, problem.outputs(value), matrix, are_columns=False)
