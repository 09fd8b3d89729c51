"""`scipy.integrate`: quadrature on given samples."""

from __future__ import annotations

import numpy as np
import scipy

from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.arrays.shaping import as_array, padded
from s2sad_rules.families.numpy.differences import sample_steps, trapezoid, trapezoid_areas
from s2sad_rules.table.forms import composite

_WIDENS = np.lib.NumpyVersion(scipy.__version__) < "1.18.0"

composite("scipy.integrate.trapezoid")(trapezoid)


@composite("scipy.integrate.cumulative_trapezoid")
def cumulative_trapezoid(
    y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1, initial: int | None = None
) -> Array:
    if initial is not None and initial != 0:
        raise ValueError("`initial` must be `None` or `0`.")
    y = as_array(y, x)
    totals = namespace(y).cumsum(trapezoid_areas(y, x, dx, axis), axis=axis)
    return totals if initial is None else padded(totals, axis, 1, 0)


@composite("scipy.integrate.simpson")
def simpson(y: Array, x: Array = None, *, dx: Array = 1.0, axis: int = -1) -> Array:
    """Each parabola covers two intervals. One more, through the last three samples, covers an
    interval that is left over. A parabola's area is the trapezoids' less a term in its bend.
    """
    y = as_array(y, x)
    xp = namespace(y)
    count = y.shape[axis]
    total = trapezoid(y, x, dx, axis)
    if count < 3:
        return total
    if _WIDENS and (x is not None or count % 2 == 0):  # there SciPy works in double precision
        total = total + np.float64(0)
    rises = xp.diff(y, axis=axis)
    steps = xp.moveaxis(xp.ones_like(xp.real(rises)) * sample_steps(y, x, dx, axis), axis, -1)
    chords = xp.moveaxis(rises, axis, -1) / steps
    bends = xp.diff(chords) / (steps[..., :-1] + steps[..., 1:])
    cubes = steps**3 / 6
    total = total - xp.sum((bends * (cubes[..., :-1] + cubes[..., 1:]))[..., ::2], axis=-1)
    if count % 2 == 0:
        total = total - xp.sum(bends[..., -1:] * cubes[..., -1:], axis=-1)
    return total
