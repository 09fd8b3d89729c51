"""Resolve a call by its callee: a builtin, a rule, a function with source, or a run-time step."""

from __future__ import annotations

import copy
import inspect
import logging
import math
import operator
import sys
import time
import warnings
from dataclasses import replace
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from s2sad import ir
from s2sad.analysis import (
    collection_classes,
    containers,
    draws,
    instances,
    kinds,
    numerics,
    observers,
    pure_sources,
    reordering,
    sampling,
    sparse,
)
from s2sad.analysis.actions import FINDS_NAMESPACE, Action, Continuation, How, Region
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
from s2sad.analysis.signatures import is_plain_class, is_rule_code
from s2sad_rules.arrays import namespaces
from s2sad_rules.arrays.namespaces import ARRAY_FUNCTION
from s2sad_rules.runtime.follow import dispatch, syntax
from s2sad_rules.runtime.follow.array_likes import ROUNDING
from s2sad_rules.runtime.follow.hooks import SHOWING
from s2sad_rules.runtime.follow.pushforwards import pushforward
from s2sad_rules.runtime.memory.tape import frozen
from s2sad_rules.runtime.unseen.foreign import call_foreign
from s2sad_rules.runtime.unseen.reach import is_installed
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Composite, Constant, is_bookkeeping
from s2sad_rules.table.naming import describe

# These look at their arguments, whatever those are, and keep nothing.
_OBSERVERS: dict[Any, Kind] = {
    id: INT,
    range: Inert(range),
    isinstance: BOOL,
    issubclass: BOOL,
    callable: BOOL,
    type: UNKNOWN,
    sys.exception: UNKNOWN,
    time.time: kinds.python_number("f"),
    time.perf_counter: kinds.python_number("f"),
    time.monotonic: kinds.python_number("f"),
    syntax.pass_on_refusal: kinds.NONE,
    syntax.traceback_of: UNKNOWN,
    syntax.check_keywords: kinds.NONE,
    np.errstate: Inert(object),
    np.printoptions: Inert(object),
    warnings.catch_warnings: Inert(object),
    warnings.simplefilter: kinds.NONE,
    warnings.filterwarnings: kinds.NONE,
    syntax.check_bound: kinds.NONE,
    syntax.check_real: kinds.NONE,
    syntax.is_sequence: BOOL,
    syntax.has_keys: BOOL,
    **dict.fromkeys(observers.QUERIES, BOOL),
}
_ANSWERED = (bool, len, type, callable, isinstance, syntax.is_sequence, *observers.QUERIES)
_REPORTS = (warnings.warn, logging.debug, logging.info, logging.warning, logging.error)
_TEXT_METHODS: dict[str, Kind] = {
    **dict.fromkeys(["startswith", "endswith"], BOOL),
    **dict.fromkeys(["lower", "upper", "strip", "lstrip", "rstrip", "replace"], kinds.TEXT),
    **dict.fromkeys(["count", "find", "index"], INT),
    **dict.fromkeys(["removeprefix", "removesuffix", "title", "capitalize"], kinds.TEXT),
    **dict.fromkeys(["partition", "rpartition"], kinds.Tuple((kinds.TEXT,) * 3)),
}
LOGGER = Inert(logging.Logger)


def resolve_call(r: Resolver, op: ir.Op) -> Action:
    callee = op.operands[0]
    args, kwargs = ir.arguments(op)
    if action := _from_mapping(r, op):
        return action
    if not op.detail and (action := _of_scalars(r, callee, args)):
        return action
    if None in op.detail or ir.has_star(args):
        return r.opaque(op, note="a call with `*` or `**` arguments")
    if isinstance(callee, ir.Op):
        action = _method(r, callee.operands[0], callee.detail, args, kwargs)
    elif isinstance(kind := r.kind(callee), Known):
        action = _function(r, kind.value, args, kwargs)
    else:
        action = (
            _method(r, callee, "__call__", args, kwargs) if instances.is_instance(kind) else None
        )
    return action or _unresolved(r, op)


def _of_scalars(r: Resolver, callee: ir.Expr, args: Args) -> Action | None:
    """`math.fsum(values)` or `math.hypot(*values)`: a float, however many there are."""
    if isinstance(callee, ir.Op) or len(args) != 1:
        return None
    is_spread = ir.is_op(args[0], "star")
    if r.kind(callee) != Known(math.hypot if is_spread else math.fsum):
        return None
    source = args[0].operands[0] if is_spread and isinstance(args[0], ir.Op) else args[0]
    item = containers.items_of(r.kind(source))
    if not isinstance(item, Numeric) or item.may_be_array or r.session.has_device:
        return None
    result = replace(kinds.python_number("f"), activity=item.activity)
    return r.step(result, source) if item.activity else Action(How.PLAIN, result)


