"""A loop stays compiled around what only Python can do: library calls, draws and messages."""

import logging

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import scipy.special

import s2sad
from tests.loops.agreement import assert_agrees, assert_close, normal

log = logging.getLogger(__name__)


def smoothed(y):
    y = y + 0.1 * np.tanh(y)
    return 0.9 * y - 0.1 * np.sin(y * y)


def transforms_and_sorts(x, scale):
    total, y = 0.0, x
    for step in range(3):
        y = smoothed(smoothed(np.fft.irfft(np.fft.rfft(y) * scale, len(y))))
        z = np.fft.fft(y * np.exp(1j * x), norm="ortho")
        y = smoothed(smoothed(np.partition(y, 1) + z.imag[np.argpartition(z.real, 1)]))
        total += smoothed(np.nanmedian(y)) + y[np.searchsorted(x, 0.0) % 3] * round(y[0], step)
    return total


def factorisations(a):
    total = 0.0
    for _ in range(2):
        values, vectors = np.linalg.eigh(smoothed(a + a.T))
        a = smoothed(smoothed(vectors * values @ vectors.T))
        total += np.sum(smoothed(scipy.linalg.expm(0.1 * a)) * np.linalg.svd(a).S)
    return total


def composites_and_special_functions(x, table):
    total = 0.0
    for value in x:
        grid = smoothed(smoothed(x * value))
        total += np.sum(np.kron([value, 1.0], grid) ** 2) + scipy.special.j0(value)
        total += np.sum(smoothed(smoothed(np.interp(grid, np.arange(4.0) - 2, table, left=value))))
        total += np.sum(smoothed(np.add.outer(grid, x)[np.tril_indices(len(x))]))
        total += np.unique(grid, return_counts=True)[0][1] * np.sum(np.unwrap(grid * 9) * x)
    return total


def kept_axes_and_single_precision(a):
    for _ in range(2):
        a = smoothed(a - np.nanmedian(a, axis=1, keepdims=True))
    return np.sum(a**2)


def large_solves(a):
    y = a[0]
    for _ in range(2):
        y = smoothed(np.linalg.solve(a + 9 * np.eye(len(a)), y))
    return y @ y


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (transforms_and_sorts, (np.sort(normal(7)), 0.7)),
        (factorisations, (normal(3, 3),)),
        (factorisations, (normal(33, 33) / 8,)),
        (composites_and_special_functions, (normal(5), normal(4))),
        (kept_axes_and_single_precision, (normal(4, 5).astype(np.float32),)),
        (large_solves, (normal(70, 70) / 3,)),
    ],
)
def test_a_rule_serves_a_kernel(function, args, outcomes):
    tolerance = 1e-4 if args[0].dtype == np.float32 else 1e-9
    assert_agrees(function, *args, argnums=tuple(range(len(args))), tolerance=tolerance)
    assert outcomes == [None]


SHIFT = scipy.sparse.diags([1.0, -2.0], [0, 1], shape=(4, 5), format="coo")


def sparse_steps(u):
    for _ in range(SHIFT.shape[0]):
        u = smoothed(smoothed(SHIFT.T @ np.sin(SHIFT @ u)))
    return u @ u


def test_a_constant_sparse_matrix(outcomes):
    assert_agrees(sparse_steps, normal(5))
    assert outcomes == [None]


def test_a_pullback_with_call_outs_can_be_used_again():
    args = normal(5), normal(4)
    expected = s2sad.vjp(composites_and_special_functions, *args)[1](2.0)
    pullback = s2sad.vjp(composites_and_special_functions, *args, jit=True)[1]
    assert_close([pullback(2.0), pullback(2.0)], [expected, expected])


def noisy_walk(x, rng, factor):
    count = 1
    for step in range(4):
        x = x + rng.standard_normal(len(x)) * np.random.uniform(0, 1)
        x = 0.9 * x - 0.1 * np.sin(x * x) + 0.1 * np.tanh(x)
        print("step", step, f"of {len(x)!r:>{step + 2}}: {{{x[0]:.3f}}}", end=";")
        if step % 2:
            log.warning("largest %.3f at %s", x.max(), "%d" % np.argmax(x))  # noqa: UP031
        if not np.all(np.isfinite(x)):
            raise FloatingPointError(f"diverged at step {step}")
        count *= factor
    return np.sum(x) + count % 7


@pytest.mark.parametrize(("factor", "is_compiled"), [(3, True), (2**20, False)])
def test_draws_and_messages_happen_once(factor, is_compiled, outcomes, capsys, caplog):
    def observed(jit):
        rng = np.random.default_rng(0)
        np.random.seed(0)
        caplog.clear()
        found = s2sad.value_and_grad(noisy_walk, jit=jit)(normal(3), rng, factor)
        return found, rng.random(), np.random.rand(), capsys.readouterr().out, caplog.messages

    assert_close(observed(jit=True), observed(jit=False))
    assert [outcome is None for outcome in outcomes] == [is_compiled]


def test_an_error_in_a_call_out_is_pythons(outcomes):
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        s2sad.grad(large_solves, jit=True)(-9 * np.eye(70))
    assert "LinAlgError" in outcomes[0]


def seeded_walk(x, seed, factor):
    count = 1
    for step in range(4):
        x = x + np.random.rand()  # from the state that the call or the last pass has left
        np.random.seed(seed + step)
        own, old = np.random.default_rng(seed * step), np.random.RandomState(step)
        for _ in range(3):
            x = smoothed(smoothed(x * own.normal(0.0, 2 + np.sin(x[0]), len(x)) + old.rand()))
        count *= factor
    return np.sum(x) + count % 7


@pytest.mark.parametrize(("factor", "is_compiled"), [(3, True), (2**20, False)])
def test_a_loop_makes_and_seeds_generators(factor, is_compiled, outcomes):
    def observed(jit):
        np.random.seed(0)
        return s2sad.value_and_grad(seeded_walk, jit=jit)(normal(3), 5, factor), np.random.rand()

    assert_close(observed(jit=True), observed(jit=False))
    assert (outcomes[0] is None) == is_compiled


def test_a_call_out_gives_a_view_of_a_complex_array(outcomes):
    def f(x):
        for _ in range(3):
            x = smoothed(smoothed(np.rollaxis(np.exp(1j * x) * x, 1).imag.copy()))
        return np.sum(x * normal(3, 2))

    assert_agrees(f, normal(2, 3))
    assert outcomes == [None]


def test_a_generalised_eigenproblem_of_unknown_rank(outcomes):
    def f(a):
        total, metric = 0.0, np.eye(3) + 0.1
        for _ in range(3):
            both = np.tensordot(np.multiply.outer(a, a), a, axes=([1, 3], [0, 1]))
            values, vectors = scipy.linalg.eigh(both + both.T, metric)
            a = smoothed(smoothed(a + np.outer(vectors[:, 0], vectors[:, 0])))
            total += values[0]
        return total

    assert_agrees(f, normal(3, 3))
    assert set(outcomes) == {None}
