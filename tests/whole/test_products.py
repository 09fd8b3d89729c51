"""Contractions that are products of matrices go to BLAS, whatever their spelling and layout."""

import itertools
import runpy

import numpy as np
import pytest

import s2sad
from s2sad.native.scalar import code
from tests.loops.agreement import assert_agrees, assert_close, normal

SIZES = {"a": 3, "b": 5, "i": 9, "j": 8, "k": 7, "l": 6, "m": 10, "u": 1}
SUBSCRIPTS = [
    "aij,ajm->aim",
    "abij,abmj->abim",
    "iaj,jma->mia",
    "aij,jm->aim",
    "ij,ajm->aim",
    "ikl,lkm->mi",
    "ikl,klm->im",
    "iuj,ujm->umi",
    "aij,jlm->lima",
]


def has_product(found):
    statements = code.walk(found[-1].program.lowered.body)
    return any(isinstance(statement, code.Product) for statement in statements)


def contraction(tmp_path, subscripts):
    path = tmp_path / "model.py"
    path.write_text(
        "import numpy as np\n"
        "def f(x, y):\n"
        f"    z = np.einsum({subscripts!r}, x, np.cos(y))\n"
        "    return np.sum(np.sin(z) * np.arange(z.size).reshape(z.shape))\n"
    )
    labels = subscripts.partition("->")[0].split(",")
    return runpy.run_path(str(path))["f"], [normal(*map(SIZES.get, own)) for own in labels]


@pytest.mark.parametrize("subscripts", SUBSCRIPTS)
def test_any_order_of_labels(subscripts, tmp_path, kernels, outcomes):
    f, args = contraction(tmp_path, subscripts)
    assert_agrees(f, *args, argnums=(0, 1), tolerance=1e-9)
    assert has_product(kernels) and outcomes == [None]


@pytest.mark.parametrize("subscripts", ["iij,jm->im", "ikj,jm->im"])
def test_what_is_more_than_a_product_stays_in_loops(subscripts, tmp_path, kernels):
    f, args = contraction(tmp_path, subscripts)
    assert_agrees(f, *args, argnums=(0, 1), tolerance=1e-9)
    assert not has_product(kernels)


def test_windows_other_dtypes_and_a_factor_that_changes(outcomes):
    def f(images, weights):
        out = np.zeros((2, 6, 6, 12))
        for i, j in itertools.product(range(2), range(2)):
            out += np.tensordot(images[:, i : i + 6, j : j + 6], weights[i, j], axes=1)
            images = images * 1.0
            mixed = images @ weights[j, i].astype(np.float32) @ np.arange(24).reshape(12, 2)
            images[0] *= 0.5
        return np.sum(np.tanh(out)) + np.mean(mixed**2)

    assert_agrees(f, normal(2, 7, 7, 4), normal(2, 2, 4, 12), argnums=(0, 1), tolerance=1e-6)
    assert outcomes == [None]


def test_stacks_of_tiny_matrices_take_loops_until_a_call_has_large_ones(kernels):
    def f(x):
        return np.sum(np.sin(x @ x.mT))

    found = []
    for size in (5, 12, 5):
        assert_agrees(f, normal(4, size, size))
        found.append(has_product(kernels))
    assert found == [False, True, True]


@pytest.mark.parametrize("shape", [(5000, 9, 7), (9, 5000, 7), (7, 9, 5000)])
def test_a_long_product_beside_threads_is_cut_along_any_axis(shape, monkeypatch):
    monkeypatch.setenv("S2SAD_NUM_THREADS", "2")

    def f(weights, x):
        return sum(np.mean(np.sin(x @ w)) for w in weights)

    m, k, n = shape
    assert_agrees(f, normal(5, k, n), normal(m, k) / k, argnums=(0, 1))
    assert "is one kernel." in s2sad.explain(s2sad.grad(f, jit=True), normal(5, k, n), normal(m, k))


def test_scans_along_any_axis(outcomes):
    def f(x, count):
        rows = np.cumsum(x[:count], axis=0).sum() + np.cumsum(x > 0, axis=1).sum()
        return rows * np.sum(np.sin(np.cumprod(x, axis=1) + np.cumsum(x, axis=2)))

    x = normal(3, 4, 6)
    x[1, 1, 2] = 0
    for count in (0, 1, 3):
        assert_agrees(f, x, count)
    assert not any(outcomes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exp_underflows_as_numpys_does(dtype):
    def f(x):
        return np.sum(np.exp(x))

    for edge in (-1e9, -np.inf, -746.5, -745.0, -720.0, -104.5, -103.0, np.nan):
        x = np.full(32, edge, dtype)
        found = s2sad.grad(f, jit=True)(x)
        np.testing.assert_allclose(found, np.exp(x), 1e-6, np.finfo(dtype).smallest_subnormal)


def recurrent(weights, inputs):
    total = 0.0
    for trial in inputs:
        state = trial[0]
        for x in trial:
            state = np.tanh(weights[0] @ state + x[::-1] @ weights[1] + weights[0].T @ x)
        total += state @ state
    return total


def with_more_matrices_than_queues(weights, inputs):
    state = inputs[0, 0]
    for step in range(90):
        state = np.tanh(weights[step % len(weights)] @ state)
    return np.sum(state)


def with_a_matrix_that_changes(weights, inputs):
    matrix, state = weights[0].copy(), inputs[0, 0]
    for trial in inputs:
        for x in trial[:3]:
            state = np.tanh(matrix @ state + x)
        matrix = matrix + 0.1 * np.outer(state, state)
        matrix[0] *= 0.5
    return np.sum(state)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "function", [recurrent, with_more_matrices_than_queues, with_a_matrix_that_changes]
)
def test_a_matrix_that_meets_many_vectors(function, dtype, kernels, monkeypatch):
    monkeypatch.setenv("S2SAD_NUM_THREADS", "2")
    args = (normal(15, 50, 50) / 10).astype(dtype), normal(40, 37, 50).astype(dtype)
    assert_agrees(function, *args, argnums=(0, 1), tolerance=1e-9 if dtype is np.float64 else 2e-3)
    waits = [getattr(s, "may_wait", False) for s in code.walk(kernels[-1].program.reverse)]
    assert has_product(kernels) and any(waits) == (dtype is np.float64)


def test_thin_products_in_each_layout(outcomes):
    def f(x, y):
        found = x @ y, x.T.copy().T @ y, x @ y.T.copy().T, x[::-1] @ y[::-1]
        return sum(np.sum(np.sin(z + k)) for k, z in enumerate(found))

    gradients = [s2sad.grad(f, (0, 1), jit=jit) for jit in (True, False)]
    for m, k, n in itertools.product([2, 5, 8, 37], [6, 8, 43], [6, 8, 35]):
        assert_close(*(g(normal(m, k), normal(k, n, seed=1)) for g in gradients))
    assert not any(outcomes)


@pytest.mark.parametrize("width", [3, 8, 40])
@pytest.mark.parametrize("is_window", [True, False])
def test_factors_whose_rows_overlap(width, is_window, outcomes):
    def f(x, y):
        rows = np.lib.stride_tricks.sliding_window_view(x, width)
        if not is_window:
            rows = np.broadcast_to(x[:width], (len(x) - width + 1, width))
        total = np.sum(np.sin(rows @ y)) + np.sum(np.cos(y.T @ rows[::-1].T))
        for column in y.T:
            total += np.sum(np.sin(rows @ column)) + np.sum(np.cos(rows[: len(y)].T @ y / 9))
        return total

    assert_agrees(f, normal(90), normal(width, 8, seed=1), argnums=(0, 1))
    assert outcomes == [None]
