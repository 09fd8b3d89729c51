"""Rewrite a generator function as one that returns a closure, which runs to the next `yield`.

    def halves(x):              def halves(x):
        while True:                 resume_at = 0
            yield x       ->        def resume(sent):
            x = x / 2                   nonlocal x, resume_at
                                        if resume_at: x = x / 2
                                        resume_at = 1
                                        return x
                                    return resume

The result is only ever inlined. It calls the markers below, which `simplify/` must replace.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import gast

from s2sad.frontend import syntax
from s2sad.frontend.builder import NeedsRecording
from s2sad.frontend.exits import RULES, always_exits, may_exit
from s2sad.frontend.source import Definition
from s2sad.frontend.syntax import Node, constant, load

EXHAUSTED = "<exhausted>"  # an outer variable, which is set when there is no next item
_FINISHED = -1  # where it resumes. 0 is the start, and also the value while it runs
_YIELDS = (gast.Yield, gast.YieldFrom)


def resumable(iterable: Any) -> Any:
    """A marker for the iterator, in the form that `resume` takes."""


def resume(iterator: Any, sent: Any) -> Any:
    """A marker for whether there is a next item, and the item."""


def sequence(iterable: Any) -> Any:
    """A marker for its operand, which must have a length and positions."""


def unvarying(value: Any) -> Any:
    """A marker for its operand, which must not vary."""


MARKERS = (resumable, resume, sequence, unvarying)


def is_resumer(definition: Definition) -> bool:
    return hasattr(definition.node, "resumes")


def as_resumable(generator: Definition, is_lazy: Callable[[Node], bool]) -> Definition:
    """`is_lazy` tells the iterables that may as well be made before the generator starts."""
    loops = [node for node in _outside_loops(generator.node.body) if _iterable(node)]
    early = tuple(_place(node) for node in loops if is_lazy(_iterable(node)))
    if (key := (as_resumable, early)) not in generator.nested:
        node = _Machine(copy.deepcopy(generator.node), early).function()
        generator.nested[key] = replace(generator, node=node, nested={})
    return generator.nested[key]


def as_resumer(method: Definition, is_stop: Callable[[Node], bool]) -> Definition:
    """A `__next__` that sets `EXHAUSTED`, where it would raise `StopIteration`."""
    if any(isinstance(node, gast.Try | gast.With) for node in syntax.own_nodes(method.node.body)):
        raise NeedsRecording("it may catch its own `StopIteration`")

    class Rewrite(gast.NodeTransformer):  # type: ignore[misc]
        def visit_Raise(self, node: Node) -> Any:
            is_bare = node.exc and not getattr(node.exc, "args", None) and not node.cause
            is_end = is_bare and is_stop(getattr(node.exc, "func", node.exc))
            return _located(_exhausted(), node) if is_end else node

        def visit_FunctionDef(self, node: Node) -> Node:
            return node

    if as_resumer not in method.nested:
        node = Rewrite().generic_visit(copy.deepcopy(method.node))
        node.body.insert(0, gast.copy_location(gast.Nonlocal([EXHAUSTED]), node))
        node.resumes = True
        method.nested[as_resumer] = replace(method, node=node, nested={})
    return method.nested[as_resumer]


def _outside_loops(block: list[Node]) -> list[Node]:
    inner = (node.body + node.orelse for node in block if isinstance(node, gast.If))
    return [*block, *(node for arms in inner for node in _outside_loops(arms))]


def _iterable(statement: Node) -> Node:
    """What a `for` loop that yields, or a `yield from`, runs through."""
    if isinstance(statement, gast.For) and _has_yield(statement.body):
        return statement.iter
    is_handed_on = isinstance(statement, gast.Expr) and isinstance(statement.value, gast.YieldFrom)
    return statement.value.value if is_handed_on else None


def _place(node: Node) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _has_yield(block: list[Node]) -> bool:
    return any(isinstance(node, _YIELDS) for node in syntax.own_nodes(block))


def _located(block: list[Node], at: Node) -> list[Node]:
    placed = (node if hasattr(node, "lineno") else gast.copy_location(node, at) for node in block)
    return [gast.fix_missing_locations(node) for node in placed]


def _set(name: str, value: Node) -> Node:
    return gast.Assign([syntax.store(name)], value, None)


def _call(marker: Any, *args: Node) -> Node:
    return gast.Call(constant(marker), list(args), [])


def _compare(name: str, operator: type, value: Node) -> Node:
    return gast.Compare(load(name), [operator()], [value])


def _exhausted() -> list[Node]:
    return [_set(EXHAUSTED, constant(True)), gast.Return(syntax.dotted(f"{RULES}.UNBOUND"))]


class _Machine:
    def __init__(self, node: Node, early: Collection[tuple[int, int]]) -> None:
        self.node, self.early = node, early
        self.taken = syntax.identifiers(node)
        self.at, self.sent = self.fresh("resume_at"), self.fresh("sent")
        self.prologue: list[Node] = []
        self.count = 0

    def fresh(self, hint: str) -> str:
        while hint in self.taken:
            hint += "_"
        self.taken.add(hint)
        return hint

    def function(self) -> Node:
        node, original = self.node, list(syntax.own_nodes(self.node.body))
        declared = syntax.Survey(node).declared
        body = self.prepared(node.body)
        fetches = [s for inner in syntax.own_nodes(body) for s in getattr(inner, "fetch", ())]
        own = set(syntax.bindings([*body, *fetches]))
        own -= {*syntax.parameters(node), *declared, EXHAUSTED, self.at}
        kept = [self.at, EXHAUSTED, *syntax.parameters(node), *sorted(own)]
        too_early = gast.BoolOp(gast.And(), [self.has_sent(), self.is_at([0])])
        error = _call(TypeError, constant("can't send non-None value to a just-started generator"))
        run = self.entered(body, True)
        has_return = any(isinstance(inner, gast.Return) for inner in original)
        if has_return or not always_exits(run):
            is_over = _compare(self.at, gast.Eq, constant(_FINISHED))
            run = [gast.If(is_over, _exhausted(), []), *run, *self.finish()]
        steps = [
            gast.Nonlocal(kept),
            *filter(_is_declaration, original),
            gast.If(too_early, [gast.Raise(error, None)], []),
            *run,
        ]
        resumer = syntax.define(self.fresh("resume"), [self.sent], steps)
        resumer.resumes = True
        unbound = [_set(name, syntax.dotted(f"{RULES}.UNBOUND")) for name in sorted(own)]
        start = [_set(self.at, constant(0)), *unbound, *self.prologue]
        node.body = _located([*start, resumer, gast.Return(load(resumer.name))], node)
        return node

    def finish(self) -> list[Node]:
        return [_set(self.at, constant(_FINISHED)), *_exhausted()]

    def has_sent(self) -> Node:
        return _compare(self.sent, gast.IsNot, constant(None))

    def is_at(self, numbers: list[int]) -> Node:
        tests = [_compare(self.at, gast.Eq, constant(number)) for number in numbers]
        return tests[0] if len(tests) == 1 else gast.BoolOp(gast.Or(), tests)

    def prepared(self, block: list[Node]) -> list[Node]:
        """With each `yield` numbered, and each loop around one a `while` that has a `fetch`."""
        return [new for node in block for new in _located(self.statement(node), node)]

    def statement(self, node: Node) -> list[Node]:
        if isinstance(node, gast.Return):
            last = _located([gast.Expr(node.value)] if node.value else [], node)
            return [*self.prepared(last), *self.finish()]
        if _is_declaration(node):
            return [gast.Pass()]
        if isinstance(node, gast.Expr) and isinstance(node.value, gast.YieldFrom):
            item = self.fresh("item")
            each = [gast.Expr(gast.Yield(load(item)))]
            each.append(gast.If(self.has_sent(), [gast.Expr(_call(sequence, constant(None)))], []))
            loop = gast.For(syntax.store(item), node.value.value, _located(each, node), [], None)
            return self.statement(gast.copy_location(loop, node))
        if isinstance(node, gast.Expr | gast.Assign) and isinstance(node.value, gast.Yield):
            if not _has_yield([node.value.value] if node.value.value else []):
                self.count += 1
                node.number = self.count
                return [node]
        elif isinstance(node, gast.If | gast.While | gast.For):
            head = getattr(node, "test", None) or node.iter
            is_loop = _has_yield([node]) and not isinstance(node, gast.If)
            if not (_has_yield([head]) or (is_loop and node.orelse)):
                node.body, node.orelse = self.prepared(node.body), self.prepared(node.orelse)
                return self.as_while(node) if is_loop and isinstance(node, gast.For) else [node]
        elif not any(isinstance(n, (*_YIELDS, gast.Return)) for n in syntax.own_nodes([node])):
            return [node]
        raise NeedsRecording("it yields where it cannot be resumed")

    def as_while(self, loop: Node) -> list[Node]:
        items, has_item, item = map(self.fresh, ("items", "has_item", "item"))
        if _place(loop) in self.early:
            self.prologue += _located([_set(items, _call(resumable, loop.iter))], loop)
            pair = gast.Tuple([syntax.store(has_item), syntax.store(item)], gast.Store())
            before, take = [], [gast.Assign([loop.target], load(item), None)]
            fetch = [gast.Assign([pair], _call(resume, load(items), constant(None)), None)]
        else:
            at = self.fresh("position")
            before = [_set(items, _call(sequence, loop.iter)), _set(at, constant(0))]
            fetch = [_set(has_item, _compare(at, gast.Lt, _call(len, load(items))))]
            take = [
                gast.Assign(
                    [loop.target], gast.Subscript(load(items), load(at), gast.Load()), None
                ),
                _set(at, gast.BinOp(load(at), gast.Add(), constant(1))),
            ]
        new = gast.While(load(has_item), [*_located(take, loop), *loop.body], [])
        new.fetch = _located(fetch, loop)
        return [*before, new]

    def suspend(self, node: Node) -> list[Node]:
        value = "<item>"
        steps = [_set(value, node.value.value or constant(None))]
        return _located(
            [*steps, _set(self.at, constant(node.number)), gast.Return(load(value))], node
        )

    def running(self, block: list[Node]) -> list[Node]:
        """The block, for when it starts from its top."""
        found: list[Node] = []
        for node in block:
            if hasattr(node, "number"):
                return found + self.suspend(node)
            if isinstance(node, gast.If) and _numbers([node]):
                arms = gast.If(node.test, self.running(node.body), self.running(node.orelse))
                found += _located([arms], node)
            elif isinstance(node, gast.While) and _numbers([node]):
                body, fetch = self.running(node.body), getattr(node, "fetch", [])
                if always_exits(body) and not _jumps(body):
                    if getattr(node.test, "value", None) is True:
                        return found + body
                    found += _located([*fetch, gast.If(node.test, body, [])], node)
                else:
                    found += self.repeated(node, self.head(node) + body)
            else:
                found.append(node)
        return found

    def head(self, loop: Node) -> list[Node]:
        return [*getattr(loop, "fetch", []), gast.If(loop.test, [], [gast.Break()])]

    def repeated(self, loop: Node, body: list[Node]) -> list[Node]:
        return _located([gast.While(constant(True), body, [])], loop)

    def entered(self, block: list[Node], may_start: bool) -> list[Node]:
        """The block, for when it resumes at one of its yields, or else `may_start` from its top."""
        places = [position for position, node in enumerate(block) if _numbers([node])]
        if not places:
            return block
        before, node, after = block[: places[-1]], block[places[-1]], block[places[-1] + 1 :]
        found = []
        if before and (may_start or places[:-1]):
            earlier = self.is_at([*[0] * may_start, *_numbers(before)])
            found.append(gast.If(earlier, self.entered(before, may_start), []))
        found += self.entering(node, may_start or len(places) > 1)
        return _located(found, node) + after

    def entering(self, node: Node, may_start: bool) -> list[Node]:
        is_running = self.is_at([0])
        if hasattr(node, "number"):
            found = [gast.If(is_running, self.suspend(node), [])] * may_start
            targets = getattr(node, "targets", None)
            taken = [gast.Assign(targets, load(self.sent), None)] if targets else []
            return [*found, _set(self.at, constant(0)), *taken]
        if isinstance(node, gast.If):
            tests = [self.is_at(inside)] if (inside := _numbers(node.body)) else []
            tests += [gast.BoolOp(gast.And(), [is_running, node.test])] * may_start
            arms = [self.entered(arm, may_start) for arm in (node.body, node.orelse)]
            if not may_start and not (inside and _numbers(node.orelse)):
                return arms[not inside]
            return [gast.If(tests[0] if len(tests) == 1 else gast.BoolOp(gast.Or(), tests), *arms)]
        if _jumps(rest_of_pass := self.entered(node.body, False)):
            head = gast.If(is_running, self.head(node), [])
            return self.repeated(node, [head, *self.entered(node.body, True)])
        is_optional = may_start and not _is_reset(rest_of_pass)
        finished = [gast.If(is_running, [], rest_of_pass)] if is_optional else rest_of_pass
        return [*finished, *self.running([node])]


def _is_reset(block: list[Node]) -> bool:
    """Does it only note that the generator runs again?"""
    return len(block) == 1 and isinstance(block[0], gast.Assign)


def _is_declaration(node: Node) -> bool:
    return isinstance(node, gast.Global | gast.Nonlocal)


def _numbers(block: list[Node]) -> list[int]:
    """Those of the yields in it."""
    return [node.number for node in syntax.own_nodes(block) if hasattr(node, "number")]


def _jumps(body: list[Node]) -> bool:
    return may_exit(body, (gast.Break, gast.Continue))
