"""Arrays that repeat another's elements: stretched, tiled, or in overlapping windows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from s2sad.native.lower import arrays, operators
from s2sad.native.lower.arithmetic import as_index, make_range
from s2sad.native.lower.library.shapes import at_least, flat_if, open_mesh, stack
from s2sad.native.lower.library.table import as_array, as_axis, as_shape, implements
from s2sad.native.lower.memory_order import reordered
from s2sad.native.lower.sequences import as_numeric, with_unit_axis, written_out
from s2sad.native.lower.values import Array, Shape, View, dense_strides, literal, python_number
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import ONE, ZERO, minus, plus, times


def _stretched(array: Array, shape: Shape, sources: list[int | None]) -> Array:
    """Each new axis runs along the old one that `sources` names, or repeats an element."""
    axes = [None if source is None else (source, ONE) for source in sources]
    return arrays.rearranged(array, shape, (ZERO,) * len(array.shape), axes)


def _dense_copy(b: Builder, array: Array, shape: Shape) -> View:
    """A new array with these elements in C order, in a shape of as many."""
    copy = arrays.dense_copy(b, array)
    sizes = tuple(arrays.checked_length(b, size) for size in shape)
    return replace(copy, shape=sizes, strides=dense_strides(sizes))


@implements("broadcast_to")
def broadcast_to(b: Builder, array: Any, shape: Any) -> View:
    view = arrays.in_memory(b, at_least(b, as_numeric(b, array), 1))
    sizes = arrays.fitted(b, tuple(arrays.checked_length(b, n) for n in as_shape(b, shape)), view)
    sources = [None if size is ONE else axis for axis, size in enumerate(view.shape)]
    found = _stretched(view, sizes, [*[None] * (len(sizes) - len(sources)), *sources])
    return reordered(replace(arrays.in_memory(b, found), is_writable=False))


@implements("meshgrid")
def meshgrid(b: Builder, *xi: Any, indexing: Any = "xy") -> tuple[View, ...]:
    vectors, order = [as_array(b, x) for x in xi], list(range(len(xi)))
    if indexing not in ("xy", "ij") or any(len(x.shape) != 1 for x in vectors):
        raise Declined("`np.meshgrid` has a loop kernel only for vectors")
    if indexing == "xy":
        order[:2] = order[1::-1]
    shape = tuple(vectors[k].shape[0] for k in order)
    return tuple(
        _dense_copy(b, _stretched(x, shape, [0 if k == own else None for k in order]), shape)
        for own, x in enumerate(vectors)
    )


def of_slices(b: Builder, index: Any, is_open: bool) -> Any:
    """`np.mgrid[index]` or `np.ogrid[index]`, for slices of integers."""
    if isinstance(index, slice):
        start = index.start or python_number(b, ZERO)
        return as_array(b, make_range(b, start, index.stop, index.step))
    vectors = [of_slices(b, part, is_open) for part in index if type(part) is slice]
    if type(index) is not tuple or len(vectors) != len(index):
        raise Declined("a grid has a loop kernel only for slices")
    return open_mesh(b, *vectors) if is_open else stack(b, meshgrid(b, *vectors, indexing="ij"))


@implements("kron")
def kron(b: Builder, x: Any, y: Any, /) -> View:
    given = [as_array(b, x), as_array(b, y)]
    rank = max(len(one.shape) for one in given)
    outer, inner = (at_least(b, one, rank) for one in given)
    for axis in range(0, 2 * rank, 2):
        outer, inner = with_unit_axis(b, outer, axis + 1), with_unit_axis(b, inner, axis)
    shape = tuple(map(times, outer.shape[::2], inner.shape[1::2]))
    return _dense_copy(b, operators.operate(b, "mul", [outer, inner]), shape)


@implements("tile")
def tile(b: Builder, a: Any, /, reps: Any) -> View:
    counts = [arrays.checked_length(b, count) for count in as_shape(b, reps)]
    array = at_least(b, as_numeric(b, a), len(counts))
    pairs = list(zip([ONE] * (len(array.shape) - len(counts)) + counts, array.shape, strict=True))
    sources = [source for axis in range(len(pairs)) for source in (None, axis)]
    repeated = _stretched(array, tuple(size for pair in pairs for size in pair), sources)
    return _dense_copy(b, repeated, tuple(times(*pair) for pair in pairs))


@implements("repeat", "ndarray.repeat")
def repeat(b: Builder, a: Any, repeats: Any, axis: Any = None) -> View:
    array, count = flat_if(b, a, axis is None), arrays.checked_length(b, as_index(repeats))
    rank, after = len(array.shape), as_axis(literal(axis) or 0, len(array.shape)) + 1
    before, rest = array.shape[:after], array.shape[after:]
    repeated = _stretched(
        array, (*before, count, *rest), [*range(after), None, *range(after, rank)]
    )
    return _dense_copy(b, repeated, (*before[:-1], times(before[-1], count), *rest))


@implements("numpy.lib.stride_tricks.sliding_window_view")
def sliding_window_view(b: Builder, x: Any, window_shape: Any, axis: Any = None) -> View:
    view, widths = arrays.in_memory(b, as_array(b, x)), as_shape(b, window_shape)
    shape, every = list(view.shape), range(len(view.shape))
    axes = every if axis is None else [as_axis(k, len(shape)) for k in written_out(axis) or [axis]]
    for along, width in zip(axes, widths, strict=True):
        b.check((width > 0) & (width <= shape[along]), "a window does not fit its array")
        shape[along] = plus(minus(shape[along], width), ONE)
    windows = arrays.in_memory(b, _stretched(view, (*shape, *widths), [*every, *axes]))
    return reordered(replace(windows, is_writable=False))
