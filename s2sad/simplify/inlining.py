"""Put a function's body in the place of a call to it.

That is done when an object or a function crosses the call. Other helpers stay calls.

    def step(self): self.q += self.v
    model.step()                       ->   model.q += model.v
"""

from __future__ import annotations

import builtins
import functools
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import CellType, FunctionType, ModuleType
from typing import Any

import gast

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Facts, How
from s2sad.analysis.heap import Changes
from s2sad.analysis.kinds import UNKNOWN, Activity, Box, Kind, Known, Numeric, Outside, Tuple
from s2sad.analysis.linking import as_literal, bind, defaults_of
from s2sad.analysis.numerics import Args, Kwargs
from s2sad.analysis.observers import is_resumer
from s2sad.analysis.session import is_followed
from s2sad.analysis.signatures import is_rule_code
from s2sad.frontend import syntax
from s2sad.frontend.builder import NeedsRecording
from s2sad.frontend.expressions import CONTENTS, Closure, Setting
from s2sad.frontend.lower import lower
from s2sad.frontend.scope import Scope
from s2sad.frontend.source import Definition, definition_of
from s2sad.ir.dead_code import remove_dead_code, remove_trivial_joins
from s2sad.simplify.rewrite import Rewrite, StartAgain, identity
from s2sad_rules.table.forms import is_bookkeeping

_MOST_NESTED = 3  # calls to one function from one line, inside each other


@dataclass
class Callee:
    """A function as it is inlined. Defaults are made on demand, as they may take statements."""

    definition: Definition
    scope: Scope
    defaults: Mapping[str, Callable[[], ir.Expr]]
    outer: dict[str, ir.Expr | None] = field(default_factory=dict)
    function: Any = None  # if there is one such object, which could be linked
    is_ours: bool = False  # it restates a builtin, and has no lines of its own

    @property
    def is_generator(self) -> bool:
        return self.definition.survey.is_generator


def callee_of(x: Rewrite, expr: ir.Expr) -> Callee | None:
    kind = x.kind(expr)
    if isinstance(kind, Known):
        callee = known_callee(x, kind.value)
        return callee if callee and x.ask(expr, identity) else None
    if isinstance(kind, Box) and kind.cls is FunctionType:
        return _by_code(x, expr)
    maker = None if is_resumer(kind) else x.maker_of(expr)
    return closure_callee(maker) if maker and maker.kind == "closure" else None


def known_callee(x: Rewrite, function: Any) -> Callee | None:
    if not is_followed(x.r, function) or is_bookkeeping(function):
        return None
    if (definition := x.r.session.definition_of(function)) is None:
        return None
    defaults = {
        name: functools.partial(default_of, x, function, name) for name in defaults_of(function)
    }
    return Callee(definition, x.r.session.guards.scope_of(function), defaults, function=function)


def our_callee(function: Any) -> Callee:
    return Callee(definition_of(function), Scope(function), {}, is_ours=True)


def default_of(x: Rewrite, function: FunctionType, name: str) -> ir.Expr:
    value = defaults_of(function)[name]
    if callable(value) and isinstance(x.r.session.describe(value), Known):
        return ir.Literal(value)
    return as_literal(value) or _stored_default(x, ir.Literal(function), function, name)


def _stored_default(x: Rewrite, holder: ir.Expr, function: FunctionType, name: str) -> ir.Expr:
    code = function.__code__
    position = code.co_varnames.index(name) - code.co_argcount
    table = x.emit(ir.attribute(holder, "__defaults__" if position < 0 else "__kwdefaults__"), name)
    return x.emit(ir.item(table, position if position < 0 else name), name)


def _by_code(x: Rewrite, function: ir.Expr) -> Callee | None:
    """A closure from outside, of which only the code and the kinds of its cells are known."""
    found = x.ask(function, _code_and_defaults)
    definition = found and is_followed(x.r, found[0]) and x.r.session.definition_of(found[0])
    if not found or not definition:
        return None
    prototype, count, keywords = found
    code = prototype.__code__
    if code.co_name in code.co_freevars:  # it recurses, and does better as a version of its own
        return None
    cells = x.emit(ir.attribute(function, "__closure__"), "cells")
    outer: dict[str, ir.Expr | None] = {
        name: x.emit(ir.item(cells, i), f"{name}_cell") for i, name in enumerate(code.co_freevars)
    }
    names = [*code.co_varnames[code.co_argcount - count : code.co_argcount], *keywords]
    defaults = {n: functools.partial(_stored_default, x, function, prototype, n) for n in names}
    return Callee(definition, Scope(prototype), defaults, outer)


def _code_and_defaults(kind: Kind) -> tuple[Any, int, tuple[str, ...]] | None:
    if not (isinstance(kind, Box) and kind.cls is FunctionType):
        return None
    entries = dict(kind.entries)
    defaults, keywords = entries.get("__defaults__"), entries.get("__kwdefaults__")
    names = () if keywords == kinds.NONE else getattr(keywords, "layout", None)
    if names is None or not (defaults == kinds.NONE or isinstance(defaults, Tuple)):
        return None
    return kind.layout, len(getattr(defaults, "items", ())), names


