"""Differences between neighbouring samples, and the trapezoid rule."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.namespaces import Array, field_of, is_inexact, namespace, shape_of
from s2sad_rules.arrays.shaping import (
    as_array,
    axes_from_zero,
    between,
    flattened,
    padded,
    with_length,
)
from s2sad_rules.table.forms import composite, pullback


@pullback("numpy.diff", wrt="a", linear=True, view="maybe")
def diff_pullback(d_out: Array, a: Array, n: int = 1, axis: int = -1) -> Array:
    """With `n=0` the result is `a` itself."""
    for _ in range(min(n, a.shape[axis]) if n else 0):
        d_out = padded(d_out, axis, 1, 0) - padded(d_out, axis, 0, 1)
    return d_out


def _as_border(value: Array, a: Array, axis: int) -> Array:
    value = as_array(value, a)
    return value if value.ndim else namespace(a).broadcast_to(value, with_length(a.shape, axis, 1))


@composite("numpy.diff")
def diff_with_borders(
    a: Array, n: int = 1, axis: int = -1, prepend: Array = None, append: Array = None
) -> Array:
    if n == 0:
        return a
    a = as_array(a)
    xp = namespace(a)
    parts = [a]
    if prepend is not None:
        parts = [_as_border(prepend, a, axis), a]
    if append is not None:
        parts.append(_as_border(append, a, axis))
    return xp.diff(xp.concat(parts, axis=axis), n=n, axis=axis)


@composite("numpy.ediff1d")
def ediff1d(ary: Array, to_end: Array = None, to_begin: Array = None) -> Array:
    samples = flattened(ary)
    parts = [samples[1:] - samples[:-1]]
    if to_begin is not None:
        parts = [flattened(to_begin, samples), parts[0]]
    if to_end is not None:
        parts.append(flattened(to_end, samples))
    return namespace(samples).concatenate(parts, dtype=samples.dtype)


@pullback("numpy.unwrap", wrt="p", linear=True)
def unwrap_pullback(
    d_out: Array, p: Array, discont: Any = None, axis: int = -1, *, period: Any = None
) -> Array:
    """It adds whole periods, and their number is flat between jumps."""
    return d_out


def _even_slopes(f: Array, step: Array, edge_order: int) -> list[Array]:
    """The start, the middle and the end of the derivative along the last axis."""
    middle = (f[..., 2:] - f[..., :-2]) / (2.0 * step)
    if edge_order == 1:
        return [(f[..., 1:2] - f[..., :1]) / step, middle, (f[..., -1:] - f[..., -2:-1]) / step]
    start = (-1.5 * f[..., :1] + 2.0 * f[..., 1:2] - 0.5 * f[..., 2:3]) / step
    end = (0.5 * f[..., -3:-2] - 2.0 * f[..., -2:-1] + 1.5 * f[..., -1:]) / step
    return [start, middle, end]


def _uneven_slopes(f: Array, coordinates: Array, edge_order: int) -> list[Array]:
    """The slopes of the parabola through each three neighbours."""
    if coordinates.ndim != 1 or coordinates.shape[0] != f.shape[-1]:
        raise ValueError("distances must be scalars, or match the length of their dimension")
    xp = namespace(f)
    if field_of(coordinates) == "b":  # to NumPy, the step between unequal truth values is 1
        steps = xp.diff(coordinates).astype(float)
    else:
        steps = xp.diff(coordinates if is_inexact(coordinates) else coordinates.astype(float))
    chords = xp.diff(f) / steps
    bends = xp.diff(chords) / (steps[:-1] + steps[1:])
    start, middle, end = chords[..., :1], chords[..., :-1] + bends * steps[:-1], chords[..., -1:]
    if edge_order == 1:
        return [start, middle, end]
    return [start - bends[..., :1] * steps[:1], middle, end + bends[..., -1:] * steps[-1:]]


def _slopes(f: Array, spacing: Array, axis: int, edge_order: int) -> Array:
    if edge_order > 2 or f.shape[axis] <= edge_order:
        raise ValueError("a gradient needs an edge_order of at most 2, and more samples than that")
    xp = namespace(f)
    samples = xp.moveaxis(f, axis, -1)
    if isinstance(spacing, list | tuple | range) or shape_of(spacing):
        parts = _uneven_slopes(samples, as_array(spacing, f), edge_order)
    else:
        parts = _even_slopes(samples, spacing, edge_order)
    return xp.concatenate([xp.moveaxis(part, -1, axis) for part in parts], axis=axis, dtype=f.dtype)


@composite("numpy.gradient")
def gradient(f: Array, *varargs: Array, axis: Any = None, edge_order: int = 1) -> Any:
    f = as_array(f)
    if not is_inexact(f):
        f = f.astype(float)
    axes = axes_from_zero(range(f.ndim) if axis is None else axis, f.ndim)
    spacings = list(varargs) if varargs else [1.0]
    if len(spacings) == 1 and namespace(f).ndim(spacings[0]) == 0:
        spacings = spacings * len(axes)
    if len(spacings) != len(axes):
        raise TypeError("invalid number of arguments")
    slopes = [_slopes(f, spacings[i], axes[i], edge_order) for i in range(len(axes))]
    count = f.ndim if axis is None else len(axes)  # the first is known before the code runs
    return slopes[0] if count == 1 else tuple(slopes)


def sample_steps(y: Array, x: Array, dx: Array, axis: int) -> Array:
    """The distances between the samples of `y`, shaped to broadcast against it."""
    if x is None:
        return dx
    x = as_array(x, y)
    xp = namespace(x)
    if x.ndim > 1:
        return xp.diff(x, axis=axis)
    return xp.reshape(xp.diff(x), with_length((1,) * y.ndim, axis, x.shape[0] - 1))


def trapezoid_areas(y: Array, x: Array, dx: Array, axis: int) -> Array:
    sides = y[between(axis, 1, None)] + y[between(axis, None, -1)]
    return sample_steps(y, x, dx, axis) * sides / 2.0


@composite("numpy.trapezoid")
def trapezoid(y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1) -> Array:
    y = as_array(y, x)
    return namespace(y).sum(trapezoid_areas(y, x, dx, axis), axis=axis)
