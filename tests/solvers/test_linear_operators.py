import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import linalg

import s2sad
from tests.solvers.checks import check, warns, weighted

P = [1.3, 0.4]
LOAD = np.cos(np.arange(8.0) ** 2)


def rod(p, wind=0.0):
    diagonal = 2 + p[0] * np.linspace(0.1, 1, 8)
    return sparse.diags_array([np.full(7, -1 - wind), diagonal, -np.ones(7)], offsets=[-1, 0, 1])


def wind_for(name, p):
    return 0.0 if name in ("cg", "minres") else p[1]


@pytest.mark.parametrize("start", ["cold", "at the answer", "no load"])
@pytest.mark.parametrize("name", ["cg", "minres", "bicg", "bicgstab", "gmres", "lgmres", "qmr"])
def test_each_solver(name, start):
    method, rest = getattr(linalg, name), 0.4 * (start == "no load")

    def exact(p):
        return np.linalg.solve(rod(p, wind_for(name, p)).toarray(), (p[1] - rest) * LOAD)

    def solved(p):
        return weighted(method(rod(p, wind_for(name, p)), (p[1] - rest) * LOAD, x0, rtol=1e-11)[0])

    x0 = exact(P) if start == "at the answer" else None
    check(solved, P, lambda p: weighted(exact(p)), second=(name, start) == ("cg", "cold"))


@pytest.mark.parametrize("form", [sparse.csr_array, linalg.aslinearoperator])
def test_cg_on_a_matrix_that_is_only_nearly_symmetric(form):
    def solved(p):
        matrix = (3 + p[0]) * np.eye(8) - np.eye(8, k=1) - (1 + p[1] / 5) * np.eye(8, k=-1)
        return weighted(linalg.cg(form(matrix), LOAD, rtol=1e-12)[0])

    check(solved, P)


def test_an_operator_with_no_transpose_and_a_preconditioner():
    def solved(p):
        def product(v):
            return (3 + 1j * p[0]) * v - p[1] * np.roll(v, 1) - np.conj(1j) * np.roll(v, -2)

        operator = linalg.LinearOperator((8, 8), product, dtype=complex)
        jacobi = linalg.LinearOperator((8, 8), lambda v: v / (3 + 1j * p[0]), dtype=complex)
        return weighted(linalg.gmres(operator, LOAD, M=jacobi, rtol=1e-12)[0])

    check(solved, P, second=True)


def test_an_incomplete_factorisation_as_preconditioner():
    def solved(p):
        matrix = rod(p, p[1]).tocsc()
        aid = linalg.LinearOperator((8, 8), linalg.spilu(matrix).solve)
        return weighted(linalg.bicgstab(matrix, LOAD, M=aid, rtol=1e-12)[0])

    check(solved, P)


def test_too_few_steps_warn():
    with warns("has not converged"):
        s2sad.grad(lambda p: linalg.cg(rod(p), LOAD, maxiter=1)[0][0])(np.array(P))


@pytest.mark.parametrize(("rows", "columns", "damp"), [(8, 5, 0), (5, 8, 0), (5, 8, 1)])
@pytest.mark.parametrize("method", [linalg.lsqr, linalg.lsmr])
def test_least_squares(method, rows, columns, damp):
    def fitted(p):
        matrix = rod(p, p[1]).tocsr()[:rows, :columns]
        return weighted(method(matrix, LOAD[:rows] + p[1], damp * p[1], 1e-14, 1e-14, 0, 99)[0])

    check(fitted, P)


V0 = np.ones(8)


def projectors(vectors):
    return np.abs(vectors) ** 2


PAIRS = {
    "eigsh": lambda p: linalg.eigsh(rod(p) * p[1], 2, v0=V0),
    "with a mass": lambda p: linalg.eigsh(rod(p), 2, rod(p[::-1]).tocsc(), sigma=0, v0=V0),
    "of an operator": lambda p: linalg.eigsh(linalg.aslinearoperator(rod(p) * p[1]), 2, v0=V0),
    "eigs": lambda p: linalg.eigs(rod(p, p[1]).toarray() + 1j * np.eye(8, k=2), 2, v0=V0),
    "svds": lambda p: linalg.svds(rod(p, p[1]).tocsr()[:, :6], 2, v0=V0[:6])[1::-1],
}


@pytest.mark.parametrize("name", PAIRS)
def test_pairs(name):
    def summary(p):
        values, vectors = PAIRS[name](p)
        return weighted(values, projectors(vectors))

    check(summary, P, second=name == "with a mass")


def test_values_alone():
    def values(p):
        options = {"k": 2, "v0": V0, "return_eigenvectors": False}
        singular = linalg.svds(rod(p, p[1]), 2, v0=V0, return_singular_vectors=False)
        return weighted(
            linalg.eigsh(rod(p), **options), linalg.eigs(rod(p, p[1]), **options), singular
        )

    check(values, P)
