"""NumPy's commonest functions on a whole batch at once.

A form lists only the parameters that it honours. Any other call goes item by item.
"""

from __future__ import annotations

import functools
import string
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from s2sad.batching.values import (
    Batched,
    Boxed,
    Unbatchable,
    aligned,
    batch_index,
    current,
    forms,
    holds_batched,
    items_of,
    rank_of,
    with_rank,
)
from s2sad_rules.arrays.indexing import add_at
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.memory.layout import owner_of
from s2sad_rules.table.forms import Function

_AXIS_OPTIONS = frozenset(["keepdims", "dtype", "ddof", "correction", "n", "norm"])


def form(*functions: Any) -> Callable[[Function], Function]:
    """Declare `def batched(function, *its arguments)` for each of these functions."""

    def declare(batched: Function) -> Function:
        forms.update({function: functools.partial(batched, function) for function in functions})
        return batched

    return declare


def as_array(items: Array) -> Batched:
    """For the functions that give an array even where it has no axis."""
    return Batched(items) if items.ndim > 1 else Boxed(items)


def _axes(axis: Any, rank: int) -> tuple[int, ...]:
    return tuple([one + 1 for one in normalize_axis_tuple(axis, rank)])


def _axis(axis: Any, rank: int) -> int:
    return int(normalize_axis_index(axis, rank)) + 1


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    if not _AXIS_OPTIONS.issuperset(options) or holds_batched(options.values()):
        raise Unbatchable
    return options


def _flat(items: Array) -> Array:
    return items.reshape(len(items), items[0].size)


# Questions with one answer for all items.


@form(np.shape, np.ndim, np.size, np.iscomplexobj, np.isrealobj, np.result_type, np.isscalar)
def _ask_first(function: Function, *args: Any) -> Any:
    return function(*[first_item(arg) for arg in args])


def first_item(value: Any) -> Any:
    if isinstance(value, Batched):
        return value.items[0, ...] if type(value) is Boxed else value.items[0]
    return value


# Entry by entry.


@form(np.where)
def _where(function: Function, condition: Any, x: Any, y: Any, /) -> Batched:
    return as_array(function(*aligned(condition, x, y)))


@form(np.clip)
def _clip(function: Function, a: Any, low: Any, high: Any, /) -> Batched:
    ready = iter(aligned(*[value for value in (a, low, high) if value is not None]))
    return Batched(function(*[None if value is None else next(ready) for value in (a, low, high)]))


@form(np.real, np.imag, np.angle, np.round, np.sinc, np.nan_to_num, np.isreal)
def _entrywise(function: Function, x: Batched, /) -> Batched:
    return Batched(function(items_of(x)))


# Along axes.


@form(np.sum, np.mean, np.prod, np.max, np.min, np.amax, np.amin, np.std, np.var, np.any, np.all)
@form(np.nansum, np.nanmean, np.nanmax, np.nanmin, np.median, np.count_nonzero)
def reduction(function: Function, a: Any, axis: Any = None, **options: Any) -> Batched:
    items = items_of(a)
    if function is np.sum and axis is None and not options and items.ndim == 2:
        return Batched(np.add.reduce(items, 1))  # the case in tight loops
    axes = tuple(range(1, items.ndim)) if axis is None else _axes(axis, items.ndim - 1)
    return Batched(function(items, axis=axes, **_checked(options)))


@form(np.argmax, np.argmin, np.cumsum, np.cumprod)
def _along_or_flat(function: Function, a: Any, axis: Any = None, **options: Any) -> Batched:
    if axis is None and options:
        raise Unbatchable
    items = items_of(a) if axis is not None else _flat(items_of(a))
    return Batched(function(items, axis=_axis(axis or 0, items.ndim - 1), **_checked(options)))


@form(np.sort, np.argsort, np.diff, np.fft.fft, np.fft.ifft, np.fft.rfft, np.fft.irfft)
def _along_last(function: Function, a: Any, *, axis: Any = -1, **options: Any) -> Batched:
    items = items_of(a)
    return Batched(function(items, axis=_axis(axis, items.ndim - 1), **_checked(options)))


@form(np.linalg.norm)
def _norm(function: Function, x: Any, ord: Any = None, axis: Any = None, **options: Any) -> Batched:
    rank = rank_of(x)
    if rank_of(ord or 0) or isinstance(ord, Batched) or (axis is None and rank not in (1, 2)):
        raise Unbatchable
    axes = _axes(range(rank) if axis is None else axis, rank)
    return Batched(function(x.items, ord, axes, **_checked(options)))


