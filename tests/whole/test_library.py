"""Library functions that a kernel computes itself, with no call to Python."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, special

import s2sad
from tests.loops.agreement import assert_agrees, normal

BINS = np.array([2, 0, 2, 2, 1])


def weighted(*arrays):
    """A loss that tells the entries apart."""
    total = 0.0
    for array in arrays:
        flat = array.flatten()
        total += np.sum(np.sin(flat * np.arange(0.3, 0.25 + 0.1 * len(flat), 0.1))) * len(array)
    return total


def grids(a, x):
    across, down = np.meshgrid(x, a[0])
    return weighted(across * down**2, *np.meshgrid(x, a[:, 0], indexing="ij"), np.tile(x, (2, 3)))


def repeats(a, x):
    stretched = np.broadcast_to(a[:, None], (3, 2, 4))
    return weighted(np.repeat(a, 2, axis=0), x.repeat(3), stretched, np.squeeze(a[None, :, None]))


def windows(a, x):
    return weighted(sliding_window_view(a, (2, 3)), sliding_window_view(a, 2, 0), np.gradient(x))


def statistics(a, x):
    means = np.average(a, 1, np.exp(x[:4])) + np.average(a, weights=a**2)
    return weighted(means, special.log_softmax(a, axis=0), np.corrcoef(a[0], a[1]), np.cov(a))


def scatters(a, x):
    tied = np.stack([x[0], x[1], x[0], x[0] - 1, x[4]])
    peaks, floors = np.stack([x[1], x[4] + 1, -9.0]), a[:, 0].copy()
    np.maximum.at(peaks, BINS, tied)
    np.minimum.at(floors, BINS, x)
    return weighted(peaks, floors, np.bincount(BINS, x) / np.bincount(BINS, minlength=2))


def triangles(a, x):
    upper = linalg.cholesky(a @ a.T + np.eye(3))
    solved = linalg.solve_triangular(upper, a), linalg.solve_triangular(a[:, :3], x[:3], lower=True)
    return weighted(upper, *solved, linalg.cho_solve((upper, False), x[2:]))


def exponentials(a, x):
    rates = np.diag(x[:2], 1) + np.diag(x[2:3], -2) + np.hypot(*x[3:]) * a[:, :3]
    return weighted(linalg.expm(rates), linalg.expm(-3j * rates).imag, linalg.expm(0.01 * rates))


def complex_systems(a, x):
    matrix = a[:, :3] + 1j * a[:, 1:]
    inverse, many = np.linalg.inv(matrix), np.linalg.solve(matrix, a)
    one = np.linalg.solve(a[:, :3], np.exp(1j * x[:3]))
    return weighted(inverse.imag, many.real, np.abs(one)) + np.vdot(many, a + 1j).imag


def complex_arrays(a, x):
    z = np.tril(a * np.exp(1j * x[:4]))
    z = np.where(a > 0, z, x[4]) + np.tensordot(z, z.T, 1).diagonal()[:, None]
    return weighted(np.abs(np.vstack([z, z.conj()]) + 1j))


@pytest.mark.parametrize(
    "function",
    [
        *(grids, repeats, windows, statistics, scatters, triangles, exponentials),
        *(complex_systems, complex_arrays),
    ],
)
def test_it_is_all_compiled_and_agrees(function, outcomes):
    args = normal(3, 4), normal(5)
    assert_agrees(function, *args, argnums=(0, 1))
    assert outcomes == [None]
    assert "is one kernel." in s2sad.explain(s2sad.grad(function, (0, 1), jit=True), *args)


def test_vdot_conjugates_a_list_too():
    def f(x):
        return np.vdot([x[0] * 1j + x[1], x[1] + 2j], np.array([1 + 2j, 3 - 1j])).real

    assert_agrees(f, normal(2))


def test_a_table_that_is_not_sorted_is_still_refused(outcomes):
    def f(x, nodes):
        return np.sum(np.interp(x, nodes, np.arange(5.0) ** 2))

    assert_agrees(f, normal(6), np.sort(normal(5)))
    with pytest.raises(s2sad.UnsupportedError, match="nodes that do not increase"):
        s2sad.grad(f, jit=True)(normal(6), normal(5))
    assert outcomes[0] is None and "not sorted" in outcomes[1]


def test_indices_from_python_serve_every_pass(outcomes, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "s2sad.native.host.call_outs.address_of", lambda x: calls.append(x) or x.ctypes.data
    )

    def f(a):
        total = 0.0
        for k in range(20):
            rows, columns = np.tril_indices(50 * len(a))  # too many for the kernel to list
            rows[0] += k % 2
            total += np.sum(np.sin(a[rows % 3, columns % 3] * k))
        return total

    assert_agrees(f, normal(3, 3))
    assert (outcomes, len(calls)) == ([None], 2)


def test_what_the_kernels_own_code_would_misread_is_left_to_numpy():
    def f(x, flags, weights):
        return weighted(np.take(x, flags), np.convolve(x, weights)[:1])

    assert_agrees(f, normal(3), np.array([True, False, True]), np.array([1.0, np.inf]))
