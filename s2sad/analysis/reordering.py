"""Resolve the library calls that search or rearrange a list or a dict, and compute nothing."""

from __future__ import annotations

import bisect
import heapq
import operator
from typing import Any

from s2sad import ir
from s2sad.analysis import containers, kinds, observers
from s2sad.analysis.actions import SEARCHES, Action, How
from s2sad.analysis.heap import entry
from s2sad.analysis.kinds import INT, NONE, Box, Kind, Numeric
from s2sad.analysis.numerics import Args
from s2sad.analysis.resolver import Resolver

# For each, how many items it is given, whether it adds them, and what it returns; None is an item.
_OF_LISTS: dict[Any, tuple[int, bool, Kind | None]] = {
    heapq.heapify: (0, False, NONE),
    heapq.heappop: (0, False, None),
    heapq.heappush: (1, True, NONE),
    heapq.heappushpop: (1, True, None),
    heapq.heapreplace: (1, True, None),
    bisect.insort_left: (1, True, NONE),
    bisect.insort_right: (1, True, NONE),
    list.sort: (0, False, NONE),
}
_SEARCHES = (bisect.bisect_left, bisect.bisect_right)


def of_function(r: Resolver, function: Any, args: Args) -> Action | None:
    if not args or not isinstance(box := r.kind(args[0]), Box) or r.facts.may_meet_device:
        return None
    if function is operator.delitem and len(args) == 2:
        return _delete(r, box, *args)
    given = [r.stored_kind(arg) for arg in args[1:]]
    if box.cls is not list or not all(map(_compares_plainly, [entry(box), *given])):
        return None
    if function in _SEARCHES and len(given) == 1:
        return Action(How.PLAIN, INT, name=SEARCHES)
    count, adds, result = _OF_LISTS.get(function, (None, False, None))
    if len(given) != count:
        return None
    added = given[0] if adds else kinds.NOTHING
    how, result = (How.PLAIN, result) if result else (How.LOAD, kinds.join(entry(box), added))
    return containers.changed(r, args[0], Action(how, result, escapes=r.keep(*args[1:])), added)


def _compares_plainly(kind: Kind) -> bool:
    """Do its comparisons run no code?"""
    if isinstance(kind, kinds.Either):
        return all(map(_compares_plainly, kind.options))
    if isinstance(kind, kinds.Tuple | Box) and kind.cls is tuple:
        return all(map(_compares_plainly, kinds.children(kind)))
    return kind is kinds.NOTHING or isinstance(kind, Numeric) or kinds.is_text(kind) or kind == NONE


def _delete(r: Resolver, box: Box, owner: ir.Expr, index: ir.Expr) -> Action | None:
    if box.cls not in (list, dict) or not kinds.is_plain(r.kind(index)):
        return None
    if observers.may_match_varying_key(r, index, owner):
        return None
    return containers.changed(r, owner, Action(How.PLAIN, NONE))
