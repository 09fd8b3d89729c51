"""Linear algebra, distributions and filters that a kernel computes with no call to Python."""

import numpy as np
import pytest
from scipy import linalg, ndimage, signal, stats
from scipy.spatial import distance
from scipy.stats import norm

import s2sad
from s2sad.native.scalar import code
from tests.loops.agreement import assert_agrees, assert_close, normal
from tests.whole.test_library import weighted

COUNTS = np.array([2, 0, 5, 3, 1])


def spectra(a, x):
    """The matrix is not symmetric, so it matters which triangle is read."""
    square = a[:, :3]
    upper = np.linalg.eigh(square, "U")
    return weighted(upper.eigenvalues, upper.eigenvectors, np.linalg.eigvalsh(square))


def factors(a, x):
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return weighted(u, s, vh, *np.linalg.qr(a.T), np.linalg.svd(a.T, compute_uv=False))


def fits(a, x):
    solution, residuals, rank, s = np.linalg.lstsq(a.T, x[:4])
    return rank * weighted(solution, residuals, s, np.linalg.pinv(a), np.polyfit(x[:4], a[0], 2))


def stacks(a, x):
    stack = np.stack([a[:, :3], a[:, 1:]])
    found = np.linalg.inv(stack), np.linalg.solve(stack, x[:3]), np.linalg.det(stack)
    found[0][0, 1] *= 2
    return weighted(*found, *np.linalg.slogdet(stack), np.linalg.cholesky(stack @ stack.mT))


def complex_matrices(a, x):
    z = a[:, :3] + 1j * a[:, 1:]
    factor = np.linalg.cholesky(z @ z.conj().T)
    return weighted(factor.real, factor.imag) + np.linalg.det(z).imag * np.linalg.norm(z)


def hermitian(a, x):
    z = a[:, :3] + 1j * a[:, 1:]
    values, vectors = np.linalg.eigh(z, "U")
    evolved = (vectors * np.exp(1j * values)) @ vectors.conj().T
    return weighted(evolved.real, np.linalg.eigvalsh(z), np.linalg.svdvals(z[:2]))


def systems(a, x):
    square = a[:, :3]
    bands = a + np.array([[0], [9], [0]])
    return linalg.det(square) * weighted(
        linalg.solve(square, x[:3]),
        linalg.lu_solve(linalg.lu_factor(square), a),
        linalg.solve_triangular(square, x[2:], "T", unit_diagonal=True, check_finite=False),
        linalg.solve_banded((1, 1), bands, x[:4]),
    )


def lengths(a, x):
    lengths = linalg.norm(x) * distance.euclidean(a[0], a[1]) * np.linalg.norm(a, 3, axis=0)
    chain = np.linalg.multi_dot([x[:3], a, a.T])
    return weighted(lengths, chain, linalg.block_diag(a, x), signal.lfilter(x[:3], [2, x[4]], a[0]))


def densities(a, x):
    return weighted(
        norm.pdf(x, a[0, 0], scale=2.0),
        stats.poisson.logpmf(COUNTS, mu=x**2),
        stats.binom.pmf(COUNTS, 5, norm.cdf(x)),
        stats.multivariate_normal.logpdf(a.T, x[:3], a @ a.T),
    )


def frozen(a, x):
    total = 0.0
    for row in a:
        prior = stats.gamma(2.0, scale=np.exp(row[0]))
        total += np.sum(prior.pdf(x**2) + norm(row[1], 2.0).logpdf(x))
    return total


@pytest.mark.parametrize(
    "function",
    [
        spectra,
        factors,
        fits,
        stacks,
        complex_matrices,
        hermitian,
        systems,
        lengths,
        densities,
        frozen,
    ],
)
def test_it_is_all_compiled_and_agrees(function, outcomes):
    args = normal(3, 4), normal(5)
    assert_agrees(function, *args, argnums=(0, 1))
    assert outcomes == [None]
    assert "is one kernel." in s2sad.explain(s2sad.grad(function, (0, 1), jit=True), *args)


@pytest.mark.parametrize("function", [spectra, factors, fits, systems])
def test_sizes_that_are_written_out(function, outcomes):
    def f(a, x):
        return function(a.reshape(3, 4), x.reshape(5)) + weighted(
            *np.linalg.qr(x[:4].reshape(2, 2))
        )

    assert_agrees(f, normal(12), normal(5), argnums=(0, 1))
    assert outcomes == [None]


def logarithms(stack):
    total = 0.0
    for a in stack:
        values, vectors = np.linalg.eigh(a)
        total += np.sum(np.sin((vectors * np.log(values)) @ vectors.T + a))
    return total + np.sum(np.linalg.eigvalsh(stack[0]) ** 3)


def test_repeated_eigenvalues_are_left_to_the_rules():
    assert_agrees(logarithms, np.stack([np.diag([1.0, 2, 3]), np.eye(3)]), tolerance=1e-7)


def test_second_derivatives_of_eigenvectors(outcomes):
    stack, direction = normal(2, 3, 3) + 6 * np.eye(3), normal(2, 3, 3, seed=1)
    found = s2sad.hvp(logarithms, jit=True)(stack, direction)
    assert_close(found, s2sad.hvp(logarithms)(stack, direction))
    assert outcomes == [None]


