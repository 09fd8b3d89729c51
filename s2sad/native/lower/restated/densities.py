"""The multivariate normal density."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.native.lower.restated.table import require, restates
from s2sad_rules.arrays.matrices import as_inexact, substitute


@restates("scipy.stats.multivariate_normal.logpdf")
def logpdf(x: Any, mean: Any = None, cov: Any = 1) -> Any:
    x, cov = as_inexact(x), as_inexact(cov)
    require(x.ndim <= 2 and cov.ndim == 2)
    size = len(cov)
    require(1 < size == x.shape[-1] <= 24 and (x.ndim == 1 or len(x) > 1))  # SciPy squeezes
    require(np.isfinite(cov).all())
    if mean is not None:
        require(np.ndim(mean) == 1 and len(mean) == size)
        x = x - np.asarray(mean)
    factor = np.linalg.cholesky(cov)
    whitening = substitute(factor, np.eye(size), True)
    # This bounds the condition number, for which SciPy has a limit.
    require(np.trace(cov) * np.sum(whitening**2) < 1e9)
    log_volume = np.sum(np.log(np.diag(factor))) + size * np.log(2 * np.pi) / 2
    return -np.sum((x @ whitening.T) ** 2, axis=-1) / 2 - log_volume


@restates("scipy.stats.multivariate_normal.pdf")
def pdf(x: Any, mean: Any = None, cov: Any = 1) -> Any:
    return np.exp(logpdf(x, mean, cov))
