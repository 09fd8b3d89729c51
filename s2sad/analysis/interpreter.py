"""Run a function on kinds instead of values, until nothing more is learnt."""

from __future__ import annotations

import functools
from dataclasses import replace
from types import CellType
from typing import Any, Protocol

from s2sad import ir
from s2sad.analysis import (
    calls,
    collection_classes,
    containers,
    instances,
    kinds,
    numerics,
    observers,
    sparse,
)
from s2sad.analysis.actions import Action, How, Region, Source
from s2sad.analysis.kinds import BOOL, NOTHING, UNKNOWN, Activity, Kind, Known, Numeric, Tuple
from s2sad.analysis.resolver import Resolver
from s2sad.frontend.expressions import CONTENTS
from s2sad_rules.runtime.follow.hooks import SHOWING, TESTING
from s2sad_rules.table.errors import HOME
from s2sad_rules.table.naming import is_installed_file

_PACKAGE_EFFORT = 8
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


class Expander(Protocol):
    def visit(self, r: Resolver, block: ir.Block, position: int) -> int | Action | None:
        """Rewrite the block around a statement and say where to go on, or resolve the statement."""


@functools.lru_cache(maxsize=1024)
def _effort(file: str) -> int:
    """A package is mostly options that a call never takes, so it uses up the budget sooner."""
    return _PACKAGE_EFFORT if is_installed_file(file) and not file.startswith(HOME) else 1


