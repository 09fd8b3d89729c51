"""Decide where each array's adjoint lives: in a variable, a buffer of its own, or memory.

A variable will do while nothing can write to the array between its making and its last use.
Otherwise the adjoint must sit where the data sits, and so must that of the array it is a view of.
"""

from __future__ import annotations

import bisect
import collections
from collections.abc import Iterator

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Facts, How, Summary
from s2sad.analysis.kinds import Activity, Numeric, Outside, Site, Sites

_FRESH = (How.PLAIN, How.ELEMENTWISE, How.PRIMITIVE, How.GATHER, How.COLLECT, How.READ)
_SHARED = "shared"


def place_adjoints(facts: Facts, seeded: tuple[int, ...] | None, is_entry: bool) -> None:
    """Fill in `resident`, `buffers` and `summary`. `seeded` limits the items of the result."""
    facts.is_entry = is_entry
    seeds = _seeds(facts, seeded)
    forced = {*_escaping(facts), *_loaded(facts)}
    if not (is_entry or facts.runs_once):
        forced.update(_parameters_read_by_item(facts))
    wanted = [*forced, *_written(facts), *_clobbered(facts)]
    sources = _sources(facts)
    facts.resident = set()
    while wanted:
        leaf = wanted.pop()
        if leaf not in facts.resident and _may_be_array(facts, leaf):
            facts.resident.add(leaf)
            wanted += sources.get(leaf, ())
    for statement, action in _actions(facts):
        if isinstance(statement, ir.Move):
            pairs = statement.pairs
            action.escapes = [source for target, source in pairs if not is_local(facts, target)]
    facts.buffers = _private(facts, forced)
    facts.resident -= facts.buffers
    facts.only_viewed = _only_viewed(facts, forced, sources)
    facts.summary = _summary(facts, seeds)


def is_local(facts: Facts, leaf: ir.Expr) -> bool:
    """Does it have an adjoint variable, should it need an adjoint?"""
    is_number = isinstance(leaf, ir.Var) and isinstance(facts.kinds.get(leaf), Numeric)
    return is_number and leaf not in facts.resident


def may_vary(facts: Facts, leaf: ir.Expr) -> bool:
    """Does it depend on the differentiated arguments at any time?"""
    kind = facts.kinds[leaf]
    is_written = any(map(facts.activated.get, kinds.sites_in(kind)))
    return bool(kinds.activity_of(kind)) or (is_written and getattr(kind, "may_vary", True))


def _may_be_array(facts: Facts, leaf: ir.Expr) -> bool:
    kind = facts.kinds.get(leaf)
    return isinstance(kind, Numeric) and kind.may_be_array


def _actions(facts: Facts) -> Iterator[tuple[ir.Statement, Action]]:
    """While a loop's kinds still grow, a region in it may have an arm that is not yet reached."""
    reached = (s for s in ir.walk(facts.function.body) if s in facts.actions)
    return ((statement, facts.actions[statement]) for statement in reached)


def _seeds(facts: Facts, seeded: tuple[int, ...] | None) -> tuple[int | None, ...]:
    """The parts of the result that get a cotangent. What else it holds escapes."""
    end = facts.function.body[-1]
    assert isinstance(end, ir.Return)
    action = facts.actions[end]
    parts: dict[int | None, ir.Expr] = {None: end.value}
    if isinstance(end.value, ir.Op) and end.value.kind == "tuple":
        parts = {i: part for i, part in enumerate(end.value.operands) if not seeded or i in seeded}
    seen = {place: action.seen.get(part) for place, part in parts.items()}
    seeds = tuple(
        p for p, k in seen.items() if isinstance(k, Numeric) and k.activity is Activity.ACTIVE
    )
    action.escapes = [
        leaf for p, part in parts.items() if p not in seeds for leaf in ir.leaves(part)
    ]
    action.escapes = [leaf for leaf in action.escapes if action.varies(leaf)]
    action.args = [parts[seed] for seed in seeds]
    return seeds


def _escaping(facts: Facts) -> Iterator[ir.Expr]:
    for statement, action in _actions(facts):
        yield from action.escapes
        if isinstance(statement, ir.Move):
            is_number = {t: isinstance(facts.kinds.get(t), Numeric) for t, _ in statement.pairs}
            yield from (source for target, source in statement.pairs if not is_number[target])


