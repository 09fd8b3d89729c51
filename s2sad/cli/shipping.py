"""Transform functions ahead of time, into the text of one module."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from s2sad.analysis.kinds import Kind, Outside
from s2sad.analysis.signatures import Describer, nothing_is_active
from s2sad.cli.shipping_remarks import may_use_custom_rules, remarks
from s2sad.driver.assumptions import assumed_kinds
from s2sad.driver.pipeline import Options, Transformed, transform
from s2sad.driver.versions import bound_arguments
from s2sad.emit.module import Export, module_text, portable_kind, public_names
from s2sad.emit.program import Program
from s2sad.frontend.limits import deep_stack
from s2sad.frontend.scope import Scope
from s2sad.frontend.source import definition_of
from s2sad_rules.runtime.boundary.calls import as_differentiable
from s2sad_rules.runtime.unseen import reach
from s2sad_rules.table.errors import Refusal, start_of


@dataclass(frozen=True)
class Target:
    name: str
    function: FunctionType
    wrt: list[str]
    examples: tuple[Sequence[Any], dict[str, Any]] | None = None

    @contextlib.contextmanager
    def refusing(self) -> Iterator[None]:
        """Refusals leave as `UnsupportedError`, placed here if they have no line of their own."""
        place = start_of(self.function.__code__)
        try:
            with deep_stack(place):
                yield
        except Refusal as refusal:
            raise refusal.as_error(place) from None


def write_module(targets: Sequence[Target], is_forward_mode: bool = False) -> tuple[str, list[str]]:
    """The module's text, and a line for each place that will need the compiler at run time."""
    arguments, results = [], []
    warnings: list[str] = []
    for target in targets:
        with target.refusing():
            arguments.append(argument_kinds(target))
            results.append(transform_ahead(target.function, arguments[-1], is_forward_mode))
            warnings += remarks(results[-1], target.wrt)
    definitions = [definition for result in results for definition in result.definitions]
    taken = [name for target in targets for name in public_names(target.name, is_forward_mode)]
    program = Program.avoiding(definitions, [*taken, "S2SAD_FORMAT", "contextlib"])
    exports = []
    for target, given, result in zip(targets, arguments, results, strict=True):
        first = len(program.units)
        with target.refusing():
            result.add_to(program, prefix="_")
        units = program.units[first:]
        settings = (target.wrt, is_forward_mode, may_use_custom_rules(result))
        exports.append(
            Export(target.name, target.function, *settings, given, result.convention, units)
        )
    with targets[0].refusing():
        text = module_text(program, exports, needs_compiler=bool(warnings))
        compile(text, "<written module>", "exec")  # it may nest deeper than Python allows
    return text, list(dict.fromkeys(warnings))


def transform_ahead(
    function: FunctionType, arguments: tuple[Kind, ...], is_forward_mode: bool = False
) -> Transformed:
    reach.entered_packages.add(reach.package_of(function.__globals__))  # even if it is installed
    options = Options(is_entry=True, is_shipped=True, is_forward_mode=is_forward_mode)
    return transform(Scope(function), arguments, options, Describer(), nothing_is_active)


def argument_kinds(target: Target) -> tuple[Kind, ...]:
    if target.examples is None:
        return assumed_kinds(target.function, target.wrt)
    names = definition_of(target.function).parameters
    found = []
    for position, value in enumerate(bound_arguments(target.function, *target.examples)):
        is_chosen = names[position] in target.wrt
        value = as_differentiable(value, names[position]) if is_chosen else value
        found.append(portable_kind(value, Outside(position), is_chosen))
    return tuple(found)
