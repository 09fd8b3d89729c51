"""NumPy routines and user functions that write into their arguments."""

import numpy as np

from tests.conformance.cases import case, real

W = np.array([0.7, -1.3, 2.1, 0.4, -0.9, 1.6])


@case(real(6))
def out_is_also_an_input_and_the_result(x):
    a = x * 0.5
    np.sin(a, out=a)
    same = np.multiply(a, x, a)
    np.exp(same[:3], out=same[3:])
    return np.sum(W * a**2)


@case(real(6))
def out_with_where_keeps_the_other_elements(x):
    a = np.cos(x)
    np.divide(x, W + x**2, out=a, where=W > 0.5)
    return np.sum(W * a**2)


@case(real(3, 3), real(3))
def copyto_put_and_fill_diagonal(x, v):
    a = np.sin(x)
    np.copyto(a, v**2, where=np.tri(3, dtype=bool))
    np.put(a, [1, 6, 7], v[:2])
    np.fill_diagonal(a, a[0, 2] * v[2])
    return np.sum(np.sin(a * W[:3]) * W[3:, None])


@case(real(6), real(4))
def add_at_accumulates_repeats(x, v):
    a = np.cos(x)
    np.add.at(a, [3, 0, 3, 3], v**2)
    return np.sum(W * np.sin(a))


@case(np.array([0.4, -0.9, 1.1]), np.array([0.8, 1.5, -0.2, 0.3, 0.6]))
def maximum_at_keeps_one_winner(x, v):
    a = x.copy()
    np.maximum.at(a, [0, 0, 1, 2, 2], v)
    return np.sum(W[:3] * np.sin(a))


@case(np.array([0.4, -0.9, 1.1, -0.7, 1.8, -0.2]))
def sort_and_fill_in_place(x):
    a = np.sin(2 * x)
    a[:4].sort()
    a[4:5].fill(x[0] * x[1])
    return np.sum(W * a**2)


def add_product(target, source):
    target += np.sin(source)
    target *= source
    source = source * 0.0


@case(real(6))
def callee_writes_into_its_argument(x):
    a = np.ones(6)
    add_product(a, x)
    add_product(a[::2], x[:3])
    return np.sum(W * a**2)


@case(real(6))
def one_array_is_both_arguments_of_a_callee(x):
    a, b = np.cos(x), np.cos(x)
    add_product(a, x)
    add_product(b, b)
    return np.sum(W * a * b)


def doubled_in_place(a):
    a *= 2.0
    return a


@case(real(6))
def later_operand_changes_an_earlier_one(x):
    a = np.sin(x)
    y = a * doubled_in_place(a)
    z = (a + 1.0) * doubled_in_place(a)
    return np.sum(W * np.sin(y + z))


@case(real(6))
def differentiated_argument_is_overwritten(x):
    first = np.sum(W * x**3)
    x[0] = x[1] * x[2]
    x *= np.cos(x)
    return first + np.sum(W * x**2)


@case(real(6), np.zeros(6), wrt=(0,))
def work_array_argument_carries_the_gradient(x, work):
    work += np.sin(x)
    work[1:] *= x[:-1]
    return np.sum(W * work**2)
