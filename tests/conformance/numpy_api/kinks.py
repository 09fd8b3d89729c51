"""Kinks, ties and non-finite values: the subgradient to choose, and where zero must stay zero."""

import numpy as np

from tests.conformance.cases import case

W = np.array([1.0, 2.0, 3.0, 4.0])


@case(np.array([-2.0, 0.0, 3.0, -0.0]), expect=([-1.0, 0.0, 3.0, 0.0],))
def abs_at_zero_is_zero(x):
    return np.sum(W * np.abs(x))


@case(
    np.array([1.0, 2.0, 0.0, -1.0]),
    np.array([1.0, 0.0, 0.0, 5.0]),
    expect=([0.5, 2.0, 1.5, 0.0], [0.5, 0.0, 1.5, 4.0]),
)
def maximum_tie_gives_half_to_each(a, b):
    return np.sum(W * np.maximum(a, b))


@case(
    np.array([[3.0, 1.0, 3.0, 3.0], [0.0, 2.0, 2.0, 1.0]]),
    expect=([[1.0, 0.0, 1.0, 1.0], [0.0, 4.0, 4.0, 0.0]],),
)
def max_ties_split_evenly(x):
    return np.sum(np.array([3.0, 8.0]) * np.max(x, axis=1))


@case(np.array([0.0, 0.5, 1.0, 2.0]), expect=([1.0, 2.0, 3.0, 0.0],))
def clip_passes_gradient_at_its_bounds(x):
    return np.sum(W * np.clip(x, 0.0, 1.0))


@case(np.array([[0.0, 0.0], [3.0, -4.0]]), expect=([[0.0, 0.0], [1.2, -1.6]],))
def norm_of_zero_row_is_zero(x):
    return np.sum(W[:2] * np.linalg.norm(x, axis=1))


@case(np.array([2.0, 1.0, 2.0, 1.0]), expect=([3.0, 1.0, 4.0, 2.0],))
def stable_sort_keeps_order_of_ties(x):
    return np.sum(W * np.sort(x, kind="stable"))


@case(np.array([0.0, 2.0, -1.0, 0.5]), expect=([0.0, 1.0, 0.0, 8.0],))
def where_hides_log_of_zero_and_negative(x):
    return np.sum(W * np.where(x > 0, np.log(x), 0.0))


@case(np.array([0.0, 4.0, 1.0, 16.0]), expect=([np.inf, 0.5, 1.5, 0.5],))
def sqrt_at_zero_is_infinite_in_that_entry_alone(x):
    return np.sum(W * np.sqrt(x))
