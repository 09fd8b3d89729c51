"""Choose, call by call, between a nest's compiled forms and its emitted Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from s2sad import ir
from s2sad.differentiate.derivative import Derivative
from s2sad.frontend.scope import Scope
from s2sad.native.host.compiled import Tangled
from s2sad.native.host.run import Convention, Run
from s2sad.native.host.settings import FLOATING_ERRORS_RAISE, raises_floating_errors
from s2sad.native.host.variants import Variant
from s2sad.native.lower.lowering import Source
from s2sad.native.lower.paths import fetch, type_of
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.plan import Lesson, Site
from s2sad_rules.runtime.memory.memory import Memory

Pullback = Callable[..., tuple[Any, ...]]

_MOST_VARIANTS = 24


class Nest:
    """What all calls to a region share: its convention, and the variants made so far."""

    def __init__(self, derivative: Derivative, usual: Variant) -> None:
        facts, end = derivative.facts, derivative.facts.function.body[-1]
        assert isinstance(end, ir.Return)
        results = end.value.operands if isinstance(end.value, ir.Op) else [end.value]
        parameters = dict(zip(facts.function.parameters, facts.arguments, strict=True))
        self.source = Source(facts, parameters, facts.function.body[:-1], results)
        self.convention = Convention.of(derivative, is_single=not isinstance(end.value, ir.Op))
        self.variants = [usual]
        self.declined: str | None = None  # why the latest call ran as Python, if it did

    def variant_for(self, args: Sequence[Any], scope: Scope) -> tuple[Variant, list[Any]]:
        for variant in self.variants:
            if (values := variant.values_for(args, scope)) is not None:
                return variant, values
        self.add_variant(args, scope, {})
        return self.variant_for(args, scope)

    def add_variant(self, args: Sequence[Any], scope: Scope, lessons: Mapping[Site, Any]) -> None:
        if len(self.variants) >= _MOST_VARIANTS:
            raise Declined("it is called with too many types of value")
        variant = Variant(self.source, lambda path, _: type_of(fetch(path, args, scope)), lessons)
        self.variants = [variant, *self.variants]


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
        if raises_floating_errors():
            raise Declined(FLOATING_ERRORS_RAISE)
        variant, values = self.nest.variant_for(args, self.scope)
        try:
            return Run(self.nest.convention, variant, memory, values, args, self.scope)
        except Tangled:
            pass
        except Lesson as lesson:
            if variant.lessons.get(lesson.site) == lesson.note:
                raise
            self.nest.add_variant(args, self.scope, {**variant.lessons, lesson.site: lesson.note})
        return self._run(memory, args)
