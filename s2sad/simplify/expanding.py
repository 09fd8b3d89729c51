"""Choose the expansion for each statement, as analysis reaches it."""

from __future__ import annotations

import dataclasses
import itertools
import operator
from collections.abc import Callable, Iterator
from types import FunctionType

import numpy as np

from s2sad import ir
from s2sad.analysis import containers, instances, kinds
from s2sad.analysis.actions import Action, How
from s2sad.analysis.calls import is_hashable
from s2sad.analysis.kinds import NOTHING, Box, Known, Made, Numeric, Tuple
from s2sad.analysis.resolver import Resolver
from s2sad.frontend import resuming
from s2sad.simplify import (
    alternatives,
    arguments,
    decorators,
    inlining,
    iterators,
    loops,
    objects,
    pulling,
    restated,
    spellings,
)
from s2sad.simplify.rewrite import Lessons, Rewrite, StartAgain, class_of, identity
from s2sad_rules import checkpointed

_PULLING = set(map(Known, (next, *resuming.MARKERS)))
_ONE_FOR_EACH = (np.meshgrid, np.ix_, np.broadcast_arrays)  # a result for each argument
_MOST_ADDED = 5000  # statements; after that, calls stay calls
_MOST_SPLITS = 60  # each may double the code, and a list of any depth would never be done


