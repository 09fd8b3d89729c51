"""Matrices for the samples of linear algebra, and results with their arbitrary signs taken out."""

import numpy as np

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.namespaces import namespace


def dominant(a):
    """Well conditioned, and positive definite whichever triangle is read. The two differ."""
    size = a.shape[-1]
    return a + np.diag(2.0 * size + 1.5 * np.arange(size))


def spaced(a, axis):
    return namespace(a).expand_dims(a, axis=axis)


def projectors(vectors):
    return spaced(vectors, -2) * conj(spaced(vectors, -3))


def eigen_invariants(found):
    return found[0], projectors(found[1])


def singular_invariants(found):
    u, s, vh = found
    rank = s.shape[-1]
    return s, spaced(u[..., :rank], -1) * spaced(vh[..., :rank, :], -3)
