"""A constant stays a constant after sharing a container with a differentiated value."""

import numpy as np

from tests.conformance.cases import case, real


@case(real(3))
def constant_matrix_decomposed_after_sharing_a_list(x):
    inputs = [x, np.eye(3)]
    values, vectors = np.linalg.eigh(2 * inputs[1])
    return np.sum(values * (vectors.T @ inputs[0]) ** 2)