class Interpreter(Resolver):
    def run(self, expander: Expander | None = None) -> None:
        function = self.facts.function
        self.facts.kinds.update(zip(function.parameters, self.facts.arguments, strict=True))
        self._expander = expander
        self._may_not_catch = True  # so nothing that follows sees what happens before a `raise`
        self._volatile_loops: set[ir.Loop] = set()
        self._carried: set[ir.Var] = set()  # read before the statement that makes them grow
        self.heap.has_grown = True
        while self.heap.has_grown:
            self.heap.has_grown = self.heap.is_volatile = False
            self._block(function.body)
        if self.session.is_whole and not self.facts.runs_unknown_code:
            self.facts.stores = self.heap.stored_outside()

    def _block(self, block: ir.Block) -> None:
        position = 0
        while position < len(block):
            statement = self.site = block[position]
            span = statement.span
            definition = (span and span.origin) or self.facts.definition
            self.session.work += _effort(definition.file)
            found = self._expander and self._expander.visit(self, block, position)
            if isinstance(found, int):
                position = found
                vars(self).pop("users", None)
                continue
            self.site = statement
            seen = {leaf: self.kind(leaf) for leaf in ir.all_leaves(ir.inputs(statement))}
            action = found or self._resolve(statement, seen)
            action.seen = {**seen, **action.seen}
            self.facts.actions[statement] = action
            if action.is_opaque and not action.is_foreseen:
                self.heap.disturb()
            if isinstance(statement, ir.Assign):
                self.makers[statement.target] = statement
                self._assign(statement.target, action.result)
            position += 1

    def _resolve(self, statement: ir.Statement, seen: dict[ir.Expr, Kind]) -> Action:
        match statement:
            case ir.Store(ir.Op("attribute", (cell,), name)) if _is_cell(seen[cell], name):
                return self._store(statement)  # even with no value, as a variable may have none
            case ir.Assign() | ir.Store() if NOTHING in seen.values() and not _passes_on(statement):
                return Action(How.PLAIN)  # it cannot run, as far as is known yet
            case ir.Assign(ir.Op() as pattern, value) if not ir.is_op(value, "call"):
                return self._unpack(pattern, value)
            case ir.Assign(value=value):
                return self._value(statement, value)
            case ir.Store():
                return self._store(statement)
            case ir.Move(pairs):
                return self._move(pairs)
            case ir.Try():
                self._try(statement)
            case ir.If(test):
                # An operator gives no lazy object.
                is_computed = ir.op_of(self.makers.get(test), "operator")
                action = observers.observe(self, NOTHING, TESTING, *[test] * (not is_computed))
                self._branch(statement)
                return action
            case ir.Loop():
                return self._loop(statement)
            case ir.With(body=body):
                self._block(body)
            case ir.Return(value):
                return Action(How.PLAIN, self.stored_kind(value))
        return Action(How.PLAIN)

    def _assign(self, target: ir.Expr | None, kind: Kind) -> None:
        if isinstance(target, ir.Var):
            old = self.facts.kinds.get(target, NOTHING)
            new = kinds.join(old, kinds.bare(kind))
            if not (isinstance(new, Numeric) or getattr(new, "is_shelved", False)):
                self.heap.share(kind)
                self.heap.share(old)
            if new != old:
                self.facts.kinds[target] = new
                self.heap.has_grown |= target in self._carried
        elif isinstance(target, ir.Op) and target.kind == "star":
            self._assign(target.operands[0], kind)
        elif isinstance(target, ir.Op):
            is_known = isinstance(kind, Tuple) and len(kind.items) == len(target.operands)
            items = kinds.children(kind) if is_known else [kind] * len(target.operands)
            for part, item in zip(target.operands, items, strict=True):
                self._assign(part, item if is_known or kind is NOTHING else UNKNOWN)

    def _value(self, statement: ir.Assign, value: ir.Expr) -> Action:
        if not isinstance(value, ir.Op):
            return Action(How.COPY, self.kind(value), args=[value], aliases=[value], is_view=True)
        match value.kind:
            case "operator":
                return self._operator(value)
            case "call":
                return calls.resolve_call(self, value)
            case "index":
                return self._get_item(*value.operands)
            case "attribute":
                return instances.get_attribute(self, value.operands[0], value.detail)
            case "slice":
                return Action(How.PLAIN, self.kind(value))
            case "format":
                if observers.may_run(self, SHOWING, *value.operands):
                    return replace(self.opaque(value), result=kinds.TEXT)
                if self._is_message(statement.target):
                    return Action(How.PLAIN, kinds.TEXT)
                return calls.as_text(self, *value.operands)
            case "function":
                return Action(How.PLAIN, UNKNOWN, escapes=self.keep(value))
            case "import":
                return Action(How.LOAD, self.session.imported(self, value.detail))
            case "variable":
                return instances.get_variable(self, value.detail)
            case "new":
                return instances.new(self, getattr(self.kind(value.operands[0]), "value", object))
            case "closure":
                return Action(How.PLAIN, kinds.Made(statement))
            case "assume":
                return Action(How.PLAIN, kinds.NONE)
            case "maybe":
                return Action(How.LOAD, UNKNOWN, escapes=self.keep(value))
            case "is_a":
                return self._is_a(value.operands[0], value.detail)
            case "narrow":
                return self._narrow(value.operands[0], *value.detail)
        return containers.build(self, value)

    def _is_a(self, operand: ir.Expr, sort: tuple[str, Any]) -> Action:
        sides = [kinds.narrowed(self.kind(operand), sort, is_it) for is_it in (False, True)]
        answer = not sides.index(NOTHING) if NOTHING in sides else None
        return observers.settled(answer) or Action(How.PLAIN, BOOL)

    def _narrow(self, operand: ir.Expr, sort: tuple[str, Any], is_it: bool) -> Action:
        kind = self.kind(operand)
        result = kinds.narrowed(kind, sort, is_it)
        if not isinstance(kind, Numeric):
            return Action(How.LOAD, result)
        return Action(How.COPY, result, args=[operand], aliases=[operand], is_view=True)

    def _is_message(self, text: ir.Expr | None) -> bool:
        """Is this text only printed or raised?"""

        def shows(user: ir.Statement) -> bool:
            if not isinstance(user, ir.Assign) or not isinstance(op := user.value, ir.Op):
                return False
            callee = self.kind(op.operands[0]) if op.kind == "call" else None
            if not isinstance(callee, Known):
                owner = op.operands[0] if op.kind == "call" else None
                return isinstance(owner, ir.Op) and self.kind(owner.operands[0]) == calls.LOGGER
            is_printed = callee.value is print and "file" not in op.detail
            return is_printed or calls.is_exception(callee.value) or calls.is_report(callee.value)

        return isinstance(text, ir.Var) and all(map(shows, self.users[text]))

    def _operator(self, op: ir.Op) -> Action:
        name, operands = op.detail, list(op.operands)
        given = [self.kind(operand) for operand in operands]
        if action := observers.settled(observers.answer_of_operator(name, given)):
            return action
        if name == "or_" and (union := observers.union_of_classes(given)):
            return Action(How.PLAIN, Known(union))
        if name in ("in", "not in"):
            return observers.search(self, *operands)
        if name == "not_":
            return observers.observe(self, BOOL, TESTING, *operands)
        if name in ("is_", "is_not"):
            return Action(How.PLAIN, BOOL)
        if kinds.NONE in given and name not in _COMPARISONS and all(map(_is_simple, given)):
            return Action(How.PLAIN)  # it raises
        if action := sparse.of_operator(self, name, operands):
            return action
        if not all(map(kinds.is_plain, given)):
            return (len(given) == 2 and containers.combine(self, name, *operands)) or self.opaque(
                op
            )
        first = given[0]
        if numerics.is_in_place(name):
            if isinstance(first, Numeric):
                return numerics.augment(self, name, *operands)
            if isinstance(first, kinds.Box) and first.sites:
                return containers.combine(self, name, *operands) or self.opaque(op)
            name = numerics.pure_name(name)
        is_number = [isinstance(kind, Numeric) for kind in given]
        has_array = any(isinstance(kind, Numeric) and kind.forms != {"python"} for kind in given)
        is_array_like = all(
            containers.items_of(k) or n for k, n in zip(given, is_number, strict=True)
        )
        if all(is_number) or (
            has_array and is_array_like and _is_array(given) and not kinds.is_text(first)
        ):
            return numerics.apply_rule(self, f"operator.{name}", None, operands, {})
        if name in _COMPARISONS:
            return Action(How.PLAIN, UNKNOWN if has_array else BOOL)
        if kinds.is_text(first):
            if self._is_message(getattr(self.site, "target", None)):
                return Action(How.PLAIN, kinds.TEXT)
            return calls.as_text(self, *operands)
        return (len(given) == 2 and containers.combine(self, name, *operands)) or self.opaque(op)

    def _store(self, store: ir.Store) -> Action:
        target = store.target
        if store.operator or not isinstance(target, ir.Op):
            return numerics.update_in_place(self, store)
        if target.kind == "index":
            return self._set_item(target.operands[0], target.operands[1], store.value)
        if target.kind == "attribute":
            return instances.set_attribute(self, target.operands[0], target.detail, store.value)
        return instances.set_variable(self, target.detail, store.value)

    def _get_item(self, owner: ir.Expr, index: ir.Expr) -> Action:
        if box := collection_classes.box_of(self.kind(owner)):
            return collection_classes.get_item(self, box, index) or self.opaque(owner, index)
        return containers.get_item(self, owner, index)

    def _set_item(self, owner: ir.Expr, index: ir.Expr, value: ir.Expr) -> Action:
        if box := collection_classes.box_of(self.kind(owner)):
            action = collection_classes.set_item(self, box, index, value)
            return action or self.opaque(owner, index, value)
        return containers.set_item(self, owner, index, value)

    def _move(self, pairs: list[tuple[ir.Var, ir.Expr]]) -> Action:
        for target, kind in [(target, self.kind(source)) for target, source in pairs]:
            self._assign(target, kind)
        return Action(How.COPY)

    def _unpack(self, pattern: ir.Op, source: ir.Expr) -> Action:
        kind, count = self.kind(source), len(pattern.operands)
        stars = [ir.is_op(part, "star") for part in pattern.operands]
        if isinstance(kind, Tuple) and not any(stars):
            return Action(How.LOAD, kind if len(kind.items) == count else NOTHING)
        how, item = self._items(source)
        if item is None:
            return self.opaque(source)
        result = Tuple(
            tuple(containers.new_sequence(self, list, item) if s else item for s in stars)
        )
        aliases = [source] if isinstance(kind, Numeric) and kind.rank != 1 else []
        if how is How.STEP or (any(stars) and isinstance(kind, Numeric)):
            return Action(How.STEP, result, escapes=self.keep(source))
        return Action(
            how, result, args=[source], aliases=aliases, is_view=bool(aliases and _has_rows(kind))
        )

    def _items(self, iterable: ir.Expr) -> tuple[How, Kind | None]:
        kind = self.kind(iterable)
        if not isinstance(kind, Numeric):
            item = containers.items_of(kind)
            return (How.STEP if item is None else How.LOAD), item
        how = {Activity.CONSTANT: How.PLAIN, Activity.ACTIVE: How.READ}.get(kind.activity, How.STEP)
        # On a device an element is a view, and the run time copies it as NumPy would.
        may_change = self.facts.may_meet_device and not kind.sites.isdisjoint(self.facts.activated)
        is_vague = kind.rank is None and how is How.READ  # its items may or may not be views
        is_step = may_change or is_vague or "device" in kind.homes
        return (How.STEP if is_step else how), numerics.row_kind(kind)

    def _branch(self, branch: ir.If) -> None:
        truth = observers.truth(self.kind(branch.test))
        taken = branch.body if truth else branch.orelse
        if ir.raises(taken):
            truth = None  # what follows gets its variables from the other arm, so that must stay
        self.facts.decided.pop(branch, None)
        if truth is not None:
            self.facts.decided[branch] = truth
        before, after = self.heap.is_volatile, False
        for block, is_taken in (
            (branch.body, truth is not False),
            (branch.orelse, truth is not True),
        ):
            if is_taken:
                self.heap.is_volatile = before
                self._block(block)
                after |= self.heap.is_volatile and not (ir.raises(block) and self._may_not_catch)
        self.heap.is_volatile = after

    def _try(self, statement: ir.Try) -> None:
        outer, self._may_not_catch = self._may_not_catch, False
        self._block(statement.body)
        self._may_not_catch, after = outer, self.heap.is_volatile
        self._block(statement.orelse)
        if ir.raises(statement.orelse) and outer:
            self.heap.is_volatile = after

    def _loop(self, loop: ir.Loop) -> Action:
        self.heap.is_volatile |= loop in self._volatile_loops
        action = Action(How.PLAIN)
        self.facts.sources[loop] = []
        self._carried.update(ir.joined(loop.body))
        if loop.target is not None:
            self._header(loop, action, loop.source, loop.target, is_reversed=False)
        outer, self.loop = self.loop, loop
        self._block(loop.body)
        self.loop = outer
        if self.heap.is_volatile and loop not in self._volatile_loops:
            self._volatile_loops.add(loop)
            self.heap.has_grown = True
        return action

    def _header(
        self, loop: ir.Loop, action: Action, source: ir.Expr, target: ir.Expr, is_reversed: bool
    ) -> None:
        if isinstance(source, ir.Op):
            function = getattr(self.kind(source.operands[0]), "value", None)
            targets = list(target.operands) if isinstance(target, ir.Op) else [target]
            if function is enumerate:
                self._assign(targets.pop(0), kinds.INT)
            for inner, pattern in zip(source.operands[1:], targets, strict=False):
                self._header(loop, action, inner, pattern, is_reversed=function is reversed)
            return
        assert isinstance(target, ir.Var)
        action.seen[source] = self.kind(source)
        how, item = (How.PLAIN, NOTHING) if self.kind(source) is NOTHING else self._items(source)
        if how is How.STEP:
            action.escapes += self.keep(source)
        if item is None:
            action.is_opaque = True
            self.heap.disturb()
        self._assign(target, item or UNKNOWN)
        self.facts.sources[loop].append(Source(source, target, how, is_reversed))


def _passes_on(statement: ir.Statement) -> bool:
    """These run though an operand is unassigned: the check for that, and what only moves it."""
    value = getattr(statement, "value", None)
    callee = value.operands[0] if isinstance(value, ir.Op) and value.operands else None
    is_region = isinstance(callee, ir.Literal) and isinstance(callee.value, Region)
    return (
        callee == ir.Helper("rules.check_bound") or is_region or ir.is_op(value, "maybe", "closure")
    )


def _is_cell(kind: Kind, name: str) -> bool:
    return getattr(kind, "cls", None) is CellType and name == CONTENTS


def _is_simple(kind: Kind) -> bool:
    return kind == kinds.NONE or isinstance(kind, Numeric)


def _has_rows(kind: Kind) -> bool:
    return isinstance(kind, Numeric) and (kind.rank or 0) > 1


def _is_array(given: list[Kind]) -> bool:
    """A NumPy integer times a list repeats it, but an array converts it."""
    return any(isinstance(k, Numeric) and (k.is_array or k.fields <= kinds.INEXACT) for k in given)
