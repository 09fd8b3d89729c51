"""A short Lennard-Jones trajectory, with a k-d tree neighbour list and a Numba force kernel."""

import numpy as np
from numba import njit
from scipy.spatial import cKDTree

from tests.conformance.cases import case, real

BOX, CUTOFF, SKIN, DT = 3.6, 1.5, 0.25, 0.004
lattice = 1.2 * (np.indices((3, 3, 3)).reshape(3, -1).T + 0.5)


@njit
def pair_forces(pos, pairs, epsilon, sigma):
    forces = np.zeros_like(pos)
    energy = 0.0
    for n in range(pairs.shape[0]):
        i, j = pairs[n, 0], pairs[n, 1]
        d = pos[i] - pos[j]
        d -= BOX * np.rint(d / BOX)
        r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2]
        if r2 < CUTOFF * CUTOFF:
            s6 = (sigma * sigma / r2) ** 3
            energy += 4 * epsilon * (s6 * s6 - s6)
            f = 24 * epsilon * (2 * s6 * s6 - s6) / r2 * d
            forces[i] += f
            forces[j] -= f
    return forces, energy


@case(lattice + 0.03 * real(27, 3), 1.0, 1.02)
def final_potential_energy(start, epsilon, sigma):
    pos, vel = start.copy(), np.zeros_like(start)
    for step in range(10):
        if step % 5 == 0:
            pairs = cKDTree(pos % BOX, boxsize=BOX).query_pairs(
                CUTOFF + SKIN, output_type="ndarray"
            )
        forces, energy = pair_forces(pos, pairs, epsilon, sigma)
        vel += DT * forces
        pos += DT * vel
    return energy / len(pos)
