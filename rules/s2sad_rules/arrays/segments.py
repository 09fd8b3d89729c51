"""Combine the rows that share a key, in the operations of the array API standard alone.

Rows are sorted by key, so that each bucket is one run. A scan then does linear work in all.
"""

from __future__ import annotations

from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.arrays.residence import counting, filled
from s2sad_rules.table.forms import Function, bookkeeping


@bookkeeping
def sorted_runs(keys: Array) -> tuple[Array, Array, Array]:
    """The stable order of the keys, the keys in it, and whether each repeats the one before."""
    xp = namespace(keys)
    order = xp.argsort(keys, stable=True)
    ranked = xp.take(keys, order)
    repeats = (ranked == xp.roll(ranked, 1)) & (counting(keys, keys.shape[0]) > 0)
    return order, ranked, repeats


def running(combine: Function, rows: Array, repeats: Array) -> Array:
    """Accumulate down a matrix, starting afresh at each row where the column `repeats` is false."""
    xp = namespace(rows)
    count, width = rows.shape
    if count < 2:
        return rows
    half = count // 2
    left, right = rows[: 2 * half : 2, :], rows[1::2, :]
    pairs = xp.where(repeats[1::2, :], combine(left, right), right)
    odd = running(combine, pairs, repeats[: 2 * half : 2, :] & repeats[1::2, :])
    later = rows[2::2, :]
    later = xp.where(repeats[2::2, :], combine(odd[: later.shape[0], :], later), later)
    even = xp.concat([rows[:1, :], later])
    woven = xp.reshape(xp.stack([even[:half, :], odd], axis=1), (2 * half, width))
    return xp.concat([woven, even[half:, :]])


def combined(name: str, target: Array, keys: Array, rows: Array) -> Array:
    """A copy of the matrix `target` after `numpy.<name>.at(target, keys, rows)`."""
    xp = namespace(target)
    if keys.shape[0] == 0:
        return target
    order, ranked, repeats = sorted_runs(keys)
    within = getattr(xp, _WITHIN_BUCKET.get(name, name))
    totals = running(within, xp.take(rows, order, axis=0), repeats[:, None])
    buckets = counting(keys, target.shape[0])
    last = xp.clip(xp.searchsorted(ranked, buckets, side="right") - 1, 0, None)
    is_touched = xp.take(ranked, last) == buckets
    updated = getattr(xp, name)(target, xp.take(totals, last, axis=0))
    return xp.where(is_touched[:, None], updated, target)


_WITHIN_BUCKET = {"subtract": "add", "divide": "multiply"}


def product_of_others(rows: Array, keys: Array) -> Array:
    """For each row, the product of the other rows with its key.

    Nothing is divided, so the result and all its derivatives are exact at zeros.
    """
    xp = namespace(rows)
    if keys.shape[0] == 0:
        return rows
    order, _, repeats = sorted_runs(keys)
    ranked = xp.take(rows, order, axis=0)
    earlier = _product_of_earlier(ranked, repeats)
    later = _product_of_earlier(xp.flip(ranked, axis=0), xp.flip(xp.roll(repeats, -1)))
    return xp.take(earlier * xp.flip(later, axis=0), xp.argsort(order), axis=0)


def _product_of_earlier(rows: Array, repeats: Array) -> Array:
    xp = namespace(rows)
    products = running(xp.multiply, rows, repeats[:, None])
    return xp.where(repeats[:, None], xp.roll(products, 1, axis=0), filled(rows, (), 1))
