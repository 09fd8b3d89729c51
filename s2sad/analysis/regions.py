"""Analyse the call to a region, as that to a helper."""

from __future__ import annotations

from dataclasses import replace

from s2sad import ir
from s2sad.analysis.actions import Action, Facts, Region
from s2sad.analysis.heap import NO_CHANGES
from s2sad.analysis.linking import as_parameter, call_action
from s2sad.analysis.numerics import Args
from s2sad.analysis.resolver import Resolver
from s2sad.analysis.storage import place_adjoints


def call_region(r: Resolver, region: Region, args: Args) -> Action:
    session, given = r.session, [r.kind(arg) for arg in args]
    arguments = tuple(as_parameter(kind, i) for i, kind in enumerate(given))
    key = (region, arguments, r.heap.changes if region.reads_scope else NO_CHANGES)
    if key not in session.analysed:
        facts = Facts(
            r.facts.definition, r.facts.scope, arguments, session.may_meet_device, region=region
        )
        facts.function = replace(region.function, body=ir.copied(region.function.body))
        facts.runs_once = r.facts.runs_once and r.site in r.facts.function.body
        session.simplifier.settle_region(session, facts, key[-1])
        place_adjoints(facts, None, is_entry=False)
        session.analysed[key] = facts
    return call_action(r, session.analysed[key], args, given)
