"""Slopes of special functions in a parameter, such as an order, for which no closed form exists.

These functions are analytic in the parameter. So a difference of eighth order, at a fiftieth of
the scale on which they vary, has about eleven right digits. That scale is known or searched for.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from s2sad_rules.arrays.cotangents import conj, times
from s2sad_rules.arrays.namespaces import Array, is_complex, namespace
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Function, bookkeeping

_WEIGHTS = (4 / 5, -1 / 5, 4 / 105, -1 / 280)


def slope_in_parameter(function: Function, parameter: Array, rate: Array) -> Array:
    """`rate` bounds how fast `function(parameter)` changes, relative to its size."""
    step = _step(rate)
    total: Array = 0.0
    for k in range(len(_WEIGHTS), 0, -1):
        rise = function(parameter + k * step) - function(parameter - k * step)
        total = total + _WEIGHTS[k - 1] * rise
    return total / step


@bookkeeping
def _step(rate: Array) -> Array:
    """A power of two, so that adding it rounds as little as possible."""
    xp = namespace(rate)
    return 2.0 ** xp.floor(xp.log2(0.025 / xp.where(xp.isfinite(rate), rate, 1e8)))


def doubles(*values: Array) -> list[Array]:
    """Differences need double precision, whatever the operands have."""
    xp = namespace(values)
    return [xp.asarray(value) * xp.ones((), dtype=xp.float64) for value in values]


def cotangent_by_differences(
    cotangent: Array, function: Function, operands: Sequence[Array], position: int, what: str
) -> Array:
    """That of one operand of a broadcasting function, before it is unbroadcast.

    Each entry gets a step of its own. A complex operand is also moved along the imaginary axis,
    since a scaled function is not analytic.
    """
    if namespace(operands) is not np:
        raise Refusal(f"{what} is differenced, which needs the host", "Move its operands there.")
    shape = np.broadcast_shapes(*[np.shape(operand) for operand in operands])
    flat = [np.ravel(np.broadcast_to(operand, shape)) for operand in operands]
    flat[position] = flat[position] * np.ones((), np.float64)
    total: Array = 0.0
    for direction in (1.0, 1j) if is_complex(flat[position]) else (1.0,):
        step, centre, is_settled = _searched_steps(function, flat, position, direction)
        if np.any((np.ravel(np.broadcast_to(cotangent, shape)) != 0) & ~is_settled):
            cause = f"{what} has no closed derivative, and is too rough here for differences"
            raise Refusal(cause, "Supply the derivative with `register_vjp`.")
        values = _at_nodes(function, flat, position, direction * step, centre)
        slope = np.reshape(_difference(values, centre) / step, shape)
        total = total + direction * np.real(times(cotangent, conj(slope)))
    return total


_NODES = np.arange(9)[:, None]
# For the slope at the first, the middle and the last of nine evenly spaced nodes.
_FORWARD = np.array([-761 / 280, 8, -14, 56 / 3, -35 / 2, 56 / 5, -14 / 3, 8 / 7, -1 / 8])
_STENCILS = np.array([_FORWARD, [-w for w in _WEIGHTS[::-1]] + [0, *_WEIGHTS], -_FORWARD[::-1]])
_EXACT, _GOOD, _USABLE = 1e-11, 1e-9, 1e-6  # relative errors
_MOST_ROUNDS = 20


def _at_nodes(
    function: Function, operands: Sequence[Array], position: int, step: Array, centre: Array
) -> Array:
    moved = operands[position] + (_NODES - centre) * step
    return function(*operands[:position], moved, *operands[position + 1 :])


def _difference(values: Array, centre: Array) -> Array:
    """The weights sum to zero only to rounding, so a large common part is taken out first."""
    return np.sum(_STENCILS[centre // 4].T * (values - values[4]), axis=0)


@bookkeeping
def _searched_steps(
    function: Function, operands: Sequence[Array], position: int, direction: complex
) -> tuple[Array, Array, Array]:
    """Each entry's step, which node is at the entry itself, and whether those can be trusted.

    Near the end of a domain, or a kink, the nodes all go to one side.
    """
    with np.errstate(all="ignore"):
        error = np.where(np.isfinite(function(*operands)), np.inf, 0.0)
        step, centre = np.ones(len(error)), np.full(len(error), 4)
        for node in (4, 0, 8):
            (rough,) = np.nonzero(error > _GOOD)
            if len(rough):
                chosen = [operand[rough] for operand in operands]
                its_step, its_error = _best_steps(function, chosen, position, direction, node)
                is_better = its_error < error[rough]
                better = rough[is_better]
                step[better], error[better] = its_step[is_better], its_error[is_better]
                centre[better] = node
    return step, centre, error <= _USABLE


def _best_steps(
    function: Function, operands: Sequence[Array], position: int, direction: complex, centre: int
) -> tuple[Array, Array]:
    """Shorten the steps until the error stops falling. Seventh differences estimate it."""
    magnitude = np.abs(operands[position])
    span = np.maximum(magnitude, 1.0)
    step = _power_of_two(span / 16)
    best, least, size = step.copy(), np.full(len(step), np.inf), np.zeros(len(step))
    rows = np.arange(len(step))
    for round_number in range(_MOST_ROUNDS):
        chosen = [operand[rows] for operand in operands]
        values = _at_nodes(function, chosen, position, direction * step[rows], centre)
        if round_number == 0:  # at a zero, the values beside it say what counts as small
            beside = np.max(np.abs(np.nan_to_num(values, posinf=0, neginf=0)), axis=0)
            size = np.where(values[centre] == 0, beside, np.abs(values[centre]))
        rise = np.abs(_difference(values, np.full(len(rows), centre)))
        doubt = np.sum(np.abs(np.diff(values, 7, axis=0)), axis=0) / (140 if centre == 4 else 4)
        doubt = doubt + np.finfo(float).eps * np.abs(values[centre])
        error = doubt / np.where(doubt == 0, 1, rise + 1e-3 * size[rows] * step[rows] / span[rows])
        is_better = error < least[rows]
        best[rows[is_better]], least[rows[is_better]] = step[rows[is_better]], error[is_better]
        step = step / 4
        if round_number == 5:  # a small operand may be as close to a singularity at zero
            step = np.where(magnitude > 0, np.minimum(step, _power_of_two(magnitude / 16)), step)
        goes_on = (least[rows] > _EXACT) & (is_better | (least[rows] > _USABLE))
        rows = rows[goes_on & (step[rows] > 1e-12 * magnitude[rows])]
        if not len(rows):
            break
    return best, least


def _power_of_two(bound: Array) -> Array:
    return 2.0 ** np.floor(np.log2(bound))
