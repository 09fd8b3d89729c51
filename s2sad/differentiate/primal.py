"""Write the forward pass: the user's statements, with what the pullback will need noted."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import gast

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.kinds import Activity, Numeric
from s2sad.analysis.storage import is_local, loaded_by, seeded_targets
from s2sad.differentiate.increments import find_increments
from s2sad.differentiate.portability import belongs_on_device, for_any_library, may_be_device_scalar
from s2sad_rules.table import registry

DIFFERENTIATED = (How.ELEMENTWISE, How.PRIMITIVE, How.GATHER, How.COLLECT, How.READ, How.CALL)


@dataclass
class Forward:
    """`link` gives the derivative that a call statement is to use."""

    facts: Facts
    link: Callable[[ir.Statement], Any]
    # What the pullback must know of each lowered statement:
    tests: dict[ir.If, ir.Expr] = field(default_factory=dict)
    loops: dict[ir.Loop, ir.Loop] = field(default_factory=dict)
    counters: dict[ir.Expr, ir.Expr] = field(default_factory=dict)  # an item's place in its array
    pullbacks: dict[ir.Statement, ir.Var] = field(default_factory=dict)
    saves: dict[ir.Statement, ir.Statement] = field(default_factory=dict)
    abandoned: dict[ir.If, ir.Var] = field(default_factory=dict)  # how many writes are to be undone
    loaded: set[ir.Var] = field(default_factory=set)
    written: dict[ir.Statement, ir.Expr] = field(default_factory=dict)  # by what tracks each array

    def __post_init__(self) -> None:
        facts = self.facts
        self.increments = find_increments(facts)
        self.merged = {part for one in self.increments.values() for part in (one.read, one.total)}
        for statement in ir.walk(facts.function.body):
            self.loaded.update(loaded_by(facts, statement))
        for parameter, kind in zip(facts.function.parameters, facts.arguments, strict=True):
            if kinds.activity_of(kind) is Activity.UNCERTAIN:
                self.loaded.add(parameter)

    def crossing(self, action: Action) -> list[ir.Var]:
        """The scalars whose adjoints pass from a variable into memory at this statement."""
        return [
            leaf
            for leaf in dict.fromkeys(action.escapes)
            if isinstance(leaf, ir.Var)
            and getattr(action.seen.get(leaf), "activity", None) is Activity.ACTIVE
            and is_local(self.facts, leaf)
            and leaf not in self.loaded
        ]

    def entering(self, statement: ir.Statement) -> list[ir.Expr]:
        """The results whose adjoints are in memory from the start, and are taken from there."""
        action = self.facts.actions[statement]
        if (
            action.how not in DIFFERENTIATED
            or action.is_view
            or not isinstance(statement, ir.Assign)
        ):
            return []
        results: list[ir.Expr] = list(ir.defines(statement))
        if action.callee:
            results = seeded_targets(statement, action.callee.summary)
        return [result for result in results if not is_local(self.facts, result)]

    def block(self, block: ir.Block) -> ir.Block:
        result: ir.Block = []
        for statement in (statement for statement in block if statement not in self.merged):
            written = [
                *_track(list(self.crossing(self.facts.actions[statement]))),
                *self._statement(statement),
                *_checks(statement, self.facts.actions[statement]),
                *_track(self.entering(statement)),
            ]
            for new in written:
                new.span = new.span or statement.span
            result += written
        return result

    def _statement(self, statement: ir.Statement) -> ir.Block:
        action = self.facts.actions[statement]
        match statement:
            case ir.Try():
                return self._try(statement)
            case ir.If():
                return self._branch(statement, action)
            case ir.Loop():
                return self._loop(statement)
            case ir.With(manager, body):
                return [type(statement)(manager, self.block(body))]
            case ir.Assign(target) if action.callee:
                assert target is not None
                pullback = ir.Var(
                    f"{action.callee.function.name.strip('_')}_pullback", is_temp=False
                )
                self.pullbacks[statement] = pullback
                call = ir.Op("link", tuple(action.args), self.link(statement))
                if belongs_on_device(self.facts, statement):
                    made = ir.Var("made")
                    pair = ir.Op("tuple", (made, pullback))
                    return [ir.Assign(pair, call), ir.Assign(target, _on_device(made))]
                return [ir.Assign(ir.Op("tuple", (target, pullback)), call)]
            case ir.Assign(ir.Op(_, targets) as pattern, source) if (
                action.how is How.STEP and not isinstance(source, ir.Op)
            ):
                shape = tuple("*" if isinstance(target, ir.Op) else None for target in targets)
                items = ir.call("rules.unpack", ir.Helper("memory"), source, ir.Literal(shape))
                return [_mark(), ir.Assign(pattern, items)]
            case ir.Assign(target, ir.Op() as op) if action.how is How.STEP:
                step = _as_step(op, action)
                is_moved = belongs_on_device(self.facts, statement)
                return [ir.Assign(target, _on_device(step) if is_moved else step)]
            case ir.Store() if action.how is How.STEP:
                step = _store_as_step(statement)
                if statement.operator and may_be_device_scalar(self.facts, statement):
                    step = ir.call("rules.updated", ir.Helper("memory"), *step.operands[1:])
                return [ir.Assign(None, step)]
            case ir.Store() if action.how is How.WRITE:
                array, *index, value = action.args
                self.saves[statement] = ir.Assign(None, ir.call("memory.save", array, *index))
                is_new = action.varies(value) and not is_local(self.facts, array)
                tracking = _track([array] * is_new)
                self.written.update(dict.fromkeys(tracking, array))
                return [self.saves[statement], self.as_written(statement), *tracking]
            case ir.Assign(target, ir.Op() as op) if self.facts.may_meet_device:
                value = for_any_library(self.facts, op, action)
                return [ir.Assign(target, value, is_removable=statement.is_removable)]
        return [copy.copy(statement)]

    def as_written(self, store: ir.Store) -> ir.Store:
        found = self.increments.get(store)
        return (
            ir.Store(store.target, found.operand, store.span, found.operator)
            if found
            else copy.copy(store)
        )

    def _try(self, statement: ir.Try) -> ir.Block:
        """If the guarded block raises, what it recorded is dropped and its writes are counted."""
        new = ir.Try(statement.test, self.block(statement.body), self.block(statement.orelse))
        succeeded = self.tests[statement] = ir.Var("succeeded", is_temp=False)
        for arm, answer in zip(ir.blocks(new), (True, False), strict=True):
            if not ir.raises(arm):
                move = ir.final_move(arm) or ir.Move([], statement.span)
                arm[len(arm) - (move in arm) :] = [move]
                move.pairs = [*move.pairs, (succeeded, ir.Literal(answer))]
        if ir.raises(new.orelse) or not uses_memory(new.body[:1]):
            return [new]
        start, count = ir.Var("start", is_temp=False), ir.Var("write_count", is_temp=False)
        self.abandoned[statement] = count
        options = (
            {}
            if _may_use_error(self.facts, statement.orelse, set())
            else {"is_unread": ir.Literal(True)}
        )
        dropping = ir.call("memory.abandon", start, **options)
        new.orelse.insert(0, ir.Assign(count, dropping, statement.span))
        return [ir.Assign(start, ir.call("memory.before_attempt")), new]

    def _branch(self, branch: ir.If, action: Action) -> ir.Block:
        """The pullback asks again, so it needs an answer that cannot change in between."""
        kind, test = action.seen[branch.test], branch.test
        before: ir.Block = []
        is_settled = kinds.is_scalar(kind) and not kinds.has_device(kind)
        if not is_settled and not isinstance(kind, kinds.Known):
            test = ir.Var("condition")
            before.append(ir.Assign(test, ir.call("bool", branch.test)))
        self.tests[branch] = test
        return [*before, ir.If(test, self.block(branch.body), self.block(branch.orelse))]

    def _loop(self, loop: ir.Loop) -> ir.Block:
        new = self.loops[loop] = ir.Loop(loop.target, loop.source, self.block(loop.body), loop.stop)
        tracking = self._take_tracking(new)
        if loop.target is None:
            return [*tracking, new]
        new.source, new.target = self._header(loop, loop.source, loop.target)
        if not self.has_steps(loop):
            return [*tracking, new]
        # Each mark starts the stretch in which the next item is fetched.
        is_carrying = ir.final_move(new.body) is not None
        new.body.insert(len(new.body) - is_carrying, _mark())
        return [*tracking, _mark(), new]

    def _take_tracking(self, loop: ir.Loop) -> ir.Block:
        """An array that the loop writes into is tracked once, before it."""
        own = set(ir.all_defined([loop]))
        found = {s: a for s in ir.walk(loop.body) if (a := self.written.get(s)) and a not in own}
        ir.remove(loop.body, found)
        return list({array: statement for statement, array in found.items()}.values())

    def has_steps(self, loop: ir.Loop) -> bool:
        return any(source.how is How.STEP for source in self.facts.sources[loop])

    def _header(self, loop: ir.Loop, source: ir.Expr, target: ir.Expr) -> tuple[ir.Expr, ir.Expr]:
        if isinstance(target, ir.Var):
            return self._source(loop, source, target)
        assert isinstance(source, ir.Op) and isinstance(target, ir.Op)
        callee, *args = source.operands
        is_counted = getattr(self.facts.actions[loop].seen[callee], "value", None) is enumerate
        count, patterns = target.operands[:is_counted], target.operands[is_counted:]
        parts = [self._header(loop, *pair) for pair in zip(args, patterns, strict=False)]
        operands = (callee, *(part[0] for part in parts), *args[len(parts) :])
        is_counted_already = is_counted and len(args) == 1 and not isinstance(args[0], ir.Op)
        if is_counted_already and patterns[0] in self.counters:
            self.counters[patterns[0]] = count[0]
            return source, target
        return ir.Op("call", operands, source.detail), ir.Op(
            "tuple", (*count, *(p[1] for p in parts))
        )

    def _source(self, loop: ir.Loop, source: ir.Expr, item: ir.Var) -> tuple[ir.Expr, ir.Expr]:
        (found,) = (entry for entry in self.facts.sources[loop] if entry.item is item)
        if found.how is How.STEP:
            name = "rules.iterate_reversed" if found.is_reversed else "rules.iterate"
            return ir.call(name, ir.Helper("memory"), found.iterable), item
        if found.how is not How.READ:
            return source, item
        counter = self.counters[item] = ir.Var("position", is_temp=False)
        pattern = ir.Op("tuple", (counter, item))
        if not found.is_reversed:
            return ir.call("enumerate", source), pattern
        positions = ir.call("reversed", ir.call("range", ir.call("len", found.iterable)))
        return ir.call("zip", positions, source, strict=ir.Literal(True)), pattern


def uses_memory(block: ir.Block, but_for: Any = None) -> bool:
    """A call to the derivative `but_for` counts for nothing; one that is not finished counts."""
    for expr in ir.subexpressions(ir.all_inputs(block)):
        if isinstance(expr, ir.Helper) and expr.name.partition(".")[0] == "memory":
            return True
        callee = expr.detail if isinstance(expr, ir.Op) and expr.kind == "link" else but_for
        if callee is not but_for and callee.takes_memory:
            return True
    return False


def _mark() -> ir.Statement:
    return ir.Assign(None, ir.call("memory.mark"))


def is_mark(statement: ir.Statement) -> bool:
    return isinstance(statement, ir.Assign) and statement.value == ir.call("memory.mark")


def _on_device(array: ir.Expr) -> ir.Expr:
    return ir.call("rules.on_device", ir.Helper("memory"), array)


def _checks(statement: ir.Statement, action: Action) -> ir.Block:
    powers = ir.defines(statement) if action.must_be_real else []
    return [ir.Assign(None, ir.call("rules.check_real", power)) for power in powers]


def _track(values: list[ir.Expr]) -> ir.Block:
    return [ir.Assign(None, ir.call("memory.track", *values))] if values else []


def _as_step(op: ir.Op, action: Action) -> ir.Expr:
    match op.kind:
        case "operator":
            return ir.call("memory.step", ir.Helper(f"operator.{op.detail}"), *op.operands)
        case "index":
            return ir.call("memory.step", ir.Helper("operator.getitem"), *op.operands)
        case "attribute":
            return ir.call("memory.step", ir.Helper("getattr"), *op.operands, ir.Literal(op.detail))
        case "format":
            template = ir.attribute(ir.Literal(_template(op.detail)), "format")
            return ir.call("memory.step", template, *op.operands)
    callee, *args = op.operands
    if isinstance(callee, ir.Op) and action.is_opaque:
        operands = (
            ir.Helper("memory.step_method"),
            *callee.operands,
            ir.Literal(callee.detail),
            *args,
        )
        return ir.Op("call", operands, op.detail)
    return ir.Op("call", (ir.Helper("memory.step"), *op.operands), op.detail)


def _store_as_step(store: ir.Store) -> ir.Op:
    target = store.target
    if store.operator or not isinstance(target, ir.Op):
        in_place = ir.Helper(f"operator.i{(store.operator or '').rstrip('_')}")
        return ir.call("memory.step", in_place, target, store.value)
    if target.kind == "index":
        return ir.call("memory.step", ir.Helper("operator.setitem"), *target.operands, store.value)
    name = ir.Literal(target.detail)
    return ir.call("memory.step", ir.Helper("setattr"), *target.operands, name, store.value)


def _template(node: Any) -> str:
    """An f-string as the text for `str.format`."""
    text = ""
    for part in node.values:
        if isinstance(part, gast.Constant):
            text += part.value.replace("{", "{{").replace("}", "}}")
        else:
            conversion = "" if part.conversion == -1 else f"!{chr(part.conversion)}"
            specification = f":{_template(part.format_spec)}" if part.format_spec else ""
            text += f"{{{conversion}{specification}}}"
    return text


def _may_use_error(facts: Facts, block: ir.Block, seen: set[Facts]) -> bool:
    """Could a handler, or what it calls, keep the exception or raise it again?"""
    actions = {statement: facts.actions[statement] for statement in ir.walk(block)}
    is_named = any(kinds.Known(sys.exception) in a.seen.values() for a in actions.values())
    for statement, action in actions.items():
        is_kept = is_named and kinds.UNKNOWN in action.seen.values() and action.escapes
        is_on_data = all(map(_is_data_or_numpy, action.seen.values()))
        if isinstance(statement, ir.Raise) or (action.is_opaque and not is_on_data) or is_kept:
            return True
        if (callee := action.followed) and callee not in seen:
            seen.add(callee)
            if _may_use_error(callee, callee.function.body, seen):
                return True
    return False


def _is_data_or_numpy(kind: kinds.Kind) -> bool:
    name = registry.name_of(kind.value) if isinstance(kind, kinds.Known) else None
    return isinstance(kind, Numeric) if name is None else name.startswith("numpy.")
