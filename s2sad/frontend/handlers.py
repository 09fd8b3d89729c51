"""Lower `try` and `with`. The pullback mirrors the guarded block only if that ran to its end."""

from __future__ import annotations

import contextlib
import inspect
import sys
import warnings
from collections.abc import Callable
from typing import Any

import gast
import numpy as np

from s2sad import ir
from s2sad.frontend import syntax
from s2sad.frontend.expressions import Expressions
from s2sad.frontend.resuming import resume
from s2sad.frontend.source import definition_of
from s2sad.frontend.syntax import Node
from s2sad_rules.table.errors import Refusal

Build = Callable[[], object]

_QUIET_MANAGERS = (np.errstate, np.printoptions, warnings.catch_warnings)
_PASS_ON_ERRORS = (open, contextlib.nullcontext, contextlib.closing)
_SHOWING = {"print", "str", "repr", "type", "isinstance", "format", "warn"}
_SHOWING |= {"debug", "info", "warning", "error", "exception", "critical"}
_ANY_ERROR = ir.Helper("BaseException")
HANDLES = "it handles exceptions"
MAY_SWALLOW = "it has a `with` block that may swallow exceptions"


class Unmirrored(Exception):
    """This statement must be recorded."""

    def __init__(self, statement: Node, reason: str) -> None:
        self.line, self.reason = statement.lineno, reason


class Handlers(Expressions):
    def statements(self, nodes: list[Node]) -> None:
        raise NotImplementedError

    def lower_TryStar(self, node: Node) -> None:
        raise Unmirrored(node, HANDLES)

    def lower_Try(self, node: Node) -> None:
        if self.is_refused(node) or node.has_exit_in_finally:
            raise Unmirrored(node, HANDLES)
        if not node.finalbody:
            self.catch(node)
            return

        def inner() -> None:
            if node.handlers:
                self.catch(node)
            else:
                self.statements(node.body)

        def clean_up() -> None:
            self.statements(node.finalbody)

        changed = syntax.bindings([*node.body, *node.handlers, *node.orelse])
        self.guard(inner, changed, clean_up, _ANY_ERROR, lambda: self.then_raise(clean_up))

    def then_raise(self, build: Build) -> None:
        build()
        if not ir.raises(self.block):
            self.block.append(ir.Raise((), self.span))

    def take_next(self, node: Node) -> bool:
        """`try: x = next(items)` and `except StopIteration`, which needs no exception."""
        match node.body, node.handlers:
            case [gast.Assign(targets=[gast.Name() as target], value=call)], [handler]:
                pass
            case _:
                return False
        match call:
            case gast.Call(args=[gast.Name() as items], keywords=[]) if self.setting.may_pull:
                is_next = self.known(call.func) is next and handler.type and not handler.name
            case _:
                return False
        if not is_next or self.known(handler.type) is not StopIteration or _raises_again(handler):
            return False
        has_item, item = ir.Var("has_item"), ir.Var("item")
        pair = self.emit(ir.call(ir.Literal(resume), self.atom(items), ir.Literal(None)), "pair")
        self.block.append(ir.Assign(ir.Op("tuple", (has_item, item)), pair, self.span))

        def go_on() -> None:
            self.assign_to(target, item)
            self.statements(node.orelse)

        self.branch(has_item, go_on, lambda: self.statements(handler.body))
        return True

    def catch(self, node: Node) -> None:
        if self.take_next(node):
            return
        classes = [self.caught_by(node, handler) for handler in node.handlers]
        span = self.span

        def handle(position: int) -> None:
            handler, self.span = node.handlers[position], span
            if position == len(classes) - 1:
                self.run_handler(handler)
                return
            fits = ir.call("isinstance", self.error(), classes[position])
            arms = (lambda: self.run_handler(handler), lambda: handle(position + 1))
            self.branch(self.emit(fits, "fits"), *arms)

        def handlers() -> None:
            if any(self.catches_everything(handler) for handler in node.handlers):
                self.emit(ir.call("rules.pass_on_refusal", ir.Literal(None)), "_")
            handle(0)

        every = tuple(leaf for caught in classes for leaf in ir.leaves(caught))
        self.guard(
            lambda: self.statements(node.body),
            _assigned_early(node.body),
            lambda: self.statements(node.orelse),
            every[0] if len(every) == 1 else ir.Op("tuple", every),
            handlers,
        )

    def catches_everything(self, handler: Node) -> bool:
        parts = getattr(handler.type, "elts", [handler.type])
        return any(part is None or self.known(part) is BaseException for part in parts)

    def caught_by(self, statement: Node, handler: Node) -> ir.Expr:
        if handler.type is None:
            return _ANY_ERROR
        parts = getattr(handler.type, "elts", [handler.type])
        if not parts or not all(isinstance(self.known(part), type) for part in parts):
            raise Unmirrored(statement, HANDLES)
        if handler.name and _looks_inside(handler):  # it may carry differentiated values
            raise Unmirrored(statement, HANDLES)
        return self.operand(handler.type)

    def error(self) -> ir.Var:
        return self.emit(ir.call(ir.Literal(sys.exception)), "error", is_removable=True)

    def run_handler(self, handler: Node) -> None:
        if handler.name:
            self.assign_to(handler.name, self.error())
        self.statements(handler.body)
        if handler.name:
            self.values.pop(handler.name.id, None)

    def guard(
        self, body: Build, changed: list[str], sequel: Build, caught: ir.Expr, handler: Build
    ) -> None:
        """`changed` has the names that the body may have assigned when it raises."""

        def succeed() -> None:
            guarded = self.nested(body)
            self.block.append(ir.Guarded(ir.Literal(None), guarded, self.span))
            sequel()

        def fail() -> None:
            self.values.update((name, ir.HALF_DONE) for name in changed if name in self.locals)
            handler()

        self.branch(caught, succeed, fail, make=ir.Try)

    def lower_With(self, node: Node) -> None:
        item, *others = node.items
        made_by = self.known(getattr(item.context_expr, "func", None))
        inner = (
            [gast.copy_location(gast.With(others, node.body, None), node)] if others else node.body
        )
        if not item.optional_vars and any(made_by is manager for manager in _QUIET_MANAGERS):
            manager = self.atom(item.context_expr)
            body = self.nested(lambda: self.statements(inner))
            self.block.append(ir.With(manager, body, self.span))
            return
        if self.is_refused(node):
            raise Unmirrored(node, MAY_SWALLOW)
        manager, span = self.atom(item.context_expr), self.span
        entered = self.emit(ir.method(manager, "__enter__"), "entered")
        if item.optional_vars:
            self.assign_to(item.optional_vars, entered)

        def leave(*error: ir.Expr) -> ir.Var:
            self.span = span
            return self.emit(ir.method(manager, "__exit__", *error), "_")

        def leave_with_error() -> None:
            error = self.error()
            cls = self.emit(ir.call("type", error), "kind", is_removable=True)
            trace = self.emit(ir.call("rules.traceback_of", error), "traceback", is_removable=True)
            swallows = leave(cls, error, trace)
            if not _passes_errors_on(made_by):
                self.block.append(ir.Assign(None, ir.Op("assume", (swallows,), "false"), span))

        self.guard(
            lambda: self.statements(inner),
            syntax.bindings(inner),
            lambda: leave(*[ir.Literal(None)] * 3),
            _ANY_ERROR,
            lambda: self.then_raise(leave_with_error),
        )


