"""`numpy.lib.stride_tricks`: views in which one entry appears many times."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.indexing import add_at
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.arrays.residence import filled
from s2sad_rules.arrays.shaping import as_array, axes_from_zero, between, size_of, with_length
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping, pullback


def _overlap_added(d_windows: Array, axis: int) -> Array:
    """Fold the last axis, which runs within a window, into `axis`, which counts the windows."""
    count, width = d_windows.shape[axis], d_windows.shape[-1]
    if count < width:  # the two play the same part, so loop over the shorter
        return _overlap_added(d_windows.swapaxes(axis, -1), axis)
    total = filled(d_windows, with_length(d_windows.shape[:-1], axis, count + width - 1), 0)
    for offset in range(width):
        total[between(axis, offset, offset + count)] += d_windows[..., offset]
    return total


@pullback("numpy.lib.stride_tricks.sliding_window_view", wrt="x", linear=True, view="always")
def sliding_window_view_pullback(
    d_out: Array,
    x: Array,
    window_shape: Any,
    axis: Any = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Array:
    axes = axes_from_zero(range(x.ndim) if axis is None else axis, x.ndim)
    for windowed in axes[::-1]:
        d_out = _overlap_added(d_out, windowed)
    return d_out


@bookkeeping
def _strided_positions(x: Array, shape: Any, strides: Any) -> Array:
    """For each entry of the view, its row-major position in `x`."""
    shape = x.shape if shape is None else shape
    steps = [stride / x.itemsize for stride in (x.strides if strides is None else strides)]
    reaches = [step * (length - 1) for step, length in zip(steps, shape, strict=True)]
    is_inside = min(reaches, default=0) >= 0 and sum(reaches) < x.size
    if not (x.flags.c_contiguous and is_inside and all(step.is_integer() for step in steps)):
        cause = "`as_strided` is followed only within the entries of a C-contiguous array"
        raise Refusal(cause, "Use `sliding_window_view`, or `np.ascontiguousarray` first.")
    xp = namespace(x)
    positions = xp.zeros((), dtype=int)
    for step, length in zip(steps, shape, strict=True):
        positions = positions[..., None] + int(step) * xp.arange(length)
    return positions


@pullback("numpy.lib.stride_tricks.as_strided", wrt="x", linear=True, view="always")
def as_strided_pullback(
    d_out: Array,
    x: Array,
    shape: Any = None,
    strides: Any = None,
    subok: bool = False,
    writeable: bool = True,
) -> Array:
    total = filled(x, (size_of(x),), 0)
    add_at(total, _strided_positions(x, shape, strides), as_array(d_out, x))
    return total.reshape(x.shape)
