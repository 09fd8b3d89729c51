"""Restricted Hartree-Fock energy of a hydrogen chain in a basis of s-type Gaussians."""

import itertools

import numpy as np
import scipy.linalg
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.special import hyp1f1

from tests.conformance.cases import case, real


def boys(t):
    return hyp1f1(0.5, 1.5, -t)


def integrals(nuclei, exponents):
    centres = np.repeat(nuclei, len(exponents), axis=0)
    alpha = np.tile(exponents, len(nuclei))
    p = np.add.outer(alpha, alpha)
    mu = np.outer(alpha, alpha) / p
    r2 = squareform(pdist(centres, "sqeuclidean"))
    norm = (2 * alpha / np.pi) ** 0.75
    pair = np.outer(norm, norm) * np.exp(-mu * r2)
    overlap = pair * (np.pi / p) ** 1.5
    weighted = alpha[:, None] * centres
    middle = ((weighted[:, None] + weighted[None]) / p[..., None]).reshape(-1, 3)
    to_nuclei = cdist(middle, nuclei, metric="sqeuclidean").reshape(*p.shape, -1)
    attraction = -2 * np.pi / p * pair * boys(p[..., None] * to_nuclei).sum(-1)
    pq, total = np.multiply.outer(p, p), np.add.outer(p, p)
    apart = cdist(middle, middle, "sqeuclidean").reshape(pq.shape)
    repulsion = 2 * np.pi**2.5 / (pq * np.sqrt(total)) * boys(pq / total * apart)
    repulsion *= np.einsum("ij,kl", pair, pair)
    return overlap, mu * (3 - 2 * mu * r2) * overlap + attraction, repulsion


@case(np.outer(np.arange(4), [0, 0, 1.5]) + 0.1 * real(4, 3), np.array([1.3, 0.25]))
def energy(nuclei, exponents):
    overlap, core, eri = integrals(nuclei, exponents)
    density = np.zeros_like(overlap)
    for _ in range(8):
        coulomb = np.einsum("pqrs,rs->pq", eri, density, optimize=True)
        fock = core + coulomb - 0.5 * np.tensordot(eri, density, axes=([1, 3], [0, 1]))
        _, orbitals = scipy.linalg.eigh(fock, overlap, subset_by_index=[0, 1])
        density = 2 * orbitals @ orbitals.T
    nuclear = sum(1 / np.linalg.norm(a - b) for a, b in itertools.combinations(nuclei, 2))
    return 0.5 * np.trace(density @ (core + fock)) + nuclear
