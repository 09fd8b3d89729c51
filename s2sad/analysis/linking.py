"""Carry kinds into a callee, and what the callee does back to its caller."""

from __future__ import annotations

from typing import Any

from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Facts, How, Summary
from s2sad.analysis.kinds import Kind, Outside, Sites
from s2sad.analysis.numerics import Args
from s2sad.analysis.resolver import Resolver


def as_parameter(kind: Kind, position: int) -> Kind:
    return kinds.relocated(kind, lambda _: frozenset([Outside(position)]))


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
    r.heap.doubt(inward(frozenset(s for s in callee.doubted if isinstance(s, Outside))))
    return action
