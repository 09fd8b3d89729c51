"""One call of a kernel, as its caller and adjoint memory expect of an emitted function."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.analysis import kinds
from s2sad.differentiate.derivative import Derivative
from s2sad.frontend.scope import Scope
from s2sad.native.chain import Declined
from s2sad.native.nests.inputs import Outer, Rows, fetch
from s2sad.native.nests.launch import Array, Launch
from s2sad.native.nests.outputs import ArrayOutput, ListOutput, NumberOutput, Output, leaves_of
from s2sad.native.nests.variants import Variant
from s2sad_rules.cotangents import zeros_like
from s2sad_rules.indexing import take_at
from s2sad_rules.runtime.memory import Memory

_SMALL = 1024  # elements


@dataclass(frozen=True)
class Convention:
    takes_memory: bool
    is_single: bool  # its value is its one result, not a tuple of them
    returns: tuple[int, ...]  # the parameters whose cotangents the pullback returns
    seeds: tuple[int, ...]  # the results whose cotangents it takes
    escaping: tuple[int, ...]  # the other results that may vary, whose adjoints are in memory
    activates: bool  # what it writes to arrays from outside may vary

    @classmethod
    def of(cls, derivative: Derivative, is_single: bool) -> Convention:
        summary, takes_memory = derivative.facts.summary, derivative.takes_memory
        seeds = tuple(seed or 0 for seed in summary.seeds)
        results = [summary.result] if is_single else kinds.children(summary.result)
        escaping = [
            i for i, kind in enumerate(results) if i not in seeds and kinds.activity_of(kind)
        ]
        activates = summary.is_opaque or any(activity for _, activity in summary.writes)
        return cls(takes_memory, is_single, summary.returns, seeds, tuple(escaping), activates)


class Run:
    """Making it runs the forward code, or raises `Declined` with nothing changed."""

    def __init__(
        self, convention: Convention, variant: Variant, memory: Memory | None, values: list[Any]
    ) -> None:
        self.convention, self.variant, self.memory = convention, variant, memory
        if variant.written and memory is None:
            raise Declined("it may write to an array from outside")
        varies = [parameter in convention.returns for parameter in variant.parameters]
        if memory is not None:
            for position, value in enumerate(values):
                varies[position] = varies[position] or memory.holds_tracked(_held(value))
        self.launch = launch = Launch(variant.compiled(tuple(varies)), values, variant)
        outputs = variant.lowered.outputs
        self.values: dict[Any, Any] = {leaf: launch.result(leaf) for leaf in outputs.leaves}
        for output in outputs.lists.values():
            self.values[output] = launch.items(output)
        self._tracked: dict[Output, Any] = {}  # for a list, its items as they are now

    def finish(self, args: Sequence[Any], scope: Scope) -> Any:
        """Make the kernel's writes known, and give its value."""
        self.args, self.scope = args, scope
        if self.memory is not None:
            self._write_back(self.memory)
            self._track_results(self.memory)
        results = self.variant.lowered.results
        return self._built(results[0] if self.convention.is_single else results)

    def _write_back(self, memory: Memory) -> None:
        launch = self.launch
        for position in self.variant.written:
            array = launch.values[position]
            changed = _changed_part(array, launch.dense[position])
            memory.save(array, changed)
            array[changed] = launch.dense[position][changed]
            if self.convention.activates and position in launch.program.shadowed:
                memory.track(array)

    def _track_results(self, memory: Memory) -> None:
        """A view of an input needs nothing: it shares that input's adjoint."""
        launch, results = self.launch, self.variant.lowered.results
        for position in self.convention.escaping:
            for leaf in leaves_of(results[position]):
                value = self.values[leaf]
                if isinstance(leaf, ListOutput):
                    if leaf.numbers in launch.program.lent:
                        self._tracked[leaf.numbers] = tuple(value)
                        memory.track(*value)
                elif leaf in launch.program.seeds or (
                    isinstance(leaf, ArrayOutput)
                    and leaf in launch.program.lent
                    and launch.origin(leaf) < 0
                ):
                    self._tracked[leaf] = value
                    memory.track(value)

    def _built(self, tree: Any) -> Any:
        if isinstance(tree, NumberOutput | ArrayOutput | ListOutput):
            return self.values[tree]
        if isinstance(tree, tuple):
            return tuple.__new__(type(tree), map(self._built, tree))
        return fetch(tree.path, self.args, self.scope) if isinstance(tree, Outer) else tree

    def pullback(self, *seeds: Any) -> tuple[Any, ...]:
        memory, launch, variant = self.memory, self.launch, self.variant
        results, returns = variant.lowered.results, self.convention.returns
        cotangents = {
            results[i]: seed for i, seed in zip(self.convention.seeds, seeds, strict=True)
        }
        shadows = {}
        if memory is not None:
            for leaf, value in self._tracked.items():
                is_list = type(value) is tuple
                cotangents[leaf] = list(map(memory.take, value)) if is_list else memory.take(value)
            for position in reversed(variant.written):
                memory.undo()
                if position in launch.program.shadowed:
                    taken = take_at(memory[launch.values[position]], ...)
                    shadows[position] = np.ascontiguousarray(taken)
        returned = {}
        for position, cotangent in launch.pull(cotangents, shadows).items():
            if (parameter := variant.parameters[position]) in returns:
                returned[parameter] = cotangent
            elif memory is not None:
                memory.add(_held(launch.values[position]), cotangent)
        return tuple([returned[i] if i in returned else zeros_like(self.args[i]) for i in returns])


def _changed_part(old: Array, new: Array) -> Any:
    """An index for the log, which would grow too fast if each call put a large array in it."""
    if old.size < _SMALL:
        return ...
    bits = f"u{old.itemsize}"
    differs = old.view(bits) != new.view(bits)
    if np.count_nonzero(differs) > old.size // 8:
        return ...
    return np.unravel_index(np.flatnonzero(differs), old.shape)


def _held(value: Any) -> Any:
    return value.items if isinstance(value, Rows) else value
