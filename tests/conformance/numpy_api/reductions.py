"""Reductions, scans and order statistics."""

import numpy as np

from tests.conformance.cases import case, positive, real
from tests.conformance.losses import weighted

MASK = np.array([[True, False, True, True], [False, True, True, False], [True, True, False, True]])
HOLES = np.where(MASK, 0.0, np.nan)


@case(real(2, 3, 4))
def sum_over_axis_tuple_and_keepdims(x):
    return weighted(np.sum(x, axis=(0, -1)) ** 2) + weighted(x * np.sum(x, axis=-2, keepdims=True))


@case(real(3, 4))
def sum_and_mean_with_where(x):
    return weighted(np.sum(x, axis=0, where=MASK, initial=1.5) ** 2) + weighted(
        np.mean(x, axis=1, where=MASK)
    )


@case(real(2, 3, 4).astype(np.float32))
def mean_accumulated_in_double(x):
    return weighted(np.mean(x, axis=(2, 0), dtype=np.float64) ** 2) + 5.0


@case(real(0, 3), real(3))
def reductions_of_empty_array(empty, x):
    return weighted((np.sum(empty * x, axis=0) + x) * np.prod(empty, axis=0))


@case(real(3, 4, 2))
def var_and_std_with_ddof(x):
    return weighted(np.var(x, axis=(0, 2), ddof=1)) + weighted(
        x / np.std(x, axis=1, ddof=2, keepdims=True)
    )


@case(real(3, 4), positive(4))
def average_with_differentiated_weights(x, w):
    return weighted(np.average(x, axis=1, weights=w))


@case(real(2, 3, 4))
def max_min_and_ptp(x):
    return weighted(np.max(x, axis=(0, 2))) + weighted(np.min(x, axis=-1, keepdims=True)) * np.ptp(
        x
    )


@case(np.array([[1.5, -2.0, 0.5], [3.0, 0.0, -1.5], [0.0, 2.0, 0.0]]))
def prod_with_none_one_and_two_zeros(x):
    return weighted(np.prod(x, axis=1))


@case(real(3, 4))
def cumsum_along_axis_and_flattened(x):
    return weighted(np.cumsum(x, axis=-2) ** 2) + weighted(np.cumsum(x))


@case(np.array([[1.5, 0.0, -2.0, 0.7], [0.0, 2.0, 0.0, 3.0], [0.5, -1.0, 2.0, 0.0]]))
def cumprod_with_zeros(x):
    return weighted(np.cumprod(x, axis=1))


@case(real(3, 4) + HOLES)
def nansum_and_nanmean(x):
    return weighted(np.nansum(x, axis=0) ** 2) + weighted(np.nanmean(x, axis=1))


@case(real(3, 4) + HOLES)
def nanmax_and_nanstd(x):
    return weighted(np.nanmax(x, axis=0)) + np.nanstd(x, ddof=1)


@case(real(3, 4))
def sort_along_first_axis_and_flattened(x):
    return weighted(np.sort(x, axis=0)) + weighted(np.sort(x, axis=None) ** 2)


@case(real(3, 6))
def partition_smallest_entries(x):
    parts = np.partition(x, 2, axis=1)
    return weighted(parts[:, 2]) + weighted(np.sum(parts[:, :2] ** 2, axis=1))


@case(real(4, 5))
def median_of_even_and_odd_counts(x):
    return weighted(np.median(x, axis=0)) + weighted(np.median(x, axis=1) ** 2)


@case(real(3, 7))
def quantile_and_percentile(x):
    return weighted(np.quantile(x, [0.1, 0.55], axis=1)) + np.percentile(x, 37)


@case(real(3, 4))
def ufunc_reduce_accumulate_and_outer(x):
    running = np.maximum.accumulate(x, axis=1)
    return weighted(np.subtract.outer(np.add.reduce(running), np.multiply.reduce(x, axis=1)) ** 2)
