"""Slopes of special functions in a parameter, such as an order, for which no closed form exists.

These functions are analytic in the parameter, and a scale on which they vary is known. So a
central difference of eighth order, at a fiftieth of that scale, has about eleven right digits.
"""

from __future__ import annotations

from s2sad_rules.arrays.namespaces import Array, namespace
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
