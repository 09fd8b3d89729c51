"""Forward mode with no memory, for a program that changes nothing outside itself.

A tangent is nested like its value, and shares data with other tangents just as the value does with
other values. So what moves a reference, takes a view or writes is simply done twice:

    row = rows[i]    ->   row = rows[i]; d_row = d_rows[i]
    row[1:] += x     ->   row[1:] += x; d_row[1:] += d_x

The result is ordinary code, which reverse mode and kernels take like any other.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.heap import entry
from s2sad.analysis.kinds import Box, Known, Numeric
from s2sad.differentiate.derivative import Derivative
from s2sad.differentiate.holdings import Holdings, NeedsMemory, Use, is_unknown
from s2sad.differentiate.symbols import Symbol
from s2sad.differentiate.tangents import Tangents
from s2sad_rules.runtime.follow.primitives import varied_slots
from s2sad_rules.runtime.memory.tape import frozen
from s2sad_rules.table.forms import Primitive, Update
from s2sad_rules.table.linearity import linearity

_TAKE_ALL_ITEMS = (list, tuple, frozen, sum)
# The functions and methods that move items whatever their values are, unlike a sort or a heap.
# Each argument is a key, a value, or a source of items.
_MOVERS: dict[object, str] = {
    **dict.fromkeys(["reverse", "clear", "copy", "keys", "values", "items"], ""),
    **dict.fromkeys(["insert", "pop", "get"], "kv"),
    **dict.fromkeys(["append", "update"], "v"),
    **dict.fromkeys(["extend", *_TAKE_ALL_ITEMS], "iv"),
    operator.delitem: "vk",
    object.__setattr__: "vkv",
}


def plain_forward_mode(entry_point: Facts) -> list[Derivative]:
    """The entry point's derivative, then its callees'. Raises `NeedsMemory` if there are none."""
    writers: dict[tuple[Facts, Use], _PlainTangents] = {}

    def link(facts: Facts, use: Use) -> _PlainTangents:
        if (facts, use) not in writers:
            writers[facts, use] = _PlainTangents(facts, use, link)
            writers[facts, use].fill_in()
        return writers[facts, use]

    link(entry_point, Use())
    return [writer.derivative for writer in writers.values()]


class _PlainTangents(Tangents):
    def __init__(self, facts: Facts, use: Use, callee: Callable[[Facts, Use], _PlainTangents]):
        super().__init__(facts, lambda _: self.derivative)
        if facts.may_meet_device or facts.changes_outside or facts.has_checkpoints:
            raise NeedsMemory
        self.callee, self.held = callee, Holdings(facts, use)
        self.buffers = {var for var in facts.kinds if self.held.is_buffer(var)}
        self.derivative = Derivative(facts, is_forward_mode=True, takes_memory=False)
        parameters = enumerate(facts.function.parameters)
        self.moving = tuple(i for i, var in parameters if self.held.varies(var))
        self.derivative.moving = self.moving
        end = facts.function.body[-1]
        assert isinstance(end, ir.Return)
        items = getattr(end.value, "operands", ()) if ir.is_op(end.value, "tuple") else ()
        is_listed = bool(items) and not ir.has_star(items)
        self.is_flat = is_listed and use.unpacks == len(items)
        is_by_item = self.is_flat or (is_listed and facts.is_entry)
        parts: dict[int | None, ir.Expr] = {None: end.value}
        parts = dict(enumerate(items)) if is_by_item else parts
        self.parts = {place: part for place, part in parts.items() if self.held.varies(part)}
        self.derivative.moved = tuple(self.parts)

    def fill_in(self) -> None:
        for position in self.moving:
            parameter = self.facts.function.parameters[position]
            self.derivative.seeds.append(self.named(parameter, is_finite=self.facts.is_entry))
        self.derivative.forward = self.block(self.facts.function.body)

    def has_variable(self, leaf: ir.Expr) -> bool:
        return isinstance(leaf, ir.Var)

    def crossing(self, action: Action) -> list[ir.Var]:
        return []

    def loads(self, statement: ir.Statement) -> ir.Block:
        return []

    def logged(self, array: ir.Expr) -> ir.Block:
        return []

    def may_wait(self, statement: ir.Statement, action: Action) -> bool:
        return isinstance(action.result, Numeric) and super().may_wait(statement, action)

    def named(self, var: ir.Expr, is_finite: bool = False) -> ir.Var:
        """A new variable for this one's tangent."""
        if not self.held.varies(var):
            return ir.Var("_", is_temp=False)
        name = replace(self.name_for(var), is_shared=True)
        is_finite &= not self.held.is_changed(kinds.sites_in(self.held.kind(var)))
        if isinstance(self.held.kind(var), Numeric):
            self.bind(var, name, is_finite=is_finite)
        else:
            self.known[var] = Symbol(name, is_finite=is_finite)
        return name

    def name_for(self, value: ir.Expr) -> ir.Var:
        return replace(super().name_for(value), is_shared=value in self.buffers)

    def of(self, leaf: ir.Expr, action: Action) -> Symbol | None:
        return self.known.get(leaf)

    def or_zero(self, expr: ir.Expr, action: Action | None = None) -> ir.Expr:
        """The tangent of an operand, or of a display of them, with its zeros spelled out."""
        if isinstance(expr, ir.Op) and expr.kind == "dict":
            parts = [self.or_zero(part) if i % 2 else part for i, part in enumerate(expr.operands)]
            return replace(expr, operands=tuple(parts))
        if isinstance(expr, ir.Op):
            part_of = self.of_items if expr.kind == "star" else self.or_zero
            return replace(expr, operands=tuple(map(part_of, expr.operands)))
        known = self.known.get(expr)
        if known is None and expr in self.buffers:
            raise NeedsMemory
        return self.held.zero(expr, self.held.kind(expr)) if known is None else known.expr

    def with_tangent(self, statement: ir.Statement, action: Action) -> ir.Block:
        moves_reference = action.how in (How.COPY, How.LOAD) or action.escapes
        is_read = any(map(self.held.varies, action.seen))
        made = [self.held.kind(var) for var in ir.defines(statement)]
        if action.is_opaque or (is_read and moves_reference and any(map(is_unknown, made))):
            raise NeedsMemory
        match statement:
            case ir.Return(value):
                values = getattr(value, "operands", ()) if self.is_flat else (value,)
                if is_unknown(action.result) and self.parts:
                    raise NeedsMemory
                return [
                    ir.Return(ir.Op("tuple", (*values, *map(self.or_zero, self.parts.values()))))
                ]
            case ir.Store() if action.how is not How.WRITE:
                return [copy.copy(statement), *self.stored(statement, action)]
        return super().with_tangent(statement, action)

    def stored(self, store: ir.Store, action: Action) -> ir.Block:
        """Into a list, dict or object."""
        if action.how is not How.PLAIN:
            raise NeedsMemory
        if not any(map(self.held.varies, action.seen)):
            return []
        if not (ir.is_op(store.target, "index", "attribute") and action.slot):
            raise NeedsMemory
        assert isinstance(store.target, ir.Op)
        owner, *key = store.target.operands
        target = replace(store.target, operands=(self.or_zero(owner), *key))
        return [ir.Store(target, self.or_zero(store.value))]

    def assignment(self, statement: ir.Assign, action: Action) -> ir.Block:
        target, value, primal = statement.target, statement.value, copy.copy(statement)
        if action.name == "s2sad_rules.tangent_of" and action.how is How.PLAIN:
            return [ir.Assign(target, self.kept(action.args[0], action), is_removable=True)]
        if action.how is How.STEP:
            action = self.as_static(statement, action)
        if isinstance(action.rule, Update) and action.rule.selects and action.how is How.WRITE:
            return self.extreme_update(primal)
        if action.stored is not None or action.writes:
            is_needed = action.how is not How.PLAIN or self.held.varies(value)
            return [primal, *(self.again(statement, action) if is_needed else [])]
        if not self.held.varies(target):
            return [primal]
        assert target is not None
        if action.how is How.PLAIN and self.is_fresh(value, action):
            return [primal, *self.constant(target)]
        is_shared = any(leaf in self.buffers for leaf in action.aliases) and not _is_product(action)
        if action.how in (How.PLAIN, How.LOAD, How.COPY) or is_shared:
            return [primal, *self.again(statement, action)]
        return [primal, *self.computed(statement, action)]

    def extreme_update(self, primal: ir.Assign) -> ir.Block:
        """`maximum.at` and its kin, after which each entry has the mean tangent of its winners."""
        assert isinstance(primal.value, ir.Op)
        _, array, index, values = primal.value.operands
        if isinstance(values, ir.Op) or self.sites_of(values) & self.sites_of(array):
            raise NeedsMemory
        before, stays, wins = map(ir.Var, ("before", "stays", "wins"))
        tangent, shares = (
            self.or_zero(array),
            ir.call("rules.extreme_shares", before, array, index, values),
        )
        won = ir.call("rules.select", self.or_zero(values), wins)
        return [
            ir.Assign(before, ir.call(ir.attribute(array, "copy"))),
            primal,
            ir.Assign(ir.Op("tuple", (stays, wins)), shares),
            ir.Store(
                ir.Op("index", (tangent, ir.Literal(...))), ir.call("rules.select", tangent, stays)
            ),
            ir.Assign(None, ir.call(ir.attribute(ir.Literal(np.add), "at"), tangent, index, won)),
        ]

    def is_fresh(self, value: ir.Expr, action: Action) -> bool:
        """Does a statement with no derivative give what holds no part of its operands?"""
        if _is_number(action):
            return not any(map(self.held.varies, action.aliases))
        return ir.is_op(value, "call") and action.fields is None and not self.held.varies(value)

    def constant(self, target: ir.Expr) -> ir.Block:
        """For something new, into which varying values are put later."""
        (var, *others) = [var for var in ir.variables(target) if self.held.varies(var)]
        kind = self.held.kind(var)
        if others or not isinstance(kind, Numeric | Box):
            raise NeedsMemory  # its parts may share data
        if isinstance(kind, Numeric):
            return self.define(var, None)
        return [ir.Assign(self.named(var), self.held.zero(var, kind, is_new=True))]

    def computed(self, statement: ir.Assign, action: Action) -> ir.Block:
        target, value = statement.target, statement.value
        assert target is not None
        is_live = any(leaf in self.buffers for leaf in action.seen)
        if isinstance(target, ir.Op):
            pairs = [(var, ir.Literal(i)) for i, var in enumerate(target.operands)]
            items = [(var, self.operands(action).item(value, i)) for var, i in pairs]
            return [new for item in items for new in self.define(*item)]
        assert isinstance(target, ir.Var)
        tangent = self.operation(action, target, value)
        if isinstance(self.held.kind(target), Numeric):
            is_copy = action.how is How.READ or getattr(action.rule, "view", None) == "never"
            return self.finished(action, self.define(target, tangent, is_live and not is_copy))
        if tangent is None or self.held.is_changed(kinds.sites_in(self.held.kind(target))):
            raise NeedsMemory
        return self.finished(action, [ir.Assign(self.named(target), tangent.expr, None, True)])

    def again(self, statement: ir.Assign, action: Action) -> ir.Block:
        """The same statement on the tangents."""
        value = self.on_tangents(statement.value, action)
        known = [self.known[var] for var in ir.variables(statement.value) if var in self.known]
        is_finite = all(tangent.is_finite for tangent in known)
        target = statement.target if self.held.varies(statement.target) else None
        if target is not None:
            target = ir.rewrite(
                target, lambda e: self.named(e, is_finite) if isinstance(e, ir.Var) else e
            )
        has_effect = action.stored is not None or bool(action.writes)
        return [ir.Assign(target, value, is_removable=not has_effect)]

    def on_tangents(self, value: ir.Expr, action: Action) -> ir.Expr:
        if not isinstance(value, ir.Op) or value.kind in (*ir.DISPLAYS, "dict", "new"):
            return self.or_zero(value)
        first, *others = value.operands
        shared = [self.values.kind(leaf) for leaf in action.aliases if leaf in self.buffers]
        if any("i" in kind.fields - getattr(action.result, "fields", set()) for kind in shared):
            raise NeedsMemory  # as integers it would be copied where its tangent is not
        if action.how is How.PRIMITIVE:
            tangent = self.operation(action, ir.Var("view"), value)
            if tangent is not None and linearity(action.rule, action.parameter_slots):
                return tangent.expr
        elif action.how is How.ELEMENTWISE:  # `real` or the like, which is its own derivative
            return ir.replaced(value, {action.args[0]: self.or_zero(action.args[0])})
        elif value.kind == "narrow":
            return self.or_zero(first)
        elif value.kind == "index":
            return replace(value, operands=(self.or_zero(first), *others))
        elif value.kind == "attribute" and action.slot:
            return self.attribute(first, action.slot[1])
        elif value.kind == "operator" and not _is_number(action):
            parts = [e if self.is_scalar(e) else self.of_items(e) for e in value.operands]
            return replace(value, operands=tuple(parts))
        elif value.kind == "call":
            return self.call_on_tangents(value, action)
        raise NeedsMemory

    def is_scalar(self, expr: ir.Expr) -> bool:
        return not isinstance(expr, ir.Op) and isinstance(self.held.kind(expr), Numeric)

    def attribute(self, owner: ir.Expr, key: str | int) -> ir.Expr:
        if isinstance(key, int):
            return ir.item(self.or_zero(owner), key)
        cls = getattr(self.held.kind(owner), "cls", None)
        own = (*getattr(cls, "__dataclass_fields__", ()), *getattr(cls, "__slots__", ()))
        if hasattr(cls, key) and key not in own:
            raise NeedsMemory  # the tangent could find the class's value too
        return ir.attribute(self.or_zero(owner), key)

    def call_on_tangents(self, call: ir.Op, action: Action) -> ir.Expr:
        callee, *args = call.operands
        owner = self.held.kind(callee.operands[0]) if isinstance(callee, ir.Op) else None
        if isinstance(action.rule, Update):
            array, index, values = args
            return ir.call(callee, self.or_zero(array), index, self.or_zero(values))
        if isinstance(callee, ir.Op) and isinstance(owner, Box) and owner.cls in (list, dict):
            keys = kinds.parts(entry(owner, kinds.KEYS))
            if callee.detail in ("items", "keys") and any(isinstance(k, Numeric) for k in keys):
                raise NeedsMemory  # a key would pass for its own tangent
            return self.moved(self.or_zero(callee), _MOVERS.get(callee.detail), args)
        if action.fields is not None or action.copied:
            return replace(call, operands=(callee, *map(self.or_zero, args)))
        function = self.function_of(callee)
        roles = next((roles for mover, roles in _MOVERS.items() if mover is function), None)
        return self.moved(callee, roles, args)

    def moved(self, callee: ir.Expr, roles: str | None, args: list[ir.Expr]) -> ir.Expr:
        if roles is None or len(args) > len(roles):
            raise NeedsMemory
        ways = {"k": lambda key: key, "v": self.or_zero, "i": self.of_items}
        return ir.call(callee, *(ways[role](arg) for role, arg in zip(roles, args, strict=False)))

    def of_items(self, source: ir.Expr) -> ir.Expr:
        """The tangent of what is iterated over. That of a dict would give the keys themselves."""
        classes = [getattr(kind, "cls", list) for kind in kinds.options(self.held.kind(source))]
        if ir.is_op(source, "dict") or any(issubclass(cls, dict) for cls in classes):
            raise NeedsMemory
        return self.or_zero(source)

    def function_of(self, callee: ir.Expr) -> object:
        kind = None if isinstance(callee, ir.Op) else self.held.kind(callee)
        return kind.value if isinstance(kind, Known) else None

    def as_static(self, statement: ir.Assign, step: Action) -> Action:
        """Of many steps, only the adjoints need the run time: those of lists, say."""
        call, rule = statement.value, step.rule
        if not isinstance(call, ir.Op) or call.kind != "call":
            raise NeedsMemory
        if any(self.function_of(call.operands[0]) is function for function in _TAKE_ALL_ITEMS):
            return replace(step, how=How.LOAD)
        args, kwargs = ir.arguments(call)
        if (
            isinstance(rule, Update)
            and (rule.linear or rule.selects)
            and not self.held.varies(args[1])
        ):
            is_needed = self.held.varies(args[0])
            return replace(step, how=How.WRITE if is_needed else How.PLAIN)
        if not isinstance(rule, Primitive) or not step.name or step.name.startswith("ndarray."):
            raise NeedsMemory
        varied = varied_slots(rule, rule.slots(len(args), tuple(kwargs)) or {})
        given = [*enumerate(args), *kwargs.items()]
        if any(self.held.varies(expr) for slot, expr in given if slot not in varied):
            raise NeedsMemory
        return replace(step, how=How.PRIMITIVE, args=args, kwargs=kwargs)

    def call(self, statement: ir.Assign, action: Action) -> ir.Block:
        target, held = statement.target, self.held
        assert action.callee and target is not None
        sites = [frozenset().union(*map(self.sites_of, ir.leaves(arg))) for arg in action.args]
        changed = frozenset(i for i, own in enumerate(sites) if held.is_changed(own))
        items = target.operands if isinstance(target, ir.Op) else ()
        are_variables = all(isinstance(item, ir.Var) for item in items)
        use = Use(changed, held.is_changed(frozenset([statement])), len(items) * are_variables)
        callee = self.callee(action.callee, use)
        given = [self.or_zero(action.args[position]) for position in callee.moving]
        link = ir.Op("link", (*action.args, *given), callee.derivative)
        results = [target if place is None else items[place] for place in callee.parts]
        names = [
            ir.rewrite(result, lambda e: self.named(e) if isinstance(e, ir.Var) else e)
            for result in results
        ]
        return [ir.Assign(ir.Op("tuple", (*(items if callee.is_flat else [target]), *names)), link)]

    def sites_of(self, leaf: ir.Expr) -> kinds.Sites:
        return kinds.sites_in(self.held.kind(leaf))

    def move(self, pairs: list[tuple[ir.Var, ir.Expr]], action: Action) -> ir.Block:
        moved = [(var, self.or_zero(source)) for var, source in pairs if self.held.varies(var)]
        tangents: list[tuple[ir.Var, ir.Expr]] = []
        for var, tangent in moved:
            name = self.known[var].expr if var in self.known else self.named(var)
            assert isinstance(name, ir.Var)
            tangents.append((name, tangent))
        return [ir.Move([*pairs, *tangents])]

    def loop(self, loop: ir.Loop, action: Action) -> ir.Block:
        new = ir.Loop(loop.target, loop.source, [], loop.stop)
        if self.has_steps(loop):
            raise NeedsMemory
        if loop.target is not None:
            new.source, new.target = self._header(loop, loop.source, loop.target)
        for source in self.facts.sources[loop]:
            if source.how is How.READ and (whole := self.known.get(source.iterable)) is not None:
                item = ir.Op("index", (whole.expr, self.counters[source.item]))
                name = self.named(source.item, whole.is_finite)
                new.body.append(ir.Assign(name, item, is_removable=True))
        new.body += self.block(loop.body)
        return [new]

    def _source(self, loop: ir.Loop, source: ir.Expr, item: ir.Var) -> tuple[ir.Expr, ir.Expr]:
        (found,) = (entry for entry in self.facts.sources[loop] if entry.item is item)
        if found.how is not How.LOAD or not self.held.varies(item):
            return super()._source(loop, source, item)
        tangents = self.or_zero(found.iterable)
        is_finite = found.iterable in self.known and self.known[found.iterable].is_finite
        pairs = ir.call("zip", source, ir.replaced(source, {found.iterable: tangents}))
        return pairs, ir.Op("tuple", (item, self.named(item, is_finite)))


def _is_product(action: Action) -> bool:
    """`einsum` gives a view only of a single operand."""
    operands = [arg for arg in action.args if isinstance(action.seen.get(arg), Numeric)]
    return action.name == "numpy.einsum" and len(operands) > 1


def _is_number(action: Action) -> bool:
    return isinstance(action.result, Numeric)
