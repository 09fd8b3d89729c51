import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from s2sad.testing import DeviceViolation, allow_host

FACTOR = np.array([[2, 0], [1j, 3]])


@pytest.fixture
def cupyx(cp):
    import cupyx

    return cupyx


def test_cholesky_reads_the_lower_triangle(cp):
    matrix = FACTOR @ FACTOR.conj().T
    matrix[0, 1] = 99
    assert_allclose(cp.asnumpy(np.linalg.cholesky(cp.asarray(matrix))), FACTOR, rtol=1e-15)


@pytest.mark.parametrize(
    "call",
    [np.linalg.cholesky, np.linalg.inv, lambda a: np.linalg.solve(a, np.ones_like(a[0]) * a)],
    ids=["cholesky", "inv", "solve"],
)
def test_a_failed_matrix_is_nan_unless_errors_are_raised(cp, cupyx, call):
    batch = cp.asarray(np.float32([np.eye(2), np.zeros((2, 2))]))
    expected = np.float32([np.eye(2), np.full((2, 2), np.nan)])
    assert_array_equal(cp.asnumpy(call(batch)), expected, strict=True)
    with cupyx.errstate(linalg="raise"):
        with pytest.raises(DeviceViolation):
            call(batch[:1])
        with allow_host(), pytest.raises(np.linalg.LinAlgError):
            call(batch)


def test_solves_refuse_unequal_batches(cp, cupyx):
    matrices = cp.stack([cp.eye(2), 2 * cp.eye(2)])
    for solve in (cp.linalg.solve, cupyx.scipy.linalg.solve_triangular):
        for a, b in [(matrices, cp.ones((1, 2, 3))), (matrices[0], cp.ones((3, 2, 1)))]:
            with pytest.raises(ValueError, match=r"shape|batch"):
                solve(a, b)
    assert_array_equal(cp.asnumpy(cp.linalg.solve(matrices, cp.ones(2))), [[1, 1], [0.5, 0.5]])


def test_solve_triangular_takes_batches_and_the_dtype_of_the_matrix(cp, cupyx):
    solve = cupyx.scipy.linalg.solve_triangular
    a, b = np.stack([FACTOR, 2 * FACTOR]), np.array([[1, 1j], [2, 3]])
    x = cp.asnumpy(solve(cp.asarray(a), cp.asarray(b), "C", True))
    assert_allclose(np.einsum("bji,bj->bi", a.conj(), x), b, rtol=1e-15)
    with pytest.warns(np.exceptions.ComplexWarning):
        assert_array_equal(cp.asnumpy(solve(cp.eye(2), cp.asarray(b[0]))), [1.0, 0], strict=True)
    with pytest.raises(DeviceViolation):
        solve(cp.eye(2), cp.ones(2), check_finite=True)


def test_results_are_plain_tuples(cp):
    for function in (cp.linalg.slogdet, cp.linalg.eigh, cp.linalg.qr, cp.linalg.svd):
        assert type(function(cp.eye(2))) is tuple


def test_hip_has_no_eig(hip):
    with pytest.raises(NotImplementedError):
        hip.linalg.eig(hip.eye(2))
