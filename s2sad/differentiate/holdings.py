"""Which variables hold something that varies, and which hold something that is changed later."""

from __future__ import annotations

from typing import NamedTuple

from s2sad import ir
from s2sad.analysis import containers, instances, kinds
from s2sad.analysis.actions import Facts
from s2sad.analysis.kinds import Activity, Box, Kind, Numeric, Outside, Sites


class NeedsMemory(Exception):
    """Only the run time can tell where some tangent is."""


class Use(NamedTuple):
    """What a caller does with a function's arguments and result."""

    changed_parameters: frozenset[int] = frozenset()  # at any time, by the callee too
    changes_result: bool = False
    unpacks: int = 0  # into so many variables


class Holdings:
    def __init__(self, facts: Facts, use: Use) -> None:
        self.facts = facts
        actions = [facts.actions[statement] for statement in ir.walk(facts.function.body)]
        self._kinds = {leaf: kind for action in actions for leaf, kind in action.seen.items()}
        self._kinds.update(zip(facts.function.parameters, facts.arguments, strict=True))
        returned = kinds.sites_in(actions[-1].result) if use.changes_result else frozenset()
        self._may_vary_later = {site for site in returned if not isinstance(site, Outside)}
        self._changed = {*facts.activated, *self._may_vary_later}
        self._changed.update(map(Outside, use.changed_parameters))
        for action in actions:
            if action.slot and action.stored is not None:
                self._changed.update(getattr(action.seen[action.slot[0]], "sites", ()))
        self._varying = {leaf for leaf, kind in self._kinds.items() if self._varies(kind)}
        is_vague = any(map(is_unknown, facts.arguments))
        if is_vague or not all(isinstance(leaf, ir.Var) for leaf in self._varying):
            raise NeedsMemory

    def _varies(self, kind: Kind) -> bool:
        parts = list(kinds.parts(kind))
        levels = {part.activity for part in parts if isinstance(part, Numeric)}
        is_kept = any(
            getattr(part, "may_vary", True) and not self._may_vary_later.isdisjoint(sites)
            for part in parts
            if (sites := getattr(part, "sites", None))
        )
        varies = is_kept or Activity.ACTIVE in levels
        if Activity.UNCERTAIN in levels or (varies and not all(map(_is_data, parts))):
            raise NeedsMemory
        return varies

    def kind(self, leaf: ir.Expr) -> Kind:
        """With all that is ever stored in it. That of a variable that nothing reads is NOTHING."""
        return self._kinds.get(leaf, kinds.NOTHING)

    def varies(self, expr: ir.Expr | None) -> bool:
        return not self._varying.isdisjoint(ir.leaves(expr))

    def is_changed(self, sites: Sites) -> bool:
        return not self._changed.isdisjoint(sites)

    def is_buffer(self, leaf: ir.Expr) -> bool:
        """Is it an array whose tangent is written to, and so must share data just as it does?"""
        kind = self.kind(leaf)
        return leaf in self._varying and isinstance(kind, Numeric) and self.is_changed(kind.sites)

    def zero(self, value: ir.Expr, kind: Kind, is_new: bool = False) -> ir.Expr:
        """The tangent of a constant. Unless it `is_new`, other variables may hold it too."""
        if isinstance(kind, Numeric):
            return ir.call("rules.zeros_like", value) if kind.may_be_array else ir.Literal(0.0)
        if isinstance(kind, kinds.Tuple):
            items = [self.zero(ir.item(value, i), item) for i, item in enumerate(kind.items)]
            return ir.Op("tuple", tuple(items))
        if isinstance(kind, Box) and kind.cls in (list, tuple):
            item = containers.items_of(kind)
            are_scalars = kinds.is_scalar(item)
            if are_scalars and (is_new or not self.is_changed(kind.sites)):
                zeros = ir.Op(kind.cls.__name__, (ir.Literal(0.0),))
                return ir.operator("mul", zeros, ir.call("len", value))
        if kind is kinds.NOTHING:
            return ir.Literal(None)
        if not all(isinstance(k, kinds.Known) or kinds.is_text(k) for k in kinds.options(kind)):
            raise NeedsMemory
        return value


def is_unknown(kind: Kind) -> bool:
    return any(part is kinds.UNKNOWN or isinstance(part, kinds.Made) for part in kinds.parts(kind))


def _is_data(kind: Kind) -> bool:
    if isinstance(kind, Box):
        return kind.cls in containers.CLASSES or instances.is_instance(kind)
    return kind is not kinds.UNKNOWN and not isinstance(kind, kinds.Made)
