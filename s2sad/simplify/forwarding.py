"""Give each load from an object, list, dict or cell the value that was last stored there.

Expects constructors and methods to be inlined already. An object that is then only stored into is
removed by `unused_objects`; any other keeps its stores, so an exception leaves the right state.

    tank.level = a; y = tank.level * 2   ->   tank.level = a; y = a * 2
"""

from __future__ import annotations

import collections
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import APPENDED, Action, Facts
from s2sad.analysis.instances import CALLABLES
from s2sad.analysis.kinds import Activity, Box, Known, Numeric, Tuple
from s2sad.frontend.expressions import CONTENTS
from s2sad.simplify.loops import MOST_PASSES, sources
from s2sad.simplify.unused_objects import Families
from s2sad_rules.runtime.follow import syntax

Slot = tuple[ir.Expr, Any]  # an object and a key
State = dict[Slot, Any]  # the value in each slot; under `_KEYS`, all the object's keys in order
Joins = list[tuple[ir.Var, list[ir.Expr]]]  # a new variable, and its value from each side

_KEYS = object()
_LONGEST_DISPLAY = 48
_READERS = (len, tuple, sum, min, max, sorted, bool, any, all, math.prod, math.fsum)


def forward_stores(facts: Facts) -> bool:
    """Returns whether anything changed."""
    if not any(a.fields is not None or a.slot for a in facts.actions.values()):
        return False
    forwarder = _Forwarder(facts)
    forwarder.block(facts.function.body, {})
    return forwarder.apply()


@dataclass
class _Change:
    """What is to become of a statement. A loop is walked again and again, and the last counts."""

    replacement: ir.Block | None = None
    before: ir.Block | None = None  # a loop, with `names` for what these statements define
    names: dict[ir.Expr, ir.Expr] | None = None
    joins: Joins | None = None