def _from_mapping(r: Resolver, op: ir.Op) -> Action | None:
    """`SimpleNamespace(**table)`, whatever the keys are."""
    if op.detail != (None,) or len(op.operands) != 2 or isinstance(op.operands[0], ir.Op):
        return None
    callee, table = map(r.kind, op.operands)
    if callee != Known(SimpleNamespace) or getattr(table, "cls", None) is not dict:
        return None
    assert isinstance(table, Box)
    entries = tuple(pair for pair in table.entries if pair[0] != kinds.KEYS)
    return Action(How.PLAIN, Box(SimpleNamespace, entries, r.here))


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
    if isinstance(function, Continuation):
        return _continue(r, function, args)
    if function is None:
        return Action(How.PLAIN)  # it raises
    if isinstance(function, Region):
        return r.session.call_region(r, function, args)
    if isinstance(function, ir.Function):
        return call_segment(r, function, args)
    if registry.override_of(function):
        return None
    if action := draws.of_function(r, function, args, kwargs):
        return action
    if action := _builtin(r, function, args, kwargs):
        return action
    if any(function is rounding for rounding in ROUNDING) and not all(
        kinds.is_plain(r.kind(a)) for a in args
    ):
        return None
    if function is pushforward and isinstance(result := r.kind(args[2]), Numeric):
        return r.step(_tangent_like(r, result, args[1]), *args, *kwargs.values())
    name = registry.name_of(function)
    if name and registry.rules_named(name):
        return _by_rule(r, name, function, args, kwargs)
    if action := _of_constants(r, function, args, kwargs) or _of_pure(r, function, args, kwargs):
        return action
    if action := sparse.of_function(r, function, [*args, *kwargs.values()]):
        return action
    if isinstance(function, FunctionType) and is_bookkeeping(function):
        return _keep_books(r, function, args, kwargs)
    if isinstance(function, FunctionType):
        return r.session.call_function(r, function, args, kwargs)
    if not isinstance(function, type):
        return None
    made = collection_classes.construct(r, function, args, kwargs)
    return made or instances.construct(r, function, args, kwargs)


def _tangent_like(r: Resolver, value: Numeric, tangents: ir.Expr) -> Kind:
    """It may be real where the value is complex, and may be one of the given tangents."""
    forms = value.forms if value.rank else frozenset(["python", "scalar", "array"])
    sites = r.here | r.sites(tangents)
    return Numeric(
        value.fields | {"f"}, forms, value.rank, Activity.ACTIVE, sites, None, value.homes
    )


def _of_constants(r: Resolver, function: Any, args: Args, kwargs: Kwargs) -> Action | None:
    """An array function of NumPy's needs no rule for constants, unless it writes or calls back."""
    name, given = getattr(function, "__name__", ""), [*args, *kwargs.values()]
    if vars(np).get(name, np) is not function or not isinstance(function, ARRAY_FUNCTION):
        return None
    parameters = inspect.signature(function).parameters
    if (
        name.startswith(_WRITING)
        or not _MAY_WRITE.isdisjoint(parameters)
        or r.facts.may_meet_device
    ):
        return None
    if r.activity(*given) or not all(kinds.is_plain(r.kind(expr)) for expr in given):
        return None
    rule = Constant(f"numpy.{name}", may_alias=True)
    action = numerics.apply_known_rule(r, rule.name, rule, function, args, kwargs)
    are_positions = all(
        not part.may_vary for part in kinds.parts(action.result) if isinstance(part, Numeric)
    )
    if (
        action.how is How.PLAIN and not are_positions
    ):  # values may decide a rank, or what is complex
        action = numerics.apply_known_rule(
            r, rule.name, replace(rule, varying=True), function, args, kwargs
        )
    return action if action.how is How.PLAIN else None


_WRITING = ("save", "put", "place", "fill", "copyto")
_MAY_WRITE = frozenset(["out", "copy", "overwrite_input"])


def _of_pure(r: Resolver, function: Any, args: Args, kwargs: Kwargs) -> Action | None:
    """Its source is followed when it runs, but samples tell now what it gives."""
    name = None if r.facts.may_meet_device else pure_sources.name_if_pure(function, args, kwargs)
    options = {keyword: r.kind(expr) for keyword, expr in kwargs.items()}
    result = name and sampling.result_kind(name, list(map(r.kind, args)), options, False)
    items = result.items if isinstance(result, kinds.Tuple) and result.cls is tuple else [result]
    if not result or not all(isinstance(item, Numeric) for item in items):
        return None
    if isinstance(result, Numeric) and result.rank == 0:  # its form may depend on the values
        result = replace(result, forms=result.forms | {"python", "scalar"})
    given = [*args, *kwargs.values()]
    activity = r.activity(*given) and Activity.UNCERTAIN
    result = kinds.with_origin(result, r.here | r.sites(*given), activity)
    action = r.step(numerics.placed(r, result, given), *given)
    return replace(action, note=f"{describe(function)} is transformed when it is called")


