"""Compliance of a cantilever meshed with square elements, with filtered and projected densities."""

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.linalg import splu

from tests.conformance.cases import case, uniform

NX, NY = 6, 3


def element_stiffness(poisson):
    elastic = np.array([[1, poisson, 0], [poisson, 1, 0], [0, 0, (1 - poisson) / 2]])
    points, weights = np.polynomial.legendre.leggauss(2)
    stiffness = 0
    for (i, j), weight in np.ndenumerate(np.outer(weights, weights)):
        xi, eta = points[i], points[j]
        dx = np.array([eta - 1, 1 - eta, 1 + eta, -1 - eta]) / 2
        dy = np.array([xi - 1, -1 - xi, 1 + xi, 1 - xi]) / 2
        strain = np.kron(dx, [[1], [0], [0]] * np.array([1, 0])) + np.kron(
            dy, np.diag([0, 1, 0])[:, :2]
        )
        strain[2, 0::2], strain[2, 1::2] = dy, dx
        stiffness += weight / 4 * np.linalg.multi_dot([strain.T, elastic, strain])
    return stiffness / (1 - poisson**2)


@case(uniform(0.5, 0.9, NX, NY), 0.3, rtol=1e-4)
def compliance(design, poisson):
    smooth = ndimage.gaussian_filter(design, sigma=0.8, mode="reflect")
    density = 0.5 + np.tanh(4 * (smooth - 0.5)) / (2 * np.tanh(2))
    nodes = np.arange((NX + 1) * (NY + 1)).reshape(NX + 1, NY + 1)
    corners = np.dstack([nodes[:-1, :-1], nodes[1:, :-1], nodes[1:, 1:], nodes[:-1, 1:]])
    dofs = (2 * corners[..., None] + [0, 1]).reshape(-1, 8)
    entries = (1e-3 + density.ravel() ** 3)[:, None] * element_stiffness(poisson).flatten()
    rows, columns = np.repeat(dofs, 8, axis=1).ravel(), np.tile(dofs, 8).ravel()
    stiffness = coo_array((entries.ravel(), (rows, columns))).tocsc()
    free = np.setdiff1d(np.arange(2 * nodes.size), np.arange(2 * (NY + 1)))
    force, displacement = np.zeros((2, 2 * nodes.size))
    force[-1] = -1
    displacement[free] = splu(stiffness[free, :][:, free]).solve(force[free])
    perimeter = np.hypot(*np.gradient(density)).sum()
    return force @ displacement + 50 * (density.mean() - 0.4) ** 2 + 0.1 * perimeter