class Expander:
    def __init__(self, lessons: Lessons) -> None:
        self.lessons = lessons
        self.added = 0
        self.count = 0  # of expansions
        self._splits = 0
        self.has_uncut_loop = False  # the facts take a loop for checkpointed that is not yet cut
        self._lazy: dict[ir.Statement, ir.Loop | None] = {}  # each with the loop that it is in
        self.pulled: set[object] = set()  # those of them that are to be resumed item by item

    def visit(self, r: Resolver, block: ir.Block, position: int) -> int | Action | None:
        statement = block[position]
        if not isinstance(statement, ir.Assign | ir.Store | ir.Loop) or statement.span is None:
            return None
        if statement.span.site in self.lessons.refused or not _may_expand(r, statement):
            return None
        is_pulled = statement in self.pulled
        if is_pulled or (
            statement not in self._lazy
            and self.added < _MOST_ADDED
            and not r.session.is_over_budget
        ):
            for expansion in [self._pull] if is_pulled else [self._split, self._expand]:
                x = Rewrite(r, self.lessons, block, position)
                if expansion(x):
                    self.added += max(1, _size(x.new) - _size(block[x.start : x.end]))
                    block[x.start : x.end] = x.new
                    self.count += 1
                    return x.start
        if (steps := _checkpointed_steps(r, statement)) is not None:
            self.has_uncut_loop = True
            return Action(How.PLAIN, r.kind(steps), escapes=r.keep(steps))
        if statement in self._lazy:
            assert isinstance(statement, ir.Assign)
            self._lazy[statement] = r.loop
            made = statement.value
            assert isinstance(made, ir.Op)
            kept = [] if r.kind(made.operands[0]) == Known(super) else r.keep(made)
            return Action(How.PLAIN, Made(statement), escapes=kept)
        return None

    def _pull(self, x: Rewrite) -> bool:
        call = getattr(x.statement, "value", None)
        if not (isinstance(call, ir.Op) and pulling.make_resumer(x, call)):
            self.lessons.may_pull = False
            raise StartAgain
        return True

    def _split(self, x: Rewrite) -> bool:
        is_split = self._splits < _MOST_SPLITS and alternatives.split(x)
        self._splits += is_split
        return is_split

    def _expand(self, x: Rewrite) -> bool:
        match x.statement:
            case ir.Loop(target) as loop if target is not None:
                return loops.expand_loop(x, loop, lambda s: self._lazy.get(s, loop) is x.r.loop)
            case ir.Store(ir.Op("attribute", (owner,), name), value, _, None):
                return objects.set_attribute(x, owner, name, value)
            case ir.Store(ir.Op("index", (owner, index)), value, _, None):
                return objects.call_special(x, "__setitem__", owner, index, value)
            case ir.Assign(ir.Op() as pattern, source):
                return _unpack(x, pattern, source)
            case ir.Assign(_, ir.Op("attribute", (owner,), name)):
                return objects.read_attribute(x, owner, name)
            case ir.Assign(_, ir.Op("index", (owner, index))):
                if isinstance(x.kind(owner), Known):
                    return spellings.joined(x, owner, index)
                return objects.call_special(x, "__getitem__", owner, index)
            case ir.Assign(_, ir.Op("operator", operands, name) as op):
                if any(instances.is_instance(x.kind(operand)) for operand in operands):
                    return objects.operate(x, name, list(operands))
                if name == "or_" and all(x.ask(one, class_of) is dict for one in operands):
                    return x.give(inlining.value_of(x, restated.merged, *operands))
                return len(operands) == 2 and arguments.combine_displays(x, op)
            case ir.Assign(_, ir.Op("tuple" | "list") as op):
                return arguments.has_stars(op) and arguments.spread_known(x, op)
            case ir.Assign(_, ir.Op("call") as op):
                return any(self._attempt(x, expansion, op) for expansion in self._for_calls(op))
        return False

    def _attempt(self, x: Rewrite, expansion: Callable[[Rewrite, ir.Op], bool], op: ir.Op) -> bool:
        x.new, x.start = [], x.position
        return expansion(x, op)

    def _for_calls(self, call: ir.Op) -> Iterator[Callable[[Rewrite, ir.Op], bool]]:
        if arguments.has_stars(call):
            yield arguments.spread_known
        yield self._of_method if isinstance(call.operands[0], ir.Op) else self._of_function

    def _of_method(self, x: Rewrite, call: ir.Op) -> bool:
        callee = call.operands[0]
        assert isinstance(callee, ir.Op)
        owner, name = callee.operands[0], callee.detail
        if (x.kind(owner), name) == (Known(itertools.chain), "from_iterable"):
            return x.give(
                ir.Op("call", (ir.Literal(iterators.CHAINING), *call.operands[1:]), call.detail)
            )
        args = [] if call.detail or arguments.has_stars(call) else call.operands[1:]
        if name == "fromkeys" and len(args) == 2 and x.kind(owner) == Known(dict):
            is_followed = iterators.is_iterable(x.kind(args[0]))
            return is_followed and x.give(inlining.value_of(x, restated.keyed_alike, *args))
        if name == "setdefault" and len(args) == 2 and x.ask(owner, class_of) is dict:
            return x.give(inlining.value_of(x, restated.with_default, owner, *args))
        if name == "send" and len(args) == 1 and pulling.send(x, owner, args[0]):
            return True
        if name == "update" and call.detail and not arguments.has_stars(call):
            return objects.update_by_keywords(x, call, owner)
        if name == "sort" and class_of(x.kind(owner)) is list:
            return iterators.sort_in_place(x, call, owner)
        is_taken = name in ("extend", "join") and len(call.operands) == 2
        if is_taken and isinstance(x.kind(call.operands[1]), Made) and _is_builtin(x.kind(owner)):
            items = inlining.value_of(x, restated.listed, call.operands[1])
            return x.give(ir.Op("call", (callee, items), call.detail))
        return objects.call_method(x, call, owner, name)

    def _of_function(self, x: Rewrite, call: ir.Op) -> bool:
        kind = x.kind(call.operands[0])
        if isinstance(kind, Box | Tuple) and kind.cls is not FunctionType:
            return objects.call_object(x, call)
        is_simple = isinstance(kind, Known) and not call.detail and not arguments.has_stars(call)
        if is_simple and kind in _PULLING:
            function = x.ask(call.operands[0], identity)
            return pulling.expand_call(x, getattr(function, "value", None), list(call.operands[1:]))
        if decorators.apply(x, call):
            return True
        x.new.clear()
        if is_simple and spellings.on_the_host(
            x, getattr(kind, "value", None), list(call.operands[1:])
        ):
            return True
        x.new.clear()
        if callee := inlining.callee_of(x, call.operands[0]):
            return self._of_source(x, call, callee)
        x.new.clear()
        if not isinstance(kind, Known) or not is_hashable(kind.value):
            return False
        x.ask(call.operands[0], identity)
        function, (args, kwargs) = kind.value, ir.arguments(call)
        if function is dataclasses.replace:
            return objects.replace_fields(x, call)
        if isinstance(function, type) and objects.construct(x, call, function):
            return True
        if arguments.has_stars(call) and isinstance(function, np.ufunc):  # as `np.hypot(*gap)`
            names = [f"operand_{k}" for k in range(function.nin)]
            return not kwargs and arguments.spread_to_fit(x, call, names, (), {})
        if arguments.has_stars(call) and function in _ONE_FOR_EACH:
            return arguments.spread_to_match(x, call)
        if arguments.has_stars(call):
            return function is zip and arguments.transposed(x, call)
        if (function is super and len(args) == 2) or decorators.is_maker(function, call):
            x.statement.is_removable = True  # type: ignore[union-attr]
            self._lazy[x.statement] = None
        elif (
            function in objects.SPECIAL
            and len(args) == 1
            and instances.is_instance(x.kind(args[0]))
        ):
            return objects.call_special(x, objects.SPECIAL[function], args[0])
        elif function in (zip, enumerate, map) and loops.with_iterators(x, call):
            return True
        elif function in iterators.MAKERS and iterators.restatement(x, function, args, kwargs):
            if iterators.take_items_now(x, call, function):
                return True
            self._lazy[x.statement] = None
        elif function is np.ndindex and not kwargs:
            return iterators.as_product(x, args)
        elif function is itertools.tee and len(args) == 1 and not kwargs:
            is_followed = self.lessons.may_pull and iterators.is_iterable(x.kind(args[0]))
            return is_followed and x.give(inlining.value_of(x, restated.teed, args[0]))
        elif function in iterators.CONSUMERS:
            return iterators.consume(x, call, function)
        elif function in (operator.itemgetter, operator.attrgetter) and len(args) == 1:
            return not kwargs and _getter(x, function, args[0])
        elif function in (dataclasses.asdict, dataclasses.astuple) and len(args) == 1:
            return not kwargs and objects.as_display(x, args[0], function is dataclasses.asdict)
        elif function is divmod and not kwargs:
            return spellings.divided(x, args)
        elif function in (getattr, setattr) and not kwargs:
            return objects.by_name(x, function, args)
        elif (name := iterators.operator_name(kind)) and not kwargs:
            return len(args) == (1 if name == "neg" else 2) and x.give(ir.operator(name, *args))
        elif function is np.clip and not kwargs:
            return spellings.with_both_bounds(x, call)
        else:
            return spellings.with_lists(x, call, function) or spellings.without_out(
                x, call, function
            )
        return False

    def _of_source(self, x: Rewrite, call: ir.Op, callee: inlining.Callee) -> bool:
        if arguments.has_stars(call):
            x.new.clear()  # a closure's cells are loaded once the call is inlined
            spec = callee.definition.node.args
            positional = [parameter.id for parameter in [*spec.posonlyargs, *spec.args]]
            named = [parameter.id for parameter in spec.kwonlyargs]
            is_closed = not (spec.vararg or spec.kwarg or spec.posonlyargs)
            return is_closed and arguments.spread_to_fit(
                x, call, positional, named, callee.defaults
            )
        if callee.is_generator:
            self._lazy[x.statement] = None
            return False
        args, kwargs = ir.arguments(call)
        is_worth_it = inlining.is_worth_inlining(x, callee, args, kwargs)
        return is_worth_it and inlining.inline_call(x, callee, args, kwargs)


