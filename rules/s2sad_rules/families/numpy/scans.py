"""Running sums and products."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from s2sad_rules.arrays import shaping
from s2sad_rules.arrays.cotangents import conj, select, times
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.table.forms import pullback


@pullback("numpy.cumsum", "ndarray.cumsum", wrt="a", linear=True, passes_nan=True)
def cumsum_pullback(
    cotangent: Array, a: Array, axis: int | None = None, dtype: Any = None
) -> Array:
    xp = namespace(cotangent)
    cumsum = xp.cumsum if hasattr(xp, "cumsum") else xp.cumulative_sum
    backwards = shaping.along(axis or 0, slice(None, None, -1))
    return shaping.reshaped(cumsum(cotangent[backwards], axis=axis or 0)[backwards], a)


@pullback("numpy.cumulative_sum", wrt="x", linear=True, passes_nan=True)
def cumulative_sum_pullback(
    cotangent: Array,
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    include_initial: bool = False,
) -> Array:
    return cumsum_pullback(
        _without_first(cotangent, axis) if include_initial else cotangent, x, axis
    )


@pullback("numpy.nancumsum", wrt="a")
def nancumsum_pullback(
    cotangent: Array, a: Array, axis: int | None = None, dtype: Any = None
) -> Array:
    return select(cumsum_pullback(cotangent, a, axis), ~namespace(a).isnan(a))


@pullback("numpy.cumprod", "ndarray.cumprod", wrt="a", passes_nan=True)
def cumprod_pullback(
    cotangent: Array, a: Array, axis: int | None = None, dtype: Any = None
) -> Array:
    """Without a division, so exact at zeros."""
    xp = namespace(cotangent)
    along = 0 if axis is None else axis
    a = xp.asarray(a) if dtype is None else xp.asarray(a, dtype=dtype)
    factors = xp.moveaxis(xp.reshape(conj(a), cotangent.shape), along, -1)
    if not factors.shape[-1]:
        return xp.zeros_like(a)
    totals = carry_backwards(xp.moveaxis(cotangent, along, -1), factors[..., 1:], times)
    return xp.reshape(xp.moveaxis(times(totals, products_before(factors)), -1, along), a.shape)


@pullback("numpy.cumulative_prod", wrt="x", passes_nan=True)
def cumulative_prod_pullback(
    cotangent: Array,
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    include_initial: bool = False,
) -> Array:
    of_products = _without_first(cotangent, axis) if include_initial else cotangent
    return cumprod_pullback(of_products, x, axis, dtype)


@pullback("numpy.nancumprod", wrt="a")
def nancumprod_pullback(
    cotangent: Array, a: Array, axis: int | None = None, dtype: Any = None
) -> Array:
    xp = namespace(a)
    counted = ~xp.isnan(a)
    return select(cumprod_pullback(cotangent, xp.where(counted, a, 1), axis, dtype), counted)


def _without_first(a: Array, axis: int | None) -> Array:
    return a[shaping.between(axis or 0, 1, None)]


def products_before(a: Array) -> Array:
    """For each entry, the product of those before it along the last axis."""
    xp = namespace(a)
    if not a.shape[-1]:
        return xp.ones_like(a)
    cumprod = xp.cumprod if hasattr(xp, "cumprod") else xp.cumulative_prod
    return cumprod(xp.concat([xp.ones_like(a[..., :1]), a[..., :-1]], axis=-1), axis=-1)


def carry_backwards(terms: Array, links: Array, chain: Callable[[Array, Array], Array]) -> Array:
    """Solve `totals[j] = terms[j] + chain(totals[j + 1], links[j])` along the last axis.

    Each pass doubles the reach (Hillis and Steele), so there are only `log2(length)` of them.
    """
    xp = namespace(terms)
    reach = 1
    while reach < terms.shape[-1]:
        if reach > 1:
            links = links[..., : -(reach // 2)] * links[..., reach // 2 :]
        reached = terms[..., :-reach] + chain(terms[..., reach:], links)
        terms = xp.concat([reached, terms[..., -reach:]], axis=-1)
        reach = 2 * reach
    return terms
