"""Inline an iterator at each place that pulls from it, that is, asks it for one item.

A generator with one loop over it is inlined around that loop instead, which gives plainer code.

    q = next(states)   ->   the body of `states`, from where it stopped up to its next yield
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import gast

from s2sad import ir
from s2sad.analysis import instances, kinds
from s2sad.analysis.actions import Facts
from s2sad.analysis.kinds import Kind, Known, Made
from s2sad.analysis.observers import is_resumer
from s2sad.frontend import resuming, syntax
from s2sad.frontend.builder import NeedsRecording
from s2sad.frontend.expressions import CELL, CONTENTS
from s2sad.frontend.syntax import Node
from s2sad.simplify import inlining, iterators, objects, restated
from s2sad.simplify.inlining import Callee, value_of
from s2sad.simplify.rewrite import MustPull, Rewrite

_ONLY_INLINED = set(map(Known, (*resuming.MARKERS, *iterators.OUR_OWN)))
_NONE = ir.Literal(None)


def is_lazy(kind: Kind) -> bool:
    """Is it an iterator whose code has not been put anywhere yet?"""
    return isinstance(kind, Made) and ir.op_of(kind.maker, "call") is not None


def _is_iterator(x: Rewrite, source: ir.Expr) -> bool:
    kind = x.kind(source)
    has_next = instances.is_instance(kind) and objects.method(x, source, "__next__") is not None
    return x.lessons.may_pull and (has_next or is_lazy(kind) or is_resumer(kind))


def make_resumer(x: Rewrite, call: ir.Op) -> bool:
    """In the place of the statement that made a lazy iterator."""
    if (found := iterators.generator_behind(x, call, is_pulled=True)) is None:
        return False
    callee, args, kwargs = found
    try:
        definition = resuming.as_resumable(callee.definition, lambda node: _can_wait(callee, node))
    except NeedsRecording:
        return False
    return inlining.inline_call(x, replace(callee, definition=definition), args, kwargs)


def _global(callee: Callee, node: Node) -> Any:
    path = syntax.dotted_path(node) or ("<",)
    hidden = {*callee.definition.survey.locals, *callee.outer}
    return None if path[0] in hidden | callee.definition.rebindable else callee.scope.value(path)


def _can_wait(callee: Callee, node: Node) -> bool:
    """Does it run no code, and read nothing that may change before the generator starts?"""
    if isinstance(node, gast.Call):
        function = _global(callee, node.func)
        is_maker = any(function is f for f in iterators.MAKERS if f not in iterators.READ_AT_ONCE)
        given = [*node.args, *(keyword.value for keyword in node.keywords if keyword.arg)]
        is_whole = len(given) == len(node.args) + len(node.keywords)
        is_known = is_maker or function is range or inspect.isgeneratorfunction(function)
        return is_known and is_whole and all(_can_wait(callee, part) for part in given)
    if isinstance(node, gast.GeneratorExp):
        return _can_wait(callee, node.generators[0].iter)
    if isinstance(node, gast.Name):
        changing = {*syntax.bindings(callee.definition.node.body), *callee.definition.rebindable}
        is_parameter = node.id in callee.definition.parameters
        return node.id not in changing and (is_parameter or node.id not in callee.outer)
    is_function = isinstance(node, gast.Lambda) and not syntax.defaults(node)
    return is_function or isinstance(node, gast.Constant)


def expand_call(x: Rewrite, function: Any, args: list[ir.Expr]) -> bool:
    """`next`, or one of the markers."""
    if function is resuming.sequence:
        return x.ask(args[0], iterators.is_sequence) and x.give(args[0])
    if function is resuming.unvarying:
        return not x.ask(args[0], _varies) and x.give(args[0])
    if function is resuming.resumable and x.ask(args[0], iterators.is_sequence):
        items = x.emit(ir.call(ir.Literal(restated.by_position), args[0]), "items")
        return x.give(ir.call(ir.Literal(function), items))
    if not args or not _is_iterator(x, args[0]):
        return False
    if is_lazy(kind := x.kind(args[0])):
        raise MustPull(kind)
    if function is resuming.resumable:
        return x.give(args[0]) if is_resumer(kind) else objects.call_special(x, "__iter__", args[0])
    if function is resuming.resume:
        return _resume(x, *args)
    if not is_resumer(kind):
        return len(args) == 1 and objects.call_special(x, "__next__", args[0])
    if len(args) == 2:
        return x.give(value_of(x, restated.next_or, *args))
    return len(args) == 1 and send(x, args[0], _NONE)


def _varies(kind: Kind) -> bool:
    return bool(kinds.activity_of(kind))


def send(x: Rewrite, generator: ir.Expr, value: ir.Expr) -> bool:
    if is_lazy(kind := x.kind(generator)) and x.lessons.may_pull:
        raise MustPull(kind)
    return is_resumer(kind) and x.give(value_of(x, restated.sent_to, generator, value))


def _resume(x: Rewrite, iterator: ir.Expr, sent: ir.Expr) -> bool:
    if is_resumer(x.kind(iterator)):
        maker = x.maker_of(iterator)
        assert maker
        callee, args = inlining.closure_callee(maker), [sent]
    elif (found := _next_method(x, iterator)) is not None:
        callee, args = found, [iterator]
    else:
        return False
    cell = callee.outer[resuming.EXHAUSTED] = x.emit(CELL, "is_exhausted_cell")
    x.new.append(ir.Store(place := ir.attribute(cell, CONTENTS), ir.Literal(False), x.span))
    if (inlined := inlining.body_of(x, callee, args, {})) is None:
        return False
    x.new += inlined[0]
    has_item = x.emit(ir.operator("not_", x.emit(place, "is_exhausted")), "has_item")
    return x.give(ir.Op("tuple", (has_item, inlined[1])), is_removable=True)


def _next_method(x: Rewrite, iterator: ir.Expr) -> Callee | None:
    if not (callee := inlining.known_callee(x, objects.method(x, iterator, "__next__"))):
        return None
    try:
        definition = resuming.as_resumer(
            callee.definition, lambda node: _global(callee, node) is StopIteration
        )
    except NeedsRecording:
        return None
    return None if callee.is_generator else replace(callee, definition=definition)


def has_failed(facts: Facts) -> bool:
    """Is something left that only has a meaning once it is inlined?"""
    for statement in ir.walk(facts.function.body):
        action = facts.actions[statement]
        is_marker = not _ONLY_INLINED.isdisjoint(
            k for k in action.seen.values() if isinstance(k, Known)
        )
        if is_marker or is_resumer(action.result):
            return True
        if any(map(_is_next_method, _origins(statement.span))) and _may_stop(
            facts, statement, set()
        ):
            return True
    return False


def _origins(span: ir.Span | None) -> Iterator[Any]:
    while span and span.origin:
        yield span.origin
        span = span.caller


def _is_next_method(definition: Any) -> bool:
    return resuming.is_resumer(definition) and definition.name == "__next__"


def _may_stop(facts: Facts, statement: ir.Statement, seen: set[Facts]) -> bool:
    """Could it raise `StopIteration`, which would have ended the loop?"""
    action = facts.actions[statement]
    named = (
        part.value
        for kind in action.seen.values()
        for part in kinds.parts(kind)
        if isinstance(part, Known)
    )
    if action.is_opaque or any(isinstance(c, type) and issubclass(c, StopIteration) for c in named):
        return True
    if (callee := action.followed) is None or callee in seen:
        return False
    seen.add(callee)
    return any(_may_stop(callee, inner, seen) for inner in callee.actions)
