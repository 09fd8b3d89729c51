"""Find every line of a function that would be refused, where `grad` stops at the first."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from s2sad.cli.shipping import Target, argument_kinds, transform_ahead
from s2sad.cli.shipping_remarks import statements_of
from s2sad.driver.pipeline import Options
from s2sad.driver.versions import RunTimeCompiler
from s2sad_rules.runtime.follow import dispatch
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.table.errors import Place, Refusal, UnsupportedError


class Finding(NamedTuple):
    place: Place
    cause: str


def by_reading(target: Target) -> list[Finding]:
    """What analysis can tell, also of branches that these arguments do not take."""
    try:
        with target.refusing():
            result = transform_ahead(target.function, argument_kinds(target))
    except UnsupportedError:
        return []  # the call itself is refused in the same words
    found = ((place, facts.actions[line].refusal) for facts, line, place in statements_of(result))
    return [Finding(place, cause) for place, cause in found if cause]


def by_running(function: Any, args: Sequence[Any], varied: Sequence[int]) -> list[Finding]:
    """What one call meets, if it carries on past each refusal with the plain result."""
    memory = _Persevering()
    memory.track(*trees.leaves([args[position] for position in varied]))
    with contextlib.suppress(Exception, Refusal):  # a call that is repeated may well go wrong
        memory.call(function, *args)
    return memory.findings


class _Persevering(Memory):
    def __init__(self) -> None:
        super().__init__(dispatch.route, RunTimeCompiler(Options()))
        self.findings: list[Finding] = []

    def call(self, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().call(callee, *args, **kwargs)
        except Refusal as refusal:
            text = f"{refusal.cause}. {refusal.remedy}"
            self.findings += [Finding(place, text) for place in refusal.places[-1:]]
        result = callee(*args, **kwargs)
        self.track(*trees.leaves(result))
        return result
