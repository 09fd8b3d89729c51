"""Resolve a call by its callee: a builtin, a rule, a function with source, or a run-time step."""

from __future__ import annotations

import logging
import warnings
from dataclasses import replace
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from s2sad import ir
from s2sad.analysis import kinds, numerics, objects, sampling, special_methods
from s2sad.analysis.actions import FINDS_NAMESPACE, Action, How, Region
from s2sad.analysis.heap import entry
from s2sad.analysis.kinds import (
    BOOL,
    INT,
    NOTHING,
    UNKNOWN,
    Activity,
    Box,
    Inert,
    Kind,
    Known,
    Numeric,
)
from s2sad.analysis.numerics import Args, Kwargs
from s2sad.analysis.resolver import Resolver
from s2sad.analysis.segments import call_segment
from s2sad.frontend.source import Definition
from s2sad_rules.arrays import namespaces
from s2sad_rules.runtime.follow import dispatch, syntax
from s2sad_rules.runtime.follow.array_likes import ROUNDING
from s2sad_rules.runtime.follow.hooks import SHOWING
from s2sad_rules.runtime.unseen.foreign import call_foreign
from s2sad_rules.runtime.unseen.reach import is_installed
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Composite, is_bookkeeping
from s2sad_rules.table.naming import describe

# These look at their arguments, whatever those are, and keep nothing.
_OBSERVERS: dict[Any, Kind] = {
    id: INT,
    range: Inert(range),
    isinstance: BOOL,
    issubclass: BOOL,
    callable: BOOL,
    type: UNKNOWN,
    warnings.warn: kinds.NONE,
    np.errstate: Inert(object),
    np.printoptions: Inert(object),
    warnings.catch_warnings: Inert(object),
    syntax.check_bound: kinds.NONE,
    syntax.is_sequence: BOOL,
    syntax.has_keys: BOOL,
    namespaces.is_complex: BOOL,
    namespaces.is_array: BOOL,
    namespaces.is_number: BOOL,
    namespaces.is_inexact: BOOL,
}


def resolve_call(r: Resolver, op: ir.Op) -> Action:
    callee = op.operands[0]
    args, kwargs = ir.arguments(op)
    if None in op.detail or any(ir.is_op(arg, "star") for arg in args):
        return r.opaque(op, note="a call with `*` or `**` arguments")
    if isinstance(callee, ir.Op):
        action = _method(r, callee.operands[0], callee.detail, args, kwargs)
    elif isinstance(kind := r.kind(callee), Known):
        action = _function(r, kind.value, args, kwargs)
    else:
        action = _method(r, callee, "__call__", args, kwargs) if objects.is_instance(kind) else None
    return action or _unresolved(r, op)


def _unresolved(r: Resolver, op: ir.Op) -> Action:
    action = r.opaque(op)
    kind = UNKNOWN if isinstance(op.operands[0], ir.Op) else r.kind(op.operands[0])
    if not isinstance(kind, Known):
        return replace(action, note="its callee is not known before it runs")
    callee = kind.value
    if dispatch.route(callee) is call_foreign:
        cause = f"{describe(callee)} has no derivative rule and no Python source"
        return replace(
            action, refusal=cause if r.activity(*op.operands[1:]) is Activity.ACTIVE else None
        )
    is_python = isinstance(callee, FunctionType | type) or hasattr(callee, "_implementation")
    if is_python and getattr(callee, "__module__", None) != "builtins":
        action.note = f"{describe(callee)} is transformed when it is called"
    return action


def _function(r: Resolver, function: Any, args: Args, kwargs: Kwargs) -> Action | None:
    if isinstance(function, Definition):
        return r.session.call_lifted(r, function, args, kwargs)
    if isinstance(function, Region):
        return r.session.call_region(r, function, args)
    if isinstance(function, ir.Function):
        return call_segment(r, function, args)
    if registry.override_of(function):
        return None
    if action := _builtin(r, function, args, kwargs):
        return action
    if any(function is rounding for rounding in ROUNDING) and not all(
        kinds.is_plain(r.kind(a)) for a in args
    ):
        return None
    name = registry.name_of(function)
    if name and registry.rules_named(name):
        return _by_rule(r, name, function, args, kwargs)
    if isinstance(function, FunctionType) and is_bookkeeping(function):
        return Action(How.LOAD, UNKNOWN, escapes=r.keep(*args, *kwargs.values()))
    if isinstance(function, FunctionType):
        return r.session.call_function(r, function, args, kwargs)
    return None


def _by_rule(r: Resolver, name: str, callee: Any, args: Args, kwargs: Kwargs) -> Action:
    action = numerics.apply_rule(r, name, callee, args, kwargs)
    if isinstance(action.rule, Composite) and action.how is How.STEP and not r.session.has_device:
        linked = r.session.call_composite(r, action.rule.function, args, kwargs)
        action.note = None if linked else f"`{name}` is transformed when it is called"
        return linked or action
    return action


