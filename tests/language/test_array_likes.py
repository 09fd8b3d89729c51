"""Arrays with semantics of their own: subclasses, duck arrays, pandas, and Numba's functions."""

import numpy as np
import pytest

import s2sad
from tests.language.checks import check, differentiates

MASKED = np.ma.array([1.0, 2.0, 3.0, 4.0], mask=[0, 1, 0, 0])
MATRIX = np.arange(16.0).reshape(4, 4).view(np.matrix)


@differentiates
def test_masked_data(x):
    residual = x - MASKED * x[0]
    return np.sum(residual**2) + np.exp(residual).mean() + residual.filled(0) @ x


@differentiates
def test_factorisations_of_masked_data(x):
    a = np.ma.array(np.outer(x, x) + np.diag(x * [1, 2, 3, 4]), mask=np.eye(4, k=3))
    eigen, (q, r), (u, s, _) = np.linalg.eigh(a), np.linalg.qr(a), np.linalg.svd(a)
    fit, _, rank, _ = np.linalg.lstsq(a[:, :2], x)
    vectors = eigen.eigenvectors[0, 1] ** 2 + q[1, 2] * r[2, 3] + u[2, 0] ** 2
    return vectors + eigen.eigenvalues[0] + s[1] + rank * fit[0]


def test_masked_entries_get_no_gradient_even_where_they_are_zero():
    gradient = s2sad.grad(lambda x: np.average(x * MASKED))(np.zeros(4))
    np.testing.assert_allclose(gradient, np.array([1, 0, 3, 4]) / 3)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@differentiates
def test_matrices_multiply_as_matrices(x):
    scaled = MATRIX * x[0]
    return (scaled.T * scaled * x[:, None]).sum() / 1e3 + (x @ MATRIX)[0, 1]


class Tagged(np.ndarray):
    def __array_finalize__(self, source):
        self.tag = getattr(source, "tag", None)


@differentiates
def test_a_subclass_without_code_of_its_own(x):
    tagged = (x * x).view(Tagged)
    tagged += x
    tagged[0] = x[1]
    return float(np.sin(tagged)[1:].sum() + np.dot(tagged, x) + sum(tagged))


class Doubling(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, values):
        self.values = values

    def __array_ufunc__(self, ufunc, method, *operands, **options):
        plain = [2 * v.values if isinstance(v, Doubling) else v for v in operands]
        return Doubling(getattr(ufunc, method)(*plain, **options))

    def __array_function__(self, function, classes, args, kwargs):
        return 3 * function(self.values, *args[1:], **kwargs)


@differentiates
def test_an_array_that_overrides_numpy(x):
    return np.sum(np.sin(x * Doubling(x) + 1) ** 2)


@pytest.fixture
def frame():
    pandas = pytest.importorskip("pandas")
    return pandas.DataFrame({"t": [1.0, 2.0, 3.0, 4.0], "y": [0.5, np.nan, 2.0, 1.0]})


def test_pandas_data(frame):
    def loss(x):
        residual = frame["y"] - x[0] * frame.t - x
        residual *= x[1]
        late = residual[frame.t > 1]
        return np.mean(residual**2) + late.std() + residual.iloc[0] + np.dot(frame.t, x)

    check(loss)


def test_a_query_sees_the_callers_variables(frame):
    def loss(x):
        limit = 0
        limit += 2
        return frame.query("t > @limit").t.to_numpy() @ x[:limit] ** 2

    check(loss)


def test_a_numba_function_is_differentiated_through_its_source():
    numba = pytest.importorskip("numba")

    @numba.njit
    def cubes(values):
        total = 0.0
        for position in numba.prange(len(values)):
            total += values[position] ** 3
        return total

    check(lambda x: cubes(x) * cubes(np.ones(3)))


def test_a_mask_survives_a_ufunc_with_a_dtype():
    weights = np.ma.array([1.0, 2.0, 3.0], mask=[False, True, False])
    value, gradient = s2sad.value_and_grad(lambda x: np.average(x, weights=weights))(np.ones(3))
    assert (value, *gradient) == (1, 0.25, 0, 0.75)


class Labelled(np.ndarray):
    pass


@pytest.mark.parametrize("wrap", [lambda y: y.view(Labelled), np.ma.masked_array])
def test_a_result_of_a_subclass_counts_by_its_data(wrap):
    def squares(x):
        return {"wrapped": wrap(x**2), "plain": x}

    x = np.array([1.0, 2.0])
    (pulled,) = s2sad.vjp(squares, x)[1]({"wrapped": np.ones(2), "plain": None})
    np.testing.assert_allclose(pulled, 2 * x)
    np.testing.assert_allclose(s2sad.jvp(squares, (x,), (x,))[1]["wrapped"], 2 * x**2)
    for mode in ("forward", "reverse"):
        blocks = s2sad.jacobian(squares, mode=mode)(x)
        np.testing.assert_allclose(blocks["wrapped"], np.diag(2 * x))
