"""What containers hold and which arrays vary, as far as one function's own statements show."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

from s2sad.analysis import kinds
from s2sad.analysis.actions import Facts
from s2sad.analysis.kinds import (
    ANY_KEY,
    KEYS,
    NOTHING,
    UNKNOWN,
    Activity,
    Box,
    Kind,
    Numeric,
    Outside,
    Site,
    Sites,
)

_ANYTHING = ((ANY_KEY, UNKNOWN), (KEYS, UNKNOWN))


class Heap:
    """Stores and writes count everywhere in the function; an opaque step only from there on."""

    def __init__(self, facts: Facts, has_stale_globals: bool) -> None:
        self.facts = facts
        self.has_stale_globals = has_stale_globals  # a caller may have changed what they hold
        self.is_volatile = False
        self.has_grown = False
        self._stored: dict[Site, dict[Hashable, Kind]] = {}

    def now(self, kind: Kind) -> Kind:
        """A value's kind at this point, given all that may have happened to it."""
        if isinstance(kind, Numeric):
            return self._refreshed(kind)
        return kinds.mapped(kind, self._refreshed)

    def _refreshed(self, kind: Kind) -> Kind:
        if not isinstance(kind, Numeric | Box) or not kind.sites:
            return kind
        is_stale = self.has_stale_globals and Outside(None) in kind.sites
        if isinstance(kind, Numeric):
            if "i" in kind.fields and not self.facts.doubted.isdisjoint(kind.sites):
                return replace(kind, fields=kind.fields | {"f"}, activity=Activity.UNCERTAIN)
            level = self._activity(kind.sites, is_stale) if kind.may_vary else kind.activity
            return replace(kind, activity=level) if level > kind.activity else kind
        if self.is_volatile or is_stale:
            return replace(kind, entries=_ANYTHING)
        entries = dict(kind.entries)
        for site in kind.sites:
            for key, item in self._stored.get(_shelf(site), {}).items():
                entries[key] = kinds.join(entries.get(key, NOTHING), item)
        return replace(kind, entries=tuple(entries.items()))

    def _activity(self, sites: Sites, is_stale: bool) -> Activity:
        activated = self.facts.activated
        level = max(activated.get(site, Activity.CONSTANT) for site in sites)
        is_outside = kinds.is_outside(sites)
        is_exposed = self.is_volatile and (is_outside or not self.facts.shared.isdisjoint(sites))
        if is_stale or is_exposed or (is_outside and self.activates_outside):
            return max(level, Activity.UNCERTAIN)
        return level

    @property
    def activates_outside(self) -> bool:
        return any(isinstance(s, Outside) and level for s, level in self.facts.activated.items())

    def store(self, box: Box, key: Hashable, item: Kind) -> None:
        self.share(item)
        if kinds.is_outside(box.sites) and not self.facts.changes_outside:
            self.facts.changes_outside = self.has_grown = True
        for site in box.sites:
            shelf = self._stored.setdefault(_shelf(site), {})
            joined = kinds.mapped(kinds.join(shelf.get(key, NOTHING), item), lambda kind: kind)
            self.has_grown |= joined != shelf.get(key, NOTHING)
            shelf[key] = joined

    def share(self, kind: Kind) -> None:
        sites = kinds.sites_in(kind)
        self.has_grown |= not sites <= self.facts.shared
        self.facts.shared |= sites

    def write(self, sites: Sites, activity: Activity) -> None:
        for site in sites:
            if activity > self.facts.activated.get(site, -1):
                self.facts.activated[site], self.has_grown = activity, True

    def doubt(self, sites: Sites) -> None:
        """Samples miss that `uint64 - int64` and `np.sum([])` are floats, so ask at run time."""
        self.has_grown |= not sites <= self.facts.doubted
        self.facts.doubted |= sites

    def disturb(self) -> None:
        self.is_volatile = self.facts.changes_outside = True


def _shelf(site: Site) -> Site:
    return Outside(None) if isinstance(site, Outside) else site


def entry(box: Box, key: Hashable = ANY_KEY) -> Kind:
    """What a container holds under a key, or under any."""
    if key == KEYS:
        return dict(box.entries).get(KEYS, NOTHING)
    found = (item for k, item in box.entries if k != KEYS and (ANY_KEY in (k, key) or k == key))
    return kinds.join_all(found)
