"""Factorials and binomial coefficients, which series and likelihoods of counts are full of."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.native.lower.restated.table import require, restates
from s2sad_rules.arrays.namespaces import is_inexact
from s2sad_rules.arrays.shaping import scipy_module


@restates("math.factorial")
def factorial(n: int, /) -> int:
    require(0 <= n <= 20)  # more takes over 64 bits
    product = 1
    for factor in range(2, n + 1):
        product *= factor
    return product


@restates("math.comb")
def comb(n: int, k: int, /) -> int:
    require(n >= 0 and k >= 0)
    ways = int(k <= n)
    for taken in range(min(k, n - k)):
        ways = ways * int(n - taken) // (taken + 1)
    return ways


@restates("scipy.special._basic.factorial")
def float_factorial(n: Any) -> Any:
    n = np.asarray(n) + np.int64(0)
    require(not is_inexact(n))
    return scipy_module("special").gamma(np.maximum(n, 0) + 1.0) * (n >= 0)


@restates("scipy.special._basic.comb")
def float_comb(n: Any, k: Any, /) -> Any:
    n, k = np.asarray(n) + np.int64(0), np.asarray(k) + np.int64(0)
    require(not (is_inexact(n) or is_inexact(k)))
    is_possible = (k >= 0) & (k <= n)
    return scipy_module("special").binom(n * is_possible, k * is_possible) * is_possible
