"""CuPy has few of these; tests/device runs them on a device in SciPy's spelling."""

import scipy
from scipy import linalg

from tests.rules.harness import cplx, is_at_least, real, sample
from tests.rules.matrices import dominant

STRUCTURES = [
    "pos",
    "sym",
    "her",
    "diagonal",
    "tridiagonal",
    "lower triangular",
    "upper triangular",
]
TAKES_STACKS = is_at_least(scipy, "1.16")


def square(*shape):
    return dominant(cplx(*shape))


def host(*record, **options):
    return sample(*record, device=False, **options)


SAMPLES = [
    host("scipy.linalg.cholesky", lambda a: linalg.cholesky(a), square(3, 3)),
    host(
        "scipy.linalg.cholesky",
        lambda a: linalg.cholesky(a, True),
        dominant(real(2, 3, 3)),
        works=TAKES_STACKS,
    ),
    host("scipy.linalg.cho_factor", lambda a: linalg.cho_factor(a)[0], square(3, 3)),
    host(
        "scipy.linalg.cho_solve",
        lambda a, b: linalg.cho_solve(linalg.cho_factor(a, lower=True), b),
        square(3, 3),
        real(3, 2),
    ),
    host(
        "scipy.linalg.cho_solve",
        lambda c, b: linalg.cho_solve((c, False), b, check_finite=False),
        dominant(real(3, 3)),
        cplx(3),
    ),
    *[
        host(
            "scipy.linalg.solve_triangular",
            lambda a, b, trans, lower, unit: linalg.solve_triangular(a, b, trans, lower, unit),
            *call,
            works=TAKES_STACKS or call[0].ndim == 2,
        )
        for call in [
            (square(3, 3), cplx(3, 2), "C", True, False),
            (square(2, 3, 3), real(3), 1, False, False),
            (real(3, 3), cplx(3), 0, True, True),
        ]
    ],
    sample(
        "scipy.linalg.solve_triangular",
        lambda a, b: linalg.solve_triangular(a, b, lower=True),
        dominant(real(3, 3)),
        real(3),
    ),
    host(
        "scipy.linalg.solve",
        lambda a, b: linalg.solve(a, b),
        square(2, 3, 3),
        real(3, 2),
        works=TAKES_STACKS,
    ),
    *[
        host(
            "scipy.linalg.solve",
            lambda a, b, kind, lower: linalg.solve(a, b, lower, assume_a=kind),
            square(4, 4),
            real(4),
            kind,
            lower,
            works=kind in STRUCTURES[:3] or is_at_least(scipy, "1.15"),
        )
        for kind, lower in [*[(kind, False) for kind in STRUCTURES], ("pos", True), ("her", True)]
    ],
    host(
        "scipy.linalg.solve",
        lambda a, b: linalg.solve(a, b, transposed=True),
        dominant(real(3, 3)),
        real(3),
    ),
    host("scipy.linalg.inv", lambda a: linalg.inv(a), square(3, 3)),
    host(
        "scipy.linalg.inv",
        lambda a: linalg.inv(a, assume_a="pos"),
        dominant(real(3, 3)),
        works=is_at_least(scipy, "1.17"),
    ),
    host("scipy.linalg.det", lambda a: linalg.det(a), cplx(2, 3, 3)),
]
