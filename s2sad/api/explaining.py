"""A report, by source line, of what a gradient saves and what it compiles."""

from __future__ import annotations

import collections
import inspect
from collections.abc import Iterator
from types import FunctionType

from s2sad import ir
from s2sad.analysis.actions import Action, Facts, How
from s2sad.api.differences import differenced_within
from s2sad.api.gradients import entry_of
from s2sad.differentiate.derivative import Derivative
from s2sad.differentiate.tapes import needed_whole
from s2sad.driver.versions import transform_again
from s2sad.driver.whole_entry import WholeEntry
from s2sad.emit.program import Program, Unit
from s2sad.frontend.source import Definition
from s2sad_rules.table.errors import HOME
from s2sad_rules.table.forms import Function


class Report(str):
    """Text that a prompt or notebook shows as it is."""

    def __repr__(self) -> str:
        return str(self)


def explain(g: Function, *example_args: object) -> Report:
    """What a gradient function saves, what runs as a kernel, and what stays in Python and why.

    The arguments are as for `source`, and the function is not run.
    """
    entry = entry_of(g, example_args)
    if _is_wrapper(entry.callee):
        entry = WholeEntry(inspect.unwrap(entry.callee), entry.chosen, entry.options)
        if example_args:
            entry.prepare(example_args, {})
    whole = _as_a_whole(entry, example_args) if entry.options.jit else []
    transformed = transform_again(entry.function, entry.current())
    definition, is_jit = transformed.definition, entry.options.jit
    remarks = [
        f"{name} is differentiated by differences." for name in differenced_within(entry.callee)
    ]
    if transformed.recorded_because:
        note = f"records each step as it runs, in Python, because {transformed.recorded_because}"
        return Report(
            "\n\n".join([_section(definition, {definition.node.lineno: {note: None}}), *remarks])
        )
    program = Program.avoiding(transformed.definitions)
    transformed.add_to(program)
    notes = _Notes({unit.derivative: unit for unit in program.units if unit.derivative}, is_jit)
    notes.visit(transformed.derivatives[0])
    sections = [_section(*pair) for pair in notes.by_function.items()]
    return Report("\n\n".join([*sections, *remarks, *whole, _footer(is_jit)]))


def _as_a_whole(entry: WholeEntry, args: tuple[object, ...]) -> list[str]:
    if not (given := entry.whole_arguments(args, {}) if args else None):
        return []
    if (names := entry.whole.call_outs(given)) is None:
        return [f"The function is not one kernel as a whole: {entry.whole.declined}."]
    calling = f", which calls `{'`, `'.join(names)}` in Python" * bool(names)
    rest = "The notes above are for a call that it declines."
    return [f"With these arguments the whole function is one kernel{calling}. {rest}"]


def _is_wrapper(callee: Function) -> bool:
    """A decorator's `wrapper(*args, **kwargs)` has nothing to report; what it wraps has."""
    is_wrapping = isinstance(callee, FunctionType) and hasattr(callee, "__wrapped__")
    return is_wrapping and not callee.__code__.co_argcount


Lines = dict[int, dict[str, None]]  # each line's notes, in order and without repeats


