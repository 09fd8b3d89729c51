"""pandas' statistics in plain NumPy, for many groups at once.

`groups` has the number of each value's group, and `sizes` how many values each group has.
"""

from __future__ import annotations

import numpy as np

from s2sad_rules.arrays.guards import flat_root
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.arrays.scatter import scatter


def total(values: Array, groups: Array, sizes: Array) -> Array:
    return scatter("add", values, groups, size=len(sizes))


def product(values: Array, groups: Array, sizes: Array) -> Array:
    return scatter("mul", values, groups, size=len(sizes))


def largest(values: Array, groups: Array, sizes: Array) -> Array:
    return scatter("max", values, groups, size=len(sizes))


def smallest(values: Array, groups: Array, sizes: Array) -> Array:
    return scatter("min", values, groups, size=len(sizes))


def mean(values: Array, groups: Array, sizes: Array) -> Array:
    return scatter("mean", values, groups, size=len(sizes))


def _moment(values: Array, groups: Array, sizes: Array, power: int) -> Array:
    return mean((values - mean(values, groups, sizes)[groups]) ** power, groups, sizes)


def variance(values: Array, groups: Array, sizes: Array, ddof: int) -> Array:
    return _moment(values, groups, sizes, 2) * (sizes / np.maximum(sizes - ddof, 1))


def deviation(values: Array, groups: Array, sizes: Array, ddof: int) -> Array:
    return flat_root(np, variance(values, groups, sizes, ddof))


def standard_error(values: Array, groups: Array, sizes: Array, ddof: int) -> Array:
    return deviation(values, groups, sizes, ddof) / np.sqrt(np.maximum(sizes, 1))


def skewness(values: Array, groups: Array, sizes: Array) -> Array:
    biased = _moment(values, groups, sizes, 3) / _moment(values, groups, sizes, 2) ** 1.5
    return biased * np.sqrt(sizes * (sizes - 1.0)) / (sizes - 2.0)


def kurtosis(values: Array, groups: Array, sizes: Array) -> Array:
    excess = _moment(values, groups, sizes, 4) / _moment(values, groups, sizes, 2) ** 2 - 3
    return ((sizes + 1) * excess + 6) * (sizes - 1.0) / ((sizes - 2.0) * (sizes - 3.0))


def quantile(values: Array, groups: Array, sizes: Array, q: float = 0.5) -> Array:
    ordered = values[np.lexsort((values, groups))]
    ranks = np.cumsum(sizes) - sizes + q * np.maximum(sizes - 1, 0)
    below = np.minimum(np.floor(ranks).astype(int), len(values) - 1)
    above = np.minimum(np.ceil(ranks).astype(int), len(values) - 1)
    return ordered[below] + (ranks - below) * (ordered[above] - ordered[below])


def window_sums(values: Array, starts: Array, ends: Array) -> Array:
    running = np.concatenate([np.zeros(1), np.cumsum(values)])
    return running[ends] - running[starts]


def decaying_moments(
    values: Array, alpha: float, adjust: bool, skips_missing: bool
) -> tuple[Array, Array, Array]:
    """Row by row: the weighted mean, the biased variance, and the sum of the squared weights."""
    means, variances, squares = np.zeros(len(values)), np.zeros(len(values)), np.zeros(len(values))
    weight = average = spread = square = 0.0
    for row in range(len(values)):
        is_known = values[row] == values[row]
        if is_known or not skips_missing:
            weight = weight * (1 - alpha)
        if is_known:
            added = 1.0 if adjust else alpha
            share, step = added / (weight + added), values[row] - average
            average = average + share * step
            spread = (1 - share) * (spread + share * step * step)
            square = (1 - share) ** 2 * square + share * share
            weight = weight + added if adjust else 1.0
        means[row], variances[row], squares[row] = average, spread, square
    return means, variances, squares


def decaying_statistic(
    values: Array, name: str, alpha: float, adjust: bool, skips_missing: bool, bias: bool
) -> Array:
    means, variances, squares = decaying_moments(values, alpha, adjust, skips_missing)
    if name == "mean":
        return means
    if not bias:
        variances = variances / np.where(squares < 1, 1 - squares, 1.0)
    return variances if name == "var" else flat_root(np, variances)


def smoothing_factor(com: Array, span: Array, halflife: Array, alpha: Array) -> Array:
    if com is not None:
        return 1 / (1 + com)
    if span is not None:
        return 2 / (span + 1)
    return alpha if halflife is None else 1 - 0.5 ** (1 / halflife)