def closure_callee(maker: ir.Op) -> Callee:
    closure: Closure = maker.detail
    spec, split = closure.definition.node.args, len(maker.operands) - len(closure.cells)
    positional = [*spec.posonlyargs, *spec.args]
    optional = positional[len(positional) - len(spec.defaults) :]
    optional += [p for p, default in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if default]
    values = zip(optional, maker.operands[:split], strict=True)
    defaults = {p.id: functools.partial(_same, value) for p, value in values}
    outer: dict[str, ir.Expr | None] = dict.fromkeys(closure.by_name)
    outer.update(zip(closure.cells, maker.operands[split:], strict=True))
    return Callee(closure.definition, closure.scope, defaults, outer)


def _same(value: ir.Expr) -> ir.Expr:
    return value


def is_worth_inlining(x: Rewrite, callee: Callee, args: Args, kwargs: Kwargs) -> bool:
    function = callee.function
    if function is None:
        return True
    given, session = [*args, *kwargs.values()], x.r.session
    if session.is_running(callee.definition):
        return False
    if is_rule_code(function) or any(_is_own_object(x, expr) for expr in given):
        return True
    if any(x.kind(expr) is UNKNOWN for expr in given):
        return False  # a version for the run-time kinds will be better
    if not (linked := session.analyse_call(x.r, function, args, kwargs)):
        return True
    return _gains_from_its_caller(linked[0]) or _reads_stores(linked[0], x.r.heap.changes, set())


def _is_own_object(x: Rewrite, expr: ir.Expr) -> bool:
    """Is it an object or function that is made or filled here?"""
    kind = x.r.stored_kind(expr)
    if not isinstance(kind, (*kinds.COMPOUND, kinds.Made)):
        return False
    if isinstance(kind, Box) and any(kind.cls is cls for cls, _ in x.r.heap.changes.containers):
        return kinds.is_more_than_constants(
            kind
        )  # what was stored in it here can be handed over directly
    is_varied = kinds.activity_of(kind) is Activity.ACTIVE
    if isinstance(kind, Tuple) and is_varied and not isinstance(expr, ir.Global):
        maker = x.r.makers.get(expr)
        is_loaded = maker is not None and x.r.facts.actions[maker].how is not How.PLAIN
        if not is_loaded and expr not in x.r.facts.function.parameters:
            return True
    return any(
        isinstance(part, kinds.Made) or (_is_own_box(part) and kinds.is_more_than_constants(part))
        for part in kinds.parts(kind)
    )


def _is_own_box(kind: Kind) -> bool:
    return isinstance(kind, Box) and not all(isinstance(site, Outside) for site in kind.sites)


def _gains_from_its_caller(callee: Facts) -> bool:
    result = callee.summary.result
    if result is UNKNOWN:
        nodes = syntax.own_nodes(callee.definition.node.body)
        return any(isinstance(node, (*syntax.FUNCTIONS, gast.GeneratorExp)) for node in nodes)
    if callee.runs_unknown_code:
        return False
    is_record = isinstance(result, Tuple) and result.cls is not tuple
    made = [part for part in kinds.parts(result) if _is_own_box(part)] + [result] * is_record
    # What it writes to may be shared, for all that it can tell.
    has_steps = any(action.how is How.STEP for action in callee.actions.values())
    has_object = any(isinstance(kind, Box) for kind in callee.arguments)
    is_unsure = (has_steps or has_object) and bool(callee.summary.writes)
    return callee.changes_outside or is_unsure or any(map(kinds.is_more_than_constants, made))


def _reads_stores(callee: Facts, changes: Changes, seen: set[Facts]) -> bool:
    """Does it read a global that its caller has stored into? Apart, it cannot tell its kind."""
    if changes.everything or not changes.containers or callee in seen:
        return False
    seen.add(callee)
    classes = {cls for cls, _ in changes.containers}
    named = (kind for leaf, kind in callee.kinds.items() if isinstance(leaf, ir.Global))
    if any(getattr(part, "cls", None) in classes for kind in named for part in kinds.parts(kind)):
        return callee.runs_unknown_code
    for statement, action in callee.actions.items():
        name = op.detail if (op := ir.op_of(statement, "variable")) else None
        if name and action.result is UNKNOWN and (CellType, name) in changes.containers:
            return True
        if action.followed and _reads_stores(action.followed, changes, seen):
            return True
    return False


def inline_call(x: Rewrite, callee: Callee, args: Args, kwargs: Kwargs) -> bool:
    target = getattr(x.statement, "target", None) if isinstance(x.statement, ir.Assign) else None
    found = body_of(x, callee, args, kwargs, target if isinstance(target, ir.Var) else None)
    if found is None:
        return False
    x.new += found[0]
    return found[1] is target or x.give(found[1], is_removable=True)


