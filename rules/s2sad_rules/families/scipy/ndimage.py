"""The compiled filters and resamplers behind `scipy.ndimage`, which fill an `output` array.

Their `mode` is one of the numbers below. They compute in double precision.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.arrays.shaping import with_length
from s2sad_rules.runtime.follow.stand_ins import stand_in
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

_KERNELS = "scipy.ndimage._nd_image"
_NEAREST, _WRAP, _REFLECT, _MIRROR, _CONSTANT, _GRID_WRAP, _GRID_CONSTANT = range(7)
_PAD_MODES = ("edge", "wrap", "symmetric", "reflect", "constant", "wrap", "constant")


def _extended(image: Array, size: tuple[int, ...], mode: int, cval: Array, origins: Any) -> Array:
    widths = [
        (n // 2 + shift, n - 1 - n // 2 - shift) for n, shift in zip(size, origins, strict=True)
    ]
    image = image.astype(np.float64)
    if _PAD_MODES[mode] == "constant":
        return np.pad(image, widths, constant_values=cval)
    return np.pad(image, widths, _PAD_MODES[mode])  # type: ignore[call-overload]


@bookkeeping
def _taps(size: tuple[int, ...], shape: tuple[int, ...]) -> list[tuple[slice, ...]]:
    """For each entry of a kernel, the part of the extended image that it meets."""
    return [
        tuple(slice(start, start + length) for start, length in zip(corner, shape, strict=True))
        for corner in np.ndindex(size)
    ]


@bookkeeping
def _on_axis(rank: int, axis: int, value: int, elsewhere: int) -> tuple[int, ...]:
    return with_length((elsewhere,) * rank, axis, value)


@stand_in(f"{_KERNELS}.correlate")
def correlate(
    image: Array, weights: Array, output: Array, mode: int, cval: Array, origins: Any
) -> None:
    extended, total = _extended(image, weights.shape, mode, cval, origins), 0.0
    for weight, tap in zip(weights.ravel(), _taps(weights.shape, image.shape), strict=True):
        total = total + weight * extended[tap]
    output[...] = total


@stand_in(f"{_KERNELS}.correlate1d")
def correlate1d(
    image: Array, weights: Array, axis: int, output: Array, mode: int, cval: Array, origin: int
) -> None:
    kernel = weights.reshape(_on_axis(image.ndim, axis, weights.size, 1))
    correlate(image, kernel, output, mode, cval, _on_axis(image.ndim, axis, origin, 0))


@stand_in(f"{_KERNELS}.uniform_filter1d")
def uniform_filter1d(image: Array, size: int, *options: Any) -> None:
    correlate1d(image, np.full(size, 1 / size), *options)


def _neighbours(image: Array, footprint: Array, mode: int, cval: Array, origins: Any) -> Array:
    extended = _extended(image, footprint.shape, mode, cval, origins)
    taps = itertools.compress(_taps(footprint.shape, image.shape), footprint.ravel())
    return np.stack([extended[tap] for tap in taps], axis=-1)


@stand_in(f"{_KERNELS}.min_or_max_filter")
def extreme_filter(
    image: Array, footprint: Array, structure: Array, output: Array, *options: Any
) -> None:
    mode, cval, origins, is_minimum = options
    values = _neighbours(image, footprint, mode, cval, origins)
    heights = 0.0 if structure is None else structure[footprint]
    output[...] = np.min(values - heights, -1) if is_minimum else np.max(values + heights, -1)


@stand_in(f"{_KERNELS}.min_or_max_filter1d")
def extreme_filter1d(image: Array, size: int, axis: int, output: Array, *options: Any) -> None:
    mode, cval, origin, is_minimum = options
    footprint = np.ones(_on_axis(image.ndim, axis, size, 1), bool)
    origins = _on_axis(image.ndim, axis, origin, 0)
    extreme_filter(image, footprint, None, output, mode, cval, origins, is_minimum)


@stand_in(f"{_KERNELS}.rank_filter")
def rank_filter(image: Array, rank: int, footprint: Array, output: Array, *options: Any) -> None:
    output[...] = np.sort(_neighbours(image, footprint, *options))[..., rank]


@stand_in("scipy.ndimage._rank_filter_1d.rank_filter")
def rank_filter1d(
    signal: Array, rank: int, size: int, output: Array, mode: int, cval: Array, origin: int
) -> None:
    rank_filter(signal, rank, np.ones(size, bool), output, mode, cval, [origin])


@stand_in(f"{_KERNELS}.spline_filter1d")
def spline_filter1d(image: Array, order: int, axis: int, output: Array, mode: int) -> None:
    """The filter is linear, so its response to each impulse is a row of its matrix."""
    responses = np.eye(image.shape[axis])
    scipy.ndimage._nd_image.spline_filter1d(responses, order, 1, responses, mode)
    output[...] = np.moveaxis(np.moveaxis(image, axis, -1) @ responses, -1, axis)


def _folded(x: Array, length: int, mode: int) -> Array:
    """The place within the samples that a place beyond them stands for."""
    last = length - 1
    if mode in (_CONSTANT, _GRID_CONSTANT, _NEAREST):
        return x
    if mode == _GRID_WRAP:
        return x % length
    if last == 0:
        return 0 * x
    if mode == _WRAP:
        return np.where(x < 0, last - -x % last, np.where(x > last, x % last, x))
    if mode == _MIRROR:
        turned = x % (2 * last)
        return np.where(turned > last, 2 * last - turned, turned)
    turned = (x + 0.5) % (2 * length)
    return np.where(turned > length, 2 * length - turned, turned) - 0.5


def _spline_weights(fraction: Array, order: int) -> list[Array]:
    """The B-splines on integer knots that are not zero at a point, from left to right."""
    weights = [np.ones_like(fraction)]
    for degree in range(1, order + 1):
        lower = [0.0, *weights, 0.0]
        weights = [
            ((fraction + degree - i) * lower[i] + (i + 1 - fraction) * lower[i + 1]) / degree
            for i in range(degree + 1)
        ]
    return weights


@bookkeeping
def _sample_index(index: Array, length: int, mode: int) -> Array:
    """The extended image has the fill value at `length`."""
    if mode == _GRID_CONSTANT:
        return np.where((index < 0) | (index >= length), length, index).astype(np.intp)
    folded = _folded(index, length, _MIRROR if mode in (_CONSTANT, _WRAP) else mode)
    return np.clip(np.rint(folded), 0, length - 1).astype(np.intp)


def _resampled(image: Array, places: list[Array], order: int, mode: int, cval: Array) -> Array:
    is_outside, stencils = False, []
    for place, length in zip(places, image.shape, strict=True):
        x = _folded(place, length, mode) + (0.0 if order % 2 else 0.5)
        is_outside = is_outside | (place < 0) | (place > length - 1)
        cell = np.floor(x)
        indices = [_sample_index(cell + i - order // 2, length, mode) for i in range(order + 1)]
        stencils.append(list(zip(indices, _spline_weights(x - cell, order), strict=True)))
    extended, total = np.pad(image.astype(np.float64), (0, 1), constant_values=cval), 0.0
    for corner in itertools.product(*stencils):
        weight = math.prod([part[1] for part in corner])
        total = total + weight * extended[tuple([part[0] for part in corner])]
    return np.where(is_outside, cval, total) if mode == _CONSTANT else total


@stand_in(f"{_KERNELS}.geometric_transform")
def geometric_transform(
    image: Array, mapping: Any, coordinates: Array, matrix: Array, offset: Array, *options: Any
) -> None:
    output, order, mode, cval, margin = options[:5]
    if mapping is not None:
        raise Refusal("`geometric_transform` has no rule", "Use `map_coordinates`.")
    if coordinates is None:
        coordinates = np.moveaxis(
            np.tensordot(np.indices(output.shape), matrix, (0, 1)) + offset, -1, 0
        )
    places = [place + margin for place in coordinates.astype(np.float64)]
    output[...] = _resampled(image, places, order, mode, cval)


@stand_in(f"{_KERNELS}.zoom_shift")
def zoom_shift(image: Array, zoom: Array, shift: Array, output: Array, *options: Any) -> None:
    order, mode, cval, margin, is_by_pixels = options
    half, places = 0.5 if is_by_pixels else 0.0, []
    for axis, counted in enumerate(np.indices(output.shape, np.float64, sparse=True)):
        place = counted if shift is None else counted + shift[axis]
        places.append((place if zoom is None else (place + half) * zoom[axis] - half) + margin)
    output[...] = _resampled(image, places, order, mode, cval)
