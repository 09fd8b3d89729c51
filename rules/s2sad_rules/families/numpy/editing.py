"""Inserting, deleting and picking entries.

NumPy's own function, run on numbered entries, tells where each entry of its result came from.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from s2sad_rules.arrays.cotangents import unbroadcast
from s2sad_rules.arrays.indexing import add_at, numbered
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.arrays.residence import filled
from s2sad_rules.arrays.shaping import as_array, flattened, reshaped, size_of
from s2sad_rules.table.forms import bookkeeping, composite, pullback


def _by_number(d_out: Array, numbers: Array, count: int) -> Array:
    """The total cotangent of each of `count` numbered entries."""
    total = filled(d_out, (count,), 0)
    add_at(total, numbers.ravel(), flattened(d_out))
    return total


@pullback("numpy.delete", wrt="arr", linear=True)
def delete_pullback(d_out: Array, arr: Array, obj: Any, axis: int | None = None) -> Array:
    xp = namespace(d_out)
    kept = xp.delete(numbered(arr, xp), obj, axis)
    return reshaped(_by_number(d_out, kept, size_of(arr)), arr)


@pullback("numpy.insert", wrt=("arr", "values"), linear=True)
def insert_pullback(
    d_out: Array, arr: Array, obj: Any, values: Array, axis: int | None = None
) -> tuple[Array, Array]:
    xp = namespace(d_out)
    size = size_of(arr)
    numbers = xp.insert(numbered(arr, xp), obj, numbered(values, xp, size), axis)
    total = _by_number(d_out, numbers, size + size_of(values))
    return reshaped(total[:size], arr), reshaped(total[size:], values)


@pullback("numpy.compress", wrt="a", linear=True)
def compress_pullback(d_out: Array, condition: Any, a: Array, axis: int | None = None) -> Array:
    xp = namespace(d_out)
    kept = xp.compress(condition, numbered(a, xp), axis)
    return reshaped(_by_number(d_out, kept, size_of(a)), a)


@pullback("ndarray.compress", wrt="a", linear=True)
def compress_method_pullback(
    d_out: Array, a: Array, condition: Any, axis: int | None = None
) -> Array:
    return compress_pullback(d_out, condition, a, axis)


@pullback("numpy.extract", wrt="arr", linear=True)
def extract_pullback(d_out: Array, condition: Any, arr: Array) -> Array:
    return compress_pullback(d_out, flattened(condition, d_out), arr)


@bookkeeping
def _choice_numbers(a: Array, count: int, mode: str, xp: Any) -> Array:
    a = xp.asarray(a)
    return a % count if mode == "wrap" else xp.clip(a, 0, count - 1)


@pullback("numpy.choose", "ndarray.choose", wrt="choices", linear=True, sequence=True)
def choose_pullback(
    d_out: Array, a: Array, choices: Sequence[Array], *, mode: str = "raise"
) -> list[Array]:
    xp = namespace(a, choices)
    chosen = _choice_numbers(a, len(choices), mode, xp)
    d_out = as_array(d_out, *choices)
    return [unbroadcast(xp.where(chosen == i, d_out, 0.0), choices[i]) for i in range(len(choices))]


@composite("numpy.select")
def select(condlist: Sequence[Array], choicelist: Sequence[Array], default: Array = 0) -> Array:
    """The first condition that holds wins."""
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise ValueError("select needs one choice for each condition, and at least one")
    xp = namespace(condlist, choicelist)
    dtype = xp.result_type(*[_promotable(choice, xp) for choice in [*choicelist, default]])
    chosen = default
    for i in range(1, len(condlist) + 1):
        chosen = xp.where(condlist[-i], xp.asarray(choicelist[-i], dtype=dtype), chosen)
    return chosen


@bookkeeping
def _promotable(value: Any, xp: Any) -> Any:
    return xp.asarray(value) if isinstance(value, list | tuple) else value
