"""The quick way through a gradient call that is just like the one before it.

It serves plain NumPy arguments of code that needs no memory. On small arrays the general way's
checks cost more than the arithmetic.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.analysis.signatures import nothing_is_active
from s2sad.driver.entry import Entry
from s2sad.driver.versions import Version
from s2sad_rules.arrays.ties import ReverseTies
from s2sad_rules.runtime.boundary import calls, results, reverse
from s2sad_rules.runtime.boundary.calls import Call
from s2sad_rules.runtime.memory.watching import is_watching
from s2sad_rules.table import registry
from s2sad_rules.table.forms import bookkeeping

_SCALARS = (float, int, bool, np.float64, np.float32)
_ONES = {float: np.float64(1), np.float64: np.float64(1), np.float32: np.float32(1)}


class Shortcut:
    @bookkeeping
    def __init__(self, entry: Entry, version: Version, call: Call) -> None:
        assert call.emitted
        function = entry.function
        self._function, self._code, self._guards = function, function.__code__, version.guards
        self._emitted, self._entry = call.emitted[0], entry
        self._outline, self._rule_count = _outline(call.args), registry.rule_count()
        self._slots = call.emitted[1].returns

    @bookkeeping
    def fits(self, args: tuple[Any, ...]) -> bool:
        return (
            _outline(args) == self._outline
            and self._function.__code__ is self._code
            and self._guards.hold(self._function, nothing_is_active)
            and registry.rule_count() == self._rule_count
            and not is_watching()
        )

    def value_and_gradients(self, args: tuple[Any, ...]) -> tuple[Any, Any]:
        try:
            with ReverseTies() as ties:
                value, pullback = self._emitted(*args)
                one = _ONES.get(type(value)) or results.one_like(results.checked_loss(value, False))
                found = _quietly(pullback, one)
            if len(found) > 1 or not results.is_ready(found[0], args[self._slots[0]]):
                own, pairs = results.Gradients([]), zip(self._slots, found, strict=True)
                found = tuple([own.like(args[i], d) for i, d in pairs])
            if ties.were_met:
                found = reverse.at_ties(ties, self._entry.prepare(args, {}), (value, found))
        except BaseException as error:
            calls.explain_error(error, self._entry.place)
            raise
        return value, found


@bookkeeping
def shortcut_for(
    entry: Entry, args: tuple[Any, ...], call: Call, version: Version | None
) -> Shortcut | None:
    if not (version and call.callee is entry.callee and is_direct(call)):
        return None
    are_plain = all(type(arg) is np.ndarray or type(arg) in _SCALARS for arg in args)
    is_as_given = are_plain and _outline(args) == _outline(call.args)
    return (
        Shortcut(entry, version, call)
        if is_as_given and not version.convention.comparisons
        else None
    )


@bookkeeping
def is_direct(call: Call) -> bool:
    """Has its emitted code one result and no memory, and a derivative for each chosen argument?"""
    if not call.emitted or (convention := call.emitted[1]).takes_memory:
        return False
    return list(convention.returns) == call.slots and convention.seeds == (None,)


@bookkeeping
def _outline(args: Any) -> list[Any]:
    return [(arg.dtype, arg.ndim) if type(arg) is np.ndarray else type(arg) for arg in args]


def _quietly(pullback: Any, cotangent: Any) -> Any:
    with np.errstate(all="ignore"):
        return pullback(cotangent)
