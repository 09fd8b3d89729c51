"""Compliance, mass and aggregated stress of a plane truss from stiffness assembly and a solve."""

import numpy as np

from tests.conformance.cases import case, real, uniform

E = 200.0
DENSITY = 0.05
BARS = [
    (0, 2),
    (1, 3),
    (2, 4),
    (3, 5),
    (2, 3),
    (4, 5),
    (0, 3),
    (1, 2),
    (2, 5),
    (3, 4),
    (4, 6),
    (5, 6),
]
SUPPORTS = [0, 1, 2, 3]
LOADS = {4: (0.0, -0.5), 6: (0.2, -1.0)}
layout = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [2, 0], [2, 1], [3, 0.5]])


def bar_geometry(xa, xb):
    L = np.linalg.norm(xb - xa)
    c, s = (xb - xa) / L
    return L, np.array([-c, -s, c, s])


@case(uniform(0.5, 1.5, len(BARS)), layout + 0.05 * real(7, 2))
def design_objective(areas, nodes):
    ndof = 2 * nodes.shape[0]
    K = np.zeros((ndof, ndof))
    mass = 0.0
    elements = []
    for e, (a, b) in enumerate(BARS):
        L, t = bar_geometry(nodes[a], nodes[b])
        dofs = [2 * a, 2 * a + 1, 2 * b, 2 * b + 1]
        K[np.ix_(dofs, dofs)] += E * areas[e] / L * np.outer(t, t)
        mass += DENSITY * areas[e] * L
        elements.append((L, t, dofs))

    F = np.zeros(ndof)
    for node, load in LOADS.items():
        F[2 * node : 2 * node + 2] = load

    free = np.setdiff1d(np.arange(ndof), SUPPORTS)
    u = np.zeros(ndof)
    u[free] = np.linalg.solve(K[free][:, free], F[free])

    stress = np.array([E / L * (t @ u[dofs]) for L, t, dofs in elements])
    return F @ u + mass + 0.1 * np.linalg.norm(stress, ord=8)
