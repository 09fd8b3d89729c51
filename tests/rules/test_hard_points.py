"""Points where a formula breaks down: ties, zero residuals, stored zeros, overwritten arguments."""

import numpy as np
import pytest
from scipy import integrate, linalg, sparse, special

import s2sad
from tests.support import recorded

TARGET = np.array([0.5, -1.0, 2.0])

SQUARES = {
    "power": lambda r: np.sum(r**2),
    "product": lambda r: r @ r,
    "square": lambda r: np.sum(np.square(r)),
    "abs": lambda r: np.sum(np.abs(r) ** 2),
    "complex abs": lambda r: np.sum(np.abs(r * (0.6 + 0.8j)) ** 2),
    "abs2": lambda r: np.sum(s2sad.abs2(1j * r)),
    "norm": lambda r: np.linalg.norm(r) ** 2,
    "SciPy's norm": lambda r: linalg.norm(r) ** 2,
    "hypot": lambda r: np.hypot(r[0], r[1]) ** 2 + r[2] ** 2,
    "where": lambda r: np.sum(np.where(r > 9, np.sqrt(r - 9), r * r)),
    "huber": lambda r: 2 * np.sum(special.huber(1.0, r)),
    "pseudo_huber": lambda r: 2 * np.sum(special.pseudo_huber(1.0, r)),
    "log1p": lambda r: np.sum(np.log1p(r * r)),
    "sinc": lambda r: -6 * np.sum(np.sinc(r / np.pi)),
    "j1": lambda r: 2 * np.sum(r * special.j1(r)),
    "sparse": lambda r: (sparse.diags(r) @ sparse.diags(r).tocsr()).sum(),
}


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("square", SQUARES.values(), ids=SQUARES)
def test_hessians_at_a_zero_residual(square):
    found = s2sad.hessian(lambda x: square(x - TARGET))(TARGET.copy())
    np.testing.assert_allclose(found, 2 * np.eye(3), atol=1e-14)


@pytest.mark.parametrize(
    "loss",
    [
        lambda a: np.linalg.svd(a)[0].sum(),
        lambda a: np.linalg.eig(a)[1][0, 0].real,
    ],
)
def test_vectors_of_repeated_values_are_refused(loss):
    with pytest.raises(s2sad.UnsupportedError, match="repeat"):
        s2sad.grad(loss)(np.eye(3))
    with pytest.raises(s2sad.UnsupportedError, match="repeat"):
        s2sad.jvp(loss, [np.eye(3)], [np.ones((3, 3))])


def test_repeated_values_alone_have_a_gradient():
    for values in (np.linalg.eigvalsh, np.linalg.svdvals, linalg.eigvalsh):
        found = s2sad.grad(lambda a, values=values: np.sum(np.log(values(a))))(2 * np.eye(3))
        np.testing.assert_allclose(found, np.eye(3) / 2, atol=1e-15)


@pytest.mark.parametrize(
    ("factorise", "shape"),
    [
        (np.linalg.eigh, (3, 3)),
        (lambda a: np.linalg.eigh(a, "U"), (3, 3)),
        (lambda a: linalg.eigh(a, a @ a.conj().T + np.eye(3)), (3, 3)),
        *[(lambda a: np.linalg.svd(a, False), shape) for shape in [(3, 3), (4, 2), (2, 7)]],
    ],
)
def test_forward_mode_follows_the_phases_of_complex_vectors(factorise, shape):
    a, change = np.random.default_rng(0).standard_normal((2, *shape, 2)) @ [1, 1j]
    _, found = s2sad.jvp(lambda a: factorise(a), [a], [change])
    pairs = zip(factorise(a + 1e-6 * change), factorise(a - 1e-6 * change), strict=True)
    for tangent, (ahead, behind) in zip(found, pairs, strict=True):
        np.testing.assert_allclose(tangent, (ahead - behind) / 2e-6, atol=1e-7)


def count_stored(x):
    matrix = sparse.csr_array(np.diag(x))
    return matrix.sum() / matrix.nnz