def _passes_errors_on(factory: Any) -> bool:
    """Is it sure that the managers which this makes swallow no exception?"""
    if any(factory is known for known in (*_PASS_ON_ERRORS, *_QUIET_MANAGERS)):
        return True
    home = getattr(factory, "__globals__", None) if inspect.isfunction(factory) else None
    if home is not vars(contextlib) or not inspect.isgeneratorfunction(factory.__wrapped__):
        return False
    try:
        nodes = list(syntax.own_nodes(definition_of(factory.__wrapped__).node.body))
    except Refusal:
        return False
    catching = (gast.ExceptHandler, gast.With, gast.Return, gast.YieldFrom, gast.Break)
    return not any(isinstance(node, catching) for node in nodes)


def _raises_again(handler: Node) -> bool:
    return any(isinstance(node, gast.Raise) and not node.exc for node in gast.walk(handler))


def _looks_inside(handler: Node) -> bool:
    """Does it do more with the error than show it or raise it?"""

    def is_shown_by(node: Node) -> bool:
        if isinstance(node, gast.Call):
            return getattr(node.func, "id", getattr(node.func, "attr", None)) in _SHOWING
        is_template = isinstance(node, gast.BinOp) and isinstance(node.op, gast.Mod)
        return is_template or isinstance(node, gast.FormattedValue | gast.Raise)

    users = (node for node in gast.walk(handler) if node is not handler and not is_shown_by(node))
    parts = (part for node in users for part in gast.iter_child_nodes(node))
    return any(getattr(part, "id", None) == handler.name.id for part in parts)


def _assigned_early(statements: list[Node]) -> list[str]:
    """The names that may be assigned before something raises: all but the last statement's."""
    acting = [node for node in statements if not _sets_flag(node)]
    if not acting:
        return []
    *earlier, last = acting
    if isinstance(last, gast.If):
        late = [*syntax.bindings([last.test]), *_assigned_early(last.body)]
        late += _assigned_early(last.orelse)
    elif isinstance(last, gast.Assign | gast.AugAssign) and _has_plain_targets(last):
        late = syntax.bindings([last.value])
    else:
        late = syntax.bindings([last])
    return [*syntax.bindings(earlier), *late]


def _sets_flag(node: Node) -> bool:
    is_constant = isinstance(node, gast.Assign) and isinstance(node.value, gast.Constant)
    return is_constant and getattr(node.targets[0], "id", "").startswith("<")


def _has_plain_targets(node: Node) -> bool:
    first, *others = getattr(node, "targets", None) or [node.target]
    return not others and all(isinstance(t, gast.Name) for t in getattr(first, "elts", [first]))
