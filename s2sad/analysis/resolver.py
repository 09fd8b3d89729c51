"""The state that resolving one statement works on, and the actions that many kinds of it share."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import TYPE_CHECKING

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.heap import Changes, Heap
from s2sad.analysis.kinds import NOTHING, UNKNOWN, Activity, Kind, Numeric, Site, Sites
from s2sad.analysis.signatures import literal_kind

if TYPE_CHECKING:
    from s2sad.analysis.session import Session


class Resolver:
    def __init__(self, session: Session, facts: Facts, earlier: Changes) -> None:
        self.session = session
        self.facts = facts
        self.heap = Heap(facts, earlier)
        self.site: Site = None  # the statement at hand
        self.loop: ir.Loop | None = None  # the innermost one around it
        self.makers: dict[ir.Expr | None, ir.Assign] = {}  # of the variables passed so far
        self._literals: dict[ir.Literal, Kind] = {}

    @property
    def here(self) -> Sites:
        return frozenset([self.site])

    def kind(self, expr: ir.Expr) -> Kind:
        """An operand's kind at this point. A list display counts as a tuple of class list."""
        if type(expr) is ir.Var:  # analysis asks nothing more often, and `match` is slower
            return self.heap.now(self.facts.kinds.get(expr, NOTHING))
        if type(expr) is ir.Literal:
            if (kind := self._literals.get(expr)) is None:
                kind = self._literals[expr] = literal_kind(expr.value)
            return kind
        if type(expr) is ir.Global:
            if (kind := self.facts.kinds.get(expr)) is None:
                kind = self.facts.kinds[expr] = self.session.global_kind(
                    self.facts.scope, expr.path
                )
            return self.heap.now(kind)
        match expr:
            case ir.Helper():
                is_absent = expr in (ir.UNBOUND, ir.HALF_DONE)
                return NOTHING if is_absent else kinds.Known(self.session.helper(expr))
            case ir.Op("slice", parts):
                is_simple = all(kinds.is_frozen(self.kind(part)) for part in parts)
                return kinds.Inert(slice) if is_simple else UNKNOWN
            case ir.Op("tuple" | "list" as display, parts) if not ir.has_star(parts):
                return kinds.Tuple(
                    tuple(map(self.kind, parts)), tuple if display == "tuple" else list
                )
        return UNKNOWN

    def stored_kind(self, expr: ir.Expr) -> Kind:
        """Like `kind`, for a value that is kept, so that a list display is a mutable list."""

        def change(kind: Kind) -> Kind:
            if isinstance(kind, kinds.Tuple) and kind.cls is list:
                return kinds.sequence(list, kinds.join_all(kind.items), self.here)
            return kind

        return kinds.mapped(self.kind(expr), change) if isinstance(expr, ir.Op) else self.kind(expr)

    def trusted(self, kind: Kind) -> Kind:
        """The kind of data in a module, class or cell, which any unseen code could rebind."""
        is_lost = self.heap.changes.everything and not isinstance(kind, kinds.Known)
        return UNKNOWN if is_lost else self.heap.now(kind)

    @functools.cached_property
    def users(self) -> dict[ir.Var, list[ir.Statement]]:
        return ir.users(self.facts.function.body)

    def activity(self, *exprs: ir.Expr) -> Activity:
        levels = (kinds.activity_of(self.kind(expr)) for expr in exprs)
        return max(levels, default=Activity.CONSTANT)

    def sites(self, *exprs: ir.Expr) -> Sites:
        return frozenset().union(*(kinds.sites_in(self.kind(expr)) for expr in exprs))

    def keep(self, *exprs: ir.Expr) -> list[ir.Expr]:
        """Note that references to these values are kept somewhere; gives the leaves that escape."""
        leaves = ir.all_leaves(exprs)
        for leaf in leaves:
            self.heap.share(self.kind(leaf))
        return leaves

    def opaque(self, *exprs: ir.Expr, note: str | None = None) -> Action:
        """A step that could do anything."""
        return Action(How.STEP, UNKNOWN, escapes=self.keep(*exprs), is_opaque=True, note=note)

    def step(self, result: Kind, *exprs: ir.Expr) -> Action:
        """A step that only computes from its operands."""
        return Action(How.STEP, result, escapes=ir.all_leaves(exprs))

    def written(self, action: Action, target: ir.Expr, *sources: ir.Expr) -> Action:
        """Note that an action writes what it computes from `sources` into the array `target`."""
        kind = self.kind(target)
        assert isinstance(kind, Numeric)
        if "i" in kind.fields and self.activity(*sources):
            self.heap.doubt(kind.sites)
        self.heap.write(kind.sites, self.activity(*sources) if kind.may_vary else Activity.CONSTANT)
        return replace(action, writes=kind.sites)
