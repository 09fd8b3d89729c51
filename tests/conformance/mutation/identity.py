"""Ways for a value to change or keep its identity where a table of adjoints would not expect it."""

import itertools

import numpy as np

from tests.conformance.cases import case, positive, real

W = np.array([0.7, -1.3, 2.1, 0.4])


@case(1.3)
def conversions_return_the_same_object(x):
    return float(x) * +x * x.real


@case(real(4))
def broadcast_view_overlaps_itself(x):
    held = [np.broadcast_to(np.sin(x), (3, 4))]
    return np.sum(held[0] * W) + np.sum(held[0])


@case(real(4))
def accumulate_iterates_an_array(x):
    return sum(w * np.sin(total) for w, total in zip(W, itertools.accumulate(x), strict=True))


@case(real(3, 2), refusal="allowed")
def dict_is_built_from_rows(x):
    return sum(key * value**2 for key, value in dict(x).items())


@case(positive(), refusal="allowed")
def equal_values_share_a_cache_entry(x):
    cache = {}
    for value in (x, 2 * x - x):
        if value not in cache:
            cache[value] = np.sin(value)
    return sum(key * found for key, found in cache.items())


@case(real(4), refusal="allowed")
def shape_is_assigned_after_use(x):
    a = np.cos(x)
    first = np.sum(W * a * a)
    a.shape = (2, 2)
    return first + a[1, 0] * a[0, 1]


@case(real(4), refusal="allowed")
def through_a_copied_structured_array(x):
    rows = np.zeros(4, dtype=[("mass", float), ("tag", int)])
    rows["mass"] = x * x
    return np.sum(W * rows.copy()["mass"])
