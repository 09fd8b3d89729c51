"""Library calls on which users of other tools got stuck."""

import numpy as np
import pandas as pd
from scipy import interpolate, sparse, special, stats
from scipy.sparse.linalg import eigs

from tests.conformance.cases import case, positive, real


def weighted(y):
    """A sum in which every entry has its own weight."""
    k = np.arange(1.0, np.size(y) + 1).reshape(np.shape(y))
    return np.sum(np.cos(k * k) * y)


# Smooth functions whose chain rule passes through a singular step.


@case(np.diag([2.0, 2.0, 5.0]))
def matrix_log_through_eigh_at_repeated_eigenvalue(a):
    values, vectors = np.linalg.eigh((a + a.T) / 2)
    return weighted(vectors @ np.diag(np.log(values)) @ vectors.T)


@case(np.array([[0.6, -0.8, 0.0], [0.8, 0.6, 0.0], [0.0, 0.0, 1.0]]))
def nearest_rotation_to_a_rotation(a):
    u, _, vt = np.linalg.svd(a)
    return weighted(u @ vt)


# Existing code that other tools cannot take as it is.


@case(real(6, 5))
def bivariate_spline_of_a_table(table):
    surface = interpolate.RectBivariateSpline(np.arange(6.0), np.arange(5.0), table, kx=3, ky=1)
    return weighted(surface.ev([0.4, 2.2, 4.7], [3.1, 0.6, 1.9]))


WEATHER = pd.DataFrame(real(9, 3), columns=["damp", "heat", "smog"])


@case(real(3))
def regression_on_a_data_frame(values):
    design = WEATHER.iloc[:, :-1].copy()
    design.insert(0, "one", 1)
    weights = pd.Series(values, index=design.columns)
    return np.square(design @ weights - WEATHER["smog"]).mean()


@case(np.array([0.3, -0.2]), 0.4, rtol=1e-5)
def bivariate_normal_cdf(mean, correlation):
    cov = [[1.0, correlation], [correlation, 1.0]]
    return np.log(stats.multivariate_normal.cdf([0.5, 0.1], mean=mean, cov=cov))


@case(0.7, 1.4, 2.3, 0.45)
def gauss_hypergeometric_in_its_parameters(a, b, c, z):
    return special.hyp2f1(a, b, c, z)


def helmholtz(permittivity):
    n = len(permittivity)
    second = sparse.diags([1.0, -2.0, 1.0], [-1, 0, 1], shape=(n, n), format="csc")
    return second + sparse.diags(0.3 * permittivity * (1 + 0.05j), format="csc")


@case(positive(14))
def few_eigenvalues_of_a_complex_sparse_matrix(permittivity):
    values = eigs(
        helmholtz(permittivity), k=2, sigma=0.5, v0=np.ones(14), return_eigenvectors=False
    )
    return np.max(values.real)
