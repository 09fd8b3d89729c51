import numpy as np
from scipy import linalg

from tests.rules.harness import cplx, real, sample
from tests.rules.matrices import eigen_invariants


def band(entries, diagonal):
    return entries + 9.0 * (np.arange(len(entries)) == diagonal)[:, None]


SAMPLES = [
    sample(name, function, ab, b, device=False)
    for name, function, ab, b in [
        (
            "scipy.linalg.solve_banded",
            lambda ab, b: linalg.solve_banded((2, 1), ab, b),
            band(cplx(4, 5), 1),
            cplx(5, 2),
        ),
        (
            "scipy.linalg.solve_banded",
            lambda ab, b: linalg.solve_banded((1, 1), ab, b),
            band(real(3, 5), 1),
            real(5),
        ),
        (
            "scipy.linalg.solveh_banded",
            lambda ab, b: linalg.solveh_banded(ab, b),
            band(cplx(3, 5), 2),
            real(5),
        ),
        (
            "scipy.linalg.solveh_banded",
            lambda ab, b: linalg.solveh_banded(ab, b, lower=True),
            band(real(2, 5), 0),
            real(5, 2),
        ),
    ]
]


def on_host(name, function, *args):
    return sample(f"scipy.linalg.{name}", function, *args, device=False)


def eigenpairs(d, e, **options):
    return eigen_invariants(linalg.eigh_tridiagonal(d, e, **options))


SAMPLES += [
    on_host("cholesky_banded", lambda ab: linalg.cholesky_banded(ab), band(cplx(2, 4), 1)),
    on_host(
        "cholesky_banded", lambda ab: linalg.cholesky_banded(ab, lower=True), band(real(3, 4), 0)
    ),
    on_host(
        "cho_solve_banded",
        lambda cb, b: linalg.cho_solve_banded((cb, False), b),
        band(real(2, 4), 1),
        real(4),
    ),
    on_host("eigh_tridiagonal", eigenpairs, np.arange(4.0), real(3)),
    on_host(
        "eigh_tridiagonal",
        lambda d, e: eigenpairs(d, e, select="i", select_range=(1, 2)),
        np.arange(4.0),
        real(3),
    ),
    on_host(
        "eigh_tridiagonal",
        lambda d, e: eigenpairs(d, e, select="v", select_range=(0.5, 9)),
        np.arange(4.0),
        real(3) / 4,
    ),
    on_host(
        "eigh_tridiagonal",
        lambda d, e: eigenpairs(d, e, select="index", select_range=(0, 1)),
        np.arange(4.0) - 1.5,
        real(3) / 4,
    ),
    on_host(
        "eigh_tridiagonal", lambda d, e: eigenpairs(d, e, select="all"), np.arange(4.0), real(3)
    ),
]
