"""Writing into arrays: overwritten elements lose their gradient and the written value gains it."""

import numpy as np

from tests.conformance.cases import case, cplx, real

W = np.array([0.7, -1.3, 2.1, 0.4, -0.9, 1.6])
M = W.reshape(2, 3)


@case(real(6))
def element_is_overwritten_using_itself(x):
    a = np.sin(x)
    a[2] = a[2] * a[0]
    a[-1] = 5.0
    a[0] = a[2] ** 2
    return np.sum(W * a**2)


@case(real(6), real(3))
def strided_slices_are_overwritten(x, y):
    a = x * x
    a[::-2] = np.sin(y) * a[:3]
    a[1:3] = y[0]
    return np.sum(W * np.sin(a))


@case(np.array([0.4, -0.9, 1.1, -0.7, 1.8, -0.2]))
def masked_assignment_changes_its_own_mask(x):
    a = x.copy()
    a[a < 0] = a[a < 0] ** 2
    a[a > 1] *= -x[0]
    a[a < -0.6] = 0.0
    return np.sum(W * np.sin(a))


@case(real(6), real(5))
def last_write_wins_at_a_repeated_index(x, v):
    a = x * 1.0
    a[[1, 4, 1, -2, 0]] = v**2
    return np.sum(W * np.sin(a))


@case(real(6), real(4))
def augmented_fancy_index_adds_once_per_place(x, v):
    a, idx = np.cos(x), np.array([3, 0, 3, 3])
    a[idx] += v
    a[idx] *= v
    return np.sum(W * a**2)


@case(real(3), real(2), 0.7)
def assignment_broadcasts_the_value(row, column, t):
    a = np.zeros((3, 2, 3))
    a[0] = row
    a[1, ...] = column[:, None]
    a[2] = t
    a[2, 1, :] = (row * t)[None, None, :]
    return np.sum(M * np.sin(a[0] * a[1] + a[2]))


@case(real(6), cplx(2))
def real_values_go_into_a_complex_array(x, z):
    a = np.zeros(6, dtype=complex)
    a[:] = x
    a[1:3] *= z
    a += 1j * x[::-1]
    return np.sum(W * (a**3).imag)


@case(np.array([2.3, -1.6, 0.8, 3.7, 1.2, -2.4]))
def floats_are_truncated_by_an_integer_array(x):
    counts = np.zeros_like(np.arange(6))
    counts[:] = x * 1.5
    counts[0] = x[3] ** 2
    return np.sum(W * counts * np.sin(x))


@case(real(6))
def recurrence_fills_an_empty_buffer(x):
    a = np.empty(8)
    a[0] = x[0]
    for i in range(1, 6):
        a[i] = np.sin(a[i - 1]) * x[i] + a[i // 2]
    return np.sum(W * a[:6] ** 2)


@case(real(2, 3))
def swapping_elements_works_and_swapping_rows_does_not(x):
    a = np.sin(x)
    a[0, 0], a[1, 2] = a[1, 2], a[0, 0]
    before = np.sum(M * a**2)
    a[0], a[1] = a[1], a[0]
    return before + np.sum(M * a**3)


@case(real(6))
def targets_are_assigned_left_to_right(x):
    a, i = x * 1.0, 0
    i, a[i] = 3, a[i] ** 2
    a[i] = i = 1
    return np.sum(W * np.sin(a)) * a[i]