def _keep_books(r: Resolver, function: FunctionType, args: Args, kwargs: Kwargs) -> Action:
    """What a helper of the rules says of its result is believed, where that holds no array."""
    result = _RETURNED.get(annotation := function.__annotations__.get("return"))
    if annotation in _ARRAY_FIELDS and not r.facts.may_meet_device:
        field, homes = frozenset(_ARRAY_FIELDS[annotation]), frozenset(["host"])
        result = Numeric(field, frozenset(["array"]), None, Activity.CONSTANT, r.here, None, homes)
    if result and is_rule_code(function):
        return Action(How.PLAIN, result)
    return Action(How.LOAD, UNKNOWN, escapes=r.keep(*args, *kwargs.values()))


_ARRAY_FIELDS: dict[Any, str] = {"Mask": "b", "Scale": "f"}
_RETURNED: dict[Any, Kind] = {"None": kinds.NONE, "int": INT, "bool": BOOL}
_RETURNED |= dict.fromkeys(["Shape", "Axes", "tuple[int, ...]"], kinds.sequence(tuple, INT))


def _continue(r: Resolver, rest: Continuation, args: Args) -> Action:
    action = r.opaque(*args, note=rest.cause)
    end = rest.function.body[-1]
    assert isinstance(end, ir.Return)
    if isinstance(end.value, ir.Op):
        action.result = kinds.Tuple((UNKNOWN,) * len(end.value.operands))
    return action


def _by_rule(r: Resolver, name: str, callee: Any, args: Args, kwargs: Kwargs) -> Action:
    action = numerics.apply_rule(r, name, callee, args, kwargs)
    if isinstance(action.rule, Composite) and action.how is How.STEP and not r.session.has_device:
        linked = r.session.call_composite(r, action.rule.function, args, kwargs)
        action.note = None if linked else f"`{name}` is transformed when it is called"
        if linked and action.result is not UNKNOWN:
            linked.result = _agreeing(linked.result, action.result)
        return linked or action
    return action


def _agreeing(found: Kind, sampled: Kind) -> Kind:
    """A composite's source covers many forms of call, and the samples tell which this one is."""
    if isinstance(sampled, Numeric):
        found = next((kind for kind in kinds.options(found) if isinstance(kind, Numeric)), found)
    if not (isinstance(found, Numeric) and isinstance(sampled, Numeric)) or found.rank is not None:
        return found
    is_array = sampled.rank and sampled.is_array and found.may_be_array
    return replace(found, rank=sampled.rank, forms=sampled.forms) if is_array else found


def _builtin(r: Resolver, function: Any, args: Args, kwargs: Kwargs) -> Action | None:
    given = [*args, *kwargs.values()]
    first = r.stored_kind(args[0]) if args else NOTHING
    if not callable(function) or not is_hashable(function):
        return None
    if function is setattr:
        r.session.note_rebinding(first)
    if args and not kwargs and function in _ANSWERED:
        answer = observers.answer_of_function(r, function, [r.kind(arg) for arg in args])
        if action := observers.settled(answer):
            return action
    if function is operator.contains and len(args) == 2:
        return observers.search(r, *args[::-1])
    if function in observers.BY_FUNCTION:
        return observers.observe(r, *observers.BY_FUNCTION[function], *given)
    if function in _OBSERVERS:
        return Action(How.PLAIN, _OBSERVERS[function])
    if namespaces.finds_namespace(function):
        return Action(How.PLAIN, Known(np), name=FINDS_NAMESPACE, args=args)
    if (function is print and "file" not in kwargs) or is_report(function):
        return observers.observe(r, kinds.NONE, SHOWING, *given)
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
    if action := _on_objects(r, function, args, first) or reordering.of_function(r, function, args):
        return action
    if (
        function in (max, min)
        and len(args) == 2
        and all(kinds.is_scalar(r.kind(arg)) for arg in args)
    ):
        return numerics.choose_extreme(r, function, args)
    if function is np.ix_ and not (r.activity(*args) or r.session.has_device):
        return _open_mesh(r, args)
    if function in (list, tuple, max, min, sorted, sum) and len(args) == 1:
        return _consume(r, function, args[0], first)
    return None


