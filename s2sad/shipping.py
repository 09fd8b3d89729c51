"""Transform functions ahead of time, into the text of one module."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.kinds import Kind, Outside
from s2sad.analysis.signatures import Describer, kind_of, nothing_is_active
from s2sad.assumptions import assumed_kinds
from s2sad.emit.module import Export, module_text, public_names
from s2sad.emit.program import Program
from s2sad.frontend.scope import Scope
from s2sad.frontend.source import definition_of
from s2sad.pipeline import Options, Transformed, transform
from s2sad.versions import bound_arguments
from s2sad_rules.errors import Refusal
from s2sad_rules.runtime.boundary import as_differentiable

_OPTIONS = Options(is_entry=True, is_shipped=True)


@dataclass(frozen=True)
class Target:
    name: str
    function: FunctionType
    wrt: list[str]
    examples: tuple[Sequence[Any], dict[str, Any]] | None = None


def write_module(targets: Sequence[Target]) -> tuple[str, list[str]]:
    """The module's text, and a line for each place that will need the compiler at run time."""
    arguments = [_argument_kinds(target) for target in targets]
    results = [
        transform(Scope(target.function), given, _OPTIONS, Describer(), nothing_is_active)
        for target, given in zip(targets, arguments, strict=True)
    ]
    warnings = list(dict.fromkeys(line for result in results for line in _warnings(result)))
    definitions = [definition for result in results for definition in result.definitions]
    taken = [name for target in targets for name in public_names(target.name)]
    program = Program.avoiding(definitions, [*taken, "S2SAD_FORMAT"])
    exports = []
    for target, given, result in zip(targets, arguments, results, strict=True):
        first = len(program.units)
        result.add_to(program, prefix="_")
        units = program.units[first:]
        exports.append(
            Export(target.name, target.function, target.wrt, given, result.convention, units)
        )
    return module_text(program, exports, needs_compiler=bool(warnings)), warnings


def _argument_kinds(target: Target) -> tuple[Kind, ...]:
    if target.examples is None:
        return assumed_kinds(target.function, target.wrt)
    names = definition_of(target.function).parameters
    found = []
    for position, value in enumerate(bound_arguments(target.function, *target.examples)):
        is_chosen = names[position] in target.wrt
        value = as_differentiable(value, names[position]) if is_chosen else value
        signature = Describer()(value, lambda _, is_chosen=is_chosen: is_chosen)  # type: ignore[misc]
        found.append(kinds.portable(kind_of(signature, Outside(position))))
    return tuple(found)


def _warnings(result: Transformed) -> Iterator[str]:
    if result.recorded_because:
        place = result.definition.place()
        consequence = "so any Python function it calls needs s2sad at run time"
        yield f"{place.file}:{place.line}: {result.recorded_because}, {consequence}"
    for facts in (derivative.facts for derivative in result.derivatives):
        for statement in ir.walk(facts.function.body):
            action = facts.actions[statement]
            place = facts.definition.place(statement.span.line if statement.span else None)
            if (
                action.refusal
                and statement in facts.function.body
                and facts is result.derivatives[0].facts
            ):
                raise Refusal(action.refusal, place=place)
            if action.refusal:
                yield f"{place.file}:{place.line}: this is refused if it runs: {action.refusal}"
            elif action.note:
                yield f"{place.file}:{place.line}: needs s2sad at run time: {action.note}"
