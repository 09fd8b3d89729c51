"""Choose, call by call, between a nest's compiled forms and its emitted Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from s2sad import ir
from s2sad.differentiate.derivative import Derivative
from s2sad.frontend.scope import Scope
from s2sad.native.host.run import Run, RunConvention
from s2sad.native.host.variants import Variant, Variants
from s2sad.native.lower.lowering import Source
from s2sad.native.scalar.chain import Declined
from s2sad_rules.runtime.memory.memory import Memory

Pullback = Callable[..., tuple[Any, ...]]


class Nest:
    """What all calls to a region share: its convention, and the variants made so far."""

    def __init__(self, derivative: Derivative, usual: Variant) -> None:
        facts, end = derivative.facts, derivative.facts.function.body[-1]
        assert isinstance(end, ir.Return)
        results = end.value.operands if isinstance(end.value, ir.Op) else [end.value]
        parameters = dict(zip(facts.function.parameters, facts.arguments, strict=True))
        source = Source(facts, parameters, facts.function.body[:-1], results)
        self.convention = RunConvention.of(derivative, is_single=not isinstance(end.value, ir.Op))
        self.usual, self.variants = usual, Variants(source, usual)
        self.declined: str | None = None  # why the latest call ran as Python, if it did


class LoopKernel:
    """Called as `fallback` is, and gives what that would, to rounding."""

    runs_as_source = True  # an outer derivative goes through `fallback`, which it can read

    def __init__(self, nest: Nest, fallback: Callable[..., Any], scope: Scope) -> None:
        self.nest, self.fallback, self.scope = nest, fallback, scope

    @property
    def declined(self) -> str | None:
        return self.nest.declined

    def __call__(self, *args: Any) -> tuple[Any, Pullback]:
        nest = self.nest
        memory, given = (args[0], args[1:]) if nest.convention.takes_memory else (None, args)
        try:
            run = self._run(memory, given)
        except Declined as refusal:
            nest.declined = str(refusal)
        else:
            nest.declined = None
            return run.finish(), run.pullback
        return self.fallback(*args)  # type: ignore[no-any-return]

    def _run(self, memory: Memory | None, args: Sequence[Any]) -> Run:
        def run(variant: Variant, values: list[Any]) -> Run:
            return Run(self.nest.convention, variant, memory, values, args, self.scope)

        return self.nest.variants.attempt(args, self.scope, run)
