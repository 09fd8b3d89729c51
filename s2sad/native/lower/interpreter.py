"""Lower a region to scalar code by running its IR on stand-ins, with every helper inlined."""

from __future__ import annotations

import builtins
import enum
import functools
import inspect
import operator
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import FINDS_NAMESPACE, Action, Facts, How, leads_to_itself
from s2sad.analysis.numerics import is_in_place
from s2sad.frontend.builder import NeedsRecording
from s2sad.frontend.lower import lower
from s2sad.frontend.scope import Scope
from s2sad.frontend.source import definition_of
from s2sad.native.lower import (
    alternatives,
    calls,
    complex_numbers,
    control_flow,
    dicts,
    instances,
    library,
    lists,
    messages,
    operators,
    sparse,
)
from s2sad.native.lower.control_flow import CHECK_BOUND, Unsupported
from s2sad.native.lower.fixing import make_constant_for
from s2sad.native.lower.inputs import Inputs
from s2sad.native.lower.objects import Object
from s2sad.native.lower.operations import MISUSES, apply
from s2sad.native.lower.outside import Outer
from s2sad.native.lower.paths import Global
from s2sad.native.lower.recursion import Recursion
from s2sad.native.lower.restated.table import RESTATED
from s2sad.native.lower.sequences import each_item, with_rest
from s2sad.native.lower.values import (
    UNBOUND,
    Array,
    Complex,
    Maybe,
    Members,
    Numeric,
    from_python,
    present,
    python_number,
)
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.plan import Retry
from s2sad_rules.table import registry

_RECURSIVE = "it leads back to the function that it is in"
MOST_STATEMENTS = 6000  # of scalar code; more would take too long to compile


