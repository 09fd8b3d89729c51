"""Find a jump in a callback that moves with the parameters. No derivative of it shows that."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, field_of, is_inexact
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.solvers.callbacks import Callback
from s2sad_rules.solvers.solves import Site
from s2sad_rules.table.errors import Place, current_place, warn_of_gradient
from s2sad_rules.table.forms import Function, bookkeeping

Point = Sequence[Any]
_MOST_SUSPECTS = 16
_HALVINGS = 30
_REMAINDERS = (operator.mod, operator.imod, math.fmod, np.mod, np.fmod)


@bookkeeping
def check_for_jumps(
    site: Site, callback: Callback, places: Array, points: Sequence[Point], values: Sequence[Any]
) -> None:
    """The points lie at `places`, which are in order. An adaptive solver crowds them at a jump."""
    if len(points) < 3:
        return
    with np.errstate(all="ignore"):
        table = np.reshape(values, (len(points), -1))
        for interval, entry in _suspects(places, table):
            left, right = [(*points[i], places[i]) for i in (interval, interval + 1)]
            sides = _around_jump(callback, left, right, entry)
            if sides and (place := _moving_decision(callback, *sides, site.place)):
                warn_of_gradient(
                    f"the function given to {site.name} jumps near {sides[0][-1]:.4g}, and "
                    "the derivative leaves out how a differentiated value moves that jump",
                    "End one solve at the jump, by its limit or an event, and start another there.",
                    place,
                )
                return


def _suspects(places: Array, table: Array) -> list[tuple[int, int]]:
    """The intervals in which an entry is much steeper than on both sides, the worst first."""
    changes = np.abs(np.diff(table, axis=0))
    slopes = changes / np.abs(np.diff(places))[:, None]
    flat = np.zeros((1, table.shape[1]))
    padded = np.concatenate([flat, slopes, flat])
    is_steep = slopes > 3 * np.maximum(padded[:-2], padded[2:])
    shares = np.where(is_steep, changes / np.max(np.abs(table), axis=0), 0)
    largest = shares.max(axis=1)
    worst = np.argsort(-largest)[:_MOST_SUSPECTS]
    return [(i, int(np.argmax(shares[i]))) for i in worst[largest[worst] > 1e-6]]


def _around_jump(
    callback: Callback, left: Point, right: Point, entry: int
) -> tuple[Point, Point] | None:
    """Two points that nearly touch and still differ as much; None for a mere steep slope.

    Here each point is followed by its place.
    """
    low, high = np.ravel(callback(*left[:-1]))[entry], np.ravel(callback(*right[:-1]))[entry]
    first_change = abs(high - low)
    for _ in range(_HALVINGS):
        middle = [(a + b) / 2 for a, b in zip(left, right, strict=True)]
        value = np.ravel(callback(*middle[:-1]))[entry]
        if abs(value - low) > abs(high - value):
            right, high = middle, value
        else:
            left, low = middle, value
        if not abs(high - low) > 0.4 * first_change:
            return None
    return left, right


class _DecisionLog(Memory):
    """Notes what each step gives that turns differentiated values into a choice."""

    is_watched = True

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.decisions: list[tuple[Any, Place | None]] = []

    def call(self, callee: Function, /, *args: Any, **kwargs: Any) -> Any:
        result = super().call(callee, *args, **kwargs)
        is_flat = field_of(result) and not (is_inexact(result) and self.is_tracked(result))
        owner = getattr(callee, "__self__", None)
        if is_flat and self.holds_tracked([owner, *args]):
            self.decisions.append((np.copy(result), current_place()))
        elif any(callee is wrap for wrap in _REMAINDERS) and self.holds_tracked(args):
            self.decisions.append((np.floor_divide(*args[:2]), current_place()))
        return result


def _moving_decision(
    callback: Callback, left: Point, right: Point, fallback: Place | None
) -> Place | None:
    """The first line that decides otherwise on the two sides, by a differentiated value."""
    logs = [callback.memory_after(_DecisionLog, point[:-1]).decisions for point in (left, right)]
    for (first, place), (second, other_place) in zip(*logs, strict=False):
        if place != other_place:  # a fixed jump has led elsewhere
            return None
        if not np.array_equal(first, second):
            return place or fallback
    return None