def _builtin(r: Resolver, function: Any, args: Args, kwargs: Kwargs) -> Action | None:
    given = [*args, *kwargs.values()]
    first = r.stored_kind(args[0]) if args else NOTHING
    if not callable(function) or not _is_hashable(function):
        return None
    if function is setattr:
        r.session.note_rebinding(first)
    if function in special_methods.BY_FUNCTION:
        return special_methods.observe(r, *special_methods.BY_FUNCTION[function], *given)
    if function in _OBSERVERS:
        return Action(How.PLAIN, _OBSERVERS[function])
    if namespaces.finds_namespace(function):
        return Action(How.PLAIN, Known(np), name=FINDS_NAMESPACE, args=args)
    if function is print and "file" not in kwargs:
        return special_methods.observe(r, kinds.NONE, SHOWING, *given)
    if function is int and (isinstance(first, Numeric) or kinds.is_text(first)):
        # A library may be taking a float apart, which the run time can tell.
        is_checked = r.activity(*given) and is_installed(r.facts.scope.function.__globals__)
        return r.step(INT, *given) if is_checked else Action(How.PLAIN, INT)
    if is_exception(function):
        return Action(How.PLAIN, UNKNOWN, escapes=r.keep(*given))
    if function in (str, repr, format, print) and all(kinds.is_plain(r.kind(e)) for e in args):
        return as_text(r, *given)
    if kwargs:
        return None
    if function in (max, min) and len(args) == 2 and all(_is_scalar(r.kind(arg)) for arg in args):
        return numerics.choose_extreme(r, function, args)
    if function is divmod and len(args) == 2 and all(_is_scalar(r.kind(arg)) for arg in args):
        remainder = numerics.apply_rule(r, "operator.mod", None, args, {}).result
        return r.step(kinds.Tuple((kinds.with_origin(remainder, r.here), remainder)), *args)
    if function in (list, tuple, max, min, sorted, sum) and len(args) == 1:
        return _consume(r, function, args[0], first)
    return None


def _is_hashable(value: Any) -> bool:
    return type(value).__hash__ is not None


def is_exception(function: Any) -> bool:
    is_builtin = isinstance(function, type) and function.__module__ == "builtins"
    return is_builtin and issubclass(function, BaseException)


def as_text(r: Resolver, *sources: ir.Expr) -> Action:
    """The run time must see the text of a differentiated value, in case it is parsed back."""
    return r.step(kinds.TEXT, *sources) if r.activity(*sources) else Action(How.PLAIN, kinds.TEXT)


def _is_scalar(kind: Kind) -> bool:
    return isinstance(kind, Numeric) and not kind.may_be_array


def _consume(r: Resolver, function: Any, source: ir.Expr, kind: Kind) -> Action | None:
    """A builtin that takes all the items of one iterable."""
    item = numerics.row_kind(kind) if isinstance(kind, Numeric) else objects.items_of(kind)
    if item is None or (function not in (list, tuple) and not kinds.is_plain(item)):
        return None
    if function is sum:
        if not isinstance(item, Numeric):
            return None
        total = kinds.with_origin(kinds.join(kinds.join(item, INT), item), r.here, item.activity)
        assert isinstance(total, Numeric)
        total = kinds.join(total, Numeric(total.fields, frozenset(["scalar"]), 0))
        return r.step(total, source) if item.activity else Action(How.PLAIN, total)
    result = (
        item
        if function in (max, min)
        else objects.new_sequence(r, tuple if function is tuple else list, item)
    )
    if function is tuple and isinstance(kind, kinds.Tuple):
        result = kinds.Tuple(kind.items)
    makes_scalars = isinstance(kind, Numeric) and kind.activity
    return Action(How.STEP if makes_scalars else How.LOAD, result, escapes=r.keep(source))


def _method(r: Resolver, owner: ir.Expr, name: str, args: Args, kwargs: Kwargs) -> Action | None:
    kind = r.kind(owner)
    given = [*args, *kwargs.values()]
    if isinstance(kind, Numeric):
        if name == "__array_namespace__":
            return Action(How.PLAIN, Known(np), name=FINDS_NAMESPACE, args=[owner])
        member = getattr(np.ndarray, name, None)
        return _by_rule(r, f"ndarray.{name}", member, [owner, *args], kwargs)
    if isinstance(kind, Known) and isinstance(kind.value, ModuleType):
        found = r.session.module_attribute(kind.value, name, r.heap.is_volatile)
        return _function(r, found.value, args, kwargs) if isinstance(found, Known) else None
    if isinstance(kind, Known) and registry.name_of(kind.value) and hasattr(kind.value, name):
        return _function(r, getattr(kind.value, name), args, kwargs)
    if kinds.is_text(kind) and all(kinds.is_plain(r.kind(expr)) for expr in given):
        return as_text(r, *given) if name in ("format", "join") else Action(How.PLAIN, UNKNOWN)
    if kind == Inert(logging.Logger):
        return None if special_methods.may_run(r, SHOWING, *given) else Action(How.PLAIN, UNKNOWN)
    if kind == Inert(np.random.Generator):
        return _draw(r, owner, name, args, kwargs)
    if objects.is_instance(kind) and isinstance(kind, Box | kinds.Tuple):
        member, found = r.session.member(kind.cls, name)
        is_hidden = isinstance(kind, Box) and entry(kind, name) is not NOTHING
        if is_hidden or not isinstance(found, Known) or not isinstance(found.value, FunctionType):
            return None
        if isinstance(member, FunctionType | staticmethod):
            receiver = [owner] if isinstance(member, FunctionType) else []
            return r.session.call_function(r, found.value, [*receiver, *args], kwargs)
        return None
    return None if kwargs else objects.call_method(r, owner, name, args)


def _draw(r: Resolver, generator: ir.Expr, name: str, args: Args, kwargs: Kwargs) -> Action | None:
    """A random draw from constant parameters."""
    if name in ("shuffle", "permuted") or "out" in kwargs or r.activity(*args, *kwargs.values()):
        return None
    given = [r.kind(expr) for expr in [generator, *args]]
    options = {keyword: r.kind(expr) for keyword, expr in kwargs.items()}
    result = sampling.result_kind(f"numpy.random.Generator.{name}", given, options, False)
    if not isinstance(result, Numeric) or r.session.has_device or len(args) > 2:
        return None
    return Action(How.PLAIN, numerics.placed(r, kinds.with_origin(result, r.here), []))