def test_storage_with_kept_zeros_is_not_shown():
    with pytest.raises(s2sad.UnsupportedError, match="differentiated zeros"):
        s2sad.grad(count_stored)(TARGET)
    assert s2sad.grad(count_stored)(np.ones(1)) == 1


def read_after_overwriting(a):
    scratch = np.asfortranarray(a * 1.0)
    linalg.lu_factor(scratch, overwrite_a=True)
    return scratch.sum()


def test_an_overwritten_argument_has_no_derivative():
    with pytest.raises(s2sad.UnsupportedError, match="overwrite"):
        s2sad.grad(read_after_overwriting)(np.array([[2.0, 1.0], [1.0, 3.0]]))


REFUSED = {
    "pathwise": lambda x: x * np.random.default_rng(0).poisson(x),
    "shape of a gamma": lambda x: np.random.default_rng(0).gamma(x),
    "probabilities": lambda x: np.random.default_rng(0).choice([1.0, 2.0], p=[x, 1 - x]),
    "sparse factors": lambda x: sparse.linalg.splu(x * sparse.eye(2, format="csc")).U.sum(),
    "complex arguments": lambda x: special.digamma(1j * x).real,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_their_cause(cause):
    for function in (REFUSED[cause], recorded(REFUSED[cause])):
        with pytest.raises(s2sad.UnsupportedError, match=cause):
            s2sad.grad(function)(0.5)


def test_an_invalid_draw_raises_as_it_does_in_a_plain_call():
    with pytest.raises(ValueError, match="scale < 0"):
        s2sad.grad(lambda scale: np.random.default_rng(0).normal(0, scale))(-1.0)


def test_quad_calls_its_integrand_as_often_as_a_plain_call():
    def integral(rate, calls):
        return integrate.quad(lambda t: calls.append(1) or np.cos(rate * t), 0, rate)[0]

    plain, differentiated = [], []
    assert s2sad.value_and_grad(integral)(7.0, differentiated)[0] == integral(7.0, plain)
    assert differentiated == plain


@pytest.mark.parametrize("jitter", [1e-2, 1e-10])
def test_a_large_cholesky_factor_is_as_accurate_as_its_condition_allows(jitter):
    x = np.sort(np.random.default_rng(0).uniform(0, 10, 300))

    def kernel(rate):
        return np.exp(-rate * (x[:, None] - x) ** 2) + jitter * np.eye(len(x))

    def by_factor(rate):
        lower = np.linalg.cholesky(kernel(rate))
        white = linalg.solve_triangular(lower, np.sin(x), lower=True)
        return white @ white / 2 + np.sum(np.log(np.diag(lower)))

    expected = (by_factor(1.01) - by_factor(0.99)) / 0.02
    assert s2sad.grad(by_factor)(1.0) == pytest.approx(expected, rel=1e-2)
    assert s2sad.jvp(by_factor, (1.0,), (1.0,))[1] == pytest.approx(expected, rel=1e-2)


@pytest.mark.parametrize("root", [np.sqrt, np.cbrt])
def test_a_root_has_no_finite_curvature_at_zero(root):
    with np.errstate(all="ignore"):
        assert not np.isfinite(s2sad.hvp(lambda x: np.sum(root(x)))(np.zeros(2), np.ones(2))).any()


@pytest.mark.parametrize("axis", [0, -1, None])
@pytest.mark.parametrize("digits", [1, 15])
def test_a_large_sort_keeps_equal_entries_in_their_order(axis, digits):
    x, weights = np.random.default_rng(0).normal(size=(2, 50, 40)).round(digits)
    result, pullback = s2sad.vjp(lambda x: np.sort(x, axis=axis), x)
    weights = weights.reshape(result.shape)
    ranks = np.argsort(np.argsort(x, axis=axis, kind="stable"), axis=axis)
    assert np.array_equal(
        pullback(weights)[0].ravel(), np.take_along_axis(weights, ranks, axis).ravel()
    )
