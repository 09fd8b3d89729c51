"""Sparse matrices that the function makes for itself."""

import numpy as np
import pytest
from scipy import sparse

import s2sad
from tests.loops.agreement import assert_agrees, assert_close, normal

ROWS, COLUMNS = np.array([3, 0, 5, 3, 1, 3, 4]), np.array([1, 0, 2, 1, 5, 4, 3], np.int32)
GIVEN = sparse.csc_matrix(np.triu(normal(6, 6)))


def pressed(matrix, x):
    for _ in range(3):
        x = np.sin(matrix.T @ np.cos(matrix @ x)) + (x.T @ matrix.T @ matrix).T / 9
    return np.sum(np.abs(x) ** 2 * np.arange(x.size).reshape(x.shape))


def with_repeated_places(x):
    return pressed(sparse.csr_matrix((x, (ROWS, COLUMNS)), shape=(7, 6)), np.outer(x[:6], x[:2]))


def complex_and_converted(x):
    matrix = sparse.coo_array((x * np.exp(1j * x), (ROWS, COLUMNS))).tocsr()
    return pressed(matrix / 4 - 0.1j * x[0] * sparse.eye_array(6), x[1:] / 3)


def of_bands(x):
    wide = sparse.diags([x[:4], -2.0, [x[0]]], [0, 2, -1], shape=(4, 6))
    return pressed(wide, x[:6]) + x @ (sparse.diags(x[1:] ** 2, -1) * x)


def on_a_grid(x):
    across = sparse.diags([np.ones(2), x[:3]], [-1, 0])
    down = sparse.csc_matrix((x[3:6], ([0, 2, 1], [1, 1, 0])))
    return pressed(sparse.kron(across, down) - sparse.kron(sparse.identity(3), down), x[:6])


def normalised(x):
    links = sparse.csr_matrix((np.exp(x), (ROWS, COLUMNS))) + sparse.identity(6) + GIVEN / 9
    walk = sparse.diags(1 / np.asarray(links.sum(axis=1)).ravel()) @ links
    return pressed(walk, x[:6] * np.array(links.sum(0))[0])


def anew_in_each_pass(x):
    for step in range(4):
        x = np.tanh(sparse.diags([x[1:], x + step], [1, 0]) @ x)
    return np.sum(x**2)


def anew_in_each_call(x, depth=3):
    return anew_in_each_call(np.tanh(sparse.diags(x) @ x + 1), depth - 1) if depth else x @ x


def counts_links(x):
    links = sparse.csr_array((np.arange(7), (ROWS, COLUMNS)))
    counts, halves = (2 * links + links).sum(axis=1), (links / 2).sum(axis=0)
    counts[0] = halves[0] = 2.5
    return x[1:] @ (counts + halves)


@pytest.mark.parametrize(
    "function",
    [
        with_repeated_places,
        complex_and_converted,
        of_bands,
        on_a_grid,
        normalised,
        anew_in_each_pass,
        anew_in_each_call,
        counts_links,
    ],
)
def test_it_is_all_compiled_and_agrees(function, outcomes):
    x = normal(7)
    x[2] = 0  # an entry that SciPy may leave out still has a slope
    assert_agrees(function, x)
    assert outcomes == [None]
    assert "is one kernel." in s2sad.explain(s2sad.grad(function, jit=True), x)


def sees_a_later_change(x):
    entries = x * 2
    matrix = sparse.coo_matrix((entries, (ROWS, COLUMNS)))
    entries[0] = x[1] ** 2
    return pressed(matrix, x[:6])


def asks_for_its_class(x):
    matrix = sparse.csr_matrix((x, (ROWS, COLUMNS)))
    return pressed(matrix, x[:6] * (2 if isinstance(matrix, sparse.csr_matrix) else 3))


def multiplies_entry_by_entry(x):
    matrix = sparse.csr_array((x, (ROWS, COLUMNS)))
    return pressed(matrix * matrix, x[:6])


def masks_what_is_missing(x):
    observed = sparse.diags(np.arange(7.0)).tocsr()
    return np.sum(observed @ (x + np.array([np.nan, 0, 0, 0, 0, 0, 0])))


def sums_huge_integers(x):
    links = sparse.csr_array((np.arange(7) + 2**53, (ROWS, COLUMNS)))
    return x[1:] @ (links.sum(axis=1) % 2)


@pytest.mark.parametrize(
    "function",
    [
        sees_a_later_change,
        asks_for_its_class,
        multiplies_entry_by_entry,
        masks_what_is_missing,
        sums_huge_integers,
    ],
)
def test_what_only_scipy_can_do(function):
    assert_agrees(function, normal(7))


def test_a_matrix_that_is_returned_is_scipys():
    def f(x):
        matrix = sparse.diags(np.arange(7.0))
        return x @ (matrix @ x), matrix

    (_, matrix), _ = s2sad.value_and_grad(f, has_aux=True, jit=True)(normal(7))
    assert_close(matrix.diagonal(), np.arange(7.0))


def test_a_place_out_of_bounds_raises():
    def f(x):
        return pressed(sparse.csr_matrix((x, (ROWS, COLUMNS)), shape=(5, 6)), x[:6])

    with pytest.raises(ValueError, match="exceeds"):
        s2sad.grad(f, jit=True)(normal(7))


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("height", [1, 2])
def test_a_single_row_of_coordinates_gives_a_number(height, jit):
    def f(x, matrix):
        return np.sum((matrix @ x) ** 2) + np.ndim(matrix @ x) * x[0]

    x, dense = normal(4), normal(height, 4)
    matrix = sparse.coo_array(dense)
    expected = f(x, matrix), 2 * dense.T @ dense @ x + np.ndim(matrix @ x) * np.eye(4)[0]
    assert_close(s2sad.value_and_grad(f, jit=jit)(x, matrix), expected)