class Frame:
    """One call of a function. Its facts say what each global and callee is."""

    def __init__(
        self,
        b: Builder,
        given: Inputs,
        facts: Facts,
        caller: Frame | None = None,
        is_rule: bool = False,
    ) -> None:
        self.b, self.inputs, self.facts, self.caller = b, given, facts, caller
        self.is_rule = is_rule  # it runs code of the rules, which has not been analysed
        self.root: Frame = caller.root if caller else self
        self.values: dict[ir.Expr, Any] = {}
        self.trail: tuple[ir.Statement, ...] = caller.trail if caller else ()
        self.has_loop = False  # one that is not written out, or recursion
        self.among_loops: Sequence[ir.Statement] = ()  # of the region's own statements
        self.recursion: Recursion | None = None

    def block(self, block: Sequence[ir.Statement]) -> None:
        outer = self.trail
        for statement in block:
            self.trail = (*outer, statement)
            self.locate()
            try:
                self.statement(statement)
            except Unsupported:
                raise
            except (Declined, *MISUSES) as refusal:
                make_constant_for(self.b, refusal)
                reason = f"{self.location(statement)}: {refusal}"
                raise Unsupported(reason, (*outer, statement)) from refusal
            finally:
                self.trail = outer

    def locate(self) -> None:
        self.b.enter(self.trail, self.location(self.trail[-1]))

    def location(self, statement: ir.Statement) -> str:
        place = self.facts.definition.place_of(statement.span)
        return f"`{place.function}`, line {place.line}"

    @functools.cached_property
    def recurses(self) -> bool:
        return self.caller is not None and leads_to_itself(self.facts)

    @property
    def is_among_loops(self) -> bool:
        """Before the first and after the last, to end the region costs less than a call-out."""
        if self.recurses or self.trail[0] in self.among_loops:
            return True
        is_in_loop = any(isinstance(statement, ir.Loop) for statement in self.trail)
        return is_in_loop or bool(self.caller and self.caller.is_among_loops)

    @property
    def action(self) -> Action:
        if (action := self.facts.actions.get(self.trail[-1])) is None:
            raise Declined(_RECURSIVE)
        return action

    def statement(self, statement: ir.Statement) -> None:
        self.b.count_gain(1)
        self.b.length += 1  # so that work which gives no code has an end too
        if self.b.length > MOST_STATEMENTS:
            raise Declined("it is too long to compile quickly")
        match statement:
            case _ if var := alternatives.undecided_operand(self, statement):
                alternatives.for_each_type(self, statement, var)
            case ir.Assign(target, value):
                self.bind(target, self.assigned(value))
            case ir.Store(target, value, _, name):
                self.store(target, value, name)
            case ir.Move(pairs):
                self.values.update([(var, self.value(source)) for var, source in pairs])
            case ir.Try(_, body):  # a kernel gives way to Python wherever that would raise
                self.block([*ir.blocks(body[0])[0], *body[1:]])
            case ir.If():
                control_flow.branch(self, statement)
            case ir.Loop():
                control_flow.loop(self, statement)
            case ir.With(manager, body) if self.used(manager) is np.errstate:
                self.block(body)
            case _:
                raise Declined(f"it has a `{type(statement).__name__.lower()}` statement")

    def bind(self, target: ir.Expr | None, value: Any) -> None:
        if isinstance(target, ir.Op):
            value, parts = present(self.b, value), list(target.operands)
            if stars := [i for i, part in enumerate(parts) if ir.is_op(part, "star")]:
                given = complex_numbers.items_of(self.b, value)
                items = with_rest(self.b, given, stars[0], len(parts) - stars[0] - 1)
                (parts[stars[0]],) = ir.variables(parts[stars[0]])
            else:
                items = complex_numbers.unpacked(self.b, value, len(parts))
            for part, item in zip(parts, items, strict=True):
                self.bind(part, item)
        elif target is not None:
            self.values[target] = value

    def used(self, expr: ir.Expr) -> Any:
        return present(self.b, self.value(expr))

    def item(self, expr: ir.Expr) -> Any:
        """For a container. One that may be None is taken not to be, until a call shows that."""
        value, site = self.value(expr), ("holds None", self.b.place)
        if isinstance(value, Maybe) and value.absent is UNBOUND:
            self.b.check(value.is_present, "a variable has no value yet")
            value = value.value
        if not isinstance(value, Maybe):
            return present(self.b, value)
        if not self.b.plan.get(site):
            self.b.check(value.is_present, "an item is None", site)
        return value if self.b.plan.get(site) else value.value

    def value(self, expr: ir.Expr) -> Any:
        """An operand, which may be a variable that has no value on some paths."""
        match expr:
            case ir.Var():
                return self.values[expr]
            case ir.Literal(value):
                return from_python(self.b, value)
            case ir.Helper() if expr == ir.UNBOUND:
                return UNBOUND
            case ir.Global() | ir.Helper():
                return self.named(expr)
            case ir.Op("tuple", parts):
                return tuple(self.spread(parts, self.value))
            case ir.Op("list", parts):
                return lists.new_list(self.b, list(self.spread(parts, self.item)))
            case ir.Op("set", parts):
                return Members(tuple(self.spread(parts, self.used)), self.b.site())
            case ir.Op("slice", parts):
                return slice(*map(self.used, parts))
        raise Declined(f"it has {_DESCRIPTIONS.get(expr.kind, f'a {expr.kind}')}")

    def spread(self, parts: Sequence[ir.Expr], evaluate: Callable[[ir.Expr], Any]) -> Iterator[Any]:
        for part in parts:
            if isinstance(part, ir.Op) and part.kind == "star":
                items = complex_numbers.items_of(self.b, self.used(part.operands[0]))
                yield from each_item(items)
            else:
                yield evaluate(part)

    def named(self, expr: ir.Global | ir.Helper) -> Any:
        if self.is_rule:
            if isinstance(expr, ir.Helper):
                return getattr(builtins, expr.name)
            return from_python(self.b, self.facts.scope.value(expr.path))
        kind = self.action.seen[expr]
        if isinstance(kind, kinds.Known | kinds.Numeric) and kind.value is not None:
            return from_python(self.b, kind.value)
        if isinstance(expr, ir.Helper):
            raise Declined(f"`{expr.name}` has no loop kernel")
        scope: Scope | None = (
            None if self.facts.scope == self.root.facts.scope else self.facts.scope
        )
        return self.inputs.read((Global(scope, expr.path),), kind)

    def assigned(self, expr: ir.Expr) -> Any:
        match expr:
            case ir.Op("operator", operands, name):
                return self.operate(name, list(map(self.value, operands)))
            case ir.Op("index", (container, index)):
                return complex_numbers.get_item(self.b, self.used(container), self.used(index))
            case ir.Op("narrow", (operand,), (sort, is_it)):
                if isinstance(self.action.result, kinds.Known):
                    return self.action.result.value
                return instances.narrowed(self.used(operand), sort, is_it)
            case ir.Op("is_a", (operand,), sort):
                self.b.sort_tests.add(test := instances.is_a(self.b, self.value(operand), sort))
                return python_number(self.b, test)
            case ir.Op("dict", parts):
                given = list(self.spread(parts, self.value))
                return dicts.new(self.b, dict, list(zip(given[::2], given[1::2], strict=True)))
            case ir.Op("new" | "call") if instances.handles(self.action):
                return instances.perform(self.b, self.action, self.value)
            case ir.Op("attribute", (owner,), name):
                return self.attribute(self.used(owner), name)
            case ir.Op("call", (callee, checked, _)) if callee == CHECK_BOUND:
                operators.is_none(self.b, self.value(checked))
                return None
            case ir.Op("format", fields, node):
                given = [messages.template_of(node), *map(self.used, fields)]
                return apply(self, calls.Method(str, "format"), given, {})
            case ir.Op("call"):
                return self.call(expr)
        return self.value(expr)

    def operate(self, name: str, operands: list[Any]) -> Any:
        given = [x.value if isinstance(x, Maybe) else x for x in operands]
        has_array = any(isinstance(x, Array) for x in given)
        is_complex = name not in ("is_", "is_not") and (
            complex_numbers.is_involved(given) if has_array else Complex in map(type, given)
        )
        module = complex_numbers if is_complex else operators
        natively = functools.partial(module.operate, self.b, name, operands)
        if is_in_place(name) or not hasattr(operator, name) or given != operands:
            return natively()
        return apply(self, getattr(operator, name), operands, {}, natively)

    def attribute(self, owner: Any, name: str) -> Any:
        action = self.action
        if isinstance(owner, Numeric):
            return library.attribute(self.b, owner, name)
        if isinstance(owner, Complex):
            return complex_numbers.attribute(self.b, owner, name)
        if sparse.is_sparse(owner):
            return sparse.attribute(self.b, owner, name)
        if action.followed:
            return self.inline(action.followed, action.args)
        if isinstance(owner, tuple) and name in (fields := getattr(owner, "_fields", ())):
            return owner[fields.index(name)]
        if isinstance(owner, Object) and action.slot:
            return instances.attribute(self.b, self.inputs, owner, name, action.result)
        if isinstance(owner, type | enum.Enum | FunctionType) and action.how is How.LOAD:
            return self.inputs.read((owner, ("attribute", name)), action.result)
        if isinstance(owner, Outer) and action.how is How.LOAD:
            return owner.read(("attribute", name), action.result)
        if isinstance(owner, np.ufunc) or (isinstance(owner, ModuleType) and self.is_rule):
            return from_python(self.b, getattr(owner, name))
        if isinstance(owner, ModuleType) and isinstance(action.result, kinds.Known):
            return action.result.value
        if isinstance(owner, ModuleType) and action.how is How.LOAD:
            return self.inputs.read((owner, ("attribute", name)), action.result)
        raise Declined(f"the attribute `{name}` is not known before the loop runs")

    def call(self, op: ir.Op) -> Any:
        action, (args, kwargs) = self.action, ir.arguments(op)
        if None in kwargs and not self.is_rule:
            raise Declined("it has a call with `**` arguments")
        callee, receivers = self.callee(op.operands[0])
        if action.name == FINDS_NAMESPACE:
            return np
        name = calls.name_of(callee)
        is_known = calls.own_code(callee) or name in RESTATED or registry.rules_named(name)
        if action.followed and not is_known:
            return self.inline(action.followed, action.args)
        if callee is None or isinstance(callee, Outer):
            raise Declined("a callee is not known before the loop runs")
        named = {name: self.used(expr) for name, expr in kwargs.items()}
        if passed := named.pop(None, None):  # a rule passes on the keywords that it was given
            named |= {key: dicts.get(self.b, passed, key) for key in passed.names}
        is_appended = callee == calls.Method(list, "append")
        given = [*receivers, *self.spread(args, self.item if is_appended else self.used)]
        if self.is_rule and hasattr(callee, "_fields"):  # a named tuple, as a library gives
            return callee(*given, **named)
        if calls.is_distribution(callee):
            return calls.Frozen(callee, given, named, self.b.site())
        if isinstance(callee, calls.Frozen) and len(given) == 1 and not named:
            return apply(self, callee.function, [*given, *callee.args], callee.kwargs)
        return apply(self, callee, given, named)

    def callee(self, expr: ir.Expr) -> tuple[Any, list[Any]]:
        if not isinstance(expr, ir.Op):
            return self.used(expr), []
        owner = self.used(expr.operands[0])
        if isinstance(owner, calls.Frozen):
            return owner.method(expr.detail), []
        if isinstance(owner, np.ufunc | ModuleType) or calls.is_distribution(owner):
            return getattr(owner, expr.detail, None), []
        if isinstance(owner, sparse.Operator):
            return calls.Method(sparse.Operator, expr.detail), [owner]
        return calls.method_of(owner, expr.detail), [owner]

    def inline(self, facts: Facts, args: Sequence[ir.Expr]) -> Any:
        if facts.is_recomputed:
            raise Declined("it is checkpointed, so each of its segments is compiled instead")
        return self.enter(facts, list(map(self.value, args)), is_rule=False)

    def inline_rule(self, function: FunctionType, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Code of the rules' own needs no analysis, since its globals never change."""
        bound = inspect.signature(function).bind(*args, **kwargs)
        bound.apply_defaults()
        values = [
            dicts.new(self.b, dict, [*x.items()]) if type(x) is dict else from_python(self.b, x)
            for x in bound.arguments.values()
        ]
        return self.enter(_unanalysed(function), values, is_rule=True)

    def enter(self, facts: Facts, args: list[Any], is_rule: bool) -> Any:
        if (running := self.running(facts)) is not None:
            result = running.call(tuple(args))
        else:
            frame = Frame(self.b, self.inputs, facts, self, is_rule)
            if self.b.plan.get(site := (self.trail, "is recursive")):
                frame.recursion, self.root.has_loop = Recursion(self.b, site, tuple(args)), True
            result = frame.recursion.define(frame.run) if frame.recursion else frame.run(args)
        self.b.enter((self.trail, "returned"), self.location(self.trail[-1]))
        return result

    def running(self, facts: Facts) -> Recursion | None:
        """The routine for a function that has been entered already, if it has."""
        frame = self
        while frame.facts.function is not facts.function:
            if frame.caller is None:
                return None
            frame = frame.caller
        if frame.caller is None:
            raise Declined(_RECURSIVE)
        if frame.recursion is None:
            self.b.plan.note((frame.caller.trail, "is recursive"))
            raise Retry
        return frame.recursion

    def run(self, args: Sequence[Any]) -> Any:
        self.values.update(zip(self.facts.function.parameters, args, strict=True))
        *statements, end = self.facts.function.body
        assert isinstance(end, ir.Return)
        self.block(statements)
        return self.returned(end)

    def returned(self, end: ir.Expr | ir.Return) -> Any:
        if not isinstance(end, ir.Return):
            return self.value(end)
        self.trail = (*self.trail, end)
        self.locate()
        return self.value(end.value)

    def store(self, target: ir.Expr, source: ir.Expr, name: str | None) -> None:
        if name and getattr(array := self.used(target), "real", array).shape:
            self.operate(f"i{name.rstrip('_')}", [array, self.used(source)])
        elif isinstance(target, ir.Op) and target.kind == "index" and not name:
            value, (container, index) = self.item(source), map(self.used, target.operands)
            complex_numbers.set_item(self.b, container, index, value)
        elif instances.handles(self.action):
            instances.perform(self.b, self.action, self.value)
        else:
            raise Declined("it changes an attribute, a shared variable or an array of rank 0")


_DESCRIPTIONS = {
    "function": "a nested function that is used as a value",
    "import": "an import",
    "new": "an object that has to exist",
    "variable": "a variable that other code can rebind",
}


@functools.cache
def _unanalysed(function: FunctionType) -> Facts:
    facts = Facts(definition_of(function), Scope(function), (), may_meet_device=False)
    try:
        facts.function = lower(facts.definition, facts.scope)[0]
    except NeedsRecording as reason:
        raise Declined(str(reason)) from None
    facts.actions = {statement: Action(How.PLAIN) for statement in ir.walk(facts.function.body)}
    return facts
