"""Lower a region from end to end, attempting it again until no guess has to be withdrawn."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from s2sad import ir
from s2sad.analysis.actions import Facts
from s2sad.analysis.kinds import Kind
from s2sad.native.lower.control_flow import IS_LONG, Unsupported
from s2sad.native.lower.inputs import Inputs
from s2sad.native.lower.interpreter import MOST_STATEMENTS, Frame
from s2sad.native.lower.outputs import Outputs
from s2sad.native.lower.paths import FindType
from s2sad.native.lower.shelves import Unfilled
from s2sad.native.scalar import code
from s2sad.native.scalar.additions import fold_additions
from s2sad.native.scalar.aliasing import Aliasing
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.independence import Independent, independent_loops
from s2sad.native.scalar.plan import Plan, Site
from s2sad.native.scalar.terms import Term

_LONG = 1500  # statements, which take a few seconds to compile
_MOST_ATTEMPTS = 100


class _Long(Exception):
    """Its short loops are better not written out, if it can do without that."""


@dataclass
class Source:
    """Statements of a function that `facts` describes, what they read, and what they leave."""

    facts: Facts
    parameters: dict[ir.Var, Kind]
    body: Sequence[ir.Statement]
    results: Sequence[ir.Expr | ir.Return]
    needs_loop: bool = False  # it is not worth compiling if all of its loops are written out
    is_whole: bool = False  # no Python is around it, so any statement may call out


@dataclass
class Lowered:
    builder: Builder
    body: code.Block
    inputs: Inputs
    outputs: Outputs
    results: tuple[Any, ...]
    aliasing: Aliasing
    independent: dict[Term, Independent]  # by the loop's counter


def lower(source: Source, find_type: FindType, lessons: Mapping[Site, Any]) -> Lowered:
    plan, rolling = Plan(lessons), Plan({**lessons, IS_LONG: True})
    with contextlib.suppress(_Long):
        return _settled(source, find_type, plan, _LONG)
    with contextlib.suppress(Declined):
        return _settled(source, find_type, rolling)
    return _settled(source, find_type, plan)


def _settled(source: Source, find_type: FindType, plan: Plan, most: float = math.inf) -> Lowered:
    for _ in range(_MOST_ATTEMPTS):
        plan.has_changed = False
        b = Builder(plan, source.facts.may_meet_device)
        inputs, outputs = Inputs(b, find_type, source.is_whole), Outputs(b)
        try:
            results = _attempt(source, Frame(b, inputs, source.facts), outputs)
        except RecursionError as error:
            raise Declined("its expressions are nested too deeply") from error
        except Exception:  # after a guess is withdrawn, the stand-ins need not fit together
            is_final = b.length > MOST_STATEMENTS or not plan.has_changed
            if is_final and not (b.could_be_shorter and b.length > most):
                raise
        if b.could_be_shorter and b.length > most:
            raise _Long
        if plan.has_changed:
            continue
        body = b.open[0].block
        aliasing = Aliasing(body, b.roots)
        for pin in aliasing.broken_pins:
            if pin.remedy is None:
                raise Declined(pin.reason)
            plan.note(pin.remedy)
        if not aliasing.broken_pins:
            outputs.require_certain_sharing(aliasing)
            if fold_additions(body, aliasing):
                aliasing = Aliasing(body, b.roots)
            if independent := independent_loops(b, aliasing):
                aliasing = Aliasing(body, b.roots)
            return Lowered(b, body, inputs, outputs, results, aliasing, independent)
    raise Declined("the types of its variables do not settle")


def _attempt(source: Source, frame: Frame, outputs: Outputs) -> tuple[Any, ...]:
    ends = [result for result in source.results if isinstance(result, ir.Return)]
    readers = {v: s for s in [*source.body, *ends][::-1] for t in ir.walk([s]) for v in ir.reads(t)}
    for position, (var, kind) in enumerate(source.parameters.items()):
        try:
            if var in readers or var in source.results:
                frame.values[var] = frame.inputs.read((position,), kind)
        except Declined as refusal:
            raise Unsupported(f"`{var.hint}`: {refusal}", (readers[var],)) from refusal
    frame.among_loops = source.body if source.is_whole else ir.among_loops(source.body)
    frame.block(source.body)
    if frame.b.is_incomplete:
        raise Unfilled(None)
    if source.needs_loop and not frame.has_loop:
        raise Declined("it runs through a few items, so there is little to gain")
    if frame.b.gain < 0:
        raise Declined("most of its work is in library calls, so there is little to gain")
    results = []
    for result in source.results:
        try:
            results.append(outputs.add(frame.returned(result)))
        except Declined as refusal:
            makers = [s for s in source.body if any(result in ir.defines(t) for t in ir.walk([s]))]
            name = f"`{result.hint}`" if isinstance(result, ir.Var) else "its result"
            raise Unsupported(f"{name}: {refusal}", tuple(makers[-1:])) from refusal
    return tuple(results)
