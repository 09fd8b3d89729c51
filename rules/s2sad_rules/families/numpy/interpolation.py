"""`numpy.interp`. At a node the slope is that of the segment to the right, if there is one."""

from __future__ import annotations

import numpy as np

from s2sad_rules.arrays.cotangents import conj, times, zeros_like
from s2sad_rules.arrays.indexing import add_at
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.arrays.residence import filled
from s2sad_rules.arrays.shaping import flattened, padded, reshaped
from s2sad_rules.arrays.ties import unless
from s2sad_rules.table.forms import composite, pullback

# NumPy does not check, and its search then ends anywhere.
_UNSORTED = ("`numpy.interp` is given nodes that do not increase", "Sort them first.")


def _onto_nodes(count: int, segment: Array, to_start: Array, to_end: Array) -> Array:
    total = filled(to_start, (count,), 0)
    add_at(total, segment, to_start)
    add_at(total, segment + 1, to_end)
    return total


def _widened(table: Array) -> Array:
    """NumPy interpolates in double precision, also in a table of small integers."""
    return table.astype(np.promote_types(table.dtype, np.float64), copy=False)


def _at_one_point(
    d_out: float, x: Array, xp: Array, fp: Array
) -> tuple[Array, Array, Array, float, float]:
    """A loop looks up its forcing so in each pass, and the general way takes ten times as long."""
    start = int(xp.searchsorted(x, "right")) - 1
    width = xp[start + 1] - xp[start]
    progress = (x - xp[start]) / width
    d_x = times(d_out, (fp[start + 1].real - fp[start].real) / width)
    d_xp, d_fp = np.zeros(len(xp)), np.zeros(len(xp))
    d_xp[start], d_xp[start + 1] = times(d_x, progress - 1), times(d_x, -progress)
    d_fp[start], d_fp[start + 1] = times(d_out, 1 - progress), times(d_out, progress)
    return d_x, d_xp, d_fp, 0.0, 0.0


@pullback("numpy.interp", wrt=("x", "xp", "fp", "left", "right"))
def interp_pullback(
    d_out: Array, x: Array, xp: Array, fp: Array, left: Array = None, right: Array = None
) -> tuple[Array, Array, Array, Array, Array]:
    """NumPy calls the nodes `xp`, so here the namespace is `lib`."""
    lib = namespace(x, xp, fp)
    xp, fp = _widened(xp), _widened(fp)
    d_out = unless((xp[1:] < xp[:-1]).any(), d_out, *_UNSORTED)
    if lib is np and isinstance(d_out, float) and np.ndim(x) == 0 and xp[0] <= x < xp[-1]:
        return _at_one_point(d_out, x, xp, fp)
    count = xp.shape[0]
    points, d_points = flattened(x, xp), flattened(d_out, fp)
    is_below, is_above = points < xp[:1], points > xp[-1:]
    d_left = lib.sum(lib.where(is_below, d_points, 0.0))
    d_right = lib.sum(lib.where(is_above, d_points, 0.0))
    is_outside = is_below | is_above
    d_inside = lib.where(is_outside, 0.0, d_points)

    if count == 1:
        d_x, d_xp, d_fp = zeros_like(x), zeros_like(xp), lib.sum(d_inside, keepdims=True)
    else:
        segment = lib.clip(lib.searchsorted(xp, points, side="right") - 1, 0, count - 2)
        width = xp[segment + 1] - xp[segment]
        is_step = width == 0  # only at the last node, whose value then is the result
        width = lib.where(is_step, 1.0, width)
        progress = lib.where(is_outside | is_step, 1.0, (points - xp[segment]) / width)
        slope = lib.where(is_step, 0.0, (fp[segment + 1] - fp[segment]) / width)
        d_x = lib.real(times(d_inside, conj(slope)))
        d_xp = _onto_nodes(count, segment, times(d_x, progress - 1), times(d_x, -progress))
        d_fp = _onto_nodes(count, segment, times(d_inside, 1 - progress), times(d_inside, progress))
        d_x = reshaped(d_x, x)

    if left is None:
        d_fp = d_fp + padded(flattened(d_left), 0, 0, count - 1)
    if right is None:
        d_fp = d_fp + padded(flattened(d_right), 0, count - 1, 0)
    return d_x, d_xp, d_fp, d_left, d_right


@composite("numpy.interp")
def periodic_interp(
    x: Array, xp: Array, fp: Array, left: Array = None, right: Array = None, period: Array = None
) -> Array:
    lib = namespace(x, xp, fp)
    if period is None:
        return lib.interp(x, xp, fp, left, right)
    if period == 0:
        raise ValueError("period must be a non-zero value")
    period = abs(period)
    nodes = lib.asarray(xp, dtype=float) % period
    order = lib.argsort(nodes)
    nodes, values = nodes[order], lib.asarray(fp)[order]
    nodes = lib.concatenate([nodes[-1:] - period, nodes, nodes[:1] + period])
    values = lib.concatenate([values[-1:], values, values[:1]])
    return lib.interp(lib.asarray(x, dtype=float) % period, nodes, values)
