"""The summaries in `statistics` that work in exact fractions, restated in floats."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable

from s2sad_rules.runtime.follow.stand_ins import stand_in


def _listed(data: Iterable[float], least: int) -> list[float]:
    values = list(data)
    if len(values) < least:
        raise statistics.StatisticsError(f"at least {least} data points are required")
    return values


@stand_in("statistics.mean")
def mean(data: Iterable[float]) -> float:
    values = _listed(data, 1)
    return math.fsum(values) / len(values)


def _spread(data: Iterable[float], centre: float | None, lost: int) -> float:
    values = _listed(data, 1 + lost)
    middle = mean(values) if centre is None else centre
    return math.fsum([(value - middle) ** 2 for value in values]) / (len(values) - lost)


@stand_in("statistics.variance")
def variance(data: Iterable[float], xbar: float | None = None) -> float:
    return _spread(data, xbar, 1)


@stand_in("statistics.pvariance")
def pvariance(data: Iterable[float], mu: float | None = None) -> float:
    return _spread(data, mu, 0)


@stand_in("statistics.stdev")
def stdev(data: Iterable[float], xbar: float | None = None) -> float:
    return _root(variance(data, xbar))


@stand_in("statistics.pstdev")
def pstdev(data: Iterable[float], mu: float | None = None) -> float:
    return _root(pvariance(data, mu))


def _root(square: float) -> float:
    """The kink has slope 0, as for `np.std`."""
    return math.sqrt(square) if square else 0.0


@stand_in("statistics.harmonic_mean")
def harmonic_mean(data: Iterable[float], weights: Iterable[float] | None = None) -> float:
    values = _listed(data, 1)
    shares = [1.0] * len(values) if weights is None else list(weights)
    if min(values + shares) < 0 or len(shares) != len(values):
        raise statistics.StatisticsError("each value needs a weight, and neither may be negative")
    pairs = [(share, value) for share, value in zip(shares, values, strict=True) if share]
    if not all(value for _, value in pairs):
        return 0
    return math.fsum(shares) / math.fsum([share / value for share, value in pairs])
