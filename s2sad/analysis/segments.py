"""Analyse the call to one segment of a checkpointed loop, as that to a helper."""

from __future__ import annotations

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Facts
from s2sad.analysis.linking import as_parameter, call_action
from s2sad.analysis.numerics import Args
from s2sad.analysis.resolver import Resolver
from s2sad.analysis.storage import place_adjoints


def call_segment(r: Resolver, segment: ir.Function, args: Args) -> Action:
    session, given = r.session, [r.stored_kind(arg) for arg in args]
    arguments = tuple(as_parameter(kind, i) for i, kind in enumerate(given))
    origins = tuple(map(kinds.sites_in, given))
    key = (segment, arguments, origins, r.heap.changes)
    if key not in session.analysed:
        facts = Facts(r.facts.definition, r.facts.scope, arguments, session.may_meet_device)
        facts.function = ir.Function(segment.name, segment.parameters, ir.copied(segment.body))
        facts.is_recomputed, facts.origins = True, origins
        session.simplifier.settle(session, facts, r.heap.changes)
        place_adjoints(facts, None, is_entry=False)
        session.analysed[key] = facts
    return call_action(r, session.analysed[key], args, given)