def _loaded(facts: Facts) -> Iterator[ir.Expr]:
    for parameter, kind in zip(facts.function.parameters, facts.arguments, strict=True):
        if getattr(kind, "activity", None) is Activity.UNCERTAIN:
            yield parameter
    for statement, action in _actions(facts):
        yield from (leaf for leaf in action.seen if isinstance(leaf, ir.Global))
        yield from loaded_by(facts, statement)


def loaded_by(facts: Facts, statement: ir.Statement) -> list[ir.Var]:
    """The variables that a statement gives values whose adjoints are already in memory."""
    action = facts.actions[statement]
    if isinstance(statement, ir.Loop):
        return [s.item for s in facts.sources[statement] if s.how in (How.LOAD, How.STEP)]
    if action.callee:
        assert isinstance(statement, ir.Assign)
        seeded = seeded_targets(statement, action.callee.summary)
        return [var for var in ir.defines(statement) if var not in seeded]
    return ir.defines(statement) if action.how in (How.LOAD, How.STEP) else []


def seeded_targets(call: ir.Assign, summary: Summary) -> list[ir.Expr]:
    """For each cotangent that a callee's pullback takes, the value here that it belongs to."""
    target = call.target
    assert target is not None
    if isinstance(target, ir.Op):
        return [target.operands[seed] for seed in summary.seeds if seed is not None]
    return [target if s is None else ir.Op("index", (target, ir.Literal(s))) for s in summary.seeds]


def _parameters_read_by_item(facts: Facts) -> Iterator[ir.Expr]:
    """A helper that reads `x[i]` must not pay for a whole cotangent of `x` at each call."""
    for _, action in _actions(facts):
        if action.how is How.READ and len(action.args) == 2:
            array, index = action.args
            is_element = kinds.is_scalar(action.result)
            if is_element and array in facts.function.parameters and ir.variables(index):
                yield array


def _written(facts: Facts) -> Iterator[ir.Expr]:
    return (action.args[0] for _, action in _actions(facts) if action.how is How.WRITE)


def _sources(facts: Facts) -> dict[ir.Expr, list[ir.Expr]]:
    """For each variable, the operands whose data it may share."""
    sources: dict[ir.Expr, list[ir.Expr]] = collections.defaultdict(list)
    for statement, action in _actions(facts):
        if isinstance(statement, ir.Move):
            for target, source in statement.pairs:
                sources[target].append(source)
        elif isinstance(statement, ir.Loop):
            for entry in facts.sources[statement]:
                sources[entry.item].append(entry.iterable)
        else:
            for var in ir.defines(statement):
                sources[var] += action.aliases
    return sources


def _regions(facts: Facts, sites: Sites) -> set[Site]:
    """Sites, with one name for all that may be the same memory unbeknown."""
    is_shared = facts.changes_outside and not facts.shared.isdisjoint(sites)
    return {*sites, *([_SHARED] if is_shared or kinds.is_outside(sites) else [])}


def _clobbered(facts: Facts) -> Iterator[ir.Expr]:
    """Arrays that are still to be used when something may write to their memory."""
    lives = _Lifetimes(facts.function)
    writes: dict[Site, list[float]] = collections.defaultdict(list)
    for statement, action in _actions(facts):
        regions = _regions(facts, action.writes) | ({_SHARED} if action.is_opaque else set())
        for region in regions:
            writes[region].append(lives.positions[statement])
    for var, (start, end) in lives.spans.items():
        if isinstance(kind := facts.kinds.get(var), Numeric):
            for region in _regions(facts, kind.sites) & writes.keys():
                after = bisect.bisect_right(writes[region], start)
                if after < len(writes[region]) and writes[region][after] < end:
                    yield var