def _open_mesh(r: Resolver, args: Args) -> Action | None:
    """Samples would take a list of integers for a shape, and so miss the rank."""
    if not all(kinds.is_plain(r.kind(arg)) for arg in args):
        return None
    axis = Numeric(frozenset("i"), frozenset(["array"]), len(args), sites=r.here | r.sites(*args))
    arrays = [arg for arg in args if isinstance(r.kind(arg), Numeric)]
    if any(getattr(r.kind(array), "may_vary", False) for array in arrays):
        return None
    result = numerics.placed(r, kinds.Tuple((axis,) * len(args)), [])
    return Action(How.PLAIN, result, aliases=arrays)


def _on_objects(r: Resolver, function: Any, args: Args, first: Kind) -> Action | None:
    name = containers.slot_key(r.kind(args[1])) if len(args) > 1 else None
    if function is copy.copy and len(args) == 1:
        return instances.shallow_copy(r, args[0])
    if function in (list, dict) and len(args) == 1 and isinstance(first, Box):
        return containers.copy_of(r, args[0], first) if first.cls is function else None
    if function is hasattr and len(args) == 2 and isinstance(name, str):
        return instances.has_attribute(r, args[0], name)
    if function is object.__setattr__ and len(args) == 3 and isinstance(name, str):
        return instances.set_attribute(r, args[0], name, args[2], is_direct=True)
    if function is object.__new__ and len(args) == 1 and isinstance(first, Known):
        return instances.new(r, first.value) if is_plain_class(first.value) else None
    if function is frozen and isinstance(first, Box):
        result = kinds.mapped(
            first, lambda k: replace(k, sites=frozenset()) if isinstance(k, Box) else k
        )
        return Action(How.PLAIN, result, escapes=r.keep(*args))
    return None


def is_report(function: Any) -> bool:
    return any(function is report for report in _REPORTS)


def is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:  # a function from ctypes has a `__hash__` that raises
        return False
    return True


def is_exception(function: Any) -> bool:
    """Is it a class of exceptions that are made without running any Python?"""
    if not (isinstance(function, type) and issubclass(function, BaseException)):
        return False
    return not any(isinstance(getattr(function, name), FunctionType) for name in _MAKING)


_MAKING = ("__new__", "__init__")


def as_text(r: Resolver, *sources: ir.Expr) -> Action:
    """The run time must see the text of a differentiated value, in case it is parsed back."""
    return r.step(kinds.TEXT, *sources) if r.activity(*sources) else Action(How.PLAIN, kinds.TEXT)


def _consume(r: Resolver, function: Any, source: ir.Expr, kind: Kind) -> Action | None:
    """A builtin that takes all the items of one iterable."""
    item = numerics.row_kind(kind) if isinstance(kind, Numeric) else containers.items_of(kind)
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
        else containers.new_sequence(r, tuple if function is tuple else list, item)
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
        found = r.session.module_attribute(r, kind.value, name)
        return _function(r, found.value, args, kwargs) if isinstance(found, Known) else None
    if isinstance(kind, Known) and registry.name_of(kind.value) and hasattr(kind.value, name):
        return _function(r, getattr(kind.value, name), args, kwargs)
    if kind == Known(object) and name in ("__setattr__", "__new__"):
        return _function(r, getattr(object, name), args, kwargs)
    if kind == kinds.NONE and not hasattr(None, name):
        return Action(How.PLAIN)  # it raises
    if kinds.is_text(kind) and all(kinds.is_plain(r.kind(expr)) for expr in given):
        if name in ("format", "join"):
            return as_text(r, *given)
        if name in ("split", "rsplit", "splitlines"):
            return Action(How.PLAIN, containers.new_sequence(r, list, kinds.TEXT))
        return Action(How.PLAIN, _TEXT_METHODS.get(name, BOOL if name[:2] == "is" else UNKNOWN))
    if kind == LOGGER:
        return None if observers.may_run(r, SHOWING, *given) else Action(How.PLAIN, UNKNOWN)
    if isinstance(kind, Inert) and kind.cls in draws.CLASSES:
        return draws.of_method(r, kind.cls, name, args, kwargs)
    if box := collection_classes.box_of(kind):
        return None if kwargs else collection_classes.call_method(r, box, name, args)
    if sparse.is_sparse(kind):
        return sparse.of_method(r, owner, name, given)
    if instances.is_instance(kind) and isinstance(kind, Box | kinds.Tuple):
        member, found = r.session.member(kind.cls, name)
        is_hidden = isinstance(kind, Box) and entry(kind, name) is not NOTHING
        if is_hidden or not isinstance(found, Known) or not isinstance(found.value, FunctionType):
            return None
        if isinstance(member, FunctionType | staticmethod):
            receiver = [owner] if isinstance(member, FunctionType) else []
            return r.session.call_function(r, found.value, [*receiver, *args], kwargs)
        return None
    if name == "sort" and not given:
        return reordering.of_function(r, list.sort, [owner])
    return None if kwargs else containers.call_method(r, owner, name, args)
