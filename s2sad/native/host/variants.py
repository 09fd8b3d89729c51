"""A region as lowered for one set of input types, and compiled for each set of inputs that vary."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from s2sad.analysis.kinds import Kind, Numeric
from s2sad.frontend.scope import Scope
from s2sad.native.host.compiled import Compiled
from s2sad.native.lower.interpreter import Unsupported
from s2sad.native.lower.lowering import Source, lower
from s2sad.native.lower.paths import OTHER, FindType, Path, Type, fetch, type_of
from s2sad.native.lower.program import differentiate
from s2sad.native.lower.values import View
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.plan import Site


class Variant:
    """One that could not be lowered has a `refusal`, which holds for the same types."""

    def __init__(self, source: Source, find_type: FindType, lessons: Mapping[Site, Any]) -> None:
        self.types: dict[Path, Type] = {}
        self.lessons = lessons
        self.refusal: Unsupported | None = None
        self.lacks_a_rank = False  # of an input, so only a call can tell whether it compiles
        self._compiled: dict[tuple[bool, ...], Compiled | str] = {}
        self._lock = threading.Lock()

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
            raise Declined(str(self.refusal))
        return [values[path] for path in self.paths]

    def compiled(self, varies: tuple[bool, ...]) -> Compiled:
        if varies not in self._compiled:
            with self._lock:  # differentiating notes in the forward code what it must save
                try:
                    self._compiled[varies] = Compiled(differentiate(self.lowered, varies))
                except Declined as refusal:
                    self._compiled[varies] = str(refusal)
        if isinstance(found := self._compiled[varies], str):
            raise Declined(found)
        return found
