"""Note the comparisons of differentiated values that are followed at run time."""

from __future__ import annotations

import itertools
import math
import operator
import sys
from functools import partial
from types import FrameType
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import is_complex, shape_of
from s2sad_rules.runtime.memory.comparisons import Suspect, ties_between
from s2sad_rules.runtime.memory.memory import Args, Handler, Kwargs, Memory
from s2sad_rules.runtime.unseen.reach import is_installed
from s2sad_rules.table.errors import HOME, place_of, users_place
from s2sad_rules.table.forms import bookkeeping

ORDERS = "less less_equal greater greater_equal".split()  # noqa: SIM905
# Tests for equality, and whether each asks about all entries at once.
EQUALITIES = {
    **dict.fromkeys(["equal", "not_equal", "isclose"], False),
    **dict.fromkeys(["array_equal", "array_equiv", "allclose"], True),
}
# The same for tests against zero.
TRUTHS = {"any": True, **dict.fromkeys(["all", "nonzero", "flatnonzero", "count_nonzero"], False)}
TINY = 1e-6  # `abs(x) < 1e-12` is a test for zero too
_PASSES = 20  # that it takes to tell a bisection
_BISECTION = (
    "the package that is called here finds a root by bisection, which hides a slope in {name}",
    "Call `s2sad.register_differences` on its function, or find that root with `implicit_root`.",
)

_ORDERS = {operator.lt, operator.le, operator.gt, operator.ge, *(getattr(np, n) for n in ORDERS)}
_TIES: dict[Any, bool] = {
    **{getattr(np, name): is_whole for name, is_whole in (EQUALITIES | TRUTHS).items()},
    **dict.fromkeys([operator.eq, operator.ne, math.isclose, bool, np.real_if_close], False),
}
_NEVER_VARYING = frozenset(
    [int, bool, str, type(None), type, np.bool_, np.int64, type(np.dtype(float))]
)
_AGAINST_ZERO = {bool, np.real_if_close, *(getattr(np, name) for name in TRUTHS)}


def watched(callee: Any, handler: Handler) -> Handler:
    return partial(_compare, handler) if callee in _ORDERS or callee in _TIES else handler


def _compare(handler: Handler, memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    if not kwargs and _NEVER_VARYING.issuperset(map(type, args)):
        return callee(*args)
    result = handler(memory, callee, args, kwargs)
    note(memory, callee, args, result)
    return result


@bookkeeping
def note(memory: Memory, callee: Any, args: Args, result: Any) -> None:
    sides = [*args[:1], 0] if callee in _AGAINST_ZERO else args[:2]
    varying = [*filter(memory.is_tracked, sides)]
    if not varying or len(sides) < 2 or memory.comparisons.is_muted:
        return
    if callee in _ORDERS:
        _note_order(memory, sides, varying, result)
    if len(varying) == 2:  # equal values that both vary mostly stem from each other
        return
    subject, against = varying[0], sides[sides[0] is varying[0]]
    if callee in _ORDERS and not (
        isinstance(against, (float, np.floating)) and 0 < against <= TINY
    ):
        return
    if not _comparing_frame():
        return
    subject = subject.imag if callee is np.real_if_close and is_complex(subject) else subject
    tied = ties_between(subject, against if callee in _TIES else 0, _TIES.get(callee, False))
    if tied is not None and (place := users_place()):
        memory.comparisons.add(Suspect(place, tied, is_tie=True))


def _note_order(memory: Memory, sides: Args, varying: list[Any], result: Any) -> None:
    """A value that comes out on both sides is a threshold. One side alone is a flat region."""
    if not isinstance(result, (bool, np.bool_, np.ndarray)) or not (frame := _comparing_frame()):
        return
    subject = varying[0] if len(varying) == 1 and not shape_of(varying[0]) else None
    outcomes, site = memory.comparisons.outcomes, (frame.f_code, frame.f_lasti)
    if is_installed(frame.f_globals):
        _note_gap(memory, frame, sides)
    if isinstance(result, np.ndarray):
        is_mixed = subject is not None and result.any() and not result.all()
    else:
        before, outcome = outcomes.get(site, (subject, result))
        outcomes[site], is_mixed = (subject, bool(result)), outcome != result
        subject = subject if before == subject else None
    if not is_mixed:
        return
    noted = (site, None if subject is None else complex(subject))
    if noted not in outcomes and (place := users_place()):
        outcomes[noted] = (subject, True)
        memory.comparisons.add(Suspect(place, subject, is_tie=False))


def _note_gap(memory: Memory, frame: FrameType, sides: Args) -> None:
    """A package's bisection loses a slope even where the argument has another from elsewhere."""
    left, right = map(_first_entry, sides)
    gaps = memory.comparisons.gaps.setdefault((frame.f_code, frame.f_lasti), [])
    gaps.append(left - right)
    if len(gaps) < _PASSES:
        return
    is_found = _are_halved(gaps)
    del gaps[: _PASSES // 4]
    if is_found and (place := users_place()):
        memory.comparisons.add(Suspect(place, None, False, _BISECTION, is_left_out=True))


def _first_entry(side: Any) -> float:
    first = side.item(0) if type(side) is np.ndarray and side.size else side
    return float(first) if isinstance(first, (float, int)) else math.nan


def _are_halved(gaps: list[float]) -> bool:
    """Do they close in on zero from both sides, by about half at each pass?"""
    count = len(gaps) // 4
    early, late = max(map(abs, gaps[:count])), max(map(abs, gaps[-count:]))
    expected = early * 0.5 ** (len(gaps) - count)
    flips = sum((one > 0) != (other > 0) for one, other in itertools.pairwise(gaps))
    return expected / 16 < late < expected * 16 and flips >= count


def _comparing_frame() -> FrameType | None:
    """That of the emitted code which compares, unless it stems from a rule of ours."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith(HOME):
        frame = frame.f_back
    return frame if frame and place_of(frame, frame.f_lineno) else None
