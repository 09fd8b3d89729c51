"""Make terms constant in the next attempt, by fixing small inputs and writing out short loops."""

from __future__ import annotations

from collections.abc import Iterable

from s2sad.native.lower.paths import FEW, SMALL
from s2sad.native.lower.values import NotConstant
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.terms import Term, leaves_of


def make_constant(b: Builder, terms: Iterable[Term]) -> bool:
    """Nothing is noted unless all of them can be. Gives whether another attempt would differ."""
    sites = []
    for leaf in (leaf for term in terms for leaf in leaves_of(term)):
        if leaf in b.short_loops:
            sites.append(b.short_loops[leaf])
        elif leaf in b.lengths:
            sites += [b.inputs.site_for(x, FEW) for x in leaves_of(b.lengths[leaf])] or [None]
        else:
            sites.append(b.inputs.site_for(leaf, SMALL))
    if None in sites or all(map(b.plan.get, sites)):
        return False
    for site in sites:
        b.plan.note(site)
    return True


def make_constant_for(b: Builder, refusal: Exception) -> bool:
    return isinstance(refusal, NotConstant) and make_constant(b, refusal.terms)
