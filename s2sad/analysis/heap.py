"""What containers hold and which arrays vary, as far as one function's own statements show."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

from s2sad.analysis import kinds
from s2sad.analysis.actions import Facts, Stored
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
from s2sad.frontend.builder import NeedsRecording

_ANYTHING = ((ANY_KEY, UNKNOWN), (KEYS, UNKNOWN))
_MOST_PARTS = 20_000  # of one kind
Shelf = dict[Hashable, Kind]  # what is stored under each key
Family = tuple[type, Hashable]  # a class and layout: outside containers that may be one object


@dataclass(frozen=True)
class Changes:
    """What callers may have done to the things that a function reaches through its globals."""

    everything: bool = False
    arrays: bool = False  # some have had differentiated values written into them
    containers: frozenset[Family] = frozenset()


NO_CHANGES = Changes()


class Heap:
    """Stores and writes count everywhere in the function; an opaque step only from there on.

    It `is_volatile` after such a step, and `has_grown` if a pass has learnt something new.
    """

    def __init__(self, facts: Facts, earlier: Changes) -> None:
        self.facts, self.earlier = facts, earlier
        self.is_volatile = False
        self.has_grown = False
        self._own: dict[Site, Shelf] = {}
        self._outside: dict[Family, Shelf] = {}
        self._stored: set[Stored] = set()
        self._known: dict[tuple[int, bool], tuple[Kind, Kind]] = {}
        self._parts = 0
        # The entry point runs on private copies of its chosen arguments.
        chosen = (i for i, kind in enumerate(facts.arguments) if kinds.activity_of(kind) > 1)
        self._private = set(map(Outside, chosen)) if facts.is_entry else set()

    @property
    def changes(self) -> Changes:
        """Those that a callee must expect at this point."""
        if self.is_volatile or self.earlier.everything:
            return Changes(everything=True)
        arrays = self.earlier.arrays or self.activates_outside
        return Changes(False, arrays, self.earlier.containers.union(self._outside))

    def now(self, kind: Kind) -> Kind:
        """A value's kind at this point, given all that may have happened to it."""
        if isinstance(kind, Numeric):
            return self._number(kind)
        if not isinstance(kind, kinds.COMPOUND):
            return kind
        key = (id(kind), self.is_volatile)
        if key not in self._known:
            self._parts = 0
            self._known[key] = (kind, self._refreshed(kind, ()))
        return self._known[key][1]

    def _refreshed(self, kind: Kind, around: tuple[Any, ...]) -> Kind:
        if not isinstance(kind, kinds.COMPOUND):
            return self._number(kind) if isinstance(kind, Numeric) else kind
        self._parts += 1
        if self._parts > _MOST_PARTS:
            raise NeedsRecording("its objects refer to each other in too many ways")
        if len(around) > kinds.MAX_DEPTH:
            return UNKNOWN
        identity = None
        if isinstance(kind, Box) and kind.sites:
            if kind.cls not in (list, dict):
                identity = (kind.cls, kind.sites, kind.layout)
            if self._is_exposed(kind) or (identity and identity in around):
                return replace(kind, entries=_ANYTHING)
            entries = {} if kind.is_shelved else dict(kind.entries)
            for shelf in self._shelves(kind):
                for key, item in shelf.items():
                    entries[key] = kinds.join(entries.get(key, NOTHING), item)
            kind = replace(kind, entries=tuple(entries.items()))
        inside = (*around, identity)
        return kinds.with_children(kind, [self._refreshed(k, inside) for k in kinds.children(kind)])

    def _is_exposed(self, box: Box) -> bool:
        """May code that was not analysed here have changed it?"""
        if self.is_volatile:
            return not box.is_shelved or not self.facts.shared.isdisjoint(box.sites)
        if Outside(None) not in box.sites:
            return False
        return self.earlier.everything or any(_meets(box, f) for f in self.earlier.containers)

    def _shelves(self, box: Box) -> list[Shelf]:
        own = [self._own[site] for site in box.sites if site in self._own]
        if not kinds.is_outside(box.sites):
            return own
        return own + [shelf for family, shelf in self._outside.items() if _meets(box, family)]

    def _number(self, kind: Numeric) -> Numeric:
        if "i" in kind.fields and not self.facts.doubted.isdisjoint(kind.sites):
            return replace(kind, fields=kind.fields | {"f"}, activity=Activity.UNCERTAIN)
        if not kind.sites or kind.activity is Activity.ACTIVE or not kind.may_vary:
            return kind
        level = self._activity(kind.sites)
        return replace(kind, activity=level) if level > kind.activity else kind

    def _activity(self, sites: Sites) -> Activity:
        activated, earlier = self.facts.activated, self.earlier
        level = max(activated.get(site, Activity.CONSTANT) for site in sites)
        is_outside = kinds.is_outside(sites)
        is_exposed = self.is_volatile and (is_outside or not self.facts.shared.isdisjoint(sites))
        is_stale = (earlier.everything or earlier.arrays) and Outside(None) in sites
        if is_stale or is_exposed or (is_outside and self.activates_outside):
            return max(level, Activity.UNCERTAIN)
        return level

    @property
    def activates_outside(self) -> bool:
        written = (site for site, level in self.facts.activated.items() if level)
        return any(isinstance(site, Outside) and site not in self._private for site in written)

    def store(self, box: Box, key: Hashable, item: Kind) -> None:
        self.share(item)
        item = kinds.bare(item)
        for site in box.sites:
            if isinstance(site, Outside):
                self.facts.changes_outside = True
                self._stored.add(Stored(Box(box.cls, (), frozenset([site]), box.layout), key, item))
                shelf = self._outside.setdefault((box.cls, box.layout), {})
            else:
                shelf = self._own.setdefault(site, {})
            joined = kinds.join(shelf.get(key, NOTHING), item)
            if key not in shelf or joined != shelf[key]:
                shelf[key] = joined
                self._grow()

    def stored_outside(self) -> set[Stored]:
        """As the items are at the end."""
        found: dict[tuple[Box, Hashable], Kind] = {}
        for box, key, item in self._stored:
            found[box, key] = kinds.join(found.get((box, key), NOTHING), self.now(item))
        return {Stored(*place, item) for place, item in found.items()}

    def store_in_any(self, holder: Kind, stored: Stored) -> None:
        """In each container that the holder is or holds, if it may be the one."""
        for box in list(kinds.parts(holder)):
            if isinstance(box, Box) and _meets(box, (stored.box.cls, stored.box.layout)):
                self.store(box, stored.key, stored.item)

    def share(self, kind: Kind) -> None:
        sites = kinds.sites_in(kind)
        if not sites <= self.facts.shared:
            self.facts.shared |= sites
            self._grow()

    def write(self, sites: Sites, activity: Activity) -> None:
        for site in sites:
            if activity > self.facts.activated.get(site, -1):
                self.facts.activated[site] = activity
                self._grow()

    def doubt(self, sites: Sites) -> None:
        """Samples miss that `uint64 - int64` and `np.sum([])` are floats, so ask at run time."""
        if not sites <= self.facts.doubted:
            self.facts.doubted |= sites
            self._grow()

    def disturb(self) -> None:
        self.is_volatile = self.facts.changes_outside = self.facts.runs_unknown_code = True

    def _grow(self) -> None:
        self.has_grown = True
        self._known.clear()


def _meets(box: Box, family: Family) -> bool:
    cls, layout = family
    return box.cls is cls and (layout is None or box.layout is None or box.layout == layout)


def entry(box: Box, key: Hashable = ANY_KEY) -> Kind:
    """What a container holds under a key, or under any."""
    if key == KEYS:
        return dict(box.entries).get(KEYS, NOTHING)
    found = (item for k, item in box.entries if k != KEYS and (ANY_KEY in (k, key) or k == key))
    return kinds.join_all(found)


def keys_of(kind: Kind) -> tuple[str, ...] | None:
    """A dict's keys in order, if it is sure to have just those."""
    if not (isinstance(kind, Box) and kind.cls is dict and isinstance(kind.layout, tuple)):
        return None
    return kind.layout if all(k == KEYS or k in kind.layout for k, _ in kind.entries) else None
