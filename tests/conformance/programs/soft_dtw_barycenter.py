"""Weighted soft dynamic-time-warping distance from a template to series of unequal length."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from tests.conformance.cases import case, real


def softmin(values, gamma):
    lowest = min(values)
    return lowest - gamma * math.log(sum(math.exp((lowest - v) / gamma) for v in values))


def soft_dtw(x, y, gamma=1.0, band=None):
    cost = cdist(x, y, metric="sqeuclidean")
    n, m = cost.shape
    if band is None:
        band = max(n, m)
    acc = np.full((n + 1, m + 1), np.inf)
    acc[0, 0] = 0.0
    for i in range(1, n + 1):
        for j in range(max(1, i - band), min(m, i + band) + 1):
            previous = (acc[i - 1, j], acc[i, j - 1], acc[i - 1, j - 1])
            acc[i, j] = cost[i - 1, j - 1] + softmin(previous, gamma)
    return acc[n, m]


SERIES = [np.cumsum(0.5 * real(length, 2), axis=0) for length in (9, 12, 11)]


@case(np.cumsum(0.5 * real(10, 2), axis=0), 0.7)
def barycenter_loss(template, gamma):
    distances = [soft_dtw(template, s, gamma=gamma, band=4) for s in SERIES]
    return np.average(distances, weights=[1 / len(s) for s in SERIES])
