"""The multivariate normal distribution of `scipy.stats`."""

from __future__ import annotations

import numpy as np

from s2sad_rules.cotangents import times, unbroadcast
from s2sad_rules.forms import pullback, refused
from s2sad_rules.namespaces import Array

_NAME = "scipy.stats.multivariate_normal"

refused(_NAME, reason="a frozen distribution hides its parameters; pass them to `logpdf` itself")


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
