"""The multivariate normal distribution of `scipy.stats`."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy
from scipy import special

from s2sad_rules.arrays.cotangents import times, unbroadcast
from s2sad_rules.arrays.functions import with_slope
from s2sad_rules.arrays.matrices import symmetric_from
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.plain_calls import differentiated_as
from s2sad_rules.runtime.follow.stand_ins import call_as_object, detached, own_source, stand_in
from s2sad_rules.table.forms import bookkeeping, followed, pullback

_NAME = "scipy.stats.multivariate_normal"

followed(_NAME)(call_as_object)


@pullback(f"{_NAME}.logpdf", wrt=("x", "mean", "cov"), varying=True)
def multivariate_normal_logpdf_pullback(
    cotangent: Array, x: Array, mean: Array = None, cov: Array = 1
) -> tuple[Array, Array, Array]:
    """`cov` is a variance, a diagonal, or a matrix of which only the lower triangle is read."""
    x, cov = np.asarray(x), np.asarray(1 if cov is None else cov)
    centre = np.zeros(len(cov) if cov.ndim == 2 else 1) if mean is None else np.ravel(mean)
    size = len(centre)
    points = np.reshape(x, (-1, 1)) if size == 1 and x.ndim < 2 else np.atleast_2d(x)
    precision = np.linalg.inv(symmetric_from(cov, True)) if cov.ndim == 2 else np.eye(size) / cov

    scores = (points - centre) @ precision
    weighted = times(np.reshape(cotangent, (*scores.shape[:-1], 1)), scores)
    to_x = np.reshape(unbroadcast(-weighted, points), x.shape)
    rows = np.reshape(weighted, (-1, size))
    to_mean = None if mean is None else np.reshape(np.sum(rows, axis=0), np.shape(mean))
    spread = rows.T @ np.reshape(scores, (-1, size)) - np.sum(cotangent) * precision
    if cov.ndim == 2:
        return to_x, to_mean, (np.tril(spread) + np.tril(spread, -1)) / 2
    return to_x, to_mean, unbroadcast(np.diag(spread) / 2, cov)


@pullback(f"{_NAME}.pdf", wrt=("x", "mean", "cov"), varying=True)
def multivariate_normal_pdf_pullback(
    cotangent: Array, result: Array, x: Array, mean: Array = None, cov: Array = 1
) -> tuple[Array, Array, Array]:
    return multivariate_normal_logpdf_pullback(cotangent * result, x, mean, cov)


def orthant(value: Array, upper: Array, cov: Array) -> Array:
    """A copy of `value`, the probability that a centred normal vector is below each row."""
    return value.copy()


@pullback(f"{__name__}.orthant", wrt=("upper", "cov"), varying=True)
def orthant_pullback(
    cotangent: Array, value: Array, upper: Array, cov: Array
) -> tuple[Array, Array]:
    """A slope is a density times a probability in fewer variables. The slopes in the covariance
    follow from the heat equation. Only the lower triangle is read.
    """
    size = len(cov)
    cov = symmetric_from(cov, True)
    d_upper = np.stack([times(cotangent, _face(upper, cov, [i])) for i in range(size)], axis=1)
    d_cov = np.zeros((size, size))
    for i in range(size):
        for j in range(i):
            d_cov[i, j] = np.sum(times(cotangent, _face(upper, cov, [i, j])))
    stretch = np.sum(times(d_upper, upper), axis=0) + np.sum((d_cov + d_cov.T) * cov, axis=0)
    return d_upper, d_cov - np.diag(stretch / (2 * np.diag(cov)))


def _face(upper: Array, cov: Array, held: list[int]) -> Array:
    """The density of the `held` variables at their limits, with the others below theirs."""
    rest = [i for i in range(len(cov)) if i not in held]
    is_finite = np.all(np.isfinite(upper[:, held]), axis=1)
    at, own = np.where(is_finite[:, None], upper[:, held], 0.0), cov[held][:, held]
    precision = np.linalg.inv(own)
    density = np.exp(-np.sum(at @ precision * at, axis=1) / 2)
    density = is_finite * density / np.sqrt(np.linalg.det(2 * np.pi * own))
    if not rest:
        return density
    gain = precision @ cov[held][:, rest]
    limits, left = upper[:, rest] - at @ gain, cov[rest][:, rest] - cov[rest][:, held] @ gain
    if len(rest) == 1:
        return density * special.ndtr(limits[:, 0] / np.sqrt(left[0, 0]))
    return density * orthant(_probability(limits, left), limits, left)


@bookkeeping
def _probability(upper: Array, cov: Array) -> Array:
    """With a generator of its own, for the draws that SciPy makes in three or more variables."""
    normal = scipy.stats.multivariate_normal(cov=cov, seed=0)
    normal.abseps = normal.releps = 1e-7  # only newer releases take them as arguments
    return np.reshape(normal.cdf(upper), -1)


@bookkeeping
def _reads_upper_triangle() -> bool:
    """For two variables that depends on the release, so SciPy is asked."""
    return bool(_probability(np.zeros(2), np.array([[1.0, 0.9], [0.0, 1.0]]))[0] > 0.3)


def _box(value: Array, x: Array, mean: Array, cov: Array, lower_limit: Array) -> Array:
    """A box is a sum over its corners, with alternating signs."""
    cov = np.asarray(1.0 if cov is None else getattr(cov, "covariance", cov))
    centre = np.zeros(len(cov) if cov.ndim else 1) if mean is None else np.ravel(mean)
    size = len(centre)
    cov = cov if cov.ndim == 2 else cov * np.eye(size)
    if size == 2 and _reads_upper_triangle():
        cov = cov.T
    upper = np.asarray(x) - centre if size > 1 else np.reshape(x, (-1, 1)) - centre
    lower = upper if lower_limit is None else np.asarray(lower_limit) - centre
    upper, lower = [np.reshape(end, (-1, size)) for end in np.broadcast_arrays(upper, lower)]
    total = np.zeros(len(upper))
    for corner in range(1 if lower_limit is None else 2**size):
        is_lower = (corner >> np.arange(size)) % 2 == 1
        part = orthant(np.zeros(len(upper)), np.where(is_lower, lower, upper), cov)
        total = total + (-1.0) ** np.sum(is_lower) * part
    return with_slope(value, np.reshape(total, np.shape(value)))


@differentiated_as(f"{_NAME}.cdf")
def cdf(
    value: Array,
    x: Array,
    mean: Array = None,
    cov: Array = 1,
    *args: Any,
    lower_limit: Array = None,
    **options: Any,
) -> Array:
    return _box(value, x, mean, cov, lower_limit)


@stand_in(f"{_NAME}.logcdf")
def logcdf(*args: Any, **options: Any) -> Array:
    probability = scipy.stats.multivariate_normal.cdf(*args, **options)
    return np.log(probability + 0j if np.any(probability < 0) else probability)


@differentiated_as("scipy.stats._multivariate.multivariate_normal_frozen.cdf")
def frozen_cdf(
    value: Array, self: Any, x: Array, *, lower_limit: Array = None, **options: Any
) -> Array:
    return _box(value, x, self.mean, self.cov, lower_limit)


@stand_in("scipy.stats._multivariate._PSD.__init__")
def decompose_covariance(self: Any, M: Array, *args: Any, **kwargs: Any) -> None:
    """Frozen distributions whiten with eigenvectors, which have no derivative where variances
    repeat. If the matrix is regular, a Cholesky factor serves as well.
    """
    type(self).__init__(self, detached(M), *args, **kwargs)
    if self.rank < len(M) or args or not kwargs.get("lower", True):
        own_source(type(self).__init__)(self, M, *args, **kwargs)  # type: ignore[misc]
        return
    factor = np.linalg.cholesky(M)
    self._M, self.U = np.asarray(M), np.linalg.inv(factor).T
    self.log_pdet = 2 * np.sum(np.log(np.diag(factor)))
