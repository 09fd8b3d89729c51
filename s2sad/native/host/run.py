"""One call of a kernel, as its caller and adjoint memory expect of an emitted function."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.analysis import kinds
from s2sad.differentiate.derivative import Derivative
from s2sad.frontend.scope import Scope
from s2sad.native.host.launch import Array, Launch
from s2sad.native.host.variants import Variant
from s2sad.native.lower.outputs import ListOutput, Result, leaves_of
from s2sad.native.lower.paths import Column, Part
from s2sad.native.scalar.chain import Declined
from s2sad_rules.arrays.cotangents import zeros_like
from s2sad_rules.arrays.indexing import take_at
from s2sad_rules.runtime.memory.memory import Memory

_SMALL = 1024  # elements


@dataclass(frozen=True)
class RunConvention:
    takes_memory: bool
    is_single: bool  # its value is its one result, not a tuple of them
    returns: tuple[int, ...]  # the parameters whose cotangents the pullback returns
    seeds: tuple[int, ...]  # the results whose cotangents it takes
    escaping: tuple[int, ...]  # the other results that may vary, whose adjoints are in memory
    activates: bool  # what it writes to arrays from outside may vary

    @classmethod
    def of(cls, derivative: Derivative, is_single: bool) -> RunConvention:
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
        self,
        convention: RunConvention,
        variant: Variant,
        memory: Memory | None,
        values: list[Any],
        args: Sequence[Any],
        scope: Scope,
    ) -> None:
        self.convention, self.variant, self.memory = convention, variant, memory
        self.args = args
        if variant.written and memory is None:
            raise Declined("it may write to an array from outside")
        if convention.escaping and memory is None:  # copies of them would have no adjoints
            raise Declined("it only passes on values that vary")
        varies = [parameter in convention.returns for parameter in variant.parameters]
        if memory is not None:
            for position, value in enumerate(values):
                varies[position] = varies[position] or memory.holds_tracked(_held(value))
        self.launch = Launch(variant, variant.compiled(tuple(varies)), values, args, scope)
        self._tracked: dict[Result, Any] = {}  # for a list, its items as they are now

    def finish(self) -> Any:
        """Make the kernel's writes and messages known, and give its value."""
        if self.memory is not None:
            self._write_back(self.memory)
            self._track_results(self.memory)
        return self.launch.finish(self.convention.is_single)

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
        for position in self.convention.escaping:
            leaves = leaves_of(self.variant.lowered.results[position])
            for leaf in filter(self.launch.has_adjoint, leaves):
                value = self.launch.results[leaf]
                if isinstance(leaf, ListOutput):  # an input in it keeps its own adjoint
                    given = {id(x) for x in self.launch.values if type(x) is np.ndarray}
                    value = tuple([x.copy() if id(x) in given else x for x in value])
                self._tracked[leaf] = value
                memory.track(*(value if isinstance(leaf, ListOutput) else [value]))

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
        returned: dict[Any, Any] = {}
        for position, cotangent in launch.pull(cotangents, shadows).items():
            given = launch.inputs[position]
            if type(given) is Part and given.name == "imag":
                cotangent = _imaginary(cotangent)
            if (parameter := variant.parameters[position]) in returns:
                returned[parameter] = (
                    returned[parameter] + cotangent if parameter in returned else cotangent
                )
            elif memory is not None and type(given) is Column:
                for item, piece in zip(given.held, given.pieces(cotangent), strict=True):
                    memory.add(item, piece)
            elif memory is not None:
                memory.add(_held(given), cotangent)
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


def _imaginary(part: Any) -> Any:
    """`1j * part` would put NaN in the real part beside an infinity."""
    whole = np.zeros(np.shape(part), np.result_type(part, np.complex64))
    whole.imag = part
    return whole if whole.ndim else whole[()]


def _held(value: Any) -> Any:
    """The object that has the adjoint."""
    return value.held if type(value) is Column else value.whole if type(value) is Part else value
