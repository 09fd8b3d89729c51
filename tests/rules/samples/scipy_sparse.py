import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from tests.rules.harness import cplx, positive, real, through_source

ROWS, COLUMNS = np.array([0, 1, 2, 0, 0]), np.array([0, 1, 2, 2, 2])
BAND = sparse.diags([-1.0, 3.0, -1.5], [-1, 0, 1], shape=(3, 3))
FACTORS = linalg.splu(BAND.tocsc())
X, Z, A = positive(5), 2 + 0.3 * cplx(5), real(3, 3)
WITH_ZEROS = np.array([0.0, -3.0, 0.7])  # its second entry cancels the diagonal of `BAND`


def of(name, function, *args, **options):
    return through_source(f"scipy.sparse.{name}", function, *args, **options)


def assembled(values, cls=sparse.csr_array):
    return cls((values, (ROWS, COLUMNS)), shape=(3, 3))


def entry_by_entry(values, cls):
    matrix = cls((3, 3))
    for i in range(2):
        matrix[i, i] += values[i]
        matrix[i, i + 1] -= values[i]
    matrix[np.ix_([0, 2], [0, 2])] += np.outer(values[:2], values[1:])
    matrix[1, :] = 0
    return matrix


def edited(values):
    matrix = BAND.tocsr()
    matrix.setdiag(values)
    matrix[0, 1] = values[0]
    matrix.data *= values[2]
    matrix.eliminate_zeros()
    return matrix.toarray()


def statistics(matrix):
    return (
        matrix.sum(),
        matrix.mean(axis=1),
        matrix.diagonal(),
        matrix.max(axis=0).toarray(),
        matrix.power(2).data,
    )


def parts(matrix):
    return (
        matrix[0, 2],
        matrix[[0, 1], [2, 1]],
        matrix[1:, :2].toarray(),
        matrix[[2, 0]][:, [2]].toarray(),
    )


def chain(x):
    return sparse.diags([-x[1:], 4 + x, -x[1:]], [-1, 0, 1], format="csc")


def modes(x, **options):
    values, vectors = linalg.eigsh(chain(x), 2, v0=np.arange(5.0), **options)
    return values, vectors * vectors[0]


SAMPLES = [
    of("csr_array", lambda z, b: assembled(z) @ b, Z, cplx(3, 2), nested=True),
    of("csr_array", lambda x: (assembled(x) @ assembled(x * x).T - BAND).toarray(), X),
    of("csr_array", lambda x: statistics(assembled(x)), X),
    of("csr_array", lambda x: parts(assembled(x)), X),
    of("csr_array", lambda x, a: assembled(x).multiply(assembled(x)) + a, X, A),
    of("csr_matrix", lambda x: sparse.csr_matrix(np.diag(x)) * np.arange(3.0), WITH_ZEROS),
    of("csr_matrix", lambda x: assembled(x, sparse.csr_matrix).sum(axis=1).A1, X),
    of(
        "csr_matrix",
        lambda x: sparse.csr_matrix(x - np.ones((2, 1)) * [0, 1, 1]).max(1).toarray(),
        WITH_ZEROS,
    ),
    of("csr_matrix", edited, WITH_ZEROS),
    of("csc_array", lambda z, b: b @ assembled(z, sparse.csc_array), Z, cplx(3)),
    of("csc_matrix", lambda x: np.asarray(assembled(x, sparse.csc_matrix).todense()), X),
    of("coo_array", lambda x: assembled(x, sparse.coo_array).toarray(order="F"), X),
    of("coo_matrix", lambda x, b: assembled(x, sparse.coo_matrix).dot(b), X, real(3)),
    of("lil_matrix", lambda x: entry_by_entry(x, sparse.lil_matrix).tocsr().toarray(), WITH_ZEROS),
    of("lil_array", lambda x: assembled(x).tolil().toarray(), X),
    of("dok_array", lambda x: entry_by_entry(x, sparse.dok_array).toarray(), WITH_ZEROS),
    of("diags", lambda x: ((sparse.diags(x) + BAND.tocsr()) @ BAND).toarray(), WITH_ZEROS),
    of("diags", lambda x: (sparse.diags([x, x[:2]], [0, 1]) @ BAND) @ x, WITH_ZEROS),
    of("kron", lambda a: (sparse.kron(BAND, a) + sparse.kron(a, BAND)).toarray(), A),
    of("bmat", lambda x: sparse.bmat([[assembled(x), None], [BAND, BAND]]).toarray(), X),
    of("hstack", lambda x: sparse.hstack([assembled(x), BAND.tocsr()]).toarray(), X),
    of("block_diag", lambda x, a: sparse.block_diag([assembled(x), a]).toarray(), X, A),
    of("linalg.spsolve", lambda z, b: linalg.spsolve(assembled(z), b), Z, cplx(3), nested=True),
    of("linalg.spsolve", lambda b: linalg.spsolve(BAND.tocsr(), b), cplx(3, 2)),
    of(
        "linalg.spsolve_triangular",
        lambda x, b: linalg.spsolve_triangular(assembled(x), b, False),
        X,
        A,
    ),
    of("linalg.splu", lambda z, b: linalg.splu(assembled(z).tocsc()).solve(b, "T"), Z, cplx(3)),
    of("linalg.splu", lambda z, b: linalg.splu(assembled(z).tocsc()).solve(b, "H"), Z, cplx(3, 2)),
    of("linalg.SuperLU.solve", lambda b: FACTORS.solve(b), real(3)),
    of("linalg.factorized", lambda x, b: linalg.factorized(assembled(x).tocsc())(b), X, real(3)),
    of("linalg.inv", lambda x: linalg.inv(assembled(x).tocsc()).toarray(), X),
    of("linalg.eigsh", lambda x: modes(x, M=sparse.diags(x).tocsc(), sigma=0), X),
    of("linalg.eigsh", lambda x: linalg.eigsh(chain(x), 2, return_eigenvectors=False), X),
    of("linalg.cg", lambda x: linalg.cg(BAND.T @ BAND + sparse.diags(x), x, rtol=1e-14)[0], X[:3]),
]
