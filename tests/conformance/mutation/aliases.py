"""Two names for one array, and the operations that do or do not make a second one."""

import numpy as np

from tests.conformance.cases import case, positive, real

W = np.array([0.7, -1.3, 2.1, 0.4, -0.9, 1.6])
M = W.reshape(2, 3)


@case(real(6))
def augmented_assignment_is_seen_through_an_alias(x):
    a = np.sin(x)
    b = a
    b *= x
    b = b + 1.0
    b += x
    return np.sum(W * a * b)


@case(np.array(0.7))
@case(np.float64(0.7))
@case(0.7)
def augmented_assignment_rebinds_scalars_only(x):
    y = x
    y *= 3.0
    y += np.sin(x)
    return x * y


@case(real(6))
def element_is_a_copy_and_slice_is_a_view(x):
    a = x * x
    element, window = a[1], a[1:2]
    element += x[0]
    a *= np.cos(x)
    return element * window[0] + np.sum(W * a)


@case(real(6))
def chained_assignment_shares_one_array(x):
    a = b = np.zeros(6)
    a += x
    b += np.sin(a)
    return np.sum(W * a * b)


@case(positive(6))
def array_is_its_own_operand(x):
    a = x + 0.5
    a *= a
    a += a
    a /= a[0]
    a -= a.mean()
    return np.sum(W * np.sin(a))


@case(real(6))
def overlapping_slices_read_old_values(x):
    a = np.sin(x)
    a[1:] += a[:-1]
    a[:-2] *= a[2:]
    a[:] = a[::-1]
    return np.sum(W * a**2)


@case(real(6))
def asarray_aliases_and_array_copies(x):
    a = np.cos(x)
    same, other = np.asarray(a, dtype=float), np.array(a)
    same[0] = x[1] ** 2
    other[1] = x[2] ** 3
    return np.sum(W * a * np.sin(other))


@case(real(6), -0.5)
@case(real(6), 0.5)
def alias_is_chosen_at_run_time(x, t):
    a, b = np.sin(x), np.cos(x)
    target = a if t > 0 else b
    target[1:4] *= t * x[:3]
    return np.sum(W * a * b**2)


@case(real(6))
def constant_array_becomes_active_through_an_earlier_view(x):
    a = np.ones(6)
    head, tail = a[:4], a[2:]
    tail *= x[:4]
    return np.sum(W[:4] * np.sin(head))


@case(real(2, 3))
def writes_through_transpose_reshape_and_ravel(x):
    a = np.sin(x)
    a.T[2] *= x[:, 0]
    a.reshape(3, 2)[1] += x[0, :2] ** 2
    a.ravel()[::5] = x[1, 1]
    a[1][1] = a[0][1] * a[1][0]
    return np.sum(M * a**2)


@case(real(2, 3))
def writes_to_copies_leave_the_original(x):
    a = np.sin(x)
    copies = [a.flatten(), a[[1, 0]], a.astype(float), a.T.reshape(6), a[:, :2].ravel(), +a]
    for k, c in enumerate(copies):
        c[0] = x[0, 1] * k
    return np.sum(M * a**2) + sum(np.sum(np.cos(c)) for c in copies)


@case(np.asfortranarray(real(2, 3)))
@case(real(2, 3))
def memory_order_decides_whether_reshape_is_a_view(x):
    a = np.sin(x)
    flat = a.reshape(-1)
    flat *= W
    return np.sum(a**2) + np.sum(np.cos(flat))


@case(real(6), real(6))
def writes_through_real_and_imag(x, y):
    z = np.exp(1j * x)
    z.real *= y
    part = z.imag
    part[:3] = y[3:] ** 2
    return np.sum(W * (z**2).imag + np.abs(z))


@case(real(2, 3))
def rows_from_iteration_are_views(x):
    a = np.exp(x)
    for row in a:
        row /= row.sum()
    for value in a[0]:
        value *= 10.0
    return np.sum(M * a**2)


@case(real(3, 3), real(3))
def diagonal_is_written_through_flat(x, d):
    a = x @ x.T
    diagonal = a.diagonal()
    a.flat[::4] += d**2
    return np.sum(np.sin(a) * W[:3]) + np.sum(W[3:] * diagonal**2)