class _Forwarder:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.changes: dict[ir.Statement, _Change] = {}
        self.same: dict[ir.Expr, ir.Expr] = {}
        self.touched: set[Slot] = set()
        statements = [s for s in ir.walk(facts.function.body) if s in facts.actions]
        self.order: dict[ir.Expr, int] = {}
        for position, statement in enumerate(statements):
            for var in ir.defines(statement):
                self.order.setdefault(var, position)
        made = [s for s in statements if _is_allocation(facts.actions[s])]
        self.made: set[ir.Expr] = {var for statement in made for var in ir.defines(statement)}
        self.families = Families(statements, self.made)
        for statement in statements:
            self.families.expose(_escaping(statement, facts.actions[statement]))

    def value(self, expr: ir.Expr) -> ir.Expr:
        return self.same.get(expr, expr) if isinstance(expr, ir.Var) else expr

    def owner(self, expr: ir.Expr) -> ir.Expr:
        """The first variable for an object. A new one will do once its kind has been found."""
        found = self.value(expr)
        return found if isinstance(self.facts.kinds.get(found), Box | Tuple) else expr

    def is_fixed(self, owner: ir.Expr) -> bool:
        kind = self.facts.kinds.get(owner)
        return isinstance(kind, Tuple) or getattr(kind, "cls", None) in (tuple, *CALLABLES)

    def may_be(self, first: ir.Expr, second: ir.Expr) -> bool:
        """Could two variables hold one object? One that is new is none that was there before."""
        earlier, later = sorted((first, second), key=lambda var: self.order.get(var, -1))
        if later in self.made or not self.families.may_meet(first, second):
            return False
        one, other = self.facts.kinds.get(earlier), self.facts.kinds.get(later)
        if not (isinstance(one, Box) and isinstance(other, Box)):
            return not (self.is_fixed(first) or self.is_fixed(second))
        are_outside = kinds.is_outside(one.sites) and kinds.is_outside(other.sites)
        return one.cls is other.cls and (are_outside or not one.sites.isdisjoint(other.sites))

    def forget(self, state: State, is_lost: Callable[[ir.Expr, Any], bool]) -> None:
        for slot in [slot for slot in state if is_lost(*slot)]:
            del state[slot]
            self.touched.add(slot)

    def forget_exposed(self, state: State) -> None:
        self.forget(
            state, lambda owner, _: not (self.is_fixed(owner) or self.families.is_private(owner))
        )

    def block(self, block: ir.Block, state: State) -> None:
        for statement in block:
            self.changes[statement] = change = _Change()
            for var in ir.defines(statement):
                self.same.pop(var, None)
            action = self.facts.actions[statement]
            if isinstance(statement, ir.Assign | ir.Store):
                change.replacement = self.simple(statement, action, state)
            if action.is_opaque:
                self.forget_exposed(state)
            match statement:
                case ir.If():
                    change.joins = self.branch(statement, state)
                case ir.Loop():
                    self.loop(statement, action, state, change)
                case ir.With(body=body):
                    self.block(body, state)
                case ir.Move(pairs):
                    self.move(pairs, state)

    def move(self, pairs: list[tuple[ir.Var, ir.Expr]], state: State) -> None:
        targets = collections.defaultdict(list)
        for target, source in pairs:
            if isinstance(self.facts.kinds.get(target), Box | Tuple):
                targets[self.owner(source)].append(target)
        moved: State = {
            (t, key): v for (owner, key), v in state.items() for t in targets.get(owner, ())
        }
        assigned = {target for target, _ in pairs}
        self.forget(state, lambda owner, _: owner in assigned)
        state.update(moved)

    def simple(
        self, statement: ir.Assign | ir.Store, action: Action, state: State
    ) -> ir.Block | None:
        target = statement.target if isinstance(statement, ir.Assign) else None
        if action.slot and action.stored:
            is_redundant = self.store(
                self.owner(action.slot[0]), action.slot[1], action.stored, state
            )
            return [] if is_redundant and isinstance(statement, ir.Store) else None
        if isinstance(statement, ir.Store):
            if ir.is_op(statement.target, "variable"):
                self.forget(
                    state, lambda o, key: key == CONTENTS and not self.families.is_private(o)
                )
            return self.storing_display(statement, action, state)
        if isinstance(target, ir.Op):
            return self.unpack(statement, target, state)
        if not isinstance(target, ir.Var):
            return None
        if action.fields is not None:
            known = {k: self.resolved(v) for k, v in action.fields.items() if not _has_list(v)}
            state.update(((target, key), value) for key, value in known.items())
            state[target, _KEYS] = tuple(action.fields)
        elif action.copied:
            source = self.owner(action.copied)
            state.update({(target, key): v for (owner, key), v in state.items() if owner == source})
        elif action.slot:
            return self.load(statement, target, self.owner(action.slot[0]), action.slot[1], state)
        elif (
            action.tested and (keys := state.get((self.owner(action.tested[0]), _KEYS))) is not None
        ):
            return [ir.Assign(target, ir.Literal(action.tested[1] in keys), statement.span, True)]
        elif isinstance(statement.value, ir.Var):
            self.same[target] = self.value(statement.value)
        else:
            return self.with_displays(statement, action, state)
        return None

    def resolved(self, expr: ir.Expr) -> ir.Expr:
        return ir.rewrite(expr, self.value)

    def key(self, owner: ir.Expr, key: Any, state: State) -> Any:
        """A position in a list counts from the front. None is any key."""
        if getattr(self.facts.kinds.get(owner), "cls", None) is dict or not isinstance(key, int):
            return key
        key += len(state.get((owner, _KEYS), ())) if key < 0 else 0
        return key if key >= 0 else None

    def load(
        self, statement: ir.Assign, var: ir.Var, owner: ir.Expr, key: Any, state: State
    ) -> ir.Block | None:
        if (key := self.key(owner, key, state)) is None:
            return None
        if (value := state.get((owner, key))) is None:
            state[owner, key] = var
            return None
        if isinstance(value, ir.Var):
            self.same[var] = value
        return [ir.Assign(var, value, statement.span, is_removable=True)]

    def store(self, owner: ir.Expr, key: Any, value: ir.Expr, state: State) -> bool:
        """Returns whether the slot holds that value already."""
        keys, is_new = state.get((owner, _KEYS)), key is APPENDED
        key, value = self.key(owner, key, state), self.resolved(value)
        if isinstance(value, ir.Var) and state.get((owner, key)) is value:
            return True
        self.forget(
            state,
            lambda o, k: (
                (key is None or k is _KEYS or k == key) and (o == owner or self.may_be(o, owner))
            ),
        )
        is_list = getattr(self.facts.kinds.get(owner), "cls", None) is list
        if is_new:
            key = None if keys is None else len(keys)
        if key is not None:
            self.touched.add((owner, key))
            if not _has_list(value):
                state[owner, key] = value
            if keys is not None and (key in keys or is_new or not is_list):
                state[owner, _KEYS] = keys if key in keys else (*keys, key)
        return False

    def items(self, expr: ir.Expr, state: State) -> list[ir.Expr] | None:
        """Those of a list or tuple, if all are known."""
        owner = self.owner(expr)
        cls = getattr(self.facts.kinds.get(owner), "cls", None)
        keys = state.get((owner, _KEYS)) if cls and issubclass(cls, list | tuple) else None
        if (
            keys is None
            or len(keys) > _LONGEST_DISPLAY
            or any((owner, k) not in state for k in keys)
        ):
            return None
        return [state[owner, key] for key in keys]

    def unpack(self, statement: ir.Assign, pattern: ir.Op, state: State) -> ir.Block | None:
        if (items := self.items(statement.value, state)) is None:
            return None
        span = statement.span
        if ir.has_star(pattern.operands):
            if isinstance(self.facts.kinds[statement.value], Tuple):
                return None
            whole = ir.Var("items")
            display = ir.Assign(whole, ir.Op("tuple", tuple(items)), span, True)
            return [display, ir.Assign(pattern, whole, span)]
        if len(items) != len(pattern.operands):
            return None
        pairs = list(zip(pattern.operands, items, strict=True))
        self.same.update(pair for pair in pairs if isinstance(pair[1], ir.Var))
        return [ir.Assign(var, item, span, is_removable=True) for var, item in pairs]

    def storing_display(self, store: ir.Store, action: Action, state: State) -> ir.Block | None:
        """`a[i] = items`, with a display for the list."""
        target = store.target
        if not isinstance(target, ir.Op) or target.kind != "index":
            return None
        if not isinstance(action.seen.get(target.operands[0]), Numeric):
            return None
        new = self.display(store.value, action, state, if_varied=True)
        return None if new is store.value else [ir.Store(target, new, store.span, store.operator)]

    def with_displays(self, statement: ir.Assign, action: Action, state: State) -> ir.Block | None:
        """The statement, with displays for the lists, tuples and `**` dicts that it only reads."""
        op = statement.value
        if not isinstance(op, ir.Op):
            return None
        callee = action.seen.get(op.operands[0]) if op.kind == "call" else None
        new: ir.Expr | None = None
        if op.kind == "call" and None in op.detail:
            new = self.with_keywords(op, state)
        elif callee == Known(syntax.check_keywords):
            keys = state.get((self.owner(op.operands[1]), _KEYS))
            allowed, required = (set(_constants(names)) for names in op.operands[2:])
            return [] if keys is not None and required <= set(keys) <= allowed else None
        elif op.kind == "index" and ir.is_op(op.operands[1], "slice"):
            new = self.sliced(op, action, state)
        elif op.kind == "index" and getattr(action.seen.get(op.operands[1]), "cls", 0) is tuple:
            is_array = isinstance(action.seen[op.operands[0]], Numeric)
            index = (
                self.display(op.operands[1], action, state, False) if is_array else op.operands[1]
            )
            new = ir.Op("index", (op.operands[0], index))
        elif not action.is_opaque:
            is_sequence_operator = (
                op.kind == "operator" and op.detail in ("add", "mul") and not action.rule
            )
            is_reader = is_sequence_operator or any(callee == Known(f) for f in _READERS)
            if is_reader or (action.rule and not action.writes):
                first = op.kind == "call"
                operands = [
                    self.display(o, action, state, not is_reader) for o in op.operands[first:]
                ]
                new = ir.Op(op.kind, (*op.operands[:first], *operands), op.detail)
        if new is None or new == op:
            return None
        return [ir.Assign(statement.target, new, statement.span, ir.is_op(new, *ir.DISPLAYS))]

    def display(self, expr: ir.Expr, action: Action, state: State, if_varied: bool) -> ir.Expr:
        if isinstance(expr, ir.Op) and expr.kind in ir.DISPLAYS and if_varied:
            parts = tuple(self.display(part, action, state, True) for part in expr.operands)
            return expr if parts == expr.operands else ir.Op(expr.kind, parts)
        kind = action.seen.get(expr) if isinstance(expr, ir.Var) else None
        cls = getattr(kind, "cls", None)
        if kind is None or cls not in (list, tuple) or (items := self.items(expr, state)) is None:
            return expr
        if if_varied and kinds.activity_of(kind) is not Activity.ACTIVE:
            return expr
        return ir.Op(cls.__name__, tuple(items))

    def sliced(self, op: ir.Op, action: Action, state: State) -> ir.Expr | None:
        whole, part = self.display(op.operands[0], action, state, False), op.operands[1]
        bounds = _constants(part)
        if not isinstance(whole, ir.Op) or len(bounds) < 3 or bounds[2] == 0:
            return None
        is_whole = all(bound is None or type(bound) is int for bound in bounds)
        return ir.Op(whole.kind, whole.operands[slice(*bounds)]) if is_whole else None

    def with_keywords(self, call: ir.Op, state: State) -> ir.Op | None:
        position = len(call.operands) - len(call.detail) + call.detail.index(None)
        table = self.owner(call.operands[position])
        keys = state.get((table, _KEYS))
        if keys is None or any((table, key) not in state or key in call.detail for key in keys):
            return None
        if not all(isinstance(key, str) and key.isidentifier() for key in keys):
            return None
        names, values = list(call.detail), list(call.operands)
        at = names.index(None)
        names[at : at + 1], values[position : position + 1] = keys, [state[table, k] for k in keys]
        return ir.Op("call", tuple(values), tuple(names))

    def possible_arms(self, branch: ir.If) -> list[ir.Block]:
        decided = self.facts.decided.get(branch)
        return ir.blocks(branch) if decided is None else [ir.blocks(branch)[not decided]]

    def branch(self, branch: ir.If, state: State) -> Joins:
        outer = self.touched
        ends, self.touched = [], set()
        for arm in self.possible_arms(branch):
            inside = dict(state)
            if isinstance(branch, ir.Try) and arm is branch.orelse:
                inside = {slot: v for slot, v in state.items() if slot not in self.touched}
            self.block(arm, inside)
            ends += [] if ir.raises(arm) else [inside]
        self.touched |= outer
        before = dict(state)
        joins: Joins = []
        state.clear()
        for slot in ends[0] if ends else ():
            values: list[Any] = [end.get(slot) for end in ends]
            if slot[1] is _KEYS or None in values:
                if None not in values and len(set(values)) == 1:
                    state[slot] = values[0]
            elif all(value is before.get(slot) for value in values):
                state[slot] = values[0]
            elif not any(isinstance(value, ir.Op) for value in values):
                state[slot] = _variable_for(slot, values)
                joins.append((state[slot], values))
        return joins

    def loop(self, loop: ir.Loop, action: Action, state: State, change: _Change) -> None:
        starts, carried = dict(state), dict[Slot, ir.Var]()
        while True:
            head = {slot: carried.get(slot, value) for slot, value in starts.items()}
            end = dict(head)
            self.block(loop.body, end)
            if action.is_opaque:
                self.forget_exposed(end)
            if ir.raises(loop.body):
                end = head
            changed = [slot for slot in head if slot not in carried and end.get(slot) != head[slot]]
            lost = [slot for slot in carried if not _can_join(end.get(slot))]
            for slot in changed:
                if slot[1] is not _KEYS and _can_join(starts[slot]) and _can_join(end.get(slot)):
                    carried[slot] = _variable_for(slot, [end[slot], starts[slot]])
                else:
                    lost.append(slot)
            for slot in lost:
                del starts[slot]
                carried.pop(slot, None)
            if not changed and not lost:
                break
        change.joins = [(var, [starts[slot], end[slot]]) for slot, var in carried.items()]
        state.clear()
        state.update(head)
        fixed = {slot: value for slot, value in head.items() if slot not in carried}
        change.before, change.names = [], {}
        for source in sources(loop.source) if loop.target else ():
            items = self.items(source, fixed)
            if (
                items is not None
                and len(items) <= MOST_PASSES
                and not self.is_fixed(self.owner(source))
            ):
                change.names[source] = var = ir.Var(getattr(source, "hint", "items"))
                change.before.append(ir.Assign(var, ir.Op("tuple", tuple(items)), loop.span, True))

    def apply(self) -> bool:
        changes = self.changes.values()
        if not any(change.replacement is not None or change.before for change in changes):
            return False
        for block in ir.all_blocks(self.facts.function.body):
            new: ir.Block = []
            for statement in block:
                change = self.changes.get(statement, _Change())
                if isinstance(statement, ir.Loop) and statement in self.changes:
                    _apply_to_loop(new, statement, change)
                elif isinstance(statement, ir.If) and change.joins:
                    arms = self.possible_arms(statement)
                    for side, arm in enumerate(arm for arm in arms if not ir.raises(arm)):
                        _extend_move(arm, change.joins, side, statement.span)
                new += [statement] if change.replacement is None else change.replacement
            block[:] = new
        return True