def value_of(x: Rewrite, function: Any, *args: ir.Expr) -> ir.Expr:
    """Inline one of the restated builtins."""
    found = body_of(x, our_callee(function), list(args), {})
    assert found
    x.new += found[0]
    return found[1]


def body_of(
    x: Rewrite, callee: Callee, args: Args, kwargs: Kwargs, target: ir.Var | None = None
) -> tuple[ir.Block, ir.Expr] | None:
    """The statements that do a call, and its result, which is `target` if that can be arranged."""
    if (given := bind(callee.definition, callee.defaults, args, kwargs)) is None:
        return None
    _check_recursion(x, callee.definition)
    try:
        may_lift = not x.r.session.links_everything
        setting = Setting(x.span, callee.outer, x.lessons.refused, x.lessons.may_pull, may_lift)
        function, assumed = lower(callee.definition, callee.scope, setting)
    except NeedsRecording:
        x.lessons.refused.add(x.span.site)
        return None
    remove_trivial_joins(function.body)
    remove_dead_code(function.body)
    for outer in assumed:
        x.r.session.global_kind(callee.scope, outer.path)
    if (names := _relocated(x, callee, function)) is None:
        return None
    for parameter, name in zip(function.parameters, callee.definition.parameters, strict=True):
        operand = names[parameter] = x.atom(given.get(name) or callee.defaults[name](), name)
        if isinstance(operand, ir.Var) and operand.is_temp and not callee.is_ours:
            operand.hint = name
    *body, end = function.body
    assert isinstance(end, ir.Return)
    if target and isinstance(end.value, ir.Var) and end.value not in names:
        names[end.value] = target
        if target.is_temp and not end.value.is_temp and end.value.hint != "result":
            target.hint = end.value.hint
    *body, end = ir.renamed([*body, end], names)
    assert isinstance(end, ir.Return)
    if callee.is_ours:
        for statement in ir.walk(body):
            statement.span = x.span
    else:
        x.r.facts.inlined[callee.definition, callee.scope] = None
    x.r.facts.function.declarations.update(function.declarations)
    return body, end.value


def _check_recursion(x: Rewrite, definition: Definition) -> None:
    calls, span = [], x.span
    while span.caller:
        if span.origin is definition:
            calls.append(span.caller)
        span = span.caller
    if (
        sum((call.origin, call.line) == (x.span.origin, x.span.line) for call in calls)
        >= _MOST_NESTED
    ):
        x.lessons.refused.add(calls[-1].site)
        raise StartAgain


def _relocated(x: Rewrite, callee: Callee, function: ir.Function) -> dict[ir.Expr, ir.Expr] | None:
    """What each of the callee's globals is to its caller. None if one cannot be reached."""
    here, scope = x.r.facts, callee.scope

    def is_shared(name: str) -> bool:
        if name in here.function.cells:
            return False
        is_global = scope.cell(name) is None and here.scope.cell(name) is None
        same_module = scope.function.__globals__ is here.scope.function.__globals__
        return scope == here.scope or (is_global and same_module)

    names: dict[ir.Expr, ir.Expr] = {}
    for expr in ir.subexpressions(ir.all_inputs(function.body)):
        if isinstance(expr, ir.Op):
            is_named = expr.kind == "variable" and expr.detail not in callee.outer
            is_relative = expr.kind == "import" and bool(getattr(expr.detail, "level", None))
            if (is_named and not is_shared(expr.detail)) or (is_relative and not is_shared("")):
                return None
        elif isinstance(expr, ir.Global) and expr not in names and not is_shared(expr.path[0]):
            if (found := _foreign(x, scope, expr)) is None:
                return None
            names[expr] = found
    return names


def _foreign(x: Rewrite, scope: Scope, name: ir.Global) -> ir.Expr | None:
    kind, here = x.r.session.global_kind(scope, name.path), x.r.facts
    root, *_ = name.path
    if isinstance(kind, Known) or (isinstance(kind, Numeric) and kind.value is not None):
        if kind.value is getattr(builtins, root, UNKNOWN) and root not in ("rules", "xp"):
            return ir.Helper(root)
        is_hidden = root in here.function.cells or root in here.definition.rebindable
        is_same = here.scope.value((root,)) is scope.value((root,)) and not here.scope.cell(root)
        return name if is_same and not is_hidden else ir.Literal(kind.value)
    if len(name.path) > 1:
        return x.emit(
            ir.attribute(ir.Literal(scope.value(name.path[:-1])), name.path[-1]), name.path[-1]
        )
    if (cell := scope.cell(root)) is not None:
        return x.emit(ir.attribute(ir.Literal(cell), CONTENTS), root)
    module = sys.modules.get(scope.function.__globals__.get("__name__", ""))
    if not isinstance(module, ModuleType) or vars(module) is not scope.function.__globals__:
        return None
    return x.emit(ir.attribute(ir.Literal(module), root), root)
