"""`numpy.pad`. It pads one axis after the other, so the pullbacks strip them in reverse."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import unbroadcast, zeros_like
from s2sad_rules.arrays.indexing import add_at
from s2sad_rules.arrays.namespaces import Array, namespace, shape_of
from s2sad_rules.arrays.residence import filled
from s2sad_rules.arrays.shaping import along, between, with_length
from s2sad_rules.runtime.follow.stand_ins import own_source
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Followed, bookkeeping, declared, pullback

Widths = tuple[int, int]

_COPYING_MODES = ("edge", "wrap", "reflect", "symmetric")


@bookkeeping
def _widths(pad_width: Any, rank: int) -> list[Widths]:
    return [(before, after) for before, after in np.broadcast_to(pad_width, (rank, 2)).tolist()]


@bookkeeping
def _weights(like: Array, length: int, widths: Widths, mode: str, reflect_type: str) -> Array:
    """Row `i` holds the weight of each original entry in entry `i` of the padded axis."""
    if mode not in ("mean", "linear_ramp", "reflect", "symmetric"):
        cause = f"`pad` has no rule for mode={mode!r}"
        raise Refusal(cause, "Compute the border and join it on with `concatenate`.")
    xp = namespace(like)
    options = {"reflect_type": reflect_type} if mode in _COPYING_MODES else {}
    return xp.pad(xp.eye(length, dtype=like.dtype), (widths, (0, 0)), mode, **options)


def _stripped(d_out: Array, axis: int, widths: Widths, mode: str, reflect_type: str) -> Array:
    xp = namespace(d_out)
    before, after = widths
    length = d_out.shape[axis] - before - after
    if mode in ("constant", "empty") or before + after == 0:
        return d_out[between(axis, before, before + length)]
    if mode in _COPYING_MODES and reflect_type != "odd":
        sources = xp.pad(xp.arange(length), widths, mode)
        total = filled(d_out, with_length(d_out.shape, axis, length), 0)
        total += d_out[between(axis, before, before + length)]
        for start, stop in ((0, before), (before + length, None)):
            add_at(total, along(axis, sources[start:stop]), d_out[between(axis, start, stop)])
        return total
    weights = _weights(d_out, length, widths, mode, reflect_type)
    return xp.moveaxis(xp.moveaxis(d_out, axis, -1) @ weights, -1, axis)


@pullback("numpy.pad", wrt="array", linear=True)
def pad_pullback(
    d_out: Array,
    array: Array,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Array = 0,
    end_values: Array = 0,
    reflect_type: str = "even",
) -> Array:
    widths = _widths(pad_width, len(shape_of(array)))
    for axis in range(len(widths) - 1, -1, -1):
        d_out = _stripped(d_out, axis, widths[axis], mode, reflect_type)
    return d_out


@pullback("numpy.pad", wrt="constant_values")
def pad_values_pullback(
    d_out: Array,
    array: Array,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Array = 0,
    end_values: Array = 0,
    reflect_type: str = "even",
) -> Array:
    xp = namespace(d_out)
    widths = _widths(pad_width, len(shape_of(array)))
    if not widths:
        return zeros_like(constant_values)
    borders = []
    for axis in range(len(widths) - 1, -1, -1):
        start = widths[axis][0]
        stop = start + array.shape[axis]
        before, after = d_out[between(axis, 0, start)], d_out[between(axis, stop, None)]
        borders.append(xp.stack([xp.sum(before), xp.sum(after)]))
        d_out = d_out[between(axis, start, stop)]
    return unbroadcast(xp.stack(borders[::-1]), constant_values)


class _PaddingByRank(Followed):
    """These modes are not linear, as the main rule needs, so NumPy's own source is followed."""

    def accepts(self, args: Args, kwargs: Kwargs) -> bool:
        mode = args[2] if len(args) > 2 else kwargs.get("mode")
        return getattr(mode, "value", mode) in ("maximum", "minimum", "median")  # or its literal


def _pad_by_source(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return memory.call(own_source(np.pad), *args, **kwargs)


declared["numpy.pad"].insert(0, _PaddingByRank("numpy.pad", _pad_by_source))
