"""The derivative at repeated eigenvalues, as the limit of the derivatives around them.

The call is differentiated again at four points on each of two random lines through its arguments,
and the results are interpolated. If the function is smooth, both lines give the same, to about ten
digits. Otherwise it is refused. A tie that holds at all these points is one that the arguments
cannot break, and the part that the rules leave out is then not needed.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from s2sad_rules.arrays.cotangents import zeros_like
from s2sad_rules.arrays.namespaces import Array, is_array, is_complex, is_inexact, namespace
from s2sad_rules.arrays.residence import beside, to_host
from s2sad_rules.arrays.ties import REMEDY, REPEATED, Ties
from s2sad_rules.runtime.boundary.calls import Call
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.unseen.reach import is_library, walk
from s2sad_rules.runtime.unseen.snapshot import Snapshot
from s2sad_rules.runtime.unseen.state import OUTLETS, WRITING_NAMES, State, names_in
from s2sad_rules.table.errors import Refusal, origins
from s2sad_rules.table.forms import bookkeeping
from s2sad_rules.table.interpreter import without_printing, without_warnings

Outcome = tuple[Any, Any]  # a value and its derivative
Run = Callable[[Call], Outcome]
Direction = list[Array]  # an entry for each float or float array in the chosen arguments

_MULTIPLES = (1, -1, 2, -2)
_AT_ZERO = (2 / 3, 2 / 3, -1 / 6, -1 / 6)
_SLOPE_AT_ZERO = (2 / 3, -2 / 3, -1 / 12, 1 / 12)
_JUMP_AT_ZERO = (1, -1, -1 / 2, 1 / 2)


class Line(NamedTuple):
    """What was found at the points on one line, a row for each."""

    values: Array
    derivatives: Array
    is_tied: bool


def limit(
    ties: Ties, call: Call, run: Run, found: Outcome, tangents: Direction | None = None
) -> Any:
    """The derivative of `call`, for which `run` has `found` one that lacks a part.

    Without `tangents`, the value is a number and the derivative its gradient.
    """
    again = _Repetition(ties, call, run)
    direction = _direction_to_take(again, found, tangents)
    if direction is None:
        return found[1]
    # These are made once more, where a derivative around this one can see them.
    nearby = [_floats(again.at(direction, multiple)[1]) for multiple in _MULTIPLES]
    parts = [sum([_AT_ZERO[k] * nearby[k][i] for k in range(4)]) for i in range(len(nearby[0]))]
    return _with_floats(found[1], parts)


class _Repetition:
    """Makes the call at other arguments, and leaves no trace of it."""

    @bookkeeping
    def __init__(self, ties: Ties, call: Call, run: Run) -> None:
        self.ties, self.call, self._run = ties, call, run
        roots = [call.callee, call.args, call.kwargs]
        self._state = State(*roots)
        self._arrays = Snapshot(self._state.objects)
        # A derivative function holds the whole module of the function that it differentiates.
        modules = [x for x in self._state.objects if type(x) is dict and "__builtins__" in x]
        if any(map(_may_write, walk(*roots, avoiding=modules))):
            raise self.refusal("the function, which would have to run again, may write to a file")

    def at(self, direction: Direction, multiple: float) -> Outcome:
        chosen = self.call.chosen()
        points = _floats(chosen)
        moved = [points[i] + multiple * direction[i] for i in range(len(points))]
        try:
            with Ties(), _in_silence():
                return self._run(_with_chosen(self.call, _with_floats(chosen, moved)))
        finally:
            self._state.restore()
            self._arrays.restore()

    @bookkeeping
    def refusal(self, reason: str) -> Refusal:
        return Refusal(f"{REPEATED}, and {reason}", REMEDY, self.ties.place)


def _may_write(value: Any) -> bool:
    if type(value) is not FunctionType:
        return issubclass(type(value), OUTLETS)
    is_users = not is_library(value.__globals__) and value.__code__.co_filename not in origins
    return is_users and not WRITING_NAMES.isdisjoint(names_in(value.__code__))


@contextlib.contextmanager
def _in_silence() -> Iterator[None]:
    with without_printing(), without_warnings(), np.errstate(all="ignore"):
        yield


@bookkeeping
def _with_chosen(call: Call, chosen: Sequence[Any]) -> Call:
    moved = dataclasses.replace(call, args=list(call.args), kwargs=dict(call.kwargs), memory=None)
    for slot, value in zip(call.slots, chosen, strict=True):
        holder: Any = moved.kwargs if isinstance(slot, str) else moved.args
        holder[slot] = value
    return moved


@bookkeeping
def _floats(tree: Any) -> list[Array]:
    return trees.floats(tree, deep=True)


def _with_floats(tree: Any, floats: list[Array]) -> Any:
    waiting = floats[::-1]

    def replaced(leaf: Any) -> Any:
        if not is_inexact(leaf):
            return leaf
        new = waiting.pop()
        return namespace(leaf).asarray(new, leaf.dtype) if is_array(leaf) else type(leaf)(new)

    return trees.mapped(replaced, tree, deep=True)


def _flat(tree: Any) -> Array:
    return np.concatenate([np.zeros(0), *(to_host(x).ravel() for x in _floats(tree))])


@bookkeeping
def _direction_to_take(
    again: _Repetition, found: Outcome, tangents: Direction | None
) -> Direction | None:
    """A step to the nearest of the points; None if the derivative is right as it was found."""
    points, random = _floats(again.call.chosen()), np.random.default_rng(0)
    precision = max(
        float(np.finfo(getattr(x, "dtype", float)).eps) for x in [*points, *_floats(found)]
    )
    repeated = again.at([zeros_like(point) for point in points], 0)
    if not np.allclose(_flat(repeated), _flat(found), precision**0.5, 0, equal_nan=True):
        raise again.refusal("the function, which has to run again, then gives another result")
    for step in precision ** np.array([0.15, 0.27, 0.39]):
        directions = [[_random_step(random, x, step) for x in points] for _ in range(2)]
        with contextlib.suppress(Exception, Refusal):  # a long step may leave the function's domain
            lines = [_line(again, direction) for direction in directions]
            # The value of our own forward-mode code is a slope, which lacks a part here too.
            value = _flat(found[0]) if again.call.is_users else _AT_ZERO @ lines[0].values
            if (estimate := _common_limit(lines, value, precision)) is None:
                continue
            if not any(line.is_tied for line in lines) or _is_slope(
                again, estimate, lines[0], directions[0], tangents, step, precision
            ):
                is_complete = _agree(estimate, _flat(found[1]), estimate, precision**0.65)
                return None if is_complete else directions[0]
    raise again.refusal("the function is not smooth there")


def _random_step(random: np.random.Generator, point: Array, step: float) -> Array:
    sizes = np.maximum(np.abs(to_host(point)), 1)
    parts = random.uniform(-step, step, (2, *sizes.shape)) * sizes
    return beside(point, parts[0] + 1j * parts[1] if is_complex(point) else parts[0])


def _line(again: _Repetition, direction: Direction) -> Line:
    with Ties() as ties:
        values, derivatives = zip(*[again.at(direction, m) for m in _MULTIPLES], strict=True)
    return Line(
        np.array([*map(_flat, values)]), np.array([*map(_flat, derivatives)]), ties.were_met
    )


def _agree(first: Array, second: Array, sizes: Array, tolerance: float) -> bool:
    return bool(np.all(np.abs(first - second) <= tolerance * np.max(np.abs(sizes), initial=0)))


def _common_limit(lines: list[Line], value: Array, precision: float) -> Array | None:
    """None if the value or the derivative jumps, or if the lines disagree."""
    tolerance = precision**0.42
    for line in lines:
        is_continuous = _agree(_AT_ZERO @ line.values, value, line.values, tolerance)
        jump = _JUMP_AT_ZERO @ line.derivatives
        if not (is_continuous and _agree(jump, 0, line.derivatives, precision**0.25)):
            return None
    first, second = [_AT_ZERO @ line.derivatives for line in lines]
    return first if _agree(first, second, lines[0].derivatives, tolerance) else None


def _is_slope(
    again: _Repetition,
    derivative: Array,
    line: Line,
    direction: Direction,
    tangents: Direction | None,
    step: float,
    precision: float,
) -> bool:
    """At a tie that stays, the function may still depend on the basis that LAPACK happens to pick.

    Its values then change at another rate than the derivative says.
    """
    if tangents is None:
        terms = np.real(np.conj(line.derivatives) * _flat(direction))
        rise, sizes = np.real(np.vdot(derivative, _flat(direction))), np.sum(np.abs(terms), axis=1)
    else:
        relative = np.abs(_flat(tangents)) / np.maximum(np.abs(_flat(again.call.chosen())), 1)
        factor = step / (np.max(relative, initial=0) or 1.0)
        rise, sizes = factor * derivative, factor * line.derivatives
        line = _line(again, [factor * tangent for tangent in tangents])
    rounding = precision**0.5 * line.values
    return _agree(_SLOPE_AT_ZERO @ line.values, rise, np.append(sizes, rounding), precision**0.35)