class _Notes:
    def __init__(self, units: dict[Derivative, Unit], is_jit: bool) -> None:
        self.units, self.is_jit = units, is_jit
        self.by_function: dict[Definition, Lines] = {}
        self._seen: set[Derivative] = set()

    def add(self, facts: Facts, span: ir.Span | None, note: str) -> None:
        while span and span.origin and span.origin.place().file.startswith(HOME):
            span = span.caller  # a builtin or a rule that was inlined
        definition = (span and span.origin) or facts.definition
        lines = self.by_function.setdefault(definition, collections.defaultdict(dict))
        lines[span.statement if span else facts.definition.node.lineno][note] = None

    def visit(self, derivative: Derivative) -> None:
        self._seen.add(derivative)
        facts = derivative.facts
        self.by_function.setdefault(facts.definition, collections.defaultdict(dict))
        for statement in ir.walk(facts.function.body):
            action = facts.actions[statement]
            for note in self._how_it_runs(facts, statement, action):
                self.add(facts, statement.span, note)
            if action.callee and (region := action.callee.region):
                summary, _, call_outs = region.summary.partition(", and ")
                for member in ir.walk(region.function.body[:-1]):
                    if member.span:
                        self.add(facts, member.span, f"compiled: {summary[0].lower()}{summary[1:]}")
                if call_outs:
                    self.add(facts, statement.span, f"the kernel {call_outs}")
        self._saved(derivative)
        for statement in ir.walk(derivative.forward):
            callee = getattr(getattr(statement, "value", None), "detail", None)
            if isinstance(callee, Derivative) and not (callee in self._seen or callee.facts.region):
                self.visit(callee)

    def _how_it_runs(self, facts: Facts, statement: ir.Statement, action: Action) -> Iterator[str]:
        may_compile = isinstance(statement, ir.Loop) or statement in facts.uncompiled
        if action.refusal:
            yield f"refused if it runs: {action.refusal}"
        elif action.how is How.STEP:
            why = action.note or "its operands decide at run time what it does and saves"
            yield f"followed at run time: {why}"
        elif action.callee and action.callee.is_recomputed:
            yield "checkpointed: saves the inputs of each segment, and runs it again"
        elif self.is_jit and may_compile and not _is_cut(facts, statement):
            why = facts.uncompiled.get(statement, "a device is in play, or nothing in it varies")
            yield f"stays in Python: {why}"
        elif self.is_jit and action.how is How.PRIMITIVE:
            yield f"stays a library call: `{action.name}` is in no kernel"

    def _saved(self, derivative: Derivative) -> None:
        facts, names = derivative.facts, self.units[derivative].names
        exprs = ir.all_inputs(derivative.backward)
        read = {var.copy_of or var for expr in exprs for var in needed_whole(expr)}
        read &= facts.kinds.keys()

        def listed(variables: list[ir.Var]) -> str:
            return ", ".join(f"`{names[var]}`{_size(facts, var)}" for var in variables)

        kept = [var for var in facts.function.parameters if var in read]
        if kept and not facts.is_recomputed:
            self.add(facts, None, f"keeps {listed(kept)}")
        loops = [s for s in ir.walk(facts.function.body) if isinstance(s, ir.Loop)]
        repeated = {*loops, *(s for loop in loops for s in ir.walk(loop.body))}
        by_line: dict[tuple[ir.Span | None, bool], list[ir.Var]] = collections.defaultdict(list)
        makers = {var: s for s in ir.walk(facts.function.body) for var in ir.defines(s)}
        for var, maker in makers.items():
            if var in read and var in names:
                span = maker.span and maker.span._replace(line=0)
                by_line[span, maker in repeated].append(var)
        for (span, is_repeated), variables in by_line.items():
            self.add(facts, span, f"saves {listed(variables)}" + " on each pass" * is_repeated)
        logged = set(ir.walk(derivative.forward))
        for save, _, _ in derivative.logs:
            if save in logged:
                self.add(facts, save.span, "saves what it overwrites")


def _is_cut(facts: Facts, loop: ir.Statement) -> bool:
    """Is this the loop over the segments of a checkpointed one, which the user did not write?"""
    callees = [facts.actions[statement].callee for body in ir.blocks(loop) for statement in body]
    return any(callee and callee.is_recomputed for callee in callees)


def _size(facts: Facts, var: ir.Var) -> str:
    kind = facts.kinds[var]
    rank = getattr(kind, "rank", 0)
    return f" ({rank}-d array)" if rank else " (array)" * getattr(kind, "is_array", False)


def _section(definition: Definition, notes: Lines) -> str:
    place = definition.place()
    lines = [f"{place.function}  ({place.file}:{place.line})"]
    for number in sorted(notes):
        lines.append(f"{number:5}  {definition.lines[number - 1].strip()}")
        lines += [f"         {note}" for note in notes[number]]
    return "\n".join(lines if notes else [*lines, "         saves nothing"])


def _footer(is_jit: bool) -> str:
    if not is_jit:
        return "All of it runs as emitted Python. With jit=True, chains and loops are compiled."
    return (
        "A kernel gives way to emitted Python on input that it does not suit, or with no compiler."
    )
