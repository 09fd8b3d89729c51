"""Carry kinds into a callee, and what the callee does back to its caller."""

from __future__ import annotations

import inspect
from collections.abc import Container
from types import FunctionType
from typing import Any

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Facts, How, Summary
from s2sad.analysis.kinds import Kind, Outside, Sites
from s2sad.analysis.numerics import Args, Kwargs
from s2sad.analysis.resolver import Resolver
from s2sad.analysis.signatures import literal_kind
from s2sad.frontend.source import Definition

_LONGEST_LITERAL = 16


def as_parameter(kind: Kind, position: int) -> Kind:
    return kinds.relocated(kind, lambda _: frozenset([Outside(position)]))


def bind(
    definition: Definition, defaults: Container[str], args: Args, kwargs: Kwargs
) -> dict[str, ir.Expr] | None:
    """The operand for each parameter that is given, or None if the call is wrong."""
    spec, kind = definition.node.args, inspect.Parameter
    listed: list[tuple[Any, Any]] = [(p, kind.POSITIONAL_ONLY) for p in spec.posonlyargs]
    listed += [(p, kind.POSITIONAL_OR_KEYWORD) for p in spec.args]
    listed += [
        (spec.vararg, kind.VAR_POSITIONAL),
        *((p, kind.KEYWORD_ONLY) for p in spec.kwonlyargs),
    ]
    listed += [(spec.kwarg, kind.VAR_KEYWORD)]
    parameters = [
        kind(p.id, how, default=None if p.id in defaults else kind.empty) for p, how in listed if p
    ]
    try:
        given = dict(inspect.Signature(parameters).bind(*args, **kwargs).arguments)
    except TypeError:
        return None
    if spec.vararg:
        given[spec.vararg.id] = ir.Op("tuple", given.get(spec.vararg.id, ()))
    if spec.kwarg:
        given[spec.kwarg.id] = ir.table(given.get(spec.kwarg.id, {}))
    return given


def defaults_of(function: FunctionType) -> dict[str, Any]:
    code, defaults = function.__code__, function.__defaults__ or ()
    names = code.co_varnames[: code.co_argcount]
    return dict(zip(names[::-1], defaults[::-1], strict=False)) | (function.__kwdefaults__ or {})


def as_literal(value: Any) -> ir.Expr | None:
    """An operand for a value that cannot change, such as a number or a tuple of them."""
    if type(value) is tuple and len(value) <= _LONGEST_LITERAL:
        items = [as_literal(item) for item in value]
        return None if None in items else ir.Op("tuple", tuple(filter(None, items)))
    is_number = isinstance(literal_kind(value), kinds.Numeric)
    return ir.Literal(value) if is_number or value is None or type(value) is str else None


def bind_literally(
    definition: Definition, function: FunctionType, args: Args, kwargs: Kwargs
) -> Args | None:
    """The operand for each parameter. None if the call is wrong or needs an object to be made."""
    defaults = defaults_of(function)
    if definition.node.args.kwarg or (given := bind(definition, defaults, args, kwargs)) is None:
        return None
    bound = [given.get(name) or as_literal(defaults[name]) for name in definition.parameters]
    return None if None in bound else list(filter(None, bound))


def call_action(r: Resolver, callee: Facts, args: Args, given: list[Kind]) -> Action:
    summary: Summary = callee.summary

    def inward(sites: Sites) -> Sites:
        found: set[Any] = set()
        for site in sites:
            if not isinstance(site, Outside):
                found.add(r.site)
            else:
                found |= {site} if site.parameter is None else kinds.sites_in(given[site.parameter])
        return frozenset(found)

    result = kinds.relocated(summary.result, inward)
    returned = kinds.sites_in(summary.result)
    action = Action(How.CALL, result, args=args, callee=callee, is_opaque=summary.is_opaque)
    for position, (arg, kind) in enumerate(zip(args, given, strict=True)):
        if (summary.is_opaque and position in summary.resident) or not isinstance(
            kind, kinds.Numeric
        ):
            action.escapes += r.keep(arg)
        elif position in summary.resident:
            action.escapes.append(arg)
        if Outside(position) in returned:
            action.aliases.append(arg)
    for site, activity in summary.writes:
        action.writes |= inward(frozenset([site]))
        r.heap.write(inward(frozenset([site])), activity)
    # Emitted code finds out at run time what was stored. One kernel has only the kinds to go by.
    action.is_foreseen = r.session.is_whole and summary.stores is not None
    for stored in summary.stores or ():
        (home,) = stored.box.sites
        assert isinstance(home, Outside)
        holder = stored.box if home.parameter is None else r.heap.now(given[home.parameter])
        r.heap.store_in_any(holder, stored._replace(item=kinds.relocated(stored.item, inward)))
    r.heap.doubt(inward(frozenset(s for s in callee.doubted if isinstance(s, Outside))))
    return action
