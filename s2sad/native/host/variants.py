"""A region as lowered for one set of input types, and compiled for each set of inputs that vary."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from s2sad.analysis.kinds import Kind, Numeric
from s2sad.frontend.scope import Scope
from s2sad.native.host.call_outs import Caller
from s2sad.native.host.compiled import Compiled, Tangled, Unmasked
from s2sad.native.host.settings import FLOATING_ERRORS_RAISE, raises_floating_errors
from s2sad.native.lower.control_flow import Unsupported
from s2sad.native.lower.inputs import SHORT_AXES
from s2sad.native.lower.lowering import Source, lower
from s2sad.native.lower.paths import OTHER, FindType, Path, Type, fetch, type_of
from s2sad.native.lower.values import View
from s2sad.native.scalar import code, costs
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import evaluated
from s2sad.native.scalar.plan import Lesson, Site
from s2sad.native.scalar.terms import Term

T = TypeVar("T")
_MOST_VARIANTS = 24
_FEW_STEPS = 16  # with more, what lies between array kernels costs more than their threads gain


class Uncompilable(Declined):
    """There is no kernel for these types of input."""


class Variant:
    """One that could not be lowered has a `refusal`, which holds for the same types."""

    def __init__(self, source: Source, find_type: FindType, lessons: Mapping[Site, Any]) -> None:
        self.types: dict[Path, Type] = {}
        self.lessons = lessons
        self.refusal: Unsupported | None = None
        self.lacks_a_rank = False  # of an input, so only a call can tell whether it compiles
        self._compiled: dict[tuple[bool, ...], Compiled | str] = {}
        self._sizes: dict[Term, int] = {}  # of the call that it is first compiled for
        self._lock = threading.Lock()
        self._largest_step: tuple[Any, int] = None, 0  # for the latest sizes

        def noted_type(path: Path, kind: Kind) -> Type:
            self.types[path] = find_type(path, kind)
            self.lacks_a_rank |= self.types[path] == OTHER and isinstance(kind, Numeric)
            return self.types[path]

        try:
            self.lowered = lower(source, noted_type, lessons)
        except Declined as refusal:
            self.refusal = Unsupported(str(refusal), getattr(refusal, "trail", ()))
            return
        given, is_written = self.lowered.inputs.given, self.lowered.aliasing.is_written
        self.paths = [one.path for one in given]
        self.are_arrays = [isinstance(one.value, View) for one in given]
        self.parameters = [
            path[0] if all(how == "part" for how, _ in path[1:]) else None for path in self.paths
        ]
        self.written = [
            position
            for position, one in enumerate(given)
            if self.are_arrays[position] and is_written(one.value.buffer)
        ]

    def values_for(self, args: Sequence[Any], scope: Scope) -> list[Any] | None:
        """The inputs of a call, if they have this variant's types."""
        values = {}
        for path, expected in self.types.items():
            value = values[path] = fetch(path, args, scope)
            if type_of(value) != expected:
                return None
        if self.refusal:
            raise Uncompilable(str(self.refusal))
        return [values[path] for path in self.paths]

    def compiled(self, varies: tuple[bool, ...]) -> Compiled:
        if varies not in self._compiled:
            try:
                self.lowered.inputs.require_constants(varies)
                self._compiled[varies] = Compiled(self.lowered, varies, self._sizes, self._lock)
            except Lesson:
                raise
            except Declined as refusal:
                self._compiled[varies] = str(refusal)
        if isinstance(found := self._compiled[varies], str):
            raise Uncompilable(found)
        return found

    @property
    def call_outs(self) -> list[str]:
        """The functions that it hands to Python."""
        return list(dict.fromkeys(call.name for call in self.lowered.builder.call_outs))

    @functools.cached_property
    def is_fusable(self) -> bool:
        """Has it only a few steps, and no scan, search, transform or loop among them?"""
        steps = sum(isinstance(s, code.Loop) for s in self.lowered.body.statements)
        return (
            steps <= _FEW_STEPS
            and not self.call_outs
            and not any(
                isinstance(s, code.Transform)
                or (isinstance(s, code.Loop) and (s.carried or s.is_written_by_user))
                for s in code.walk(self.lowered.body)
            )
        )

    def caller(self, compiled: Compiled, args: Sequence[Any], scope: Scope) -> Caller | None:
        if not (call_outs := self.lowered.builder.call_outs):
            return None
        find = functools.partial(fetch, args=args, scope=scope)
        if self.lowered.inputs.appended:
            self.lowered.inputs.require_unread(find)
        return Caller(call_outs, compiled.differentiated, find)

    def check_guesses(self, values: Sequence[Any]) -> None:
        """Before the first compilation, learn what the inputs' sizes would teach it."""
        if not self._compiled:
            self._sizes = leaves = self.lowered.inputs.integers_for(values)
            for size, likely in self.lowered.builder.likely_sizes.items():
                if (found := evaluated(likely, leaves)) is not None:
                    leaves[size] = found
            guesses = self.lowered.builder.guesses
            wrong = [site for test, site in guesses if evaluated(test, leaves) == 0]
            if wrong := [site for site in wrong if site not in self.lessons]:
                raise Lesson("a size does not suit it", dict.fromkeys(wrong, True))
            short = SHORT_AXES not in self.lessons and self.lowered.inputs.short_axes(leaves)
            if short and costs.has_many_short_loops(self.lowered.body, leaves):
                raise Lesson("its loops over short axes are worth writing out", {SHORT_AXES: short})

    def largest_step(self, values: Sequence[Any]) -> int:
        """The most elements that it works on at once outside loops, as far as the inputs show."""
        sizes = [x if type(x) is int else getattr(x, "shape", ()) for x in values]
        known, largest = self._largest_step
        if sizes != known:
            leaves = self.lowered.inputs.integers_for(values)
            steps = (evaluated(step, leaves) for step in self.lowered.builder.single_steps)
            self._largest_step = sizes, (largest := max(filter(None, steps), default=0))
        return largest


class Variants:
    """Those of one source, the newest first."""

    def __init__(self, source: Source, *usual: Variant) -> None:
        self.source, self.made = source, list(usual)

    def find(self, args: Sequence[Any], scope: Scope) -> tuple[Variant, list[Any]]:
        """The one for a call, and its inputs."""
        for variant in self.made:
            if (values := variant.values_for(args, scope)) is not None:
                return variant, values
        self._add(args, scope, {})
        return self.find(args, scope)

    def _add(self, args: Sequence[Any], scope: Scope, lessons: Mapping[Site, Any]) -> None:
        if len(self.made) >= _MOST_VARIANTS:
            raise Declined("it is called with too many types of value")
        lent: list[Any] = [args, scope]
        variant = Variant(self.source, lambda path, _: type_of(fetch(path, *lent)), lessons)
        lent.clear()  # the variant keeps that function, and must not keep the call's data alive
        self.made = [variant, *self.made]

    def attempt(
        self, args: Sequence[Any], scope: Scope, run: Callable[[Variant, list[Any]], T]
    ) -> T:
        """`run` the one for a call, and again for as long as it learns from its failures."""
        if raises_floating_errors():
            raise Declined(FLOATING_ERRORS_RAISE)
        variant, values = self.find(args, scope)
        try:
            variant.check_guesses(values)
            return run(variant, values)
        except (Tangled, Unmasked):
            pass
        except Lesson as lesson:
            if all(variant.lessons.get(site) == note for site, note in lesson.notes.items()):
                raise
            self._add(args, scope, {**variant.lessons, **lesson.notes})
        return self.attempt(args, scope, run)
