"""Inputs at which a textbook rule gives NaN, a wrong number or a wrong shape."""

import numpy as np
from scipy import special

from tests.conformance.cases import case, cplx, real
from tests.conformance.losses import weighted

W = np.array([1.0, 2.0, 3.0])


@case(
    np.array([[3.0, 4.0], [0.0, 0.0], [0.0, -2.0]]), expect=([[0.6, 0.8], [0.0, 0.0], [0.0, -3.0]],)
)
def where_discards_length_of_zero_row(points):
    lengths = np.sqrt((points * points).sum(axis=-1))
    return np.sum(W * np.where(lengths < 0.25, 0.25, lengths))


@case(np.array([1.0, -2.0, 0.5]), expect=(W,))
def squared_distance_at_the_target(x):
    return np.linalg.norm(x - np.array([1.0, -2.0, 0.5])) ** 2 + W @ x


@case(np.array([[0.0, 2.0], [0.0, -3.0]]), expect=([[-3.0, 0.0], [-2.0, 0.0]],))
def det_with_zero_column_gives_cofactors(a):
    return np.linalg.det(a)


@case(np.array([1.5, 2.0, 3.0]), expect=([0.0, 18 * np.log(3.0), 0.0],))
def exponent_of_zero_base(p):
    return np.sum(W * np.array([0.0, 3.0, 0.0]) ** p)


@case(0.0, expect=(-2.0,))
def monomials_from_degree_zero_at_the_origin(t):
    return np.dot(np.array([5.0, -2.0, 7.0, 1.0]), t ** np.arange(4))


@case(
    np.array([0.0, 2.0, 0.0]),
    np.array([3.0, 0.5, 0.2]),
    expect=(W * np.log([3.0, 0.5, 0.2]), [0.0, 8.0, 0.0]),
)
def xlogy_is_linear_through_zero(counts, rates):
    return np.sum(W * special.xlogy(counts, rates))


@case(real(2, 4), real(2, 1))
def einsum_stretches_axis_of_length_one(a, b):
    return weighted(np.einsum("ij,ij->i", a, b))


@case(real(4, 2))
def assignment_with_repeated_index_keeps_last_row(rows):
    table = np.zeros((3, 2))
    table[[1, 2, 1, 1]] = rows
    return weighted(table)


@case(real(3, 4))
def nested_loop_over_triangle_of_unpacked_shape(m):
    height, width = m.shape
    total = 0
    for row in np.arange(height):
        for column in np.arange(row + 1, width):
            total = total + (column - 0.3 * row) * m[row, column] ** 2
    return total


@case(cplx(4), cplx(4))
def vdot_conjugates_first_argument(a, b):
    return np.real((0.4 - 1.1j) * np.vdot(a, b))


@case(np.array([[2.0, 2.0], [1.0, 5.0]]), expect=([[0.0, 0.0], [-1.0, 1.0]],))
def std_of_constant_row_is_zero(x):
    return np.sum(W[:2] * np.std(x, axis=1))


@case(np.array([0.0, 1e-8, -3e-7]), expect=(-1e6 * W * np.pi**2 / 3 * [0.0, 1e-8, -3e-7],))
def sinc_at_and_near_zero(x):
    return 1e6 * np.sum(W * np.sinc(x))
