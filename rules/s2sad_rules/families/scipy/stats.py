"""Densities and distribution functions of `scipy.stats`, restated as array code.

As in SciPy, results are in double precision and invalid parameters give NaN. This module names
`scipy.stats` without importing it, which would be slow.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from scipy import special

from s2sad_rules.arrays.functions import with_slope
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.plain_calls import differentiated_as
from s2sad_rules.runtime.follow.stand_ins import call_as_object, stand_in
from s2sad_rules.table.forms import Function, composite, followed

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def _declare(name: str, method: str, function: Function, logarithm: Function) -> None:
    followed(f"scipy.stats.{name}")(call_as_object)
    composite(f"scipy.stats.{name}.{method}")(function)
    composite(f"scipy.stats.{name}.log{method}")(logarithm)


def _log_density(name: str) -> Callable[[Function], Function]:
    """Declare a continuous distribution by the logarithm of its density."""

    def declare(logarithm: Function) -> Function:
        def density(*args: Any, **kwargs: Any) -> Array:
            return np.exp(logarithm(*args, **kwargs))

        _declare(name, "pdf", density, logarithm)
        return logarithm

    return declare


def _positive(parameter: Any) -> Array:
    """NaN where it is invalid, which carries through to the result."""
    parameter = np.asarray(parameter)
    return np.where(parameter > 0, parameter, np.nan)


def _standardised(x: Any, loc: Any, scale: Any) -> Array:
    return np.asarray((np.asarray(x) - np.asarray(loc)) / _positive(scale), dtype=np.float64)


def _scaled(log_density: Array, scale: Any) -> Array:
    return log_density - np.log(_positive(scale))


def _inside(z: Array, is_outside: Array) -> Array:
    """A harmless stand-in outside the support, so that nothing there warns or gives NaN."""
    return np.where(is_outside, 0.5, z)


def _supported(log_density: Array, is_outside: Array) -> Array:
    return np.where(is_outside & ~np.isnan(log_density), -np.inf, log_density)[()]


@_log_density("norm")
def norm_logpdf(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
    return _scaled(-(_standardised(x, loc, scale) ** 2) / 2 - LOG_ROOT_TWO_PI, scale)


@_log_density("halfnorm")
def halfnorm_logpdf(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
    return _supported(norm_logpdf(x, loc, scale) + math.log(2), np.less(x, loc))


@_log_density("cauchy")
def cauchy_logpdf(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
    z = _standardised(x, loc, scale)
    return _scaled(-2 * np.log(np.hypot(1, z)) - math.log(math.pi), scale)


@_log_density("halfcauchy")
def halfcauchy_logpdf(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
    return _supported(cauchy_logpdf(x, loc, scale) + math.log(2), np.less(x, loc))


@_log_density("t")
def t_logpdf(x: Array, df: Array, loc: Array = 0, scale: Array = 1) -> Array:
    z, is_normal = _standardised(x, loc, scale), np.equal(df, np.inf)
    df = np.where(is_normal, 1, _positive(df))
    normaliser = np.log(special.poch(df / 2, 0.5)) - np.log(math.pi * df) / 2
    heavy_tailed = normaliser - (df + 1) / 2 * np.log1p(z * z / df)
    return _scaled(np.where(is_normal, -z * z / 2 - LOG_ROOT_TWO_PI, heavy_tailed), scale)


@_log_density("laplace")
def laplace_logpdf(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
    return _scaled(-np.abs(_standardised(x, loc, scale)) - math.log(2), scale)


@_log_density("logistic")
def logistic_logpdf(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
    z = _standardised(x, loc, scale)
    return _scaled(special.log_expit(z) + special.log_expit(-z), scale)


@_log_density("gumbel_r")
def gumbel_logpdf(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
    z = _standardised(x, loc, scale)
    return _scaled(-z - np.exp(-z), scale)


@_log_density("uniform")
def uniform_logpdf(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
    z = _standardised(x, loc, scale)
    return _supported(_scaled(np.where(np.isnan(z), z, 0), scale), (z < 0) | (z > 1))


@_log_density("expon")
def expon_logpdf(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
    z = _standardised(x, loc, scale)
    return _supported(_scaled(-z, scale), z < 0)


@_log_density("lognorm")
def lognorm_logpdf(x: Array, s: Array, loc: Array = 0, scale: Array = 1) -> Array:
    z = _standardised(x, loc, scale)
    log = np.log(_inside(z, z <= 0))
    return _supported(_scaled(norm_logpdf(log, 0, s) - log, scale), z <= 0)


@_log_density("gamma")
def gamma_logpdf(x: Array, a: Array, loc: Array = 0, scale: Array = 1) -> Array:
    z, a = _standardised(x, loc, scale), _positive(a)
    inside = _inside(z, z < 0)
    log_density = special.xlogy(a - 1, inside) - inside - special.gammaln(a)
    return _supported(_scaled(log_density, scale), z < 0)


@_log_density("chi2")
def chi2_logpdf(x: Array, df: Array, loc: Array = 0, scale: Array = 1) -> Array:
    return gamma_logpdf(x, np.asarray(df) / 2, loc, 2 * np.asarray(scale))


@_log_density("invgamma")
def invgamma_logpdf(x: Array, a: Array, loc: Array = 0, scale: Array = 1) -> Array:
    z, a = _standardised(x, loc, scale), _positive(a)
    inside = _inside(z, z <= 0)
    log_density = -(a + 1) * np.log(inside) - special.gammaln(a) - 1 / inside
    return _supported(_scaled(log_density, scale), z <= 0)


@_log_density("weibull_min")
def weibull_logpdf(x: Array, c: Array, loc: Array = 0, scale: Array = 1) -> Array:
    z, c = _standardised(x, loc, scale), _positive(c)
    inside = _inside(z, z < 0)
    return _supported(_scaled(np.log(c) + special.xlogy(c - 1, inside) - inside**c, scale), z < 0)


@_log_density("beta")
def beta_logpdf(x: Array, a: Array, b: Array, loc: Array = 0, scale: Array = 1) -> Array:
    z, a, b = _standardised(x, loc, scale), _positive(a), _positive(b)
    is_outside = (z < 0) | (z > 1)
    inside = _inside(z, is_outside)
    powers = special.xlogy(a - 1, inside) + special.xlog1py(b - 1, -inside)
    return _supported(_scaled(powers - special.betaln(a, b), scale), is_outside)


def _counts(k: Any, loc: Any, most: Any = np.inf) -> tuple[Array, Array]:
    """The counts, with zero in place of impossible ones, and where those were."""
    k = np.asarray(np.asarray(k) - np.asarray(loc), dtype=np.float64)
    is_impossible = (k < 0) | (k > most) | (np.floor(k) < k)
    return np.where(is_impossible, 0.0, np.floor(k)), is_impossible


def _probability(p: Any) -> Array:
    p = np.asarray(p, dtype=np.float64)
    return np.where((p >= 0) & (p <= 1), p, np.nan)


def _mass_factors(name: str) -> Callable[[Function], Function]:
    """Declare a mass `exp(rest) * p**hits * (1 - p)**misses` by these, and where it is zero."""

    def declare(factors: Function) -> Function:
        def log_mass(*args: Any, **kwargs: Any) -> Array:
            rest, p, hits, misses, is_impossible = factors(*args, **kwargs)
            powers = special.xlogy(hits, p) + special.xlog1py(misses, -p)
            return _supported(rest + powers, is_impossible)

        def mass(*args: Any, **kwargs: Any) -> Array:
            """A first power stays out of the logarithm, which would lose its slope at zero."""
            rest, p, hits, misses, is_impossible = factors(*args, **kwargs)
            one_hit, one_miss = hits == 1, misses == 1
            powers = special.xlogy(hits - one_hit, p) + special.xlog1py(misses - one_miss, -p)
            linear = np.where(one_hit, p, 1.0) * np.where(one_miss, 1 - p, 1.0)
            return linear * np.exp(_supported(rest + powers, is_impossible))

        _declare(name, "pmf", mass, log_mass)
        return factors

    return declare


@_mass_factors("poisson")
def poisson_factors(k: Array, mu: Array, loc: Array = 0) -> tuple[Array, ...]:
    k, is_impossible = _counts(k, loc)
    mu = np.where(np.greater_equal(mu, 0), mu, np.nan)
    return -special.gammaln(k + 1) - mu, mu, k, 0, is_impossible


@_mass_factors("binom")
def binom_factors(k: Array, n: Array, p: Array, loc: Array = 0) -> tuple[Array, ...]:
    k, is_impossible = _counts(k, loc, n)
    n = np.asarray(n, dtype=np.float64)
    n = np.where(np.floor(np.abs(n)) == n, np.floor(n), np.nan)
    ways = special.gammaln(n + 1) - (special.gammaln(k + 1) + special.gammaln(n - k + 1))
    return ways, _probability(p), k, n - k, is_impossible


@_mass_factors("bernoulli")
def bernoulli_factors(k: Array, p: Array, loc: Array = 0) -> Any:
    return binom_factors(k, 1, p, loc)


@_mass_factors("nbinom")
def nbinom_factors(k: Array, n: Array, p: Array, loc: Array = 0) -> tuple[Array, ...]:
    k, is_impossible = _counts(k, loc)
    n = _positive(n)
    ways = special.gammaln(n + k) - special.gammaln(k + 1) - special.gammaln(n)
    return ways, _positive(_probability(p)), n, k, is_impossible


def _of_standardised(name: str, function: Function) -> None:
    def method(x: Array, loc: Array = 0, scale: Array = 1) -> Array:
        return function(_standardised(x, loc, scale))

    composite(f"scipy.stats.{name}")(method)


def _normal_tail(z: Array) -> Array:
    return special.ndtr(-z)


def _log_normal_tail(z: Array) -> Array:
    return special.log_ndtr(-z)


def _logistic_tail(z: Array) -> Array:
    return special.expit(-z)


def _cauchy_cdf(z: Array) -> Array:
    return np.arctan2(1, -z) / math.pi


def _exponential_cdf(z: Array) -> Array:
    return -np.expm1(-np.clip(z, 0, None))


def _exponential_tail(z: Array) -> Array:
    return np.exp(-np.clip(z, 0, None))


_of_standardised("norm.cdf", special.ndtr)
_of_standardised("norm.logcdf", special.log_ndtr)
_of_standardised("norm.sf", _normal_tail)
_of_standardised("norm.logsf", _log_normal_tail)
_of_standardised("logistic.cdf", special.expit)
_of_standardised("logistic.sf", _logistic_tail)
_of_standardised("cauchy.cdf", _cauchy_cdf)
_of_standardised("expon.cdf", _exponential_cdf)
_of_standardised("expon.sf", _exponential_tail)


@composite("scipy.stats.norm.ppf")
def norm_ppf(q: Array, loc: Array = 0, scale: Array = 1) -> Array:
    return (special.ndtri(np.asarray(q)) * _positive(scale) + np.asarray(loc)).astype(np.float64)


@composite("scipy.stats.lognorm.cdf")
def lognorm_cdf(x: Array, s: Array, loc: Array = 0, scale: Array = 1) -> Array:
    z = _standardised(x, loc, scale)
    return special.ndtr(_supported(np.log(_inside(z, z <= 0)), z <= 0) / _positive(s))


@composite("scipy.stats.weibull_min.cdf")
def weibull_cdf(x: Array, c: Array, loc: Array = 0, scale: Array = 1) -> Array:
    power = np.clip(_standardised(x, loc, scale), 0, None) ** _positive(c)
    return -np.expm1(-np.where(np.greater(c, 0), power, np.nan))  # 1**nan is 1


@composite("scipy.stats.gamma.cdf")
def gamma_cdf(x: Array, a: Array, loc: Array = 0, scale: Array = 1) -> Array:
    found = special.gammainc(_positive(a), np.clip(_standardised(x, loc, scale), 0, None))
    return np.where(np.greater(a, 0), found, np.nan)[()]  # some releases overlook a NaN at zero


@composite("scipy.stats.beta.cdf")
def beta_cdf(x: Array, a: Array, b: Array, loc: Array = 0, scale: Array = 1) -> Array:
    return special.betainc(_positive(a), _positive(b), np.clip(_standardised(x, loc, scale), 0, 1))


def _binomial_tails(k: Array, n: Array, p: Array, loc: Array) -> tuple[Array, ...]:
    """The operands of the incomplete beta function, and the result where that does not apply."""
    k, n = np.floor(np.asarray(k) - np.asarray(loc)), np.asarray(n)
    p = _probability(np.where((n >= 0) & (np.floor(n) == n), p, np.nan))
    is_inside = (k >= 0) & (k < n)
    limit = np.where(np.isnan(k) | np.isnan(p), np.nan, np.where(k < 0, 0.0, 1.0))
    return (
        np.where(is_inside, k + 1, 1),
        np.where(is_inside, np.floor(n) - k, 1),
        p,
        is_inside,
        limit,
    )


@composite("scipy.stats.binom.cdf")
def binom_cdf(k: Array, n: Array, p: Array, loc: Array = 0) -> Array:
    hits, misses, p, is_inside, limit = _binomial_tails(k, n, p, loc)
    return np.where(is_inside, special.betaincc(hits, misses, p), limit)[()]


@composite("scipy.stats.binom.sf")
def binom_sf(k: Array, n: Array, p: Array, loc: Array = 0) -> Array:
    hits, misses, p, is_inside, limit = _binomial_tails(k, n, p, loc)
    return np.where(is_inside, special.betainc(hits, misses, p), 1 - limit)[()]


@differentiated_as("scipy.stats.yeojohnson", when=lambda x, lmbda=None: lmbda is not None)
def yeojohnson(value: Array, x: Array, lmbda: Array) -> Array:
    """SciPy has formulas of their own for the powers 0 and 2."""
    is_negative = np.less(x, 0)
    sign, power = np.where(is_negative, -1.0, 1.0), np.where(is_negative, 2 - lmbda, lmbda)
    return with_slope(value, sign * special.boxcox1p(sign * np.asarray(x), power))


def _log_kernels(self: Any, points: Array) -> Array:
    points = np.atleast_2d(np.asarray(points))
    if points.shape == (1, self.d):
        points = points.T
    if len(points) != self.d:
        raise ValueError(f"points have dimension {len(points)}, dataset has dimension {self.d}")
    data = scipy.linalg.solve_triangular(self.cho_cov, self.dataset, lower=True)
    gaps = (
        scipy.linalg.solve_triangular(self.cho_cov, points, lower=True)[..., None] - data[:, None]
    )
    log_volume = np.sum(np.log(np.diag(self.cho_cov))) + self.d * LOG_ROOT_TWO_PI
    return -np.sum(gaps * gaps, axis=0) / 2 - log_volume


@stand_in("scipy.stats.gaussian_kde.evaluate")
def kernel_density(self: Any, points: Array) -> Array:
    return np.exp(_log_kernels(self, points)) @ self.weights


@stand_in("scipy.stats.gaussian_kde.logpdf")
def log_kernel_density(self: Any, x: Array) -> Array:
    return special.logsumexp(_log_kernels(self, x), axis=1, b=self.weights)
