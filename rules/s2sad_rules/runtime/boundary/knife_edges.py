"""Warn where a comparison has left an argument without its derivative.

Compared numbers are matched to the arguments by value, which follows them through any copy.
"""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from s2sad_rules.arrays.namespaces import is_inexact
from s2sad_rules.runtime.boundary import results
from s2sad_rules.runtime.boundary.calls import Call
from s2sad_rules.runtime.memory.comparisons import Suspect, numbers_in
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.table.errors import warn_of_gradient
from s2sad_rules.table.forms import bookkeeping

_TIE = (
    "{name} is exactly {value}, and the branch that this picks may hide its slope",
    "Start it slightly off that value, or use one formula for both branches.",
)
_THRESHOLD = (
    "{name} decides a comparison, but gets no derivative from it",
    "For a root, use `implicit_root` or SciPy's `brentq`. For a switch, use a smooth step. "
    "If it is not meant to vary, leave it out of the differentiated arguments.",
)


class _Leaf(NamedTuple):
    path: results.Path  # from the list of chosen arguments
    shape: tuple[int, ...]
    values: np.ndarray
    is_zero: np.ndarray  # its gradient or its tangent


@bookkeeping
def note_arguments(call: Call) -> None:
    """For a call without memory, which would do this as for any callee."""
    if call.emitted and call.emitted[1].comparisons:
        function, convention = call.emitted
        call.comparisons.note_call(convention.comparisons, function, call.args)


@bookkeeping
def may_be_hit(call: Call) -> bool:
    """Then only a way to run the call that ends in one of the checks below will do."""
    note_arguments(call)
    return bool(call.comparisons.suspects)


@bookkeeping
def check_gradients(call: Call, gradients: Sequence[Any]) -> None:
    if not (call.comparisons.suspects and call.is_users):
        return
    leaves = _leaves(call, gradients)
    for suspect in call.comparisons.suspects:
        found = _matches(suspect, leaves)
        if (
            suspect.is_tie
            or suspect.is_left_out
            or all(leaf.is_zero[where].all() for leaf, where in found)
        ):
            lost = [(leaf, where & (leaf.is_zero | suspect.is_left_out)) for leaf, where in found]
            if _warn(call, suspect, lost):
                return


@bookkeeping
def check_tangents(call: Call, directions: Sequence[Any], tangent: Any) -> None:
    """A tangent does not show whose derivative is missing, so it is enough that a suspect moves."""
    if not (call.comparisons.suspects and call.is_users):
        return
    leaves, is_flat = _leaves(call, directions), not numbers_in(tangent).any()
    for suspect in call.comparisons.suspects:
        # Without memory, the compiler has seen every use of a threshold.
        if suspect.is_tie or suspect.is_left_out or is_flat or call.memory is None:
            moving = [(leaf, where & ~leaf.is_zero) for leaf, where in _matches(suspect, leaves)]
            if _warn(call, suspect, moving):
                return


def _leaves(call: Call, derivatives: Sequence[Any]) -> list[_Leaf]:
    found = []
    for position, (argument, whole) in enumerate(zip(call.chosen(), derivatives, strict=True)):
        try:
            pairs = results.paired(argument, whole, "gradient", True)
        except TypeError:  # the call has changed its nesting
            continue
        for path, value, derivative in pairs:
            values, slopes = numbers_in(value), numbers_in(derivative)
            if is_inexact(value) and values.size == slopes.size:
                found.append(_Leaf((position, *path), np.shape(value), values, slopes == 0))
    return found


def _matches(suspect: Suspect, leaves: list[_Leaf]) -> list[tuple[_Leaf, np.ndarray]]:
    """The entries that were compared. A threshold that is none of them may stem from any."""
    compared = numbers_in([v for v in reachable(suspect.value) if is_inexact(v)])
    found = [(leaf, np.isin(leaf.values, compared)) for leaf in leaves]
    if suspect.is_tie or any(where.any() for _, where in found):
        return found
    return [(leaf, ~where) for leaf, where in found]


def _warn(call: Call, suspect: Suspect, entries: list[tuple[_Leaf, np.ndarray]]) -> bool:
    for leaf, where in entries:
        if where.any():
            first = int(np.argmax(where))
            index = [] if where.all() else list(map(int, np.unravel_index(first, leaf.shape)))
            name = results.named(_name_of(call, leaf.path[0]), leaf.path[1:]) + f"{index or ''}"
            cause, remedy = suspect.wording or (_TIE if suspect.is_tie else _THRESHOLD)
            text = cause.format(name=f"`{name}`", value=leaf.values[first])
            warn_of_gradient(text, remedy, suspect.place)
            return True
    return False


def _name_of(call: Call, chosen: int) -> str:
    slot = call.slots[chosen]
    if isinstance(slot, str):
        return slot
    try:
        parameters = inspect.signature(call.callee).parameters.values()
    except (TypeError, ValueError):
        return f"argument {slot}"
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return names[slot] if slot < len(names) else f"argument {slot}"
