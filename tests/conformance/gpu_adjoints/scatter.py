"""Scatter (ufunc.at, bincount, reduceat) and gather (fancy indexing, take)."""

import numpy as np

from tests.conformance.cases import case, cplx, positive, real
from tests.conformance.losses import phased, weighted

BUCKET = np.array([2, 0, 2, 4, 0, 2])  # buckets 1 and 3 stay untouched


@case(real(6))
def add_at_repeated_indices(src):
    out = np.zeros(5)
    np.add.at(out, BUCKET, src)
    return weighted(out**2)


@case(real(4, 3), real(4, 3))
def subtract_at_rows_with_negative_indices(dst, src):
    out = dst.copy()
    np.subtract.at(out, [-1, 0, 3, -4], src)
    return weighted(np.sin(out))


@case(real(3, 4), real(5))
def add_at_tuple_of_indices(dst, src):
    out = dst * 2.0
    np.add.at(out, (np.array([0, 2, 0, 1, 0]), np.array([3, 1, 3, -1, 0])), src)
    return weighted(out**2)


@case(real(3), real())
def add_at_two_dimensional_index_broadcasts_values(row, s):
    out = np.zeros(4)
    # NumPy 2.4 reads out of bounds when `at` itself broadcasts a row over a 2-D index.
    np.add.at(out, np.array([[0, 3, 3], [1, 0, 3]]), np.broadcast_to(row, (2, 3)))
    np.add.at(out, [1, 1, 2], s)
    return weighted(out**2)


@case(real(4), real(0))
def add_at_empty_index(dst, src):
    out = dst.copy()
    np.add.at(out, np.array([], dtype=int), src)
    return weighted(out**2)


@case(cplx(6), real(6))
def add_at_complex_and_real_values(z, x):
    out = np.zeros(5, dtype=complex)
    np.add.at(out, BUCKET, z)
    np.add.at(out, BUCKET[::-1], x)
    return phased(out**2)


@case(real(5), real(6))
def multiply_at_repeated_indices(dst, src):
    out = dst.copy()
    np.multiply.at(out, BUCKET, src)
    return weighted(out)


@case(real(5), np.array([1.5, -2.0, 0.0, 0.0, 0.7, 3.0]))
def multiply_at_one_zero_in_a_bucket(dst, src):
    out = dst.copy()
    np.multiply.at(out, BUCKET, src)
    return weighted(out)


@case(real(5), np.array([0.0, -2.0, 1.5, 0.4, 0.7, 0.0]))
def multiply_at_two_zeros_in_a_bucket(dst, src):
    out = dst.copy()
    np.multiply.at(out, BUCKET, src)
    return weighted(out)


@case(cplx(5), cplx(6))
def multiply_at_complex_values(dst, src):
    out = dst.copy()
    np.multiply.at(out, BUCKET, src)
    return phased(out)


@case(real(5, 2), positive(6, 2))
def divide_at_rows(dst, src):
    out = dst.copy()
    np.divide.at(out, BUCKET, src)
    return weighted(out)


@case(real(6, 2))
def maximum_at_from_minus_infinity(src):
    out = np.full((5, 2), -np.inf)
    np.maximum.at(out, BUCKET, src)
    return weighted(np.exp(out))


@case(np.array([-3.0, 0.2, 1.0, -0.5, 2.0]), np.array([0.4, 0.1, -0.6, 1.1, -1.0, 0.9]))
def minimum_at_where_destination_may_win(dst, src):
    out = dst.copy()
    np.minimum.at(out, BUCKET, src)
    return weighted(out**2)


@case(np.array([2.0, 1.0, 2.0, 5.0, 3.0, 2.0]), expect=([2.0, 0.0, 2.0, 4.0, 1.0, 2.0],))
def maximum_at_ties_split_evenly(src):
    out = np.zeros(5)
    np.maximum.at(out, BUCKET, src)
    return np.sum(np.array([1.0, 2.0, 6.0, 3.0, 4.0]) * out)


@case(
    np.array([1.0, 4.0]), np.array([1.0, 1.0, 4.0, 0.5]), expect=([1.0, 4.0], [1.0, 1.0, 4.0, 0.0])
)
def maximum_at_destination_shares_a_tie(dst, src):
    out = dst.copy()
    np.maximum.at(out, [0, 0, 1, 1], src)
    return 3.0 * out[0] + 8.0 * out[1]


@case(real(6))
def scatter_mean_through_bincount(src):
    totals = np.bincount(BUCKET, weights=src, minlength=7)
    counts = np.bincount(BUCKET, minlength=7)
    return weighted(np.sin(totals / np.maximum(counts, 1)))


@case(real(4, 3).astype(np.float32))
def gather_rows_by_two_dimensional_index(table):
    return weighted(table[np.array([[0, -1, 0], [3, 3, 1]])] ** 2) + 20.0


@case(cplx(3, 4))
def gather_complex_by_broadcast_index_pair(z):
    return phased(z[np.array([[2], [0], [2]]), np.array([1, -3, 3])] ** 2)


@case(real(2, 4, 3))
def take_along_middle_axis_and_flat(x):
    return weighted(np.take(x, [[3, 0], [3, -2]], axis=1)) + weighted(np.take(x, [5, 5, 23]) ** 2)


@case(real(3, 4))
def take_along_axis_repeated(x):
    return weighted(
        np.take_along_axis(x, np.array([[0, 0, 3], [2, 1, 2], [-1, 3, 0]]), axis=1) ** 2
    )


@case(real(7, 2))
def add_reduceat_with_empty_and_overlapping_segments(x):
    return weighted(np.add.reduceat(x, [0, 3, 3, 5, 1], axis=0) ** 2)


@case(real(2, 7))
def maximum_reduceat_segments(x):
    return weighted(np.maximum.reduceat(x, [0, 2, 6], axis=1))