def _apply_to_loop(before: ir.Block, loop: ir.Loop, change: _Change) -> None:
    entry: ir.Block = [before.pop()] if ir.final_move(before) else []
    if change.joins:
        _extend_move(entry, change.joins, 0, loop.span)
        _extend_move(loop.body, change.joins, 1, loop.span)
    before += [*(change.before or ()), *entry]
    if names := change.names:
        loop.source = ir.replaced(loop.source, names)


def _extend_move(block: ir.Block, joins: Joins, side: int, span: ir.Span | None) -> None:
    if (move := ir.final_move(block)) is None:
        block.append(move := ir.Move([], span))
    move.pairs += [(var, values[side]) for var, values in joins]


def _constants(display: ir.Expr) -> list[Any]:
    return [leaf.value for leaf in ir.leaves(display) if isinstance(leaf, ir.Literal)]


def _can_join(value: Any) -> bool:
    return value is not None and not isinstance(value, ir.Op)


def _variable_for(slot: Slot, values: list[Any]) -> ir.Var:
    owner, key = slot
    if key == CONTENTS:
        return ir.Var(getattr(owner, "hint", "value").removesuffix("_cell"), is_temp=False)
    named = [value.hint for value in values if isinstance(value, ir.Var) and not value.is_temp]
    is_name = isinstance(key, str) and key.strip("_").isidentifier()
    return ir.Var(key.strip("_") if is_name else [*named, "item"][0], is_temp=False)


def _has_list(value: ir.Expr) -> bool:
    """Such a display would be a new list each time that it was read."""
    return isinstance(value, ir.Op) and (
        value.kind == "list" or any(map(_has_list, value.operands))
    )


def _is_allocation(action: Action) -> bool:
    return action.fields is not None or action.copied is not None


def _escaping(statement: ir.Statement, action: Action) -> list[ir.Var]:
    """The objects that a statement may hand to other code, or give another name."""
    if isinstance(statement, ir.Move) or ir.op_of(statement, "assume"):
        return []
    reads = ir.reads(statement)
    if op := ir.op_of(statement, "closure"):
        # Until it is inlined, any unknown code may be a call to it. That only reads the others.
        split = len(reads) - len(op.detail.cells)
        cells = zip(op.detail.cells, reads[split:], strict=True)
        return reads[:split] + [cell for name, cell in cells if name in op.detail.assigned]
    if action.is_settled or (isinstance(statement, ir.Loop) and not action.is_opaque):
        return []
    owner = action.copied or (action.slot or action.tested or (None,))[0]
    if isinstance(owner, ir.Var) and not (
        action.stored == ir.UNBOUND and action.slot == (owner, None)
    ):
        reads.remove(owner)
    return reads
