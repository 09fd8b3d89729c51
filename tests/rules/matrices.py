"""Matrices for the samples of linear algebra, and results with their arbitrary signs taken out."""

import numpy as np

from s2sad_rules.cotangents import conj


def dominant(a):
    """Well conditioned, and positive definite whichever triangle is read. The two differ."""
    size = a.shape[-1]
    return a + np.diag(2.0 * size + 1.5 * np.arange(size))


def projectors(vectors):
    return vectors[..., :, None, :] * conj(vectors[..., None, :, :])


def eigen_invariants(found):
    return found[0], projectors(found[1])


def singular_invariants(found):
    u, s, vh = found
    rank = s.shape[-1]
    return s, u[..., :, :rank, None] * vh[..., None, :rank, :]
