"""Functions of `numpy.linalg` that are built from the others."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad_rules.arrays.matrices import as_inexact, identity_like
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.table.forms import bookkeeping, composite


@composite("numpy.linalg.matrix_power")
def matrix_power(a: Array, n: int) -> Array:
    xp = namespace(a)
    a, n = xp.asarray(a), operator.index(n)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    if n == 0:
        return xp.zeros_like(a) + identity_like(a)
    return _positive_power(xp.linalg.inv(a), -n) if n < 0 else _positive_power(a, n)


def _positive_power(a: Array, n: int) -> Array:
    if n == 1:
        return a
    even = _positive_power(a @ a, n // 2)
    return even @ a if n % 2 else even


@composite("numpy.linalg.multi_dot")
def multi_dot(arrays: Sequence[Array]) -> Array:
    xp = namespace(arrays)
    factors = [xp.asarray(factor) for factor in arrays]
    if len(factors) < 2:
        raise ValueError("Expecting at least two arrays.")
    if len(factors) == 2:
        return xp.dot(factors[0], factors[1])
    return _product(factors, _cheapest_splits(factors), 0, len(factors) - 1)


def _product(
    factors: list[Array], splits: dict[tuple[int, int], int], first: int, last: int
) -> Array:
    if first == last:
        return factors[first]
    split = splits[first, last]
    return _product(factors, splits, first, split) @ _product(factors, splits, split + 1, last)


@bookkeeping
def _cheapest_splits(factors: list[Array]) -> dict[tuple[int, int], int]:
    """For each stretch of factors, the last one of its left part."""
    ranks = [factor.ndim for factor in factors]
    if set(ranks[1:-1]) != {2} or not {ranks[0], ranks[-1]} <= {1, 2}:
        raise np.linalg.LinAlgError("multi_dot needs matrices, with at most a vector at each end")
    inner = [factor.shape[0] for factor in factors[1:]]
    sizes = [math.prod(factors[0].shape[:-1]), *inner, math.prod(factors[-1].shape[1:])]
    costs, splits = {(i, i): 0 for i in range(len(factors))}, {}
    for span in range(1, len(factors)):
        for first in range(len(factors) - span):
            last, ends = first + span, sizes[first] * sizes[first + span + 1]
            costs[first, last], splits[first, last] = min(
                (costs[first, split] + costs[split + 1, last] + ends * sizes[split + 1], split)
                for split in range(first, last)
            )
    return splits


@composite("numpy.linalg.cond")
def cond(x: Array, p: Any = None) -> Array:
    x = as_inexact(x)
    xp = namespace(x)
    if p is None or p == 2 or p == -2:
        s = xp.linalg.svdvals(x)
        largest, smallest = xp.sum(s[..., :1], axis=-1), xp.sum(s[..., -1:], axis=-1)
        return smallest / largest if p == -2 else largest / smallest
    return xp.linalg.matrix_norm(x, ord=p) * xp.linalg.matrix_norm(xp.linalg.inv(x), ord=p)


@composite("numpy.linalg.tensorinv")
def tensorinv(a: Array, ind: int = 2) -> Array:
    xp = namespace(a)
    a = xp.asarray(a)
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    inverse = xp.linalg.inv(xp.reshape(a, (_count(a.shape[ind:]), -1)))
    return xp.reshape(inverse, a.shape[ind:] + a.shape[:ind])


@composite("numpy.linalg.tensorsolve")
def tensorsolve(a: Array, b: Array, axes: Sequence[int] | None = None) -> Array:
    xp = namespace(a, b)
    a, b = xp.asarray(a), xp.asarray(b)
    if axes is not None:
        a = xp.moveaxis(a, tuple(axes), tuple(range(-len(axes), 0)))
    shape = a.shape[b.ndim :]
    x = xp.linalg.solve(xp.reshape(a, (-1, _count(shape))), xp.reshape(b, (-1,)))
    return xp.reshape(x, shape)


@bookkeeping
def _count(shape: tuple[int, ...]) -> int:
    return math.prod(shape)
