"""Resolve random draws. Those from constant parameters run as they are."""

from __future__ import annotations

import random
from dataclasses import replace
from types import BuiltinFunctionType, MethodType
from typing import Any

import numpy as np

from s2sad import ir
from s2sad.analysis import containers, kinds, numerics, sampling
from s2sad.analysis.actions import DRAWS, Action, How
from s2sad.analysis.heap import entry
from s2sad.analysis.kinds import INT, UNKNOWN, Inert, Kind, Numeric
from s2sad.analysis.numerics import Args, Kwargs
from s2sad.analysis.resolver import Resolver
from s2sad.analysis.signatures import GENERATORS

CLASSES = (*GENERATORS, random.Random)
# A draw of these is a standard one, moved and scaled, so it has a derivative.
_SMOOTH = ("normal", "lognormal", "uniform", "exponential", "laplace", "logistic", "gumbel")
_FLOAT = Numeric(frozenset("f"), frozenset(["python", "scalar"]), 0)
_OF_PYTHON: dict[str, Kind] = {"randint": INT, "randrange": INT}
_OF_PYTHON |= dict.fromkeys(["random", "uniform", "gauss", "normalvariate", "expovariate"], _FLOAT)
_OF_PYTHON |= dict.fromkeys(["lognormvariate", "betavariate", "gammavariate", "triangular"], _FLOAT)


def of_function(r: Resolver, function: Any, args: Args, kwargs: Kwargs) -> Action | None:
    """A call that makes a generator, or uses a global one."""
    if function is np.random.default_rng or any(function is cls for cls in CLASSES[1:]):
        cls = function if isinstance(function, type) else np.random.Generator
        is_seed = _are_constant(r, [*args, *kwargs.values()])
        return Action(How.PLAIN, Inert(cls)) if is_seed else None
    if function is np.random.seed:
        return of_method(r, np.random.RandomState, "seed", args, kwargs)
    if (
        isinstance(function, BuiltinFunctionType | MethodType)
        and type(function.__self__) in CLASSES
    ):
        return of_method(r, type(function.__self__), function.__name__, args, kwargs)
    return None


def of_method(r: Resolver, generator: type, name: str, args: Args, kwargs: Kwargs) -> Action | None:
    if len(args) == 1 and not kwargs and (action := _among_items(r, generator, name, *args)):
        return action
    if generator is random.Random and name == "sample" and len(args) == 2 and not kwargs:
        return _sample(r, *args)
    operands = [*args, *kwargs.values()]
    is_smooth = generator is not random.Random and name in _SMOOTH
    activity = r.activity(*operands)
    if name in ("shuffle", "permuted") or not all(kinds.is_plain(r.kind(e)) for e in operands):
        return None
    if activity and not is_smooth:
        return None
    if name == "seed":
        return Action(How.PLAIN, kinds.NONE, name=DRAWS)
    given, options = list(map(r.kind, args)), {key: r.kind(expr) for key, expr in kwargs.items()}
    if generator is random.Random:
        are_real = all(_is_real_scalar(kind) for kind in [*given, *options.values()])
        result = _OF_PYTHON.get(name) if are_real else None
    else:
        method = f"numpy.random.{generator.__name__}.{name}"
        result = sampling.result_kind(method, [Inert(generator), *given], options, False)
    may_write = "out" in kwargs or (name.startswith(("standard", "random")) and args[2:])
    if not isinstance(result, Numeric) or r.session.has_device or may_write:
        return None
    result = numerics.placed(r, kinds.with_origin(result, r.here, activity), [])
    return replace(r.step(result, *operands) if activity else Action(How.PLAIN, result), name=DRAWS)


def _sample(r: Resolver, items: ir.Expr, count: ir.Expr) -> Action | None:
    kind = r.kind(items)
    if not (isinstance(kind, kinds.Box) and kind.cls is list and _is_real_scalar(r.kind(count))):
        return None
    return Action(How.PLAIN, containers.new_sequence(r, list, entry(kind)), name=DRAWS)


def _among_items(r: Resolver, generator: type, name: str, items: ir.Expr) -> Action | None:
    """These only move the items of a list, whatever those are."""
    kind = r.stored_kind(items)
    cls = kind.cls if isinstance(kind, kinds.Box | kinds.Tuple) else None
    if name == "shuffle" and isinstance(r.kind(items), kinds.Box) and cls is list:
        return containers.changed(r, items, Action(How.PLAIN, kinds.NONE, name=DRAWS))
    if name != "choice" or generator is not random.Random or cls not in (list, tuple):
        return None
    return Action(How.LOAD, containers.items_of(kind) or UNKNOWN, escapes=r.keep(items), name=DRAWS)


def _are_constant(r: Resolver, given: Args) -> bool:
    return not r.activity(*given) and all(kinds.is_plain(r.kind(expr)) for expr in given)


def _is_real_scalar(kind: Kind) -> bool:
    return kinds.is_scalar(kind) and not kind.may_be_complex
