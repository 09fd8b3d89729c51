"""Stand-ins for whole arrays, which note how each is made and whether it needs memory.

An elementwise result has none: it is computed again inside each pass that reads it. It is stored
if it is viewed, broadcast, or costly and read by several passes. None of that depends on a size,
except on whether it is 1, so neither does the text of a kernel.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray

from s2sad.native.arrays.access import Access, Buffer, Lookup, Shape, broadcast_shapes
from s2sad.native.arrays.reductions import check_combinable
from s2sad.native.scalar.chain import Declined, Literal
from s2sad.native.scalar.integers import INT
from s2sad.native.scalar.symbols import apply, operand
from s2sad.native.scalar.terms import DType
from s2sad_rules.arrays.reducing import Axis
from s2sad_rules.table.forms import Elementwise
from s2sad_rules.table.registry import rule_for


class Feed(NamedTuple):
    """Each element of `source`, broadcast to the shape of `target`, goes where that says."""

    source: Array
    target: Access


@dataclass(eq=False)
class Array:
    access: Access
    dtype: DType  # a sum's buffer may be wider
    is_active: bool = False
    weak: bool = False  # it promotes as a Python number
    rule: Elementwise | None = None
    operands: tuple[Array | Literal, ...] = ()
    # How a stored array gets its contents. Inputs and views have no feeds.
    feeds: list[Feed] = field(default_factory=list)
    combine: str = "store"  # or "sum", "max" or "min"
    condition: Array | None = None  # where this is false, the kernel stops

    @property
    def shape(self) -> Shape:
        return self.access.shape

    @property
    def is_inline(self) -> bool:
        return self.rule is not None and not self.feeds

    def store(self) -> Access:
        if self.is_inline:
            self.feeds.append(Feed(self, self.access))
        return self.access

    def store_if_broadcast(self, shape: Shape) -> None:
        if math.prod(self.shape) < math.prod(shape):
            self.store()

    def view(self, access: Access) -> Array:
        self.store()
        if 0 in access.shape:
            raise Declined("an array is empty")
        return Array(access, self.dtype, self.is_active)


class Arrays:
    """The arrays of one expression, in the order in which they are made."""

    def __init__(self) -> None:
        self.made: list[Array] = []
        self.numbers: dict[Buffer, NDArray[Any]] = {}
        self.is_reordered = False  # so NumPy's result may not be in C order even if its inputs are
        self.lookups: list[Lookup] = []
        self._indices: dict[Array, Access] = {}

    def _new(self, shape: Shape, dtype: DType, is_active: bool, **details: Any) -> Array:
        is_active = is_active and dtype.kind in "fc"
        self.made.append(Array(Buffer(shape, dtype).whole(), dtype, is_active, **details))
        return self.made[-1]

    def number(self, value: Any, dtype: DType | None = None, shape: Shape = ()) -> Array:
        """A constant that is data to the kernel, so that it can depend on a size."""
        held = np.array(value, dtype)
        buffer = Buffer((), held.dtype, ())
        self.numbers[buffer] = held
        return Array(buffer.whole().broadcast(shape), held.dtype, weak=dtype is None)

    def apply(self, rule: Elementwise, *operands: Array | Literal) -> Array:
        arrays = [x for x in operands if isinstance(x, Array)]
        is_uniform = all(x.dtype == arrays[0].dtype and x.dtype.kind == "f" for x in arrays)
        if not is_uniform and not rule.name.startswith(("numpy.", "s2sad_rules.")):
            raise Declined(f"{rule.name} has its own way to promote these dtypes")
        shape = broadcast_shapes(*(x.shape for x in arrays))
        for array in arrays:
            array.store_if_broadcast(shape)
        given = (
            x.value if isinstance(x, Literal) else operand(0, x.dtype, x.weak) for x in operands
        )
        is_active = any(getattr(operands[place], "is_active", False) for place in rule.partials)
        dtype = apply(rule.name, *given).dtype
        return self._new(shape, dtype, is_active, rule=rule, operands=operands)

    def __getattr__(self, name: str) -> Callable[..., Array]:
        """NumPy's elementwise function of this name."""

        def call(*given: Array | float) -> Array:
            rule = elementwise(name if "." in name else f"numpy.{name}", len(given))
            return self.apply(rule, *(x if isinstance(x, Array) else Literal(x) for x in given))

        return call

    def copy(self, source: Array) -> Array:
        result = self._new(source.shape, source.dtype, source.is_active)
        result.feeds.append(Feed(source, result.access))
        return result

    def required(self, source: Array, condition: Array) -> Array:
        """A constant copy, which no pass reads unless `condition` held for every element."""
        result = self.copy(source)
        result.condition, result.is_active = condition, False
        return result

    def transposed(self, source: Array, axes: Sequence[int] | None) -> Array:
        rank = len(source.shape)
        order = range(rank)[::-1] if axes is None else normalize_axis_tuple(axes, rank)
        if len(order) != rank:
            raise Declined("the axes do not match the array")
        self.is_reordered = True
        return source.view(source.access.rearranged(tuple(source.shape[a] for a in order), order))

    def indexed(self, source: Array, parts: Sequence[Any]) -> Array:
        source = self.copy(source) if source.access.lookups else source
        self.is_reordered |= any(isinstance(part, Array) for part in parts[1:])
        return source.view(self._selected(source.access, parts))

    def _selected(self, access: Access, parts: Sequence[Any]) -> Access:
        selected = access.indexed([self._index(x) if isinstance(x, Array) else x for x in parts])
        self.lookups += selected.lookups
        return selected

    def _index(self, index: Array) -> Access:
        """The driver reads an index from memory, as 64-bit integers."""
        if index.dtype.kind not in "iu":
            raise Declined("an index is not an array of integers")
        if index not in self._indices:
            is_readable = index.dtype == INT and not index.access.lookups
            readable = index if is_readable else self.add(index, self.number(0, INT))
            self._indices[index] = readable.store()
        return self._indices[index]

    def reduced(self, combine: str, source: Array, axis: Axis, keepdims: bool) -> Array:
        check_combinable(combine, source.dtype)
        axes = reduced_axes(source, axis)
        kept = [a for a in range(len(source.shape)) if keepdims or a not in axes]
        shape = tuple(1 if a in axes else source.shape[a] for a in kept)
        result = self._new(shape, source.dtype, source.is_active, combine=combine)
        if combine == "sum":
            result.access.buffer.dtype = np.result_type(source.dtype, np.float64)
        sources = [kept.index(a) if a in kept else None for a in range(len(source.shape))]
        result.feeds.append(Feed(source, result.access.rearranged(source.shape, sources)))
        return result

    def scattered(self, combine: str, into: Array, parts: Sequence[Any], values: Array) -> Array:
        check_combinable(combine, into.dtype)
        result = self._updated(into, parts, values)
        result.combine = combine
        result.feeds.insert(0, Feed(into, result.access))
        return result

    def overwritten(self, into: Array, parts: Sequence[Any], values: Array) -> Array:
        """`parts` are slices with a step of one. The rest is copied box by box around them."""
        into = self.copy(into) if into.access.lookups else into
        result = self._updated(into, parts, values)
        middle = result.feeds[0].target
        inside = [slice(a, a + n) for a, n in zip(middle.origin, middle.shape, strict=True)]
        for axis, kept in enumerate(inside):
            for edge in slice(0, kept.start), slice(kept.stop, into.shape[axis]):
                if edge.start < edge.stop:
                    box = [*inside[:axis], edge]
                    result.feeds.append(Feed(self.indexed(into, box), result.access.indexed(box)))
        return result

    def _updated(self, into: Array, parts: Sequence[Any], values: Array) -> Array:
        if not np.can_cast(values.dtype, into.dtype, "same_kind" if values.weak else "safe"):
            raise Declined(f"{values.dtype} is written into {into.dtype}")
        given = [self._index(x) if isinstance(x, Array) else x for x in parts]
        result = self._new(into.shape, into.dtype, into.is_active or values.is_active)
        target = self._selected(result.access, given)
        if 0 in target.shape or broadcast_shapes(values.shape, target.shape) != target.shape:
            raise Declined("the values do not fit the index")
        values.store_if_broadcast(target.shape)
        result.feeds.append(Feed(values, target))
        return result


def elementwise(name: str, arity: int) -> Elementwise:
    rule = rule_for(name, [None] * arity, {})
    assert isinstance(rule, Elementwise)
    return rule


def reduced_axes(source: Array, axis: Axis) -> tuple[int, ...]:
    rank = len(source.shape)
    return tuple(range(rank) if axis is None else normalize_axis_tuple(axis, rank))