@form(np.roll)
def _roll(function: Function, a: Batched, shift: Any, axis: Any = None) -> Batched:
    if holds_batched([shift]) or (axis is None and a.ndim != 1):
        raise Unbatchable
    return Batched(function(a.items, shift, _axes(axis or 0, a.ndim)))


@form(np.take)
def _take(function: Function, a: Any, indices: Any, axis: Any = None) -> Batched:
    if holds_batched([indices]):
        raise Unbatchable
    items = items_of(a) if axis is not None else _flat(items_of(a))
    return Batched(function(items, indices, _axis(axis or 0, items.ndim - 1)))


# Views.


def _viewed(a: Batched) -> Array:
    """A scalar has no views, so NumPy makes an array of it first."""
    return a.items.copy() if type(a) is Batched and not a.ndim else a.items


def _regrouped(a: Batched, result: Batched) -> Batched:
    """Merging axes gives a view or a copy as their order in memory decides, which a batch does not
    keep. Only a write could tell the two apart, so neither array takes one from here on.
    """
    before, after = ([n for n in x.shape if n != 1] for x in (a, result))
    if len(before) > 1 and before != after:
        owners = [owner_of(x.items) for x in (a, result)]
        current.get().in_doubt.update({id(owner): owner for owner in owners})
    return result


@form(np.reshape)
def _reshape(_: Function, a: Batched, shape: Any) -> Batched:
    shape = np.reshape(a.items[0], shape).shape
    return _regrouped(a, as_array(_viewed(a).reshape(len(a.items), *shape)))


@form(np.ravel)
def _ravel(_: Function, a: Batched) -> Batched:
    is_view = a.items[0, ...].flags.c_contiguous
    return _regrouped(a, Batched(_flat(_viewed(a))) if is_view else a.flatten())


@form(np.transpose)
def _transpose(function: Function, a: Batched, axes: Any = None) -> Batched:
    order = range(a.ndim)[::-1] if axes is None else axes
    return type(a)(function(a.items, (0, *_axes(order, a.ndim))))


@form(np.swapaxes, np.moveaxis)
def _two_axes(function: Function, a: Batched, first: int, second: int, /) -> Batched:
    return Batched(function(a.items, _axis(first, a.ndim), _axis(second, a.ndim)))


@form(np.matrix_transpose)
def _matrix_transpose(_: Function, a: Batched, /) -> Any:
    return a.mT


@form(np.flip)
def _flip(function: Function, a: Batched, axis: Any = None) -> Batched:
    return type(a)(function(a.items, _axes(range(a.ndim) if axis is None else axis, a.ndim)))


@form(np.expand_dims, np.squeeze, np.atleast_1d, np.atleast_2d)
def _unit_axes(function: Function, a: Batched, /, *axis: Any, **options: Any) -> Any:
    if function.__name__.startswith("atleast") and axis:
        raise Unbatchable
    return _reshape(np.reshape, a, function(a.items[0], *axis, **options).shape)


@form(np.broadcast_to)
def _broadcast_to(function: Function, a: Batched, shape: Any) -> Batched:
    shape = function(a.items[0], shape).shape
    return as_array(function(with_rank(a, len(shape)), (len(a.items), *shape)))


# New arrays.


@form(np.array, np.copy)
def _array(_: Function, value: Any, dtype: Any = None) -> Batched:
    return as_array(np.array(items_of(value), dtype, order="C"))


@form(np.asarray, np.asanyarray)
def _asarray(_: Function, value: Any, dtype: Any = None, *, device: Any = None) -> Batched:
    is_ready = isinstance(value, Batched) and (value.ndim or type(value) is Boxed)
    return value if is_ready and dtype in (None, value.dtype) else _array(np.array, value, dtype)  # type: ignore[no-any-return]


@form(np.astype)
def _astype(_: Function, x: Batched, dtype: Any, /, *, copy: bool = True) -> Batched:
    return x.astype(dtype, copy)


@form(np.zeros_like, np.ones_like, np.empty_like)
def _like(function: Function, a: Any, dtype: Any = None) -> Batched:
    return as_array(function(items_of(a), dtype, order="C"))


@form(np.stack)
def _stack(function: Function, arrays: Any, axis: int = 0) -> Batched:
    parts = [items_of(part) for part in arrays]
    return Batched(np.ascontiguousarray(function(parts, _axis(axis, parts[0].ndim))))