def test_calls_that_a_restatement_does_not_suit():
    def f(a, x):
        dependent = np.linalg.lstsq(np.outer(x, a[0]), x**2)[0]
        return weighted(dependent, linalg.solve_banded((1, 1), a * [[1], [0], [1]], x[:4]))

    assert_agrees(f, normal(3, 4), normal(5), argnums=(0, 1))


def test_a_singular_covariance_is_still_refused():
    def f(x):
        return stats.multivariate_normal.logpdf(x, cov=np.diag([1.0, 1e-12]))

    with pytest.raises(np.linalg.LinAlgError):
        s2sad.grad(f, jit=True)(normal(2))


def test_a_function_with_no_rule_is_only_handed_to_python(outcomes):
    def f(a):
        total = 0.0
        for _ in range(3):
            a = ndimage.gaussian_filter(a, 0.7) * a
            total += weighted(a) + stats.entropy(a[0] ** 2)
        return total

    a = normal(3, 4)
    a[0, 0] = 0
    assert_agrees(f, a)
    assert outcomes == [None]


def test_a_filter_may_still_write_its_output():
    def f(a):
        smooth = np.zeros_like(a)
        for _ in range(3):
            ndimage.laplace(a + smooth, smooth)
        return weighted(smooth)

    assert_agrees(f, normal(3, 4))


def pencils(a):
    metric = np.eye(3) + 0.1 * np.sin(a[:, 1:])
    found = [*linalg.eigh(a[:, :3]), *linalg.eigh(a[:, :3], metric, lower=False)]
    return weighted(*found, linalg.eigvalsh(a[:, 1:], metric))


def test_scipy_finds_eigenvectors_and_the_kernel_their_slopes(kernels, outcomes):
    assert_agrees(pencils, normal(3, 4))
    assert outcomes == [None] and not kernels[-1].differentiated


def test_repeated_eigenvalues_of_a_pencil_are_left_to_the_rule():
    def f(a):
        values, vectors = linalg.eigh(a, 2 * np.eye(3))
        return values[2] * vectors[0, 2] * vectors[2, 2] + vectors[1, 2] * vectors[2, 2]

    assert_agrees(f, np.diag([1.0, 1.0, 3.0]))


def triangles(a, right):
    """The other triangle holds numbers that must not count."""
    matrix = a @ a.T / len(a) + np.eye(len(a)) + np.triu(a, 1) / len(a)
    found = [
        np.linalg.cholesky(matrix),
        np.linalg.cholesky(matrix, upper=True),
        linalg.cholesky(matrix),
        linalg.cho_solve(linalg.cho_factor(matrix, lower=True), right[:, 0]),
        linalg.solve_triangular(matrix, right, trans="T", lower=True),
        linalg.solve_triangular(matrix, right[::-1], unit_diagonal=True),
    ]
    found[0][1] *= 2
    found[-1][0] = 1.0
    return weighted(*map(np.sin, found))


def test_triangles_go_to_blas_once_they_are_large(kernels, outcomes):
    for size in (5, 70, 5):
        assert_agrees(triangles, normal(size, size), normal(size, 6), argnums=(0, 1))
    program = kernels[-1].program
    assert not any(outcomes) and not program.lowered.builder.call_outs
    assert any(isinstance(statement, code.Solve) for statement in program.unread)


def test_a_large_matrix_that_is_not_positive_definite():
    def f(a):
        return sum(np.sum(np.linalg.cholesky(a + k)) for k in range(3))

    with pytest.raises(np.linalg.LinAlgError):
        s2sad.grad(f, jit=True)(-np.eye(30))


def of_pure_sources(x):
    nodes, weights = np.polynomial.hermite.hermgauss(4)

    def term(k):
        counts, edges = np.histogram(np.arange(5.0), 2, weights=x * nodes[k])
        quotient, rest = np.polynomial.legendre.legdiv(x, x[:3] + k)
        slopes = np.polyval(np.polyder(x, k), x) + signal.hilbert(x * weights[k]).imag
        return weighted(counts * edges[1:], quotient, rest, slopes, stats.zscore(x + k))

    return np.sum(list(map(term, range(4))))


def test_a_function_that_is_followed_by_its_source_loses_no_kernel(outcomes):
    x = normal(5)
    assert_agrees(of_pure_sources, x)
    assert outcomes == [None]
    changes = [of_pure_sources(x + d) - of_pure_sources(x - d) for d in 1e-6 * np.eye(5)]
    assert_close(s2sad.grad(of_pure_sources)(x), np.array(changes) / 2e-6, 1e-6)


def dense_systems(a, right):
    a = a / len(a) + np.eye(len(a))[::-1]
    z = a + 1j * a.T / 3
    real = [np.linalg.solve(a, right), np.linalg.solve(a.T, right[:, 0]), np.linalg.inv(a)]
    found = [np.linalg.solve(z, right[:, 1]), np.linalg.solve(a, 1j * right), np.linalg.inv(z)]
    return weighted(*map(np.sin, real), *[x.real * x.imag + x.imag for x in found])


def test_systems_go_to_lapack_and_then_to_python_as_they_grow(kernels, outcomes):
    for size, calls_out in [(4, False), (30, False), (70, True)]:
        assert_agrees(dense_systems, normal(size, size), normal(size, 3), argnums=(0, 1))
        assert bool(kernels[-1].program.lowered.builder.call_outs) == calls_out
    assert not any(outcomes)
