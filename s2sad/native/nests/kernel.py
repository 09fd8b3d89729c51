"""Choose, call by call, between a nest's compiled forms and its emitted Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.differentiate.derivative import Derivative
from s2sad.frontend.scope import Scope
from s2sad.native.chain import Declined
from s2sad.native.nests.arrays import TWO_NAMES
from s2sad.native.nests.inputs import Outer, Rows, fetch
from s2sad.native.nests.launch import Launch
from s2sad.native.nests.lowering import Source
from s2sad.native.nests.outputs import ArrayOutput, Output, leaves_of
from s2sad.native.nests.variants import Variant
from s2sad_rules.cotangents import zeros_like
from s2sad_rules.indexing import take_at
from s2sad_rules.runtime.memory import Memory

Pullback = Callable[..., tuple[Any, ...]]

_MOST_VARIANTS = 16
_QUIET_ERRORS = frozenset(["ignore", "warn"])


class Nest:
    """What all calls to a region share: its convention, and the variants made so far."""

    def __init__(self, derivative: Derivative) -> None:
        facts, end = derivative.facts, derivative.facts.function.body[-1]
        assert isinstance(end, ir.Return)
        self.summary, self.takes_memory = facts.summary, derivative.takes_memory
        self.is_single = not isinstance(end.value, ir.Op)
        results = end.value.operands if isinstance(end.value, ir.Op) else [end.value]
        parameters = dict(zip(facts.function.parameters, facts.arguments, strict=True))
        self.source = Source(facts, parameters, facts.function.body[:-1], results)
        self.seeds = [seed or 0 for seed in self.summary.seeds]
        found = [self.summary.result] if self.is_single else kinds.children(self.summary.result)
        # The results that may vary but take no cotangent, because their adjoints are in memory.
        self.escaping = [
            position
            for position, kind in enumerate(found)
            if self.takes_memory and position not in self.seeds and kinds.activity_of(kind)
        ]
        self.activates = any(activity for _, activity in self.summary.writes)
        self.variants: list[Variant] = []
        self.declined: str | None = None  # why the latest call ran as Python, if it did

    def variant_for(self, args: Sequence[Any], scope: Scope) -> tuple[Variant, list[Any]]:
        for variant in self.variants:
            if (values := variant.values_for(args, scope)) is not None:
                return variant, values
        self.add_variant(args, scope, is_wary=False)
        return self.variant_for(args, scope)

    def add_variant(self, args: Sequence[Any], scope: Scope, is_wary: bool) -> None:
        if len(self.variants) >= _MOST_VARIANTS:
            raise Declined("it is called with too many types of value")
        self.variants = [Variant(self.source, args, scope, is_wary), *self.variants]


class Kernel:
    """Called as `fallback` is, and gives what that would, to rounding."""

    runs_as_source = True  # an outer derivative goes through `fallback`, which it can read

    def __init__(self, nest: Nest, fallback: Callable[..., Any], scope: Scope) -> None:
        self.nest, self.fallback, self.scope = nest, fallback, scope

    @property
    def declined(self) -> str | None:
        return self.nest.declined

    def __call__(self, *args: Any) -> tuple[Any, Pullback]:
        nest = self.nest
        try:
            run = self._run(*((args[0], args[1:]) if nest.takes_memory else (None, args)))
        except Declined as refusal:
            nest.declined = str(refusal)
        else:
            nest.declined = None
            return run.finish(), run.pullback
        return self.fallback(*args)  # type: ignore[no-any-return]

    def _run(self, memory: Memory | None, args: Sequence[Any]) -> _Run:
        if not _QUIET_ERRORS.issuperset(np.geterr().values()):
            raise Declined("np.errstate asks for floating-point errors")
        variant, values = self.nest.variant_for(args, self.scope)
        try:
            return _Run(self, variant, memory, args, values)
        except Declined as refusal:
            if variant.is_wary or not str(refusal).endswith(TWO_NAMES):
                raise
        self.nest.add_variant(args, self.scope, is_wary=True)
        return self._run(memory, args)


class _Run:
    def __init__(
        self,
        kernel: Kernel,
        variant: Variant,
        memory: Memory | None,
        args: Sequence[Any],
        values: list[Any],
    ) -> None:
        self.nest, self.variant, self.memory, self.args = kernel.nest, variant, memory, args
        self.scope = kernel.scope
        if variant.written and memory is None:
            raise Declined("it may write to an array from outside")
        # Each input that is a parameter whose cotangent the pullback returns.
        self.returned = {
            position: path[0]
            for position, path in enumerate(variant.paths)
            if len(path) == 1 and path[0] in self.nest.summary.returns
        }
        varies = [
            variant.are_floats[position] and (position in self.returned or self._is_tracked(value))
            for position, value in enumerate(values)
        ]
        compiled = variant.compiled(tuple(varies))
        self.launch = Launch(compiled, values, variant.are_arrays, variant.written)
        self.values = {leaf: self.launch.result(leaf) for leaf in variant.lowered.outputs.leaves}

    def _is_tracked(self, value: Any) -> bool:
        return self.memory is not None and self.memory.holds_tracked(_held(value))

    def finish(self) -> Any:
        """Make the kernel's writes known, and give its value."""
        memory, launch, program = self.memory, self.launch, self.launch.compiled.program
        results = self.variant.lowered.results
        if memory is not None:
            for position in self.variant.written:
                array = launch.values[position]
                memory.save(array)
                array[...] = launch.dense[position]
                if self.nest.activates and position in program.shadowed:
                    memory.track(array)
            memory.track(*[self.values[leaf] for leaf in self._escaping()])
        return self._built(results[0] if self.nest.is_single else results)

    def _escaping(self) -> list[Output]:
        """The new values whose adjoints are in memory. A view of an input shares that one's."""
        program, results = self.launch.compiled.program, self.variant.lowered.results
        return [
            leaf
            for position in self.nest.escaping
            for leaf in leaves_of(results[position])
            if leaf in program.seeds
            or (
                isinstance(leaf, ArrayOutput)
                and leaf in program.lent
                and self.launch.origin(leaf) < 0
            )
        ]

    def _built(self, tree: Any) -> Any:
        if isinstance(tree, tuple):
            return tuple.__new__(type(tree), map(self._built, tree))
        if isinstance(tree, Outer):
            return fetch(tree.path, self.args, self.scope)
        return self.values[tree] if isinstance(tree, Output) else tree

    def pullback(self, *seeds: Any) -> tuple[Any, ...]:
        memory, launch, results = self.memory, self.launch, self.variant.lowered.results
        cotangents = {
            results[place]: seed for place, seed in zip(self.nest.seeds, seeds, strict=True)
        }
        shadows = {}
        if memory is not None:
            cotangents.update([(leaf, memory.take(self.values[leaf])) for leaf in self._escaping()])
            for position in reversed(self.variant.written):
                memory.undo()
                if position in launch.compiled.program.shadowed:
                    taken = take_at(memory[launch.values[position]], ...)
                    shadows[position] = np.ascontiguousarray(taken)
        returned = {}
        for position, cotangent in launch.pull(cotangents, shadows).items():
            if position in self.returned:
                returned[self.returned[position]] = cotangent
            elif memory is not None:
                memory.add(_held(launch.values[position]), cotangent)
        wanted = self.nest.summary.returns
        return tuple([returned[i] if i in returned else zeros_like(self.args[i]) for i in wanted])


def _held(value: Any) -> Any:
    return value.items if isinstance(value, Rows) else value
