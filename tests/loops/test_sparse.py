"""Kernels multiply by compressed matrices themselves, and differentiate their entries too."""

import numpy as np
import pytest
from scipy import sparse

import s2sad
from tests.loops.agreement import assert_agrees, assert_close, normal

DENSE = np.where(normal(6, 5) > 0.2, normal(6, 5, seed=1), 0) * (np.arange(6) != 2)[:, None]


def relaxed(x, matrix):
    for _ in range(4):
        x = np.sin(matrix.T @ np.cos(matrix @ x))
        x = x + ((x.T @ matrix.T) @ matrix).T / 9
        x[0] *= 0.5
    return np.sum(np.abs(matrix.dot(x)) ** 2)


@pytest.mark.parametrize("cls", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize(
    "x, scale",
    [(normal(5), 1), (normal(5, 3), 1), (normal(5) * (0.1 + 0.1j), 0.2 + 0.1j)],
    ids=["vector", "matrix", "complex"],
)
def test_on_either_side_and_transposed(cls, x, scale, outcomes, kernels):
    assert_agrees(relaxed, x, cls(DENSE * scale))
    assert outcomes == [None] and not kernels[-1].program.lowered.builder.call_outs


def pressed(x, matrix):
    for _ in range(4):
        x = np.sin(matrix.T @ np.cos(matrix @ x))
    return np.sum(x**2)


def assembled(weights, x, form):
    rows, columns = np.nonzero(DENSE)
    return pressed(x, sparse.coo_array((weights**2, (rows, columns)), (6, 5)).asformat(form))


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
@pytest.mark.parametrize("x", [normal(5), normal(5, 2)])
def test_entries_that_vary(form, x, outcomes):
    assert_agrees(assembled, normal(np.count_nonzero(DENSE)), x, form, argnums=(0, 1))
    assert (outcomes == [None]) == (form != "coo")


def test_integer_entries_and_a_pattern_that_changes_before_the_pullback(outcomes):
    matrix, x = sparse.csr_array(np.round(2 * DENSE).astype(int)), normal(5)
    expected = s2sad.grad(relaxed)(x, matrix)
    pullback = s2sad.vjp(lambda y: relaxed(y, matrix), x, jit=True)[1]
    matrix.indices[:] = 2**30
    assert_close(pullback(1.0), (expected,))
    assert outcomes == [None]


def test_shapes_that_do_not_match_raise():
    with pytest.raises(ValueError, match="mismatch"):
        s2sad.grad(relaxed, jit=True)(normal(4), sparse.csr_array(DENSE))
