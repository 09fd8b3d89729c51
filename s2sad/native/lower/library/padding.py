"""`np.pad`."""

from __future__ import annotations

from typing import Any

from s2sad.native.lower import arrays, sequences
from s2sad.native.lower.arithmetic import as_index
from s2sad.native.lower.library.table import as_array, implements
from s2sad.native.lower.values import Number, View
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Write
from s2sad.native.scalar.integers import ONE, ZERO, minus, plus, whole
from s2sad.native.scalar.terms import Term

_STEPS = {"constant": 0, "edge": 0, "wrap": 1, "reflect": -1, "symmetric": -1}


@implements("pad")
def pad(
    b: Builder, array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None
) -> View:
    inner = as_array(b, array)
    is_filled = isinstance(constant_values, Number) and inner.dtype.kind == "f"
    if mode not in _STEPS or not (constant_values is None or (is_filled and mode == "constant")):
        raise Declined("`np.pad` has no loop kernel for this mode")
    widths = _widths(pad_width, len(inner.shape))
    for width in (width for pair in widths for width in pair):
        b.check((width >= 0) & (width < 2**31), "a width is out of range")
    sizes = tuple(plus(size, plus(*pair)) for size, pair in zip(inner.shape, widths, strict=True))
    padded = arrays.allocate(b, sizes, inner.dtype, is_zeroed=mode == "constant")
    if is_filled:
        arrays.assign(b, padded, constant_values)

    def unpadded_from(first: int) -> View:
        part = padded
        for axis in range(first, len(sizes)):
            part = arrays.window(part, axis, widths[axis][0], inner.shape[axis])
        return part

    how = Write.REPLACE if is_filled else Write.FILL
    arrays.fill(b, unpadded_from(0), arrays.reader(b, inner), how)
    for axis, size in enumerate(inner.shape if mode != "constant" else ()):
        _extend(b, unpadded_from(axis + 1), axis, size, widths[axis], mode)
    return padded


def _widths(given: Any, rank: int) -> list[tuple[Term, Term]]:
    items = sequences.written_out(given) or (given, given)
    rows = [sequences.written_out(item) for item in items]
    pairs = [items] * rank if not any(rows) else rows * (rank if len(rows) == 1 else 1)
    if len(pairs) != rank or any(len(pair or ()) != 2 for pair in pairs):
        raise Declined("`np.pad` has no loop kernel for these widths")
    return [(as_index(pair[0]), as_index(pair[1])) for pair in pairs if pair]


def _extend(
    b: Builder, slab: View, axis: int, size: Term, widths: tuple[Term, Term], mode: str
) -> None:
    """Fill both ends of one axis. The earlier axes are padded by now."""
    (before, after), skipped = widths, whole(mode == "reflect")
    end, reach = plus(before, size), minus(size, skipped)
    is_within = (size > 0) & (before <= reach) & (after <= reach)
    b.check(is_within, "an array is shorter than its padding", b.calling_out)
    last = minus(end, ONE)
    mirrored = minus(plus(plus(before, before), skipped), ONE), minus(last, skipped)
    origins = {"edge": (before, last), "wrap": (size, before)}.get(mode, mirrored)
    for start, width, origin in zip((ZERO, end), widths, origins, strict=True):
        target = arrays.window(slab, axis, start, width)
        corner = tuple(origin if other == axis else ZERO for other in range(len(slab.shape)))
        steps = [
            (other, whole(_STEPS[mode]) if other == axis else ONE) for other in range(len(corner))
        ]
        arrays.fill(
            b, target, arrays.reader(b, arrays.rearranged(slab, target.shape, corner, steps))
        )