@form(np.concatenate)
def _concatenate(function: Function, arrays: Any, axis: int = 0) -> Batched:
    parts = [items_of(part) for part in arrays]
    return Batched(np.ascontiguousarray(function(parts, _axis(axis, parts[0].ndim - 1))))


@form(np.hstack, np.vstack)
def _join(function: Function, arrays: Any) -> Any:
    rank = 1 if function is np.hstack else 2
    parts = [Batched(items_of(part)) for part in arrays]
    parts = [Batched(with_rank(part, max(rank, part.ndim))) for part in parts]
    return _concatenate(np.concatenate, parts, int(rank == 1 and parts[0].ndim > 1))


# Products.


def _unrepeated(value: Any) -> Any:
    """A matrix that all items share takes one call to BLAS."""
    is_repeated = isinstance(value, Batched) and not value.items.strides[0]
    return value.items[0] if is_repeated else value


@form(np.matmul)
def _matmul(function: Function, a: Any, b: Any, /) -> Batched:
    if isinstance(a, Batched) and isinstance(b, Batched):
        a = _unrepeated(a)
        b = _unrepeated(b) if isinstance(a, Batched) else b
    left, right = rank_of(a), rank_of(b)
    if not (left and right):
        raise Unbatchable
    if not isinstance(b, Batched) and right <= 2:
        return Batched(function(a.items, b))
    if not isinstance(a, Batched) and left <= 2 and right == 1:
        return Batched(function(b.items, a.T))
    product = function(*aligned(a[None] if left == 1 else a, b[:, None] if right == 1 else b))
    return Batched(product.squeeze((-2,) * (left == 1) + (-1,) * (right == 1)))


@form(np.dot)
def _dot(_: Function, a: Any, b: Any, /) -> Any:
    if max(rank_of(a), rank_of(b)) > 2:
        raise Unbatchable
    return _matmul(np.matmul, a, b)


@form(np.outer)
def _outer(_: Function, a: Any, b: Any, /) -> Batched:
    return Batched(_flat(items_of(a))[:, :, None] * _flat(items_of(b))[:, None, :])


@form(np.einsum)
def _einsum(function: Function, subscripts: Any, *operands: Any, optimize: Any = False) -> Batched:
    if not isinstance(subscripts, str) or "->" not in subscripts or len(operands) < 2:
        raise Unbatchable
    letter = next(letter for letter in string.ascii_letters if letter not in subscripts)
    inputs, output = subscripts.split("->")
    pairs = zip(inputs.split(","), operands, strict=True)
    terms = [letter * holds_batched([operand]) + term for term, operand in pairs]
    given = [items_of(operand) if holds_batched([operand]) else operand for operand in operands]
    return Batched(function(f"{','.join(terms)}->{letter}{output}", *given, optimize=optimize))


@form(np.linalg.inv, np.linalg.det, np.linalg.cholesky, np.linalg.eigvalsh, np.linalg.slogdet)
def _of_matrices(function: Function, a: Any, /) -> Any:
    if rank_of(a) < 2:
        raise Unbatchable
    found = function(a.items)
    return type(found)(*map(Batched, found)) if isinstance(found, tuple) else Batched(found)


@form(np.linalg.solve)
def _solve(function: Function, a: Any, b: Any, /) -> Batched:
    if rank_of(a) < 2 or not rank_of(b):
        raise Unbatchable
    if rank_of(b) > 1:
        return Batched(function(*aligned(a, b)))
    if not isinstance(a, Batched) and a.ndim == 2:
        return Batched(np.ascontiguousarray(function(a, b.items.T).T))
    return Batched(function(*aligned(a, b[:, None]))[..., 0])


def add_into(buffer: Any, index: Any, values: Any) -> None:
    """`np.add.at`, which itself would ignore that an array is read-only."""
    if not isinstance(buffer, Batched) or not buffer.ndim:
        raise Unbatchable
    whole, _ = batch_index(index, buffer)
    add_at(buffer.for_writing(), whole, with_rank(values, buffer.items[whole].ndim - 1))


def zeros_for(value: Any) -> Batched:
    """A buffer for each item's derivative of an array."""
    dtype = value.dtype if value.dtype.kind in "fc" else np.float64
    return as_array(np.zeros((current.get().size, *value.shape), dtype))
