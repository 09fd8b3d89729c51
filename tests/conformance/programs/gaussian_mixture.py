# ruff: noqa: B905
"""Mean negative log-likelihood of a full-covariance Gaussian mixture."""

import numpy as np
from scipy import linalg, special

from tests.conformance.cases import case, real

K, D = 3, 4


def component_logpdf(X, mean, factor):
    L = np.tril(factor, k=-1) + np.diag(np.exp(np.diag(factor)))
    z = linalg.solve_triangular(L, (X - mean).T, lower=True)
    return -0.5 * (z**2).sum(axis=0) - np.trace(factor) - 0.5 * X.shape[1] * np.log(2 * np.pi)


@case(
    {"logits": real(K), "means": real(K, D), "factors": 0.3 * real(K, D, D)},
    1.5 * real(80, D),
    wrt=(0,),
)
def mixture_nll(params, X, ridge=1e-2):
    log_weights = params["logits"] - special.logsumexp(params["logits"])
    log_prob = np.column_stack(
        [component_logpdf(X, m, f) for m, f in zip(params["means"], params["factors"])]
    )
    per_point = special.logsumexp(log_prob + log_weights, axis=1)
    return -per_point.mean() + ridge * np.sum(params["factors"] ** 2)
