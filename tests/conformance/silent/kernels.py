"""Native kernels must keep Python's meaning. Run these with CONFORMANCE_JIT=1 too."""

import warnings

import numpy as np

from tests.conformance.cases import case, positive, real

# A loop kernel gives back every array in C order.


@case(real(4, 5))
def memory_order_after_a_loop(x):
    field = x.T
    for _ in range(3):
        field = field + 0.1 * np.sin(field)
    return field.ravel(order="K") @ np.arange(20.0)


@case(np.asfortranarray(real(4, 5)))
def boundary_set_through_a_column_major_view(field):
    for _ in range(3):
        field = field + 0.1 * np.sin(field)
    field.reshape(-1, order="F")[:4] = 0.0
    return np.sum(field**2)


# An integer that could be a float on another path is held as a float.


@case(positive(30), False)
def integer_state_beside_an_untaken_division(x, rescale):
    state, total = 1, 0.0
    for i in range(30):
        state = (state * 1103515245 + 12345) % 2147483648
        if rescale:
            state = state / 2
        total += x[i] * (state % 7)
    return total


# A kernel does not raise where NumPy does, so the program takes another branch.


def log_likelihood(x):
    return np.sum(np.log(x - 3.0))


@case(positive(6))
def penalty_when_a_warning_is_raised(x):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return log_likelihood(x)
        except RuntimeWarning:
            return np.sum(x**2)


LAPLACIAN = np.array([[3.0, -1.0, -2.0], [-1.0, 4.0, -3.0], [-2.0, -3.0, 5.0]])


def total_potential(currents):
    total = 0.0
    for row in currents:
        total += np.sum(np.linalg.solve(LAPLACIAN, row))
    return total


@case(real(2, 3))
def fallback_when_a_matrix_is_singular(currents):
    try:
        return total_potential(currents)
    except np.linalg.LinAlgError:
        return np.sum(currents @ np.linalg.pinv(LAPLACIAN) * currents)
