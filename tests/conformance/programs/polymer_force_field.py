# ruff: noqa: B905, C408
"""Potential energy of a charged bead chain in a periodic box: bonded, Lennard-Jones and Coulomb."""

import math

import numpy as np
from scipy.special import erfc

from tests.conformance.cases import case, real

N_BEADS = 12
CUTOFF = 2.5
EWALD_ALPHA = 0.9

turn = 1.3 * np.arange(N_BEADS)
helix = np.c_[0.7 * np.cos(turn), 0.7 * np.sin(turn), 0.4 * turn] + 0.05 * real(N_BEADS, 3)
force_field = dict(k_bond=100.0, r0=1.0, k_angle=5.0, theta0=1.9, k_tors=0.8, eps=0.6, sigma=1.1)


def minimum_image(d, box):
    return d - box * np.round(d / box)


def bonded_energy(pos, box, ff):
    bonds = minimum_image(pos[1:] - pos[:-1], box)
    lengths = np.sqrt((bonds * bonds).sum(-1))
    energy = 0.5 * ff["k_bond"] * np.sum((lengths - ff["r0"]) ** 2)
    for i in range(len(bonds) - 1):
        c = -np.dot(bonds[i], bonds[i + 1]) / (lengths[i] * lengths[i + 1])
        energy += 0.5 * ff["k_angle"] * (math.acos(max(-1.0, min(1.0, c))) - ff["theta0"]) ** 2
    for b1, b2, b3 in zip(bonds, bonds[1:], bonds[2:]):
        n1, n2 = np.cross(b1, b2), np.cross(b2, b3)
        phi = np.arctan2(np.linalg.norm(b2) * b1.dot(n2), n1.dot(n2))
        energy += ff["k_tors"] * (1 + np.cos(3 * phi))
    return energy


def pair_energy(pos, charges, box, ff):
    i, j = np.triu_indices(len(pos), k=3)
    r = np.linalg.norm(minimum_image(pos[i] - pos[j], box), axis=1)
    near = r < CUTOFF
    r = r[near]
    s6 = (ff["sigma"] / r) ** 6
    coulomb = (charges[i] * charges[j])[near] * erfc(EWALD_ALPHA * r) / r
    return np.sum(4 * ff["eps"] * (s6**2 - s6) + coulomb)


@case(helix, 0.5 * real(N_BEADS), np.array([6.0, 6.0, 7.0]), force_field)
def potential_energy(pos, charges, box, ff):
    pos = pos % box
    return bonded_energy(pos, box, ff) + pair_energy(pos, charges, box, ff)