def _size(block: ir.Block) -> int:
    return sum(1 for _ in ir.walk(block))


def _may_expand(r: Resolver, statement: ir.Statement) -> bool:
    """Arithmetic on numbers has nothing to expand, and what cannot run yet must wait."""
    if ir.op_of(statement, "assume", "narrow", "is_a"):
        return False
    inputs = ir.inputs(statement)[: 1 if isinstance(statement, ir.Loop) else None]
    given = [r.kind(leaf) for expr in inputs for leaf in ir.leaves(expr)]
    if NOTHING in given:
        return False
    has_display = any(
        ir.is_op(part, *ir.DISPLAYS) for e in inputs for part in getattr(e, "operands", ())
    )
    is_unpacking = isinstance(statement, ir.Assign) and isinstance(statement.target, ir.Op)
    return has_display or is_unpacking or not all(isinstance(kind, Numeric) for kind in given)


def _checkpointed_steps(r: Resolver, statement: ir.Statement) -> ir.Expr | None:
    match getattr(statement, "value", None):
        case ir.Op("call", (ir.Var() | ir.Global() | ir.Literal() as callee, steps)):
            is_marker = r.kind(callee) == Known(checkpointed)
            return steps if is_marker and r.kind(steps) == kinds.Inert(range) else None
    return None


def _getter(x: Rewrite, function: object, key: ir.Expr) -> bool:
    if function is operator.itemgetter:
        return x.give(inlining.value_of(x, restated.item_getter, key))
    name = x.ask(key, containers.slot_key)
    is_simple = isinstance(name, str) and name.isidentifier()
    return is_simple and x.give(inlining.value_of(x, restated.attribute_getter, key))


def _is_builtin(kind: kinds.Kind) -> bool:
    return kinds.is_text(kind) or getattr(kind, "cls", None) is list


def _unpack(x: Rewrite, pattern: ir.Op, source: ir.Expr) -> bool:
    kind = x.kind(source)
    if isinstance(kind, Made) or (isinstance(kind, Box) and objects.method(x, source, "__iter__")):
        x.new.append(ir.Assign(pattern, inlining.value_of(x, restated.listed, source), x.span))
        return True
    return arguments.has_stars(pattern) and arguments.unpack_around_star(x, pattern, source)
