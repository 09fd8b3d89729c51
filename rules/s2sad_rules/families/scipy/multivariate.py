"""The multivariate normal distribution of `scipy.stats`."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import times, unbroadcast
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.follow.stand_ins import call_as_object, detached, own_source, stand_in
from s2sad_rules.table.forms import followed, pullback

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
    if cov.ndim == 2:
        precision = np.linalg.inv(np.tril(cov) + np.tril(cov, -1).T)
    else:
        precision = np.eye(size) / cov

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
