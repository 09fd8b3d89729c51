import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from tests.rules.harness import cplx, positive, real, through_source

A, B, X, Y = real(3, 3) + 3 * np.eye(3), real(3, 2), real(3), real(3)
Z, W, U, V = cplx(3, 3) + 3 * np.eye(3), cplx(3, 2), cplx(3), cplx(3)
DEFINITE, LONG = Z @ Z.conj().T, real(6)
BAND, TALL = positive(2, 3) + np.array([[0.0], [4.0]]), real(4, 2)
LU, PIVOTS = linalg.lu_factor(A[::-1])
PACKED, TAUS = linalg.qr(W, mode="raw")[0]


def of(name, *args, keep=None, **options):
    """`keep` picks the results that have a derivative."""
    module = blas if hasattr(blas, name) else lapack
    routine = getattr(module, name)

    def call(*args):
        result = routine(*args, **options)
        return result if keep is None else [result[position] for position in keep]

    return through_source(f"{module.__name__}.{name}", call, *args)


def written(name, function, *args):
    return through_source(f"scipy.linalg.{name}", function, *args)


def solved_in_place(a, b):
    a, b = np.asfortranarray(a), np.asfortranarray(b)
    x = lapack.dposv(a, b, overwrite_a=True, overwrite_b=True)[1]
    x *= 2
    return a, b


def tridiagonal(below, diagonal, above, b):
    factors = lapack.dgttrf(below, diagonal, above)[:5]
    return factors[:4], lapack.dgttrs(*factors, b, trans="T")[0]


SAMPLES = [
    of("dzasum", U),
    of("dnrm2", LONG, 2, 1, 2),
    of("ddot", LONG, X, incx=-2),
    of("zdotc", U, V),
    of("daxpy", X, LONG, 3, 0.7, incy=2),
    of("dscal", 0.7, X),
    of("dcopy", X, LONG, offy=1),
    of("dswap", X, Y),
    of("drot", X, Y, 0.6, 0.8),
    of("zgemv", 0.7, W, U, 0.3, V[:2], trans=2),
    of("dgbmv", 3, 3, 1, 0, 0.7, BAND, X),
    of("zhemv", 0.7, Z, U, lower=1),
    of("dsbmv", 1, 0.7, BAND, X),
    of("dtrmv", A, X, lower=1, trans=1, diag=1),
    of("dtrsv", A, X),
    of("dger", 0.7, X, Y[:2], 1, 1, B),
    of("zgerc", 0.7, U, V),
    of("dsymm", 0.7, A, B.T, side=1),
    of("zher", 0.7, U, 1, 1, 0, 3, Z),
    of("dsyr2", 0.7, X, Y),
    of("zherk", 0.7, W, 0.3, Z),
    of("zsyr2k", 0.7, W, W[::-1], trans=1, lower=1),
    of("zgemm", 0.7 + 0.2j, W, Z, 0.0, W.T, trans_a=2, trans_b=1),
    of("dtrmm", 0.7, A, B, lower=1),
    of("ztrsm", 0.7, Z, W.T, side=1, trans_a=2),
    of("dgesv", A[::-1], X),
    of("zgetrf", W),
    of("dgetrs", LU, PIVOTS, B, 1),
    of("dgetri", LU, PIVOTS),
    of("zpotrf", DEFINITE, lower=1, clean=0),
    of("dpotrs", A, X),
    of("dpotri", A),
    of("dlauum", A, lower=1),
    of("zsysv", Z, W, keep=[2]),
    of("zhesv", Z, W, keep=[2], lower=1),
    of("dtrtrs", A, X, trans=1),
    of("dtrtri", A, unitdiag=1),
    of("dlaswp", B, PIVOTS),
    of("dlange", "1", B),
    of("dgbsv", 0, 1, BAND, X, keep=[2]),
    of("dgtsv", X[:2], Y + 3, X[1:], B, keep=[3]),
    of("zptsv", Y + 6, U[:2], W, keep=[2]),
    of("dpbtrf", BAND),
    of("dpbtrs", BAND, X),
    of("dpbsv", BAND, X, keep=[1]),
    of("dtbtrs", BAND, B, trans="T"),
    of("zgeqrf", W, keep=[0, 1]),
    of("dgeqp3", A, keep=[0, 2]),
    of("zungqr", PACKED, TAUS, keep=[0]),
    of("zunmqr", "R", "C", PACKED, TAUS, Z, 9, keep=[0]),
    of("dgels", B.T, X, keep=[1]),
    of("dgelsd", B.T, X, 999, 99, keep=[0, 1]),
    of("dgelss", A, X, keep=[1, 2]),
    written("lapack.dgelsy", lambda a, b: lapack.dgelsy(a, b, [0, 0, 0], 1e-12, 99)[1], A, X),
    of("dsyev", A),
    of("zheevr", Z, compute_v=0, keep=[0]),
    of("dsygvd", A, DEFINITE.real.copy()),
    of("dgesvd", TALL, full_matrices=0),
    written("lapack.dposv", solved_in_place, DEFINITE.real.copy(), B),
    written("lapack.dgttrf", tridiagonal, np.array([3.0, 0.1, 2.0]), LONG[:4], X, TALL),
    written("qr", lambda a: linalg.qr(a, pivoting=True, mode="economic"), B),
    written("lu", lambda a: linalg.lu(a, p_indices=True), A[::-1]),
    of("dsbevd", BAND),
    of("dstev", X, Y[:2]),
    of("dgeev", A - 2 * A.T, keep=[0, 1]),
    of("zgeev", Z, keep=[0]),
    written("rq", lambda a: linalg.rq(a), W.T.copy()),
    written("eigvals", lambda a, b: linalg.eigvals(a, b), A - 2 * A.T, DEFINITE.real.copy()),
]
