"""Felsenstein likelihood of an alignment under GTR with gamma-distributed rates."""

import numpy as np
from scipy import special, stats
from scipy.spatial.distance import squareform

from tests.conformance.cases import case, ints, positive, real

TREE = ((0, 1), (2, (3, 4)))
CATEGORIES = 4


def category_rates(shape):
    """The mean rate within each quartile of a gamma distribution of mean one."""
    cuts = stats.gamma.ppf(np.arange(1, CATEGORIES) / CATEGORIES, shape, scale=1 / shape)
    return CATEGORIES * np.diff(special.gammainc(shape + 1, cuts * shape), prepend=0, append=1)


@case(positive(6), 0.3 * real(4), 0.1 * positive(8), 0.8, ints(4, 5, 30))
def negative_log_posterior(exchange, logits, branches, shape, alignment):
    frequencies = special.softmax(logits)
    q = squareform(exchange) * frequencies
    q[np.diag_indices_from(q)] = -q.sum(axis=1)
    q /= -frequencies.dot(q.diagonal())
    values, vectors = np.linalg.eig(q)
    inverse, rates, lengths = np.linalg.inv(vectors), category_rates(shape), iter(branches)
    patterns, counts = np.unique(alignment, axis=1, return_counts=True)

    def partials(node):
        if isinstance(node, int):
            return np.broadcast_to(np.eye(4)[patterns[node]], (CATEGORIES, len(counts), 4))
        below = []
        for child in node:
            decay = np.exp(np.outer(rates * next(lengths), values))
            transition = np.einsum("ik,ck,kj->cij", vectors, decay, inverse).real
            below.append(partials(child) @ transition.swapaxes(1, 2))
        return np.prod(below, axis=0)

    sites = special.logsumexp(np.log(partials(TREE) @ frequencies), axis=0, b=1 / CATEGORIES)
    prior = stats.expon.logpdf(branches, scale=0.1).sum()
    return -(counts @ sites + prior + stats.dirichlet.logpdf(frequencies, [2, 2, 2, 2]))