class _Lifetimes:
    """Number the statements, and find the stretch over which each variable is needed."""

    def __init__(self, function: ir.Function) -> None:
        self.positions = {statement: i for i, statement in enumerate(ir.walk(function.body))}
        self.spans: dict[ir.Var, tuple[float, float]] = dict.fromkeys(function.parameters, (-1, -1))
        self._visit(function.body, [])

    def _visit(self, block: ir.Block, loops: list[tuple[float, float]]) -> None:
        for statement in block:
            position, inner = self.positions[statement], loops
            if isinstance(statement, ir.Loop):
                last = max((self.positions[s] for s in ir.walk(statement.body)), default=position)
                inner = [*loops, (position, last + 0.5)]
            for var in ir.reads(statement):
                start, end = self.spans.get(var, (position, position))
                # Made before a loop and used in it, it is needed until that loop is over.
                ends = [close for opening, close in inner if start < opening]
                self.spans[var] = (start, max(end, position, *ends))
            for var in ir.defines(statement):
                self.spans.setdefault(var, (position, position))
            for child in ir.blocks(statement):
                self._visit(child, inner)


def _private(facts: Facts, forced: set[ir.Expr]) -> set[ir.Expr]:
    """Arrays made here that are the only way to their memory that outlives a write."""
    holders = collections.Counter(
        site for leaf in facts.resident for site in getattr(facts.kinds[leaf], "sites", ())
    )
    private: set[ir.Expr] = set()
    for statement, action in _actions(facts):
        var = getattr(statement, "target", None)
        if isinstance(statement, ir.Assign) and var in facts.resident and var not in forced:
            kind = facts.kinds[var]
            assert isinstance(kind, Numeric)
            is_own = action.how in _FRESH and kind.sites == {statement} and holders[statement] == 1
            if is_own and kind.fields <= kinds.INEXACT and statement not in facts.shared:
                private.add(var)
    return private


def _only_viewed(
    facts: Facts, forced: set[ir.Expr], sources: dict[ir.Expr, list[ir.Expr]]
) -> set[ir.Expr]:
    """Written arrays that are only renamed and sliced, which their tangents can be as well."""
    simple: set[ir.Expr] = set()
    for statement, action in _actions(facts):
        is_slice = action.is_view and action.how in (How.READ, How.COPY)
        is_new = action.how in _FRESH and not action.aliases
        is_single = isinstance(statement, ir.Assign) and isinstance(statement.target, ir.Var)
        if isinstance(statement, ir.Move) or (is_single and (is_slice or is_new)):
            simple.update(ir.defines(statement))

    def suits(leaf: ir.Expr) -> bool:
        kind = facts.kinds[leaf]
        assert isinstance(kind, Numeric)
        is_own = not kinds.is_outside(kind.sites) and facts.shared.isdisjoint(kind.sites)
        is_dense = kind.is_array and kind.fields <= kinds.INEXACT
        are_sources_kept = facts.resident.issuperset(sources.get(leaf, ()))
        return leaf in simple and leaf not in forced and is_own and is_dense and are_sources_kept

    # One array that needs memory takes with it all that may share its data.
    found, unsuited = set(facts.resident), {leaf for leaf in facts.resident if not suits(leaf)}
    while unsuited:
        found -= unsuited
        sites = frozenset().union(*(kinds.sites_in(facts.kinds[leaf]) for leaf in unsuited))
        unsuited = {leaf for leaf in found if sites & kinds.sites_in(facts.kinds[leaf])}
    return found


def _summary(facts: Facts, seeds: tuple[int | None, ...]) -> Summary:
    parameters = list(enumerate(facts.function.parameters))
    is_foreseen = facts.stores and not facts.runs_unknown_code
    leaves_behind = [Outside(None)] if facts.changes_outside and not is_foreseen else []

    def outward(sites: Sites) -> Sites:
        return frozenset([*(s if isinstance(s, Outside) else None for s in sites), *leaves_behind])

    stores = (one._replace(item=kinds.relocated(one.item, outward)) for one in facts.stores)
    return Summary(
        stores=None if facts.runs_unknown_code else frozenset(stores),
        result=kinds.relocated(facts.actions[facts.function.body[-1]].result, outward),
        is_opaque=facts.changes_outside,
        writes=frozenset((s, a) for s, a in facts.activated.items() if isinstance(s, Outside)),
        resident=frozenset(i for i, var in parameters if var in facts.resident),
        returns=tuple(
            i
            for i, var in parameters
            if is_local(facts, var) and kinds.activity_of(facts.arguments[i]) is Activity.ACTIVE
        ),
        seeds=seeds,
    )
