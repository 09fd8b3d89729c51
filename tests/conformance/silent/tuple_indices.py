"""A tuple of integers picks one element, however the tuple was built, in a compiled loop too."""

import numpy as np

from tests.conformance.cases import case, real


@case(real(5, 5), real(6))
def write_at_tuple_of_generator(start, rates):
    field = start.copy()
    middle = tuple(n // 2 for n in field.shape)
    for rate in rates:
        field[middle] -= rate
    return np.sum(field**2)


@case(real(5, 5), real(6))
def read_at_tuple_of_generator(field, rates):
    middle = tuple(n // 2 for n in field.shape)
    total = 0.0
    for rate in rates:
        total += np.sum(field[middle] * rate)
    return total


@case(real(5, 5), real(6), [1, 3])
def write_at_tuple_of_list_made_earlier(start, rates, place):
    field = start.copy()
    source = tuple(place)
    for rate in rates:
        field[source] += rate
    return np.sum(field**2)
