"""The compiler from top to bottom: a function and its arguments' kinds in, emitted Python out."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import DRAWS, Facts
from s2sad.analysis.comparisons import find_comparisons
from s2sad.analysis.guards import Guards
from s2sad.analysis.session import FoundDevice, FoundRebinding, Session
from s2sad.analysis.signatures import Describer, IsActive, is_rule_code, nothing_is_active
from s2sad.differentiate.derivative import Derivative
from s2sad.differentiate.holdings import NeedsMemory
from s2sad.differentiate.plain_tangents import plain_forward_mode
from s2sad.differentiate.portability import needs_call_device
from s2sad.differentiate.primal import uses_memory
from s2sad.differentiate.repeats import name_repeats
from s2sad.differentiate.reverse import reverse
from s2sad.differentiate.tangents import as_slope, forward_mode
from s2sad.differentiate.tapes import add_tapes
from s2sad.differentiate.undo_log import drop_needless_logs
from s2sad.emit.nesting import nest_expressions
from s2sad.emit.program import Program, Unit
from s2sad.frontend.builder import NeedsRecording
from s2sad.frontend.scope import Scope
from s2sad.frontend.source import Definition, definition_of
from s2sad.frontend.syntax import shows_complex
from s2sad.ir.dead_code import remove_dead_code
from s2sad.simplify.continuations import cut_continuations
from s2sad.simplify.hoisting import hoist_loads
from s2sad.simplify.kinks import pick_sides
from s2sad.simplify.operands import spell_out_operands
from s2sad.simplify.rounds import Pass, Rounds
from s2sad.simplify.segments import cut_checkpointed_loops
from s2sad.simplify.special_methods import spell_out_tests
from s2sad.simplify.specialize import unpack_results
from s2sad.simplify.squares import smooth_squares
from s2sad_rules.runtime.memory.comparisons import Comparison
from s2sad_rules.runtime.memory.memory import Convention
from s2sad_rules.table.errors import origins

if TYPE_CHECKING:
    from s2sad.native.regions.whole_kernel import WholeKernel


@dataclass(frozen=True)
class Options:
    jit: bool = False
    is_single_use: bool = False  # each pullback is called at most once
    is_entry: bool = False  # nothing but the caller of `grad` or `vjp` sees the result
    seeded: tuple[int, ...] | None = None  # if only these items of the result get a cotangent
    has_device: bool = False
    is_shipped: bool = False  # the code must run without the compiler
    recorded_because: str | None = None
    is_forward_mode: bool = False
    is_slope: bool = False  # forward mode, as a function that returns the derivative in one scalar
    picks_sides: bool = False  # for a second derivative, the tangent chooses the side of each kink

    def __hash__(self) -> int:
        return self.is_forward_mode  # each followed call asks, and few options meet in one table


@dataclass
class Transformed:
    """Either `derivatives`, the entry point first, or the reason for the recorded form."""

    definition: Definition
    scope: Scope
    guards: Guards
    derivatives: list[Derivative]
    recorded_because: str | None = None

    @property
    def convention(self) -> Convention:
        if not self.derivatives:
            return Convention(takes_memory=True, is_recorded=True)
        entry = self.derivatives[0]
        summary = entry.facts.summary
        is_closed = all(_is_closed(derivative.facts) for derivative in self.derivatives)
        if entry.moving is not None:
            summary = replace(summary, seeds=entry.moved, returns=entry.moving)
        return Convention(
            entry.takes_memory,
            summary.seeds,
            summary.returns,
            is_closed=is_closed,
            comparisons=find_comparisons(entry.facts),
            nests_tangents=entry.moving is not None,
        )

    @property
    def definitions(self) -> list[Definition]:
        inlined = [one for d in self.derivatives for one, _ in d.facts.inlined]
        return [self.definition, *(d.facts.definition for d in self.derivatives), *inlined]

    def add_to(self, program: Program, prefix: str = "") -> Unit:
        if self.recorded_because:
            return program.add_recorded(self.definition, self.scope, self.recorded_because, prefix)
        return program.add_derivatives(self.derivatives, prefix)


def transform(
    scope: Scope,
    arguments: tuple[kinds.Kind, ...],
    options: Options,
    describe: Describer,
    is_active: IsActive,
) -> Transformed:
    definition = definition_of(scope.function)
    try:
        if options.recorded_because:
            raise NeedsRecording(options.recorded_because)
        facts, guards = _analyse(scope, arguments, options, describe, is_active)
        if options.is_slope and not _is_real_scalar(facts.summary.result):
            raise NeedsRecording("its result may not be a real scalar")
    except NeedsRecording as reason:
        return Transformed(definition, scope, Guards(scope, describe), [], str(reason))

    if options.is_forward_mode and options.is_entry and (plain := _plain_forward(facts, options)):
        return Transformed(definition, scope, guards, plain)
    derivatives: dict[tuple[Facts, bool], Derivative] = {}

    def differentiate(facts: Facts, result_is_visible: bool) -> Derivative:
        if (facts, result_is_visible) not in derivatives:
            derivative = Derivative(facts, options.is_forward_mode)
            derivatives[facts, result_is_visible] = derivative
            if options.is_forward_mode:
                forward_mode(derivative, result_is_visible, lambda f: differentiate(f, False))
                if options.is_slope and facts.is_entry:
                    as_slope(derivative)
            else:
                reverse(derivative, result_is_visible, differentiate)
            blocks = (derivative.forward, derivative.backward)
            remove_dead_code(*blocks)
            drop_needless_logs(derivative)
            name_repeats(derivative.backward)
            remove_dead_code(*blocks)
            nest_expressions(*blocks)
            add_tapes(derivative)
            whole = derivative.forward + derivative.backward
            derivative.takes_memory = uses_memory(whole, derivative) or needs_call_device(facts)
        return derivatives[facts, result_is_visible]

    differentiate(facts, options.is_entry)
    return Transformed(definition, scope, guards, list(derivatives.values()))


def _plain_forward(facts: Facts, options: Options) -> list[Derivative] | None:
    try:
        derivatives = plain_forward_mode(facts) if _is_closed(facts) else []
    except NeedsMemory:
        return None
    if options.is_slope and derivatives:
        as_slope(derivatives[0])
    for derivative in derivatives:
        remove_dead_code(derivative.forward)
        nest_expressions(derivative.forward)
    return derivatives


@dataclass(frozen=True)
class Whole:
    """A function as one kernel, or the reason why it has none."""

    guards: Guards
    kernel: WholeKernel | str
    comparisons: tuple[Comparison, ...] = ()


def transform_whole(
    scope: Scope,
    arguments: tuple[kinds.Kind, ...],
    chosen: Sequence[int],
    options: Options,
    describe: Describer,
) -> Whole:
    from s2sad.native.regions.whole_kernel import WholeKernel  # only `jit=True` pays for this

    if any(kinds.UNKNOWN in kinds.parts(arguments[position]) for position in chosen):
        return Whole(Guards(scope, describe), "a chosen argument holds more than it can see into")
    try:
        facts, guards = _analyse(scope, arguments, options, describe, nothing_is_active, True)
    except NeedsRecording as reason:
        return Whole(Guards(scope, describe), str(reason))
    if facts.may_meet_device or not isinstance(facts.function.body[-1], ir.Return):
        return Whole(guards, "it uses a device, or always raises")
    part = options.seeded[0] if options.seeded else None
    is_users = scope.function.__code__.co_filename not in origins  # else the rules compare too
    return Whole(guards, WholeKernel(facts, chosen, part), find_comparisons(facts) * is_users)


def _analyse(
    scope: Scope,
    arguments: tuple[kinds.Kind, ...],
    options: Options,
    describe: Describer,
    is_active: IsActive,
    is_whole: bool = False,
) -> tuple[Facts, Guards]:
    definition, passes = definition_of(scope.function), _passes(options, is_whole)
    has_device = options.has_device or any(map(kinds.has_device, arguments))
    expects_real_powers = options.is_single_use and not options.is_shipped  # for a real loss
    while True:
        session = Session(
            scope,
            describe,
            is_active,
            Rounds(passes, functools.partial(spell_out_operands, is_forward_mode=False)),
            has_device=has_device,
            links_everything=options.is_shipped,
            is_forward_mode=options.is_forward_mode,
            expects_real_powers=expects_real_powers and not shows_complex(definition.node),
            is_whole=is_whole,
        )
        try:
            facts = session.analyse(
                definition,
                scope,
                arguments,
                seeded=options.seeded,
                is_entry=options.is_entry,
                stands_apart=options.jit,
            )
        except FoundDevice:
            has_device = True
        except FoundRebinding:
            continue
        else:
            if not (
                session.has_real_powers and any(map(_shows_complex, session.analysed.values()))
            ):
                return facts, session.guards
            expects_real_powers = False


def _shows_complex(facts: Facts) -> bool:
    sources = [(facts.definition, facts.scope), *facts.inlined]
    return any(
        shows_complex(one.node) for one, scope in sources if not is_rule_code(scope.function)
    )


def _passes(options: Options, is_whole: bool) -> list[Pass]:
    """One kernel for the whole needs none of those that only serve emitted Python."""
    is_forward = options.is_forward_mode
    passes: list[Pass] = [spell_out_tests, hoist_loads]
    passes.append(functools.partial(cut_checkpointed_loops, is_forward_mode=is_forward))
    if not (options.is_shipped or is_whole):  # a continuation needs the compiler at run time
        passes.append(cut_continuations)
    passes.append(functools.partial(unpack_results, is_forward_mode=is_forward))
    passes.append(functools.partial(smooth_squares, may_round=options.jit))
    if options.picks_sides:
        passes.append(functools.partial(pick_sides, is_forward_mode=is_forward))
    if is_whole:
        return passes
    if options.jit and not is_forward:
        from s2sad.native.regions.choice import outline  # only `jit=True` pays for this import

        passes.append(outline)
    return [*passes, functools.partial(spell_out_operands, is_forward_mode=is_forward)]


def _is_real_scalar(kind: kinds.Kind) -> bool:
    return isinstance(kind, kinds.Numeric) and kind.rank == 0 and not kind.may_be_complex


def _is_closed(facts: Facts) -> bool:
    imports = any(ir.op_of(s, "import") for s in facts.actions)
    is_pure = not (facts.summary.is_opaque or (facts.is_entry and facts.summary.writes))
    return is_pure and not (imports or facts.has_checkpoints or _draws(facts, set()))


def _draws(facts: Facts, seen: set[Facts]) -> bool:
    seen.add(facts)
    return any(
        action.name == DRAWS
        or (action.followed and action.followed not in seen and _draws(action.followed, seen))
        for action in facts.actions.values()
    )
