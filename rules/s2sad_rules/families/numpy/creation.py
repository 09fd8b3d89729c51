"""Arrays built from a few numbers: constant fills and evenly spaced ranges."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.cotangents import unbroadcast
from s2sad_rules.arrays.namespaces import Array, Pair, is_complex, namespace, shape_of
from s2sad_rules.arrays.shaping import as_array, ramp, reshaped
from s2sad_rules.table.forms import composite, pullback


def _total_for(fill_value: Array, d_out: Array) -> Array:
    """A fill value may have more axes than the result, if the leading ones have length one."""
    extra = len(shape_of(fill_value)) - len(shape_of(d_out))
    if extra > 0:
        d_out = namespace(d_out, fill_value).reshape(
            as_array(d_out, fill_value), (1,) * extra + shape_of(d_out)
        )
    return reshaped(unbroadcast(d_out, fill_value), fill_value)


@pullback("numpy.full", wrt="fill_value", linear=True)
def full_pullback(
    d_out: Array,
    shape: Any,
    fill_value: Array,
    dtype: Any = None,
    order: Any = "C",
    *,
    device: Any = None,
) -> Array:
    return _total_for(fill_value, d_out)


@pullback("numpy.full_like", wrt="fill_value", linear=True, ignores=("a",))
def full_like_pullback(
    d_out: Array,
    a: Array,
    fill_value: Array,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Array:
    return _total_for(fill_value, d_out)


@pullback("numpy.arange", wrt=("start", "stop", "step"), linear=True)
def arange_pullback(
    d_out: Array,
    start: Array,
    stop: Array = None,
    step: Array = None,
    dtype: Any = None,
    *,
    device: Any = None,
) -> tuple[Array, Array, Array]:
    """Entry `i` is `start + i * step`. The end, which a lone argument is, only sets the count."""
    xp = namespace(d_out)
    d_start = 0.0 if stop is None else xp.sum(d_out)
    return d_start, 0.0, xp.sum(d_out * ramp(d_out, d_out.shape[0]))


@pullback("numpy.linspace", wrt=("start", "stop"), linear=True)
def linspace_pullback(
    d_out: Array,
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: Any = None,
    axis: int = 0,
    device: Any = None,
) -> Pair:
    xp = namespace(d_out)
    d_points = xp.moveaxis(d_out, axis, -1)
    progress = ramp(d_out, num) / max(num - 1 if endpoint else num, 1)
    d_start = xp.sum(d_points * (1 - progress), axis=-1)
    d_stop = xp.sum(d_points * progress, axis=-1)
    return unbroadcast(d_start, start), unbroadcast(d_stop, stop)


@composite("numpy.linspace")
def linspace_with_step(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    xp = namespace(start, stop)
    points = xp.linspace(start, stop, num, endpoint, dtype=dtype, axis=axis)
    if not retstep:
        return points
    gaps = num - 1 if endpoint else num
    return points, xp.subtract(stop, start) / gaps if gaps > 0 else xp.nan


@composite("numpy.logspace")
def logspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    base: Array = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    xp = namespace(start, stop, base)
    if xp.ndim(base):
        start, stop, base = xp.broadcast_arrays(start, stop, base)
    points = xp.moveaxis(xp.power(base, xp.linspace(start, stop, num, endpoint)), 0, axis)
    return points if dtype is None else points.astype(dtype)


@composite("numpy.geomspace")
def geomspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    xp = namespace(start, stop)
    start, stop = xp.asarray(start), xp.asarray(stop)
    if xp.any(start == 0) or xp.any(stop == 0):
        raise ValueError("Geometric sequence cannot include zero")
    precision = xp.result_type(start, stop, float(num)) if dtype is None else dtype
    working = xp.result_type(start, stop, float(num), precision)
    start, stop = xp.broadcast_arrays(start.astype(working), stop.astype(working))
    direction = start / xp.abs(start) if is_complex(start) else xp.sign(start)
    exponents = xp.linspace(xp.log10(start / direction), xp.log10(stop / direction), num, endpoint)
    points = direction * xp.power(10.0, exponents)
    if num > 0:  # the ends are exact
        points[0] = start
    if num > 1 and endpoint:
        points[-1] = stop
    return xp.moveaxis(points, 0, axis).astype(precision)
